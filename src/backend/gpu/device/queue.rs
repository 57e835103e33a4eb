//! Ordering between queues.

use std::sync::atomic::{AtomicU64, Ordering};

use super::{Device, LANES};
use crate::backend::gpu::driver::{Event, Stream};
use crate::error::Result;

/// Only the holder of its lane gives a queue commands, but any thread may wait for it.
pub struct Queue {
    pub number: usize,
    pub stream: Stream,
    /// For marking the point that this queue waits for in another.
    event: Event,
    /// Work stamped before this time is known to be finished.
    finished: AtomicU64,
    /// For each other queue, the time before which its work precedes all that this one is given from now on.
    awaited: [AtomicU64; 2 * LANES],
}

impl Queue {
    pub fn bit(&self) -> u64 {
        1 << self.number
    }

    /// The bits of both queues of its lane.
    pub fn lane_bits(&self) -> u64 {
        0b11 << (self.number & !1)
    }
}

impl Device {
    pub(super) fn queue(&self, number: usize) -> Result<&Queue> {
        self.queues[number].get_or_try_init(|| {
            Ok(Queue {
                number,
                stream: self.driver.create_stream()?,
                event: self.driver.create_event()?,
                finished: AtomicU64::new(0),
                awaited: std::array::from_fn(|_| AtomicU64::new(0)),
            })
        })
    }

    fn queues_in(&self, mask: u64) -> impl Iterator<Item = &Queue> {
        let remaining = std::iter::successors(Some(mask), |bits| Some(bits & bits.wrapping_sub(1)));
        remaining.take_while(|&bits| bits != 0).filter_map(|bits| self.queues[bits.trailing_zeros() as usize].get())
    }

    /// The queues in `mask` whose work up to the stamp `time` does not yet precede new commands of `queue`.
    pub(super) fn unordered<'a>(&'a self, queue: &'a Queue, mask: u64, time: u64) -> impl Iterator<Item = &'a Queue> {
        self.queues_in(mask & !queue.bit()).filter(move |other| {
            other.finished.load(Ordering::Acquire) <= time
                && queue.awaited[other.number].load(Ordering::Relaxed) <= time
        })
    }

    /// Puts new commands of `queue` after what the queues in `mask` were given up to the stamp `time`.
    pub(super) fn order_after(&self, queue: &Queue, mask: u64, time: u64) -> Result<()> {
        for other in self.unordered(queue, mask, time) {
            let now = self.clock.load(Ordering::Acquire);
            self.driver.record(queue.event, other.stream)?;
            self.driver.wait_in_stream(queue.stream, queue.event)?;
            queue.awaited[other.number].store(now, Ordering::Relaxed);
        }
        Ok(())
    }

    pub(super) fn wait_for_queues(&self, mask: u64) -> Result<()> {
        for queue in self.queues_in(mask) {
            let now = self.clock.load(Ordering::Acquire);
            self.driver.wait_for_stream(queue.stream)?;
            queue.finished.fetch_max(now, Ordering::AcqRel);
        }
        Ok(())
    }
}
