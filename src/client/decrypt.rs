//! Decryption and the noise budget.

use super::client_op::ClientOp;
use crate::backend::client::Decoding;
use crate::error::{Error, Result};
use crate::ir::Moduli;
use crate::math::chain::Scheme;
use crate::request::Request;
use crate::stats::Outcome;
use crate::store::{self, HostMut};

impl<Array: HostMut> Request<'_, Array> {
    /// The input is the ciphertext, whose words the hook has checked. `gamma` is BFV's and `correction` BGV's.
    ///
    /// A BFV or BGV plaintext gets all N coefficients, from which the hook drops the leading zeros.
    pub fn decrypt(mut self, secret: &[u64], gamma: u64, correction: u64) -> Result<Outcome> {
        self.refuse_a_transparent_past()?;
        let (context, chain) = (self.context, &self.context.chain);
        let (decoding, moduli, limbs) = match chain.scheme {
            Scheme::Bfv => (Some(Decoding::Scale { gamma }), Moduli::Plain, 1),
            Scheme::Bgv => match chain.plain().inverse(correction) {
                Some(factor) => (Some(Decoding::Reduce { factor }), Moduli::Plain, 1),
                None => return Ok(Outcome::InvalidInput),
            },
            Scheme::Ckks => (None, Moduli::Level(self.shape.limbs), self.shape.limbs),
        };
        let (target, pointers) = (self.target.take().expect("a decryption has a target"), self.setup.policy.pointers);
        let mut outcome = Outcome::Host;
        // Wherever it is computed, the result goes straight to the program's own array.
        store::write_on_host(
            target,
            (limbs * chain.degree(), Some(context.bounds(moduli))),
            false,
            pointers,
            |plain| self.run_now(ClientOp::Decrypt { secret, decoding, plain }).map(|ran| outcome = ran),
        )?;
        // A CKKS decryption keeps its noise, so together with its ciphertext it gives the secret key.
        target.mirror().set_secret(decoding.is_none());
        Ok(outcome)
    }

    fn refuse_a_transparent_past(&self) -> Result<()> {
        self.inputs[0].mirror().finish()?;
        if store::take_owed_exception() { Err(Error::Transparent) } else { Ok(()) }
    }

    /// Sets `bits` to the size of the noise in the input.
    pub fn measure_noise(self, secret: &[u64], bits: &mut u32) -> Result<Outcome> {
        self.run_now(ClientOp::MeasureNoise { secret, bits })
    }
}
