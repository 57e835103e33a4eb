//! CKKS encoding and decoding. Values on which SEAL would throw, or beyond the backends' range, are left to SEAL.

use std::sync::Arc;

use crate::context::Context;
use zeroize::{Zeroize, Zeroizing};

use super::client_op::ClientOp;
use crate::backend::SlotValues;
use crate::error::Result;
use crate::ir::{Data, Instruction, Message, Op};
use crate::math::chain::Chain;
use crate::math::slots::{Complex, are_finite};
use crate::request::Request;
use crate::runtime;
use crate::stats::Outcome;
use crate::store::{HostMut, decryptions};

/// The backends take scaled coefficients below 2 to this power.
const MOST_BITS: u32 = 126;

/// What a program can ask to have encoded.
#[derive(Clone, Copy)]
pub enum Values<'a> {
    Vector {
        slots: SlotValues<'a>,
        scale: f64,
    },
    /// The same real value in every slot.
    Real {
        value: f64,
        scale: f64,
    },
    /// The same integer in every slot, unscaled.
    Integer(i64),
}

impl Values<'_> {
    /// `None` unless the coefficients fit a level of `limbs` limbs, whose modulus has `modulus_bits` bits.
    fn instruction(self, context: &Context, limbs: usize, modulus_bits: u32) -> Option<Instruction> {
        match self {
            Self::Vector { slots, scale } => vector(context, modulus_bits, slots, scale),
            Self::Real { value, scale } => real(&context.chain, limbs, modulus_bits, value, scale),
            Self::Integer(value) => integer(&context.chain, limbs, modulus_bits, value),
        }
    }
}

impl<Array: HostMut> Request<'_, Array> {
    /// The level's modulus has `modulus_bits` bits.
    pub fn encode(self, values: Values, modulus_bits: u32) -> Result<Outcome> {
        let Some(mut instruction) = values.instruction(self.context, self.shape.limbs, modulus_bits) else {
            return Ok(Outcome::ValuesOutOfRange);
        };
        let outcome = self.run(instruction.clone());
        // A call that has run at once has left this the only handle.
        if let Data::Residues(residues) = &mut instruction.data {
            Arc::get_mut(residues).into_iter().for_each(Zeroize::zeroize);
        }
        outcome
    }

    /// `parts` has room for one double for each slot, or for two if the program wants complex values.
    pub fn decode(self, scale: f64, parts: &mut [f64]) -> Result<Outcome> {
        let (plain, mut slots) = (&self.inputs[0], Zeroizing::new(Vec::new()));
        // Words that are only on the host may be a decryption's, even if they were saved and loaded since.
        let outcome = if plain.mirror().is_stale() {
            self.run_now(ClientOp::Decode { secret: None, scale, slots: &mut slots })?
        } else if self.context.is_reduced(plain, Some(self.shape.limbs), self.setup.policy)? {
            Self { inputs: &[], ..self }.run_now(ClientOp::Decode {
                secret: Some(plain.words()),
                scale,
                slots: &mut slots,
            })?
        } else {
            Outcome::UnreducedCoefficients
        };
        Ok(if outcome.is_accelerated() { copy_if_finite(&slots, parts, outcome) } else { outcome })
    }
}

fn constant(residues: Arc<[u64]>) -> Instruction {
    Instruction { op: Op::Fill, data: Data::Residues(residues) }
}

/// Eight running sums, since one would wait for each addition in turn.
fn sum_of_magnitudes(parts: &[f64]) -> f64 {
    let (groups, rest) = parts.as_chunks::<8>();
    let sums = groups.iter().fold([0.0; 8], |sums, group| std::array::from_fn(|lane| sums[lane] + group[lane].abs()));
    sums.iter().chain(rest).map(|part| part.abs()).sum()
}

#[inline(never)] // The constant-time check excuses the decision by this name.
fn vector(context: &Context, modulus_bits: u32, values: SlotValues, scale: f64) -> Option<Instruction> {
    let tables = context.slot_tables();
    // No point of the FFT exceeds the sum of the slots and their conjugates. The excess over 2 covers rounding.
    let (degree, magnitude) = (context.chain.degree(), sum_of_magnitudes(values.parts()));
    let sum = 2.001 * magnitude;
    let fits = |magnitude: f64| {
        magnitude < f64::from(MOST_BITS).exp2() && magnitude.max(1.0).log2().ceil() + 1.0 < f64::from(modulus_bits)
    };
    // That bound nearly always settles it. Close to the limit, the coefficients themselves have to.
    let largest = || context.cpu(runtime::current().policy).largest_coefficient(values, scale, tables);
    let is_in_range = (2.0 * sum).is_finite() && (fits(sum * (scale / degree as f64)) || fits(largest()));
    let message = || Arc::new(Message::new(values, scale, (degree, magnitude), decryptions::has_values(values)));
    is_in_range.then(|| Instruction { op: Op::Encode, data: Data::Message(message()) })
}

fn real(chain: &Chain, limbs: usize, modulus_bits: u32, value: f64, scale: f64) -> Option<Instruction> {
    let scaled = value * scale;
    let fits = scaled.abs() < f64::from(MOST_BITS).exp2()
        && scaled.abs().max(1.0).log2().floor() + 2.0 < f64::from(modulus_bits);
    let residues = || chain.moduli(limbs).map(|prime| prime.reduce_signed(scaled.round() as i128)).collect();
    fits.then(|| constant(residues()))
}

fn integer(chain: &Chain, limbs: usize, modulus_bits: u32, value: i64) -> Option<Instruction> {
    let bits = i64::BITS - value.checked_abs()?.leading_zeros();
    // SEAL adds the prime to a negative value once, and reads a sum that is still negative as unsigned.
    let word = |prime: u64| (value as u64).wrapping_add(prime & (value >> 63) as u64);
    let residues = || chain.moduli(limbs).map(|prime| prime.reduce(word(prime.value()))).collect();
    (bits + 2 < modulus_bits).then(|| constant(residues()))
}

/// Writes decoded `slots` to the program's real or complex `parts`, and passes on the decoding's `outcome`.
///
/// It declines unless all are finite. Infinities and NaNs take their signs and payloads from the C++ library's complex
/// product, so only SEAL's code gives their bits.
#[inline(never)] // The constant-time check excuses the decision by this name.
fn copy_if_finite(slots: &[Complex], parts: &mut [f64], outcome: Outcome) -> Outcome {
    if !are_finite(slots) {
        return Outcome::ValuesOutOfRange;
    }
    let width = parts.len() / slots.len();
    parts.chunks_exact_mut(width).zip(slots).for_each(|(part, slot)| part.copy_from_slice(&slot[..width]));
    outcome
}
