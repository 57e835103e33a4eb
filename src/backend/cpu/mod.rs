//! The CPU backend, in place on the caller's words. docs/internals/cpu.md describes it.
//!
//! Calls go one way: `steps` (whole operations, over limbs) to `kernels` (loops over one prime's words) to
//! `arithmetic` (lazy residues) to `simd` (lanes). The steps on keys also call `random` (SEAL's streams and samplers).

mod arithmetic;
pub mod bench_support;
pub mod bulk;
mod client;
mod decisions;
pub mod helpers;
mod kernels;
mod polynomials;
mod random;
mod scratch;
mod series;
mod simd;
mod steps;
#[cfg(test)]
mod tests;
mod transform;
mod workers;

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

use self::arithmetic::NARROW_BITS;
pub use self::decisions::{are_zero, is_zero};
use self::kernels::Kernels;
pub use self::polynomials::{Polynomials, Term};
pub use self::random::{ByteSource, HASH_COST, Sampler};
pub use self::scratch::{Scratch, free_spares, hand_back_spares, wipe};
pub use self::simd::Simd;
use self::simd::vectorize;
use self::steps::Tables;
pub use self::steps::batch_encoding::{BatchLayout, BatchSlots, BatchValues};
pub use self::steps::composition::compose_in_place;
pub use self::steps::fft::run_if_finite as run_fft_if_finite;
pub use self::steps::small::small_residues;
pub use self::transform::Transform;
pub use self::workers::Workers;
use super::sums::Sum;
use super::switching::{Method, Switch};
use super::{Backend, Combination, Lift, Operand, Shape, Sign, SlotValues};
use crate::error::Result;
use crate::math::chain::{Chain, Form};
use crate::math::modulus::Modulus;
use crate::math::primes::NttPrime;
use crate::math::slots::{Complex, SlotTables};

pub struct CpuBackend {
    chain: Arc<Chain>,
    simd: Simd,
    workers: Workers,
    /// [`Transform::shared`], except where a test runs the kernels on model lanes.
    make_transform: fn(NttPrime, u32, Simd) -> Arc<Transform>,
    /// The width of the auxiliary primes of BEHZ.
    auxiliary_bits: u32,
    transforms: Vec<OnceLock<Arc<Transform>>>,
    tables: Tables,
}

impl CpuBackend {
    /// `threads` of `None` is one for each core. Tables are built when a step first needs them.
    ///
    /// # Panics
    /// If the processor lacks `simd`.
    pub fn new(chain: Arc<Chain>, simd: Simd, threads: Option<NonZeroUsize>) -> Self {
        assert!(simd.is_supported(), "this processor lacks {simd:?}");
        Self {
            simd,
            workers: Workers::new(threads),
            make_transform: Transform::shared,
            // Primes one bit below IFMA's widest halve the lazy reductions in its transforms, and cost 2% more primes.
            auxiliary_bits: if simd == Simd::Scalar { 60 } else { NARROW_BITS - 1 },
            transforms: chain.primes.iter().map(|_| OnceLock::new()).collect(),
            tables: Tables::new(chain.primes.len()),
            chain,
        }
    }

    /// The largest magnitude among the coefficients that [`Backend::encode`] rounds.
    pub fn largest_coefficient(&self, values: SlotValues, scale: f64, slots: &SlotTables) -> f64 {
        steps::encode::largest_coefficient(self, values, scale, slots)
    }

    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    pub fn simd(&self) -> Simd {
        self.simd
    }

    /// The samplers, with this backend's instructions and threads.
    pub fn sampler(&self) -> Sampler {
        Sampler::with_workers(self.simd, self.workers)
    }

    fn degree(&self) -> usize {
        self.chain.degree()
    }

    fn kernels(&self, limb: usize) -> &dyn Kernels {
        &*self.transforms[limb].get_or_init(|| self.transform_of(self.chain.primes[limb])).kernels
    }

    fn transform_of(&self, prime: NttPrime) -> Arc<Transform> {
        // This may come in the middle of a step on secrets. A new transform's empty cells are copied from the stack.
        scratch::wipe_stack();
        (self.make_transform)(prime, self.chain.log_degree, self.simd)
    }

    /// Kernels for linear forms modulo any `modulus` of up to 61 bits. They have no transform.
    fn forms_modulo(&self, modulus: Modulus) -> Arc<Transform> {
        if Transform::has_vectors_for(&modulus) {
            self.transform_of(NttPrime { modulus, root: 0 })
        } else {
            Arc::new(Transform::rootless(modulus, Simd::Scalar))
        }
    }

    /// The modular products in one transform.
    fn transform_cost(&self) -> usize {
        self.degree() / 2 * self.chain.log_degree as usize
    }
}

impl Backend for CpuBackend {
    type Words = [u64];
    type Buffer = Scratch;

    fn temporary(&self, len: usize) -> Result<Scratch> {
        Ok(Scratch::take(len))
    }

    fn import(&self, words: &[u64]) -> Result<Scratch> {
        let mut copy = Scratch::take(words.len());
        copy.copy_from_slice(words);
        Ok(copy)
    }

    fn wiping<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        scratch::with_wiping(true, work)
    }

    fn negate(&self, shape: Shape, target: &mut [u64]) -> Result<()> {
        steps::linear::negate(self, shape, target);
        Ok(())
    }

    fn combine(&self, shape: Shape, target: &mut [u64], other: Operand<[u64]>, how: Combination) -> Result<()> {
        steps::linear::combine(self, shape, target, other, how);
        Ok(())
    }

    fn multiply_pointwise(&self, shape: Shape, target: &mut [u64], other: Operand<[u64]>) -> Result<()> {
        steps::product::pointwise(self, shape, target, other);
        Ok(())
    }

    fn multiply_polynomials(&self, shape: Shape, target: &mut [u64], other: Operand<[u64]>) -> Result<()> {
        steps::product::polynomials(self, shape, target, other);
        Ok(())
    }

    fn multiply_behz(&self, shape: Shape, target: &mut [u64], other: Operand<[u64]>) -> Result<()> {
        self.multiply_extended(shape, target, other, [None; 2]);
        Ok(())
    }

    fn multiply_monomial(&self, shape: Shape, target: &mut [u64], coefficient: i64, exponent: usize) -> Result<()> {
        steps::product::monomial(self, shape, target, coefficient, exponent);
        Ok(())
    }

    fn transform(&self, shape: Shape, target: &mut [u64], form: Form) -> Result<()> {
        steps::linear::transform(self, shape, None, target, form);
        Ok(())
    }

    fn interpolate(&self, polys: usize, root: u64, target: &mut [u64]) -> Result<()> {
        target.chunks_exact_mut(self.degree()).take(polys).for_each(|words| self.plain_transform(root).inverse(words));
        Ok(())
    }

    fn lift(&self, limbs: usize, source: Option<&[u64]>, lift: Lift, target: &mut [u64]) -> Result<()> {
        steps::plain::lift(self, limbs, source, lift, target);
        Ok(())
    }

    fn add_scaled_plain(&self, shape: Shape, target: &mut [u64], plain: &[u64], len: usize, sign: Sign) -> Result<()> {
        steps::plain::add_scaled(self, shape.limbs, target, &plain[..len], sign);
        Ok(())
    }

    fn keep_limbs(&self, shape: Shape, source: Option<&[u64]>, limbs: usize, target: &mut [u64]) -> Result<()> {
        steps::linear::keep_limbs(self, shape, source, limbs, target);
        Ok(())
    }

    fn divide_by_last_prime(&self, shape: Shape, source: Option<&[u64]>, target: &mut [u64]) -> Result<()> {
        steps::division::divide_by_last_prime(self, shape, source, target);
        Ok(())
    }

    fn sums<'a, Id: Copy + Sync>(
        &self,
        sums: &[Sum<Id>],
        array: impl Fn(Id) -> &'a [u64] + Sync,
        targets: &mut [&mut [u64]],
    ) -> Result<()> {
        self.compute_sums(sums, array, targets);
        Ok(())
    }

    fn stack<'a, Id: Copy + Sync>(
        &self,
        sums: &[Sum<Id>],
        array: impl Fn(Id) -> &'a [u64] + Sync,
        target: &mut [u64],
    ) -> Result<()> {
        assert!(sums.len() == 1, "the CPU takes one ciphertext at a time");
        match sums[0].as_array().map(&array) {
            Some(source) => bulk::copy(&mut target[..source.len()], source),
            None => self.compute_sums(sums, array, &mut [target]),
        }
        Ok(())
    }

    /// A stored source is read by the transform's first pass, and not copied.
    fn stack_and_transform<'a, Id: Copy + Sync>(
        &self,
        sums: &[Sum<Id>],
        array: impl Fn(Id) -> &'a [u64] + Sync,
        target: &mut [u64],
        form: Form,
    ) -> Result<()> {
        let source = sums[0].as_array().map(&array);
        if source.is_none() {
            self.stack(sums, array, target)?;
        }
        steps::linear::transform(self, sums[0].shape, source, target, form);
        Ok(())
    }

    fn switch_keys(&self, switch: Switch<[u64]>, method: Method<[u64]>, target: &mut [u64]) -> Result<Option<u32>> {
        let kept = self.switch_key(switch, method, target);
        if switch.rescales {
            self.divide_by_last_prime(Shape { polys: 2, limbs: switch.limbs }, None, target)?;
        }
        Ok(kept)
    }

    fn sum_switches<'a, Id: Copy + Sync>(
        &self,
        switch: Switch<[u64]>,
        terms: &[Sum<Id>],
        array: impl Fn(Id) -> &'a [u64] + Sync,
        wants_words: bool,
        target: &mut [u64],
    ) -> Result<Vec<[u64; 2]>> {
        let source = |term: usize, polys: &mut [u64]| self.compute_sums(&terms[term..=term], &array, &mut [polys]);
        let words = steps::switch_sum::sum_switches(self, switch, terms.len(), &source, target);
        Ok(if wants_words { words } else { Vec::new() })
    }

    fn prepare_entries(&self, entries: &[&[u64]], targets: &mut [&mut [u64]]) -> Result<()> {
        steps::decomposition::prepare_entries(self, entries, targets);
        Ok(())
    }

    fn fill(&self, residues: &[u64], target: &mut [u64]) -> Result<()> {
        target.chunks_exact_mut(self.degree()).zip(residues).for_each(|(limb, &residue)| limb.fill(residue));
        Ok(())
    }

    fn encode(
        &self,
        limbs: usize,
        values: SlotValues,
        scale: f64,
        slots: &SlotTables,
        target: &mut [u64],
    ) -> Result<()> {
        steps::encode::encode(self, limbs, values, scale, slots, target);
        Ok(())
    }

    fn decode(&self, limbs: usize, plain: &[u64], scale: f64, slots: &SlotTables) -> Result<Vec<Complex>> {
        Ok(steps::decode::decode(self, limbs, plain, scale, slots))
    }
}

/// For words of one length. The time does not show where they differ.
pub fn are_equal(first: &[u64], second: &[u64]) -> bool {
    is_zero(vectorize!(Simd::best(), { first.iter().zip(second).fold(0, |any, (a, b)| any | (a ^ b)) }))
}

/// The mean of a limb's N words modulo a `prime` that is 1 modulo N. In NTT form, that is the constant coefficient. The
/// words and the result are below the prime.
pub fn mean(limb: &[u64], prime: u64) -> u64 {
    let add = |(low, high): (u64, u64), word: &u64| (low + (word & u64::from(u32::MAX)), high + (word >> 32));
    let (low, high) = vectorize!(Simd::best(), { limb.iter().fold((0, 0), add) });
    let sum = u128::from(low) + (u128::from(high) << 32);
    // So many primes make the sum a multiple of N, and the quotient is then below twice the prime.
    let primes = sum.wrapping_neg() & (limb.len() as u128 - 1);
    let lazy = ((sum + primes * u128::from(prime)) >> limb.len().trailing_zeros()) as u64;
    std::hint::select_unpredictable(lazy < prime, lazy, lazy.wrapping_sub(prime))
}

/// Whether every word is below a public `bound`. The time taken does not depend on the words.
pub fn all_below(words: &[u64], bound: u64) -> bool {
    // The top bit of each is the borrow of `word - bound`, which needs no unsigned comparison in the lanes.
    let borrows = vectorize!(Simd::best(), {
        match bound >> 63 {
            0 => words.iter().fold(u64::MAX, |all, word| all & !word & word.wrapping_sub(bound)),
            _ => words.iter().fold(u64::MAX, |all, word| all & (!word | word.wrapping_sub(bound))),
        }
    });
    borrows >> 63 == 1
}
