//! SEAL's own NTT functions, on the CPU backend's transform, and the tables of its own code for them.

use std::cell::Cell;
use std::sync::Arc;

use parking_lot::RwLock;

use super::catching_panics;
use crate::backend::cpu::{Simd, Transform, all_below};
use crate::error::{Error, Result};
use crate::math::modulus::Modulus;
use crate::math::primes::{self, NttPrime};
use crate::math::rounds_to_nearest;
use crate::math::shared_tables::SharedTables;
use crate::runtime;
use crate::settings::BackendChoice;
use crate::stats::{STATS, Shortcut};

/// Keeps the memory that one of SEAL's `NTTTables` points into.
pub struct TablesShare(Arc<SharedTables>);

pub fn share_tables(prime: u64, root: u64, log_degree: u32) -> Result<Box<TablesShare>> {
    let prime = || NttPrime { modulus: Modulus::new(prime), root };
    catching_panics(|| Ok(Box::new(TablesShare(SharedTables::of(prime(), log_degree)))))
}

impl TablesShare {
    pub fn powers(&self, is_inverse: bool) -> &[u64] {
        if is_inverse { &self.0.inverse } else { &self.0.forward }.as_flattened()
    }
}

/// For any value of a `seal::Modulus`.
pub fn is_prime(value: u64) -> bool {
    STATS.count_shortcut(Shortcut::DecidedPrimality, 1);
    primes::is_prime(value)
}

/// The smallest primitive 2N-th root of unity, or 0 unless `prime` is a prime that has one.
pub fn minimal_root(prime: u64, log_degree: u32) -> u64 {
    // A context asks again for each of its levels, and the search takes N products.
    const REMEMBERED: usize = 127;
    thread_local!(static ROOTS: [Cell<(u64, u32, u64)>; REMEMBERED] = const { [const { Cell::new((0, 0, 0)) }; REMEMBERED] });
    ROOTS.with(|roots| {
        let entry = &roots[(prime % REMEMBERED as u64) as usize];
        if (entry.get().0, entry.get().1) != (prime, log_degree) {
            entry.set((prime, log_degree, NttPrime::new(prime, log_degree).map_or(0, |prime| prime.root)));
        }
        entry.get().2
    })
}

/// Belongs to one of SEAL's `NTTTables`.
pub struct HostTransform {
    prime: u64,
    root: u64,
    log_degree: u32,
    transform: RwLock<Option<(Simd, Arc<Transform>)>>,
}

pub fn new_host_transform(prime: u64, root: u64, log_degree: u32) -> Box<HostTransform> {
    Box::new(HostTransform { prime, root, log_degree, transform: RwLock::new(None) })
}

impl HostTransform {
    /// Declines words beyond the range that SEAL's transform is correct for.
    pub fn run(&self, words: &mut [u64], is_inverse: bool) -> Result<bool> {
        match catching_panics(|| Ok(self.run_if_in_range(words, is_inverse))) {
            // The twiddles are allocated before any word is written, so SEAL's code can take over.
            Err(Error::OutOfHostMemory { .. } | Error::Interrupted) => Ok(false),
            outcome => outcome,
        }
    }

    #[inline(never)] // The constant-time check excuses the decision by this name.
    fn run_if_in_range(&self, words: &mut [u64], is_inverse: bool) -> bool {
        let policy = runtime::current().policy;
        let bound = self.prime * if is_inverse { 2 } else { 4 };
        if policy.backend == BackendChoice::Off || !rounds_to_nearest() || !all_below(words, bound) {
            return false;
        }
        let transform = self.transform(policy.usable_simd());
        if is_inverse {
            transform.inverse(words)
        } else {
            transform.forward(words)
        }
        STATS.count_host_transform();
        true
    }

    fn transform(&self, simd: Simd) -> Arc<Transform> {
        if let Some((_, transform)) = self.transform.read().as_ref().filter(|(built_for, _)| *built_for == simd) {
            return Arc::clone(transform);
        }
        let transform =
            Transform::shared(NttPrime { modulus: Modulus::new(self.prime), root: self.root }, self.log_degree, simd);
        *self.transform.write() = Some((simd, Arc::clone(&transform)));
        transform
    }
}
