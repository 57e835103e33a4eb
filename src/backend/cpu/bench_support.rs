//! What the crate's own benchmarks need of its internals. This is no part of the API.

pub use super::{BatchLayout, BatchSlots, BatchValues, ByteSource, CpuBackend, Sampler, Simd, Transform};
pub use crate::backend::{Backend, Shape, client, switching};
pub use crate::math::chain::{Chain, Form, Scheme};
pub use crate::math::primes::{NttPrime, ntt_primes};
pub use crate::system::memory::Aligned;
