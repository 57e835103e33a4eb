//! What each operation computes: its operands, its result's shape, its cost and its steps.

use std::borrow::Borrow;

use super::context::Moduli;
use super::encrypt::Draw;
use super::plain::{add_plain, lifted, plain_lift};
use super::secrets::Secrets;
use crate::backend::client::{Decoding, Encryption, Noise, SymmetricForm};
use crate::backend::{Combination, Operand, Shape, Sign, SlotValues};
use crate::error::Result;
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::correction::balance;
use crate::math::slots::{Complex, SlotTables};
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

/// A computation that overwrites a target. A call gives it that target, the shape of its main operand, and its inputs.
///
/// A second ciphertext, or the source of a change of level, is the only input. Where the program passes the target
/// itself for it, there is no input. The inputs of a key switch are its key's entries.
pub enum Op<'a> {
    Negate,
    Add {
        addend_polys: usize,
        how: Combination,
    },
    Multiply {
        factor_polys: usize,
    },
    Relinearize,
    ApplyGalois {
        element: u32,
    },
    DivideByLastPrime,
    DropLastPrime,
    /// `form` is the result's.
    Transform {
        form: Form,
    },
    /// The target starts as `len` coefficients modulo t.
    TransformPlain {
        len: usize,
    },
    /// The input is a plaintext: in NTT form for CKKS, and otherwise `len` coefficients. `correction` is BGV's.
    AddPlain {
        len: usize,
        sign: Sign,
        correction: u64,
    },
    /// The input is a plaintext in NTT form.
    MultiplyNttPlain,
    /// The input is a plaintext of `len` coefficients.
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
        tables: &'a SlotTables,
    },
    /// Encodes a constant, which in NTT form is the same word throughout each limb.
    Fill {
        residues: Vec<u64>,
    },
    /// The plaintext is `secret`, or else the input. The result goes to `slots`, and there is no target.
    Decode {
        secret: Option<&'a [u64]>,
        scale: f64,
        tables: &'a SlotTables,
        slots: &'a mut Vec<Complex>,
    },
    /// The inputs are the public key and then, unless zero is encrypted, a plaintext of `len` words.
    Encrypt {
        len: Option<usize>,
        ternary: &'a [i8],
        errors: [Noise<'a>; 2],
    },
    /// The input is a plaintext of `len` words, unless zero is encrypted.
    EncryptSymmetric {
        len: Option<usize>,
        secret: &'a [u64],
        draw: &'a Draw<'a>,
        is_seeded: bool,
    },
    /// The input is the ciphertext. The result goes to `plain`, and there is no target. CKKS has no `decoding`.
    Decrypt {
        secret: &'a [u64],
        decoding: Option<Decoding>,
        plain: &'a mut [u64],
    },
    /// The input is the ciphertext. The result goes to `bits`, and there is no target.
    MeasureNoise {
        secret: &'a [u64],
        bits: &'a mut u32,
    },
}

fn plain_moduli(chain: &Chain, limbs: usize) -> Moduli {
    if chain.scheme == Scheme::Ckks { Moduli::Level(limbs) } else { Moduli::Plain }
}

impl Op<'_> {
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
            Operation::Multiply | Operation::Square => Self::Multiply { factor_polys: input_polys },
            Operation::Relinearize => Self::Relinearize,
            Operation::ApplyGalois => Self::ApplyGalois { element: details.galois_element },
            Operation::ModSwitch => Self::DivideByLastPrime,
            Operation::ModDrop | Operation::ModDropPlain => Self::DropLastPrime,
            Operation::Transform if details.is_ntt_form => Self::Transform { form: Form::Coefficient },
            Operation::Transform => Self::Transform { form: Form::Ntt },
            Operation::TransformPlain => Self::TransformPlain { len },
            Operation::AddPlain | Operation::SubPlain => Self::AddPlain { len, sign, correction },
            Operation::MultiplyPlain if details.is_ntt_form => Self::MultiplyNttPlain,
            Operation::MultiplyPlain => Self::MultiplyPlain { len },
            other => unreachable!("{} is not the Evaluator's", other.name()),
        })
    }

    /// The moduli of the target's words before the call, or `None` if the operation does not read them.
    pub fn target_moduli(&self, shape: Shape, inputs: usize) -> Option<Moduli> {
        match self {
            Self::Encode { .. } | Self::Fill { .. } | Self::Decode { .. } | Self::Encrypt { .. } => None,
            Self::EncryptSymmetric { .. } | Self::Decrypt { .. } | Self::MeasureNoise { .. } => None,
            Self::DivideByLastPrime | Self::DropLastPrime if inputs > 0 => None,
            Self::TransformPlain { .. } => Some(Moduli::Plain),
            _ => Some(Moduli::Level(shape.limbs)),
        }
    }

    pub fn input_moduli(&self, chain: &Chain, shape: Shape, input: usize) -> Moduli {
        match (self, input) {
            (Self::Relinearize | Self::ApplyGalois { .. }, _) | (Self::Encrypt { .. }, 0) => {
                Moduli::Level(chain.primes.len())
            }
            (
                Self::AddPlain { .. }
                | Self::MultiplyPlain { .. }
                | Self::Encrypt { .. }
                | Self::EncryptSymmetric { .. },
                _,
            ) => plain_moduli(chain, shape.limbs),
            _ => Moduli::Level(shape.limbs),
        }
    }

    /// The words of the secret that the operation reads, which a device would have to be sent on each call.
    pub fn secret_len(&self) -> usize {
        match self {
            Self::EncryptSymmetric { secret, .. }
            | Self::Decrypt { secret, .. }
            | Self::MeasureNoise { secret, .. }
            | Self::Decode { secret: Some(secret), .. } => secret.len(),
            _ => 0,
        }
    }

    pub fn draws_noise(&self) -> bool {
        matches!(self, Self::Encrypt { .. } | Self::EncryptSymmetric { .. })
    }

    /// Whether the CPU backend gives SEAL's bits even for words that are not reduced.
    pub fn takes_any_words(&self, inputs: usize) -> bool {
        matches!((self, inputs), (Self::Negate, _) | (Self::Add { how: Combination { factors: [1, 1], .. }, .. }, 1))
    }

    pub fn result_shape(&self, shape: Shape) -> Shape {
        match *self {
            Self::Add { addend_polys, .. } => Shape { polys: shape.polys.max(addend_polys), ..shape },
            Self::Multiply { factor_polys } => Shape { polys: shape.polys + factor_polys - 1, ..shape },
            Self::Relinearize => Shape { polys: 2, ..shape },
            Self::DivideByLastPrime | Self::DropLastPrime => Shape { limbs: shape.limbs - 1, ..shape },
            _ => shape,
        }
    }

    /// A rough guess at the CPU backend's time in nanoseconds: one for each word that is touched, and half of one for each butterfly.
    pub fn cpu_cost(&self, chain: &Chain, shape: Shape) -> u64 {
        let Shape { polys, limbs } = shape;
        let transforms = match self {
            Self::Relinearize | Self::ApplyGalois { .. } => (limbs + 1) * (limbs + 2),
            Self::Multiply { .. } if chain.scheme == Scheme::Bfv => 10 * polys * limbs,
            Self::Multiply { .. } if chain.form == Form::Coefficient => 4 * polys * limbs,
            Self::MultiplyPlain { .. } | Self::Encrypt { .. } | Self::Decode { .. } => 3 * polys * limbs,
            Self::EncryptSymmetric { .. } | Self::Decrypt { .. } | Self::MeasureNoise { .. } => 2 * polys * limbs,
            Self::DivideByLastPrime if chain.form == Form::Ntt => polys * limbs,
            Self::AddPlain { .. } if chain.scheme == Scheme::Bgv => limbs,
            Self::Transform { .. } | Self::TransformPlain { .. } | Self::Encode { .. } => polys * limbs,
            _ => 0,
        };
        (shape.words(chain.degree()) + transforms * chain.degree() * chain.log_degree as usize / 4) as u64
    }

    pub fn run<B: Secrets>(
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
            Self::Add { addend_polys, how } => {
                backend.combine(shape, target, Operand { words: first, polys: addend_polys }, how)
            }
            Self::Multiply { factor_polys } => {
                let other = Operand { words: first, polys: factor_polys };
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
            Self::Encode { values, scale, tables } => backend.encode(limbs, values, scale, tables, target),
            Self::Fill { ref residues } => backend.fill(residues, target),
            Self::Decode { secret, scale, tables, ref mut slots } => {
                let decode = |plain: &B::Words| backend.decode(limbs, plain, scale, tables);
                let values = secret.map_or_else(|| decode(inputs[0]), |secret| backend.with_secret(secret, decode));
                values.map(|values| **slots = values)
            }
            Self::Encrypt { len, ternary, errors } => {
                backend.encrypt_public(limbs, inputs[0], ternary, errors, target)?;
                len.map_or(Ok(()), |len| add_plain(backend, chain, shape, target, (inputs[1], len), Sign::Plus, 1))
            }
            Self::EncryptSymmetric { len, secret, draw, is_seeded } => {
                let form = match chain.form {
                    Form::Ntt => SymmetricForm::Ntt,
                    Form::Coefficient if is_seeded => SymmetricForm::SeededCoefficient,
                    Form::Coefficient => SymmetricForm::Coefficient,
                };
                let zero =
                    Encryption { seed: &draw.public_seed, noise: draw.noise(), entry: None, target: &mut *target };
                backend.with_secret(secret, |secret| backend.encrypt_symmetric(limbs, secret, form, &mut [zero]))?;
                len.map_or(Ok(()), |len| add_plain(backend, chain, shape, target, (inputs[0], len), Sign::Plus, 1))
            }
            Self::Decrypt { secret, decoding, ref mut plain } => backend.with_secret(secret, |secret| {
                backend.write_secret(plain, |plain| match decoding {
                    Some(decoding) => backend.decrypt(shape, inputs[0], chain.form, secret, decoding, plain),
                    None => backend.phase(shape, inputs[0], chain.form, secret, plain),
                })
            }),
            Self::MeasureNoise { secret, ref mut bits } => {
                let measure = |secret: &B::Words| backend.noise_bits(shape, inputs[0], chain.form, secret);
                backend.with_secret(secret, measure).map(|measured| **bits = measured)
            }
        }
    }
}
