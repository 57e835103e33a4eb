//! The choice of method for key switches, on any backend.
//!
//! Hoisting and key decomposition both need a set-up, and nothing tells how many calls are to come. So each is set up
//! once the calls so far would have saved what it costs. A program that stops right then has lost no more than that.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::backend::{Offer, SwitchOffers};
use crate::error::Result;
use crate::store::budget::Charge;
use crate::store::derived::{Claim, Derived, Holder, Kind, Maker, Words};
use crate::system::tenancy::{OwnLine, SLOTS, slot_of_this_thread};

/// A ciphertext's digits are dropped once the thread has made so many key switches of others. That outlasts the further
/// steps of a rotation that has no key of its own.
const DIGITS_PATIENCE: usize = 5;

/// For each thread, the sources of its latest key switches.
static RECENT: [OwnLine<Mutex<VecDeque<Weak<Holder>>>>; SLOTS] = [const { OwnLine(Mutex::new(VecDeque::new())) }; _];

/// A batch of key switches, with the holders of those operands that have a content and are no secret.
pub struct KeySwitches<'a> {
    pub maker: Maker,
    pub offers: SwitchOffers,
    pub count: usize,
    /// The holder of the one ciphertext that all of them rotate.
    pub source: Option<&'a Arc<Holder>>,
    /// The further rotations of that source that are sure to follow.
    pub followers: usize,
    /// One for each entry of their one key, or none at all.
    pub entries: &'a [Arc<Holder>],
}

pub enum Method {
    Direct,
    Hoisted(Arc<Derived>),
    /// The backend makes the source's digits, and hands them to [`KeySwitches::keep_digits`].
    KeepingDigits(Claim, Charge),
    Decomposed(Vec<Arc<Derived>>),
}

impl KeySwitches<'_> {
    /// `prepare` makes the prepared forms of the entries at some places, or returns `None` if it finds no memory.
    pub fn choose(&self, prepare: impl FnOnce(&[usize]) -> Result<Option<Vec<Words>>>) -> Result<Method> {
        let offer = self.offers.prepared_key.filter(|_| !self.entries.is_empty());
        let form = |holder: &Arc<Holder>| holder.form(&self.maker).filter(|form| form.kind == Kind::PreparedEntry);
        let mut prepared = Vec::from_iter(self.entries.iter().filter(|_| offer.is_some()).map(form));
        let missing = Vec::from_iter((0..prepared.len()).filter(|&entry| prepared[entry].is_none()));
        let unhoisted = offer.filter(|_| missing.is_empty()).map_or(self.offers.direct, |offer| offer.time);
        if let Some(method) = self.hoisting(unhoisted) {
            return Ok(method);
        }
        let Some(offer) = offer else { return Ok(Method::Direct) };
        // A lower level needs fewer entries, so the account is that of the first one that is missing.
        let (price, saving) = (missing.len() as u64 * offer.price, self.offers.direct - offer.time);
        if let Some(claim) = missing.first().and_then(|&first| self.entries[first].claim_or_forgo(price, saving))
            && let Some(mut charge) = claim.make_room(self.maker.place, missing.len() * offer.bytes)
        {
            for (words, &entry) in prepare(&missing)?.into_iter().flatten().zip(&missing) {
                let (kind, maker, charge) = (Kind::PreparedEntry, self.maker.clone(), charge.split_off(offer.bytes));
                prepared[entry] = Some(self.entries[entry].keep(Derived { kind, maker, words, charge }));
            }
        }
        Ok(prepared.into_iter().collect::<Option<_>>().map_or(Method::Direct, Method::Decomposed))
    }

    /// Digits save less than a prepared key has cost, so they take only room that is free.
    fn hoisting(&self, unhoisted: u64) -> Option<Method> {
        let (source, Offer { time, price, bytes }) = self.source.zip(self.offers.digits)?;
        let saving = unhoisted.checked_sub(time).filter(|&saving| saving > 0)?;
        if let Some(digits) = source.form(&self.maker).filter(|form| form.kind != Kind::PreparedEntry) {
            return Some(Method::Hoisted(digits));
        }
        let sure_saving = saving * (self.count + self.followers) as u64 / self.count as u64;
        let claim = source.claim_or_forgo(price.saturating_sub(sure_saving), saving)?;
        Some(Method::KeepingDigits(claim, self.maker.place.charge(bytes)?))
    }

    /// The digits are those of the source's rotation by `element`.
    pub fn keep_digits(&self, element: u32, words: Words, charge: Charge) {
        let digits = Derived { kind: Kind::Digits { element }, maker: self.maker.clone(), words, charge };
        self.source.inspect(|source| _ = source.keep(digits));
    }
}

/// Notes `count` key switches of this thread, and drops the digits and the account of a source that has gone out of use.
pub fn note_switches(source: Option<&Arc<Holder>>, count: usize) {
    let mut recent = RECENT[slot_of_this_thread()].0.lock();
    recent.extend(std::iter::repeat_n(source.map_or_else(Weak::new, Arc::downgrade), count.min(DIGITS_PATIENCE)));
    while recent.len() > DIGITS_PATIENCE {
        let oldest = recent.pop_front().filter(|oldest| !recent.iter().any(|other| other.ptr_eq(oldest)));
        oldest.and_then(|holder| holder.upgrade()).inspect(|holder| holder.drop_digits());
    }
}
