//! Operands that stay where their plan computes.

use std::fmt;

use super::error::{PlanError, Result};
use super::layout::Layout;
use crate::backend::gpu::{Device, DeviceArray};
use crate::runtime::gate;

/// An operand in a GPU's memory, or in the host's for a plan on the CPU.
///
/// Every plan with the same degree, moduli, batch size and device takes it. It is never evicted, and device memory
/// does not reach the child of a `fork`.
pub struct Buffer {
    pub(super) layout: Layout,
    pub(super) storage: Storage,
}

pub enum Storage {
    Host(Vec<u64>),
    /// The array is never cloned, so a step may write to it in place.
    Device(DeviceArray),
}

impl Buffer {
    /// The length, which [`Self::download`] needs.
    pub fn words(&self) -> usize {
        self.layout.words
    }

    /// Waits for the work that is queued on the buffer, and copies it out.
    ///
    /// # Errors
    /// For a wrong length, and if the device fails.
    pub fn download(&self, words: &mut [u64]) -> Result<()> {
        let _gate = gate::enter();
        self.layout.check_length(words)?;
        match &self.storage {
            Storage::Host(own) => words.copy_from_slice(own),
            Storage::Device(array) => array.download(words)?,
        }
        Ok(())
    }

    /// The buffer's address on the GPU, which never changes. `None` for a plan on the CPU.
    ///
    /// Your own kernels may read it after [`crate::synchronize`], and write reduced words to it if they finish before
    /// the plan's next call.
    pub fn device_address(&self) -> Option<u64> {
        match &self.storage {
            Storage::Host(_) => None,
            Storage::Device(array) => Some(array.address()),
        }
    }

    pub(super) fn on_host(&self, layout: &Layout) -> Result<&[u64]> {
        match &self.storage {
            Storage::Host(words) if self.layout == *layout => Ok(words),
            _ => Err(PlanError::ForeignBuffer),
        }
    }

    pub(super) fn on_host_mut(&mut self, layout: &Layout) -> Result<&mut [u64]> {
        match &mut self.storage {
            Storage::Host(words) if self.layout == *layout => Ok(words),
            _ => Err(PlanError::ForeignBuffer),
        }
    }

    pub(super) fn on_device(&self, layout: &Layout, device: &Device) -> Result<&DeviceArray> {
        match &self.storage {
            Storage::Device(array) if self.layout == *layout && std::ptr::eq(array.device(), device) => Ok(array),
            _ => Err(PlanError::ForeignBuffer),
        }
    }

    pub(super) fn on_device_mut(&mut self, layout: &Layout, device: &Device) -> Result<&mut DeviceArray> {
        match &mut self.storage {
            Storage::Device(array) if self.layout == *layout && std::ptr::eq(array.device(), device) => Ok(array),
            _ => Err(PlanError::ForeignBuffer),
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Buffer({:?})", self.layout)
    }
}
