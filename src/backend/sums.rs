//! Sums of products in a form that both backends take. Any chain of pointwise calls comes to one.

use std::sync::Arc;

use super::{Shape, Sign};

/// One of a term's arrays. It may have more limbs than the sum, which takes the leading ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Factor<Array> {
    pub array: Array,
    pub shape: Shape,
}

/// `± weights * factors[0] * factors[1]`, word by word, where a missing part is 1. Two factors give their tensor product.
///
/// The second factor is missing if the first is. If it is a plaintext, its array may be short, as [`log_run`] says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term<Array, Weights = Arc<[u64]>> {
    pub sign: Sign,
    /// A canonical word for each limb.
    pub weights: Option<Weights>,
    pub factors: [Option<Factor<Array>>; 2],
}

/// A term with fewer polynomials than the sum counts as padded with zeros.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sum<Array, Weights = Arc<[u64]>> {
    pub shape: Shape,
    pub terms: Vec<Term<Array, Weights>>,
}

/// A periodic message encodes to runs of equal words, and its array of `len` words has just one for each run. Returns the
/// logarithm of their length, which is zero for an array that has all the words of its `shape`.
#[inline]
pub fn log_run(shape: Shape, degree: usize, len: usize) -> u32 {
    let log_run = if len < shape.words(degree) { (shape.words(degree) / len).ilog2() } else { 0 };
    assert!(log_run == 0 || shape.polys == 1, "only a plaintext has runs");
    assert!(len << log_run >= shape.words(degree), "an operand is shorter than its shape");
    log_run
}

impl<Array: Copy, Weights> Term<Array, Weights> {
    pub fn of(array: Array, shape: Shape) -> Self {
        Self { sign: Sign::Plus, weights: None, factors: [Some(Factor { array, shape }), None] }
    }

    pub fn is_unscaled(&self) -> bool {
        self.sign == Sign::Plus && self.weights.is_none()
    }

    /// The products that add up to polynomial `poly` of the term. Each factor is an array, and the number of the limb
    /// at which one of its polynomials starts.
    pub fn products(&self, poly: usize) -> impl Iterator<Item = [Option<(Array, usize)>; 2]> + use<Array, Weights> {
        let [first, second] = self.factors;
        let [first_polys, second_polys] = self.factors.map(|factor| factor.map_or(1, |factor| factor.shape.polys));
        let start =
            |factor: Option<Factor<Array>>, poly| factor.map(|factor| (factor.array, poly * factor.shape.limbs));
        ((poly + 1).saturating_sub(second_polys)..first_polys.min(poly + 1))
            .map(move |own| [start(first, own), start(second, poly - own)])
    }
}

impl<Array: Copy, Weights> Sum<Array, Weights> {
    pub fn of(array: Array, shape: Shape) -> Self {
        Self { shape, terms: vec![Term::of(array, shape)] }
    }

    /// The array, if the sum is nothing but that.
    pub fn as_array(&self) -> Option<Array> {
        match &self.terms[..] {
            [term @ Term { factors: [Some(factor), None], .. }] if term.is_unscaled() && factor.shape == self.shape => {
                Some(factor.array)
            }
            _ => None,
        }
    }

    pub fn arrays(&self) -> impl Iterator<Item = Array> {
        self.terms.iter().flat_map(|term| term.factors.iter().flatten().map(|factor| factor.array))
    }
}
