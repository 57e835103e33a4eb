//! The constants of a plan's base conversion.

use super::matrix::{LastInput, MatrixWords};
use super::table::{Table, shoup_pairs};
use crate::backend::gpu::device::ThreadStreams;
use crate::backend::gpu::driver::Address;
use crate::backend::gpu::params::Matrix;
use crate::error::Result;
use crate::math::chain::Chain;
use crate::math::conversion::Conversion;

pub struct ConversionTable {
    _table: Table,
    pub factors: Address,
    pub matrix: Matrix,
}

impl ConversionTable {
    pub fn new(streams: &ThreadStreams, chain: &Chain, conversion: &Conversion) -> Result<Self> {
        let factors = shoup_pairs(&conversion.factors, chain.moduli(conversion.factors.len()));
        let targets = conversion.targets.iter().map(|target| &target.modulus);
        let matrix = MatrixWords::new(&conversion.matrix, targets, LastInput::Unsigned);
        let table = Table::upload(streams, &[&matrix.words[..], &factors].concat())?;
        Ok(Self { matrix: matrix.at(table.address), factors: table.at(matrix.words.len()), _table: table })
    }
}
