//! Range analysis of the lazy transforms: the stages at which a prime's values need a lazy reduction.
//!
//! Each function follows the largest possible value through the stages, with the growth that `kernels/common/arithmetic.cuh`
//! states for each butterfly, and reduces only where the next stage could overflow. Small primes need none.

use super::params::MOST_LIMBS;

/// Bit `s` stands for forward stage `s`, or the inverse stage that undoes it. Forward bit `log N` stands for a product
/// with a canonical word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reductions {
    pub forward: u32,
    pub inverse: u32,
}

/// Floating arithmetic is exact for primes of up to this many bits.
pub const MOST_FLOATING_BITS: u32 = 50;

/// The multiple of `q` that keeps the inverse's differences positive. Twice it still fits a word.
pub fn inverse_offset(q: u64) -> u64 {
    (1 << 63) / q * q
}

/// For any prime below 2^61. Bounds are exclusive.
pub fn integer_reductions(q: u64, log_degree: u32) -> Reductions {
    let offset = u128::from(inverse_offset(q));
    let q = u128::from(q);
    let (reduced, product) = (3 * q, 3 * q);
    let mut reductions = Reductions::default();

    let mut bound = 4 * q;
    for stage in 0..log_degree {
        if bound + product > 1 << 64 {
            reductions.forward |= 1 << stage;
            bound = reduced;
        }
        bound += product;
    }
    if bound > 1 << 63 || (bound * q).checked_mul(MOST_LIMBS as u128).is_none() {
        reductions.forward |= 1 << log_degree;
    }

    // Stage 0 comes last, and reduces both of its results.
    let mut bound = q;
    for stage in (1..log_degree).rev() {
        bound *= 2;
        if bound > offset {
            reductions.inverse |= 1 << stage;
            bound = reduced;
        }
        bound = bound.max(product);
    }
    reductions
}

/// For a prime below 2^50. Bounds are on magnitudes.
pub fn floating_reductions(q: u64, log_degree: u32) -> Reductions {
    // The most that may be multiplied by a twiddle. The margin covers second-order terms, and this function's rounding.
    let limit = 2f64.powi(52) * (1.0 - 1e-6);
    let q = q as f64;
    let reduced = q / 2.0 + 1.0;
    let product = |factor: f64| reduced + factor * reduced / 2f64.powi(52);
    let mut reductions = Reductions::default();

    let mut bound = 4.0 * q;
    for stage in 0..log_degree {
        let must_reduce = bound + product(bound) >= limit;
        reductions.forward |= u32::from(must_reduce) << stage;
        bound = product(bound) + if must_reduce { reduced } else { bound };
    }
    reductions.forward |= u32::from(bound >= limit / 2.0) << log_degree;

    let mut bound = q;
    for stage in (1..log_degree).rev() {
        // The next stage multiplies the difference of two of these sums.
        let must_reduce = 4.0 * bound >= limit;
        reductions.inverse |= u32::from(must_reduce) << stage;
        bound = product(2.0 * bound).max(if must_reduce { reduced } else { 2.0 * bound });
    }
    reductions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn primes_with_spare_bits_need_no_forward_reduction() {
        assert_eq!(integer_reductions((1 << 55) - 1, 17).forward, 0);
        assert_eq!(floating_reductions((1 << 46) - 1, 17).forward, 0);
    }

    #[test]
    fn the_widest_primes_reduce_as_often_as_their_headroom_demands() {
        // 16q of room, and growth of 3q a stage from 4q or 3q.
        assert_eq!(integer_reductions((1 << 60) - 1, 10).forward, 0b101_0001_0000);
        assert_eq!(
            integer_reductions((1 << 61) - 1, 10),
            Reductions { forward: 0b111_1111_1110, inverse: 0b01_1111_1110 }
        );
        // 4q of room, and growth of q/2 plus an eighth.
        assert_eq!(floating_reductions((1 << 50) - 1, 10).forward, 0b101_0001_0001);
    }
}
