//! Key switching with a prepared key, in the three stages of [`crate::math::decomposition`].

use bytemuck::Zeroable;

use super::key_switch::Batch;
use crate::backend::Shape;
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::kernels::{LIFT_KEY, PACK_KEY, PREPARED_PRODUCT, RETURN_SUMS};
use crate::backend::gpu::params::{
    Addend, Base, LANES, LiftKey, Operands, PackKey, Polys, PreparedProduct, Quotient, ReturnSums, STRIP, SpreadDigits,
    staged_bytes,
};
use crate::backend::gpu::session::Session;
use crate::error::Result;
use crate::math::chain::Form;

impl Session<'_> {
    /// The prepared form of each of a key's `entries`.
    pub(super) fn prepared(&self, entries: &[&DeviceArray]) -> Result<Vec<DeviceArray>> {
        let (table, layout) = self.tables.decomposition(&self.streams)?;
        let entry_shape = Shape { polys: 2, limbs: self.chain.primes.len() };
        let lifted_shape = Shape { polys: 2 * layout.groups.len(), limbs: layout.auxiliary };
        let (coefficients, lifted) = (self.arrays().scratch(entry_shape)?, self.arrays().scratch(lifted_shape)?);
        let base = self.base(entry_shape.limbs)?;
        let lift = LiftKey {
            source: coefficients.polys,
            target: lifted.polys,
            primes: base.own,
            factors: table.lift_factors,
            groups: table.lift,
        };
        let steps = table.lift.iter().fold(0, |most, group| most.max(group.matrix.steps));
        let buffers = self.streams.allocate_together(layout.entry_limbs() * self.chain.degree(), entries.len())?;
        let prepared = Vec::from_iter(buffers.into_iter().map(DeviceArray::from));
        for (entry, target) in entries.iter().zip(&prepared) {
            self.transform_into(Form::Coefficient, self.arrays().polys(entry, entry_shape)?, lift.source, base, 2, 0)?;
            self.launch_conversion(LIFT_KEY, lifted_shape.polys as u32, table.lift[0].matrix, steps, lift)?;
            self.transform_into(Form::Ntt, lifted.polys, lifted.polys, table.auxiliary, lifted_shape.polys, 0)?;
            let grid = [self.launcher().rows(), layout.groups.len() as u32, table.auxiliary.count];
            let pack = PackKey { source: lifted.polys, target: self.arrays().address(target)? };
            self.launcher().launch(PACK_KEY, grid, pack)?;
        }
        Ok(prepared)
    }

    pub(super) fn switch_decomposed(&self, batch: Batch, entries: &[&DeviceArray]) -> Result<DeviceArray> {
        let ((table, layout), Batch { count, limbs, .. }) = (self.tables.decomposition(&self.streams)?, batch);
        let (auxiliary, groups) = (table.auxiliary, layout.groups_at(limbs));

        let digits = self.digits(batch, false)?;
        let spread_digits = self.arrays().scratch(Shape { polys: count * limbs, limbs: layout.auxiliary })?;
        let base = Base { extra: auxiliary.own, count: limbs as u32 + auxiliary.count, ..self.base(limbs)? };
        let (first_limb, end_limb) = (base.own_count, base.count);
        let spread = SpreadDigits { target: spread_digits.polys, base, first_limb, end_limb, ..digits.spread };
        self.spread_digits(count * limbs, spread)?;

        let sums = self.arrays().scratch(Shape { polys: 2 * count * groups, limbs: layout.auxiliary })?;
        let product = PreparedProduct {
            digits: spread_digits.polys,
            target: sums.polys,
            auxiliary: auxiliary.own,
            digit_count: limbs as u32,
            groups: groups as u32,
            entries: self.entries(&entries[..limbs], layout.entry_limbs())?,
        };
        self.launcher().launch(PREPARED_PRODUCT, [self.launcher().rows(), count as u32, auxiliary.count], product)?;
        self.inverse_columns(sums.polys, auxiliary, 2 * count * groups, 0)?;

        let (result, is_ntt_form) = (self.result(batch.pairs(limbs))?, self.chain.form == Form::Ntt);
        let quotient = self.switch_quotient(batch, Polys::zeroed(), false, &result)?;
        let Quotient { target, primes, divisor, addend, witness, .. } = quotient;
        let (addend, witness) = if is_ntt_form { (Addend::zeroed(), 0) } else { (addend, witness) };
        let (source, special) = (sums.polys, table.special);
        let params = ReturnSums { source, target, addend, primes, divisor, witness, special, groups: table.back };
        let (grid, block) = ([self.chain.degree() as u32 / STRIP, quotient.polys, 1], [LANES, groups as u32]);
        let shared_bytes = staged_bytes(groups as u32 * table.special.steps);
        self.launcher().launch_shaped(RETURN_SUMS, grid, block, shared_bytes, params)?;
        if is_ntt_form {
            self.forward_columns(Operands::one(result.polys, 2 * count), result.polys, self.base(limbs)?)?;
            self.divide_rows(quotient)?;
        }
        Ok(result.array)
    }
}
