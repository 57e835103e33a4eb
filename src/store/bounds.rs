//! The range that an operand's words must keep. SEAL does not check it, and only its own code gives its bits beyond it.

use std::sync::{Arc, Weak};

use bytemuck::Pod;
use parking_lot::Mutex;

use crate::backend::cpu::{all_below, bulk};
use crate::backend::gpu::{Device, DeviceArray};
use crate::error::Result;

/// Runs of words take their moduli in turn, polynomial after polynomial.
#[derive(Debug, PartialEq, Eq)]
pub struct Bounds {
    pub moduli: Vec<u64>,
    pub run: usize,
    /// That of the chain. What is known of a plaintext's transform holds for this prime alone.
    pub first_prime: u64,
}

impl Bounds {
    /// Equal bounds of all contexts are one object, so a call compares them by their address.
    pub fn intern(self) -> Arc<Self> {
        static LIVE: Mutex<Vec<Weak<Bounds>>> = Mutex::new(Vec::new());
        let mut live = LIVE.lock();
        live.retain(|bounds| bounds.strong_count() > 0);
        let known = live.iter().filter_map(Weak::upgrade).find(|bounds| **bounds == self);
        known.unwrap_or_else(|| {
            let bounds = Arc::new(self);
            live.push(Arc::downgrade(&bounds));
            bounds
        })
    }

    pub fn poly_len(&self) -> usize {
        self.moduli.len() * self.run
    }

    /// The modulus of word number `index` of an array.
    pub fn modulus_at(&self, index: usize) -> u64 {
        self.moduli[index / self.run % self.moduli.len()]
    }

    /// Whether each of `words` is below its modulus, when they start `offset` words into an array.
    #[inline(never)] // The constant-time check excuses the decision by this name.
    pub fn hold(&self, offset: usize, words: &[u64]) -> bool {
        let (first, rest) = words.split_at(words.len().min(self.run - offset % self.run));
        let moduli = self.moduli.iter().cycle().skip(offset / self.run % self.moduli.len());
        std::iter::once(first).chain(rest.chunks(self.run)).zip(moduli).all(|(run, &modulus)| all_below(run, modulus))
    }

    /// As [`Self::hold`], for words from the start of an array, on several cores if they are many.
    pub fn hold_all(&self, words: &[u64]) -> bool {
        bulk::all(words, |offset, piece| self.hold(offset, piece))
    }

    /// Uploads words, or their bytes, and checks them on the way. Returns `None` if one is not below its modulus.
    pub fn upload(&self, device: &'static Device, words: &[impl Pod]) -> Result<Option<DeviceArray>> {
        device.upload_if(bytemuck::cast_slice(words), |offset, piece| self.hold(offset, piece))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_run_is_held_to_its_own_modulus_from_any_offset() {
        let bounds = Bounds { moduli: vec![5, 9], run: 2, first_prime: 5 };
        let words = [4, 4, 8, 8, 4, 4, 8, 8];
        for offset in 0..words.len() {
            assert!(bounds.hold(offset, &words[offset..]));
            for raised in offset..words.len() {
                let mut unreduced = words;
                unreduced[raised] += 1;
                assert!(!bounds.hold(offset, &unreduced[offset..]), "word {raised} from {offset}");
            }
        }
    }
}
