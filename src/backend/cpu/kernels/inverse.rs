//! The inverse transform: Gentleman-Sande butterflies, in the forward transform's passes backwards.
//!
//! Between passes every value is below `BOUND`, called B. A butterfly doubles the bound in its sum, and brings its
//! difference below P. Where the limit is at least 4B, sums grow for two stages and are then guarded once.
//!
//! The input, in `[0, 2q)`, is above B only for doubles with a spacing of 2. Their first two stages then have
//! differences below 4q, and sums below `8q <= 2^53` that go straight to a guard, so both are still exact.

use super::twiddles::{Run, Twiddles};
use super::{BLOCK, Plan, UNGUARDED, quarters, vectors_mut};
use crate::backend::cpu::arithmetic::{Arithmetic, Vector};
use crate::backend::cpu::simd::{Lanes, enter};
use crate::math::primes::NttPrime;

type Pair<A> = (Vector<A>, Vector<A>);

impl<A: Arithmetic, const SPACING: u64> Plan<A, SPACING> {
    const BOUND: u64 = if SPACING == UNGUARDED { 2 * A::PRODUCT } else { A::PRODUCT };
    /// The bound of the sums after the first of two stages.
    const MIDWAY: u64 = if SPACING == 1 { Self::BOUND } else { 2 * Self::BOUND };

    /// Writes `scale * N` times the inverse transform.
    pub(super) fn inverse_scaled(&self, target: &mut [u64], source: Option<&[u64]>, scale: u64) {
        assert_eq!(target.len(), self.degree());
        let q = &self.prime.modulus;
        let (twiddles, top) = self.inverse_twiddles.get_or_init(|| {
            let inverted = NttPrime { root: q.inverse(self.prime.root).expect("a root is a unit"), ..self.prime };
            (Twiddles::new(self.arithmetic, inverted, self.log_degree), inverted.twiddle(1, self.log_degree))
        });
        let twiddles = twiddles.all::<A>();
        if self.fuses_outer_pass() {
            for (node, quarter) in (4..).zip(quarters(target)) {
                self.ascend(quarter, node, twiddles, source);
            }
            self.last_pass(target, twiddles, [scale, q.mul(scale, *top)]);
        } else {
            self.ascend(target, 1, twiddles, source);
            self.scale_pass(target, scale);
        }
    }

    fn ascend(&self, span: &mut [u64], node: usize, twiddles: Run, source: Option<&[u64]>) {
        let len = span.len();
        if len > BLOCK {
            for (child, quarter) in (4 * node..).zip(quarters(span)) {
                self.ascend(quarter, child, twiddles, source);
            }
            return self.inverse_two_stages(span, len, node, twiddles);
        }
        if let Some(source) = source {
            span.copy_from_slice(&source[node * len - self.degree()..][..len]);
        }
        let stages = len.ilog2() - Self::CLOSE_STAGES;
        self.inverse_close_stages(span, node << stages, twiddles);
        for depth in (stages % 2..stages).step_by(2).rev() {
            self.inverse_two_stages(span, len >> depth, node << depth, twiddles);
        }
        if stages % 2 == 1 {
            self.inverse_one_stage(span, node, twiddles);
        }
    }

    /// Imports the words, and undoes the nodes of two vectors from `first` on, after their descendants.
    fn inverse_close_stages(&self, words: &mut [u64], first: usize, twiddles: Run) {
        let (a, l) = (self.arithmetic, self.arithmetic.lanes());
        enter!(l, {
            for (index, group) in vectors_mut::<A>(words).chunks_exact_mut(2 * Self::PAIRS).enumerate() {
                let node = first + index * Self::PAIRS;
                let mut pairs = [(l.splat(0), l.splat(0)); 4];
                for i in 0..Self::PAIRS {
                    pairs[i] = (a.import(l.load(&group[2 * i])), a.import(l.load(&group[2 * i + 1])));
                }
                Self::inverse_close_stage::<3>(a, &mut pairs, node, twiddles);
                Self::inverse_close_stage::<2>(a, &mut pairs, node, twiddles);
                Self::inverse_close_stage::<1>(a, &mut pairs, node, twiddles);
                Self::inverse_close_stage::<0>(a, &mut pairs, node, twiddles);
                for i in 0..Self::PAIRS {
                    l.store(&mut group[2 * i], pairs[i].0);
                    l.store(&mut group[2 * i + 1], pairs[i].1);
                }
            }
        })
    }

    #[inline(always)]
    fn inverse_close_stage<const DEPTH: u32>(a: A, pairs: &mut [Pair<A>; 4], node: usize, twiddles: Run) {
        if const { DEPTH < Self::CLOSE_STAGES } {
            let run = twiddles.cut::<A>(node << DEPTH, Self::PAIRS << DEPTH);
            for (i, pair) in pairs[..Self::PAIRS].iter_mut().enumerate() {
                let (operands, factor) = (a.lanes().unzip(pair.0, pair.1), run.repeat(a, i << DEPTH, 1 << DEPTH));
                *pair = match ((Self::CLOSE_STAGES - DEPTH) % 2, DEPTH) {
                    (0, _) => Self::second_butterfly(a, operands, factor),
                    (_, 0) => Self::lone_butterfly(a, operands, factor),
                    _ => Self::first_butterfly(a, operands, factor),
                };
            }
        }
    }

    /// Undoes the nodes of `len` words from `first` on, after their children.
    fn inverse_two_stages(&self, words: &mut [u64], len: usize, first: usize, twiddles: Run) {
        let (a, l) = (self.arithmetic, self.arithmetic.lanes());
        enter!(l, {
            for (node, span) in (first..).zip(vectors_mut::<A>(words).chunks_exact_mut(len / A::Lanes::WIDTH)) {
                let [parent, left, right] = twiddles.family(a, node);
                let [x0, x1, x2, x3] = quarters(span);
                for i in 0..x0.len() {
                    let lower = Self::first_butterfly(a, (l.load(&x0[i]), l.load(&x1[i])), left);
                    let upper = Self::first_butterfly(a, (l.load(&x2[i]), l.load(&x3[i])), right);
                    let even = Self::second_butterfly(a, (lower.0, upper.0), parent);
                    // These two are products, so their sum is within a bound of 2P as it is.
                    let odd = match SPACING {
                        UNGUARDED => Self::first_butterfly(a, (lower.1, upper.1), parent),
                        _ => Self::lone_butterfly(a, (lower.1, upper.1), parent),
                    };
                    l.store(&mut x0[i], even.0);
                    l.store(&mut x1[i], odd.0);
                    l.store(&mut x2[i], even.1);
                    l.store(&mut x3[i], odd.1);
                }
            }
        })
    }

    fn inverse_one_stage(&self, span: &mut [u64], node: usize, twiddles: Run) {
        let (a, l) = (self.arithmetic, self.arithmetic.lanes());
        enter!(l, {
            let (factor, span) = (twiddles.repeat(a, node, 1), vectors_mut::<A>(span));
            let (lower, upper) = span.split_at_mut(span.len() / 2);
            for (x, y) in lower.iter_mut().zip(upper) {
                let (sum, product) = Self::lone_butterfly(a, (l.load(x), l.load(y)), factor);
                l.store(x, sum);
                l.store(y, product);
            }
        })
    }

    /// Undoes nodes 3, 2 and 1, where the last multiplies its sums and its differences by `scales`, and exports.
    fn last_pass(&self, words: &mut [u64], twiddles: Run, scales: [u64; 2]) {
        let (a, l) = (self.arithmetic, self.arithmetic.lanes());
        let scales = scales.map(|scale| a.encode(scale));
        enter!(l, {
            let [_, left, right] = twiddles.family(a, 1);
            let (for_sums, for_differences) = (a.constant(scales[0]), a.constant(scales[1]));
            let [x0, x1, x2, x3] = quarters(vectors_mut::<A>(words));
            for i in 0..x0.len() {
                let lower = Self::first_butterfly(a, (l.load(&x0[i]), l.load(&x1[i])), left);
                let upper = Self::first_butterfly(a, (l.load(&x2[i]), l.load(&x3[i])), right);
                l.store(&mut x0[i], a.export_product(a.mul(a.add(lower.0, upper.0), for_sums)));
                l.store(&mut x1[i], a.export_product(a.mul(a.add(lower.1, upper.1), for_sums)));
                l.store(&mut x2[i], a.export_product(a.mul(a.sub(lower.0, upper.0, Self::MIDWAY), for_differences)));
                l.store(&mut x3[i], a.export_product(a.mul(a.sub(lower.1, upper.1, Self::MIDWAY), for_differences)));
            }
        })
    }

    fn scale_pass(&self, words: &mut [u64], scale: u64) {
        let (a, l, scale) = (self.arithmetic, self.arithmetic.lanes(), self.arithmetic.encode(scale));
        enter!(l, {
            for x in vectors_mut::<A>(words) {
                l.store(x, a.export_product(a.mul(l.load(x), a.constant(scale))));
            }
        })
    }

    /// From below B to below B.
    #[inline(always)]
    fn lone_butterfly(a: A, (x, y): Pair<A>, factor: A::Factor) -> Pair<A> {
        (a.guard(a.add(x, y), Self::BOUND), a.mul(a.sub(x, y, Self::BOUND), factor))
    }

    /// From below B to below `MIDWAY`.
    #[inline(always)]
    fn first_butterfly(a: A, (x, y): Pair<A>, factor: A::Factor) -> Pair<A> {
        match SPACING {
            1 => Self::lone_butterfly(a, (x, y), factor),
            _ => (a.add(x, y), a.mul(a.sub(x, y, Self::BOUND), factor)),
        }
    }

    /// From below `MIDWAY` to below B.
    #[inline(always)]
    fn second_butterfly(a: A, (x, y): Pair<A>, factor: A::Factor) -> Pair<A> {
        match SPACING {
            1 => Self::lone_butterfly(a, (x, y), factor),
            _ => (a.guard_twice(a.add(x, y), Self::BOUND), a.mul(a.sub(x, y, Self::MIDWAY), factor)),
        }
    }
}
