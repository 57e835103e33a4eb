//! The choice of backend for a call. Only `auto` has one to make.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::backend::gpu::Device;
use crate::residency::FETCHES;
use crate::runtime::{self, DeviceState};

/// Costs are in nanoseconds, and only their order of magnitude matters.
const GPU_START: u64 = 300_000_000;
const GPU_CALL: u64 = 10_000;
/// The time to move one word over the bus, with the host's copy of it.
const WORD_MOVED: u64 = 2;
/// A program is taken to make at least this many more calls like the present one.
const CALLS_TO_COME: u64 = 20;
/// A thread that fetches a result after at most this many calls on the device counts as reading each result back.
const FEW_DEVICE_CALLS: u32 = 2;
/// Such a thread is expected to go on doing so for this many calls. After them the device gets another try.
const READ_BACK_CALLS: u32 = 64;

/// The time that `auto` has spent on the CPU, on calls that a GPU could have taken.
static SPENT_ON_CPU: AtomicU64 = AtomicU64::new(0);

/// What a thread's recent calls say about whether it will read its next result back to the host.
#[derive(Clone, Copy, Default)]
struct History {
    /// The thread's count of fetches at its last call. A higher one now means that it has read a result since.
    fetches: u32,
    device_calls_since_fetch: u32,
    /// For so many more calls, the result is expected to be read back.
    read_back_calls: u32,
}

thread_local!(static HISTORY: Cell<History> = Cell::default());

/// What a call would move between host and device, in words.
pub struct Traffic {
    /// What the device would need on every call, because the program holds pointers to it.
    pub held: usize,
    /// What only the device has, so that the CPU would have to fetch it first.
    pub stale: usize,
    /// What the device would need if the program reads the result back and then brings new operands.
    pub round_trip: usize,
}

pub fn note_time_on_cpu(time: Duration) {
    SPENT_ON_CPU.fetch_add(time.as_nanos() as u64, Ordering::Relaxed);
}

/// The device for a call under `auto`, or `None` for the CPU.
///
/// The GPU is started once the CPU has cost about as much as starting it, so a short program never pays for that, and a
/// long one loses no more than the start itself.
pub fn choose(state: DeviceState, cpu_cost: u64, traffic: &Traffic) -> Option<&'static Device> {
    if !gpu_is_quicker(cpu_cost, traffic) {
        return None;
    }
    let is_due = || SPENT_ON_CPU.load(Ordering::Relaxed) + CALLS_TO_COME * cpu_cost >= GPU_START;
    let state = if matches!(state, DeviceState::NotStarted) && is_due() { runtime::start_gpu() } else { state };
    let DeviceState::Ready(device) = state else { return None };
    HISTORY.with(|history| {
        history
            .update(|old| History { device_calls_since_fetch: old.device_calls_since_fetch.saturating_add(1), ..old })
    });
    Some(device)
}

/// Operands that stay on the device are uploaded once for many calls, so only recurring traffic counts against it.
fn gpu_is_quicker(cpu_cost: u64, traffic: &Traffic) -> bool {
    let mut history = HISTORY.get();
    if history.fetches != FETCHES.get() {
        let read_back_calls = if history.device_calls_since_fetch <= FEW_DEVICE_CALLS { READ_BACK_CALLS } else { 0 };
        history = History { fetches: FETCHES.get(), device_calls_since_fetch: 0, read_back_calls };
    }
    let recurring = if history.read_back_calls > 0 && traffic.stale == 0 {
        traffic.round_trip.max(traffic.held)
    } else {
        traffic.held
    };
    HISTORY.set(History { read_back_calls: history.read_back_calls.saturating_sub(1), ..history });
    recurring == 0 || GPU_CALL + WORD_MOVED * (recurring as u64) < cpu_cost + WORD_MOVED * traffic.stale as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADD: u64 = 1 << 20;
    const KEY_SWITCH: u64 = 40 << 20;
    const LAZY: Traffic = Traffic { held: 0, stale: 0, round_trip: 3 << 20 };

    #[test]
    fn held_pointers_keep_only_cheap_calls_on_the_cpu() {
        let held = Traffic { held: 2 << 20, ..LAZY };
        assert!(gpu_is_quicker(ADD, &LAZY));
        assert!(!gpu_is_quicker(ADD, &held));
        assert!(gpu_is_quicker(KEY_SWITCH, &held));
    }

    #[test]
    fn a_thread_that_reads_each_result_stays_on_the_cpu_for_a_while() {
        FETCHES.set(FETCHES.get() + 1);
        assert!(gpu_is_quicker(KEY_SWITCH, &LAZY));
        assert!(gpu_is_quicker(ADD, &Traffic { stale: 1 << 20, ..LAZY }));
        assert!((2..READ_BACK_CALLS).all(|_| !gpu_is_quicker(ADD, &LAZY)));
        assert!(gpu_is_quicker(ADD, &LAZY));
    }
}
