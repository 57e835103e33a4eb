//! Counts of what ran where and why, and advice on what would make the program faster.

mod advice;
mod counters;
mod outcome;
pub mod pointer_takers;
mod report;
mod shortcut;

pub use self::counters::{Coherence, STATS};
pub use self::outcome::Outcome;
pub use self::report::{DeviceStatistics, OperationStatistics, Statistics, describe_change};
pub use self::shortcut::Shortcut;
