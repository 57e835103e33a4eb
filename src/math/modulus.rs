//! Word-sized modular arithmetic.

/// A modulus from 2 to 2^62, not necessarily prime.
///
/// Results are canonical, in `[0, q)`. `reduce`, `reduce_wide`, `reduce_signed`, `add`, `sub`, `neg` and `mul` take the
/// same time for every operand; the rest is for public values only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Modulus {
    value: u64,
    ratio: u128,
}

impl Modulus {
    pub fn new(value: u64) -> Self {
        assert!((2..=1 << 62).contains(&value), "modulus {value} is not between 2 and 2^62");
        Self { value, ratio: u128::MAX / u128::from(value) }
    }

    pub fn value(&self) -> u64 {
        self.value
    }

    pub fn bits(&self) -> u32 {
        self.value.ilog2() + 1
    }

    /// `floor((2^128 - 1) / q)`, the constant of Barrett reduction.
    pub fn ratio(&self) -> u128 {
        self.ratio
    }

    /// SEAL's uniform sampler rejects the words from this one up. It is one less than the largest multiple of q that a
    /// word holds.
    pub fn uniform_limit(&self) -> u64 {
        u64::MAX - self.reduce(u64::MAX) - 1
    }

    #[inline]
    pub fn reduce(&self, x: u64) -> u64 {
        let quotient = high_product(x, (self.ratio >> 64) as u64);
        subtract_if_at_least(x.wrapping_sub(quotient.wrapping_mul(self.value)), self.value)
    }

    #[inline]
    pub fn reduce_wide(&self, x: u128) -> u64 {
        let (x_high, x_low) = ((x >> 64) as u64, x as u64);
        let (ratio_high, ratio_low) = ((self.ratio >> 64) as u64, self.ratio as u64);
        // The low word of floor(x * ratio / 2^128), which is at most one short of floor(x / q).
        let middle = (u128::from(x_low) * u128::from(ratio_high))
            .wrapping_add(u128::from(high_product(x_low, ratio_low)))
            .wrapping_add(u128::from(x_high) * u128::from(ratio_low));
        let quotient = x_high.wrapping_mul(ratio_high).wrapping_add((middle >> 64) as u64);
        subtract_if_at_least(x_low.wrapping_sub(quotient.wrapping_mul(self.value)), self.value)
    }

    #[inline]
    pub fn reduce_signed(&self, x: i128) -> u64 {
        let magnitude = self.reduce_wide(x.unsigned_abs());
        std::hint::select_unpredictable(x < 0, self.neg(magnitude), magnitude)
    }

    /// Operands in `[0, q)`.
    #[inline]
    pub fn add(&self, a: u64, b: u64) -> u64 {
        subtract_if_at_least(a.wrapping_add(b), self.value)
    }

    /// Operands in `[0, q)`.
    #[inline]
    pub fn sub(&self, a: u64, b: u64) -> u64 {
        subtract_if_at_least(a.wrapping_add(self.value).wrapping_sub(b), self.value)
    }

    /// Operand in `[0, q)`.
    #[inline]
    pub fn neg(&self, a: u64) -> u64 {
        self.sub(0, a)
    }

    /// Any two words.
    #[inline]
    pub fn mul(&self, a: u64, b: u64) -> u64 {
        self.reduce_wide(u128::from(a) * u128::from(b))
    }

    /// Any word times a canonical `w`, given the companion that [`Self::shoup`] makes of it.
    #[inline]
    pub fn mul_shoup(&self, x: u64, w: u64, companion: u64) -> u64 {
        let multiple = high_product(x, companion).wrapping_mul(self.value);
        subtract_if_at_least(x.wrapping_mul(w).wrapping_sub(multiple), self.value)
    }

    pub fn product(&self, factors: impl IntoIterator<Item = u64>) -> u64 {
        factors.into_iter().fold(1, |product, factor| self.mul(product, factor))
    }

    pub fn pow(&self, base: u64, exponent: u64) -> u64 {
        (0..u64::BITS - exponent.leading_zeros()).rev().fold(1, |power, bit| {
            let square = self.mul(power, power);
            if exponent >> bit & 1 == 1 { self.mul(square, base) } else { square }
        })
    }

    /// The inverse of any word that is coprime to the modulus.
    pub fn inverse(&self, a: u64) -> Option<u64> {
        let (mut previous, mut current) = ((i128::from(self.value), 0), (i128::from(self.reduce(a)), 1));
        while current.0 != 0 {
            let quotient = previous.0 / current.0;
            (previous, current) = (current, (previous.0 - quotient * current.0, previous.1 - quotient * current.1));
        }
        (previous.0 == 1).then(|| self.reduce_signed(previous.1))
    }

    /// `1 / q` modulo 2^64, for an odd modulus.
    pub fn inverse_modulo_word(&self) -> u64 {
        inverse_modulo_word(self.value)
    }

    /// `floor(w * 2^64 / q)` for `w` in `[0, q)`: the companion of `w` in Shoup's multiplication.
    pub fn shoup(&self, w: u64) -> u64 {
        ((u128::from(w) << 64) / u128::from(self.value)) as u64
    }
}

/// `1 / odd` modulo 2^64. Newton's iteration doubles the correct low bits, from three.
pub fn inverse_modulo_word(odd: u64) -> u64 {
    (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))))
}

#[inline]
fn high_product(a: u64, b: u64) -> u64 {
    ((u128::from(a) * u128::from(b)) >> 64) as u64
}

/// `[0, 2 * bound)` to `[0, bound)`, without a branch.
#[inline]
pub fn subtract_if_at_least(x: u64, bound: u64) -> u64 {
    std::hint::select_unpredictable(x >= bound, x.wrapping_sub(bound), x)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::SmallRng};

    use super::*;

    #[test]
    fn reductions_match_the_remainder() {
        let mut random = SmallRng::seed_from_u64(1);
        for bits in 2..=62 {
            for q in [1 << (bits - 1), (1 << bits) - 1, random.random_range(1 << (bits - 1)..1 << bits)] {
                let modulus = Modulus::new(q);
                let wide = u128::from(q);
                for x in [0, wide - 1, wide, (wide - 1) * (wide - 1), u128::MAX, random.random(), random.random()] {
                    assert_eq!(u128::from(modulus.reduce_wide(x)), x % wide, "{x} mod {q}");
                    assert_eq!(modulus.reduce(x as u64), x as u64 % q, "{x} mod {q}");
                    assert_eq!(i128::from(modulus.reduce_signed(x as i128)), (x as i128).rem_euclid(q.into()));
                }
            }
        }
    }

    #[test]
    fn squares_that_need_a_second_correction_in_short_barrett() {
        assert_eq!(Modulus::new(0x7fe0_1001).mul(0x6e63_593a, 0x6e63_593a), 364_272_609);
    }

    #[test]
    fn only_units_have_an_inverse() {
        let modulus = Modulus::new(1 << 32);
        assert_eq!(modulus.inverse(12_345).map(|inverse| modulus.mul(inverse, 12_345)), Some(1));
        assert_eq!(modulus.inverse(6), None);
        assert_eq!(modulus.inverse(0), None);
    }
}
