//! The blocks that wait to be used again.
//!
//! Each lane has a shelf of its own, since a small operation takes and returns several blocks, and one lock for all
//! would set the pace of many threads.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::LANES;
use crate::backend::gpu::driver::Address;

pub struct IdleBlock {
    pub address: Address,
    /// The lane that wrote it last.
    pub lane: usize,
    /// The bits of all queues that have used it.
    pub users: u64,
    pub released: u64,
}

/// By size, the oldest first. No two shelves share a cache line.
#[derive(Default)]
#[repr(align(128))]
struct Shelf(Mutex<BTreeMap<usize, VecDeque<IdleBlock>>>);

#[derive(Default)]
pub struct IdleBlocks {
    shelves: [Shelf; LANES],
    bytes: AtomicUsize,
}

impl IdleBlocks {
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// How many there are of a size.
    pub fn count(&self, bytes: usize) -> usize {
        self.shelves.iter().map(|shelf| shelf.0.lock().get(&bytes).map_or(0, VecDeque::len)).sum()
    }

    pub fn put(&self, bytes: usize, block: IdleBlock) {
        self.bytes.fetch_add(bytes, Relaxed);
        self.shelves[block.lane].0.lock().entry(bytes).or_default().push_back(block);
    }

    /// `choose` gives the position among that lane's blocks of that size.
    pub fn take(
        &self,
        lane: usize,
        bytes: usize,
        choose: impl FnOnce(&VecDeque<IdleBlock>) -> Option<usize>,
    ) -> Option<IdleBlock> {
        let block = self.shelves[lane].0.lock().get_mut(&bytes).and_then(|blocks| blocks.remove(choose(blocks)?))?;
        self.bytes.fetch_sub(bytes, Relaxed);
        Some(block)
    }

    /// With its size.
    pub fn take_oldest(&self) -> Option<(usize, IdleBlock)> {
        let oldest_of = |(lane, shelf): (usize, &Shelf)| {
            shelf.0.lock().iter().filter_map(|(&bytes, blocks)| Some((blocks.front()?.released, bytes, lane))).min()
        };
        loop {
            let (_, bytes, lane) = self.shelves.iter().enumerate().filter_map(oldest_of).min()?;
            // Another thread may have been quicker.
            if let Some(block) = self.take(lane, bytes, |_| Some(0)) {
                return Some((bytes, block));
            }
        }
    }
}
