//! Whether one thread is making a long series of steps that are each too small to wake a helper for.
//!
//! Helpers stay awake from one such step to the next, so the series repays waking them once. That does not hold if
//! several threads compute, since the cores are then theirs.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::system::tenancy::OwnLine;

/// From the start of one step of a series to that of the next.
const MOST_GAP: Duration = Duration::from_micros(400);
/// So many steps make a series.
const LEAST_STEPS: u8 = 8;

/// The address of [`SERIES`] for the thread that has made the latest step.
static LATEST: OwnLine<AtomicUsize> = OwnLine(AtomicUsize::new(0));

thread_local!(static SERIES: Cell<Option<(Instant, u8)>> = const { Cell::new(None) });

/// Notes a step, and returns whether it goes on with a series.
pub fn continues_series() -> bool {
    SERIES.with(|series| {
        let (own, now) = (std::ptr::from_ref(series).addr(), Instant::now());
        let is_alone = LATEST.0.swap(own, Relaxed) == own;
        let before = series.get().filter(|_| is_alone);
        // A program's own work between steps may take longer now and then.
        let steps = before.map_or(0, |(time, steps)| {
            if now - time < MOST_GAP { (steps + 1).min(2 * LEAST_STEPS) } else { steps.saturating_sub(2) }
        });
        series.set(Some((now, steps)));
        steps >= LEAST_STEPS
    })
}

pub fn knob(index: usize) -> usize {
    static K: std::sync::LazyLock<[usize; 2]> = std::sync::LazyLock::new(|| {
        [("KNOB_A", 15), ("KNOB_B", 13)]
            .map(|(name, usual)| 1 << std::env::var(name).map_or(usual, |text| text.parse().unwrap()))
    });
    K[index]
}
