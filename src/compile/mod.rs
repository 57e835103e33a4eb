//! Turns a graph of calls into a program of fewer steps. It looks at no words and needs no backend.
//!
//! `rewrite` fuses calls into steps, and `schedule` orders those. What pays in `switch_sums` depends on the backend, so
//! that comes once a program has been routed. `cache` sees to it that a graph which repeats is compiled once.

mod cache;
mod device_batches;
mod program;
mod rewrite;
mod schedule;
mod step;
mod switch_sums;
#[cfg(test)]
mod tests;

pub use self::cache::{cached, forget_context};
pub use self::device_batches::{batches_for_device, followers, rotated};
pub use self::program::{Program, Target};
pub use self::schedule::{Schedule, batches};
pub use self::step::{Source, Step, Switches, WeightId, bind, bind_weights, distinct_reads};
pub use self::switch_sums::{Bond, Kind as SwitchKind};
