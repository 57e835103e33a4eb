//! The cost model: what work and transfers take, in nanoseconds. Only their order of magnitude matters.

use crate::backend::cpu::Workers;
use crate::backend::gpu::Device;
use crate::runtime::Setup;

/// The way to a device and back, and each batch's launches.
pub const GPU_VISIT: u64 = 6_000;
const GPU_BATCH: u64 = 4_000;
/// How many CPU threads' work an H100 does in the same time, and its multiprocessors.
const GPU_SPEED: u64 = 200;
const GPU_MULTIPROCESSORS: u64 = 132;
const LEAST_GPU_SPEED: u64 = 8;
/// Up to so many words, transfers are bound by one core's copying and by latency.
const MOST_SLOW_WORDS: usize = 1 << 17;

#[cfg(test)]
thread_local! {
    /// Sends even a test's tiny calls to the device.
    pub static IGNORES_COSTS: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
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
    /// At most so many words of compact keys have to be unpacked for the CPU.
    pub unpacked_for_cpu: usize,
    /// The work was recorded for a device, and its results would exceed the host's budget.
    pub needs_device_memory: bool,
}

impl Estimate {
    pub fn of_step(cost: u64) -> Self {
        Self { cost, longest_step: cost, batches: 1, ..Self::default() }
    }

    pub fn time_on_cpu(&self, setup: &Setup) -> u64 {
        // A modular product takes about half a nanosecond, and further threads give about half of their share.
        self.cost / Workers::new(setup.policy.threads).threads_for(2 * self.cost as usize).div_ceil(2) as u64
    }

    pub fn favours_device(&self, setup: &Setup) -> bool {
        #[cfg(test)]
        if IGNORES_COSTS.get() {
            return true;
        }
        let on_device = GPU_VISIT + time_on_device(setup.devices().first().copied(), self.cost, self.batches);
        self.needs_device_memory
            || on_device + time_to_move(self.moved_for_device)
                < self.time_on_cpu(setup) + time_to_move(self.moved_for_cpu)
    }
}

/// For `batches` that would take one CPU thread `cost`. The emulator, and a GPU that has not started, count as an H100.
pub fn time_on_device(device: Option<&Device>, cost: u64, batches: usize) -> u64 {
    let speed = device.map(Device::properties).filter(|card| !card.is_emulated()).map_or(GPU_SPEED, |card| {
        let share = GPU_SPEED * card.multiprocessors as u64 / GPU_MULTIPROCESSORS;
        LEAST_GPU_SPEED.max(if card.has_fast_fp64 { share } else { share / 2 })
    });
    GPU_BATCH * batches as u64 + cost / speed
}

/// Two nanoseconds for each of the first words, and half of one for the rest.
pub fn time_to_move(words: usize) -> u64 {
    (words + 3 * words.min(MOST_SLOW_WORDS)) as u64 / 2
}

/// The part of a move of `words` that the next program bears. Words that have been `missed` are likely to be used again,
/// so after each time it is only a sixteenth as much.
pub fn share_of_move(words: usize, missed: u8) -> usize {
    words.unbounded_shr(4 * u32::from(missed))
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
