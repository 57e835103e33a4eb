//! Knows a CKKS decryption again after the program has decoded, saved or copied it, which loses its array's mark.
//!
//! Keyed hashes of each decryption go into a Bloom filter, so no word of it is kept and memory stays bounded. A false
//! match only keeps a call on the host. Until the process has decrypted there is no filter, and a question costs one load.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::sync::OnceCell;

use crate::backend::SlotValues;
use crate::store::Host;
use crate::system::memory;

/// So many leading words or values stand for all. They survive a dropped prime and a shortened vector.
const LEADING: usize = 8;
/// A hash sets one bit in each word of a block.
const BLOCK_WORDS: usize = 8;
/// 8 MiB. After a million decryptions, fewer than one other plaintext in a thousand is taken for one.
const BLOCKS: usize = 1 << 17;

static FILTER: OnceCell<Filter> = OnceCell::new();

struct Filter {
    hasher: RandomState,
    /// Empty if there was no memory for them. Everything then matches.
    words: Vec<AtomicU64>,
}

impl Filter {
    fn new(blocks: usize) -> Self {
        Self { hasher: RandomState::new(), words: memory::try_zeroed(blocks * BLOCK_WORDS).unwrap_or_default() }
    }

    /// The words that a sample has its bits in, with those bits.
    fn places(&self, sample: &[u64]) -> impl Iterator<Item = (&AtomicU64, u64)> {
        let hash = self.hasher.hash_one(sample);
        let start = (hash >> 47) as usize % BLOCKS * BLOCK_WORDS;
        let block = self.words.get(start..start + BLOCK_WORDS).unwrap_or_default();
        block.iter().zip((0..BLOCK_WORDS).map(move |word| 1 << (hash >> (6 * word) & 63)))
    }

    /// Zeros hold no noise, and other plaintexts are often zeros too.
    #[inline(never)] // The constant-time check excuses the decision by this name.
    fn insert_sample(&self, sample: &[u64]) {
        if sample.iter().any(|&word| word != 0) {
            self.places(sample).for_each(|(word, bit)| _ = word.fetch_or(bit, Relaxed));
        }
    }

    #[inline(never)] // The constant-time check excuses the decision by this name.
    fn has_sample(&self, sample: &[u64]) -> bool {
        // The barrier keeps the early return a branch, so that the answer carries no data flow from the sample.
        for (word, bit) in self.places(sample) {
            if word.load(Relaxed) & bit == 0 {
                return std::hint::black_box(false);
            }
        }
        true
    }
}

fn leading(words: &[u64]) -> &[u64] {
    &words[..LEADING.min(words.len())]
}

/// Lets `visit` see the leading real parts, and then the sum of all real parts' bits, which no reordering changes.
fn any_sample(values: SlotValues, visit: impl Fn(&[u64]) -> bool) -> bool {
    fn of(reals: impl Iterator<Item = u64> + Clone, visit: impl Fn(&[u64]) -> bool) -> bool {
        let mut first = zeroize::Zeroizing::new([0; LEADING]);
        first.iter_mut().zip(reals.clone()).for_each(|(place, real)| *place = real);
        visit(&*first) || visit(&[reals.fold(0, u64::wrapping_add)])
    }
    match values {
        SlotValues::Real(values) => of(values.iter().map(|real| real.to_bits()), visit),
        SlotValues::Complex(values) => of(values.iter().map(|[real, _]| real.to_bits()), visit),
    }
}

fn filter() -> &'static Filter {
    FILTER.get_or_init(|| Filter::new(BLOCKS))
}

/// The words are a decryption.
pub fn note_words(words: &[u64]) {
    filter().insert_sample(leading(words));
}

/// `values` have been decoded from `plain`, which may be a decryption.
pub fn note_decoding(plain: &dyn Host, values: SlotValues) {
    recognise(plain);
    if plain.mirror().is_secret() {
        any_sample(values, |sample| {
            filter().insert_sample(sample);
            false
        });
    }
}

/// Whether the process has made a CKKS decryption at all.
#[inline]
pub fn has_any() -> bool {
    FILTER.get().is_some()
}

pub fn has_values(values: SlotValues) -> bool {
    FILTER.get().is_some_and(|filter| any_sample(values, |sample| filter.has_sample(sample)))
}

/// Marks a plaintext as secret if it has a decryption's words. A stale one was computed from operands that had not.
pub fn recognise(plain: &dyn Host) {
    if FILTER.get().is_some_and(|filter| !plain.mirror().is_stale() && filter.has_sample(leading(plain.words()))) {
        plain.mirror().set_secret(true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_decryptions_are_all_known_and_few_others_are_taken_for_one() {
        // Each decryption that is decoded leaves three samples.
        let (filter, samples) = (Filter::new(BLOCKS), 3_000_000);
        (1..=samples).for_each(|number| filter.insert_sample(&[number]));
        assert!((1..=samples).step_by(97).all(|number| filter.has_sample(&[number])));
        assert!((1..=100_000).filter(|number| filter.has_sample(&[samples + number])).count() < 100);
    }

    #[test]
    fn a_filter_without_memory_matches_everything() {
        assert!(Filter::new(0).has_sample(&[1]) && !Filter::new(BLOCKS).has_sample(&[1]));
    }
}
