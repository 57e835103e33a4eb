//! What the host knows of an array without downloading it.
//!
//! SEAL asks after every operation whether the result is transparent: zero in all but its first polynomial. One
//! non-zero word settles that. So the host keeps the leading words of each polynomial, follows them through pointwise
//! steps by itself, and has other kernels report them.

use smallvec::SmallVec;

use super::params::WITNESS_WORDS;
use crate::backend::{Combination, Sign};
use crate::math::modulus::Modulus;

pub type LeadingWords = [u64; WITNESS_WORDS];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PolyWitness {
    Unknown,
    NonZero,
    Words(LeadingWords),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Witness(pub SmallVec<[PolyWitness; 3]>);

/// Every call clones several, and `SmallVec`'s own way goes element by element.
impl Clone for Witness {
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl PolyWitness {
    fn proves_non_zero(self) -> bool {
        match self {
            Self::Unknown => false,
            Self::NonZero => true,
            Self::Words(words) => words.iter().fold(0, |any, word| any | word) != 0,
        }
    }
}

impl Witness {
    pub fn unknown(polys: usize) -> Self {
        Self(SmallVec::from_elem(PolyWitness::Unknown, polys))
    }

    pub fn of_host_words(words: &[u64], poly_len: usize) -> Self {
        let leading = |poly: &[u64]| poly.first_chunk().copied().map_or(PolyWitness::Unknown, PolyWitness::Words);
        Self(words.chunks(poly_len.max(1)).map(leading).collect())
    }

    pub fn proves_opaque(&self) -> bool {
        self.0.iter().skip(1).any(|poly| poly.proves_non_zero())
    }

    /// Whether it is worth waiting for a kernel's report: for a ciphertext's check, or for the products of a plaintext.
    pub fn needs_report(&self) -> bool {
        let lacks_words = |poly: &PolyWitness| !matches!(poly, PolyWitness::Words(_));
        !self.proves_opaque() && self.0.iter().any(lacks_words)
    }

    /// After an invertible map of each polynomial.
    pub fn transformed(&self) -> Self {
        let keep =
            |poly: &PolyWitness| if poly.proves_non_zero() { PolyWitness::NonZero } else { PolyWitness::Unknown };
        Self(self.0.iter().map(keep).collect())
    }

    /// After dropping limbs, which may have held the only non-zero words.
    pub fn truncated(&self) -> Self {
        Self(
            self.0.iter().map(|&poly| if poly == PolyWitness::NonZero { PolyWitness::Unknown } else { poly }).collect(),
        )
    }

    pub fn combined(&self, other: &Self, how: Combination, modulus: &Modulus) -> Self {
        let zero = PolyWitness::Words([0; WITNESS_WORDS]);
        let word = |a: u64, b: u64| {
            let (a, b) = match how.factors {
                [1, 1] => (a, b),
                [first, second] => (modulus.mul(a, first), modulus.mul(b, second)),
            };
            if how.sign == Sign::Plus { modulus.add(a, b) } else { modulus.sub(a, b) }
        };
        let poly = |index: usize| match (self.0.get(index), other.0.get(index)) {
            (Some(&alone), None) | (None, Some(&alone)) if alone == PolyWitness::NonZero && how.factors == [1, 1] => {
                alone
            }
            (a, b) => match (a.unwrap_or(&zero), b.unwrap_or(&zero)) {
                (PolyWitness::Words(a), PolyWitness::Words(b)) => {
                    PolyWitness::Words(std::array::from_fn(|i| word(a[i], b[i])))
                }
                _ => PolyWitness::Unknown,
            },
        };
        Self((0..self.0.len().max(other.0.len())).map(poly).collect())
    }

    pub fn multiplied(&self, other: &Self, modulus: &Modulus) -> Self {
        let poly = |index: usize| {
            // At most 16 products of 60-bit words.
            let mut sums = [0u128; WITNESS_WORDS];
            for i in (index + 1).saturating_sub(other.0.len())..self.0.len().min(index + 1) {
                let (PolyWitness::Words(a), PolyWitness::Words(b)) = (&self.0[i], &other.0[index - i]) else {
                    return PolyWitness::Unknown;
                };
                sums = std::array::from_fn(|k| sums[k].wrapping_add(u128::from(a[k]) * u128::from(b[k])));
            }
            PolyWitness::Words(sums.map(|sum| modulus.reduce_wide(sum)))
        };
        Self((0..self.0.len() + other.0.len() - 1).map(poly).collect())
    }
}
