//! A key switch's inner product. Each block of a digit is multiplied by the key as soon as it is transformed, while it
//! is still in the first-level cache.

use super::passes::abreast;
use super::{BLOCK, LINE_WORDS, Plan, Source, permutation, pointwise, room, vectors, vectors_mut};
use crate::backend::cpu::arithmetic::Arithmetic;
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::simd::{Lanes, enter};
use crate::math::{chain::Form, modulus::Modulus};

pub struct Digit<'a> {
    pub source: Source<'a>,
    /// A source in NTT form needs no transform.
    pub form: Form,
    /// This prime's limb of each of the two polynomials of the digit's key.
    pub keys: [&'a [u64]; 2],
}

/// A digit whose transform has `words[places[i]] + weight * mask[i]` as its word `i`. All of these are canonical.
pub struct PermutedDigit<'a> {
    pub words: &'a [u64],
    pub weight: u64,
    pub keys: [&'a [u64]; 2],
}

impl<A: Arithmetic, const SPACING: u64> Plan<A, SPACING> {
    pub(super) fn sum_digits(
        &self,
        sums: [&mut [u64]; 2],
        digits: &[Digit],
        work: &mut [u64],
        mut kept: Option<&mut [u64]>,
    ) {
        let mut sums = Sums::new(self.arithmetic, &self.prime.modulus, sums, digits.len());
        for (index, digit) in digits.iter().enumerate() {
            let mut finish = |start: usize, block: &mut [u64], ahead| {
                if let Some(kept) = &mut kept {
                    let kept = &mut kept[index * self.degree() + start..][..block.len()];
                    kept.copy_from_slice(block);
                    pointwise::export(self.arithmetic, kept);
                }
                sums.add::<3>(index, start, block, digit.keys, ahead);
            };
            match digit.form {
                Form::Coefficient => self.forward_by_blocks(work, Some(digit.source), Some(digit.keys), &mut finish),
                Form::Ntt => self.import_by_blocks(work, digit.source, Some(digit.keys), &mut finish),
            }
        }
    }

    /// With no transform to wait for, all digits take their turn at one block. Its sums and mask then stay in the cache.
    pub(super) fn sum_permuted(&self, sums: [&mut [u64]; 2], digits: &[PermutedDigit], places: &[u32], mask: &[u64]) {
        let (a, degree) = (self.arithmetic, self.degree());
        let mut sums = Sums::new(a, &self.prime.modulus, sums, digits.len());
        let mut block = Scratch::take(degree.min(BLOCK));
        let (len, weights) = (block.len(), Vec::from_iter(digits.iter().map(|digit| a.encode_long(digit.weight))));
        for start in (0..degree).step_by(len) {
            for (index, digit) in digits.iter().enumerate() {
                let (next, next_start) =
                    digits.get(index + 1).map_or((&digits[0], (start + len) % degree), |next| (next, start));
                let words = permutation::Block::new(digit.words, &places[start..][..len])
                    .before(permutation::Block::new(next.words, &places[next_start..][..len]));
                permutation::add_mask(a, &mut block, words, &mask[start..], weights[index]);
                let ahead = Lookahead::at(next.keys.map(|key| key[next_start..].as_ptr()));
                sums.add::<8>(index, start, &mut block, digit.keys, ahead);
            }
        }
    }
}

/// The two sums of an inner product. A block of them is canonical once it has had all its terms.
struct Sums<'a, A> {
    arithmetic: A,
    q: &'a Modulus,
    words: [&'a mut [u64]; 2],
    /// Scalar code has a 128-bit product, so it reduces its 128-bit sums only once. These are their high words.
    highs: Option<Scratch>,
    terms: usize,
    reduces: bool,
}

impl<'a, A: Arithmetic> Sums<'a, A> {
    fn new(arithmetic: A, q: &'a Modulus, words: [&'a mut [u64]; 2], terms: usize) -> Self {
        let highs = (A::Lanes::WIDTH == 1).then(|| Scratch::take(2 * words[0].len()));
        // Each term adds P to the bound of a sum.
        Self { arithmetic, q, words, highs, terms, reduces: terms as u64 * A::PRODUCT > room::<A>(q) }
    }

    /// Adds a block of any values at `start`, times the keys there.
    ///
    /// It prefetches `EIGHTHS` of a block of the keys: the 3 that a transform's passes leave to it, or else all 8.
    fn add<const EIGHTHS: usize>(
        &mut self,
        term: usize,
        start: usize,
        block: &mut [u64],
        keys: [&[u64]; 2],
        ahead: Lookahead,
    ) {
        let (a, is_first, is_last) = (self.arithmetic, term == 0, term + 1 == self.terms);
        let mut sums = self.words.each_mut().map(|sum| &mut sum[start..][..block.len()]);
        let keys = keys.map(|key| &key[start..][..block.len()]);
        if is_first {
            sums.iter_mut().for_each(|sum| sum.fill(0));
        }
        if let Some(highs) = &mut self.highs {
            let highs = highs[2 * start..][..2 * block.len()].as_chunks_mut().0;
            if is_first {
                highs.fill([0; 2]);
            }
            if self.reduces {
                pointwise::export(a, block);
            }
            accumulate_wide(&mut sums, highs, block, keys);
            if is_last {
                reduce_wide(self.q, sums, highs);
            }
            return;
        }
        let accumulate = if self.reduces { accumulate::<A, true, EIGHTHS> } else { accumulate::<A, false, EIGHTHS> };
        accumulate(a, &mut sums, block, keys, ahead);
        if is_last {
            sums.into_iter().for_each(|sum| match A::KEY_RADIX_BITS {
                0 => pointwise::export(a, sum),
                bits => pointwise::export_scaled(a, sum, a.encode(self.q.reduce(1 << bits))),
            });
        }
    }
}

/// Adds any values times canonical keys to the sums. With `REDUCES`, the sums stay below Pq.
fn accumulate<A: Arithmetic, const REDUCES: bool, const EIGHTHS: usize>(
    a: A,
    [first, second]: &mut [&mut [u64]; 2],
    values: &[u64],
    keys: [&[u64]; 2],
    ahead: Lookahead,
) {
    let (l, first, second) = (a.lanes(), &mut **first, &mut **second);
    enter!(l, {
        let (mut ahead, values) = (ahead, vectors::<A>(values));
        let len = values.len();
        let (first, second) = (&mut vectors_mut::<A>(first)[..len], &mut vectors_mut::<A>(second)[..len]);
        let keys = [&vectors::<A>(keys[0])[..len], &vectors::<A>(keys[1])[..len]];
        let step = abreast::<A>();
        let sums = first.chunks_exact_mut(step).zip(second.chunks_exact_mut(step));
        let keys = keys[0].chunks_exact(step).zip(keys[1].chunks_exact(step));
        for (((first, second), keys), values) in sums.zip(keys).zip(values.chunks_exact(step)) {
            ahead.advance(l, EIGHTHS * step);
            let mut digits = [a.prepare_digit(l.load(&values[0])); 4];
            let (mut words, mut sums) = ([l.splat(0); 4], [l.splat(0); 4]);
            for i in 0..step {
                digits[2 * i] = a.prepare_digit(l.load(&values[i]));
                digits[2 * i + 1] = digits[2 * i];
                (words[2 * i], words[2 * i + 1]) = (l.load(&keys.0[i]), l.load(&keys.1[i]));
                (sums[2 * i], sums[2 * i + 1]) = (l.load(&first[i]), l.load(&second[i]));
            }
            a.add_key_products(&mut sums[..2 * step], words, &digits);
            for i in 0..step {
                let (x, y) = (sums[2 * i], sums[2 * i + 1]);
                l.store(&mut first[i], if REDUCES { a.reduce_once(x, A::PRODUCT) } else { x });
                l.store(&mut second[i], if REDUCES { a.reduce_once(y, A::PRODUCT) } else { y });
            }
        }
    })
}

/// Adds words times canonical keys to 128-bit sums. Those hold 2^64 / q products of any words, or 64 of canonical ones.
#[inline(never)]
fn accumulate_wide([first, second]: &mut [&mut [u64]; 2], highs: &mut [[u64; 2]], values: &[u64], keys: [&[u64]; 2]) {
    let add = |low: &mut u64, high: &mut u64, x: u64, key: u64| {
        let sum = wide(*low, *high).wrapping_add(u128::from(x).wrapping_mul(key.into()));
        (*low, *high) = (sum as u64, (sum >> 64) as u64);
    };
    let (sums, keys) = (first.iter_mut().zip(second.iter_mut()).zip(highs), keys[0].iter().zip(keys[1]));
    for ((((first, second), [first_high, second_high]), keys), &x) in sums.zip(keys).zip(values) {
        add(first, first_high, x, *keys.0);
        add(second, second_high, x, *keys.1);
    }
}

/// Reduces each 128-bit sum to a canonical word, which replaces its low word.
fn reduce_wide(q: &Modulus, lows: [&mut [u64]; 2], highs: &[[u64; 2]]) {
    for (side, lows) in lows.into_iter().enumerate() {
        lows.iter_mut().zip(highs).for_each(|(low, highs)| *low = q.reduce_wide(wide(*low, highs[side])));
    }
}

#[inline(always)]
fn wide(low: u64, high: u64) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

/// A cursor that prefetches the keys at an even pace, so that they stream from memory while the butterflies run.
///
/// A block's passes move it one block on: an eighth in each of about three passes of two stages, a quarter in the close
/// stages, and three eighths in the accumulation. It starts that much ahead, so it has covered a block before its use.
#[derive(Clone, Copy)]
pub struct Lookahead([*const u8; 2]);

impl Lookahead {
    const LINE_BYTES: usize = 8 * LINE_WORDS;

    /// Without keys it prefetches the block itself, to no effect, which spares a second copy of every loop.
    pub fn new(keys: Option<[&[u64]; 2]>, start: usize, block: &[u64]) -> Self {
        Self::at(match keys {
            Some(keys) => keys.map(|key| key.as_ptr().wrapping_add(start + block.len() * 3 / 8)),
            None => [block.as_ptr(); 2],
        })
    }

    /// For any two streams of words.
    pub fn at(streams: [*const u64; 2]) -> Self {
        Self(streams.map(<*const u64>::cast))
    }

    /// Prefetches the next `eighths / 8` vectors of each key.
    #[inline(always)]
    pub fn advance<L: Lanes>(&mut self, lanes: L, eighths: usize) {
        if L::WIDTH > 1 {
            let bytes = eighths * L::WIDTH;
            for stream in &mut self.0 {
                for line in 0..bytes.div_ceil(Self::LINE_BYTES) {
                    lanes.prefetch(stream.wrapping_add(line * Self::LINE_BYTES).cast());
                }
                *stream = stream.wrapping_add(bytes);
            }
        }
    }
}
