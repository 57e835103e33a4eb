//! Four lanes, with AVX2 and FMA.
#![allow(unsafe_code)]

use std::arch::asm;
use std::arch::x86_64::*;

use super::{Entry, FloatLanes, HashLanes, Lanes, WideLanes};

#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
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
        _mm256_castpd_si256($intrinsic($(_mm256_castsi256_pd($argument)),*))
    };
}

impl Lanes for Avx2 {
    type Vector = __m256i;
    type Stored = [u64; 4];
    const WIDTH: usize = 4;

    #[inline(always)]
    fn enter<E: Entry, R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: `self` comes from `detect`, which found the instructions.
        unsafe { E::avx2(work) }
    }

    #[inline(always)]
    fn load(self, stored: &[u64; 4]) -> __m256i {
        // SAFETY: `self` proves the instruction, which reads the 32 bytes of `stored` at any alignment.
        unsafe { _mm256_loadu_si256(stored.as_ptr().cast()) }
    }

    #[inline(always)]
    fn store(self, stored: &mut [u64; 4], x: __m256i) {
        // SAFETY: `self` proves the instruction, which writes the 32 bytes of `stored` at any alignment.
        unsafe { _mm256_storeu_si256(stored.as_mut_ptr().cast(), x) }
    }

    #[inline(always)]
    fn spread(self, words: &[u64]) -> __m256i {
        // SAFETY: `self` proves the instructions, and each arm reads as many words as the slice has.
        unsafe {
            match words.len() {
                4 => _mm256_loadu_si256(words.as_ptr().cast()),
                2 => {
                    let both = opaque(_mm256_broadcastsi128_si256(_mm_loadu_si128(words.as_ptr().cast())));
                    _mm256_castpd_si256(_mm256_permute_pd::<0b1100>(_mm256_castsi256_pd(both)))
                }
                _ => self.splat(words[0]),
            }
        }
    }

    #[inline(always)]
    fn permute(self, x: __m256i, places: &[u32]) -> __m256i {
        let places = &places[..4];
        // SAFETY: `self` proves the instructions, and the load reads the 16 bytes of `places` at any alignment.
        unsafe {
            // Only halves of words can be moved by variable indices, so place p becomes the pair 2p, 2p + 1.
            let low = _mm256_slli_epi64::<1>(_mm256_cvtepu32_epi64(_mm_loadu_si128(places.as_ptr().cast())));
            let both = _mm256_or_si256(_mm256_shuffle_epi32::<0b1010_0000>(low), _mm256_set1_epi64x(1 << 32));
            _mm256_permutevar8x32_epi32(x, both)
        }
    }

    #[inline(always)]
    fn prefetch(self, address: *const u64) {
        // SAFETY: a prefetch has no effect on the program, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }

    methods! {
        fn splat(word: u64) -> __m256i { _mm256_set1_epi64x(word as i64) }
        fn add(a: __m256i, b: __m256i) -> __m256i { _mm256_add_epi64(a, b) }
        fn sub(a: __m256i, b: __m256i) -> __m256i { _mm256_sub_epi64(a, b) }
        fn and(a: __m256i, b: __m256i) -> __m256i { _mm256_and_si256(a, b) }
        fn shift_right(x: __m256i, bits: u32) -> __m256i { _mm256_srlv_epi64(x, _mm256_set1_epi64x(bits.into())) }
        fn subtract_if_at_least(x: __m256i, bound: __m256i) -> __m256i {
            let difference = _mm256_sub_epi64(x, bound);
            as_doubles!(_mm256_blendv_pd(difference, x, difference))
        }
        // The vectors go from 0123 4567 through 0145 2367 and 0246 1357, crossing between halves only twice.
        fn regroup(depth: u32, a: __m256i, b: __m256i) -> (__m256i, __m256i) {
            let (a, b) = if depth == 0 { (a, b) } else { exchange_words(a, b) };
            if depth == 1 { (a, b) } else { exchange_halves(a, b) }
        }
        fn ungroup(depth: u32, a: __m256i, b: __m256i) -> (__m256i, __m256i) {
            let (a, b) = if depth == 1 { (a, b) } else { exchange_halves(a, b) };
            if depth == 0 { (a, b) } else { exchange_words(a, b) }
        }
    }
}

impl HashLanes for Avx2 {
    methods! {
        fn xor(a: __m256i, b: __m256i) -> __m256i { _mm256_xor_si256(a, b) }
        fn and_not(a: __m256i, b: __m256i) -> __m256i { _mm256_andnot_si256(a, b) }
        fn rotate_right(x: __m256i, bits: u32) -> __m256i {
            if bits.is_multiple_of(8) {
                // Whole bytes move in one shuffle, whose indices count within each half of the vector.
                let low = 0x0706_0504_0302_0100i64.rotate_right(bits);
                let high = 0x0f0e_0d0c_0b0a_0908i64.rotate_right(bits);
                _mm256_shuffle_epi8(x, _mm256_setr_epi64x(low, high, low, high))
            } else {
                let (right, left) = (_mm256_set1_epi64x(bits.into()), _mm256_set1_epi64x((64 - bits).into()));
                _mm256_or_si256(_mm256_srlv_epi64(x, right), _mm256_sllv_epi64(x, left))
            }
        }
    }
}

impl FloatLanes for Avx2 {
    methods! {
        fn float_add(a: __m256i, b: __m256i) -> __m256i { as_doubles!(_mm256_add_pd(a, b)) }
        fn float_sub(a: __m256i, b: __m256i) -> __m256i { as_doubles!(_mm256_sub_pd(a, b)) }
        fn float_mul(a: __m256i, b: __m256i) -> __m256i { as_doubles!(_mm256_mul_pd(a, b)) }
        fn float_mul_add(a: __m256i, b: __m256i, c: __m256i) -> __m256i { as_doubles!(_mm256_fmadd_pd(a, b, c)) }
        fn float_mul_sub(a: __m256i, b: __m256i, c: __m256i) -> __m256i { as_doubles!(_mm256_fmsub_pd(a, b, c)) }
    }
}

impl WideLanes for Avx2 {
    methods! {
        fn shift_left(x: __m256i, bits: u32) -> __m256i { _mm256_sllv_epi64(x, _mm256_set1_epi64x(bits.into())) }
        fn mul_halves(a: __m256i, b: __m256i) -> __m256i { _mm256_mul_epu32(a, b) }
        fn mul_low(a: __m256i, b: __m256i) -> __m256i {
            let (a_high, b_high) = (_mm256_srli_epi64::<32>(a), _mm256_srli_epi64::<32>(b));
            let mixed = _mm256_add_epi64(_mm256_mul_epu32(a_high, b), _mm256_mul_epu32(a, b_high));
            _mm256_add_epi64(_mm256_mul_epu32(a, b), _mm256_slli_epi64::<32>(mixed))
        }
    }
}

/// Exchanges the odd lanes of `a` with the even lanes of `b`.
#[inline]
#[target_feature(enable = "avx2")]
fn exchange_words(a: __m256i, b: __m256i) -> (__m256i, __m256i) {
    (opaque(_mm256_unpacklo_epi64(a, b)), opaque(_mm256_unpackhi_epi64(a, b)))
}

/// Exchanges the high half of `a` with the low half of `b`.
#[inline]
#[target_feature(enable = "avx2")]
fn exchange_halves(a: __m256i, b: __m256i) -> (__m256i, __m256i) {
    // `vperm2i128` would do the second in one instruction, which is microcoded on Zen 1.
    let upper = opaque(_mm256_castsi128_si256(_mm256_extracti128_si256::<1>(a)));
    (opaque(_mm256_inserti128_si256::<1>(a, _mm256_castsi256_si128(b))), opaque(_mm256_blend_epi32::<0x0f>(b, upper)))
}

/// Keeps the compiler from merging shuffles, which it would then rebuild from slower ones.
#[inline]
#[target_feature(enable = "avx2")]
fn opaque(mut x: __m256i) -> __m256i {
    // SAFETY: the template is a comment, so nothing runs.
    unsafe { asm!("/* {} */", inout(ymm_reg) x, options(pure, nomem, nostack, preserves_flags)) };
    x
}
