//! What the crate's own benchmarks need of its internals. This is no part of the API.

pub use super::{Simd, Transform};
pub use crate::math::primes::{NttPrime, ntt_primes};
