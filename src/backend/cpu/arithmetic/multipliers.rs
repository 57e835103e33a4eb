//! The integer multipliers.

use super::shoup::{Multiplier, Word};
use super::{NARROW_BITS, split};
use crate::backend::cpu::simd::{IfmaLanes, WideLanes, scalar::Scalar};

/// The processor's 64 by 64 bit product.
#[derive(Clone, Copy)]
pub struct Native;

impl Multiplier for Native {
    type Lanes = Scalar;
    type Sum = u128;

    const BITS: u32 = 64;
    const PRIME_BITS: u32 = 61;
    const SHORTFALL: u64 = 1;
    const CHEAP_PRODUCTS: bool = false;
    const COLUMN_BITS: u32 = 60;
    const SUM_TERMS: usize = usize::MAX;
    const SUM_MAGNITUDE: u128 = u128::MAX;
    const SUM_RADIX_BITS: u32 = 64;

    fn new(_: Scalar) -> Self {
        Self
    }

    #[inline(always)]
    fn lanes(self) -> Scalar {
        Scalar
    }

    #[inline(always)]
    fn high(self, a: u64, b: u64) -> u64 {
        Scalar::opaque((self.accumulate(0, a, b) >> 64) as u64)
    }

    #[inline(always)]
    fn add_low(self, sum: u64, a: u64, b: u64) -> u64 {
        sum.wrapping_add(a.wrapping_mul(b))
    }

    #[inline(always)]
    fn empty_sum(self) -> u128 {
        0
    }

    #[inline(always)]
    fn accumulate(self, sum: u128, a: u64, b: u64) -> u128 {
        sum.wrapping_add(u128::from(a).wrapping_mul(u128::from(b)))
    }

    #[inline(always)]
    fn split(self, sum: u128) -> (u64, u64) {
        ((sum >> 64) as u64, sum as u64)
    }
}

/// 64-bit products from 32-bit ones, for primes above 2^50.
#[derive(Clone, Copy)]
pub struct Wide<L>(L);

impl<L: WideLanes> Multiplier for Wide<L> {
    type Lanes = L;
    /// The four products of 30-bit halves: low by low, the two mixed ones, and high by high.
    type Sum = [L::Vector; 4];

    const BITS: u32 = 64;
    const PRIME_BITS: u32 = 61;
    const SHORTFALL: u64 = 3;
    const CHEAP_PRODUCTS: bool = false;
    const COLUMN_BITS: u32 = 60;
    /// Each part gains less than 2^60 from a term, and the low one twice that in `split`.
    const SUM_TERMS: usize = 14;
    const SUM_MAGNITUDE: u128 = u128::MAX;
    const SUM_RADIX_BITS: u32 = 60;

    fn new(lanes: L) -> Self {
        Self(lanes)
    }

    #[inline(always)]
    fn lanes(self) -> L {
        self.0
    }

    /// Drops the product of the low halves and the fractions of the two mixed products: less than 1 each.
    #[inline(always)]
    fn high(self, a: Word<Self>, b: Word<Self>) -> Word<Self> {
        let l = self.0;
        let (a_high, b_high) = (l.shift_right(a, 32), l.shift_right(b, 32));
        let mixed = l.add(l.shift_right(l.mul_halves(a_high, b), 32), l.shift_right(l.mul_halves(a, b_high), 32));
        l.add(l.mul_halves(a_high, b_high), mixed)
    }

    #[inline(always)]
    fn add_low(self, sum: Word<Self>, a: Word<Self>, b: Word<Self>) -> Word<Self> {
        self.0.add(sum, self.0.mul_low(a, b))
    }

    fn reciprocal(q: u64) -> u64 {
        assert!(q > 1 << NARROW_BITS, "the reciprocal of {q} does not fit in half a word");
        ((1u128 << (32 + NARROW_BITS)) / u128::from(q)) as u64
    }

    /// The low half of `x` and the rounding of the reciprocal cost less than 2^-18 each, and the last shift 1.
    #[inline(always)]
    fn quotient(self, x: Word<Self>, reciprocal: Word<Self>) -> Word<Self> {
        let l = self.0;
        l.shift_right(l.mul_halves(l.shift_right(x, 32), reciprocal), NARROW_BITS)
    }

    #[inline(always)]
    fn empty_sum(self) -> Self::Sum {
        [self.0.splat(0); 4]
    }

    #[inline(always)]
    fn accumulate(self, sum: Self::Sum, a: Word<Self>, b: Word<Self>) -> Self::Sum {
        let l = self.0;
        let (a_low, a_high) = (l.low_bits(a, 30), l.shift_right(a, 30));
        let (b_low, b_high) = (l.low_bits(b, 30), l.shift_right(b, 30));
        [
            l.add(sum[0], l.mul_halves(a_low, b_low)),
            l.add(sum[1], l.mul_halves(a_low, b_high)),
            l.add(sum[2], l.mul_halves(a_high, b_low)),
            l.add(sum[3], l.mul_halves(a_high, b_high)),
        ]
    }

    #[inline(always)]
    fn split(self, [low, first, second, high]: Self::Sum) -> (Word<Self>, Word<Self>) {
        let l = self.0;
        let above = l.add(l.shift_right(first, 30), l.shift_right(second, 30));
        let below = l.add(l.low_bits(first, 30), l.low_bits(second, 30));
        (l.add(high, above), l.add(low, l.shift_left(below, 30)))
    }
}

/// As [`Wide`], with IFMA wherever that saves instructions. It is for the primes that [`split::serves`].
#[derive(Clone, Copy)]
pub struct WideIfma<L>(Wide<L>);

impl<L: WideLanes + IfmaLanes> Multiplier for WideIfma<L> {
    type Lanes = L;
    /// The sum is `low + 2^52 middle + 2^104 high`.
    type Sum = [L::Vector; 3];

    const BITS: u32 = Wide::<L>::BITS;
    const PRIME_BITS: u32 = Wide::<L>::PRIME_BITS;
    const SHORTFALL: u64 = Wide::<L>::SHORTFALL;
    const CHEAP_PRODUCTS: bool = false;
    const COLUMN_BITS: u32 = Wide::<L>::COLUMN_BITS;
    /// A term adds less than 2^54 to each of the three words, so none of them overflows.
    const SUM_TERMS: usize = 1 << 10;
    /// The high part of `split` is at most the sum divided by 2^63, and has to fit in a word.
    const SUM_MAGNITUDE: u128 = (1 << 127) - 1;
    const SUM_RADIX_BITS: u32 = 63;
    const SPLITS: bool = true;

    fn new(lanes: L) -> Self {
        Self(Wide(lanes))
    }

    #[inline(always)]
    fn lanes(self) -> L {
        self.0.lanes()
    }

    /// The same three products as [`Wide`]'s. A low half at the top of 52 bits needs no shift or addition afterwards.
    #[inline(always)]
    fn high(self, a: Word<Self>, b: Word<Self>) -> Word<Self> {
        let l = self.lanes();
        let (a_high, b_high) = (l.shift_right(a, 32), l.shift_right(b, 32));
        let sum = l.add_high_product(l.mul_halves(a_high, b_high), l.shift_left(a, 20), b_high);
        l.add_high_product(sum, a_high, l.shift_left(b, 20))
    }

    #[inline(always)]
    fn add_low(self, sum: Word<Self>, a: Word<Self>, b: Word<Self>) -> Word<Self> {
        self.0.add_low(sum, a, b)
    }

    #[inline(always)]
    fn mul_split(self, q: u64, values: &mut [Word<Self>], encoded: [[Word<Self>; 4]; 4]) {
        split::mul_each(self.lanes(), q, values, encoded);
    }

    fn reciprocal(q: u64) -> u64 {
        assert!(split::serves(q), "{q} cannot be split");
        Wide::<L>::reciprocal(q)
    }

    #[inline(always)]
    fn quotient(self, x: Word<Self>, reciprocal: Word<Self>) -> Word<Self> {
        self.0.quotient(x, reciprocal)
    }

    #[inline(always)]
    fn empty_sum(self) -> Self::Sum {
        [self.lanes().splat(0); 3]
    }

    #[inline(always)]
    fn accumulate(self, sum: Self::Sum, a: Word<Self>, b: Word<Self>) -> Self::Sum {
        // IFMA sees the low 52 bits of `a` as if they were all of it, which leaves the products of its top 12.
        let (l, [low, middle, high]) = (self.lanes(), self.accumulate_narrow(sum, a, b));
        let (a_top, b_top) = (l.shift_right(a, 52), l.shift_right(b, 52));
        [low, l.add_low_product(middle, a_top, b), l.add_low_product(l.add_high_product(high, a_top, b), a_top, b_top)]
    }

    #[inline(always)]
    fn accumulate_narrow(self, [low, middle, high]: Self::Sum, a: Word<Self>, b: Word<Self>) -> Self::Sum {
        let (l, b_top) = (self.lanes(), self.lanes().shift_right(b, 52));
        let middle = l.add_low_product(l.add_high_product(middle, a, b), a, b_top);
        [l.add_low_product(low, a, b), middle, l.add_high_product(high, a, b_top)]
    }

    #[inline(always)]
    fn split(self, [low, middle, high]: Self::Sum) -> (Word<Self>, Word<Self>) {
        let (l, below) = (self.lanes(), Self::SUM_RADIX_BITS - 52);
        let above = l.add(l.shift_left(high, 52 - below), l.shift_right(middle, below));
        (above, l.add(low, l.shift_left(l.low_bits(middle, below), 52)))
    }
}

/// 52-bit products. What gathers in the top 12 bits of a lane is cleared only before a comparison.
#[derive(Clone, Copy)]
pub struct Ifma<L>(L);

impl<L: IfmaLanes> Multiplier for Ifma<L> {
    type Lanes = L;
    /// The sums of the high halves and of the low halves.
    type Sum = [L::Vector; 2];

    const BITS: u32 = 52;
    const PRIME_BITS: u32 = NARROW_BITS;
    const SHORTFALL: u64 = 1;
    const CHEAP_PRODUCTS: bool = true;
    const COLUMN_BITS: u32 = NARROW_BITS;
    /// The low halves fit in a lane, and the high part in 52 bits.
    const SUM_TERMS: usize = 1 << 12;
    const SUM_MAGNITUDE: u128 = (1 << 104) - 1;
    const SUM_RADIX_BITS: u32 = 52;

    fn new(lanes: L) -> Self {
        Self(lanes)
    }

    #[inline(always)]
    fn lanes(self) -> L {
        self.0
    }

    #[inline(always)]
    fn high(self, a: Word<Self>, b: Word<Self>) -> Word<Self> {
        self.add_high(self.0.splat(0), a, b)
    }

    #[inline(always)]
    fn add_high(self, sum: Word<Self>, a: Word<Self>, b: Word<Self>) -> Word<Self> {
        self.0.add_high_product(sum, a, b)
    }

    #[inline(always)]
    fn add_low(self, sum: Word<Self>, a: Word<Self>, b: Word<Self>) -> Word<Self> {
        self.0.add_low_product(sum, a, b)
    }

    /// A value below 2^51 has the room already. Testing that bit spares clearing the ones above it.
    #[inline(always)]
    fn make_room(self, x: Word<Self>, amount: Word<Self>) -> Word<Self> {
        self.0.subtract_if_set(x, self.0.splat(1 << (Self::BITS - 1)), amount)
    }

    #[inline(always)]
    fn empty_sum(self) -> Self::Sum {
        [self.0.splat(0); 2]
    }

    #[inline(always)]
    fn accumulate(self, [high, low]: Self::Sum, a: Word<Self>, b: Word<Self>) -> Self::Sum {
        [self.0.add_high_product(high, a, b), self.0.add_low_product(low, a, b)]
    }

    #[inline(always)]
    fn split(self, [high, low]: Self::Sum) -> (Word<Self>, Word<Self>) {
        (self.0.add(high, self.0.shift_right(low, 52)), low)
    }
}
