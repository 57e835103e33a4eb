//! Unsigned values and Shoup's multiplication, modulo 2^B for a multiplier of B bits.
//!
//! With `w' = w * 2^B / q - d`, the estimate `x * w' / 2^B` is short of `x * w / q` by `x * d / 2^B`. That is below 1
//! for a constant (`d < 1`, any `x`) and for a prepared factor (`d < P`, `x < q <= 2^B / 2P`). The multiplier loses
//! less than `P - 1` more, so `x * w - estimate * q` is in `[0, Pq)`, and its low B bits are all of it.
//!
//! With `CHEAP_PRODUCTS`, a key's products are Montgomery's, whose factor is quicker to prepare: with `m = x * k / q`
//! modulo 2^B, the high halves of `x * k` and `m * q` are both below q, and differ by `x * k / 2^B` modulo q.

use bytemuck::Pod;

use super::{Arithmetic, Vector, add_products, split};
use crate::backend::cpu::simd::Lanes;
use crate::math::modulus::Modulus;

pub type Word<M> = <<M as Multiplier>::Lanes as Lanes>::Vector;

/// Products of B-bit integers. The bits of a lane above B are ignored, and unspecified in results.
pub trait Multiplier: Copy + Send + Sync + 'static {
    type Lanes: Lanes;
    type Sum: Pod;

    /// B.
    const BITS: u32;
    const PRIME_BITS: u32;
    /// [`Self::high`] is short of the real quotient by less than this, which is `P - 1`.
    const SHORTFALL: u64;
    /// Whether one more product costs less than the cache that a second table would take. `high` is then exact.
    const CHEAP_PRODUCTS: bool;
    const COLUMN_BITS: u32;
    const SUM_TERMS: usize;
    const SUM_MAGNITUDE: u128;
    /// The weight of the high part of a sum, as a power of two.
    const SUM_RADIX_BITS: u32;
    /// Whether it has [`Self::mul_split`].
    const SPLITS: bool = false;

    fn new(lanes: Self::Lanes) -> Self;
    fn lanes(self) -> Self::Lanes;

    /// `a * b / 2^B`, never over.
    fn high(self, a: Word<Self>, b: Word<Self>) -> Word<Self>;
    /// `sum + a * b` modulo 2^B.
    fn add_low(self, sum: Word<Self>, a: Word<Self>, b: Word<Self>) -> Word<Self>;

    /// `sum + high(a, b)`, which is one instruction where products are cheap.
    #[inline(always)]
    fn add_high(self, sum: Word<Self>, a: Word<Self>, b: Word<Self>) -> Word<Self> {
        self.lanes().add(sum, self.high(a, b))
    }

    /// As [`split::mul_each`].
    #[inline(always)]
    fn mul_split(self, _q: u64, _values: &mut [Word<Self>], _encoded: [[Word<Self>; 4]; 4]) {
        unreachable!("only a multiplier that splits gets such factors")
    }

    fn reciprocal(q: u64) -> u64 {
        ((1u128 << Self::BITS) / u128::from(q)) as u64
    }

    /// `x / q`, never over and short by less than 2.
    #[inline(always)]
    fn quotient(self, x: Word<Self>, reciprocal: Word<Self>) -> Word<Self> {
        self.high(x, reciprocal)
    }

    /// As [`Arithmetic::make_room`], for an `amount` of up to 2^(B - 1).
    #[inline(always)]
    fn make_room(self, x: Word<Self>, amount: Word<Self>) -> Word<Self> {
        self.lanes().subtract_if_at_least(x, amount)
    }

    fn empty_sum(self) -> Self::Sum;
    fn accumulate(self, sum: Self::Sum, a: Word<Self>, b: Word<Self>) -> Self::Sum;
    /// As [`Self::accumulate`], for an `a` of [`super::NARROW_BITS`].
    #[inline(always)]
    fn accumulate_narrow(self, sum: Self::Sum, a: Word<Self>, b: Word<Self>) -> Self::Sum {
        self.accumulate(sum, a, b)
    }
    /// The high and low parts, of B bits each.
    fn split(self, sum: Self::Sum) -> (Word<Self>, Word<Self>);
}

#[derive(Clone, Copy)]
pub struct Shoup<M> {
    multiplier: M,
    q: u64,
    /// `-q`. Stored, so that the compiler keeps the addition that it was negated for.
    negated: u64,
    reciprocal: u64,
    /// `1 / q` modulo 2^64.
    inverse: u64,
    /// `floor(2^2B / q)`, high digit first.
    ratio: [u64; 2],
    half_word: [u64; 2],
    sum_radix: [u64; 4],
}

#[derive(Clone, Copy)]
pub struct Factor<V> {
    residue: V,
    companion: V,
    /// A long factor has these words instead, and which kind a factor is of is known once its kernel is inlined.
    split: [V; 4],
    is_split: bool,
}

impl<V: Copy> Factor<V> {
    #[inline(always)]
    fn new(residue: V, companion: V) -> Self {
        Self { residue, companion, split: [residue; 4], is_split: false }
    }
}

impl<M: Multiplier> Shoup<M> {
    /// Any value, to one below 2q.
    #[inline(always)]
    fn reduce(self, x: Word<M>) -> Word<M> {
        let (m, l) = (self.multiplier, self.lanes());
        m.add_low(x, m.quotient(x, l.splat(self.reciprocal)), l.splat(self.negated))
    }
}

impl<M: Multiplier> Arithmetic for Shoup<M> {
    type Lanes = M::Lanes;
    type Factor = Factor<Word<M>>;
    type Sum = M::Sum;

    const PRIME_BITS: u32 = M::PRIME_BITS;
    const LIMIT_BITS: u32 = M::BITS;
    const PRODUCT: u64 = M::SHORTFALL + 1;
    const IS_SIGNED: bool = false;
    const PLANES: usize = if M::CHEAP_PRODUCTS { 1 } else { 2 };
    const COLUMN_BITS: u32 = M::COLUMN_BITS;
    const SUM_TERMS: usize = M::SUM_TERMS;
    const SUM_MAGNITUDE: u128 = M::SUM_MAGNITUDE;
    const KEY_RADIX_BITS: u32 = if M::CHEAP_PRODUCTS { M::BITS } else { 0 };
    const HAS_LONG_FACTORS: bool = M::SPLITS;

    fn new(lanes: M::Lanes, modulus: &Modulus) -> Self {
        let (q, ratio) = (modulus.value(), modulus.ratio() >> (128 - 2 * M::BITS));
        let partial = Self {
            multiplier: M::new(lanes),
            q,
            negated: q.wrapping_neg(),
            reciprocal: M::reciprocal(q),
            inverse: modulus.inverse_modulo_word(),
            ratio: [(ratio >> M::BITS) as u64, ratio as u64],
            half_word: [0; 2],
            sum_radix: [0; 4],
        };
        let power = |bits: u32| modulus.reduce_wide(1 << bits);
        Self {
            half_word: partial.encode(power(32)),
            sum_radix: partial.encode_long(power(M::SUM_RADIX_BITS)),
            ..partial
        }
    }

    #[inline(always)]
    fn lanes(self) -> M::Lanes {
        self.multiplier.lanes()
    }

    fn encode(self, constant: u64) -> [u64; 2] {
        // A table of twiddles has N of these, so the ratio stands in for a division. The estimate is at most 1 short.
        let fraction = u128::from(self.ratio[1] & (u64::MAX >> (64 - M::BITS)));
        let estimate = constant * self.ratio[0] + ((u128::from(constant) * fraction) >> M::BITS) as u64;
        let remainder = ((u128::from(constant) << M::BITS) as u64).wrapping_sub(estimate.wrapping_mul(self.q));
        [estimate + u64::from(remainder >= self.q), constant]
    }

    #[inline(always)]
    fn constant(self, [companion, residue]: [u64; 2]) -> Self::Factor {
        Factor::new(self.lanes().splat(residue), self.lanes().splat(companion))
    }

    #[inline(always)]
    fn twiddle(self, [companion, residue]: [Vector<Self>; 2]) -> Self::Factor {
        if Self::PLANES == 2 {
            return Factor::new(residue, companion);
        }
        // w' * q = w * 2^B - r with 0 < r < q, since the prime divides neither w nor 2^B. Its high half is w - 1.
        let l = self.lanes();
        Factor::new(l.add(self.multiplier.high(companion, l.splat(self.q)), l.splat(1)), companion)
    }

    fn encode_long(self, constant: u64) -> [u64; 4] {
        let [companion, residue] = self.encode(constant);
        if M::SPLITS { split::encode(self.q, residue, companion) } else { [companion, residue, 0, 0] }
    }

    #[inline(always)]
    fn long_twiddle(self, split: [Vector<Self>; 4]) -> Self::Factor {
        Factor { split, is_split: true, ..Factor::new(split[0], split[0]) }
    }

    #[inline(always)]
    fn prepare(self, word: Vector<Self>) -> Self::Factor {
        let (m, l) = (self.multiplier, self.lanes());
        // Short of w * 2^B / q by less than w / 2^B for the rounded ratio, plus the multiplier's shortfall.
        let companion = m.add_low(m.high(word, l.splat(self.ratio[1])), word, l.splat(self.ratio[0]));
        Factor::new(word, companion)
    }

    #[inline(always)]
    fn prepare_value(self, x: Vector<Self>) -> Self::Factor {
        self.prepare(self.export(x))
    }

    #[inline(always)]
    fn import(self, word: Vector<Self>) -> Vector<Self> {
        word
    }

    #[inline(always)]
    fn import_any(self, word: Vector<Self>) -> Vector<Self> {
        if M::BITS == 64 {
            return self.reduce(word);
        }
        let l = self.lanes();
        self.reduce(l.add(self.mul(l.shift_right(word, 32), self.constant(self.half_word)), l.low_bits(word, 32)))
    }

    #[inline(always)]
    fn export(self, x: Vector<Self>) -> Vector<Self> {
        self.reduce_once(self.reduce(x), 1)
    }

    #[inline(always)]
    fn export_product(self, x: Vector<Self>) -> Vector<Self> {
        const { assert!(Self::PRODUCT <= 4) };
        self.reduce_once(if Self::PRODUCT > 2 { self.reduce_once(x, 2) } else { x }, 1)
    }

    #[inline(always)]
    fn add(self, a: Vector<Self>, b: Vector<Self>) -> Vector<Self> {
        self.lanes().add(a, b)
    }

    #[inline(always)]
    fn sub(self, a: Vector<Self>, b: Vector<Self>, bound: u64) -> Vector<Self> {
        let l = self.lanes();
        l.sub(l.add(a, l.splat(bound.wrapping_mul(self.q))), b)
    }

    #[inline(always)]
    fn mul_each(self, values: &mut [Vector<Self>], factors: &[Self::Factor]) {
        let (m, l) = (self.multiplier, self.lanes());
        if M::SPLITS && factors[0].is_split {
            let mut encoded = [[l.splat(0); 4]; 4];
            for i in 0..values.len() {
                encoded[i] = factors[i].split;
            }
            return m.mul_split(self.q, values, encoded);
        }
        let mut quotients = [l.splat(0); 4];
        for i in 0..values.len() {
            quotients[i] = m.high(values[i], factors[i].companion);
            values[i] = m.add_low(l.splat(0), values[i], factors[i].residue);
        }
        for i in 0..values.len() {
            values[i] = m.add_low(values[i], quotients[i], l.splat(self.negated));
        }
    }

    #[inline(always)]
    fn reduce_once(self, x: Vector<Self>, bound: u64) -> Vector<Self> {
        let l = self.lanes();
        l.subtract_if_at_least(l.low_bits(x, M::BITS), l.splat(bound.wrapping_mul(self.q)))
    }

    #[inline(always)]
    fn reduce_twice(self, x: Vector<Self>, bound: u64) -> Vector<Self> {
        if M::CHEAP_PRODUCTS { self.reduce(x) } else { self.reduce_once(self.reduce_once(x, 2 * bound), bound) }
    }

    #[inline(always)]
    fn make_room(self, x: Vector<Self>, bound: u64) -> Vector<Self> {
        self.multiplier.make_room(x, self.lanes().splat(bound.wrapping_mul(self.q)))
    }

    #[inline(always)]
    fn prepare_digit(self, x: Vector<Self>) -> Self::Factor {
        if !M::CHEAP_PRODUCTS {
            return self.prepare_value(x);
        }
        let l = self.lanes();
        Factor::new(x, self.multiplier.add_low(l.splat(0), x, l.splat(self.inverse)))
    }

    #[inline(always)]
    fn add_key_products(self, sums: &mut [Vector<Self>], keys: [Vector<Self>; 4], digits: &[Self::Factor]) {
        if !M::CHEAP_PRODUCTS {
            return add_products(self, sums, keys, digits);
        }
        let (m, l) = (self.multiplier, self.lanes());
        for i in 0..sums.len() {
            let multiple = m.add_low(l.splat(0), keys[i], digits[i].companion);
            let negative = m.add_high(l.splat(self.negated), multiple, l.splat(self.q));
            sums[i] = l.sub(m.add_high(sums[i], keys[i], digits[i].residue), negative);
        }
    }

    fn weight(self, constant: u64) -> u64 {
        constant
    }

    fn weight_magnitude(self, constant: u64) -> u64 {
        constant
    }

    #[inline(always)]
    fn empty_sum(self) -> M::Sum {
        self.multiplier.empty_sum()
    }

    #[inline(always)]
    fn accumulate(self, sum: M::Sum, word: Vector<Self>, weight: Vector<Self>) -> M::Sum {
        self.multiplier.accumulate(sum, word, weight)
    }

    #[inline(always)]
    fn accumulate_narrow(self, sum: M::Sum, word: Vector<Self>, weight: Vector<Self>) -> M::Sum {
        self.multiplier.accumulate_narrow(sum, word, weight)
    }

    #[inline(always)]
    fn reduce_sum(self, sum: M::Sum, x: Vector<Self>) -> Vector<Self> {
        let (high, low) = self.multiplier.split(sum);
        let total = self.add(self.mul(high, self.long_constant(self.sum_radix)), self.reduce(low));
        self.reduce_once(self.add(self.reduce_once(total, Self::PRODUCT), x), Self::PRODUCT)
    }
}
