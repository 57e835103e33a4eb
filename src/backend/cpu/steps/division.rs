//! Division by a prime, which ends a key switch and is all of a rescale.

use super::linear::{add_if_negative, add_words, for_each_limb, keep_limbs};
use super::plain::multiply_and_add;
use crate::backend::cpu::CpuBackend;
use crate::backend::cpu::kernels::{Column, Divisor, LinearForm, Source};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::simd::vectorize;
use crate::backend::{Shape, Sign};
use crate::math::chain::{Division, Form, Remainder};

/// This keeps a word positive when a small value is subtracted from it.
const SMALL_BIAS: u64 = 1 << 7;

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
            divider.divide(limb, words, dividend, remainder, &mut divider.work());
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
    /// That of the dividends and the quotients.
    form: Form,
}

impl<'a> Divider<'a> {
    pub fn new(cpu: &'a CpuBackend, divisor: usize) -> Self {
        let division = cpu.tables.level(divisor + 1).division.get_or_init(|| cpu.chain.division(divisor));
        Self { cpu, divisor, division, form: cpu.chain.form }
    }

    /// For dividends in another form than the chain's.
    pub fn in_form(self, form: Form) -> Self {
        Self { form, ..self }
    }

    pub fn remainder_len(&self) -> usize {
        match self.division.remainder {
            Remainder::Centred => self.cpu.degree(),
            Remainder::MultipleOfPlain { .. } => 2 * self.cpu.degree(),
        }
    }

    /// The scratch memory that dividing one limb needs.
    pub fn work(&self) -> Scratch {
        Scratch::take(if self.form == Form::Ntt { self.cpu.degree() } else { 0 })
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

    /// Divides one limb. `work` is as long as [`Self::work`], or longer.
    pub fn divide(
        &self,
        limb: usize,
        target: &mut [u64],
        dividend: Option<&[u64]>,
        remainder: &[u64],
        work: &mut [u64],
    ) {
        match self.division.remainder {
            Remainder::Centred => self.divide_by(limb, target, dividend, self.centred(limb, remainder), work),
            Remainder::MultipleOfPlain { .. } => {
                let residues = self.residues(limb, remainder);
                self.divide_by(limb, target, dividend, self.canonical(limb, &residues), work);
            }
        }
    }

    /// Subtracts small values from a centred remainder, so that a division adds them to its dividend in every limb.
    pub fn absorb(&self, remainder: &mut [u64], values: &[i8]) {
        assert!(matches!(self.division.remainder, Remainder::Centred), "only a centred remainder is one integer");
        vectorize!(self.cpu.simd, {
            for (c, &value) in remainder.iter_mut().zip(values) {
                *c = c.wrapping_add(SMALL_BIAS).wrapping_sub(i64::from(value) as u64);
            }
        })
    }

    /// Divides one limb, by a remainder that has been through [`Self::absorb`].
    pub fn divide_absorbed(&self, limb: usize, target: &mut [u64], remainder: &[u64], work: &mut [u64]) {
        let (q, Source { words, bound, offset }) = (self.cpu.chain.modulus(limb), self.centred(limb, remainder));
        let biased = Source { words, bound: bound + 2 * SMALL_BIAS, offset: q.sub(offset, q.reduce(SMALL_BIAS)) };
        self.divide_by(limb, target, None, biased, work);
    }

    /// Divides one limb of `target + addend`, where the target is in the divider's form and the addend in coefficient
    /// form. The addend joins the remainder, so it needs no transform of its own.
    pub fn divide_sum(&self, limb: usize, target: &mut [u64], addend: &[u64], remainder: &[u64], work: &mut [u64]) {
        let mut residues = self.residues(limb, remainder);
        add_words(self.cpu.simd, self.cpu.chain.modulus(limb), &mut residues, addend, Sign::Minus);
        self.divide_by(limb, target, None, self.canonical(limb, &residues), work);
    }

    /// One over the divisor, modulo the prime of `limb`.
    pub fn inverse(&self, limb: usize) -> u64 {
        self.division.inverses[limb]
    }

    /// Adds a remainder times a public `factor` to canonical words modulo the prime of `limb`.
    pub fn add_remainder(&self, limb: usize, target: &mut [u64], remainder: &[u64], factor: u64) {
        let mut add = |source: Source| self.cpu.kernels(limb).add_multiples(target, source, factor);
        match self.division.remainder {
            Remainder::Centred => add(self.centred(limb, remainder)),
            Remainder::MultipleOfPlain { .. } => add(self.canonical(limb, &self.residues(limb, remainder))),
        }
    }

    fn divide_by(
        &self,
        limb: usize,
        target: &mut [u64],
        dividend: Option<&[u64]>,
        remainder: Source,
        work: &mut [u64],
    ) {
        let by = Divisor { remainder, inverse: self.inverse(limb), form: self.form };
        self.cpu.kernels(limb).divide(target, dividend, by, work);
    }

    /// The canonical residues of a remainder modulo the prime of `limb`.
    pub fn residues(&self, limb: usize, remainder: &[u64]) -> Scratch {
        let (chain, kernels) = (&self.cpu.chain, self.cpu.kernels(limb));
        let (prime, mut residues) = (chain.modulus(self.divisor).value(), Scratch::take(chain.degree()));
        match self.division.remainder {
            Remainder::Centred => kernels.reduce(&mut residues, self.centred(limb, remainder), 1),
            Remainder::MultipleOfPlain { .. } => {
                let columns = vec![
                    Column { bound: prime, weight: 1 },
                    Column { bound: chain.plain().value(), weight: chain.modulus(limb).reduce(prime) },
                ];
                kernels.dot(&mut residues, remainder, &kernels.row(&LinearForm { columns, ..LinearForm::default() }));
            }
        }
        residues
    }

    fn centred<'w>(&self, limb: usize, remainder: &'w [u64]) -> Source<'w> {
        let (q, prime) = (self.cpu.chain.modulus(limb), self.cpu.chain.modulus(self.divisor).value());
        Source { words: remainder, bound: prime, offset: q.neg(q.reduce(prime / 2)) }
    }

    fn canonical<'w>(&self, limb: usize, words: &'w [u64]) -> Source<'w> {
        Source { words, bound: self.cpu.chain.modulus(limb).value(), offset: 0 }
    }
}
