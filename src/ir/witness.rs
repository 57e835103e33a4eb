//! What the host knows of a value without having its words.
//!
//! SEAL asks after every operation whether the result is transparent: zero in all but its first polynomial. One
//! non-zero word settles that. So the host keeps the leading word of the first few polynomials, and follows it through
//! pointwise calls by itself.

use crate::backend::cpu::is_zero;
use crate::backend::{Combination, Sign};
use crate::math::modulus::Modulus;

/// So many polynomials of a product depend on no later ones of its factors.
const POLYS: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Word {
    #[default]
    Unknown,
    /// Zero whatever the operands' words were, as in a polynomial that the value does not have.
    Zero,
    Known(u64),
}

/// The first word of each of a value's first polynomials, which is a residue of the first prime.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Leading(pub [Word; POLYS]);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Witness {
    pub words: Leading,
    /// The same for the value's forward transform, in which products of coefficient forms can be followed.
    pub transformed: Leading,
    /// The value is certainly not transparent.
    pub is_opaque: bool,
}

impl Word {
    fn known(self) -> Option<u64> {
        match self {
            Self::Unknown => None,
            Self::Zero => Some(0),
            Self::Known(word) => Some(word),
        }
    }
}

impl Leading {
    pub const ZERO: Self = Self([Word::Zero; POLYS]);

    pub fn unknown(polys: usize) -> Self {
        Self(std::array::from_fn(|poly| if poly < polys { Word::Unknown } else { Word::Zero }))
    }

    pub fn of(words: impl IntoIterator<Item = u64>) -> Self {
        let mut words = words.into_iter();
        Self(std::array::from_fn(|_| words.next().map_or(Word::Zero, Word::Known)))
    }

    /// Where the words are in an array of `len` words.
    pub fn places(len: usize, poly_len: usize) -> impl Iterator<Item = usize> {
        (0..len).step_by(poly_len).take(POLYS)
    }

    pub fn is_known(&self) -> bool {
        !self.0.iter().any(|word| matches!(word, Word::Unknown))
    }

    /// Whether the words from polynomial `first` on are known, and zero.
    pub fn is_zero_from(&self, first: usize) -> bool {
        self.0[first..].iter().try_fold(0, |any, word| Some(any | word.known()?)).is_some_and(is_zero)
    }

    pub fn combined(&self, other: &Self, how: Combination, q: &Modulus) -> Self {
        let scaled = |word: u64, factor: u64| if factor == 1 { word } else { q.mul(word, factor) };
        Self(std::array::from_fn(|poly| match (self.0[poly], other.0[poly]) {
            (Word::Zero, Word::Zero) => Word::Zero,
            (a, b) => a.known().zip(b.known()).map_or(Word::Unknown, |(a, b)| {
                let (a, b) = (scaled(a, how.factors[0]), scaled(b, how.factors[1]));
                Word::Known(if how.sign == Sign::Plus { q.add(a, b) } else { q.sub(a, b) })
            }),
        }))
    }

    pub fn multiplied(&self, other: &Self, q: &Modulus) -> Self {
        Self(std::array::from_fn(|poly| {
            let mut sum = None;
            for own in 0..=poly {
                match (self.0[own], other.0[poly - own]) {
                    (Word::Zero, _) | (_, Word::Zero) => {}
                    (Word::Known(a), Word::Known(b)) => {
                        sum = Some(u128::from(a).wrapping_mul(b.into()).wrapping_add(sum.unwrap_or(0)));
                    }
                    _ => return Word::Unknown,
                }
            }
            sum.map_or(Word::Zero, |sum| Word::Known(q.reduce_wide(sum)))
        }))
    }
}

impl Witness {
    /// `is_opaque` is what was known before these words were.
    pub fn new(words: Leading, transformed: Leading, is_opaque: bool) -> Self {
        let tails = words.0[1..].iter().chain(&transformed.0[1..]);
        let is_opaque = is_opaque || !is_zero(tails.fold(0, |any, word| any | word.known().unwrap_or(0)));
        Self { words, transformed, is_opaque }
    }

    pub fn unknown(polys: usize) -> Self {
        Self { words: Leading::unknown(polys), transformed: Leading::unknown(polys), is_opaque: false }
    }

    /// With the leading words as they have now been read.
    pub fn with_words(self, words: Leading) -> Self {
        Self::new(words, self.transformed, self.is_opaque)
    }

    /// Whether all that the host knows points to a transparent value. Only all its words can prove that.
    pub fn looks_transparent(&self) -> bool {
        !self.is_opaque && (self.words.is_zero_from(1) || self.transformed.is_zero_from(1))
    }
}
