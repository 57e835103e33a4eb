//! The contents that are on a device, so that they can be taken off it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use slab::Slab;

use super::content::Content;
use crate::backend::gpu::Device;
use crate::error::Result;
use crate::stats::STATS;

struct Entry {
    content: Weak<Content>,
    last_use: u64,
}

static ENTRIES: Mutex<Slab<Entry>> = Mutex::new(Slab::new());
static USES: AtomicU64 = AtomicU64::new(0);

pub struct Registration(usize);

impl Registration {
    pub fn new(content: &Arc<Content>) -> Self {
        Self(ENTRIES.lock().insert(Entry { content: Arc::downgrade(content), last_use: next_use() }))
    }

    pub fn note_use(&self) {
        ENTRIES.lock()[self.0].last_use = next_use();
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        ENTRIES.lock().remove(self.0);
    }
}

fn next_use() -> u64 {
    USES.fetch_add(1, Ordering::Relaxed)
}

fn coldest_first() -> impl Iterator<Item = Arc<Content>> {
    let mut entries: Vec<_> = ENTRIES.lock().iter().map(|(_, entry)| (entry.last_use, entry.content.clone())).collect();
    entries.sort_unstable_by_key(|&(last_use, _)| last_use);
    entries.into_iter().filter_map(|(_, content)| content.upgrade())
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
