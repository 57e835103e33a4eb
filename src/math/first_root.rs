//! The value of a polynomial at the first prime's root, which is the leading word of its transform.
//!
//! Taking that value respects sums and products, so one word can stand for a whole polynomial.

use super::chain::Chain;
use super::modulus::Modulus;

/// Words are multiplied in pieces of so many bits, and powers in halves, which vector units can do. A run of such
/// products fits in a word.
const PIECE_BITS: u32 = 21;
const HALF_BITS: u32 = 31;
const RUN: usize = 512;

pub struct FirstRoot {
    pub q: Modulus,
    root: u64,
    /// The low and the high halves of the root to each power below [`RUN`], and the root to that power.
    halves: Box<[[u32; RUN]; 2]>,
    stride: u64,
    inverse_of_root_minus_one: u64,
    /// The inverse of each later prime, in the place of its limb.
    inverses: Vec<u64>,
}

impl FirstRoot {
    pub fn new(chain: &Chain) -> Self {
        let (q, root) = (*chain.modulus(0), chain.primes[0].root);
        let (mut halves, mut power) = (Box::new([[0; RUN]; 2]), 1);
        for exponent in 0..RUN {
            (halves[0][exponent], halves[1][exponent]) =
                ((power % (1 << HALF_BITS)) as u32, (power >> HALF_BITS) as u32);
            power = q.mul(power, root);
        }
        let inverse_of_root_minus_one = q.inverse(q.sub(root, 1)).expect("the root is primitive");
        let inverses = chain.primes.iter().map(|prime| q.inverse(prime.modulus.value()).unwrap_or(1)).collect();
        Self { q, root, halves, stride: power, inverse_of_root_minus_one, inverses }
    }

    /// Of a limb modulo the first prime.
    #[inline(always)]
    pub fn value_of_limb(&self, coefficients: &[u64]) -> u64 {
        self.value(coefficients, self.q.bits(), |coefficient| coefficient)
    }

    /// Of coefficients modulo `t`, which from `ceil(t / 2)` up stand for themselves minus `t`.
    #[inline(always)]
    pub fn value_of_plaintext(&self, coefficients: &[u64], t: &Modulus) -> u64 {
        // With this added, what a coefficient stands for is in [0, t).
        let (q, bias, modulus) = (&self.q, t.value() / 2, t.value());
        let biased = |word: u64| {
            let lowered = word.wrapping_add(bias).wrapping_sub(modulus);
            lowered.wrapping_add(modulus & (lowered as i64 >> 63) as u64)
        };
        let ones = q.mul(q.sub(q.pow(self.root, coefficients.len() as u64), 1), self.inverse_of_root_minus_one);
        q.sub(self.value(coefficients, t.bits(), biased), q.mul(bias, ones))
    }

    pub fn value_of_monomial(&self, coefficient: i64, exponent: usize) -> u64 {
        self.q.mul(self.q.reduce_signed(coefficient.into()), self.q.pow(self.root, exponent as u64))
    }

    /// The inverse of the product of the primes of these `limbs`, of which none is the first.
    pub fn inverse_of_primes(&self, limbs: std::ops::Range<usize>) -> u64 {
        self.q.product(self.inverses[limbs].iter().copied())
    }

    /// `lift` gives words of at most so many `bits`. The result is canonical.
    #[inline(always)]
    fn value(&self, coefficients: &[u64], bits: u32, lift: impl Fn(u64) -> u64) -> u64 {
        let (q, mut value) = (&self.q, 0);
        for run in coefficients.chunks(RUN).rev() {
            value = q.mul(value, self.stride);
            for shift in (0..bits).step_by(PIECE_BITS as usize) {
                let (mut low, mut high) = (0u64, 0u64);
                for ((&word, &low_half), &high_half) in run.iter().zip(&self.halves[0]).zip(&self.halves[1]) {
                    let piece = (lift(word) >> shift) % (1 << PIECE_BITS);
                    low = low.wrapping_add(piece.wrapping_mul(low_half.into()));
                    high = high.wrapping_add(piece.wrapping_mul(high_half.into()));
                }
                let sum = q.reduce_wide(u128::from(low).wrapping_add(u128::from(high) << HALF_BITS));
                value = q.add(value, q.mul(sum, 1 << shift));
            }
        }
        value
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::SmallRng};

    use super::*;
    use crate::math::chain::{Form, Scheme};
    use crate::math::primes::ntt_primes;

    #[test]
    fn values_match_the_defining_sum() {
        let mut random = SmallRng::seed_from_u64(1);
        for (bits, log_degree, t) in [(60, 10, (1u64 << 60) - 93), (60, 9, 3), (20, 4, 1 << 40), (36, 8, 65_537)] {
            let primes = Vec::from_iter(ntt_primes(bits, log_degree).take(1));
            let (q, root) = (primes[0].modulus, primes[0].root);
            let chain = Chain { scheme: Scheme::Bfv, form: Form::Coefficient, log_degree, primes, plain_modulus: None };
            let (first, degree) = (FirstRoot::new(&chain), chain.degree());
            let sum =
                |terms: Vec<i128>| terms.iter().rfold(0, |sum, &term| q.add(q.mul(sum, root), q.reduce_signed(term)));
            for limb in
                [vec![q.value() - 1; degree], Vec::from_iter((0..degree).map(|_| random.random_range(0..q.value())))]
            {
                assert_eq!(first.value_of_limb(&limb), sum(limb.iter().map(|&word| word.into()).collect()));
            }
            let centred = |&word: &u64| i128::from(word) - if word >= t.div_ceil(2) { t.into() } else { 0 };
            for plain in [
                vec![t - 1; degree],
                vec![t / 2, t.div_ceil(2)],
                Vec::from_iter((1..degree).map(|_| random.random_range(0..t))),
            ] {
                assert_eq!(
                    first.value_of_plaintext(&plain, &Modulus::new(t)),
                    sum(plain.iter().map(centred).collect())
                );
            }
            let monomial = Vec::from_iter((0..degree).map(|exponent| if exponent == degree - 1 { -5 } else { 0 }));
            assert_eq!(first.value_of_monomial(-5, degree - 1), sum(monomial));
        }
    }
}
