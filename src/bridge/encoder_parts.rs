//! The two costly parts of SEAL's CKKS encoder, for a fork whose own code for encoding or decoding calls them.
//!
//! Each returns false if nothing has been written, and SEAL's code has to run.

use super::catching_panics;
use crate::backend::cpu::{Workers, compose_in_place, run_fft_if_finite};
use crate::error::{Error, Result};
use crate::math::modulus::Modulus;
use crate::math::rounds_to_nearest;
use crate::runtime;
use crate::settings::Policy;
use crate::stats::{STATS, Shortcut};

/// `work` takes its memory before it writes a word, so SEAL's code can take over if that is refused.
fn assist(shortcut: Shortcut, work: impl FnOnce(Policy) -> bool) -> Result<bool> {
    match catching_panics(|| Ok(work(runtime::current().policy))) {
        Ok(true) => {
            STATS.count_shortcut(shortcut, 1);
            Ok(true)
        }
        Err(Error::OutOfHostMemory { .. } | Error::Interrupted) => Ok(false),
        outcome => outcome,
    }
}

/// The primes are distinct and odd.
pub fn compose(words: &mut [u64], primes: &[u64]) -> Result<bool> {
    assist(Shortcut::AssistedComposition, |policy| {
        let primes = Vec::from_iter(primes.iter().copied().map(Modulus::new));
        compose_in_place(Workers::new(policy.threads), &primes, words);
        true
    })
}

/// `inverse_scale` is empty for the forward transform, and otherwise has the one factor of the inverse's results.
pub fn run_fft(points: &mut [f64], roots: &[f64], inverse_scale: &[f64]) -> Result<bool> {
    assist(Shortcut::AssistedFft, |policy| {
        let simd = policy.usable_simd();
        let (points, roots) = (points.as_chunks_mut().0, roots.as_chunks().0);
        rounds_to_nearest() && run_fft_if_finite(simd, points, roots, inverse_scale.first().copied())
    })
}
