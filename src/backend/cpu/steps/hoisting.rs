//! A rotation's transformed digits, from those of another rotation of the same ciphertext.
//!
//! The two polynomials differ by an automorphism s, which moves coefficients and negates some. Where it negates `x`,
//! SEAL's digit j has `q_j - x` and not `-x`, unless `x` is zero. With `H = (1 + X + .. + X^(N - 1)) / 2`, the mask
//! `H - s(H)` is 1 at the negated places and 0 elsewhere. So if no coefficient is zero,
//!
//! ```text
//! digit_j(s(a)) = s(digit_j(a)) + q_j * (H - s(H))
//! ```
//!
//! over the integers, and in NTT form s only permutes words.

use super::automorphism::{Automorphism, quotient};
use super::key_switch::key_limbs;
use crate::backend::cpu::kernels::PermutedDigit;
use crate::backend::cpu::polynomials::subtract_or_wrap;
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::simd::vectorize;
use crate::backend::cpu::{CpuBackend, decisions};
use crate::math::chain::Form;
use crate::system::memory;

pub struct Hoisted<'a> {
    cpu: &'a CpuBackend,
    limbs: usize,
    /// The transforms of all digits modulo the special prime, and then modulo each prime of the level.
    kept: &'a [u64],
    automorphism: Automorphism,
}

/// Whether digits in coefficient form can serve other rotations.
pub fn has_no_zero(cpu: &CpuBackend, digits: &[u64]) -> bool {
    let verdicts = vectorize!(cpu.simd, { digits.iter().fold(0, |any, word| any | word.wrapping_sub(1)) });
    !decisions::has_zero_coefficient(verdicts)
}

impl<'a> Hoisted<'a> {
    pub fn new(cpu: &'a CpuBackend, limbs: usize, kept: &'a [u64], [kept_element, element]: [u32; 2]) -> Self {
        let automorphism = Automorphism::in_form(cpu, quotient(cpu, element, kept_element), Form::Ntt);
        Self { cpu, limbs, kept, automorphism }
    }

    /// The transform of `H - s(H)` modulo a prime.
    fn mask(&self, prime: usize) -> Scratch {
        let (cpu, q) = (self.cpu, self.cpu.chain.modulus(prime));
        let halves = cpu.tables.level(prime + 1).halves.get_or_init(|| {
            let mut halves = memory::collect(std::iter::repeat_n(q.value().div_ceil(2), cpu.degree()));
            cpu.kernels(prime).forward(&mut halves, None);
            halves
        });
        let (mut mask, modulus) = (Scratch::take(cpu.degree()), q.value());
        self.automorphism.apply(cpu, prime, halves, &mut mask);
        let pairs = mask.iter_mut().zip(halves);
        vectorize!(cpu.simd, { pairs.for_each(|(moved, &half)| *moved = subtract_or_wrap(half, *moved, modulus)) });
        mask
    }

    /// Writes the two sums of the digits times the key, modulo a prime.
    pub fn sum(&self, prime: usize, sums: [&mut [u64]; 2], key: &[&[u64]]) {
        let (cpu, chain) = (self.cpu, &self.cpu.chain);
        let (q, row) = (chain.modulus(prime), (prime + 1) % chain.primes.len());
        let kept = self.kept.chunks_exact(cpu.degree()).skip(row * self.limbs);
        let digits = kept.zip(chain.moduli(self.limbs)).zip(key).map(|((words, own), entry)| PermutedDigit {
            words,
            weight: q.reduce(own.value()),
            keys: key_limbs(cpu, entry, prime),
        });
        let (digits, mask) = (Vec::from_iter(digits), self.mask(prime));
        cpu.kernels(prime).permuted_product(sums, &digits, self.automorphism.places(), &mask);
    }
}
