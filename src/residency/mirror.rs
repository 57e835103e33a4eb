//! One array's part in residency, and the steps by which its words move.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::bounds::Bounds;
use super::content::Content;
use super::sync::{AtomicU8, Mutex, MutexGuard};
use crate::backend::gpu::{Device, DeviceArray};
use crate::error::Result;
use crate::settings::Pointers;
use crate::stats::STATS;
use crate::system::memory;

// `cpp/include/sealjet/detail/mirror.h` reads these flags, to skip the call where nothing would change.
/// The host's words are out of date; the content has the right ones.
const STALE: u8 = 1;
/// The mirror has a content.
const TRACKED: u8 = 2;
/// The program has been given a pointer into the present allocation.
const EXPOSED: u8 = 4;
/// The words give the secret key away, as a CKKS decryption does, so they are never left on a device.
const SECRET: u8 = 8;

thread_local! {
    /// How many times this thread has had to fetch words from a device.
    pub static FETCHES: Cell<u32> = const { Cell::new(0) };
}

/// An array of SEAL's, which other threads may be reading too.
pub trait Host {
    fn mirror(&self) -> &Mirror;
    fn len(&self) -> usize;
    /// May be called only while the array is not stale.
    fn words(&self) -> &[u64];
    /// May be called only while the array is stale and its mirror is locked, so that nothing else looks at the words.
    fn overwrite(&self, write: &mut dyn FnMut(&mut [u64]) -> Result<()>) -> Result<()>;
}

/// An array that no other thread is using.
pub trait HostMut: Host {
    fn capacity(&self) -> usize;
    fn words_mut(&mut self) -> &mut [u64];
    /// Reallocates only to grow past the capacity, and then carries the words over if `keeps_words`.
    fn resize(&mut self, len: usize, keeps_words: bool) -> Result<()>;
}

#[derive(Default)]
#[repr(C)]
pub struct Mirror {
    /// These change only while `content` is locked, but the hooks read them without that lock.
    flags: AtomicU8,
    content: Mutex<Option<Arc<Content>>>,
}

/// A mirror while it is locked.
struct Locked<'a> {
    flags: &'a AtomicU8,
    content: MutexGuard<'a, Option<Arc<Content>>>,
}

impl Mirror {
    fn lock(&self) -> Locked<'_> {
        Locked { flags: &self.flags, content: self.content.lock() }
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.load(Ordering::Acquire) & flag != 0
    }

    pub fn is_stale(&self) -> bool {
        self.has(STALE)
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

    /// The array has moved to new memory, which no pointer reaches.
    pub fn forget_pointers(&self) {
        self.lock().set(EXPOSED, false);
    }

    /// Whether all polynomials after the first are zero, or `None` if the host's words have to tell.
    pub fn is_transparent(&self, poly_len: usize) -> Result<Option<bool>> {
        let locked = self.lock();
        let array =
            locked.content.as_ref().filter(|_| self.is_stale()).and_then(|content| content.with_polys_of(poly_len));
        array.map(|array| array.is_transparent(poly_len)).transpose()
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.lock().detach();
    }
}

impl Locked<'_> {
    fn is_stale(&self) -> bool {
        self.flags.load(Ordering::Relaxed) & STALE != 0
    }

    fn set(&self, flag: u8, value: bool) {
        let flags = self.flags.load(Ordering::Relaxed);
        self.flags.store(if value { flags | flag } else { flags & !flag }, Ordering::Release);
    }

    fn fetch(&mut self, array: &dyn Host) -> Result<()> {
        if let Some(content) = self.content.as_ref().filter(|_| self.is_stale()) {
            array.overwrite(&mut |words| content.read_into(words))?;
            content.remove_dependent();
            self.set(STALE, false);
            FETCHES.set(FETCHES.get().wrapping_add(1));
        }
        Ok(())
    }

    fn detach(&mut self) {
        if let Some(content) = self.content.take().filter(|_| self.is_stale()) {
            content.remove_dependent();
        }
        self.set(STALE | TRACKED, false);
    }

    /// If `is_stale`, the content must already count this array as a dependent.
    fn attach(&mut self, content: Arc<Content>, is_stale: bool) {
        self.detach();
        *self.content = Some(content);
        self.set(if is_stale { STALE | TRACKED } else { TRACKED }, true);
    }

    fn content(&mut self) -> Arc<Content> {
        self.set(TRACKED, true);
        Arc::clone(self.content.get_or_insert_default())
    }
}

/// Brings the host's words up to date, for reading or writing. `exposes` says that the program gets the pointer.
pub fn access(array: &dyn Host, writes: bool, exposes: bool, pointers: Pointers) -> Result<()> {
    let mut locked = array.mirror().lock();
    locked.fetch(array)?;
    if writes || (exposes && pointers == Pointers::Stable) {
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
    locked.content();
    Ok(())
}

/// Brings the host's words up to date, and tells whether they are all within `bounds`.
pub fn is_within_on_host(array: &dyn Host, bounds: &Arc<Bounds>, pointers: Pointers) -> Result<bool> {
    let mut locked = array.mirror().lock();
    locked.fetch(array)?;
    let words = array.words();
    Ok(if array.mirror().is_held(pointers) { bounds.hold(0, words) } else { locked.content().is_within(bounds, words) })
}

/// Whether all words are within `bounds`. They are not fetched if that is known already.
pub fn is_within(array: &dyn Host, bounds: &Arc<Bounds>, pointers: Pointers) -> Result<bool> {
    let is_known = array.mirror().lock().content.as_ref().is_some_and(|content| content.is_known_within(bounds));
    Ok((is_known && !array.mirror().is_held(pointers)) || is_within_on_host(array, bounds, pointers)?)
}

/// The words on `device`, or `None` unless they are all within `bounds`.
pub fn on_device(
    array: &dyn Host,
    bounds: &Arc<Bounds>,
    device: &'static Device,
    pointers: Pointers,
) -> Result<Option<DeviceArray>> {
    let mut locked = array.mirror().lock();
    if array.mirror().is_held(pointers) {
        locked.fetch(array)?;
        return STATS.keeping_coherent(8 * array.len(), || bounds.upload(device, array.words()));
    }
    let content = locked.content();
    if let Some(resident) = content.on_device(bounds, device)? {
        return Ok(Some(resident));
    }
    locked.fetch(array)?;
    content.upload(bounds, device, array.words())
}

fn resize(target: &mut dyn HostMut, len: usize, keeps_words: bool) -> Result<()> {
    let moves = len > target.capacity();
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

/// Gives `target` the words of `result`, which are within `bounds`. On failure, `target` is unchanged.
pub fn store(target: &mut dyn HostMut, result: DeviceArray, bounds: &Arc<Bounds>, pointers: Pointers) -> Result<()> {
    let len = result.len();
    if stays_held(target, len, pointers) {
        let mut words = memory::try_zeroed(len)?;
        STATS.keeping_coherent(8 * len, || result.download(&mut words))?;
        resize(target, len, false)?;
        target.mirror().lock().detach();
        target.words_mut().copy_from_slice(&words);
    } else {
        resize(target, len, false)?;
        let mut locked = target.mirror().lock();
        locked.attach(Content::of_result(result, bounds), true);
        locked.set(EXPOSED, false);
    }
    Ok(())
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
    target.mirror().lock().detach();
    write(target.words_mut())?;
    resize(target, len, true)?;
    if let Some(bounds) = bounds.filter(|_| !target.mirror().is_held(pointers)) {
        target.mirror().lock().attach(Content::of_host_result(bounds), false);
    }
    Ok(())
}

/// Makes `target` a copy of another array. Words that a device has are shared, not copied.
pub fn copy(source: &dyn Host, target: &mut dyn HostMut, pointers: Pointers) -> Result<()> {
    let must_copy = stays_held(target, source.len(), pointers);
    let mut locked = source.mirror().lock();
    // Sharing the content even now lets one upload or range check serve both arrays.
    let content = (!source.mirror().is_held(pointers) && !must_copy).then(|| locked.content());
    let is_lazy = content.as_ref().is_some_and(|content| content.add_dependent(locked.is_stale()));
    if must_copy && locked.is_stale() {
        STATS.keeping_coherent(8 * source.len(), || locked.fetch(source))?;
    } else if !is_lazy {
        locked.fetch(source)?;
    }
    drop(locked);

    if let Err(error) = resize(target, source.len(), false) {
        content.iter().filter(|_| is_lazy).for_each(|content| content.remove_dependent());
        return Err(error);
    }
    if !is_lazy {
        target.words_mut().copy_from_slice(source.words());
    }
    let mut locked = target.mirror().lock();
    locked.set(SECRET, source.mirror().is_secret());
    match content {
        Some(content) => {
            locked.attach(content, is_lazy);
            locked.set(EXPOSED, false);
        }
        None => locked.detach(),
    }
    Ok(())
}
