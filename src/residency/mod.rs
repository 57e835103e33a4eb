//! Where the words of SEAL's arrays are: on the host, on a device, or still to be computed.
//!
//! Each array carries a [`Mirror`]. Arrays with equal words share one [`Content`], which never changes: writing to an
//! array detaches it. Locks are taken in the order mirror, content, the thread's streams. `docs/architecture.md` has
//! a diagram of an array's states.

mod bounds;
mod content;
pub mod derived;
pub mod device_forms;
mod doubt;
mod host_words;
mod mirror;
#[cfg(all(test, feature = "emulator"))]
mod model;
mod questions;
mod registry;
mod sync;
mod witness;

pub use self::bounds::Bounds;
pub use self::content::{Content, Operand, Recipe, Snapshot, Value};
pub use self::doubt::{Audit, Doubt, report_any_finding, take_owed_exception};
pub use self::host_words::{Home, Loan, OwnWords};
pub use self::mirror::*;
pub use self::questions::learn_leading_words;
pub use self::registry::{Evictions, evict, spills};
pub use self::witness::{Leading, Witness, Word};
