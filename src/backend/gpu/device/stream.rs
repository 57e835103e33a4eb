//! Ordering between streams, with as few events as will do. Times are stamps of `Device::clock`.

use std::sync::atomic::{AtomicU64, Ordering};

use super::{Device, STREAM_PAIRS};
use crate::backend::gpu::driver::{Event, StreamHandle};
use crate::error::Result;

/// Only the thread that has locked its pair gives a stream commands, but any thread may wait for it.
pub struct Stream {
    pub number: usize,
    pub handle: StreamHandle,
    /// Recorded in another stream whenever this one has to wait for that, and in this one for another device to wait for.
    pub(super) event: Event,
    /// Work stamped before this time is known to be finished.
    finished: AtomicU64,
    /// For each other stream, the time before which its work precedes all that this one is given from now on.
    awaited: [AtomicU64; 2 * STREAM_PAIRS],
}

impl Stream {
    pub fn bit(&self) -> u64 {
        1 << self.number
    }

    /// Its work from before this stamp has ended.
    pub(super) fn note_finished(&self, time: u64) {
        self.finished.fetch_max(time, Ordering::AcqRel);
    }

    /// The bits of both streams of its pair.
    pub fn pair_bits(&self) -> u64 {
        0b11 << (self.number & !1)
    }
}

impl Device {
    pub(super) fn stream(&self, number: usize) -> Result<&Stream> {
        self.streams[number].get_or_try_init(|| {
            Ok(Stream {
                number,
                handle: self.driver.create_stream()?,
                event: self.driver.create_event()?,
                finished: AtomicU64::new(0),
                awaited: std::array::from_fn(|_| AtomicU64::new(0)),
            })
        })
    }

    fn streams_in(&self, mask: u64) -> impl Iterator<Item = &Stream> {
        let remaining = std::iter::successors(Some(mask), |bits| Some(bits & bits.wrapping_sub(1)));
        remaining.take_while(|&bits| bits != 0).filter_map(|bits| self.streams[bits.trailing_zeros() as usize].get())
    }

    /// The streams in `mask` whose work up to the stamp `time` does not yet precede new commands of `stream`.
    pub(super) fn unordered<'a>(
        &'a self,
        stream: &'a Stream,
        mask: u64,
        time: u64,
    ) -> impl Iterator<Item = &'a Stream> {
        self.streams_in(mask & !stream.bit()).filter(move |other| {
            other.finished.load(Ordering::Acquire) <= time
                && stream.awaited[other.number].load(Ordering::Relaxed) <= time
        })
    }

    /// Puts new commands of `stream` after what the streams in `mask` were given up to the stamp `time`.
    pub(super) fn order_after(&self, stream: &Stream, mask: u64, time: u64) -> Result<()> {
        for other in self.unordered(stream, mask, time) {
            let now = self.clock.load(Ordering::Acquire);
            self.driver.record(stream.event, other.handle)?;
            self.driver.wait_in_stream(stream.handle, stream.event)?;
            stream.awaited[other.number].store(now, Ordering::Relaxed);
        }
        Ok(())
    }

    pub(super) fn wait_for_streams(&self, mask: u64) -> Result<()> {
        for stream in self.streams_in(mask) {
            let now = self.clock.load(Ordering::Acquire);
            self.driver.wait_for_stream(stream.handle)?;
            stream.note_finished(now);
        }
        Ok(())
    }
}
