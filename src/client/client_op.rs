//! The computations that handle a secret, or whose result the host needs at once. None of them is ever recorded.

use super::encrypt::Draw;
use crate::backend::client::{Decoding, Encryption, Noise, SymmetricForm};
use crate::backend::{Shape, Sign};
use crate::context::Context;
use crate::error::Result;
use crate::exec::{Secrets, Work, add_plain, plain_moduli};
use crate::ir::{Moduli, cpu_cost};
use crate::math::chain::{Chain, Form};
use crate::math::slots::Complex;

pub enum ClientOp<'a> {
    /// The plaintext is `secret`, or else the input. The result goes to `slots`, and there is no target.
    Decode { secret: Option<&'a [u64]>, scale: f64, slots: &'a mut Vec<Complex> },
    /// The inputs are the public key and then, unless zero is encrypted, a plaintext of `len` words.
    Encrypt { len: Option<usize>, ternary: &'a [i8], errors: [Noise<'a>; 2] },
    /// The input is a plaintext of `len` words, unless zero is encrypted.
    EncryptSymmetric { len: Option<usize>, secret: &'a [u64], draw: &'a Draw<'a>, is_seeded: bool },
    /// The input is the ciphertext. The result goes to `plain`, and there is no target. CKKS has no `decoding`.
    Decrypt { secret: &'a [u64], decoding: Option<Decoding>, plain: &'a mut [u64] },
    /// The input is the ciphertext. The result goes to `bits`, and there is no target.
    MeasureNoise { secret: &'a [u64], bits: &'a mut u32 },
}

impl Work for ClientOp<'_> {
    fn target_moduli(&self, _shape: Shape, _inputs: usize) -> Option<Moduli> {
        None
    }

    fn input_moduli(&self, chain: &Chain, shape: Shape, input: usize) -> Moduli {
        match (self, input) {
            (Self::Encrypt { .. }, 0) => Moduli::Level(chain.primes.len()),
            (Self::Encrypt { .. } | Self::EncryptSymmetric { .. }, _) => plain_moduli(chain, shape.limbs),
            _ => Moduli::Level(shape.limbs),
        }
    }

    fn result_shape(&self, shape: Shape) -> Shape {
        shape
    }

    fn cpu_cost(&self, chain: &Chain, shape: Shape) -> u64 {
        let each = if matches!(self, Self::Encrypt { .. } | Self::Decode { .. }) { 3 } else { 2 };
        cpu_cost(chain, shape.words(chain.degree()), each * shape.polys * shape.limbs)
    }

    fn secret_len(&self) -> usize {
        match self {
            Self::EncryptSymmetric { secret, .. }
            | Self::Decrypt { secret, .. }
            | Self::MeasureNoise { secret, .. }
            | Self::Decode { secret: Some(secret), .. } => secret.len(),
            _ => 0,
        }
    }

    fn draws_noise(&self) -> bool {
        matches!(self, Self::Encrypt { .. } | Self::EncryptSymmetric { .. })
    }

    /// An encryption has used the program's generator by now, and a decryption has resized its target.
    fn can_be_declined(&self) -> bool {
        matches!(self, Self::Decode { .. } | Self::MeasureNoise { .. })
    }

    fn run<B: Secrets>(
        &mut self,
        backend: &B,
        context: &Context,
        shape: Shape,
        targets: &mut [&mut B::Words],
        inputs: &[&B::Words],
    ) -> Result<()> {
        let (chain, limbs) = (&*context.chain, shape.limbs);
        match *self {
            Self::Decode { secret, scale, ref mut slots } => {
                let decode = |plain: &B::Words| backend.decode(limbs, plain, scale, context.slot_tables());
                let values = secret.map_or_else(|| decode(inputs[0]), |secret| backend.with_secret(secret, decode));
                values.map(|values| **slots = values)
            }
            Self::Encrypt { len, ternary, errors } => {
                backend.encrypt_public(limbs, inputs[0], ternary, errors, targets[0])?;
                len.map_or(Ok(()), |len| add_plain(backend, chain, shape, targets[0], (inputs[1], len), Sign::Plus, 1))
            }
            Self::EncryptSymmetric { len, secret, draw, is_seeded } => {
                let form = match chain.form {
                    Form::Ntt => SymmetricForm::Ntt,
                    Form::Coefficient if is_seeded => SymmetricForm::SeededCoefficient,
                    Form::Coefficient => SymmetricForm::Coefficient,
                };
                let zero =
                    Encryption { seed: &draw.public_seed, noise: draw.noise(), entry: None, target: &mut *targets[0] };
                backend.with_secret(secret, |secret| backend.encrypt_symmetric(limbs, secret, form, &mut [zero]))?;
                len.map_or(Ok(()), |len| add_plain(backend, chain, shape, targets[0], (inputs[0], len), Sign::Plus, 1))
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
