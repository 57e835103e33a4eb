//! Each operation of the three schemes, written once over the backend's steps.

mod context;
pub mod encoding;
mod encrypt;
mod execute;
mod prefetch;
mod route;
#[cfg(all(test, feature = "emulator"))]
mod tests;

use std::borrow::{Borrow, BorrowMut};

pub use self::context::Context;
pub use self::encrypt::{NOISE_MODULUS, Noise};
pub use self::execute::Call;
pub use self::prefetch::prefetch;
use crate::backend::{Backend, Combination, Lift, Operand, Shape, Sign, SlotValues};
use crate::error::Result;
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::slots::{Complex, FftRoots};

/// An operation on a target, whose shape the call gives. Each says what its inputs are, if it has any.
pub enum Op<'a> {
    Negate,
    /// A ciphertext, unless it is the target.
    Add {
        other_polys: usize,
        how: Combination,
    },
    /// A ciphertext, unless it is the target.
    Multiply {
        other_polys: usize,
    },
    /// A key's entries.
    Relinearize,
    /// A key's entries.
    ApplyGalois {
        element: u32,
    },
    /// The source, which has the call's shape, unless it is the target.
    DivideByLastPrime,
    /// The source, which has the call's shape, unless it is the target.
    DropLastPrime,
    Transform {
        form: Form,
    },
    /// The target is `len` coefficients modulo t.
    TransformPlain {
        len: usize,
    },
    /// A plaintext: in NTT form for CKKS, else `len` coefficients. `correction` is BGV's.
    AddPlain {
        len: usize,
        sign: Sign,
        correction: u64,
    },
    /// A plaintext in NTT form.
    MultiplyNttPlain,
    /// A plaintext of `len` coefficients.
    MultiplyPlain {
        len: usize,
    },
    MultiplyMonomial {
        coefficient: i64,
        exponent: usize,
    },
    Encode {
        values: SlotValues<'a>,
        scale: f64,
        roots: FftRoots<'a>,
    },
    Fill {
        residues: Vec<u64>,
    },
    /// A plaintext, which has the call's shape. There is no target.
    Decode {
        scale: f64,
        roots: FftRoots<'a>,
        slots: &'a mut Vec<Complex>,
    },
    /// The public key, then a plaintext of `len` words unless zero is encrypted.
    Encrypt {
        len: Option<usize>,
        noise: Noise<'a>,
    },
}

/// The moduli that an array's words are residues of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Moduli {
    Level(usize),
    Plain,
}

fn plain_moduli(chain: &Chain, limbs: usize) -> Moduli {
    if chain.scheme == Scheme::Ckks { Moduli::Level(limbs) } else { Moduli::Plain }
}

impl Op<'_> {
    /// `None` if the operation does not read its target.
    fn target_moduli(&self, shape: Shape, inputs: usize) -> Option<Moduli> {
        match self {
            Self::Encode { .. } | Self::Fill { .. } | Self::Decode { .. } | Self::Encrypt { .. } => None,
            Self::DivideByLastPrime | Self::DropLastPrime if inputs > 0 => None,
            Self::TransformPlain { .. } => Some(Moduli::Plain),
            _ => Some(Moduli::Level(shape.limbs)),
        }
    }

    fn input_moduli(&self, chain: &Chain, shape: Shape, input: usize) -> Moduli {
        match (self, input) {
            (Self::Relinearize | Self::ApplyGalois { .. }, _) | (Self::Encrypt { .. }, 0) => {
                Moduli::Level(chain.primes.len())
            }
            (Self::AddPlain { .. } | Self::MultiplyPlain { .. } | Self::Encrypt { .. }, _) => {
                plain_moduli(chain, shape.limbs)
            }
            _ => Moduli::Level(shape.limbs),
        }
    }

    /// Whether the CPU backend gives SEAL's bits even for words that are not reduced.
    fn takes_any_words(&self, inputs: usize) -> bool {
        matches!((self, inputs), (Self::Negate, _) | (Self::Add { how: Combination { factors: [1, 1], .. }, .. }, 1))
    }

    fn result_shape(&self, shape: Shape) -> Shape {
        match *self {
            Self::Add { other_polys, .. } => Shape { polys: shape.polys.max(other_polys), ..shape },
            Self::Multiply { other_polys } => Shape { polys: shape.polys + other_polys - 1, ..shape },
            Self::Relinearize => Shape { polys: 2, ..shape },
            Self::DivideByLastPrime | Self::DropLastPrime => Shape { limbs: shape.limbs - 1, ..shape },
            _ => shape,
        }
    }

    fn run<B: Backend>(
        &mut self,
        backend: &B,
        chain: &Chain,
        shape: Shape,
        target: &mut B::Words,
        inputs: &[&B::Words],
    ) -> Result<()> {
        let (first, limbs) = (inputs.first().copied(), shape.limbs);
        match *self {
            Self::Negate => backend.negate(shape, target),
            Self::Add { other_polys, how } => {
                backend.combine(shape, target, Operand { words: first, polys: other_polys }, how)
            }
            Self::Multiply { other_polys } => {
                let other = Operand { words: first, polys: other_polys };
                match (chain.scheme, chain.form) {
                    (Scheme::Bfv, _) => backend.multiply_behz(shape, target, other),
                    (_, Form::Ntt) => backend.multiply_pointwise(shape, target, other),
                    (_, Form::Coefficient) => backend.multiply_polynomials(shape, target, other),
                }
            }
            Self::Relinearize => backend.relinearize(limbs, target, inputs),
            Self::ApplyGalois { element } => backend.apply_galois(limbs, target, element, inputs),
            Self::DivideByLastPrime => backend.divide_by_last_prime(shape, first, target),
            Self::DropLastPrime => backend.keep_limbs(shape, first, limbs - 1, target),
            Self::Transform { form } => backend.transform(shape, target, form),
            Self::TransformPlain { len } => backend.lift(limbs, None, plain_lift(chain, len, Form::Ntt), target),
            Self::AddPlain { len, sign, correction } => {
                add_plain(backend, chain, shape, target, (inputs[0], len), sign, correction)
            }
            Self::MultiplyNttPlain => backend.multiply_pointwise(shape, target, Operand { words: first, polys: 1 }),
            Self::MultiplyPlain { len } => {
                let lifted = lifted(backend, chain, limbs, inputs[0], plain_lift(chain, len, Form::Coefficient))?;
                backend.multiply_polynomials(shape, target, Operand { words: Some(lifted.borrow()), polys: 1 })
            }
            Self::MultiplyMonomial { coefficient, exponent } => {
                backend.multiply_monomial(shape, target, coefficient, exponent)
            }
            Self::Encode { values, scale, roots } => backend.encode(limbs, values, scale, roots, target),
            Self::Fill { ref residues } => backend.fill(residues, target),
            Self::Decode { scale, roots, ref mut slots } => {
                backend.decode(limbs, inputs[0], scale, roots).map(|values| **slots = values)
            }
            Self::Encrypt { len, ref noise } => {
                encrypt::encrypt_zero(backend, chain, limbs, inputs[0], noise, target)?;
                len.map_or(Ok(()), |len| add_plain(backend, chain, shape, target, (inputs[1], len), Sign::Plus, 1))
            }
        }
    }
}

fn plain_lift(chain: &Chain, len: usize, form: Form) -> Lift {
    Lift { polys: 1, len, modulus: *chain.plain(), factor: 1, is_centred: true, form }
}

fn lifted<B: Backend>(backend: &B, chain: &Chain, limbs: usize, source: &B::Words, lift: Lift) -> Result<B::Buffer> {
    let mut lifted = backend.temporary(Shape { polys: lift.polys, limbs }.words(chain.degree()))?;
    backend.lift(limbs, Some(source), lift, lifted.borrow_mut())?;
    Ok(lifted)
}

fn add_plain<B: Backend>(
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

/// The product of a ciphertext in coefficient form with `plain`, whose words are below t.
///
/// SEAL takes a shortcut for a monomial, which gives other bits: where every prime exceeds t, it is not centred.
#[inline(never)] // The constant-time check excuses the decision by this name.
pub fn plain_product(chain: &Chain, limbs: usize, plain: &[u64]) -> Op<'static> {
    let (count, exponent) = plain.iter().enumerate().fold((0, 0), |(count, exponent), (index, &word)| {
        (count + usize::from(word != 0), exponent + usize::from(word != 0) * index)
    });
    if count != 1 {
        return Op::MultiplyPlain { len: plain.len() };
    }
    let (t, word) = (chain.plain().value(), plain[exponent]);
    let wraps = word >= t.div_ceil(2) && chain.moduli(limbs).any(|prime| prime.value() <= t);
    Op::MultiplyMonomial { coefficient: word as i64 - if wraps { t as i64 } else { 0 }, exponent }
}
