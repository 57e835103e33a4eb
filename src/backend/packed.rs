//! An entry of a switching key in its smallest form: a seed for the second polynomial, and the first without the
//! leading zeros of its words.
//!
//! The special prime's limb comes first and then the others in order, so a level needs only the start. In a limb, word
//! `i` goes to lane `i % LANES`. Each lane is a stream of bits, the lowest first, and the lanes' words are interleaved.
//! So vectors and warps shift all their lanes alike.

use super::client::Seed;
use crate::math::chain::Chain;

pub const LANES: usize = 8;
/// From this degree on, a limb fills whole words of each lane.
pub const LEAST_PACKED_DEGREE: usize = 64 * LANES;

#[derive(Clone, Copy)]
pub struct PackedEntry<'a> {
    pub words: &'a [u64],
    pub seed: &'a Seed,
}

/// The words that hold the special prime's limb and the first `limbs` others. The next limb starts there.
pub fn packed_len(chain: &Chain, limbs: usize) -> usize {
    let bits = chain.moduli(limbs).chain([chain.modulus(chain.special())]).map(|q| q.bits() as usize);
    bits.sum::<usize>() * chain.degree() / 64
}

/// The words of a cut: both polynomials of an entry, with the special prime's limb and the first `limbs` others.
pub fn cut_len(degree: usize, limbs: usize) -> usize {
    2 * (limbs + 1) * degree
}

/// Where the limb modulo prime number `prime` starts.
pub fn packed_start(chain: &Chain, prime: usize) -> usize {
    if prime == chain.special() { 0 } else { packed_len(chain, prime) }
}
