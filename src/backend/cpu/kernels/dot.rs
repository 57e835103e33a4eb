//! Linear forms with constant coefficients: base conversion, and every other way into a prime from wider integers.

use super::{vectors, vectors_mut};
use crate::backend::cpu::arithmetic::{Arithmetic, Stored};
use crate::backend::cpu::simd::{Lanes, enter};
use crate::math::modulus::Modulus;

/// A column that is too wide for a sum enters as two halves of this many bits.
const HALF_BITS: u32 = 30;

/// How many vectors share each load of a weight.
const UNROLL: usize = 4;

#[derive(Clone, Copy)]
pub enum Column {
    /// The canonical words that the target holds beforehand.
    Target,
    /// The column at `index`, whose words are below `bound`, which is at most 2^60.
    Given { index: usize, bound: u64 },
}

#[derive(Clone, Copy)]
enum Part {
    Target,
    Whole(usize),
    Low(usize),
    High(usize),
}

/// A linear form, encoded for one prime's kernels.
pub struct Row {
    terms: Vec<(Part, u64)>,
    constant: u64,
}

impl Row {
    pub(super) fn new<A: Arithmetic>(a: A, q: &Modulus, columns: &[(Column, u64)], constant: u64) -> Self {
        let mut terms = Vec::with_capacity(2 * columns.len());
        for &(column, weight) in columns {
            match column {
                Column::Target => terms.push((Part::Target, a.weight(weight))),
                Column::Given { index, bound } if bound <= 1 << A::COLUMN_BITS => {
                    terms.push((Part::Whole(index), a.weight(weight)));
                }
                Column::Given { index, .. } => {
                    terms.push((Part::Low(index), a.weight(weight)));
                    terms.push((Part::High(index), a.weight(q.mul(weight, 1 << HALF_BITS))));
                }
            }
        }
        Self { terms, constant }
    }

    pub(super) fn evaluate<A: Arithmetic>(&self, a: A, target: &mut [u64], columns: &[&[u64]]) {
        if const { A::Lanes::WIDTH == 1 } && target.len() < UNROLL {
            self.evaluate_in_groups::<A, 1>(a, target, columns);
        } else {
            self.evaluate_in_groups::<A, UNROLL>(a, target, columns);
        }
    }

    fn evaluate_in_groups<A: Arithmetic, const GROUP: usize>(&self, a: A, target: &mut [u64], columns: &[&[u64]]) {
        let (l, terms, constant) = (a.lanes(), &self.terms[..], self.constant);
        enter!(l, {
            for (position, group) in vectors_mut::<A>(target).as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
                let mut totals = [a.import(l.splat(constant)); GROUP];
                for terms in terms.chunks(A::TERMS) {
                    let mut sums = [a.empty_sum(); GROUP];
                    for &(part, weight) in terms {
                        let (words, weight) = (part.load(a, group, columns, position), l.splat(weight));
                        for i in 0..GROUP {
                            sums[i] = a.accumulate(sums[i], words[i], weight);
                        }
                    }
                    for i in 0..GROUP {
                        totals[i] = a.fold(sums[i], totals[i]);
                    }
                }
                for i in 0..GROUP {
                    l.store(&mut group[i], a.export_product(totals[i]));
                }
            }
        })
    }
}

impl Part {
    #[inline(always)]
    fn load<A: Arithmetic, const GROUP: usize>(
        self,
        a: A,
        target: &[Stored<A>; GROUP],
        columns: &[&[u64]],
        position: usize,
    ) -> [<A::Lanes as Lanes>::Vector; GROUP] {
        let (l, len) = (a.lanes(), GROUP * A::Lanes::WIDTH);
        let stored = match self {
            Self::Target => target,
            Self::Whole(index) | Self::Low(index) | Self::High(index) => {
                vectors::<A>(&columns[index][position * len..][..len])
            }
        };
        let mut words = [l.splat(0); GROUP];
        for i in 0..GROUP {
            words[i] = l.load(&stored[i]);
        }
        if const { A::COLUMN_BITS < 2 * HALF_BITS } {
            if let Self::Low(_) = self {
                for word in &mut words {
                    *word = l.low_bits(*word, HALF_BITS);
                }
            } else if let Self::High(_) = self {
                for word in &mut words {
                    *word = l.shift_right(*word, HALF_BITS);
                }
            }
        }
        words
    }
}
