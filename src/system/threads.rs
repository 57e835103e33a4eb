//! Threads that take none of the program's signals, and do not keep its process alive.

use std::time::Duration;

use super::memory;
use super::sanitizer::Unwatched;

const STACK_BYTES: usize = 2 << 20;
const WATCH_INTERVAL: Duration = Duration::from_millis(500);

/// Holds back this thread's signals until it is dropped. A thread that is started meanwhile never gets any.
pub struct BlockedSignals(libc::sigset_t);

impl BlockedSignals {
    pub fn new() -> Self {
        Self::except(None)
    }

    /// For a thread of the program's, which a profiler still has to sample.
    pub fn except_profiling() -> Self {
        Self::except(Some(libc::SIGPROF))
    }

    fn except(signal: Option<libc::c_int>) -> Self {
        // SAFETY: zeros are a valid set, and the pointers are to live locals.
        unsafe {
            let (mut blocked, mut before) = std::mem::zeroed();
            libc::sigfillset(&mut blocked);
            // These report the thread's own faults. Blocking them would only bypass the program's crash handler.
            let faults = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS];
            for allowed in faults.into_iter().chain(signal) {
                libc::sigdelset(&mut blocked, allowed);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
            Self(before)
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is the one that `new` saved.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
    }
}

/// Lets this thread run on the main thread's cores as well as on its own. A server often pins each of its workers to one
/// core, and a thread that a worker starts inherits that. Returns the cores that it had before.
fn widen_affinity() -> libc::cpu_set_t {
    // SAFETY: zeros are a valid set, and the pointers are to live locals of the size that is given.
    unsafe {
        let (mut own, mut both) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sched_getaffinity(0, size_of_val(&own), &mut own);
        libc::sched_getaffinity(libc::getpid(), size_of_val(&both), &mut both);
        (0..libc::CPU_SETSIZE as usize)
            .filter(|&core| libc::CPU_ISSET(core, &own))
            .for_each(|core| libc::CPU_SET(core, &mut both));
        set_affinity(&both);
        own
    }
}

/// If the system refuses, the thread keeps the cores that it has.
fn set_affinity(cores: &libc::cpu_set_t) {
    // SAFETY: the pointer is to a live set of the size that is given.
    unsafe { libc::sched_setaffinity(0, size_of_val(cores), cores) };
}

/// How many cores the threads of [`spawn`] can use, within the quota of the process's control group.
pub fn count_cores() -> usize {
    let own = widen_affinity();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    set_affinity(&own);
    cores
}

pub fn is_main() -> bool {
    // SAFETY: neither call has a precondition.
    unsafe { libc::syscall(libc::SYS_gettid) == libc::c_long::from(libc::getpid()) }
}

/// Returns whether the thread could be started.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> bool {
    let _blocked = BlockedSignals::new();
    let unwatched = || {
        let _unwatched = Unwatched::begin();
        widen_affinity();
        work();
    };
    let builder = std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES);
    !memory::is_rescuing() && memory::has_room(STACK_BYTES) && builder.spawn(unwatched).is_ok()
}

/// A process ends with its last thread, but the CUDA driver's threads never end. So once `main` has called
/// `pthread_exit` and only those are left, a thread of ours calls `exit(0)`, as the C library would have.
pub fn exit_after_the_programs_threads() {
    spawn("sealjet-watch", || {
        while memory::has_room(0).then(only_the_drivers_are_left) != Some(true) {
            std::thread::sleep(WATCH_INTERVAL);
        }
        std::process::exit(0);
    });
}

fn all_threads() -> Option<Vec<String>> {
    std::fs::read_dir("/proc/self/task").ok()?.map(|entry| entry.ok()?.file_name().into_string().ok()).collect()
}

pub fn driver_has_threads() -> bool {
    let name = |thread| std::fs::read_to_string(format!("/proc/self/task/{thread}/comm")).unwrap_or_default();
    all_threads().into_iter().flatten().any(|thread| is_the_drivers(name(thread).trim_end()))
}

fn only_the_drivers_are_left() -> bool {
    // A thread's `stat` starts with its number, its name in parentheses, and its state.
    let holds_nothing_up = |thread: &str| {
        let stat = std::fs::read_to_string(format!("/proc/self/task/{thread}/stat")).ok()?;
        let (name, state) = stat.split_once('(')?.1.rsplit_once(") ")?;
        Some(state.starts_with('Z') || name == "sealjet-watch" || is_the_drivers(name))
    };
    // The second listing catches a thread that has started another and ended while the first was read.
    holds_nothing_up(&std::process::id().to_string()) == Some(true)
        && all_threads().is_some_and(|all| {
            all.iter().all(|thread| holds_nothing_up(thread) == Some(true)) && all_threads().as_ref() == Some(&all)
        })
}

fn is_the_drivers(name: &str) -> bool {
    let is_number = |digits: &str| digits.len() >= 8 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    name == "cuda-EvtHandlr" || name.strip_prefix("cuda").is_some_and(is_number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pinned_caller_does_not_pin_our_threads_or_lose_its_own_pin() {
        let available = || std::thread::available_parallelism().unwrap().get();
        let all = available();
        let pinned = std::thread::spawn(move || {
            // SAFETY: zeros are a valid set, and the core is one that exists.
            unsafe {
                let mut one = std::mem::zeroed();
                libc::CPU_SET(libc::sched_getcpu() as usize, &mut one);
                set_affinity(&one);
            }
            let (sender, receiver) = std::sync::mpsc::channel();
            assert!(spawn("test", move || sender.send(available()).unwrap()));
            (count_cores(), receiver.recv().unwrap(), available())
        });
        assert_eq!(pinned.join().unwrap(), (all, all, 1));
    }

    #[test]
    fn a_programs_thread_is_not_taken_for_the_drivers() {
        assert!(["cuda-EvtHandlr", "cuda00001400006"].into_iter().all(is_the_drivers));
        assert!(!["cuda", "cuda_server", "cuda-worker", "cuda0", "cudaadd"].into_iter().any(is_the_drivers));
        assert!(!only_the_drivers_are_left());
    }
}
