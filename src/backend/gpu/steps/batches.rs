//! The steps of a plan, in which every polynomial of a batch stands alone. All but the conversion work in place.

use crate::backend::Shape;
use crate::backend::gpu::kernels::{CONVERT, MULTIPLY_WORDS, PAIR_PRODUCT_ROWS};
use crate::backend::gpu::params::{
    Convert, Galois, MultiplyWords, Operands, Output, PairProductRows, Polys, ROW_THREADS,
};
use crate::backend::gpu::tables::ConversionTable;
use crate::backend::gpu::{DeviceArray, Session};
use crate::error::Result;
use crate::math::chain::Form;

/// A grid's second and third dimensions end at 65535. Tests split sooner, to stay small.
const MOST_POLYS: usize = if cfg!(test) { 3 } else { 1 << 15 };

/// The first polynomial and the count of each part of a batch that one launch takes.
fn parts(shape: Shape) -> impl Iterator<Item = (usize, usize)> {
    (0..shape.polys).step_by(MOST_POLYS).map(move |first| (first, MOST_POLYS.min(shape.polys - first)))
}

impl Session<'_> {
    pub fn transform_batch(&self, shape: Shape, target: &mut DeviceArray, form: Form) -> Result<()> {
        let base = self.base(shape.limbs)?;
        self.in_place(shape, target, |polys, _, count| self.transform_into(form, polys, polys, base, count, 0))
    }

    /// Multiplies each polynomial of `target` by the same one of `other`, in coefficient form.
    pub fn multiply_batch(
        &self,
        shape: Shape,
        target: &mut DeviceArray,
        other: &DeviceArray,
        is_fused: bool,
    ) -> Result<()> {
        let (base, others) = (self.base(shape.limbs)?, self.polys(other, shape)?);
        let work = self.scratch(Shape { polys: shape.polys.min(MOST_POLYS), ..shape })?;
        self.in_place(shape, target, |polys, first, count| {
            let (own, other) = (Operands::one(polys, count), Operands::one(others.starting_at(first, 0), count));
            if is_fused {
                self.forward_columns(own, polys, base)?;
                self.forward_columns(other, work.polys, base)?;
                let params =
                    PairProductRows { target: polys, other: work.polys, base, polys: count as u32, padding: 0 };
                let grid = [self.rows(), base.count, count.div_ceil(2) as u32];
                self.launch(PAIR_PRODUCT_ROWS, grid, 2 * ROW_THREADS, params)?;
            } else {
                self.forward(own, polys, base, 0)?;
                self.forward(other, work.polys, base, 0)?;
                let params = MultiplyWords { output: Output { target: polys, base, witness: 0 }, other: work.polys };
                self.launch_pointwise(MULTIPLY_WORDS, Shape { polys: count, ..shape }, params)?;
                self.inverse_rows(polys, polys, base, count, Galois::IDENTITY)?;
            }
            self.inverse_columns(polys, base, count, 0)
        })
    }

    pub fn convert_batch(self, shape: Shape, source: &DeviceArray, table: &ConversionTable) -> Result<DeviceArray> {
        let (base, source) = (self.base(shape.limbs)?, self.polys(source, shape)?);
        let ConversionTable { factors, moduli, matrix, .. } = *table;
        let mut result = self.scratch(Shape { limbs: matrix.outputs as usize, ..shape })?;
        for (first, count) in parts(shape) {
            let (source, target) = (source.starting_at(first, 0), result.polys.starting_at(first, 0));
            let params = Convert { source, target, base, factors, moduli, matrix };
            self.launch_conversion(CONVERT, count as u32, matrix, base.count, params)?;
        }
        self.finish(&mut result.array)?;
        Ok(result.array)
    }

    /// Calls `write` with each part of `target`, the number of its first polynomial, and its count.
    fn in_place(
        &self,
        shape: Shape,
        target: &mut DeviceArray,
        write: impl Fn(Polys, usize, usize) -> Result<()>,
    ) -> Result<()> {
        self.lane.take_over(target)?;
        let polys = self.polys(target, shape)?;
        let outcome = parts(shape).try_for_each(|(first, count)| write(polys.starting_at(first, 0), first, count));
        target.buffer().seal();
        outcome
    }
}
