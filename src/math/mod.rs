//! Pure precomputation, shared by every backend.

pub mod behz;
pub mod chain;
pub mod conversion;
pub mod correction;
pub mod decomposition;
pub mod decryption;
pub mod doubles;
pub mod first_root;
pub mod modulus;
pub mod primes;
pub mod shared_tables;
pub mod slots;

/// Whether this thread's floating-point unit is in its default rounding mode, which exact FP64 arithmetic relies on.
pub fn rounds_to_nearest() -> bool {
    // Each directed mode rounds one of these two towards zero.
    let step = std::hint::black_box(0.75 * f64::EPSILON);
    1.0 + step > 1.0 && std::hint::black_box(-1.0) - step < -1.0
}

/// The lowest `bits` bits of `index` in reverse order.
pub fn bit_reverse(index: usize, bits: u32) -> usize {
    index.reverse_bits().checked_shr(usize::BITS - bits).unwrap_or(0)
}
