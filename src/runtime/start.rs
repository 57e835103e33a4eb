//! `auto` starts its GPU on a thread of its own, since that takes longer than most requests do.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{DeviceState, RETRY_PAUSES, STATE, VERSION, change_state, gate, retry_gpu, try_gpu};
use crate::backend::cpu::helpers;
use crate::settings::BackendChoice;
use crate::system::threads;

/// A driver that hangs does not keep the process from ending.
const MOST_WAIT: Duration = Duration::from_secs(10);

/// The threads that have been given a start, and have not finished it.
static STARTERS: AtomicUsize = AtomicUsize::new(0);
/// The main thread has ended or is in `exit`, and waits for no start that begins later.
static HAS_MAIN_ENDED: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Returns whether this call has begun the start.
fn begin() -> bool {
    let mut state = change_state();
    let is_due = (state.device, state.settings.policy.backend) == (DeviceState::NotStarted, BackendChoice::Auto);
    if is_due {
        state.device = DeviceState::Starting;
    }
    is_due
}

/// Has the GPU started without waiting for it, unless there is no thread to be had for that.
pub fn in_background() {
    let work = || {
        gate::enter_in_background().filter(|_| !IS_EXITING.load(SeqCst)).inspect(|_gate| finish());
        STARTERS.fetch_sub(1, SeqCst);
    };
    if begin() {
        STARTERS.fetch_add(1, SeqCst);
        if helpers::are_dismissed() || HAS_MAIN_ENDED.load(SeqCst) || !threads::spawn("sealjet-start", work) {
            STARTERS.fetch_sub(1, SeqCst);
            finish();
        }
    }
}

/// Starts the GPU for a program that evidently expects one, and waits for it.
pub fn now() -> DeviceState {
    begin();
    finish();
    retry_gpu(super::current().device)
}

/// Completes a start that has begun, or waits for the thread that is doing so. Calls go on meanwhile.
pub fn finish() {
    static TURN: Mutex<()> = Mutex::new(());
    let starting = || Some(STATE.read()).filter(|state| state.device == DeviceState::Starting);
    if starting().is_none() {
        return;
    }
    let _turn = TURN.lock();
    let Some(policy) = starting().map(|state| state.settings.policy) else { return };
    let device = try_gpu(policy, RETRY_PAUSES[0]);
    let mut state = change_state();
    // A change of the settings in the meantime has either ended this start or begun another.
    if (state.device, state.settings.policy) == (DeviceState::Starting, policy) {
        state.device = device;
    }
}

/// The main thread is ending. The driver must not be halfway when its own exit handlers run.
pub fn end_with_main() {
    HAS_MAIN_ENDED.store(true, SeqCst);
    wait();
}

fn wait() {
    let since = Instant::now();
    while STARTERS.load(SeqCst) > 0 && since.elapsed() < MOST_WAIT {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Waits for a start that is under way, and lets no thread of ours begin another.
pub fn forbid() {
    IS_EXITING.store(true, SeqCst);
    wait();
}

/// In the child of a fork that came before the starting thread had got to work, so that the driver is untouched.
pub fn leave_with_the_parent() {
    if STARTERS.swap(0, SeqCst) > 0
        && let Some(mut state) = STATE.try_write().filter(|state| state.device == DeviceState::Starting)
    {
        VERSION.fetch_add(1, SeqCst);
        state.device = DeviceState::NotStarted;
    }
}
