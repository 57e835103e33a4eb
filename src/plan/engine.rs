//! A plan's steps, which run on a processor as SEAL's calls do. Operands have been checked.

use std::fmt;
use std::sync::Arc;

use super::error::Result as PlanResult;
use super::options::Backend;
use crate::backend::Shape;
use crate::backend::batches::Batches;
use crate::backend::cpu::CpuBackend;
use crate::backend::gpu::{Device, DeviceArray, TableOptions, Tables};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::exec::{OnCpu, OnDevice, Processor, evicting_for};
use crate::math::chain::Form;
use crate::math::conversion::Conversion;
use crate::math::rounds_to_nearest;
use crate::settings::simd_name;
use crate::store::Bounds;

/// What all candidates for a plan have in common.
pub struct Problem {
    pub context: Context,
    pub shape: Shape,
    pub conversion: Option<Conversion>,
}

/// What is done to a target.
#[derive(Clone, Copy)]
pub enum Step<Other> {
    Forward,
    Inverse,
    Multiply(Other),
    /// The target gets this operand in the target base.
    Convert(Other),
}

impl<Other> Step<Other> {
    pub fn try_map<T>(self, map: impl FnOnce(Other) -> PlanResult<T>) -> PlanResult<Step<T>> {
        Ok(match self {
            Self::Forward => Step::Forward,
            Self::Inverse => Step::Inverse,
            Self::Multiply(other) => Step::Multiply(map(other)?),
            Self::Convert(source) => Step::Convert(map(source)?),
        })
    }
}

/// Where a plan computes, with the tables that it has chosen there.
pub enum Site {
    Cpu(Box<CpuBackend>),
    Device { tables: Box<Tables>, is_fused: bool },
}

pub struct Engine {
    problem: Arc<Problem>,
    site: Site,
}

impl Site {
    pub fn on_device(problem: &Problem, device: &'static Device, options: TableOptions, is_fused: bool) -> Self {
        Self::Device { tables: Box::new(Tables::new(Arc::clone(&problem.context.chain), device, options)), is_fused }
    }
}

impl Engine {
    pub fn new(problem: &Arc<Problem>, site: Site) -> Result<Self> {
        let (context, conversion) = (&problem.context, problem.conversion.as_ref());
        match &site {
            Site::Cpu(backend) => on_cpu(context, backend)?.compute(&mut [], |cpu, _| cpu.build_tables(conversion)),
            Site::Device { tables, .. } => evicting_for(context, tables.device, || {
                OnDevice::new(context, tables, false).compute(&mut [], |session, _| session.build_tables(conversion))
            }),
        }?;
        Ok(Self { problem: Arc::clone(problem), site })
    }

    /// `None` for the CPU.
    pub fn device(&self) -> Option<&'static Device> {
        if let Site::Device { tables, .. } = &self.site { Some(tables.device) } else { None }
    }

    pub fn backend(&self) -> Backend {
        match self.device() {
            None => Backend::Cpu,
            Some(device) if device.properties().is_emulated() => Backend::Emulated,
            Some(_) => Backend::Cuda,
        }
    }

    pub fn synchronize(&self) -> Result<()> {
        self.device().map_or(Ok(()), |device| device.thread_streams()?.synchronize())
    }

    /// Copies the words to `device`, or returns `None` if one is not below its modulus.
    pub fn upload(&self, device: &'static Device, words: &[u64], bounds: &Bounds) -> Result<Option<DeviceArray>> {
        evicting_for(&self.problem.context, device, || bounds.upload(device, words))
    }

    pub fn run_on_host(&self, step: Step<&[u64]>, target: &mut [u64]) -> Result<()> {
        let Site::Cpu(backend) = &self.site else { unreachable!("a plan on a device uploads its operands") };
        self.run(&on_cpu(&self.problem.context, backend)?, step, target)
    }

    pub fn run_on_device(&self, step: Step<&DeviceArray>, target: &mut DeviceArray) -> Result<()> {
        let Site::Device { tables, .. } = &self.site else { unreachable!("a plan on the CPU has no device arrays") };
        let context = &self.problem.context;
        evicting_for(context, tables.device, || match self.run(&OnDevice::new(context, tables, false), step, target) {
            // A launch for which the driver has no room is not retried, since those before it have changed the target.
            Err(error @ Error::OutOfDriverMemory { .. }) => Ok(Err(error)),
            outcome => outcome.map(Ok),
        })?
    }

    fn run<P: Processor>(&self, processor: &P, step: Step<&P::Words>, target: &mut P::Words) -> Result<()> {
        let Problem { shape, ref conversion, .. } = *self.problem;
        let is_fused = !matches!(self.site, Site::Device { is_fused: false, .. });
        processor.compute(&mut [target], |backend, targets| match step {
            Step::Forward => backend.transform_batch(shape, targets[0], Form::Ntt),
            Step::Inverse => backend.transform_batch(shape, targets[0], Form::Coefficient),
            Step::Multiply(other) => backend.multiply_batch(shape, targets[0], other, is_fused),
            Step::Convert(source) => {
                let conversion = conversion.as_ref().expect("the plan has target moduli");
                backend.convert_batch(shape, source, conversion, targets[0])
            }
        })
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.site {
            Site::Cpu(cpu) => write!(formatter, "cpu, {}", simd_name(cpu.simd())),
            Site::Device { tables, is_fused } => write!(
                formatter,
                "{}, {} twiddles, {}, {}",
                if self.backend() == Backend::Cuda { "cuda" } else { "emulated" },
                if tables.options.full_twiddles { "performance" } else { "memory" },
                if tables.options.floating { "FP64" } else { "integers" },
                if *is_fused { "fused" } else { "unfused" },
            ),
        }
    }
}

fn on_cpu<'a>(context: &'a Context, backend: &'a CpuBackend) -> Result<OnCpu<'a>> {
    rounds_to_nearest().then_some(OnCpu { context, backend }).ok_or_else(|| Error::Unavailable {
        what: "the cpu backend".into(),
        cause: "its exact FP64 arithmetic needs the default rounding mode; call fesetround(FE_TONEAREST)".into(),
    })
}
