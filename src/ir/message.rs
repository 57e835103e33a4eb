//! The values of an encoding, which outlive its call if that is recorded.

use crate::backend::SlotValues;
use crate::backend::cpu::wipe;
use crate::system::{memory, wiping};

#[derive(Debug)]
pub struct Message {
    parts: Vec<f64>,
    is_complex: bool,
    pub scale: f64,
    pub is_zero: bool,
    /// The values were decoded from a CKKS decryption, so their encoding is that decryption again.
    pub is_secret: bool,
}

impl Message {
    pub fn new(values: SlotValues, scale: f64, is_zero: bool, is_secret: bool) -> Self {
        let (parts, is_complex) = (values.parts(), matches!(values, SlotValues::Complex(_)));
        Self { parts: memory::collect(parts.iter().copied()), is_complex, scale, is_zero, is_secret }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.parts[..])
    }

    pub fn values(&self) -> SlotValues<'_> {
        if self.is_complex { SlotValues::Complex(self.parts.as_chunks().0) } else { SlotValues::Real(&self.parts) }
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        if self.is_secret || wiping::is_on() {
            wipe(bytemuck::cast_slice_mut(&mut self.parts));
        }
    }
}
