//! The constants of BFV's BEHZ multiplication (Bajard, Eynard, Hasan and Zucca), over an auxiliary base of our choice.
//!
//! SEAL's result depends on the errors of its two approximate conversions out of base Q, so those are kept as they
//! are. It does not depend on the auxiliary primes, which only have to hold the integers in between:
//!
//! 1. Extend. `y_i = x_i * extend_factors[i] mod q_i`, and `r = sum(y_i * montgomery_weights[i]) mod 2^32`, taken in
//!    `[-2^31, 2^31)`. The integer `(sum(y_i * Q / q_i) + r * Q) / 2^32` is `x` modulo Q, and about `Q / 2` at most.
//! 2. Multiply those integer polynomials modulo every prime of both bases, giving `z`.
//! 3. Floor. `y_i = z_i * floor_factors[i] mod q_i`, and `f = (t * z - sum(y_i * Q / q_i)) / Q`, an integer.
//! 4. Return `f` to base Q. With B the auxiliary product and `u_j = f * (B / b_j)^-1 mod b_j`,
//!    `f = sum(u_j * B / b_j) - v * B`. B is over `4 |f|`, so `v` is `sum(u_j / b_j)` rounded, even in low precision.

use super::{chain::Chain, modulus::Modulus, primes::NttPrime};
use crate::system::memory;

/// An output coefficient sums at most this many polynomial products, since a ciphertext has at most 16 polynomials.
const MOST_PRODUCTS: f64 = 8.0;

/// Each matrix has one row for each output prime, reduced modulo that prime.
pub struct Behz {
    pub extend_factors: Vec<u64>,
    pub montgomery_weights: Vec<u32>,
    /// Row `j` times `(y_0, .., y_last, r)` is the extended coefficient modulo `b_j`.
    pub extend_matrix: Vec<Vec<u64>>,
    pub floor_factors: Vec<u64>,
    /// Row `j` times `(y_0, .., y_last, z_j)` is `u_j`.
    pub floor_matrix: Vec<Vec<u64>>,
    /// Row `i` times `(u_0, .., u_last, v)` is the result modulo `q_i`.
    pub return_matrix: Vec<Vec<u64>>,
}

/// As many of `candidates` as a product at `limbs` needs. A lower level's base is a prefix of a higher level's.
pub fn auxiliary_base(chain: &Chain, limbs: usize, candidates: impl IntoIterator<Item = NttPrime>) -> Vec<NttPrime> {
    let log2 = |modulus: &Modulus| (modulus.value() as f64).log2();
    // |f| is within a hair of t * N * products * Q / 4; the 0.01 covers the hair and the rounding of this sum.
    let mut missing_bits = chain.moduli(limbs).map(log2).sum::<f64>()
        + log2(chain.plain())
        + f64::from(chain.log_degree)
        + MOST_PRODUCTS.log2()
        + 0.01;
    let mut unused =
        candidates.into_iter().filter(|candidate| chain.primes.iter().all(|p| p.modulus != candidate.modulus));
    let mut base = Vec::new();
    while missing_bits > 0.0 {
        let prime = unused.next().expect("enough auxiliary primes");
        missing_bits -= log2(&prime.modulus);
        base.push(prime);
    }
    base
}

impl Behz {
    pub fn new(chain: &Chain, limbs: usize, auxiliary: &[NttPrime]) -> Self {
        memory::expect_headroom();
        let base: Vec<Modulus> = chain.moduli(limbs).copied().collect();
        let auxiliary: Vec<Modulus> = auxiliary.iter().map(|prime| prime.modulus).collect();
        let (t, montgomery) = (chain.plain().value(), Modulus::new(1 << 32));
        let over_cofactors = |numerator: u64| {
            base.iter().map(|q| q.mul(numerator, invert(cofactor(&base, q, q), q))).collect::<Vec<_>>()
        };
        let extend_row = |b: &Modulus| {
            let entries = base.iter().map(|q| cofactor(&base, q, b)).chain([product(&base, b)]);
            let scale = invert(montgomery.value(), b);
            entries.map(|entry| b.mul(entry, scale)).collect()
        };
        let floor_row = |b: &Modulus| {
            let entries = base.iter().map(|q| b.neg(cofactor(&base, q, b))).chain([t]);
            let scale = invert(b.mul(product(&base, b), cofactor(&auxiliary, b, b)), b);
            entries.map(|entry| b.mul(entry, scale)).collect()
        };
        let return_row = |q: &Modulus| {
            auxiliary.iter().map(|b| cofactor(&auxiliary, b, q)).chain([q.neg(product(&auxiliary, q))]).collect()
        };
        Self {
            extend_factors: over_cofactors(montgomery.value()),
            montgomery_weights: base.iter().map(|q| montgomery.neg(invert(q.value(), &montgomery)) as u32).collect(),
            extend_matrix: auxiliary.iter().map(extend_row).collect(),
            floor_factors: over_cofactors(t),
            floor_matrix: auxiliary.iter().map(floor_row).collect(),
            return_matrix: base.iter().map(return_row).collect(),
        }
    }
}

pub fn product(base: &[Modulus], modulus: &Modulus) -> u64 {
    modulus.product(base.iter().map(Modulus::value))
}

/// The product of `base` without `omitted`.
pub fn cofactor(base: &[Modulus], omitted: &Modulus, modulus: &Modulus) -> u64 {
    modulus.product(base.iter().filter(|&prime| prime != omitted).map(Modulus::value))
}

pub fn invert(x: u64, modulus: &Modulus) -> u64 {
    modulus.inverse(x).expect("the primes are distinct and odd")
}
