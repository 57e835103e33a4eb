//! A dependent's hold on a content.

use super::*;

impl Value {
    pub(super) fn new(state: State) -> Self {
        Self(Some(Content::new(State { dependents: 1, ..state })))
    }

    /// A value whose words are about to be stored, and that no array will have.
    pub fn temporary(bounds: &Arc<Bounds>) -> Self {
        Self::new(State { bounds: Some(Arc::clone(bounds)), ..State::default() })
    }

    pub(in super::super) fn on_device(bounds: &Arc<Bounds>, array: DeviceArray) -> Self {
        let footprint = Footprint::of(array.len());
        let value = Self::new(State { bounds: Some(Arc::clone(bounds)), footprint, ..State::default() });
        value.store_on_device(array);
        value
    }

    /// As [`Self::on_device`], for words from outside. The host has only their [`witnessed_parts`], in `sample`.
    pub(in super::super) fn loaded(bounds: &Arc<Bounds>, array: DeviceArray, sample: &[u64]) -> Self {
        let value = Self::on_device(bounds, array);
        value.state.lock().witness = witness_with(Witness::default(), bounds, sample);
        value
    }

    /// Without a part of the host's cache, the copy counts against the budget.
    pub(in super::super) fn copy_of(words: &[u64], cached: Option<Charge>) -> Result<Self> {
        let mut copy = if cached.is_some() { OwnWords::uncounted(words.len()) } else { OwnWords::take(words.len()) }?;
        bulk::copy(&mut copy, words);
        let cached = cached.map(|charge| Box::new(Cached { _part_of_host_cache: charge, watch: Watch::default() }));
        Ok(Self::new(State { host: Some(Shared::new(HostWords::Own(copy))), cached, ..State::default() }))
    }

    /// A value of `len` words that `producer` is going to store.
    pub fn in_flight(producer: Arc<dyn Producer>, (bounds, len): (&Arc<Bounds>, usize), witness: Witness) -> Self {
        let (bounds, producer, footprint) = (Some(Arc::clone(bounds)), Some(producer), Footprint::of(len));
        Self::new(State { bounds, producer, witness, footprint, ..State::default() })
    }

    /// The content, which goes on counting this hold until [`Self::from_hold`] is given it.
    pub(in super::super) fn into_hold(mut self) -> Arc<Content> {
        self.0.take().expect("a value has its content")
    }

    pub(in super::super) fn from_hold(content: Arc<Content>) -> Self {
        Self(Some(content))
    }
}

impl Deref for Value {
    type Target = Arc<Content>;

    fn deref(&self) -> &Arc<Content> {
        self.0.as_ref().expect("a value has its content")
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        // The content goes with its last holder, so nothing is left to count for.
        let Some(content) = self.0.as_ref().filter(|content| Arc::strong_count(content) > 1) else { return };
        let mut state = content.state.lock();
        state.dependents -= 1;
        if state.dependents == 0 && state.has_own_words() {
            state.host = None;
        }
        // An array that has the content and does not depend on it has the whole words.
        if state.dependents == 0
            && let Some(compact) = state.compact.take()
        {
            state.footprint = Footprint::of(compact.whole_len());
        }
    }
}
