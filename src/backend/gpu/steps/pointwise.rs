//! Launching the kernels of `pointwise.cu` and `pairs.cu`.

use bytemuck::Pod;

use super::padded;
use crate::backend::gpu::arrays::Fresh;
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::kernels::{MULTIPLY_PAIRS, PERMUTE, TENSOR, Typed};
use crate::backend::gpu::params::{MOST_PAIRS, Operands, Output, Pair, Pairs, Permute, Tensor};
use crate::backend::gpu::session::Session;
use crate::backend::{Shape, Sign};
use crate::error::Result;
use crate::math::chain::Form;

impl Session<'_> {
    /// A block for each row of `grid`.
    pub(super) fn launch_pointwise<Params: Pod>(
        &self,
        kernel: Typed<Params>,
        grid: Shape,
        params: Params,
    ) -> Result<()> {
        self.launcher().launch(kernel, [self.launcher().rows(), grid.limbs as u32, grid.polys as u32], params)
    }

    pub(super) fn pointwise<Params: Pod>(
        &self,
        kernel: Typed<Params>,
        grid: Shape,
        result: Fresh,
        params: impl FnOnce(Output) -> Params,
    ) -> Result<DeviceArray> {
        let output = Output { target: result.polys, base: self.base(grid.limbs)?, witness: result.witness };
        self.launch_pointwise(kernel, grid, params(output))?;
        Ok(result.array)
    }

    /// Runs a kernel that makes coefficients, and brings them into `form`.
    pub(super) fn pointwise_into_form<Params: Pod>(
        &self,
        kernel: Typed<Params>,
        shape: Shape,
        form: Form,
        params: impl FnOnce(Output) -> Params,
    ) -> Result<DeviceArray> {
        let result = self.result(shape)?;
        if form == Form::Coefficient {
            return self.pointwise(kernel, shape, result, params);
        }
        let (polys, witness) = (result.polys, result.witness);
        let array = self.pointwise(kernel, shape, Fresh { witness: 0, ..result }, params)?;
        self.transform_into(Form::Ntt, polys, polys, self.base(shape.limbs)?, shape.polys, witness)?;
        Ok(array)
    }

    pub(super) fn tensor_product(&self, limbs: usize, operands: Operands) -> Result<DeviceArray> {
        let result = self.result(Shape { polys: operands.count() as usize - 1, limbs })?;
        self.tensor(operands, Output { target: result.polys, base: self.base(limbs)?, witness: result.witness })?;
        Ok(result.array)
    }

    pub(super) fn tensor(&self, operands: Operands, output: Output) -> Result<()> {
        if (operands.first_count, operands.second_count) == (2, 2) {
            let pair = Pair { operands, target: output.target.words };
            return self.launch_pairs(MULTIPLY_PAIRS, (output, 1), &[(pair, Sign::Plus)]);
        }
        let grid = Shape { polys: operands.count() as usize - 1, limbs: output.base.count as usize };
        self.launch_pointwise(TENSOR, grid, Tensor { output, operands })
    }

    /// Launches a kernel of `pairs.cu`, which has so many `layers` of the grid for each pair.
    pub(super) fn launch_pairs(
        &self,
        kernel: Typed<Pairs>,
        (output, layers): (Output, usize),
        pairs: &[(Pair, Sign)],
    ) -> Result<()> {
        pairs.chunks(MOST_PAIRS as usize).try_for_each(|pairs| {
            let subtracts = pairs.iter().rfold(0, |bits, &(_, sign)| bits << 1 | u32::from(sign == Sign::Minus));
            let (polys, entries) = (layers as u32, padded(pairs.iter().map(|&(pair, _)| pair)));
            let grid = Shape { polys: layers * pairs.len(), limbs: output.base.count as usize };
            self.launch_pointwise(kernel, grid, Pairs { output, polys, subtracts, entries })
        })
    }

    /// Word `i` of each limb becomes `coefficient` times the source's coefficient of `x^(i * step + start)`.
    pub(super) fn permute(
        &self,
        shape: Shape,
        source: &DeviceArray,
        result: Fresh,
        coefficient: i64,
        step: u32,
        start: u32,
    ) -> Result<DeviceArray> {
        let source = self.arrays().polys(source, shape)?;
        self.pointwise(PERMUTE, shape, result, |output| Permute { output, source, coefficient, step, start })
    }
}
