//! SEAL's functions on the words of one polynomial, for any modulus of up to 61 bits, with SEAL's result for any words.
//!
//! An operand of `None` is the target itself.

use std::hint::select_unpredictable;

use super::kernels::{Addend, GRANULE};
use super::simd::{Simd, vectorize};
use super::{Transform, all_below};
use crate::math::modulus::Modulus;

/// The second operand of a function.
#[derive(Clone, Copy)]
pub enum Term<'a> {
    Words(Option<&'a [u64]>),
    Scalar(u64),
}

#[derive(Clone, Copy)]
pub struct Polynomials {
    pub simd: Simd,
    pub modulus: Modulus,
}

impl Polynomials {
    pub fn add(self, target: &mut [u64], source: Option<&[u64]>, term: Term) {
        let q = self.modulus.value();
        self.combine(target, source, term, move |x, y| subtract_or_wrap(x.wrapping_add(y), q, q));
    }

    pub fn subtract(self, target: &mut [u64], source: Option<&[u64]>, term: Term) {
        let q = self.modulus.value();
        self.combine(target, source, term, move |x, y| subtract_or_wrap(x, y, q));
    }

    pub fn negate(self, target: &mut [u64], source: Option<&[u64]>) {
        self.combine(target, source, Term::Scalar(self.modulus.value()), |x, q| {
            select_unpredictable(x == 0, 0, q.wrapping_sub(x))
        });
    }

    /// Multiplies by x to the power `shift`, modulo `x^N + 1`.
    pub fn shift(self, target: &mut [u64], source: &[u64], shift: usize) {
        let (wrapped, moved) = target.split_at_mut(shift % source.len());
        let (moves, wraps) = source.split_at(moved.len());
        let mut parts = [(wrapped, wraps), (moved, moves)];
        parts.rotate_left(shift / source.len() % 2);
        let [(negatives, negatives_source), (positives, positives_source)] = parts;
        self.negate(negatives, Some(negatives_source));
        positives.copy_from_slice(positives_source);
    }

    /// Returns false, with nothing written, for a length that the kernels do not take.
    pub fn reduce(self, target: &mut [u64], source: Option<&[u64]>) -> bool {
        let fits = target.len().is_multiple_of(GRANULE);
        if fits {
            source.inspect(|source| target.copy_from_slice(source));
            Transform::rootless(self.modulus, self.simd).kernels.reduce_in_place(target);
        }
        fits
    }

    /// As [`Self::reduce`], and also returns false unless the operands are reduced.
    #[inline(never)] // The constant-time check excuses the decision by this name.
    pub fn multiply_if_reduced(self, target: &mut [u64], source: Option<&[u64]>, term: Term) -> bool {
        let q = self.modulus.value();
        let is_reduced = |words: Option<&[u64]>| all_below(words.unwrap_or(target), q);
        let term_is_reduced = match term {
            Term::Words(words) => is_reduced(words),
            Term::Scalar(scalar) => scalar < q,
        };
        if !target.len().is_multiple_of(GRANULE) || !term_is_reduced || !is_reduced(source) {
            return false;
        }
        let kernels = Transform::rootless(self.modulus, self.simd).kernels;
        match (source, term) {
            (_, Term::Scalar(scalar)) => kernels.scale(target, source, scalar),
            (other, Term::Words(Some(factors))) | (Some(factors), Term::Words(other)) => {
                kernels.multiply_add(target, other, factors, Addend::Zero);
            }
            (None, Term::Words(None)) => kernels.tensor(&mut [target], 1, None),
        }
        true
    }

    /// Each way in which the operands can coincide has its own loop, so that all of them vectorise.
    #[inline(always)]
    fn combine(self, target: &mut [u64], source: Option<&[u64]>, term: Term, f: impl Fn(u64, u64) -> u64) {
        vectorize!(self.simd, {
            let words = target.iter_mut();
            match (source, term) {
                (None, Term::Scalar(y)) => words.for_each(|x| *x = f(*x, y)),
                (None, Term::Words(None)) => words.for_each(|x| *x = f(*x, *x)),
                (None, Term::Words(Some(ys))) => words.zip(ys).for_each(|(x, &y)| *x = f(*x, y)),
                (Some(xs), Term::Scalar(y)) => words.zip(xs).for_each(|(word, &x)| *word = f(x, y)),
                (Some(xs), Term::Words(None)) => words.zip(xs).for_each(|(y, &x)| *y = f(x, *y)),
                (Some(xs), Term::Words(Some(ys))) => words.zip(xs).zip(ys).for_each(|((word, &x), &y)| *word = f(x, y)),
            }
        })
    }
}

/// `x - y`, plus `q` if that borrows. The borrow is worked out in the sign bit, which vectorises at every level.
#[inline(always)]
pub fn subtract_or_wrap(x: u64, y: u64, q: u64) -> u64 {
    let difference = x.wrapping_sub(y);
    let borrow = (!x & y) | (!(x ^ y) & difference);
    select_unpredictable((borrow as i64) < 0, difference.wrapping_add(q), difference)
}
