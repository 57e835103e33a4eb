//! SEAL's random streams, and its samplers of small values.
//!
//! Both streams are counter-based, so any range of bytes can be made by itself, and the lanes of a vector hash
//! independent blocks.

mod blake2xb;
mod samplers;
mod shake256;
mod window;

use std::num::NonZeroUsize;

use self::window::Window;
use super::scratch::wipe_stack;
use super::simd::{HashLanes, Simd, scalar::Scalar};
use super::workers::Workers;
use crate::backend::client::{BUFFER_BYTES, Generator, Seed};
use crate::error::Result;

/// Hashing a byte takes about as long as this many modular products.
pub const HASH_COST: usize = 2;

/// Fills its argument with the next bytes of a generator. It is never asked for more than SEAL would draw.
pub type ByteSource<'a> = &'a mut dyn FnMut(&mut [u8]) -> Result<()>;

/// Makes streams and small values, in constant time apart from the ternary sampler's rejections. It needs no chain.
#[derive(Clone, Copy)]
pub struct Sampler {
    simd: Simd,
    workers: Workers,
}

impl Sampler {
    /// `threads` of `None` is one for each core.
    ///
    /// # Panics
    /// If the processor lacks `simd`.
    pub fn new(simd: Simd, threads: Option<NonZeroUsize>) -> Self {
        assert!(simd.is_supported(), "this processor lacks {simd:?}");
        Self::with_workers(simd, Workers::new(threads))
    }

    pub(super) fn with_workers(simd: Simd, workers: Workers) -> Self {
        Self { simd, workers: workers.for_client() }
    }

    /// Writes the bytes of the seed's stream from `offset` on.
    pub fn fill(&self, seed: &Seed, offset: u64, bytes: &mut [u8]) {
        let len = task_bytes(seed);
        self.workers.for_each(bytes.chunks_mut(len).enumerate(), HASH_COST * len, |(index, piece)| {
            fill(self.simd, seed, offset + (index * len) as u64, piece);
        });
    }
}

/// The bytes in one task: enough to fill every lane several times, and a whole number of every sampler's draws.
fn task_bytes(seed: &Seed) -> usize {
    match seed.generator {
        Generator::Blake2xb => 3 * BUFFER_BYTES,
        Generator::Shake256 => 24 * BUFFER_BYTES,
    }
}

/// As [`Sampler::fill`], on this thread alone.
pub fn fill(simd: Simd, seed: &Seed, offset: u64, bytes: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    {
        use super::simd::{avx2::Avx2, avx512::Avx512};

        if let (Simd::Avx512 | Simd::Avx512Ifma, Some(lanes)) = (simd, Avx512::<false>::detect()) {
            return fill_on(lanes, seed, offset, bytes);
        } else if let (Simd::Avx2, Some(lanes)) = (simd, Avx2::detect()) {
            return fill_on(lanes, seed, offset, bytes);
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = simd;
    fill_on(Scalar, seed, offset, bytes);
}

pub fn fill_on<L: HashLanes>(lanes: L, seed: &Seed, offset: u64, bytes: &mut [u8]) {
    let window = Window::new(offset, bytes);
    match seed.generator {
        Generator::Blake2xb => blake2xb::fill(lanes, &seed.words, window),
        // A buffer of SHAKE256 is one chain of permutations, so a lone buffer would leave all other lanes idle.
        Generator::Shake256 if window.units(BUFFER_BYTES).count() == 1 => shake256::fill(Scalar, &seed.words, window),
        Generator::Shake256 => shake256::fill(lanes, &seed.words, window),
    }
    wipe_stack();
}
