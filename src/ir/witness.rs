//! What the host knows of a value without having its words.
//!
//! SEAL asks after every operation whether the result is transparent: zero in all but its first polynomial. One
//! non-zero word settles that. So the host keeps the leading word of the first few polynomials, and follows it through
//! pointwise calls by itself. Past a call that rounds, only their [`Shadow`] is left until the words are read again.

use super::shadow::Shadow;
use crate::backend::cpu::is_zero;
use crate::backend::{Combination, Sign};
use crate::math::chain::Form;
use crate::math::modulus::Modulus;

/// So many polynomials of a product depend on no later ones of its factors.
const POLYS: usize = 3;
const ALL: u8 = (1 << POLYS) - 1;

/// The first word of each of a value's first polynomials, which is a residue of the first prime.
#[derive(Clone, Copy, Debug, Default)]
pub struct Leading {
    /// Zero where a word is not known.
    words: [u64; POLYS],
    /// A bit for each word that is known.
    known: u8,
    /// A bit for each of those that is zero whatever the operands' words were, as in a polynomial that is not there.
    absent: u8,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Witness {
    pub words: Leading,
    /// The same for the value's forward transform, in which products of coefficient forms can be followed.
    pub transformed: Leading,
    /// The value is certainly not transparent.
    pub is_opaque: bool,
    pub shadow: Shadow,
}

fn has(bits: u8, poly: usize) -> bool {
    bits >> poly & 1 == 1
}

impl Leading {
    pub const MOST_WORDS: usize = POLYS;
    pub const ZERO: Self = Self { words: [0; POLYS], known: ALL, absent: ALL };

    #[inline]
    pub fn unknown(polys: usize) -> Self {
        let absent = ALL << polys.min(POLYS) & ALL;
        Self { words: [0; POLYS], known: absent, absent }
    }

    pub fn of(words: impl IntoIterator<Item = u64>) -> Self {
        let mut leading = Self::ZERO;
        for (poly, word) in words.into_iter().take(POLYS).enumerate() {
            (leading.words[poly], leading.absent) = (word, leading.absent & !(1 << poly));
        }
        leading
    }

    /// With the words from the second polynomial on, and an unknown first one.
    pub fn of_tail(words: impl IntoIterator<Item = u64>) -> Self {
        let mut leading = Self::of([0].into_iter().chain(words));
        leading.forget_first();
        leading
    }

    /// Where the words are in an array of `len` words.
    pub fn places(len: usize, poly_len: usize) -> impl Iterator<Item = usize> {
        (0..len).step_by(poly_len).take(POLYS)
    }

    #[inline]
    pub fn is_known(&self) -> bool {
        self.known == ALL
    }

    /// Whether the word of the last polynomial is known, which is all that a shadow needs.
    #[inline]
    pub fn is_last_known(&self) -> bool {
        let present = !self.absent & ALL;
        present & self.known > present & !self.known
    }

    /// Zero if it is not known.
    pub fn word(&self, poly: usize) -> u64 {
        self.words[poly]
    }

    /// Whether the first word is known, and shows that the value is not zero.
    pub fn is_first_nonzero(&self) -> bool {
        !is_zero(self.words[0])
    }

    pub fn forget_first(&mut self) {
        (self.words[0], self.known, self.absent) = (0, self.known & !1, self.absent & !1);
    }

    #[inline]
    pub fn combined(&self, other: &Self, how: Combination, q: &Modulus) -> Self {
        let mut result =
            Self { words: [0; POLYS], known: self.known & other.known, absent: self.absent & other.absent };
        let scaled = |word: u64, factor: u64| if factor == 1 { word } else { q.mul(word, factor) };
        for poly in 0..POLYS {
            if has(result.known & !result.absent, poly) {
                let (a, b) = (scaled(self.words[poly], how.factors[0]), scaled(other.words[poly], how.factors[1]));
                result.words[poly] = if how.sign == Sign::Plus { q.add(a, b) } else { q.sub(a, b) };
            }
        }
        result
    }

    #[inline]
    pub fn multiplied(&self, other: &Self, q: &Modulus) -> Self {
        // Bit p of this is set if some bits i of `a` and p - i of `b` are.
        let convolved = |a: u8, b: u8| ((a * (b & 1)) | (a * (b & 2)) | (a * (b & 4))) & ALL;
        let [own, theirs] = [self, other].map(|factor| !factor.absent & ALL);
        let unknown = convolved(!self.known & ALL, theirs) | convolved(own, !other.known & ALL);
        let mut result = Self { words: [0; POLYS], known: !unknown & ALL, absent: !convolved(own, theirs) & ALL };
        for poly in 0..POLYS {
            if has(result.known & !result.absent, poly) {
                let product = |own: usize| u128::from(self.words[own]).wrapping_mul(other.words[poly - own].into());
                result.words[poly] = q.reduce_wide((0..=poly).map(product).fold(0, u128::wrapping_add));
            }
        }
        result
    }
}

impl Witness {
    pub fn unknown(polys: usize) -> Self {
        Self { words: Leading::unknown(polys), transformed: Leading::unknown(polys), ..Self::default() }
    }

    /// That of the value's forward transform, which has `polys` polynomials.
    #[inline]
    pub fn of_transform(&self, polys: usize) -> Self {
        Self { words: self.transformed, transformed: Leading::unknown(polys), ..*self }
    }

    /// With these leading words, which may show that the value is opaque.
    #[inline]
    pub fn with(self, words: Leading, transformed: Leading) -> Self {
        let tails = words.words[1..].iter().chain(&transformed.words[1..]);
        let is_opaque = self.is_opaque || !is_zero(tails.fold(0, |any, word| any | word));
        Self { words, transformed, is_opaque, ..self }
    }

    /// With the leading words as they have now been read.
    pub fn with_words(self, words: Leading) -> Self {
        self.with(words, self.transformed)
    }

    /// The leading words in NTT form, of a value that is in `form`.
    #[inline]
    pub fn in_ntt_form(&self, form: Form) -> &Leading {
        if form == Form::Ntt { &self.words } else { &self.transformed }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_of_a_product_is_known_if_all_that_go_into_it_are() {
        let q = Modulus::new(101);
        let square = Leading::of([3, 5]).multiplied(&Leading::of([3, 5]), &q);
        assert_eq!((square.words, square.known, square.absent), ([9, 30, 25], ALL, 0));

        let mut masked = Leading::of([3, 5]);
        masked.forget_first();
        let scaled = masked.multiplied(&Leading::of([7]), &q);
        assert_eq!((scaled.words, scaled.known, scaled.absent), ([0, 35, 0], 0b110, 0b100));
        let product = masked.multiplied(&Leading::of([7, 2]), &q);
        assert_eq!((product.words, product.known), ([0, 0, 10], 0b100));
    }
}
