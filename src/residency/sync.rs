//! The synchronisation of this layer, which `model` replaces with loom's.

pub use std::sync::atomic::AtomicU8;

pub use parking_lot::{Mutex, MutexGuard};

macro_rules! global {
    ($name:ident: $kind:ty = $value:expr) => {
        static $name: $kind = $value;
    };
}

pub(super) use global;
