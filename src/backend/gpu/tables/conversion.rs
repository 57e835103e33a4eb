//! The constants of a plan's base conversion.

use super::behz::chunked;
use super::{Table, shoup_pairs};
use crate::backend::gpu::device::Lane;
use crate::backend::gpu::driver::Address;
use crate::backend::gpu::params::{BarrettModulus, Matrix};
use crate::error::Result;
use crate::math::chain::Chain;
use crate::math::conversion::Conversion;

pub struct ConversionTable {
    _table: Table,
    pub factors: Address,
    pub moduli: Address,
    pub matrix: Matrix,
}

impl ConversionTable {
    pub fn new(lane: &Lane, chain: &Chain, conversion: &Conversion) -> Result<Self> {
        let (inputs, outputs) = (conversion.factors.len(), conversion.targets.len());
        let factors = shoup_pairs(&conversion.factors, chain.moduli(inputs));
        // The kernel's matrices have one more column, which a plain conversion has no use for.
        let entries = chunked(&Vec::from_iter(conversion.matrix.iter().map(|row| [row, &[0][..]].concat())));
        let moduli = Vec::from_iter(conversion.targets.iter().map(|target| BarrettModulus::from(&target.modulus)));
        let table = Table::upload(lane, &[&factors, &entries, bytemuck::cast_slice(&moduli)].concat())?;
        Ok(Self {
            factors: table.address,
            matrix: Matrix { entries: table.at(factors.len()), inputs: inputs as u32, outputs: outputs as u32 },
            moduli: table.at(factors.len() + entries.len()),
            _table: table,
        })
    }
}
