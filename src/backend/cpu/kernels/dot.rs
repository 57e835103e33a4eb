//! Linear forms with constant coefficients: base conversion, and every other way into a prime from wider integers.

use std::mem::take;

use super::{vectors, vectors_mut};
use crate::backend::cpu::arithmetic::{Arithmetic, NARROW_BITS, Stored};
use crate::backend::cpu::simd::{Lanes, enter};
use crate::math::modulus::Modulus;

/// A column that is too wide for a sum enters as two halves of this many bits.
const HALF_BITS: u32 = 30;

/// How many vectors share each load of a weight.
const GROUP: usize = 4;

/// `constant + own * target + sum(weight * column)`, with public canonical coefficients.
#[derive(Default)]
pub struct LinearForm {
    pub constant: u64,
    /// Unless this is zero, the target holds canonical words beforehand.
    pub own: u64,
    pub columns: Vec<Column>,
}

pub struct Column {
    /// Its words are below this, which is at most 2^60.
    pub bound: u64,
    pub weight: u64,
}

/// A linear form, encoded for one prime's kernels.
pub struct Row {
    constant: u64,
    batches: Vec<Batch>,
}

/// As many terms as one double-width sum holds: columns by number, and their encoded weights.
#[derive(Default)]
struct Batch {
    own: Option<u64>,
    narrow: Vec<(usize, u64)>,
    whole: Vec<(usize, u64)>,
    halved: Vec<(usize, [u64; 2])>,
    terms: usize,
    magnitude: u128,
}

impl Row {
    pub(super) fn new<A: Arithmetic>(a: A, q: &Modulus, form: &LinearForm) -> Self {
        let magnitude = |bound: u64, weight| u128::from(bound) * u128::from(a.weight_magnitude(weight));
        let count = |weight: u64| if a.weight_magnitude(weight) >> (2 * HALF_BITS) == 0 { 1 } else { 2 };
        let (mut batches, mut batch) = (Vec::new(), Batch::default());
        if form.own != 0 {
            let (own, terms) = (Some(a.weight(form.own)), count(form.own));
            batch = Batch { own, terms, magnitude: magnitude(q.value(), form.own), ..batch };
        }
        for (index, &Column { bound, weight }) in form.columns.iter().enumerate() {
            let halves = (bound > 1 << A::COLUMN_BITS).then(|| [weight, q.mul(weight, 1 << HALF_BITS)]);
            let (terms, magnitude) = match halves {
                Some([low, high]) => (2, magnitude(1 << HALF_BITS, low) + magnitude(1 << HALF_BITS, high)),
                None => (count(weight), magnitude(bound, weight)),
            };
            if batch.terms + terms > A::SUM_TERMS || magnitude > A::SUM_MAGNITUDE - batch.magnitude {
                batches.push(take(&mut batch));
            }
            (batch.terms, batch.magnitude) = (batch.terms + terms, batch.magnitude + magnitude);
            match halves {
                Some(weights) => batch.halved.push((index, weights.map(|weight| a.weight(weight)))),
                None if bound <= 1 << NARROW_BITS => batch.narrow.push((index, a.weight(weight))),
                None => batch.whole.push((index, a.weight(weight))),
            }
        }
        batches.push(batch);
        Self { constant: form.constant, batches }
    }

    pub(super) fn evaluate<A: Arithmetic>(&self, a: A, target: &mut [u64], columns: &[u64]) {
        if const { A::Lanes::WIDTH == 1 } && target.len() < GROUP {
            self.evaluate_in_groups::<A, 1>(a, target, columns);
        } else {
            self.evaluate_in_groups::<A, GROUP>(a, target, columns);
        }
    }

    fn evaluate_in_groups<A: Arithmetic, const LEN: usize>(&self, a: A, target: &mut [u64], columns: &[u64]) {
        let (l, batches, constant) = (a.lanes(), &self.batches[..], self.constant);
        enter!(l, {
            let (target, columns) =
                (vectors_mut::<A>(target).as_chunks_mut::<LEN>().0, vectors::<A>(columns).as_chunks().0);
            let stride = target.len();
            for (position, group) in target.iter_mut().enumerate() {
                let mut totals = [a.import(l.splat(constant)); LEN];
                for batch in batches {
                    let sums = batch.sums(a, group, &columns[position..], stride);
                    for i in 0..LEN {
                        totals[i] = a.reduce_sum(sums[i], totals[i]);
                    }
                }
                for i in 0..LEN {
                    l.store(&mut group[i], a.export_product(totals[i]));
                }
            }
        })
    }
}

impl Batch {
    #[inline(always)]
    fn sums<A: Arithmetic, const LEN: usize>(
        &self,
        a: A,
        own: &[Stored<A>; LEN],
        columns: &[[Stored<A>; LEN]],
        stride: usize,
    ) -> [A::Sum; LEN] {
        let (l, mut sums) = (a.lanes(), [a.empty_sum(); LEN]);
        if let Some(weight) = self.own {
            for i in 0..LEN {
                sums[i] = a.accumulate(sums[i], l.load(&own[i]), l.splat(weight));
            }
        }
        for &(index, weight) in &self.narrow {
            let column = &columns[index * stride];
            for i in 0..LEN {
                sums[i] = a.accumulate_narrow(sums[i], l.load(&column[i]), l.splat(weight));
            }
        }
        if const { A::COLUMN_BITS > NARROW_BITS } {
            for &(index, weight) in &self.whole {
                let column = &columns[index * stride];
                for i in 0..LEN {
                    sums[i] = a.accumulate(sums[i], l.load(&column[i]), l.splat(weight));
                }
            }
        }
        if const { A::COLUMN_BITS < 2 * HALF_BITS } {
            for &(index, [low, high]) in &self.halved {
                let column = &columns[index * stride];
                for i in 0..LEN {
                    sums[i] = a.accumulate(sums[i], l.low_bits(l.load(&column[i]), HALF_BITS), l.splat(low));
                }
                for i in 0..LEN {
                    sums[i] = a.accumulate(sums[i], l.shift_right(l.load(&column[i]), HALF_BITS), l.splat(high));
                }
            }
        }
        sums
    }
}
