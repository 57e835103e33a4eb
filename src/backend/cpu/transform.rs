//! One prime's transform and kernels, shared by everything in the process that uses that prime.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use super::arithmetic::{NARROW_BITS, multipliers::Native, shoup::Shoup};
use super::kernels::{GRANULE, Kernels, plan};
use super::simd::{Simd, scalar::Scalar};
use crate::math::modulus::Modulus;
use crate::math::primes::NttPrime;

/// The negacyclic transform modulo a prime of up to 61 bits. Each direction builds its table on first use.
pub struct Transform {
    pub(super) kernels: Box<dyn Kernels>,
}

impl Transform {
    /// The transform lives for as long as somebody holds it.
    ///
    /// # Panics
    /// If the processor lacks `simd`.
    pub fn shared(prime: NttPrime, log_degree: u32, simd: Simd) -> Arc<Self> {
        type Key = (u64, u64, u32, Simd);
        static LIVE: LazyLock<Mutex<HashMap<Key, Weak<Transform>>>> = LazyLock::new(Mutex::default);

        assert!(simd.is_supported(), "this processor lacks {simd:?}");
        let key = (prime.modulus.value(), prime.root, log_degree, simd);
        let mut live = LIVE.lock().unwrap_or_else(PoisonError::into_inner);
        live.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let vector = if 1 << log_degree >= GRANULE { vector_kernels(prime, log_degree, simd) } else { None };
            let kernels = vector.unwrap_or_else(|| plan::<Shoup<Native>>(Scalar, prime, log_degree));
            let transform = Arc::new(Self { kernels });
            live.retain(|_, transform| transform.strong_count() > 0);
            live.insert(key, Arc::downgrade(&transform));
            transform
        })
    }

    /// Kernels for whole granules modulo any `modulus` of up to 61 bits. They have no transform, and so no tables.
    pub(super) fn rootless(modulus: Modulus, simd: Simd) -> Self {
        let (rootless, log_degree) = (NttPrime { modulus, root: 0 }, GRANULE.ilog2());
        let vector = if Self::has_vectors_for(&modulus) { vector_kernels(rootless, log_degree, simd) } else { None };
        Self { kernels: vector.unwrap_or_else(|| plan::<Shoup<Native>>(Scalar, rootless, log_degree)) }
    }

    /// Doubles start at 2^7, and the wide policy just above 2^50. A prime with vectors' degrees is always in range.
    pub(super) fn has_vectors_for(modulus: &Modulus) -> bool {
        modulus.value() >= 1 << 7 && modulus.value() != 1 << NARROW_BITS
    }

    /// N coefficients below 4q, to canonical values in SEAL's order.
    pub fn forward(&self, words: &mut [u64]) {
        self.kernels.forward(words, None);
    }

    /// N values below 2q in SEAL's order, to canonical coefficients.
    pub fn inverse(&self, words: &mut [u64]) {
        self.kernels.inverse(words, None, 1);
    }
}

#[cfg(target_arch = "x86_64")]
fn vector_kernels(prime: NttPrime, log_degree: u32, simd: Simd) -> Option<Box<dyn Kernels>> {
    use super::arithmetic::multipliers::{Ifma, Wide, WideIfma};
    use super::arithmetic::{float::Float, split};
    use super::simd::{avx2::Avx2, avx512::Avx512};

    Some(match (simd, prime.modulus.bits() <= NARROW_BITS) {
        (Simd::Scalar, _) => return None,
        (Simd::Avx2, false) => plan::<Shoup<Wide<_>>>(Avx2::detect()?, prime, log_degree),
        (Simd::Avx2, true) => plan::<Float<_>>(Avx2::detect()?, prime, log_degree),
        (Simd::Avx512, true) => plan::<Float<_>>(Avx512::<false>::detect()?, prime, log_degree),
        (Simd::Avx512Ifma, true) => plan::<Shoup<Ifma<_>>>(Avx512::<true>::detect()?, prime, log_degree),
        (Simd::Avx512Ifma, false) if split::serves(prime.modulus.value()) => {
            plan::<Shoup<WideIfma<_>>>(Avx512::<true>::detect()?, prime, log_degree)
        }
        (Simd::Avx512 | Simd::Avx512Ifma, false) => {
            plan::<Shoup<Wide<_>>>(Avx512::<false>::detect()?, prime, log_degree)
        }
    })
}

#[cfg(not(target_arch = "x86_64"))]
fn vector_kernels(_: NttPrime, _: u32, _: Simd) -> Option<Box<dyn Kernels>> {
    None
}
