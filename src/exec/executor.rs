//! A thread for each device and one for the CPU, which run jobs while the program's threads go on recording.
//!
//! An executor only ever helps. A job that it has not got to yet is run by the first thread that needs it, so nothing
//! depends on an executor's progress, or on its being there after a `fork`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::job::Job;
use crate::backend::cpu::{Workers, helpers};
use crate::backend::gpu::Device;
use crate::runtime::gate;
use crate::settings::Policy;
use crate::stats::{STATS, Shortcut};
use crate::system::flag::Flag;
use crate::system::threads;

const MOST_IDLE: Duration = Duration::from_millis(500);

const NO_WORK: u32 = 0;
const HAS_WORK: u32 = 1;

/// The executors that have a thread. Like any lock, this one is taken only inside the gate.
static EXECUTORS: Mutex<Vec<Executor>> = Mutex::new(Vec::new());

struct Executor {
    /// The id of its device, or `None` for the CPU.
    device: Option<usize>,
    next: Option<Weak<Job>>,
    bell: Arc<Flag>,
}

/// Returns false if the job has to be run by the caller.
pub fn submit(job: &Arc<Job>, device: Option<&Device>, policy: Policy) -> bool {
    if Workers::new(policy.threads).threads() == 1 || helpers::are_dismissed() {
        return false;
    }
    let (device, mut executors) = (device.map(Device::id), EXECUTORS.lock());
    if let Some(executor) = executors.iter_mut().find(|executor| executor.device == device) {
        // One executor cannot keep up with many threads, and each of those is as quick at running its own job.
        let has_time = executor.next.is_none();
        if has_time {
            executor.next = Some(Arc::downgrade(job));
            executor.bell.set(HAS_WORK);
        }
        return has_time;
    }
    let bell = Arc::new(Flag::new(HAS_WORK));
    let executor = Executor { device, next: Some(Arc::downgrade(job)), bell: Arc::clone(&bell) };
    let is_started = threads::spawn("sealjet-executor", move || while serve(device, &bell) {});
    executors.extend(is_started.then_some(executor));
    is_started
}

/// Runs the next job. Returns false once the executor has been idle for long, and is gone from the list.
fn serve(device: Option<usize>, bell: &Flag) -> bool {
    let has_rung = bell.wait_for(HAS_WORK, MOST_IDLE);
    let Some(_gate) = gate::enter_in_background() else { return false };
    let mut executors = EXECUTORS.lock();
    let Some(place) = executors.iter().position(|executor| executor.device == device) else { return false };
    let next = executors[place].next.take();
    if next.is_none() && !has_rung {
        executors.swap_remove(place);
        return false;
    }
    bell.set(NO_WORK);
    drop(executors);
    if let Some(job) = next.as_ref().and_then(Weak::upgrade) {
        STATS.count_shortcut(Shortcut::BackgroundRun, 1);
        // A job that fails or panics does so again for the thread that needs it, which can report that.
        let _ = catch_unwind(AssertUnwindSafe(|| job.run(None)));
    }
    true
}

/// The child of a fork has none of its parent's executors. Returns whether there were any.
pub fn leave_with_the_parent() -> bool {
    !std::mem::take(&mut *EXECUTORS.lock()).is_empty()
}
