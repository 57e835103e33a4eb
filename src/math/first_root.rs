//! The value of a polynomial at the first prime's root, which is the leading word of its transform.
//!
//! Taking that value respects sums and products, so one word can stand for a whole polynomial.

use std::hint::select_unpredictable;

use super::chain::Chain;
use super::modulus::Modulus;

/// So many products of a word below 2^61 and one below 2^60 fit in 128 bits.
const RUN: usize = 128;

pub struct FirstRoot {
    pub q: Modulus,
    /// The root to each power below [`RUN`], and to that power.
    powers: Box<[u64; RUN]>,
    stride: u64,
    /// The inverse of each later prime, in the place of its limb.
    inverses: Vec<u64>,
}

impl FirstRoot {
    pub fn new(chain: &Chain) -> Self {
        let (q, root) = (*chain.modulus(0), chain.primes[0].root);
        let mut next = 1;
        let powers = Box::new(std::array::from_fn(|_| {
            let power = next;
            next = q.mul(power, root);
            power
        }));
        let inverses = chain.primes.iter().map(|prime| q.inverse(prime.modulus.value()).unwrap_or(1)).collect();
        Self { q, powers, stride: next, inverses }
    }

    /// Of a limb modulo the first prime.
    pub fn value_of_limb(&self, coefficients: &[u64]) -> u64 {
        self.value(coefficients, |coefficient| coefficient)
    }

    /// Of coefficients modulo `t`, which from `ceil(t / 2)` up stand for themselves minus `t`.
    pub fn value_of_plaintext(&self, coefficients: &[u64], t: u64) -> u64 {
        let (half, minus_t) = (t.div_ceil(2), self.q.neg(self.q.reduce(t)));
        self.value(coefficients, |word| word.wrapping_add(select_unpredictable(word >= half, minus_t, 0)))
    }

    pub fn value_of_monomial(&self, coefficient: i64, exponent: usize) -> u64 {
        let power = self.q.mul(self.q.pow(self.stride, (exponent / RUN) as u64), self.powers[exponent % RUN]);
        self.q.mul(self.q.reduce_signed(coefficient.into()), power)
    }

    /// The inverse of the product of the primes of these `limbs`, of which none is the first.
    pub fn inverse_of_primes(&self, limbs: std::ops::Range<usize>) -> u64 {
        self.q.product(self.inverses[limbs].iter().copied())
    }

    /// `lift` gives words below 2^61. The result is canonical.
    fn value(&self, coefficients: &[u64], lift: impl Fn(u64) -> u64) -> u64 {
        coefficients.chunks(RUN).rev().fold(0, |later, run| {
            let product = |(&word, &power)| u128::from(lift(word)).wrapping_mul(u128::from(power));
            let sum = run.iter().zip(&*self.powers).map(product).fold(0, u128::wrapping_add);
            self.q.add(self.q.mul(later, self.stride), self.q.reduce_wide(sum))
        })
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
                assert_eq!(first.value_of_plaintext(&plain, t), sum(plain.iter().map(centred).collect()));
            }
            let monomial = Vec::from_iter((0..degree).map(|exponent| if exponent == degree - 1 { -5 } else { 0 }));
            assert_eq!(first.value_of_monomial(-5, degree - 1), sum(monomial));
        }
    }
}
