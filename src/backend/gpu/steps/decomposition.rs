//! Key switching with a prepared key, in the three stages of [`crate::math::decomposition`].

use bytemuck::Zeroable;

use super::key_switch::Batch;
use crate::backend::Shape;
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::kernels::{
    FINISH_KEY, INVERSE_HALVES, LIFT_KEY, MERGE_REMAINDERS, PREPARED_PRODUCT, RETURN_SUMS, SPREAD_HALVES,
};
use crate::backend::gpu::params::{
    Addend, FinishKey, Galois, InverseHalves, LANES, LiftKey, MergeRemainders, Operands, Polys, PreparedProduct,
    Quotient, ReturnSums, STRIP, SpreadDigits, SpreadHalves, staged_bytes,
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
            factors: table.lift_factors.address,
            groups: table.lift,
        };
        let (source, auxiliary, galois) = (lifted.polys, table.auxiliary.address(), Galois::IDENTITY);
        let spread =
            SpreadHalves { source, target: source, primes: base.own, auxiliary, galois, digits: 1, is_lifted: 1 };
        let steps = table.lift.iter().fold(0, |most, group| most.max(group.matrix.steps));
        let buffers = self.streams.allocate_together(layout.entry_limbs() * self.chain.degree(), entries.len())?;
        let prepared = Vec::from_iter(buffers.into_iter().map(DeviceArray::from));
        for (entry, target) in entries.iter().zip(&prepared) {
            self.transform_into(Form::Coefficient, self.arrays().polys(entry, entry_shape)?, lift.source, base, 2, 0)?;
            self.launch_conversion(LIFT_KEY, lifted_shape.polys as u32, table.lift[0].matrix, steps, lift)?;
            self.launch_columns(SPREAD_HALVES, [lifted_shape.polys as u32, layout.auxiliary as u32], spread)?;
            let grid = [self.launcher().rows(), layout.groups.len() as u32, layout.auxiliary as u32];
            let finish = FinishKey { source, target: self.arrays().address(target)?, auxiliary };
            self.launcher().launch(FINISH_KEY, grid, finish)?;
        }
        Ok(prepared)
    }

    /// With `rescales`, which needs NTT form, the result has been divided by its last prime too.
    pub(super) fn switch_decomposed(
        &self,
        batch: Batch,
        entries: &[&DeviceArray],
        rescales: bool,
    ) -> Result<DeviceArray> {
        let ((table, layout), Batch { count, limbs, .. }) = (self.tables.decomposition(&self.streams)?, batch);
        let (auxiliary, groups) = (table.auxiliary.address(), layout.groups_at(limbs));

        let digits = self.digits(batch, false)?;
        let spread_digits = self.arrays().scratch(Shape { polys: count * limbs, limbs: layout.auxiliary })?;
        let (SpreadDigits { source, galois, .. }, primes) = (digits.spread, self.base(limbs)?.own);
        let target = spread_digits.polys;
        let spread = SpreadHalves { source, target, primes, auxiliary, galois, digits: limbs as u32, is_lifted: 0 };
        self.spread_digits(SPREAD_HALVES, count * limbs, layout.auxiliary, spread)?;

        let sums = self.arrays().scratch(Shape { polys: 2 * count * groups, limbs: layout.auxiliary })?;
        let product = PreparedProduct {
            digits: spread_digits.polys,
            target: sums.polys,
            auxiliary,
            digit_count: limbs as u32,
            groups: groups as u32,
            entries: self.entries(&entries[..limbs], layout.entry_limbs())?,
        };
        let grid = [self.launcher().rows(), count as u32, layout.auxiliary as u32];
        self.launcher().launch(PREPARED_PRODUCT, grid, product)?;
        let inverse = InverseHalves { target: sums.polys, auxiliary };
        self.launch_columns(INVERSE_HALVES, [layout.auxiliary as u32, (2 * count * groups) as u32], inverse)?;

        let result = self.result(batch.pairs(limbs - usize::from(rescales)))?;
        let unrescaled = rescales.then(|| self.arrays().scratch(batch.pairs(limbs))).transpose()?;
        let (target, is_ntt_form) = (unrescaled.as_ref().unwrap_or(&result).polys, self.chain.form == Form::Ntt);
        let quotient = self.switch_quotient(batch, Polys::zeroed(), rescales, &result)?;
        let Quotient { primes, divisor, addend, witness, .. } = quotient;
        let (addend, witness) = if is_ntt_form { (Addend::zeroed(), 0) } else { (addend, witness) };
        let (source, special) = (sums.polys, table.special);
        let params =
            ReturnSums { source, target, addend, primes, auxiliary, divisor, witness, special, groups: table.back };
        let (grid, block) = ([self.chain.degree() as u32 / STRIP, quotient.polys, 1], [LANES, groups as u32]);
        let shared_bytes = staged_bytes(groups as u32 * table.special.steps);
        self.launcher().launch_shaped(RETURN_SUMS, grid, block, shared_bytes, params)?;
        if is_ntt_form {
            if rescales {
                self.merge_remainders(batch, target, quotient)?;
            } else {
                self.forward_columns(Operands::one(target, 2 * count), target, self.base(limbs)?)?;
            }
            self.divide_rows(quotient)?;
        }
        Ok(result.array)
    }

    /// Adds the rescale's remainders to what `return_sums` left in `source`, and starts their transform for `divide_rows`.
    fn merge_remainders(&self, batch: Batch, source: Polys, quotient: Quotient) -> Result<()> {
        let (Batch { count, limbs, addend }, Quotient { target, primes, .. }) = (batch, quotient);
        // The switched polynomials lie between the addends. Transforming a limb of them too keeps this to one launch.
        let polys = count * (addend.count as usize + 1);
        let last = self.arrays().scratch(Shape { polys, limbs: 1 })?;
        let last_base = self.tables.base_from(&self.streams, limbs - 1, 1)?;
        self.inverse_rows(addend.polys.starting_at(0, limbs - 1), last.polys, last_base, polys, addend.galois)?;
        let addend = Addend { polys: last.polys, galois: Galois::IDENTITY, ..addend };
        let params = MergeRemainders { source, addend, target, primes, divisors: self.both_divisors(limbs)? };
        self.spread_divisor(MERGE_REMAINDERS, batch.pairs(limbs - 1), params)
    }
}
