//! Spreads the tasks of a large step over the cores that are idle.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::scratch;

/// The least work that repays waking a thread, counted in modular products.
const LEAST_SHARE: usize = 1 << 18;

/// The same for a step on keys. Its phases follow each other closely, so after the first the helpers are awake.
const LEAST_CLIENT_SHARE: usize = 1 << 16;

/// The threads that are in large steps, the program's own and the helpers alike.
static BUSY: AtomicUsize = AtomicUsize::new(0);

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
    /// Tasks start in order, so one may wait for an earlier one without a deadlock.
    pub fn for_each<T>(
        self,
        tasks: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator + Send>,
        products: usize,
        run: impl Fn(T) + Sync,
    ) {
        let tasks = tasks.into_iter();
        let shares = tasks.len().min(tasks.len().saturating_mul(products) / self.least_share);
        let pending = Mutex::new(tasks);
        self.drain(shares, &|| {
            let task = pending.lock().unwrap_or_else(PoisonError::into_inner).next();
            task.map(&run).is_some()
        });
    }

    /// Calls `run_next` until it finds nothing to do, from this thread and up to `shares - 1` helpers.
    fn drain(self, shares: usize, run_next: &(dyn Fn() -> bool + Sync)) {
        static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        let threads = if shares > 1 { self.threads.map_or_else(|| *CORES, usize::from) } else { 1 };
        if threads == 1 {
            while run_next() {}
            return;
        }
        let _own = Seat::take();
        let seats: Vec<Seat> = (1..shares).map_while(|_| Seat::take_if_fewer_than(threads)).collect();
        let Some(pool) = (!seats.is_empty()).then(|| pool(threads - 1)).flatten() else {
            drop(seats);
            while run_next() {}
            return;
        };
        let wipe = scratch::is_wiping();
        pool.in_place_scope(|scope| {
            for seat in seats {
                scope.spawn(move |_| {
                    // A helper stops between tasks once the program's own threads have taken the count over the limit.
                    scratch::with_wiping(wipe, || while BUSY.load(Relaxed) <= threads && run_next() {});
                    drop(seat);
                });
            }
            while run_next() {}
        });
    }
}

/// Counts one thread in [`BUSY`] until it is dropped.
struct Seat(());

impl Seat {
    fn take() -> Self {
        BUSY.fetch_add(1, Relaxed);
        Self(())
    }

    fn take_if_fewer_than(threads: usize) -> Option<Self> {
        BUSY.fetch_update(Relaxed, Relaxed, |busy| (busy < threads).then_some(busy + 1)).ok().map(|_| Self(()))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        BUSY.fetch_sub(1, Relaxed);
    }
}

/// `None` where threads can't be started, and in the forked child of a process with pools, which has none of their
/// threads.
fn pool(helpers: usize) -> Option<Arc<ThreadPool>> {
    static OWNER: AtomicU32 = AtomicU32::new(0);
    static POOLS: Mutex<Vec<Arc<ThreadPool>>> = Mutex::new(Vec::new());

    // This check comes before the lock, which another thread may have held when the process forked.
    let process = std::process::id();
    if OWNER.compare_exchange(0, process, Relaxed, Relaxed).is_err_and(|owner| owner != process) {
        return None;
    }
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(pool) = pools.iter().find(|pool| pool.current_num_threads() == helpers) {
        return Some(pool.clone());
    }
    let pool = ThreadPoolBuilder::new().num_threads(helpers).thread_name(|index| format!("sealjet-{index}")).build();
    pools.push(Arc::new(pool.ok()?));
    pools.last().cloned()
}
