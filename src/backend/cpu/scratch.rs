//! Working memory, which each thread keeps for its next step.

use std::borrow::{Borrow, BorrowMut};
use std::cell::{Cell, RefCell};
use std::mem::take;
use std::ops::{Deref, DerefMut};

const LINE_WORDS: usize = 8;

/// No step holds more buffers than this at once.
const MOST_SPARES: usize = 8;

thread_local! {
    static SPARES: RefCell<Vec<Aligned>> = const { RefCell::new(Vec::new()) };
    static WIPING: Cell<bool> = const { Cell::new(false) };
}

/// Words that start on a cache line, so that no vector straddles two.
#[derive(Default)]
pub struct Aligned {
    storage: Vec<u64>,
    start: usize,
    len: usize,
}

impl Aligned {
    pub fn zeroed(len: usize) -> Self {
        let storage = vec![0; len + LINE_WORDS - 1];
        let start = (storage.as_ptr().addr() / size_of::<u64>()).wrapping_neg() % LINE_WORDS;
        Self { storage, start, len }
    }
}

impl Deref for Aligned {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        &self.storage[self.start..][..self.len]
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.storage[self.start..][..self.len]
    }
}

/// Aligned words with unspecified contents. If taken inside [`with_wiping`], they are wiped when dropped.
pub struct Scratch {
    words: Aligned,
    len: usize,
    wipe: bool,
}

impl Scratch {
    pub fn take(len: usize) -> Self {
        // `try_with` fails if a destructor of the program computes as its thread exits, after the spares are gone.
        let spare = SPARES.try_with(|spares| {
            let mut spares = spares.borrow_mut();
            // They are in order of size. If even the largest is too small, a new one takes its place.
            match spares.iter().position(|spare| spare.len() >= len) {
                Some(index) => Some(spares.remove(index)),
                None => spares.pop().and(None),
            }
        });
        Self { words: spare.ok().flatten().unwrap_or_else(|| Aligned::zeroed(len)), len, wipe: is_wiping() }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.wipe {
            wipe(self);
        }
        let words = take(&mut self.words);
        let _ = SPARES.try_with(|spares| {
            let mut spares = spares.borrow_mut();
            if spares.len() < MOST_SPARES {
                let index = spares.partition_point(|spare| spare.len() < words.len());
                spares.insert(index, words);
            }
        });
    }
}

impl Deref for Scratch {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        &self.words[..self.len]
    }
}

impl DerefMut for Scratch {
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.words[..self.len]
    }
}

impl Borrow<[u64]> for Scratch {
    fn borrow(&self) -> &[u64] {
        self
    }
}

impl BorrowMut<[u64]> for Scratch {
    fn borrow_mut(&mut self) -> &mut [u64] {
        self
    }
}

/// Zeroes words at the speed of `memset`, which `Zeroize`'s volatile stores of one word each do not reach.
pub fn wipe(words: &mut [u64]) {
    words.fill(0);
    zeroize::optimization_barrier(words);
}

pub fn is_wiping() -> bool {
    WIPING.get()
}

/// Sets whether the scratch memory that this thread takes during `work` is wiped.
pub fn with_wiping<T>(wipe: bool, work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            WIPING.set(self.0);
        }
    }
    let _restore = Restore(WIPING.replace(wipe));
    work()
}

#[cfg(test)]
pub fn spares_are_blank() -> bool {
    SPARES.with_borrow(|spares| spares.iter().all(|spare| spare.iter().all(|&word| word == 0)))
}
