//! Automorphisms in NTT form. An aligned run of `2^k` words comes from another such run, so a block comes from one
//! block, and a vector from one vector.

use super::inner_product::Lookahead;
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
    /// The `len` words of `limb` at the first `places`. After the last block comes whatever follows the limb.
    pub fn new(limb: &'a [u64], places: &'a [u32], len: usize) -> Self {
        let start_of = |&place: &u32| place as usize / len * len;
        let next = limb.as_ptr().wrapping_add(places.get(len).map_or(limb.len(), start_of));
        Self { source: &limb[start_of(&places[0])..][..len], places: &places[..len], next }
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
        for (start, block) in (0..).step_by(BLOCK).zip(target.chunks_mut(BLOCK)) {
            let words = Block::new(source, &places[start..], block.len());
            for (index, stored) in vectors_mut::<A>(block).iter_mut().enumerate() {
                l.store(stored, words.read(a, index));
            }
        }
    })
}

/// Writes canonical words plus a canonical mask times a long constant, as values below `(1 + P) * q`.
///
/// It stands in for the passes of a transform, and so moves the keys' cursor as far as they would.
pub fn add_mask<A: Arithmetic>(
    a: A,
    target: &mut [u64],
    words: Block,
    mask: &[u64],
    weight: [u64; 4],
    ahead: Lookahead,
) -> Lookahead {
    let l = a.lanes();
    enter!(l, {
        let (mut ahead, weight) = (ahead, a.long_constant(weight));
        for (index, (stored, mask)) in vectors_mut::<A>(target).iter_mut().zip(vectors::<A>(mask)).enumerate() {
            ahead.advance(l, 5);
            l.store(stored, a.add(a.import(words.read(a, index)), a.mul(a.import(l.load(mask)), weight)));
        }
        ahead
    })
}
