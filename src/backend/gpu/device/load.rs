//! How much work a device has been given, as the cost model puts it. Nothing is measured, since that would take waits.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The model may overrate a program's steps, so its errors must not add up beyond this.
const MOST_BACKLOG: u64 = 10_000_000;

/// Times are in nanoseconds, and moments count from `start`.
pub struct Load {
    start: Instant,
    idle_at: AtomicU64,
    /// The two counts are of what has come since this moment.
    counted_from: AtomicU64,
    steps: AtomicU64,
    work: AtomicU64,
}

impl Load {
    pub(super) fn new() -> Self {
        let (idle_at, counted_from, steps, work) = Default::default();
        Self { start: Instant::now(), idle_at, counted_from, steps, work }
    }

    fn now(&self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }

    /// So many `steps` have been queued, which take this `time` together.
    pub fn add(&self, steps: usize, time: u64) {
        self.steps.fetch_add(steps as u64, Relaxed);
        self.work.fetch_add(time, Relaxed);
        let now = self.now();
        _ = self.idle_at.fetch_update(Relaxed, Relaxed, |at| Some((at.max(now) + time).min(now + MOST_BACKLOG)));
    }

    /// How long a new step would have to wait.
    pub fn backlog(&self) -> u64 {
        self.idle_at.load(Relaxed).saturating_sub(self.now())
    }

    pub fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    pub fn work(&self) -> Duration {
        Duration::from_nanos(self.work.load(Relaxed))
    }

    /// Whether the device has had work for a second or more, and for three quarters of the time.
    pub fn is_saturated(&self) -> bool {
        let elapsed = Duration::from_nanos(self.now().saturating_sub(self.counted_from.load(Relaxed)));
        self.work() >= Duration::from_secs(1).max(elapsed * 3 / 4)
    }

    pub fn reset(&self) {
        self.counted_from.store(self.now(), Relaxed);
        [&self.steps, &self.work].into_iter().for_each(|count| count.store(0, Relaxed));
    }
}
