//! Whether the program handles a signal by which it may be asked to end. The system tells no one, so it is asked often.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use libc::{SIGALRM, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU, c_int};

const SIGNALS: [c_int; 10] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGPIPE, SIGXCPU, SIGVTALRM];

/// A thread waits this many times as long as its last look took, which bounds the cost wherever system calls are slow.
const PAUSE_PER_LOOK: u32 = 64;
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

static WAS_SEEN: AtomicBool = AtomicBool::new(false);

thread_local!(static NEXT_LOOK: Cell<Option<Instant>> = const { Cell::new(None) });

fn is_handled(signal: c_int) -> bool {
    // SAFETY: zeros are a valid action, the pointer is to a live local, and with a null action nothing is changed.
    let action = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action
    };
    ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
}

/// Once true, it stays so. It may miss a handler that is younger than the thread's pause.
pub fn has_any() -> bool {
    if WAS_SEEN.load(Relaxed) {
        return true;
    }
    let now = Instant::now();
    if NEXT_LOOK.get().is_some_and(|next| now < next) {
        return false;
    }
    let is_seen = SIGNALS.into_iter().any(is_handled);
    WAS_SEEN.fetch_or(is_seen, Relaxed);
    NEXT_LOOK.set(Some(now + LONGEST_PAUSE.min(PAUSE_PER_LOOK * now.elapsed())));
    is_seen
}
