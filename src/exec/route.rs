//! The choice of backend for a program, or for a call that runs at once. Only `auto` has one to make.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::Instant;

use super::cost::Estimate;
use super::spread;
use crate::backend::cpu::Workers;
use crate::backend::gpu::Device;
use crate::runtime::{self, DeviceState, Setup};
use crate::settings::BackendChoice;
use crate::system::tenancy::{OwnLine, SLOTS, slot_of_this_thread};

/// Costs are in nanoseconds, and only their order of magnitude matters.
const GPU_START: u64 = 300_000_000;
/// Unpacking so many words of keys into fresh pages takes the host about as long.
const UNPACKED_IN_START: usize = 1 << 26;
/// A program is taken to make at least this many more steps like its longest one.
const STEPS_TO_COME: u64 = 20;

/// The time that `auto` has spent on all cores, on work that a GPU could have taken.
static SPENT_ON_CPU: AtomicU64 = AtomicU64::new(0);

/// For each thread's slot, whether its latest program ran on a device.
static WAS_ON_DEVICE: [OwnLine<AtomicBool>; SLOTS] = [const { OwnLine(AtomicBool::new(false)) }; _];

/// The threads, apart from helpers, that are in long work on the CPU.
static COMPUTING: OwnLine<AtomicUsize> = OwnLine(AtomicUsize::new(0));

thread_local!(static MAY_START_GPU: Cell<bool> = const { Cell::new(true) });

/// The device that a backend's name asks for, if it is there. Of several, it is this thread's.
#[inline]
pub fn named_device(setup: &Setup) -> Option<&'static Device> {
    named_device_of(setup, slot_of_this_thread)
}

#[inline]
fn named_device_of(setup: &Setup, slot: impl FnOnce() -> usize) -> Option<&'static Device> {
    match (setup.policy.backend, runtime::retry_gpu(setup.device)) {
        (BackendChoice::Cuda | BackendChoice::Emulated, DeviceState::Ready(devices)) => {
            Some(spread::station(devices, slot)).filter(|device| !device.is_closed())
        }
        _ => None,
    }
}

/// Where this thread's next call is likely to run. For `auto`, that is a device if its latest program ran on one.
#[inline]
pub fn expected_device(setup: &Setup) -> Option<&'static Device> {
    match (setup.policy.backend, setup.device) {
        (BackendChoice::Auto, DeviceState::Ready(devices)) => Some(spread::station(devices, slot_of_this_thread))
            .filter(|device| device.is_usable() && WAS_ON_DEVICE[slot_of_this_thread()].0.load(Ordering::Relaxed)),
        _ => named_device(setup),
    }
}

/// Whether words that are bound for a device can go there before their step has been placed.
#[inline]
pub fn has_one_device(setup: &Setup) -> bool {
    setup.devices().len() == 1
}

/// A program of the thread with this `slot` runs on `device`.
pub fn note(slot: usize, device: Option<&Device>) {
    WAS_ON_DEVICE[slot].0.store(device.is_some(), Ordering::Relaxed);
}

/// For the work that comes before a `fork`. The children of a process that has started a GPU cannot have one.
pub fn without_starting_a_gpu<T>(work: impl FnOnce() -> T) -> T {
    let (before, value) = (MAY_START_GPU.replace(false), work());
    MAY_START_GPU.set(before);
    value
}

/// False if all work is sure to run on the CPU for now.
pub fn may_use_device(setup: &Setup) -> bool {
    setup.devices().iter().any(|device| device.is_usable())
}

/// The device for some work of the thread with this `slot`, or `None` for the CPU. Of several, it is that thread's.
///
/// `auto` starts the GPU once the cores together have spent about as long as starting it takes. `exit` and `fork`
/// have to wait for that, so a short program must not begin it. Work waits only if its keys would take longer on the host.
pub fn choose(setup: &Setup, slot: usize, estimate: impl FnOnce() -> Estimate) -> Option<&'static Device> {
    if setup.policy.backend != BackendChoice::Auto {
        return named_device_of(setup, || slot);
    }
    let state = runtime::retry_gpu(setup.device);
    if matches!(state, DeviceState::Unavailable | DeviceState::Full { .. }) {
        return None;
    }
    let estimate = Some(estimate()).filter(|estimate| estimate.favours_device(setup))?;
    let is_due = SPENT_ON_CPU.load(Ordering::Relaxed) + STEPS_TO_COME * estimate.longest_step >= GPU_START;
    match state {
        DeviceState::Ready(devices) => {
            return Some(spread::station(devices, || slot)).filter(|device| device.is_usable());
        }
        DeviceState::NotStarted | DeviceState::Starting
            if estimate.unpacked_for_cpu >= UNPACKED_IN_START && MAY_START_GPU.get() =>
        {
            let started = Setup { device: runtime::start::now(), ..*setup };
            return started.devices().iter().copied().find(|device| device.is_usable());
        }
        DeviceState::NotStarted if is_due && MAY_START_GPU.get() => runtime::start::in_background(),
        // This is the helpers' part. `on_cpu` measures the calling thread's.
        _ => _ = SPENT_ON_CPU.fetch_add(estimate.cost - estimate.time_on_cpu(setup), Ordering::Relaxed),
    }
    None
}

/// Counts its thread as one that is in long work on the CPU.
pub struct Computing(());

impl Computing {
    pub fn new() -> Self {
        COMPUTING.0.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Computing {
    fn drop(&mut self) {
        COMPUTING.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Whether the program's own threads keep the cores busy. A batch would then only push its operands out of cache.
pub fn are_cores_busy(setup: &Setup) -> bool {
    let computing = COMPUTING.0.load(Ordering::Relaxed);
    computing >= 2 && 2 * computing >= Workers::new(setup.policy.threads).threads()
}

/// Runs work on the CPU that a GPU could have taken, and notes its time.
pub fn on_cpu<T>(setup: &Setup, work: impl FnOnce() -> T) -> T {
    match (setup.policy.backend, setup.device) {
        (BackendChoice::Auto, DeviceState::NotStarted) => {
            let (start, value) = (Instant::now(), work());
            SPENT_ON_CPU.fetch_add(start.elapsed().as_nanos() as u64, Ordering::Relaxed);
            value
        }
        _ => work(),
    }
}
