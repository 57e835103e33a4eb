//! The forward transform: Cooley-Tukey butterflies, two stages a pass, depth first.
//!
//! A butterfly adds P to the bound of its first operand and forgets that of its second. With a spacing of S, the first
//! operands are reduced to below `S * P` at least every S stages, so no value reaches `2 * S * P`; IFMA's cheaper
//! reduction only keeps them below the limit. On doubles a reduction goes all the way below q, so the transform tracks
//! the bound, and a pass reduces only if it would otherwise go over the limit.
//!
//! An unsigned difference needs P added to stay positive. A transform with no lazy reductions adds the P of all its
//! stages at once, to the first operands of the first stage.

use super::inner_product::Lookahead;
use super::input::{InPlace, Input, Outside};
use super::passes::{self, Pairs, abreast, close_stages, crosscuts, neighbours, quarters, transpose};
use super::twiddles::{Run, Twiddles};
use super::{BLOCK, NO_REDUCTIONS, Plan, Source, bias, fuses_outer_pass, vectors_mut};
use crate::backend::cpu::arithmetic::Arithmetic;
use crate::backend::cpu::simd::{Lanes, enter};

/// Takes each finished block of values while it is in the cache: its position, the block, and the prefetch cursor.
pub type Finish<'a> = dyn FnMut(usize, &mut [u64], Lookahead) + 'a;

/// Runs one pass of some stages, with the plan's lazy reductions unless the bound shows that it needs none.
macro_rules! pass {
    ($plan:expr, $bound:expr, $stages:expr, |$passes:ident| $call:expr) => {
        if A::IS_SIGNED && $bound.fits_without_reductions::<A>($stages, SPACING) {
            let $passes = Passes::<A, NO_REDUCTIONS>($plan.arithmetic);
            $call
        } else {
            let $passes = Passes::<A, SPACING>($plan.arithmetic);
            $call
        }
    };
}

impl<A: Arithmetic, const SPACING: u64> Plan<A, SPACING> {
    /// Transforms into `work`, prefetching the `keys` that `finish` is going to read.
    pub(super) fn forward_by_blocks(
        &self,
        work: &mut [u64],
        source: Option<Source>,
        keys: Option<[&[u64]; 2]>,
        finish: &mut Finish,
    ) {
        assert_eq!(work.len(), self.degree());
        let twiddles =
            self.forward_twiddles.get_or_init(|| Twiddles::new(self.arithmetic, self.prime, self.log_degree));
        let twiddles = twiddles.all::<A>();
        let mut bound = Bound { reached: 2 * SPACING * A::PRODUCT, room: self.room };
        if !fuses_outer_pass(self.log_degree) {
            self.import(work, source);
            return self.descend(work, 1, bound, twiddles, keys, finish);
        }
        pass!(self, bound, 2, |passes| match source {
            None => passes.first(work, InPlace, twiddles),
            Some(source) if self.fits(source) => passes.first(work, Outside::<false>(source), twiddles),
            Some(source) => passes.first(work, Outside::<true>(source), twiddles),
        });
        for (node, quarter) in (4..).zip(quarters(work)) {
            self.descend(quarter, node, bound, twiddles, keys, finish);
        }
    }

    /// As [`Self::forward_by_blocks`], for integers that need no transform.
    pub(super) fn import_by_blocks(
        &self,
        work: &mut [u64],
        source: Source,
        keys: Option<[&[u64]; 2]>,
        finish: &mut Finish,
    ) {
        let block = &mut work[..self.degree().min(BLOCK)];
        for start in (0..self.degree()).step_by(BLOCK) {
            self.import(block, Some(source.starting_at(start)));
            let ahead = Lookahead::new(keys, start, block);
            finish(start, block, ahead);
        }
    }

    /// Writes values below the input bound.
    pub(super) fn import(&self, target: &mut [u64], source: Option<Source>) {
        match source {
            None => import_pass(self.arithmetic, target, InPlace),
            Some(source) if self.fits(source) => import_pass(self.arithmetic, target, Outside::<false>(source)),
            Some(source) => import_pass(self.arithmetic, target, Outside::<true>(source)),
        }
    }

    pub(super) fn fits(&self, source: Source) -> bool {
        source.bound <= self.input_bound - source.offset
    }

    /// Runs the stages of `node`, which covers `span`, and of all its descendants.
    fn descend(
        &self,
        span: &mut [u64],
        node: usize,
        mut bound: Bound,
        twiddles: Run,
        keys: Option<[&[u64]; 2]>,
        finish: &mut Finish,
    ) {
        let len = span.len();
        let start = node * len - self.degree();
        if len > BLOCK {
            let idle = Lookahead::new(None, start, span);
            pass!(self, bound, 2, |passes| passes.two_stages(span, len, node, twiddles, idle));
            for (child, quarter) in (4 * node..).zip(quarters(span)) {
                self.descend(quarter, child, bound, twiddles, keys, finish);
            }
            return;
        }
        let (mut ahead, stages) = (Lookahead::new(keys, start, span), len.ilog2() - close_stages::<A>());
        if stages % 2 == 1 {
            pass!(self, bound, 1, |passes| passes.one_stage(span, node, twiddles));
        }
        for depth in (stages % 2..stages).step_by(2) {
            ahead =
                pass!(self, bound, 2, |passes| passes.two_stages(span, len >> depth, node << depth, twiddles, ahead));
        }
        ahead = pass!(self, bound, close_stages::<A>(), |passes| passes.close(span, node << stages, twiddles, ahead));
        finish(start, span, ahead);
    }
}

/// The bound that the values have reached, and the arithmetic's limit, both in multiples of q.
#[derive(Clone, Copy)]
struct Bound {
    reached: u64,
    room: u64,
}

impl Bound {
    /// Moves the bound past a pass of `stages`, and returns whether that pass stays within the limit without reducing.
    fn fits_without_reductions<A: Arithmetic>(&mut self, stages: u32, spacing: u64) -> bool {
        let grown = self.reached + u64::from(stages) * A::PRODUCT;
        self.reached = if grown <= self.room { grown } else { 1 + spacing * A::PRODUCT };
        grown <= self.room
    }
}

/// The passes, with a lazy reduction every `SPACING` stages from their first.
struct Passes<A, const SPACING: u64>(A);

impl<A: Arithmetic, const SPACING: u64> Passes<A, SPACING> {
    /// Imports the words, and runs nodes 1, 2 and 3.
    fn first(&self, target: &mut [u64], input: impl Input, twiddles: Run) {
        let (a, l) = (self.0, self.0.lanes());
        enter!(l, {
            let (family, span) = (twiddles.family(a, 1), vectors_mut::<A>(target));
            let len = span.len() / 4 * A::Lanes::WIDTH;
            let (zero, bias) = (l.splat(0), bias::<A>((4 * len).ilog2()));
            let inputs = [input.part(0, len), input.part(len, len), input.part(2 * len, len), input.part(3 * len, len)];
            for (step, crosscut) in crosscuts::<A>(span).enumerate() {
                let (mut pairs, [x0, x1, x2, x3]) = ([(l.splat(0), l.splat(0)); 4], &crosscut.0);
                for i in 0..abreast::<A>() {
                    let at = step * abreast::<A>() + i;
                    pairs[2 * i] = (inputs[0].read(a, at, &x0[i]), inputs[1].read(a, at, &x1[i]));
                    if SPACING == NO_REDUCTIONS {
                        pairs[2 * i] = (a.sub(pairs[2 * i].0, zero, bias), a.sub(pairs[2 * i].1, zero, bias));
                    }
                    pairs[2 * i + 1] = (inputs[2].read(a, at, &x2[i]), inputs[3].read(a, at, &x3[i]));
                }
                crosscut.store(l, Self::family(a, pairs, &family));
            }
        })
    }

    /// Runs the nodes of `len` words from `first` on, and their children.
    fn two_stages(&self, words: &mut [u64], len: usize, first: usize, twiddles: Run, ahead: Lookahead) -> Lookahead {
        let (a, l) = (self.0, self.0.lanes());
        enter!(l, {
            let mut ahead = ahead;
            for (node, span) in (first..).zip(vectors_mut::<A>(words).chunks_exact_mut(len / A::Lanes::WIDTH)) {
                let family = twiddles.family(a, node);
                for crosscut in crosscuts::<A>(span) {
                    ahead.advance(l, 4 * abreast::<A>());
                    let pairs = Self::family(a, crosscut.load(l), &family);
                    crosscut.store(l, pairs);
                }
            }
            ahead
        })
    }

    fn one_stage(&self, span: &mut [u64], node: usize, twiddles: Run) {
        let (a, l) = (self.0, self.0.lanes());
        enter!(l, {
            let (factors, span, len) = ([twiddles.of(a, node); 4], vectors_mut::<A>(span), neighbours::<A>());
            let (lower, upper) = span.split_at_mut(span.len() / 2);
            for (lower, upper) in lower.chunks_exact_mut(len).zip(upper.chunks_exact_mut(len)) {
                let pairs = Self::stage(a, 0, passes::load_halves::<A>(l, lower, upper), &factors[..len]);
                passes::store_halves::<A>(l, lower, upper, pairs);
            }
        })
    }

    /// Runs the nodes of two vectors from `first` on, and all their descendants.
    fn close(&self, words: &mut [u64], first: usize, twiddles: Run, ahead: Lookahead) -> Lookahead {
        let (a, l) = (self.0, self.0.lanes());
        enter!(l, {
            let mut ahead = ahead;
            for (index, group) in vectors_mut::<A>(words).chunks_exact_mut(2 * neighbours::<A>()).enumerate() {
                ahead.advance(l, 4 * neighbours::<A>());
                let (node, mut pairs) = (first + index * neighbours::<A>(), passes::load_neighbours::<A>(l, group));
                Self::close_stage::<0>(a, &mut pairs, node, twiddles);
                Self::close_stage::<1>(a, &mut pairs, node, twiddles);
                Self::close_stage::<2>(a, &mut pairs, node, twiddles);
                Self::close_stage::<3>(a, &mut pairs, node, twiddles);
                passes::store_neighbours::<A>(l, group, pairs);
            }
            ahead
        })
    }

    #[inline(always)]
    fn close_stage<const DEPTH: u32>(a: A, pairs: &mut Pairs<A>, node: usize, twiddles: Run) {
        if const { DEPTH < close_stages::<A>() } {
            *pairs = Self::stage(a, DEPTH, *pairs, &twiddles.descendants(a, node, DEPTH)[..neighbours::<A>()]);
            for pair in &mut pairs[..neighbours::<A>()] {
                *pair = a.lanes().regroup(DEPTH, pair.0, pair.1);
            }
        }
    }

    #[inline(always)]
    fn family(a: A, pairs: Pairs<A>, (parent, children): &([A::Factor; 4], [A::Factor; 4])) -> Pairs<A> {
        let pairs = Self::stage(a, 0, transpose(pairs), &parent[..2 * abreast::<A>()]);
        Self::stage(a, 1, transpose(pairs), &children[..2 * abreast::<A>()])
    }

    /// One butterfly for each factor. `stage` counts from the start of the pass.
    #[inline(always)]
    fn stage(a: A, stage: u32, mut pairs: Pairs<A>, factors: &[A::Factor]) -> Pairs<A> {
        let reduces = SPACING != NO_REDUCTIONS && u64::from(stage).is_multiple_of(SPACING);
        let mut products = [pairs[0].1, pairs[1].1, pairs[2].1, pairs[3].1];
        a.mul_each(&mut products[..factors.len()], factors);
        for i in 0..factors.len() {
            let x = if reduces { a.make_room(pairs[i].0, SPACING * A::PRODUCT) } else { pairs[i].0 };
            pairs[i] =
                (a.add(x, products[i]), a.sub(x, products[i], if SPACING == NO_REDUCTIONS { 0 } else { A::PRODUCT }));
        }
        pairs
    }
}

fn import_pass<A: Arithmetic>(a: A, target: &mut [u64], input: impl Input) {
    enter!(a.lanes(), {
        for (index, stored) in vectors_mut::<A>(target).iter_mut().enumerate() {
            a.lanes().store(stored, input.read(a, index, stored));
        }
    })
}
