//! A content's words on the host: borrowed from one of SEAL's arrays, or in memory of the content's own.

use std::collections::VecDeque;
use std::mem::take;
use std::ops::{Deref, DerefMut};

use parking_lot::Mutex;

use crate::backend::cpu::{bulk, wipe};
use crate::error::Result;
use crate::system::memory::{self, Aligned};
use crate::system::wiping;

/// Fresh pages cost more than most steps, so idle memory is kept up to this size.
const MOST_IDLE_BYTES: usize = 512 << 20;

/// The oldest first, with their bytes in all.
static IDLE: Mutex<(VecDeque<Aligned>, usize)> = Mutex::new((VecDeque::new(), 0));

/// The words of an array, which its mirror takes back before anything writes, moves or frees them.
pub trait Loan: Send + Sync {
    fn words(&self) -> &[u64];
}

/// The memory of a stale array, in which the words of its value can be saved without taking any more.
pub trait Home: Loan {
    fn fill(&mut self, write: &mut dyn FnMut(&mut [u64]) -> Result<()>) -> Result<()>;
}

pub enum HostWords {
    Borrowed(Box<dyn Loan>),
    Own(OwnWords),
}

impl Deref for HostWords {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        match self {
            Self::Borrowed(loan) => loan.words(),
            Self::Own(words) => words,
        }
    }
}

pub struct OwnWords {
    memory: Aligned,
    len: usize,
}

impl OwnWords {
    /// The words are unspecified.
    pub fn take(len: usize) -> Result<Self> {
        let mut idle = IDLE.lock();
        let fitting = idle.0.iter().rposition(|memory| (len..=len + len / 2).contains(&memory.len()));
        let reused = fitting.and_then(|index| idle.0.remove(index)).inspect(|memory| idle.1 -= 8 * memory.len());
        drop(idle);
        Ok(Self {
            memory: reused.map_or_else(|| memory::catching(|| Ok::<_, crate::Error>(Aligned::zeroed(len))), Ok)?,
            len,
        })
    }

    pub fn copy_of(words: &[u64]) -> Result<Self> {
        let mut own = Self::take(words.len())?;
        bulk::copy(&mut own, words);
        Ok(own)
    }

    pub fn ask_for_huge_pages(&self) {
        self.memory.ask_for_huge_pages();
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }
}

impl Drop for OwnWords {
    fn drop(&mut self) {
        if wiping::is_on() {
            wipe(&mut self.memory);
        }
        let (mut idle, mut surplus) = (IDLE.lock(), Vec::new());
        idle.1 += 8 * self.memory.len();
        idle.0.push_back(take(&mut self.memory));
        while idle.1 > if memory::was_limited() { 0 } else { MOST_IDLE_BYTES } {
            surplus.extend(idle.0.pop_front().inspect(|memory| idle.1 -= 8 * memory.len()));
        }
        // Unmapping takes long, and needs no lock.
        drop(idle);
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
