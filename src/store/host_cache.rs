//! The cap on all that the host keeps only to save time: prepared keys, kept digits, extensions, snapshots and kept loads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::budget::{self, Account, Charge};
use crate::system::limits::Recent;

/// Without a cap, the query for free memory is skipped below this size.
const SURE_BYTES: usize = 64 << 20;

/// `SEALJET_HOST_CACHE`, or `usize::MAX` for `auto`.
static CAP: AtomicUsize = AtomicUsize::new(usize::MAX);
/// All that is kept or is being made.
static KEPT: Account = Account::new();

/// Sets `bytes` aside for a derived form, if there is room.
pub fn charge_form(bytes: usize) -> Option<Charge> {
    KEPT.charge_within(bytes, room(KEPT.bytes() + bytes))
}

/// A load or a snapshot is kept only while half of the room stays free, since derived forms save more time for each byte.
pub fn charge_copy(bytes: usize) -> Option<Charge> {
    KEPT.charge_within(bytes, room(2 * (KEPT.bytes() + bytes)) / 2)
}

/// An extension is about twice the size of its ciphertext, and any number of ciphertexts could earn one. So one is kept
/// only while the whole cache stays within half of the program's budget.
pub fn charge_extension(bytes: usize) -> Option<Charge> {
    KEPT.charge_within(bytes, room(KEPT.bytes() + bytes).min(budget::allowance() / 2))
}

/// The most that may be kept, as far as that matters when so many bytes are `wanted` in all.
fn room(wanted: usize) -> usize {
    thread_local!(static AVAILABLE: Recent = const { Recent::new() });
    match CAP.load(Relaxed) {
        usize::MAX if wanted <= SURE_BYTES => SURE_BYTES,
        usize::MAX => AVAILABLE.with(|recent| recent.available_with(KEPT.bytes())) / 4,
        cap => cap,
    }
}

/// `None` is a quarter of the memory that is available.
pub fn set_cap(cap: Option<usize>) {
    CAP.store(cap.unwrap_or(usize::MAX), Relaxed);
}

/// Whether the cap has been set below what is kept.
pub fn is_over_cap() -> bool {
    KEPT.bytes() > CAP.load(Relaxed)
}

pub fn bytes() -> usize {
    KEPT.bytes()
}
