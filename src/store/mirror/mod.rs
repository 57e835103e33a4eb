//! One array's part in the store, and the steps by which its words move.

mod snapshot;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};

pub use self::snapshot::{held_operand, share_held};
use super::bounds::Bounds;
use super::compact::Compact;
use super::content::{Admission, Content, Demand, Operand, Room, Value};
use super::derived::Holder;
use super::host_cache;
use super::registers::{Pending, Register, Tapes, tapes};
use super::room::{Home, HostWords, Memory};
use super::sync::{AtomicU8, Mutex, MutexGuard, pause};
use crate::backend::client::Seed;
use crate::backend::cpu::{CpuBackend, bulk};
use crate::backend::gpu::{Census, Device, DeviceArray};
use crate::error::Result;
use crate::ir::{Leading, Shadow};
use crate::settings::Pointers;
use crate::stats::{Coherence, STATS, Shortcut};
use crate::system::memory;

// `cpp/include/sealjet/detail/mirror.h` reads these flags, to skip the call where nothing would change.
/// The host's words are out of date. The content has the right ones, or the register leads to them.
const STALE: u8 = 1;
/// The mirror has a content or a register.
const TRACKED: u8 = 2;
/// The program has been given a pointer into the present allocation.
const EXPOSED: u8 = 4;
/// The words give the secret key away, as its own or a CKKS decryption do, so they are never left on a device.
const SECRET: u8 = 8;
/// The words are a ciphertext's, and rest on a rounding by this process. A content that is made for them has lost
/// their shadow.
const ROUNDED: u8 = 16;
/// The array is stale, and the program has been given a pointer into the present allocation before.
const WAS_EXPOSED: u8 = 32;
/// The array is held, and a call has written its result there, which could otherwise have stayed on a device.
const HELD_RESULT: u8 = 64;
/// The array is a dependent of its content, which has the words that it had once. The program may have changed them since.
const SNAPSHOT: u8 = 128;

/// Copying fewer words takes less time than sharing them.
const LEAST_SHARED_WORDS: usize = 1024;
/// Up to so many words, a copy on the host is much quicker than a second download.
const MOST_COPIED_WORDS: usize = 1 << 17;

/// An array of SEAL's, which other threads may be reading too.
pub trait Host {
    fn mirror(&self) -> &Mirror;
    fn len(&self) -> usize;
    /// Whether its pool wipes its memory.
    fn is_wiped(&self) -> bool {
        false
    }
    /// May be called only while the array is not stale.
    fn words(&self) -> &[u64];
    /// The array's present allocation.
    fn memory(&self) -> Box<dyn Memory>;
    /// May be called only while the array is stale and its mirror is locked, so that nothing else looks at the words.
    fn overwrite(&self, write: &mut dyn FnMut(&mut [u64]) -> Result<()>) -> Result<()>;
}

/// An array that no other thread is using.
pub trait HostMut: Host {
    fn capacity(&self) -> usize;
    fn words_mut(&mut self) -> &mut [u64];
    /// Reallocates only to grow past the capacity, and then carries the words over if `keeps_words`.
    fn resize(&mut self, len: usize, keeps_words: bool) -> Result<()>;
    /// May move to another allocation of the same size, without the words.
    fn exchange_memory(&mut self) -> Result<()> {
        Ok(())
    }
}

/// The adapter makes a new one by filling its bytes with zeros.
#[derive(Default)]
#[repr(C)]
pub struct Mirror {
    /// These change only while `links` is locked, but the hooks read them without that lock.
    flags: AtomicU8,
    /// The call that wrote the array has seen to its transparency, so SEAL's check at the end of that call passes.
    /// The adapter clears this as it answers that check.
    is_vouched_for: AtomicBool,
    /// The array's [`Register`], or zero. It is cleared before the register is given up, so whoever reads it under the
    /// lock of the register's tape finds the register in use.
    register: AtomicU32,
    /// The [`Content::id`] of the content, or zero. A tape that has that content needs none of the locks to find it.
    content_id: AtomicUsize,
    links: Mutex<Links>,
}

#[derive(Default)]
struct Links {
    /// A stale array is one of its content's dependents. Any other has the same words in its own memory.
    content: Option<Arc<Content>>,
    /// A stale array's room may still be let to the content that the array had before.
    room: Option<Arc<Room>>,
}

enum Link {
    Untracked,
    /// The array has the content's words too.
    Shares(Arc<Content>),
    DependsOn(Value),
    Snapshot(Value),
    /// The caller is about to give the array a register.
    Recorded,
}

/// A mirror while it is locked.
struct Locked<'a> {
    mirror: &'a Mirror,
    links: MutexGuard<'a, Links>,
}

fn all_tapes() -> &'static dyn Tapes {
    tapes().expect("a register comes from a tape")
}

impl Mirror {
    fn lock(&self) -> Locked<'_> {
        Locked { mirror: self, links: self.links.lock() }
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.load(Ordering::Acquire) & flag != 0
    }

    pub fn is_stale(&self) -> bool {
        self.has(STALE)
    }

    #[cfg(all(test, feature = "seal"))]
    pub fn is_blank(&self) -> bool {
        let is_unlinked = matches!(*self.links.lock(), Links { content: None, room: None });
        is_unlinked && self.register().is_none() && !self.has(u8::MAX) && !self.is_vouched_for.load(Ordering::Relaxed)
    }

    pub fn register(&self) -> Option<Register> {
        NonZeroU32::new(self.register.load(Ordering::Relaxed)).map(Register)
    }

    pub fn content_id(&self) -> usize {
        self.content_id.load(Ordering::Relaxed)
    }

    /// For a target, which no other thread is using: its `register` leads to a new value. If `is_vouched_for`, the call
    /// has seen to that value's transparency.
    pub fn note_result(&self, register: Register, is_vouched_for: bool, is_rounded: bool) {
        self.register.store(register.0.get(), Ordering::Relaxed);
        let rounded = if is_rounded { ROUNDED } else { 0 };
        self.flags.store(self.flags.load(Ordering::Relaxed) & !(SECRET | ROUNDED) | rounded, Ordering::Release);
        self.is_vouched_for.store(is_vouched_for, Ordering::Relaxed);
    }

    pub fn is_tracked(&self) -> bool {
        self.has(TRACKED)
    }

    /// Whether the program holds a pointer, through which it may read or write the host's words at any time.
    pub fn is_held(&self, pointers: Pointers) -> bool {
        pointers == Pointers::Stable && self.has(EXPOSED)
    }

    pub fn is_secret(&self) -> bool {
        self.has(SECRET)
    }

    /// Copies of the array inherit the mark, and the next result that is written to it replaces it.
    pub fn set_secret(&self, is_secret: bool) {
        if self.is_secret() != is_secret {
            self.lock().set(SECRET, is_secret);
        }
    }

    pub fn is_rounded(&self) -> bool {
        self.has(ROUNDED)
    }

    /// For words that no tape has followed: a load's, or those of a call that ran at once. Copies inherit the mark.
    pub fn set_rounded(&self, is_rounded: bool) {
        if is_rounded || self.is_rounded() {
            let locked = self.lock();
            locked.set(ROUNDED, is_rounded);
            locked.lose_shadow_if_rounded();
        }
    }

    /// The array has just been given a new encryption.
    pub fn note_encryption(&self) {
        self.lock().links.content.iter().for_each(|content| content.set_shadow(Shadow::NEW));
    }

    /// The array moves to new memory, which no pointer reaches: neither the program's nor a content's.
    pub fn forget_pointers(&self) {
        let mut locked = self.lock();
        locked.give_up_room();
        if self.has(SNAPSHOT) {
            locked.link(Link::Untracked);
        }
        locked.set(EXPOSED | WAS_EXPOSED | HELD_RESULT, false);
    }

    /// The second of the array's two polynomials has just been expanded from `seed`.
    pub fn note_seed(&self, seed: &Seed) {
        self.lock().links.content.iter().filter(|_| !self.is_stale()).for_each(|content| content.note_seed(seed));
    }

    /// Whether all polynomials after the first are zero, or `None` if the host's words have to tell.
    pub fn is_transparent(&self, poly_len: usize) -> Result<Option<bool>> {
        let mut locked = self.lock();
        if locked.peek().is_some_and(|pending| pending.is_opaque && pending.bounds.poly_len() == poly_len) {
            return Ok(Some(false));
        }
        let value = locked.value(Some(Demand::Check)).filter(|value| value.layout().0 == poly_len);
        value.map(|value| value.is_transparent()).transpose()
    }

    /// Whether the words of a stale plaintext are known not to be all zero. This computes nothing.
    pub fn is_surely_nonzero(&self) -> bool {
        let mut locked = self.lock();
        let on_tape = self.register().and_then(|register| all_tapes().is_surely_nonzero(register));
        let stored = || locked.value(None).is_some_and(|value| value.witness().words.is_first_nonzero());
        let is_known = on_tape.unwrap_or_else(stored);
        STATS.count_shortcut(Shortcut::KnownNonzero, is_known.into());
        is_known
    }

    /// `None` if the host's words have to tell.
    pub fn census(&self) -> Result<Option<Census>> {
        self.lock().value(Some(Demand::Read)).map_or(Ok(None), |value| value.census())
    }

    /// One of the content's holders of derived forms, for an array that is not pending. `None` if its words are secret, or
    /// may change without notice.
    pub fn holder(&self, pointers: Pointers, which: impl FnOnce(&Content) -> Arc<Holder>) -> Option<Arc<Holder>> {
        let is_steady = !self.is_held(pointers) && !self.has(SECRET | SNAPSHOT);
        self.lock().links.content.as_deref().filter(|_| is_steady).map(which)
    }

    pub fn is_on(&self, device: &Device) -> bool {
        self.lock().links.content.as_ref().is_some_and(|content| content.replica_on(device).is_some())
    }

    /// The value of a stale array, if that is within `bounds` and no call on a tape.
    pub fn stored_value(&self, bounds: &Arc<Bounds>) -> Option<Value> {
        let mut locked = self.lock();
        let is_stored = locked.peek().is_none();
        let content = is_stored.then(|| locked.value(None)).flatten()?;
        content.is_within(bounds).then(|| content.hold())
    }

    /// Whether the array's value is a call that is still on a tape.
    pub fn is_pending(&self) -> bool {
        self.is_stale() && self.lock().peek().is_some()
    }

    /// Computes the array's words if they are pending, and returns how many of them only a device has.
    pub fn finish(&self) -> Result<usize> {
        if self.is_stale() { self.lock().finish(Demand::Use) } else { Ok(0) }
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.lock().detach();
    }
}

impl Links {
    fn room(&mut self, array: &dyn Host) -> &Arc<Room> {
        self.room.get_or_insert_with(|| Room::new(array.memory()))
    }

    /// The content of a tracked array that has no register, with a way to lend it the words unless those are stale.
    fn lending<'a>(
        &'a mut self,
        array: &'a dyn Host,
    ) -> (&'a Arc<Content>, Option<impl FnOnce() -> HostWords<Content> + use<'a>>) {
        let (content, room) = (self.content.as_ref().expect("the caller tracks the array first"), &mut self.room);
        let lend = move || room.get_or_insert_with(|| Room::new(array.memory())).lend(content, array.len());
        (content, (!array.mirror().is_stale()).then_some(lend))
    }
}

impl Locked<'_> {
    fn set(&self, flag: u8, value: bool) {
        let flags = self.mirror.flags.load(Ordering::Relaxed);
        self.mirror.flags.store(if value { flags | flag } else { flags & !flag }, Ordering::Release);
    }

    fn take_register(&mut self) -> Option<Register> {
        self.mirror.register().inspect(|_| self.mirror.register.store(0, Ordering::Relaxed))
    }

    /// The caller withdraws or renews the offer of the array's room.
    fn link(&mut self, link: Link) {
        let (flags, content) = match link {
            Link::Untracked => (0, None),
            Link::Shares(content) => (TRACKED, Some(content)),
            Link::DependsOn(value) => (TRACKED | STALE, Some(value.into_hold())),
            Link::Snapshot(value) => (TRACKED | SNAPSHOT, Some(value.into_hold())),
            Link::Recorded => (TRACKED | STALE, None),
        };
        self.take_register().inspect(|&register| all_tapes().release(register));
        // A tape must not find a snapshot by the id alone.
        self.mirror
            .content_id
            .store(content.as_ref().filter(|_| flags & SNAPSHOT == 0).map_or(0, Content::id), Ordering::Relaxed);
        let earlier = std::mem::replace(&mut self.links.content, content);
        drop(earlier.filter(|_| self.mirror.has(STALE | SNAPSHOT)).map(Value::from_hold));
        self.mirror.is_vouched_for.store(false, Ordering::Relaxed);
        self.mirror.flags.store(
            self.mirror.flags.load(Ordering::Relaxed) & !(TRACKED | STALE | SNAPSHOT) | flags,
            Ordering::Release,
        );
    }

    fn peek(&self) -> Option<Pending> {
        self.mirror.register().and_then(|register| all_tapes().peek(register))
    }

    /// The content that a stale array depends on. That takes its value off the tape, as [`Tapes::resolve`] says.
    fn value(&mut self, demand: Option<Demand>) -> Option<&Arc<Content>> {
        if let Some(register) = self.take_register() {
            let content = self.links.content.insert(all_tapes().resolve(register, demand).into_hold());
            self.mirror.content_id.store(content.id(), Ordering::Relaxed);
        }
        self.links.content.as_ref().filter(|_| self.mirror.is_stale())
    }

    /// Comes before anything writes to the array's memory, or frees it.
    fn empty_room(&self) {
        let Some(room) = &self.links.room else { return };
        while let Some(tenant) = room.withdraw() {
            tenant.upgrade().inspect(|tenant| tenant.leave(room));
            // A step on another thread may still be reading the words, or writing its result there.
            room.withdraw().inspect(|_| pause());
        }
    }

    fn give_up_room(&mut self) {
        self.empty_room();
        self.links.room = None;
    }

    fn fetch(&mut self, array: &dyn Host) -> Result<()> {
        self.fetch_for(array, false)
    }

    /// If the array `will_change`, it cannot lend its words to the other arrays that have the same value.
    fn fetch_for(&mut self, array: &dyn Host, will_change: bool) -> Result<()> {
        let Some(content) = self.value(Some(Demand::Read)).cloned() else { return Ok(()) };
        // In this order, since the words that the array has lent are usually no longer needed afterwards.
        content.finish_and_report(Demand::Read)?;
        content.expand()?;
        if !self.links.room.as_ref().is_some_and(|room| room.withdraw().is_some() && content.is_in(room)) {
            self.empty_room();
            array.overwrite(&mut |words| {
                content.read_into(words)?;
                if will_change && words.len() <= MOST_COPIED_WORDS {
                    content.copy_for_others(words);
                }
                Ok(())
            })?;
            if !will_change {
                content.lend_to_others(|| self.links.room(array).lend(&content, array.len()));
            }
        }
        self.set(WAS_EXPOSED, false);
        self.link(Link::Shares(content));
        Ok(())
    }

    /// Computes the array's words if they are pending, and returns how many of them only a device has.
    fn finish(&mut self, demand: Demand) -> Result<usize> {
        let Some(value) = self.value(Some(demand)) else { return Ok(0) };
        value.finish_and_report(demand).map(|()| value.traffic().words_to_download)
    }

    fn detach(&mut self) {
        self.set(WAS_EXPOSED, false);
        self.link(Link::Untracked);
        self.give_up_room();
    }

    fn detach_for_result(&mut self, pointers: Pointers) {
        self.detach();
        self.set(HELD_RESULT, self.mirror.is_held(pointers));
    }

    /// Leaves the array with a content. Returns whether that is a new one.
    fn track(&mut self) -> bool {
        self.value(None);
        let is_new = self.links.content.is_none() || self.mirror.has(SNAPSHOT);
        if is_new {
            self.link(Link::Shares(Arc::default()));
            self.lose_shadow_if_rounded();
        }
        is_new
    }

    fn lose_shadow_if_rounded(&self) {
        self.links
            .content
            .iter()
            .filter(|_| self.mirror.is_rounded())
            .for_each(|content| content.set_shadow(Shadow::LOST));
    }
}

/// Brings the host's words up to date, for reading or writing. `exposes` says that the program gets the pointer.
pub fn access(array: &dyn Host, writes: bool, exposes: bool, pointers: Pointers) -> Result<()> {
    let mut locked = array.mirror().lock();
    let will_change = writes || (exposes && pointers == Pointers::Stable);
    if exposes && array.mirror().has(WAS_EXPOSED) && locked.finish(Demand::Read)? > 0 {
        STATS.keeping_coherent(Coherence::Turns, 8 * array.len(), || locked.fetch_for(array, will_change))?;
    }
    locked.fetch_for(array, will_change)?;
    if will_change {
        locked.detach();
    }
    if exposes {
        locked.set(EXPOSED, true);
    }
    Ok(())
}

/// Brings the host's words up to date for another copy of the library, which may keep them on its own device. The array
/// stays tracked, so that the accessors report the next write.
pub fn lend(array: &dyn Host) -> Result<()> {
    let mut locked = array.mirror().lock();
    locked.fetch(array)?;
    locked.track();
    Ok(())
}

/// The words of an array that is not held, as a value that outlasts any change to the array. `None` unless they are
/// all within `bounds`. If they have to be read for that, they go to `device` on the way.
pub fn operand(array: &dyn Host, bounds: &Arc<Bounds>, device: Option<&'static Device>) -> Result<Option<Operand>> {
    admit(array, bounds, (device, true))
}

fn admit(array: &dyn Host, bounds: &Arc<Bounds>, how: (Option<&'static Device>, bool)) -> Result<Option<Operand>> {
    let mut locked = array.mirror().lock();
    loop {
        let is_new = locked.track();
        let (content, lend) = locked.links.lending(array);
        if is_new && array.mirror().has(EXPOSED) {
            content.note_written_through_pointer();
        }
        match content.admit(bounds, how, || lend.map(|lend| lend()))? {
            Admission::Within(operand) => return Ok(Some(operand)),
            Admission::Unreduced => return Ok(None),
            Admission::OtherBounds => locked.fetch(array)?,
        }
        locked.detach();
    }
}

/// Brings the host's words up to date, and tells whether they are all within `bounds`.
pub fn is_within_on_host(array: &dyn Host, bounds: &Arc<Bounds>, pointers: Pointers) -> Result<bool> {
    if array.mirror().is_stale() {
        array.mirror().lock().fetch(array)?;
    }
    is_within(array, bounds, pointers)
}

/// A plaintext is known to be within its bounds, and no monomial.
pub struct NonMonomial {
    /// If the array is held, the snapshot that it has just been found equal to.
    pub compared: Option<Value>,
}

/// `None` unless the plaintext is known to be a [`NonMonomial`]. `is_monomial` is asked once for each value.
pub fn known_non_monomial(
    array: &dyn Host,
    (bounds, pointers): (&Arc<Bounds>, Pointers),
    is_monomial: impl FnOnce(&[u64]) -> bool,
) -> Option<NonMonomial> {
    let (mirror, locked) = (array.mirror(), array.mirror().lock());
    let content = locked.links.content.clone().filter(|_| mirror.has(SNAPSHOT) || !mirror.is_held(pointers));
    let is_stale = mirror.is_stale();
    let snapshot = content.as_ref().filter(|_| mirror.has(SNAPSHOT)).map(Content::hold);
    drop(locked);
    let look = || (!is_stale).then(|| is_monomial(array.words()));
    let is_current = snapshot.as_ref().is_none_or(|snapshot| snapshot::is_unchanged(array, snapshot));
    (is_current && !content?.is_monomial(bounds, look)?).then_some(NonMonomial { compared: snapshot })
}

/// Whether all words are within `bounds`. They are not fetched if that is known already.
pub fn is_within(array: &dyn Host, bounds: &Arc<Bounds>, pointers: Pointers) -> Result<bool> {
    if array.mirror().is_held(pointers) {
        array.mirror().lock().fetch(array)?;
        return Ok(bounds.hold_all(array.words()));
    }
    let locked = array.mirror().lock();
    let is_known = match &locked.links.content {
        Some(content) => content.is_within(bounds) && !array.mirror().has(SNAPSHOT),
        None => locked.peek().is_some_and(|pending| Arc::ptr_eq(&pending.bounds, bounds)),
    };
    drop(locked);
    Ok(is_known || admit(array, bounds, (None, false))?.is_some())
}

/// The words on `device`, or `None` unless they are all within `bounds`.
pub fn on_device(
    array: &dyn Host,
    bounds: &Arc<Bounds>,
    device: &'static Device,
    pointers: Pointers,
) -> Result<Option<DeviceArray>> {
    if array.mirror().is_held(pointers) {
        array.mirror().lock().fetch(array)?;
        return STATS.keeping_coherent(Coherence::Held, 8 * array.len(), || bounds.upload(device, array.words()));
    }
    let Some(Operand { value, .. }) = admit(array, bounds, (Some(device), false))? else { return Ok(None) };
    value.finish(Demand::Use)?;
    value.on_device(device).map(Some)
}

fn resize(target: &mut dyn HostMut, len: usize, keeps_words: bool) -> Result<()> {
    let moves = len > target.capacity();
    if moves {
        target.mirror().lock().give_up_room();
    }
    target.resize(len, keeps_words)?;
    if moves {
        target.mirror().forget_pointers();
    }
    Ok(())
}

/// Whether a pointer that the program holds would still reach `target` at length `len`.
#[inline]
pub fn stays_held(target: &(impl HostMut + ?Sized), len: usize, pointers: Pointers) -> bool {
    target.mirror().is_held(pointers) && len <= target.capacity()
}

/// Where a stale array's value comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Call,
    Copy,
}

/// Makes a `target` that does not stay held stale, at length `len`. On failure, it is unchanged.
///
/// Returns the offer of its room, and whether that is still let to an earlier value.
fn make_stale(target: &mut dyn HostMut, link: Link, len: usize, origin: Origin) -> Result<(Home<Content>, bool)> {
    resize(target, len, false)?;
    let mut locked = target.mirror().lock();
    locked.link(link);
    if origin == Origin::Call {
        locked.set(WAS_EXPOSED, locked.mirror.has(EXPOSED | WAS_EXPOSED));
    }
    locked.set(EXPOSED | SECRET | ROUNDED, false);
    Ok(locked.links.room(target).offer())
}

/// As [`make_stale`]. The caller goes on to [`Mirror::note_result`].
pub fn await_register(target: &mut dyn HostMut, len: usize, origin: Origin) -> Result<(Home<Content>, bool)> {
    make_stale(target, Link::Recorded, len, origin)
}

/// As [`make_stale`], for a copy of `source`, whose `value` the target comes to share.
pub fn store_copy(target: &mut dyn HostMut, source: &dyn Host, value: Value) -> Result<()> {
    store(target, value, source.len(), Origin::Copy)?;
    if source.mirror().is_rounded() {
        target.mirror().lock().set(ROUNDED, true);
    }
    Ok(())
}

/// As [`make_stale`], with `value` for the target's words.
pub(super) fn store(target: &mut dyn HostMut, value: Value, len: usize, origin: Origin) -> Result<()> {
    let content = Arc::clone(&value);
    make_stale(target, Link::DependsOn(value), len, origin).map(|(home, _)| content.offer_home(home))
}

/// For a `target` that has just been loaded and is not held. Its first polynomial is within `bounds`. Its second is left
/// unwritten, and would be the expansion of the `seed`, which starts with `leading_word`.
pub fn leave_unexpanded(
    target: &mut dyn HostMut,
    bounds: &Arc<Bounds>,
    leading_word: u64,
    seed: (&Seed, Arc<CpuBackend>),
) -> Result<()> {
    target.mirror().lock().detach();
    let (len, leading) = (target.len(), Leading::of([target.words()[0], leading_word]));
    let value = Value::unexpanded((bounds, len), leading, seed);
    let content = Arc::clone(&value);
    let (home, _) = make_stale(target, Link::DependsOn(value), len, Origin::Copy)?;
    content.store_on_host(home.take(&content, len).expect("the array has just emptied its room"));
    Ok(())
}

/// Makes `target`, which is not held, a `compact` entry within `bounds`.
///
/// If its memory `has_been_written`, it gives that back to its pool and takes other. A load of many entries then reads
/// them all through the same pages, and leaves the rest untouched.
pub fn store_compact(
    target: &mut dyn HostMut,
    bounds: &Arc<Bounds>,
    compact: Compact,
    has_been_written: bool,
) -> Result<()> {
    target.mirror().lock().detach();
    if has_been_written {
        target.exchange_memory()?;
    }
    let len = compact.whole_len();
    store(target, Value::compact(bounds, compact), len, Origin::Copy)
}

/// Gives `target` the words of `result`, which are within `bounds`. On failure, `target` is unchanged.
pub fn store_result(
    target: &mut dyn HostMut,
    result: DeviceArray,
    bounds: &Arc<Bounds>,
    pointers: Pointers,
) -> Result<()> {
    let len = result.len();
    if !stays_held(target, len, pointers) {
        return store(target, Value::on_device(bounds, result), len, Origin::Call);
    }
    // The target keeps its memory, so it can be given its old length again.
    let old_len = target.len();
    resize(target, len, true)?;
    target.mirror().lock().detach_for_result(pointers);
    STATS
        .keeping_coherent(Coherence::Held, 8 * len, || result.download_over(target.words_mut()))
        .or_else(|error| resize(target, old_len, true).and(Err(error)))
}

/// Lets `write` give `target` `len` new words on the host, which are known to be within `bounds` if those are given.
///
/// If `write` also `reads` the old words, the caller has brought them up to date, and the slice has room for the longer
/// of the old and the new.
pub fn write_on_host(
    target: &mut dyn HostMut,
    (len, bounds): (usize, Option<&Arc<Bounds>>),
    reads: bool,
    pointers: Pointers,
    write: impl FnOnce(&mut [u64]) -> Result<()>,
) -> Result<()> {
    let room = if reads { len.max(target.len()) } else { len };
    resize(target, room, reads)?;
    target.mirror().lock().detach_for_result(pointers);
    write(target.words_mut())?;
    resize(target, len, true)?;
    if let Some(bounds) = bounds.filter(|_| !target.mirror().is_held(pointers)) {
        target.mirror().lock().link(Link::Shares(Content::of_host_result(bounds, len)));
    }
    Ok(())
}

/// Whether a copy of `source` may share its value, if that is one which a tape has.
#[inline]
pub fn may_share(source: &impl Host, target: &impl HostMut, pointers: Pointers) -> bool {
    let mirror = source.mirror();
    // Near a limit on memory, there might be no room for the words when the source wants them back.
    let is_worthwhile = mirror.is_stale() || (source.len() >= LEAST_SHARED_WORDS && !memory::was_tight());
    is_worthwhile && !mirror.is_secret() && !mirror.is_held(pointers) && !stays_held(target, source.len(), pointers)
}

/// The value of `source` for a copy to share, if [`may_share`] holds and the words need not be copied now.
pub fn share(source: &dyn Host) -> Option<Operand> {
    memory::prepare_rescue(0, 8 * source.len());
    let mut locked = source.mirror().lock();
    locked.track();
    let (content, lend) = locked.links.lending(source);
    content.share(source.len(), lend)
}

/// Copies the words of another array into `target`.
pub fn copy_words(source: &dyn Host, target: &mut dyn HostMut, pointers: Pointers) -> Result<()> {
    let (len, stays_held) = (source.len(), stays_held(target, source.len(), pointers));
    let mut locked = source.mirror().lock();
    if stays_held && locked.finish(Demand::Read)? > 0 {
        STATS.keeping_coherent(Coherence::Held, 8 * len, || locked.fetch(source))?;
    }
    locked.fetch(source)?;
    let content = match (stays_held, source.mirror().is_held(pointers)) {
        // Sharing the content even now lets one upload or range check serve both arrays.
        (false, false) => {
            locked.track();
            locked.links.content.clone()
        }
        (false, true) if source.mirror().has(HELD_RESULT) => {
            let content = Arc::<Content>::default();
            content.note_written_through_pointer();
            content.set_shadow(if source.mirror().is_rounded() { Shadow::LOST } else { Shadow::default() });
            Some(content)
        }
        _ => None,
    };
    drop(locked);

    resize(target, len, false)?;
    target.mirror().lock().detach();
    bulk::copy(target.words_mut(), source.words());
    let mut locked = target.mirror().lock();
    locked.set(SECRET, source.mirror().is_secret());
    locked.set(ROUNDED, source.mirror().is_rounded());
    if let Some(content) = content {
        locked.set(EXPOSED, false);
        locked.link(Link::Shares(content));
    }
    Ok(())
}
