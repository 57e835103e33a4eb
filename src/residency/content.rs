//! One sequence of words, and the copies of it that are outside SEAL's arrays.

use std::sync::Arc;

use super::bounds::Bounds;
use super::registry::{LastUse, Registration, Resident};
use super::sync::Mutex;
use crate::backend::gpu::{Device, DeviceArray};
use crate::error::Result;
use crate::system::memory;

#[derive(Default)]
pub struct Content {
    copies: Mutex<Copies>,
    last_use: LastUse,
}

/// A dependent is a stale array that has this content, and so relies on it for its words. While there is one, at least
/// one of `resident` and `spilled` holds them.
#[derive(Default)]
struct Copies {
    /// Every word is known to be below its modulus in these.
    bounds: Option<Arc<Bounds>>,
    resident: Option<(DeviceArray, Registration)>,
    /// Where eviction and `fork` save the words. They cannot write to the dependents' own memory, since other threads
    /// may be moving or freeing those arrays.
    spilled: Option<Vec<u64>>,
    dependents: usize,
}

impl Copies {
    fn spill(&mut self) -> Result<()> {
        if let (Some((array, _)), None, 1..) = (&self.resident, &self.spilled, self.dependents) {
            let mut words = memory::try_zeroed(array.len())?;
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

    /// The content of a result that only a device has. Its one dependent is the call's target.
    pub fn of_result(array: DeviceArray, bounds: &Arc<Bounds>) -> Arc<Self> {
        let content = Self::within(bounds, 1);
        content.copies.lock().resident = Some((array, Registration::new(&content)));
        content
    }

    pub fn of_host_result(bounds: &Arc<Bounds>) -> Arc<Self> {
        Self::within(bounds, 0)
    }

    /// Adds a dependent and returns true, if this content will be able to supply the words later. It always can when
    /// the new array is a copy of another dependent.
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

    /// Copies the words into a stale array that has this content.
    pub fn read_into(&self, words: &mut [u64]) -> Result<()> {
        let copies = self.copies.lock();
        match (&copies.spilled, &copies.resident) {
            (Some(spilled), _) => words.copy_from_slice(spilled),
            (None, resident) => resident.as_ref().expect("a dependent's words are kept").0.download(words)?,
        }
        Ok(())
    }

    pub fn is_known_within(&self, bounds: &Arc<Bounds>) -> bool {
        self.copies.lock().bounds.as_ref() == Some(bounds)
    }

    /// Whether the host's `words` are within `bounds`. The answer is remembered, so that they are read only once.
    pub fn is_within(&self, bounds: &Arc<Bounds>, words: &[u64]) -> bool {
        let mut copies = self.copies.lock();
        if copies.bounds.as_ref() == Some(bounds) {
            return true;
        }
        let holds = bounds.hold(0, words);
        // The device's copy has the layout of the bounds that it was uploaded under, so those must not be replaced.
        if holds && copies.resident.is_none() {
            copies.bounds = Some(Arc::clone(bounds));
        }
        holds
    }

    /// The words on `device`, if they are there already or were spilled. `None` means that an array has to supply them.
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

    /// The device's copy, if that device still works and the copy is two or more polynomials of `poly_len` words.
    pub fn with_polys_of(&self, poly_len: usize) -> Option<DeviceArray> {
        let copies = self.copies.lock();
        let (array, _) = copies.resident.as_ref()?;
        let is_fit = copies.bounds.as_ref()?.poly_len() == poly_len && array.len() > poly_len;
        (is_fit && array.device().is_usable()).then(|| array.clone())
    }
}

impl Resident for Content {
    fn last_use(&self) -> &LastUse {
        &self.last_use
    }

    fn spill(&self) -> Result<()> {
        self.copies.lock().spill()
    }

    fn evict_from(&self, device: &Device) -> Result<usize> {
        let mut copies = self.copies.lock();
        let is_evictable = |array: &DeviceArray| std::ptr::eq(array.device(), device) && !array.is_shared();
        if !copies.resident.as_ref().is_some_and(|(array, _)| is_evictable(array)) {
            return Ok(0);
        }
        copies.spill()?;
        Ok(copies.resident.take().map_or(0, |(array, _)| 8 * array.len()))
    }
}
