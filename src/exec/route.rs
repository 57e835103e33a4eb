//! The choice of backend for a program, or for a call that runs at once. Only `auto` has one to make.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::Instant;

use crate::backend::cpu::Workers;
use crate::backend::gpu::Device;
use crate::runtime::{self, DeviceState, Setup};
use crate::settings::BackendChoice;
use crate::system::tenancy::{OwnLine, SLOTS, slot_of_this_thread};

/// Costs are in nanoseconds, and only their order of magnitude matters.
const GPU_START: u64 = 300_000_000;
/// The way to the device and back, and each step's launches.
const GPU_VISIT: u64 = 6_000;
const GPU_STEP: u64 = 4_000;
/// How many CPU threads' work a device does in the same time.
const GPU_SPEED: u64 = 200;
/// Up to so many words, transfers are bound by one core's copying and by latency.
const MOST_SLOW_WORDS: usize = 1 << 17;
/// A program is taken to make at least this many more steps like its longest one.
const STEPS_TO_COME: u64 = 20;

/// The time that `auto` has spent on all cores, on work that a GPU could have taken.
static SPENT_ON_CPU: AtomicU64 = AtomicU64::new(0);

/// For each thread's slot, whether its latest program ran on a device.
static WAS_ON_DEVICE: [OwnLine<AtomicBool>; SLOTS] = [const { OwnLine(AtomicBool::new(false)) }; _];

/// The threads, apart from helpers, that are in long work on the CPU.
static COMPUTING: OwnLine<AtomicUsize> = OwnLine(AtomicUsize::new(0));

thread_local!(static MAY_START_GPU: Cell<bool> = const { Cell::new(true) });

#[cfg(test)]
thread_local! {
    /// Sends even a test's tiny calls to the device.
    pub static IGNORES_COSTS: Cell<bool> = const { Cell::new(false) };
}

/// What some work would take on either side.
#[derive(Clone, Copy, Default)]
pub struct Estimate {
    /// One CPU thread's time for all of it, and for its longest step.
    pub cost: u64,
    pub longest_step: u64,
    /// Its batches of steps.
    pub batches: usize,
    /// The words that cross the bus if the device computes, and if the CPU does.
    pub moved_for_device: usize,
    pub moved_for_cpu: usize,
    /// The work was recorded for a device, and its results would exceed the host's budget.
    pub needs_device_memory: bool,
}

impl Estimate {
    pub fn of_step(cost: u64) -> Self {
        Self { cost, longest_step: cost, batches: 1, ..Self::default() }
    }

    fn time_on_cpu(&self, setup: &Setup) -> u64 {
        // A modular product takes about half a nanosecond, and further threads give about half of their share.
        self.cost / Workers::new(setup.policy.threads).threads_for(2 * self.cost as usize).div_ceil(2) as u64
    }

    pub fn favours_device(&self, setup: &Setup) -> bool {
        #[cfg(test)]
        if IGNORES_COSTS.get() {
            return true;
        }
        let on_device = GPU_VISIT + GPU_STEP * self.batches as u64 + self.cost / GPU_SPEED;
        self.needs_device_memory
            || on_device + time_to_move(self.moved_for_device)
                < self.time_on_cpu(setup) + time_to_move(self.moved_for_cpu)
    }
}

/// Two nanoseconds for each of the first words, and half of one for the rest.
fn time_to_move(words: usize) -> u64 {
    (words + 3 * words.min(MOST_SLOW_WORDS)) as u64 / 2
}

/// The device that a backend's name asks for, if it is there.
#[inline]
pub fn named_device(setup: &Setup) -> Option<&'static Device> {
    match (setup.policy.backend, runtime::retry_gpu(setup.device)) {
        (BackendChoice::Cuda | BackendChoice::Emulated, DeviceState::Ready(device)) if !device.is_closed() => {
            Some(device)
        }
        _ => None,
    }
}

/// Where this thread's next call is likely to run. For `auto`, that is where its latest program did.
#[inline]
pub fn expected_device(setup: &Setup) -> Option<&'static Device> {
    match (setup.policy.backend, setup.device) {
        (BackendChoice::Auto, DeviceState::Ready(device)) => Some(device)
            .filter(|device| device.is_usable() && WAS_ON_DEVICE[slot_of_this_thread()].0.load(Ordering::Relaxed)),
        _ => named_device(setup),
    }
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
    matches!(setup.device, DeviceState::Ready(device) if device.is_usable())
}

/// The device for some work, or `None` for the CPU.
///
/// `auto` starts the GPU once the cores together have spent about as long as starting it takes. No call waits for
/// that, but `exit` and `fork` have to, so a short program must not begin it.
pub fn choose(setup: &Setup, estimate: impl FnOnce() -> Estimate) -> Option<&'static Device> {
    if setup.policy.backend != BackendChoice::Auto {
        return named_device(setup);
    }
    let state = runtime::retry_gpu(setup.device);
    if matches!(state, DeviceState::Unavailable | DeviceState::Full { .. }) {
        return None;
    }
    let estimate = Some(estimate()).filter(|estimate| estimate.favours_device(setup))?;
    let is_due = SPENT_ON_CPU.load(Ordering::Relaxed) + STEPS_TO_COME * estimate.longest_step >= GPU_START;
    match state {
        DeviceState::Ready(device) => return device.is_usable().then_some(device),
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

#[cfg(test)]
mod tests {
    use super::*;

    const WORDS: usize = 1 << 20;

    #[test]
    fn transfers_keep_only_cheap_work_on_the_cpu() {
        let mut setup = Setup::default();
        setup.policy.threads = 4.try_into().ok();
        let (add, key_switch) = (Estimate::of_step(WORDS as u64), Estimate::of_step(40 * WORDS as u64));
        assert!(add.favours_device(&setup));
        assert!(!Estimate { moved_for_device: WORDS, ..add }.favours_device(&setup));
        assert!(Estimate { moved_for_device: WORDS, moved_for_cpu: WORDS, ..add }.favours_device(&setup));
        assert!(Estimate { moved_for_device: 2 * WORDS, ..key_switch }.favours_device(&setup));
        assert!(!Estimate::of_step(2048).favours_device(&setup));
    }
}
