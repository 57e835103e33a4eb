//! The blocks that wait to be used again.
//!
//! Each pair of streams has a shelf of its own, since a small operation takes and returns several blocks, and one lock
//! for all would set the pace of many threads.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::STREAM_PAIRS;
use crate::backend::gpu::driver::Address;

pub struct IdleBlock {
    pub address: Address,
    /// The pair of streams that wrote it last.
    pub pair: usize,
    /// The bits of all streams that have used it.
    pub users: u64,
    /// The stamp at which its buffer was dropped. No later work uses it.
    pub released: u64,
}

/// By size, the oldest first. No two shelves share a cache line.
#[derive(Default)]
#[repr(align(128))]
struct Shelf(Mutex<BTreeMap<usize, VecDeque<IdleBlock>>>);

#[derive(Default)]
pub struct IdleBlocks {
    shelves: [Shelf; STREAM_PAIRS],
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
        self.shelves[block.pair].0.lock().entry(bytes).or_default().push_back(block);
    }

    /// `choose` gives the position among that pair's blocks of that size.
    pub fn take(
        &self,
        pair: usize,
        bytes: usize,
        choose: impl FnOnce(&VecDeque<IdleBlock>) -> Option<usize>,
    ) -> Option<IdleBlock> {
        let block = self.shelves[pair].0.lock().get_mut(&bytes).and_then(|blocks| blocks.remove(choose(blocks)?))?;
        self.bytes.fetch_sub(bytes, Relaxed);
        Some(block)
    }

    /// Takes the block that has been idle longest, and returns it with its size in bytes.
    pub fn take_oldest(&self) -> Option<(usize, IdleBlock)> {
        let oldest_of = |(pair, shelf): (usize, &Shelf)| {
            shelf.0.lock().iter().filter_map(|(&bytes, blocks)| Some((blocks.front()?.released, bytes, pair))).min()
        };
        loop {
            let (_, bytes, pair) = self.shelves.iter().enumerate().filter_map(oldest_of).min()?;
            // Another thread may have been quicker.
            if let Some(block) = self.take(pair, bytes, |_| Some(0)) {
                return Some((bytes, block));
            }
        }
    }
}
