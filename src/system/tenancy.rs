//! A small number for each thread, by which it has a share of the gate, a tape and a pair of streams to itself.
//!
//! A pair's first use takes milliseconds, for its page-locked memory, and a shared pair runs its threads one after
//! another. So a thread takes the lowest slot that no live thread has, and gives it up when it exits.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

/// Further threads share.
pub const SLOTS: usize = u32::BITS as usize;

/// One slot's part of something that all threads have. No two share a cache line.
#[repr(align(128))]
pub struct OwnLine<T>(pub T);

/// A bit for each slot that a live thread has taken. It only spreads threads out: exclusion comes from each part's lock.
struct Tenancies(AtomicU32);

static TENANCIES: Tenancies = Tenancies(AtomicU32::new(0));

struct Tenancy<'a> {
    tenancies: &'a Tenancies,
    slot: usize,
}

impl Tenancies {
    fn take(&self) -> Option<Tenancy<'_>> {
        let before = self.0.fetch_update(Relaxed, Relaxed, |taken| Some(taken | taken.checked_add(1)?)).ok()?;
        Some(Tenancy { tenancies: self, slot: before.trailing_ones() as usize })
    }
}

impl Drop for Tenancy<'_> {
    fn drop(&mut self) {
        self.tenancies.0.fetch_and(!(1 << self.slot), Relaxed);
    }
}

// It has no destructor, so the destructors of other thread-local and static objects can still read it.
thread_local!(static SLOT: Cell<Option<usize>> = const { Cell::new(None) });

#[inline]
pub fn slot_if_taken() -> Option<usize> {
    SLOT.get()
}

#[inline]
pub fn slot_of_this_thread() -> usize {
    SLOT.get().unwrap_or_else(take_slot)
}

#[cold]
fn take_slot() -> usize {
    static SHARERS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static TENANCY: Option<Tenancy<'static>> = TENANCIES.take());
    let own = TENANCY.try_with(|tenancy| tenancy.as_ref().map(|tenancy| tenancy.slot)).ok().flatten();
    let slot = own.unwrap_or_else(|| SHARERS.fetch_add(1, Relaxed) % SLOTS);
    SLOT.set(Some(slot));
    slot
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_free_slot_is_taken_until_none_is_left() {
        let tenancies = Tenancies(AtomicU32::new(0));
        let mut all = Vec::from_iter(std::iter::from_fn(|| tenancies.take()));
        assert!(all.iter().map(|tenancy| tenancy.slot).eq(0..SLOTS));
        all.retain(|tenancy| ![5, 31].contains(&tenancy.slot));
        let again = [tenancies.take(), tenancies.take(), tenancies.take()];
        assert_eq!(again.map(|tenancy| Some(tenancy?.slot)), [Some(5), Some(31), None]);
    }
}
