//! SEAL's `BatchEncoder`. It is one small transform on values that the host has or wants, so it stays on the host.

use crate::backend::cpu::{BatchLayout, BatchSlots, BatchValues};
use crate::error::Result;
use crate::ir::Moduli;
use crate::request::Request;
use crate::stats::Outcome;
use crate::store::{self, HostMut};

impl<Array: HostMut> Request<'_, Array> {
    pub fn encode_batch(self, layout: BatchLayout, values: BatchValues) -> Result<Outcome> {
        let (context, policy) = (self.context, self.setup.policy);
        let (cpu, target) = (context.cpu(policy), self.target.expect("an encoding has a target"));
        // Releases before 4.4 let such values through, with a result that only their own code gives.
        if !cpu.batch_is_in_range(values) {
            return Ok(Outcome::InvalidInput);
        }
        let result = (context.chain.degree(), Some(context.bounds(Moduli::Plain)));
        store::write_on_host(target, result, false, policy.pointers, |words| {
            cpu.encode_batch(layout, values, words);
            Ok(())
        })?;
        target.mirror().set_secret(false);
        Ok(Outcome::Host)
    }

    /// The input is the plaintext, whose words the hook has checked.
    pub fn decode_batch(self, layout: BatchLayout, slots: BatchSlots) -> Result<Outcome> {
        store::access(&self.inputs[0], false, false, self.setup.policy.pointers)?;
        self.context.cpu(self.setup.policy).decode_batch(layout, self.inputs[0].words(), slots);
        Ok(Outcome::Host)
    }
}
