//! The forward transform: Cooley-Tukey butterflies, two stages a pass, depth first.
//!
//! A butterfly adds P to the bound of its first operand and forgets that of its second. With a spacing of S, the first
//! operands are guarded to `S * P` at least every S stages, so no value reaches `2 * S * P`.

use super::inner_product::Lookahead;
use super::twiddles::{Run, Twiddles};
use super::{BLOCK, Plan, Source, UNGUARDED, quarters, vectors, vectors_mut};
use crate::backend::cpu::arithmetic::{Arithmetic, Stored, Vector};
use crate::backend::cpu::simd::{Lanes, enter};

/// Takes each finished block of values while it is in the cache: its position, the block, and the prefetch cursor.
pub type Finish<'a> = dyn FnMut(usize, &mut [u64], Lookahead) + 'a;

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
        if !self.fuses_outer_pass() {
            self.import(work, source);
            return self.descend(work, 1, twiddles, keys, finish);
        }
        match source {
            None => self.first_pass(work, InPlace, twiddles),
            Some(source) if self.fits(source) => self.first_pass(work, Outside::<false>(source), twiddles),
            Some(source) => self.first_pass(work, Outside::<true>(source), twiddles),
        }
        for (node, quarter) in (4..).zip(quarters(work)) {
            self.descend(quarter, node, twiddles, keys, finish);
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

    fn fits(&self, source: Source) -> bool {
        source.bound <= self.input_bound - source.offset
    }

    fn descend(&self, span: &mut [u64], node: usize, twiddles: Run, keys: Option<[&[u64]; 2]>, finish: &mut Finish) {
        let len = span.len();
        let start = node * len - self.degree();
        if len > BLOCK {
            self.forward_two_stages(span, len, node, twiddles, Lookahead::new(None, start, span));
            for (child, quarter) in (4 * node..).zip(quarters(span)) {
                self.descend(quarter, child, twiddles, keys, finish);
            }
            return;
        }
        let (mut ahead, stages) = (Lookahead::new(keys, start, span), len.ilog2() - Self::CLOSE_STAGES);
        if stages % 2 == 1 {
            self.forward_one_stage(span, node, twiddles);
        }
        for depth in (stages % 2..stages).step_by(2) {
            ahead = self.forward_two_stages(span, len >> depth, node << depth, twiddles, ahead);
        }
        ahead = self.forward_close_stages(span, node << stages, twiddles, ahead);
        finish(start, span, ahead);
    }

    fn first_pass(&self, target: &mut [u64], input: impl Input, twiddles: Run) {
        let (a, l) = (self.arithmetic, self.arithmetic.lanes());
        enter!(l, {
            let factors = twiddles.family(a, 1);
            let [x0, x1, x2, x3] = quarters(vectors_mut::<A>(target));
            let len = x0.len();
            for i in 0..len {
                let x = [
                    input.read(a, i, &x0[i]),
                    input.read(a, len + i, &x1[i]),
                    input.read(a, 2 * len + i, &x2[i]),
                    input.read(a, 3 * len + i, &x3[i]),
                ];
                Self::forward_four(a, x, factors, [&mut x0[i], &mut x1[i], &mut x2[i], &mut x3[i]]);
            }
        })
    }

    /// Runs the nodes of `len` words from `first` on, and their children.
    fn forward_two_stages(
        &self,
        words: &mut [u64],
        len: usize,
        first: usize,
        twiddles: Run,
        ahead: Lookahead,
    ) -> Lookahead {
        let (a, l) = (self.arithmetic, self.arithmetic.lanes());
        enter!(l, {
            let mut ahead = ahead;
            for (node, span) in (first..).zip(vectors_mut::<A>(words).chunks_exact_mut(len / A::Lanes::WIDTH)) {
                let factors = twiddles.family(a, node);
                let [x0, x1, x2, x3] = quarters(span);
                for i in 0..x0.len() {
                    ahead.advance(l, 4);
                    let x = [l.load(&x0[i]), l.load(&x1[i]), l.load(&x2[i]), l.load(&x3[i])];
                    Self::forward_four(a, x, factors, [&mut x0[i], &mut x1[i], &mut x2[i], &mut x3[i]]);
                }
            }
            ahead
        })
    }

    fn forward_one_stage(&self, span: &mut [u64], node: usize, twiddles: Run) {
        let (a, l) = (self.arithmetic, self.arithmetic.lanes());
        enter!(l, {
            let (factor, span) = (twiddles.repeat(a, node, 1), vectors_mut::<A>(span));
            let (lower, upper) = span.split_at_mut(span.len() / 2);
            for (x, y) in lower.iter_mut().zip(upper) {
                let (sum, difference) = Self::forward_butterfly(a, 0, l.load(x), l.load(y), factor);
                l.store(x, sum);
                l.store(y, difference);
            }
        })
    }

    /// Runs the nodes of two vectors from `first` on, and all their descendants.
    fn forward_close_stages(&self, words: &mut [u64], first: usize, twiddles: Run, ahead: Lookahead) -> Lookahead {
        let (a, l) = (self.arithmetic, self.arithmetic.lanes());
        enter!(l, {
            let mut ahead = ahead;
            for (index, group) in vectors_mut::<A>(words).chunks_exact_mut(2 * Self::PAIRS).enumerate() {
                ahead.advance(l, 4 * Self::PAIRS);
                let node = first + index * Self::PAIRS;
                let mut pairs = [(l.splat(0), l.splat(0)); 4];
                for i in 0..Self::PAIRS {
                    pairs[i] = (l.load(&group[2 * i]), l.load(&group[2 * i + 1]));
                }
                Self::forward_close_stage::<0>(a, &mut pairs, node, twiddles);
                Self::forward_close_stage::<1>(a, &mut pairs, node, twiddles);
                Self::forward_close_stage::<2>(a, &mut pairs, node, twiddles);
                Self::forward_close_stage::<3>(a, &mut pairs, node, twiddles);
                for i in 0..Self::PAIRS {
                    l.store(&mut group[2 * i], pairs[i].0);
                    l.store(&mut group[2 * i + 1], pairs[i].1);
                }
            }
            ahead
        })
    }

    /// Zipping rotates the bits of a word's position in its pair: the next bit comes to choose the vector, and those
    /// that choose the twiddle gather at the bottom of the lane number. After the last stage the order is natural again.
    #[inline(always)]
    fn forward_close_stage<const DEPTH: u32>(
        a: A,
        pairs: &mut [(Vector<A>, Vector<A>); 4],
        node: usize,
        twiddles: Run,
    ) {
        if const { DEPTH < Self::CLOSE_STAGES } {
            let run = twiddles.cut::<A>(node << DEPTH, Self::PAIRS << DEPTH);
            for (i, pair) in pairs[..Self::PAIRS].iter_mut().enumerate() {
                let factor = run.repeat(a, i << DEPTH, 1 << DEPTH);
                let (sum, difference) = Self::forward_butterfly(a, DEPTH, pair.0, pair.1, factor);
                *pair = a.lanes().zip(sum, difference);
            }
        }
    }

    #[inline(always)]
    fn forward_four(a: A, x: [Vector<A>; 4], [parent, left, right]: [A::Factor; 3], target: [&mut Stored<A>; 4]) {
        let (x0, x2) = Self::forward_butterfly(a, 0, x[0], x[2], parent);
        let (x1, x3) = Self::forward_butterfly(a, 0, x[1], x[3], parent);
        let (x0, x1) = Self::forward_butterfly(a, 1, x0, x1, left);
        let (x2, x3) = Self::forward_butterfly(a, 1, x2, x3, right);
        a.lanes().store(target[0], x0);
        a.lanes().store(target[1], x1);
        a.lanes().store(target[2], x2);
        a.lanes().store(target[3], x3);
    }

    /// `stage` counts from the start of the pass.
    #[inline(always)]
    fn forward_butterfly(a: A, stage: u32, x: Vector<A>, y: Vector<A>, factor: A::Factor) -> (Vector<A>, Vector<A>) {
        let guarded = SPACING != UNGUARDED && u64::from(stage).is_multiple_of(SPACING);
        let x = if guarded { a.guard(x, SPACING * A::PRODUCT) } else { x };
        let product = a.mul(y, factor);
        (a.add(x, product), a.sub(x, product, A::PRODUCT))
    }
}

/// Where a pass finds its words.
trait Input: Copy {
    /// The value of vector number `index`, where the target holds `own`.
    fn read<A: Arithmetic>(self, a: A, index: usize, own: &Stored<A>) -> Vector<A>;
}

#[derive(Clone, Copy)]
struct InPlace;

impl Input for InPlace {
    #[inline(always)]
    fn read<A: Arithmetic>(self, a: A, _: usize, own: &Stored<A>) -> Vector<A> {
        a.import(a.lanes().load(own))
    }
}

#[derive(Clone, Copy)]
struct Outside<'a, const REDUCE: bool>(Source<'a>);

impl<const REDUCE: bool> Input for Outside<'_, REDUCE> {
    #[inline(always)]
    fn read<A: Arithmetic>(self, a: A, index: usize, _: &Stored<A>) -> Vector<A> {
        let l = a.lanes();
        let word = l.add(l.load(&vectors::<A>(self.0.words)[index]), l.splat(self.0.offset));
        if REDUCE { a.import_any(word) } else { a.import(word) }
    }
}

fn import_pass<A: Arithmetic>(a: A, target: &mut [u64], input: impl Input) {
    enter!(a.lanes(), {
        for (index, stored) in vectors_mut::<A>(target).iter_mut().enumerate() {
            a.lanes().store(stored, input.read(a, index, stored));
        }
    })
}
