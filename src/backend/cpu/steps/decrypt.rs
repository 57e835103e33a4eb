//! The phase of a ciphertext, with a task for each limb. A decryption and the noise budget both start from it.

use super::linear::{STREAMING_COST, add_words};
use crate::backend::cpu::CpuBackend;
use crate::backend::cpu::kernels::{Addend, Source};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::{Shape, Sign};
use crate::math::chain::Form;

/// A cache line between limbs keeps the words at one position from competing for one cache set.
const PADDING: usize = 8;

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
        cpu.workers.for_client().for_each(tasks, self.shape.polys * each, |(limb, words)| match self.form {
            Form::Ntt => self.write_transformed(limb, words),
            Form::Coefficient => self.write_coefficients(limb, words, 1),
        });
    }

    /// The coefficients of the phase, with each limb multiplied by its own public canonical factor.
    pub fn scaled_coefficients(&self, factors: &[u64]) -> Residues {
        let (cpu, degree) = (self.cpu, self.cpu.degree());
        let mut words = Scratch::take(self.shape.limbs * (degree + PADDING));
        let tasks = words.chunks_exact_mut(degree + PADDING).enumerate();
        cpu.workers.for_client().for_each(tasks, self.shape.polys * cpu.transform_cost(), |(limb, words)| {
            let words = &mut words[..degree];
            if self.form == Form::Ntt {
                self.write_transformed(limb, words);
                cpu.kernels(limb).inverse(words, None, factors[limb]);
            } else {
                self.write_coefficients(limb, words, factors[limb]);
            }
        });
        Residues { words, stride: degree + PADDING }
    }

    /// Evaluates one limb in NTT form by Horner's rule, which needs no powers of the secret.
    fn write_transformed(&self, limb: usize, target: &mut [u64]) {
        let (kernels, last) = (self.cpu.kernels(limb), self.shape.polys - 1);
        for poly in (0..last).rev() {
            let leading = (poly + 1 == last).then(|| self.words(last, limb));
            kernels.multiply_add(target, leading, self.secret(limb), Addend::Words(self.words(poly, limb)));
        }
    }

    /// The same in coefficient form, times a public `factor`.
    fn write_coefficients(&self, limb: usize, target: &mut [u64], factor: u64) {
        let (kernels, secret, last) = (self.cpu.kernels(limb), self.secret(limb), self.shape.polys - 1);
        let bound = self.cpu.chain.modulus(limb).value();
        let source = |poly| Source { words: self.words(poly, limb), bound, offset: 0 };
        kernels.forward_times(target, source(last), secret);
        for poly in (1..last).rev() {
            let mut transformed = Scratch::take(target.len());
            kernels.forward(&mut transformed, Some(source(poly)));
            add_words(self.cpu.simd, self.cpu.chain.modulus(limb), target, &transformed, Sign::Plus);
            kernels.multiply_add(target, None, secret, Addend::Zero);
        }
        kernels.inverse(target, None, factor);
        kernels.add_multiples(target, source(0), factor);
    }

    fn words(&self, poly: usize, limb: usize) -> &[u64] {
        &self.ciphertext[(poly * self.shape.limbs + limb) * self.cpu.degree()..][..self.cpu.degree()]
    }

    fn secret(&self, limb: usize) -> &[u64] {
        &self.secret[limb * self.cpu.degree()..][..self.cpu.degree()]
    }
}
