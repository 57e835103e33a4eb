//! Key generation. A public key is one symmetric encryption of zero, and a switching key one for each of its entries.

use zeroize::Zeroizing;

use super::encrypt::Draw;
use crate::backend::Shape;
use crate::backend::client::{Encryption, KeyEntry, SwitchedKey, SymmetricForm};
use crate::context::Context;
use crate::error::Result;
use crate::exec::{Call, Secrets, Work};
use crate::ir::Moduli;
use crate::math::chain::Chain;
use crate::runtime::{DeviceState, Setup};
use crate::stats::Outcome;
use crate::store::HostMut;
use crate::system::memory;

/// Entries are made in batches of about this size. That fills any machine, and bounds what must fit on a device at once.
const BATCH_BYTES: usize = 1 << 30;

/// One encryption of zero over the whole chain.
pub struct Entry<'a> {
    pub draw: Draw<'a>,
    /// For an entry of a switching key, its number and what the key switches from.
    pub switches: Option<(usize, SwitchedKey)>,
}

/// A batch of entries, each with a target of its own.
struct Entries<'a> {
    entries: &'a [Entry<'a>],
    secret: &'a [u64],
}

/// The secret key and then `old_key`, reduced, as [`SwitchedKey::Given`] wants them.
fn joined(chain: &Chain, secret: &[u64], old_key: &[u64]) -> Zeroizing<Vec<u64>> {
    let mut words = Zeroizing::new(memory::zeroed(2 * secret.len()));
    let (first, second) = words.split_at_mut(secret.len());
    first.copy_from_slice(secret);
    for (limb, (to, from)) in second.chunks_mut(chain.degree()).zip(old_key.chunks(chain.degree())).enumerate() {
        to.iter_mut().zip(from).for_each(|(to, &from)| *to = chain.modulus(limb).reduce(from));
    }
    words
}

/// Writes each entry to its target, which is a new array. The outcome is that of the last batch.
///
/// `old_key` is empty unless an entry switches from [`SwitchedKey::Given`]. It needs no limb for the special prime.
pub fn make_keys(
    (context, setup): (&Context, &Setup),
    (secret, old_key): (&[u64], &[u64]),
    entries: &[Entry],
    targets: &mut [impl HostMut],
) -> Result<Outcome> {
    let shape = Shape { polys: 2, limbs: context.chain.primes.len() };
    let both = (!old_key.is_empty()).then(|| joined(&context.chain, secret, old_key));
    let secret = both.as_deref().map_or(secret, Vec::as_slice);
    let bytes = match setup.device {
        DeviceState::Ready(devices) if setup.policy.secrets_on_device => BATCH_BYTES.min(devices[0].room() / 4),
        _ => BATCH_BYTES,
    };
    let (batch, mut outcome) = ((bytes / (8 * shape.words(context.chain.degree()))).max(1), Outcome::Host);
    for (entries, targets) in entries.chunks(batch).zip(targets.chunks_mut(batch)) {
        let targets = &mut Vec::from_iter(targets.iter_mut().map(|target| target as &mut dyn HostMut))[..];
        outcome = Call { context, setup, op: Entries { entries, secret }, shape, targets, inputs: &[] }.execute()?;
        // An entry that the host has can go up without the half that its seed gives.
        if matches!(outcome, Outcome::Host | Outcome::Cpu) {
            entries.iter().zip(targets).for_each(|(entry, target)| target.mirror().note_seed(&entry.draw.public_seed));
        }
    }
    Ok(outcome)
}

impl Work for Entries<'_> {
    fn target_moduli(&self, _shape: Shape, _inputs: usize) -> Option<Moduli> {
        None
    }

    fn input_moduli(&self, _chain: &Chain, shape: Shape, _input: usize) -> Moduli {
        Moduli::Level(shape.limbs)
    }

    fn result_shape(&self, shape: Shape) -> Shape {
        shape
    }

    fn cpu_cost(&self, chain: &Chain, shape: Shape) -> u64 {
        (self.entries.len() * shape.words(chain.degree()) * chain.log_degree as usize / 4) as u64
    }

    fn secret_len(&self) -> usize {
        self.secret.len()
    }

    fn draws_noise(&self) -> bool {
        true
    }

    fn can_be_declined(&self) -> bool {
        false
    }

    fn run<B: Secrets>(
        &mut self,
        backend: &B,
        _context: &Context,
        shape: Shape,
        targets: &mut [&mut B::Words],
        _inputs: &[&B::Words],
    ) -> Result<()> {
        let mut encryptions =
            Vec::from_iter(self.entries.iter().zip(targets).map(|(Entry { draw, switches }, target)| {
                let entry = switches.map(|(limb, from)| KeyEntry { limb, from });
                Encryption { seed: &draw.public_seed, noise: draw.noise(), entry, target: &mut **target }
            }));
        backend.with_secret(self.secret, |secret| {
            backend.encrypt_symmetric(shape.limbs, secret, SymmetricForm::Ntt, &mut encryptions)
        })
    }
}
