//! Where the words of SEAL's arrays are: on the host, on devices, or still to be computed.
//!
//! Each array carries a [`Mirror`]. Arrays with equal words share one [`Content`], which never changes: writing to an
//! array detaches it. On the host, a content keeps its words in the [`Room`] of one of its arrays if it can, and else in
//! memory that counts against the [`budget`]. `docs/internals/architecture.md` has an array's states, and the
//! order of the locks.

mod bounds;
pub mod budget;
mod compact;
mod content;
pub mod decryptions;
pub mod derived;
mod direct_load;
mod doubt;
mod filter;
pub mod host_cache;
pub mod loads;
mod mirror;
#[cfg(all(test, feature = "emulator"))]
mod model;
mod own_words;
mod questions;
mod registers;
mod registry;
mod room;
pub mod saved_results;
mod sync;

pub use self::bounds::Bounds;
pub use self::compact::Compact;
pub use self::content::{Content, Demand, Operand, Producer, SharedWords, Upload, Value, Whereabouts, send_home};
pub use self::direct_load::load_to_device;
pub use self::doubt::{Audit, Doubt, report_any_finding, take_owed_exception};
pub use self::mirror::*;
pub use self::questions::learn_leading_words;
pub use self::registers::{Pending, Register, Tapes, set_tapes};
pub use self::registry::{Evictions, evict, spills};
pub use self::room::Memory;

pub type Home = room::Home<Content>;
pub type HostWords = room::HostWords<Content>;
