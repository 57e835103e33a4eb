//! A call as SEAL's hook hands it over. It is recorded if it can wait, and else runs at once on the arrays themselves.

#[cfg(all(test, feature = "emulator"))]
mod tests;

use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::{MOST_KEY_DIGITS, Shape, gpu};
use crate::context::Context;
use crate::error::Result;
use crate::exec::{Call, Work, as_monomial, route};
use crate::ir::{Data, Details, Instruction, Moduli, Op};
use crate::math::chain::{Form, Scheme};
use crate::math::rounds_to_nearest;
use crate::operation::Operation;
use crate::record::{self, Recorder};
use crate::runtime::Setup;
use crate::stats::Outcome;
use crate::store::{self, Host, HostMut, Value, decryptions};

/// A BFV plaintext is short if the degree is so many times its length. `Call::is_worth_taking` has the same ratio.
const SHORT_PLAIN_RATIO: usize = 64;

/// The hook has checked that SEAL would accept the operands' metadata. No input is the target.
pub struct Request<'a, Array> {
    pub context: &'a Arc<Context>,
    pub setup: &'static Setup,
    pub operation: Operation,
    /// Of the main operand.
    pub shape: Shape,
    pub target: Option<&'a mut Array>,
    pub inputs: &'a [Array],
}

impl<'a, Array: HostMut> Request<'a, Array> {
    #[inline(never)]
    pub fn run_now(self, op: impl Work) -> Result<Outcome> {
        let Self { context, setup, shape, target, inputs, .. } = self;
        if !rounds_to_nearest() {
            return Ok(Outcome::UnusualFloats);
        }
        let inputs = SmallVec::<[_; 32]>::from_iter(inputs.iter().map(|input| input as &dyn Host));
        let mut target = target.map(|target| target as &mut dyn HostMut);
        Call { context, setup, op, shape, targets: target.as_mut_slice(), inputs: &inputs }.execute()
    }

    pub fn run(self, instruction: impl Into<Instruction>) -> Result<Outcome> {
        let form = self.context.chain.form;
        self.run_in(form, instruction.into(), None)
    }

    /// `form` is that of the main operand. A held input may have been `compared` with its snapshot already.
    fn run_in(self, form: Form, instruction: Instruction, compared: Option<&Value>) -> Result<Outcome> {
        if instruction.op.switches_keys() && self.shape.limbs > MOST_KEY_DIGITS {
            return Ok(Outcome::UnsupportedSize);
        }
        match self.recorder(&instruction) {
            Some(recorder) => {
                let target = self.target.expect("a recorded call has a target");
                let recorder = recorder.having_compared(compared);
                recorder.record(self.operation, instruction, (self.shape, form), target, self.inputs)
            }
            None => self.run_now(instruction),
        }
    }

    /// `None` for a call that cannot wait, or that may have to be declined for another reason than its operands.
    #[inline]
    pub fn recorder(&self, instruction: &Instruction) -> Option<Recorder<'a>> {
        let op = instruction.op;
        let (chain, pointers, target) = (&self.context.chain, self.setup.policy.pointers, self.target.as_deref()?);
        // A program may zero a plaintext in a wiping pool at any time, and no pending value may then have its words.
        let is_wiped_plain = |array: &Array| array.is_wiped() && self.has_length_of_plaintext(array);
        // A held target that is about to move loses its pointers, and its old words are copied like any that lose their room.
        let is_bound = |array: &Array| {
            array.mirror().is_secret() || (array.mirror().is_held(pointers) && !record::may_be_copied(array))
        };
        let cannot_wait = instruction.holds_secret()
            || self.inputs.iter().any(|input| input.mirror().is_secret() || is_wiped_plain(input))
            || (is_bound(target) && op.target_moduli(self.shape, self.inputs.len()).is_some())
            || (target.is_wiped() && (self.shape.polys == 1 || instruction.has_plaintext_in_parameters()))
            || store::stays_held(target, op.result_shape(self.shape).words(chain.degree()), pointers)
            // All are asked, since that is how each learns that it has been used.
            || self.inputs.iter().filter(|input| input.mirror().is_held(pointers) && !record::takes_snapshot(*input)).count() > 0;
        let fits_backend = gpu::supports(chain, self.shape.limbs) || route::named_device(self.setup).is_none();
        (!cannot_wait && fits_backend && rounds_to_nearest())
            .then(|| Recorder::new((self.context, self.setup), (op, self.shape), target, self.inputs))?
    }

    fn has_length_of_plaintext(&self, array: &Array) -> bool {
        array.len() <= self.shape.limbs * self.context.chain.degree()
    }

    /// Marks the plaintexts that are CKKS decryptions, which they may be by way of their bytes or a copy of their words.
    pub fn recognise_decryptions(&self) {
        let target = self.target.as_deref().filter(|_| self.operation == Operation::ModDropPlain);
        if decryptions::has_any() {
            let plaintexts = self.inputs.iter().chain(target).filter(|array| self.has_length_of_plaintext(array));
            plaintexts.for_each(|plain| decryptions::recognise(plain));
        }
    }

    /// Any operation of the Evaluator.
    pub fn evaluate(self, details: &mut Details) -> Result<Outcome> {
        let lengths =
            (self.target.as_ref().map_or(0, |target| target.len()), self.inputs.first().map(|input| input.len()));
        match Op::of_evaluator(self.operation, &self.context.chain, self.shape, lengths, details) {
            Some(op @ Op::MultiplyPlain { .. }) => self.multiply_by_coefficients(op),
            Some(op @ Op::AddPlain { len, .. }) => self.add_coefficients(op, len),
            Some(op) => self.run_in(Form::of(details.is_ntt_form), op.into(), None),
            None => Ok(Outcome::InvalidInput),
        }
    }

    /// In place, a short BFV plaintext changes only a few words, where a recorded call would copy them all. So the target
    /// comes to the host if the CPU would compute it anyway, or if such calls follow each other.
    fn add_coefficients(self, op: Op, len: usize) -> Result<Outcome> {
        let (chain, target) = (&self.context.chain, self.target.as_deref().expect("a sum has a target"));
        let is_short = chain.scheme == Scheme::Bfv && len < chain.degree() / SHORT_PLAIN_RATIO;
        let is_repeated = || route::named_device(self.setup).is_none() && record::follows_added_plaintext(target);
        if is_short && (!route::may_use_device(self.setup) || is_repeated()) {
            store::access(target, false, false, self.setup.policy.pointers)?;
            return self.run_now(Instruction::from(op));
        }
        self.run(op)
    }

    /// Whether the plaintext is a monomial decides the result's bits, so the host has to look at its words.
    fn multiply_by_coefficients(self, general: Op) -> Result<Outcome> {
        let (plain, bounds, pointers) =
            (&self.inputs[0], self.context.bounds(Moduli::Plain), self.setup.policy.pointers);
        let monomial = |words: &[u64]| as_monomial(&self.context.chain, self.shape.limbs, words);
        if let Some(known) = store::known_non_monomial(plain, (bounds, pointers), |words| monomial(words).is_some()) {
            return self.run_in(Form::Coefficient, general.into(), known.compared.as_ref());
        }
        if !store::is_within_on_host(plain, bounds, pointers)? {
            return Ok(Outcome::UnreducedCoefficients);
        }
        match monomial(plain.words()) {
            Some((coefficient, exponent)) => {
                let product = Instruction { op: Op::MultiplyMonomial, data: Data::Monomial { coefficient, exponent } };
                let request = Self { inputs: &[], ..self };
                if plain.is_wiped() {
                    request.run_now(product)
                } else {
                    request.run_in(Form::Coefficient, product, None)
                }
            }
            None => self.run_in(Form::Coefficient, general.into(), None),
        }
    }
}
