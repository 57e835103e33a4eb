//! Eight lanes, with AVX-512 F and DQ, and with or without IFMA.
#![allow(unsafe_code)]

use std::arch::asm;
use std::arch::x86_64::*;

use super::{Entry, FloatLanes, HashLanes, IfmaLanes, Lanes, WideLanes};

#[derive(Clone, Copy)]
pub struct Avx512<const IFMA: bool>(());

impl<const IFMA: bool> Avx512<IFMA> {
    pub fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512dq")
            && (!IFMA || is_x86_feature_detected!("avx512ifma"));
        found.then_some(Self(()))
    }
}

/// Defines methods whose bodies use registers only.
macro_rules! methods {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: `self` comes from `detect`, which found the instructions, and no memory is touched.
            unsafe { $body }
        }
    )*};
}

/// Applies an intrinsic for doubles to integer vectors.
macro_rules! as_doubles {
    ($intrinsic:ident($($argument:expr),*)) => {
        _mm512_castpd_si512($intrinsic($(_mm512_castsi512_pd($argument)),*))
    };
}

impl<const IFMA: bool> Lanes for Avx512<IFMA> {
    type Vector = __m512i;
    type Stored = [u64; 8];
    const WIDTH: usize = 8;

    #[inline(always)]
    fn enter<E: Entry, R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: `self` comes from `detect`, which found the instructions.
        unsafe { if const { IFMA } { E::ifma(work) } else { E::avx512(work) } }
    }

    #[inline(always)]
    fn load(self, stored: &[u64; 8]) -> __m512i {
        // SAFETY: `self` proves the instruction, which reads the 64 bytes of `stored` at any alignment.
        unsafe { _mm512_loadu_si512(stored.as_ptr().cast()) }
    }

    #[inline(always)]
    fn store(self, stored: &mut [u64; 8], x: __m512i) {
        // SAFETY: `self` proves the instruction, which writes the 64 bytes of `stored` at any alignment.
        unsafe { _mm512_storeu_si512(stored.as_mut_ptr().cast(), x) }
    }

    #[inline(always)]
    fn spread(self, words: &[u64]) -> __m512i {
        // SAFETY: `self` proves the instructions, and each arm reads as many words as the slice has.
        unsafe {
            match words.len() {
                8 => _mm512_loadu_si512(words.as_ptr().cast()),
                4 => _mm512_broadcast_i64x4(_mm256_loadu_si256(words.as_ptr().cast())),
                2 => _mm512_broadcast_i64x2(_mm_loadu_si128(words.as_ptr().cast())),
                _ => self.splat(words[0]),
            }
        }
    }

    #[inline(always)]
    fn permute(self, x: __m512i, places: &[u32]) -> __m512i {
        let places = &places[..8];
        // SAFETY: `self` proves the instructions, and the load reads the 32 bytes of `places` at any alignment.
        unsafe { _mm512_permutexvar_epi64(_mm512_cvtepu32_epi64(_mm256_loadu_si256(places.as_ptr().cast())), x) }
    }

    #[inline(always)]
    fn prefetch(self, address: *const u64) {
        // SAFETY: a prefetch has no effect on the program, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }

    methods! {
        fn splat(word: u64) -> __m512i { _mm512_set1_epi64(word as i64) }
        fn add(a: __m512i, b: __m512i) -> __m512i { _mm512_add_epi64(a, b) }
        fn sub(a: __m512i, b: __m512i) -> __m512i { _mm512_sub_epi64(a, b) }
        fn and(a: __m512i, b: __m512i) -> __m512i { _mm512_and_si512(a, b) }
        fn shift_right(x: __m512i, bits: u32) -> __m512i { _mm512_srlv_epi64(x, _mm512_set1_epi64(bits.into())) }
        fn subtract_if_at_least(x: __m512i, bound: __m512i) -> __m512i {
            _mm512_min_epu64(x, _mm512_sub_epi64(x, bound))
        }
        // Interleaving rotates the bits of a word's position: the next one comes to choose the vector, and those that
        // number the parts gather at the bottom of the lane number.
        fn regroup(_depth: u32, a: __m512i, b: __m512i) -> (__m512i, __m512i) {
            (
                _mm512_permutex2var_epi64(a, _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11), b),
                _mm512_permutex2var_epi64(a, _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15), b),
            )
        }
        fn ungroup(_depth: u32, a: __m512i, b: __m512i) -> (__m512i, __m512i) {
            (
                _mm512_permutex2var_epi64(a, _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14), b),
                _mm512_permutex2var_epi64(a, _mm512_setr_epi64(1, 3, 5, 7, 9, 11, 13, 15), b),
            )
        }
    }
}

impl<const IFMA: bool> HashLanes for Avx512<IFMA> {
    methods! {
        fn xor(a: __m512i, b: __m512i) -> __m512i { _mm512_xor_si512(a, b) }
        fn and_not(a: __m512i, b: __m512i) -> __m512i { _mm512_andnot_si512(a, b) }
        fn rotate_right(x: __m512i, bits: u32) -> __m512i { _mm512_rorv_epi64(x, _mm512_set1_epi64(bits.into())) }
    }
}

impl<const IFMA: bool> FloatLanes for Avx512<IFMA> {
    methods! {
        fn float_add(a: __m512i, b: __m512i) -> __m512i { as_doubles!(_mm512_add_pd(a, b)) }
        fn float_sub(a: __m512i, b: __m512i) -> __m512i { as_doubles!(_mm512_sub_pd(a, b)) }
        fn float_mul(a: __m512i, b: __m512i) -> __m512i { as_doubles!(_mm512_mul_pd(a, b)) }
        fn float_mul_add(a: __m512i, b: __m512i, c: __m512i) -> __m512i { as_doubles!(_mm512_fmadd_pd(a, b, c)) }
        fn float_mul_sub(a: __m512i, b: __m512i, c: __m512i) -> __m512i { as_doubles!(_mm512_fmsub_pd(a, b, c)) }
    }
}

impl<const IFMA: bool> WideLanes for Avx512<IFMA> {
    methods! {
        fn shift_left(x: __m512i, bits: u32) -> __m512i { _mm512_sllv_epi64(x, _mm512_set1_epi64(bits.into())) }
        fn mul_halves(a: __m512i, b: __m512i) -> __m512i { _mm512_mul_epu32(a, b) }
        fn mul_low(a: __m512i, b: __m512i) -> __m512i { mul_low_in_place(a, b) }
    }
}

impl IfmaLanes for Avx512<true> {
    methods! {
        fn add_low_product(sum: __m512i, a: __m512i, b: __m512i) -> __m512i { _mm512_madd52lo_epu64(sum, a, b) }
        fn add_high_product(sum: __m512i, a: __m512i, b: __m512i) -> __m512i { _mm512_madd52hi_epu64(sum, a, b) }
        fn subtract_if_set(x: __m512i, bit: __m512i, amount: __m512i) -> __m512i {
            _mm512_mask_sub_epi64(x, _mm512_test_epi64_mask(x, bit), x, amount)
        }
    }
}

/// On Golden Cove cores `vpmullq` waits for the old value of its destination, and the compiler allows for that only
/// when it tunes for them. Writing over an operand makes the wait one that is needed anyway.
#[inline]
#[target_feature(enable = "avx512f,avx512dq")]
fn mul_low_in_place(mut a: __m512i, b: __m512i) -> __m512i {
    // SAFETY: this function's features include the instruction, which touches only the two registers.
    unsafe {
        asm!(
            "vpmullq {a}, {a}, {b}",
            a = inout(zmm_reg) a,
            b = in(zmm_reg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    a
}
