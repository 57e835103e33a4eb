//! Pure precomputation, shared by every backend.

pub mod behz;
pub mod chain;
pub mod correction;
pub mod modulus;
pub mod primes;
pub mod slots;

/// The lowest `bits` bits of `index` in reverse order.
pub fn bit_reverse(index: usize, bits: u32) -> usize {
    index.reverse_bits().checked_shr(usize::BITS - bits).unwrap_or(0)
}
