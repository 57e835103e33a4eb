//! The steps of a plan on a device.

use crate::backend::Shape;
use crate::backend::batches::Batches;
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::kernels::{CONVERT, MULTIPLY_LIMBS, MULTIPLY_WORDS, PAIR_PRODUCT_ROWS};
use crate::backend::gpu::params::{Convert, MultiplyWords, Operands, Output, PairProductRows, Polys, WholeLimbs};
use crate::backend::gpu::session::Session;
use crate::backend::gpu::tables::ConversionTable;
use crate::error::Result;
use crate::math::chain::Form;
use crate::math::conversion::Conversion;

/// A grid's second and third dimensions end at 65535. Tests split sooner, to stay small.
const MOST_POLYS: usize = if cfg!(test) { 3 } else { 1 << 15 };

/// The first polynomial and the count of each part of a batch that one launch takes.
fn parts(shape: Shape) -> impl Iterator<Item = (usize, usize)> {
    (0..shape.polys).step_by(MOST_POLYS).map(move |first| (first, MOST_POLYS.min(shape.polys - first)))
}

impl Batches for Session<'_> {
    fn build_tables(&self, conversion: Option<&Conversion>) -> Result<()> {
        self.base(self.chain.primes.len())?;
        conversion.map_or(Ok(()), |conversion| self.tables.conversion(&self.streams, conversion).map(drop))
    }

    fn transform_batch(&self, shape: Shape, target: &mut DeviceArray, form: Form) -> Result<()> {
        let base = self.base(shape.limbs)?;
        self.in_place(shape, target, |polys, _, count| self.transform_into(form, polys, polys, base, count, 0))
    }

    fn multiply_batch(
        &self,
        shape: Shape,
        target: &mut DeviceArray,
        other: &DeviceArray,
        is_fused: bool,
    ) -> Result<()> {
        let (base, others) = (self.base(shape.limbs)?, self.arrays().polys(other, shape)?);
        if is_fused && self.takes_whole_limbs(shape.polys * shape.limbs) {
            return self.in_place(shape, target, |target, first, count| {
                let (source, polys) = (others.starting_at(first, 0), count as u32);
                let params = WholeLimbs { source, target, base, witness: 0, polys, padding: 0 };
                self.launch_limbs(MULTIPLY_LIMBS, polys, params)
            });
        }
        // One launch for both factors' column passes needs scratch memory for both. In a large batch that costs more,
        // by pushing data out of L2, than the second launch.
        let is_paired = is_fused && self.launcher().is_launch_bound(shape.polys * shape.limbs);
        let work =
            self.arrays().scratch(Shape { polys: shape.polys.min(MOST_POLYS) << u32::from(is_paired), ..shape })?;
        self.in_place(shape, target, |target, first, count| {
            let (other, work, polys) = (others.starting_at(first, 0), work.polys, count as u32);
            if !is_fused {
                self.transform_into(Form::Ntt, target, target, base, count, 0)?;
                self.transform_into(Form::Ntt, other, work, base, count, 0)?;
                let params = MultiplyWords { output: Output { target, base, witness: 0 }, other: work };
                self.launch_pointwise(MULTIPLY_WORDS, Shape { polys: count, ..shape }, params)?;
                return self.transform_into(Form::Coefficient, target, target, base, count, 0);
            }
            let factors = if is_paired {
                let both = Operands { second: other, second_count: polys, ..Operands::one(target, count) };
                self.forward_columns(both, work, base)?;
                [work, work.starting_at(count, 0)]
            } else {
                self.forward_columns(Operands::one(target, count), target, base)?;
                self.forward_columns(Operands::one(other, count), work, base)?;
                [target, work]
            };
            let params = PairProductRows { factors, target, base, polys, padding: 0 };
            self.launcher().launch(
                PAIR_PRODUCT_ROWS,
                [self.launcher().rows(), base.count, polys.div_ceil(2)],
                params,
            )?;
            self.inverse_columns(target, base, count, 0)
        })
    }

    fn convert_batch(
        &self,
        shape: Shape,
        source: &DeviceArray,
        conversion: &Conversion,
        target: &mut DeviceArray,
    ) -> Result<()> {
        let (base, source) = (self.base(shape.limbs)?, self.arrays().polys(source, shape)?);
        let ConversionTable { factors, matrix, .. } = *self.tables.conversion(&self.streams, conversion)?;
        let result = self.arrays().scratch(Shape { limbs: matrix.outputs as usize, ..shape })?;
        for (first, count) in parts(shape) {
            let (source, target) = (source.starting_at(first, 0), result.polys.starting_at(first, 0));
            let params = Convert { source, target, base, factors, matrix };
            self.launch_conversion(CONVERT, count as u32, matrix, matrix.steps, params)?;
        }
        *target = result.array;
        Ok(())
    }
}

impl Session<'_> {
    /// Calls `write` with each part of `target`, the number of its first polynomial, and its count.
    fn in_place(
        &self,
        shape: Shape,
        target: &mut DeviceArray,
        write: impl Fn(Polys, usize, usize) -> Result<()>,
    ) -> Result<()> {
        self.streams.take_over(target)?;
        let polys = self.arrays().polys(target, shape)?;
        let outcome = parts(shape).try_for_each(|(first, count)| write(polys.starting_at(first, 0), first, count));
        target.buffer().mark_written();
        outcome
    }
}
