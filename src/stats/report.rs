//! The statistics as the program and its user see them.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

/// Counts for the whole process, since its start or the last [`crate::reset_statistics`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// The backend that took the latest call, or else the setting. A call that has to stay on the host does not count.
    pub backend: String,
    pub accelerated_calls: u64,
    /// Those of the accelerated calls that ran on the GPU or its emulator.
    pub device_calls: u64,
    pub declined_calls: u64,
    /// Calls of SEAL's own NTT functions that ran in sealjet's CPU code.
    pub host_transforms: u64,
    /// The same for its other functions on one polynomial, such as `dyadic_product_coeffmod`.
    pub host_polynomials: u64,
    pub bytes_uploaded: u64,
    pub bytes_downloaded: u64,
    /// What went from one device to another without passing through sealjet's host memory.
    pub bytes_between_devices: u64,
    /// The part of the uploads and downloads that was moved only because the program may still hold a pointer to the words.
    pub coherence_bytes: u64,
    /// Bytes that left the device to make room.
    pub evicted_bytes: u64,
    /// Transparency checks that had to read a whole result.
    pub full_scans: u64,
    /// How often recorded calls were run.
    pub flushes: u64,
    /// How often the host asked a device for leading words, to check that a result is not transparent.
    pub waits: u64,
    /// As [`OperationStatistics::microseconds`], for reads of results that were not on the host yet.
    pub read_microseconds: u64,
    /// Calls that ran at once and were not recorded, because the process was near a limit on its memory.
    pub calls_near_memory_limit: u64,
    /// How often recording saved work, by the name of the shortcut.
    pub shortcuts: BTreeMap<String, u64>,
    pub table_bytes: u64,
    pub device_bytes: u64,
    pub peak_device_bytes: u64,
    /// The prepared keys, kept digits, snapshots and kept loads that the host has now.
    pub host_cache_bytes: u64,
    /// Why the GPU is not in use, if it was tried.
    pub device_unavailable: Option<String>,
    /// The devices that are in use, in the order of `SEALJET_DEVICE`.
    pub devices: Vec<DeviceStatistics>,
    pub operations: BTreeMap<String, OperationStatistics>,
    /// The definitions in which the SEAL tree differs from the official releases, each with the operations that this
    /// leaves to the tree's own code.
    pub changed_code: BTreeMap<String, Vec<String>>,
    /// Where the program lost time, and what would save it. The wording may change between releases.
    pub advice: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct OperationStatistics {
    /// The time that the program's threads spent in its calls, with all that they computed or waited for there. It is
    /// measured only while `SEALJET_STATS` is set.
    pub microseconds: u64,
    /// By backend.
    pub accelerated: BTreeMap<String, u64>,
    /// By reason.
    pub declined: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DeviceStatistics {
    pub name: String,
    pub has_failed: bool,
    /// A step is a call, or several that were fused.
    pub steps: u64,
    /// What the cost model makes of the steps.
    pub estimated_microseconds: u64,
    pub bytes_in_use: u64,
    #[serde(skip)]
    pub(crate) is_saturated: bool,
    #[serde(skip)]
    pub(crate) gpus_in_machine: usize,
}

pub fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

/// A label and a text for one entry of [`Statistics::changed_code`], in the words that the build uses.
pub fn describe_change((definition, operations): (&String, &Vec<String>)) -> (String, String) {
    let text = match operations.join(", ").as_str() {
        "" => format!("{definition}, which costs no operation"),
        list => format!("{definition}, which leaves to its own code: {list}"),
    };
    ("this tree changes".into(), text)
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
            let calls = accelerated.chain(declined).collect::<Vec<_>>().join(", ");
            writeln!(out, "  {name:<20} {calls}, in {:.1} ms", detail.microseconds as f64 / 1e3)?;
        }
        writeln!(out, "  {:<20} {:.1} ms", "reading results", self.read_microseconds as f64 / 1e3)?;
        let counts = [
            ("host transforms", &self.host_transforms),
            ("host polynomials", &self.host_polynomials),
            ("flushes", &self.flushes),
            ("waits", &self.waits),
        ];
        for (name, count) in counts.into_iter().chain(self.shortcuts.iter().map(|(name, count)| (name.as_str(), count)))
        {
            writeln!(out, "  {name:<20} {count}")?;
        }
        let amounts = [
            ("uploaded", self.bytes_uploaded),
            ("downloaded", self.bytes_downloaded),
            ("between devices", self.bytes_between_devices),
            ("evicted", self.evicted_bytes),
            ("tables", self.table_bytes),
            ("peak device memory", self.peak_device_bytes),
        ];
        for (name, bytes) in amounts {
            writeln!(out, "  {name:<20} {:.1} MiB", mebibytes(bytes))?;
        }
        for DeviceStatistics { name, has_failed, steps, estimated_microseconds, bytes_in_use, .. } in &self.devices {
            let (time, size) = (*estimated_microseconds as f64 / 1e3, mebibytes(*bytes_in_use));
            let (label, failure) = (format!("device {name}"), if *has_failed { ", failed" } else { "" });
            writeln!(out, "  {label:<20} {steps} steps, estimated at {time:.1} ms, {size:.1} MiB in use{failure}")?;
        }
        for (label, text) in self.changed_code.iter().map(describe_change) {
            writeln!(out, "  {label:<20} {text}")?;
        }
        self.advice.iter().try_for_each(|advice| writeln!(out, "advice: {advice}"))
    }
}
