//! A word that one thread sets and another waits for, with no system call if the wait is short.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::time::{Duration, Instant};

/// Waking a thread takes tens of microseconds, which is as long as a whole phase of a small step.
const SPIN: Duration = Duration::from_micros(20);
/// Until then a waiting thread stays awake, but lets any other have its core.
const STAY_AWAKE: Duration = Duration::from_micros(200);

pub struct Flag {
    value: AtomicU32,
    sleepers: AtomicU32,
}

impl Flag {
    pub const fn new(value: u32) -> Self {
        Self { value: AtomicU32::new(value), sleepers: AtomicU32::new(0) }
    }

    pub fn get(&self) -> u32 {
        self.value.load(Acquire)
    }

    pub fn set(&self, value: u32) {
        self.value.store(value, SeqCst);
        if self.sleepers.load(SeqCst) > 0 {
            self.futex(libc::FUTEX_WAKE, i32::MAX as u32, Duration::ZERO);
        }
    }

    /// Changes the value if it is `old`, and wakes no one.
    pub fn replace(&self, old: u32, new: u32) -> bool {
        self.value.compare_exchange(old, new, SeqCst, SeqCst).is_ok()
    }

    /// Returns whether the flag had the value `wanted` in time.
    pub fn wait_for(&self, wanted: u32, timeout: Duration) -> bool {
        let start = Instant::now();
        loop {
            let value = self.get();
            if value == wanted {
                return true;
            }
            match start.elapsed() {
                waited if waited >= timeout => return false,
                waited if waited < SPIN => std::hint::spin_loop(),
                waited if waited < STAY_AWAKE => std::thread::yield_now(),
                waited => {
                    self.sleepers.fetch_add(1, SeqCst);
                    self.futex(libc::FUTEX_WAIT, value, timeout - waited);
                    self.sleepers.fetch_sub(1, SeqCst);
                }
            }
        }
    }

    fn futex(&self, operation: i32, argument: u32, timeout: Duration) {
        let timeout = libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos().into() };
        // SAFETY: both pointers are live, and these operations only read through them.
        unsafe {
            libc::syscall(
                libc::SYS_futex,
                self.value.as_ptr(),
                operation | libc::FUTEX_PRIVATE_FLAG,
                argument,
                &timeout,
            )
        };
    }
}
