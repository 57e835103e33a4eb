//! The structs and constants that the host shares with the kernels.
//!
//! `build_support/bindings` generates them from the source in `kernels/`, where they are described.

use bytemuck::Zeroable;

pub use self::generated::*;
use crate::math::modulus::{Modulus, inverse_modulo_word};

// The host has no use for some of the constants.
#[allow(dead_code, unused_parens, clippy::all)]
mod generated {
    use bytemuck::{Pod, Zeroable};

    /// A byte address in device memory or in page-locked host memory.
    pub type Address = u64;

    include!(concat!(env!("OUT_DIR"), "/params.rs"));
}

// Generated constants are `u32`. The host uses these as lengths.
pub const MOST_ENTRIES: usize = generated::MOST_ENTRIES as usize;
pub const MOST_LIMBS: usize = generated::MOST_LIMBS as usize;
pub const MOST_REPORTED: usize = generated::MOST_REPORTED as usize;
pub const ROW: usize = generated::ROW as usize;

impl From<&Modulus> for BarrettModulus {
    fn from(modulus: &Modulus) -> Self {
        Self {
            value: modulus.value(),
            ratio: Wide { low: modulus.ratio() as u64, high: (modulus.ratio() >> 64) as u64 },
        }
    }
}

impl Polys {
    /// The same polynomials, from limb `limb` of polynomial `poly` on.
    pub fn starting_at(self, poly: usize, limb: usize) -> Self {
        let offset = (poly * self.stride as usize + limb) << self.log_degree;
        Self { words: self.words + 8 * offset as u64, ..self }
    }
}

impl Operands {
    pub fn one(polys: Polys, count: usize) -> Self {
        Self { first: polys, first_count: count as u32, ..Self::zeroed() }
    }

    pub fn count(&self) -> u32 {
        self.first_count + self.second_count
    }
}

impl Galois {
    pub const IDENTITY: Self = Self { element: 1, inverse: 1 };

    pub fn new(element: u32, log_degree: u32) -> Self {
        assert!(element % 2 == 1, "a Galois element is odd");
        Self { element, inverse: inverse_modulo_word(element.into()) as u32 % (2 << log_degree) }
    }
}
