//! What each operation on public words computes: its operands, its result's shape, its cost and its steps.

use std::borrow::Borrow;
use std::sync::Arc;

use super::context::{Context, Moduli};
use super::message::Message;
use super::plain::{add_plain, lifted, plain_lift};
use super::secrets::Secrets;
use super::work::Work;
use crate::backend::{Backend, Combination, Operand, Shape, Sign};
use crate::error::Result;
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::correction::balance;
use crate::operation::Operation;
use crate::stats::Outcome;

/// The metadata of an Evaluator call's operands, beyond their shapes.
pub struct Details {
    /// The form of the target before the call.
    pub is_ntt_form: bool,
    /// BGV's correction factors, of the target and of a second ciphertext.
    pub corrections: [u64; 2],
    pub galois_element: u32,
}

/// A second ciphertext, or the source of a change of level, is the only input. Where the program passes the target
/// itself for it, there is no input. The inputs of a key switch are its key's entries.
#[derive(Clone, Debug)]
pub enum Op {
    Negate,
    /// A CKKS plaintext is an addend of one polynomial.
    Add {
        addend_polys: usize,
        how: Combination,
    },
    /// The tensor product in NTT form. A plaintext is a factor of one polynomial.
    MultiplyPointwise {
        factor_polys: usize,
    },
    /// The tensor product in coefficient form.
    MultiplyPolynomials {
        factor_polys: usize,
    },
    MultiplyBehz {
        factor_polys: usize,
    },
    Relinearize,
    ApplyGalois {
        element: u32,
    },
    DivideByLastPrime,
    KeepLimbs {
        limbs: usize,
    },
    /// `form` is the result's.
    Transform {
        form: Form,
    },
    /// The target starts as `len` coefficients modulo t.
    TransformPlain {
        len: usize,
    },
    /// The input is a plaintext of `len` coefficients. `correction` is BGV's.
    AddPlain {
        len: usize,
        sign: Sign,
        correction: u64,
    },
    /// The input is a plaintext of `len` coefficients.
    MultiplyPlain {
        len: usize,
    },
    MultiplyMonomial {
        coefficient: i64,
        exponent: usize,
    },
    Encode {
        message: Arc<Message>,
    },
    /// Encodes a constant, which in NTT form is the same word throughout each limb.
    Fill {
        residues: Arc<[u64]>,
    },
}

impl Op {
    /// What an Evaluator `operation` has to compute, or the reason for leaving it to SEAL.
    ///
    /// `lengths` are the words in the target and in the first input. For a sum, this sets the result's correction factor.
    pub fn of_evaluator(
        operation: Operation,
        chain: &Chain,
        shape: Shape,
        (target_len, input_len): (usize, Option<usize>),
        details: &mut Details,
    ) -> std::result::Result<Self, Outcome> {
        let sign = if matches!(operation, Operation::Sub | Operation::SubPlain) { Sign::Minus } else { Sign::Plus };
        let input_polys = input_len.map_or(shape.polys, |len| len / (shape.limbs * chain.degree()));
        let (len, [correction, input_correction]) = (input_len.unwrap_or(target_len), details.corrections);
        Ok(match operation {
            Operation::Negate => Self::Negate,
            Operation::Add | Operation::Sub => {
                let mut factors = [1, 1];
                if correction != input_correction {
                    factors = balance(details.corrections, chain.plain()).ok_or(Outcome::InvalidInput)?;
                    details.corrections[0] = chain.plain().mul(factors[0], correction);
                }
                Self::Add { addend_polys: input_polys, how: Combination { sign, factors } }
            }
            Operation::Multiply | Operation::Square => match (chain.scheme, chain.form) {
                (Scheme::Bfv, _) => Self::MultiplyBehz { factor_polys: input_polys },
                (_, Form::Ntt) => Self::MultiplyPointwise { factor_polys: input_polys },
                (_, Form::Coefficient) => Self::MultiplyPolynomials { factor_polys: input_polys },
            },
            Operation::Relinearize => Self::Relinearize,
            Operation::ApplyGalois => Self::ApplyGalois { element: details.galois_element },
            Operation::ModSwitch => Self::DivideByLastPrime,
            Operation::ModDrop | Operation::ModDropPlain => Self::KeepLimbs { limbs: shape.limbs - 1 },
            Operation::Transform if details.is_ntt_form => Self::Transform { form: Form::Coefficient },
            Operation::Transform => Self::Transform { form: Form::Ntt },
            Operation::TransformPlain => Self::TransformPlain { len },
            Operation::AddPlain | Operation::SubPlain if chain.scheme == Scheme::Ckks => {
                Self::Add { addend_polys: 1, how: Combination { sign, factors: [1, 1] } }
            }
            Operation::AddPlain | Operation::SubPlain => Self::AddPlain { len, sign, correction },
            Operation::MultiplyPlain if details.is_ntt_form => Self::MultiplyPointwise { factor_polys: 1 },
            Operation::MultiplyPlain => Self::MultiplyPlain { len },
            other => unreachable!("{} is not the Evaluator's", other.name()),
        })
    }

    pub fn switches_keys(&self) -> bool {
        matches!(self, Self::Relinearize | Self::ApplyGalois { .. })
    }

    /// Whether each word of the result is a sum of products of the operands' words at the same place.
    pub fn is_pointwise(&self) -> bool {
        matches!(
            self,
            Self::Negate
                | Self::Add { .. }
                | Self::MultiplyPointwise { .. }
                | Self::KeepLimbs { .. }
                | Self::Fill { .. }
        )
    }

    /// Whether nothing short of computing the result tells if it is transparent.
    pub fn loses_witness(&self) -> bool {
        self.switches_keys()
            || matches!(self, Self::DivideByLastPrime | Self::MultiplyBehz { .. } | Self::MultiplyMonomial { .. })
    }

    /// The polynomials of the second operand, where that is in the layout of the first.
    pub fn second_polys(&self) -> Option<usize> {
        match *self {
            Self::Add { addend_polys: polys, .. }
            | Self::MultiplyPointwise { factor_polys: polys }
            | Self::MultiplyPolynomials { factor_polys: polys }
            | Self::MultiplyBehz { factor_polys: polys } => Some(polys),
            _ => None,
        }
    }

    pub fn apply<B: Backend>(
        &self,
        backend: &B,
        context: &Context,
        shape: Shape,
        target: &mut B::Words,
        inputs: &[&B::Words],
    ) -> Result<()> {
        let (chain, first, limbs) = (&*context.chain, inputs.first().copied(), shape.limbs);
        let second = |polys| Operand { words: first, polys };
        match *self {
            Self::Negate => backend.negate(shape, target),
            Self::Add { addend_polys, how } => backend.combine(shape, target, second(addend_polys), how),
            Self::MultiplyPointwise { factor_polys } => backend.multiply_pointwise(shape, target, second(factor_polys)),
            Self::MultiplyPolynomials { factor_polys } => {
                backend.multiply_polynomials(shape, target, second(factor_polys))
            }
            Self::MultiplyBehz { factor_polys } => backend.multiply_behz(shape, target, second(factor_polys)),
            Self::Relinearize => backend.relinearize(limbs, target, inputs),
            Self::ApplyGalois { element } => backend.apply_galois(limbs, target, element, inputs),
            Self::DivideByLastPrime => backend.divide_by_last_prime(shape, first, target),
            Self::KeepLimbs { limbs } => backend.keep_limbs(shape, first, limbs, target),
            Self::Transform { form } => backend.transform(shape, target, form),
            Self::TransformPlain { len } => backend.lift(limbs, None, plain_lift(chain, len, Form::Ntt), target),
            Self::AddPlain { len, sign, correction } => {
                add_plain(backend, chain, shape, target, (inputs[0], len), sign, correction)
            }
            Self::MultiplyPlain { len } => {
                let lifted = lifted(backend, chain, limbs, inputs[0], plain_lift(chain, len, Form::Coefficient))?;
                backend.multiply_polynomials(shape, target, Operand { words: Some(lifted.borrow()), polys: 1 })
            }
            Self::MultiplyMonomial { coefficient, exponent } => {
                backend.multiply_monomial(shape, target, coefficient, exponent)
            }
            Self::Encode { ref message } => {
                backend.encode(limbs, message.values(), message.scale, context.slot_tables(), target)
            }
            Self::Fill { ref residues } => backend.fill(&residues[..limbs], target),
        }
    }
}

impl Work for Op {
    fn target_moduli(&self, shape: Shape, inputs: usize) -> Option<Moduli> {
        match self {
            Self::Encode { .. } | Self::Fill { .. } => None,
            Self::DivideByLastPrime | Self::KeepLimbs { .. } if inputs > 0 => None,
            Self::TransformPlain { .. } => Some(Moduli::Plain),
            _ => Some(Moduli::Level(shape.limbs)),
        }
    }

    fn input_moduli(&self, chain: &Chain, shape: Shape, _input: usize) -> Moduli {
        match self {
            Self::Relinearize | Self::ApplyGalois { .. } => Moduli::Level(chain.primes.len()),
            Self::AddPlain { .. } | Self::MultiplyPlain { .. } => Moduli::Plain,
            _ => Moduli::Level(shape.limbs),
        }
    }

    fn result_shape(&self, shape: Shape) -> Shape {
        match *self {
            Self::Add { addend_polys, .. } => Shape { polys: shape.polys.max(addend_polys), ..shape },
            Self::Relinearize => Shape { polys: 2, ..shape },
            Self::DivideByLastPrime => Shape { limbs: shape.limbs - 1, ..shape },
            Self::KeepLimbs { limbs } => Shape { limbs, ..shape },
            _ => Shape { polys: shape.polys + self.second_polys().unwrap_or(1) - 1, ..shape },
        }
    }

    fn transforms(&self, chain: &Chain, Shape { polys, limbs }: Shape) -> usize {
        match self {
            Self::Relinearize | Self::ApplyGalois { .. } => (limbs + 1) * (limbs + 2),
            Self::MultiplyBehz { .. } => 10 * polys * limbs,
            Self::MultiplyPolynomials { .. } => 4 * polys * limbs,
            Self::MultiplyPlain { .. } => 3 * polys * limbs,
            Self::DivideByLastPrime if chain.form == Form::Ntt => polys * limbs,
            Self::AddPlain { .. } if chain.scheme == Scheme::Bgv => limbs,
            Self::Transform { .. } | Self::TransformPlain { .. } | Self::Encode { .. } => polys * limbs,
            _ => 0,
        }
    }

    fn as_key_switch(&self) -> Option<Option<u32>> {
        match *self {
            Self::Relinearize => Some(None),
            Self::ApplyGalois { element } => Some(Some(element)),
            _ => None,
        }
    }

    fn holds_secret(&self) -> bool {
        matches!(self, Self::Encode { message } if message.is_secret)
    }

    fn has_plaintext_in_parameters(&self) -> bool {
        matches!(self, Self::Fill { .. } | Self::MultiplyMonomial { .. })
    }

    fn takes_any_words(&self, inputs: usize) -> bool {
        matches!((self, inputs), (Self::Negate, _) | (Self::Add { how: Combination { factors: [1, 1], .. }, .. }, 1))
    }

    fn allocates(&self) -> bool {
        !self.is_pointwise() || matches!(self, Self::MultiplyPointwise { factor_polys: 2.. })
    }

    fn run<B: Secrets>(
        &mut self,
        backend: &B,
        context: &Context,
        shape: Shape,
        target: &mut B::Words,
        inputs: &[&B::Words],
    ) -> Result<()> {
        self.apply(backend, context, shape, target, inputs)
    }
}
