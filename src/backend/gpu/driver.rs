//! The little that the backend needs from CUDA, which the emulator provides too.

use std::sync::atomic::AtomicU64;

use super::kernels::Kernel;
pub use super::params::Address;
use crate::error::Result;

/// The driver's name for a stream, whose commands run in order.
#[derive(Clone, Copy, Debug)]
pub struct StreamHandle(pub usize);

/// A point in a stream.
#[derive(Clone, Copy, Debug)]
pub struct Event(pub usize);

pub struct Inventory {
    pub cuda_version: [i32; 2],
    /// The release of CUDA that built the kernels, and their architectures.
    pub kernels: String,
    pub gpus: Vec<GpuFacts>,
}

pub struct GpuFacts {
    pub ordinal: i32,
    pub name: String,
    pub bytes: usize,
    pub capability: [i32; 2],
}

pub struct Properties {
    /// `None` for the emulator.
    pub ordinal: Option<u32>,
    pub gpus_in_machine: usize,
    pub bytes: usize,
    pub multiprocessors: usize,
    /// FP64 runs at half the rate of FP32, not at a sixteenth or less.
    pub has_fast_fp64: bool,
}

impl Properties {
    pub fn is_emulated(&self) -> bool {
        self.ordinal.is_none()
    }
}

/// A device as the driver of another knows it.
#[derive(Clone, Copy)]
pub struct Peer {
    /// Devices with the same number can copy to each other, and wait for each other's events.
    pub machine: usize,
    pub context: usize,
    pub handle: i32,
}

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub kernel: Kernel,
    pub grid: [u32; 3],
    pub block: [u32; 2],
    pub shared_bytes: u32,
}

/// Host memory that the device reads and writes directly. It lasts as long as the process.
pub struct PageLocked {
    pub words: &'static [AtomicU64],
    pub address: Address,
}

/// Everything but `properties` and `as_peer` is called between `enter` and `leave`. Commands on a stream return at once.
pub trait Driver: Send + Sync {
    fn properties(&self) -> &Properties;
    fn as_peer(&self) -> Peer;

    /// Makes this the calling thread's device until `leave`, which restores the program's own.
    fn enter(&self) -> Result<()>;
    fn leave(&self);

    fn allocate(&self, bytes: usize) -> Result<Address>;
    /// No queued command may still use the memory.
    fn free(&self, address: Address) -> Result<()>;
    fn allocate_page_locked(&self, words: usize) -> Result<PageLocked>;

    fn create_stream(&self) -> Result<StreamHandle>;
    fn create_event(&self) -> Result<Event>;

    fn launch(&self, stream: StreamHandle, launch: Launch, params: &[u8]) -> Result<()>;
    fn copy(&self, stream: StreamHandle, to: Address, from: Address, bytes: usize) -> Result<()>;
    fn copy_to_peer(&self, stream: StreamHandle, to: (Peer, Address), from: Address, bytes: usize) -> Result<()>;
    fn zero(&self, stream: StreamHandle, address: Address, bytes: usize) -> Result<()>;

    fn record(&self, event: Event, stream: StreamHandle) -> Result<()>;
    /// Holds back what `stream` is given from now on, until the event's present point is reached.
    fn wait_in_stream(&self, stream: StreamHandle, event: Event) -> Result<()>;
    fn wait_for_event(&self, event: Event) -> Result<()>;
    fn wait_for_stream(&self, stream: StreamHandle) -> Result<()>;
    fn is_idle(&self, stream: StreamHandle) -> Result<bool>;
}

/// Plain access to page-locked memory, since a loop of atomic accesses does not reach the speed of `memcpy`.
#[allow(unsafe_code)]
impl PageLocked {
    /// The first `len` words, which no queued command may be using.
    pub fn first(&mut self, len: usize) -> &mut [u64] {
        let room = &self.words[..len];
        // SAFETY: atomics may be written through a shared reference, `&mut self` excludes other threads, and the length
        // was checked above.
        unsafe { std::slice::from_raw_parts_mut(room.as_ptr().cast::<u64>().cast_mut(), len) }
    }

    /// Zeroes the first `words` words. The driver has their address, so the compiler cannot drop the stores.
    pub fn wipe(&mut self, words: usize) {
        self.first(words).fill(0);
    }
}
