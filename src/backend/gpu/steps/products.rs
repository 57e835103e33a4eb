//! Products of polynomials in coefficient form.

use bytemuck::Pod;

use super::padded;
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::kernels::{EXTEND, PRODUCT_ROWS, SCALE_AND_FLOOR, Typed};
use crate::backend::gpu::params::{
    Base, Extend, Floor, Galois, LANES, MOST_WARPS, Matrix, Operands, Output, Polys, ProductRows, QUAD, STRIP,
    staged_bytes,
};
use crate::backend::gpu::session::Session;
use crate::backend::gpu::tables::BehzTable;
use crate::backend::{Operand, Shape};
use crate::error::Result;

impl Session<'_> {
    pub(super) fn polynomial_product(
        &self,
        shape: Shape,
        first: &DeviceArray,
        other: Operand<DeviceArray>,
    ) -> Result<DeviceArray> {
        let (source, base) = (self.distinct_operands(shape, first, &other)?, self.base(shape.limbs)?);
        let polys = shape.polys + other.polys - 1;
        let work = self.arrays().scratch(Shape { polys: source.count() as usize, ..shape })?;
        let result = self.result(Shape { polys, ..shape })?;
        self.multiply_up_to_columns(source, work.polys, result.polys, base)?;
        self.inverse_columns(result.polys, base, polys, result.witness)?;
        Ok(result.array)
    }

    pub(super) fn behz_product(
        &self,
        shape: Shape,
        first: &DeviceArray,
        other: Operand<DeviceArray>,
    ) -> Result<DeviceArray> {
        let (source, table) =
            (self.distinct_operands(shape, first, &other)?, self.tables.behz(&self.streams, shape.limbs)?);
        let (base, polys) = (table.base, shape.polys + other.polys - 1);
        let limbs = base.count as usize;
        let work = self.arrays().scratch(Shape { polys: source.count() as usize, limbs })?;
        // The fused row kernel reads all that it overwrites first, and working in place keeps more of it in L2.
        let separate = (!is_fused(source) || source.second_count == 0)
            .then(|| self.arrays().scratch(Shape { polys, limbs }))
            .transpose()?;
        let product = separate.as_ref().unwrap_or(&work).polys;

        self.extend(source, work.polys, table)?;
        self.multiply_up_to_columns(source, work.polys, product, base)?;
        self.floor(product, Shape { polys, ..shape }, table)
    }

    /// The products of `pairs` of the ciphertexts in `stack`, which have two polynomials each, one after another.
    pub fn behz_products(&self, limbs: usize, stack: &DeviceArray, pairs: &[[usize; 2]]) -> Result<DeviceArray> {
        let (table, polys) = (self.tables.behz(&self.streams, limbs)?, stack.len() / limbs / self.chain.degree());
        let (source, base) = (Operands::one(self.arrays().polys(stack, Shape { polys, limbs })?, polys), table.base);
        let work = self.arrays().scratch(Shape { polys, limbs: base.count as usize })?;
        let products = self.arrays().scratch(Shape { polys: 3 * pairs.len(), limbs: base.count as usize })?;
        self.extend(source, work.polys, table)?;
        self.forward_columns(source, work.polys, base)?;
        let second_count = if pairs.iter().all(|[first, second]| first == second) { 0 } else { 2 };
        let starts = padded(pairs.iter().map(|&[first, second]| 2 * (first | second << 16) as u32));
        let params =
            ProductRows { source: work.polys, target: products.polys, base, first_count: 2, second_count, starts };
        self.launcher().launch(PRODUCT_ROWS, [self.launcher().rows(), base.count, pairs.len() as u32], params)?;
        self.floor(products.polys, Shape { polys: 3 * pairs.len(), limbs }, table)
    }

    fn extend(&self, source: Operands, target: Polys, table: &BehzTable) -> Result<()> {
        let (base, factors, matrix) = (table.base, table.extend_factors, table.extend_matrix);
        let params = Extend { source, target, base, factors, montgomery_weights: table.montgomery_weights, matrix };
        self.launch_conversion(EXTEND, source.count(), matrix, matrix.steps, params)
    }

    /// Takes a `product` from before its inverse column pass to a result of this `shape`.
    fn floor(&self, product: Polys, shape: Shape, table: &BehzTable) -> Result<DeviceArray> {
        let (base, polys) = (table.base, shape.polys);
        self.inverse_columns(product, base, polys, 0)?;
        let result = self.result(shape)?;
        let floor = Floor {
            source: product,
            target: result.polys,
            base,
            factors: table.floor_factors,
            floor_matrix: table.floor_matrix,
            return_matrix: table.return_matrix,
            witness: result.witness,
            auxiliary_bits: table.auxiliary_bits,
            padding: 0,
        };
        let staged_steps = table.floor_matrix.steps - 1 + table.return_matrix.steps;
        self.launch_conversion(SCALE_AND_FLOOR, polys as u32, table.floor_matrix, staged_steps, floor)?;
        Ok(result.array)
    }

    /// A square has no second operand, so its polynomials are extended and transformed once.
    fn distinct_operands(&self, shape: Shape, first: &DeviceArray, other: &Operand<DeviceArray>) -> Result<Operands> {
        let both = self.arrays().operands(shape, first, other)?;
        let is_square = both.first.words == both.second.words && both.first_count == both.second_count;
        Ok(if is_square { Operands::one(both.first, shape.polys) } else { both })
    }

    /// Transforms the operands in `work`, and leaves their product in `product`, short of its inverse column pass.
    fn multiply_up_to_columns(&self, source: Operands, work: Polys, product: Polys, base: Base) -> Result<()> {
        let Operands { first_count, second_count, .. } = source;
        if is_fused(source) {
            self.forward_columns(source, work, base)?;
            let starts = padded([first_count << 16]);
            let params = ProductRows { source: work, target: product, base, first_count, second_count, starts };
            return self.launcher().launch(PRODUCT_ROWS, [self.launcher().rows(), base.count, 1], params);
        }
        self.forward(source, work, base, 0)?;
        let operands = match second_count {
            0 => Operands { first: work, second: work, first_count, second_count: first_count },
            _ => Operands { first: work, second: work.starting_at(first_count as usize, 0), first_count, second_count },
        };
        self.tensor(operands, Output { target: product, base, witness: 0 })?;
        self.inverse_rows(product, product, base, operands.count() as usize - 1, Galois::IDENTITY)
    }

    /// Launches a kernel of `behz.cu`, with its warps sharing the outputs of `matrix` evenly. Shared memory gets room
    /// for `staged_steps` times four input limbs.
    pub(super) fn launch_conversion<Params: Pod>(
        &self,
        kernel: Typed<Params>,
        polys: u32,
        matrix: Matrix,
        staged_steps: u32,
        params: Params,
    ) -> Result<()> {
        let groups = matrix.outputs.div_ceil(QUAD);
        let warps = groups.div_ceil(groups.div_ceil(MOST_WARPS));
        let grid = [self.chain.degree() as u32 / STRIP, polys, 1];
        self.launcher().launch_shaped(kernel, grid, [LANES, warps], staged_bytes(staged_steps), params)
    }
}

/// One kernel does both row passes and the tensor product, for operands that fit its four teams. That is
/// quicker than three kernels at every degree that was measured.
fn is_fused(source: Operands) -> bool {
    source.first_count <= 2 && source.second_count <= 2
}
