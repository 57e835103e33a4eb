//! The constants of key decomposition (Kim, Lee, Seo and Song, 2023), which gives a key switch's sums without
//! transforming every digit modulo every prime.
//!
//! The primes are split into groups. For a group with the product Q:
//!
//! 1. Lift, once for each key. With `y_i = key * lift_factors[i] mod q_i` for the group's r primes, the integer
//!    `k = sum(y_i * Q / q_i) - w * Q` is the key's coefficient modulo Q. `w` is `sum(y_i / q_i)` rounded, so `|k|` is
//!    at most Q / 2. An estimate of that sum to within 2^-12 is good enough.
//! 2. Multiply. The integer polynomial `z = sum(digit_j * k_j)` is SEAL's sum modulo each prime of the group. It is
//!    computed modulo auxiliary primes, whose product B is a little over `2 |z|`. All groups take a prefix of the same
//!    auxiliary primes, so they share the digits' transforms.
//! 3. Return. With `u_j = z * return_factors[j] mod b_j`, `z = sum(u_j * B / b_j) - v * B`, where `v` is
//!    `sum(u_j / b_j)` rounded.

use super::behz::{cofactor, invert, product};
use super::{chain::Chain, modulus::Modulus, primes::NttPrime};
use crate::system::memory;

/// B is over `2 |z|` by this many bits, so `sum(u_j / b_j)` is more than 1 / 32 away from a tie.
const MARGIN_BITS: f64 = 0.1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// Their places in the chain.
    pub primes: Vec<usize>,
    /// How many of the auxiliary primes it takes.
    pub auxiliary: usize,
}

/// Each matrix has one row for each output prime, reduced modulo that prime.
pub struct Constants {
    pub lift_factors: Vec<u64>,
    /// Row `j` times `(y_0, .., y_last, w)` is `k` modulo `b_j`.
    pub lift_matrix: Vec<Vec<u64>>,
    pub return_factors: Vec<u64>,
    /// Row `i` times `(u_0, .., u_last, v)` is `z` modulo the group's prime `i`.
    pub return_matrix: Vec<Vec<u64>>,
}

/// The fewest groups that `count` auxiliary primes of `bits` bits each can serve, or `None` if one prime is too wide.
///
/// The special prime comes first, and the rest follow in order, so a level needs a prefix of the groups.
pub fn groups(chain: &Chain, count: usize, bits: f64) -> Option<Vec<Group>> {
    let special = chain.primes.len() - 1;
    let digits = chain.moduli(special).map(|q| q.value() as f64).sum::<f64>();
    let needs = |primes: &[usize]| {
        let group = primes.iter().map(|&prime| (chain.modulus(prime).value() as f64).log2()).sum::<f64>();
        ((group + (chain.degree() as f64 * digits).log2() + MARGIN_BITS) / bits).ceil() as usize
    };
    let order = Vec::from_iter([special].into_iter().chain(0..special));
    let (mut groups, mut rest) = (Vec::new(), &order[..]);
    while !rest.is_empty() {
        let primes;
        (primes, rest) = rest.split_at((1..=rest.len()).take_while(|&len| needs(&rest[..len]) <= count).last()?);
        groups.push(Group { primes: primes.to_vec(), auxiliary: needs(primes) });
    }
    Some(groups)
}

/// The groups that a key switch at a level needs.
pub fn at_level(groups: &[Group], limbs: usize) -> &[Group] {
    &groups[..1 + groups[1..].partition_point(|group| group.primes[0] < limbs)]
}

impl Constants {
    pub fn new(chain: &Chain, group: &Group, auxiliary: &[NttPrime]) -> Self {
        memory::expect_headroom();
        let base = Vec::from_iter(group.primes.iter().map(|&prime| *chain.modulus(prime)));
        let auxiliary = Vec::from_iter(auxiliary[..group.auxiliary].iter().map(|prime| prime.modulus));
        let factors = |base: &[Modulus]| base.iter().map(|q| invert(cofactor(base, q, q), q)).collect();
        let matrix = |from: &[Modulus], to: &[Modulus]| {
            let row = |target: &Modulus| {
                let excess = target.neg(product(from, target));
                from.iter().map(|omitted| cofactor(from, omitted, target)).chain([excess]).collect()
            };
            to.iter().map(row).collect()
        };
        Self {
            lift_factors: factors(&base),
            lift_matrix: matrix(&base, &auxiliary),
            return_factors: factors(&auxiliary),
            return_matrix: matrix(&auxiliary, &base),
        }
    }
}
