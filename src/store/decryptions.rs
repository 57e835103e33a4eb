//! Knows a CKKS decryption again after the program has decoded, saved or copied it, which loses its array's mark.
//!
//! A false match only keeps a call on the host. Until the process has decrypted there is no filter, and a question costs
//! one load.

use once_cell::sync::OnceCell;

use super::filter::Filter;
use crate::backend::SlotValues;
use crate::store::Host;

/// So many leading words or values stand for all. They survive a dropped prime and a shortened vector.
const LEADING: usize = 8;
/// 8 MiB. After a million decryptions, fewer than one other plaintext in a thousand is taken for one.
const BLOCKS: usize = 1 << 17;

static FILTER: OnceCell<Filter> = OnceCell::new();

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
}
