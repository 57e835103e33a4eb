//! Knows a rounded result again after the program has saved and loaded it, which loses its shadow.
//!
//! A false match only makes calls wait. Until the process has saved such a result, a question costs one load.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use once_cell::sync::OnceCell;

use super::filter::Filter;
use super::mirror::Host;

/// At least so many of the latest saves are known. Older ones are forgotten, so that a server's filters never fill up.
const GENERATION: usize = 1 << 16;
/// 512 KiB, in which about one other ciphertext in a million is taken for a result.
const BLOCKS: usize = GENERATION / 8;

static SAVED: OnceCell<Saved> = OnceCell::new();

/// One filter is being filled, one has the generation before, and the third is cleared for the next.
struct Saved {
    filters: [Filter; 3],
    count: AtomicUsize,
}

impl Saved {
    fn new() -> Self {
        Self { filters: [(); 3].map(|()| Filter::new(BLOCKS)), count: AtomicUsize::new(0) }
    }

    fn insert(&self, sample: &[u64]) {
        let number = self.count.fetch_add(1, Relaxed);
        let generation = number / GENERATION;
        if number.is_multiple_of(GENERATION) && generation >= 2 {
            self.filters[(generation + 1) % 3].clear();
        }
        self.filters[generation % 3].insert_sample(sample);
    }

    fn has(&self, sample: &[u64]) -> bool {
        self.filters.iter().any(|filter| filter.has_sample(sample))
    }
}

/// The words by which a ciphertext of `len` words is known.
pub(super) fn sampled_places(len: usize) -> [usize; 2] {
    [0, len.saturating_sub(1)]
}

fn sample(words: &[u64]) -> [u64; 2] {
    sampled_places(words.len()).map(|place| words.get(place).copied().unwrap_or(0))
}

pub(super) fn contains(words: &[u64]) -> bool {
    SAVED.get().is_some_and(|saved| saved.has(&sample(words)))
}

/// The ciphertext is not stale.
pub fn note_saved(ciphertext: &dyn Host) {
    if ciphertext.mirror().is_rounded() {
        SAVED.get_or_init(Saved::new).insert(&sample(ciphertext.words()));
    }
}

/// The ciphertext is not stale.
pub fn note_loaded(ciphertext: &dyn Host) {
    if contains(ciphertext.words()) {
        ciphertext.mirror().set_rounded(true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_saves_are_known_and_few_others_ever_are() {
        let (saved, count) = (Saved::new(), 10 * GENERATION as u64 + 1);
        (1..=count).for_each(|number| saved.insert(&[number]));
        assert!((count - GENERATION as u64..=count).all(|number| saved.has(&[number])));
        assert!((1..=100_000).filter(|&number| saved.has(&[number])).count() < 10);
    }
}
