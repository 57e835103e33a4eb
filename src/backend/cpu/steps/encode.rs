//! CKKS encoding.

use super::fft;
use super::linear::for_each_limb;
use crate::backend::cpu::CpuBackend;
use crate::backend::cpu::kernels::{Column, LinearForm};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::simd::vectorize;
use crate::backend::{Shape, SlotValues};
use crate::math::doubles::{PIECE_BIAS, PIECE_BITS, round_to_pieces};
use crate::math::slots::{Complex, SlotTables};

/// N complex points, whose real parts are the scaled coefficients.
fn interpolate(cpu: &CpuBackend, values: SlotValues, scale: f64, slots: &SlotTables) -> Scratch {
    let degree = cpu.degree();
    let mut words = Scratch::take(2 * degree);
    words.fill(0);
    let points: &mut [Complex] = bytemuck::cast_slice_mut(&mut words);
    let mut place = |([re, im], &position): (Complex, &u32)| {
        points[position as usize] = [re, im];
        points[degree - 1 - position as usize] = [re, -im];
    };
    match values {
        SlotValues::Real(values) => values.iter().map(|&re| [re, 0.0]).zip(&slots.positions).for_each(&mut place),
        SlotValues::Complex(values) => values.iter().copied().zip(&slots.positions).for_each(&mut place),
    }
    fft::inverse(cpu.simd, points, &slots.inverse_roots, scale / degree as f64);
    words
}

/// Not finite if any coefficient is not.
pub fn largest_coefficient(cpu: &CpuBackend, values: SlotValues, scale: f64, slots: &SlotTables) -> f64 {
    // Magnitudes are in the order of their bits, with NaN above all.
    let magnitude = |bits: &u64| bits & u64::MAX >> 1;
    f64::from_bits(interpolate(cpu, values, scale, slots).iter().step_by(2).map(magnitude).fold(0, u64::max))
}

pub fn encode(cpu: &CpuBackend, limbs: usize, values: SlotValues, scale: f64, slots: &SlotTables, target: &mut [u64]) {
    let degree = cpu.degree();
    let points = interpolate(cpu, values, scale, slots);
    let points: &[Complex] = bytemuck::cast_slice(&points);
    let mut pieces = Scratch::take(3 * degree);
    let (low, rest) = pieces.split_at_mut(degree);
    let (middle, high) = rest.split_at_mut(degree);
    vectorize!(cpu.simd, {
        for (((point, low), middle), high) in points.iter().zip(low).zip(middle).zip(high) {
            [*low, *middle, *high] = round_to_pieces(point[0]);
        }
    });

    for_each_limb(cpu, Shape { polys: 1, limbs }, target, cpu.transform_cost(), |limb, words| {
        let (q, kernels) = (cpu.chain.modulus(limb), cpu.kernels(limb));
        let weights = [0, 1, 2].map(|piece| q.reduce_wide(1 << (PIECE_BITS * piece)));
        let columns = weights.map(|weight| Column { bound: 2 * PIECE_BIAS, weight }).into();
        let constant = q.neg(q.mul(weights.iter().sum(), PIECE_BIAS));
        kernels.dot(words, &pieces, &kernels.row(&LinearForm { constant, own: 0, columns }));
        kernels.forward(words, None);
    });
}
