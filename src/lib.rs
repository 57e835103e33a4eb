//! A bit-exact GPU and SIMD backend for Microsoft SEAL.
//!
//! [`plan`] offers the transforms by themselves, and needs neither the `seal` nor the `cuda` feature.
//!
//! Calls go one way: SEAL's hooks, `bridge`, `client` and `request`, `record`, `exec`, `compile`, `store`, `ir`,
//! `backend`. See `docs/internals/architecture.md`.
// Without SEAL, nothing calls the operations.
#![cfg_attr(not(feature = "seal"), allow(dead_code, unused_imports))]

mod backend;
#[cfg(feature = "seal")]
mod bridge;
mod client;
mod compile;
mod context;
mod control;
mod error;
mod exec;
mod interner;
mod ir;
mod math;
mod operation;
pub mod plan;
mod record;
mod request;
mod runtime;
mod settings;
mod stats;
mod store;
mod system;

#[doc(hidden)]
pub use backend::cpu::bench_support;
pub use control::{configure, reset_statistics, setting, statistics, synchronize};
pub use error::Error;
pub use stats::{DeviceStatistics, OperationStatistics, Statistics};
