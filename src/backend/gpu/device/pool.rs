//! Device memory. Freed blocks are kept for reuse, since the driver's allocator takes longer than most operations.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};

use super::Device;
use super::queue::Queue;
use crate::backend::gpu::driver::Address;
use crate::error::{Error, Result};
use crate::stats::STATS;

/// Idle blocks go back to the driver once they exceed both this and the memory in use.
const IDLE_ALLOWANCE: usize = 1 << 30;

pub struct Buffer {
    pub(super) device: &'static Device,
    pub(super) address: Address,
    pub(super) words: usize,
    /// The bit of the queue that writes it.
    pub(super) writer: u64,
    /// A stamp from after its last write was queued.
    pub(super) written: AtomicU64,
    /// The bits of all queues that have used it.
    pub(super) users: AtomicU64,
}

struct IdleBlock {
    address: Address,
    users: u64,
    released: u64,
}

#[derive(Default)]
pub struct Pool {
    /// By size, the oldest first.
    idle: BTreeMap<usize, VecDeque<IdleBlock>>,
    idle_bytes: usize,
    /// All that the driver has given us, idle or not.
    held_bytes: usize,
}

/// Rounds up by at most an eighth, so that neighbouring sizes share blocks.
fn block_bytes(words: usize) -> usize {
    let bytes = (8 * words).max(4096);
    bytes.next_multiple_of(1 << (bytes.ilog2() - 3))
}

impl Pool {
    /// Prefers the newest block that needs no waiting, which may still be in cache.
    fn take(&mut self, bytes: usize, is_ready: impl Fn(&IdleBlock) -> bool) -> Option<IdleBlock> {
        let blocks = self.idle.get_mut(&bytes)?;
        let block = blocks.remove(blocks.iter().rposition(is_ready).unwrap_or(0))?;
        self.idle_bytes -= bytes;
        Some(block)
    }

    fn put(&mut self, bytes: usize, block: IdleBlock) {
        self.idle.entry(bytes).or_default().push_back(block);
        self.idle_bytes += bytes;
    }

    fn take_oldest(&mut self) -> Option<(usize, IdleBlock)> {
        let fronts = self.idle.iter().filter_map(|(&bytes, blocks)| Some((blocks.front()?.released, bytes)));
        let (_, bytes) = fronts.min()?;
        Some((bytes, self.take(bytes, |_| false)?))
    }

    fn idle_allowance(&self) -> usize {
        IDLE_ALLOWANCE.max(self.held_bytes - self.idle_bytes)
    }
}

impl Device {
    /// Memory that new commands of `queue` may write.
    pub(super) fn allocate(&'static self, queue: &Queue, words: usize) -> Result<Buffer> {
        let bytes = block_bytes(words);
        let is_ready = |block: &IdleBlock| self.unordered(queue, block.users, block.released).next().is_none();
        let reused = self.pool.lock().take(bytes, is_ready);
        let address = match reused {
            None => self.grow(bytes)?,
            Some(block) => match self.order_after(queue, block.users, block.released) {
                Ok(()) => block.address,
                Err(error) => {
                    self.pool.lock().put(bytes, block);
                    return Err(error);
                }
            },
        };
        let (written, users) = (AtomicU64::new(u64::MAX), AtomicU64::new(queue.bit()));
        Ok(Buffer { device: self, address, words, writer: queue.bit(), written, users })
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
        // The bytes are claimed first, so that other threads can use the pool while the driver works.
        let mut pool = self.pool.lock();
        if pool.held_bytes + bytes > self.memory_cap() {
            return Err(Error::OutOfDeviceMemory { bytes });
        }
        pool.held_bytes += bytes;
        drop(pool);
        let outcome = self.driver.allocate(bytes);
        match outcome {
            Ok(_) => STATS.hold_device_bytes(bytes),
            Err(_) => self.pool.lock().held_bytes -= bytes,
        }
        outcome
    }

    /// Gives the oldest idle blocks back until `wanted` bytes are freed or none is left. Returns the bytes freed.
    fn free_idle(&self, wanted: usize) -> Result<usize> {
        let mut freed = 0;
        while freed < wanted {
            let Some((bytes, block)) = self.pool.lock().take_oldest() else { break };
            if let Err(error) = self.wait_for_queues(block.users).and_then(|()| self.driver.free(block.address)) {
                self.pool.lock().put(bytes, block);
                return Err(error);
            }
            self.pool.lock().held_bytes -= bytes;
            STATS.release_device_bytes(bytes);
            freed += bytes;
        }
        Ok(freed)
    }

    /// Gives idle memory back until at most `kept` bytes of it remain. What a failure leaves stays in the pool.
    pub fn trim(&self, kept: usize) {
        if let Ok(_entered) = self.enter() {
            let excess = self.pool.lock().idle_bytes.saturating_sub(kept);
            let _ = self.free_idle(excess);
        }
    }

    /// The bytes by which the memory in use exceeds the cap, which can be lowered at any time.
    pub fn bytes_over_cap(&self) -> usize {
        let pool = self.pool.lock();
        pool.held_bytes.saturating_sub(self.memory_cap())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let block = IdleBlock { address: self.address, users: *self.users.get_mut(), released: self.device.tick() };
        let mut pool = self.device.pool.lock();
        pool.put(block_bytes(self.words), block);
        let allowance = pool.idle_allowance();
        if pool.idle_bytes > allowance {
            drop(pool);
            self.device.trim(allowance / 2);
        }
    }
}

impl Buffer {
    /// Declares that every write has been queued.
    pub fn seal(&self) {
        self.written.store(self.device.tick(), Ordering::Release);
    }

    /// For a table: it is complete, and any queue may use it without notice.
    pub(super) fn share_with_all(&self) {
        self.users.store(u64::MAX, Ordering::Relaxed);
    }
}
