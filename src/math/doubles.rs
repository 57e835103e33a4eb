//! Operations on doubles whose instructions take a time that depends on the operands, done in integers instead.

use std::hint::select_unpredictable;

const FRACTION_BITS: u32 = 52;
const EXPONENT_BIAS: u64 = 1023;
/// A double, which is below 2^126 in magnitude, is cut into three signed pieces this many bits apart.
pub const PIECE_BITS: u32 = 42;
/// A piece is kept with this added, so that it is a word.
pub const PIECE_BIAS: u64 = 2 << PIECE_BITS;

/// Division by one public integer, with the result of IEEE 754's, rounding to nearest.
#[derive(Clone, Copy)]
pub struct Divisor {
    exponent: u64,
    significand: u64,
    /// `floor((2^116 - 1) / significand)`.
    reciprocal: u64,
}

impl Divisor {
    /// For a divisor from 1 to below 2^63.
    pub fn new(divisor: u64) -> Self {
        let (exponent, significand) = split(divisor as f64);
        Self { exponent, significand, reciprocal: (((1 << 116) - 1) / u128::from(significand)) as u64 }
    }

    /// `dividend as f64 / divisor as f64`, for a dividend below 2^63.
    #[inline]
    pub fn divide(&self, dividend: u64) -> f64 {
        let (exponent, significand) = split(dividend as i64 as f64);
        // Doubling a smaller significand puts the ratio of the two in [1, 2).
        let doubled = significand.wrapping_sub(self.significand) >> 63;
        let numerator = significand << doubled;
        // The ratio with 53 bits after the point. The estimate is at most 1 short.
        let estimate = (u128::from(numerator).wrapping_mul(self.reciprocal.into()) >> 63) as u64;
        let remainder = (numerator << 53).wrapping_sub(estimate.wrapping_mul(self.significand));
        let ratio = estimate.wrapping_add((self.significand - 1).wrapping_sub(remainder) >> 63);
        // A quotient of doubles is never halfway between two doubles, so the last bit decides. The leading one of the
        // rounded ratio adds 1 to the exponent.
        let exponent = exponent.wrapping_add(EXPONENT_BIAS - 1).wrapping_sub(self.exponent).wrapping_sub(doubled);
        let bits = (exponent << FRACTION_BITS).wrapping_add(ratio.wrapping_add(1) >> 1);
        f64::from_bits(select_unpredictable(dividend == 0, 0, bits))
    }
}

/// `x as u64` for `x` from 0.5 to 2^52, without the tests that make that cast saturate.
#[inline]
pub fn truncate(x: f64) -> u64 {
    let (exponent, significand) = split(x);
    significand.wrapping_shr((EXPONENT_BIAS as u32 + FRACTION_BITS).wrapping_sub(exponent as u32))
}

/// The nearest integer, with ties away from zero, for `x` below 2^126 in magnitude.
pub fn nearest_integer(x: f64) -> i128 {
    let signed = |piece: u64| i128::from(piece.wrapping_sub(PIECE_BIAS) as i64);
    round_to_pieces(x).into_iter().rfold(0, |higher: i128, piece| (higher << PIECE_BITS).wrapping_add(signed(piece)))
}

/// The biased pieces of the nearest integer, lowest first, with ties away from zero. A cast to `i128` would branch.
#[inline(always)]
pub fn round_to_pieces(x: f64) -> [u64; 3] {
    let (high, rest) = take_multiples(x, 2 * PIECE_BITS);
    let (middle, rest) = take_multiples(rest, PIECE_BITS);
    let (low, fraction) = take_multiples(rest, 0);
    let (up, down) = ((fraction == 0.5) & (x > 0.0), (fraction == -0.5) & (x < 0.0));
    [low.wrapping_add(up.into()).wrapping_sub(down.into()), middle, high]
}

/// The biased count of `2^bits` that is nearest to `x`, and the exact rest. The count is at most 2^42 in magnitude.
#[inline(always)]
fn take_multiples(x: f64, bits: u32) -> (u64, f64) {
    // The sum's last place has the weight 2^bits.
    let rounder = (3u128 << bits) as f64 * (1u64 << 51) as f64;
    let sum = x + rounder;
    (sum.to_bits().wrapping_sub(rounder.to_bits() - PIECE_BIAS), x - (sum - rounder))
}

/// The biased exponent and the 53-bit significand of a positive normal double.
#[inline]
fn split(x: f64) -> (u64, u64) {
    (x.to_bits() >> FRACTION_BITS, x.to_bits() & ((1 << FRACTION_BITS) - 1) | 1 << FRACTION_BITS)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::SmallRng};

    use super::*;

    #[test]
    fn division_and_truncation_match_the_processor() {
        let mut random = SmallRng::seed_from_u64(1);
        for bits in 1..=62 {
            for q in [1 << (bits - 1), (1 << bits) - 1, random.random_range(1u64 << (bits - 1)..1 << bits)] {
                let randoms = (0..500).map(|_| random.random_range(0..q) >> random.random_range(0..bits));
                for x in [0, 1, q / 2, q / 2 + 1, q - 1, q].into_iter().chain(randoms) {
                    let expected = x as f64 / q as f64;
                    assert_eq!(Divisor::new(q).divide(x).to_bits(), expected.to_bits(), "{x} / {q}");
                    assert_eq!(truncate(expected * 200.0 + 0.5), (expected * 200.0 + 0.5) as u64);
                }
            }
        }
    }
}
