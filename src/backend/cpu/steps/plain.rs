//! The ways in for a polynomial modulo t.

use super::division::shoup_divide;
use super::linear::{STREAMING_COST, for_each_limb};
use crate::backend::cpu::CpuBackend;
use crate::backend::cpu::kernels::{Column, GRANULE, Source};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::{Lift, Shape, Sign};
use crate::math::chain::Form;
use crate::math::modulus::subtract_if_at_least;

pub fn lift(cpu: &CpuBackend, limbs: usize, source: Option<&[u64]>, lift: Lift, target: &mut [u64]) {
    // The last first, since in place each result covers the coefficients of those after it.
    for poly in (0..lift.polys).rev() {
        let biased = biased(cpu, &source.unwrap_or(target)[poly * lift.len..][..lift.len], lift);
        spread(cpu, limbs, &biased, lift, &mut target[poly * limbs * cpu.degree()..]);
    }
}

/// What is added to a lifted coefficient to make it a word below m.
fn bias(lift: Lift) -> u64 {
    if lift.is_centred { lift.modulus.value() / 2 } else { 0 }
}

fn biased(cpu: &CpuBackend, coefficients: &[u64], lift: Lift) -> Scratch {
    let (m, factor) = (lift.modulus.value(), lift.modulus.reduce(lift.factor));
    let (half, companion) = (bias(lift), lift.modulus.shoup(factor));
    let mut biased = Scratch::take(cpu.degree());
    for (biased, &x) in biased.iter_mut().zip(coefficients) {
        *biased = lift.modulus.add(subtract_if_at_least(shoup_divide(x, factor, companion, m).1, m), half);
    }
    biased[lift.len..].fill(half);
    biased
}

fn spread(cpu: &CpuBackend, limbs: usize, biased: &[u64], lift: Lift, target: &mut [u64]) {
    let products = if lift.form == Form::Ntt { cpu.transform_cost() } else { STREAMING_COST * cpu.degree() };
    for_each_limb(cpu, Shape { polys: 1, limbs }, target, products, |limb, words| {
        let q = cpu.chain.modulus(limb);
        let source = Source { words: biased, bound: lift.modulus.value(), offset: q.neg(q.reduce(bias(lift))) };
        match lift.form {
            Form::Ntt => cpu.kernels(limb).forward(words, Some(source)),
            Form::Coefficient => cpu.kernels(limb).reduce(words, source),
        }
    });
}

pub fn add_scaled(cpu: &CpuBackend, limbs: usize, target: &mut [u64], plain: &[u64], sign: Sign) {
    let scaling = cpu.tables.level(limbs).plain_scaling.get_or_init(|| cpu.chain.plain_scaling(limbs));
    let (t, companion) = (cpu.chain.plain().value(), cpu.chain.plain().shoup(scaling.remainder));
    // Zero coefficients add nothing, so they can pad the plaintext for the kernels.
    let len = plain.len().next_multiple_of(GRANULE).min(cpu.degree());
    let mut scratch = Scratch::take(2 * len);
    let (padded, roundings) = scratch.split_at_mut(len);
    padded[..plain.len()].copy_from_slice(plain);
    padded[plain.len()..].fill(0);
    for (rounding, &m) in roundings.iter_mut().zip(&*padded) {
        let (quotient, rest) = shoup_divide(m, scaling.remainder, companion, t);
        let rest = rest.wrapping_add(t.div_ceil(2));
        *rounding = quotient.wrapping_add(u64::from(rest >= t) + u64::from(rest >= 2 * t));
    }

    for_each_limb(cpu, Shape { polys: 1, limbs }, target, 2 * STREAMING_COST * len, |limb, words| {
        let (q, kernels) = (cpu.chain.modulus(limb), cpu.kernels(limb));
        let signed = |weight| if sign == Sign::Plus { weight } else { q.neg(weight) };
        // A rounding is at most its coefficient, so both are below t.
        let terms = [
            (Column::Target, 1),
            (Column::Given { index: 0, bound: t }, signed(scaling.quotients[limb])),
            (Column::Given { index: 1, bound: t }, signed(1)),
        ];
        kernels.dot(&mut words[..len], &[padded, roundings], &kernels.row(&terms, 0));
    });
}
