//! The steps that take each limb by itself and multiply no two operands.

use std::hint::select_unpredictable;

use crate::backend::cpu::kernels::{Column, LinearForm, Source};
use crate::backend::cpu::polynomials::{Polynomials, Term};
use crate::backend::cpu::{CpuBackend, Simd};
use crate::backend::{Combination, Operand, Shape, Sign};
use crate::math::chain::Form;
use crate::math::modulus::Modulus;

/// Streaming a word through memory takes about as long as this many modular products.
pub const STREAMING_COST: usize = 2;

pub fn negate(cpu: &CpuBackend, shape: Shape, target: &mut [u64]) {
    for_each_limb(cpu, shape, target, STREAMING_COST * cpu.degree(), |index, words| {
        negate_words(cpu.simd, cpu.chain.modulus(index % shape.limbs), words);
    });
}

pub fn combine(cpu: &CpuBackend, shape: Shape, target: &mut [u64], other: Operand<[u64]>, how: Combination) {
    let (degree, result) = (cpu.degree(), Shape { polys: shape.polys.max(other.polys), ..shape });
    for_each_limb(cpu, result, target, STREAMING_COST * degree, |index, words| {
        let (poly, limb) = (index / shape.limbs, index % shape.limbs);
        let (q, kernels) = (cpu.chain.modulus(limb), cpu.kernels(limb));
        let [own, magnitude] = how.factors.map(|factor| q.reduce(factor));
        let theirs = if how.sign == Sign::Plus { magnitude } else { q.neg(magnitude) };
        let Some(other_words) = other.words else {
            return kernels.scale(words, None, q.add(own, theirs));
        };
        if poly >= other.polys {
            if own != 1 {
                kernels.scale(words, None, own);
            }
            return;
        }
        let operand = &other_words[index * degree..][..degree];
        match (poly < shape.polys, own, magnitude) {
            (true, 1, 1) => add_words(cpu.simd, q, words, operand, how.sign),
            (true, ..) => {
                let form = LinearForm { constant: 0, own, columns: vec![Column { bound: q.value(), weight: theirs }] };
                kernels.dot(words, operand, &kernels.row(&form));
            }
            (false, _, 1) => {
                words.copy_from_slice(operand);
                if how.sign == Sign::Minus {
                    negate_words(cpu.simd, q, words);
                }
            }
            (false, ..) => kernels.scale(words, Some(operand), theirs),
        }
    });
}

/// A `source` of `None` is the target itself.
pub fn transform(cpu: &CpuBackend, shape: Shape, source: Option<&[u64]>, target: &mut [u64], form: Form) {
    for_each_limb(cpu, shape, target, cpu.transform_cost(), |index, words| {
        let (kernels, bound) = (cpu.kernels(index % shape.limbs), cpu.chain.modulus(index % shape.limbs).value());
        let source = source.map(|source| &source[index * cpu.degree()..][..cpu.degree()]);
        match form {
            Form::Ntt => kernels.forward(words, source.map(|words| Source { words, bound, offset: 0 })),
            Form::Coefficient => kernels.inverse(words, source, 1),
        }
    });
}

pub fn keep_limbs(cpu: &CpuBackend, shape: Shape, source: Option<&[u64]>, limbs: usize, target: &mut [u64]) {
    let degree = cpu.degree();
    match source {
        Some(source) => for_each_limb(cpu, Shape { limbs, ..shape }, target, degree, |index, words| {
            words.copy_from_slice(&source[(index / limbs * shape.limbs + index % limbs) * degree..][..degree]);
        }),
        None if limbs == shape.limbs => {}
        None => {
            for poly in 1..shape.polys {
                let start = poly * shape.limbs * degree;
                target.copy_within(start..start + limbs * degree, poly * limbs * degree);
            }
        }
    }
}

/// Calls `run` with each limb of each polynomial, and its number among them all. No call may wait for another.
pub fn for_each_limb(
    cpu: &CpuBackend,
    shape: Shape,
    target: &mut [u64],
    products: usize,
    run: impl Fn(usize, &mut [u64]) + Sync,
) {
    let limbs = target[..shape.words(cpu.degree())].chunks_exact_mut(cpu.degree());
    let threads = cpu.workers.shares(limbs.len(), products);
    cpu.workers.for_each_part(threads, limbs.enumerate(), |(index, words)| run(index, words));
}

/// Canonical words give canonical ones. Any others give what SEAL makes of them, here and in [`negate_words`].
pub fn add_words(simd: Simd, q: &Modulus, target: &mut [u64], operand: &[u64], sign: Sign) {
    let (polynomials, term) = (Polynomials { simd, modulus: *q }, Term::Words(Some(operand)));
    match sign {
        Sign::Plus => polynomials.add(target, None, term),
        Sign::Minus => polynomials.subtract(target, None, term),
    }
}

pub fn negate_words(simd: Simd, q: &Modulus, target: &mut [u64]) {
    Polynomials { simd, modulus: *q }.negate(target, None);
}

/// `[-q, q)` to `[0, q)`. A test of the sign vectorises at every level, which an unsigned comparison does not.
#[inline(always)]
pub fn add_if_negative(x: u64, q: u64) -> u64 {
    select_unpredictable((x as i64) < 0, x.wrapping_add(q), x)
}
