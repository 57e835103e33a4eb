//! What each operation on public words computes: its operands, its result's shape and its cost.

use std::sync::Arc;

use super::message::Message;
use crate::backend::{Combination, Shape, Sign};
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::correction::balance;
use crate::operation::Operation;

/// The moduli that an array's words are residues of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moduli {
    /// The first so many primes.
    Level(usize),
    Plain,
}

/// The metadata of an Evaluator call's operands, beyond their shapes.
pub struct Details {
    /// The form of the main operand.
    pub is_ntt_form: bool,
    /// BGV's correction factors, of the target and of a second ciphertext.
    pub corrections: [u64; 2],
    pub galois_element: u32,
}

/// A second ciphertext, or the source of a change of level, is the only input. Where the program passes the target
/// itself for it, there is no input. The inputs of a key switch are its key's entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// The rest of a batch encoding: the target has the values in NTT form modulo t, by this primitive root.
    Interpolate {
        root: u64,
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
    MultiplyMonomial,
    Encode,
    /// Encodes a constant, which in NTT form is the same word throughout each limb.
    Fill,
}

/// The plaintext that some operations carry in place of an operand. A program is compiled without it.
#[derive(Clone, Debug, Default)]
pub enum Data {
    #[default]
    None,
    Monomial {
        coefficient: i64,
        exponent: usize,
    },
    Message(Arc<Message>),
    /// A constant's word for each limb.
    Residues(Arc<[u64]>),
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub data: Data,
}

impl From<Op> for Instruction {
    fn from(op: Op) -> Self {
        Self { op, data: Data::None }
    }
}

impl Data {
    pub fn monomial(&self) -> (i64, usize) {
        let &Self::Monomial { coefficient, exponent } = self else { unreachable!("the product has its monomial") };
        (coefficient, exponent)
    }

    pub fn message(&self) -> &Message {
        let Self::Message(message) = self else { unreachable!("an encoding has its message") };
        message
    }

    pub fn residues(&self) -> &Arc<[u64]> {
        let Self::Residues(residues) = self else { unreachable!("a constant has its residues") };
        residues
    }
}

impl Op {
    /// What an Evaluator `operation` has to compute, or `None` if SEAL would refuse its correction factors.
    ///
    /// `lengths` are the words in the target and in the first input. For a sum, this sets the result's correction factor.
    #[inline]
    pub fn of_evaluator(
        operation: Operation,
        chain: &Chain,
        shape: Shape,
        (target_len, input_len): (usize, Option<usize>),
        details: &mut Details,
    ) -> Option<Self> {
        let sign = if matches!(operation, Operation::Sub | Operation::SubPlain) { Sign::Minus } else { Sign::Plus };
        // A division takes as long as the rest of this, and nearly every second operand has the first one's length.
        let input_polys = || match input_len {
            Some(len) if len != target_len => len / (shape.limbs * chain.degree()),
            _ => shape.polys,
        };
        let (len, [correction, input_correction]) = (input_len.unwrap_or(target_len), details.corrections);
        Some(match operation {
            Operation::Negate => Self::Negate,
            Operation::Add | Operation::Sub => {
                let mut factors = [1, 1];
                if correction != input_correction {
                    factors = balance(details.corrections, chain.plain())?;
                    details.corrections[0] = chain.plain().mul(factors[0], correction);
                }
                Self::Add { addend_polys: input_polys(), how: Combination { sign, factors } }
            }
            Operation::Multiply | Operation::Square => match (chain.scheme, chain.form) {
                (Scheme::Bfv, _) => Self::MultiplyBehz { factor_polys: input_polys() },
                (_, Form::Ntt) => Self::MultiplyPointwise { factor_polys: input_polys() },
                (_, Form::Coefficient) => Self::MultiplyPolynomials { factor_polys: input_polys() },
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

    pub fn is_forward_transform(&self) -> bool {
        matches!(self, Self::Transform { form: Form::Ntt } | Self::TransformPlain { .. })
    }

    /// Whether each word of the result is a sum of products of the operands' words at the same place.
    pub fn is_pointwise(&self) -> bool {
        matches!(
            self,
            Self::Negate | Self::Add { .. } | Self::MultiplyPointwise { .. } | Self::KeepLimbs { .. } | Self::Fill
        )
    }

    /// Whether the operation rounds, so that its result's leading words do not follow from those of its operands.
    pub fn rounds(&self) -> bool {
        self.switches_keys() || matches!(self, Self::DivideByLastPrime | Self::MultiplyBehz { .. } | Self::Encode)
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

    /// The moduli of the target's words before the call, or `None` if the operation does not read them.
    pub fn target_moduli(&self, shape: Shape, inputs: usize) -> Option<Moduli> {
        match self {
            Self::Encode | Self::Fill => None,
            Self::DivideByLastPrime | Self::KeepLimbs { .. } if inputs > 0 => None,
            Self::TransformPlain { .. } | Self::Interpolate { .. } => Some(Moduli::Plain),
            _ => Some(Moduli::Level(shape.limbs)),
        }
    }

    pub fn input_moduli(&self, chain: &Chain, shape: Shape) -> Moduli {
        match self {
            Self::Relinearize | Self::ApplyGalois { .. } => Moduli::Level(chain.primes.len()),
            Self::AddPlain { .. } | Self::MultiplyPlain { .. } => Moduli::Plain,
            _ => Moduli::Level(shape.limbs),
        }
    }

    pub fn result_shape(&self, shape: Shape) -> Shape {
        match *self {
            Self::Add { addend_polys, .. } => Shape { polys: shape.polys.max(addend_polys), ..shape },
            Self::Relinearize => Shape { polys: 2, ..shape },
            Self::DivideByLastPrime => Shape { limbs: shape.limbs - 1, ..shape },
            Self::KeepLimbs { limbs } => Shape { limbs, ..shape },
            _ => Shape { polys: shape.polys + self.second_polys().unwrap_or(1) - 1, ..shape },
        }
    }

    pub fn result_moduli(&self, shape: Shape) -> Moduli {
        if let Self::Interpolate { .. } = self { Moduli::Plain } else { Moduli::Level(self.result_shape(shape).limbs) }
    }

    /// About how many transforms of one limb the operation amounts to.
    pub fn transforms(&self, chain: &Chain, Shape { polys, limbs }: Shape) -> usize {
        match self {
            Self::Relinearize | Self::ApplyGalois { .. } => (limbs + 1) * (limbs + 2),
            Self::MultiplyBehz { .. } => 10 * polys * limbs,
            Self::MultiplyPolynomials { .. } => 4 * polys * limbs,
            Self::MultiplyPlain { .. } => 3 * polys * limbs,
            Self::DivideByLastPrime if chain.form == Form::Ntt => polys * limbs,
            Self::AddPlain { .. } if chain.scheme == Scheme::Bgv => limbs,
            Self::Transform { .. } | Self::TransformPlain { .. } | Self::Interpolate { .. } | Self::Encode => {
                polys * limbs
            }
            _ => 0,
        }
    }

    /// As [`cpu_cost`].
    pub fn cpu_cost(&self, chain: &Chain, shape: Shape) -> u64 {
        let words = match *self {
            Self::AddPlain { len, .. } if chain.scheme == Scheme::Bfv => len * shape.limbs,
            _ => shape.words(chain.degree()),
        };
        cpu_cost(chain, words, self.transforms(chain, shape))
    }

    /// For a key switch, the Galois element, or `None` for a relinearization.
    pub fn as_key_switch(&self) -> Option<Option<u32>> {
        match *self {
            Self::Relinearize => Some(None),
            Self::ApplyGalois { element } => Some(Some(element)),
            _ => None,
        }
    }
}

/// A rough guess at one CPU thread's time in nanoseconds: one for each of the `words` that are touched, and half of one
/// for each butterfly of the `transforms`.
pub fn cpu_cost(chain: &Chain, words: usize, transforms: usize) -> u64 {
    (words + transforms * chain.degree() * chain.log_degree as usize / 4) as u64
}
