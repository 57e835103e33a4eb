//! Device memory. Freed blocks are kept for reuse, since the driver's allocator takes longer than most operations.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::allowance::Allowance;
use super::idle::{IdleBlock, IdleBlocks};
use super::stream::Stream;
use super::{Device, STREAM_PAIRS};
use crate::backend::gpu::driver::Address;
use crate::error::{Error, Result};
use crate::stats::STATS;
use crate::system::wiping;

/// Reusing another pair's block makes this pair wait for that one, so that threads which pass blocks around run one
/// after another. The pool grows instead, up to this many idle bytes of a size. Larger steps fill the device by
/// themselves.
const SPARE_BYTES: usize = 128 << 20;

/// The parts of a block start at multiples of 256 bytes, as the driver's blocks do.
const ALIGNMENT_WORDS: usize = 32;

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
    /// It is wiped when it is dropped, and so is the staging memory that it passes through.
    is_secret: AtomicBool,
    /// The buffer that this is a part of, which goes back to the pool with the last of its parts.
    whole: Option<Arc<Buffer>>,
}

/// A block that has been cut into parts. This does not keep it.
pub struct SharedBlock {
    whole: Weak<Buffer>,
    parts: usize,
}

impl SharedBlock {
    pub fn is_mostly_gone(&self) -> bool {
        2 * self.whole.strong_count() < self.parts
    }
}

#[derive(Default)]
pub struct Pool {
    idle: IdleBlocks,
    /// Idle blocks go back to the driver once they exceed both this and the memory in use.
    allowance: Allowance,
    /// The blocks of secret buffers that the driver failed to wipe, each with its words. Nothing reuses or frees them.
    unwiped: Mutex<Vec<(usize, IdleBlock)>>,
    /// A dropped buffer cannot return the driver's error, so it waits here for the end of a step on secrets.
    wipe_failure: Mutex<Option<Error>>,
    /// All that the driver has given us, idle or not.
    held_bytes: AtomicUsize,
    /// One more than the most that was held since the driver last refused a block, or zero if it seems to have plenty.
    full_at: AtomicUsize,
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
        Ok(Buffer::new(self, stream, address, words))
    }

    /// `count` buffers that are likely to be dropped together, as a key's entries are, for one call to the driver.
    ///
    /// Evicting some of them frees nothing, so where memory is short each gets a block of its own.
    pub(super) fn allocate_together(&'static self, stream: &Stream, words: usize, count: usize) -> Result<Vec<Buffer>> {
        let stride = words.next_multiple_of(ALIGNMENT_WORDS);
        if count > 1 && self.pool.held_bytes() + block_bytes(count * stride) <= self.room() / 2 {
            match self.allocate(stream, count * stride).map(Arc::new) {
                Ok(whole) => return Ok((0..count).map(|number| whole.part(number * stride, words)).collect()),
                Err(Error::OutOfDeviceMemory { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        (0..count).map(|_| self.allocate(stream, words)).collect()
    }

    /// Queues the zeroing of a block's first `words` words after all its uses. Returns the bit of the stream that does it.
    fn wipe(&self, words: usize, block: &IdleBlock) -> Result<u64> {
        let (_entered, stream) = (self.enter()?, self.stream(2 * block.pair)?);
        // This thread may not have the pair's lock, and so cannot order the stream after the others by events.
        self.wait_for_streams(block.users & !stream.bit())?;
        self.driver.zero(stream.handle, block.address, 8 * words).map(|()| stream.bit())
    }

    /// A block that needs wiping is not reused before.
    fn wipe_and_release(&self, words: usize, block: IdleBlock) -> Result<()> {
        match self.wipe(words, &block) {
            Ok(users) => self.pool.idle.put(block_bytes(words), IdleBlock { users, released: self.tick(), ..block }),
            Err(error) => {
                self.pool.unwiped.lock().push((words, block));
                return Err(error);
            }
        }
        Ok(())
    }

    /// Tries again to wipe the secret blocks for which that failed, and reports a failure that nothing has yet.
    pub(super) fn retry_wipes(&self) -> Result<()> {
        let blocks = std::mem::take(&mut *self.pool.unwiped.lock());
        let earlier = self.pool.wipe_failure.lock().take().map_or(Ok(()), Err);
        blocks.into_iter().map(|(words, block)| self.wipe_and_release(words, block)).fold(earlier, Result::and)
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
        // Other threads may go on leaving idle blocks and taking their room, so no more is freed than is held now.
        let mut freeable = self.pool.held_bytes();
        loop {
            let outcome = self.allocate_within_cap(bytes);
            let is_full = matches!(outcome, Err(Error::OutOfDeviceMemory { .. }));
            match if is_full && freeable > 0 { self.free_idle(bytes)? } else { 0 } {
                0 => return outcome,
                freed => freeable = freeable.saturating_sub(freed),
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
            self.pool.allowance.note_allocated(bytes);
            let (now, full_at) = (self.pool.held_bytes(), self.pool.full_at.load(Ordering::Relaxed));
            if full_at != 0 && now >= full_at {
                self.pool.full_at.store(if now > 2 * full_at { 0 } else { now + 1 }, Ordering::Relaxed);
            }
        } else {
            self.pool.full_at.store(held.fetch_sub(bytes, Ordering::AcqRel) - bytes + 1, Ordering::Relaxed);
        }
        outcome
    }

    /// The cap, or what a full card seems to have for us if that is less. Batches and scratch memory are sized by it.
    pub fn room(&self) -> usize {
        self.memory_cap().min(self.pool.full_at.load(Ordering::Relaxed).wrapping_sub(1))
    }

    /// As [`Self::room`], but before a card has been found full this is its size.
    pub fn capacity(&self) -> usize {
        self.room().min(self.properties().bytes)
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

    /// The memory held, less the blocks that wait for reuse.
    pub fn bytes_in_use(&self) -> usize {
        self.pool.held_bytes().saturating_sub(self.pool.idle.bytes())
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
        // The memory of a closed device is the parent process's, or is about to go back to the driver.
        let needs_wiping = self.needs_wiping() && !self.device.is_closed();
        if let Some(whole) = &self.whole {
            // The other parts may live for long. If this fails, the whole is still wiped in the end.
            let wiper = if needs_wiping { self.device.wipe(self.words, &block).unwrap_or(0) } else { 0 };
            whole.users.fetch_or(users | wiper, Ordering::Relaxed);
            return;
        }
        if needs_wiping {
            if let Err(error) = self.device.wipe_and_release(self.words, block) {
                let _ = self.device.retry_wipes();
                *pool.wipe_failure.lock() = Some(error);
            }
        } else {
            pool.idle.put(block_bytes(self.words), block);
        }
        let idle_bytes = pool.idle.bytes();
        let allowance = pool.allowance.bytes().max(pool.held_bytes().saturating_sub(idle_bytes));
        if idle_bytes > allowance {
            self.device.trim(allowance / 2);
            pool.allowance.note_trimmed(idle_bytes - allowance / 2);
        }
    }
}

impl Buffer {
    fn new(device: &'static Device, stream: &Stream, address: Address, words: usize) -> Self {
        let (written, users) = (AtomicU64::new(u64::MAX), AtomicU64::new(stream.bit()));
        Self { device, address, words, writer: stream.bit(), written, users, is_secret: false.into(), whole: None }
    }

    /// The `words` words from `start` on, as a buffer that is as far written as this one.
    pub(super) fn part(self: &Arc<Self>, start: usize, words: usize) -> Self {
        Self {
            address: self.address + 8 * start as u64,
            words,
            written: self.written.load(Ordering::Acquire).into(),
            users: self.writer.into(),
            is_secret: false.into(),
            whole: Some(Arc::clone(self)),
            ..**self
        }
    }

    pub fn block(&self) -> Option<SharedBlock> {
        self.whole.as_ref().map(|whole| SharedBlock { whole: Arc::downgrade(whole), parts: whole.words / self.words })
    }

    pub fn is_secret(&self) -> bool {
        self.is_secret.load(Ordering::Relaxed)
    }

    pub(super) fn needs_wiping(&self) -> bool {
        self.is_secret() || wiping::is_on()
    }

    /// A buffer is made secret before a secret is written to it.
    pub fn set_secret(&self, is_secret: bool) {
        assert!(self.whole.is_none() || !is_secret, "a secret has a block of its own");
        self.is_secret.store(is_secret, Ordering::Relaxed);
    }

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
impl Device {
    /// The words of this thread's staging memory, and then of every block that no buffer has, wiped or not.
    pub fn unused_words(&'static self) -> Vec<u64> {
        let streams = self.thread_streams().unwrap();
        let staged = |chunk: &super::staging::Chunk| chunk.memory.words.iter().map(|word| word.load(Ordering::Relaxed));
        let mut words = Vec::from_iter(streams.state.borrow().staging.chunks.iter().flat_map(staged));
        self.synchronize().unwrap();
        let mut blocks = std::mem::take(&mut *self.pool.unwiped.lock());
        blocks.extend(std::iter::from_fn(|| self.pool.idle.take_oldest()).map(|(bytes, block)| (bytes / 8, block)));
        for (len, block) in blocks {
            let start = words.len();
            words.resize(start + len, 0);
            streams.download(&Buffer::new(self, streams.stream, block.address, len), &mut words[start..]).unwrap();
        }
        words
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
    fn a_batch_shares_one_block_until_its_last_part_is_dropped_unless_memory_is_short() {
        let device = open_emulator().unwrap();
        let batch = || device.allocate_together(device.stream(0).unwrap(), WORDS, 4).unwrap();
        let mut parts = batch();
        assert!(parts.windows(2).all(|pair| pair[1].address == pair[0].address + 8 * WORDS as u64));
        parts[3].users.fetch_or(device.stream(2).unwrap().bit(), Ordering::Relaxed);
        parts.truncate(1);
        assert_eq!(device.pool.idle.bytes(), 0);
        drop(parts);
        let (bytes, block) = device.pool.idle.take_oldest().unwrap();
        assert_eq!((bytes, block.users), (block_bytes(4 * WORDS), 0b101));

        device.set_memory_cap(Some(2 * bytes));
        batch().truncate(1);
        assert_eq!(device.pool.idle.count(block_bytes(WORDS)), 4);
    }

    #[test]
    fn near_the_cap_pairs_share() {
        let device = open_emulator().unwrap();
        device.set_memory_cap(Some(3 * block_bytes(WORDS)));
        assert_eq!(borrow(device, 0), borrow(device, 2));
    }
}
