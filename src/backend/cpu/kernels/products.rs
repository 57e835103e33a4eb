//! Sums of products of canonical words, with one reduction for as many products as a double-width sum holds.
//!
//! The operands come from memory, and arrays of one size share their cache sets, so many streams at once evict each
//! other. A pass therefore takes only two products, and leaves the unreduced sums in the first-level cache.

use std::array::from_fn;

use super::{LINE_WORDS, vectors, vectors_mut};
use crate::backend::cpu::arithmetic::{Arithmetic, Stored};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::simd::{Lanes, enter};

/// A page of words. A shorter run would end before the processor's prefetcher has got ahead of it.
pub const TILE: usize = 512;

/// How many vectors of each polynomial share the work of finding a product's operands. Every degree is a multiple of it.
const GROUP: usize = 2;

/// The most products in a pass.
const PASS_LEN: usize = 2;

/// How far ahead each operand is prefetched. Near a tile's end, that is the start of one in the next pass.
const AHEAD_WORDS: usize = 128;

/// What a slice of words is multiplied by.
#[derive(Clone, Copy)]
pub enum Multiplicand<'a> {
    Words(&'a [u64]),
    Constant(u64),
}

/// The same words of some polynomials, which share their multiplicand.
pub type Product<'a, const POLYS: usize> = ([&'a [u64]; POLYS], Multiplicand<'a>);

#[derive(Clone, Copy)]
struct Pass<'a, const POLYS: usize> {
    products: &'a [Product<'a, POLYS>],
    next: &'a [Product<'a, POLYS>],
    /// Where the tile starts in the operands.
    start: usize,
    /// The sums start empty.
    is_first: bool,
    /// The sums are reduced and added to the targets, whose words count as zeros if they `are_blank`.
    is_last: bool,
    are_blank: bool,
}

/// How many products of canonical words go into one double-width sum.
fn batch_len<A: Arithmetic>(q: u64) -> usize {
    (A::SUM_MAGNITUDE / (u128::from(q) * u128::from(q))).clamp(1, A::SUM_TERMS as u128) as usize
}

/// Adds `products` to the targets, whose words are canonical, or are taken for zeros if they `are_blank`.
pub fn add_products<A: Arithmetic, const POLYS: usize>(
    a: A,
    q: u64,
    mut targets: [&mut [u64]; POLYS],
    products: &[Product<POLYS>],
    are_blank: bool,
) {
    let (batch_len, len) = (batch_len::<A>(q), targets[0].len().min(TILE));
    let mut kept = Scratch::take(POLYS * len / A::Lanes::WIDTH * size_of::<A::Sum>() / size_of::<u64>());
    for start in (0..targets[0].len()).step_by(len) {
        let mut next = products;
        for (number, batch) in products.chunks(batch_len).enumerate() {
            for (place, products) in batch.chunks(PASS_LEN).enumerate() {
                next = &next[products.len()..];
                let (is_first, is_last) = (place == 0, (place + 1) * PASS_LEN >= batch.len());
                let pass = Pass { products, next, start, is_first, is_last, are_blank: are_blank && number == 0 };
                let tiles = targets.each_mut().map(|target| &mut target[start..][..len]);
                match batch {
                    [_] => pass.add_one(a, tiles),
                    _ => pass.accumulate(a, tiles, bytemuck::cast_slice_mut(&mut kept)),
                }
            }
        }
    }
}

impl<'a, const POLYS: usize> Pass<'a, POLYS> {
    /// One product is quicker by itself than through a double-width sum.
    fn add_one<A: Arithmetic>(self, a: A, tiles: [&mut [u64]; POLYS]) {
        let (l, (words, by), len) = (a.lanes(), self.products[0], tiles[0].len());
        enter!(l, {
            let mut tiles = tiles.map(|tile| vectors_mut::<A>(&mut tile[..len]));
            let words = words.map(|words| vectors::<A>(&words[self.start..][..len]));
            let (others, constant) = match by {
                Multiplicand::Words(others) => (Some(vectors::<A>(&others[self.start..][..len])), 0),
                Multiplicand::Constant(constant) => (None, constant),
            };
            let constant = a.prepare(l.splat(constant));
            for at in 0..len / A::Lanes::WIDTH {
                let factor = if let Some(others) = others { a.prepare(l.load(&others[at])) } else { constant };
                for (tile, words) in tiles.iter_mut().zip(words) {
                    let mut x = a.mul(a.import(l.load(&words[at])), factor);
                    if !self.are_blank {
                        x = a.reduce_once(a.add(x, a.import(l.load(&tile[at]))), A::PRODUCT);
                    }
                    l.store(&mut tile[at], a.export_product(x));
                }
            }
        })
    }

    fn accumulate<A: Arithmetic>(self, a: A, tiles: [&mut [u64]; POLYS], kept: &mut [[[A::Sum; GROUP]; POLYS]]) {
        let l = a.lanes();
        enter!(l, {
            let width = GROUP * A::Lanes::WIDTH;
            let len = tiles[0].len() / width;
            // From this group on, the prefetches are for the next pass.
            let turn = len.saturating_sub(AHEAD_WORDS / width);
            let streams =
                [self.streams(self.products, AHEAD_WORDS), self.streams(self.next, (turn * width).wrapping_neg())];
            // With all slices cut to one length, the loop needs no checks of its index.
            let tiles = tiles.map(|tile| &mut vectors_mut::<A>(tile).as_chunks_mut::<GROUP>().0[..len]);
            let products = [self.in_groups::<A>(0, len), self.in_groups::<A>(self.products.len() - 1, len)];
            for (at, kept) in kept[..len].iter_mut().enumerate() {
                if (at * width).is_multiple_of(LINE_WORDS) {
                    for stream in streams[usize::from(at >= turn)].as_flattened() {
                        for line in 0..width.div_ceil(LINE_WORDS) {
                            l.prefetch(stream.wrapping_add(at * width + line * LINE_WORDS));
                        }
                    }
                }
                let mut sums = if self.is_first { [[a.empty_sum(); GROUP]; POLYS] } else { *kept };
                products[0].add_to(a, &mut sums, at);
                if self.products.len() > 1 {
                    products[1].add_to(a, &mut sums, at);
                }
                if !self.is_last {
                    *kept = sums;
                    continue;
                }
                for poly in 0..POLYS {
                    for (stored, sum) in tiles[poly][at].iter_mut().zip(sums[poly]) {
                        let earlier = a.import(if self.are_blank { l.splat(0) } else { l.load(stored) });
                        l.store(stored, a.export_product(a.reduce_sum(sum, earlier)));
                    }
                }
            }
        })
    }

    /// The addresses `offset` words into the tile, of the operands of the first `products`. None is ever read through.
    fn streams(self, products: &[Product<POLYS>], offset: usize) -> [[*const u64; 3]; PASS_LEN] {
        from_fn(|place| {
            let (words, by) = *products.get(place).unwrap_or(&self.products[0]);
            let others = if let Multiplicand::Words(others) = by { others } else { words[0] };
            [others, words[0], words[POLYS - 1]].map(|own| own.as_ptr().wrapping_add(self.start.wrapping_add(offset)))
        })
    }

    #[inline(always)]
    fn in_groups<A: Arithmetic>(self, place: usize, len: usize) -> Grouped<'a, A, POLYS> {
        let groups = |words: &'a [u64]| &vectors::<A>(&words[self.start..]).as_chunks().0[..len];
        let (words, by) = self.products[place];
        let (others, constant) = match by {
            Multiplicand::Words(others) => (others, None),
            Multiplicand::Constant(constant) => (words[0], Some(constant)),
        };
        Grouped { words: words.map(groups), others: groups(others), constant }
    }
}

/// One tile of a product. A constant takes the place of the `others`.
struct Grouped<'a, A: Arithmetic, const POLYS: usize> {
    words: [&'a [[Stored<A>; GROUP]]; POLYS],
    others: &'a [[Stored<A>; GROUP]],
    constant: Option<u64>,
}

impl<A: Arithmetic, const POLYS: usize> Grouped<'_, A, POLYS> {
    #[inline(always)]
    fn add_to(&self, a: A, sums: &mut [[A::Sum; GROUP]; POLYS], at: usize) {
        let l = a.lanes();
        for i in 0..GROUP {
            let weight =
                a.import(if let Some(word) = self.constant { l.splat(word) } else { l.load(&self.others[at][i]) });
            for (sums, words) in sums.iter_mut().zip(self.words) {
                sums[i] = a.accumulate(sums[i], l.load(&words[at][i]), weight);
            }
        }
    }
}
