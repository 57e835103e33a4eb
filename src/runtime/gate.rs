//! Keeps `fork` and `exit` from striking while another thread is inside sealjet, where it may hold locks.

use std::cell::Cell;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

// The standard library's lock keeps no list of waiting threads, so the child of a fork can release it.
static GATE: RwLock<()> = RwLock::new(());

thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });

/// Holds its lock, unless the thread was inside already.
pub struct Pass<Guard>(Option<Guard>);

pub type Exclusive = Pass<RwLockWriteGuard<'static, ()>>;

/// Every entry into sealjet that takes a lock takes this first.
pub fn enter() -> Pass<RwLockReadGuard<'static, ()>> {
    Pass((!IS_INSIDE.replace(true)).then(|| GATE.read().unwrap_or_else(PoisonError::into_inner)))
}

/// Waits for all other threads to leave, and keeps them out.
pub fn enter_alone() -> Exclusive {
    Pass((!IS_INSIDE.replace(true)).then(|| GATE.write().unwrap_or_else(PoisonError::into_inner)))
}

impl<Guard> Drop for Pass<Guard> {
    fn drop(&mut self) {
        if self.0.is_some() {
            IS_INSIDE.set(false);
        }
    }
}
