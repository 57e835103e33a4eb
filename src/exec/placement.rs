//! Getting work through on a device that may be full, or may fail.

use crate::backend::gpu::Device;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::runtime::{self, Setup};
use crate::settings::BackendChoice;
use crate::stats::Outcome;
use crate::store::Evictions;

/// From this cost on, in nanoseconds, work on the CPU can afford to hold the program's signals back.
pub const LONG_WORK: u64 = 50_000;

pub fn outcome_on(device: Option<&Device>) -> Outcome {
    device.map_or(
        Outcome::Cpu,
        |device| if device.properties().is_emulated() { Outcome::Emulated } else { Outcome::Cuda },
    )
}

/// A device that has failed is given up if there are others, or under `auto`. `None` sends the work to the CPU.
pub fn surviving<T>(setup: &Setup, device: &Device, outcome: Result<Option<T>>) -> Result<Option<T>> {
    let Err(error @ Error::Device(_)) = outcome else { return outcome };
    if setup.devices().len() > 1 {
        // Work on one device also fails for an operand that another has lost, so each has to be asked.
        let lost = setup.devices().iter().filter(|device| device.is_usable() && device.synchronize().is_err());
        lost.for_each(|device| device.distrust());
        if setup.devices().iter().any(|device| device.is_usable()) {
            return Ok(None);
        }
    }
    if setup.policy.backend != BackendChoice::Auto {
        return Err(error);
    }
    runtime::abandon_gpu(&error);
    device.distrust();
    Ok(None)
}

/// As [`evicting_for`]. `None` means that there is no room to be had, and that the call has to run on the CPU.
pub fn with_room<T>(context: &Context, device: &Device, work: impl FnMut() -> Result<T>) -> Result<Option<T>> {
    match evicting_for(context, device, work) {
        Err(error) if error.is_full_device() => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Runs `work` again after each eviction while it finds the device full, so an attempt that fails must change nothing.
pub fn evicting_for<T>(context: &Context, device: &Device, mut work: impl FnMut() -> Result<T>) -> Result<T> {
    // Evicting in batches spares most calls a failed attempt. What a batch frees too much, a scan uploads in every pass.
    let batch = || (device.room() / 32).clamp(1, 256 << 20);
    let (mut evictions, mut has_helped_driver) = (Evictions::new(device), false);
    loop {
        let outcome = work();
        let may_fit = match outcome {
            Err(Error::OutOfDeviceMemory { .. }) if context.note_full_device() => true,
            Err(Error::OutOfDeviceMemory { bytes }) => evictions.make_room(bytes.max(batch()))?,
            // The driver does not say how much it lacks, or even where. If one batch is not enough, more is unlikely to be.
            Err(Error::OutOfDriverMemory { .. }) if !std::mem::replace(&mut has_helped_driver, true) => {
                evictions.make_room(batch())?;
                device.trim(0);
                true
            }
            _ => false,
        };
        if !may_fit {
            return outcome;
        }
    }
}
