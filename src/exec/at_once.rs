//! Runs a call that cannot be recorded: picks a backend, brings the operands to it, and stores the result.

use smallvec::SmallVec;

use super::cost::{Estimate, time_on_device};
use super::extensions::{self, Factors};
use super::keys::{CompactKey, HostEntry, key_on_device, key_on_host};
use super::placement::{LONG_WORK, outcome_on, surviving, with_room};
use super::processor::{OnCpu, OnDevice, Processor};
use super::switching::KeySwitches;
use super::work::Work;
use super::{route, spread};
use crate::backend::Shape;
use crate::backend::cpu::{self, Scratch};
use crate::backend::gpu::{self, Device, DeviceArray};
use crate::backend::switching::Switch;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::ir::Moduli;
use crate::runtime::{Setup, gate};
use crate::settings::Pointers;
use crate::stats::{Coherence, Outcome, STATS};
use crate::store::{self, Content, Host, HostMut, Value};
use crate::system::tenancy::slot_of_this_thread;
use crate::system::{memory, wiping};

/// Lists of operands stay on the stack up to this length.
const FEW: usize = 8;

/// A call whose metadata SEAL would accept. The inputs are distinct from the targets.
pub struct Call<'a, 't, W> {
    pub context: &'a Context,
    pub setup: &'a Setup,
    pub op: W,
    pub shape: Shape,
    pub targets: &'a mut [&'t mut dyn HostMut],
    pub inputs: &'a [&'a dyn Host],
}

impl<W: Work> Call<'_, '_, W> {
    /// A call that is declined has changed nothing, and neither has one that fails on a device.
    pub fn execute(mut self) -> Result<Outcome> {
        match memory::catching(|| self.where_allowed()) {
            // SEAL's pools may have the memory. If not, its code throws, and leaves the operands as it always does.
            Err(Error::OutOfHostMemory { .. }) if self.op.can_be_declined() => {
                cpu::free_spares();
                store::derived::drop_all(None);
                Ok(Outcome::OutOfHostMemory)
            }
            outcome => outcome,
        }
    }

    /// Secrets stay on the host unless the settings say otherwise. All else goes to the backend that they name.
    fn where_allowed(&mut self) -> Result<Outcome> {
        let chain = &self.context.chain;
        let on_device_alone = self.operands().map(|(array, _)| array.mirror().finish()).sum::<Result<_>>()?;
        let fits_kernels = gpu::supports(chain, self.shape.limbs);
        let reads_secret = self.op.holds_secret() || self.operands().any(|(array, _)| array.mirror().is_secret());
        // Encryption hides a secret operand. Any other result of one gives as much away as the operand does.
        let is_result_secret = reads_secret && !self.op.draws_noise();
        let is_rounded = self.context.checks_transparency
            && self.shape.polys > 1
            && (self.op.loses_shadow(chain) || self.operands().any(|(array, _)| array.mirror().is_rounded()));
        let has_key = self.op.secret_len() > 0;
        // A call that has drawn its noise can no longer be left to SEAL.
        let must_stay =
            (has_key && !self.setup.policy.secrets_on_device) || (!fits_kernels && (has_key || self.op.draws_noise()));
        let would_escape_wiping = wiping::is_on() && self.op.has_plaintext_in_parameters();
        let outcome = if reads_secret || must_stay || would_escape_wiping {
            self.on_cpu().map(Outcome::on_host)
        } else if fits_kernels {
            self.on_backend(on_device_alone)
        } else if route::named_device(self.setup).is_some() {
            Ok(Outcome::UnsupportedSize)
        } else {
            self.on_cpu()
        }?;
        if outcome.is_accelerated() {
            for mirror in self.targets.iter().map(|target| target.mirror()) {
                mirror.set_secret(is_result_secret);
                mirror.set_rounded(is_rounded);
                if self.op.draws_noise() {
                    mirror.note_encryption();
                }
            }
        }
        Ok(outcome)
    }

    fn on_backend(&mut self, on_device_alone: usize) -> Result<Outcome> {
        let setup = self.setup;
        let words_on = |device: &Device| {
            self.operands().filter(|(array, _)| array.mirror().is_on(device)).map(|(array, _)| array.len()).sum()
        };
        let station = route::choose(setup, slot_of_this_thread(), || self.estimate(on_device_alone));
        let placed = |station| {
            if setup.devices().len() > 1 { spread::for_call(setup.devices(), station, words_on) } else { station }
        };
        if let Some(device) = station.map(placed)
            && let Some(outcome) = surviving(setup, device, self.on_device_with_room(device))?
        {
            return Ok(outcome);
        }
        let pointers = setup.policy.pointers;
        if on_device_alone > 0 && self.operands().any(|(array, _)| array.mirror().is_held(pointers)) {
            // It is the held operand that has drawn the call, and the other operands, to the host.
            let (fetch, key) = (|(array, _)| store::access(array, false, false, pointers), self.compact_key());
            STATS.keeping_coherent(Coherence::Held, 8 * on_device_alone, || {
                self.operands_beside(&key).try_for_each(fetch)
            })?;
        }
        route::on_cpu(setup, || self.on_cpu())
    }

    fn result_len(&self) -> usize {
        self.op.result_shape(self.shape).words(self.context.chain.degree())
    }

    /// The arrays that the operation reads, its target first.
    fn operands(&self) -> impl Iterator<Item = (&dyn Host, Moduli)> {
        let target = self.targets.first().map(|target| &**target as &dyn Host).zip(self.target_moduli());
        let moduli = |index| self.op.input_moduli(&self.context.chain, self.shape, index);
        target.into_iter().chain(self.inputs.iter().enumerate().map(move |(index, &input)| (input, moduli(index))))
    }

    /// The inputs' values if they are a key with a compact entry, and else nothing. Its arrays can then stay as they are.
    fn compact_key(&self) -> Vec<Value> {
        let bounds = self.context.bounds(Moduli::Level(self.context.chain.primes.len()));
        let entries = self.inputs.iter().filter(|_| self.op.as_op().is_some_and(|op| op.switches_keys()));
        let values = entries.map(|entry| entry.mirror().stored_value(bounds)).collect::<Option<Vec<_>>>();
        values.filter(|values| values.iter().any(|value| value.compact().is_some())).unwrap_or_default()
    }

    /// The operands apart from the entries of such a `key`.
    fn operands_beside(&self, key: &[Value]) -> impl Iterator<Item = (&dyn Host, Moduli)> {
        self.operands().take(if key.is_empty() { usize::MAX } else { 1 })
    }

    fn target_moduli(&self) -> Option<Moduli> {
        self.op.target_moduli(self.shape, self.inputs.len())
    }

    /// Operands that stay on the device are uploaded once for many calls, so only recurring traffic counts against it.
    fn estimate(&self, on_device_alone: usize) -> Estimate {
        let (pointers, result_len) = (self.setup.policy.pointers, self.result_len());
        let held = self.operands().filter(|(array, _)| array.mirror().is_held(pointers)).map(|(array, _)| array.len());
        let written_back = self.targets.iter().filter(|target| store::stays_held(&***target, result_len, pointers));
        Estimate {
            moved_for_device: held.sum::<usize>() + written_back.count() * result_len + self.op.secret_len(),
            moved_for_cpu: on_device_alone,
            ..Estimate::of_step(self.op.cpu_cost(&self.context.chain, self.shape))
        }
    }

    fn on_cpu(&mut self) -> Result<Outcome> {
        let (context, policy, shape) = (self.context, self.setup.policy, self.shape);
        // Checking an operand takes as long as a sum, and one whose pointer the program holds would need it every time.
        let (takes_any_words, mut is_checked) = (self.op.takes_any_words(self.inputs.len()), true);
        let key = self.compact_key();
        for (array, moduli) in self.operands_beside(&key) {
            if takes_any_words && (array.mirror().is_held(policy.pointers) || !array.mirror().is_tracked()) {
                store::access(array, false, false, policy.pointers)?;
                is_checked = false;
            } else if !store::is_within_on_host(array, context.bounds(moduli), policy.pointers)? {
                return Ok(Outcome::UnreducedCoefficients);
            }
        }
        let _computing = (self.op.cpu_cost(&context.chain, shape) >= LONG_WORK).then(|| {
            gate::defer_signals();
            route::Computing::new()
        });
        let processor = OnCpu { context, backend: &context.cpu(policy) };
        let entries = key_on_host(&processor, key.iter().map(|entry| &**entry))?;
        let inputs: SmallVec<[_; FEW]> = if key.is_empty() {
            self.inputs.iter().map(|input| input.words()).collect()
        } else {
            entries.iter().map(HostEntry::words).collect()
        };
        let bounds = context.bounds(Moduli::Level(self.op.result_shape(shape).limbs));
        let result = (self.result_len(), is_checked.then_some(bounds));
        let (reads_target, allocates) = (self.target_moduli().is_some(), self.op.allocates());
        let key_switch = self.key_switch(&processor, &key);
        let factors = self.factors();
        let mut run = |targets: &mut [&mut [u64]]| {
            let Some(factors) = &factors else {
                return compute(&mut self.op, &processor, shape, key_switch.as_ref(), targets, &inputs);
            };
            factors.multiply(&processor, shape, [None, inputs.first().copied()], targets[0]);
            Ok(())
        };
        let mut write = |target: &mut dyn HostMut| {
            store::write_on_host(target, result, reads_target, policy.pointers, |words| run(&mut [words]))
        };
        match self.targets {
            [target] if allocates && memory::is_limited() => undoing_failure(*target, policy.pointers, write)?,
            [target] => memory::catching(|| write(*target)).map_err(|error| match error {
                Error::OutOfHostMemory { bytes } => Error::OutOfHostMemoryMidway { bytes },
                other => other,
            })?,
            // A step needs all its targets at once, so each is sized and given its bounds before any is written.
            _ => {
                for target in self.targets.iter_mut() {
                    store::write_on_host(*target, result, false, policy.pointers, |_| Ok(()))?;
                }
                run(&mut Vec::from_iter(self.targets.iter_mut().map(|target| target.words_mut())))?;
            }
        }
        Ok(Outcome::Cpu)
    }

    /// The factors of a BFV product that could use extensions.
    fn factors(&self) -> Option<Factors> {
        let holder = |array: &dyn Host| array.mirror().holder(self.setup.policy.pointers, Content::extension);
        extensions::serve(self.op.as_op()?, self.shape, self.context.chain.degree())
            .then(|| Factors([holder(self.targets[0]), self.inputs.first().copied().and_then(holder)]))
    }

    /// For a key switch, its Galois element and what the choice of its method needs.
    fn key_switch(&self, processor: &impl Processor, key: &[Value]) -> Option<(Option<u32>, KeySwitches)> {
        let element = self.op.as_op()?.as_key_switch()?;
        let holder = |array: &dyn Host| {
            array.mirror().holder(self.setup.policy.pointers, |content| content.derived(processor.place().device()))
        };
        let holders = || self.inputs.iter().map(|&entry| holder(entry)).collect::<Option<_>>().unwrap_or_default();
        let entries = || (holders(), CompactKey::of(key.iter().map(|entry| &**entry)));
        let source = element.and_then(|_| holder(self.targets[0]));
        let switches = KeySwitches::new(processor, self.shape.limbs, 1, source, entries);
        switches.note();
        Some((element, switches))
    }

    /// `None` if the device has no room.
    fn on_device_with_room(&mut self, device: &'static Device) -> Result<Option<Outcome>> {
        let key = self.compact_key();
        let least_words = self.operands_beside(&key).map(|(array, _)| array.len()).sum::<usize>()
            + self.targets.len().max(1) * self.result_len();
        if 8 * least_words > device.memory_cap() {
            return Ok(None);
        }
        // The operands that are on the device are kept across attempts, so that eviction cannot take them.
        let mut operands = SmallVec::new();
        with_room(self.context, device, || self.on_device(device, &key, &mut operands))
    }

    fn on_device(
        &mut self,
        device: &'static Device,
        key: &[Value],
        operands: &mut SmallVec<[DeviceArray; FEW]>,
    ) -> Result<Outcome> {
        let (context, policy, shape) = (self.context, self.setup.policy, self.shape);
        gate::defer_signals();
        let tables = context.tables(device, policy);
        for (array, moduli) in self.operands_beside(key).skip(operands.len()) {
            match store::on_device(array, context.bounds(moduli), device, policy.pointers)? {
                Some(resident) => operands.push(resident),
                None => return Ok(Outcome::UnreducedCoefficients),
            }
        }
        if !key.is_empty() && operands.len() == 1 {
            operands.extend(key_on_device(&tables, key.iter().map(|entry| &**entry))?);
        }
        let (target, inputs) = operands.split_at(operands.len() - self.inputs.len());
        let inputs: SmallVec<[_; FEW]> = inputs.iter().collect();
        let mut results =
            SmallVec::<[_; 1]>::from_elem(target.first().cloned().unwrap_or_default(), self.targets.len());

        let processor = OnDevice::new(context, &tables, false);
        let (key_switch, mut targets) = (self.key_switch(&processor, key), SmallVec::<[_; 1]>::from_iter(&mut results));
        compute(&mut self.op, &processor, shape, key_switch.as_ref(), &mut targets, &inputs)?;
        drop(targets);
        device.load().add(1, time_on_device(Some(device), self.op.cpu_cost(&context.chain, shape), 1));
        let bounds = context.bounds(Moduli::Level(self.op.result_shape(shape).limbs));
        for (target, result) in self.targets.iter_mut().zip(results) {
            store::store_result(*target, result, bounds, policy.pointers)?;
        }
        Ok(outcome_on(Some(device)))
    }
}

fn compute<P: Processor>(
    op: &mut impl Work,
    processor: &P,
    shape: Shape,
    key_switch: Option<&(Option<u32>, KeySwitches)>,
    targets: &mut [&mut P::Words],
    inputs: &[&P::Words],
) -> Result<()> {
    let Some((element, switches)) = key_switch else {
        return processor
            .compute(targets, |backend, targets| op.run(backend, processor.context(), shape, targets, inputs));
    };
    let switch = Switch { limbs: shape.limbs, elements: element.as_slice(), key: inputs, rescales: false };
    // The target is the source already.
    switches.run(processor, switch, |_, _, _| Ok(()), targets[0])
}

/// Lets `write` work in place on `target`, and puts the old words back if it fails halfway for want of memory.
pub fn undoing_failure(
    target: &mut dyn HostMut,
    pointers: Pointers,
    write: impl FnOnce(&mut dyn HostMut) -> Result<()>,
) -> Result<()> {
    store::access(target, false, false, pointers)?;
    memory::expect_headroom();
    let mut old = Scratch::take(target.len());
    old.copy_from_slice(target.words());
    memory::catching(|| write(target)).or_else(|error| {
        store::write_on_host(target, (old.len(), None), false, pointers, |words| {
            words.copy_from_slice(&old);
            Ok(())
        })?;
        Err(error)
    })
}
