//! Keeps `fork` and `exit` from striking while another thread is inside sealjet, where it may hold locks.
//!
//! A signal handler may call `exit`, so signals wait while a thread is inside. If one comes through all the same, that
//! thread has abandoned its call: the locks that it held stay locked, and its exit handlers have to do without any.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering, compiler_fence};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;

use crate::backend::cpu;
use crate::system::handlers;
use crate::system::sanitizer::Unwatched;
use crate::system::tenancy::{OwnLine, SLOTS, slot_of_this_thread};
use crate::system::threads::{self, BlockedSignals};

const POLL_INTERVAL: Duration = Duration::from_micros(100);
const MOST_BACKGROUND_WAIT: Duration = Duration::from_secs(1);

// A thread shares only its own slot's lock, so calls contend for nothing. The standard library's lock keeps no list of
// waiting threads, so the child of a fork can release it.
static GATE: [OwnLine<RwLock<()>>; SLOTS] = [const { OwnLine(RwLock::new(())) }; _];
/// Holds new calls back for `enter_alone_within`, which does not queue at the lock.
static IS_WANTED: AtomicBool = AtomicBool::new(false);

/// How many of our own threads are inside.
static IN_BACKGROUND: AtomicUsize = AtomicUsize::new(0);

/// Runs on a thread that ends or calls `exit`, for the bridge to close the scopes that a signal has interrupted.
pub static ON_THREAD_EXIT: OnceCell<fn()> = OnceCell::new();

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    NeverInside,
    Outside,
    Inside,
    Abandoned,
}

/// `exit` destroys its thread's local objects before it runs any handler or static destructor.
struct ExitWatch;

thread_local! {
    static PLACE: Cell<Place> = const { Cell::new(Place::NeverInside) };
    static DEFERRED: RefCell<Option<ManuallyDrop<BlockedSignals>>> = const { RefCell::new(None) };
    static EXIT_WATCH: ExitWatch = const { ExitWatch };
}

impl Drop for ExitWatch {
    fn drop(&mut self) {
        ON_THREAD_EXIT.get().inspect(|hook| hook());
        if PLACE.get() == Place::Inside {
            PLACE.set(Place::Abandoned);
            cpu::helpers::dismiss_and_wait();
            wait_for_background();
        } else if threads::is_main() {
            super::start::end_with_main();
        }
    }
}

/// Marks the thread as inside, from before it asks for the lock until after it has released it.
struct Visit;

impl Visit {
    /// `None` if the thread is inside already.
    #[inline]
    fn begin() -> Option<Self> {
        let place = PLACE.get();
        if matches!(place, Place::Inside | Place::Abandoned) {
            return None;
        }
        if handlers::has_any() {
            block_signals();
        }
        if place == Place::NeverInside {
            _ = EXIT_WATCH.try_with(|_| ());
        }
        PLACE.set(Place::Inside);
        compiler_fence(Ordering::SeqCst);
        Some(Self)
    }
}

impl Drop for Visit {
    #[inline]
    fn drop(&mut self) {
        compiler_fence(Ordering::SeqCst);
        PLACE.set(Place::Outside);
        if DEFERRED.with_borrow(Option::is_some) {
            drop(DEFERRED.take().map(ManuallyDrop::into_inner));
        }
    }
}

/// Holds its lock, unless the thread was inside already.
pub struct Pass<Guard>(Option<(Guard, Unwatched, Visit)>);

type Shares = [Option<RwLockWriteGuard<'static, ()>>; SLOTS];
pub type Exclusive = Pass<Shares>;

impl<Guard> Pass<Guard> {
    /// Whether the thread was in the middle of a call, as a signal handler may be, and so may hold any lock.
    pub fn is_nested(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    fn with(lock: impl FnOnce() -> Guard) -> Self {
        Self(Visit::begin().map(|visit| (lock(), Unwatched::begin(), visit)))
    }
}

/// Every entry into sealjet that takes a lock takes this first.
#[inline]
pub fn enter() -> Pass<RwLockReadGuard<'static, ()>> {
    Pass::with(|| {
        while IS_WANTED.load(Ordering::Relaxed) {
            std::thread::sleep(POLL_INTERVAL);
        }
        GATE[slot_of_this_thread()].0.read().unwrap_or_else(PoisonError::into_inner)
    })
}

/// Counts one of our own threads as inside, until it is dropped.
pub struct Background(());

impl Drop for Background {
    fn drop(&mut self) {
        IN_BACKGROUND.fetch_sub(1, Ordering::SeqCst);
    }
}

/// As [`enter`], for one of our own threads. `None` once those have been dismissed.
pub fn enter_in_background() -> Option<(Background, Pass<RwLockReadGuard<'static, ()>>)> {
    let pass = enter();
    IN_BACKGROUND.fetch_add(1, Ordering::SeqCst);
    Some((Background(()), pass)).filter(|_| !cpu::helpers::are_dismissed())
}

/// Gives our own threads time to finish with the memory that an exiting program is about to free.
fn wait_for_background() {
    let start = Instant::now();
    while IN_BACKGROUND.load(Ordering::SeqCst) > 0 && start.elapsed() < MOST_BACKGROUND_WAIT {
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Waits for all other threads to leave, and keeps them out.
pub fn enter_alone() -> Exclusive {
    Pass::with(|| GATE.each_ref().map(|share| Some(share.0.write().unwrap_or_else(PoisonError::into_inner))))
}

/// Keeps new calls waiting until it is dropped, even those of a thread whose share of the gate could not be had.
pub struct Wanted(());

impl Drop for Wanted {
    fn drop(&mut self) {
        IS_WANTED.store(false, Ordering::Relaxed);
    }
}

/// As [`enter_alone`], but `None` if this thread is inside, and after `timeout` another may still be in its call. That
/// one may be waiting for a lock of SEAL's, which this thread held when a signal interrupted it.
pub fn enter_alone_within(timeout: Duration) -> Option<Pass<(Shares, Wanted)>> {
    let pass = Pass::with(|| {
        let start = Instant::now();
        IS_WANTED.store(true, Ordering::Relaxed);
        let shares = GATE.each_ref().map(|share| {
            let mut guard = share.0.try_write().ok();
            while guard.is_none() && start.elapsed() < timeout {
                std::thread::sleep(POLL_INTERVAL);
                guard = share.0.try_write().ok();
            }
            guard
        });
        (shares, Wanted(()))
    });
    pass.0.is_some().then_some(pass)
}

/// Holds this thread's signals back until it leaves, so that a handler finds nothing locked, not even `malloc`. That
/// takes two system calls, so a short call does it only in a program that is known to have a handler.
pub fn defer_signals() {
    if PLACE.get() == Place::Inside {
        block_signals();
    }
}

#[cold]
fn block_signals() {
    if DEFERRED.with_borrow(Option::is_none) {
        DEFERRED.set(Some(ManuallyDrop::new(BlockedSignals::except_profiling())));
    }
}

/// Whether this thread has called `exit` in the middle of one of its calls.
pub fn is_abandoned() -> bool {
    PLACE.get() == Place::Abandoned
}

/// Drops an object of the program's, unless that might wait for a lock of an abandoned call.
pub fn destroy<T>(object: T) {
    let _gate = enter();
    if is_abandoned() { std::mem::forget(object) } else { drop(object) }
}

impl<Guard> Drop for Pass<Guard> {
    #[inline]
    fn drop(&mut self) {
        if self.0.is_some() {
            cpu::hand_back_spares();
        }
    }
}
