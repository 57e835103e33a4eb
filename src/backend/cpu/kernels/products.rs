//! Sums of products of canonical words, with one reduction for as many products as a double-width sum holds.

use super::{vectors, vectors_mut};
use crate::backend::cpu::arithmetic::Arithmetic;
use crate::backend::cpu::simd::{Lanes, enter};

/// How many vectors share the work of finding a product's operands.
const GROUP: usize = 4;

/// Each product reads up to two streams of words, and the processor's prefetcher follows no more than about 32.
const MOST_STREAMS: usize = 16;

/// What a slice of words is multiplied by.
#[derive(Clone, Copy)]
pub enum Multiplicand<'a> {
    Words(&'a [u64]),
    Constant(u64),
}

pub type Product<'a> = (&'a [u64], Multiplicand<'a>);

/// Adds `products` to the target, whose words are canonical, or are taken for zeros if `is_blank`.
pub fn add_products<A: Arithmetic>(a: A, q: u64, target: &mut [u64], products: &[Product], is_blank: bool) {
    let fitting = (A::SUM_MAGNITUDE / (u128::from(q) * u128::from(q))).clamp(1, MOST_STREAMS as u128) as usize;
    for (number, products) in products.chunks(fitting.min(A::SUM_TERMS)).enumerate() {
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
                let words = vectors::<A>(&words[position * width..][..width]);
                match by {
                    Multiplicand::Words(others) => {
                        let others = vectors::<A>(&others[position * width..][..width]);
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
