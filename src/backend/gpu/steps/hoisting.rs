//! Rotations of one ciphertext that share its transformed digits. The CPU's `steps/hoisting.rs` has the derivation.

use super::key_switch::{Batch, Switch};
use crate::backend::Shape;
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::kernels::{FILL, HOISTED_PRODUCT, SPREAD_DIGITS};
use crate::backend::gpu::params::{Fill, Galois, HoistedProduct, MOST_LIMBS, Operands, Output, Polys, SpreadDigits};
use crate::backend::gpu::questions::census;
use crate::backend::gpu::session::Session;
use crate::error::Result;
use crate::math::chain::Form;

/// The digits, and then the polynomial H of the mask, each modulo the level's primes and the special one.
pub(in crate::backend::gpu) fn digits_shape(limbs: usize) -> Shape {
    Shape { polys: limbs + 1, limbs: limbs + 1 }
}

impl Session<'_> {
    /// What all rotations of a ciphertext can share, or `None` if a digit has a zero coefficient. It waits to learn that.
    pub fn transform_digits(self, limbs: usize, source: &DeviceArray) -> Result<Option<DeviceArray>> {
        assert!(limbs < MOST_LIMBS, "the kernels have room for the special prime");
        let batch = self.batch(Switch { limbs, element: Some(1), key: &[], rescales: false }, source)?;
        let digits = self.digits(batch, false)?;
        let len = limbs * self.chain.degree();
        if (census(&self.streams, digits.spread.source.words, len)?.nonzero as usize) < len {
            return Ok(None);
        }

        let (mut kept, base) =
            (self.arrays().scratch(digits_shape(limbs))?, self.tables.base_with_special(&self.streams, limbs)?);
        let spread = SpreadDigits { target: kept.polys, base, end_limb: base.count, ..digits.spread };
        self.launch_spread(SPREAD_DIGITS, limbs, limbs + 1, spread)?;

        let (target, mut residues) = (kept.polys.starting_at(limbs, 0), [0; MOST_LIMBS]);
        let primes = self.chain.primes[..limbs].iter().chain(self.chain.primes.last());
        residues.iter_mut().zip(primes).for_each(|(half, prime)| *half = prime.modulus.value().div_ceil(2));
        let halves = Fill { output: Output { target, base, witness: 0 }, residues };
        self.launch_pointwise(FILL, Shape { polys: 1, limbs: limbs + 1 }, halves)?;
        self.forward_columns(Operands::one(target, 1), target, base)?;
        self.forward_rows(kept.polys, base, limbs + 1, 0)?;
        self.finish([&mut kept.array])?;
        Ok(Some(kept.array))
    }

    pub(super) fn rotate_hoisted(
        &self,
        batch: Batch,
        digits: &DeviceArray,
        key: &[&DeviceArray],
    ) -> Result<DeviceArray> {
        assert!(batch.count == 1, "digits are those of one ciphertext");
        let (limbs, primes) = (batch.limbs, self.chain.primes.len());
        let (sums, base) =
            (self.arrays().scratch(batch.pairs(limbs + 1))?, self.tables.base_with_special(&self.streams, limbs)?);
        let product = HoistedProduct {
            output: Output { target: sums.polys, base, witness: 0 },
            digits: self.arrays().polys(digits, digits_shape(limbs))?,
            galois: batch.addend.galois,
            key_limbs: primes as u64,
            keys: self.entries(key.iter().copied(), [limbs, 2 * primes])?,
        };
        self.launch_pointwise(HOISTED_PRODUCT, Shape { polys: 1, limbs: limbs + 1 }, product)?;

        let (inverted, base): (Polys, _) = match self.chain.form {
            Form::Ntt => (sums.polys.starting_at(0, limbs), self.tables.base_from(&self.streams, primes - 1, 1)?),
            Form::Coefficient => (sums.polys, base),
        };
        self.inverse_rows(inverted, inverted, base, 2, Galois::IDENTITY)?;
        let result = self.result(batch.pairs(limbs))?;
        self.divide_sums(batch, sums.polys, false, &result)?;
        Ok(result.array)
    }
}
