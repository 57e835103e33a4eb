//! The little that the backend needs from CUDA, which the emulator provides too.

use std::sync::atomic::AtomicU64;

use super::kernels::Kernel;
use crate::error::Result;

/// A byte address in device memory or in pinned host memory.
pub type Address = u64;

/// A queue of commands that run in order.
#[derive(Clone, Copy, Debug)]
pub struct Stream(pub usize);

/// A point in a stream.
#[derive(Clone, Copy, Debug)]
pub struct Event(pub usize);

pub struct Properties {
    pub is_emulated: bool,
    pub multiprocessors: usize,
    /// FP64 runs at half the rate of FP32, not at a sixteenth or less.
    pub has_fast_fp64: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub kernel: Kernel,
    pub grid: [u32; 3],
    pub block: [u32; 2],
    pub shared_bytes: u32,
}

/// Host memory that the device reads and writes directly. It lasts as long as the process.
pub struct Pinned {
    pub words: &'static [AtomicU64],
    pub address: Address,
}

/// Everything but `properties` is called between `enter` and `leave`. Commands on a stream return at once.
pub trait Driver: Send + Sync {
    fn properties(&self) -> &Properties;

    /// Makes this the calling thread's device until `leave`, which restores the program's own.
    fn enter(&self) -> Result<()>;
    fn leave(&self);

    fn allocate(&self, bytes: usize) -> Result<Address>;
    /// No queued command may still use the memory.
    fn free(&self, address: Address) -> Result<()>;
    fn allocate_pinned(&self, words: usize) -> Result<Pinned>;

    fn create_stream(&self) -> Result<Stream>;
    fn create_event(&self) -> Result<Event>;

    fn launch(&self, stream: Stream, launch: Launch, params: &[u8]) -> Result<()>;
    fn copy(&self, stream: Stream, to: Address, from: Address, bytes: usize) -> Result<()>;
    fn zero(&self, stream: Stream, address: Address, bytes: usize) -> Result<()>;

    fn record(&self, event: Event, stream: Stream) -> Result<()>;
    /// Holds back what `stream` is given from now on, until the event's present point is reached.
    fn wait_in_stream(&self, stream: Stream, event: Event) -> Result<()>;
    fn wait_for_event(&self, event: Event) -> Result<()>;
    fn wait_for_stream(&self, stream: Stream) -> Result<()>;
    fn is_idle(&self, stream: Stream) -> Result<bool>;
}

/// Copies to and from pinned memory at the speed of `memcpy`, which a loop of atomic accesses does not reach.
#[allow(unsafe_code)]
impl Pinned {
    /// No queued command may be using these words.
    pub fn write(&mut self, words: &[u64]) {
        let room = &self.words[..words.len()];
        // SAFETY: atomics may be written through a shared reference, `&mut self` excludes other threads, and the length
        // was checked above.
        unsafe { std::ptr::copy_nonoverlapping(words.as_ptr(), room.as_ptr().cast::<u64>().cast_mut(), words.len()) }
    }

    /// No queued command may be writing these words.
    pub fn read(&mut self, words: &mut [u64]) {
        let room = &self.words[..words.len()];
        // SAFETY: `&mut self` excludes other threads, and the length was checked above.
        unsafe { std::ptr::copy_nonoverlapping(room.as_ptr().cast::<u64>(), words.as_mut_ptr(), words.len()) }
    }
}
