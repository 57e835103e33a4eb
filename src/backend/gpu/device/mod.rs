//! A device's memory and queues, shared by all contexts and threads.
//!
//! Each host thread works in a lane, which has a queue for kernels and one for uploads. Queues run independently, so a
//! buffer remembers who wrote it and who has used it, and a queue waits for the others only where that demands it.

mod idle;
mod lane;
mod pool;
mod queue;
mod tenancy;
mod transfer;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use self::lane::LaneState;
pub use self::lane::{Lane, Report};
pub use self::pool::Buffer;
use self::pool::Pool;
use self::queue::Queue;
use super::driver::{Address, Driver, Properties};
use super::witness::Witness;
use crate::error::Result;

/// Further threads share lanes. Two queues a lane make one bit each in a word.
const LANES: usize = 32;

pub struct Device {
    driver: Box<dyn Driver>,
    /// Stamps the moments at which work was queued. It orders nothing by itself.
    clock: AtomicU64,
    queues: [OnceCell<Queue>; 2 * LANES],
    lanes: [OnceCell<Mutex<LaneState>>; LANES],
    pool: Pool,
    memory_cap: AtomicUsize,
    is_closed: AtomicBool,
    is_distrusted: AtomicBool,
}

/// Words on a device. Clones share them, so only a plan, which makes no clones, ever changes them.
#[derive(Clone, Default)]
pub struct DeviceArray {
    /// `None` in a target that no step has written yet.
    pub(super) buffer: Option<Arc<Buffer>>,
    pub(super) witness: Witness,
    /// Where the kernel that writes the array will report its witness.
    pub(super) report: Option<Report>,
}

impl Device {
    /// A device lasts as long as the process, since static objects may hold its buffers.
    pub(super) fn new(driver: Box<dyn Driver>) -> &'static Self {
        Box::leak(Box::new(Self {
            driver,
            clock: AtomicU64::new(1),
            queues: std::array::from_fn(|_| OnceCell::new()),
            lanes: std::array::from_fn(|_| OnceCell::new()),
            pool: Pool::default(),
            memory_cap: AtomicUsize::new(usize::MAX),
            is_closed: AtomicBool::new(false),
            is_distrusted: AtomicBool::new(false),
        }))
    }

    pub fn properties(&self) -> &Properties {
        self.driver.properties()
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

    pub fn is_usable(&self) -> bool {
        !self.is_closed() && !self.is_distrusted.load(Ordering::Acquire)
    }

    /// Waits for all that any thread has queued.
    pub fn synchronize(&self) -> Result<()> {
        let _entered = self.enter()?;
        self.wait_for_queues(u64::MAX)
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

struct Entered<'a>(&'a dyn Driver);

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        self.0.leave();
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

    /// Whether a clone exists, so that dropping this one would free nothing.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(self.buffer()) > 1
    }
}
