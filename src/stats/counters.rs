//! The counts, which every thread adds to.

use std::array::from_fn;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use strum::{EnumCount, VariantNames};

use super::advice::{Losses, advise};
use super::outcome::{BACKENDS, DEVICES, OUTCOMES, Outcome};
use super::report::{OperationStatistics, Statistics};
use super::shortcut::Shortcut;
use crate::operation::Operation;
use crate::settings::Policy;
use crate::system::tenancy::{OwnLine, SLOTS, slot_if_taken};

thread_local! {
    /// Why and when this thread's present call was declined.
    static DECLINED: Cell<Option<(Outcome, Instant)>> = const { Cell::new(None) };
}

/// A report that has arrived already is read within this time.
const NO_WAIT: Duration = Duration::from_micros(1);

/// A sum of times, in nanoseconds.
pub struct Stopwatch(AtomicU64);

impl Stopwatch {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    fn add(&self, time: Duration) {
        self.0.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    pub fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let value = work();
        self.add(start.elapsed());
        value
    }

    fn read(&self) -> Duration {
        Duration::from_nanos(self.0.load(Relaxed))
    }
}

/// The counts that every call adds to. Each thread's slot has its own, so that calls share no cache line.
struct PerThread {
    calls: [[AtomicU64; OUTCOMES.len()]; Operation::ALL.len()],
    shortcuts: [AtomicU64; Shortcut::COUNT],
}

pub struct Counters {
    per_thread: [OwnLine<PerThread>; SLOTS],
    /// An index into `OUTCOMES`, or past it.
    latest_backend: AtomicUsize,
    host_transforms: AtomicU64,
    host_polynomials: AtomicU64,
    bytes_uploaded: AtomicU64,
    bytes_downloaded: AtomicU64,
    coherence_bytes: AtomicU64,
    evicted_bytes: AtomicU64,
    full_scans: AtomicU64,
    flushes: AtomicU64,
    waits: AtomicU64,
    calls_near_memory_limit: AtomicU64,
    table_bytes: AtomicU64,
    device_bytes: AtomicU64,
    peak_device_bytes: AtomicU64,
    device_unavailable: Mutex<Option<String>>,
    /// Set once, by the bridge, to what the build found.
    pub changed_code: OnceCell<BTreeMap<String, Vec<String>>>,
    /// For the leading words of results, which the transparency check needs.
    waiting: Stopwatch,
    /// On the CPU, in calls that `auto` would have offered to the GPU had there been one.
    pub without_gpu: Stopwatch,
    coherence_time: Stopwatch,
    /// In SEAL's code, by the reason for declining.
    declined_time: [Stopwatch; OUTCOMES.len()],
}

pub static STATS: Counters = Counters {
    per_thread: [const {
        OwnLine(PerThread {
            calls: [const { [const { AtomicU64::new(0) }; _] }; _],
            shortcuts: [const { AtomicU64::new(0) }; _],
        })
    }; _],
    latest_backend: AtomicUsize::new(usize::MAX),
    host_transforms: AtomicU64::new(0),
    host_polynomials: AtomicU64::new(0),
    bytes_uploaded: AtomicU64::new(0),
    bytes_downloaded: AtomicU64::new(0),
    coherence_bytes: AtomicU64::new(0),
    evicted_bytes: AtomicU64::new(0),
    full_scans: AtomicU64::new(0),
    flushes: AtomicU64::new(0),
    waits: AtomicU64::new(0),
    calls_near_memory_limit: AtomicU64::new(0),
    table_bytes: AtomicU64::new(0),
    device_bytes: AtomicU64::new(0),
    peak_device_bytes: AtomicU64::new(0),
    device_unavailable: Mutex::new(None),
    changed_code: OnceCell::new(),
    waiting: Stopwatch::new(),
    without_gpu: Stopwatch::new(),
    coherence_time: Stopwatch::new(),
    declined_time: [const { Stopwatch::new() }; _],
};

impl Counters {
    /// Helpers count too, and must not take a slot from the program's threads.
    fn own(&self) -> &PerThread {
        &self.per_thread[slot_if_taken().unwrap_or(0)].0
    }

    fn total(&self, count: impl Fn(&PerThread) -> &AtomicU64) -> u64 {
        self.per_thread.iter().map(|counts| count(&counts.0).load(Relaxed)).sum()
    }

    pub fn count_call(&self, operation: Operation, outcome: Outcome) {
        let column = if outcome == Outcome::Host { Outcome::Cpu } else { outcome };
        self.own().calls[operation as usize][column as usize].fetch_add(1, Relaxed);
        if !outcome.is_accelerated() {
            DECLINED.set(Some((outcome, Instant::now())));
        } else if outcome != Outcome::Host && self.latest_backend.load(Relaxed) != outcome as usize {
            self.latest_backend.store(outcome as usize, Relaxed);
        }
    }

    /// Corrects the count of a recorded call, which has run on another backend than was expected.
    pub fn recount_call(&self, operation: Operation, expected: Outcome, outcome: Outcome) {
        // Any thread's count will do, and all may have been reset in between.
        let take_one = |counts: &PerThread| {
            let count = &counts.calls[operation as usize][expected as usize];
            count.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1)).is_ok()
        };
        if expected != outcome && self.per_thread.iter().any(|counts| take_one(&counts.0)) {
            self.count_call(operation, outcome);
        }
    }

    pub fn count_shortcut(&self, shortcut: Shortcut, times: usize) {
        if times > 0 {
            self.own().shortcuts[shortcut as usize].fetch_add(times as u64, Relaxed);
        }
    }

    pub fn count_call_near_memory_limit(&self) {
        self.calls_near_memory_limit.fetch_add(1, Relaxed);
    }

    pub fn count_flush(&self) {
        self.flushes.fetch_add(1, Relaxed);
    }

    /// Runs a wait for the leading words of results on a device.
    pub fn wait<T>(&self, wait: impl FnOnce() -> T) -> T {
        let (start, value) = (Instant::now(), wait());
        self.waits.fetch_add(1, Relaxed);
        self.waiting.add(start.elapsed().saturating_sub(NO_WAIT));
        value
    }

    /// SEAL's code has finished the call that this thread declined last.
    pub fn end_declined_call(&self) {
        if let Some((reason, start)) = DECLINED.take() {
            self.declined_time[reason as usize].add(start.elapsed());
        }
    }

    pub fn count_host_transform(&self) {
        self.host_transforms.fetch_add(1, Relaxed);
    }

    pub fn count_host_polynomial(&self) {
        self.host_polynomials.fetch_add(1, Relaxed);
    }

    pub fn count_upload(&self, bytes: usize) {
        self.bytes_uploaded.fetch_add(bytes as u64, Relaxed);
    }

    pub fn count_download(&self, bytes: usize) {
        self.bytes_downloaded.fetch_add(bytes as u64, Relaxed);
    }

    /// Runs a `transfer` that is needed only because the program holds a pointer.
    pub fn keeping_coherent<T>(&self, bytes: usize, transfer: impl FnOnce() -> T) -> T {
        self.coherence_bytes.fetch_add(bytes as u64, Relaxed);
        self.coherence_time.time(transfer)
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

    pub fn device_bytes(&self) -> u64 {
        self.device_bytes.load(Relaxed)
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
            &self.host_polynomials,
            &self.bytes_uploaded,
            &self.bytes_downloaded,
            &self.coherence_bytes,
            &self.evicted_bytes,
            &self.full_scans,
            &self.flushes,
            &self.waits,
            &self.calls_near_memory_limit,
        ];
        let times = [&self.waiting, &self.without_gpu, &self.coherence_time].into_iter().chain(&self.declined_time);
        self.per_thread
            .iter()
            .flat_map(|counts| counts.0.calls.iter().flatten().chain(&counts.0.shortcuts))
            .chain(totals)
            .chain(times.map(|time| &time.0))
            .for_each(|count| count.store(0, Relaxed));
        self.latest_backend.store(usize::MAX, Relaxed);
        self.peak_device_bytes.store(self.device_bytes.load(Relaxed), Relaxed);
    }

    pub fn read(&self, policy: Policy) -> Statistics {
        let calls: [[u64; OUTCOMES.len()]; Operation::ALL.len()] =
            from_fn(|operation| from_fn(|outcome| self.total(|counts| &counts.calls[operation][outcome])));
        let shortcuts: [u64; Shortcut::COUNT] = from_fn(|shortcut| self.total(|counts| &counts.shortcuts[shortcut]));
        let total = |outcomes: std::ops::Range<usize>| calls.iter().flat_map(|row| &row[outcomes.clone()]).sum();
        let named = |names: &[&str], counts: &[u64]| {
            names
                .iter()
                .zip(counts)
                .filter(|(_, count)| **count > 0)
                .map(|(&name, &count)| (name.into(), count))
                .collect()
        };
        let operations = Operation::ALL.iter().zip(&calls).filter(|(_, row)| row.iter().any(|&count| count > 0));
        let detail = |row: &[u64]| OperationStatistics {
            accelerated: named(&OUTCOMES[..BACKENDS], row),
            declined: named(&OUTCOMES[BACKENDS..], &row[BACKENDS..]),
        };
        let counts = Statistics {
            backend: OUTCOMES.get(self.latest_backend.load(Relaxed)).copied().unwrap_or(policy.backend.name()).into(),
            accelerated_calls: total(0..BACKENDS),
            device_calls: total(0..DEVICES),
            declined_calls: total(BACKENDS..OUTCOMES.len()),
            host_transforms: self.host_transforms.load(Relaxed),
            host_polynomials: self.host_polynomials.load(Relaxed),
            bytes_uploaded: self.bytes_uploaded.load(Relaxed),
            bytes_downloaded: self.bytes_downloaded.load(Relaxed),
            coherence_bytes: self.coherence_bytes.load(Relaxed),
            evicted_bytes: self.evicted_bytes.load(Relaxed),
            full_scans: self.full_scans.load(Relaxed),
            flushes: self.flushes.load(Relaxed),
            waits: self.waits.load(Relaxed),
            shortcuts: named(Shortcut::VARIANTS, &shortcuts),
            calls_near_memory_limit: self.calls_near_memory_limit.load(Relaxed),
            table_bytes: self.table_bytes.load(Relaxed),
            device_bytes: self.device_bytes.load(Relaxed),
            peak_device_bytes: self.peak_device_bytes.load(Relaxed),
            host_cache_bytes: 0,
            // A call that `exit` has interrupted may hold the lock for good.
            device_unavailable: self
                .device_unavailable
                .try_lock_for(Duration::from_secs(1))
                .and_then(|cause| cause.clone()),
            operations: operations.map(|(operation, row)| (operation.name().into(), detail(row))).collect(),
            changed_code: self.changed_code.get().cloned().unwrap_or_default(),
            advice: Vec::new(),
        };
        let losses = Losses {
            waiting: self.waiting.read(),
            without_gpu: self.without_gpu.read(),
            coherence: self.coherence_time.read(),
            declined: self.declined_time.each_ref().map(Stopwatch::read),
        };
        Statistics { advice: advise(&counts, &losses, policy), ..counts }
    }
}
