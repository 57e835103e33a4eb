//! The page-locked slots to which kernels write a result's witness, and which the host polls.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::backend::gpu::driver::{Address, Driver, PageLocked};
use crate::backend::gpu::params::WITNESS_WORDS;
use crate::backend::gpu::witness::{PolyWitness, Witness};
use crate::error::{Error, Result};

const SLOTS: usize = 32;
/// Room for the witness of SEAL's largest ciphertext.
const SLOT_WORDS: usize = 16 * WITNESS_WORDS;
/// No canonical word is this large.
const NOT_REPORTED: u64 = u64::MAX;
/// A few hundred microseconds of polling pass between checks that the device is still alive.
const POLLS_PER_CHECK: usize = 1 << 13;

/// A ring of slots, for the kernels of one stream.
pub struct Reports {
    memory: PageLocked,
    /// Reports are numbered in order. So many have been opened, and no kernel still writes the first `settled`.
    opened: usize,
    settled: usize,
}

/// The slot that one kernel writes to.
#[derive(Clone, Copy)]
pub struct Report {
    pub address: Address,
    number: usize,
}

impl Reports {
    pub fn new(driver: &dyn Driver) -> Result<Self> {
        Ok(Self { memory: driver.allocate_page_locked(SLOTS * SLOT_WORDS)?, opened: 0, settled: 0 })
    }

    /// Takes the next slot. If every slot is open, it first calls `wait_for_stream`.
    pub fn open(&mut self, polys: usize, wait_for_stream: impl FnOnce() -> Result<()>) -> Result<Report> {
        if self.opened - self.settled == SLOTS {
            wait_for_stream()?;
            self.settled = self.opened;
        }
        let (number, first_word) = (self.opened, self.opened % SLOTS * SLOT_WORDS);
        self.opened += 1;
        let slot = &self.memory.words[first_word..][..SLOT_WORDS];
        slot[..polys * WITNESS_WORDS].iter().for_each(|word| word.store(NOT_REPORTED, Ordering::Release));
        Ok(Report { address: self.memory.address + 8 * first_word as u64, number })
    }

    /// Polls for a report, which is quicker than waiting for its kernel to end. `None` if its slot has been reused.
    pub fn wait_for(
        &mut self,
        report: Report,
        polys: usize,
        stream_is_idle: impl Fn() -> Result<bool>,
    ) -> Result<Option<Witness>> {
        if self.opened - report.number > SLOTS {
            return Ok(None);
        }
        let words = &self.memory.words[report.number % SLOTS * SLOT_WORDS..][..polys * WITNESS_WORDS];
        let has_arrived = || words.iter().all(|word| word.load(Ordering::Acquire) != NOT_REPORTED);
        let arrives_soon = || {
            (0..POLLS_PER_CHECK).any(|_| {
                std::hint::spin_loop();
                has_arrived()
            })
        };
        while !arrives_soon() {
            if stream_is_idle()? && !has_arrived() {
                return Err(Error::Internal("a kernel ended without its report".into()));
            }
            std::thread::yield_now();
        }
        // Every earlier kernel of this stream has ended.
        self.settled = self.settled.max(report.number + 1);
        let read = |poly: &[AtomicU64]| PolyWitness::Words(std::array::from_fn(|i| poly[i].load(Ordering::Relaxed)));
        Ok(Some(Witness(words.chunks(WITNESS_WORDS).map(read).collect())))
    }
}
