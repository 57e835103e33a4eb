//! Counts of what ran where, and why.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use serde::Serialize;

/// The names under which the hooks count their calls.
const OPERATIONS: [&str; 18] = [
    "add",
    "add_plain",
    "apply_galois",
    "decode",
    "encode",
    "encrypt",
    "mod_drop",
    "mod_drop_plain",
    "mod_switch",
    "multiply",
    "multiply_plain",
    "negate",
    "relinearize",
    "square",
    "sub",
    "sub_plain",
    "transform",
    "transform_plain",
];

/// What became of a call: the backend that took it, or the reason that it was left to SEAL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Cuda,
    Emulated,
    Cpu,
    InvalidInput,
    UnreducedCoefficients,
    UnsupportedSize,
    ValuesOutOfRange,
    UnusualFloats,
}

/// In the order of [`Outcome`].
const OUTCOMES: [&str; 8] = [
    "cuda",
    "emulated",
    "cpu",
    "invalid_input",
    "unreduced_coefficients",
    "unsupported_size",
    "values_out_of_range",
    "unusual_floating_point",
];
const DEVICES: usize = 2;
const BACKENDS: usize = 3;

impl Outcome {
    pub fn is_accelerated(self) -> bool {
        (self as usize) < BACKENDS
    }
}

/// Counts for the whole process, since its start or the last [`crate::reset_statistics`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// The backend that took the latest call, or else the setting.
    pub backend: String,
    pub accelerated_calls: u64,
    /// Those of the accelerated calls that ran on the GPU or its emulator.
    pub device_calls: u64,
    pub declined_calls: u64,
    /// Calls of SEAL's own NTT functions that ran in sealjet's CPU code.
    pub host_transforms: u64,
    pub bytes_uploaded: u64,
    pub bytes_downloaded: u64,
    /// The part of both that was moved only because the program may still hold a pointer to the words.
    pub coherence_bytes: u64,
    /// Bytes that left the device to make room.
    pub evicted_bytes: u64,
    /// Transparency checks that had to read a whole result.
    pub full_scans: u64,
    pub table_bytes: u64,
    pub device_bytes: u64,
    pub peak_device_bytes: u64,
    /// Why the GPU is not in use, if it was tried.
    pub device_unavailable: Option<String>,
    pub operations: BTreeMap<String, OperationStatistics>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct OperationStatistics {
    /// By backend.
    pub accelerated: BTreeMap<String, u64>,
    /// By reason.
    pub declined: BTreeMap<String, u64>,
}

pub struct Counters {
    calls: [[AtomicU64; OUTCOMES.len()]; OPERATIONS.len()],
    /// An index into `OUTCOMES`, or past it.
    latest_backend: AtomicUsize,
    host_transforms: AtomicU64,
    bytes_uploaded: AtomicU64,
    bytes_downloaded: AtomicU64,
    coherence_bytes: AtomicU64,
    evicted_bytes: AtomicU64,
    full_scans: AtomicU64,
    table_bytes: AtomicU64,
    device_bytes: AtomicU64,
    peak_device_bytes: AtomicU64,
    device_unavailable: Mutex<Option<String>>,
}

pub static STATS: Counters = Counters {
    calls: [const { [const { AtomicU64::new(0) }; _] }; _],
    latest_backend: AtomicUsize::new(usize::MAX),
    host_transforms: AtomicU64::new(0),
    bytes_uploaded: AtomicU64::new(0),
    bytes_downloaded: AtomicU64::new(0),
    coherence_bytes: AtomicU64::new(0),
    evicted_bytes: AtomicU64::new(0),
    full_scans: AtomicU64::new(0),
    table_bytes: AtomicU64::new(0),
    device_bytes: AtomicU64::new(0),
    peak_device_bytes: AtomicU64::new(0),
    device_unavailable: Mutex::new(None),
};

impl Counters {
    pub fn count_call(&self, operation: &str, outcome: Outcome) {
        let row = OPERATIONS.iter().position(|&name| name == operation).expect("the hooks use known names");
        self.calls[row][outcome as usize].fetch_add(1, Relaxed);
        if outcome.is_accelerated() && self.latest_backend.load(Relaxed) != outcome as usize {
            self.latest_backend.store(outcome as usize, Relaxed);
        }
    }

    pub fn count_host_transform(&self) {
        self.host_transforms.fetch_add(1, Relaxed);
    }

    pub fn count_upload(&self, bytes: usize) {
        self.bytes_uploaded.fetch_add(bytes as u64, Relaxed);
    }

    pub fn count_download(&self, bytes: usize) {
        self.bytes_downloaded.fetch_add(bytes as u64, Relaxed);
    }

    pub fn count_coherence(&self, bytes: usize) {
        self.coherence_bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub fn count_eviction(&self, bytes: usize) {
        self.evicted_bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub fn count_full_scan(&self) {
        self.full_scans.fetch_add(1, Relaxed);
    }

    pub fn hold_table_bytes(&self, bytes: usize) {
        self.table_bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub fn release_table_bytes(&self, bytes: usize) {
        self.table_bytes.fetch_sub(bytes as u64, Relaxed);
    }

    pub fn hold_device_bytes(&self, bytes: usize) {
        let held = self.device_bytes.fetch_add(bytes as u64, Relaxed) + bytes as u64;
        self.peak_device_bytes.fetch_max(held, Relaxed);
    }

    pub fn release_device_bytes(&self, bytes: usize) {
        self.device_bytes.fetch_sub(bytes as u64, Relaxed);
    }

    pub fn note_device_unavailable(&self, cause: Option<String>) {
        *self.device_unavailable.lock() = cause;
    }

    /// Clears the counts, but not the amounts that are held now.
    pub fn reset(&self) {
        let totals = [
            &self.host_transforms,
            &self.bytes_uploaded,
            &self.bytes_downloaded,
            &self.coherence_bytes,
            &self.evicted_bytes,
            &self.full_scans,
        ];
        self.calls.iter().flatten().chain(totals).for_each(|count| count.store(0, Relaxed));
        self.latest_backend.store(usize::MAX, Relaxed);
        self.peak_device_bytes.store(self.device_bytes.load(Relaxed), Relaxed);
    }

    pub fn read(&self, backend_setting: &str) -> Statistics {
        let calls = self.calls.each_ref().map(|row| row.each_ref().map(|count| count.load(Relaxed)));
        let total = |outcomes: std::ops::Range<usize>| calls.iter().flat_map(|row| &row[outcomes.clone()]).sum();
        let named = |names: &[&str], counts: &[u64]| {
            names
                .iter()
                .zip(counts)
                .filter(|(_, count)| **count > 0)
                .map(|(&name, &count)| (name.into(), count))
                .collect()
        };
        let operations = OPERATIONS.iter().zip(&calls).filter(|(_, row)| row.iter().any(|&count| count > 0));
        let detail = |row: &[u64]| OperationStatistics {
            accelerated: named(&OUTCOMES[..BACKENDS], row),
            declined: named(&OUTCOMES[BACKENDS..], &row[BACKENDS..]),
        };
        Statistics {
            backend: OUTCOMES.get(self.latest_backend.load(Relaxed)).copied().unwrap_or(backend_setting).into(),
            accelerated_calls: total(0..BACKENDS),
            device_calls: total(0..DEVICES),
            declined_calls: total(BACKENDS..OUTCOMES.len()),
            host_transforms: self.host_transforms.load(Relaxed),
            bytes_uploaded: self.bytes_uploaded.load(Relaxed),
            bytes_downloaded: self.bytes_downloaded.load(Relaxed),
            coherence_bytes: self.coherence_bytes.load(Relaxed),
            evicted_bytes: self.evicted_bytes.load(Relaxed),
            full_scans: self.full_scans.load(Relaxed),
            table_bytes: self.table_bytes.load(Relaxed),
            device_bytes: self.device_bytes.load(Relaxed),
            peak_device_bytes: self.peak_device_bytes.load(Relaxed),
            device_unavailable: self.device_unavailable.lock().clone(),
            operations: operations.map(|(&name, row)| (name.into(), detail(row))).collect(),
        }
    }
}

impl Statistics {
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("numbers and strings serialize") + "\n"
    }
}

/// The table that `SEALJET_STATS=1` prints.
impl fmt::Display for Statistics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (accelerated, declined) = (self.accelerated_calls, self.declined_calls);
        writeln!(out, "sealjet: backend {}, {accelerated} calls accelerated, {declined} declined", self.backend)?;
        for (name, detail) in &self.operations {
            let accelerated = detail.accelerated.iter().map(|(backend, count)| format!("{count} on {backend}"));
            let declined = detail.declined.iter().map(|(reason, count)| format!("{count} declined ({reason})"));
            writeln!(out, "  {name:<20} {}", accelerated.chain(declined).collect::<Vec<_>>().join(", "))?;
        }
        writeln!(out, "  {:<20} {}", "host transforms", self.host_transforms)?;
        let amounts = [
            ("uploaded", self.bytes_uploaded),
            ("downloaded", self.bytes_downloaded),
            ("evicted", self.evicted_bytes),
            ("tables", self.table_bytes),
            ("peak device memory", self.peak_device_bytes),
        ];
        let mebibytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
        for (name, bytes) in amounts {
            writeln!(out, "  {name:<20} {:.1} MiB", mebibytes(bytes))?;
        }
        if self.coherence_bytes > 0 {
            let moved = mebibytes(self.coherence_bytes);
            writeln!(out, "  {moved:.1} MiB moved to keep pointers from data() valid; see SEALJET_POINTERS")?;
        }
        self.device_unavailable.iter().try_for_each(|cause| writeln!(out, "  no GPU: {cause}"))
    }
}
