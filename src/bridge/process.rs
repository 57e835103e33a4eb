//! `exit` and `fork`. Neither leaves a usable driver behind, so what only a device has is saved on the host first.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::sync::Once;
use std::time::Duration;

use crate::backend::cpu;
use crate::exec::{executor, route};
use crate::record;
use crate::runtime::{self, devices, gate};
use crate::system::threads::BlockedSignals;
use crate::system::written_pages;

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
    safe fn pthread_atfork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) -> c_int;
}

/// `exit` waits this long for other threads to finish their calls, and then saves what they do not hold.
const MOST_EXIT_WAIT: Duration = Duration::from_secs(5);

// It has no destructor, so that a static object's destructor may fork too.
thread_local!(static FORKING: Cell<Option<ManuallyDrop<gate::Exclusive>>> = const { Cell::new(None) });

pub fn install_hooks() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        // A handler that called `exit` now would find the list of exit handlers locked.
        let _blocked = BlockedSignals::new();
        atexit(report);
        atexit(end_starts);
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
        let _ = gate::ON_THREAD_EXIT.set(super::ffi::leave_scopes);
        // Handlers run in reverse order, so this one precedes the driver's own.
        let _ = devices::ON_OPENED.set(|| _ = atexit(leave_devices));
    });
}

/// A handler has no one to report to; whatever it fails to save fails when it is read.
fn run_handler(handler: fn()) {
    let _gate = gate::enter();
    let _ = std::panic::catch_unwind(handler);
}

extern "C" fn report() {
    run_handler(runtime::report);
}

/// The main thread has waited before any handler ran. This is for an `exit` on another thread.
extern "C" fn end_starts() {
    if !gate::is_abandoned() {
        runtime::start::forbid();
    }
}

extern "C" fn leave_devices() {
    if let Some(_gate) = gate::enter_alone_within(MOST_EXIT_WAIT) {
        run_handler(devices::spill_all);
        run_handler(devices::close_all);
    }
}

extern "C" fn before_fork() {
    let pass = gate::enter_alone();
    if !pass.is_nested() {
        // Every child would otherwise compute what is pending for itself.
        run_handler(|| _ = route::without_starting_a_gpu(record::finish_all));
    }
    FORKING.set(Some(ManuallyDrop::new(pass)));
    if !gate::is_abandoned() {
        run_handler(devices::spill_all);
    }
}

extern "C" fn after_fork_in_parent() {
    drop(FORKING.take().map(ManuallyDrop::into_inner));
}

extern "C" fn after_fork_in_child() {
    let pass = FORKING.take().map(ManuallyDrop::into_inner);
    cpu::helpers::leave_with_the_parent(
        pass.as_ref().is_none_or(gate::Exclusive::is_nested) || executor::leave_with_the_parent(),
    );
    written_pages::leave_with_the_parent();
    runtime::start::leave_with_the_parent();
    if !gate::is_abandoned() {
        run_handler(devices::close_all);
    }
}
