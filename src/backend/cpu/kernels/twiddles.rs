//! The twiddles of one direction, in a policy's encoding.
//!
//! The stages of a transform form a binary tree. Node 1 spans the whole limb, nodes `2k` and `2k + 1` span the halves
//! of node `k`, and the butterflies between those halves use twiddle `k`.

use super::passes::neighbours;
use crate::backend::cpu::arithmetic::Arithmetic;
use crate::backend::cpu::simd::Lanes;
use crate::math::primes::NttPrime;
use crate::system::memory::Aligned;

pub struct Twiddles(Aligned);

/// Consecutive twiddles. Plane `k` holds word `k` of each one's encoding, and this is the same stretch of both planes.
#[derive(Clone, Copy)]
pub struct Run<'a>([&'a [u64]; 2]);

impl Twiddles {
    pub fn new<A: Arithmetic>(arithmetic: A, prime: NttPrime, log_degree: u32) -> Self {
        let mut table = Aligned::zeroed(A::PLANES << log_degree);
        for (node, twiddle) in prime.twiddles(log_degree).into_iter().enumerate() {
            for (plane, word) in arithmetic.encode(twiddle).into_iter().enumerate().take(A::PLANES) {
                table[(plane << log_degree) + node] = word;
            }
        }
        Self(table)
    }

    pub fn all<A: Arithmetic>(&self) -> Run<'_> {
        let degree = self.0.len() / A::PLANES;
        Run([&self.0[..degree], &self.0[self.0.len() - degree..]])
    }
}

impl Run<'_> {
    #[inline(always)]
    fn cut<A: Arithmetic>(self, start: usize, len: usize) -> Self {
        let first = &self.0[0][start..][..len];
        Self([first, if A::PLANES == 1 { first } else { &self.0[1][..self.0[0].len()][start..][..len] }])
    }

    /// `len` twiddles, spread over the lanes.
    #[inline(always)]
    pub fn spread<A: Arithmetic>(self, a: A, start: usize, len: usize) -> A::Factor {
        let Self([first, second]) = self.cut::<A>(start, len);
        a.twiddle([a.lanes().spread(first), a.lanes().spread(second)])
    }

    /// The factors for a node's own butterflies in a crosscut, and for its children's.
    #[inline(always)]
    pub fn family<A: Arithmetic>(self, a: A, node: usize) -> ([A::Factor; 4], [A::Factor; 4]) {
        let children = self.cut::<A>(2 * node, 2);
        let (left, right) = (children.spread(a, 0, 1), children.spread(a, 1, 1));
        ([self.spread(a, node, 1); 4], [left, right, left, right])
    }

    /// The factors for the descendants at `depth` of neighbouring nodes from `first` on, one node to a vector.
    #[inline(always)]
    pub fn descendants<A: Arithmetic>(self, a: A, first: usize, depth: u32) -> [A::Factor; 4] {
        let run = self.cut::<A>(first << depth, neighbours::<A>() << depth);
        let mut factors = [run.spread(a, 0, 1 << depth); 4];
        for (i, factor) in factors[..neighbours::<A>()].iter_mut().enumerate() {
            *factor = run.spread(a, i << depth, 1 << depth);
        }
        factors
    }
}
