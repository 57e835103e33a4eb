//! SEAL's random streams and small samplers, for its own code and for a program's own generator.

use super::catching_panics;
use super::ffi::Stream;
use crate::backend::cpu::{Sampler, Simd, small_residues};
use crate::error::Result;
use crate::runtime;

fn sampler() -> Sampler {
    let policy = runtime::current().policy;
    Sampler::new(policy.usable_simd(), policy.threads)
}

pub fn fill_stream(stream: &Stream, offset: u64, bytes: &mut [u8]) -> Result<()> {
    catching_panics(|| {
        sampler().fill(&stream.seed(), offset, bytes);
        Ok(())
    })
}

/// Turns exactly the `bytes` that SEAL's sampler would draw, rejected ones included, into its values.
pub fn sample_small(is_ternary: bool, mut bytes: &[u8], values: &mut [i8]) -> Result<()> {
    let mut source = |wanted: &mut [u8]| {
        wanted.copy_from_slice(bytes.split_off(..wanted.len()).expect("the adapter draws all the bytes"));
        Ok(())
    };
    catching_panics(|| {
        if is_ternary {
            sampler().ternary_from(&mut source, values)
        } else {
            sampler().binomial_from(&mut source, values)
        }
        .map(drop)
    })
}

pub fn write_residues(values: &[i8], prime: u64, words: &mut [u64]) {
    small_residues(Simd::best(), values, prime, words);
}
