//! Key generation. A public key is one symmetric encryption of zero, and a switching key one for each of its entries.

use std::sync::Arc;

use zeroize::Zeroizing;

use super::encrypt::Draw;
use crate::backend::Shape;
use crate::backend::client::{Encryption, KeyEntry, SwitchedKey, SymmetricForm};
use crate::backend::packed::LEAST_PACKED_DEGREE;
use crate::context::Context;
use crate::error::Result;
use crate::exec::{Call, Secrets, Work};
use crate::ir::Moduli;
use crate::math::chain::Chain;
use crate::runtime::{DeviceState, Setup, gate};
use crate::settings::BackendChoice;
use crate::stats::{Outcome, STATS, Shortcut};
use crate::store::{self, Compact, Host, HostMut};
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
/// With `saves_seed`, the hook goes on to write to each target.
pub fn make_keys(
    (context, setup): (&Context, &Setup),
    (secret, old_key): (&[u64], &[u64]),
    entries: &[Entry],
    targets: &mut [impl HostMut],
    saves_seed: bool,
) -> Result<Outcome> {
    let shape = Shape { polys: 2, limbs: context.chain.primes.len() };
    let both = (!old_key.is_empty()).then(|| joined(&context.chain, secret, old_key));
    let secret = both.as_deref().map_or(secret, Vec::as_slice);
    let is_made_on_host = !setup.policy.secrets_on_device || setup.policy.backend == BackendChoice::Cpu;
    let is_switching_key = entries.first().is_some_and(|entry| entry.switches.is_some());
    if is_made_on_host && is_switching_key && !saves_seed && may_be_compact(context, setup, &targets[0]) {
        return make_compact((context, setup), secret, entries, targets).map(|()| Outcome::Host);
    }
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

/// Whether an entry of a key may wait packed. Its array keeps its address space, so under a limit on that it may not.
pub(super) fn may_be_compact(context: &Context, setup: &Setup, target: &impl Host) -> bool {
    context.chain.degree() >= LEAST_PACKED_DEGREE
        && context.chain.special() > 0
        && !(target.is_wiped() || target.mirror().is_held(setup.policy.pointers) || memory::is_limited())
}

fn make_compact(
    (context, setup): (&Context, &Setup),
    secret: &[u64],
    entries: &[Entry],
    targets: &mut [impl HostMut],
) -> Result<()> {
    gate::defer_signals();
    let (cpu, bounds) = (context.cpu(setup.policy), context.bounds(Moduli::Level(context.chain.primes.len())));
    let mut packed = entries.iter().map(|_| Compact::allocate(&context.chain)).collect::<Result<Vec<_>>>()?;
    cpu.encrypt_packed(secret, &mut encryptions(entries, packed.iter_mut().map(|words| &mut words[..])));
    for ((entry, packed), target) in entries.iter().zip(packed).zip(targets) {
        store::store_compact(target, bounds, Compact::new(packed, &entry.draw.public_seed, Arc::clone(&cpu)), false)?;
    }
    STATS.count_shortcut(Shortcut::CompactEntry, entries.len());
    Ok(())
}

fn encryptions<'a, Words: ?Sized>(
    entries: &'a [Entry],
    targets: impl Iterator<Item = &'a mut Words>,
) -> Vec<Encryption<'a, Words>> {
    Vec::from_iter(entries.iter().zip(targets).map(|(Entry { draw, switches }, target)| {
        let entry = switches.map(|(limb, from)| KeyEntry { limb, from });
        Encryption { seed: &draw.public_seed, noise: draw.noise(), entry, target }
    }))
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
        let mut encryptions = encryptions(self.entries, targets.iter_mut().map(|target| &mut **target));
        backend.with_secret(self.secret, |secret| {
            backend.encrypt_symmetric(shape.limbs, secret, SymmetricForm::Ntt, &mut encryptions)
        })
    }
}
