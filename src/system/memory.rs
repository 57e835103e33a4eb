//! Host allocations that grow with the input, and so may be refused.
//!
//! Rust's own allocations abort the process when they fail. These unwind instead, as `std::bad_alloc` does, up to the
//! nearest [`catching`], so the steps in between need no error path of their own.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::NonNull;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytemuck::Zeroable;

use super::reserve;
use crate::error::{Error, Result};

/// An allocation counts as refused unless it leaves this much for the small ones around it, which cannot fail cleanly.
const HEADROOM: usize = 1 << 20;

/// From this size on, [`Aligned`] words have pages of their own. `malloc` would keep them after they are freed.
const LEAST_MAPPED_BYTES: usize = 64 << 10;

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// With less than this much left under a limit, memory is tight. It covers all that recording ever holds back.
const AMPLE_ROOM: usize = 1 << 30;
/// So long an answer of [`is_tight`] is good for, unless the limit has changed.
const PROBE_INTERVAL: Duration = Duration::from_millis(1);

static WAS_TIGHT: AtomicBool = AtomicBool::new(false);
/// How many threads are in the second attempt of [`rescuing`]. Their helpers allocate for them, so all threads share it.
static RESCUES: AtomicUsize = AtomicUsize::new(0);

struct Refused {
    bytes: usize,
}

fn refuse(bytes: usize) -> ! {
    // Unlike a panic, this prints nothing.
    resume_unwind(Box::new(Refused { bytes }))
}

/// Turns a refused allocation in `work` into [`Error::OutOfHostMemory`].
pub fn catching<T, E: From<Error>>(work: impl FnOnce() -> std::result::Result<T, E>) -> std::result::Result<T, E> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| match payload.downcast::<Refused>() {
        Ok(refused) => Err(Error::OutOfHostMemory { bytes: refused.bytes }.into()),
        Err(panic) => resume_unwind(panic),
    })
}

/// For work whose failure would lose a result: if it is refused memory, it runs again and may draw on the reserve.
pub fn rescuing<T>(work: impl Fn() -> Result<T>) -> Result<T> {
    struct Rescue;
    impl Drop for Rescue {
        fn drop(&mut self) {
            RESCUES.fetch_sub(1, Relaxed);
        }
    }
    match catching(&work) {
        Err(Error::OutOfHostMemory { .. }) => {
            // From here on, calls are not recorded and no idle memory is kept.
            is_tight();
            reserve::make_room_for_malloc();
            RESCUES.fetch_add(1, Relaxed);
            let _rescue = Rescue;
            catching(work)
        }
        outcome => outcome,
    }
}

pub fn is_rescuing() -> bool {
    RESCUES.load(Relaxed) > 0
}

/// Sets aside what [`rescuing`] needs to store `pending_bytes`, and for the steps that make a result of `result_bytes`.
pub fn prepare_rescue(pending_bytes: usize, result_bytes: usize) {
    reserve::cover(pending_bytes + 16 * result_bytes + (4 << 20));
}

/// Whether `bytes` more could be allocated now, and still leave the headroom.
pub fn has_room(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let fits = probe.try_reserve_exact(bytes + HEADROOM).is_ok();
    std::hint::black_box(&probe);
    fits
}

/// The least limit on the process's memory, if the system may refuse a moderate allocation. Otherwise it overcommits,
/// and ends a process that takes too much.
fn limit() -> Option<libc::rlim_t> {
    static IS_STRICT: LazyLock<bool> =
        LazyLock::new(|| std::fs::read("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode.starts_with(b"2")));
    let limit_of = |resource| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointer is to a live local.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur
    };
    Some(limit_of(libc::RLIMIT_AS).min(limit_of(libc::RLIMIT_DATA)))
        .filter(|&least| least != libc::RLIM_INFINITY || *IS_STRICT)
}

pub fn is_limited() -> bool {
    limit().is_some()
}

/// Whether the process is near a limit on its memory, so that a moderate allocation may be refused.
pub fn is_tight() -> bool {
    thread_local!(static PROBED: Cell<Option<(libc::rlim_t, Instant, bool)>> = const { Cell::new(None) });
    let is_tight = limit().is_some_and(|limit| match PROBED.get() {
        Some((known, time, answer)) if known == limit && time.elapsed() < PROBE_INTERVAL => answer,
        _ => {
            let answer = !has_room(AMPLE_ROOM);
            PROBED.set(Some((limit, Instant::now(), answer)));
            answer
        }
    });
    if is_tight != was_tight() {
        WAS_TIGHT.store(is_tight, Relaxed);
    }
    is_tight
}

/// The latest answer of [`is_tight`], for a caller that cannot afford its system calls.
pub fn was_tight() -> bool {
    WAS_TIGHT.load(Relaxed)
}

fn granted<T>(allocation: Option<T>, bytes: usize) -> T {
    allocation.filter(|_| is_rescuing() || has_room(0)).unwrap_or_else(|| refuse(bytes))
}

/// Comes before many small allocations, such as the rows of a matrix, which together fit in the headroom.
pub fn expect_headroom() {
    granted(Some(()), HEADROOM);
}

pub fn with_capacity<T>(len: usize) -> Vec<T> {
    let mut items = Vec::new();
    granted(items.try_reserve_exact(len).ok().map(|()| items), len.saturating_mul(size_of::<T>()))
}

pub fn zeroed<T: Zeroable>(len: usize) -> Vec<T> {
    let Some(layout) = Layout::array::<T>(len).ok().filter(|layout| layout.size() > 0) else {
        return collect((0..len).map(|_| T::zeroed()));
    };
    // SAFETY: the size is not zero, the layout is a vector's of this capacity, and zeros are a valid `T`.
    let items =
        unsafe { NonNull::new(alloc_zeroed(layout)).map(|start| Vec::from_raw_parts(start.as_ptr().cast(), len, len)) };
    granted(items, layout.size())
}

/// For a caller that returns errors anyway.
pub fn try_zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    catching(|| Ok(zeroed(len)))
}

pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut all = with_capacity(items.len());
    all.extend(items);
    all
}

/// Words that start on a cache line, so that no vector straddles two.
pub struct Aligned {
    start: NonNull<u64>,
    len: usize,
    is_reserved: bool,
}

// SAFETY: it owns its words, as a `Box` does.
unsafe impl Send for Aligned {}
// SAFETY: as above.
unsafe impl Sync for Aligned {}

impl Aligned {
    pub fn zeroed(len: usize) -> Self {
        let layout = Self::layout(len);
        if is_rescuing()
            && len > 0
            && let Some(start) = reserve::take(layout.size())
        {
            return Self { start, len, is_reserved: true };
        }
        // SAFETY: the size is not zero, and a new anonymous mapping overlaps nothing.
        let start = unsafe {
            match layout.size() {
                0 => return Self::default(),
                1..LEAST_MAPPED_BYTES => alloc_zeroed(layout).cast(),
                bytes => {
                    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
                    let pages = libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0);
                    if pages == libc::MAP_FAILED { std::ptr::null_mut() } else { pages.cast() }
                }
            }
        };
        granted(NonNull::new(start).map(|start| Self { start, len, is_reserved: false }), layout.size())
    }

    /// For words that are streamed again and again. Small pages would take a fault each, and then miss the TLB.
    pub fn ask_for_huge_pages(&self) {
        let bytes = Self::layout(self.len).size();
        if bytes >= HUGE_PAGE {
            // SAFETY: words of this size are a mapping of their own, and the advice changes none of them.
            unsafe { libc::madvise(self.start.as_ptr().cast(), bytes, libc::MADV_HUGEPAGE) };
        }
    }

    fn layout(len: usize) -> Layout {
        let bytes = len.saturating_mul(size_of::<u64>());
        Layout::from_size_align(bytes, CACHE_LINE).unwrap_or_else(|_| refuse(bytes))
    }
}

impl Default for Aligned {
    fn default() -> Self {
        Self { start: NonNull::dangling(), len: 0, is_reserved: false }
    }
}

impl Drop for Aligned {
    fn drop(&mut self) {
        let layout = Self::layout(self.len);
        // SAFETY: `zeroed` allocated the words in the way that this selects.
        unsafe {
            match layout.size() {
                0 => {}
                bytes if self.is_reserved => reserve::give_back(self.start, bytes),
                1..LEAST_MAPPED_BYTES => dealloc(self.start.as_ptr().cast(), layout),
                bytes => _ = libc::munmap(self.start.as_ptr().cast(), bytes),
            }
        }
    }
}

impl Deref for Aligned {
    type Target = [u64];

    #[inline]
    fn deref(&self) -> &[u64] {
        // SAFETY: it owns `len` initialized words.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl DerefMut for Aligned {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u64] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_becomes_an_error_and_a_panic_stays_one() {
        let refusal = Err(Error::OutOfHostMemory { bytes: 8 << 56 });
        assert_eq!(catching(|| Ok(zeroed::<u64>(1 << 56).len())), refusal);
        assert_eq!(catching(|| Ok(collect(0..1usize << 56).len())), refusal);
        assert_eq!(catching(|| Ok(Aligned::zeroed(1 << 56).len())), refusal);
        assert!(catch_unwind(|| catching::<(), Error>(|| resume_unwind(Box::new(())))).is_err());
    }

    #[test]
    fn aligned_words_are_zero_and_start_on_a_line() {
        for words in [1, 8191, 8192].map(Aligned::zeroed) {
            assert!(words.as_ptr().addr() % CACHE_LINE == 0 && words.iter().all(|&word| word == 0));
        }
    }
}
