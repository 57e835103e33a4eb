//! The auxiliary base and the conversion matrices of BFV multiplication.

use super::primes::PrimeTable;
use super::{Table, TableOptions, packed_halves, shoup_pairs};
use crate::backend::gpu::MOST_LIMBS;
use crate::backend::gpu::device::Lane;
use crate::backend::gpu::driver::Address;
use crate::backend::gpu::folds::MOST_FLOATING_BITS;
use crate::backend::gpu::params::{Base, Matrix};
use crate::error::Result;
use crate::math::behz::{Behz, auxiliary_base};
use crate::math::chain::Chain;
use crate::math::primes::{NttPrime, ntt_primes};

/// The rows that a warp takes at a time.
pub const CHUNK: usize = 4;

/// The widest primes whose integer transform never folds forward. A hundred of them still add up within a word.
const INTEGER_AUXILIARY_BITS: u32 = 57;

/// Enough primes for the highest level; lower ones use a prefix.
pub struct AuxiliaryBase {
    primes: Vec<NttPrime>,
    bits: u32,
    table: PrimeTable,
}

pub struct BehzTable {
    _table: Table,
    pub base: Base,
    pub auxiliary_bits: u32,
    pub extend_factors: Address,
    pub floor_factors: Address,
    pub montgomery_weights: Address,
    pub extend_matrix: Matrix,
    pub floor_matrix: Matrix,
    pub return_matrix: Matrix,
}

impl AuxiliaryBase {
    pub fn new(lane: &Lane, chain: &Chain, options: TableOptions) -> Result<Self> {
        let bits = if options.floating { MOST_FLOATING_BITS } else { INTEGER_AUXILIARY_BITS };
        let primes = auxiliary_base(chain, chain.primes.len().min(MOST_LIMBS), ntt_primes(bits, chain.log_degree));
        Ok(Self { table: PrimeTable::new(lane, &primes, chain.log_degree, options)?, primes, bits })
    }
}

/// Column after column within each chunk of rows.
pub fn chunked(matrix: &[Vec<u64>]) -> Vec<u64> {
    let entry = |rows: &[Vec<u64>], index: usize| rows.get(index % CHUNK).map_or(0, |row| row[index / CHUNK]);
    matrix.chunks(CHUNK).flat_map(|rows| (0..rows[0].len() * CHUNK).map(move |index| entry(rows, index))).collect()
}

impl BehzTable {
    pub fn new(lane: &Lane, chain: &Chain, own: Base, auxiliary: &AuxiliaryBase) -> Result<Self> {
        let limbs = own.count as usize;
        let primes = auxiliary_base(chain, limbs, auxiliary.primes.iter().copied());
        let behz = Behz::new(chain, limbs, &primes);
        // The parts that are read in pairs come first, to stay aligned.
        let parts = [
            shoup_pairs(&behz.extend_factors, chain.moduli(limbs)),
            shoup_pairs(&behz.floor_factors, chain.moduli(limbs)),
            chunked(&behz.extend_matrix),
            chunked(&behz.floor_matrix),
            chunked(&behz.return_matrix),
            packed_halves(&behz.montgomery_weights).collect(),
        ];
        let table = Table::upload(lane, &parts.concat())?;
        let part = |number: usize| table.at(parts[..number].iter().map(Vec::len).sum());
        let (own_count, extra_count) = (own.count, primes.len() as u32);
        Ok(Self {
            base: Base { extra: auxiliary.table.address(), count: own_count + extra_count, ..own },
            auxiliary_bits: auxiliary.bits,
            extend_factors: part(0),
            floor_factors: part(1),
            extend_matrix: Matrix { entries: part(2), inputs: own_count, outputs: extra_count },
            floor_matrix: Matrix { entries: part(3), inputs: own_count, outputs: extra_count },
            return_matrix: Matrix { entries: part(4), inputs: extra_count, outputs: own_count },
            montgomery_weights: part(5),
            _table: table,
        })
    }
}
