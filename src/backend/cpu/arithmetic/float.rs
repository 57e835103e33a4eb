//! Signed values in doubles, for primes from 2^7 to 2^50. Every value is an integer, and every result is exact.
//!
//! For a product, `h` is `x * w` rounded, and an FMA gives `x * w - h` exactly. `k` is the integer nearest to `h` times
//! the rounded `1 / q`. Those two roundings move it from `x * w / q` by a factor within 2^-52 of 1, so
//! `|x * w - k * q| <= q / 2 + |x * w| / 2^52`. That is below q, and `|k|` is below 2^51, for a constant
//! (`|w| < q / 2`, `|x| <= 2^52`) and for a prepared factor (`|w| < q`, `|x| < 2^50`). `h - k * q` differs from the
//! result by at most half an ulp of `h`, 2^48, so it is exact too.

use super::{Arithmetic, NARROW_BITS, Vector};
use crate::backend::cpu::simd::FloatLanes;
use crate::math::modulus::Modulus;

const TWO_52: f64 = (1u64 << 52) as f64;
/// Adding this to a number below 2^51 in magnitude rounds it to an integer, which is then in the low bits.
const ROUNDER: f64 = 1.5 * TWO_52;
/// The high part of a sum is a multiple of this.
const SUM_RADIX: f64 = (1u64 << 49) as f64;

#[derive(Clone, Copy)]
pub struct Float<L> {
    lanes: L,
    q: u64,
    negated: f64,
    reciprocal: f64,
    half_word: [u64; 2],
    sum_radix: [u64; 2],
}

impl<L: FloatLanes> Float<L> {
    #[inline(always)]
    fn splat(self, x: f64) -> L::Vector {
        self.lanes.splat(x.to_bits())
    }

    /// `x` minus the nearest multiple of q. For `|x| <= 2^53`, the result is at most `q / 2 + 1` in magnitude.
    #[inline(always)]
    fn reduce(self, x: L::Vector) -> L::Vector {
        let (l, rounder) = (self.lanes, self.splat(ROUNDER));
        let quotient = l.float_sub(l.float_mul_add(x, self.splat(self.reciprocal), rounder), rounder);
        l.float_mul_add(quotient, self.splat(self.negated), x)
    }
}

impl<L: FloatLanes> Arithmetic for Float<L> {
    type Lanes = L;
    type Factor = L::Vector;
    /// The high part, on top of `ROUNDER * SUM_RADIX`, and the low part.
    type Sum = [L::Vector; 2];

    const PRIME_BITS: u32 = NARROW_BITS;
    const LIMIT_BITS: u32 = 52;
    const PRODUCT: u64 = 1;
    const IS_SIGNED: bool = true;
    const PLANES: usize = 1;
    const COLUMN_BITS: u32 = NARROW_BITS;
    /// The low part gains at most 2^48 from each term, and must stay exact. With that, the high part stays in its
    /// binade.
    const SUM_TERMS: usize = 32;
    const SUM_MAGNITUDE: u128 = (1 << 100) - (1 << 54);

    fn new(lanes: L, modulus: &Modulus) -> Self {
        let q = modulus.value();
        let (negated, reciprocal) = (-(q as f64), 1.0 / q as f64);
        let partial = Self { lanes, q, negated, reciprocal, half_word: [0; 2], sum_radix: [0; 2] };
        let encode = |word: u64| partial.encode(modulus.reduce(word));
        Self { half_word: encode(1 << 32), sum_radix: encode(SUM_RADIX as u64), ..partial }
    }

    #[inline(always)]
    fn lanes(self) -> L {
        self.lanes
    }

    fn encode(self, constant: u64) -> [u64; 2] {
        [self.weight(constant), 0]
    }

    #[inline(always)]
    fn constant(self, encoded: [u64; 2]) -> L::Vector {
        self.lanes.splat(encoded[0])
    }

    #[inline(always)]
    fn twiddle(self, planes: [Vector<Self>; 2]) -> L::Vector {
        planes[0]
    }

    #[inline(always)]
    fn prepare(self, word: Vector<Self>) -> L::Vector {
        self.import(word)
    }

    #[inline(always)]
    fn prepare_value(self, x: Vector<Self>) -> L::Vector {
        self.reduce(x)
    }

    #[inline(always)]
    fn import(self, word: Vector<Self>) -> Vector<Self> {
        self.lanes.float_sub(self.lanes.add(word, self.splat(TWO_52)), self.splat(TWO_52))
    }

    #[inline(always)]
    fn import_any(self, word: Vector<Self>) -> Vector<Self> {
        let (high, low) = (self.import(self.lanes.shift_right(word, 32)), self.import(self.lanes.low_bits(word, 32)));
        self.reduce(self.add(self.mul(high, self.constant(self.half_word)), low))
    }

    #[inline(always)]
    fn export(self, x: Vector<Self>) -> Vector<Self> {
        self.export_product(self.reduce(x))
    }

    #[inline(always)]
    fn export_product(self, x: Vector<Self>) -> Vector<Self> {
        let l = self.lanes;
        let plus_q = l.sub(l.float_add(x, self.splat(ROUNDER)), l.splat(ROUNDER.to_bits().wrapping_sub(self.q)));
        l.subtract_if_at_least(plus_q, l.splat(self.q))
    }

    #[inline(always)]
    fn add(self, a: Vector<Self>, b: Vector<Self>) -> Vector<Self> {
        self.lanes.float_add(a, b)
    }

    #[inline(always)]
    fn sub(self, a: Vector<Self>, b: Vector<Self>, _: u64) -> Vector<Self> {
        self.lanes.float_sub(a, b)
    }

    #[inline(always)]
    fn mul_each(self, values: &mut [Vector<Self>], factors: &[L::Vector]) {
        let (l, rounder, len) = (self.lanes, self.splat(ROUNDER), values.len());
        let (mut rounded, mut quotients) = ([rounder; 4], [rounder; 4]);
        for i in 0..len {
            rounded[i] = l.float_mul(values[i], factors[i]);
        }
        for i in 0..len {
            quotients[i] = l.float_mul_add(rounded[i], self.splat(self.reciprocal), rounder);
        }
        for i in 0..len {
            values[i] = l.float_mul_sub(values[i], factors[i], rounded[i]);
            quotients[i] = l.float_sub(quotients[i], rounder);
        }
        for i in 0..len {
            rounded[i] = l.float_mul_add(quotients[i], self.splat(self.negated), rounded[i]);
        }
        for i in 0..len {
            values[i] = l.float_add(values[i], rounded[i]);
        }
    }

    #[inline(always)]
    fn reduce_once(self, x: Vector<Self>, _: u64) -> Vector<Self> {
        self.reduce(x)
    }

    #[inline(always)]
    fn reduce_twice(self, x: Vector<Self>, _: u64) -> Vector<Self> {
        self.reduce(x)
    }

    fn weight(self, constant: u64) -> u64 {
        (constant as f64 + if constant > self.q / 2 { self.negated } else { 0.0 }).to_bits()
    }

    fn weight_magnitude(self, constant: u64) -> u64 {
        constant.min(self.q - constant)
    }

    #[inline(always)]
    fn empty_sum(self) -> Self::Sum {
        [self.splat(ROUNDER * SUM_RADIX), self.splat(0.0)]
    }

    #[inline(always)]
    fn accumulate(self, [high, low]: Self::Sum, word: Vector<Self>, weight: Vector<Self>) -> Self::Sum {
        let (l, x) = (self.lanes, self.import(word));
        let next = l.float_mul_add(x, weight, high);
        [next, l.float_add(low, l.float_mul_sub(x, weight, l.float_sub(next, high)))]
    }

    #[inline(always)]
    fn reduce_sum(self, [high, low]: Self::Sum, x: Vector<Self>) -> Vector<Self> {
        let high = self.lanes.float_mul_sub(high, self.splat(1.0 / SUM_RADIX), self.splat(ROUNDER));
        self.reduce(self.add(self.mul(high, self.constant(self.sum_radix)), self.add(self.reduce(low), x)))
    }
}
