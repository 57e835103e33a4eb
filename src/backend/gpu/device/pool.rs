//! Device memory. Freed blocks are kept for reuse, since the driver's allocator takes longer than most operations.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::idle::{IdleBlock, IdleBlocks};
use super::stream::Stream;
use super::{Device, STREAM_PAIRS};
use crate::backend::gpu::driver::Address;
use crate::error::{Error, Result};
use crate::stats::STATS;

/// Idle blocks go back to the driver once they exceed both this and the memory in use.
const IDLE_ALLOWANCE: usize = 1 << 30;
/// Reusing another pair's block makes this pair wait for that one, so that threads which pass blocks around run one
/// after another. The pool grows instead, up to this many idle bytes of a size. Larger steps fill the device by
/// themselves.
const SPARE_BYTES: usize = 128 << 20;

pub struct Buffer {
    pub(super) device: &'static Device,
    pub(super) address: Address,
    pub(super) words: usize,
    /// The bit of the stream that writes it.
    pub(super) writer: u64,
    /// A stamp from after its last write was queued.
    pub(super) written: AtomicU64,
    /// The bits of all streams that have used it.
    pub(super) users: AtomicU64,
}

#[derive(Default)]
pub struct Pool {
    idle: IdleBlocks,
    /// All that the driver has given us, idle or not.
    held_bytes: AtomicUsize,
}

/// Rounds up by at most an eighth, so that neighbouring sizes share blocks.
fn block_bytes(words: usize) -> usize {
    let bytes = (8 * words).max(4096);
    bytes.next_multiple_of(1 << (bytes.ilog2() - 3))
}

impl Pool {
    fn held_bytes(&self) -> usize {
        self.held_bytes.load(Ordering::Relaxed)
    }
}

impl Device {
    /// Memory that new commands of `stream` may write.
    pub(super) fn allocate(&'static self, stream: &Stream, words: usize) -> Result<Buffer> {
        let bytes = block_bytes(words);
        let address = match self.reuse(stream, bytes) {
            None => self.grow(bytes)?,
            Some(block) => match self.order_after(stream, block.users, block.released) {
                Ok(()) => block.address,
                Err(error) => {
                    self.pool.idle.put(bytes, block);
                    return Err(error);
                }
            },
        };
        let (written, users) = (AtomicU64::new(u64::MAX), AtomicU64::new(stream.bit()));
        Ok(Buffer { device: self, address, words, writer: stream.bit(), written, users })
    }

    /// Prefers the blocks that this pair of streams wrote last: the newest that needs no waiting, which may still be in
    /// cache, or else the oldest.
    fn reuse(&self, stream: &Stream, bytes: usize) -> Option<IdleBlock> {
        let is_ready = |block: &IdleBlock| self.unordered(stream, block.users, block.released).next().is_none();
        let idle = &self.pool.idle;
        idle.take(stream.number / 2, bytes, |blocks| blocks.iter().rposition(is_ready).or(Some(0))).or_else(|| {
            let is_near_cap = self.pool.held_bytes() + bytes > self.memory_cap() / 2;
            let may_wait = is_near_cap || (idle.count(bytes) + 1) * bytes > SPARE_BYTES;
            let choose = |blocks: &VecDeque<_>| blocks.iter().rposition(is_ready).or(may_wait.then_some(0));
            (0..STREAM_PAIRS).find_map(|pair| idle.take(pair, bytes, choose))
        })
    }

    fn grow(&self, bytes: usize) -> Result<Address> {
        loop {
            let outcome = self.allocate_within_cap(bytes);
            if !matches!(outcome, Err(Error::OutOfDeviceMemory { .. })) || self.free_idle(bytes)? == 0 {
                return outcome;
            }
        }
    }

    fn allocate_within_cap(&self, bytes: usize) -> Result<Address> {
        // The bytes are claimed first, so that threads which allocate at once stay within the cap together.
        let (held, cap) = (&self.pool.held_bytes, self.memory_cap());
        held.fetch_update(Ordering::AcqRel, Ordering::Acquire, |held| Some(held + bytes).filter(|&held| held <= cap))
            .map_err(|_| Error::OutOfDeviceMemory { bytes })?;
        let outcome = self.driver.allocate(bytes);
        if outcome.is_ok() {
            STATS.hold_device_bytes(bytes);
        } else {
            held.fetch_sub(bytes, Ordering::AcqRel);
        }
        outcome
    }

    /// Gives the oldest idle blocks back until `wanted` bytes are freed or none is left. Returns the bytes freed.
    fn free_idle(&self, wanted: usize) -> Result<usize> {
        let mut freed = 0;
        while freed < wanted {
            let Some((bytes, block)) = self.pool.idle.take_oldest() else { break };
            if let Err(error) = self.wait_for_streams(block.users).and_then(|()| self.driver.free(block.address)) {
                self.pool.idle.put(bytes, block);
                return Err(error);
            }
            // In this order, so that the peak never counts the block beside the one that takes its room.
            STATS.release_device_bytes(bytes);
            self.pool.held_bytes.fetch_sub(bytes, Ordering::AcqRel);
            freed += bytes;
        }
        Ok(freed)
    }

    /// Gives idle memory back until at most `kept` bytes of it remain. What a failure leaves stays in the pool.
    pub fn trim(&self, kept: usize) {
        if let Ok(_entered) = self.enter() {
            let excess = self.pool.idle.bytes().saturating_sub(kept);
            let _ = self.free_idle(excess);
        }
    }

    /// The bytes by which the memory held exceeds the cap, which can be lowered at any time.
    pub fn bytes_over_cap(&self) -> usize {
        self.pool.held_bytes().saturating_sub(self.memory_cap())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let (pool, pair, users) = (&self.device.pool, self.writer.trailing_zeros() as usize / 2, *self.users.get_mut());
        let block = IdleBlock { address: self.address, pair, users, released: self.device.tick() };
        pool.idle.put(block_bytes(self.words), block);
        let idle_bytes = pool.idle.bytes();
        let allowance = IDLE_ALLOWANCE.max(pool.held_bytes().saturating_sub(idle_bytes));
        if idle_bytes > allowance {
            self.device.trim(allowance / 2);
        }
    }
}

impl Buffer {
    /// Declares that every write has been queued. Another stream that uses the buffer waits for the work up to now.
    pub fn mark_written(&self) {
        self.written.store(self.device.tick(), Ordering::Release);
    }

    /// For a table: it is complete, and any stream may use it without waiting or being recorded.
    pub(super) fn share_with_all(&self) {
        self.users.store(u64::MAX, Ordering::Relaxed);
    }
}

#[cfg(all(test, feature = "emulator"))]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::backend::gpu::open_emulator;

    const WORDS: usize = 1024;

    /// The address of a block that is freed again at once.
    fn borrow(device: &'static Device, stream: usize) -> Address {
        device.allocate(device.stream(stream).unwrap(), WORDS).unwrap().address
    }

    #[test]
    fn pairs_that_take_turns_keep_their_own_blocks() {
        let device = open_emulator().unwrap();
        let round = || Vec::from_iter((0..STREAM_PAIRS).map(|pair| borrow(device, 2 * pair)));
        let first = round();
        assert_eq!(BTreeSet::from_iter(&first).len(), STREAM_PAIRS);
        assert_eq!(round(), first);
        assert_eq!(borrow(device, 1), first[0], "a pair's two streams share");
    }

    #[test]
    fn blocks_that_are_handed_to_another_pair_do_not_pile_up() {
        let device = open_emulator().unwrap();
        let hand_over = |_| {
            let buffer = device.allocate(device.stream(0).unwrap(), WORDS).unwrap();
            buffer.users.fetch_or(device.stream(2).unwrap().bit(), Ordering::Relaxed);
            buffer.address
        };
        assert_eq!(BTreeSet::from_iter((0..10).map(hand_over)).len(), 1);
    }

    #[test]
    fn near_the_cap_pairs_share() {
        let device = open_emulator().unwrap();
        device.set_memory_cap(Some(3 * block_bytes(WORDS)));
        assert_eq!(borrow(device, 0), borrow(device, 2));
    }
}
