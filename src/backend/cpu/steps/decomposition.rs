//! A key switch's sums from a prepared key, in the three stages of [`crate::math::decomposition`].
//!
//! A prepared entry is laid out in the order in which it is read, so that it is one stream from memory:
//!
//! ```text
//! auxiliary prime | tile of words | group that takes that prime | both polynomials, paired up
//! ```

use std::sync::Arc;

use super::behz::{columns, count_overflows, tile_len};
use super::{deal, switch_costs};
use crate::backend::cpu::arithmetic::NARROW_BITS;
use crate::backend::cpu::kernels::{GRANULE, LinearForm, PACKED_BITS, Row, Source, paired_len};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::simd::vectorize;
use crate::backend::cpu::{CpuBackend, Transform};
use crate::math::decomposition::{Constants, Group, at_level};
use crate::math::primes::{NttPrime, ntt_primes};

/// The digits' tiles stay in the first-level cache while all groups take their turn.
const TILE: usize = 128;
/// The most coefficients in one task of the products.
const TASK_LEN: usize = 2048;

pub struct Decomposition {
    auxiliary: Vec<(NttPrime, Arc<Transform>)>,
    groups: Vec<Group>,
    /// One for each group.
    rows: Vec<Rows>,
}

/// The [`Constants`] of a group, with the matrices encoded for the kernels.
struct Rows {
    lift_factors: Vec<u64>,
    lift: Vec<Row>,
    return_factors: Vec<u64>,
    back: Vec<Row>,
}

/// The two sums of a key switch modulo each prime, in coefficient form.
pub struct Sums<'a> {
    words: Scratch,
    degree: usize,
    /// Each polynomial of each group has room for so many limbs.
    room: usize,
    groups: &'a [Group],
}

impl Sums<'_> {
    pub fn limb(&self, prime: usize, poly: usize) -> &[u64] {
        let find = |(number, group): (usize, &Group)| Some((number, group.primes.iter().position(|&p| p == prime)?));
        let (group, place) = self.groups.iter().enumerate().find_map(find).expect("each prime is in a group");
        &self.words[((2 * group + poly) * self.room + place) * self.degree..][..self.degree]
    }
}

impl CpuBackend {
    /// The width of the auxiliary primes. Vector kernels wait for memory, so theirs are narrow enough to be packed.
    /// A degree below [`GRANULE`] has scalar kernels at every level.
    pub(in crate::backend::cpu) fn decomposition_bits(&self) -> u32 {
        if self.auxiliary_bits <= NARROW_BITS && self.degree() >= GRANULE { PACKED_BITS } else { 60 }
    }

    /// The words of a prepared entry.
    pub fn prepared_len(&self) -> usize {
        let pairs = switch_costs::groups(self).iter().map(|group| group.auxiliary).sum::<usize>();
        pairs * paired_len(self.decomposition_bits(), self.degree())
    }
}

/// As `Backend::prepare_entries`. Each target has [`CpuBackend::prepared_len`] words.
pub fn prepare_entries(cpu: &CpuBackend, entries: &[&[u64]], targets: &mut [&mut [u64]]) {
    let decomposition = Decomposition::of(cpu);
    let cost = 2 * cpu.prepared_len() / cpu.degree() * cpu.transform_cost();
    cpu.workers
        .for_each(entries.iter().zip(targets), cost, |(entry, target)| decomposition.prepare(cpu, entry, target));
}

/// The largest primes of so many `bits`. The groups and the estimate of v take each for a power of two.
fn auxiliary_primes(bits: u32, log_degree: u32, count: usize) -> Vec<NttPrime> {
    let primes = Vec::from_iter(ntt_primes(bits, log_degree).take(count));
    let gaps: u64 = primes.iter().map(|b| (1 << bits) - b.modulus.value()).sum();
    assert!(gaps < 1 << (bits - 10), "the auxiliary primes are near a power of two");
    primes
}

impl Decomposition {
    pub fn of(cpu: &CpuBackend) -> &Self {
        cpu.tables.decomposition.get_or_init(|| Self::new(cpu, switch_costs::groups(cpu).to_vec()))
    }

    fn new(cpu: &CpuBackend, groups: Vec<Group>) -> Self {
        let count = groups.iter().map(|group| group.auxiliary).max().unwrap_or(0);
        let primes = auxiliary_primes(cpu.decomposition_bits(), cpu.chain.log_degree, count);
        let auxiliary = Vec::from_iter(primes.iter().map(|&prime| (prime, cpu.transform_of(prime))));

        let rows = |group: &Group| {
            let Constants { lift_factors, lift_matrix, return_factors, return_matrix } =
                Constants::new(&cpu.chain, group, &primes);
            let lift_row = |((_, transform), weights): (&(_, Arc<Transform>), &Vec<u64>)| {
                let bounds = group.primes.iter().map(|&prime| cpu.chain.modulus(prime).value());
                let columns = columns(bounds.chain([group.primes.len() as u64 + 1]), weights);
                transform.kernels.row(&LinearForm { columns, ..LinearForm::default() })
            };
            let return_row = |(&prime, weights): (&usize, &Vec<u64>)| {
                let bounds = primes[..group.auxiliary].iter().map(|b| b.modulus.value());
                let columns = columns(bounds.chain([group.auxiliary as u64 + 1]), weights);
                cpu.kernels(prime).row(&LinearForm { columns, ..LinearForm::default() })
            };
            Rows {
                lift: auxiliary.iter().zip(&lift_matrix).map(lift_row).collect(),
                back: group.primes.iter().zip(&return_matrix).map(return_row).collect(),
                lift_factors,
                return_factors,
            }
        };
        Self { rows: groups.iter().map(rows).collect(), auxiliary, groups }
    }

    /// Where an auxiliary prime's part of a prepared entry starts, and how long it is, both in pairs of limbs.
    fn part(&self, auxiliary: usize) -> (usize, usize) {
        let start = self.groups.iter().map(|group| group.auxiliary.min(auxiliary)).sum::<usize>();
        (start, self.groups.iter().filter(|group| group.auxiliary > auxiliary).count())
    }

    /// Stage 1.
    fn prepare(&self, cpu: &CpuBackend, entry: &[u64], target: &mut [u64]) {
        let (degree, tile) = (cpu.degree(), TILE.min(cpu.degree()));
        let (mut lifted, mut written) = (Scratch::take(2 * degree), vec![0; self.auxiliary.len()]);
        let pair_len = paired_len(cpu.decomposition_bits(), tile);
        for (group, rows) in self.groups.iter().zip(&self.rows) {
            let len = (group.primes.len() + 1) * degree;
            let mut columns = Scratch::take(2 * len);
            for (columns, poly) in columns.chunks_exact_mut(len).zip(entry.chunks(cpu.chain.primes.len() * degree)) {
                let (y, w) = columns.split_at_mut(len - degree);
                for ((y, &prime), &factor) in y.chunks_exact_mut(degree).zip(&group.primes).zip(&rows.lift_factors) {
                    cpu.kernels(prime).inverse(y, Some(&poly[prime * degree..][..degree]), factor);
                }
                count_lift_overflows(cpu, group, y, w);
            }
            for (auxiliary, row) in rows.lift.iter().enumerate() {
                let (kernels, (start, pairs)) = (&self.auxiliary[auxiliary].1.kernels, self.part(auxiliary));
                for (lifted, columns) in lifted.chunks_exact_mut(degree).zip(columns.chunks_exact(len)) {
                    kernels.dot(lifted, columns, row);
                    kernels.forward(lifted, None);
                }
                let places = target.chunks_exact_mut(pair_len).skip(start * degree / tile + written[auxiliary]);
                let tiles = lifted[..degree].chunks_exact(tile).zip(lifted[degree..].chunks_exact(tile));
                for (place, (first, second)) in places.step_by(pairs).zip(tiles) {
                    kernels.pair_up(place, [first, second]);
                }
                written[auxiliary] += 1;
            }
        }
    }

    /// Stages 2 and 3, for `digits` in coefficient form and a prepared entry for each.
    pub fn sums(&self, cpu: &CpuBackend, digits: &[u64], entries: &[&[u64]]) -> Sums<'_> {
        let (degree, limbs) = (cpu.degree(), entries.len());
        let groups = at_level(&self.groups, limbs);
        let room = groups.iter().map(|group| group.auxiliary.max(group.primes.len())).max().unwrap_or(0);
        let mut words = Scratch::take(2 * groups.len() * room * degree);

        // Limbs that lay a power of two apart would all compete for the same cache sets.
        let stride = degree + TILE;
        let mut spread = Scratch::take(limbs * stride);
        for auxiliary in (0..self.auxiliary.len()).take_while(|&b| groups.iter().any(|group| group.auxiliary > b)) {
            let tasks = spread.chunks_exact_mut(stride).zip(digits.chunks_exact(degree)).enumerate();
            cpu.workers.for_each(tasks, cpu.transform_cost(), |(limb, (target, words))| {
                let source = Source { words, bound: cpu.chain.modulus(limb).value(), offset: 0 };
                self.auxiliary[auxiliary].1.kernels.forward(&mut target[..degree], Some(source));
            });
            let takers = words.chunks_exact_mut(room * degree).enumerate();
            let takers = takers.filter(|(number, _)| groups[number / 2].auxiliary > auxiliary);
            let targets = takers.map(|(_, limbs)| &mut limbs[auxiliary * degree..][..degree]);
            self.multiply(cpu, auxiliary, targets.collect(), &Vec::from_iter(spread.chunks_exact(stride)), entries);
        }

        let tasks = words.chunks_exact_mut(room * degree).enumerate();
        cpu.workers.for_each(tasks, 2 * room * cpu.transform_cost(), |(number, words)| {
            self.convert_back(cpu, number / 2, limbs, words);
        });
        Sums { words, degree, room, groups }
    }

    /// Stage 2 modulo one auxiliary prime. `targets` has the two limbs of each group that takes it.
    fn multiply(
        &self,
        cpu: &CpuBackend,
        auxiliary: usize,
        targets: Vec<&mut [u64]>,
        digits: &[&[u64]],
        entries: &[&[u64]],
    ) {
        let (degree, (start, pairs), count) = (cpu.degree(), self.part(auxiliary), targets.len());
        let (tile, len) = (TILE.min(degree), TASK_LEN.min(degree));
        let pair_len = paired_len(cpu.decomposition_bits(), tile);
        let tasks = deal(targets.into_iter().flat_map(|limb| limb.chunks_exact_mut(len)), degree / len);
        cpu.workers.for_each(
            tasks.into_iter().enumerate(),
            2 * count * entries.len() * len,
            |(number, mut targets)| {
                let mut terms = Vec::with_capacity(entries.len());
                for offset in (0..len).step_by(tile) {
                    let position = number * len + offset;
                    for (group, [first, second]) in targets.as_chunks_mut().0.iter_mut().enumerate() {
                        // A lower level skips the last groups of each tile.
                        let skipped = if 2 * group + 2 == count { pairs - count / 2 } else { 0 };
                        let key = ((start * degree + position * pairs) / tile + group) * pair_len;
                        terms.clear();
                        terms.extend(
                            digits.iter().zip(entries).map(|(digit, entry)| (&digit[position..], &entry[key..])),
                        );
                        let sums = [&mut first[offset..][..tile], &mut second[offset..][..tile]];
                        self.auxiliary[auxiliary].1.kernels.paired_products(sums, &terms, (1 + skipped) * pair_len);
                    }
                }
            },
        );
    }

    /// Stage 3 for one polynomial of a group, in place: from limbs in NTT form modulo the auxiliary primes, to limbs in
    /// coefficient form modulo those of its primes that the level has.
    fn convert_back(&self, cpu: &CpuBackend, group: usize, limbs: usize, words: &mut [u64]) {
        let (degree, special) = (cpu.degree(), cpu.chain.primes.len() - 1);
        let (Group { primes, auxiliary: count }, rows) = (&self.groups[group], &self.rows[group]);
        for ((u, (_, transform)), &factor) in
            words.chunks_exact_mut(degree).zip(&self.auxiliary).zip(&rows.return_factors)
        {
            transform.kernels.inverse(u, None, factor);
        }
        let len = tile_len(count + 1, degree);
        let mut tile = Scratch::take((count + 1) * len);
        for start in (0..degree).step_by(len) {
            let (u, v) = tile.split_at_mut(count * len);
            for (u, limb) in u.chunks_exact_mut(len).zip(words.chunks_exact(degree)) {
                u.copy_from_slice(&limb[start..][..len]);
            }
            count_overflows(cpu, cpu.decomposition_bits(), u, v);
            for ((&prime, row), limb) in primes.iter().zip(&rows.back).zip(words.chunks_exact_mut(degree)) {
                if prime < limbs || prime == special {
                    cpu.kernels(prime).dot(&mut limb[start..][..len], &tile, row);
                }
            }
        }
    }
}

/// Writes `w`, the rounded `sum(y_i / q_i)`, from a column of `y_i` for each prime of a group.
///
/// These primes need not be near a power of two, so the shift of [`count_overflows`] would not do.
fn count_lift_overflows(cpu: &CpuBackend, group: &Group, y: &[u64], w: &mut [u64]) {
    const FRACTION_BITS: u32 = 48;
    w.fill(1 << (FRACTION_BITS - 1));
    for (y, &prime) in y.chunks_exact(w.len()).zip(&group.primes) {
        // Half of a fraction's bits come from `y_i` and half from `1 / q_i`, so it is short by less than 2^-22.
        let (q, pairs) = (cpu.chain.modulus(prime), w.iter_mut().zip(y));
        let shift = q.bits().saturating_sub(FRACTION_BITS / 2);
        let reciprocal = ((1u128 << (FRACTION_BITS + shift)) / u128::from(q.value())) as u64;
        vectorize!(cpu.simd, { pairs.for_each(|(w, &y)| *w = w.wrapping_add((y >> shift).wrapping_mul(reciprocal))) });
    }
    vectorize!(cpu.simd, { w.iter_mut().for_each(|w| *w >>= FRACTION_BITS) });
}
