//! The one budget for the host memory that sealjet takes beside SEAL's arrays, whatever the number of threads.
//!
//! It covers words that no array has room for, idle blocks, and what recorded calls will need when they run. The
//! [`super::host_cache`] comes on top.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::system::limits::Recent;
use crate::system::tenancy::OwnLine;

/// Any program may be given this much.
pub const BASE_BYTES: usize = 24 << 20;
/// Beyond that it gets one byte for so many of its own.
const SHARE: usize = 6;
/// A program whose share is larger may nearly fill the machine, and so gets at most an eighth of what is available.
const SURE_SHARE_BYTES: usize = 256 << 20;

/// A total of bytes, which [`Charge`]s add to.
pub struct Account(OwnLine<AtomicUsize>);

/// The words that contents keep in memory of their own.
pub static OWN: Account = Account::new();
/// What the calls that have been recorded for the CPU may need at once.
pub static PLEDGED: Account = Account::new();
/// The program's own values, for each of which stock SEAL has an array.
pub static VALUES: Account = Account::new();

/// Counts in its account until it is dropped.
pub struct Charge {
    account: &'static Account,
    bytes: usize,
}

impl Account {
    pub const fn new() -> Self {
        Self(OwnLine(AtomicUsize::new(0)))
    }

    pub fn bytes(&self) -> usize {
        self.0.0.load(Relaxed)
    }

    pub const fn nothing(&'static self) -> Charge {
        Charge { account: self, bytes: 0 }
    }

    pub fn charge(&'static self, bytes: usize) -> Charge {
        let mut charge = self.nothing();
        charge.set(bytes);
        charge
    }

    /// `None` if that would take the total over `cap`.
    pub fn charge_within(&'static self, bytes: usize, cap: usize) -> Option<Charge> {
        let total = self.0.0.fetch_update(Relaxed, Relaxed, |total| Some(total + bytes).filter(|&total| total <= cap));
        total.ok().map(|_| Charge { account: self, bytes })
    }
}

impl Charge {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn set(&mut self, bytes: usize) {
        if bytes != self.bytes {
            self.account.0.0.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
            self.bytes = bytes;
        }
    }

    /// Moves up to `bytes` of this charge to a new one.
    pub fn split_off(&mut self, bytes: usize) -> Self {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        Self { account: self.account, bytes }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

pub fn allowance() -> usize {
    thread_local!(static AVAILABLE: Recent = const { Recent::new() });
    let available = || AVAILABLE.with(|recent| recent.available_with(OWN.bytes()));
    BASE_BYTES + share_of(VALUES.bytes().saturating_sub(OWN.bytes()), available)
}

fn share_of(values: usize, available: impl FnOnce() -> usize) -> usize {
    let share = values / SHARE;
    if share <= SURE_SHARE_BYTES { share } else { (available() / 8).clamp(SURE_SHARE_BYTES, share) }
}

/// Whether `bytes` more than the words that contents own would exceed the budget.
pub fn exceeds(bytes: usize) -> bool {
    let wanted = OWN.bytes() + bytes;
    wanted > BASE_BYTES && wanted > allowance()
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: usize = 1 << 30;

    #[test]
    fn a_program_that_fills_the_machine_gets_less_than_its_share() {
        assert_eq!(share_of(102 * GIB, || 1000 * GIB), 17 * GIB);
        assert_eq!(share_of(102 * GIB, || 16 * GIB), 2 * GIB);
        assert_eq!(share_of(102 * GIB, || 0), SURE_SHARE_BYTES);
        assert_eq!(share_of(6 << 20, || unreachable!("a small program does not ask")), 1 << 20);
    }
}
