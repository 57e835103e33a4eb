//! SEAL's own NTT functions, on the CPU backend's transform.

use std::sync::Arc;

use parking_lot::RwLock;

use super::catching_panics;
use crate::backend::cpu::{Simd, Transform, all_below};
use crate::error::{Error, Result};
use crate::math::modulus::Modulus;
use crate::math::primes::NttPrime;
use crate::math::rounds_to_nearest;
use crate::runtime;
use crate::settings::BackendChoice;
use crate::stats::STATS;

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
        let transform = self.transform(policy.simd.filter(|simd| simd.is_supported()).unwrap_or_else(Simd::best));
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
