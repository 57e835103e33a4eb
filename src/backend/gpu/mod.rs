//! The backend that runs the kernels, on a CUDA device or in the emulator.
//!
//! Results always go to fresh buffers. So copies can share a buffer, and a step that fails has changed nothing.
// Some of what drivers share is read by CUDA alone.
#![cfg_attr(not(feature = "cuda"), allow(dead_code))]

mod arrays;
#[cfg(feature = "cuda")]
mod cuda;
mod device;
mod driver;
#[cfg(feature = "emulator")]
pub mod emulator;
mod joining;
mod kernels;
mod launcher;
mod params;
mod questions;
mod reductions;
mod secrets;
mod session;
mod steps;
mod switch_costs;
mod tables;
#[cfg(all(test, any(feature = "cuda", feature = "emulator")))]
mod tests;

pub use device::{Device, DeviceArray, LeadingWords, MOST_PENDING_WORDS, PendingWords, SharedBlock};
pub use driver::Inventory;
pub use questions::Census;
pub use session::Session;
pub use steps::{MOST_LISTED_STEPS, Placing, most_rotations};
pub use tables::{TableOptions, Tables};

use crate::error::Result;
use crate::math::chain::Chain;

/// Whether the kernels cover a level of `chain`. A key switch adds the special prime to these limbs.
pub fn supports(chain: &Chain, limbs: usize) -> bool {
    (10..=17).contains(&chain.log_degree) && limbs <= params::MOST_LIMBS
}

/// Whether FP64 could serve any prime of `chain`.
pub fn has_floating_prime(chain: &Chain) -> bool {
    chain.primes.iter().any(|prime| prime.modulus.bits() <= reductions::MOST_FLOATING_BITS)
}

/// What the CUDA driver reports, or why it cannot be asked.
pub fn inventory() -> std::result::Result<Inventory, String> {
    #[cfg(feature = "cuda")]
    return cuda::inventory::inventory();
    #[cfg(not(feature = "cuda"))]
    Err("this build has no `cuda` feature, and does not look for one".into())
}

/// Opens the CUDA device with this ordinal.
pub fn open_cuda(ordinal: u32) -> Result<&'static Device> {
    #[cfg(feature = "cuda")]
    return cuda::Cuda::open(ordinal).map(|cuda| Device::new(Box::new(cuda)));
    #[cfg(not(feature = "cuda"))]
    Err(crate::Error::Unavailable {
        what: "the cuda backend".into(),
        cause: format!("this build has no kernels for device {ordinal}; rebuild with the `cuda` feature"),
    })
}

/// Opens a new emulated device.
pub fn open_emulator() -> Result<&'static Device> {
    #[cfg(feature = "emulator")]
    return Ok(Device::new(Box::new(emulator::Emulator::default())));
    #[cfg(not(feature = "emulator"))]
    Err(crate::Error::Unavailable {
        what: "the emulated backend".into(),
        cause: "this build has no emulator; rebuild with FEATURES=emulator".into(),
    })
}
