//! Each operation of the three schemes, written once over the backend's steps.
//!
//! A [`Request`] is a call as SEAL's hook hands it over. It becomes an `Op`, which is what has to be computed, and a
//! `Call` runs that on a backend.

mod batching;
mod context;
mod decrypt;
mod encoding;
mod encrypt;
mod execute;
mod keys;
mod op;
mod plain;
mod prefetch;
mod request;
mod route;
mod secrets;
#[cfg(all(test, feature = "emulator"))]
mod tests;

pub use self::context::Context;
pub use self::encoding::Values;
pub use self::encrypt::{Draw, Randomness};
pub use self::keys::{Entry, KeyRequest};
pub use self::op::Details;
pub use self::prefetch::prefetch;
pub use self::request::Request;
