//! CKKS decoding.

use super::fft;
use super::linear::for_each_limb;
use crate::backend::Shape;
use crate::backend::cpu::CpuBackend;
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::simd::scalar::Scalar;
use crate::math::slots::{Complex, Composition, SlotTables};
use crate::system::memory;

/// The most coefficients in one task of the composition.
const TASK_LEN: usize = 512;
const TWO_64: f64 = (1u128 << 64) as f64;

pub fn decode(cpu: &CpuBackend, limbs: usize, plain: &[u64], scale: f64, slots: &SlotTables) -> Vec<Complex> {
    let degree = cpu.degree();
    let composition = cpu.tables.level(limbs).composition.get_or_init(|| Composition::new(&cpu.chain, limbs));
    let mut residues = Scratch::take(limbs * degree);
    for_each_limb(cpu, Shape { polys: 1, limbs }, &mut residues, cpu.transform_cost(), |limb, words| {
        cpu.kernels(limb).inverse(words, Some(&plain[limb * degree..][..degree]), composition.factors[limb]);
    });

    let composer = Composer::new(cpu, composition);
    let mut points = Scratch::take(2 * degree);
    let points: &mut [Complex] = bytemuck::cast_slice_mut(&mut points);
    cpu.workers.for_each(points.chunks_mut(TASK_LEN).enumerate(), limbs * limbs * TASK_LEN, |(task, points)| {
        let mut scratch = Scratch::take(limbs + composer.product.len());
        let (y, integer) = scratch.split_at_mut(limbs);
        for (position, point) in (task * TASK_LEN..).zip(points) {
            y.iter_mut().enumerate().for_each(|(limb, y)| *y = residues[limb * degree + position]);
            composer.compose(y, integer);
            *point = [composer.to_double(integer, 1.0 / scale), 0.0];
        }
    });
    fft::forward(cpu.simd, points, &slots.forward_roots);
    memory::collect(slots.positions.iter().map(|&position| points[position as usize]))
}

/// Long integers here have just enough words for 2Q, lowest first. SEAL's further words are zero, and add nothing.
struct Composer<'a> {
    product: &'a [u64],
    /// `floor(Q / 2)`.
    half: Vec<u64>,
    /// Word after word, that word of each cofactor and then of `-Q`.
    columns: Vec<u64>,
    ratios: Vec<u128>,
}

impl<'a> Composer<'a> {
    fn new(cpu: &CpuBackend, composition: &'a Composition) -> Self {
        let moduli = cpu.chain.moduli(composition.factors.len());
        let len = (moduli.clone().map(|q| q.bits() as usize).sum::<usize>() + 1).div_ceil(64);
        let product = &composition.product[..len];
        let half = (0..len).map(|i| product[i] >> 1 | product.get(i + 1).map_or(0, |next| next << 63)).collect();
        // Q is odd, so negating it carries no further than its lowest word.
        let negated = |i: usize| !product[i] + u64::from(i == 0);
        let column = |i: usize| composition.cofactors.iter().map(move |cofactor| cofactor[i]).chain([negated(i)]);
        Self {
            product,
            half,
            columns: (0..len).flat_map(column).collect(),
            ratios: moduli.map(|q| q.ratio()).collect(),
        }
    }

    /// Writes `sum(y_i * Q / q_i) mod Q`.
    fn compose(&self, y: &[u64], integer: &mut [u64]) {
        // Each y_i / q_i is short by under 2^-63, so the count of Q is short by at most one, and the sum is below 2Q.
        let fractions = y.iter().zip(&self.ratios).map(|(&y, ratio)| ratio.wrapping_mul(y.into()) >> 64);
        let count = fractions.fold(0, u128::wrapping_add) >> 64;
        let mut carry = 0u128;
        for (word, column) in integer.iter_mut().zip(self.columns.chunks_exact(y.len() + 1)) {
            let (mut sum, mut overflows) = (carry.wrapping_add(count.wrapping_mul(column[y.len()].into())), 0u64);
            for (&y, &cofactor) in y.iter().zip(column) {
                let (next, overflowed) = sum.overflowing_add(u128::from(y).wrapping_mul(cofactor.into()));
                (sum, overflows) = (next, overflows.wrapping_add(overflowed.into()));
            }
            (*word, carry) = (sum as u64, u128::from(overflows) << 64 | sum >> 64);
        }
        let (excess, mut borrow) = (!less_mask(integer, self.product), 0);
        for (word, &q) in integer.iter_mut().zip(self.product) {
            (*word, borrow) = subtract(*word, q & excess, borrow);
        }
    }

    /// The centred integer times `unit`. As in SEAL, Q is taken off word by word in doubles, with no borrows.
    fn to_double(&self, integer: &[u64], mut unit: f64) -> f64 {
        let (negative, mut sum) = (less_mask(&self.half, integer), 0.0);
        for (&word, &q) in integer.iter().zip(self.product) {
            let (difference, below) = subtract(word, q & negative, 0);
            let magnitude = (difference ^ below).wrapping_sub(below);
            // The unit may have become infinite, and a zero word must still add nothing.
            let (_, nonzero) = subtract(0, magnitude, 0);
            sum += magnitude as f64 * f64::from_bits((unit.to_bits() ^ below << 63) & nonzero);
            unit *= TWO_64;
        }
        sum
    }
}

/// `a - b` with a borrow in and out, each a mask of all ones or none. The compiler would branch on a `bool`.
#[inline(always)]
fn subtract(a: u64, b: u64, borrow: u64) -> (u64, u64) {
    let difference = u128::from(a).wrapping_sub(b.into()).wrapping_sub((borrow & 1).into());
    (difference as u64, Scalar::opaque((difference >> 64) as u64))
}

/// All ones if `a < b`, and otherwise zero.
#[inline(always)]
fn less_mask(a: &[u64], b: &[u64]) -> u64 {
    a.iter().zip(b).fold(0, |borrow, (&a, &b)| subtract(a, b, borrow).1)
}
