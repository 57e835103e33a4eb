//! An entry of a switching key that is kept packed, and its *cuts*: copies with only the limbs that some level uses.
//!
//! A cut can be made again at any time. So a device may evict one without saving it, and the host keeps one only as a
//! derived form.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::derived::Holder;
use super::own_words::OwnWords;
use super::registry::{LastUse, Registration, Resident};
use crate::backend::client::{Client, Seed};
use crate::backend::cpu::CpuBackend;
use crate::backend::gpu::{Device, DeviceArray};
use crate::backend::packed::{PackedEntry, packed_len, packed_start};
use crate::error::Result;
use crate::ir::Leading;
use crate::math::chain::Chain;
use crate::system::memory;

pub struct Compact {
    packed: OwnWords,
    pub(super) seed: Arc<Seed>,
    cpu: Arc<CpuBackend>,
    pub on_host: Arc<Holder>,
    on_devices: Mutex<SmallVec<[(DeviceArray, Registration); 1]>>,
    last_use: LastUse,
}

impl Compact {
    /// The words of a packed polynomial of `chain`. They take the place of an array's own pages, and so are in no budget.
    pub fn allocate(chain: &Chain) -> Result<OwnWords> {
        OwnWords::uncounted(packed_len(chain, chain.special()))
    }

    pub fn new(packed: OwnWords, seed: &Seed, cpu: Arc<CpuBackend>) -> Self {
        let (on_host, on_devices, last_use) = Default::default();
        Self { packed, seed: Arc::new(seed.clone()), cpu, on_host, on_devices, last_use }
    }

    pub fn entry(&self) -> PackedEntry<'_> {
        PackedEntry { words: &self.packed, seed: &self.seed }
    }

    /// The words of the whole entry.
    pub fn whole_len(&self) -> usize {
        2 * self.cpu.chain().primes.len() * self.cpu.chain().degree()
    }

    pub(super) fn leading_words(&self) -> Leading {
        let chain = self.cpu.chain();
        let first = self.packed[packed_start(chain, 0)] & ((1 << chain.modulus(0).bits()) - 1);
        Leading::of([first, self.cpu.leading_uniform_word(&self.seed, chain.primes.len())])
    }

    pub(super) fn unpack_whole(&self, words: &mut [u64]) -> Result<()> {
        memory::catching(|| self.cpu.unpack(self.cpu.chain().special(), &[self.entry()], &mut [words]))
    }

    pub fn cut_on(&self, device: &Device) -> Option<DeviceArray> {
        self.on_devices.lock().iter().map(|(cut, _)| cut).find(|cut| cut.device() == device).cloned()
    }

    /// A step is about to read a cut, which eviction goes by.
    pub fn note_use(&self) {
        self.last_use.note();
    }

    /// It replaces any other cut on that device.
    pub fn keep_cut(self: &Arc<Self>, cut: DeviceArray) {
        self.last_use.note_upload();
        let mut cuts = self.on_devices.lock();
        cuts.retain(|(other, _)| other.device() != cut.device());
        cuts.push((cut, Registration::new(self)));
    }
}

impl Resident for Compact {
    fn last_use(&self) -> &LastUse {
        &self.last_use
    }

    fn try_spill(self: Arc<Self>) -> bool {
        true
    }

    fn evict_from(self: Arc<Self>, device: &Device) -> Result<usize> {
        let mut cuts = self.on_devices.lock();
        let place = cuts.iter().position(|(cut, _)| cut.device() == device && !cut.is_shared());
        Ok(place.map_or(0, |place| 8 * cuts.remove(place).0.len()))
    }
}
