//! Calls go onto their thread's tape, and run later: fused, in batches, and on the backend that suits them all.
//!
//! The `recorder` makes a `draft` of a call, has it pass the `check`, writes it to the `tape`, and gives its target one of
//! the tape's `registers`. A `flush` has `extract` take calls off the tape as a job.
//! `docs/internals/architecture.md` follows one call through all of it.

mod check;
mod copy;
mod draft;
mod extract;
mod flush;
mod loads;
mod pace;
mod recorder;
mod registers;
mod tape;
mod writer;

pub use self::copy::{copy, may_be_copied, takes_snapshot};
pub use self::flush::{finish_all, flush_own};
pub use self::loads::device_for_load;
pub use self::recorder::{Recorder, follows_added_plaintext, is_preparing_table};
