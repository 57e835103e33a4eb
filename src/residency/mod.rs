//! Where the words of SEAL's arrays are: on the host, on a device, or both.
//!
//! Each array carries a [`Mirror`]. Arrays with equal words share one `Content`, which never changes: writing to an
//! array detaches it. Locks are taken in the order mirror, content, the thread's streams. `docs/architecture.md` has
//! a diagram of an array's states.

mod bounds;
mod content;
mod mirror;
#[cfg(all(test, feature = "emulator"))]
mod model;
mod registry;
mod sync;

pub use self::bounds::Bounds;
pub use self::mirror::*;
pub use self::registry::{evict, spills};
