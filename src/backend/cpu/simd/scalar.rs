//! One lane, for every processor.
#![allow(unsafe_code)]

use super::{Entry, HashLanes, Lanes};
use crate::math::modulus::subtract_if_at_least;

#[derive(Clone, Copy)]
pub struct Scalar;

impl Scalar {
    /// Hides where a word came from, so that the compiler neither turns a mask back into a branch, nor vectorises a
    /// loop of 64-bit products with instructions that have none.
    #[inline(always)]
    pub fn opaque(word: u64) -> u64 {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        let word = {
            let mut word = word;
            // SAFETY: the template is a comment, so nothing runs.
            unsafe { std::arch::asm!("/* {} */", inout(reg) word, options(pure, nomem, nostack, preserves_flags)) };
            word
        };
        word
    }
}

impl Lanes for Scalar {
    type Vector = u64;
    type Stored = u64;
    const WIDTH: usize = 1;

    #[inline(always)]
    fn enter<E: Entry, R>(self, work: impl FnOnce() -> R) -> R {
        E::scalar(work)
    }

    #[inline(always)]
    fn load(self, stored: &u64) -> u64 {
        *stored
    }

    #[inline(always)]
    fn store(self, stored: &mut u64, x: u64) {
        *stored = x;
    }

    #[inline(always)]
    fn splat(self, word: u64) -> u64 {
        word
    }

    #[inline(always)]
    fn spread(self, words: &[u64]) -> u64 {
        words[0]
    }

    #[inline(always)]
    fn permute(self, x: u64, _: &[u32]) -> u64 {
        x
    }

    #[inline(always)]
    fn prefetch(self, _address: *const u64) {
        // SAFETY: a prefetch has no effect on the program, whatever the address.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast())
        };
    }

    #[inline(always)]
    fn add(self, a: u64, b: u64) -> u64 {
        a.wrapping_add(b)
    }

    #[inline(always)]
    fn sub(self, a: u64, b: u64) -> u64 {
        a.wrapping_sub(b)
    }

    #[inline(always)]
    fn and(self, a: u64, b: u64) -> u64 {
        a & b
    }

    #[inline(always)]
    fn shift_right(self, x: u64, bits: u32) -> u64 {
        x >> bits
    }

    #[inline(always)]
    fn subtract_if_at_least(self, x: u64, bound: u64) -> u64 {
        subtract_if_at_least(x, bound)
    }

    #[inline(always)]
    fn regroup(self, _: u32, a: u64, b: u64) -> (u64, u64) {
        (a, b)
    }

    #[inline(always)]
    fn ungroup(self, _: u32, a: u64, b: u64) -> (u64, u64) {
        (a, b)
    }
}

impl HashLanes for Scalar {
    #[inline(always)]
    fn xor(self, a: u64, b: u64) -> u64 {
        a ^ b
    }

    #[inline(always)]
    fn and_not(self, a: u64, b: u64) -> u64 {
        !a & b
    }

    #[inline(always)]
    fn rotate_right(self, x: u64, bits: u32) -> u64 {
        x.rotate_right(bits)
    }
}
