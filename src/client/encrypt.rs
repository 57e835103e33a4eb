//! Encryption, from randomness that the hook has taken from the program's generators.

use zeroize::Zeroizing;

use super::client_op::ClientOp;
use super::keys::may_be_compact;
use crate::backend::client::{BINOMIAL_BYTES, Client, Expansion, Noise, Seed};
use crate::error::Result;
use crate::ir::Moduli;
use crate::math::chain::Form;
use crate::request::Request;
use crate::stats::{Outcome, STATS, Shortcut};
use crate::store::{self, Compact, HostMut};
use crate::system::memory;

/// A symmetric encryption takes its public seed from the start of its generator's stream, and its noise after that.
const SEED_BYTES: u64 = 64;
/// Fewer words are expanded in about the time that putting it off takes.
const LEAST_UNEXPANDED_WORDS: usize = 4096;

/// What one of the program's generators gave for one encryption.
pub enum Randomness<'a> {
    /// The generator is one of SEAL's two, unused and the call's alone, so its seed says everything.
    Stream(Seed),
    /// The small values that its samplers drew: a ternary polynomial if there is one, and then the errors.
    Drawn(&'a [i8]),
}

/// The randomness of one symmetric encryption.
pub struct Draw<'a> {
    pub public_seed: Seed,
    pub noise: Randomness<'a>,
}

impl Draw<'_> {
    pub(super) fn noise(&self) -> Noise<'_> {
        match &self.noise {
            Randomness::Stream(seed) => Noise::Binomial { seed, offset: SEED_BYTES },
            Randomness::Drawn(values) => Noise::Drawn(values),
        }
    }
}

impl<Array: HostMut> Request<'_, Array> {
    /// The inputs are the public key and then, unless zero is encrypted, the plaintext.
    pub fn encrypt(self, randomness: &Randomness) -> Result<Outcome> {
        let (degree, len) = (self.context.chain.degree(), self.inputs.get(1).map(|plain| plain.len()));
        match randomness {
            Randomness::Stream(seed) => {
                let mut ternary = Zeroizing::new(vec![0u64; degree.div_ceil(8)]);
                let ternary = &mut bytemuck::cast_slice_mut(&mut ternary)[..degree];
                let start = self.context.cpu(self.setup.policy).sampler().ternary(seed, 0, ternary);
                let error =
                    |index: usize| Noise::Binomial { seed, offset: (start + index * BINOMIAL_BYTES * degree) as u64 };
                self.run_now(ClientOp::Encrypt { len, ternary, errors: [0, 1].map(error) })
            }
            Randomness::Drawn(values) => {
                let [ternary, first, second] = [0, 1, 2].map(|index| &values[index * degree..][..degree]);
                self.run_now(ClientOp::Encrypt { len, ternary, errors: [first, second].map(Noise::Drawn) })
            }
        }
    }

    /// The input is the plaintext, unless zero is encrypted. If `is_seeded`, the hook will save the public seed in
    /// place of the second polynomial.
    pub fn encrypt_symmetric(self, secret: &[u64], draw: &Draw, is_seeded: bool) -> Result<Outcome> {
        let len = self.inputs.first().map(|plain| plain.len());
        self.run_now(ClientOp::EncryptSymmetric { len, secret, draw, is_seeded })
    }

    /// Sees to the second polynomial of a ciphertext in `form` that is being loaded.
    ///
    /// In NTT form it is left to whoever needs it first, which may be a device or nobody. In coefficient form, the
    /// transparency check would need it at once.
    pub fn expand_seed(self, seed: &Seed, form: Form) -> Result<Outcome> {
        let (policy, target) = (self.setup.policy, self.target.expect("a ciphertext is being loaded"));
        let cpu = self.context.cpu(policy);
        store::access(target, true, false, policy.pointers)?;
        let (len, bounds) = (target.len(), self.context.bounds(Moduli::Level(self.shape.limbs)));
        let is_key = form == Form::Ntt && self.shape.limbs == self.context.chain.primes.len();
        if is_key && may_be_compact(self.context, self.setup, target) {
            let mut packed = Compact::allocate(&self.context.chain)?;
            if cpu.pack(&target.words()[..len / 2], &mut packed) {
                STATS.count_shortcut(Shortcut::CompactEntry, 1);
                return store::store_compact(target, bounds, Compact::new(packed, seed, cpu), true)
                    .map(|()| Outcome::Host);
            }
        }
        // Checking the first polynomial now spares a later check of both.
        let bounds = bounds.hold_all(&target.words()[..len / 2]).then_some(bounds);
        let can_wait = form == Form::Ntt
            && len >= LEAST_UNEXPANDED_WORDS
            && !(target.is_wiped() || target.mirror().is_held(policy.pointers) || memory::was_tight());
        if let Some(bounds) = bounds.filter(|_| can_wait) {
            let leading_word = cpu.leading_uniform_word(seed, self.shape.limbs);
            STATS.count_shortcut(Shortcut::UnexpandedLoad, 1);
            return store::leave_unexpanded(target, bounds, leading_word, (seed, cpu)).map(|()| Outcome::Host);
        }
        let expand = |target: &mut [u64]| cpu.expand(self.shape.limbs, &mut [Expansion { seed, target, poly: 1 }]);
        store::write_on_host(target, (len, bounds), true, policy.pointers, expand)?;
        target.mirror().note_seed(seed);
        Ok(Outcome::Host)
    }
}
