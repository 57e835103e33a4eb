//! Key switching. docs/kernels.md has a table of its kernels.

use bytemuck::Zeroable;

use crate::backend::Shape;
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::kernels::{DIVIDE_COLUMNS, KEY_PRODUCT_X2, KEY_PRODUCT_X4, SPREAD_DIGITS};
use crate::backend::gpu::params::{Galois, KeyProduct, MOST_LIMBS, Polys, Quotient, SpreadDigits};
use crate::backend::gpu::session::Session;
use crate::error::Result;
use crate::math::chain::Form;

/// The most scratch memory for the spread digits of one group of output limbs.
/// Groups small enough to fit L2 are slower, since they leave most of the device idle in the inner product.
const MOST_DIGIT_BYTES: usize = 300 << 20;

impl Session<'_> {
    pub(super) fn substitute(
        &self,
        limbs: usize,
        source: &DeviceArray,
        galois: Galois,
        key: &[&DeviceArray],
    ) -> Result<DeviceArray> {
        let shape = Shape { polys: 2, limbs };
        let batch = Shape { polys: 2 * self.ciphertexts_in(source, shape), limbs };
        // In coefficient form a substitution scatters its reads, so one kernel does it for all that follow.
        if self.chain.form == Form::Coefficient && !self.launcher().is_launch_bound(batch.polys / 2 * limbs) {
            let permuted = self.permute(batch, source, self.arrays().scratch(batch)?, 1, galois.inverse, 0)?;
            return self.switch_last_poly(shape, &permuted, Galois::IDENTITY, key);
        }
        self.switch_last_poly(shape, source, galois, key)
    }

    fn ciphertexts_in(&self, batch: &DeviceArray, shape: Shape) -> usize {
        batch.len() / shape.words(self.chain.degree())
    }

    /// For each ciphertext of `source`, key-switches the last polynomial and adds the others to the outcome, all read through `galois`.
    pub(super) fn switch_last_poly(
        &self,
        shape: Shape,
        source: &DeviceArray,
        galois: Galois,
        key: &[&DeviceArray],
    ) -> Result<DeviceArray> {
        let (addend, limbs) = (self.arrays().polys(source, shape)?, shape.limbs);
        let count = self.ciphertexts_in(source, shape);
        let sums = self.arrays().scratch(Shape { polys: 2 * count, limbs: limbs + 1 })?;
        let switched = Polys { stride: (shape.polys * limbs) as u32, ..addend.starting_at(shape.polys - 1, 0) };
        self.multiply_by_key(Shape { polys: count, limbs }, switched, galois, key, sums.polys)?;

        let result = self.result(Shape { polys: 2 * count, limbs })?;
        let quotient = self.quotient(sums.polys, self.chain.primes.len() - 1, &result, 2 * count)?;
        let quotient = Quotient { addend, galois, addend_count: shape.polys as u32 - 1, ..quotient };
        match self.chain.form {
            Form::Ntt => self.divide_in_ntt_form(sums.polys.starting_at(0, limbs), quotient)?,
            Form::Coefficient => self.launch_spread(DIVIDE_COLUMNS, 2 * count, limbs, quotient)?,
        }
        Ok(result.array)
    }

    fn multiply_by_key(
        &self,
        shape: Shape,
        switched: Polys,
        galois: Galois,
        key: &[&DeviceArray],
        sums: Polys,
    ) -> Result<()> {
        let (Shape { polys, limbs }, is_launch_bound) =
            (shape, self.launcher().is_launch_bound(shape.polys * shape.limbs));
        let base = self.tables.base_with_special(&self.streams, limbs)?;
        let mut spread = SpreadDigits { source: switched, base, galois, ..SpreadDigits::zeroed() };
        let mut product = KeyProduct {
            target: sums,
            base,
            galois,
            key_limbs: self.chain.primes.len() as u32,
            ..KeyProduct::zeroed()
        };

        let coefficients = (self.chain.form == Form::Ntt).then(|| self.arrays().scratch(shape)).transpose()?;
        if let Some(coefficients) = &coefficients {
            self.inverse_rows(switched, coefficients.polys, self.base(limbs)?, polys, galois)?;
            if !is_launch_bound {
                self.inverse_columns(coefficients.polys, self.base(limbs)?, polys, 0)?;
            }
            spread = SpreadDigits {
                source: coefficients.polys,
                galois: Galois::IDENTITY,
                needs_inverse: is_launch_bound.into(),
                skips_own_limb: 1,
                ..spread
            };
            product.switched = switched;
        }

        assert!(key.len() == limbs && limbs <= MOST_LIMBS, "a key has an entry for each limb");
        for (address, entry) in product.keys.iter_mut().zip(key) {
            *address = self.arrays().polys(entry, Shape { polys: 2, limbs: self.chain.primes.len() })?.words;
        }

        let group = self.limbs_per_group(shape);
        let digits = self.arrays().scratch(Shape { polys: polys * limbs, limbs: group })?;
        for first in (0..=limbs).step_by(group) {
            let (first_limb, count) = (first as u32, group.min(limbs + 1 - first));
            let spread =
                SpreadDigits { target: digits.polys, first_limb, end_limb: first_limb + count as u32, ..spread };
            self.launch_spread(SPREAD_DIGITS, polys * limbs, count, spread)?;
            // More teams shorten each block, which matters while there are too few to fill the device.
            let kernel = if is_launch_bound && limbs > 4 { KEY_PRODUCT_X4 } else { KEY_PRODUCT_X2 };
            let product = KeyProduct { digits: digits.polys, first_limb, ..product };
            self.launcher().launch(kernel, [self.launcher().rows(), count as u32, polys as u32], product)?;
        }
        Ok(())
    }

    /// How many output limbs have their digits spread at a time, which bounds the scratch memory.
    fn limbs_per_group(&self, Shape { polys, limbs }: Shape) -> usize {
        let budget = MOST_DIGIT_BYTES.min(self.tables.device.room() / 8);
        let most = (budget / (8 * polys * limbs * self.chain.degree())).max(1);
        (limbs + 1).div_ceil((limbs + 1).div_ceil(most))
    }
}
