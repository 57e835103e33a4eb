//! Loom's primitives, under the names and signatures of `store/sync.rs`.

use std::cell::Cell;
use std::sync::atomic::Ordering;

pub use loom::sync::{Arc as Shared, MutexGuard};
pub use loom::thread::yield_now as pause;

thread_local! {
    /// A seeded bug: flags are stored without `Release`. Loom runs all of a model's threads on the test's own.
    pub static FORGETS_RELEASE: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

/// Whoever drops a lock comes after all its holders. Loom cannot see that of the last owner of a standard `Arc`.
impl<T> Drop for Mutex<T> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            drop(self.0.lock());
        }
    }
}

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }
}

#[derive(Default)]
pub struct AtomicU8(loom::sync::atomic::AtomicU8);

impl AtomicU8 {
    pub fn load(&self, order: Ordering) -> u8 {
        self.0.load(order)
    }

    pub fn store(&self, value: u8, order: Ordering) {
        self.0.store(value, if FORGETS_RELEASE.get() { Ordering::Relaxed } else { order });
    }
}

macro_rules! global {
    ($name:ident: $kind:ty = $value:expr) => {
        loom::lazy_static! {
            static ref $name: $kind = $value;
        }
    };
}

pub(super) use global;
