//! The threads that help the program's own with a step. Each is started on demand, and ends when it has been idle.
//!
//! A caller claims a helper's seat and offers its job there. An offer that has not been taken up when the caller is done
//! is withdrawn, so a step never waits for a thread to wake.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use smallvec::SmallVec;

use super::scratch;
use crate::system::flag::Flag;
use crate::system::threads;

/// As many as `SEALJET_THREADS` can ask for.
const MOST_HELPERS: usize = 1023;
const MOST_IDLE: Duration = Duration::from_millis(500);

const IDLE: u32 = 0;
const OFFERED: u32 = 1;
const RUNNING: u32 = 2;

static SEATS: [Seat; MOST_HELPERS] = [const { Seat::new() }; MOST_HELPERS];
static ARE_DISMISSED: AtomicBool = AtomicBool::new(false);

thread_local!(static RANK: Cell<usize> = const { Cell::new(0) });

#[repr(align(128))]
struct Seat {
    /// Only the thread that has claimed the seat writes `has_thread` and `job`, and offers or withdraws.
    is_claimed: AtomicBool,
    has_thread: AtomicBool,
    job: AtomicPtr<()>,
    state: Flag,
}

struct Job<'a> {
    work: &'a (dyn Fn() + Sync),
    /// What the first helper that failed unwound with.
    failure: Mutex<Option<Box<dyn Any + Send>>>,
}

/// A claimed seat. Dropping it waits until its helper has let go of the job.
struct Offer(&'static Seat);

/// Runs `own` on this thread, and meanwhile `work` on up to `wanted` of the first `seats` helpers, if they are free.
pub fn share(wanted: usize, seats: usize, work: &(dyn Fn() + Sync), own: impl FnOnce()) {
    let job = Job { work, failure: Mutex::new(None) };
    let free = SEATS.iter().take(if are_dismissed() { 0 } else { seats }).filter(|seat| seat.claim());
    let offers: SmallVec<[Offer; 32]> = free.take(wanted).map_while(|seat| seat.offer(&job)).collect();
    own();
    drop(offers);
    if let Some(failure) = job.failure.into_inner().unwrap_or_else(PoisonError::into_inner) {
        resume_unwind(failure);
    }
}

/// A helper's number, from 1 in the order in which seats are claimed, or 0 for any other thread.
pub fn rank() -> usize {
    RANK.get()
}

pub fn are_dismissed() -> bool {
    ARE_DISMISSED.load(SeqCst)
}

/// The child of a fork has none of its parent's helpers. If there were any, or executors, it starts none, since one of them may
/// have held a lock of the standard library's as it started or ended.
pub fn leave_with_the_parent(had_executors: bool) {
    if had_executors || SEATS.iter().any(|seat| seat.has_thread.load(Relaxed) || seat.is_claimed.load(Relaxed)) {
        ARE_DISMISSED.store(true, Relaxed);
    }
}

/// No step gets helpers from now on. This gives the helpers time to finish their present tasks, whose memory an exiting program is about to free. One that
/// waits for a task of the exiting thread never does, and never touches that memory again either.
pub fn dismiss_and_wait() {
    ARE_DISMISSED.store(true, SeqCst);
    let deadline = std::time::Instant::now() + Duration::from_secs(1);
    for seat in SEATS.iter().filter(|seat| seat.state.get() == RUNNING) {
        seat.state.wait_for(IDLE, deadline.saturating_duration_since(std::time::Instant::now()));
    }
}

impl Seat {
    const fn new() -> Self {
        Self {
            is_claimed: AtomicBool::new(false),
            has_thread: AtomicBool::new(false),
            job: AtomicPtr::new(std::ptr::null_mut()),
            state: Flag::new(IDLE),
        }
    }

    fn claim(&self) -> bool {
        !self.is_claimed.load(Relaxed) && !self.is_claimed.swap(true, Acquire)
    }

    /// `None` if no thread can be started.
    fn offer(&'static self, job: &Job) -> Option<Offer> {
        let offer = Offer(self);
        self.job.store(std::ptr::from_ref(job).cast_mut().cast(), Relaxed);
        self.state.set(OFFERED);
        if !self.has_thread.load(Relaxed) {
            self.has_thread.store(threads::spawn("sealjet-helper", || self.serve()), Relaxed);
        }
        self.has_thread.load(Relaxed).then_some(offer)
    }

    fn serve(&self) {
        let _spares = scratch::OwnSpares::new();
        RANK.set(SEATS.iter().position(|seat| std::ptr::eq(seat, self)).map_or(0, |seat| seat + 1));
        loop {
            if !self.state.wait_for(OFFERED, MOST_IDLE) && self.claim() {
                self.has_thread.store(false, Relaxed);
                return self.is_claimed.store(false, Release);
            }
            if self.state.replace(OFFERED, RUNNING) {
                // SAFETY: the job outlives its `Offer`, which is not dropped while the state is `RUNNING`.
                let job = unsafe { &*self.job.load(Relaxed).cast::<Job>() };
                if let Err(failure) = catch_unwind(AssertUnwindSafe(job.work)) {
                    job.failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(failure);
                }
                self.state.set(IDLE);
            }
        }
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        if !self.0.state.replace(OFFERED, IDLE) {
            while !self.0.state.wait_for(IDLE, MOST_IDLE) {}
        }
        self.0.is_claimed.store(false, Release);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;
    use crate::error::Error;
    use crate::system::memory;

    #[test]
    fn an_allocation_that_a_helper_is_refused_fails_the_step() {
        let both = Barrier::new(2);
        let work = || {
            both.wait();
            memory::zeroed::<u8>(1 << 60);
        };
        let outcome = memory::catching(|| {
            share(1, MOST_HELPERS, &work, || _ = both.wait());
            Ok(())
        });
        assert_eq!(outcome, Err(Error::OutOfHostMemory { bytes: 1 << 60 }));
    }

    #[test]
    fn an_idle_helper_ends_and_the_next_offer_starts_another() {
        static SEAT: Seat = Seat::new();
        let both = Barrier::new(2);
        let job = Job { work: &|| _ = both.wait(), failure: Mutex::new(None) };
        for _ in 0..2 {
            while !SEAT.claim() {}
            let offer = SEAT.offer(&job).unwrap();
            both.wait();
            drop(offer);
            assert!((0..600).any(|_| {
                std::thread::sleep(MOST_IDLE / 10);
                !SEAT.has_thread.load(Relaxed)
            }));
        }
    }
}
