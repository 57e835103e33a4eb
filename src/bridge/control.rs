//! Settings and statistics, for `<sealjet/sealjet.h>`.

use super::ffi::{self, Mode, Refusal, Reply, Row, Totals};
use super::{catching_panics, process};
use crate::control;
use crate::error::{Error, Result};
use crate::runtime;
pub use crate::runtime::has_read_environment;
use crate::settings::{BackendChoice, Policy};
use crate::stats::{STATS, Statistics};

/// Whatever a program does first, it passes through here before it can see any statistics.
fn initialize() {
    process::install_hooks();
    STATS.changed_code.get_or_init(|| serde_json::from_str(ffi::changed_code()).expect("the build wrote this JSON"));
}

fn reply(body: impl FnOnce() -> Result<String>) -> Reply {
    initialize();
    match catching_panics(body) {
        Ok(text) => Reply { refusal: Refusal::None, text },
        Err(error @ Error::Setting(_)) => Reply { refusal: Refusal::BadSetting, text: error.to_string() },
        Err(error) => Reply { refusal: Refusal::Failure, text: error.to_string() },
    }
}

pub fn check_environment() -> Reply {
    reply(|| runtime::check_environment().map(|()| String::new()))
}

pub fn configure(name: &[u8], value: &[u8]) -> Reply {
    reply(|| {
        control::configure(&String::from_utf8_lossy(name), &String::from_utf8_lossy(value)).map(|()| String::new())
    })
}

pub fn setting(name: &[u8]) -> Reply {
    reply(|| runtime::setting(&String::from_utf8_lossy(name)))
}

pub fn mode() -> Mode {
    let Policy { backend, verifies, encodes_portably, reuses, .. } = runtime::current().policy;
    Mode { is_off: backend == BackendChoice::Off, verifies, encodes_portably, reuses }
}

pub fn calls_left_to_changed_code() -> u64 {
    runtime::statistics().operations.values().filter_map(|calls| calls.declined.get("changed_code")).sum()
}

/// Both run what is pending first, which may panic as any call may.
fn read_statistics() -> Statistics {
    catching_panics(|| Ok(control::statistics())).unwrap_or_else(|_| runtime::statistics())
}

pub fn reset_statistics() {
    let reset = catching_panics(|| {
        control::reset_statistics();
        Ok(())
    });
    reset.unwrap_or_else(|_| STATS.reset());
}

pub fn totals() -> Totals {
    let all = read_statistics();
    Totals {
        backend: all.backend,
        accelerated_calls: all.accelerated_calls,
        device_calls: all.device_calls,
        declined_calls: all.declined_calls,
        host_transforms: all.host_transforms,
        host_polynomials: all.host_polynomials,
        bytes_uploaded: all.bytes_uploaded,
        bytes_downloaded: all.bytes_downloaded,
        coherence_bytes: all.coherence_bytes,
        evicted_bytes: all.evicted_bytes,
        table_bytes: all.table_bytes,
        device_bytes: all.device_bytes,
        peak_device_bytes: all.peak_device_bytes,
        flushes: all.flushes,
        waits: all.waits,
    }
}

pub fn statistics_json() -> String {
    initialize();
    read_statistics().to_json()
}

pub fn flush() -> Result<()> {
    catching_panics(crate::record::flush_own)
}

pub fn synchronize() -> Result<()> {
    catching_panics(control::synchronize)
}

pub fn version() -> &'static str {
    env!("CARGO_PKG_VERSION")
}

pub fn describe_machine() -> Result<Vec<Row>> {
    initialize();
    catching_panics(|| Ok(runtime::machine::describe().into_iter().map(|(label, text)| Row { label, text }).collect()))
}
