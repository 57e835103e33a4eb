//! Runs an operation: picks a backend, brings the operands to it, and stores the result.

use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::context::{Context, Moduli};
use super::op::Op;
use super::route::{self, Traffic};
use crate::backend::cpu::{self, Scratch};
use crate::backend::gpu::{self, Device, DeviceArray, Session};
use crate::backend::{MOST_KEY_DIGITS, Shape};
use crate::error::{Error, Result};
use crate::math::rounds_to_nearest;
use crate::residency::{self, Host, HostMut};
use crate::runtime::{self, DeviceState, Setup, gate};
use crate::settings::{BackendChoice, Pointers};
use crate::stats::{Outcome, STATS};
use crate::system::memory;

/// Lists of operands stay on the stack up to this length.
const FEW: usize = 8;
/// A call that does not have to wait for its result is finished within this time.
const NO_WAIT: Duration = Duration::from_micros(1);

/// From this cost on, in nanoseconds, a call on the CPU can afford to hold the program's signals back.
const LONG_CALL: u64 = 50_000;

/// A call whose metadata SEAL would accept. The inputs are distinct from the target.
pub struct Call<'a, 'op> {
    pub context: &'a Context,
    pub setup: Setup,
    pub op: Op<'op>,
    pub shape: Shape,
    pub target: Option<&'a mut dyn HostMut>,
    pub inputs: &'a [&'a dyn Host],
}

impl Call<'_, '_> {
    /// A call that is declined has changed nothing, and neither has one that fails on a device.
    pub fn execute(mut self) -> Result<Outcome> {
        match memory::catching(|| self.where_allowed()) {
            // SEAL's pools may have the memory. If not, its code throws, and leaves the operands as it always does.
            // But an encryption has used the program's generator by now, and a decryption has resized its target.
            Err(Error::OutOfHostMemory { .. }) if !self.op.draws_noise() && !matches!(self.op, Op::Decrypt { .. }) => {
                cpu::free_spares();
                Ok(Outcome::OutOfHostMemory)
            }
            outcome => outcome,
        }
    }

    /// Secrets stay on the host unless the settings say otherwise. All else goes to the backend that they name.
    fn where_allowed(&mut self) -> Result<Outcome> {
        let chain = &self.context.chain;
        if matches!(self.op, Op::Relinearize | Op::ApplyGalois { .. }) && self.shape.limbs > MOST_KEY_DIGITS {
            return Ok(Outcome::UnsupportedSize);
        }
        if !rounds_to_nearest() {
            return Ok(Outcome::UnusualFloats);
        }
        let fits_kernels = gpu::supports(chain, self.shape.limbs);
        let reads_secret = self.operands().any(|(array, _)| array.mirror().is_secret());
        // Encryption hides a secret operand. Any other result of one gives as much away as the operand does.
        let is_result_secret = reads_secret && !self.op.draws_noise();
        let has_key = self.op.secret_len() > 0;
        // A call that has drawn its noise can no longer be left to SEAL.
        let must_stay =
            (has_key && !self.setup.policy.secrets_on_device) || (!fits_kernels && (has_key || self.op.draws_noise()));
        let outcome = if reads_secret || must_stay {
            self.on_cpu().map(Outcome::on_host)
        } else {
            self.on_backend(fits_kernels)
        }?;
        if let Some(target) = self.target.as_deref().filter(|_| outcome.is_accelerated()) {
            target.mirror().set_secret(is_result_secret);
        }
        Ok(outcome)
    }

    fn on_backend(&mut self, fits_kernels: bool) -> Result<Outcome> {
        self.setup.device = runtime::retry_gpu(self.setup.device);
        match (self.setup.policy.backend, self.setup.device) {
            (BackendChoice::Cuda | BackendChoice::Emulated, DeviceState::Ready(device)) if !device.is_closed() => {
                if fits_kernels {
                    self.on_device_with_room(device)
                } else {
                    Ok(Outcome::UnsupportedSize)
                }
            }
            (BackendChoice::Auto, DeviceState::NotStarted | DeviceState::Ready(_)) if fits_kernels => {
                self.on_the_quicker()
            }
            (BackendChoice::Auto, DeviceState::Unavailable) | (_, DeviceState::Full { .. }) if fits_kernels => {
                STATS.without_gpu.time(|| self.on_cpu())
            }
            _ => self.on_cpu(),
        }
    }

    fn on_the_quicker(&mut self) -> Result<Outcome> {
        let cost = self.op.cpu_cost(&self.context.chain, self.shape);
        let Some(device) = route::choose(self.setup.device, cost, &self.traffic()).filter(|device| device.is_usable())
        else {
            let start = Instant::now();
            let outcome = self.on_cpu();
            route::note_time_on_cpu(start.elapsed());
            return outcome;
        };
        match self.on_device_with_room(device) {
            Err(error @ Error::Device(_)) => {
                runtime::abandon_gpu(&error);
                device.distrust();
                self.on_cpu()
            }
            outcome => outcome,
        }
    }

    fn result_len(&self) -> usize {
        self.op.result_shape(self.shape).words(self.context.chain.degree())
    }

    /// The arrays that the operation reads, its target first.
    fn operands(&self) -> impl Iterator<Item = (&dyn Host, Moduli)> {
        let target = self.target.as_deref().map(|target| target as &dyn Host).zip(self.target_moduli());
        let moduli = |index| self.op.input_moduli(&self.context.chain, self.shape, index);
        target.into_iter().chain(self.inputs.iter().enumerate().map(move |(index, &input)| (input, moduli(index))))
    }

    fn target_moduli(&self) -> Option<Moduli> {
        self.op.target_moduli(self.shape, self.inputs.len())
    }

    fn traffic(&self) -> Traffic {
        let (pointers, result_len) = (self.setup.policy.pointers, self.result_len());
        let words_where = |test: &dyn Fn(&dyn Host) -> bool| -> usize {
            self.operands().filter(|(array, _)| test(*array)).map(|(array, _)| array.len()).sum()
        };
        let is_written_back =
            self.target.as_deref().is_some_and(|target| residency::stays_held(target, result_len, pointers));
        Traffic {
            held: words_where(&|array| array.mirror().is_held(pointers))
                + usize::from(is_written_back) * result_len
                + self.op.secret_len(),
            stale: words_where(&|array| array.mirror().is_stale()),
            round_trip: 2 * result_len,
        }
    }

    fn on_cpu(&mut self) -> Result<Outcome> {
        let (context, policy, shape) = (self.context, self.setup.policy, self.shape);
        // An operand whose pointer the program holds would be checked on every call, which takes as long as a sum.
        let (takes_any_words, mut is_checked) = (self.op.takes_any_words(self.inputs.len()), true);
        for (array, moduli) in self.operands() {
            if takes_any_words && array.mirror().is_held(policy.pointers) {
                residency::access(array, false, false, policy.pointers)?;
                is_checked = false;
            } else if !residency::is_within_on_host(array, context.bounds(moduli), policy.pointers)? {
                return Ok(Outcome::UnreducedCoefficients);
            }
        }
        if self.op.cpu_cost(&context.chain, shape) >= LONG_CALL {
            gate::defer_signals();
        }
        let inputs: SmallVec<[_; FEW]> = self.inputs.iter().map(|input| input.words()).collect();
        let bounds = context.bounds(Moduli::Level(self.op.result_shape(shape).limbs));
        let result = (self.result_len(), is_checked.then_some(bounds));
        let (reads_target, backend) = (self.target_moduli().is_some(), context.cpu(policy));
        let allocates = !matches!(self.op, Op::Negate | Op::Add { .. } | Op::MultiplyNttPlain | Op::DropLastPrime);
        let mut run = |words: &mut [u64]| self.op.run(&*backend, &context.chain, shape, words, &inputs);
        match self.target.as_deref_mut() {
            Some(target) if allocates && memory::is_limited() => undoing_failure(target, policy.pointers, |target| {
                residency::write_on_host(target, result, reads_target, policy.pointers, run)
            })?,
            Some(target) => {
                // The target may be half written, so SEAL's code cannot take over.
                let write = || residency::write_on_host(target, result, reads_target, policy.pointers, run);
                memory::catching(write).map_err(|error| match error {
                    Error::OutOfHostMemory { .. } => Error::Host(error.to_string().replace("sealjet: ", "")),
                    other => other,
                })?;
            }
            None => run(&mut [])?,
        }
        Ok(Outcome::Cpu)
    }

    /// Turns to the CPU if the device has no room.
    fn on_device_with_room(&mut self, device: &'static Device) -> Result<Outcome> {
        let least_words = self.operands().map(|(array, _)| array.len()).sum::<usize>() + self.result_len();
        if 8 * least_words > device.memory_cap() {
            return self.on_cpu();
        }
        // The operands that are on the device are kept across attempts, so that eviction cannot take them.
        let mut operands = SmallVec::new();
        with_room(self.context, device, || self.on_device(device, &mut operands))?.map_or_else(|| self.on_cpu(), Ok)
    }

    fn on_device(&mut self, device: &'static Device, operands: &mut SmallVec<[DeviceArray; FEW]>) -> Result<Outcome> {
        let (context, policy, shape) = (self.context, self.setup.policy, self.shape);
        let tables = context.tables(device, policy);
        for (array, moduli) in self.operands().skip(operands.len()) {
            match residency::on_device(array, context.bounds(moduli), device, policy.pointers)? {
                Some(resident) => operands.push(resident),
                None => return Ok(Outcome::UnreducedCoefficients),
            }
        }
        if device.properties().is_emulated {
            gate::defer_signals();
        }
        let (target, inputs) = operands.split_at(operands.len() - self.inputs.len());
        let inputs: SmallVec<[_; FEW]> = inputs.iter().collect();
        let mut result = target.first().cloned().unwrap_or_default();

        let session = Session::new(&tables, context.checks_transparency)?;
        self.op.run(&session, &context.chain, shape, &mut result, &inputs)?;
        let start = Instant::now();
        session.finish(&mut result)?;
        STATS.waiting.add(start.elapsed().saturating_sub(NO_WAIT));
        if let Some(target) = self.target.as_deref_mut() {
            residency::store(
                target,
                result,
                context.bounds(Moduli::Level(self.op.result_shape(shape).limbs)),
                policy.pointers,
            )?;
        }
        Ok(if device.properties().is_emulated { Outcome::Emulated } else { Outcome::Cuda })
    }
}

/// Runs `work` again after each eviction while it finds the device full, so an attempt that fails must change nothing.
/// `None` means that there is no room to be had, and that the call has to run on the CPU.
pub(super) fn with_room<T>(
    context: &Context,
    device: &Device,
    mut work: impl FnMut() -> Result<T>,
) -> Result<Option<T>> {
    // Evicting in batches spares most calls a failed attempt.
    let batch = Some(device.memory_cap()).filter(|&cap| cap < usize::MAX).map_or(256 << 20, |cap| cap / 16);
    let mut has_helped_driver = false;
    loop {
        let may_fit = match work() {
            Err(Error::OutOfDeviceMemory { .. }) if context.note_full_device() => Ok(true),
            Err(Error::OutOfDeviceMemory { bytes }) => {
                residency::evict(device, bytes.max(batch)).map(|freed| freed > 0)
            }
            // The driver does not say how much it lacks, or even where. If one batch is not enough, more is unlikely to be.
            Err(Error::OutOfDriverMemory { .. }) if !std::mem::replace(&mut has_helped_driver, true) => {
                residency::evict(device, batch).map(|_| device.trim(0)).map(|()| true)
            }
            Err(error) => Err(error),
            Ok(value) => return Ok(Some(value)),
        };
        match may_fit {
            Ok(true) => {}
            Err(error) if !error.is_full_device() => return Err(error),
            _ => return Ok(None),
        }
    }
}

/// Lets `write` work in place on `target`, and puts the old words back if it fails halfway for want of memory.
pub(super) fn undoing_failure(
    target: &mut dyn HostMut,
    pointers: Pointers,
    write: impl FnOnce(&mut dyn HostMut) -> Result<()>,
) -> Result<()> {
    residency::access(target, false, false, pointers)?;
    memory::expect_headroom();
    let mut old = Scratch::take(target.len());
    old.copy_from_slice(target.words());
    memory::catching(|| write(target)).or_else(|error| {
        residency::write_on_host(target, (old.len(), None), false, pointers, |words| {
            words.copy_from_slice(&old);
            Ok(())
        })?;
        Err(error)
    })
}
