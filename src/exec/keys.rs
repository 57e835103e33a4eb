//! Gives a key switch its key. Of a compact one, it gets only the entries and the limbs that its level uses.

use std::sync::Arc;

use super::processor::{OnCpu, Processor, new_forms};
use super::uploads::upload_key;
use crate::backend::client::Client;
use crate::backend::gpu::{Device, DeviceArray, Session, Tables};
use crate::backend::packed::cut_len;
use crate::error::Result;
use crate::runtime::{self, DeviceState};
use crate::stats::{STATS, Shortcut};
use crate::store::derived::{Derived, FormWords, Kind, Words};
use crate::store::{self, Compact, Content, SharedWords, budget};
use crate::system::memory;

/// The entries that a key switch uses, one for each of its limbs. The caller is a dependent of each.
pub struct CompactKey(Vec<(Arc<Content>, Arc<Compact>)>);

impl CompactKey {
    /// `None` unless there are some, and all are compact.
    pub fn of<'a>(entries: impl Iterator<Item = &'a Arc<Content>>) -> Option<Self> {
        entries
            .map(|entry| Some((Arc::clone(entry), entry.compact()?)))
            .collect::<Option<Vec<_>>>()
            .filter(|all| !all.is_empty())
            .map(Self)
    }

    fn entries(&self) -> impl Iterator<Item = &Arc<Compact>> {
        self.0.iter().map(|(_, compact)| compact)
    }

    /// Cuts with at least so many `limbs` beside the special prime's. Those that the device lacks are uploaded.
    pub fn on_device(&self, tables: &Tables, limbs: usize) -> Result<Vec<DeviceArray>> {
        let known = Vec::from_iter(self.entries().map(|entry| entry.cut_on(tables.device)));
        let (limbs, len) = cut_size(limbs, tables.degree(), known.iter().flatten().map(DeviceArray::len));
        let mut cuts = Vec::from_iter(known.into_iter().map(|cut| cut.filter(|cut| cut.len() == len)));
        let missing = Vec::from_iter(self.entries().zip(&mut cuts).filter(|(_, cut)| cut.is_none()));
        if !missing.is_empty() {
            let (session, mut arrays) = (Session::for_uploads(tables)?, vec![DeviceArray::default(); missing.len()]);
            let packed = Vec::from_iter(missing.iter().map(|(entry, _)| entry.entry()));
            session.unpack(limbs, &packed, &mut Vec::from_iter(&mut arrays))?;
            session.finish(&mut arrays)?;
            STATS.count_shortcut(Shortcut::CutEntry, missing.len());
            missing.into_iter().zip(arrays).for_each(|((entry, cut), array)| entry.keep_cut(cut.insert(array).clone()));
        }
        self.entries().for_each(|entry| entry.note_use());
        Ok(cuts.into_iter().flatten().collect())
    }

    /// The cuts on the host, which keeps them if its cache has room. `None` if the entries are better unpacked whole
    /// into their own arrays, as they are when that takes less memory than having a cut beside the packed words.
    fn on_host(&self, processor: &OnCpu) -> Result<Option<Vec<Arc<Derived>>>> {
        let (maker, first) = (processor.maker(), &self.0[0].1);
        let known = Vec::from_iter(self.entries().map(|entry| entry.on_host.form(&maker)));
        let (limbs, len) =
            cut_size(self.0.len(), maker.chain.degree(), known.iter().flatten().map(|cut| words_of(cut).len()));
        let mut cuts = Vec::from_iter(known.into_iter().map(|cut| cut.filter(|cut| words_of(cut).len() == len)));
        let missing = Vec::from_iter((0..cuts.len()).filter(|&entry| cuts[entry].is_none()));
        if missing.is_empty() {
            return Ok(cuts.into_iter().collect());
        }
        // A GPU that is starting is about to take the key over.
        let is_for_good = !matches!(runtime::current().device, DeviceState::Starting);
        let growth = first.whole_len() - first.entry().words.len();
        let mut charge = is_for_good.then(|| maker.place.charge(8 * missing.len() * len.min(growth))).flatten();
        if let Some(charge) = charge.as_mut().filter(|_| growth <= len) {
            missing.iter().for_each(|&entry| self.0[entry].0.charge_unpacking(charge.split_off(8 * growth)));
            return Ok(None);
        }
        let Some(made) = (!memory::was_tight()).then(|| self.unpack(processor, limbs, &missing)).transpose()?.flatten()
        else {
            return Ok(None);
        };
        for (words, &entry) in made.into_iter().zip(&missing) {
            let own = charge.as_mut().map_or(budget::OWN.charge(8 * len), |charge| charge.split_off(8 * len));
            let cut = Derived { kind: Kind::Cut, maker: maker.clone(), words, charge: own };
            cuts[entry] = Some(if charge.is_some() { self.0[entry].1.on_host.keep(cut) } else { Arc::new(cut) });
        }
        Ok(cuts.into_iter().collect())
    }

    /// New cuts of the `chosen` entries. `None` if the host has no memory for them.
    pub fn unpack<P: Processor>(&self, processor: &P, limbs: usize, chosen: &[usize]) -> Result<Option<Vec<Words>>> {
        let len = cut_len(processor.context().chain.degree(), limbs);
        let packed = Vec::from_iter(chosen.iter().map(|&entry| self.0[entry].1.entry()));
        STATS.count_shortcut(Shortcut::CutEntry, chosen.len());
        new_forms(processor, chosen.len(), len, |backend, targets| backend.unpack(limbs, &packed, targets))
    }
}

/// The limbs beside the special prime's and the words of a key's cuts, for a level of so many `limbs`. All entries are
/// cut alike, so they follow the longest of the cuts that some have, by their `lengths`, if that is enough.
fn cut_size(limbs: usize, degree: usize, lengths: impl Iterator<Item = usize>) -> (usize, usize) {
    let len = lengths.fold(cut_len(degree, limbs), usize::max);
    (len / 2 / degree - 1, len)
}

pub enum HostEntry {
    Whole(SharedWords),
    Cut(Arc<Derived>),
}

impl HostEntry {
    pub fn words(&self) -> &[u64] {
        match self {
            Self::Whole(words) => words,
            Self::Cut(cut) => words_of(cut),
        }
    }
}

/// The words of those `entries` of a key that a key switch uses. The caller is a dependent of each.
pub fn key_on_host<'a>(
    processor: &OnCpu,
    entries: impl Iterator<Item = &'a Arc<Content>> + Clone,
) -> Result<Vec<HostEntry>> {
    match CompactKey::of(entries.clone()).map(|key| key.on_host(processor)).transpose()?.flatten() {
        Some(cuts) => Ok(cuts.into_iter().map(HostEntry::Cut).collect()),
        None => entries.map(|entry| entry.on_host().map(HostEntry::Whole)).collect(),
    }
}

/// As [`key_on_host`], for a device. The range of the words has been checked.
pub fn key_on_device<'a>(
    tables: &Tables,
    entries: impl Iterator<Item = &'a Arc<Content>> + Clone,
) -> Result<Vec<DeviceArray>> {
    if let Some(key) = CompactKey::of(entries.clone()) {
        return key.on_device(tables, key.0.len());
    }
    // The program has read or replaced some entries. The rest go up whole too, but still without their seeded halves.
    for entry in entries.clone().filter(|entry| entry.compact().is_some()) {
        entry.on_host()?;
    }
    upload_key(tables, entries.clone())?;
    entries.map(|entry| entry.on_device(tables.device)).collect()
}

fn words_of(cut: &Derived) -> &[u64] {
    FormWords::of(&cut.words)
}

/// Lets the next key, of so many `bytes`, go up beside the kernels that are about to be launched on a full device.
///
/// An upload into evicted memory has to wait for all kernels that were queued before the eviction. So that comes now.
pub fn make_room_for_next_key(device: &'static Device, bytes: impl FnOnce() -> usize) -> Result<()> {
    let bytes = if device.room() == usize::MAX { 0 } else { bytes() };
    if bytes > 0 && device.bytes_in_use() + bytes > device.room() && store::evict(device, bytes)? > 0 {
        STATS.count_shortcut(Shortcut::KeyAhead, 1);
        device.upload_streams()?.catch_up()?;
    }
    Ok(())
}
