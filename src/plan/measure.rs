//! Chooses between plans by timing them.

use std::time::{Duration, Instant};

use super::buffer::Buffer;
use super::error::Result;
use super::execute::Plan;
use crate::system::memory;

/// A timed run repeats its product until it takes this long, to dwarf the clock's resolution and the wait for a device.
const LEAST_RUN: Duration = Duration::from_millis(1);
const RUNS: usize = 3;

/// The candidates are for one problem on one device, so they share their operands.
pub fn quickest(first: Plan, others: impl Iterator<Item = Result<Plan>>) -> Result<Plan> {
    let mut others = others.peekable();
    if others.peek().is_none() {
        return Ok(first);
    }
    let bounds = &first.layout.bounds;
    let word = |index: usize| (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) % bounds.modulus_at(index);
    let words = memory::collect((0..first.words()).map(word));
    let (mut target, other) = (first.upload(&words)?, first.upload(&words)?);

    let mut best = (time(&first, &mut target, &other)?, first);
    for candidate in others {
        let candidate = candidate?;
        let time = time(&candidate, &mut target, &other)?;
        if time < best.0 {
            best = (time, candidate);
        }
    }
    Ok(best.1)
}

/// The best time of one polynomial product, which exercises both transforms.
fn time(plan: &Plan, target: &mut Buffer, other: &Buffer) -> Result<Duration> {
    let mut run = |repeats: u32| -> Result<Duration> {
        let start = Instant::now();
        (0..repeats).try_for_each(|_| plan.multiply_buffer(target, other))?;
        plan.engine.synchronize()?;
        Ok(start.elapsed())
    };
    // The first call loads kernels and fills the pool.
    run(1)?;
    let mut repeats = 1;
    while run(repeats)? < LEAST_RUN {
        repeats *= 2;
    }
    (0..RUNS).try_fold(Duration::MAX, |least, _| Ok(least.min(run(repeats)? / repeats)))
}
