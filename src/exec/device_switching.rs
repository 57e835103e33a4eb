//! The choice of method for a key switch on a device. As in `switching.rs`, each is set up once the calls so far would
//! have saved what it costs.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::backend::gpu::{DeviceArray, Offer, Session, Shared, Switch, Tables};
use crate::error::Result;
use crate::math::chain::Chain;
use crate::store::Content;
use crate::store::device_forms::{DeviceHolder, has_room};
use crate::system::tenancy::{OwnLine, SLOTS, slot_of_this_thread};

/// A ciphertext's digits are dropped once the thread has made so many key switches of others. That outlasts the further
/// steps of a rotation that has no key of its own.
const DIGITS_PATIENCE: usize = 5;

/// For each thread, the sources of its latest key switches.
static RECENT: [OwnLine<Mutex<VecDeque<Weak<DeviceHolder>>>>; SLOTS] =
    [const { OwnLine(Mutex::new(VecDeque::new())) }; SLOTS];

pub struct DeviceSwitch<'a> {
    pub tables: &'a Tables,
    pub chain: &'a Arc<Chain>,
    pub switch: Switch<'a>,
    /// The key switches of the batch.
    pub count: usize,
    /// The ciphertext that all of them rotate, if they may be hoisted.
    pub source: Option<(&'a Content, &'a DeviceArray)>,
    /// The rotations of that source that are sure to follow.
    pub followers: usize,
}

impl DeviceSwitch<'_> {
    /// `entries` are the contents of the key. A set-up that finds the device full is left out, and evicts nothing.
    pub fn choose<'c>(&self, entries: impl Iterator<Item = &'c Arc<Content>>) -> Result<Shared> {
        match self.choose_with_room(entries) {
            Err(error) if error.is_full_device() => Ok(Shared::Nothing),
            shared => shared,
        }
    }

    fn choose_with_room<'c>(&self, entries: impl Iterator<Item = &'c Arc<Content>>) -> Result<Shared> {
        let mut costs = self.tables.switch_costs(self.switch.limbs, self.count);
        costs.prepared_key.take_if(|_| self.switch.has_several_keys());
        let useful = if costs.prepared_key.is_some() { self.switch.limbs } else { 0 };
        let holders = Vec::from_iter(entries.take(useful).map(|entry| entry.derived_on_device()));
        let mut prepared = Vec::from_iter(holders.iter().map(|holder| holder.form(self.chain, self.tables.device)));
        let is_prepared = prepared.iter().all(Option::is_some);
        let unshared = costs.prepared_key.filter(|_| is_prepared).map_or(costs.direct, |offer| offer.time);

        let hoisting = self.source.zip(costs.digits.filter(|offer| offer.time < unshared));
        let holder = hoisting.map(|((content, _), _)| content.derived_on_device());
        note_switches(holder.as_ref(), self.count);
        if let Some((((_, source), offer), holder)) = hoisting.zip(holder)
            && let Some(digits) = self.digits(&holder, source, offer, unshared - offer.time)?
        {
            return Ok(Shared::Digits(digits));
        }
        let Some(offer) = costs.prepared_key else { return Ok(Shared::Nothing) };
        self.prepare_if_due(&holders, &mut prepared, offer, costs.direct - offer.time)?;
        Ok(prepared.into_iter().collect::<Option<_>>().map_or(Shared::Nothing, Shared::PreparedKey))
    }

    fn digits(
        &self,
        holder: &Arc<DeviceHolder>,
        source: &DeviceArray,
        offer: Offer,
        saving: u64,
    ) -> Result<Option<DeviceArray>> {
        let kept = holder.form(self.chain, self.tables.device);
        let sure_saving = saving * (self.count + self.followers) as u64 / self.count as u64;
        if kept.is_some()
            || !holder.is_due(offer.price.saturating_sub(sure_saving), saving)
            || !has_room(self.tables.device, offer.bytes)
        {
            return Ok(kept);
        }
        let digits = Session::new(self.tables)?.transform_digits(self.switch.limbs, source)?;
        digits.clone().map_or_else(|| holder.refuse(), |digits| holder.keep(self.chain, digits));
        Ok(digits)
    }

    /// A lower level needs fewer entries, so the account is that of the first one that is missing.
    fn prepare_if_due(
        &self,
        holders: &[Arc<DeviceHolder>],
        prepared: &mut [Option<DeviceArray>],
        offer: Offer,
        saving: u64,
    ) -> Result<()> {
        let missing = Vec::from_iter((0..prepared.len()).filter(|&entry| prepared[entry].is_none()));
        if missing.first().is_some_and(|&first| holders[first].is_due(missing.len() as u64 * offer.price, saving))
            && has_room(self.tables.device, missing.len() * offer.bytes)
        {
            let entries = Vec::from_iter(missing.iter().map(|&entry| self.switch.key[entry]));
            for (entry, form) in missing.into_iter().zip(Session::new(self.tables)?.prepare_entries(&entries)?) {
                holders[entry].keep(self.chain, prepared[entry].insert(form).clone());
            }
        }
        Ok(())
    }
}

/// Notes `count` key switches of this thread, and drops the digits and the account of a source that has gone out of use.
pub fn note_switches(source: Option<&Arc<DeviceHolder>>, count: usize) {
    let mut recent = RECENT[slot_of_this_thread()].0.lock();
    recent.extend(std::iter::repeat_n(source.map_or_else(Weak::new, Arc::downgrade), count.min(DIGITS_PATIENCE)));
    while recent.len() > DIGITS_PATIENCE {
        let oldest = recent.pop_front().filter(|oldest| !recent.iter().any(|other| other.ptr_eq(oldest)));
        oldest.and_then(|holder| holder.upgrade()).inspect(|holder| holder.clear());
    }
}
