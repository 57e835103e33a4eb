//! A call as SEAL's hook hands it over, and the `Op` that each kind of call becomes.

use zeroize::Zeroizing;

use super::context::{Context, Moduli};
use super::encoding::{self, Values};
use super::execute::Call;
use super::op::{Details, Op};
use super::plain::as_monomial;
use crate::backend::Shape;
use crate::error::Result;
use crate::operation::Operation;
use crate::residency::{self, Host, HostMut};
use crate::runtime::Setup;
use crate::stats::Outcome;

/// The hook has checked that SEAL would accept the operands' metadata. No input is the target.
pub struct Request<'a> {
    pub context: &'a Context,
    pub setup: Setup,
    pub operation: Operation,
    /// Of the main operand.
    pub shape: Shape,
    pub target: Option<&'a mut dyn HostMut>,
    pub inputs: &'a [&'a dyn Host],
}

impl Request<'_> {
    pub(super) fn run(self, op: Op) -> Result<Outcome> {
        let Self { context, setup, shape, target, inputs, .. } = self;
        Call { context, setup, op, shape, target, inputs }.execute()
    }

    /// Any operation of the Evaluator.
    pub fn evaluate(self, details: &mut Details) -> Result<Outcome> {
        let lengths =
            (self.target.as_ref().map_or(0, |target| target.len()), self.inputs.first().map(|input| input.len()));
        match Op::of_evaluator(self.operation, &self.context.chain, self.shape, lengths, details) {
            Ok(op @ Op::MultiplyPlain { .. }) => self.multiply_by_coefficients(op),
            Ok(op) => self.run(op),
            Err(reason) => Ok(reason),
        }
    }

    /// Whether the plaintext is a monomial decides the result's bits, so the host has to look at its words.
    fn multiply_by_coefficients(self, general: Op) -> Result<Outcome> {
        let plain = self.inputs[0];
        if !residency::is_within_on_host(plain, self.context.bounds(Moduli::Plain), self.setup.policy.pointers)? {
            return Ok(Outcome::UnreducedCoefficients);
        }
        match as_monomial(&self.context.chain, self.shape.limbs, plain.words()) {
            Some((coefficient, exponent)) => {
                Self { inputs: &[], ..self }.run(Op::MultiplyMonomial { coefficient, exponent })
            }
            None => self.run(general),
        }
    }

    /// The level's modulus has `modulus_bits` bits.
    pub fn encode(self, values: Values, modulus_bits: u32) -> Result<Outcome> {
        match values.op(self.context, self.shape.limbs, modulus_bits) {
            Some(op) => self.run(op),
            None => Ok(Outcome::ValuesOutOfRange),
        }
    }

    /// `parts` has room for one double for each slot, or for two if the program wants complex values.
    pub fn decode(self, scale: f64, parts: &mut [f64]) -> Result<Outcome> {
        let (plain, tables, mut slots) = (self.inputs[0], self.context.slot_tables(), Zeroizing::new(Vec::new()));
        // Words that are only on the host may be a decryption's, even if they were saved and loaded since.
        let outcome = if plain.mirror().is_stale() {
            self.run(Op::Decode { secret: None, scale, tables, slots: &mut slots })?
        } else if self.context.is_reduced(plain, Some(self.shape.limbs), self.setup.policy)? {
            Self { inputs: &[], ..self }.run(Op::Decode {
                secret: Some(plain.words()),
                scale,
                tables,
                slots: &mut slots,
            })?
        } else {
            Outcome::UnreducedCoefficients
        };
        Ok(if outcome.is_accelerated() { encoding::copy_if_finite(&slots, parts, outcome) } else { outcome })
    }
}
