//! A device's memory and streams, shared by all contexts and threads.
//!
//! Each host thread has a pair of streams, one for kernels and one for long uploads. Streams run independently, so a
//! buffer remembers which one wrote it and which have used it, and a stream waits for others only where that demands
//! it.

mod allowance;
mod idle;
mod load;
mod peers;
mod pending_words;
mod pool;
mod report;
mod staging;
mod stream;
mod thread_streams;
mod transfer;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use self::load::Load;
pub use self::pending_words::{MOST_PENDING_WORDS, PendingWords};
use self::pool::Pool;
pub use self::pool::{Buffer, SharedBlock};
pub use self::report::{LeadingWords, Report};
use self::staging::Staging;
use self::stream::Stream;
use self::thread_streams::PairState;
pub use self::thread_streams::ThreadStreams;
use super::driver::{Address, Driver, Properties};
use crate::error::Result;

/// One for each thread's slot, which is so many that a word has one bit for each stream.
const STREAM_PAIRS: usize = crate::system::tenancy::SLOTS;

pub struct Device {
    driver: Box<dyn Driver>,
    /// A counter that stamps when work was queued, so that a stream can tell whether an earlier wait covers that work.
    clock: AtomicU64,
    streams: [OnceCell<Stream>; 2 * STREAM_PAIRS],
    pairs: [OnceCell<Mutex<PairState>>; STREAM_PAIRS],
    wide_staging: Mutex<Staging>,
    idle_word_blocks: Mutex<Vec<pending_words::Block>>,
    pool: Pool,
    load: Load,
    memory_cap: AtomicUsize,
    is_closed: AtomicBool,
    is_distrusted: AtomicBool,
}

/// Words on a device. Clones share them, so only a plan, which makes no clones, ever changes them.
#[derive(Clone, Default)]
pub struct DeviceArray {
    /// `None` in a target that no step has written yet.
    pub(super) buffer: Option<Arc<Buffer>>,
    /// A step has made it of two or more polynomials, so it is public even if that step handled secrets.
    pub(super) is_ciphertext: bool,
}

impl Device {
    /// A device lasts as long as the process, since static objects may hold its buffers.
    pub(super) fn new(driver: Box<dyn Driver>) -> &'static Self {
        Box::leak(Box::new(Self {
            driver,
            clock: AtomicU64::new(1),
            streams: std::array::from_fn(|_| OnceCell::new()),
            pairs: std::array::from_fn(|_| OnceCell::new()),
            wide_staging: Mutex::new(Staging::wide()),
            idle_word_blocks: Mutex::default(),
            pool: Pool::default(),
            load: Load::new(),
            memory_cap: AtomicUsize::new(usize::MAX),
            is_closed: AtomicBool::new(false),
            is_distrusted: AtomicBool::new(false),
        }))
    }

    /// A number other than zero that no other device has.
    pub fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub fn properties(&self) -> &Properties {
        self.driver.properties()
    }

    pub fn load(&self) -> &Load {
        &self.load
    }

    pub fn memory_cap(&self) -> usize {
        self.memory_cap.load(Ordering::Relaxed)
    }

    pub fn set_memory_cap(&self, bytes: Option<usize>) {
        self.memory_cap.store(bytes.unwrap_or(usize::MAX), Ordering::Relaxed);
    }

    /// From now on the driver is not called: it is being unloaded, or belongs to the parent of a fork.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Release);
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }

    /// It has failed. What it holds may still be read, but nothing new should depend on it.
    pub fn distrust(&self) {
        self.is_distrusted.store(true, Ordering::Release);
    }

    pub fn is_distrusted(&self) -> bool {
        self.is_distrusted.load(Ordering::Acquire)
    }

    pub fn is_usable(&self) -> bool {
        !self.is_closed() && !self.is_distrusted()
    }

    /// Waits for all that any thread has queued.
    pub fn synchronize(&self) -> Result<()> {
        let _entered = self.enter()?;
        self.wait_for_streams(u64::MAX)
    }

    fn tick(&self) -> u64 {
        self.clock.fetch_add(1, Ordering::AcqRel)
    }

    fn enter(&self) -> Result<Entered<'_>> {
        if self.is_closed() {
            return Err(crate::Error::Device("it cannot be used after fork() or exit()".into()));
        }
        self.driver.enter()?;
        Ok(Entered(&*self.driver))
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

struct Entered<'a>(&'a dyn Driver);

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        self.0.leave();
    }
}

impl From<Buffer> for DeviceArray {
    fn from(buffer: Buffer) -> Self {
        Self { buffer: Some(Arc::new(buffer)), ..Self::default() }
    }
}

impl DeviceArray {
    pub(super) fn buffer(&self) -> &Arc<Buffer> {
        self.buffer.as_ref().expect("an array is written before it is read")
    }

    pub fn device(&self) -> &'static Device {
        self.buffer().device
    }

    pub fn len(&self) -> usize {
        self.buffer().words
    }

    pub fn address(&self) -> Address {
        self.buffer().address
    }

    /// Splits the results of a batch. Their block goes back to the pool with the last of them.
    pub fn split(self, count: usize) -> Vec<Self> {
        let words = self.len() / count;
        (0..count).map(|number| self.buffer().part(number * words, words).into()).collect()
    }

    /// `None` if the array has a block to itself.
    pub fn block(&self) -> Option<SharedBlock> {
        self.buffer().block()
    }

    /// Whether a clone exists, so that dropping this one would free nothing.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(self.buffer()) > 1
    }
}
