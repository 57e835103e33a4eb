//! SEAL's arrays, as the store sees them.

use super::catching_panics;
use super::ffi::{self, Array, Transparency};
use super::secrets::quietly;
use crate::error::{Error, Result};
use crate::record;
use crate::runtime::{self, gate};
use crate::settings::BackendChoice;
use crate::stats::{STATS, pointer_takers};
use crate::store::{self, Host, HostMut, Memory, Mirror, saved_results};
use crate::system::{memory, wiping};

// `cpp/include/sealjet/detail/mirror.h` reserves this much, and fills it with zeros.
const _: () = assert!(size_of::<Mirror>() == 40 && align_of::<Mirror>() == 8);

fn slice(words: *mut u64, len: usize) -> *mut [u64] {
    // An empty array may have no allocation.
    std::ptr::slice_from_raw_parts_mut(if len == 0 { std::ptr::dangling_mut() } else { words }, len)
}

impl Array {
    fn slice(&self) -> *mut [u64] {
        slice(self.words, self.len)
    }
}

struct Allocation {
    words: *mut u64,
    capacity: usize,
}

// SAFETY: the array's mirror waits for every user of it before anything else changes the words.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Memory for Allocation {
    fn capacity(&self) -> usize {
        self.capacity
    }

    fn words(&self, len: usize) -> &[u64] {
        // SAFETY: SEAL's hooks tell the mirror before the words are written, moved or freed, and it then ends the lease.
        unsafe { &*slice(self.words, len.min(self.capacity)) }
    }

    fn words_mut(&mut self, len: usize) -> &mut [u64] {
        // SAFETY: the array is stale, and its mirror waits for the lease to end before anything else reaches the words.
        unsafe { &mut *slice(self.words, len.min(self.capacity)) }
    }
}

impl Host for Array {
    fn mirror(&self) -> &Mirror {
        // SAFETY: the adapter passes the mirror of a live array.
        unsafe { &*self.mirror.cast() }
    }

    fn len(&self) -> usize {
        self.len
    }

    fn is_wiped(&self) -> bool {
        self.is_wiped
    }

    fn words(&self) -> &[u64] {
        // SAFETY: the array has `len` words, and nothing writes to an array that is not stale while SEAL reads it.
        unsafe { &*self.slice() }
    }

    fn memory(&self) -> Box<dyn Memory> {
        Box::new(Allocation { words: self.words, capacity: self.capacity })
    }

    fn overwrite(&self, write: &mut dyn FnMut(&mut [u64]) -> Result<()>) -> Result<()> {
        // SAFETY: the array is stale and its mirror is locked, so every other way to the words waits for us.
        write(unsafe { &mut *self.slice() })
    }
}

impl HostMut for Array {
    fn capacity(&self) -> usize {
        self.capacity
    }

    fn words_mut(&mut self) -> &mut [u64] {
        // SAFETY: a target is the calling thread's alone, and is none of the inputs.
        unsafe { &mut *self.slice() }
    }

    fn resize(&mut self, len: usize, keeps_words: bool) -> Result<()> {
        // Every write starts here.
        if self.owner.is_null() {
            return Err(Error::Internal("a target was passed as an input".into()));
        }
        if len != self.len {
            // SAFETY: only targets are used as `HostMut`.
            self.words = unsafe { ffi::resize_array(self.owner, len, keeps_words) }?;
            (self.len, self.capacity) = (len, self.capacity.max(len));
        }
        Ok(())
    }

    fn exchange_memory(&mut self) -> Result<()> {
        assert!(!self.owner.is_null(), "a target was passed as an input");
        // SAFETY: only targets have an owner.
        self.words = unsafe { ffi::exchange_memory(self.owner) }?;
        Ok(())
    }
}

/// # Safety
/// `mirror` points to a mirror that is not used again.
pub unsafe fn mirror_destroy(mirror: *mut u8) {
    // SAFETY: by the contract above.
    let mirror = unsafe { mirror.cast::<Mirror>().read() };
    if mirror.is_tracked() || gate::is_abandoned() {
        gate::destroy(mirror);
    }
}

/// # Safety
/// `mirror` points to a mirror.
pub unsafe fn mirror_forget_pointers(mirror: *const u8) {
    if gate::is_abandoned() {
        return;
    }
    let _gate = gate::enter();
    // SAFETY: by the contract above.
    unsafe { &*mirror.cast::<Mirror>() }.forget_pointers();
}

/// # Safety
/// `mirror` points to a mirror.
pub unsafe fn mirror_is_transparent(mirror: *const u8, poly_len: usize) -> Result<Transparency> {
    // SAFETY: by the contract above.
    let mirror = unsafe { &*mirror.cast::<Mirror>() };
    Ok(match catching_panics(|| memory::rescuing(|| mirror.is_transparent(poly_len)))? {
        Some(true) => Transparency::Transparent,
        Some(false) => Transparency::Opaque,
        None => Transparency::AskTheHost,
    })
}

/// # Safety
/// `mirror` points to a mirror.
pub unsafe fn mirror_is_surely_nonzero(mirror: *const u8) -> Result<bool> {
    // SAFETY: by the contract above.
    catching_panics(|| Ok(unsafe { &*mirror.cast::<Mirror>() }.is_surely_nonzero()))
}

/// # Safety
/// `mirror` points to a mirror.
pub unsafe fn mirror_count_words(mirror: *const u8, counts: &mut [usize; 2]) -> Result<bool> {
    // SAFETY: by the contract above.
    let mirror = unsafe { &*mirror.cast::<Mirror>() };
    let census = catching_panics(|| memory::rescuing(|| mirror.census()))?;
    Ok(census.inspect(|census| *counts = [census.nonzero, census.significant].map(|count| count as usize)).is_some())
}

pub fn array_access(array: Array, writes: bool, exposes: bool) -> Result<()> {
    if gate::is_abandoned() && !array.mirror().is_stale() {
        return Ok(());
    }
    catching_panics(|| {
        let policy = &runtime::current().policy;
        if exposes && policy.is_profiled && !memory::was_tight() {
            gate::defer_signals();
            pointer_takers::note();
        }
        let access = || memory::rescuing(|| store::access(&array, writes, exposes, policy.pointers));
        if array.mirror().is_stale() { STATS.timing(policy, None, access) } else { access() }
    })
}

pub fn array_lend(array: Array) -> Result<()> {
    if gate::is_abandoned() && !array.mirror().is_stale() {
        return Ok(());
    }
    catching_panics(|| memory::rescuing(|| store::lend(&array)))
}

pub fn note_saved(ciphertext: Array) {
    quietly(|| saved_results::note_saved(&ciphertext));
}

pub fn note_loaded(ciphertext: Array) {
    quietly(|| saved_results::note_loaded(&ciphertext));
}

/// With the backend off, the copy is left to SEAL.
pub fn array_copy(source: Array, mut target: Array) -> Result<bool> {
    if gate::is_abandoned() {
        return Ok(false);
    }
    catching_panics(|| {
        let policy = runtime::current().policy;
        if policy.backend == BackendChoice::Off {
            return Ok(false);
        }
        record::copy(&source, &mut target, policy.pointers)?;
        // A copy that is made at once, as a secret key's is, has passed through no memory of sealjet's.
        if target.is_wiped && target.mirror().is_stale() {
            wiping::turn_on();
        }
        Ok(true)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zeros_are_a_mirror_with_nothing_to_know() {
        // SAFETY: the flags and the lock are integers, and the content and the room are null pointers.
        let mirror: Mirror = unsafe { std::mem::zeroed() };
        assert!(mirror.is_blank());
    }
}
