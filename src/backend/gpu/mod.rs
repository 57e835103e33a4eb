//! The backend that runs the kernels, on a CUDA device or in the emulator.
//!
//! Results always go to fresh buffers. So copies can share a buffer, and a step that fails has changed nothing.

#[cfg(feature = "cuda")]
mod cuda;
mod device;
mod driver;
#[cfg(feature = "emulator")]
pub mod emulator;
mod folds;
mod kernels;
mod params;
mod session;
mod steps;
mod tables;
mod witness;

pub use device::{Device, DeviceArray};
pub use session::Session;
pub use tables::{TableOptions, Tables};

use crate::error::{Error, Result};
use crate::math::chain::Chain;

/// The most primes that kernel parameters have room for.
const MOST_LIMBS: usize = 64;

/// Whether the kernels cover a level of `chain`. A key switch adds the special prime to these limbs.
pub fn supports(chain: &Chain, limbs: usize) -> bool {
    (10..=17).contains(&chain.log_degree) && limbs <= MOST_LIMBS
}

/// Opens the CUDA device with this ordinal.
pub fn open_cuda(ordinal: u32) -> Result<&'static Device> {
    #[cfg(feature = "cuda")]
    let driver = cuda::Cuda::open(ordinal).map(|cuda| Device::new(Box::new(cuda)));
    #[cfg(not(feature = "cuda"))]
    let driver = Err(format!("this build has no kernels for device {ordinal}; rebuild with the `cuda` feature"));
    driver.map_err(|cause| Error::Unavailable { what: "the cuda backend".into(), cause })
}

/// Opens a new emulated device.
pub fn open_emulator() -> Result<&'static Device> {
    #[cfg(feature = "emulator")]
    return Ok(Device::new(Box::new(emulator::Emulator::default())));
    #[cfg(not(feature = "emulator"))]
    Err(Error::Unavailable {
        what: "the emulated backend".into(),
        cause: "this build has no emulator; rebuild with FEATURES=emulator".into(),
    })
}
