//! One sequence of words, and the copies of it that are outside SEAL's arrays.

use std::sync::Arc;

use super::Bounds;
use super::registry::{LastUse, Registration};
use super::sync::Mutex;
use crate::backend::gpu::{Device, DeviceArray};
use crate::error::Result;

#[derive(Default)]
pub struct Content {
    copies: Mutex<Copies>,
    pub(super) last_use: LastUse,
}

/// While there are dependents, `resident` or `spilled` is there.
#[derive(Default)]
struct Copies {
    /// The words are known to keep these.
    bounds: Option<Arc<Bounds>>,
    resident: Option<(DeviceArray, Registration)>,
    /// Eviction cannot write to the dependents, since other threads may be moving or freeing them.
    spilled: Option<Vec<u64>>,
    /// The stale arrays that have this content.
    dependents: usize,
}

impl Copies {
    fn spill(&mut self) -> Result<()> {
        if let (Some((array, _)), None, 1..) = (&self.resident, &self.spilled, self.dependents) {
            let mut words = vec![0; array.len()];
            array.download(&mut words)?;
            self.spilled = Some(words);
        }
        Ok(())
    }
}

impl Content {
    fn within(bounds: &Arc<Bounds>, dependents: usize) -> Arc<Self> {
        let copies = Copies { bounds: Some(Arc::clone(bounds)), dependents, ..Copies::default() };
        Arc::new(Self { copies: Mutex::new(copies), last_use: LastUse::default() })
    }

    /// With one dependent.
    pub fn of_result(array: DeviceArray, bounds: &Arc<Bounds>) -> Arc<Self> {
        let content = Self::within(bounds, 1);
        content.copies.lock().resident = Some((array, Registration::new(&content)));
        content
    }

    pub fn of_host_result(bounds: &Arc<Bounds>) -> Arc<Self> {
        Self::within(bounds, 0)
    }

    /// Adds a dependent if the words can be had later. They always can for the copy of a dependent.
    pub fn add_dependent(&self, copies_dependent: bool) -> bool {
        let mut copies = self.copies.lock();
        let is_kept = copies_dependent || copies.resident.as_ref().is_some_and(|(array, _)| array.device().is_usable());
        copies.dependents += usize::from(is_kept);
        is_kept
    }

    pub fn remove_dependent(&self) {
        let mut copies = self.copies.lock();
        copies.dependents -= 1;
        if copies.dependents == 0 {
            copies.spilled = None;
        }
    }

    /// For a dependent.
    pub fn read_into(&self, words: &mut [u64]) -> Result<()> {
        let copies = self.copies.lock();
        match (&copies.spilled, &copies.resident) {
            (Some(spilled), _) => words.copy_from_slice(spilled),
            (None, resident) => resident.as_ref().expect("a dependent's words are kept").0.download(words)?,
        }
        Ok(())
    }

    /// Checks the host's `words`, unless that was done before.
    pub fn is_within(&self, bounds: &Arc<Bounds>, words: &[u64]) -> bool {
        let mut copies = self.copies.lock();
        if copies.bounds.as_ref() == Some(bounds) {
            return true;
        }
        let holds = bounds.hold(0, words);
        // A device's copy goes with the bounds that it was uploaded under.
        if holds && copies.resident.is_none() {
            copies.bounds = Some(Arc::clone(bounds));
        }
        holds
    }

    /// The words on `device`, if that takes no look at a host array.
    pub fn on_device(self: &Arc<Self>, bounds: &Arc<Bounds>, device: &'static Device) -> Result<Option<DeviceArray>> {
        let mut copies = self.copies.lock();
        if copies.bounds.as_ref() != Some(bounds) {
            return Ok(None);
        }
        if let Some((array, _)) = copies.resident.as_ref().filter(|(array, _)| std::ptr::eq(array.device(), device)) {
            self.last_use.note();
            return Ok(Some(array.clone()));
        }
        let Some(words) = &copies.spilled else { return Ok(None) };
        let array = bounds.upload(device, words)?;
        copies.resident = array.clone().map(|array| (array, Registration::new(self)));
        Ok(array)
    }

    /// Uploads the host's `words`, unless they break `bounds`.
    pub fn upload(
        self: &Arc<Self>,
        bounds: &Arc<Bounds>,
        device: &'static Device,
        words: &[u64],
    ) -> Result<Option<DeviceArray>> {
        let mut copies = self.copies.lock();
        let array = bounds.upload(device, words)?;
        if let Some(array) = &array {
            copies.bounds = Some(Arc::clone(bounds));
            copies.resident = Some((array.clone(), Registration::new(self)));
        }
        Ok(array)
    }

    /// The device's copy, if it is in use and holds polynomials of that length.
    pub fn with_polys_of(&self, poly_len: usize) -> Option<DeviceArray> {
        let copies = self.copies.lock();
        let (array, _) = copies.resident.as_ref()?;
        let is_fit = copies.bounds.as_ref()?.poly_len() == poly_len && array.len() > poly_len;
        (is_fit && array.device().is_usable()).then(|| array.clone())
    }

    /// Saves the words on the host, if no array there has them.
    pub fn spill(&self) -> Result<()> {
        self.copies.lock().spill()
    }

    /// Takes the words off `device`, unless an operation is using them. Returns the bytes that this frees.
    pub fn evict_from(&self, device: &Device) -> Result<usize> {
        let mut copies = self.copies.lock();
        let is_evictable = |array: &DeviceArray| std::ptr::eq(array.device(), device) && !array.is_shared();
        if !copies.resident.as_ref().is_some_and(|(array, _)| is_evictable(array)) {
            return Ok(0);
        }
        copies.spill()?;
        Ok(copies.resident.take().map_or(0, |(array, _)| 8 * array.len()))
    }
}
