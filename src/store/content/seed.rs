//! A ciphertext or a key's entry whose second polynomial follows from a public seed.
//!
//! A load may leave that polynomial unwritten. A device expands it by itself, and the host only when it needs the words.
//! A key's entry has its first polynomial packed as well, and leaves its array's pages untouched.

use super::*;
use crate::backend::client::{Client, Expansion};

/// What a device needs in order to have a content's words.
pub struct Upload {
    /// With a seed, only their first half is sure to be written.
    pub words: SharedWords,
    pub seed: Option<Arc<Seed>>,
}

impl State {
    /// Writes the second half of the host's words, if that has been left.
    pub(super) fn expand(&mut self, content: &Arc<Content>) -> Result<()> {
        let (Some(cpu), Some(seed), Some(words)) = (self.expander.clone(), self.seed.clone(), &mut self.host) else {
            return Ok(());
        };
        // An upload on another thread may be reading the first half.
        if Shared::get_mut(words).is_none() {
            let words = words.clone();
            self.keep_copy(content, HostWords::Own(OwnWords::take(words.len())?), &words);
        }
        let target = self.host.as_mut().and_then(Shared::get_mut).expect("the words have one holder");
        let limbs = self.bounds.as_ref().map_or(0, |bounds| bounds.moduli.len());
        memory::catching(|| cpu.expand(limbs, &mut [Expansion { seed: &seed, target: &mut target[..], poly: 1 }]))?;
        self.expander = None;
        Ok(())
    }

    /// Replaces a compact form with the whole words, unless the host has those.
    pub(super) fn unpack(&mut self, content: &Arc<Content>) -> Result<()> {
        if let Some(compact) = self.compact.as_ref().filter(|_| self.host.is_none()) {
            let mut words = self.place(content, compact.whole_len())?;
            compact.unpack_whole(&mut words)?;
            (self.footprint, self.compact) = (Footprint::of(words.len()), None);
            self.keep_on_host(content, words);
        }
        Ok(())
    }
}

impl Value {
    /// A value of `len` words with these `leading` ones. The caller stores its first half, and `cpu` can expand the rest.
    pub(in super::super) fn unexpanded(
        (bounds, len): (&Arc<Bounds>, usize),
        leading: Leading,
        (seed, cpu): (&Seed, Arc<CpuBackend>),
    ) -> Self {
        let witness = Witness { shadow: Shadow::NEW, ..Witness::unknown(2) }.with_words(leading);
        let (bounds, seed) = (Some(Arc::clone(bounds)), Some(Arc::new(seed.clone())));
        Self::new(State {
            bounds,
            seed,
            expander: Some(cpu),
            witness,
            footprint: Footprint::of(len),
            ..State::default()
        })
    }

    pub(in super::super) fn compact(bounds: &Arc<Bounds>, compact: Compact) -> Self {
        Self::new(State {
            bounds: Some(Arc::clone(bounds)),
            seed: Some(Arc::clone(&compact.seed)),
            witness: Witness { shadow: Shadow::NEW, ..Witness::unknown(2) }.with_words(compact.leading_words()),
            footprint: Footprint::of(compact.entry().words.len()),
            compact: Some(Arc::new(compact)),
            ..State::default()
        })
    }
}

impl Content {
    /// The compact form, unless the host has the words whole.
    pub fn compact(&self) -> Option<Arc<Compact>> {
        let state = self.state.lock();
        state.compact.clone().filter(|_| state.host.is_none())
    }

    /// Counts against the host's cache for as long as the content lasts.
    pub fn charge_unpacking(&self, charge: Charge) {
        self.state.lock()._unpacked = Some(Box::new(charge));
    }

    pub(in super::super) fn note_seed(&self, seed: &Seed) {
        let mut state = self.state.lock();
        (state.seed, state.witness.shadow) = (Some(Arc::new(seed.clone())), Shadow::NEW);
    }

    pub fn is_unexpanded(&self) -> bool {
        let state = self.state.lock();
        state.expander.is_some() && state.host.is_some()
    }

    pub fn expand(self: &Arc<Self>) -> Result<()> {
        self.state.lock().expand(self)
    }

    /// `None` unless the host has the words and `device` has not, or if their upload has to be timed by itself.
    pub fn to_upload(&self, device: &Device) -> Option<Upload> {
        let state = self.state.lock();
        let words = state.host.as_ref().filter(|_| state.replica_on(device).is_none() && !state.is_from_pointer)?;
        Some(Upload { words: words.clone(), seed: state.seed.clone() })
    }
}
