//! A ciphertext or a key's entry whose second polynomial follows from a public seed.
//!
//! A load may leave that polynomial unwritten. A device expands it by itself, and the host only when it needs the words.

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
}

impl Content {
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
