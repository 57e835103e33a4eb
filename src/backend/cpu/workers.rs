//! Spreads the tasks of a large step over the cores that are idle.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::slice::IterMut;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::{helpers, scratch, series};
use crate::system::memory;
use crate::system::tenancy::OwnLine;
use crate::system::threads::count_cores;

/// The least work that repays waking a thread, counted in modular products.
const LEAST_SHARE: usize = 1 << 18;

/// The same for a step on keys. Its phases follow each other closely, so after the first the helpers are awake.
const LEAST_CLIENT_SHARE: usize = 1 << 16;

/// The same while a series of steps keeps the helpers awake.
const LEAST_AWAKE_SHARE: usize = 1 << 14;

/// Near a limit on memory, one thread could take the last of it from another's small allocations, which cannot fail
/// cleanly. And glibc wants 128 MiB to give a new thread a heap. So with less room than this, a step gets no helpers.
const LEAST_ROOM: usize = 256 << 20;

/// The threads that are in large steps, the program's own and the helpers alike.
static BUSY: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// The thread is running one of a batch of whole steps, and the other threads have theirs.
    static IS_IN_BATCH: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Copy)]
pub struct Workers {
    /// `None` is one for each core.
    threads: Option<NonZeroUsize>,
    least_share: usize,
}

impl Workers {
    pub fn new(threads: Option<NonZeroUsize>) -> Self {
        Self { threads, least_share: LEAST_SHARE }
    }

    /// Workers that spread even one encryption or decryption at N = 8192.
    pub fn for_client(self) -> Self {
        Self { least_share: self.least_share.min(LEAST_CLIENT_SHARE), ..self }
    }

    /// Workers that share out even the smallest step.
    #[cfg(test)]
    pub fn eager(threads: usize) -> Self {
        Self { threads: NonZeroUsize::new(threads), least_share: 1 }
    }

    /// Runs every task. Each costs about `products` modular products.
    ///
    /// Tasks start in order, so one may wait for an earlier one without a deadlock, provided that the earlier one
    /// allocates nothing before it gets there. A task that unwinds does so on the calling thread, after the others.
    pub fn for_each<T>(
        self,
        tasks: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator + Send>,
        products: usize,
        run: impl Fn(T) + Sync,
    ) {
        let tasks = tasks.into_iter();
        self.for_each_among(self.shares(tasks.len(), products), tasks, run);
    }

    /// How many threads so many `tasks` repay, if each costs about `products` modular products.
    pub(super) fn shares(self, tasks: usize, products: usize) -> usize {
        let (work, awake) = (tasks.saturating_mul(products), self.least_share.min(LEAST_AWAKE_SHARE));
        work / if work >= 2 * awake && self.has_helpers_awake() { awake } else { self.least_share }
    }

    /// Notes a step that helpers could share if they were awake, and returns whether they should be.
    pub(super) fn has_helpers_awake(self) -> bool {
        !IS_IN_BATCH.get() && self.threads() > 1 && series::is_continued()
    }

    /// As [`Self::for_each`], on at most `threads` threads.
    pub fn for_each_among<T>(
        self,
        threads: usize,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        run: impl Fn(T) + Sync,
    ) {
        let shares = tasks.len().min(threads);
        let pending = Mutex::new(tasks);
        self.drain(shares, &|| {
            let task = pending.lock().next();
            task.map(&run).is_some()
        });
    }

    /// Runs the consecutive parts of a pass over an array, in any order, on at most `threads` threads.
    ///
    /// Each thread starts with a stretch of its own, and only then helps with the others'. So the next pass over the
    /// array finds most of its words in the caches of the cores that take them.
    pub fn for_each_part<T: Send>(
        self,
        threads: usize,
        parts: impl ExactSizeIterator<Item = T> + Send,
        run: impl Fn(T) + Sync,
    ) {
        let shares = parts.len().min(threads);
        if shares < 2 || IS_IN_BATCH.get() || self.threads() == 1 {
            return parts.for_each(run);
        }
        let mut parts = Vec::from_iter(parts.map(Some));
        let len = parts.len().div_ceil(shares.min(self.threads()));
        let stretches = Vec::from_iter(parts.chunks_mut(len).map(|stretch| OwnLine(Mutex::new(stretch.iter_mut()))));
        self.drain(stretches.len(), &|| {
            let (others, own) = stretches.split_at(helpers::rank() % stretches.len());
            let next = |stretch: &OwnLine<Mutex<IterMut<_>>>| stretch.0.lock().next().and_then(Option::take);
            own.iter().chain(others).find_map(next).map(&run).is_some()
        });
    }

    pub fn threads(self) -> usize {
        static CORES: LazyLock<usize> = LazyLock::new(count_cores);
        self.threads.map_or_else(|| *CORES, usize::from)
    }

    /// How many threads a step of so many modular products keeps busy.
    pub fn threads_for(self, products: usize) -> usize {
        (products / self.least_share).clamp(1, self.threads())
    }

    /// Runs a batch of independent steps: one to a thread if that occupies more threads than each step would by itself.
    pub fn for_each_step<T: Send>(self, steps: Vec<T>, products: usize, run: impl Fn(T) + Sync) {
        if steps.len() < self.threads_for(products).max(2) {
            return steps.into_iter().for_each(run);
        }
        self.for_each_apart(steps, products, run);
    }

    /// As [`Self::for_each`], for tasks that are whole steps. Each then gets no helpers of its own.
    pub fn for_each_apart<T>(
        self,
        steps: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator + Send>,
        products: usize,
        run: impl Fn(T) + Sync,
    ) {
        struct Restore(bool);
        impl Drop for Restore {
            fn drop(&mut self) {
                IS_IN_BATCH.set(self.0);
            }
        }
        self.for_each(steps, products, |step| {
            let _restore = Restore(IS_IN_BATCH.replace(true));
            run(step);
        });
    }

    /// Calls `run_next` until it finds nothing to do, from this thread and up to `shares - 1` helpers.
    fn drain(self, shares: usize, run_next: &(dyn Fn() -> bool + Sync)) {
        let threads = if shares > 1 && !IS_IN_BATCH.get() { self.threads() } else { 1 };
        if threads == 1 || (memory::is_tight() && !memory::has_room(LEAST_ROOM)) {
            while run_next() {}
            return;
        }
        let (busy, wipe) = (Busy::with_helpers(shares - 1, threads), scratch::is_wiping());
        let help = || {
            // A helper stops between tasks once the program's own threads have taken the count over the limit.
            let may_help = || BUSY.load(Relaxed) <= threads && !helpers::are_dismissed();
            scratch::with_wiping(wipe, || while may_help() && run_next() {});
            busy.leave();
        };
        helpers::share(busy.0.load(Relaxed) - 1, threads - 1, &help, || while run_next() {});
    }
}

/// One step's part of [`BUSY`].
struct Busy(AtomicUsize);

impl Busy {
    /// Counts this thread, and up to `wanted` helpers as far as that keeps the total within `threads`.
    fn with_helpers(wanted: usize, threads: usize) -> Self {
        let part = |busy: usize| 1 + wanted.min(threads.saturating_sub(busy + 1));
        let (Ok(before) | Err(before)) = BUSY.fetch_update(Relaxed, Relaxed, |busy| Some(busy + part(busy)));
        Self(part(before).into())
    }

    fn leave(&self) {
        self.0.fetch_sub(1, Relaxed);
        BUSY.fetch_sub(1, Relaxed);
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        BUSY.fetch_sub(*self.0.get_mut(), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_runs_once_however_unevenly_they_split() {
        for (threads, count) in [(2, 2), (2, 7), (3, 4), (4, 100)] {
            let runs = Mutex::new(Vec::new());
            Workers::eager(threads).for_each_part(threads, 0..count, |part| runs.lock().push(part));
            let mut runs = runs.into_inner();
            runs.sort_unstable();
            assert!(runs.into_iter().eq(0..count));
        }
    }
}
