//! A call as SEAL's hook hands it over, and the `Op` that each kind of call becomes.

use std::sync::Arc;

use zeroize::{Zeroize, Zeroizing};

use super::client_op::ClientOp;
use super::context::{Context, Moduli};
use super::encoding::{self, Values};
use super::execute::Call;
use super::op::{Details, Op};
use super::plain::as_monomial;
use super::recording::Recorder;
use super::work::Work;
use super::{decryptions, route};
use crate::backend::{MOST_KEY_DIGITS, Shape, gpu};
use crate::error::Result;
use crate::math::rounds_to_nearest;
use crate::operation::Operation;
use crate::residency::{self, Host, HostMut};
use crate::runtime::Setup;
use crate::stats::Outcome;

/// The hook has checked that SEAL would accept the operands' metadata. No input is the target.
pub struct Request<'a> {
    pub context: &'a Arc<Context>,
    pub setup: &'a Setup,
    pub operation: Operation,
    /// Of the main operand.
    pub shape: Shape,
    pub target: Option<&'a mut dyn HostMut>,
    pub inputs: &'a [&'a dyn Host],
}

impl<'a> Request<'a> {
    pub(super) fn run_now(self, op: impl Work) -> Result<Outcome> {
        let Self { context, setup, shape, target, inputs, .. } = self;
        if !rounds_to_nearest() {
            return Ok(Outcome::UnusualFloats);
        }
        Call { context, setup, op, shape, target, inputs }.execute()
    }

    pub(super) fn run(self, op: Op) -> Result<Outcome> {
        if op.switches_keys() && self.shape.limbs > MOST_KEY_DIGITS {
            return Ok(Outcome::UnsupportedSize);
        }
        match self.recorder(&op) {
            Some(recorder) => {
                let target = self.target.expect("a recorded call has a target");
                recorder.record(self.operation, op, self.shape, target, self.inputs)
            }
            None => self.run_now(op),
        }
    }

    /// `None` for a call that cannot wait, or that may have to be declined for another reason than its operands.
    fn recorder(&self, op: &Op) -> Option<Recorder<'a>> {
        let (chain, pointers, target) = (&self.context.chain, self.setup.policy.pointers, self.target.as_deref()?);
        // A program may zero a plaintext in a wiping pool at any time, and no pending value may then have its words.
        let is_wiped_plain = |array: &dyn Host| array.is_wiped() && self.has_length_of_plaintext(array);
        let is_bound = |array: &dyn Host| array.mirror().is_secret() || array.mirror().is_held(pointers);
        let cannot_wait = op.holds_secret()
            || self.inputs.iter().any(|&input| is_bound(input) || is_wiped_plain(input))
            || (is_bound(target) && op.target_moduli(self.shape, self.inputs.len()).is_some())
            || (target.is_wiped() && (self.shape.polys == 1 || op.has_plaintext_in_parameters()))
            || residency::stays_held(target, op.result_shape(self.shape).words(chain.degree()), pointers);
        let fits_backend = gpu::supports(chain, self.shape.limbs) || route::named_device(self.setup).is_none();
        (!cannot_wait && fits_backend && rounds_to_nearest())
            .then(|| Recorder::new(self.context, self.setup, op, self.shape, target))?
    }

    fn has_length_of_plaintext(&self, array: &dyn Host) -> bool {
        array.len() <= self.shape.limbs * self.context.chain.degree()
    }

    /// Marks the plaintexts that are CKKS decryptions, which they may be by way of their bytes or a copy of their words.
    pub fn recognise_decryptions(&self) {
        let target = self.target.as_deref().filter(|_| self.operation == Operation::ModDropPlain);
        let arrays = self.inputs.iter().copied().chain(target.map(|target| target as &dyn Host));
        arrays.filter(|&array| self.has_length_of_plaintext(array)).for_each(decryptions::recognise);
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
                let (request, op) = (Self { inputs: &[], ..self }, Op::MultiplyMonomial { coefficient, exponent });
                if plain.is_wiped() { request.run_now(op) } else { request.run(op) }
            }
            None => self.run(general),
        }
    }

    /// The level's modulus has `modulus_bits` bits.
    pub fn encode(self, values: Values, modulus_bits: u32) -> Result<Outcome> {
        let Some(mut op) = values.op(self.context, self.shape.limbs, modulus_bits) else {
            return Ok(Outcome::ValuesOutOfRange);
        };
        let outcome = self.run(op.clone());
        // A call that has run at once has left this the only handle.
        if let Op::Fill { residues } = &mut op {
            Arc::get_mut(residues).into_iter().for_each(Zeroize::zeroize);
        }
        outcome
    }

    /// `parts` has room for one double for each slot, or for two if the program wants complex values.
    pub fn decode(self, scale: f64, parts: &mut [f64]) -> Result<Outcome> {
        let (plain, mut slots) = (self.inputs[0], Zeroizing::new(Vec::new()));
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
        Ok(if outcome.is_accelerated() { encoding::copy_if_finite(&slots, parts, outcome) } else { outcome })
    }
}
