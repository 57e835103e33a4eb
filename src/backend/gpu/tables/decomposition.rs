//! The auxiliary primes and the conversion matrices of key decomposition.

use bytemuck::Zeroable;

use super::halves::HalvesTable;
use super::matrix::{LastInput, MatrixWords};
use super::table::{Table, shoup_pairs};
use crate::backend::gpu::device::ThreadStreams;
use crate::backend::gpu::params::{HALF_PRIME_BITS, MOST_GROUPS, MOST_LIMBS, Matrix, PrimeGroup, QUAD};
use crate::error::Result;
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::decomposition::{Constants, Group, at_level, groups};
use crate::math::modulus::Modulus;
use crate::math::primes::{NttPrime, ntt_moduli, ntt_primes};

/// The limbs of all groups have to fit in a block's shared memory, and their fractions in a word.
const MOST_AUXILIARY: usize = 32;

type PrimeGroups = [PrimeGroup; MOST_GROUPS as usize];

/// How a chain is split. Unlike on the CPU, every group takes all the auxiliary primes.
pub struct Layout {
    pub groups: Vec<Group>,
    /// The auxiliary limbs, each of which has two primes.
    pub auxiliary: usize,
}

pub struct DecompositionTable {
    _tables: Vec<Table>,
    pub auxiliary: HalvesTable,
    pub lift_factors: Table,
    /// Their rows include the factors of the return, which then has none to apply.
    pub lift: PrimeGroups,
    pub back: PrimeGroups,
    pub special: Matrix,
}

impl Layout {
    /// The quickest split that the kernels allow.
    pub fn new(chain: &Chain) -> Option<Self> {
        if !(2..=MOST_LIMBS).contains(&chain.primes.len()) {
            return None;
        }
        let (mut moduli, mut bits) = (ntt_moduli(HALF_PRIME_BITS, chain.log_degree), 0.0);
        let mut layouts = Vec::new();
        for auxiliary in 1..=MOST_AUXILIARY {
            bits += moduli.by_ref().take(2).map(|b| (b as f64).log2()).sum::<f64>();
            let primes = 2 * auxiliary;
            let groups = groups(chain, primes, bits / primes as f64).filter(|all| all.len() <= MOST_GROUPS as usize);
            let Some(mut groups) = groups else { continue };
            groups.iter_mut().for_each(|group| group.auxiliary = primes);
            let has_fewest_groups = groups.len() == 1;
            layouts.push(Self { groups, auxiliary });
            if has_fewest_groups {
                break;
            }
        }
        // A digit's transform takes about twice as long as its product with one group's key.
        layouts.into_iter().min_by_key(|layout| layout.auxiliary * (2 + layout.groups.len()))
    }

    pub fn groups_at(&self, limbs: usize) -> usize {
        at_level(&self.groups, limbs).len()
    }

    /// The size of a prepared entry.
    pub fn entry_limbs(&self) -> usize {
        2 * self.groups.len() * self.auxiliary
    }
}

impl DecompositionTable {
    pub fn new(streams: &ThreadStreams, chain: &Chain, layout: &Layout) -> Result<Self> {
        let primes = Vec::from_iter(ntt_primes(HALF_PRIME_BITS, chain.log_degree).take(2 * layout.auxiliary));
        let limbs = primes.as_chunks().0;
        let (mut tables, mut factors) = (Vec::new(), Vec::new());
        let mut upload = |words: MatrixWords| -> Result<Matrix> {
            let table = Table::upload(streams, &words.words)?;
            let matrix = words.at(table.address);
            tables.push(table);
            Ok(matrix)
        };
        let (mut lift, mut back, mut special) = (PrimeGroups::zeroed(), PrimeGroups::zeroed(), Matrix::zeroed());
        for (number, group) in layout.groups.iter().enumerate() {
            let constants = Constants::new(chain, group, &primes);
            let moduli = Vec::from_iter(group.primes.iter().map(|&prime| chain.modulus(prime)));
            let rows = || moduli.iter().zip(&constants.return_matrix).map(|(&q, row)| (q, by_halves(row)));
            if number == 0 {
                special = upload(MatrixWords::of_halves(rows().take(1).cycle().take(QUAD as usize)))?;
            }
            let first_place = factors.len() as u32 / 2;
            factors.extend(shoup_pairs(&constants.lift_factors, moduli.iter().copied()));
            let with = |matrix| PrimeGroup { matrix, first_place, primes: group.primes.len() as u32 };
            lift[number] = with(upload(lift_matrix(chain, &constants, limbs))?);
            back[number] =
                with(upload(MatrixWords::of_halves(rows().map(|(q, row)| (q, with_division(chain, row, q)))))?);
        }
        let lift_factors = Table::upload(streams, &factors)?;
        let auxiliary = HalvesTable::new(streams, limbs, chain.log_degree)?;
        Ok(Self { _tables: tables, auxiliary, lift_factors, lift, back, special })
    }
}

/// A row for each auxiliary limb, modulo the product of its two primes.
fn lift_matrix(chain: &Chain, constants: &Constants, limbs: &[[NttPrime; 2]]) -> MatrixWords {
    let joined = |(limb, primes): (usize, &[NttPrime; 2])| {
        let product = Modulus::new(primes[0].modulus.value() * primes[1].modulus.value());
        // Each weight is zero modulo the other prime. It also cancels what `kernels/switching/halves.cuh` leaves: N, and
        // 2^-32 from each of the key, the digit and their sum.
        let weights = [0, 1].map(|half| {
            let (b, other) = (primes[half].modulus, primes[1 - half].modulus.value());
            let inverse = b.inverse(other * chain.degree() as u64).expect("the primes differ, and are odd");
            other * b.product([constants.return_factors[2 * limb + half], b.pow(2, 96), inverse])
        });
        let entries = constants.lift_matrix[2 * limb].iter().zip(&constants.lift_matrix[2 * limb + 1]);
        let row = entries.map(|(&low, &high)| product.add(product.mul(low, weights[0]), product.mul(high, weights[1])));
        (row.collect(), product)
    };
    let (rows, products): (Vec<_>, Vec<_>) = limbs.iter().enumerate().map(joined).unzip();
    MatrixWords::new(&rows, products.iter(), LastInput::Unsigned)
}

/// A `row` of the return, with the entries of each limb's two primes together. The correction has no high half.
fn by_halves(row: &[u64]) -> Vec<[u64; 2]> {
    let (limbs, correction) = row.as_chunks();
    [limbs, &[[correction[0], 0]]].concat()
}

/// A `row` of the return modulo `q`, as `return_sums` in `kernels/switching/decomposition_bases.cu` wants it.
fn with_division(chain: &Chain, mut row: Vec<[u64; 2]>, q: &Modulus) -> Vec<[u64; 2]> {
    let special = q.reduce(chain.modulus(chain.primes.len() - 1).value());
    row.resize(row.len().next_multiple_of(QUAD as usize), [0; 2]);
    let of_words = [q.neg(1), if chain.scheme == Scheme::Bgv { q.neg(special) } else { special }];
    row.extend(of_words.map(|entry| [entry, q.mul(entry, 1 << 32)]));
    // P has no inverse in its own row, which is not used.
    let factor = if chain.form == Form::Ntt { q.neg(1) } else { q.inverse(special).unwrap_or(0) };
    row.into_iter().map(|entries| entries.map(|entry| q.mul(entry, factor))).collect()
}
