//! The inverse transform: Gentleman-Sande butterflies, in the forward transform's passes backwards.
//!
//! A butterfly doubles the bound in its sum, and brings its difference below P. A pass with lazy reductions keeps every
//! value below `BOUND`, called B: where the limit is at least 4B, sums grow for two stages and are then reduced once.
//! With a prime whose forward transform needs none, as many of the last passes as fit below the limit have none either.
//!
//! The input, in `[0, 2q)`, is above B only for doubles with a spacing of 2. Their first two stages then have
//! differences below 4q, and sums below `8q <= 2^53` that go straight to a reduction, so both are still exact.

use super::passes::{self, Pairs, abreast, close_stages, crosscuts, neighbours, quarters, transpose};
use super::twiddles::{Run, Twiddles};
use super::{BLOCK, NO_REDUCTIONS, Plan, fuses_outer_pass, pointwise, vectors_mut};
use crate::backend::cpu::arithmetic::Arithmetic;
use crate::backend::cpu::simd::{Lanes, enter};
use crate::math::primes::NttPrime;

/// Where a butterfly stands between lazy reductions.
#[derive(Clone, Copy)]
enum Turn {
    /// From below B to below B.
    Lone,
    /// From below this bound to below twice as much.
    Unreduced(u64),
    /// From below 2B to below B.
    Second,
}

impl<A: Arithmetic, const SPACING: u64> Plan<A, SPACING> {
    const BOUND: u64 = if SPACING == NO_REDUCTIONS { 2 * A::PRODUCT } else { A::PRODUCT };
    /// The turns of two stages in a row.
    const TURNS: [Turn; 2] = if SPACING == 1 { [Turn::Lone; 2] } else { [Turn::Unreduced(Self::BOUND), Turn::Second] };
    /// The turn of a second stage whose operands are both products of the first, and so are only below P.
    const AFTER_PRODUCTS: Turn = if SPACING == NO_REDUCTIONS { Turn::Unreduced(A::PRODUCT) } else { Turn::Lone };

    /// Writes `scale * N` times the inverse transform.
    pub(super) fn inverse_scaled(&self, target: &mut [u64], source: Option<&[u64]>, scale: u64) {
        assert_eq!(target.len(), self.degree());
        let q = &self.prime.modulus;
        let (twiddles, top) = self.inverse_twiddles.get_or_init(|| {
            let inverted = NttPrime { root: q.inverse(self.prime.root).expect("a root is a unit"), ..self.prime };
            (Twiddles::new(self.arithmetic, inverted, self.log_degree), inverted.twiddle(1, self.log_degree))
        });
        let twiddles = twiddles.all::<A>();
        if fuses_outer_pass(self.log_degree) {
            let bound = self.ascend_quarters(target, 1, twiddles, source);
            self.last_pass(target, bound, twiddles, [scale, q.mul(scale, *top)]);
        } else {
            self.ascend(target, 1, twiddles, source);
            pointwise::export_scaled(self.arithmetic, target, self.arithmetic.encode(scale));
        }
    }

    /// Undoes `node`, which covers `span`, after all its descendants. Returns the bound that the values have reached.
    fn ascend(&self, span: &mut [u64], node: usize, twiddles: Run, source: Option<&[u64]>) -> u64 {
        let len = span.len();
        if len > BLOCK {
            let bound = self.ascend_quarters(span, node, twiddles, source);
            return self.two_stages_from(bound, span, len, node, twiddles);
        }
        if let Some(source) = source {
            span.copy_from_slice(&source[node * len - self.degree()..][..len]);
        }
        let (stages, mut bound) = (len.ilog2() - close_stages::<A>(), Self::BOUND);
        self.inverse_close_stages(span, node << stages, twiddles);
        for depth in (stages % 2..stages).step_by(2).rev() {
            bound = self.two_stages_from(bound, span, len >> depth, node << depth, twiddles);
        }
        match stages % 2 {
            0 => bound,
            _ if const { SPACING == NO_REDUCTIONS } && self.has_room_from(bound, len / 2) => {
                self.inverse_one_stage::<true>(span, bound, node, twiddles);
                2 * bound
            }
            _ => {
                self.inverse_one_stage::<false>(span, bound, node, twiddles);
                bound
            }
        }
    }

    /// Undoes the four grandchildren of `node`. They all reach the same bound, which it returns.
    fn ascend_quarters(&self, span: &mut [u64], node: usize, twiddles: Run, source: Option<&[u64]>) -> u64 {
        let children = (4 * node..).zip(quarters(span));
        children.fold(0, |_, (child, quarter)| self.ascend(quarter, child, twiddles, source))
    }

    /// Whether values below `bound` can double in every stage that is left after the nodes of `len` words.
    fn has_room_from(&self, bound: u64, len: usize) -> bool {
        bound * (self.degree() / len) as u64 <= self.room
    }

    /// Runs [`Self::inverse_two_stages`] on values below `bound`, and returns the bound after that.
    fn two_stages_from(&self, bound: u64, words: &mut [u64], len: usize, first: usize, twiddles: Run) -> u64 {
        if const { SPACING == NO_REDUCTIONS } && self.has_room_from(bound, len / 4) {
            self.inverse_two_stages::<true>(words, bound, len, first, twiddles);
            return 4 * bound;
        }
        self.inverse_two_stages::<false>(words, bound, len, first, twiddles);
        bound
    }

    /// Imports the words, and undoes the nodes of two vectors from `first` on, after their descendants.
    fn inverse_close_stages(&self, words: &mut [u64], first: usize, twiddles: Run) {
        let (a, l) = (self.arithmetic, self.arithmetic.lanes());
        enter!(l, {
            for (index, group) in vectors_mut::<A>(words).chunks_exact_mut(2 * neighbours::<A>()).enumerate() {
                let (node, mut pairs) = (first + index * neighbours::<A>(), passes::load_neighbours::<A>(l, group));
                for pair in &mut pairs[..neighbours::<A>()] {
                    *pair = (a.import(pair.0), a.import(pair.1));
                }
                Self::inverse_close_stage::<3>(a, &mut pairs, node, twiddles);
                Self::inverse_close_stage::<2>(a, &mut pairs, node, twiddles);
                Self::inverse_close_stage::<1>(a, &mut pairs, node, twiddles);
                Self::inverse_close_stage::<0>(a, &mut pairs, node, twiddles);
                passes::store_neighbours::<A>(l, group, pairs);
            }
        })
    }

    #[inline(always)]
    fn inverse_close_stage<const DEPTH: u32>(a: A, pairs: &mut Pairs<A>, node: usize, twiddles: Run) {
        if const { DEPTH < close_stages::<A>() } {
            for pair in &mut pairs[..neighbours::<A>()] {
                *pair = a.lanes().ungroup(DEPTH, pair.0, pair.1);
            }
            let turn = match ((close_stages::<A>() - DEPTH) % 2, DEPTH) {
                (0, _) => Self::TURNS[1],
                (_, 0) => Turn::Lone,
                _ => Self::TURNS[0],
            };
            let factors = twiddles.descendants(a, node, DEPTH);
            *pairs = Self::inverse_stage(a, [turn; 2], *pairs, &factors[..neighbours::<A>()]);
        }
    }

    /// Undoes the nodes of `len` words from `first` on, after their children. Unless it `GROWS`, the `bound` is B.
    fn inverse_two_stages<const GROWS: bool>(
        &self,
        words: &mut [u64],
        bound: u64,
        len: usize,
        first: usize,
        twiddles: Run,
    ) {
        let (a, l) = (self.arithmetic, self.arithmetic.lanes());
        enter!(l, {
            let count = 2 * abreast::<A>();
            let [lower, upper] = if GROWS { [Turn::Unreduced(bound), Turn::Unreduced(2 * bound)] } else { Self::TURNS };
            for (node, span) in (first..).zip(vectors_mut::<A>(words).chunks_exact_mut(len / A::Lanes::WIDTH)) {
                let (parent, children) = twiddles.family(a, node);
                for crosscut in crosscuts::<A>(span) {
                    let pairs = Self::inverse_stage(a, [lower; 2], crosscut.load(l), &children[..count]);
                    let turns = [upper, Self::AFTER_PRODUCTS];
                    crosscut.store(l, transpose(Self::inverse_stage(a, turns, transpose(pairs), &parent[..count])));
                }
            }
        })
    }

    fn inverse_one_stage<const GROWS: bool>(&self, span: &mut [u64], bound: u64, node: usize, twiddles: Run) {
        let (a, l) = (self.arithmetic, self.arithmetic.lanes());
        enter!(l, {
            let (factors, span, len) = ([twiddles.of(a, node); 4], vectors_mut::<A>(span), neighbours::<A>());
            let (lower, upper) = span.split_at_mut(span.len() / 2);
            for (lower, upper) in lower.chunks_exact_mut(len).zip(upper.chunks_exact_mut(len)) {
                let pairs = passes::load_halves::<A>(l, lower, upper);
                let turn = if GROWS { Turn::Unreduced(bound) } else { Turn::Lone };
                passes::store_halves::<A>(l, lower, upper, Self::inverse_stage(a, [turn; 2], pairs, &factors[..len]));
            }
        })
    }

    /// Undoes nodes 3, 2 and 1, where the last multiplies its sums and its differences by `scales`, and exports.
    fn last_pass(&self, words: &mut [u64], bound: u64, twiddles: Run, scales: [u64; 2]) {
        let (a, l) = (self.arithmetic, self.arithmetic.lanes());
        let scales = scales.map(|scale| a.encode_long(scale));
        enter!(l, {
            let (turn, bound) = if SPACING == 1 { (Turn::Lone, bound) } else { (Turn::Unreduced(bound), 2 * bound) };
            let (_, children) = twiddles.family(a, 1);
            let (of_sums, of_differences) = (a.long_constant(scales[0]), a.long_constant(scales[1]));
            let scales = [of_sums, of_sums, of_differences, of_differences];
            for crosscut in crosscuts::<A>(vectors_mut::<A>(words)) {
                let children = &children[..2 * abreast::<A>()];
                let mut pairs = Self::inverse_stage(a, [turn; 2], crosscut.load(l), children);
                for i in 0..abreast::<A>() {
                    let ((x0, x1), (x2, x3)) = (pairs[2 * i], pairs[2 * i + 1]);
                    let mut x = [a.add(x0, x2), a.add(x1, x3), a.sub(x0, x2, bound), a.sub(x1, x3, bound)];
                    a.mul_each(&mut x, &scales);
                    pairs[2 * i] = (a.export_product(x[0]), a.export_product(x[1]));
                    pairs[2 * i + 1] = (a.export_product(x[2]), a.export_product(x[3]));
                }
                crosscut.store(l, pairs);
            }
        })
    }

    /// One butterfly for each factor. The even pairs take the first of `turns`, and the odd pairs the second.
    #[inline(always)]
    fn inverse_stage(a: A, turns: [Turn; 2], mut pairs: Pairs<A>, factors: &[A::Factor]) -> Pairs<A> {
        let mut differences = [pairs[0].1; 4];
        for i in 0..factors.len() {
            let ((x, y), turn) = (pairs[i], turns[i % 2]);
            differences[i] = a.sub(x, y, Self::input_bound_of(turn));
            pairs[i].0 = match turn {
                Turn::Lone => a.reduce_once(a.add(x, y), Self::BOUND),
                Turn::Unreduced(_) => a.add(x, y),
                Turn::Second => a.reduce_twice(a.add(x, y), Self::BOUND),
            };
        }
        a.mul_each(&mut differences[..factors.len()], factors);
        for i in 0..factors.len() {
            pairs[i].1 = differences[i];
        }
        pairs
    }

    #[inline(always)]
    fn input_bound_of(turn: Turn) -> u64 {
        match turn {
            Turn::Lone => Self::BOUND,
            Turn::Unreduced(bound) => bound,
            Turn::Second => 2 * Self::BOUND,
        }
    }
}
