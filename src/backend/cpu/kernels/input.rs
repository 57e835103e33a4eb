//! Where a pass finds its operands.

use super::{Source, vectors};
use crate::backend::cpu::arithmetic::{Arithmetic, Stored, Vector};
use crate::backend::cpu::simd::Lanes;

pub trait Input: Copy {
    fn part(self, start: usize, len: usize) -> Self;

    /// The value of vector number `index`, where the target holds `own`.
    fn read<A: Arithmetic>(self, a: A, index: usize, own: &Stored<A>) -> Vector<A>;
}

#[derive(Clone, Copy)]
pub struct InPlace;

impl Input for InPlace {
    #[inline(always)]
    fn part(self, _: usize, _: usize) -> Self {
        self
    }

    #[inline(always)]
    fn read<A: Arithmetic>(self, a: A, _: usize, own: &Stored<A>) -> Vector<A> {
        a.import(a.lanes().load(own))
    }
}

/// Integers from elsewhere. Without `REDUCE`, they are within the plan's input bound.
#[derive(Clone, Copy)]
pub struct Outside<'a, const REDUCE: bool>(pub Source<'a>);

impl<const REDUCE: bool> Input for Outside<'_, REDUCE> {
    #[inline(always)]
    fn part(self, start: usize, len: usize) -> Self {
        Self(Source { words: &self.0.words[start..][..len], ..self.0 })
    }

    #[inline(always)]
    fn read<A: Arithmetic>(self, a: A, index: usize, _: &Stored<A>) -> Vector<A> {
        let l = a.lanes();
        let word = l.add(l.load(&vectors::<A>(self.0.words)[index]), l.splat(self.0.offset));
        if REDUCE { a.import_any(word) } else { a.import(word) }
    }
}

/// The values that an earlier pass has left.
#[derive(Clone, Copy)]
pub struct Values<'a>(pub &'a [u64]);

impl Input for Values<'_> {
    #[inline(always)]
    fn part(self, start: usize, len: usize) -> Self {
        Self(&self.0[start..][..len])
    }

    #[inline(always)]
    fn read<A: Arithmetic>(self, a: A, index: usize, _: &Stored<A>) -> Vector<A> {
        a.lanes().load(&vectors::<A>(self.0)[index])
    }
}
