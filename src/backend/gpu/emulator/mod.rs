//! A device that runs the kernels' own source on the host.
//!
//! It is as unhelpful as a real one may be: a command runs only when something waits for it, so a missing wait gives a
//! wrong result, and fresh memory holds rubbish.
#![allow(unsafe_code)]

mod block;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use once_cell::sync::Lazy;
use parking_lot::Mutex;

use self::block::RUBBISH;
use super::driver::{Address, Driver, Event, Launch, PageLocked, Peer, Properties, StreamHandle};
use crate::error::{Error, Result};
use crate::system::memory;

/// A stream that falls this far behind runs its oldest command.
const MOST_QUEUED: usize = 64;

enum Command {
    Launch(Launch, Vec<u128>, usize),
    Copy { to: Address, from: Address, bytes: usize },
    Zero { address: Address, bytes: usize },
    Wait(Point),
}

/// The moment at which a stream has run this many commands.
#[derive(Clone, Copy)]
struct Point {
    stream: usize,
    commands: usize,
}

#[derive(Default)]
struct StreamState {
    queued: VecDeque<Command>,
    finished: usize,
}

#[derive(Default)]
struct State {
    /// Each has an entry of rubbish before it and one after, which shows a write past its ends.
    allocations: BTreeMap<Address, Box<[u128]>>,
    streams: Vec<StreamState>,
    events: Vec<Option<Point>>,
    /// The first failure of a command, which every later wait reports, as CUDA does.
    failure: Option<Error>,
}

/// A failure for the driver to report, in place of its `after + 1`-th fallible call from now.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub after: usize,
    /// Every later call fails too.
    pub loses_device: bool,
}

pub struct Emulator {
    properties: Properties,
    /// Peers share it, so that a stream of one can wait for a stream of another.
    state: Arc<Mutex<State>>,
    fault: Arc<Mutex<Option<Fault>>>,
    /// Its faults are for want of memory, and strike only the calls that can need some.
    starves: bool,
}

impl Default for Emulator {
    fn default() -> Self {
        static SHARED: Lazy<Arc<Mutex<State>>> = Lazy::new(Arc::default);
        let properties = Properties {
            ordinal: None,
            gpus_in_machine: 0,
            bytes: usize::MAX,
            multiprocessors: 4,
            has_fast_fp64: true,
        };
        // Unit tests run side by side, and have no business with each other's devices.
        let state = if cfg!(test) { Arc::default() } else { Arc::clone(&SHARED) };
        Self { properties, state, fault: Arc::default(), starves: false }
    }
}

impl Emulator {
    /// A new device, with the switch that injects its faults. A passing fault clears the switch when it strikes.
    #[cfg(test)]
    pub fn with_faults() -> (&'static super::device::Device, Arc<Mutex<Option<Fault>>>) {
        Self::faulty(false)
    }

    /// As [`Self::with_faults`], but the faults are for want of memory. One that "loses the device" only stays.
    #[cfg(test)]
    pub fn starving() -> (&'static super::device::Device, Arc<Mutex<Option<Fault>>>) {
        Self::faulty(true)
    }

    #[cfg(test)]
    fn faulty(starves: bool) -> (&'static super::device::Device, Arc<Mutex<Option<Fault>>>) {
        let emulator = Self { starves, ..Self::default() };
        let fault = Arc::clone(&emulator.fault);
        (super::device::Device::new(Box::new(emulator)), fault)
    }

    fn state(&self, call: &'static str) -> Result<parking_lot::MutexGuard<'_, State>> {
        let mut fault = self.fault.lock();
        let needs_memory = call.starts_with("allocate") || call.starts_with("create") || call == "launch";
        match &mut *fault {
            _ if self.starves && !needs_memory => {}
            Some(Fault { after: 0, loses_device }) => {
                let is_lost = *loses_device;
                fault.take_if(|_| !is_lost);
                if self.starves && call != "allocate" {
                    return Err(Error::OutOfDriverMemory { call });
                }
                if call == "allocate" && (self.starves || !is_lost) {
                    return Err(Error::OutOfDeviceMemory { bytes: 1 });
                }
                return Err(Error::Device(format!("{call}: injected fault")));
            }
            Some(Fault { after, .. }) => *after -= 1,
            None => {}
        }
        drop(fault);
        Ok(self.state.lock())
    }
}

impl State {
    fn end_of(&self, stream: StreamHandle) -> Point {
        let state = &self.streams[stream.0];
        Point { stream: stream.0, commands: state.finished + state.queued.len() }
    }

    fn push(&mut self, stream: StreamHandle, command: Command) -> Result<()> {
        self.streams[stream.0].queued.push_back(command);
        let end = self.end_of(stream);
        self.run_to(Point { commands: end.commands.saturating_sub(MOST_QUEUED), ..end })
    }

    fn run_to(&mut self, point: Point) -> Result<()> {
        while self.failure.is_none() && self.streams[point.stream].finished < point.commands {
            let command = self.streams[point.stream].queued.pop_front().expect("a point is within its stream");
            self.failure = self.run(command).err();
            self.streams[point.stream].finished += 1;
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn run(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Wait(point) => return self.run_to(point),
            Command::Launch(launch, params, size) => return block::run_grid(launch, &params, size),
            // SAFETY: the backend gives addresses inside live allocations or page-locked memory, as CUDA requires too.
            Command::Copy { to, from, bytes } => unsafe { (to as *mut u8).copy_from(from as *const u8, bytes) },
            // SAFETY: as above.
            Command::Zero { address, bytes } => unsafe { (address as *mut u8).write_bytes(0, bytes) },
        }
        Ok(())
    }
}

impl Driver for Emulator {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn as_peer(&self) -> Peer {
        Peer { machine: Arc::as_ptr(&self.state).addr(), context: 0, handle: 0 }
    }

    fn enter(&self) -> Result<()> {
        Ok(())
    }

    fn leave(&self) {}

    fn allocate(&self, bytes: usize) -> Result<Address> {
        let mut state = self.state("allocate")?;
        let block = memory::catching(|| Ok(memory::collect(std::iter::repeat_n(RUBBISH, bytes.div_ceil(16) + 2))));
        let mut block = block.map_err(|_: Error| Error::OutOfDeviceMemory { bytes })?.into_boxed_slice();
        let address = block[1..].as_mut_ptr() as Address;
        state.allocations.insert(address, block);
        Ok(address)
    }

    fn free(&self, address: Address) -> Result<()> {
        match self.state("free")?.allocations.remove(&address).as_deref() {
            Some([RUBBISH, .., RUBBISH]) => Ok(()),
            _ => Err(Error::Internal("a freed block is unknown, or a kernel wrote past its ends".into())),
        }
    }

    fn allocate_page_locked(&self, words: usize) -> Result<PageLocked> {
        drop(self.state("allocate_page_locked")?);
        let words = memory::collect((0..words).map(|_| AtomicU64::new(0))).leak();
        Ok(PageLocked { address: words.as_ptr() as Address, words })
    }

    fn create_stream(&self) -> Result<StreamHandle> {
        let mut state = self.state("create_stream")?;
        state.streams.push(StreamState::default());
        Ok(StreamHandle(state.streams.len() - 1))
    }

    fn create_event(&self) -> Result<Event> {
        let mut state = self.state("create_event")?;
        state.events.push(None);
        Ok(Event(state.events.len() - 1))
    }

    fn launch(&self, stream: StreamHandle, launch: Launch, params: &[u8]) -> Result<()> {
        let mut aligned = vec![0u128; params.len().div_ceil(16)];
        bytemuck::cast_slice_mut(&mut aligned)[..params.len()].copy_from_slice(params);
        self.state("launch")?.push(stream, Command::Launch(launch, aligned, params.len()))
    }

    fn copy(&self, stream: StreamHandle, to: Address, from: Address, bytes: usize) -> Result<()> {
        self.state("copy")?.push(stream, Command::Copy { to, from, bytes })
    }

    fn copy_to_peer(&self, stream: StreamHandle, (_, to): (Peer, Address), from: Address, bytes: usize) -> Result<()> {
        self.copy(stream, to, from, bytes)
    }

    fn zero(&self, stream: StreamHandle, address: Address, bytes: usize) -> Result<()> {
        self.state("zero")?.push(stream, Command::Zero { address, bytes })
    }

    fn record(&self, event: Event, stream: StreamHandle) -> Result<()> {
        let mut state = self.state("record")?;
        state.events[event.0] = Some(state.end_of(stream));
        Ok(())
    }

    fn wait_in_stream(&self, stream: StreamHandle, event: Event) -> Result<()> {
        let mut state = self.state("wait_in_stream")?;
        state.events[event.0].map_or(Ok(()), |point| state.push(stream, Command::Wait(point)))
    }

    fn wait_for_event(&self, event: Event) -> Result<()> {
        let mut state = self.state("wait_for_event")?;
        state.events[event.0].map_or(Ok(()), |point| state.run_to(point))
    }

    fn wait_for_stream(&self, stream: StreamHandle) -> Result<()> {
        let mut state = self.state("wait_for_stream")?;
        let end = state.end_of(stream);
        state.run_to(end)
    }

    fn is_idle(&self, stream: StreamHandle) -> Result<bool> {
        self.wait_for_stream(stream).map(|()| true)
    }
}
