//! Division by a prime, which ends a key switch and is all of a rescale.

use super::linear::{add_if_negative, for_each_limb, keep_limbs};
use super::plain::multiply_and_add;
use crate::backend::Shape;
use crate::backend::cpu::CpuBackend;
use crate::backend::cpu::kernels::{Column, Divisor, LinearForm, Source};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::simd::vectorize;
use crate::math::chain::{Division, Form, Remainder};

pub fn divide_by_last_prime(cpu: &CpuBackend, shape: Shape, source: Option<&[u64]>, target: &mut [u64]) {
    let (degree, last) = (cpu.degree(), shape.limbs - 1);
    let divider = Divider::new(cpu, last);
    let mut remainders = Scratch::take(shape.polys * divider.remainder_len());
    let input = source.unwrap_or(target);
    let tasks = remainders.chunks_exact_mut(divider.remainder_len()).enumerate();
    cpu.workers.for_each(tasks, cpu.transform_cost(), |(poly, remainder)| {
        divider.find_remainder(&input[(poly * shape.limbs + last) * degree..][..degree], cpu.chain.form, remainder);
    });

    // In place, the limbs are divided where they lie and moved together afterwards.
    let layout = Shape { limbs: if source.is_some() { last } else { shape.limbs }, ..shape };
    for_each_limb(cpu, layout, target, cpu.transform_cost(), |index, words| {
        let (poly, limb) = (index / layout.limbs, index % layout.limbs);
        if limb < last {
            let dividend = source.map(|source| &source[(poly * shape.limbs + limb) * degree..][..degree]);
            let remainder = &remainders[poly * divider.remainder_len()..];
            divider.divide(limb, words, dividend, remainder, &mut Scratch::take(degree));
        }
    });
    keep_limbs(cpu, layout, None, last, target);
}

/// Divides by one prime of the chain, a limb at a time.
///
/// A remainder is kept as N words `c + floor(P / 2) mod P` where it is centred, and otherwise as N words `c` and N
/// words `c * factor mod t`.
pub struct Divider<'a> {
    cpu: &'a CpuBackend,
    divisor: usize,
    division: &'a Division,
}

impl<'a> Divider<'a> {
    pub fn new(cpu: &'a CpuBackend, divisor: usize) -> Self {
        let division = cpu.tables.level(divisor + 1).division.get_or_init(|| cpu.chain.division(divisor));
        Self { cpu, divisor, division }
    }

    pub fn remainder_len(&self) -> usize {
        match self.division.remainder {
            Remainder::Centred => self.cpu.degree(),
            Remainder::MultipleOfPlain { .. } => 2 * self.cpu.degree(),
        }
    }

    /// Writes the remainder of a dividend, given its limb modulo the divisor in `form`.
    pub fn find_remainder(&self, words: &[u64], form: Form, remainder: &mut [u64]) {
        let (cpu, prime) = (self.cpu, self.cpu.chain.modulus(self.divisor).value());
        let (c, multiples) = remainder.split_at_mut(cpu.degree());
        match form {
            Form::Ntt => cpu.kernels(self.divisor).inverse(c, Some(words), 1),
            Form::Coefficient => c.copy_from_slice(words),
        }
        match self.division.remainder {
            Remainder::Centred => vectorize!(cpu.simd, {
                c.iter_mut().for_each(|c| *c = add_if_negative(c.wrapping_sub(prime.div_ceil(2)), prime));
            }),
            Remainder::MultipleOfPlain { factor } => {
                multiply_and_add(cpu.chain.plain(), multiples, c, factor, 0);
            }
        }
    }

    /// Divides one limb in the chain's form. `work` has N words.
    pub fn divide(
        &self,
        limb: usize,
        target: &mut [u64],
        dividend: Option<&[u64]>,
        remainder: &[u64],
        work: &mut [u64],
    ) {
        let (cpu, prime) = (self.cpu, self.cpu.chain.modulus(self.divisor).value());
        let (q, kernels) = (cpu.chain.modulus(limb), cpu.kernels(limb));

        let mut reduced;
        let remainder = match self.division.remainder {
            Remainder::Centred => Source { words: remainder, bound: prime, offset: q.neg(q.reduce(prime / 2)) },
            Remainder::MultipleOfPlain { .. } => {
                let columns = vec![
                    Column { bound: prime, weight: 1 },
                    Column { bound: cpu.chain.plain().value(), weight: q.reduce(prime) },
                ];
                reduced = Scratch::take(cpu.degree());
                kernels.dot(&mut reduced, remainder, &kernels.row(&LinearForm { columns, ..LinearForm::default() }));
                Source { words: &reduced, bound: q.value(), offset: 0 }
            }
        };
        let by = Divisor { remainder, inverse: self.division.inverses[limb], form: cpu.chain.form };
        kernels.divide(target, dividend, by, work);
    }
}
