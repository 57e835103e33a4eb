//! Which saved bytes a context has loaded and when, with the results that `SEALJET_REUSE=1` keeps for the next time.

use std::collections::BTreeMap;

use super::budget::Charge;

/// When so many different loads have been seen, all are forgotten.
const MOST_FINGERPRINTS: usize = 1 << 17;
const LOADS_SKIPPED_AFTER_FAILURE: u32 = 16;
/// A kept load has its saved bytes and its words, which a seed makes twice as many.
const KEPT_PER_SAVED_BYTE: usize = 3;

/// Sets bytes aside for a kept load, if there is room.
pub type Reserve = fn(usize) -> Option<Charge>;

pub struct LoadHistory<Kept> {
    /// Unlike a hash table, a tree stays quick whatever fingerprints the input has been crafted to have.
    entries: BTreeMap<u64, Entry<Kept>>,
    /// Time is counted in loads.
    now: u64,
    /// No kept entry was last loaded before this.
    oldest_kept: u64,
    reserve: Reserve,
}

struct Entry<Kept> {
    last_load: u64,
    /// So many loads have to pass before one is kept.
    loads_to_skip: u32,
    kept: Option<(Kept, Charge)>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Finding<Kept> {
    /// The result of some bytes with this fingerprint.
    Kept(Kept),
    WorthKeeping,
    Nothing,
}

impl<Kept: Clone> LoadHistory<Kept> {
    pub fn new(reserve: Reserve) -> Self {
        Self { entries: BTreeMap::new(), now: 0, oldest_kept: 0, reserve }
    }

    /// Notes a load of `size` saved bytes. It is worth keeping when it comes a second time, since most never do.
    pub fn note(&mut self, fingerprint: u64, size: usize) -> Finding<Kept> {
        if self.entries.len() == MOST_FINGERPRINTS && !self.entries.contains_key(&fingerprint) {
            self.entries.clear();
        }
        self.now += 1;
        let entry = self.entries.entry(fingerprint).or_insert(Entry { last_load: 0, loads_to_skip: 1, kept: None });
        let gap = self.now - std::mem::replace(&mut entry.last_load, self.now);
        if let Some((kept, _)) = &entry.kept {
            return Finding::Kept(kept.clone());
        }
        if entry.loads_to_skip > 0 {
            entry.loads_to_skip -= 1;
            return Finding::Nothing;
        }
        // Only what is long overdue makes way. Dropping the oldest would, in a scan that does not fit, keep nothing in time.
        if !self.has_room_for(size) && self.now - self.oldest_kept > 2 * gap {
            self.drop_kept_before(self.now - 2 * gap);
        }
        if self.has_room_for(size) { Finding::WorthKeeping } else { Finding::Nothing }
    }

    /// Keeps a result of so many bytes. With none, or with no room for it, the next few loads do not try again.
    pub fn keep(&mut self, fingerprint: u64, result: Option<(Kept, usize)>) {
        if let Some(entry) = self.entries.get_mut(&fingerprint) {
            entry.kept = result.and_then(|(kept, bytes)| Some((kept, (self.reserve)(bytes)?)));
            entry.loads_to_skip = if entry.kept.is_some() { 0 } else { LOADS_SKIPPED_AFTER_FAILURE };
        }
    }

    pub fn drop_all(&mut self) {
        self.entries.clear();
    }

    fn has_room_for(&self, saved_bytes: usize) -> bool {
        (self.reserve)(KEPT_PER_SAVED_BYTE * saved_bytes).is_some()
    }

    fn drop_kept_before(&mut self, time: u64) {
        self.entries.values_mut().filter(|entry| entry.last_load < time).for_each(|entry| entry.kept = None);
        let kept = self.entries.values().filter(|entry| entry.kept.is_some());
        self.oldest_kept = kept.map(|entry| entry.last_load).min().unwrap_or(self.now);
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::store::budget::Account;

    /// Loads one byte with each fingerprint, and returns how many of the loads were reused.
    fn scan(history: &mut LoadHistory<u64>, fingerprints: Range<u64>) -> usize {
        let is_reused = |&fingerprint: &u64| {
            let finding = history.note(fingerprint, 1);
            if finding == Finding::WorthKeeping {
                history.keep(fingerprint, Some((fingerprint, KEPT_PER_SAVED_BYTE)));
            }
            finding == Finding::Kept(fingerprint)
        };
        fingerprints.filter(is_reused).count()
    }

    #[test]
    fn a_scan_that_does_not_fit_keeps_its_start_until_another_takes_over() {
        static ROOM: Account = Account::new();
        let mut history = LoadHistory::new(|bytes| ROOM.charge_within(bytes, 10 * KEPT_PER_SAVED_BYTE));
        assert_eq!([(); 5].map(|()| scan(&mut history, 0..30)), [0, 0, 10, 10, 10]);
        assert_eq!([(); 5].map(|()| scan(&mut history, 30..38)).last(), Some(&8));
        history.drop_all();
        assert_eq!(ROOM.bytes(), 0);
    }

    #[test]
    fn a_load_that_could_not_be_kept_is_left_alone_for_a_while() {
        static ROOM: Account = Account::new();
        let mut history = LoadHistory::<u64>::new(|bytes| ROOM.charge_within(bytes, 100));
        assert_eq!([(); 2].map(|()| history.note(7, 1)), [Finding::Nothing, Finding::WorthKeeping]);
        for result in [None, Some((7, 101))] {
            history.keep(7, result);
            let skipped = (0..100).take_while(|_| history.note(7, 1) == Finding::Nothing).count();
            assert_eq!(skipped, LOADS_SKIPPED_AFTER_FAILURE as usize);
        }
    }
}
