//! BFV multiplication, in the four stages of [`crate::math::behz`].
//!
//! The conversions between the bases work on tiles: a stretch of coefficients from every limb, side by side in the
//! first-level cache.

use std::iter::repeat;
use std::sync::Arc;

use super::product::{multiply_transforms, operands, transform_copies};
use super::{Limbs, deal};
use crate::backend::cpu::kernels::{Column, GRANULE, Kernels, LinearForm, Row, Source};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::simd::vectorize;
use crate::backend::cpu::{CpuBackend, Transform};
use crate::backend::{Operand, Shape};
use crate::math::behz::{Behz, auxiliary_base};
use crate::math::modulus::Modulus;
use crate::math::primes::{NttPrime, ntt_primes};

/// The most words in a tile, unless that would make its stretch shorter than a granule.
const TILE_WORDS: usize = 4096;
/// The most coefficients in one task of a conversion.
pub const TASK_LEN: usize = 2048;
/// The Montgomery remainder `r` is kept with this added, so that it is a word.
const MONTGOMERY_BIAS: u64 = 1 << 31;
/// `v` is estimated from this many leading bits of each `u_j`.
const ESTIMATE_BITS: u32 = 32;

pub struct Auxiliary {
    prime: NttPrime,
    transform: Arc<Transform>,
}

/// The constants of [`Behz`], with the matrices encoded for the kernels.
pub struct Conversions {
    extend_factors: Vec<u64>,
    montgomery_weights: Vec<u32>,
    extend_rows: Vec<Row>,
    floor_factors: Vec<u64>,
    floor_rows: Vec<Row>,
    return_rows: Vec<Row>,
}

impl CpuBackend {
    /// The words of an *extension*: for each prime of the level and then of its auxiliary base, the transforms of both
    /// polynomials of a ciphertext. They are all that a product needs of that factor.
    pub fn extension_len(&self, limbs: usize) -> usize {
        2 * (limbs + Level::new(self, limbs).auxiliary.len()) * self.degree()
    }

    pub fn extend_factor(&self, limbs: usize, factor: &[u64], extension: &mut [u64]) {
        let (level, degree) = (Level::new(self, limbs), self.degree());
        let auxiliary = &mut extension[2 * limbs * degree..];
        let polys = factor.chunks_exact(limbs * degree).zip(deal(auxiliary.chunks_exact_mut(degree), 2));
        level.extend_each(polys);
        let sources = (0..2 * limbs).map(|index| Some(&factor[(index % 2 * limbs + index / 2) * degree..][..degree]));
        let tasks = Vec::from_iter(extension.chunks_exact_mut(degree).zip(sources.chain(repeat(None))).enumerate());
        self.workers.for_each(tasks, self.transform_cost(), |(index, (target, words))| {
            let (kernels, q, _) = level.prime(index / 2);
            kernels.forward(target, words.map(|words| Source { words, bound: q.value(), offset: 0 }));
        });
    }

    /// As `Backend::multiply_behz`. A factor that has one of the `extensions` is not read, even if it is the target.
    pub fn multiply_extended(
        &self,
        shape: Shape,
        target: &mut [u64],
        other: Operand<[u64]>,
        extensions: [Option<&[u64]>; 2],
    ) {
        let level = Level::new(self, shape.limbs);
        let (degree, extra) = (self.degree(), level.auxiliary.len());
        let (poly_words, extra_words) = (shape.limbs * degree, extra * degree);
        let result_polys = shape.polys + other.polys - 1;

        // Both operands modulo the auxiliary primes, and then the product over them.
        let mut extended = Scratch::take((result_polys + usize::from(other.words.is_some())) * extra_words);
        let (of_first, of_second) = extended.split_at_mut(shape.polys * extra_words);
        let second = other.words.map_or(&[][..], |words| &words[..other.polys * poly_words]);
        let factors = [(&target[..], of_first), (second, of_second)];
        let unextended = factors.into_iter().zip(extensions).filter(|(_, extension)| extension.is_none());
        level.extend_each(unextended.flat_map(|((words, room), _)| {
            let outputs = room.chunks_exact_mut(extra_words).map(|poly| poly.chunks_exact_mut(degree).collect());
            words.chunks_exact(poly_words).zip(outputs)
        }));

        let auxiliary = deal(extended.chunks_exact_mut(degree), extra).into_iter().map(|slots| (slots, None));
        let tasks = operands(self, shape, target, &other).map(|(_, slots, other)| (slots, other)).chain(auxiliary);
        let cost = 2 * result_polys * self.transform_cost();
        self.workers.for_each(Vec::from_iter(tasks.enumerate()), cost, |(prime, (mut slots, in_chain))| {
            let (kernels, q, factor) = level.prime(prime);
            let [first, second] = extensions.map(|words| words.map(|words| &words[2 * prime * degree..][..2 * degree]));
            let transformed = other.words.filter(|_| second.is_none()).map(|_| match &in_chain {
                Some(limbs) => transform_copies(kernels, q, limbs),
                None => transform_copies(kernels, q, &slots[shape.polys..]),
            });
            match first {
                Some(first) => {
                    slots.iter_mut().zip(first.chunks(degree)).for_each(|(to, from)| to.copy_from_slice(from))
                }
                None => slots[..shape.polys].iter_mut().for_each(|slot| kernels.forward(slot, None)),
            }
            multiply_transforms(
                kernels,
                &mut slots[..result_polys],
                shape.polys,
                second.or(transformed.as_deref()),
                factor,
            );
        });

        let (outputs, task_len) =
            (target[..result_polys * poly_words].chunks_exact_mut(poly_words), degree.min(TASK_LEN));
        let tasks = extended
            .chunks_exact(extra_words)
            .zip(outputs)
            .flat_map(|(input, output)| stretches(input, output.chunks_exact_mut(degree), degree, task_len));
        let cost = 2 * shape.limbs * extra * task_len;
        self.workers.for_each(Vec::from_iter(tasks), cost, |(input, output)| level.floor(input, output));
    }
}

/// Cuts a polynomial into stretches of `len` coefficients. Each is the input from its first coefficient in the first
/// limb on, and its part of every limb of the output.
pub fn stretches<'a>(
    input: &'a [u64],
    output: impl IntoIterator<Item = &'a mut [u64]>,
    degree: usize,
    len: usize,
) -> impl Iterator<Item = (&'a [u64], Limbs<&'a mut [u64]>)> {
    let outputs = deal(output.into_iter().flat_map(|limb| limb.chunks_exact_mut(len)), degree / len);
    outputs.into_iter().enumerate().map(move |(index, output)| (&input[index * len..], output))
}

/// The length of a stretch in a tile with this many columns.
pub fn tile_len(columns: usize, degree: usize) -> usize {
    (TILE_WORDS / columns.next_power_of_two()).max(GRANULE).min(degree).min(TASK_LEN)
}

/// Writes `v`, the rounded `sum(u_j / b_j)`, from a column of `u_j` for each auxiliary prime.
///
/// Each `b_j` is a hair under `2^bits`, which the caller has checked, so the division is a shift.
pub fn count_overflows(cpu: &CpuBackend, bits: u32, u: &[u64], v: &mut [u64]) {
    let shift = bits - ESTIMATE_BITS;
    vectorize!(cpu.simd, {
        v.fill(1 << (ESTIMATE_BITS - 1));
        for u in u.chunks_exact(v.len()) {
            v.iter_mut().zip(u).for_each(|(v, u)| *v = v.wrapping_add(u >> shift));
        }
        v.iter_mut().for_each(|v| *v >>= ESTIMATE_BITS);
    })
}

struct Level<'a> {
    cpu: &'a CpuBackend,
    auxiliary: &'a [Auxiliary],
    conversions: &'a Conversions,
}

impl<'a> Level<'a> {
    fn new(cpu: &'a CpuBackend, limbs: usize) -> Self {
        let chain = &cpu.chain;
        let auxiliary = cpu.tables.auxiliary.get_or_init(|| {
            let base = auxiliary_base(chain, chain.primes.len(), ntt_primes(cpu.auxiliary_bits, chain.log_degree));
            base.into_iter().map(|prime| Auxiliary { prime, transform: cpu.transform_of(prime) }).collect()
        });
        let conversions = cpu.tables.level(limbs).conversions.get_or_init(|| Conversions::new(cpu, limbs, auxiliary));
        Self { cpu, auxiliary: &auxiliary[..conversions.extend_rows.len()], conversions }
    }

    /// The length of a stretch in a tile with a column for each auxiliary prime, or about that many.
    fn tile_len(&self) -> usize {
        tile_len(self.auxiliary.len().max(self.conversions.return_rows.len()) + 1, self.cpu.degree())
    }

    /// The kernels and the modulus of a prime, counting through the level and then its auxiliary base, and the factor
    /// that a product's limb gets there.
    fn prime(&self, number: usize) -> (&'a dyn Kernels, &'a Modulus, u64) {
        let factors = &self.conversions.floor_factors;
        match number.checked_sub(factors.len()).map(|index| &self.auxiliary[index]) {
            Some(auxiliary) => (auxiliary.kernels(), &auxiliary.prime.modulus, 1),
            None => (self.cpu.kernels(number), self.cpu.chain.modulus(number), factors[number]),
        }
    }

    /// Stage 1 for some polynomials, each with its limbs modulo the auxiliary primes.
    fn extend_each<'w>(&self, polys: impl Iterator<Item = (&'w [u64], Limbs<&'w mut [u64]>)>) {
        let (degree, len) = (self.cpu.degree(), self.cpu.degree().min(TASK_LEN));
        let tasks = Vec::from_iter(polys.flat_map(|(input, output)| stretches(input, output, degree, len)));
        let cost = self.conversions.extend_factors.len() * self.auxiliary.len() * len;
        self.cpu.workers.for_each(tasks, cost, |(input, output)| self.extend(input, output));
    }

    /// Stage 1. `input` starts at the stretch's first coefficient in the first limb.
    fn extend(&self, input: &[u64], mut output: Limbs<&mut [u64]>) {
        let (cpu, conversions, len) = (self.cpu, self.conversions, self.tile_len());
        let limbs = conversions.extend_factors.len();
        let mut tile = Scratch::take((limbs + 1) * len);
        for start in (0..output[0].len()).step_by(len) {
            let (y, r) = tile.split_at_mut(limbs * len);
            for (limb, y) in y.chunks_exact_mut(len).enumerate() {
                let x = &input[limb * cpu.degree() + start..][..len];
                cpu.kernels(limb).scale(y, Some(x), conversions.extend_factors[limb]);
            }
            vectorize!(cpu.simd, {
                r.fill(MONTGOMERY_BIAS);
                for (y, &weight) in y.chunks_exact(len).zip(&conversions.montgomery_weights) {
                    for (r, &y) in r.iter_mut().zip(y) {
                        *r = r.wrapping_add(u64::from(y as u32) * u64::from(weight)) & u64::from(u32::MAX);
                    }
                }
            });

            for ((b, row), output) in self.auxiliary.iter().zip(&conversions.extend_rows).zip(&mut output) {
                b.kernels().dot(&mut output[start..][..len], &tile, row);
            }
        }
    }

    /// Stages 3 and 4. `z` starts at the stretch's first coefficient in the first auxiliary limb. `limbs` holds the
    /// `y_i`, and gets the result.
    fn floor(&self, z: &[u64], mut limbs: Limbs<&mut [u64]>) {
        let (cpu, conversions, len) = (self.cpu, self.conversions, self.tile_len());
        let (mut y, mut tile) = (Scratch::take(limbs.len() * len), Scratch::take((self.auxiliary.len() + 1) * len));
        for start in (0..limbs[0].len()).step_by(len) {
            // Limbs lie a power of two apart, so in place they would all compete for the same cache sets.
            y.chunks_exact_mut(len).zip(&limbs).for_each(|(y, limb)| y.copy_from_slice(&limb[start..][..len]));
            let (u, v) = tile.split_at_mut(self.auxiliary.len() * len);

            for (index, u) in u.chunks_exact_mut(len).enumerate() {
                u.copy_from_slice(&z[index * cpu.degree() + start..][..len]);
                self.auxiliary[index].kernels().dot(u, &y, &conversions.floor_rows[index]);
            }
            count_overflows(cpu, cpu.auxiliary_bits, u, v);

            for (limb, words) in limbs.iter_mut().enumerate() {
                cpu.kernels(limb).dot(&mut words[start..][..len], &tile, &conversions.return_rows[limb]);
            }
        }
    }
}

impl Auxiliary {
    fn kernels(&self) -> &dyn Kernels {
        &*self.transform.kernels
    }
}

impl Conversions {
    fn new(cpu: &CpuBackend, limbs: usize, auxiliary: &[Auxiliary]) -> Self {
        let base = auxiliary_base(&cpu.chain, limbs, auxiliary.iter().map(|b| b.prime));
        let gaps: u64 = base.iter().map(|b| (1 << cpu.auxiliary_bits) - b.modulus.value()).sum();
        assert!(gaps < 1 << (cpu.auxiliary_bits - 3), "the estimate of v may be off by an eighth at most");

        let behz = Behz::new(&cpu.chain, limbs, &base);
        let chain_bounds = || cpu.chain.moduli(limbs).map(Modulus::value);
        let extend_row = |(b, weights): (&Auxiliary, &Vec<u64>)| {
            let unbias = b.prime.modulus.neg(b.prime.modulus.mul(weights[limbs], MONTGOMERY_BIAS));
            let columns = columns(chain_bounds().chain([2 * MONTGOMERY_BIAS]), weights);
            b.kernels().row(&LinearForm { constant: unbias, own: 0, columns })
        };
        let floor_row = |(b, weights): (&Auxiliary, &Vec<u64>)| {
            b.kernels().row(&LinearForm { constant: 0, own: weights[limbs], columns: columns(chain_bounds(), weights) })
        };
        let return_row = |(limb, weights): (usize, &Vec<u64>)| {
            let bounds = base.iter().map(|b| b.modulus.value()).chain([base.len() as u64 + 1]);
            cpu.kernels(limb).row(&LinearForm { constant: 0, own: 0, columns: columns(bounds, weights) })
        };
        Self {
            extend_rows: auxiliary.iter().zip(&behz.extend_matrix).map(extend_row).collect(),
            floor_rows: auxiliary.iter().zip(&behz.floor_matrix).map(floor_row).collect(),
            return_rows: behz.return_matrix.iter().enumerate().map(return_row).collect(),
            extend_factors: behz.extend_factors,
            montgomery_weights: behz.montgomery_weights,
            floor_factors: behz.floor_factors,
        }
    }
}

pub fn columns(bounds: impl Iterator<Item = u64>, weights: &[u64]) -> Vec<Column> {
    bounds.zip(weights).map(|(bound, &weight)| Column { bound, weight }).collect()
}
