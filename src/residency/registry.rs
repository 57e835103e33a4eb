//! The contents that are on a device, so that they can be taken off it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use slab::Slab;

use super::content::Content;
use super::sync::{Mutex, global};
use crate::backend::gpu::Device;
use crate::error::Result;
use crate::stats::STATS;

global!(ENTRIES: Mutex<Slab<Weak<Content>>> = Mutex::new(Slab::new()));

/// Counts registrations, of which every call makes one for its result.
static CLOCK: AtomicU64 = AtomicU64::new(0);

/// When a content was last used. Noting that takes no lock, since it happens for every operand of every call.
#[derive(Default)]
pub struct LastUse(AtomicU64);

impl LastUse {
    pub fn note(&self) {
        self.0.store(CLOCK.load(Ordering::Relaxed), Ordering::Relaxed);
    }
}

pub struct Registration(usize);

impl Registration {
    pub fn new(content: &Arc<Content>) -> Self {
        CLOCK.fetch_add(1, Ordering::Relaxed);
        content.last_use.note();
        Self(ENTRIES.lock().insert(Arc::downgrade(content)))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        ENTRIES.lock().remove(self.0);
    }
}

fn coldest_first() -> impl Iterator<Item = Arc<Content>> {
    let mut contents: Vec<_> = ENTRIES.lock().iter().map(|(_, content)| content.clone()).collect();
    // Each is held only for a moment, so that its memory is not kept from a thread that lets go of it.
    contents.sort_by_cached_key(|content| content.upgrade().map(|content| content.last_use.0.load(Ordering::Relaxed)));
    contents.into_iter().filter_map(|content| content.upgrade())
}

/// Takes the least recently used contents off `device`, until `wanted` bytes are free. Returns the bytes freed.
pub fn evict(device: &Device, wanted: usize) -> Result<usize> {
    let (mut contents, mut freed) = (coldest_first(), 0);
    while freed < wanted
        && let Some(content) = contents.next()
    {
        freed += content.evict_from(device)?;
    }
    STATS.count_eviction(freed);
    Ok(freed)
}

/// Saves on the host all words that only a device has. Any that cannot be saved fail when they are next read.
pub fn spill_all() {
    coldest_first().for_each(|content| drop(content.spill()));
}
