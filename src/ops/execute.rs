//! Runs an operation: picks a backend, brings the operands to it, and stores the result.

use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::context::{Context, Moduli};
use super::op::Op;
use super::route::{self, Traffic};
use crate::backend::gpu::{self, Device, DeviceArray, Session};
use crate::backend::{MOST_KEY_DIGITS, Shape};
use crate::error::{Error, Result};
use crate::math::rounds_to_nearest;
use crate::residency::{self, Host, HostMut};
use crate::runtime::{self, DeviceState, Setup};
use crate::settings::BackendChoice;
use crate::stats::{Outcome, STATS};

/// Lists of operands stay on the stack up to this length.
const FEW: usize = 8;
/// A call that does not have to wait for its result is finished within this time.
const NO_WAIT: Duration = Duration::from_micros(1);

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
        let chain = &self.context.chain;
        if matches!(self.op, Op::Relinearize | Op::ApplyGalois { .. }) && self.shape.limbs > MOST_KEY_DIGITS {
            return Ok(Outcome::UnsupportedSize);
        }
        if !rounds_to_nearest() {
            return Ok(Outcome::UnusualFloats);
        }
        let fits_kernels = gpu::supports(chain, self.shape.limbs);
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
            (BackendChoice::Auto, DeviceState::Unavailable) if fits_kernels => STATS.without_gpu.time(|| self.on_cpu()),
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
            held: words_where(&|array| array.mirror().is_held(pointers)) + usize::from(is_written_back) * result_len,
            stale: words_where(&|array| array.mirror().is_stale()),
            round_trip: 2 * result_len,
        }
    }

    fn draw_noise(&self) -> Result<()> {
        let Op::Encrypt { noise, .. } = &self.op else { return Ok(()) };
        noise.draw(self.context.chain.degree()).map(drop)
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
        self.draw_noise()?;
        let inputs: SmallVec<[_; FEW]> = self.inputs.iter().map(|input| input.words()).collect();
        let bounds = context.bounds(Moduli::Level(self.op.result_shape(shape).limbs));
        let result = (self.result_len(), is_checked.then_some(bounds));
        let (reads_target, backend) = (self.target_moduli().is_some(), context.cpu(policy));
        let mut run = |words: &mut [u64]| self.op.run(&*backend, &context.chain, shape, words, &inputs);
        match self.target.as_deref_mut() {
            Some(target) => residency::write_on_host(target, result, reads_target, policy.pointers, run)?,
            None => run(&mut [])?,
        }
        Ok(Outcome::Cpu)
    }

    /// Retries after each eviction while the device is full, and turns to the CPU once nothing is left to evict.
    fn on_device_with_room(&mut self, device: &'static Device) -> Result<Outcome> {
        let least_words = self.operands().map(|(array, _)| array.len()).sum::<usize>() + self.result_len();
        if 8 * least_words > device.memory_cap() {
            return self.on_cpu();
        }
        // The operands that are on the device are kept across attempts, so that eviction cannot take them.
        let mut operands = SmallVec::new();
        loop {
            match self.on_device(device, &mut operands) {
                Err(Error::OutOfDeviceMemory { bytes }) => {
                    // Evicting in batches spares most calls a failed attempt.
                    let batch = self.setup.policy.device_memory.map_or(256 << 20, |cap| cap / 16);
                    if !self.context.note_full_device() && residency::evict(device, bytes.max(batch))? == 0 {
                        return self.on_cpu();
                    }
                }
                outcome => return outcome,
            }
        }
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
        self.draw_noise()?;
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
