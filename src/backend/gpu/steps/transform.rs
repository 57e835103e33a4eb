//! Launching the two passes of a transform.

use bytemuck::Pod;

use crate::backend::gpu::Session;
use crate::backend::gpu::driver::Address;
use crate::backend::gpu::kernels::{
    FORWARD_COLUMNS, FORWARD_LIMBS, FORWARD_ROWS_X1, FORWARD_ROWS_X2, INVERSE_COLUMNS, INVERSE_LIMBS, INVERSE_ROWS_X1,
    INVERSE_ROWS_X2, Typed,
};
use crate::backend::gpu::params::{
    Base, ForwardColumns, Galois, InverseColumns, LOG_ROW, Operands, Polys, ROW, ROW_THREADS, TransformRows, WholeLimbs,
};
use crate::error::Result;
use crate::math::chain::Form;

/// Up to here, a limb and its twiddles fit the 48 KiB of shared memory that every GPU gives a block.
const MOST_LOG_DEGREE_IN_BLOCK: u32 = 12;

/// The tiles of one limb and the threads of each, as `ColumnPass` in `kernels/column_pass.cuh` lays them out.
fn column_tiling(log_degree: u32) -> (u32, u32) {
    let log_rows = log_degree - LOG_ROW;
    let log_words = if log_rows < 7 { log_rows.min(3) } else { 4 };
    let log_threads_per_column = log_rows - log_words;
    let log_width = 7u32.saturating_sub(log_threads_per_column).max(4);
    (ROW as u32 >> log_width, 1 << (log_threads_per_column + log_width))
}

impl Session<'_> {
    pub(super) fn launch_columns<Params: Pod>(
        &self,
        kernel: Typed<Params>,
        [y, z]: [u32; 2],
        params: Params,
    ) -> Result<()> {
        let (tiles, threads) = column_tiling(self.chain.log_degree);
        self.launch(kernel, [tiles, y, z], threads, params)
    }

    /// For a kernel whose blocks each read a tile of one of `sources`, and then loop over a share of `limbs`.
    pub(super) fn launch_spread<Params: Pod>(
        &self,
        kernel: Typed<Params>,
        sources: usize,
        limbs: usize,
        params: Params,
    ) -> Result<()> {
        let (tiles, threads) = column_tiling(self.chain.log_degree);
        let parts = self.parts_to_fill(sources * (tiles * threads) as usize, 2048, limbs);
        self.launch_columns(kernel, [sources as u32, parts], params)
    }

    fn launch_rows(&self, [one, two]: [Typed<TransformRows>; 2], params: TransformRows) -> Result<()> {
        let blocks = self.rows() * params.base.count;
        // Blocks of one team are so small that, short of filling the device, they crowd onto a part of it.
        let fills_device = blocks as usize >= 16 * self.tables.device.properties().multiprocessors;
        let (kernel, teams) = if params.polys == 1 && fills_device { (one, 1) } else { (two, 2) };
        let threads = blocks * teams * ROW_THREADS;
        let parts = self.parts_to_fill(threads as usize, 4096, params.polys.div_ceil(teams) as usize);
        self.launch(kernel, [self.rows(), params.base.count, parts], teams * ROW_THREADS, params)
    }

    /// Whether a block should take each of so many limbs whole. The longest keep it busy for longer than a second launch
    /// takes, so they need enough of them to occupy the device.
    pub(super) fn takes_whole_limbs(&self, limbs: usize) -> bool {
        let are_many = 2 * limbs >= self.tables.device.properties().multiprocessors;
        self.chain.log_degree < MOST_LOG_DEGREE_IN_BLOCK + u32::from(are_many)
    }

    /// The polynomials are dealt to `parts` blocks for each limb.
    pub(super) fn launch_limbs(&self, kernel: Typed<WholeLimbs>, parts: u32, params: WholeLimbs) -> Result<()> {
        self.launch(kernel, [parts, params.base.count, 1], self.rows() * ROW_THREADS, params)
    }

    pub(super) fn forward_columns(&self, source: Operands, target: Polys, base: Base) -> Result<()> {
        self.launch_columns(FORWARD_COLUMNS, [base.count, source.count()], ForwardColumns { source, target, base })
    }

    pub(super) fn forward(&self, source: Operands, target: Polys, base: Base, witness: Address) -> Result<()> {
        self.forward_columns(source, target, base)?;
        let (galois, polys) = (Galois::IDENTITY, source.count());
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
                let parts = self.parts_to_fill((self.rows() * ROW_THREADS * base.count) as usize, 4096, polys);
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
