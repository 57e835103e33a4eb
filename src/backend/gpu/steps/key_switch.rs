//! Key switching. docs/kernels.md has a table of its kernels.

use bytemuck::Zeroable;

use crate::backend::Shape;
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::kernels::{DIVIDE_COLUMNS, KEY_PRODUCT_X2, KEY_PRODUCT_X4, SPREAD_DIGITS};
use crate::backend::gpu::params::{Galois, KeyProduct, MOST_LIMBS, Polys, Quotient, SpreadDigits};
use crate::backend::gpu::session::Session;
use crate::error::Result;
use crate::math::chain::Form;

/// The most scratch memory for the spread digits of one batch of output limbs.
/// Batches small enough to fit L2 are slower, since they leave most of the device idle in the inner product.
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
        // In coefficient form a substitution scatters its reads, so one kernel does it for all that follow.
        if self.chain.form == Form::Coefficient && !self.launcher().is_launch_bound(limbs) {
            let permuted = self.permute(shape, source, self.arrays().scratch(shape)?, 1, galois.inverse, 0)?;
            return self.switch_last_poly(shape, &permuted, Galois::IDENTITY, key);
        }
        self.switch_last_poly(shape, source, galois, key)
    }

    /// Key-switches the last polynomial and adds the others to the outcome, all read through `galois`.
    pub(super) fn switch_last_poly(
        &self,
        shape: Shape,
        source: &DeviceArray,
        galois: Galois,
        key: &[&DeviceArray],
    ) -> Result<DeviceArray> {
        let (addend, limbs) = (self.arrays().polys(source, shape)?, shape.limbs);
        let sums = self.arrays().scratch(Shape { polys: 2, limbs: limbs + 1 })?;
        self.multiply_by_key(limbs, addend.starting_at(shape.polys - 1, 0), galois, key, sums.polys)?;

        let result = self.unknown_result(Shape { polys: 2, limbs })?;
        let quotient = self.quotient(sums.polys, self.chain.primes.len() - 1, &result, 2)?;
        let quotient = Quotient { addend, galois, addend_count: shape.polys as u32 - 1, ..quotient };
        match self.chain.form {
            Form::Ntt => self.divide_in_ntt_form(sums.polys.starting_at(0, limbs), quotient)?,
            Form::Coefficient => self.launch_spread(DIVIDE_COLUMNS, 2, limbs, quotient)?,
        }
        Ok(result.array)
    }

    fn multiply_by_key(
        &self,
        limbs: usize,
        switched: Polys,
        galois: Galois,
        key: &[&DeviceArray],
        sums: Polys,
    ) -> Result<()> {
        let base = self.tables.base_with_special(&self.streams, limbs)?;
        let mut spread = SpreadDigits { source: switched, base, galois, ..SpreadDigits::zeroed() };
        let mut product = KeyProduct {
            target: sums,
            base,
            galois,
            key_limbs: self.chain.primes.len() as u32,
            ..KeyProduct::zeroed()
        };

        let coefficients =
            (self.chain.form == Form::Ntt).then(|| self.arrays().scratch(Shape { polys: 1, limbs })).transpose()?;
        if let Some(coefficients) = &coefficients {
            self.inverse_rows(switched, coefficients.polys, self.base(limbs)?, 1, galois)?;
            if !self.launcher().is_launch_bound(limbs) {
                self.inverse_columns(coefficients.polys, self.base(limbs)?, 1, 0)?;
            }
            let needs_inverse = self.launcher().is_launch_bound(limbs).into();
            spread = SpreadDigits {
                source: coefficients.polys,
                galois: Galois::IDENTITY,
                needs_inverse,
                skips_own_limb: 1,
                ..spread
            };
            product.switched = switched;
        }

        assert!(key.len() == limbs && limbs <= MOST_LIMBS, "a key has an entry for each limb");
        for (address, entry) in product.keys.iter_mut().zip(key) {
            *address = self.arrays().polys(entry, Shape { polys: 2, limbs: self.chain.primes.len() })?.words;
        }

        let batch = self.limbs_per_batch(limbs);
        let digits = self.arrays().scratch(Shape { polys: limbs, limbs: batch })?;
        for first in (0..=limbs).step_by(batch) {
            let (first_limb, count) = (first as u32, batch.min(limbs + 1 - first));
            let spread =
                SpreadDigits { target: digits.polys, first_limb, end_limb: first_limb + count as u32, ..spread };
            self.launch_spread(SPREAD_DIGITS, limbs, count, spread)?;
            // More teams shorten each block, which matters while there are too few to fill the device.
            let kernel =
                if self.launcher().is_launch_bound(limbs) && limbs > 4 { KEY_PRODUCT_X4 } else { KEY_PRODUCT_X2 };
            let product = KeyProduct { digits: digits.polys, first_limb, ..product };
            self.launcher().launch(kernel, [self.launcher().rows(), count as u32, 1], product)?;
        }
        Ok(())
    }

    /// How many output limbs have their digits spread at a time, which bounds the scratch memory.
    fn limbs_per_batch(&self, limbs: usize) -> usize {
        let budget = MOST_DIGIT_BYTES.min(self.tables.device.memory_cap() / 8);
        let most = (budget / (8 * limbs * self.chain.degree())).max(1);
        (limbs + 1).div_ceil((limbs + 1).div_ceil(most))
    }
}
