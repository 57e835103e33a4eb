//! SEAL's `BatchEncoder`: slots are the values of a plaintext modulo t, in an order that the caller gives.

use std::hint::select_unpredictable;

use super::linear::add_if_negative;
use crate::backend::cpu::decisions::batch_is_in_range;
use crate::backend::cpu::scratch::{Scratch, with_wiping};
use crate::backend::cpu::simd::vectorize;
use crate::backend::cpu::{CpuBackend, Transform};
use crate::math::primes::NttPrime;

/// The tables of a context in which t is a prime that is 1 modulo 2N.
#[derive(Clone, Copy)]
pub struct BatchLayout<'a> {
    /// The primitive 2N-th root of unity modulo t. It is the same in every call on one backend.
    pub root: u64,
    /// For each of the N slots, its position in NTT form. Each position occurs once.
    pub positions: &'a [usize],
    /// The inverse of that: for each position, its slot.
    pub slots: &'a [u32],
}

/// The values of the leading slots; the rest are zero.
#[derive(Clone, Copy)]
pub enum BatchValues<'a> {
    /// In range below t.
    Unsigned(&'a [u64]),
    /// In range up to a magnitude of `floor(t / 2)`.
    Signed(&'a [i64]),
}

/// Room for N decoded values, in the ranges of [`BatchValues`].
pub enum BatchSlots<'a> {
    Unsigned(&'a mut [u64]),
    Signed(&'a mut [i64]),
}

impl CpuBackend {
    /// SEAL's range check. The time taken depends only on the length.
    pub fn batch_is_in_range(&self, values: BatchValues) -> bool {
        let t = self.chain.plain().value();
        let (words, bias) = match values {
            BatchValues::Unsigned(values) => (values, 0),
            BatchValues::Signed(values) => (bytemuck::cast_slice(values), t / 2),
        };
        batch_is_in_range(vectorize!(self.simd, {
            // A word is below t if its top bit is clear and subtracting t sets that bit.
            words.iter().map(|word| word.wrapping_add(bias)).fold(u64::MAX, |all, x| all & !x & x.wrapping_sub(t))
        }))
    }

    /// Writes the N words whose interpolation is the plaintext, for at most N values that pass
    /// [`Self::batch_is_in_range`].
    pub fn place_batch(&self, layout: BatchLayout, values: BatchValues, target: &mut [u64]) {
        let (t, target) = (self.chain.plain().value(), &mut target[..self.degree()]);
        // The two kinds agree as words wherever they are not negative, and an unsigned value in range never is.
        let words: &[u64] = match values {
            BatchValues::Unsigned(values) => values,
            BatchValues::Signed(values) => bytemuck::cast_slice(values),
        };
        let Some(last) = words.len().checked_sub(1) else { return target.fill(0) };
        // Scattered reads overlap, where scattered writes would each wait for a cache line. Vector gathers are slower.
        for (word, slot) in target.iter_mut().zip(layout.slots.iter().map(|&slot| slot as usize)) {
            *word = select_unpredictable(slot <= last, add_if_negative(words[slot.min(last)], t), 0);
        }
    }

    /// Writes the N slots of a plaintext of at most N coefficients below t.
    pub fn decode_batch(&self, layout: BatchLayout, plain: &[u64], slots: BatchSlots) {
        let (t, degree) = (self.chain.plain().value(), self.degree());
        let mut scratch = with_wiping(true, || Scratch::take(degree));
        let values = &mut *scratch;
        values[..plain.len()].copy_from_slice(plain);
        values[plain.len()..].fill(0);
        self.plain_transform(layout.root).forward(values);
        let slots: &mut [u64] = match slots {
            BatchSlots::Unsigned(slots) => slots,
            BatchSlots::Signed(slots) => {
                let values = &mut *values;
                vectorize!(self.simd, {
                    for x in values {
                        *x = add_if_negative(x.wrapping_sub(t.div_ceil(2)), t).wrapping_sub(t / 2);
                    }
                });
                bytemuck::cast_slice_mut(slots)
            }
        };
        for (slot, &position) in slots[..degree].iter_mut().zip(&layout.positions[..degree]) {
            *slot = values[position];
        }
    }

    pub(in super::super) fn plain_transform(&self, root: u64) -> &Transform {
        let make = || (root, self.transform_of(NttPrime { modulus: *self.chain.plain(), root }));
        let (known_root, transform) = self.tables.plain_transform.get_or_init(make);
        assert_eq!(*known_root, root, "a context has one root modulo t");
        transform
    }
}
