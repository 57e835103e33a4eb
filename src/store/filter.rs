//! A Bloom filter of keyed hashes. It keeps no word of what it is shown, and its memory is bounded.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::system::memory;

/// A hash sets one bit in each word of a block.
const BLOCK_WORDS: usize = 8;

pub struct Filter {
    hasher: RandomState,
    /// Empty if there was no memory for them. Everything then matches.
    words: Vec<AtomicU64>,
}

impl Filter {
    /// `blocks`, of 64 bytes each, is a power of two up to 2^17.
    pub fn new(blocks: usize) -> Self {
        Self { hasher: RandomState::new(), words: memory::try_zeroed(blocks * BLOCK_WORDS).unwrap_or_default() }
    }

    /// The words that a sample has its bits in, with those bits.
    fn places(&self, sample: &[u64]) -> impl Iterator<Item = (&AtomicU64, u64)> {
        let hash = self.hasher.hash_one(sample);
        let start = ((hash >> 47) as usize * BLOCK_WORDS) & self.words.len().saturating_sub(1);
        let block = self.words.get(start..start + BLOCK_WORDS).unwrap_or_default();
        block.iter().zip((0..BLOCK_WORDS).map(move |word| 1 << (hash >> (6 * word) & 63)))
    }

    /// Zeros say nothing of where they come from, and so are left out.
    #[inline(never)] // The constant-time check excuses the decision by this name.
    pub fn insert_sample(&self, sample: &[u64]) {
        if sample.iter().any(|&word| word != 0) {
            self.places(sample).for_each(|(word, bit)| _ = word.fetch_or(bit, Relaxed));
        }
    }

    #[inline(never)] // The constant-time check excuses the decision by this name.
    pub fn has_sample(&self, sample: &[u64]) -> bool {
        // The barrier keeps the early return a branch, so that the answer carries no data flow from the sample.
        for (word, bit) in self.places(sample) {
            if word.load(Relaxed) & bit == 0 {
                return std::hint::black_box(false);
            }
        }
        true
    }

    pub fn clear(&self) {
        self.words.iter().for_each(|word| word.store(0, Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_without_memory_matches_everything() {
        assert!(Filter::new(0).has_sample(&[1]) && !Filter::new(1).has_sample(&[1]));
    }
}
