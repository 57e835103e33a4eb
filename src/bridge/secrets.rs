//! Secret keys and CKKS decryptions, as the hooks report them.

use super::catching_panics;
use super::ffi::Array;
use crate::backend::SlotValues;
use crate::store::decryptions;
use crate::store::{Host, Mirror};

/// These hooks cannot throw. Only a thread that has abandoned its call is refused, and that one uses no device again.
pub(super) fn quietly(work: impl FnOnce()) {
    let _ = catching_panics(|| {
        work();
        Ok(())
    });
}

/// # Safety
/// `mirror` points to a mirror.
pub unsafe fn mirror_mark_secret(mirror: *const u8) {
    // SAFETY: by the contract above.
    quietly(|| unsafe { &*mirror.cast::<Mirror>() }.set_secret(true));
}

/// `plain` is not stale.
pub fn note_decryption(plain: Array) {
    quietly(|| decryptions::note_words(plain.words()));
}

pub fn note_decoding(plain: Array, parts: &[f64], is_complex: bool) {
    quietly(|| decryptions::note_decoding(&plain, slot_values(parts, is_complex)));
}

pub(super) fn slot_values(parts: &[f64], is_complex: bool) -> SlotValues<'_> {
    if is_complex { SlotValues::Complex(parts.as_chunks().0) } else { SlotValues::Real(parts) }
}
