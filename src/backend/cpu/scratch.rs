//! Working memory.
//!
//! A thread keeps the buffers that a step is done with for its next step. At the end of its call it hands these spares
//! to a shared shelf, so that idle threads keep none and a busy one finds them again.

use std::borrow::{Borrow, BorrowMut};
use std::cell::{Cell, RefCell};
use std::mem::{ManuallyDrop, take};
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::system::memory::Aligned;
use crate::system::wiping;

/// No step holds more buffers than this at once.
const MOST_SPARES: usize = 8;
/// The shelf keeps this much in any case. Beyond it, it keeps two threads' spares and one more for each that is in a call.
const SHELF_BYTES: usize = 16 << 20;
/// More than the stack frames of a step or a hash.
const WIPED_STACK_WORDS: usize = 2048;

/// In order of size.
type Spares = Vec<Aligned>;

static SHELF: Mutex<Shelf> = Mutex::new(Shelf { idle: Vec::new(), borrowers: 0 });

thread_local! {
    // It has no destructor, so the destructors of the program's thread-local and static objects can compute too.
    static SPARES: RefCell<ManuallyDrop<Option<Spares>>> = const { RefCell::new(ManuallyDrop::new(None)) };
    static WIPING: Cell<bool> = const { Cell::new(false) };
}

struct Shelf {
    /// The oldest first.
    idle: Vec<Spares>,
    borrowers: usize,
}

impl Shelf {
    fn lend(&mut self) -> Spares {
        self.borrowers += 1;
        self.idle.pop().unwrap_or_default()
    }

    /// Returns what there is no room for.
    fn take_back(&mut self, spares: Spares) -> Vec<Spares> {
        self.borrowers -= 1;
        self.idle.push(spares);
        let mut surplus = Vec::new();
        while self.idle.len() > 2 + self.borrowers && self.bytes() > SHELF_BYTES {
            surplus.push(self.idle.remove(0));
        }
        surplus
    }

    fn bytes(&self) -> usize {
        self.idle.iter().flatten().map(|spare| size_of_val(&**spare)).sum()
    }
}

fn shelf() -> MutexGuard<'static, Shelf> {
    SHELF.lock().unwrap_or_else(PoisonError::into_inner)
}

fn with_spares<T>(work: impl FnOnce(&mut Spares) -> T) -> T {
    SPARES.with_borrow_mut(|spares| work(spares.get_or_insert_with(|| shelf().lend())))
}

/// Ends a call of one of the program's threads.
#[inline]
pub fn hand_back_spares() {
    if SPARES.with_borrow(|spares| spares.is_some()) {
        shelve_spares();
    }
}

#[inline(never)]
fn shelve_spares() {
    if let Some(spares) = SPARES.with_borrow_mut(|spares| spares.take()) {
        let surplus = shelf().take_back(spares);
        drop(surplus);
    }
}

/// Gives this thread's spares and the shelf's back to the system.
pub fn free_spares() {
    with_spares(Vec::clear);
    shelf().idle.clear();
}

/// Gives a new thread spares that never pass through the shelf, and frees them when it is dropped.
pub struct OwnSpares(());

impl OwnSpares {
    pub fn new() -> Self {
        SPARES.with_borrow_mut(|spares| **spares = Some(Vec::new()));
        Self(())
    }
}

impl Drop for OwnSpares {
    fn drop(&mut self) {
        SPARES.with_borrow_mut(|spares| **spares = None);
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
        // If even the largest is too small, a new one takes its place.
        let spare = with_spares(|spares| match spares.iter().position(|spare| spare.len() >= len) {
            Some(index) => Some(spares.remove(index)),
            None => spares.pop().and(None),
        });
        Self { words: spare.unwrap_or_else(|| Aligned::zeroed(len)), len, wipe: is_wiping() }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.wipe {
            wipe(self);
        }
        let words = take(&mut self.words);
        with_spares(|spares| {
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

/// Zeroes the frames of the functions that the caller has just called, into which the compiler spills their values. The
/// padding of an object that is made later could otherwise carry those to the heap.
#[inline(never)]
pub fn wipe_stack() {
    wipe(&mut [0; WIPED_STACK_WORDS]);
}

pub fn is_wiping() -> bool {
    WIPING.get() || wiping::is_on()
}

/// Sets whether the scratch memory that this thread takes during `work` is wiped, and its stack afterwards.
pub fn with_wiping<T>(wipe: bool, work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            WIPING.set(self.0);
        }
    }
    #[inline(never)]
    fn in_own_frame<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    let restore = Restore(WIPING.replace(wipe));
    let result = in_own_frame(work);
    if wipe && !restore.0 {
        wipe_stack();
    }
    result
}

#[cfg(test)]
pub fn spares_are_blank() -> bool {
    with_spares(|spares| spares.iter().all(|spare| spare.iter().all(|&word| word == 0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shelf_serves_a_busy_crowd_and_keeps_little_for_an_idle_one() {
        let mut shelf = Shelf { idle: Vec::new(), borrowers: 32 };
        let spares = || vec![Aligned::zeroed(5 << 17)];
        // Half of the threads are between two calls.
        assert!((0..16).all(|_| shelf.take_back(spares()).is_empty()));
        assert!((0..16).all(|_| shelf.lend().len() == 1));
        (0..32).for_each(|_| drop(shelf.take_back(spares())));
        assert_eq!(shelf.bytes(), 15 << 20);
    }

    #[test]
    fn one_thread_finds_its_spares_again_however_large() {
        let mut shelf = Shelf { idle: Vec::new(), borrowers: 1 };
        shelf.take_back(vec![Aligned::zeroed(SHELF_BYTES)]);
        assert_eq!(shelf.lend()[0].len(), SHELF_BYTES);
    }
}
