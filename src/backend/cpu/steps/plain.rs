//! The steps that turn a polynomial modulo t into polynomials modulo the primes.

use super::linear::{STREAMING_COST, for_each_limb};
use crate::backend::cpu::kernels::{GRANULE, Source};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::simd::scalar::Scalar;
use crate::backend::cpu::{CpuBackend, Polynomials, Term};
use crate::backend::{Lift, Shape, Sign};
use crate::math::chain::Form;
use crate::math::modulus::{Modulus, subtract_if_at_least};

pub fn lift(cpu: &CpuBackend, limbs: usize, source: Option<&[u64]>, lift: Lift, target: &mut [u64]) {
    let (degree, m) = (cpu.degree(), &lift.modulus);
    // Adding this to the lifted coefficients makes them words below m.
    let bias = if lift.is_centred { m.value() / 2 } else { 0 };
    let mut biased = Scratch::take(lift.polys * degree);
    for (poly, biased) in biased.chunks_exact_mut(degree).enumerate() {
        let coefficients = &source.unwrap_or(target)[poly * lift.len..][..lift.len];
        if lift.factor == 1 {
            let (leading, rest) = biased.split_at_mut(lift.len);
            Polynomials { simd: cpu.simd, modulus: *m }.add(leading, Some(coefficients), Term::Scalar(bias));
            rest.fill(bias);
        } else {
            multiply_and_add(m, biased, coefficients, m.reduce(lift.factor), bias);
        }
    }

    let products = if lift.form == Form::Ntt { cpu.transform_cost() } else { STREAMING_COST * degree };
    for_each_limb(cpu, Shape { polys: lift.polys, limbs }, target, products, |index, words| {
        let (q, kernels) = (cpu.chain.modulus(index % limbs), cpu.kernels(index % limbs));
        let source =
            Source { words: &biased[index / limbs * degree..], bound: m.value(), offset: q.neg(q.reduce(bias)) };
        match lift.form {
            Form::Ntt => kernels.forward(words, Some(source)),
            Form::Coefficient => kernels.reduce(words, source, 1),
        }
    });
}

/// With `h = ceil(t / 2)`, a coefficient `m` becomes `floor((m * Q + h) / t)`. That is `(m * Q + h - e) / t` for
/// `e = (m * Q + h) mod t`, so modulo a prime of Q it is just `(h - e) / t`.
pub fn add_scaled(cpu: &CpuBackend, limbs: usize, target: &mut [u64], plain: &[u64], sign: Sign) {
    let (t, half) = (cpu.chain.plain(), cpu.chain.plain().value().div_ceil(2));
    let factors = cpu.tables.plain_factors.get_or_init(|| {
        let factor = |q: &Modulus| q.neg(q.inverse(t.value()).expect("t is coprime to the primes"));
        cpu.chain.moduli(cpu.chain.primes.len()).map(factor).collect()
    });
    // Zero coefficients add nothing, so they can pad the plaintext for the kernels.
    let len = plain.len().next_multiple_of(GRANULE).min(cpu.degree());
    let mut excess = Scratch::take(len);
    multiply_and_add(t, &mut excess, plain, t.product(cpu.chain.moduli(limbs).map(Modulus::value)), half);

    for_each_limb(cpu, Shape { polys: 1, limbs }, target, 2 * STREAMING_COST * len, |limb, words| {
        let q = cpu.chain.modulus(limb);
        let source = Source { words: &excess, bound: t.value(), offset: q.neg(q.reduce(half)) };
        let factor = if sign == Sign::Plus { factors[limb] } else { q.neg(factors[limb]) };
        cpu.kernels(limb).add_multiples(&mut words[..len], source, factor);
    });
}

/// Writes `x * factor + addend` modulo any `m`, for any words `x`, padded with zeros. The constants are canonical.
pub fn multiply_and_add(m: &Modulus, target: &mut [u64], words: &[u64], factor: u64, addend: u64) {
    let (companion, m) = (m.shoup(factor), m.value());
    for (result, &x) in target.iter_mut().zip(words) {
        let quotient = Scalar::opaque(((u128::from(x) * u128::from(companion)) >> 64) as u64);
        let product = subtract_if_at_least(x.wrapping_mul(factor).wrapping_sub(quotient.wrapping_mul(m)), m);
        *result = subtract_if_at_least(product.wrapping_add(addend), m);
    }
    target[words.len()..].fill(addend);
}
