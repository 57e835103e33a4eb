//! Keys, encryption, decryption and encoding: the calls outside the Evaluator. Only a CKKS encoding is ever recorded.

mod batching;
mod client_op;
mod decrypt;
mod encoding;
mod encrypt;
mod keys;

#[cfg(test)]
pub use self::client_op::ClientOp;
pub use self::encoding::Values;
pub use self::encrypt::{Draw, Randomness};
pub use self::keys::{Entry, make_keys};
