//! The largest problem that a plan takes.

pub const MOST_DEGREE: usize = 1 << 17;
pub const MOST_MODULI: usize = 256;
pub const MOST_MODULUS_BITS: u32 = 60;
