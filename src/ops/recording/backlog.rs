//! What a thread has recorded since it last ran everything. This bounds the pending work, and finds work to batch.
//!
//! The graph hangs on the values, not on a backlog, so any thread can finish any value.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::backend::gpu::Device;
use crate::ops::route;
use crate::residency::{Audit, Content};
use crate::runtime::{DeviceState, Setup};
use crate::settings::BackendChoice;
use crate::system::tenancy::{OwnLine, SLOTS, slot_of_this_thread};

/// Values that have gone are looked for among so many of the latest, whose memory is then quick to reuse.
const LATEST: usize = 8;

/// When a backlog is full.
#[derive(Clone, Copy)]
pub struct Limits {
    values: usize,
    /// The memory that pending values keep alive, or will need at once when they are computed.
    bytes: usize,
}

impl Limits {
    /// A device idles while the host records, and the host is quickest while the graph stays in its cache. The CPU gains
    /// more from long batches, whose sums share operands. A device has memory for the many terms of a sum of key switches.
    pub fn of(is_for_device: bool, device_cap: Option<usize>) -> Self {
        let (values, bytes) = if is_for_device { (1024, 512 << 20) } else { (4096, 256 << 20) };
        Self { values, bytes: device_cap.map_or(bytes, |cap| bytes.min(cap / 8)) }
    }
}

static BACKLOGS: [OwnLine<Backlog>; SLOTS] = [const { OwnLine(Backlog::new()) }; _];

pub struct Backlog {
    entries: Mutex<Entries>,
    /// The checks that its flushes have put off until a device has the results.
    audits: Mutex<Vec<Arc<dyn Audit>>>,
    /// These two follow `entries`, and are read without its lock.
    is_empty: AtomicBool,
    is_full: AtomicBool,
    was_on_device: AtomicBool,
}

#[derive(Default)]
struct Entries {
    /// In the order of recording. Some have been computed or dropped since.
    values: Vec<Weak<Content>>,
    calls: usize,
    bytes: usize,
}

impl Backlog {
    const fn new() -> Self {
        Self {
            entries: Mutex::new(Entries { values: Vec::new(), calls: 0, bytes: 0 }),
            audits: Mutex::new(Vec::new()),
            is_empty: AtomicBool::new(true),
            is_full: AtomicBool::new(false),
            was_on_device: AtomicBool::new(false),
        }
    }

    pub fn own() -> &'static Self {
        &BACKLOGS[slot_of_this_thread()].0
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        BACKLOGS.iter().map(|backlog| &backlog.0)
    }

    /// Returns the bytes that all its calls count for.
    pub fn push(&self, content: &Arc<Content>, bytes: usize, limits: Limits) -> usize {
        let entries = &mut *self.entries.lock();
        if entries.calls.is_multiple_of(LATEST) {
            let latest = entries.values.len().saturating_sub(2 * LATEST)..;
            entries.values.extract_if(latest, |value| value.strong_count() == 0).for_each(drop);
        }
        entries.values.push(Arc::downgrade(content));
        (entries.calls, entries.bytes) = (entries.calls + 1, entries.bytes + bytes);
        self.is_empty.store(false, Relaxed);
        self.is_full.store(entries.calls >= limits.values || entries.bytes > limits.bytes, Relaxed);
        entries.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.is_empty.load(Relaxed)
    }

    /// Whether it has to be flushed before it takes another call.
    pub fn is_full(&self) -> bool {
        self.is_full.load(Relaxed)
    }

    pub fn take(&self) -> Vec<Weak<Content>> {
        let mut entries = self.entries.lock();
        self.is_empty.store(true, Relaxed);
        self.is_full.store(false, Relaxed);
        std::mem::take(&mut *entries).values
    }

    /// After a flush that failed.
    pub fn put_back(&self, values: Vec<Weak<Content>>) {
        self.entries.lock().values.splice(..0, values);
    }

    pub fn put_off(&self, audit: Arc<dyn Audit>) {
        self.audits.lock().push(audit);
    }

    pub fn take_audits(&self) -> Vec<Arc<dyn Audit>> {
        std::mem::take(&mut self.audits.lock())
    }

    pub fn note_route(&self, is_on_device: bool) {
        self.was_on_device.store(is_on_device, Relaxed);
    }
}

/// Where this thread's next call is likely to run. For `auto`, that is where its last flush did.
pub fn expected_device(setup: &Setup) -> Option<&'static Device> {
    match (setup.policy.backend, setup.device) {
        (BackendChoice::Auto, DeviceState::Ready(device)) => {
            Some(device).filter(|device| device.is_usable() && Backlog::own().was_on_device.load(Relaxed))
        }
        _ => route::named_device(setup),
    }
}
