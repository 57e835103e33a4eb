//! The choice of backend for a call. Only `auto` has one to make.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::Op;
use crate::backend::Shape;
use crate::backend::gpu::Device;
use crate::math::chain::{Chain, Form, Scheme};
use crate::residency::FETCHES;
use crate::runtime::{self, DeviceState};

/// Costs are in nanoseconds, and only their order of magnitude matters.
const GPU_START: u64 = 300_000_000;
const GPU_CALL: u64 = 10_000;
/// A word's way over the bus, with the host's copy.
const WORD_MOVED: u64 = 2;
/// A program is taken to make at least this many more calls like the present one.
const CALLS_TO_COME: u64 = 20;
/// For this many calls after its results were read back at once, a thread expects the same again.
const WARY_CALLS: u32 = 64;

/// The time that `auto` has spent on the CPU, on calls that a GPU could have taken.
static SPENT_ON_CPU: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
struct Habit {
    fetches_seen: u32,
    device_calls_since_fetch: u32,
    wary_calls: u32,
}

thread_local!(static HABIT: Cell<Habit> = const { Cell::new(Habit { fetches_seen: 0, device_calls_since_fetch: 0, wary_calls: 0 }) });

/// What a call would move between host and device, in words.
pub struct Traffic {
    /// On every call, because the program holds pointers.
    pub pinned: usize,
    /// Once, for the CPU to read the operands.
    pub stale: usize,
    /// If the program reads the result and brings new operands.
    pub round_trip: usize,
}

/// The CPU backend's time: a nanosecond for each word that is touched, and half of one for each butterfly.
pub fn cpu_cost(op: &Op, chain: &Chain, shape: Shape) -> u64 {
    let Shape { polys, limbs } = shape;
    let transforms = match op {
        Op::Relinearize | Op::ApplyGalois { .. } => (limbs + 1) * (limbs + 2),
        Op::Multiply { .. } if chain.scheme == Scheme::Bfv => 10 * polys * limbs,
        Op::Multiply { .. } if chain.form == Form::Coefficient => 4 * polys * limbs,
        Op::MultiplyPlain { .. } | Op::Encrypt { .. } | Op::Decode { .. } => 3 * polys * limbs,
        Op::DivideByLastPrime if chain.form == Form::Ntt => polys * limbs,
        Op::AddPlain { .. } if chain.scheme == Scheme::Bgv => limbs,
        Op::Transform { .. } | Op::TransformPlain { .. } | Op::Encode { .. } => polys * limbs,
        _ => 0,
    };
    (shape.words(chain.degree()) + transforms * chain.degree() * chain.log_degree as usize / 4) as u64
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
    HABIT
        .set(Habit { device_calls_since_fetch: HABIT.get().device_calls_since_fetch.saturating_add(1), ..HABIT.get() });
    Some(device)
}

/// Operands that stay on the device are uploaded once for many calls, so only recurring traffic counts against it.
fn gpu_is_quicker(cpu_cost: u64, traffic: &Traffic) -> bool {
    let mut habit = HABIT.get();
    if habit.fetches_seen != FETCHES.get() {
        let wary_calls = if habit.device_calls_since_fetch <= 2 { WARY_CALLS } else { 0 };
        habit = Habit { fetches_seen: FETCHES.get(), device_calls_since_fetch: 0, wary_calls };
    }
    let recurring = if habit.wary_calls > 0 && traffic.stale == 0 {
        traffic.round_trip.max(traffic.pinned)
    } else {
        traffic.pinned
    };
    HABIT.set(Habit { wary_calls: habit.wary_calls.saturating_sub(1), ..habit });
    recurring == 0 || GPU_CALL + WORD_MOVED * (recurring as u64) < cpu_cost + WORD_MOVED * traffic.stale as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADD: u64 = 1 << 20;
    const KEY_SWITCH: u64 = 40 << 20;
    const LAZY: Traffic = Traffic { pinned: 0, stale: 0, round_trip: 3 << 20 };

    #[test]
    fn held_pointers_keep_only_cheap_calls_on_the_cpu() {
        let pinned = Traffic { pinned: 2 << 20, ..LAZY };
        assert!(gpu_is_quicker(ADD, &LAZY));
        assert!(!gpu_is_quicker(ADD, &pinned));
        assert!(gpu_is_quicker(KEY_SWITCH, &pinned));
    }

    #[test]
    fn a_thread_that_reads_each_result_stays_on_the_cpu_for_a_while() {
        FETCHES.set(FETCHES.get() + 1);
        assert!(gpu_is_quicker(KEY_SWITCH, &LAZY));
        assert!(gpu_is_quicker(ADD, &Traffic { stale: 1 << 20, ..LAZY }));
        assert!((2..WARY_CALLS).all(|_| !gpu_is_quicker(ADD, &LAZY)));
        assert!(gpu_is_quicker(ADD, &LAZY));
    }
}
