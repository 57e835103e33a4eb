//! Host memory for words that no array has room for, and the idle blocks that it is taken from.

use std::collections::VecDeque;
use std::mem::take;
use std::ops::{Deref, DerefMut};

use parking_lot::Mutex;

use super::budget::{self, Account, Charge};
use crate::backend::cpu::wipe;
use crate::error::Result;
use crate::system::memory::{self, Aligned};
use crate::system::wiping;

/// A flush that fills the budget needs blocks of several sizes in turn. So much may be idle beyond the budget.
const SPARE_BYTES: usize = 8 << 20;

static IDLE_BYTES: Account = Account::new();
/// Fresh pages cost more than most steps, so blocks wait here while the budget has room. The oldest comes first.
static IDLE: Mutex<VecDeque<(Aligned, Charge)>> = Mutex::new(VecDeque::new());

pub struct OwnWords {
    memory: Aligned,
    len: usize,
    charge: Charge,
}

impl OwnWords {
    /// Unspecified words, which count against the budget.
    pub fn take(len: usize) -> Result<Self> {
        Self::take_with(len, budget::OWN.charge(8 * len))
    }

    /// Unspecified words, which the caller counts elsewhere.
    pub fn uncounted(len: usize) -> Result<Self> {
        Self::take_with(len, budget::OWN.nothing())
    }

    fn take_with(len: usize, mut charge: Charge) -> Result<Self> {
        let mut idle = IDLE.lock();
        // A chain of calls shrinks its results step by step, and the budget has no room for blocks of each size.
        let within = |most: usize| idle.iter().rposition(|(memory, _)| (len..=most).contains(&memory.len()));
        let fitting = within(len + len / 4).or_else(|| within(len * 5 / 2).filter(|_| charge.bytes() > 0));
        let reused = fitting.and_then(|index| idle.remove(index));
        drop(idle);
        if let Some((memory, _)) = reused.as_ref().filter(|_| charge.bytes() > 0) {
            charge.set(8 * memory.len());
        }
        let fresh = || {
            trim_idle();
            let memory = Aligned::zeroed(len);
            memory.ask_for_huge_pages();
            Ok::<_, crate::Error>(memory)
        };
        Ok(Self { memory: reused.map_or_else(|| memory::catching(fresh), |(memory, _)| Ok(memory))?, len, charge })
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }
}

/// Frees the idle blocks that the budget has no room for.
pub fn trim_idle() {
    let is_excessive = |idle: usize| memory::was_tight() || (idle > SPARE_BYTES && budget::exceeds(idle - SPARE_BYTES));
    while IDLE_BYTES.bytes() > 0 && is_excessive(IDLE_BYTES.bytes()) {
        // Unmapping takes long, so it comes after the lock is released.
        let oldest = IDLE.lock().pop_front();
        if oldest.is_none() {
            return;
        }
    }
}

impl Drop for OwnWords {
    fn drop(&mut self) {
        if wiping::is_on() {
            wipe(&mut self.memory);
        }
        self.charge.set(0);
        let charge = IDLE_BYTES.charge(8 * self.memory.len());
        IDLE.lock().push_back((take(&mut self.memory), charge));
        trim_idle();
    }
}

impl Deref for OwnWords {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        &self.memory[..self.len]
    }
}

impl DerefMut for OwnWords {
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.memory[..self.len]
    }
}
