//! Address space that is set aside while calls are recorded, for finishing them if a limit on memory comes afterwards.
//!
//! Its pages are untouched, so it takes no memory until then.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

/// Blocks are multiples of the largest page that Linux may have.
const GRANULE: usize = 64 << 10;
/// `malloc` cannot be served from the reserve, so this much is given back to the system for it, to hold tables.
const BYTES_FOR_MALLOC: usize = 16 << 20;

struct Reserve {
    /// In order of address. It has room for more, since it cannot count on growing when it is needed.
    free: Vec<Range<usize>>,
    for_malloc: Option<usize>,
}

static RESERVE: Mutex<Reserve> = Mutex::new(Reserve { free: Vec::new(), for_malloc: None });
static BYTES: AtomicUsize = AtomicUsize::new(0);

fn map(bytes: usize) -> Option<usize> {
    let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new anonymous mapping overlaps nothing.
    let pages = unsafe { libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, kind, -1, 0) };
    (pages != libc::MAP_FAILED).then(|| pages.expose_provenance())
}

impl Reserve {
    fn insert(&mut self, block: Range<usize>) {
        let index = self.free.partition_point(|free| free.start < block.start);
        self.free.insert(index, block);
        self.free.dedup_by(|next, free| {
            let is_adjacent = free.end == next.start;
            free.end = if is_adjacent { next.end } else { free.end };
            is_adjacent
        });
    }

    fn remove(&mut self, bytes: usize) -> Option<usize> {
        let free = self.free.iter_mut().find(|free| free.len() >= bytes)?;
        let start = free.start;
        free.start += bytes;
        self.free.retain(|free| !free.is_empty());
        Some(start)
    }
}

/// Lets the reserve grow to at least `bytes`, if the system allows.
#[inline]
pub fn cover(bytes: usize) {
    if bytes > BYTES.load(Relaxed) {
        grow(bytes);
    }
}

#[cold]
fn grow(bytes: usize) {
    let mut reserve = RESERVE.lock();
    let added = bytes.next_power_of_two().max(GRANULE).saturating_sub(BYTES.load(Relaxed));
    BYTES.fetch_add(added, Relaxed);
    reserve.free.reserve(256);
    reserve.for_malloc = reserve.for_malloc.or_else(|| map(BYTES_FOR_MALLOC));
    if let Some(start) = map(added) {
        reserve.insert(start..start + added);
    }
}

pub fn make_room_for_malloc() {
    if let Some(start) = RESERVE.lock().for_malloc.take() {
        // SAFETY: `cover` mapped these pages, and nothing has used them.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(start), BYTES_FOR_MALLOC) };
    }
}

/// Zeros that start on a page.
pub fn take(bytes: usize) -> Option<NonNull<u64>> {
    NonNull::new(std::ptr::with_exposed_provenance_mut(RESERVE.lock().remove(bytes.next_multiple_of(GRANULE))?))
}

/// # Safety
/// [`take`] gave `start` for `bytes`, and the block is not used again.
pub unsafe fn give_back(start: NonNull<u64>, bytes: usize) {
    let bytes = bytes.next_multiple_of(GRANULE);
    // SAFETY: by the contract above. The pages read as zeros afterwards, unless they are locked.
    unsafe {
        if libc::madvise(start.as_ptr().cast(), bytes, libc::MADV_DONTNEED) != 0 {
            start.cast::<u8>().write_bytes(0, bytes);
        }
    }
    RESERVE.lock().insert(start.addr().get()..start.addr().get() + bytes);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_that_come_back_in_any_order_are_one_again() {
        let mut reserve = Reserve { free: Vec::new(), for_malloc: None };
        reserve.insert(10..40);
        assert_eq!([10, 10, 10, 1].map(|bytes| reserve.remove(bytes)), [Some(10), Some(20), Some(30), None]);
        [30..40, 10..20].into_iter().for_each(|block| reserve.insert(block));
        assert_eq!(reserve.remove(20), None);
        reserve.insert(20..30);
        assert_eq!(reserve.remove(30), Some(10));
    }
}
