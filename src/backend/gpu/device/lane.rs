//! A thread's exclusive use of a pair of queues.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::{Mutex, MutexGuard};

use super::queue::Queue;
use super::tenancy::lane_of_this_thread;
use super::transfer::Staging;
use super::{Buffer, Device, DeviceArray, Entered};
use crate::backend::gpu::driver::{Address, Launch, Pinned};
use crate::backend::gpu::params::WITNESS_WORDS;
use crate::backend::gpu::witness::{PolyWitness, Witness};
use crate::error::{Error, Result};

const REPORT_SLOTS: usize = 32;
/// Room for the witness of SEAL's largest ciphertext.
const REPORT_WORDS: usize = 16 * WITNESS_WORDS;
/// No canonical word is this large.
const NOT_REPORTED: u64 = u64::MAX;
/// A few hundred microseconds of polling pass between checks that the device is still alive.
const POLLS_PER_CHECK: usize = 1 << 13;

pub struct LaneState {
    reports: Pinned,
    next_slot: usize,
    /// Slots that a kernel may still write to.
    open_slots: usize,
    pub(super) staging: Staging,
}

/// A slot of host memory to which a kernel writes a witness.
#[derive(Clone, Copy)]
pub struct Report {
    pub address: Address,
    first_word: usize,
}

pub struct Lane {
    pub(super) device: &'static Device,
    pub(super) queue: &'static Queue,
    pub(super) state: RefCell<MutexGuard<'static, LaneState>>,
    _entered: Entered<'static>,
}

impl Device {
    /// A thread holds one lane at a time, and takes no lock of the residency layer meanwhile.
    pub fn lane(&'static self) -> Result<Lane> {
        let entered = self.enter()?;
        let number = lane_of_this_thread();
        let state = self.lanes[number].get_or_try_init(|| -> Result<_> {
            let reports = self.driver.allocate_pinned(REPORT_SLOTS * REPORT_WORDS)?;
            Ok(Mutex::new(LaneState { reports, next_slot: 0, open_slots: 0, staging: Staging::default() }))
        })?;
        Ok(Lane { device: self, queue: self.queue(2 * number)?, state: RefCell::new(state.lock()), _entered: entered })
    }
}

impl Lane {
    pub fn allocate(&self, words: usize) -> Result<Buffer> {
        self.device.allocate(self.queue, words)
    }

    /// The address of a buffer, for commands that this lane queues from now on.
    pub fn address(&self, buffer: &Buffer) -> Result<Address> {
        if buffer.users.load(Ordering::Relaxed) & self.queue.bit() == 0 {
            self.device.order_after(self.queue, buffer.writer, buffer.written.load(Ordering::Acquire))?;
            buffer.users.fetch_or(self.queue.bit(), Ordering::Relaxed);
        }
        Ok(buffer.address)
    }

    /// Makes this lane the writer of an array that has no clone, after all that has used it. Seal it again afterwards.
    pub fn take_over(&self, array: &mut DeviceArray) -> Result<()> {
        let buffer = array.buffer.as_mut().and_then(Arc::get_mut).expect("the array is written and has no clone");
        self.device.order_after(self.queue, *buffer.users.get_mut(), self.device.tick())?;
        (buffer.writer, *buffer.users.get_mut()) = (self.queue.bit(), self.queue.bit());
        array.witness = Witness::default();
        Ok(())
    }

    pub fn launch(&self, launch: Launch, params: &[u8]) -> Result<()> {
        self.device.driver.launch(self.queue.stream, launch, params)
    }

    pub fn zero(&self, buffer: &Buffer) -> Result<()> {
        self.device.driver.zero(self.queue.stream, self.address(buffer)?, 8 * buffer.words)
    }

    pub fn synchronize(&self) -> Result<()> {
        self.device.wait_for_queues(self.queue.bit())
    }

    /// Waits until `table` is written, and lets every lane use its address.
    pub fn publish_table(&self, table: &Buffer) -> Result<Address> {
        let address = self.address(table)?;
        self.synchronize()?;
        table.share_with_all();
        Ok(address)
    }

    pub fn open_report(&self, polys: usize) -> Result<Report> {
        let mut state = self.state.borrow_mut();
        if state.open_slots == REPORT_SLOTS {
            self.synchronize()?;
            state.open_slots = 0;
        }
        let first_word = state.next_slot * REPORT_WORDS;
        state.next_slot = (state.next_slot + 1) % REPORT_SLOTS;
        state.open_slots += 1;
        let slot = &state.reports.words[first_word..][..REPORT_WORDS];
        slot[..polys * WITNESS_WORDS].iter().for_each(|word| word.store(NOT_REPORTED, Ordering::Release));
        Ok(Report { address: state.reports.address + 8 * first_word as u64, first_word })
    }

    /// Polls for the report that was opened last. That is quicker than waiting for its kernel to end.
    pub fn await_report(&self, report: Report, polys: usize) -> Result<Witness> {
        let mut state = self.state.borrow_mut();
        let words = &state.reports.words[report.first_word..][..polys * WITNESS_WORDS];
        let has_arrived = || words.iter().all(|word| word.load(Ordering::Acquire) != NOT_REPORTED);
        let arrives_soon = || {
            (0..POLLS_PER_CHECK).any(|_| {
                std::hint::spin_loop();
                has_arrived()
            })
        };
        while !arrives_soon() {
            if self.device.driver.is_idle(self.queue.stream)? && !has_arrived() {
                return Err(Error::Internal("a kernel ended without its report".into()));
            }
            std::thread::yield_now();
        }
        // Every earlier kernel of this queue has ended.
        state.open_slots = 0;
        let read = |poly: &[_]| PolyWitness::Words(std::array::from_fn(|i| load(&poly[i])));
        Ok(Witness(words.chunks(WITNESS_WORDS).map(read).collect()))
    }
}

fn load(word: &std::sync::atomic::AtomicU64) -> u64 {
    word.load(Ordering::Relaxed)
}
