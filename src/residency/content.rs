//! One sequence of words, which never changes, and the forms in which it exists outside SEAL's arrays.

use std::any::Any;
use std::ops::Deref;
use std::sync::{Arc, Weak};

use super::bounds::Bounds;
use super::derived::Holder;
use super::device_forms::DeviceHolder;
use super::doubt::Doubt;
use super::host_words::{Home, HostWords, Loan, OwnWords};
use super::registry::{LastUse, Registration, Resident};
use super::sync::{Mutex, Owned, Shared, follow_owners, pause};
use super::witness::{Leading, Witness};
use crate::backend::client::Seed;
use crate::backend::cpu::bulk;
use crate::backend::gpu::{Census, Device, DeviceArray};
use crate::error::{Error, Result};
use crate::stats::STATS;
use crate::system::memory;

/// Keeps borrowed words from being taken back, so it is held only while a step reads them.
type SharedWords = Shared<HostWords>;

/// The recorded call that computes a pending content.
pub trait Recipe: Any + Send + Sync {
    /// Stores the words in `content`, whose recipe this is. `is_read` says that the host is waiting for them.
    fn finish(&self, content: &Arc<Content>, is_read: bool) -> Result<()>;
}

#[derive(Default)]
pub struct Content {
    _owned: Owned,
    forms: Mutex<Forms>,
    last_use: LastUse,
}

/// A dependent is a stale array or a recorded call that relies on the content for its words. While there is one, at
/// least one of `pending`, `resident` and `host` can supply them.
#[derive(Default)]
struct Forms {
    /// Every word is known to be below its modulus in these. They give the layout too, and so are never replaced.
    bounds: Option<Arc<Bounds>>,
    pending: Option<Arc<dyn Recipe>>,
    resident: Option<(DeviceArray, Registration)>,
    /// Eviction and `fork` save the words here too.
    host: Option<SharedWords>,
    home: Homing,
    /// The public seed whose expansion is the second of two polynomials.
    seed: Option<Arc<Seed>>,
    /// The content that is this one in NTT form, while something needs it.
    transform: Weak<Content>,
    derived: Option<Arc<Holder>>,
    derived_on_device: Option<Arc<DeviceHolder>>,
    witness: Witness,
    census: Option<Census>,
    doubt: Doubt,
    dependents: u32,
    was_operand: bool,
    /// The size of the allocation that was refused when borrowed words had to be copied, which has lost them.
    refused_bytes: Option<usize>,
    /// The program has written the words through a pointer, so their first upload counts as coherence traffic.
    is_from_pointer: bool,
    /// How often a flush has used the words on the CPU for no other reason than that they were there.
    missed_uploads: u8,
}

/// The memory of the stale array that was first given a content.
#[derive(Default)]
enum Homing {
    #[default]
    None,
    /// With the content that has borrowed the array's earlier words, if any. The memory is free once that has gone.
    Offered(Box<dyn Home>, Weak<Content>),
    /// The words have been saved there, and `host` borrows them.
    Taken,
}

/// A dependent's hold on a content.
pub struct Value(Arc<Content>);

/// A value as a call that is being recorded sees it.
pub struct Operand {
    pub value: Value,
    pub witness: Witness,
    pub is_doubted: bool,
    /// Its words take memory, and no recorded call has kept them alive before.
    pub is_fresh: bool,
}

/// A content as a flush finds it.
pub struct Snapshot {
    pub recipe: Option<Arc<dyn Recipe>>,
    pub dependents: u32,
    pub doubt: Doubt,
    /// The words that are only on the host, or only on a device.
    pub words_to_upload: usize,
    pub words_to_download: usize,
    pub missed_uploads: u8,
}

pub(super) enum Admission {
    Within(Operand),
    Unreduced,
    /// The words are known in another layout, so the array needs a content of its own.
    OtherBounds,
}

impl Homing {
    /// Saves the words of `array` at home if that is free, and else in new memory.
    fn download(&mut self, array: &DeviceArray) -> Result<HostWords> {
        match std::mem::take(self) {
            Self::Offered(mut home, tenant) if tenant.strong_count() == 0 => {
                follow_owners();
                home.fill(&mut |words| array.download(words))?;
                *self = Self::Taken;
                Ok(HostWords::Borrowed(home))
            }
            _ => {
                let mut words = OwnWords::take(array.len())?;
                array.download(&mut words).map(|()| HostWords::Own(words))
            }
        }
    }
}

impl Forms {
    fn usable(&self) -> Option<&DeviceArray> {
        self.resident.as_ref().map(|(array, _)| array).filter(|array| array.device().is_usable())
    }

    fn on_host(&mut self) -> Result<&SharedWords> {
        if let (None, Some((array, _))) = (&self.host, &self.resident) {
            self.host = Some(Shared::new(self.home.download(array)?));
        }
        self.host.as_ref().ok_or_else(|| match self.refused_bytes {
            Some(bytes) => Error::OutOfHostMemory { bytes },
            None => Error::Internal("a value has lost its words".into()),
        })
    }

    fn can_supply_words(&self) -> bool {
        self.pending.is_some() || self.host.is_some() || self.usable().is_some()
    }

    fn spill(&mut self) -> Result<()> {
        if self.resident.is_some() && self.dependents > 0 { self.on_host().map(drop) } else { Ok(()) }
    }

    fn note_host_words(&mut self) {
        if let (Some(words), Some(bounds), false) = (&self.host, &self.bounds, self.witness.words.is_known()) {
            let leading = Leading::places(words.len(), bounds.poly_len()).map(|place| words[place]);
            self.witness = self.witness.with_words(Leading::of(leading));
        }
    }

    fn operand(&mut self, content: &Arc<Content>, is_recorded: bool) -> Operand {
        self.dependents += 1;
        let is_fresh = is_recorded && self.pending.is_none() && !std::mem::replace(&mut self.was_operand, true);
        Operand {
            value: Value(Arc::clone(content)),
            witness: self.witness,
            is_doubted: self.doubt.is_inherited(),
            is_fresh,
        }
    }
}

fn uploading<T>(is_from_pointer: &mut bool, words: &[u64], upload: impl FnOnce() -> T) -> T {
    if std::mem::take(is_from_pointer) { STATS.keeping_coherent(size_of_val(words), upload) } else { upload() }
}

impl Value {
    fn new(forms: Forms) -> Self {
        Self(Content::new(Forms { dependents: 1, ..forms }))
    }

    /// A value whose words are about to be stored.
    pub fn blank(bounds: &Arc<Bounds>) -> Self {
        Self::new(Forms { bounds: Some(Arc::clone(bounds)), ..Forms::default() })
    }

    pub fn pending(recipe: Arc<dyn Recipe>, bounds: &Arc<Bounds>, witness: Witness, doubt: Doubt) -> Self {
        Self::new(Forms { bounds: Some(Arc::clone(bounds)), pending: Some(recipe), witness, doubt, ..Forms::default() })
    }
}

impl Deref for Value {
    type Target = Arc<Content>;

    fn deref(&self) -> &Arc<Content> {
        &self.0
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        // The content goes with its last holder, so nothing is left to count for.
        if Arc::strong_count(&self.0) == 1 {
            return;
        }
        let mut forms = self.0.forms.lock();
        forms.dependents -= 1;
        if forms.dependents == 0 && matches!(forms.host.as_deref(), Some(HostWords::Own(_))) {
            forms.host = None;
        }
    }
}

/// What a mirror asks of its content.
impl Content {
    fn new(forms: Forms) -> Arc<Self> {
        Arc::new(Self { _owned: Owned, forms: Mutex::new(forms), last_use: LastUse::default() })
    }

    pub(super) fn of_host_result(bounds: &Arc<Bounds>) -> Arc<Self> {
        Self::new(Forms { bounds: Some(Arc::clone(bounds)), ..Forms::default() })
    }

    /// Checks the words against `bounds`, unless that has been done. With a `device`, they are uploaded on the way.
    ///
    /// `borrow` gives the words of the array that asks, unless it is stale. Unless the call `is_recorded`, they may be
    /// secret, so none of them is noted.
    pub(super) fn admit(
        self: &Arc<Self>,
        bounds: &Arc<Bounds>,
        (device, is_recorded): (Option<&'static Device>, bool),
        borrow: impl FnOnce() -> Option<Box<dyn Loan>>,
    ) -> Result<Admission> {
        let forms = &mut *self.forms.lock();
        if forms.bounds.as_ref().is_some_and(|known| known != bounds) {
            return Ok(Admission::OtherBounds);
        }
        if forms.host.is_none() {
            forms.host = borrow().map(|loan| Shared::new(HostWords::Borrowed(loan)));
        }
        if forms.bounds.is_none() {
            let words = forms.host.as_ref().expect("only a content with bounds has stale arrays");
            let is_from_pointer = &mut forms.is_from_pointer;
            match device.map(|device| uploading(is_from_pointer, words, || bounds.upload(device, words))) {
                Some(Ok(Some(array))) => forms.resident = Some((array, Registration::new(self))),
                Some(Err(error)) if !error.is_full_device() => return Err(error),
                Some(Err(_)) | None if bounds.hold_all(words) => {}
                _ => return Ok(Admission::Unreduced),
            }
            forms.bounds = Some(Arc::clone(bounds));
        }
        if is_recorded {
            forms.note_host_words();
        }
        Ok(Admission::Within(forms.operand(self, is_recorded)))
    }

    /// A hold for a new copy of an array of `len` words, if the words need not be copied now.
    ///
    /// Host words are shared only if they are a ciphertext's or have been an operand, so never a secret key's.
    pub(super) fn share(self: &Arc<Self>, len: usize, borrow: impl FnOnce() -> Option<Box<dyn Loan>>) -> Option<Value> {
        let mut forms = self.forms.lock();
        let is_public = forms.was_operand || forms.bounds.as_ref().is_some_and(|bounds| len > bounds.poly_len());
        if is_public && forms.host.is_none() {
            forms.host = borrow().map(|loan| Shared::new(HostWords::Borrowed(loan)));
        }
        let is_kept = forms.usable().is_some() || (is_public && forms.host.is_some());
        forms.dependents += u32::from(is_kept);
        is_kept.then(|| Value(Arc::clone(self)))
    }

    pub(super) fn offer_home(&self, home: Box<dyn Home>, tenant: Weak<Self>) {
        self.forms.lock().home = Homing::Offered(home, tenant);
    }

    /// Returns whether the words are at home. They are then borrowed from there, until [`Self::return_loan`].
    pub(super) fn withdraw_home(&self) -> bool {
        matches!(std::mem::take(&mut self.forms.lock().home), Homing::Taken)
    }

    pub(super) fn note_written_through_pointer(&self) {
        self.forms.lock().is_from_pointer = true;
    }

    pub(super) fn note_seed(&self, seed: &Seed) {
        self.forms.lock().seed = Some(Arc::new(seed.clone()));
    }

    /// Keeps the words that one dependent has just downloaded, if another might want them too.
    pub(super) fn keep_for_others(&self, words: impl FnOnce() -> Option<HostWords>) {
        let mut forms = self.forms.lock();
        if forms.dependents > 1 && forms.host.is_none() {
            forms.host = words().map(Shared::new);
        }
    }

    /// Gives the borrowed words back to their array, after copying them if a dependent would be left without.
    pub(super) fn return_loan(&self) {
        let mut forms = self.forms.lock();
        let Some(mut borrowed) = forms.host.take() else { return };
        if forms.dependents > 0 && forms.usable().is_none() {
            match memory::rescuing(|| OwnWords::copy_of(&borrowed)) {
                Ok(own) => forms.host = Some(Shared::new(HostWords::Own(own))),
                Err(_) => forms.refused_bytes = Some(8 * borrowed.len()),
            }
        }
        drop(forms);
        // A step on another thread may still be reading them.
        while let Err(still_shared) = Shared::try_unwrap(borrowed) {
            borrowed = still_shared;
            pause();
        }
    }

    /// Copies the words of a finished content into a stale array.
    pub(super) fn read_into(&self, words: &mut [u64]) -> Result<()> {
        let mut forms = self.forms.lock();
        match (&forms.host, &forms.resident) {
            (None, Some((array, _))) => array.download(words),
            _ => forms.on_host().map(|own| bulk::copy(words, own)),
        }
    }

    /// The census that has been taken before, or else the one that `take` gives.
    pub(super) fn census_or(&self, take: impl FnOnce() -> Result<Option<Census>>) -> Result<Option<Census>> {
        let known = self.forms.lock().census;
        known.map_or_else(|| take().inspect(|&census| self.forms.lock().census = census), |census| Ok(Some(census)))
    }

    /// The length of a polynomial, with the device's copy if the host has none. It reads the host's leading words.
    pub(super) fn layout(&self) -> (usize, Option<DeviceArray>) {
        let mut forms = self.forms.lock();
        forms.note_host_words();
        let poly_len = forms.bounds.as_ref().map_or(0, |bounds| bounds.poly_len());
        (poly_len, forms.usable().filter(|_| forms.host.is_none()).cloned())
    }
}

/// What recording and flushing ask of a content. The caller is one of its dependents, unless stated otherwise.
impl Content {
    pub fn hold(self: &Arc<Self>) -> Value {
        self.forms.lock().dependents += 1;
        Value(Arc::clone(self))
    }

    /// For a caller that is no dependent. `None` if the words are gone.
    pub fn hold_if_kept(self: &Arc<Self>) -> Option<Value> {
        let mut forms = self.forms.lock();
        forms.can_supply_words().then(|| forms.operand(self, false).value)
    }

    /// As [`Self::hold_if_kept`], for an operand. `None` also if the words are not within `bounds`.
    pub fn revive(self: &Arc<Self>, bounds: &Arc<Bounds>) -> Option<Operand> {
        let mut forms = self.forms.lock();
        (forms.can_supply_words() && forms.bounds.as_ref() == Some(bounds)).then(|| forms.operand(self, true))
    }

    pub fn recipe(&self) -> Option<Arc<dyn Recipe>> {
        self.forms.lock().pending.clone()
    }

    pub fn snapshot(&self) -> Snapshot {
        let forms = self.forms.lock();
        let (on_host, on_device) = (forms.host.as_ref().map(|words| words.len()), forms.usable().map(DeviceArray::len));
        Snapshot {
            recipe: forms.pending.clone(),
            dependents: forms.dependents,
            doubt: forms.doubt.clone(),
            words_to_upload: on_host.filter(|_| on_device.is_none()).unwrap_or(0),
            words_to_download: on_device.filter(|_| on_host.is_none()).unwrap_or(0),
            missed_uploads: forms.missed_uploads,
        }
    }

    pub fn note_missed_upload(&self) {
        let mut forms = self.forms.lock();
        forms.missed_uploads = forms.missed_uploads.saturating_add(1);
    }

    pub fn witness(&self) -> Witness {
        self.forms.lock().witness
    }

    pub fn learn(&self, more: impl FnOnce(Witness) -> Witness) {
        let mut forms = self.forms.lock();
        forms.witness = more(forms.witness);
    }

    pub fn transform(&self) -> Option<Arc<Self>> {
        self.forms.lock().transform.upgrade()
    }

    pub fn set_transform(&self, transform: &Arc<Self>) {
        self.forms.lock().transform = Arc::downgrade(transform);
    }

    pub fn derived(&self) -> Arc<Holder> {
        Arc::clone(self.forms.lock().derived.get_or_insert_default())
    }

    pub fn derived_on_device(&self) -> Arc<DeviceHolder> {
        Arc::clone(self.forms.lock().derived_on_device.get_or_insert_default())
    }

    pub fn doubt(&self) -> Doubt {
        self.forms.lock().doubt.clone()
    }

    /// A verdict is final, since two flushes may have audited the same value.
    pub fn replace_open_doubt(&self, doubt: Doubt) {
        let mut forms = self.forms.lock();
        if matches!(forms.doubt, Doubt::Open(_)) {
            forms.doubt = doubt;
        }
    }

    /// Computes the words if they are pending.
    pub fn finish(self: &Arc<Self>, is_read: bool) -> Result<()> {
        self.recipe().map_or(Ok(()), |recipe| recipe.finish(self, is_read))
    }

    /// Finishes the content for a use that no audit follows. If it depends on a transparent result, the thread then owes
    /// SEAL's exception.
    pub fn finish_and_report(self: &Arc<Self>, is_read: bool) -> Result<()> {
        self.finish(is_read)?;
        self.doubt().audit().map_or(Ok(()), |audit| audit.settle())?;
        self.doubt().report();
        Ok(())
    }

    /// Keeps a computed form, and lets go of the recipe. Returns false if another thread has been quicker.
    fn store(&self, keep: impl FnOnce(&mut Forms)) -> bool {
        let mut forms = self.forms.lock();
        let recipe = forms.pending.take();
        let is_first = forms.host.is_none() && forms.resident.is_none();
        if is_first {
            keep(&mut forms);
        }
        // Dropping the recipe locks its operands.
        drop(forms);
        is_first && recipe.is_some()
    }

    pub fn store_on_device(self: &Arc<Self>, array: DeviceArray) -> bool {
        self.store(|forms| forms.resident = Some((array, Registration::new(self))))
    }

    pub fn store_on_host(&self, words: OwnWords) -> bool {
        self.store(|forms| {
            forms.host = Some(Shared::new(HostWords::Own(words)));
            forms.note_host_words();
        })
    }

    /// The words and their seed, if only the host has them.
    pub fn words_to_upload(&self, device: &Device) -> Option<(SharedWords, Option<Arc<Seed>>)> {
        let forms = self.forms.lock();
        let is_there = forms.resident.as_ref().is_some_and(|(array, _)| std::ptr::eq(array.device(), device));
        Some((forms.host.as_ref().filter(|_| !is_there)?.clone(), forms.seed.clone()))
    }

    pub fn keep_uploaded(self: &Arc<Self>, array: DeviceArray) {
        self.last_use.note_upload();
        self.forms.lock().resident = Some((array, Registration::new(self)));
    }

    /// The words of a finished content.
    pub fn on_host(&self) -> Result<SharedWords> {
        self.forms.lock().on_host().cloned()
    }

    /// The words of a finished content, which are uploaded unless they are on `device` already.
    pub fn on_device(self: &Arc<Self>, device: &'static Device) -> Result<DeviceArray> {
        let mut forms = self.forms.lock();
        if let Some((array, _)) = forms.resident.as_ref().filter(|(array, _)| std::ptr::eq(array.device(), device)) {
            self.last_use.note();
            return Ok(array.clone());
        }
        let words = forms.on_host()?.clone();
        let upload = || device.upload_if(&words, |_, _| true);
        let array = uploading(&mut forms.is_from_pointer, &words, upload)?.expect("every piece is accepted");
        self.last_use.note_upload();
        forms.resident = Some((array.clone(), Registration::new(self)));
        Ok(array)
    }
}

impl Resident for Content {
    fn last_use(&self) -> &LastUse {
        &self.last_use
    }

    fn try_spill(&self) -> bool {
        self.forms.try_lock().is_some_and(|mut forms| forms.spill().is_ok())
    }

    fn evict_from(&self, device: &Device) -> Result<usize> {
        let mut forms = self.forms.lock();
        let is_evictable = |array: &DeviceArray| std::ptr::eq(array.device(), device) && !array.is_shared();
        if !forms.resident.as_ref().is_some_and(|(array, _)| is_evictable(array)) {
            return Ok(0);
        }
        forms.spill()?;
        Ok(forms.resident.take().map_or(0, |(array, _)| 8 * array.len()))
    }
}
