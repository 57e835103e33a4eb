//! A bit-exact GPU and SIMD backend for Microsoft SEAL.
#![allow(dead_code)]

mod backend;
mod error;
mod math;

#[doc(hidden)]
pub use backend::cpu::bench_support;
pub use error::Error;
