//! How a plaintext modulo t enters a ciphertext's ring.

use std::borrow::{Borrow, BorrowMut};

use crate::backend::{Backend, Combination, Lift, Operand, Shape, Sign};
use crate::error::Result;
use crate::math::chain::{Chain, Form, Scheme};

pub fn plain_lift(chain: &Chain, len: usize, form: Form) -> Lift {
    Lift { polys: 1, len, modulus: *chain.plain(), factor: 1, is_centred: true, form }
}

pub fn lifted<B: Backend>(
    backend: &B,
    chain: &Chain,
    limbs: usize,
    source: &B::Words,
    lift: Lift,
) -> Result<B::Buffer> {
    let mut lifted = backend.temporary(Shape { polys: lift.polys, limbs }.words(chain.degree()))?;
    backend.lift(limbs, Some(source), lift, lifted.borrow_mut())?;
    Ok(lifted)
}

pub fn add_plain<B: Backend>(
    backend: &B,
    chain: &Chain,
    shape: Shape,
    target: &mut B::Words,
    (plain, len): (&B::Words, usize),
    sign: Sign,
    correction: u64,
) -> Result<()> {
    let how = Combination { sign, factors: [1, 1] };
    match chain.scheme {
        Scheme::Bfv => backend.add_scaled_plain(shape, target, plain, len, sign),
        Scheme::Ckks => backend.combine(shape, target, Operand { words: Some(plain), polys: 1 }, how),
        Scheme::Bgv => {
            // SEAL 4.0, which keeps BGV in coefficient form, does not centre the plaintext.
            let lift =
                Lift { factor: correction, is_centred: chain.form == Form::Ntt, ..plain_lift(chain, len, chain.form) };
            let lifted = lifted(backend, chain, shape.limbs, plain, lift)?;
            backend.combine(shape, target, Operand { words: Some(lifted.borrow()), polys: 1 }, how)
        }
    }
}

/// The coefficient and the exponent of `plain`, whose words are below t, if it has exactly one term.
///
/// SEAL multiplies by such a monomial in a way of its own, which gives other bits: where every prime exceeds t, the
/// coefficient is not centred.
#[inline(never)] // The constant-time check excuses the decision by this name.
pub fn as_monomial(chain: &Chain, limbs: usize, plain: &[u64]) -> Option<(i64, usize)> {
    if plain.iter().map(|word| word.wrapping_neg() >> 63).sum::<u64>() != 1 {
        return None;
    }
    let exponent = plain.iter().position(|&word| word != 0)?;
    let (t, word) = (chain.plain().value(), plain[exponent]);
    let wraps = word >= t.div_ceil(2) && chain.moduli(limbs).any(|prime| prime.value() <= t);
    Some((word as i64 - if wraps { t as i64 } else { 0 }, exponent))
}
