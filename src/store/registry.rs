//! The contents that are on a device, so that they can be taken off it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use slab::Slab;

use super::derived;
use super::sync::{Mutex, global};
use crate::backend::gpu::Device;
use crate::error::Result;
use crate::stats::STATS;

/// What the registry needs of a content.
pub trait Resident: Send + Sync {
    fn last_use(&self) -> &LastUse;
    /// Saves the words on the host, if no array there has them. Returns false if that fails, or would have to wait.
    fn try_spill(self: Arc<Self>) -> bool;
    /// Takes the words off `device`, unless an operation is using them. Returns the bytes that this frees.
    fn evict_from(self: Arc<Self>, device: &Device) -> Result<usize>;
}

global!(ENTRIES: Mutex<Slab<Weak<dyn Resident>>> = Mutex::new(Slab::new()));

/// Stands in for the time. It counts registrations, of which every call on a device makes one for its result.
static CLOCK: AtomicU64 = AtomicU64::new(0);

/// How long the content that was last uploaded again had gone unused. One with no history is expected back as soon.
static TYPICAL_GAP: AtomicU64 = AtomicU64::new(0);

/// When a content was last used. Noting that takes no lock, since it happens for every operand of every call.
#[derive(Default)]
pub struct LastUse {
    /// Zero if it has never been on a device.
    time: AtomicU64,
    /// The longest of its recent times between uses.
    gap: AtomicU64,
}

impl LastUse {
    pub fn note(&self) {
        let (now, before) = (CLOCK.load(Ordering::Relaxed), self.time.load(Ordering::Relaxed));
        if now > before {
            let gap = self.gap.load(Ordering::Relaxed);
            self.gap.store(if before == 0 { 0 } else { (now - before).max(gap - gap / 8) }, Ordering::Relaxed);
            self.time.store(now, Ordering::Relaxed);
        }
    }

    pub fn note_upload(&self) {
        let before = self.time.load(Ordering::Relaxed);
        if before > 0 {
            TYPICAL_GAP.store(CLOCK.load(Ordering::Relaxed).saturating_sub(before), Ordering::Relaxed);
        }
    }

    /// The lowest rank is evicted first: the contents that are long overdue, oldest first, and then those that are
    /// expected back last. Evicting the oldest alone would, in a scan that does not fit, take what is needed next.
    fn rank(&self, now: u64, typical_gap: u64) -> (bool, u64) {
        let (time, gap) = (self.time.load(Ordering::Relaxed), self.gap.load(Ordering::Relaxed));
        // One that has missed its own short gap, such as that from its upload to its use, may still come with the others.
        let expected = [gap, typical_gap].into_iter().find(|gap| now <= time + 2 * gap);
        expected.map_or((false, time), |gap| (true, u64::MAX - (time + gap)))
    }
}

/// Keeps a content in the registry until it is dropped.
pub struct Registration(usize);

impl Registration {
    pub fn new(content: &Arc<impl Resident + 'static>) -> Self {
        CLOCK.fetch_add(1, Ordering::Relaxed);
        content.last_use().note();
        Self(ENTRIES.lock().insert(Arc::downgrade(content) as Weak<dyn Resident>))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        ENTRIES.lock().remove(self.0);
    }
}

fn coldest_first() -> impl Iterator<Item = Arc<dyn Resident>> {
    let (now, typical_gap) = (CLOCK.load(Ordering::Relaxed), TYPICAL_GAP.load(Ordering::Relaxed));
    let mut contents: Vec<_> = ENTRIES.lock().iter().map(|(_, content)| content.clone()).collect();
    // Each is held only for a moment, so that its memory is not kept from a thread that lets go of it.
    contents.sort_by_cached_key(|content| content.upgrade().map(|content| content.last_use().rank(now, typical_gap)));
    contents.into_iter().filter_map(|content| content.upgrade())
}

/// Takes the derived forms off `device`, and then the contents that will be missed least, until `wanted` bytes are free.
/// Returns the bytes freed.
pub fn evict(device: &Device, wanted: usize) -> Result<usize> {
    let (mut contents, mut freed) = (coldest_first(), if wanted > 0 { derived::drop_all(Some(device)) } else { 0 });
    while freed < wanted
        && let Some(content) = contents.next()
    {
        freed += content.evict_from(device)?;
    }
    STATS.count_eviction(freed);
    Ok(freed)
}

/// The evictions between one call's attempts. They are bounded, and so the attempts are too.
pub struct Evictions<'a> {
    device: &'a Device,
    freed: usize,
}

impl<'a> Evictions<'a> {
    pub fn new(device: &'a Device) -> Self {
        Self { device, freed: 0 }
    }

    /// Returns whether another attempt may fit. A call that has emptied the device twice over is only making room for
    /// other threads.
    pub fn make_room(&mut self, wanted: usize) -> Result<bool> {
        let freed = if self.freed / 2 < self.device.room() { evict(self.device, wanted)? } else { 0 };
        self.freed += freed;
        Ok(freed > 0)
    }
}

/// Saves on the host all words that only a device has.
/// Each item tries to save one content and returns whether it has, so that the caller can spread them over threads.
pub fn spills() -> impl Iterator<Item = impl FnOnce() -> bool + Send> {
    coldest_first().map(|content| move || content.try_spill())
}
