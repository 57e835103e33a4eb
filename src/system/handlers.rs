//! Whether the program handles a signal by which it may be asked to end. The system tells no one, so it is asked often.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use libc::{SIGALRM, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU, c_int};

const SIGNALS: [c_int; 10] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGPIPE, SIGXCPU, SIGVTALRM];

/// A thread waits this many times as long as its last look took, which bounds the cost wherever system calls are slow.
const PAUSE_PER_LOOK: u32 = 64;
const LONGEST_PAUSE: Duration = Duration::from_millis(2);
/// Within one tick of the system, so many calls share a reading of the precise clock.
const CALLS_PER_READING: u32 = 16;

static WAS_SEEN: AtomicBool = AtomicBool::new(false);

thread_local! {
    static NEXT_LOOK: Cell<Option<Instant>> = const { Cell::new(None) };
    /// The system's tick when the thread last read the precise clock, and how many calls may still do without that.
    static LAST_READING: Cell<(libc::c_long, u32)> = const { Cell::new((0, 0)) };
}

/// The nanoseconds of the coarse clock, which takes a fraction of the precise one's time to read.
#[inline]
fn tick() -> libc::c_long {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut time) };
    time.tv_nsec
}

fn is_handled(signal: c_int) -> bool {
    // SAFETY: zeros are a valid action, the pointer is to a live local, and with a null action nothing is changed.
    let action = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action
    };
    ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
}

/// Once true, it stays so. It may miss a handler that is younger than the thread's pause and a few calls.
#[inline]
pub fn has_any() -> bool {
    if WAS_SEEN.load(Relaxed) {
        return true;
    }
    let (tick, (last_tick, calls_left)) = (tick(), LAST_READING.get());
    let is_due = tick != last_tick || calls_left == 0;
    LAST_READING.set((tick, if is_due { CALLS_PER_READING } else { calls_left - 1 }));
    is_due && look_unless_paused()
}

#[cold]
fn look_unless_paused() -> bool {
    let now = Instant::now();
    if NEXT_LOOK.get().is_some_and(|next| now < next) {
        return false;
    }
    let is_seen = SIGNALS.into_iter().any(is_handled);
    WAS_SEEN.fetch_or(is_seen, Relaxed);
    NEXT_LOOK.set(Some(now + LONGEST_PAUSE.min(PAUSE_PER_LOOK * now.elapsed())));
    is_seen
}
