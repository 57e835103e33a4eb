//! Runs programs, and the calls that cannot be recorded, on the CPU or on a device.
//!
//! A [`Job`] is a program with its data. It belongs to the first thread that needs it, or to an `executor`. `route`
//! picks its backend, and `cpu` or `device` runs its batches over a `frame` of values.

mod apply;
mod at_once;
mod audit;
mod compaction;
mod cpu;
mod cpu_switch;
mod device;
pub mod executor;
mod frame;
mod job;
mod key_upload;
mod placement;
mod plain;
mod prefetch;
pub mod route;
mod run;
mod secrets;
mod switching;
mod work;

pub use self::at_once::Call;
#[cfg(test)]
pub use self::at_once::undoing_failure;
pub use self::frame::Frame;
pub use self::job::{Job, Parts, retry_failed};
pub use self::placement::{LONG_WORK, outcome_on, surviving, with_room};
pub use self::plain::{add_plain, as_monomial};
pub use self::prefetch::prefetch;
pub use self::secrets::Secrets;
pub use self::work::{Work, plain_moduli};
