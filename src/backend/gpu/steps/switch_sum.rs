//! A sum of key switches, with one transform of their remainders. The CPU's `steps/switch_sum.rs` has the derivation.
//!
//! Under one key there is also just one product by the key. Each term then gets only those limbs of an ordinary key switch
//! that its remainders and its transparency check need.

use bytemuck::Zeroable;

use super::key_switch::{Batch, Outputs, Switch};
use crate::backend::Shape;
use crate::backend::gpu::arrays::Fresh;
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::kernels::{ADD_UP, ADD_UP_REMAINDERS, DIVIDE_WORDS};
use crate::backend::gpu::params::{
    AddUp, AddUpRemainders, Base, BothDivisors, DivideWords, Divisor, DivisorLimb, Operands, Output, Polys,
    SpreadDigits,
};
use crate::backend::gpu::questions::read_words;
use crate::backend::gpu::session::Session;
use crate::error::Result;
use crate::math::chain::Form;

impl Session<'_> {
    /// The sum of the switches of all ciphertexts in `stack`, with their leading words as `Backend::sum_switches` gives them.
    pub(super) fn sum_stack(
        &self,
        switch: Switch,
        stack: &DeviceArray,
        wants_leading_words: bool,
    ) -> Result<(DeviceArray, Vec<[u64; 2]>)> {
        let (stack, Switch { limbs, rescales, .. }) = (self.substituted(switch, stack, false)?, switch);
        let (terms, kept) = (self.batch(switch, &stack)?, limbs - usize::from(rescales));
        assert!(self.chain.form == Form::Ntt && terms.count <= self.chain.most_digit_terms(limbs));
        let (digits, result) =
            (self.digits(terms, false)?, self.unreported(|| self.result(Shape { polys: 2, limbs: kept }))?);

        let term_sums = self.arrays().scratch(terms.pairs(limbs + 1))?;
        let first_output = if switch.has_several_keys() { 0 } else { kept };
        self.multiply_by_key(switch, terms, digits.spread, Outputs::Limbs(first_output..limbs + 1), term_sums.polys)?;
        let first_limbs = wants_leading_words.then(|| self.arrays().scratch(terms.pairs(1))).transpose()?;
        if let Some(first_limbs) = &first_limbs {
            if first_output > 0 {
                self.multiply_by_key(switch, terms, digits.spread, Outputs::FirstRow, term_sums.polys)?;
            }
            self.divide_sums(terms, term_sums.polys, rescales, first_limbs)?;
        }
        self.add_up_remainders(terms, term_sums.polys, result.polys)?;

        let total = self.add_up(terms.addend.polys, terms.count, switch.shape(), true)?;
        let batch = self.batch(switch, &total.array)?;
        let sums = if switch.has_several_keys() {
            self.add_up(term_sums.polys, terms.count, batch.pairs(kept), true)?
        } else {
            let total_digits = self.add_up(digits.spread.source, terms.count, Shape { polys: 1, limbs }, false)?;
            let spread = SpreadDigits { source: total_digits.polys, terms: terms.count as u64, ..digits.spread };
            let sums = self.arrays().scratch(batch.pairs(kept))?;
            self.multiply_by_key(switch, batch, spread, Outputs::Limbs(0..kept), sums.polys).map(|()| sums)?
        };
        self.divide_rows(self.switch_quotient(batch, sums.polys, rescales, &result)?)?;

        let starts = (0..2 * terms.count).map(|poly| poly * self.chain.degree());
        let places = Vec::from_iter(first_limbs.iter().flat_map(|limbs| starts.clone().map(|at| (&limbs.array, at))));
        Ok((result.array, read_words(&self.streams, &places)?.as_chunks().0.to_vec()))
    }

    fn add_up(&self, source: Polys, terms: usize, shape: Shape, reduces: bool) -> Result<Fresh> {
        let sum = self.arrays().scratch(shape)?;
        let output = Output { target: sum.polys, base: self.base(shape.limbs)?, witness: 0 };
        self.launch_pointwise(ADD_UP, shape, AddUp { output, source, terms: terms as u32, reduces: reduces.into() })?;
        Ok(sum)
    }

    /// Leaves the sum of all remainders in `target` for `divide_rows`. They come from the limbs of `sums` that it lacks.
    fn add_up_remainders(&self, terms: Batch, sums: Polys, target: Polys) -> Result<()> {
        let (kept, limbs) = (target.stride as usize, terms.limbs);
        let special = self.tables.base_with_special(&self.streams, limbs)?.extra;
        let last = self.tables.base_from(&self.streams, kept, limbs - kept)?;
        let dropped = sums.starting_at(0, kept);
        self.inverse_columns(dropped, Base { extra: special, count: last.count + 1, ..last }, 2 * terms.count, 0)?;

        let mut divisors = BothDivisors::zeroed();
        divisors.special = self.tables.divisor(&self.streams, self.chain.primes.len() - 1)?;
        if kept < limbs {
            divisors = self.both_divisors(limbs)?;
            let limbs = divisors.special.limbs + (kept * size_of::<DivisorLimb>()) as u64;
            let output = Output { target: dropped, base: last, witness: 0 };
            let params = DivideWords { output, dividend: dropped, divisor: Divisor { limbs, ..divisors.special } };
            self.launch_pointwise(DIVIDE_WORDS, terms.pairs(1), params)?;
        }
        let base = self.base(kept)?;
        let params = AddUpRemainders {
            output: Output { target, base, witness: 0 },
            by_special: sums.starting_at(0, limbs),
            by_last: if kept < limbs { dropped } else { Polys::zeroed() },
            divisors,
            terms: terms.count as u64,
        };
        self.launch_pointwise(ADD_UP_REMAINDERS, Shape { polys: 2, limbs: kept }, params)?;
        self.forward_columns(Operands::one(target, 2), target, base)
    }
}
