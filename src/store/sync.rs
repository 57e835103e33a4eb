//! The synchronisation of this layer, which `model` replaces with loom's.

pub use std::sync::Arc as Shared;
pub use std::sync::atomic::AtomicU8;

pub use parking_lot::{Mutex, MutexGuard};

/// Lets another thread get on with the step that this one is waiting for.
pub fn pause() {
    std::thread::sleep(std::time::Duration::from_micros(20));
}

macro_rules! global {
    ($name:ident: $kind:ty = $value:expr) => {
        static $name: $kind = $value;
    };
}

pub(super) use global;
