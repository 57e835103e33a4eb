//! Each operation of the three schemes, written once over the backend's steps.
//!
//! A [`Request`] is a call as SEAL's hook hands it over. It becomes an `Op`, which is what has to be computed, and that
//! is recorded. A call that handles a secret, or an array whose pointer the program holds, cannot wait: it becomes a
//! `Call`, which runs at once on the arrays themselves.

mod batching;
mod client_op;
mod context;
mod decrypt;
pub mod decryptions;
mod device_switching;
mod encoding;
mod encrypt;
mod execute;
mod key_upload;
mod keys;
mod message;
mod op;
mod placement;
mod plain;
mod prefetch;
mod recording;
mod request;
mod route;
mod secrets;
mod switching;
#[cfg(all(test, feature = "emulator"))]
mod tests;
mod work;

pub use self::context::Context;
pub use self::encoding::Values;
pub use self::encrypt::{Draw, Randomness};
pub use self::keys::{Entry, KeyRequest};
pub use self::op::Details;
pub use self::prefetch::prefetch;
pub use self::recording::{finish_all, flush_own};
pub use self::request::Request;
