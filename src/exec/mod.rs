//! Runs programs, and the calls that cannot be recorded, on the CPU or on a device.
//!
//! A [`Job`] is a program with its data. It belongs to the first thread that needs it, or to an `executor`. `route`
//! picks its `processor`, `cpu` or `device` brings the values of its `frame` there, and `steps` computes on either.
//! `at_once` does the same for a call on the program's own arrays.

mod apply;
mod at_once;
mod audit;
mod compaction;
pub mod cost;
mod cpu;
mod device;
mod evidence;
pub mod executor;
mod extensions;
mod frame;
mod job;
mod keys;
mod placement;
mod plain;
mod prefetch;
mod processor;
mod rotated_products;
pub mod route;
mod run;
mod secrets;
mod spread;
mod stacks;
mod steps;
mod switching;
mod uploads;
mod work;

pub use self::at_once::Call;
#[cfg(test)]
pub use self::at_once::undoing_failure;
pub use self::frame::Frame;
pub use self::job::{Job, Parts, retry_failed};
#[cfg(test)]
pub use self::placement::with_room;
pub use self::placement::{LONG_WORK, evicting_for, outcome_on, surviving};
pub use self::plain::{add_plain, as_monomial};
pub use self::prefetch::prefetch;
pub use self::processor::{OnCpu, OnDevice, Processor};
pub use self::secrets::Secrets;
pub use self::work::{Work, plain_moduli};
