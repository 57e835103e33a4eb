//! One sequence of words, which never changes, with its replica in each memory that has one.

use std::ops::Deref;
use std::sync::{Arc, Weak};

use smallvec::SmallVec;

use super::bounds::Bounds;
use super::budget::{self, Charge};
use super::derived::Holder;
use super::doubt::Doubt;
use super::own_words::{OwnWords, trim_idle};
use super::registers::tapes;
use super::registry::{LastUse, Registration, Resident};
use super::room;
use super::sync::{Mutex, Shared, global};
use crate::backend::client::Seed;
use crate::backend::cpu::bulk;
use crate::backend::gpu::{Census, Device, DeviceArray};
use crate::error::{Error, Result};
use crate::ir::{Leading, Shadow, Witness};
use crate::stats::STATS;
use crate::system::memory;

type Home = room::Home<Content>;
type HostWords = room::HostWords<Content>;
pub(super) type Room = room::Room<Content>;

/// Keeps a lease from ending, so it is held only while a step reads the words.
type SharedWords = Shared<HostWords>;

// The contents that have been offered a home, but keep their words in memory of their own.
global!(AWAY: Mutex<Vec<Weak<Content>>> = Mutex::new(Vec::new()));

/// Why a content's words are needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// A step takes them as an operand, wherever that runs.
    Use,
    /// The host is waiting for the leading word of each polynomial.
    Check,
    /// The host is waiting for all of them.
    Read,
}

/// The program that has claimed a content which is in flight.
pub trait Producer: Send + Sync {
    /// Stores the words in `content`, or waits for the thread that is doing so.
    fn finish(self: Arc<Self>, content: &Arc<Content>, demand: Demand) -> Result<()>;
}

#[derive(Default)]
pub struct Content {
    state: Mutex<State>,
    last_use: LastUse,
}

/// A dependent is a stale array, a tape or a program that relies on the content for its words. While there is one, the
/// content has a producer or a replica.
#[derive(Default)]
struct State {
    /// Every word is known to be below its modulus in these. They give the layout too, and so are never replaced.
    bounds: Option<Arc<Bounds>>,
    producer: Option<Arc<dyn Producer>>,
    /// Eviction and `fork` save the words here too.
    host: Option<SharedWords>,
    devices: SmallVec<[(DeviceArray, Registration); 1]>,
    /// Some of these offers may have been withdrawn.
    homes: SmallVec<[Home; 1]>,
    /// For a constant in NTT form, the word throughout each limb.
    residues: Option<Arc<[u64]>>,
    /// The public seed whose expansion is the second of two polynomials.
    seed: Option<Arc<Seed>>,
    /// The content that is this one in NTT form, while something needs it.
    transform: Weak<Content>,
    /// By the id of their device, or zero for the host.
    derived: Vec<(usize, Arc<Holder>)>,
    witness: Witness,
    census: Option<Census>,
    doubt: Doubt,
    footprint: Footprint,
    dependents: u32,
    was_operand: bool,
    is_listed_as_away: bool,
    /// The size of the allocation that was refused when leased words had to be copied, which has lost them.
    refused_bytes: Option<usize>,
    /// The program has written the words through a pointer, so their first upload counts as coherence traffic.
    is_from_pointer: bool,
    /// How often a program has used the words on the CPU for no other reason than that they were there.
    missed_uploads: u8,
}

/// The memory that stock SEAL needs for a value. It adds to the budget.
struct Footprint(Charge);

/// A dependent's hold on a content. It is `None` only once a mirror has taken the hold over.
pub struct Value(Option<Arc<Content>>);

/// A value as a call that is being recorded sees it.
pub struct Operand {
    pub value: Value,
    pub witness: Witness,
    /// The address of the value's bounds.
    pub bounds: usize,
    pub residues: Option<Arc<[u64]>>,
    /// The value may be in flight, or in doubt.
    pub is_unsettled: bool,
    /// The value's words take memory, and no recorded call has kept them alive before.
    pub is_fresh: bool,
}

/// What would have to cross the bus for a content to be used.
#[derive(Default)]
pub struct Traffic {
    /// The words that are only on the host, and those that are only on a device.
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

impl Default for Footprint {
    fn default() -> Self {
        Self::of(0)
    }
}

impl Footprint {
    fn of(len: usize) -> Self {
        Self(budget::VALUES.charge(8 * len))
    }
}

impl Drop for Footprint {
    fn drop(&mut self) {
        if self.0.bytes() > 0 {
            self.0.set(0);
            trim_idle();
        }
    }
}

/// Pushes onto a list whose entries lapse, and drops the lapsed ones whenever it would otherwise have to grow.
macro_rules! push_pruning {
    ($list:expr, $entry:expr, $is_live:expr) => {
        if $list.len() == $list.capacity() {
            $list.retain($is_live);
            let live = $list.len();
            $list.reserve(live);
        }
        $list.push($entry);
    };
}

impl State {
    fn is_within(&self, bounds: &Arc<Bounds>) -> bool {
        self.bounds.as_ref().is_some_and(|known| Arc::ptr_eq(known, bounds))
    }

    fn replica_on(&self, device: &Device) -> Option<&DeviceArray> {
        self.devices.iter().map(|(array, _)| array).find(|array| std::ptr::eq(array.device(), device))
    }

    fn usable(&self) -> Option<&DeviceArray> {
        self.devices.iter().map(|(array, _)| array).find(|array| array.device().is_usable())
    }

    /// A device that has been given up may still be read.
    fn readable(&self) -> Option<&DeviceArray> {
        self.usable().or(self.devices.first().map(|(array, _)| array))
    }

    fn keep_on_device(&mut self, content: &Arc<Content>, array: DeviceArray) {
        self.devices.retain(|(other, _)| !std::ptr::eq(other.device(), array.device()));
        self.devices.push((array, Registration::new(content)));
    }

    /// The newest offer comes first, since its array is the likeliest to outlast the others.
    fn free_home(&self, content: &Arc<Content>, len: usize) -> Option<HostWords> {
        self.homes.iter().rev().find_map(|home| home.take(content, len))
    }

    fn place(&self, content: &Arc<Content>, len: usize) -> Result<HostWords> {
        self.free_home(content, len).map_or_else(|| OwnWords::take(len).map(HostWords::Own), Ok)
    }

    fn keep_on_host(&mut self, content: &Arc<Content>, words: HostWords) {
        self.host = Some(Shared::new(words));
        self.list_if_away(content);
    }

    fn keep_copy(&mut self, content: &Arc<Content>, mut place: HostWords, words: &[u64]) {
        bulk::copy(&mut place, words);
        self.keep_on_host(content, place);
    }

    fn has_own_words(&self) -> bool {
        matches!(self.host.as_deref(), Some(HostWords::Own(_)))
    }

    fn list_if_away(&mut self, content: &Arc<Content>) {
        if self.has_own_words() && !self.homes.is_empty() && !std::mem::replace(&mut self.is_listed_as_away, true) {
            let mut away = AWAY.lock();
            push_pruning!(away, Arc::downgrade(content), |content| content.strong_count() > 0);
        }
    }

    /// Returns false if no home is free.
    fn move_to_free_home(&mut self, content: &Arc<Content>) -> bool {
        let Some(words) = self.host.clone() else { return true };
        self.free_home(content, words.len()).map(|home| self.keep_copy(content, home, &words)).is_some()
    }

    fn on_host(&mut self, content: &Arc<Content>) -> Result<&SharedWords> {
        if let (None, Some(array)) = (&self.host, self.readable()) {
            let mut words = self.place(content, array.len())?;
            array.download(&mut words)?;
            self.keep_on_host(content, words);
        }
        self.host.as_ref().ok_or_else(|| match self.refused_bytes {
            Some(bytes) => Error::OutOfHostMemory { bytes },
            None => Error::Internal("a value has lost its words".into()),
        })
    }

    fn spill(&mut self, content: &Arc<Content>) -> Result<()> {
        if !self.devices.is_empty() && self.dependents > 0 { self.on_host(content).map(drop) } else { Ok(()) }
    }

    fn is_in(&self, room: &Arc<Room>) -> bool {
        self.host.as_ref().is_some_and(|words| words.are_in(room))
    }

    /// Whether a dependent would be left without words if the host had none.
    fn needs_host(&self) -> bool {
        self.dependents > 0 && self.usable().is_none()
    }

    /// Ends the lease of `room` if that takes no memory. Returns whether the content has no such lease now.
    fn leave_for_free(&mut self, content: &Arc<Content>, room: &Arc<Room>) -> bool {
        if self.is_in(room) && !self.needs_host() {
            self.host = None;
        }
        !self.is_in(room) || self.move_to_free_home(content)
    }

    fn note_host_words(&mut self) {
        if let (Some(words), Some(bounds), false) = (&self.host, &self.bounds, self.witness.words.is_known()) {
            let leading = Leading::places(words.len(), bounds.poly_len()).map(|place| words[place]);
            self.witness = self.witness.with_words(Leading::of(leading));
            if let Some(last) = words.len().checked_sub(bounds.poly_len()).filter(|&last| last > 0) {
                self.witness.shadow.distrust_if_tiny(words[last], bounds.first_prime);
            }
        }
    }

    fn operand(&mut self, content: &Arc<Content>, is_recorded: bool) -> Operand {
        self.dependents += 1;
        self.witness.shadow.number_input();
        Operand {
            value: Value(Some(Arc::clone(content))),
            witness: self.witness,
            bounds: self.bounds.as_ref().map_or(0, |bounds| Arc::as_ptr(bounds).addr()),
            residues: self.residues.clone(),
            is_unsettled: self.producer.is_some() || self.doubt.is_inherited(),
            is_fresh: is_recorded && self.producer.is_none() && !std::mem::replace(&mut self.was_operand, true),
        }
    }
}

fn uploading<T>(is_from_pointer: &mut bool, words: &[u64], upload: impl FnOnce() -> T) -> T {
    if std::mem::take(is_from_pointer) { STATS.keeping_coherent(size_of_val(words), upload) } else { upload() }
}

/// Moves words from memory of sealjet's own to their arrays, wherever those have room for them now.
pub fn send_home() {
    let away = std::mem::take(&mut *AWAY.lock());
    for content in away.iter().filter_map(Weak::upgrade) {
        // An array's room may still have its earlier value, for a copy of it that has a room of its own.
        let occupied = content.state.lock().homes.iter().rev().find_map(|home| Some((home.occupant()?, home.clone())));
        if let Some((tenant, home)) = occupied
            && let Some(tenant) = tenant.upgrade()
        {
            // An array withdraws its offer before it relies on finding a content's words in its room.
            let mut state = tenant.state.lock();
            if home.is_on_offer() {
                state.leave_for_free(&tenant, home.room());
            }
        }
        let mut state = content.state.lock();
        state.is_listed_as_away = false;
        if state.has_own_words() && !state.move_to_free_home(&content) {
            state.homes.retain(|home| home.is_on_offer());
            state.list_if_away(&content);
        }
    }
}

impl Value {
    fn new(state: State) -> Self {
        Self(Some(Content::new(State { dependents: 1, ..state })))
    }

    /// A value whose words are about to be stored, and that no array will have.
    pub fn temporary(bounds: &Arc<Bounds>) -> Self {
        Self::new(State { bounds: Some(Arc::clone(bounds)), ..State::default() })
    }

    pub(super) fn on_device(bounds: &Arc<Bounds>, array: DeviceArray) -> Self {
        let footprint = Footprint::of(array.len());
        let value = Self::new(State { bounds: Some(Arc::clone(bounds)), footprint, ..State::default() });
        value.store_on_device(array);
        value
    }

    /// A value of `len` words that `producer` is going to store.
    pub fn in_flight(producer: Arc<dyn Producer>, (bounds, len): (&Arc<Bounds>, usize), witness: Witness) -> Self {
        let (bounds, producer, footprint) = (Some(Arc::clone(bounds)), Some(producer), Footprint::of(len));
        Self::new(State { bounds, producer, witness, footprint, ..State::default() })
    }

    /// The content, which goes on counting this hold until [`Self::from_hold`] is given it.
    pub(super) fn into_hold(mut self) -> Arc<Content> {
        self.0.take().expect("a value has its content")
    }

    pub(super) fn from_hold(content: Arc<Content>) -> Self {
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
    }
}

/// What a mirror asks of its content.
impl Content {
    fn new(state: State) -> Arc<Self> {
        Arc::new(Self { state: Mutex::new(state), last_use: LastUse::default() })
    }

    pub(super) fn of_host_result(bounds: &Arc<Bounds>, len: usize) -> Arc<Self> {
        Self::new(State { bounds: Some(Arc::clone(bounds)), footprint: Footprint::of(len), ..State::default() })
    }

    /// Checks the words against `bounds`, unless that has been done. With a `device`, they are uploaded on the way.
    ///
    /// `borrow` gives the words of the array that asks, unless it is stale. Unless the call `is_recorded`, they may be
    /// secret, so none of them is noted.
    pub(super) fn admit(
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

    pub(super) fn is_within(&self, bounds: &Arc<Bounds>) -> bool {
        self.state.lock().is_within(bounds)
    }

    /// A hold for a new copy of an array of `len` words, if the words need not be copied now. `borrow` is `None` if the
    /// array is stale.
    ///
    /// Host words are shared only if they are a ciphertext's or have been an operand, so never a secret key's.
    pub(super) fn share(self: &Arc<Self>, len: usize, borrow: Option<impl FnOnce() -> HostWords>) -> Option<Operand> {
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

    pub(super) fn note_written_through_pointer(&self) {
        self.state.lock().is_from_pointer = true;
    }

    pub(super) fn set_shadow(&self, shadow: Shadow) {
        self.state.lock().witness.shadow = shadow;
    }

    pub(super) fn note_seed(&self, seed: &Seed) {
        let mut state = self.state.lock();
        (state.seed, state.witness.shadow) = (Some(Arc::new(seed.clone())), Shadow::NEW);
    }

    pub(super) fn is_in(&self, room: &Arc<Room>) -> bool {
        self.state.lock().is_in(room)
    }

    /// Lets a lease of one dependent's `words`, which it has just downloaded, serve the others.
    pub(super) fn lend_to_others(&self, words: impl FnOnce() -> HostWords) {
        let mut state = self.state.lock();
        if state.dependents > 1 && state.host.is_none() {
            state.host = Some(Shared::new(words()));
        }
    }

    /// The same with a copy, if the budget has room for one.
    pub(super) fn copy_for_others(self: &Arc<Self>, words: &[u64]) {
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
    pub(super) fn leave(self: &Arc<Self>, room: &Arc<Room>) {
        let mut state = self.state.lock();
        if state.leave_for_free(self, room) {
            return;
        }
        let len = state.host.as_ref().map_or(0, |words| words.len());
        drop(state);
        tapes().inspect(|tapes| tapes.run_rather_than_copy(self.id(), len));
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
    pub(super) fn read_into(self: &Arc<Self>, words: &mut [u64]) -> Result<()> {
        let mut state = self.state.lock();
        match (&state.host, state.readable()) {
            (None, Some(array)) => array.download(words),
            _ => state.on_host(self).map(|own| bulk::copy(words, own)),
        }
    }

    /// The census that has been taken before, or else the one that `take` gives.
    pub(super) fn census_or(&self, take: impl FnOnce() -> Result<Option<Census>>) -> Result<Option<Census>> {
        let known = self.state.lock().census;
        known.map_or_else(|| take().inspect(|&census| self.state.lock().census = census), |census| Ok(Some(census)))
    }

    /// The length of a polynomial, with a device's replica if the host has none. It reads the host's leading words.
    pub(super) fn layout(&self) -> (usize, Option<DeviceArray>) {
        let mut state = self.state.lock();
        state.note_host_words();
        let poly_len = state.bounds.as_ref().map_or(0, |bounds| bounds.poly_len());
        (poly_len, state.usable().filter(|_| state.host.is_none()).cloned())
    }
}

/// What tapes and programs ask of a content. The caller is one of its dependents, unless stated otherwise.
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
            words_to_upload: on_host.filter(|_| on_device.is_none()).unwrap_or(0),
            words_to_download: on_device.filter(|_| on_host.is_none()).unwrap_or(0),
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

    pub fn transform(&self) -> Option<Arc<Self>> {
        self.state.lock().transform.upgrade()
    }

    pub fn set_transform(&self, transform: &Arc<Self>) {
        self.state.lock().transform = Arc::downgrade(transform);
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

    /// The caller need not be a dependent.
    pub fn replica_on(&self, device: &Device) -> Option<DeviceArray> {
        self.state.lock().replica_on(device).cloned()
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

    /// The words and their seed, if the host has them and `device` has not.
    pub fn words_to_upload(&self, device: &Device) -> Option<(SharedWords, Option<Arc<Seed>>)> {
        let state = self.state.lock();
        Some((state.host.as_ref().filter(|_| state.replica_on(device).is_none())?.clone(), state.seed.clone()))
    }

    pub fn keep_uploaded(self: &Arc<Self>, array: DeviceArray) {
        self.last_use.note_upload();
        self.state.lock().keep_on_device(self, array);
    }

    /// The words, if the host has them.
    pub fn host_words(&self) -> Option<SharedWords> {
        self.state.lock().host.clone()
    }

    /// The words of a finished content.
    pub fn on_host(self: &Arc<Self>) -> Result<SharedWords> {
        self.state.lock().on_host(self).cloned()
    }

    /// The words of a finished content, which are uploaded unless they are on `device` already.
    pub fn on_device(self: &Arc<Self>, device: &'static Device) -> Result<DeviceArray> {
        let mut state = self.state.lock();
        if let Some(array) = state.replica_on(device) {
            self.last_use.note();
            return Ok(array.clone());
        }
        let words = state.on_host(self)?.clone();
        let upload = || device.upload_if(&words, |_, _| true);
        let array = uploading(&mut state.is_from_pointer, &words, upload)?.expect("every piece is accepted");
        self.last_use.note_upload();
        state.keep_on_device(self, array.clone());
        Ok(array)
    }
}

impl Resident for Content {
    fn last_use(&self) -> &LastUse {
        &self.last_use
    }

    fn try_spill(self: Arc<Self>) -> bool {
        self.state.try_lock().is_some_and(|mut state| state.spill(&self).is_ok())
    }

    fn evict_from(self: Arc<Self>, device: &Device) -> Result<usize> {
        let mut state = self.state.lock();
        let Some(len) = state.replica_on(device).filter(|array| !array.is_shared()).map(DeviceArray::len) else {
            return Ok(0);
        };
        state.spill(&self)?;
        state.devices.retain(|(array, _)| !std::ptr::eq(array.device(), device));
        Ok(8 * len)
    }
}
