//! Automorphisms in NTT form. An aligned run of `2^k` words comes from another such run, so a block comes from one
//! block, and a vector from one vector.

use super::{BLOCK, vectors, vectors_mut};
use crate::backend::cpu::arithmetic::{Arithmetic, Vector};
use crate::backend::cpu::simd::{Lanes, enter};

/// One block of a permuted limb.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    source: &'a [u64],
    places: &'a [u32],
    /// The words that the next block comes from. They are prefetched, since no processor could predict their order.
    next: *const u64,
}

impl<'a> Block<'a> {
    /// The words of `limb` at an aligned run of `places`.
    pub fn new(limb: &'a [u64], places: &'a [u32]) -> Self {
        let source = &limb[places[0] as usize & !(places.len() - 1)..][..places.len()];
        Self { source, places, next: source.as_ptr() }
    }

    pub fn before(self, next: Self) -> Self {
        Self { next: next.source.as_ptr(), ..self }
    }

    #[inline(always)]
    fn read<A: Arithmetic>(self, a: A, index: usize) -> Vector<A> {
        let (l, width, source) = (a.lanes(), A::Lanes::WIDTH, vectors::<A>(self.source));
        let places = &self.places[index * width..][..width];
        l.prefetch(self.next.wrapping_add(index * width));
        l.permute(l.load(&source[(places[0] as usize / width) & (source.len() - 1)]), places)
    }
}

pub fn permute<A: Arithmetic>(a: A, target: &mut [u64], source: &[u64], places: &[u32]) {
    let l = a.lanes();
    enter!(l, {
        let blocks = places.chunks(BLOCK).map(|places| Block::new(source, places));
        for ((block, words), next) in target.chunks_mut(BLOCK).zip(blocks.clone()).zip(blocks.cycle().skip(1)) {
            let words = words.before(next);
            for (index, stored) in vectors_mut::<A>(block).iter_mut().enumerate() {
                l.store(stored, words.read(a, index));
            }
        }
    })
}

/// Writes canonical words plus a canonical mask times a long constant, as values below `(1 + P) * q`.
pub fn add_mask<A: Arithmetic>(a: A, target: &mut [u64], words: Block, mask: &[u64], weight: [u64; 4]) {
    let l = a.lanes();
    enter!(l, {
        let weight = a.long_constant(weight);
        for (index, (stored, mask)) in vectors_mut::<A>(target).iter_mut().zip(vectors::<A>(mask)).enumerate() {
            l.store(stored, a.add(a.import(words.read(a, index)), a.mul(a.import(l.load(mask)), weight)));
        }
    })
}
