//! The auxiliary base and the conversion matrices of BFV multiplication.

use super::matrix::{LastInput, MatrixWords};
use super::primes::{PrimeTable, TableOptions};
use super::table::{Table, packed_halves, shoup_pairs};
use crate::backend::gpu::device::ThreadStreams;
use crate::backend::gpu::driver::Address;
use crate::backend::gpu::params::{Base, MOST_LIMBS, Matrix};
use crate::backend::gpu::reductions::MOST_FLOATING_BITS;
use crate::error::Result;
use crate::math::behz::{Behz, auxiliary_base};
use crate::math::chain::Chain;
use crate::math::primes::{NttPrime, ntt_primes};

/// The widest primes whose integer transform needs no lazy reduction going forward. A hundred of them still add up
/// within a word.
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
    pub fn new(streams: &ThreadStreams, chain: &Chain, options: TableOptions) -> Result<Self> {
        let bits = if options.floating { MOST_FLOATING_BITS } else { INTEGER_AUXILIARY_BITS };
        let primes = auxiliary_base(chain, chain.primes.len().min(MOST_LIMBS), ntt_primes(bits, chain.log_degree));
        Ok(Self { table: PrimeTable::new(streams, &primes, chain.log_degree, options)?, primes, bits })
    }
}

impl BehzTable {
    pub fn new(streams: &ThreadStreams, chain: &Chain, own: Base, auxiliary: &AuxiliaryBase) -> Result<Self> {
        let limbs = own.count as usize;
        let primes = auxiliary_base(chain, limbs, auxiliary.primes.iter().copied());
        let behz = Behz::new(chain, limbs, &primes);
        let auxiliary_moduli = || primes.iter().map(|prime| &prime.modulus);
        let extend = MatrixWords::new(&behz.extend_matrix, auxiliary_moduli(), LastInput::Signed);
        let floor = MatrixWords::new(&behz.floor_matrix, auxiliary_moduli(), LastInput::OfEachRow);
        let back = MatrixWords::new(&behz.return_matrix, chain.moduli(limbs), LastInput::Unsigned);
        // The parts that are read in pairs come first, to stay aligned.
        let parts: [&[u64]; 6] = [
            &extend.words,
            &floor.words,
            &back.words,
            &shoup_pairs(&behz.extend_factors, chain.moduli(limbs)),
            &shoup_pairs(&behz.floor_factors, chain.moduli(limbs)),
            &Vec::from_iter(packed_halves(&behz.montgomery_weights)),
        ];
        let table = Table::upload(streams, &parts.concat())?;
        let part = |number: usize| table.at(parts[..number].iter().map(|part| part.len()).sum());
        Ok(Self {
            base: Base { extra: auxiliary.table.address(), count: own.count + primes.len() as u32, ..own },
            auxiliary_bits: auxiliary.bits,
            extend_matrix: extend.at(part(0)),
            floor_matrix: floor.at(part(1)),
            return_matrix: back.at(part(2)),
            extend_factors: part(3),
            floor_factors: part(4),
            montgomery_weights: part(5),
            _table: table,
        })
    }
}
