//! Transforms, polynomial products and base conversion by themselves, without SEAL.
//!
//! A [`Plan`] is made once for a degree N, a list of moduli and a batch size, and executed many times. It works on
//! `batch * moduli * N` words: polynomial after polynomial, and in each, N words for one modulus after another. Every
//! word is below its modulus, going in and coming out.
//!
//! ```
//! use sealjet::plan::Plan;
//!
//! // (1 + x^3) * x = x - 1, modulo x^4 + 1 and 17.
//! let plan = Plan::builder(4, &[17]).build()?;
//! let mut product = [1, 0, 0, 1];
//! plan.multiply(&mut product, &[0, 1, 0, 0])?;
//! assert_eq!(product, [16, 1, 0, 0]);
//! # Ok::<(), sealjet::plan::PlanError>(())
//! ```
//!
//! On a GPU, the methods that take slices move them over the bus and back. A [`Buffer`] stays where its plan computes:
//!
//! ```
//! use sealjet::plan::Plan;
//!
//! let plan = Plan::builder(4096, &[0xffffee001, 0xffffc4001]).batch(8).measure().build()?;
//! let words: Vec<u64> = (0..plan.words() as u64).collect();
//! let mut buffer = plan.upload(&words)?;
//! plan.forward_buffer(&mut buffer)?;
//! plan.inverse_buffer(&mut buffer)?;
//!
//! let mut result = vec![0; plan.words()];
//! buffer.download(&mut result)?;
//! assert_eq!(result, words);
//! # Ok::<(), sealjet::plan::PlanError>(())
//! ```

// Each module imports only from those before it in this order: limits, options, error, layout, buffer, engine, execute,
// measure, builder.
mod buffer;
mod builder;
mod engine;
mod error;
mod execute;
mod layout;
mod limits;
mod measure;
mod options;
#[cfg(test)]
mod tests;

pub use self::buffer::Buffer;
pub use self::builder::Builder;
pub use self::error::PlanError;
pub use self::execute::Plan;
pub use self::options::{Backend, Fusion, Twiddles};
