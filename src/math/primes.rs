//! Primes that have a negacyclic transform.

use super::{bit_reverse, modulus::Modulus};
use crate::system::memory;

/// A prime with a primitive 2N-th root of unity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NttPrime {
    pub modulus: Modulus,
    pub root: u64,
}

impl NttPrime {
    /// With the smallest primitive root, which is the one SEAL picks. `None` unless `q` is a prime, 1 modulo 2N.
    pub fn new(q: u64, log_degree: u32) -> Option<Self> {
        let degree = 1u64 << log_degree;
        if q % (2 * degree) != 1 || !is_prime(q) {
            return None;
        }
        let modulus = Modulus::new(q);
        let any = (2..q).map(|g| modulus.pow(g, q / (2 * degree))).find(|&root| modulus.pow(root, degree) == q - 1)?;
        // The primitive roots are the odd powers of any one, and the second half of them are minus the first. Several
        // independent runs through the first half keep the multiplier busy.
        const RUNS: u64 = 4;
        let step = modulus.pow(any, 2 * RUNS);
        let (companion, mut root) = (modulus.shoup(step), q);
        let mut powers: [u64; RUNS as usize] = std::array::from_fn(|run| modulus.pow(any, 2 * run as u64 + 1));
        for _ in 0..degree.div_ceil(2 * RUNS) {
            root = powers.iter().fold(root, |least, &power| least.min(power).min(q - power));
            powers = powers.map(|power| modulus.mul_shoup(power, step, companion));
        }
        Some(Self { modulus, root })
    }

    /// The forward twiddles: entry `k` is the root to the power `bit_reverse(k)`, for `k` below N.
    pub fn twiddles(&self, log_degree: u32) -> Vec<u64> {
        // The exponents of disjoint bits add, so each bit of `k` doubles the table with one factor.
        let mut table = memory::with_capacity(1 << log_degree);
        table.push(1);
        for bit in 0..log_degree {
            let factor = self.twiddle(1 << bit, log_degree);
            let companion = self.modulus.shoup(factor);
            table.extend_from_within(..);
            table[1 << bit..].iter_mut().for_each(|entry| *entry = self.modulus.mul_shoup(*entry, factor, companion));
        }
        table
    }

    /// One entry of [`Self::twiddles`].
    pub fn twiddle(&self, index: usize, log_degree: u32) -> u64 {
        self.modulus.pow(self.root, bit_reverse(index, log_degree) as u64)
    }
}

/// The primes of `bits` bits that are 1 modulo 2N, from the largest down.
pub fn ntt_moduli(bits: u32, log_degree: u32) -> impl Iterator<Item = u64> {
    let multiples = (1u64 << (bits - 1)).div_ceil(2 << log_degree)..(1 << bits) / (2 << log_degree);
    multiples.rev().map(move |multiple| multiple * (2 << log_degree) + 1).filter(|&q| is_prime(q))
}

/// The same with their roots, each of which takes N / 2 products to find.
pub fn ntt_primes(bits: u32, log_degree: u32) -> impl Iterator<Item = NttPrime> {
    ntt_moduli(bits, log_degree).filter_map(move |q| NttPrime::new(q, log_degree))
}

/// Miller-Rabin with the twelve bases that decide every number below 2^64.
pub fn is_prime(n: u64) -> bool {
    const BASES: [u64; 12] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37];
    if n < 2 || BASES.iter().any(|&base| n.is_multiple_of(base)) {
        return BASES.contains(&n);
    }
    let modulus = Modulus::new(n);
    let twos = (n - 1).trailing_zeros();
    BASES.iter().all(|&base| {
        let first = modulus.pow(base, (n - 1) >> twos);
        let squares = std::iter::successors(Some(first), |&x| Some(modulus.mul(x, x)));
        first == 1 || squares.take(twos as usize).any(|x| x == n - 1)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn primality_matches_trial_division() {
        for n in 0..5000u64 {
            assert_eq!(is_prime(n), n > 1 && (2..n).all(|d| !n.is_multiple_of(d)), "{n}");
        }
        assert!(!is_prime(3_825_123_056_546_413_051), "a strong pseudoprime to the first nine bases");
    }

    #[test]
    fn the_root_is_the_smallest_primitive_one() {
        let prime = NttPrime::new(12_289, 10).unwrap();
        assert_eq!(Some(prime.root), (2..).find(|&root| prime.modulus.pow(root, 1024) == 12_288));
        assert_eq!(NttPrime::new(12_289, 12), None);
    }

    #[test]
    fn the_table_holds_each_twiddle() {
        let prime = ntt_primes(61, 6).next().unwrap();
        assert_eq!(prime.modulus.bits(), 61);
        assert_eq!(prime.twiddles(6), (0..64).map(|index| prime.twiddle(index, 6)).collect::<Vec<_>>());
    }
}
