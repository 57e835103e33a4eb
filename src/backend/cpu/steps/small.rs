//! Polynomials with small signed coefficients: the secret key, and noise.

use super::linear::{STREAMING_COST, add_if_negative, add_words, negate_words};
use crate::backend::Sign;
use crate::backend::client::Noise;
use crate::backend::cpu::CpuBackend;
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::simd::{Simd, vectorize};
use crate::math::chain::{Form, Scheme};

impl CpuBackend {
    /// Writes N small values as one polynomial of `limbs` limbs, in `form`. Every magnitude is below every prime.
    pub fn lift_small(&self, limbs: usize, values: &[i8], form: Form, target: &mut [u64]) {
        let degree = self.degree();
        let products = if form == Form::Ntt { self.transform_cost() } else { STREAMING_COST * degree };
        let tasks = target[..limbs * degree].chunks_exact_mut(degree).enumerate();
        self.workers.for_client().for_each(tasks, products, |(limb, words)| {
            residues(self, limb, values, words);
            if form == Form::Ntt {
                self.kernels(limb).forward(words, None);
            }
        });
    }
}

pub fn residues(cpu: &CpuBackend, limb: usize, values: &[i8], target: &mut [u64]) {
    small_residues(cpu.simd, values, cpu.chain.modulus(limb).value(), target);
}

/// Writes each value modulo `q`. As in SEAL, `q` is added once to a negative one.
pub fn small_residues(simd: Simd, values: &[i8], q: u64, target: &mut [u64]) {
    assert_eq!(values.len(), target.len(), "a small polynomial has N coefficients");
    vectorize!(simd, {
        target.iter_mut().zip(values).for_each(|(word, &value)| *word = add_if_negative(i64::from(value) as u64, q));
    })
}

/// The error polynomials of some encryptions, drawn once for all their limbs.
pub struct Errors<'a> {
    cpu: &'a CpuBackend,
    /// N bytes for each polynomial.
    values: Scratch,
}

impl<'a> Errors<'a> {
    pub fn draw<'n>(cpu: &'a CpuBackend, noises: impl ExactSizeIterator<Item = Noise<'n>>) -> Self {
        let mut values = Scratch::take((noises.len() * cpu.degree()).div_ceil(size_of::<u64>()));
        let polys = bytemuck::cast_slice_mut(&mut values).chunks_exact_mut(cpu.degree());
        cpu.sampler().draw_each(noises.zip(polys));
        Self { cpu, values }
    }

    pub fn values(&self, poly: usize) -> &[i8] {
        &bytemuck::cast_slice(&self.values)[poly * self.cpu.degree()..][..self.cpu.degree()]
    }

    /// Writes one limb of polynomial number `poly` in coefficient form, times t for BGV.
    pub fn write_limb(&self, poly: usize, limb: usize, target: &mut [u64]) {
        let cpu = self.cpu;
        residues(cpu, limb, self.values(poly), target);
        if cpu.chain.scheme == Scheme::Bgv {
            cpu.kernels(limb).scale(target, None, cpu.chain.modulus(limb).reduce(cpu.chain.plain().value()));
        }
    }

    /// Adds one limb of polynomial number `poly` to canonical coefficients, and negates the sums.
    pub fn add_and_negate(&self, poly: usize, limb: usize, target: &mut [u64]) {
        let (cpu, q) = (self.cpu, self.cpu.chain.modulus(limb));
        if cpu.chain.scheme == Scheme::Bgv {
            add_words(cpu.simd, q, target, &self.limb(poly, limb), Sign::Plus);
            return negate_words(cpu.simd, q, target);
        }
        let (q, values) = (q.value(), self.values(poly));
        vectorize!(cpu.simd, {
            for (word, &value) in target.iter_mut().zip(values) {
                let negated = add_if_negative((i64::from(value) as u64).wrapping_neg(), q);
                *word = add_if_negative(negated.wrapping_sub(*word), q);
            }
        })
    }

    /// As [`Self::write_limb`], into scratch memory.
    pub fn limb(&self, poly: usize, limb: usize) -> Scratch {
        let mut words = Scratch::take(self.cpu.degree());
        self.write_limb(poly, limb, &mut words);
        words
    }
}
