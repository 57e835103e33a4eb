//! A thread's streams: its exclusive use of a pair of them, and of the page-locked memory that goes with it.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::{Mutex, MutexGuard};

use super::report::{LeadingWords, Report, Reports};
use super::staging::Staging;
use super::stream::Stream;
use super::{Buffer, Device, DeviceArray, Entered};
use crate::backend::gpu::driver::{Address, Launch};
use crate::error::Result;
use crate::system::tenancy::slot_of_this_thread;

/// The page-locked memory that goes with a pair of streams. Its lock gives the pair to one thread at a time.
pub struct PairState {
    pub(super) reports: Reports,
    pub(super) staging: Staging,
}

pub struct ThreadStreams {
    pub(super) device: &'static Device,
    pub(super) stream: &'static Stream,
    pub(super) state: RefCell<MutexGuard<'static, PairState>>,
    _entered: Entered<'static>,
}

impl Device {
    /// The caller must not have them already, and takes no lock of the store until it drops them.
    pub fn thread_streams(&'static self) -> Result<ThreadStreams> {
        let entered = self.enter()?;
        let number = slot_of_this_thread();
        let state = self.pairs[number].get_or_try_init(|| -> Result<_> {
            Ok(Mutex::new(PairState { reports: Reports::new(&*self.driver)?, staging: Staging::narrow() }))
        })?;
        Ok(ThreadStreams {
            device: self,
            stream: self.stream(2 * number)?,
            state: RefCell::new(state.lock()),
            _entered: entered,
        })
    }

    /// As [`Self::thread_streams`], but all commands go on the stream for uploads, and so run beside queued kernels.
    pub fn upload_streams(&'static self) -> Result<ThreadStreams> {
        let mut streams = self.thread_streams()?;
        streams.stream = self.stream(streams.stream.number | 1)?;
        Ok(streams)
    }
}

impl ThreadStreams {
    pub fn device(&self) -> &'static Device {
        self.device
    }

    pub fn allocate(&self, words: usize) -> Result<Buffer> {
        self.device.allocate(self.stream, words)
    }

    /// Buffers that are not for secrets, and are likely to be dropped together.
    pub fn allocate_together(&self, words: usize, count: usize) -> Result<Vec<Buffer>> {
        self.device.allocate_together(self.stream, words, count)
    }

    /// The address of a buffer, for commands that this thread queues from now on. They will run after its writes.
    pub fn address(&self, buffer: &Buffer) -> Result<Address> {
        assert!(buffer.device == self.device, "a device reads only its own memory");
        if buffer.users.load(Ordering::Relaxed) & self.stream.bit() == 0 {
            self.device.order_after(self.stream, buffer.writer, buffer.written.load(Ordering::Acquire))?;
            buffer.users.fetch_or(self.stream.bit(), Ordering::Relaxed);
        }
        Ok(buffer.address)
    }

    /// Lets this thread overwrite an array that has no clone, after every command that has used it so far. Call
    /// `Buffer::mark_written` once the new writes are queued, or other streams will not wait for them.
    pub fn take_over(&self, array: &mut DeviceArray) -> Result<()> {
        let buffer = array.buffer.as_mut().and_then(Arc::get_mut).expect("the array is written and has no clone");
        self.device.order_after(self.stream, *buffer.users.get_mut(), self.device.tick())?;
        (buffer.writer, *buffer.users.get_mut()) = (self.stream.bit(), self.stream.bit());
        Ok(())
    }

    pub fn launch(&self, launch: Launch, params: &[u8]) -> Result<()> {
        self.device.driver.launch(self.stream.handle, launch, params)
    }

    pub fn zero(&self, buffer: &Buffer) -> Result<()> {
        self.device.driver.zero(self.stream.handle, self.address(buffer)?, 8 * buffer.words)
    }

    /// Copies these words of one buffer to the same places in another.
    pub fn copy(&self, to: &Buffer, from: &Buffer, words: Range<usize>) -> Result<()> {
        assert!(words.end <= to.words.min(from.words), "a copy lies within both buffers");
        let (to, from, start) = (self.address(to)?, self.address(from)?, 8 * words.start as u64);
        self.device.driver.copy(self.stream.handle, to + start, from + start, 8 * words.len())
    }

    /// Puts this stream after all that the other of its pair has been given so far.
    pub fn catch_up(&self) -> Result<()> {
        self.device.order_after(self.stream, self.stream.pair_bits(), self.device.tick())
    }

    pub fn synchronize(&self) -> Result<()> {
        self.device.wait_for_streams(self.stream.bit())
    }

    /// Waits until `table` is written, and lets every stream use its address.
    pub fn publish_table(&self, table: &Buffer) -> Result<Address> {
        let address = self.address(table)?;
        self.synchronize()?;
        table.share_with_all();
        Ok(address)
    }

    /// Gives the next kernel a place to which it reports the leading words of `polys` polynomials.
    pub fn open_report(&self, polys: usize) -> Result<Report> {
        self.state.borrow_mut().reports.open(polys, || self.synchronize())
    }

    /// Waits for a report. `None` if later ones have taken its place.
    pub fn await_report(&self, report: Report) -> Result<Option<LeadingWords>> {
        self.state.borrow_mut().reports.wait_for(report, || self.device.driver.is_idle(self.stream.handle))
    }
}
