//! What the host can tell of a call's result from the witnesses of its operands.

use super::op::{Data, Op};
use super::witness::{Leading, Witness};
use crate::backend::{Combination, Sign};
use crate::math::chain::Form;
use crate::math::first_root::FirstRoot;

/// Whether the operands' leading words settle the result's transparency check, unless they happen to give zero.
pub fn can_follow(op: &Op) -> bool {
    op.is_pointwise() || matches!(op, Op::Transform { .. } | Op::AddPlain { .. })
}

/// The witness of a result of `polys` polynomials, short of its shadow. `operand(i)` is the witness of operand `i`.
///
/// A transform is linear and invertible. So it commutes with sums, and keeps each polynomial zero or not.
#[inline]
pub fn follow<'a>(
    op: &Op,
    data: &Data,
    polys: usize,
    root: &FirstRoot,
    operand: impl Fn(usize) -> &'a Witness,
) -> Witness {
    let (unknown, q) = (Leading::unknown(polys), &root.q);
    let new = |words, transformed, is_opaque| Witness { is_opaque, ..Witness::default() }.with(words, transformed);
    let combined = |first: &Witness, second: &Witness, how, is_opaque| {
        let transformed = first.transformed.combined(&second.transformed, how, q);
        new(first.words.combined(&second.words, how, q), transformed, is_opaque)
    };
    match *op {
        Op::Negate => {
            let zero = Witness { words: Leading::ZERO, transformed: Leading::ZERO, ..Witness::default() };
            combined(&zero, operand(0), Combination { sign: Sign::Minus, factors: [1, 1] }, operand(0).is_opaque)
        }
        Op::Add { addend_polys, how } => {
            combined(operand(0), operand(1), how, addend_polys == 1 && operand(0).is_opaque)
        }
        Op::MultiplyPointwise { .. } => new(operand(0).words.multiplied(&operand(1).words, q), unknown, false),
        Op::MultiplyMonomial => {
            let (coefficient, exponent) = data.monomial();
            let factor = Leading::of([root.value_of_monomial(coefficient, exponent)]);
            new(unknown, operand(0).transformed.multiplied(&factor, q), false)
        }
        // The limbs that are dropped may have held the only words that are not zero.
        Op::KeepLimbs { .. } => new(operand(0).words, operand(0).transformed, false),
        Op::Transform { form: Form::Ntt } | Op::TransformPlain { .. } => operand(0).of_transform(polys),
        Op::Transform { form: Form::Coefficient } => {
            Witness { words: unknown, transformed: operand(0).words, ..*operand(0) }
        }
        Op::AddPlain { .. } => {
            let mut witness = *operand(0);
            witness.words.forget_first();
            witness.transformed.forget_first();
            witness
        }
        Op::Fill => Witness::unknown(1).with_words(Leading::of([data.residues()[0]])),
        _ => Witness::unknown(polys),
    }
}
