//! Words that a kernel is going to write to page-locked memory. Waiting for them is no wait for later kernels.

use std::sync::atomic::Ordering;

use super::report::{await_words, expect_words, have_arrived};
use super::stream::Stream;
use super::{Device, ThreadStreams};
use crate::backend::gpu::driver::{Address, PageLocked};
use crate::error::Result;
use crate::stats::STATS;

pub const MOST_PENDING_WORDS: usize = 4096;

pub struct PendingWords {
    device: &'static Device,
    stream: &'static Stream,
    /// A stamp from before the kernel was queued.
    queued: u64,
    /// `None` only while this is dropped.
    block: Option<Block>,
}

/// A kernel has written its first `len` words, or is going to.
pub(super) struct Block {
    memory: PageLocked,
    len: usize,
}

impl ThreadStreams {
    /// `launch` queues the kernel that writes `len` canonical words to the address that it is given.
    pub fn send_words(&self, len: usize, launch: impl FnOnce(Address) -> Result<()>) -> Result<PendingWords> {
        let mut idle = self.device.idle_word_blocks.lock();
        let reused = idle.iter().position(|block| have_arrived(&block.memory.words[..block.len]));
        let reused = reused.map(|place| idle.swap_remove(place).memory);
        drop(idle);
        let memory = reused.map_or_else(|| self.device.driver.allocate_page_locked(MOST_PENDING_WORDS), Ok)?;
        expect_words(&memory.words[..len]);
        let (queued, outcome) = (self.device.clock.load(Ordering::Acquire), launch(memory.address));
        let block = Some(Block { memory, len: if outcome.is_ok() { len } else { 0 } });
        let pending = PendingWords { device: self.device, stream: self.stream, queued, block };
        outcome.map(|()| pending)
    }
}

impl PendingWords {
    pub fn wait(self) -> Result<Vec<u64>> {
        let (_entered, block) = (self.device.enter()?, self.block.as_ref().expect("the block is there"));
        let is_idle = || self.device.driver.is_idle(self.stream.handle);
        let words = STATS.wait(|| await_words(&block.memory.words[..block.len], is_idle))?;
        self.stream.note_finished(self.queued);
        Ok(words)
    }
}

impl Drop for PendingWords {
    fn drop(&mut self) {
        self.device.idle_word_blocks.lock().extend(self.block.take());
    }
}
