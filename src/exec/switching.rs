//! The choice of method for key switches, on any backend.
//!
//! Hoisting and key decomposition both need a set-up, and nothing tells how many calls are to come. So each is set up
//! once the calls so far would have saved what it costs. A program that stops right then has lost no more than that.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::keys::CompactKey;
use super::processor::{Processor, new_forms};
use crate::backend::Backend;
use crate::backend::switching::{Method, Offer, Offers, Switch};
use crate::error::Result;
use crate::stats::{STATS, Shortcut};
use crate::store::budget::Charge;
use crate::store::derived::{Claim, Derived, FormWords, Holder, Kind, Maker, Words};
use crate::system::tenancy::{OwnLine, SLOTS, slot_of_this_thread};

/// A ciphertext's digits are dropped once the thread has made so many key switches of others. That outlasts the further
/// steps of a rotation that has no key of its own.
const DIGITS_PATIENCE: usize = 5;

/// For each thread, the sources of its latest key switches.
static RECENT: [OwnLine<Mutex<VecDeque<Weak<Holder>>>>; SLOTS] = [const { OwnLine(Mutex::new(VecDeque::new())) }; _];

/// A batch of key switches, with the holders of those operands that have a content and are no secret.
pub struct KeySwitches {
    maker: Maker,
    offers: Offers,
    count: usize,
    /// The holder of the one ciphertext that all of them rotate.
    source: Option<Arc<Holder>>,
    /// The further rotations of that source that are sure to follow.
    pub followers: usize,
    /// One for each entry of their one key, or none at all.
    entries: Vec<Arc<Holder>>,
    /// That key, if it is compact and could be prepared. A cut is not enough for that.
    compact: Option<CompactKey>,
}

enum Choice {
    Direct,
    Hoisted(Arc<Derived>),
    KeepingDigits(Claim, Charge, Words),
    Decomposed(Vec<Arc<Derived>>),
}

impl KeySwitches {
    /// `entries` is called only where a prepared key could pay.
    pub fn new(
        processor: &impl Processor,
        limbs: usize,
        count: usize,
        source: Option<Arc<Holder>>,
        entries: impl FnOnce() -> (Vec<Arc<Holder>>, Option<CompactKey>),
    ) -> Self {
        let maker = processor.maker();
        let offers = processor.switch_offers(limbs, count);
        let (mut entries, compact) = offers.prepared_key.map_or_else(Default::default, |_| entries());
        entries.truncate(limbs);
        Self { maker, offers, count, source, followers: 0, entries, compact }
    }

    /// `stack(backend, count, target)` puts the sources of the first `count` key switches into the target.
    pub fn run<P: Processor>(
        &self,
        processor: &P,
        switch: Switch<P::Words>,
        stack: impl FnOnce(&P::Backend, usize, &mut P::Words) -> Result<()>,
        target: &mut P::Words,
    ) -> Result<()> {
        let choice = self.choose(processor, switch.key)?;
        if matches!(choice, Choice::Direct) && self.count == 1 {
            STATS.count_shortcut(Shortcut::MergedDivision, switch.rescales.into());
            return processor.switch_one(switch, |backend, target| stack(backend, 1, target), target);
        }
        self.follow(choice, (processor, switch), stack, target, |backend, method, target| {
            backend.switch_keys(switch, method, target)
        })
    }

    /// As [`Self::run`], with `switch_keys` in the place of the backend's step of that name.
    pub fn run_with<P: Processor>(
        &self,
        processor: &P,
        switch: Switch<P::Words>,
        stack: impl FnOnce(&P::Backend, usize, &mut P::Words) -> Result<()>,
        target: &mut P::Words,
        switch_keys: impl FnOnce(&P::Backend, Method<P::Words>, &mut P::Words) -> Result<Option<u32>>,
    ) -> Result<()> {
        self.follow(self.choose(processor, switch.key)?, (processor, switch), stack, target, switch_keys)
    }

    fn follow<P: Processor>(
        &self,
        mut choice: Choice,
        (processor, switch): (&P, Switch<P::Words>),
        stack: impl FnOnce(&P::Backend, usize, &mut P::Words) -> Result<()>,
        target: &mut P::Words,
        switch_keys: impl FnOnce(&P::Backend, Method<P::Words>, &mut P::Words) -> Result<Option<u32>>,
    ) -> Result<()> {
        let mut prepared = SmallVec::<[_; 32]>::new();
        let (method, shortcut) = match &mut choice {
            Choice::Direct => (Method::Direct, None),
            Choice::KeepingDigits(_, _, words) => (Method::KeepingDigits(P::Words::of_mut(words)), None),
            Choice::Hoisted(form) => {
                let Kind::Digits { element } = form.kind else { unreachable!("hoisting takes digits") };
                (Method::Hoisted { digits: P::Words::of(&form.words), element }, Some(Shortcut::HoistedRotation))
            }
            Choice::Decomposed(forms) => {
                prepared.extend(forms.iter().map(|form| P::Words::of(&form.words)));
                (Method::Decomposed(&prepared), Some(Shortcut::DecomposedKey))
            }
        };
        let merges_division = switch.rescales && !method.shares_digits();
        let kept_element = processor.compute(&mut [target], |backend, targets| {
            stack(backend, if method.shares_digits() { 1 } else { self.count }, targets[0])?;
            switch_keys(backend, method, targets[0])
        })?;
        drop(prepared);
        shortcut.inspect(|&shortcut| STATS.count_shortcut(shortcut, self.count));
        STATS.count_shortcut(Shortcut::MergedDivision, if merges_division { self.count } else { 0 });
        match (choice, kept_element.zip(self.source.as_ref())) {
            (Choice::KeepingDigits(_claim, charge, words), Some((element, source))) => {
                let hoisted = switch.elements.iter().filter(|&&own| own != element).count();
                STATS.count_shortcut(Shortcut::HoistedRotation, hoisted);
                source.keep(Derived { kind: Kind::Digits { element }, maker: self.maker.clone(), words, charge });
            }
            (Choice::KeepingDigits(claim, ..), None) => claim.refuse(),
            _ => {}
        }
        Ok(())
    }

    fn choose<P: Processor>(&self, processor: &P, key: &[&P::Words]) -> Result<Choice> {
        let offer = self.offers.prepared_key.filter(|_| !self.entries.is_empty());
        let form = |holder: &Arc<Holder>| holder.form(&self.maker).filter(|form| form.kind == Kind::PreparedEntry);
        let mut prepared = Vec::from_iter(self.entries.iter().map(form));
        let missing = Vec::from_iter((0..prepared.len()).filter(|&entry| prepared[entry].is_none()));
        let unhoisted = offer.filter(|_| missing.is_empty()).map_or(self.offers.direct, |offer| offer.time);
        if let Some(choice) = self.hoisting::<P>(unhoisted) {
            return Ok(choice);
        }
        let Some(offer) = offer else { return Ok(Choice::Direct) };
        // A lower level needs fewer entries, so the account is that of the first one that is missing.
        let (price, saving) = (missing.len() as u64 * offer.price, self.offers.direct - offer.time);
        if let Some(claim) = missing.first().and_then(|&first| self.entries[first].claim_or_forgo(price, saving))
            && let Some(mut charge) = claim.make_room(self.maker.place, missing.len() * offer.bytes)
            && let Some(forms) = self.prepare(processor, key, &missing, offer.bytes)?
        {
            for (words, &entry) in forms.into_iter().zip(&missing) {
                let (kind, maker, charge) = (Kind::PreparedEntry, self.maker.clone(), charge.split_off(offer.bytes));
                prepared[entry] = Some(self.entries[entry].keep(Derived { kind, maker, words, charge }));
            }
        }
        Ok(prepared.into_iter().collect::<Option<_>>().map_or(Choice::Direct, Choice::Decomposed))
    }

    /// The prepared form of each `missing` entry, of so many `bytes`. `None` if there is no memory for them, since they
    /// are not worth an eviction.
    fn prepare<P: Processor>(
        &self,
        processor: &P,
        key: &[&P::Words],
        missing: &[usize],
        bytes: usize,
    ) -> Result<Option<Vec<Words>>> {
        let chain = &self.maker.chain;
        let make = |entries: &[&P::Words]| {
            new_forms(processor, entries.len(), bytes / 8, |backend, targets| backend.prepare_entries(entries, targets))
        };
        let one_by_one = |compact: &CompactKey| {
            let prepared = missing.iter().map(|&entry| {
                let Some(whole) = compact.unpack(processor, chain.special(), &[entry])? else { return Ok(None) };
                Ok(make(&[P::Words::of(&whole[0])])?.and_then(|mut forms| forms.pop()))
            });
            prepared.collect::<Result<Option<_>>>()
        };
        let is_whole = P::Words::len(key[0]) == 2 * chain.primes.len() * chain.degree();
        let outcome = match &self.compact {
            _ if is_whole => make(&Vec::from_iter(missing.iter().map(|&entry| key[entry]))),
            Some(compact) => one_by_one(compact),
            None => Ok(None),
        };
        outcome.or_else(|error| if error.is_full_device() { Ok(None) } else { Err(error) })
    }

    /// Digits save less than a prepared key has cost, so they take only room that is free.
    fn hoisting<P: Processor>(&self, unhoisted: u64) -> Option<Choice> {
        let (source, Offer { time, price, bytes }) = self.source.as_ref().zip(self.offers.digits)?;
        let saving = unhoisted.checked_sub(time).filter(|&saving| saving > 0)?;
        if let Some(digits) = source.form(&self.maker).filter(|form| form.kind != Kind::PreparedEntry) {
            return Some(Choice::Hoisted(digits));
        }
        let sure_saving = saving * (self.count + self.followers) as u64 / self.count as u64;
        let claim = source.claim_or_forgo(price.saturating_sub(sure_saving), saving)?;
        Some(Choice::KeepingDigits(claim, self.maker.place.charge(bytes)?, P::Words::blank(bytes / 8)?))
    }

    /// Adds these to the thread's latest key switches, and drops the digits and the account of a source that has gone out
    /// of use.
    pub fn note(&self) {
        let mut recent = RECENT[slot_of_this_thread()].0.lock();
        let source = self.source.as_ref().map_or_else(Weak::new, Arc::downgrade);
        recent.extend(std::iter::repeat_n(source, self.count.min(DIGITS_PATIENCE)));
        while recent.len() > DIGITS_PATIENCE {
            let oldest = recent.pop_front().filter(|oldest| !recent.iter().any(|other| other.ptr_eq(oldest)));
            oldest.and_then(|holder| holder.upgrade()).inspect(|holder| holder.drop_digits());
        }
    }

    pub fn drop_digits(&self) {
        self.source.as_ref().inspect(|source| source.drop_digits());
    }
}
