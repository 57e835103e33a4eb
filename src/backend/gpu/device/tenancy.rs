//! Which lane a thread works in.
//!
//! A lane's first use takes milliseconds, for its pinned memory, and a shared lane runs its threads one after another.
//! So a thread takes the lowest lane that no live thread has, and gives it up when it exits.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use super::LANES;

const _: () = assert!(LANES == u32::BITS as usize);

/// One bit for each lane. This is only advice, since a lane has a lock of its own.
struct Tenancies(AtomicU32);

static TENANCIES: Tenancies = Tenancies(AtomicU32::new(0));

struct Tenancy<'a> {
    tenancies: &'a Tenancies,
    lane: usize,
}

impl Tenancies {
    fn take(&self) -> Option<Tenancy<'_>> {
        let before = self.0.fetch_update(Relaxed, Relaxed, |taken| Some(taken | taken.checked_add(1)?)).ok()?;
        Some(Tenancy { tenancies: self, lane: before.trailing_ones() as usize })
    }
}

impl Drop for Tenancy<'_> {
    fn drop(&mut self) {
        self.tenancies.0.fetch_and(!(1 << self.lane), Relaxed);
    }
}

pub fn lane_of_this_thread() -> usize {
    static SHARERS: AtomicUsize = AtomicUsize::new(0);
    thread_local! {
        static TENANCY: Option<Tenancy<'static>> = TENANCIES.take();
        // It has no destructor, so the destructors of other thread-local and static objects can still read it.
        static LANE: Cell<usize> = const { Cell::new(usize::MAX) };
    }
    if LANE.get() == usize::MAX {
        let own = TENANCY.try_with(|tenancy| tenancy.as_ref().map(|tenancy| tenancy.lane)).ok().flatten();
        LANE.set(own.unwrap_or_else(|| SHARERS.fetch_add(1, Relaxed) % LANES));
    }
    LANE.get()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_free_lane_is_taken_until_none_is_left() {
        let tenancies = Tenancies(AtomicU32::new(0));
        let mut all = Vec::from_iter(std::iter::from_fn(|| tenancies.take()));
        assert!(all.iter().map(|tenancy| tenancy.lane).eq(0..LANES));
        all.retain(|tenancy| ![5, 31].contains(&tenancy.lane));
        let again = [tenancies.take(), tenancies.take(), tenancies.take()];
        assert_eq!(again.map(|tenancy| Some(tenancy?.lane)), [Some(5), Some(31), None]);
    }
}
