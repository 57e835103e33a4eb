//! Calls are recorded as a graph of values, and run later: fused, in batches, and on the backend that suits them all.
//!
//! `record` gives a call's target a pending value with a `recipe`. A `flush` takes the `graph` behind some values,
//! `rewrite` turns it into steps, `schedule` orders those, and `on_cpu` or `on_device` runs them. `docs/recording.md`
//! follows a program through all of it.

mod audit;
mod backlog;
mod device_batches;
mod flush;
mod follow;
mod graph;
mod on_cpu;
mod on_device;
mod recipe;
mod record;
mod rewrite;
mod schedule;
mod switch_sums;
#[cfg(test)]
mod tests;

pub use self::flush::{finish_all, flush_own};
pub use self::record::Recorder;
