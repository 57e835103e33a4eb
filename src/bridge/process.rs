//! `exit` and `fork`. Neither leaves a usable driver behind, so what only a device has is saved on the host first.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::sync::Once;

use super::catching_panics;
use crate::residency;
use crate::runtime::{self, gate};

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
    safe fn pthread_atfork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) -> c_int;
}

// It has no destructor, so that a static object's destructor may fork too.
thread_local!(static FORKING: Cell<Option<ManuallyDrop<gate::Exclusive>>> = const { Cell::new(None) });

pub fn install_hooks() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        atexit(report);
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
        // Handlers run in reverse order, so this one precedes the driver's own.
        let _ = runtime::ON_DEVICE_OPENED.set(|| _ = atexit(leave_devices));
    });
}

/// A handler has no one to report to; whatever it fails to save fails when it is read.
fn run_handler(handler: impl FnOnce()) {
    let _ = catching_panics(|| {
        handler();
        Ok(())
    });
}

extern "C" fn report() {
    run_handler(runtime::report);
}

extern "C" fn leave_devices() {
    let _gate = gate::enter_alone();
    run_handler(residency::spill_all);
    run_handler(runtime::close_devices);
}

extern "C" fn before_fork() {
    FORKING.set(Some(ManuallyDrop::new(gate::enter_alone())));
    run_handler(residency::spill_all);
}

extern "C" fn after_fork_in_parent() {
    drop(FORKING.take().map(ManuallyDrop::into_inner));
}

extern "C" fn after_fork_in_child() {
    run_handler(runtime::close_devices);
    after_fork_in_parent();
}
