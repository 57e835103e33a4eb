//! The twiddles of one direction, in a policy's encoding.
//!
//! The stages of a transform form a binary tree. Node 1 spans the whole limb, nodes `2k` and `2k + 1` span the halves
//! of node `k`, and the butterflies between those halves use twiddle `k`.

use super::passes::{close_stages, neighbours};
use crate::backend::cpu::arithmetic::Arithmetic;
use crate::backend::cpu::simd::Lanes;
use crate::math::primes::NttPrime;
use crate::system::memory::Aligned;

/// This many stages at the end have most of the nodes, so their twiddles are never long.
const SHORT_STAGES: u32 = 2;

/// Plane `k` of a table holds word `k` of each twiddle's encoding.
pub struct Twiddles {
    short: Aligned,
    /// Four planes for the nodes before the short stages, if the arithmetic has long factors.
    long: Aligned,
}

/// The planes of all the twiddles.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    short: [&'a [u64]; 2],
    long: &'a [u64],
}

impl Twiddles {
    pub fn new<A: Arithmetic>(arithmetic: A, prime: NttPrime, log_degree: u32) -> Self {
        let long_nodes = if A::HAS_LONG_FACTORS { 1 << (log_degree - SHORT_STAGES) } else { 0 };
        let (mut short, mut long) = (Aligned::zeroed(A::PLANES << log_degree), Aligned::zeroed(4 * long_nodes));
        for (node, twiddle) in prime.twiddles(log_degree).into_iter().enumerate() {
            if node < long_nodes {
                for (plane, word) in arithmetic.encode_long(twiddle).into_iter().enumerate() {
                    long[plane * long_nodes + node] = word;
                }
            } else {
                for (plane, word) in arithmetic.encode(twiddle).into_iter().enumerate().take(A::PLANES) {
                    short[(plane << log_degree) + node] = word;
                }
            }
        }
        Self { short, long }
    }

    pub fn all<A: Arithmetic>(&self) -> Run<'_> {
        let degree = self.short.len() / A::PLANES;
        Run { short: [&self.short[..degree], &self.short[self.short.len() - degree..]], long: &self.long }
    }
}

/// The same stretch of each plane.
#[derive(Clone, Copy)]
struct Stretch<'a> {
    planes: [&'a [u64]; 4],
    is_long: bool,
}

impl Stretch<'_> {
    /// `len` twiddles, spread over the lanes.
    #[inline(always)]
    fn spread<A: Arithmetic>(self, a: A, start: usize, len: usize) -> A::Factor {
        let (l, [p0, p1, p2, p3]) = (a.lanes(), self.planes);
        let (first, second) = (l.spread(&p0[start..][..len]), l.spread(&p1[start..][..len]));
        if self.is_long {
            a.long_twiddle([first, second, l.spread(&p2[start..][..len]), l.spread(&p3[start..][..len])])
        } else {
            a.twiddle([first, second])
        }
    }
}

impl<'a> Run<'a> {
    #[inline(always)]
    fn cut<A: Arithmetic>(self, start: usize, len: usize, may_be_long: bool) -> Stretch<'a> {
        #[inline(always)]
        fn plane(table: &[u64], number: usize) -> &[u64] {
            &table[number * (table.len() / 4)..][..table.len() / 4]
        }
        if A::HAS_LONG_FACTORS && may_be_long {
            let [p0, p1, p2, p3] = [plane(self.long, 0), plane(self.long, 1), plane(self.long, 2), plane(self.long, 3)];
            let planes = [&p0[start..][..len], &p1[start..][..len], &p2[start..][..len], &p3[start..][..len]];
            return Stretch { planes, is_long: true };
        }
        let first = &self.short[0][start..][..len];
        let second = if A::PLANES == 1 { first } else { &self.short[1][..self.short[0].len()][start..][..len] };
        Stretch { planes: [first, second, first, first], is_long: false }
    }

    /// The factor of a node that comes before the close stages.
    #[inline(always)]
    pub fn of<A: Arithmetic>(self, a: A, node: usize) -> A::Factor {
        self.cut::<A>(node, 1, true).spread(a, 0, 1)
    }

    /// The factors for a node's own butterflies in a crosscut, and for its children's.
    #[inline(always)]
    pub fn family<A: Arithmetic>(self, a: A, node: usize) -> ([A::Factor; 4], [A::Factor; 4]) {
        let children = self.cut::<A>(2 * node, 2, true);
        let (left, right) = (children.spread(a, 0, 1), children.spread(a, 1, 1));
        ([self.of(a, node); 4], [left, right, left, right])
    }

    /// The factors for the descendants at `depth` of neighbouring nodes from `first` on, one node to a vector.
    #[inline(always)]
    pub fn descendants<A: Arithmetic>(self, a: A, first: usize, depth: u32) -> [A::Factor; 4] {
        let run = self.cut::<A>(first << depth, neighbours::<A>() << depth, depth + SHORT_STAGES < close_stages::<A>());
        let mut factors = [run.spread(a, 0, 1 << depth); 4];
        for (i, factor) in factors[..neighbours::<A>()].iter_mut().enumerate() {
            *factor = run.spread(a, i << depth, 1 << depth);
        }
        factors
    }
}
