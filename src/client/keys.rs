//! Key generation. A public key is one symmetric encryption of zero, and a switching key one for each of its entries.

use super::encrypt::Draw;
use crate::backend::Shape;
use crate::backend::client::{Encryption, KeyEntry, SwitchedKey, SymmetricForm};
use crate::backend::gpu::{self, Device, DeviceArray, Session};
use crate::context::Context;
use crate::error::Result;
use crate::exec::Secrets;
use crate::exec::route::{self, Estimate};
use crate::exec::{outcome_on, surviving, with_room};
use crate::ir::Moduli;
use crate::runtime::{Setup, gate};
use crate::stats::Outcome;
use crate::store::{self, HostMut};

/// Entries are made in batches of about this size. That fills any machine, and bounds what must fit on a device at once.
const BATCH_BYTES: usize = 1 << 30;

/// One encryption of zero over the whole chain.
pub struct Entry<'a> {
    pub draw: Draw<'a>,
    /// For an entry of a switching key, its number and what the key switches from.
    pub switches: Option<(usize, SwitchedKey)>,
}

pub struct KeyRequest<'a> {
    pub context: &'a Context,
    pub setup: &'a Setup,
    pub secret: &'a [u64],
}

impl KeyRequest<'_> {
    /// Writes each entry to its target, which is a new array. The outcome is that of the last batch.
    pub fn make(&self, entries: &[Entry], targets: &mut [impl HostMut]) -> Result<Outcome> {
        gate::defer_signals();
        let (device, mut outcome) = (self.device(entries.len()), Outcome::Host);
        let bytes = device.map_or(BATCH_BYTES, |device| BATCH_BYTES.min(device.room() / 4));
        let batch = (bytes / (8 * self.entry_len())).max(1);
        for (entries, targets) in entries.chunks(batch).zip(targets.chunks_mut(batch)) {
            let ran = match device.filter(|device| device.is_usable()) {
                Some(device) => surviving(self.setup, device, self.on_device(device, entries, targets))?,
                None => None,
            };
            outcome = ran.map_or_else(|| self.on_cpu(entries, targets), Ok)?;
        }
        Ok(outcome)
    }

    fn limbs(&self) -> usize {
        self.context.chain.primes.len()
    }

    fn entry_len(&self) -> usize {
        Shape { polys: 2, limbs: self.limbs() }.words(self.context.chain.degree())
    }

    fn device(&self, entries: usize) -> Option<&'static Device> {
        let chain = &self.context.chain;
        let cost = (entries * self.entry_len() * chain.log_degree as usize / 4) as u64;
        let estimate = || Estimate { moved_for_device: self.secret.len(), ..Estimate::of_step(cost) };
        let is_allowed = self.setup.policy.secrets_on_device && gpu::supports(chain, self.limbs());
        is_allowed.then(|| route::choose(self.setup, estimate)).flatten()
    }

    fn compute<'t, B: Secrets<Words: 't>>(
        &self,
        backend: &B,
        entries: &[Entry],
        targets: impl Iterator<Item = &'t mut B::Words>,
    ) -> Result<()> {
        let mut encryptions = Vec::from_iter(entries.iter().zip(targets).map(|(Entry { draw, switches }, target)| {
            let entry = switches.map(|(limb, from)| KeyEntry { limb, from });
            Encryption { seed: &draw.public_seed, noise: draw.noise(), entry, target }
        }));
        backend.with_secret(self.secret, |secret| {
            backend.encrypt_symmetric(self.limbs(), secret, SymmetricForm::Ntt, &mut encryptions)
        })
    }

    fn on_cpu(&self, entries: &[Entry], targets: &mut [impl HostMut]) -> Result<Outcome> {
        let (policy, bounds) = (self.setup.policy, self.context.bounds(Moduli::Level(self.limbs())));
        // The step needs all the arrays at once, so each is sized and given its bounds before any is written.
        for target in targets.iter_mut() {
            store::write_on_host(target, (self.entry_len(), Some(bounds)), false, policy.pointers, |_| Ok(()))?;
        }
        self.compute(&*self.context.cpu(policy), entries, targets.iter_mut().map(HostMut::words_mut))?;
        entries.iter().zip(targets).for_each(|(entry, target)| target.mirror().note_seed(&entry.draw.public_seed));
        Ok(Outcome::Host)
    }

    /// `None` if the device has no room.
    fn on_device(
        &self,
        device: &'static Device,
        entries: &[Entry],
        targets: &mut [impl HostMut],
    ) -> Result<Option<Outcome>> {
        let (context, policy) = (self.context, self.setup.policy);
        let results = with_room(context, device, || {
            let (tables, mut results) = (context.tables(device, policy), vec![DeviceArray::default(); entries.len()]);
            let session = Session::new(&tables)?;
            self.compute(&session, entries, results.iter_mut())?;
            session.finish(&mut results).map(|_| results)
        })?;
        let Some(results) = results else { return Ok(None) };
        for (target, result) in targets.iter_mut().zip(results) {
            store::store_result(target, result, context.bounds(Moduli::Level(self.limbs())), policy.pointers)?;
        }
        Ok(Some(outcome_on(Some(device))))
    }
}
