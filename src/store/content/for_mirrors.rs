//! What a mirror asks of its content.

use super::*;

impl Content {
    pub(super) fn new(state: State) -> Arc<Self> {
        Arc::new(Self { state: Mutex::new(state), last_use: LastUse::default() })
    }

    pub(in super::super) fn of_host_result(bounds: &Arc<Bounds>, len: usize) -> Arc<Self> {
        Self::new(State { bounds: Some(Arc::clone(bounds)), footprint: Footprint::of(len), ..State::default() })
    }

    /// Checks the words against `bounds`, unless that has been done. With a `device`, they are uploaded on the way.
    ///
    /// `borrow` gives the words of the array that asks, unless it is stale. Unless the call `is_recorded`, they may be
    /// secret, so none of them is noted.
    pub(in super::super) fn admit(
        self: &Arc<Self>,
        bounds: &Arc<Bounds>,
        (device, is_recorded): (Option<&'static Device>, bool),
        borrow: impl FnOnce() -> Option<HostWords>,
    ) -> Result<Admission> {
        let state = &mut *self.state.lock();
        if state.bounds.is_some() && !state.is_within(bounds) {
            return Ok(Admission::OtherBounds);
        }
        if state.host.is_none() {
            state.host = borrow().map(Shared::new);
        }
        if state.bounds.is_none() {
            let words = state.host.as_ref().expect("only a content with bounds has stale arrays");
            let (is_from_pointer, footprint) = (&mut state.is_from_pointer, Footprint::of(words.len()));
            match device.map(|device| uploading(is_from_pointer, words, || bounds.upload(device, words))) {
                Some(Ok(Some(array))) => state.keep_on_device(self, array),
                Some(Err(error)) if !error.is_full_device() => return Err(error),
                Some(Err(_)) | None if bounds.hold_all(words) => {}
                _ => return Ok(Admission::Unreduced),
            }
            (state.bounds, state.footprint) = (Some(Arc::clone(bounds)), footprint);
        }
        if is_recorded {
            state.note_host_words();
        }
        Ok(Admission::Within(state.operand(self, is_recorded)))
    }

    pub(in super::super) fn is_within(&self, bounds: &Arc<Bounds>) -> bool {
        self.state.lock().is_within(bounds)
    }

    /// Whether the words are not known in another layout.
    pub(in super::super) fn may_be_within(&self, bounds: &Arc<Bounds>) -> bool {
        let state = self.state.lock();
        state.bounds.is_none() || state.is_within(bounds)
    }

    /// A hold for a new copy of an array of `len` words, if the words need not be copied now. `borrow` is `None` if the
    /// array is stale or held.
    ///
    /// Host words are shared only if they are a ciphertext's or have been an operand, so never a secret key's.
    pub(in super::super) fn share(
        self: &Arc<Self>,
        len: usize,
        borrow: Option<impl FnOnce() -> HostWords>,
    ) -> Option<Operand> {
        let mut state = self.state.lock();
        if let Some(borrow) = borrow {
            let is_public = state.was_operand || state.bounds.as_ref().is_some_and(|bounds| len > bounds.poly_len());
            if !is_public {
                state.usable()?;
            } else if state.host.is_none() {
                state.host = Some(Shared::new(borrow()));
            }
            if is_public {
                state.note_host_words();
            }
        }
        Some(state.operand(self, false))
    }

    pub(in super::super) fn note_written_through_pointer(&self) {
        self.state.lock().is_from_pointer = true;
    }

    /// `None` if the words are not known to be within `bounds`, or if the question is new and `look` cannot answer it.
    pub(in super::super) fn is_monomial(
        &self,
        bounds: &Arc<Bounds>,
        look: impl FnOnce() -> Option<bool>,
    ) -> Option<bool> {
        let known = Some(self.state.lock()).filter(|state| state.is_within(bounds))?.is_monomial;
        known.or_else(|| look().inspect(|&answer| self.state.lock().is_monomial = Some(answer)))
    }

    /// For a snapshot, what is known of its array's pages.
    pub(in super::super) fn watch(&self) -> Watch {
        self.state.lock().cached.as_ref().map_or(Watch::Ended, |cached| cached.watch)
    }

    pub(in super::super) fn set_watch(&self, watch: Watch) {
        self.state.lock().cached.iter_mut().for_each(|cached| cached.watch = watch);
    }

    pub(in super::super) fn set_shadow(&self, shadow: Shadow) {
        self.state.lock().witness.shadow = shadow;
    }

    pub(in super::super) fn is_in(&self, room: &Arc<Room>) -> bool {
        self.state.lock().is_in(room)
    }

    /// Lets a lease of one dependent's `words`, which it has just downloaded, serve the others.
    pub(in super::super) fn lend_to_others(&self, words: impl FnOnce() -> HostWords) {
        let mut state = self.state.lock();
        if state.dependents > 1 && state.host.is_none() {
            state.host = Some(Shared::new(words()));
        }
    }

    /// The same with a copy, if the budget has room for one.
    pub(in super::super) fn copy_for_others(self: &Arc<Self>, words: &[u64]) {
        let mut state = self.state.lock();
        if state.dependents > 1
            && state.host.is_none()
            && !budget::exceeds(size_of_val(words))
            && let Ok(place) = state.place(self, words.len())
        {
            state.keep_copy(self, place, words);
        }
    }

    /// Ends the lease of `room`, after copying the words if a dependent would be left without. A step on another thread
    /// may still be reading them there.
    pub(in super::super) fn leave(self: &Arc<Self>, room: &Arc<Room>) {
        let mut state = self.state.lock();
        if state.leave_for_free(self, room) {
            return;
        }
        let len = state.host.as_ref().map_or(0, |words| words.len());
        drop(state);
        tapes().inspect(|tapes| tapes.spare_copy(self, len));
        let fits = || !budget::exceeds(8 * len) || self.state.lock().leave_for_free(self, room);
        if !fits() {
            send_home();
            tapes().inspect(|tapes| tapes.run_until(&fits));
        }
        let mut state = self.state.lock();
        if !state.leave_for_free(self, room)
            && let Some(words) = state.host.take()
        {
            match memory::rescuing(|| OwnWords::take(words.len())) {
                Ok(own) => state.keep_copy(self, HostWords::Own(own), &words),
                Err(_) => state.refused_bytes = Some(8 * words.len()),
            }
        }
    }

    /// Copies the words of a finished content into a stale array.
    pub(in super::super) fn read_into(self: &Arc<Self>, words: &mut [u64]) -> Result<()> {
        if let Some(compact) = self.compact() {
            return compact.unpack_whole(words);
        }
        let mut state = self.state.lock();
        match (&state.host, state.readable()) {
            (None, Some(_)) => state.download(words).map(|()| state.expander = None),
            _ => state.on_host(self).map(|own| bulk::copy(words, own)),
        }
    }

    /// The census that has been taken before, or else the one that `take` gives.
    pub(in super::super) fn census_or(&self, take: impl FnOnce() -> Result<Option<Census>>) -> Result<Option<Census>> {
        let known = self.state.lock().census;
        known.map_or_else(|| take().inspect(|&census| self.state.lock().census = census), |census| Ok(Some(census)))
    }

    /// The length of a polynomial, with a device's replica if the host has none. It reads the host's leading words.
    pub fn layout(&self) -> (usize, Option<DeviceArray>) {
        let mut state = self.state.lock();
        state.note_host_words();
        let poly_len = state.bounds.as_ref().map_or(0, |bounds| bounds.poly_len());
        (poly_len, state.usable().filter(|_| state.host.is_none()).cloned())
    }
}
