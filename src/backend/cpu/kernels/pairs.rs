//! Two sums of products that share one operand of each term, as the two polynomials of a prepared key share a digit.
//!
//! The other operands, the factors, come from memory and set the pace. A term's factors are one stream, in steps of four
//! vectors: two for the first sum, and then two for the second. Vector kernels read them packed: the fourth is in the
//! top 16 bits of the other three, its low bits first.

use super::{LINE_WORDS, pointwise, vectors, vectors_mut};
use crate::backend::cpu::arithmetic::{Arithmetic, Vector};
use crate::backend::cpu::simd::{Lanes, enter};

/// The width of a packed factor, and so of the primes of vector kernels.
pub const PACKED_BITS: u32 = 48;
const SPARE_BITS: u32 = u64::BITS - PACKED_BITS;

/// The terms between two reductions. Each is two streams, and more of them would compete for the same cache sets.
const TERMS: usize = 4;

/// The words that a term's factors take, for sums of `len` words modulo a prime of `bits`.
pub fn paired_len(bits: u32, len: usize) -> usize {
    if bits <= PACKED_BITS { 3 * len / 2 } else { 2 * len }
}

/// As [`super::Kernels::pair_up`].
pub fn pair_up<A: Arithmetic>(a: A, target: &mut [u64], [first, second]: [&[u64]; 2]) {
    let width = A::Lanes::WIDTH;
    enter!(a.lanes(), {
        let runs = first.chunks_exact(2 * width).zip(second.chunks_exact(2 * width));
        for (step, (first, second)) in target.chunks_exact_mut(stored::<A>() * width).zip(runs) {
            let (kept, fourth) = second.split_at(step.len() - first.len());
            step[..first.len()].copy_from_slice(first);
            step[first.len()..].copy_from_slice(kept);
            for (part, vector) in (0..).zip(step.chunks_exact_mut(width)) {
                for (word, factor) in vector.iter_mut().zip(fourth) {
                    *word |= factor >> (part * SPARE_BITS) << PACKED_BITS;
                }
            }
        }
    })
}

/// How many vectors hold the four of a step.
const fn stored<A: Arithmetic>() -> usize {
    if A::Lanes::WIDTH == 1 { 4 } else { 3 }
}

/// As [`super::Kernels::paired_products`].
pub fn paired_products<A: Arithmetic>(a: A, q: u64, sums: [&mut [u64]; 2], terms: &[(&[u64], &[u64])], ahead: usize) {
    let [first, second] = sums;
    assert!((q >> PACKED_BITS == 0) == (A::Lanes::WIDTH > 1), "only vector kernels take packed factors");
    let (batches, rest) = terms.as_chunks::<TERMS>();
    // Each batch prefetches the next. Further ahead, the streams would evict each other from the same cache sets.
    let next = |term: usize| match terms.get(term) {
        Some((_, factors)) => factors.as_ptr(),
        None => terms[(term - terms.len()) % terms.len()].1.as_ptr().wrapping_add(ahead),
    };
    first.fill(0);
    second.fill(0);
    for (number, batch) in batches.iter().enumerate() {
        add_pairs(a, [first, second], batch, std::array::from_fn(|term| next((number + 1) * TERMS + term)));
    }
    let next = |term| next(terms.len() - rest.len() + TERMS + term);
    match *rest {
        [x] => add_pairs(a, [first, second], &[x], std::array::from_fn(next)),
        [x, y] => add_pairs(a, [first, second], &[x, y], std::array::from_fn(next)),
        [x, y, z] => add_pairs(a, [first, second], &[x, y, z], std::array::from_fn(next)),
        _ => {}
    }
    pointwise::export(a, first);
    pointwise::export(a, second);
}

/// Adds a batch of terms to two sums of values below Pq, which stay below that.
fn add_pairs<A: Arithmetic, const LEN: usize>(
    a: A,
    sums: [&mut [u64]; 2],
    terms: &[(&[u64], &[u64]); LEN],
    next: [*const u64; LEN],
) {
    if const { stored::<A>() == 3 } {
        add_steps::<A, LEN, 3>(a, sums, terms, next);
    } else {
        add_steps::<A, LEN, 4>(a, sums, terms, next);
    }
}

fn add_steps<A: Arithmetic, const LEN: usize, const STORED: usize>(
    a: A,
    [first, second]: [&mut [u64]; 2],
    terms: &[(&[u64], &[u64]); LEN],
    next: [*const u64; LEN],
) {
    let (l, width) = (a.lanes(), A::Lanes::WIDTH);
    enter!(l, {
        let first = vectors_mut::<A>(first).as_chunks_mut::<2>().0;
        let steps = first.len();
        let targets = [first, &mut vectors_mut::<A>(second).as_chunks_mut().0[..steps]];
        let mut operands = [(&[][..], &[][..]); LEN];
        for (operand, (words, factors)) in operands.iter_mut().zip(terms) {
            let (words, factors) = (vectors::<A>(words).as_chunks::<2>(), vectors::<A>(factors).as_chunks::<STORED>());
            *operand = (&words.0[..steps], &factors.0[..steps]);
        }
        for step in 0..steps {
            let mut sums = [a.empty_sum(); 4];
            for (&(words, stream), next) in operands.iter().zip(next) {
                for line in 0..(STORED * width).div_ceil(LINE_WORDS) {
                    l.prefetch(next.wrapping_add(step * STORED * width + line * LINE_WORDS));
                }
                let mut factors = [l.splat(0); 4];
                for i in 0..STORED {
                    factors[i] = l.load(&stream[step][i]);
                }
                let factors = if STORED == 3 { unpack::<A>(l, factors) } else { factors };
                for i in 0..2 {
                    let weight = a.import(l.load(&words[step][i]));
                    sums[i] = a.accumulate(sums[i], factors[i], weight);
                    sums[2 + i] = a.accumulate(sums[2 + i], factors[2 + i], weight);
                }
            }
            for i in 0..4 {
                let target = &mut targets[i / 2][step][i % 2];
                l.store(target, a.reduce_sum(sums[i], l.load(target)));
            }
        }
    })
}

#[inline(always)]
fn unpack<A: Arithmetic>(l: A::Lanes, packed: [Vector<A>; 4]) -> [Vector<A>; 4] {
    let mut factors = [l.splat(0); 4];
    for i in 0..3 {
        factors[i] = l.low_bits(packed[i], PACKED_BITS);
        let top = l.and(packed[i], l.splat(u64::MAX << PACKED_BITS));
        factors[3] = l.add(factors[3], l.shift_right(top, PACKED_BITS - i as u32 * SPARE_BITS));
    }
    factors
}
