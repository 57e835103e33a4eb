//! How much idle memory the pool may keep.
//!
//! Freeing a block waits for the device, and getting it back takes as long as a key switch. So a program that keeps asking
//! for what the pool has just given back is allowed that much more.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const LEAST_BYTES: usize = 1 << 30;
const MOST_BYTES: usize = 3 << 30;

#[derive(Default)]
pub struct Allowance {
    /// What went back to the driver for exceeding the allowance, and has not been allocated again.
    trimmed: AtomicUsize,
    regained: AtomicUsize,
}

impl Allowance {
    pub fn bytes(&self) -> usize {
        (LEAST_BYTES + self.regained.load(Relaxed)).min(MOST_BYTES)
    }

    pub fn note_trimmed(&self, bytes: usize) {
        self.trimmed.fetch_add(bytes, Relaxed);
    }

    pub fn note_allocated(&self, bytes: usize) {
        let trimmed = self.trimmed.fetch_update(Relaxed, Relaxed, |trimmed| Some(trimmed.saturating_sub(bytes)));
        self.regained.fetch_add(trimmed.unwrap_or(0).min(bytes), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_grows_only_by_what_was_trimmed_and_then_needed_again() {
        let allowance = Allowance::default();
        allowance.note_allocated(500);
        allowance.note_trimmed(100);
        assert_eq!(allowance.bytes(), LEAST_BYTES);
        [70, 70].into_iter().for_each(|bytes| allowance.note_allocated(bytes));
        assert_eq!(allowance.bytes(), LEAST_BYTES + 100);
        allowance.note_trimmed(MOST_BYTES);
        allowance.note_allocated(MOST_BYTES);
        assert_eq!(allowance.bytes(), MOST_BYTES);
    }
}
