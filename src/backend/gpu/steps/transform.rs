//! Launching the two passes of a transform.

use bytemuck::Pod;

use crate::backend::Shape;
use crate::backend::gpu::driver::Address;
use crate::backend::gpu::kernels::{
    FORWARD_COLUMNS, FORWARD_LIMBS, FORWARD_ROWS_X1, FORWARD_ROWS_X2, INVERSE_COLUMNS, INVERSE_LIMBS, INVERSE_ROWS_X1,
    INVERSE_ROWS_X2, Typed,
};
use crate::backend::gpu::params::{
    Base, ForwardColumns, Galois, InverseColumns, LOG_ROW, Operands, Polys, ROW, ROW_THREADS, TransformRows,
    WholeLimbs, column_log_width, column_threads,
};
use crate::backend::gpu::session::Session;
use crate::error::Result;
use crate::math::chain::Form;

/// The tiles of one limb, and the threads of the block that takes each.
fn column_tiling(log_degree: u32) -> (u32, u32) {
    let log_rows = log_degree - LOG_ROW;
    (ROW as u32 >> column_log_width(log_rows), column_threads(log_rows))
}

impl Session<'_> {
    pub(super) fn launch_columns<Params: Pod>(
        &self,
        kernel: Typed<Params>,
        [y, z]: [u32; 2],
        params: Params,
    ) -> Result<()> {
        let (tiles, _) = column_tiling(self.chain.log_degree);
        self.launcher().launch(kernel, [tiles, y, z], params)
    }

    /// Spreads so many `digits` to so many `limbs`.
    pub(super) fn spread_digits<Params: Pod>(
        &self,
        kernel: Typed<Params>,
        digits: usize,
        limbs: usize,
        params: Params,
    ) -> Result<()> {
        self.launch_spread(kernel, digits, limbs, 2048, params)
    }

    /// Each block of such a kernel repeats the inverse pass of the divisor's limb, so fewer blocks are quicker.
    pub(super) fn spread_divisor<Params: Pod>(
        &self,
        kernel: Typed<Params>,
        result: Shape,
        params: Params,
    ) -> Result<()> {
        self.launch_spread(kernel, result.polys, result.limbs, 512, params)
    }

    /// For a kernel whose blocks each read a tile of one of `sources`, and then loop over a share of `limbs`.
    fn launch_spread<Params: Pod>(
        &self,
        kernel: Typed<Params>,
        sources: usize,
        limbs: usize,
        threads_per_multiprocessor: usize,
        params: Params,
    ) -> Result<()> {
        let (tiles, threads) = column_tiling(self.chain.log_degree);
        let parts =
            self.launcher().parts_to_fill(sources * (tiles * threads) as usize, threads_per_multiprocessor, limbs);
        self.launch_columns(kernel, [sources as u32, parts], params)
    }

    fn launch_rows(&self, [one, two]: [Typed<TransformRows>; 2], params: TransformRows) -> Result<()> {
        let blocks = self.launcher().rows() * params.base.count;
        // A multiprocessor holds 16 blocks of one team, so a smaller grid of them would leave multiprocessors idle.
        let fills_device = blocks as usize >= 16 * self.launcher().multiprocessors();
        let (kernel, teams) = if params.polys == 1 && fills_device { (one, 1) } else { (two, 2) };
        let threads = blocks * teams * ROW_THREADS;
        let parts = self.launcher().parts_to_fill(threads as usize, 4096, params.polys.div_ceil(teams) as usize);
        self.launcher().launch(kernel, [self.launcher().rows(), params.base.count, parts], params)
    }

    /// Whether to transform so many limbs with the kernels of `whole_limbs.cu`. At their largest degree, a block takes
    /// longer over a limb than a second launch would, so they pay only with enough limbs to occupy the device.
    pub(super) fn takes_whole_limbs(&self, limbs: usize) -> bool {
        let are_many = 2 * limbs >= self.launcher().multiprocessors();
        self.chain.log_degree < FORWARD_LIMBS.most_log_degree() + u32::from(are_many)
    }

    /// The polynomials are dealt to `parts` blocks for each limb.
    pub(super) fn launch_limbs(&self, kernel: Typed<WholeLimbs>, parts: u32, params: WholeLimbs) -> Result<()> {
        self.launcher().launch(kernel, [parts, params.base.count, 1], params)
    }

    pub(super) fn forward_columns(&self, source: Operands, target: Polys, base: Base) -> Result<()> {
        self.launch_columns(FORWARD_COLUMNS, [base.count, source.count()], ForwardColumns { source, target, base })
    }

    pub(super) fn forward(&self, source: Operands, target: Polys, base: Base, witness: Address) -> Result<()> {
        self.forward_columns(source, target, base)?;
        self.forward_rows(target, base, source.count() as usize, witness)
    }

    pub(super) fn forward_rows(&self, target: Polys, base: Base, polys: usize, witness: Address) -> Result<()> {
        let (galois, polys) = (Galois::IDENTITY, polys as u32);
        self.launch_rows(
            [FORWARD_ROWS_X1, FORWARD_ROWS_X2],
            TransformRows { source: target, target, base, witness, galois, polys, padding: 0 },
        )
    }

    /// Both passes, from the other form. The target may be the source.
    pub(super) fn transform_into(
        &self,
        form: Form,
        source: Polys,
        target: Polys,
        base: Base,
        polys: usize,
        witness: Address,
    ) -> Result<()> {
        match form {
            _ if self.takes_whole_limbs(polys * base.count as usize) => {
                let parts = self.launcher().parts_to_fill(
                    (self.launcher().rows() * ROW_THREADS * base.count) as usize,
                    4096,
                    polys,
                );
                let params = WholeLimbs { source, target, base, witness, polys: polys as u32, padding: 0 };
                self.launch_limbs(if form == Form::Ntt { FORWARD_LIMBS } else { INVERSE_LIMBS }, parts, params)
            }
            Form::Ntt => self.forward(Operands::one(source, polys), target, base, witness),
            Form::Coefficient => {
                self.inverse_rows(source, target, base, polys, Galois::IDENTITY)?;
                self.inverse_columns(target, base, polys, witness)
            }
        }
    }

    /// With a substitution, the target must not be the source.
    pub(super) fn inverse_rows(
        &self,
        source: Polys,
        target: Polys,
        base: Base,
        polys: usize,
        galois: Galois,
    ) -> Result<()> {
        self.launch_rows(
            [INVERSE_ROWS_X1, INVERSE_ROWS_X2],
            TransformRows { source, target, base, witness: 0, galois, polys: polys as u32, padding: 0 },
        )
    }

    pub(super) fn inverse_columns(&self, target: Polys, base: Base, polys: usize, witness: Address) -> Result<()> {
        self.launch_columns(INVERSE_COLUMNS, [base.count, polys as u32], InverseColumns { target, base, witness })
    }
}
