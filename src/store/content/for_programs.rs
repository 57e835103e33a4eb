//! What tapes and programs ask of a content. The caller is one of its dependents, unless stated otherwise.

use super::*;

impl Content {
    /// No other live content has this number.
    pub fn id(self: &Arc<Self>) -> usize {
        Arc::as_ptr(self).addr()
    }

    pub fn hold(self: &Arc<Self>) -> Value {
        self.state.lock().dependents += 1;
        Value(Some(Arc::clone(self)))
    }

    /// For a caller that is no dependent. `None` if the words are gone, or are not within `bounds`.
    pub fn revive(self: &Arc<Self>, bounds: &Arc<Bounds>) -> Option<Operand> {
        let mut state = self.state.lock();
        let can_supply_words = state.producer.is_some() || state.host.is_some() || state.usable().is_some();
        (can_supply_words && state.is_within(bounds)).then(|| state.operand(self, true))
    }

    /// A stale array has come to depend on the content.
    pub fn offer_home(self: &Arc<Self>, home: Home) {
        let mut state = self.state.lock();
        push_pruning!(state.homes, home, |home| home.is_on_offer());
        state.list_if_away(self);
    }

    /// Later calls can then take the content as one word for each limb.
    pub fn note_constant(&self, residues: Arc<[u64]>) {
        self.state.lock().residues = Some(residues);
    }

    pub fn traffic(&self) -> Traffic {
        let state = self.state.lock();
        let (on_host, on_device) = (state.host.as_ref().map(|words| words.len()), state.usable().map(DeviceArray::len));
        Traffic {
            words_to_upload: on_host.filter(|_| on_device.is_none()).unwrap_or(0) >> u32::from(state.seed.is_some()),
            words_to_download: on_device.filter(|_| on_host.is_none()).unwrap_or(0),
            missed_uploads: state.missed_uploads,
        }
    }

    pub fn whereabouts(&self, devices: impl Iterator<Item = &'static Device>) -> Whereabouts {
        let state = self.state.lock();
        let compact = state.compact.as_ref();
        let has =
            |device| state.replica_on(device).is_some() || compact.is_some_and(|own| own.cut_on(device).is_some());
        let on_host = state.host.as_ref().map(|words| words.len()).or(compact.map(|own| own.whole_len()));
        Whereabouts {
            words: on_host.or(state.readable().map(DeviceArray::len)).unwrap_or(0),
            holders: devices.enumerate().map(|(place, device)| u32::from(has(device)) << place).sum(),
            is_on_host: on_host.is_some(),
            missed_uploads: state.missed_uploads,
        }
    }

    pub fn note_missed_upload(&self) {
        let mut state = self.state.lock();
        state.missed_uploads = state.missed_uploads.saturating_add(1);
    }

    pub fn witness(&self) -> Witness {
        self.state.lock().witness
    }

    pub fn learn(&self, more: impl FnOnce(Witness) -> Witness) {
        let mut state = self.state.lock();
        state.witness = more(state.witness);
    }

    /// The holder of the content's derived form on `device`, or for `None` on the host.
    pub fn derived(&self, device: Option<&Device>) -> Arc<Holder> {
        let (memory, holders) = (device.map_or(0, Device::id), &mut self.state.lock().derived);
        let place = holders.iter().position(|holder| holder.0 == memory).unwrap_or_else(|| {
            holders.push((memory, Arc::default()));
            holders.len() - 1
        });
        Arc::clone(&holders[place].1)
    }

    /// The holder of the content's extension on the host.
    pub fn extension(&self) -> Arc<Holder> {
        Arc::clone(self.state.lock().extension.get_or_insert_default())
    }

    /// The caller need not be a dependent.
    pub fn replica_on(&self, device: &Device) -> Option<DeviceArray> {
        self.state.lock().replica_on(device).cloned()
    }

    /// The same for a step that is about to read it, which eviction goes by.
    pub fn use_replica(&self, device: &Device) -> Option<DeviceArray> {
        self.replica_on(device).inspect(|_| self.last_use.note())
    }

    pub fn doubt(&self) -> Doubt {
        self.state.lock().doubt.clone()
    }

    pub fn set_doubt(&self, doubt: Doubt) {
        let earlier = std::mem::replace(&mut self.state.lock().doubt, doubt);
        // An open doubt may be the last owner of a program, whose values lock their contents as they go.
        drop(earlier);
    }

    /// Returns once the words are stored.
    pub fn finish(self: &Arc<Self>, demand: Demand) -> Result<()> {
        let producer = self.state.lock().producer.clone();
        producer.map_or(Ok(()), |producer| producer.finish(self, demand))
    }

    /// Makes the checks that were put off for the content, and returns their verdict.
    pub fn verdict(&self) -> Result<Doubt> {
        match self.doubt() {
            Doubt::Open(audit) => audit.settle().map(|()| self.doubt()),
            verdict => Ok(verdict),
        }
    }

    /// Finishes the content for a use that no audit follows. If it depends on a transparent result, the thread then owes
    /// SEAL's exception.
    pub fn finish_and_report(self: &Arc<Self>, demand: Demand) -> Result<()> {
        self.finish(demand)?;
        self.verdict().map(|verdict| verdict.report())
    }

    /// Room for `len` words that are about to be stored: in one of the content's arrays, if that is free.
    pub fn place(self: &Arc<Self>, len: usize) -> Result<HostWords> {
        self.state.lock().place(self, len)
    }

    fn store(&self, keep: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        keep(&mut state);
        let producer = state.producer.take();
        // The producer's values lock their contents as they go.
        drop((state, producer));
    }

    pub fn store_on_device(self: &Arc<Self>, array: DeviceArray) {
        self.store(|state| state.keep_on_device(self, array));
    }

    pub fn store_on_host(self: &Arc<Self>, words: HostWords) {
        self.store(|state| {
            state.keep_on_host(self, words);
            state.note_host_words();
        });
    }

    pub fn keep_uploaded(self: &Arc<Self>, array: DeviceArray) {
        self.last_use.note_upload();
        self.state.lock().keep_on_device(self, array);
    }

    /// The words, if the host has them.
    pub fn host_words(&self) -> Option<SharedWords> {
        let state = self.state.lock();
        state.host.clone().filter(|_| state.expander.is_none())
    }

    /// The words of a finished content.
    pub fn on_host(self: &Arc<Self>) -> Result<SharedWords> {
        self.state.lock().on_host(self).cloned()
    }

    /// Uploads words that are known to be in range, unless a seed is going to spare half of that. Returns whether it has.
    /// A device that is full or has failed says so again to the step that needs them.
    pub fn try_to_upload(self: &Arc<Self>, device: &'static Device) -> bool {
        let state = self.state.lock();
        let is_worthwhile = state.bounds.is_some() && state.seed.is_none() && state.host.is_some();
        drop(state);
        is_worthwhile && self.on_device(device).is_ok()
    }

    /// The words of a finished content, which come from another device or from the host unless `device` has them.
    pub fn on_device(self: &Arc<Self>, device: &'static Device) -> Result<DeviceArray> {
        let mut state = self.state.lock();
        if let Some(array) = state.replica_on(device) {
            self.last_use.note();
            return Ok(array.clone());
        }
        match state.usable().map(|other| other.copy_to(device)) {
            Some(Ok(Some(array))) => {
                state.keep_on_device(self, array.clone());
                return Ok(array);
            }
            Some(Err(error @ Error::OutOfDeviceMemory { .. })) => return Err(error),
            _ => {}
        }
        let words = state.on_host(self)?.clone();
        let upload = || device.upload_if(bytemuck::cast_slice(&words), |_, _| true);
        let array = uploading(&mut state.is_from_pointer, &words, upload)?.expect("every piece is accepted");
        self.last_use.note_upload();
        state.keep_on_device(self, array.clone());
        Ok(array)
    }
}
