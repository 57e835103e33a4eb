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
use super::pointer_takers;
use super::report::{DeviceStatistics, OperationStatistics, Statistics};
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
/// What a wait or a transfer takes beyond this, and beyond its bytes, is the device's work. No remedy would save that.
const ROUND_TRIP: Duration = Duration::from_micros(8);
const BYTES_PER_NANOSECOND: usize = 16;

/// Why a pointer makes words cross the bus.
#[derive(Clone, Copy, EnumCount)]
pub enum Coherence {
    /// The program might use the pointer again, which `SEALJET_POINTERS=transient` would rule out.
    Held,
    /// Pointers and calls take turns on the array.
    Turns,
}

/// A sum of times, in nanoseconds.
struct Stopwatch(AtomicU64);

impl Stopwatch {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    fn add(&self, time: Duration) {
        self.0.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    /// Adds the time of `work`, but no more than `most`.
    fn time<T>(&self, most: Duration, work: impl FnOnce() -> T) -> T {
        let (start, value) = (Instant::now(), work());
        self.add(start.elapsed().min(most));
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
    /// In each operation's calls, and in reading their results.
    in_calls: [Stopwatch; Operation::ALL.len()],
    in_reads: Stopwatch,
    /// For the leading words of results, which the transparency check needs.
    waiting: Stopwatch,
    in_transfers: [Stopwatch; Coherence::COUNT],
    /// In SEAL's code, by the reason for declining.
    declined: [Stopwatch; OUTCOMES.len()],
}

impl PerThread {
    fn stopwatches(&self) -> impl Iterator<Item = &Stopwatch> {
        self.in_calls.iter().chain([&self.in_reads, &self.waiting]).chain(&self.in_transfers).chain(&self.declined)
    }
}

pub struct Counters {
    per_thread: [OwnLine<PerThread>; SLOTS],
    /// An index into `OUTCOMES`, or past it.
    latest_backend: AtomicUsize,
    host_transforms: AtomicU64,
    host_polynomials: AtomicU64,
    bytes_uploaded: AtomicU64,
    bytes_downloaded: AtomicU64,
    bytes_between_devices: AtomicU64,
    coherence_bytes: [AtomicU64; Coherence::COUNT],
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
}

pub static STATS: Counters = Counters {
    per_thread: [const {
        OwnLine(PerThread {
            calls: [const { [const { AtomicU64::new(0) }; _] }; _],
            shortcuts: [const { AtomicU64::new(0) }; _],
            in_calls: [const { Stopwatch::new() }; _],
            in_reads: Stopwatch::new(),
            waiting: Stopwatch::new(),
            in_transfers: [const { Stopwatch::new() }; _],
            declined: [const { Stopwatch::new() }; _],
        })
    }; _],
    latest_backend: AtomicUsize::new(usize::MAX),
    host_transforms: AtomicU64::new(0),
    host_polynomials: AtomicU64::new(0),
    bytes_uploaded: AtomicU64::new(0),
    bytes_downloaded: AtomicU64::new(0),
    bytes_between_devices: AtomicU64::new(0),
    coherence_bytes: [const { AtomicU64::new(0) }; _],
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
};

impl Counters {
    /// Helpers count too, and must not take a slot from the program's threads.
    fn own(&self) -> &PerThread {
        &self.per_thread[slot_if_taken().unwrap_or(0)].0
    }

    fn total(&self, count: impl Fn(&PerThread) -> &AtomicU64) -> u64 {
        self.per_thread.iter().map(|counts| count(&counts.0).load(Relaxed)).sum()
    }

    /// Threads lose their time side by side, so a program gains only what the one that has lost most does.
    fn longest(&self, stopwatch: impl Fn(&PerThread) -> &Stopwatch) -> Duration {
        self.per_thread.iter().map(|counts| stopwatch(&counts.0).read()).max().unwrap_or_default()
    }

    /// Runs a call of `operation`, or for `None` the read of a result.
    #[inline]
    pub fn timing<T>(&self, policy: &Policy, operation: Option<Operation>, work: impl FnOnce() -> T) -> T {
        let (start, value) = (policy.is_profiled.then(Instant::now), work());
        if let Some(start) = start {
            let own = self.own();
            operation.map_or(&own.in_reads, |operation| &own.in_calls[operation as usize]).add(start.elapsed());
        }
        value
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
        self.own().waiting.add(start.elapsed().saturating_sub(NO_WAIT).min(ROUND_TRIP));
        value
    }

    /// SEAL's code has finished the call that this thread declined last.
    pub fn end_declined_call(&self) {
        if let Some((reason, start)) = DECLINED.take() {
            self.own().declined[reason as usize].add(start.elapsed());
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

    pub fn count_peer_copy(&self, bytes: usize) {
        self.bytes_between_devices.fetch_add(bytes as u64, Relaxed);
    }

    /// Runs a `transfer` that is needed only because the program holds a pointer.
    pub fn keeping_coherent<T>(&self, why: Coherence, bytes: usize, transfer: impl FnOnce() -> T) -> T {
        self.coherence_bytes[why as usize].fetch_add(bytes as u64, Relaxed);
        let most = ROUND_TRIP + Duration::from_nanos((bytes / BYTES_PER_NANOSECOND) as u64);
        self.own().in_transfers[why as usize].time(most, transfer)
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
            &self.bytes_between_devices,
            &self.evicted_bytes,
            &self.full_scans,
            &self.flushes,
            &self.waits,
            &self.calls_near_memory_limit,
        ];
        let times = self.per_thread.iter().flat_map(|counts| counts.0.stopwatches());
        self.per_thread
            .iter()
            .flat_map(|counts| counts.0.calls.iter().flatten().chain(&counts.0.shortcuts))
            .chain(totals)
            .chain(&self.coherence_bytes)
            .chain(times.map(|time| &time.0))
            .for_each(|count| count.store(0, Relaxed));
        self.latest_backend.store(usize::MAX, Relaxed);
        pointer_takers::reset();
        self.peak_device_bytes.store(self.device_bytes.load(Relaxed), Relaxed);
    }

    pub fn read(&self, policy: Policy, devices: Vec<DeviceStatistics>) -> Statistics {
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
        let detail = |operation: Operation, row: &[u64]| OperationStatistics {
            microseconds: self.total(|counts| &counts.in_calls[operation as usize].0) / 1000,
            accelerated: named(&OUTCOMES[..BACKENDS], row),
            declined: named(&OUTCOMES[BACKENDS..], &row[BACKENDS..]),
        };
        let coherence_bytes = self.coherence_bytes.each_ref().map(|bytes| bytes.load(Relaxed));
        let counts = Statistics {
            backend: OUTCOMES.get(self.latest_backend.load(Relaxed)).copied().unwrap_or(policy.backend.name()).into(),
            accelerated_calls: total(0..BACKENDS),
            device_calls: total(0..DEVICES),
            declined_calls: total(BACKENDS..OUTCOMES.len()),
            host_transforms: self.host_transforms.load(Relaxed),
            host_polynomials: self.host_polynomials.load(Relaxed),
            bytes_uploaded: self.bytes_uploaded.load(Relaxed),
            bytes_downloaded: self.bytes_downloaded.load(Relaxed),
            bytes_between_devices: self.bytes_between_devices.load(Relaxed),
            devices,
            coherence_bytes: coherence_bytes.iter().sum(),
            evicted_bytes: self.evicted_bytes.load(Relaxed),
            full_scans: self.full_scans.load(Relaxed),
            flushes: self.flushes.load(Relaxed),
            waits: self.waits.load(Relaxed),
            read_microseconds: self.total(|counts| &counts.in_reads.0) / 1000,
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
            operations: operations.map(|(operation, row)| (operation.name().into(), detail(*operation, row))).collect(),
            changed_code: self.changed_code.get().cloned().unwrap_or_default(),
            advice: Vec::new(),
        };
        let losses = Losses {
            waiting: self.longest(|counts| &counts.waiting),
            coherence: from_fn(|why| (self.longest(|counts| &counts.in_transfers[why]), coherence_bytes[why])),
            pointer_takers: if counts.coherence_bytes > 0 { pointer_takers::names() } else { Vec::new() },
            declined: from_fn(|reason| self.longest(|counts| &counts.declined[reason])),
        };
        Statistics { advice: advise(&counts, &losses, policy), ..counts }
    }
}
