//! The shapes in which both transforms walk through memory.
//!
//! A butterfly is a long chain of dependent products, and a processor's scheduler sees only two or three such chains at
//! once. So vector passes take four butterflies at a time, and issue them step by step side by side.

use crate::backend::cpu::arithmetic::{Arithmetic, Stored, Vector};
use crate::backend::cpu::simd::Lanes;

/// The operands of four butterflies, of which scalar passes use only the first one or two.
pub type Pairs<A> = [(Vector<A>, Vector<A>); 4];

/// The stages that pair words at most a vector apart. They run in registers, on two neighbouring vectors.
pub const fn close_stages<A: Arithmetic>() -> u32 {
    A::Lanes::WIDTH.ilog2() + 1
}

/// How many pairs of neighbouring vectors a pass takes at a time.
pub const fn neighbours<A: Arithmetic>() -> usize {
    if A::Lanes::WIDTH == 1 { 1 } else { 4 }
}

/// How many vectors from each quarter of a span a pass takes at a time.
pub const fn abreast<A: Arithmetic>() -> usize {
    if A::Lanes::WIDTH == 1 { 1 } else { 2 }
}

/// Four parts whose lengths the compiler knows to be equal, so that one index needs no checks.
#[inline(always)]
pub fn quarters<T>(items: &mut [T]) -> [&mut [T]; 4] {
    let len = items.len() / 4;
    let (first, rest) = items.split_at_mut(len);
    let (second, rest) = rest.split_at_mut(len);
    let (third, rest) = rest.split_at_mut(len);
    [first, second, third, &mut rest[..len]]
}

/// Steps through the quarters of a span together.
#[inline(always)]
pub fn crosscuts<A: Arithmetic>(span: &mut [Stored<A>]) -> impl Iterator<Item = Crosscut<'_, A>> {
    let ([x0, x1, x2, x3], len) = (quarters(span), abreast::<A>());
    let lower = x0.chunks_exact_mut(len).zip(x1.chunks_exact_mut(len));
    let upper = x2.chunks_exact_mut(len).zip(x3.chunks_exact_mut(len));
    lower.zip(upper).map(|((x0, x1), (x2, x3))| Crosscut([x0, x1, x2, x3]))
}

/// The vectors at the same position in each quarter of a span, which two stages combine with each other only.
///
/// As [`Pairs`], quarters 0 and 1 go together, and then 2 and 3.
pub struct Crosscut<'a, A: Arithmetic>(pub [&'a mut [Stored<A>]; 4]);

impl<A: Arithmetic> Crosscut<'_, A> {
    #[inline(always)]
    pub fn load(&self, l: A::Lanes) -> Pairs<A> {
        let mut pairs = [(l.splat(0), l.splat(0)); 4];
        for i in 0..abreast::<A>() {
            pairs[2 * i] = (l.load(&self.0[0][i]), l.load(&self.0[1][i]));
            pairs[2 * i + 1] = (l.load(&self.0[2][i]), l.load(&self.0[3][i]));
        }
        pairs
    }

    #[inline(always)]
    pub fn store(self, l: A::Lanes, pairs: Pairs<A>) {
        for i in 0..abreast::<A>() {
            l.store(&mut self.0[0][i], pairs[2 * i].0);
            l.store(&mut self.0[1][i], pairs[2 * i].1);
            l.store(&mut self.0[2][i], pairs[2 * i + 1].0);
            l.store(&mut self.0[3][i], pairs[2 * i + 1].1);
        }
    }
}

/// From the pairs of a node's children (quarters 0 and 1, 2 and 3) to its own (0 and 2, 1 and 3), or back.
#[inline(always)]
pub fn transpose<V: Copy>([a, b, c, d]: [(V, V); 4]) -> [(V, V); 4] {
    [(a.0, b.0), (a.1, b.1), (c.0, d.0), (c.1, d.1)]
}

#[inline(always)]
pub fn load_halves<A: Arithmetic>(l: A::Lanes, lower: &[Stored<A>], upper: &[Stored<A>]) -> Pairs<A> {
    let mut pairs = [(l.splat(0), l.splat(0)); 4];
    for i in 0..neighbours::<A>() {
        pairs[i] = (l.load(&lower[i]), l.load(&upper[i]));
    }
    pairs
}

#[inline(always)]
pub fn store_halves<A: Arithmetic>(l: A::Lanes, lower: &mut [Stored<A>], upper: &mut [Stored<A>], pairs: Pairs<A>) {
    for i in 0..neighbours::<A>() {
        l.store(&mut lower[i], pairs[i].0);
        l.store(&mut upper[i], pairs[i].1);
    }
}

#[inline(always)]
pub fn load_neighbours<A: Arithmetic>(l: A::Lanes, group: &[Stored<A>]) -> Pairs<A> {
    let mut pairs = [(l.splat(0), l.splat(0)); 4];
    for i in 0..neighbours::<A>() {
        pairs[i] = (l.load(&group[2 * i]), l.load(&group[2 * i + 1]));
    }
    pairs
}

#[inline(always)]
pub fn store_neighbours<A: Arithmetic>(l: A::Lanes, group: &mut [Stored<A>], pairs: Pairs<A>) {
    for i in 0..neighbours::<A>() {
        l.store(&mut group[2 * i], pairs[i].0);
        l.store(&mut group[2 * i + 1], pairs[i].1);
    }
}
