//! One array's part in residency, and the steps by which its words move.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use super::bounds::Bounds;
use super::content::{Admission, Content, Operand, Value};
use super::derived::Holder;
use super::host_words::{Home, HostWords, Loan, OwnWords};
use super::sync::{AtomicU8, Mutex, MutexGuard, follow_owners};
use crate::backend::client::Seed;
use crate::backend::cpu::bulk;
use crate::backend::gpu::{Census, Device, DeviceArray};
use crate::error::Result;
use crate::settings::Pointers;
use crate::stats::{STATS, Shortcut};
use crate::system::memory;

// `cpp/include/sealjet/detail/mirror.h` reads these flags, to skip the call where nothing would change.
/// The host's words are out of date; the content has the right ones.
const STALE: u8 = 1;
/// The mirror has a content.
const TRACKED: u8 = 2;
/// The program has been given a pointer into the present allocation.
const EXPOSED: u8 = 4;
/// The words give the secret key away, as its own or a CKKS decryption do, so they are never left on a device.
const SECRET: u8 = 8;
/// The array is stale, and has offered its memory to its content as a home.
const HOME: u8 = 16;
/// The array is stale, and the program has been given a pointer into the present allocation before.
const WAS_EXPOSED: u8 = 32;
/// The array is held, and a call has written its result there, which could otherwise have stayed on a device.
const HELD_RESULT: u8 = 64;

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
    /// As `words`, for as long as the mirror leaves them with a content.
    fn loan(&self) -> Box<dyn Loan>;
    /// May be called only while the array is stale and its mirror is locked, so that nothing else looks at the words.
    fn overwrite(&self, write: &mut dyn FnMut(&mut [u64]) -> Result<()>) -> Result<()>;
}

/// An array that no other thread is using.
pub trait HostMut: Host {
    /// The memory of an array that is about to be stale, for as long as the mirror leaves it with a content.
    fn home(&self) -> Option<Box<dyn Home>>;
    fn capacity(&self) -> usize;
    fn words_mut(&mut self) -> &mut [u64];
    /// Reallocates only to grow past the capacity, and then carries the words over if `keeps_words`.
    fn resize(&mut self, len: usize, keeps_words: bool) -> Result<()>;
}

/// The adapter makes a new one by filling its bytes with zeros.
#[derive(Default)]
#[repr(C)]
pub struct Mirror {
    /// These change only while `links` is locked, but the hooks read them without that lock.
    flags: AtomicU8,
    /// The call that wrote the array has seen to its transparency, so SEAL's check at the end of that call passes.
    is_vouched_for: AtomicBool,
    links: Mutex<Links>,
}

#[derive(Default)]
struct Links {
    link: Link,
    /// The content that reads the array's memory. A stale array may go on lending the words that it had before.
    borrower: Option<Weak<Content>>,
}

#[derive(Default)]
#[repr(usize)]
enum Link {
    #[default]
    Untracked,
    /// The array has the content's words too.
    Shares(Arc<Content>),
    DependsOn(Value),
}

/// A mirror while it is locked.
struct Locked<'a> {
    mirror: &'a Mirror,
    links: MutexGuard<'a, Links>,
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
        let is_unlinked = matches!(*self.links.lock(), Links { link: Link::Untracked, borrower: None });
        is_unlinked && !self.has(u8::MAX) && !self.take_voucher()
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

    /// The array moves to new memory, which no pointer reaches: neither the program's nor a content's.
    pub fn forget_pointers(&self) {
        let mut locked = self.lock();
        locked.take_back_loan();
        locked.set(EXPOSED | WAS_EXPOSED | HELD_RESULT, false);
    }

    /// The second of the array's two polynomials has just been expanded from `seed`.
    pub fn note_seed(&self, seed: &Seed) {
        if let Link::Shares(content) = &self.lock().links.link {
            content.note_seed(seed);
        }
    }

    /// Returns true once after [`store`] was told so. It takes no lock.
    pub fn take_voucher(&self) -> bool {
        let is_vouched_for = self.is_vouched_for.load(Ordering::Relaxed);
        if is_vouched_for {
            self.is_vouched_for.store(false, Ordering::Relaxed);
        }
        is_vouched_for
    }

    /// Whether all polynomials after the first are zero, or `None` if the host's words have to tell.
    pub fn is_transparent(&self, poly_len: usize) -> Result<Option<bool>> {
        match &self.lock().links.link {
            Link::DependsOn(value) if value.layout().0 == poly_len => value.is_transparent().map(Some),
            _ => Ok(None),
        }
    }

    /// `None` if the host's words have to tell.
    pub fn census(&self) -> Result<Option<Census>> {
        match &self.lock().links.link {
            Link::DependsOn(value) => value.census(),
            _ => Ok(None),
        }
    }

    /// `None` if the words are secret, or may change without notice.
    pub fn derived(&self, pointers: Pointers) -> Option<Arc<Holder>> {
        match &self.lock().links.link {
            _ if self.is_secret() || self.is_held(pointers) => None,
            Link::Untracked => None,
            Link::Shares(content) => Some(content.derived()),
            Link::DependsOn(value) => Some(value.derived()),
        }
    }

    pub fn is_pending(&self) -> bool {
        self.is_stale() && matches!(&self.lock().links.link, Link::DependsOn(value) if value.recipe().is_some())
    }

    /// Computes the array's words if they are pending, and returns how many of them only a device has.
    pub fn finish(&self) -> Result<usize> {
        self.lock().finish(false)
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.lock().detach();
    }
}

impl Links {
    /// The content, with a way to lend it the array's words unless those are stale.
    fn content<'a>(
        &'a mut self,
        array: &'a dyn Host,
    ) -> (&'a Arc<Content>, impl FnOnce() -> Option<Box<dyn Loan>> + use<'a>) {
        let (content, is_stale) = match &self.link {
            Link::Untracked => unreachable!("the caller tracks the array first"),
            Link::Shares(content) => (content, false),
            Link::DependsOn(value) => (&**value, true),
        };
        let borrower = &mut self.borrower;
        (content, move || (!is_stale).then(|| array.loan()).inspect(|_| *borrower = Some(Arc::downgrade(content))))
    }
}

impl Locked<'_> {
    fn set(&self, flag: u8, value: bool) {
        let flags = self.mirror.flags.load(Ordering::Relaxed);
        self.mirror.flags.store(if value { flags | flag } else { flags & !flag }, Ordering::Release);
    }

    fn link(&mut self, link: Link) {
        self.withdraw_home();
        let flags = match link {
            Link::Untracked => 0,
            Link::Shares(_) => TRACKED,
            Link::DependsOn(_) => TRACKED | STALE,
        };
        self.links.link = link;
        self.mirror.is_vouched_for.store(false, Ordering::Relaxed);
        self.mirror
            .flags
            .store(self.mirror.flags.load(Ordering::Relaxed) & !(TRACKED | STALE) | flags, Ordering::Release);
    }

    /// Returns whether the content has saved its words in the array's memory, which is then lent to it as usual.
    fn withdraw_home(&mut self) -> bool {
        let (Link::DependsOn(value), true) = (&self.links.link, self.mirror.has(HOME)) else { return false };
        self.set(HOME, false);
        let is_taken = value.withdraw_home();
        if is_taken {
            self.links.borrower = Some(Arc::downgrade(value));
        }
        is_taken
    }

    /// Comes before anything writes to the array's memory, or frees it.
    fn take_back_loan(&mut self) {
        self.withdraw_home();
        match self.links.borrower.take().map(|borrower| borrower.upgrade()) {
            Some(Some(borrower)) => borrower.return_loan(),
            Some(None) => follow_owners(),
            None => {}
        }
    }

    fn fetch(&mut self, array: &dyn Host) -> Result<()> {
        self.fetch_for(array, false)
    }

    /// If the array `will_change`, it cannot lend its words to the other arrays that have the same value.
    fn fetch_for(&mut self, array: &dyn Host, will_change: bool) -> Result<()> {
        let Link::DependsOn(value) = &self.links.link else { return Ok(()) };
        let content = Arc::clone(value);
        // In this order, since the words that the array has lent are usually no longer needed afterwards.
        content.finish_and_report(true)?;
        if !self.withdraw_home() {
            self.take_back_loan();
            array.overwrite(&mut |words| {
                content.read_into(words)?;
                if will_change && words.len() <= MOST_COPIED_WORDS {
                    content.keep_for_others(|| OwnWords::copy_of(words).ok().map(HostWords::Own));
                }
                Ok(())
            })?;
            if !will_change {
                content.keep_for_others(|| {
                    self.links.borrower = Some(Arc::downgrade(&content));
                    Some(HostWords::Borrowed(array.loan()))
                });
            }
        }
        self.set(WAS_EXPOSED, false);
        self.link(Link::Shares(content));
        Ok(())
    }

    /// Computes the array's words if they are pending, and returns how many of them only a device has.
    fn finish(&self, is_read: bool) -> Result<usize> {
        let Link::DependsOn(value) = &self.links.link else { return Ok(0) };
        value.finish_and_report(is_read).map(|()| value.snapshot().words_to_download)
    }

    fn detach(&mut self) {
        self.set(WAS_EXPOSED, false);
        self.link(Link::Untracked);
        self.take_back_loan();
    }

    fn detach_for_result(&mut self, pointers: Pointers) {
        self.detach();
        self.set(HELD_RESULT, self.mirror.is_held(pointers));
    }

    /// Returns whether that has taken a new content.
    fn track(&mut self) -> bool {
        let is_new = matches!(self.links.link, Link::Untracked);
        if is_new {
            self.link(Link::Shares(Arc::default()));
        }
        is_new
    }
}

/// Brings the host's words up to date, for reading or writing. `exposes` says that the program gets the pointer.
pub fn access(array: &dyn Host, writes: bool, exposes: bool, pointers: Pointers) -> Result<()> {
    let mut locked = array.mirror().lock();
    let will_change = writes || (exposes && pointers == Pointers::Stable);
    if exposes && array.mirror().has(WAS_EXPOSED) && locked.finish(true)? > 0 {
        STATS.keeping_coherent(8 * array.len(), || locked.fetch_for(array, will_change))?;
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
        let (content, borrow) = locked.links.content(array);
        if is_new && array.mirror().has(EXPOSED) {
            content.note_written_through_pointer();
        }
        match content.admit(bounds, how, borrow)? {
            Admission::Within(operand) => return Ok(Some(operand)),
            Admission::Unreduced => return Ok(None),
            Admission::OtherBounds => locked.fetch(array)?,
        }
        locked.detach();
    }
}

/// Brings the host's words up to date, and tells whether they are all within `bounds`.
pub fn is_within_on_host(array: &dyn Host, bounds: &Arc<Bounds>, pointers: Pointers) -> Result<bool> {
    array.mirror().lock().fetch(array)?;
    is_within(array, bounds, pointers)
}

/// Whether all words are within `bounds`. They are not fetched if that is known already.
pub fn is_within(array: &dyn Host, bounds: &Arc<Bounds>, pointers: Pointers) -> Result<bool> {
    if array.mirror().is_held(pointers) {
        array.mirror().lock().fetch(array)?;
        return Ok(bounds.hold_all(array.words()));
    }
    Ok(admit(array, bounds, (None, false))?.is_some())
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
        return STATS.keeping_coherent(8 * array.len(), || bounds.upload(device, array.words()));
    }
    let Some(Operand { value, .. }) = admit(array, bounds, (Some(device), false))? else { return Ok(None) };
    value.finish(false)?;
    value.on_device(device).map(Some)
}

fn resize(target: &mut dyn HostMut, len: usize, keeps_words: bool) -> Result<()> {
    let moves = len > target.capacity();
    if moves {
        target.mirror().lock().take_back_loan();
    }
    target.resize(len, keeps_words)?;
    if moves {
        target.mirror().forget_pointers();
    }
    Ok(())
}

/// Whether a pointer that the program holds would still reach `target` at length `len`.
pub fn stays_held(target: &dyn HostMut, len: usize, pointers: Pointers) -> bool {
    target.mirror().is_held(pointers) && len <= target.capacity()
}

#[derive(Clone, Copy, Default)]
pub struct Storing {
    /// The call has seen to the value's transparency.
    pub is_vouched_for: bool,
    /// The value is new, and may have to leave a device, so it is offered the target's memory.
    pub needs_home: bool,
}

/// Makes `value`, of `len` words, that of a `target` which does not stay held. On failure, `target` is unchanged.
pub fn store(target: &mut dyn HostMut, value: Value, len: usize, how: Storing) -> Result<()> {
    resize(target, len, false)?;
    let mut locked = target.mirror().lock();
    locked.link(Link::DependsOn(value));
    if let (Link::DependsOn(value), true) = (&locked.links.link, how.needs_home)
        && let Some(home) = target.home()
    {
        value.offer_home(home, locked.links.borrower.clone().unwrap_or_default());
        locked.set(HOME, true);
    }
    locked.set(WAS_EXPOSED, locked.mirror.has(EXPOSED | WAS_EXPOSED));
    locked.set(EXPOSED | SECRET, false);
    locked.mirror.is_vouched_for.store(how.is_vouched_for, Ordering::Relaxed);
    Ok(())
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
        let value = Value::blank(bounds);
        value.store_on_device(result);
        return store(target, value, len, Storing { needs_home: true, ..Storing::default() });
    }
    // The target keeps its memory, so it can be given its old length again.
    let old_len = target.len();
    resize(target, len, true)?;
    target.mirror().lock().detach_for_result(pointers);
    STATS
        .keeping_coherent(8 * len, || result.download_over(target.words_mut()))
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
        target.mirror().lock().link(Link::Shares(Content::of_host_result(bounds)));
    }
    Ok(())
}

/// Makes `target` a copy of another array. Where it can, it only shares the other's value.
pub fn copy(source: &dyn Host, target: &mut dyn HostMut, pointers: Pointers) -> Result<()> {
    let (len, must_copy) = (source.len(), stays_held(target, source.len(), pointers));
    let mut locked = source.mirror().lock();
    let mut link = Link::Untracked;
    if must_copy && source.mirror().is_stale() {
        STATS.keeping_coherent(8 * len, || locked.fetch(source))?;
    } else if must_copy || source.mirror().is_held(pointers) {
        locked.fetch(source)?;
        if !must_copy && source.mirror().has(HELD_RESULT) {
            let content = Arc::<Content>::default();
            content.note_written_through_pointer();
            link = Link::Shares(content);
        }
    } else {
        locked.track();
        // Under a limit on memory, there might be no room for the words when the source wants them back.
        let may_borrow = len >= LEAST_SHARED_WORDS && !source.mirror().is_secret() && !memory::was_limited();
        if may_borrow {
            memory::prepare_rescue(0, 8 * len);
        }
        let (content, borrow) = locked.links.content(source);
        let value = match source.mirror().is_stale() {
            true => Some(content.hold()),
            false if may_borrow => content.share(len, borrow),
            false => None,
        };
        // Sharing the content even now lets one upload or range check serve both arrays.
        link = value.map_or_else(|| Link::Shares(Arc::clone(content)), Link::DependsOn);
    }
    drop(locked);

    resize(target, len, false)?;
    if matches!(link, Link::DependsOn(_)) {
        STATS.count_shortcut(Shortcut::SharedCopy, 1);
    } else {
        target.mirror().lock().detach();
        bulk::copy(target.words_mut(), source.words());
    }
    let mut locked = target.mirror().lock();
    locked.set(SECRET, source.mirror().is_secret());
    if !matches!(link, Link::Untracked) {
        locked.set(EXPOSED, false);
    }
    locked.link(link);
    Ok(())
}
