//! A bit-exact GPU and SIMD backend for Microsoft SEAL.
#![allow(dead_code)]

mod backend;
mod error;
mod math;

pub use error::Error;
