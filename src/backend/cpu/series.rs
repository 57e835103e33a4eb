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
pub fn is_continued() -> bool {
    SERIES.with(|series| {
        let (own, now) = (std::ptr::from_ref(series).addr(), Instant::now());
        let is_alone = LATEST.0.swap(own, Relaxed) == own;
        let steps = series.get().filter(|_| is_alone).map_or(0, |(time, steps)| steps_after(steps, now - time));
        series.set(Some((now, steps)));
        steps >= LEAST_STEPS
    })
}

/// A program's own work between steps may take longer now and then, so one long `gap` does not end a series.
fn steps_after(steps: u8, gap: Duration) -> u8 {
    if gap < MOST_GAP { (steps + 1).min(2 * LEAST_STEPS) } else { steps.saturating_sub(2) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_outlasts_a_few_long_gaps_but_does_not_arise_among_many() {
        let is_series = |micros: &[u64]| {
            micros.iter().fold(0, |steps, &gap| steps_after(steps, Duration::from_micros(gap))) >= LEAST_STEPS
        };
        assert!(!is_series(&[50; 7]) && is_series(&[50; 8]));
        assert!(is_series(&[[50; 30].as_slice(), &[9000; 4]].concat()));
        assert!(!is_series(&[[50; 30].as_slice(), &[9000; 5]].concat()));
        assert!(!is_series(&[50, 9000].repeat(100)));
    }
}
