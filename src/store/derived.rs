//! Forms that are derived from a content to make key switches on the CPU quicker. Any of them can be dropped at any time.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::budget::Account;
use super::own_words::OwnWords;
use crate::backend::cpu::Simd;
use crate::math::chain::Chain;
use crate::system::memory;

/// Without a cap, so much may be kept without asking the system how much it has.
const SURE_BYTES: usize = 64 << 20;

/// `SEALJET_HOST_CACHE`, or `usize::MAX` for `auto`.
static CAP: AtomicUsize = AtomicUsize::new(usize::MAX);
/// The bytes of all forms that exist or are being made.
static HELD: Account = Account::new();
/// The holders that have a form. It is locked before any of them.
static FILLED: Mutex<Vec<(Kind, Weak<Holder>)>> = Mutex::new(Vec::new());

/// Counts the process's key switches on the CPU.
pub type Tick = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An entry of a key, prepared for key decomposition.
    PreparedEntry,
    /// The transformed digits of a ciphertext's rotation by `element`.
    Digits { element: u32 },
}

/// The same words can be used in several contexts and under several settings, but a form suits only one.
#[derive(Clone, PartialEq, Eq)]
pub struct Maker {
    pub chain: Arc<Chain>,
    pub simd: Simd,
}

pub struct Derived {
    pub kind: Kind,
    maker: Maker,
    pub words: OwnWords,
}

/// A content's room for one derived form, with the account that tells when making it will pay.
#[derive(Default)]
pub struct Holder(Mutex<State>);

#[derive(Default)]
struct State {
    form: Option<Arc<Derived>>,
    /// The nanoseconds that a form would have saved by now, and when they began to add up.
    forgone: u64,
    since: Tick,
    last_use: Tick,
    is_claimed: bool,
}

/// The right to make a holder's form. It keeps other threads from making the same one meanwhile.
pub struct Claim<'a> {
    holder: &'a Holder,
    /// Forms that have not been used since then may be dropped to make room.
    pub since: Tick,
}

impl Holder {
    pub fn form(&self, maker: &Maker, now: Tick) -> Option<Arc<Derived>> {
        let mut state = self.0.lock();
        let form = state.form.clone().filter(|form| form.maker == *maker)?;
        state.last_use = now;
        Some(form)
    }

    /// Returns a claim if the savings that were forgone before now have reached `price`, and else adds this `saving`.
    /// Those of a holder that has not been asked since `fresh_from` have lapsed.
    pub fn claim_or_forgo(&self, price: u64, saving: u64, [fresh_from, now]: [Tick; 2]) -> Option<Claim<'_>> {
        let mut state = self.0.lock();
        if state.forgone == 0 || state.last_use < fresh_from {
            (state.forgone, state.since) = (0, now);
        }
        state.last_use = now;
        if state.forgone < price || state.is_claimed {
            state.forgone += saving;
            return None;
        }
        (state.forgone, state.is_claimed) = (0, true);
        Some(Claim { holder: self, since: state.since })
    }

    pub fn keep(self: &Arc<Self>, form: Derived, now: Tick) -> Arc<Derived> {
        let (form, mut filled) = (Arc::new(form), FILLED.lock());
        filled.retain(|(_, holder)| holder.strong_count() > 0 && !std::ptr::eq(holder.as_ptr(), &**self));
        filled.push((form.kind, Arc::downgrade(self)));
        let mut state = self.0.lock();
        (state.form, state.last_use) = (Some(Arc::clone(&form)), now);
        form
    }

    pub fn drop_digits(&self) {
        self.0.lock().form.take_if(|form| form.kind != Kind::PreparedEntry);
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut state = self.holder.0.lock();
        (state.forgone, state.is_claimed) = (0, false);
    }
}

impl Derived {
    /// Memory for `count` forms of `len` words each, if there is room for all once those that have been idle
    /// `since` then are dropped.
    pub fn blanks(kind: Kind, maker: &Maker, [count, len]: [usize; 2], since: Tick) -> Option<Vec<Self>> {
        let bytes = 8 * count * len;
        let charge = || HELD.charge_within(bytes, room_for(bytes));
        let mut charge = charge().or_else(|| {
            drop_unused(|_| true, since);
            charge()
        })?;
        let blank = |_| {
            let words = OwnWords::take_with(len, charge.split_off(8 * len)).ok()?;
            Some(Self { kind, maker: maker.clone(), words })
        };
        (0..count).map(blank).collect()
    }
}

/// The most that all forms may take, when `bytes` more are wanted.
fn room_for(bytes: usize) -> usize {
    let held = HELD.bytes();
    match CAP.load(Relaxed) {
        usize::MAX if held + bytes <= SURE_BYTES => SURE_BYTES,
        usize::MAX => (memory::available() + held) / 4,
        cap => cap,
    }
}

/// Drops the forms of some kinds that have not been used `since` then. A call that is using one keeps it to its end.
pub fn drop_unused(is_meant: impl Fn(Kind) -> bool, since: Tick) {
    let mut dropped = Vec::new();
    FILLED.lock().retain(|(kind, holder)| {
        let stays = |holder: Arc<Holder>| {
            let mut state = holder.0.lock();
            if state.last_use < since {
                dropped.extend(state.form.take());
            }
            state.form.is_some()
        };
        !is_meant(*kind) || holder.upgrade().is_some_and(stays)
    });
}

pub fn drop_all() {
    drop_unused(|_| true, Tick::MAX);
}

/// `None` is a quarter of the memory that is available.
pub fn set_cap(cap: Option<usize>) {
    let cap = cap.unwrap_or(usize::MAX);
    CAP.store(cap, Relaxed);
    if HELD.bytes() > cap {
        drop_all();
    }
}

pub fn held_bytes() -> usize {
    HELD.bytes()
}
