//! One sequence of words, which never changes, with its replica in each memory that has one.

mod for_mirrors;
mod for_programs;
mod seed;
mod transform;
mod value;

use std::ops::{Deref, Range};
use std::sync::{Arc, Weak};

use smallvec::SmallVec;

pub use self::seed::Upload;
use super::bounds::Bounds;
use super::budget::{self, Charge};
use super::compact::Compact;
use super::derived::Holder;
use super::doubt::Doubt;
use super::own_words::{OwnWords, trim_idle};
use super::registers::tapes;
use super::registry::{LastUse, Registration, Resident};
use super::room;
use super::sync::{Mutex, Shared, global};
use crate::backend::client::Seed;
use crate::backend::cpu::{CpuBackend, bulk};
use crate::backend::gpu::{Census, Device, DeviceArray};
use crate::error::{Error, Result};
use crate::ir::{Leading, Shadow, Witness};
use crate::stats::{Coherence, STATS};
use crate::system::memory;
use crate::system::written_pages::Watch;

type Home = room::Home<Content>;
type HostWords = room::HostWords<Content>;
pub(super) type Room = room::Room<Content>;

/// Keeps a lease from ending, so it is held only while a step reads the words.
pub type SharedWords = Shared<HostWords>;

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
/// content has a producer, a replica or a compact form.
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
    /// While this is there, the host's words lack that polynomial.
    expander: Option<Arc<CpuBackend>>,
    /// For a key's entry, this stands in for the host's words until they are needed whole.
    compact: Option<Arc<Compact>>,
    /// The host cache's part in an entry that a key switch has unpacked whole.
    _unpacked: Option<Box<Charge>>,
    transform: transform::Link,
    /// For a plaintext modulo t, once that has been asked.
    is_monomial: Option<bool>,
    /// By the id of their device, or zero for the host.
    derived: Vec<(usize, Arc<Holder>)>,
    extension: Option<Arc<Holder>>,
    witness: Witness,
    census: Option<Census>,
    doubt: Doubt,
    footprint: Footprint,
    cached: Option<Box<Cached>>,
    dependents: u32,
    was_operand: bool,
    is_listed_as_away: bool,
    /// The size of the allocation that was refused when leased words had to be copied, which has lost them.
    refused_bytes: Option<usize>,
    /// The program has written the words through a pointer, so their first upload counts as coherence traffic.
    is_from_pointer: bool,
    /// How often a program has used the words on the CPU, or on another device than its own, for no other reason than
    /// that they were there.
    missed_uploads: u8,
}

/// What a snapshot has if its array keeps it. Its words are then outside the budget.
struct Cached {
    _part_of_host_cache: Charge,
    watch: Watch,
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

/// Where a finished content's words are.
#[derive(Clone, Copy)]
pub struct Whereabouts {
    pub words: usize,
    /// A bit for each of the devices that were asked about.
    pub holders: u32,
    pub is_on_host: bool,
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

use push_pruning;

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

    /// From the first device that can supply the words, since one may have failed unnoticed. There is a replica.
    fn download(&self, words: &mut [u64]) -> Result<()> {
        let first = self.readable().expect("the caller has found a replica");
        let mut others = self.devices.iter().filter(|(other, _)| other.device() != first.device());
        first
            .download(words)
            .or_else(|error| others.any(|(other, _)| other.download(words).is_ok()).then_some(()).ok_or(error))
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
        let written = if self.expander.is_some() { words.len() / 2 } else { words.len() };
        bulk::copy(&mut place[..written], &words[..written]);
        self.keep_on_host(content, place);
    }

    fn has_own_words(&self) -> bool {
        matches!(self.host.as_deref(), Some(HostWords::Own(_)))
    }

    fn list_if_away(&mut self, content: &Arc<Content>) {
        if self.has_own_words()
            && self.cached.is_none()
            && !self.homes.is_empty()
            && !std::mem::replace(&mut self.is_listed_as_away, true)
        {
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
        self.unpack(content)?;
        if let (None, Some(array)) = (&self.host, self.readable()) {
            let mut words = self.place(content, array.len())?;
            self.download(&mut words)?;
            self.keep_on_host(content, words);
            self.expander = None;
        }
        self.expand(content)?;
        self.host.as_ref().ok_or_else(|| match self.refused_bytes {
            Some(bytes) => Error::OutOfHostMemory { bytes },
            None => Error::Internal("a value has lost its words".into()),
        })
    }

    fn spill(&mut self, content: &Arc<Content>) -> Result<()> {
        if !self.devices.is_empty() && self.dependents > 0 && self.host.is_none() && self.compact.is_none() {
            self.on_host(content).map(drop)
        } else {
            Ok(())
        }
    }

    fn is_in(&self, room: &Arc<Room>) -> bool {
        self.host.as_ref().is_some_and(|words| words.are_in(room))
    }

    /// Whether a dependent would be left without words if the host had none.
    fn needs_host(&self) -> bool {
        self.dependents > 0 && self.usable().is_none() && self.compact.is_none()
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
            self.witness = witness_with(self.witness, bounds, words);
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

/// Of the `words`, this reads only the parts that [`witnessed_parts`] lists.
fn witness_with(known: Witness, bounds: &Bounds, words: &[u64]) -> Witness {
    let leading = Leading::places(words.len(), bounds.poly_len()).map(|place| words[place]);
    let mut witness = known.with_words(Leading::of(leading));
    if let Some(limb) = first_limb_of_last(bounds, words.len()) {
        witness.shadow.distrust_if_tiny(&words[limb], bounds.first_prime);
    }
    witness
}

pub(super) fn witnessed_parts(bounds: &Bounds, len: usize) -> impl Iterator<Item = Range<usize>> {
    Leading::places(len, bounds.poly_len()).map(|place| place..place + 1).chain(first_limb_of_last(bounds, len))
}

/// Of the last polynomial, if there are several.
fn first_limb_of_last(bounds: &Bounds, len: usize) -> Option<Range<usize>> {
    len.checked_sub(bounds.poly_len()).filter(|&last| last > 0).map(|last| last..last + bounds.run)
}

fn uploading<T>(is_from_pointer: &mut bool, words: &[u64], upload: impl FnOnce() -> T) -> T {
    if std::mem::take(is_from_pointer) {
        STATS.keeping_coherent(Coherence::Turns, size_of_val(words), upload)
    } else {
        upload()
    }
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
        if !state.devices.iter().any(|(other, _)| other.device() != device && other.device().is_usable()) {
            state.spill(&self)?;
        }
        state.devices.retain(|(array, _)| !std::ptr::eq(array.device(), device));
        Ok(8 * len)
    }
}
