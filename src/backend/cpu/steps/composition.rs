//! From residues to long integers, by the Chinese remainder theorem.

use crate::backend::cpu::Workers;
use crate::backend::cpu::scratch::{self, Scratch};
use crate::backend::cpu::simd::scalar::Scalar;
use crate::math::modulus::Modulus;
use crate::math::slots::Composition;

/// The most coefficients in one task.
pub const TASK_LEN: usize = 512;
const TWO_64: f64 = (1u128 << 64) as f64;

/// Replaces a limb of any words for each of the distinct odd `primes` with integers below their product, one after the
/// other, each of as many words as there are primes. They may be a decryption's, so the copy of them is wiped.
pub fn compose_in_place(workers: Workers, primes: &[Modulus], words: &mut [u64]) {
    let (limbs, count, composition) = (primes.len(), words.len() / primes.len(), Composition::new(primes.iter()));
    let composer = Composer::new(primes.iter(), &composition);
    let factors =
        Vec::from_iter(primes.iter().zip(&composition.factors).map(|(q, &factor)| (q, factor, q.shoup(factor))));
    scratch::with_wiping(true, || {
        // Tasks take no memory, so that a refusal comes before any word is written.
        let mut scratch = Scratch::take(words.len() + limbs * count.div_ceil(TASK_LEN));
        let (residues, columns) = scratch.split_at_mut(words.len());
        residues.copy_from_slice(words);
        let tasks = words.chunks_mut(limbs * TASK_LEN).zip(columns.chunks_mut(limbs)).enumerate();
        workers.for_each(tasks, limbs * limbs * TASK_LEN, |(task, (integers, y))| {
            for (position, integer) in (task * TASK_LEN..).zip(integers.chunks_exact_mut(limbs)) {
                for (limb, (y, &(q, factor, companion))) in y.iter_mut().zip(&factors).enumerate() {
                    *y = q.mul_shoup(residues[limb * count + position], factor, companion);
                }
                let (low, high) = integer.split_at_mut(composer.words());
                composer.compose(y, low);
                high.fill(0);
            }
        });
    });
}

/// Long integers here have just enough words for 2Q, lowest first. SEAL's further words are zero, and add nothing.
pub struct Composer<'a> {
    product: &'a [u64],
    /// `floor(Q / 2)`.
    half: Vec<u64>,
    /// Word after word, that word of each cofactor and then of `-Q`.
    columns: Vec<u64>,
    ratios: Vec<u128>,
}

impl<'a> Composer<'a> {
    pub fn new<'m>(moduli: impl Iterator<Item = &'m Modulus> + Clone, composition: &'a Composition) -> Self {
        let len = (moduli.clone().map(|q| q.bits() as usize).sum::<usize>() + 1).div_ceil(64);
        let product = &composition.product[..len];
        let half = (0..len).map(|i| product[i] >> 1 | product.get(i + 1).map_or(0, |next| next << 63)).collect();
        // Q is odd, so negating it carries no further than its lowest word.
        let negated = |i: usize| !product[i] + u64::from(i == 0);
        let column = |i: usize| composition.cofactors.iter().map(move |cofactor| cofactor[i]).chain([negated(i)]);
        Self {
            product,
            half,
            columns: (0..len).flat_map(column).collect(),
            ratios: moduli.map(|q| q.ratio()).collect(),
        }
    }

    /// The length of its integers.
    pub fn words(&self) -> usize {
        self.product.len()
    }

    /// Writes `sum(y_i * Q / q_i) mod Q`.
    pub fn compose(&self, y: &[u64], integer: &mut [u64]) {
        // Each y_i / q_i is short by under 2^-63, so the count of Q is short by at most one, and the sum is below 2Q.
        let fractions = y.iter().zip(&self.ratios).map(|(&y, ratio)| ratio.wrapping_mul(y.into()) >> 64);
        let count = fractions.fold(0, u128::wrapping_add) >> 64;
        let mut carry = 0u128;
        for (word, column) in integer.iter_mut().zip(self.columns.chunks_exact(y.len() + 1)) {
            let (mut sum, mut overflows) = (carry.wrapping_add(count.wrapping_mul(column[y.len()].into())), 0u64);
            for (&y, &cofactor) in y.iter().zip(column) {
                let (next, overflowed) = sum.overflowing_add(u128::from(y).wrapping_mul(cofactor.into()));
                (sum, overflows) = (next, overflows.wrapping_add(overflowed.into()));
            }
            (*word, carry) = (sum as u64, u128::from(overflows) << 64 | sum >> 64);
        }
        let (excess, mut borrow) = (!less_mask(integer, self.product), 0);
        for (word, &q) in integer.iter_mut().zip(self.product) {
            (*word, borrow) = subtract(*word, q & excess, borrow);
        }
    }

    /// The centred integer times `unit`. As in SEAL, Q is taken off word by word in doubles, with no borrows.
    pub fn to_double(&self, integer: &[u64], mut unit: f64) -> f64 {
        let (negative, mut sum) = (less_mask(&self.half, integer), 0.0);
        for (&word, &q) in integer.iter().zip(self.product) {
            let (difference, below) = subtract(word, q & negative, 0);
            let magnitude = (difference ^ below).wrapping_sub(below);
            // The unit may have become infinite, and a zero word must still add nothing.
            let (_, nonzero) = subtract(0, magnitude, 0);
            sum += magnitude as f64 * f64::from_bits((unit.to_bits() ^ below << 63) & nonzero);
            unit *= TWO_64;
        }
        sum
    }
}

/// `a - b` with a borrow in and out, each a mask of all ones or none. The compiler would branch on a `bool`.
#[inline(always)]
fn subtract(a: u64, b: u64, borrow: u64) -> (u64, u64) {
    let difference = u128::from(a).wrapping_sub(b.into()).wrapping_sub((borrow & 1).into());
    (difference as u64, Scalar::opaque((difference >> 64) as u64))
}

/// All ones if `a < b`, and otherwise zero.
#[inline(always)]
fn less_mask(a: &[u64], b: &[u64]) -> u64 {
    a.iter().zip(b).fold(0, |borrow, (&a, &b)| subtract(a, b, borrow).1)
}
