//! The auxiliary primes and the conversion matrices of key decomposition.

use bytemuck::Zeroable;

use super::matrix::{LastInput, MatrixWords};
use super::primes::{PrimeTable, TableOptions};
use super::table::{Table, shoup_pairs};
use crate::backend::gpu::device::ThreadStreams;
use crate::backend::gpu::driver::Address;
use crate::backend::gpu::params::{Base, MOST_GROUPS, MOST_LIMBS, Matrix, PACKED_BITS, PrimeGroup, QUAD};
use crate::error::Result;
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::decomposition::{Constants, Group, at_level, auxiliary_primes, groups};
use crate::math::modulus::Modulus;

/// The limbs of all groups have to fit in a block's shared memory.
const MOST_AUXILIARY: usize = 40;

type PrimeGroups = [PrimeGroup; MOST_GROUPS as usize];

/// How a chain is split. Unlike on the CPU, every group takes all the auxiliary primes.
pub struct Layout {
    pub groups: Vec<Group>,
    pub auxiliary: usize,
}

pub struct DecompositionTable {
    _primes: PrimeTable,
    _tables: Vec<Table>,
    pub auxiliary: Base,
    pub lift_factors: Address,
    /// Their rows include the factors of the return, which then has none to apply.
    pub lift: PrimeGroups,
    pub back: PrimeGroups,
    pub special: Matrix,
}

impl Layout {
    /// The quickest split that the kernels allow. They have only FP64 arithmetic.
    pub fn new(chain: &Chain, options: TableOptions) -> Option<Self> {
        let with = |auxiliary| {
            let mut groups = groups(chain, auxiliary, PACKED_BITS.into())?;
            groups.iter_mut().for_each(|group| group.auxiliary = auxiliary);
            (groups.len() <= MOST_GROUPS as usize).then_some(Self { groups, auxiliary })
        };
        // A digit's transform takes half as long again as its product with one group's key.
        let time = |layout: &Self| layout.auxiliary * (3 + 2 * layout.groups.len());
        let fits_kernels = options.floating && (2..=MOST_LIMBS).contains(&chain.primes.len());
        fits_kernels.then(|| (1..=MOST_AUXILIARY).filter_map(with).min_by_key(time))?
    }

    pub fn groups_at(&self, limbs: usize) -> usize {
        at_level(&self.groups, limbs).len()
    }

    /// The size of a prepared entry, rounded up to whole limbs. Packing makes its two polynomials one and a half.
    pub fn entry_limbs(&self) -> usize {
        (3 * self.groups.len() * self.auxiliary).div_ceil(2)
    }
}

impl DecompositionTable {
    pub fn new(streams: &ThreadStreams, chain: &Chain, layout: &Layout, options: TableOptions) -> Result<Self> {
        let primes = auxiliary_primes(PACKED_BITS, chain.log_degree, layout.auxiliary);
        let (mut tables, mut factors) = (Vec::new(), Vec::new());
        let mut upload = |rows: &[Vec<u64>], moduli: Vec<_>| -> Result<Matrix> {
            let words = MatrixWords::new(rows, moduli.into_iter(), LastInput::Unsigned);
            let table = Table::upload(streams, &words.words)?;
            let matrix = words.at(table.address);
            tables.push(table);
            Ok(matrix)
        };
        let (mut lift, mut back, mut special) = (PrimeGroups::zeroed(), PrimeGroups::zeroed(), Matrix::zeroed());
        for (number, group) in layout.groups.iter().enumerate() {
            let mut constants = Constants::new(chain, group, &primes);
            for ((row, &factor), prime) in constants.lift_matrix.iter_mut().zip(&constants.return_factors).zip(&primes)
            {
                row.iter_mut().for_each(|entry| *entry = prime.modulus.mul(*entry, factor));
            }
            let moduli = Vec::from_iter(group.primes.iter().map(|&prime| chain.modulus(prime)));
            if number == 0 {
                let rows = vec![constants.return_matrix[0].clone(); QUAD as usize];
                special = upload(&rows, vec![moduli[0]; QUAD as usize])?;
            }
            let first_place = factors.len() as u32 / 2;
            factors.extend(shoup_pairs(&constants.lift_factors, moduli.iter().copied()));
            let with = |matrix| PrimeGroup { matrix, first_place, primes: group.primes.len() as u32 };
            lift[number] = with(upload(&constants.lift_matrix, primes.iter().map(|prime| &prime.modulus).collect())?);
            let rows = constants.return_matrix.iter().zip(&moduli).map(|(row, q)| with_division(chain, row, q));
            back[number] = with(upload(&Vec::from_iter(rows), moduli)?);
        }
        let (factors, count) = (Table::upload(streams, &factors)?, primes.len() as u32);
        let prime_table = PrimeTable::new(streams, &primes, chain.log_degree, options)?;
        let (auxiliary, lift_factors) =
            (Base { own: prime_table.address(), extra: 0, own_count: count, count }, factors.address);
        tables.push(factors);
        Ok(Self { _primes: prime_table, _tables: tables, auxiliary, lift_factors, lift, back, special })
    }
}

/// A `row` of the return modulo `q`, as `return_sums` in `kernels/switching/decomposition_bases.cu` wants it.
fn with_division(chain: &Chain, row: &[u64], q: &Modulus) -> Vec<u64> {
    let special = q.reduce(chain.modulus(chain.primes.len() - 1).value());
    let mut row = row.to_vec();
    row.resize(row.len().next_multiple_of(QUAD as usize), 0);
    row.extend([q.neg(1), if chain.scheme == Scheme::Bgv { q.neg(special) } else { special }]);
    // P has no inverse in its own row, which is not used.
    let factor = if chain.form == Form::Ntt { q.neg(1) } else { q.inverse(special).unwrap_or(0) };
    row.into_iter().map(|entry| q.mul(entry, factor)).collect()
}
