//! The tables of SEAL's own NTT, in its layout. SEAL builds them anew for every level; here each prime has one set.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::modulus::Modulus;
use super::primes::NttPrime;
use crate::system::memory;

/// Each entry is a power of the root, and then its Shoup companion.
pub struct SharedTables {
    /// Entry `k` has the exponent `bit_reverse(k)`.
    pub forward: Vec<[u64; 2]>,
    /// Entry `k` has the exponent `-1 - bit_reverse(k - 1)`, and entry 0 the exponent 0.
    pub inverse: Vec<[u64; 2]>,
}

impl SharedTables {
    /// They last as long as any context uses them.
    pub fn of(prime: NttPrime, log_degree: u32) -> Arc<Self> {
        static IN_USE: Mutex<BTreeMap<(u64, u64, u32), Weak<SharedTables>>> = Mutex::new(BTreeMap::new());
        let key = (prime.modulus.value(), prime.root, log_degree);
        let known = IN_USE.lock().get(&key).and_then(Weak::upgrade);
        known.unwrap_or_else(|| {
            let tables = Arc::new(Self::new(prime, log_degree));
            let mut in_use = IN_USE.lock();
            in_use.retain(|_, tables| tables.strong_count() > 0);
            in_use.insert(key, Arc::downgrade(&tables));
            tables
        })
    }

    fn new(prime: NttPrime, log_degree: u32) -> Self {
        let q = prime.modulus;
        let forward = memory::collect(prime.twiddles(log_degree).into_iter().map(|w| [w, companion(&q, w)]));
        // The root to the power N is -1, and complementing an index's bits takes its reversal from N - 1. So each
        // inverse entry is minus a forward one, and the companion of a negated value is the complement of its own.
        let negated = forward[1..].iter().rev().map(|&[w, companion]| [q.value() - w, !companion]);
        let mut inverse = memory::with_capacity(forward.len());
        inverse.extend(std::iter::once(forward[0]).chain(negated));
        Self { forward, inverse }
    }
}

/// As [`Modulus::shoup`], but with no division: Barrett's ratio gives an estimate that is at most one short.
fn companion(q: &Modulus, w: u64) -> u64 {
    let estimate = (q.ratio().wrapping_mul(w.into()) >> 64) as u64;
    estimate + u64::from(estimate.wrapping_mul(q.value()).wrapping_neg() >= q.value())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::bit_reverse;
    use crate::math::primes::ntt_primes;

    #[test]
    fn entries_are_the_powers_of_the_root_and_equal_primes_share_them() {
        for (bits, log_degree) in [(4, 1), (20, 5), (50, 9), (61, 10)] {
            let prime = ntt_primes(bits, log_degree).next().unwrap();
            let (q, tables) = (prime.modulus, SharedTables::of(prime, log_degree));
            let entry =
                |exponent: usize| [q.pow(prime.root, exponent as u64), q.shoup(q.pow(prime.root, exponent as u64))];
            assert_eq!([tables.forward[0], tables.inverse[0]], [entry(0); 2]);
            for k in 1..1 << log_degree {
                assert_eq!(tables.forward[k], entry(bit_reverse(k, log_degree)));
                assert_eq!(tables.inverse[k], entry((2 << log_degree) - 1 - bit_reverse(k - 1, log_degree)));
            }
            assert!(Arc::ptr_eq(&tables, &SharedTables::of(prime, log_degree)));
        }
    }
}
