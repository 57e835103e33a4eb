//! The fused steps, written once over the kernels of each prime.

mod automorphism;
pub mod batch_encoding;
mod batches;
pub mod behz;
pub mod composition;
pub mod decode;
pub mod decomposition;
pub mod decrypt;
pub mod division;
pub mod encode;
pub mod encrypt;
pub mod fft;
mod first_root;
mod hoisting;
pub mod key_switch;
pub mod linear;
pub mod noise_norm;
pub mod packing;
pub mod plain;
pub mod product;
pub mod rounding;
pub mod small;
mod sums;
pub mod switch_costs;
pub mod switch_sum;
pub mod uniform;

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::Transform;
use crate::math::chain::Division;
use crate::math::decomposition::Group;
use crate::math::slots::Composition;

/// The constants of the steps, each built on first use.
#[derive(Default)]
pub struct Tables {
    bit_reversal: OnceLock<Vec<u32>>,
    auxiliary: OnceLock<Vec<behz::Auxiliary>>,
    /// `-1 / t` modulo each prime.
    plain_factors: OnceLock<Vec<u64>>,
    /// The transform modulo t that batching uses, with the root that it was made for.
    plain_transform: OnceLock<(u64, Arc<Transform>)>,
    groups: OnceLock<Vec<Group>>,
    decomposition: OnceLock<decomposition::Decomposition>,
    /// A plan's base conversion.
    conversion: OnceLock<batches::ConversionRows>,
    levels: Vec<Level>,
}

#[derive(Default)]
struct Level {
    /// The constants for dividing by this level's last prime.
    division: OnceLock<Division>,
    /// The transform of the polynomial whose coefficients are all 1 / 2, modulo that prime.
    halves: OnceLock<Vec<u64>>,
    conversions: OnceLock<behz::Conversions>,
    composition: OnceLock<Composition>,
    /// For the first decoding at this level. Only BGV has others.
    rounding: OnceLock<rounding::Forms>,
}

impl Tables {
    /// With groups for key decomposition in place of the cheapest ones.
    #[cfg(test)]
    pub fn with_groups(primes: usize, groups: Vec<Group>) -> Self {
        Self { groups: groups.into(), ..Self::new(primes) }
    }

    pub fn new(primes: usize) -> Self {
        Self { levels: (0..primes).map(|_| Level::default()).collect(), ..Self::default() }
    }

    fn level(&self, limbs: usize) -> &Level {
        &self.levels[limbs - 1]
    }
}

/// One prime's limb of each polynomial.
type Limbs<T> = SmallVec<[T; 4]>;

/// Splits `items` into `hands` lists, of which list `k` gets every item whose number is `k` modulo `hands`.
fn deal<T>(items: impl IntoIterator<Item = T>, hands: usize) -> Vec<Limbs<T>> {
    let mut dealt: Vec<Limbs<T>> = (0..hands).map(|_| Limbs::new()).collect();
    for (hand, item) in (0..hands).cycle().zip(items) {
        dealt[hand].push(item);
    }
    dealt
}

/// Limb number `limb` of each of the polynomials that make up `words`.
fn limb_of_each(words: &[u64], limbs: usize, degree: usize, limb: usize) -> Limbs<&[u64]> {
    words.chunks_exact(degree).skip(limb).step_by(limbs).collect()
}

/// Each limb's number, with its words in both polynomials of a ciphertext.
fn limb_pairs(
    words: &mut [u64],
    limbs: usize,
    degree: usize,
) -> impl ExactSizeIterator<Item = (usize, [&mut [u64]; 2])> {
    let (first, second) = words[..2 * limbs * degree].split_at_mut(limbs * degree);
    first.chunks_exact_mut(degree).zip(second.chunks_exact_mut(degree)).map(Into::into).enumerate()
}
