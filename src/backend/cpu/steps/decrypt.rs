//! Decryption: the phase, with a task for each limb, and then its decoding, with a task for each stretch of positions.

use super::linear::{STREAMING_COST, add_words};
use crate::backend::cpu::CpuBackend;
use crate::backend::cpu::kernels::{Addend, Source};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::{Shape, Sign};
use crate::math::chain::Form;
use crate::math::decryption::{Correction, Decoding, DecodingTable};
use crate::math::doubles::{Divisor, truncate};
use crate::math::modulus::Modulus;

/// The most coefficients in one task of a decoding.
const TASK_LEN: usize = 1024;

/// A cache line between limbs keeps the words at one position from competing for one cache set.
const PADDING: usize = 8;

/// This many products of a 60-bit and a 61-bit word fill half of a 128-bit sum.
const SUM_TERMS: usize = 64;

/// The polynomial `c_0 + c_1 * s + c_2 * s^2 + ..`, yet to be computed.
pub struct Phase<'a> {
    pub cpu: &'a CpuBackend,
    pub shape: Shape,
    pub ciphertext: &'a [u64],
    pub form: Form,
    pub secret: &'a [u64],
}

/// Limbs in coefficient form, each `stride` words after the one before.
pub struct Residues {
    pub words: Scratch,
    pub stride: usize,
}

impl Phase<'_> {
    /// Writes the phase in the ciphertext's form.
    pub fn write(&self, target: &mut [u64]) {
        let (cpu, degree) = (self.cpu, self.cpu.degree());
        let each = if self.form == Form::Ntt { STREAMING_COST * degree } else { cpu.transform_cost() };
        let tasks = target[..self.shape.limbs * degree].chunks_exact_mut(degree).enumerate();
        cpu.workers.for_client().for_each(tasks, self.shape.polys * each, |(limb, words)| self.write_limb(limb, words));
    }

    /// The coefficients of the phase, with each limb multiplied by its own public canonical factor.
    pub fn scaled_coefficients(&self, factors: &[u64]) -> Residues {
        let (cpu, degree) = (self.cpu, self.cpu.degree());
        let mut words = Scratch::take(self.shape.limbs * (degree + PADDING));
        let tasks = words.chunks_exact_mut(degree + PADDING).enumerate();
        cpu.workers.for_client().for_each(tasks, self.shape.polys * cpu.transform_cost(), |(limb, words)| {
            let words = &mut words[..degree];
            self.write_limb(limb, words);
            match self.form {
                Form::Ntt => cpu.kernels(limb).inverse(words, None, factors[limb]),
                Form::Coefficient if factors[limb] == 1 => {}
                Form::Coefficient => cpu.kernels(limb).scale(words, None, factors[limb]),
            }
        });
        Residues { words, stride: degree + PADDING }
    }

    /// Evaluates by Horner's rule, which needs no powers of the secret.
    fn write_limb(&self, limb: usize, target: &mut [u64]) {
        let (cpu, degree, last) = (self.cpu, self.cpu.degree(), self.shape.polys - 1);
        let (q, kernels, secret) =
            (cpu.chain.modulus(limb), cpu.kernels(limb), &self.secret[limb * degree..][..degree]);
        let poly = |number: usize| &self.ciphertext[(number * self.shape.limbs + limb) * degree..][..degree];
        if self.form == Form::Ntt {
            for number in (0..last).rev() {
                let leading = (number + 1 == last).then(|| poly(last));
                kernels.multiply_add(target, leading, secret, Addend::Words(poly(number)));
            }
            return;
        }
        let source = |number| Some(Source { words: poly(number), bound: q.value(), offset: 0 });
        kernels.forward(target, source(last));
        for number in (1..last).rev() {
            let mut transformed = Scratch::take(degree);
            kernels.forward(&mut transformed, source(number));
            kernels.multiply_add(target, None, secret, Addend::Words(&transformed));
        }
        kernels.multiply_add(target, None, secret, Addend::Zero);
        kernels.inverse(target, None, 1);
        add_words(cpu.simd, q, target, poly(0), Sign::Plus);
    }
}

pub fn decode(phase: &Phase, decoding: Decoding, target: &mut [u64]) {
    let (cpu, limbs, t) = (phase.cpu, phase.shape.limbs, phase.cpu.chain.plain());
    let table = DecodingTable::new(&cpu.chain, limbs, decoding);
    let divisors = Vec::from_iter(cpu.chain.moduli(limbs).map(|q| Divisor::new(q.value())));
    let Residues { words, stride } = phase.scaled_coefficients(&table.factors);

    let tasks = target[..cpu.degree()].chunks_mut(TASK_LEN).enumerate();
    // Each residue takes two scalar products, and one of those costs as much as four in vectors.
    cpu.workers.for_client().for_each(tasks, 8 * limbs * TASK_LEN, |(index, results)| {
        let words = &words[..];
        for (position, result) in (index * TASK_LEN..).zip(results) {
            let y = |limb: usize| words[limb * stride + position];
            let (correction, carry) = match &table.correction {
                Correction::Gamma { gamma, weights } => {
                    let correction = weighted_sum(gamma, 0, weights, y);
                    (correction, (gamma.value() / 2).wrapping_sub(correction) >> 63)
                }
                Correction::Quotient => {
                    let sum = (0..limbs).fold(0.0, |sum, limb| sum + divisors[limb].divide(y(limb)));
                    (truncate(sum + 0.5), 0)
                }
            };
            let start = u128::from(correction).wrapping_mul(table.correction_weight.into()).wrapping_add(carry.into());
            *result = weighted_sum(t, start, &table.weights, y);
        }
    });
}

/// `start + sum(y(i) * weights[i])` modulo `m`. `start` is below 2^122, `y(i)` below 2^60, and a weight below 2^61.
#[inline(always)]
fn weighted_sum(m: &Modulus, start: u128, weights: &[u64], y: impl Fn(usize) -> u64) -> u64 {
    let mut sum = start;
    for (first, weights) in (0..).step_by(SUM_TERMS).zip(weights.chunks(SUM_TERMS)) {
        for (limb, &weight) in (first..).zip(weights) {
            sum = sum.wrapping_add(u128::from(y(limb)).wrapping_mul(weight.into()));
        }
        sum = m.reduce_wide(sum).into();
    }
    sum as u64
}
