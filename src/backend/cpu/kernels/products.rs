//! Sums of products of canonical words, with one reduction for as many products as a double-width sum holds.

use super::{LINE_WORDS, vectors, vectors_mut};
use crate::backend::cpu::arithmetic::{Arithmetic, Stored};
use crate::backend::cpu::simd::{Lanes, enter};

/// How many vectors share the work of finding a product's operands.
const GROUP: usize = 4;

/// Each product reads up to two streams of words, and the processor's prefetcher follows no more than about 32.
const MOST_STREAMS: usize = 16;

/// How far ahead each stream is prefetched. With more, the streams evict each other from the same cache sets.
const AHEAD_WORDS: usize = 64;

/// What a slice of words is multiplied by.
#[derive(Clone, Copy)]
pub enum Multiplicand<'a> {
    Words(&'a [u64]),
    Constant(u64),
}

pub type Product<'a> = (&'a [u64], Multiplicand<'a>);

/// How many products of canonical words go into one double-width sum.
fn batch_len<A: Arithmetic>(q: u64) -> usize {
    let fitting = (A::SUM_MAGNITUDE / (u128::from(q) * u128::from(q))).clamp(1, MOST_STREAMS as u128) as usize;
    // With AVX2 on Zen 3, half as many streams gain more than the further reductions cost.
    fitting.min(A::SUM_TERMS).min(if A::Lanes::WIDTH == 4 { MOST_STREAMS / 2 } else { MOST_STREAMS })
}

/// Adds `products` to the target, whose words are canonical, or are taken for zeros if `is_blank`.
pub fn add_products<A: Arithmetic>(a: A, q: u64, target: &mut [u64], products: &[Product], is_blank: bool) {
    for (number, products) in products.chunks(batch_len::<A>(q)).enumerate() {
        if const { A::Lanes::WIDTH == 1 } && target.len() < GROUP {
            add_batch::<A, 1>(a, target, products, is_blank && number == 0);
        } else {
            add_batch::<A, GROUP>(a, target, products, is_blank && number == 0);
        }
    }
}

fn add_batch<A: Arithmetic, const LEN: usize>(a: A, target: &mut [u64], products: &[Product], is_blank: bool) {
    let l = a.lanes();
    enter!(l, {
        let width = LEN * A::Lanes::WIDTH;
        for (position, group) in vectors_mut::<A>(target).as_chunks_mut::<LEN>().0.iter_mut().enumerate() {
            let mut sums = [a.empty_sum(); LEN];
            for &(words, by) in products {
                let words = streamed(a, &words[position * width..][..width]);
                match by {
                    Multiplicand::Words(others) => {
                        let others = streamed(a, &others[position * width..][..width]);
                        for i in 0..LEN {
                            sums[i] = a.accumulate(sums[i], l.load(&words[i]), a.import(l.load(&others[i])));
                        }
                    }
                    Multiplicand::Constant(constant) => {
                        for i in 0..LEN {
                            sums[i] = a.accumulate(sums[i], l.load(&words[i]), a.import(l.splat(constant)));
                        }
                    }
                }
            }
            for i in 0..LEN {
                let earlier = a.import(if is_blank { l.splat(0) } else { l.load(&group[i]) });
                l.store(&mut group[i], a.export_product(a.reduce_sum(sums[i], earlier)));
            }
        }
    })
}

/// The vectors of a few words, after prefetching as many further on.
#[inline(always)]
fn streamed<A: Arithmetic>(a: A, words: &[u64]) -> &[Stored<A>] {
    for line in 0..words.len().div_ceil(LINE_WORDS) {
        a.lanes().prefetch(words.as_ptr().wrapping_add(AHEAD_WORDS + line * LINE_WORDS));
    }
    vectors::<A>(words)
}
