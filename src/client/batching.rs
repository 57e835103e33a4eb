//! SEAL's `BatchEncoder`. It is one small transform on values that the host has or wants, so it mostly stays on the host.

use crate::backend::cpu::{BatchLayout, BatchSlots, BatchValues};
use crate::backend::{Backend, Shape};
use crate::error::Result;
use crate::exec::route;
use crate::ir::{Instruction, Moduli, Op};
use crate::math::chain::Form;
use crate::record;
use crate::request::Request;
use crate::stats::Outcome;
use crate::store::{self, HostMut};

const SHAPE: Shape = Shape { polys: 1, limbs: 1 };

impl<Array: HostMut> Request<'_, Array> {
    pub fn encode_batch(self, layout: BatchLayout, values: BatchValues) -> Result<Outcome> {
        let request = Self { shape: SHAPE, ..self };
        let (context, policy) = (request.context, request.setup.policy);
        let (cpu, chain) = (context.cpu(policy), &context.chain);
        // Releases before 4.4 let such values through, with a result that only their own code gives.
        if !cpu.batch_is_in_range(values) {
            return Ok(Outcome::InvalidInput);
        }
        let interpolation = Instruction::from(Op::Interpolate { root: layout.root });
        // A device gathers a batch as residues of the first prime.
        let is_for_device = route::expected_device(request.setup).is_some()
            && chain.plain().value() < chain.modulus(0).value()
            && record::is_preparing_table();
        let recorder = is_for_device.then(|| request.recorder(&interpolation)).flatten();

        let target = request.target.expect("an encoding has a target");
        let result = (chain.degree(), Some(context.bounds(Moduli::Plain)));
        let interpolate = |words: &mut [u64]| cpu.interpolate(1, layout.root, words);
        store::write_on_host(target, result, false, policy.pointers, |words| {
            cpu.place_batch(layout, values, words);
            if recorder.is_some() { Ok(()) } else { route::on_cpu(request.setup, || interpolate(words)) }
        })?;
        target.mirror().set_secret(false);
        let Some(recorder) = recorder else { return Ok(Outcome::Host) };
        // The target must not be left half encoded. Whatever has failed does so again for the next call.
        recorder.record(request.operation, interpolation, (SHAPE, Form::Ntt), target, request.inputs).or_else(|_| {
            store::write_on_host(target, result, true, policy.pointers, interpolate).map(|()| Outcome::Host)
        })
    }

    /// The input is the plaintext, whose words the hook has checked.
    pub fn decode_batch(self, layout: BatchLayout, slots: BatchSlots) -> Result<Outcome> {
        store::access(&self.inputs[0], false, false, self.setup.policy.pointers)?;
        self.context.cpu(self.setup.policy).decode_batch(layout, self.inputs[0].words(), slots);
        Ok(Outcome::Host)
    }
}
