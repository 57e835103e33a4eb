//! Keeps `fork` and `exit` from striking while another thread is inside sealjet, where it may hold locks.
//!
//! A signal handler can also call `exit` on a thread that is inside. That thread has then abandoned its call: the locks
//! that it held stay locked, so whatever its exit handlers ask of sealjet has to do without any.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering, compiler_fence};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

use crate::backend::cpu;
use crate::system::sanitizer::Unwatched;
use crate::system::tenancy::{OwnLine, SLOTS, slot_of_this_thread};
use crate::system::threads::BlockedSignals;

const POLL_INTERVAL: Duration = Duration::from_micros(100);

// A thread shares only its own slot's lock, so calls contend for nothing. The standard library's lock keeps no list of
// waiting threads, so the child of a fork can release it.
static GATE: [OwnLine<RwLock<()>>; SLOTS] = [const { OwnLine(RwLock::new(())) }; _];
/// Holds new calls back for `enter_alone_within`, which does not queue at the lock.
static IS_WANTED: AtomicBool = AtomicBool::new(false);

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
        if PLACE.get() == Place::Inside {
            PLACE.set(Place::Abandoned);
            cpu::helpers::dismiss_and_wait();
        }
    }
}

/// Marks the thread as inside, from before it asks for the lock until after it has released it.
struct Visit;

impl Visit {
    /// `None` if the thread is inside already.
    fn begin() -> Option<Self> {
        match PLACE.get() {
            Place::Inside | Place::Abandoned => return None,
            Place::NeverInside => _ = EXIT_WATCH.try_with(|_| ()),
            Place::Outside => {}
        }
        PLACE.set(Place::Inside);
        compiler_fence(Ordering::SeqCst);
        Some(Self)
    }
}

impl Drop for Visit {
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

pub type Exclusive = Pass<[Option<RwLockWriteGuard<'static, ()>>; SLOTS]>;

impl<Guard> Pass<Guard> {
    fn with(lock: impl FnOnce() -> Option<Guard>) -> Self {
        Self(Visit::begin().and_then(|visit| Some((lock()?, Unwatched::begin(), visit))))
    }
}

/// Every entry into sealjet that takes a lock takes this first.
pub fn enter() -> Pass<RwLockReadGuard<'static, ()>> {
    Pass::with(|| {
        while IS_WANTED.load(Ordering::Relaxed) {
            std::thread::sleep(POLL_INTERVAL);
        }
        Some(GATE[slot_of_this_thread()].0.read().unwrap_or_else(PoisonError::into_inner))
    })
}

/// Waits for all other threads to leave, and keeps them out.
pub fn enter_alone() -> Exclusive {
    Pass::with(|| Some(GATE.each_ref().map(|share| Some(share.0.write().unwrap_or_else(PoisonError::into_inner)))))
}

/// As [`enter_alone`], but `None` if this thread is inside or another stays there. That one may be waiting for a lock of
/// SEAL's, which this thread held when a signal interrupted it.
pub fn enter_alone_within(timeout: Duration) -> Option<Exclusive> {
    let pass = Pass::with(|| {
        let start = Instant::now();
        IS_WANTED.store(true, Ordering::Relaxed);
        let guards = GATE.each_ref().map(|share| {
            let mut guard = share.0.try_write().ok();
            while guard.is_none() && start.elapsed() < timeout {
                std::thread::sleep(POLL_INTERVAL);
                guard = share.0.try_write().ok();
            }
            guard
        });
        IS_WANTED.store(false, Ordering::Relaxed);
        guards.iter().all(Option::is_some).then_some(guards)
    });
    pass.0.is_some().then_some(pass)
}

/// Holds this thread's signals back until it leaves, so that a handler finds nothing locked, not even `malloc`. That
/// takes two system calls, which only a long call can afford.
pub fn defer_signals() {
    if PLACE.get() == Place::Inside && DEFERRED.with_borrow(Option::is_none) {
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
    fn drop(&mut self) {
        if self.0.is_some() {
            cpu::hand_back_spares();
        }
    }
}
