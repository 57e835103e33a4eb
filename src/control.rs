//! What a program can ask of sealjet itself. Recorded calls are run first, under the settings and the counts of their time,
//! and a GPU that is starting is waited for.

use crate::error::{Error, Result};
use crate::runtime::{self, gate};
use crate::stats::{STATS, Statistics};
use crate::{record, store};

/// A value that fails to be computed now stays pending, and fails again when it is read.
fn finish_what_can_be() {
    let _gate = gate::enter();
    if !gate::is_abandoned() {
        let _ = record::finish_all();
        runtime::start::finish();
    }
}

/// Overrides a setting for all threads, by the name and value of its environment variable.
///
/// ```
/// sealjet::configure("SEALJET_BACKEND", "cpu")?;
/// assert_eq!(sealjet::setting("SEALJET_BACKEND")?, "cpu");
/// assert!(sealjet::configure("SEALJET_BACKEND", "abacus").is_err());
/// # Ok::<(), sealjet::Error>(())
/// ```
///
/// # Errors
/// For an unknown name or value, or a backend or instruction set that this machine lacks. The old value then stays.
pub fn configure(name: &str, value: &str) -> Result<()> {
    finish_what_can_be();
    runtime::configure(name, value)
}

/// The current value of a setting, in a form that [`configure`] takes.
///
/// # Errors
/// For an unknown name.
pub fn setting(name: &str) -> Result<String> {
    runtime::setting(name)
}

/// What has run where.
pub fn statistics() -> Statistics {
    finish_what_can_be();
    runtime::statistics()
}

/// Sets the counts of [`statistics`] to zero.
pub fn reset_statistics() {
    finish_what_can_be();
    STATS.reset();
    let _gate = gate::enter();
    if !gate::is_abandoned() {
        runtime::devices::reset_loads();
    }
}

/// Computes every value that is still pending, and waits until the device has finished all queued work.
///
/// # Errors
/// If the device has failed. Also if a live value depends on a transparent result that its call did not foresee.
pub fn synchronize() -> Result<()> {
    let _gate = gate::enter();
    record::finish_all()?;
    runtime::start::finish();
    runtime::devices::wait_for_all()?;
    store::report_any_finding();
    if store::take_owed_exception() { Err(Error::Transparent) } else { Ok(()) }
}
