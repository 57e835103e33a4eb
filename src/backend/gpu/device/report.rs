//! The page-locked slots to which kernels write the leading words of results, and which the host polls.

use std::sync::atomic::{AtomicU64, Ordering};

use smallvec::SmallVec;

use crate::backend::gpu::driver::{Address, Driver, PageLocked};
use crate::backend::gpu::params::MOST_REPORTED;
use crate::error::{Error, Result};

const SLOTS: usize = 32;
/// No canonical word is this large.
const NOT_REPORTED: u64 = u64::MAX;
/// A few hundred microseconds of polling pass between checks that the device is still alive.
const POLLS_PER_CHECK: usize = 1 << 13;

/// The first word of each of some polynomials.
pub type LeadingWords = SmallVec<[u64; 4]>;

/// A ring of slots, for the kernels of one stream.
pub struct Reports {
    memory: PageLocked,
    /// Reports are numbered in order. So many have been opened, and no kernel still writes the first `settled`.
    opened: usize,
    settled: usize,
}

/// The slot that one kernel writes to.
#[derive(Clone, Copy)]
pub struct Report {
    pub address: Address,
    number: usize,
    polys: usize,
}

impl Reports {
    pub fn new(driver: &dyn Driver) -> Result<Self> {
        Ok(Self { memory: driver.allocate_page_locked(SLOTS * MOST_REPORTED)?, opened: 0, settled: 0 })
    }

    /// Takes the next slot. If every slot is open, it first calls `wait_for_stream`.
    pub fn open(&mut self, polys: usize, wait_for_stream: impl FnOnce() -> Result<()>) -> Result<Report> {
        if self.opened - self.settled == SLOTS {
            wait_for_stream()?;
            self.settled = self.opened;
        }
        let (number, first_word) = (self.opened, self.opened % SLOTS * MOST_REPORTED);
        self.opened += 1;
        expect_words(&self.memory.words[first_word..][..MOST_REPORTED][..polys]);
        Ok(Report { address: self.memory.address + 8 * first_word as u64, number, polys })
    }

    /// Polls for a report, which is quicker than waiting for its kernel to end. `None` if its slot has been reused.
    pub fn wait_for(
        &mut self,
        report: Report,
        stream_is_idle: impl Fn() -> Result<bool>,
    ) -> Result<Option<LeadingWords>> {
        if self.opened - report.number > SLOTS {
            return Ok(None);
        }
        let words = &self.memory.words[report.number % SLOTS * MOST_REPORTED..][..report.polys];
        let words = await_words(words, stream_is_idle)?;
        // Every earlier kernel of this stream has ended.
        self.settled = self.settled.max(report.number + 1);
        Ok(Some(words))
    }
}

/// Comes before the launch of the kernel that writes them.
pub fn expect_words(words: &[AtomicU64]) {
    words.iter().for_each(|word| word.store(NOT_REPORTED, Ordering::Release));
}

pub fn have_arrived(words: &[AtomicU64]) -> bool {
    words.iter().all(|word| word.load(Ordering::Acquire) != NOT_REPORTED)
}

pub fn await_words<Words: FromIterator<u64>>(
    words: &[AtomicU64],
    stream_is_idle: impl Fn() -> Result<bool>,
) -> Result<Words> {
    let arrives_soon = || {
        (0..POLLS_PER_CHECK).any(|_| {
            std::hint::spin_loop();
            have_arrived(words)
        })
    };
    // The query comes first, since under Windows the driver holds launches back until it is asked about them.
    while !have_arrived(words) {
        if stream_is_idle()? && !have_arrived(words) {
            return Err(Error::Internal("a kernel ended without its report".into()));
        }
        if !arrives_soon() {
            std::thread::yield_now();
        }
    }
    Ok(words.iter().map(|word| word.load(Ordering::Relaxed)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_that_the_driver_holds_back_is_asked_for() {
        let words = [AtomicU64::new(NOT_REPORTED)];
        let submit = || {
            words[0].store(7, Ordering::Release);
            Ok(false)
        };
        assert_eq!(await_words(&words, submit), Ok(vec![7]));
    }
}
