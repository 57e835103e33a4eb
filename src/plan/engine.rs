//! A plan's tables on one backend, and its steps there. Operands have been checked.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use super::error::Result as PlanResult;
use super::options::Backend;
use crate::backend::cpu::{ConversionRows, CpuBackend, Simd};
use crate::backend::gpu::{ConversionTable, Device, DeviceArray, Session, TableOptions, Tables};
use crate::backend::{Backend as _, Shape};
use crate::error::{Error, Result};
use crate::math::chain::{Chain, Form};
use crate::math::conversion::Conversion;
use crate::math::rounds_to_nearest;
use crate::settings::simd_name;
use crate::store::{Bounds, Evictions};
use crate::system::memory;

pub struct Problem {
    pub chain: Arc<Chain>,
    pub polys: usize,
    pub conversion: Option<Conversion>,
}

impl Problem {
    fn shape(&self) -> Shape {
        Shape { polys: self.polys, limbs: self.chain.primes.len() }
    }
}

/// What is done to an operand in place.
#[derive(Clone, Copy)]
pub enum Step<Other> {
    Forward,
    Inverse,
    Multiply(Other),
}

impl<Other> Step<Other> {
    pub fn try_map<T>(self, map: impl FnOnce(Other) -> PlanResult<T>) -> PlanResult<Step<T>> {
        Ok(match self {
            Self::Forward => Step::Forward,
            Self::Inverse => Step::Inverse,
            Self::Multiply(other) => Step::Multiply(map(other)?),
        })
    }
}

pub enum Engine {
    Cpu(CpuEngine),
    Gpu(Box<GpuEngine>),
}

impl Engine {
    pub fn backend(&self) -> Backend {
        match self {
            Self::Cpu(_) => Backend::Cpu,
            Self::Gpu(gpu) if gpu.device().properties().is_emulated => Backend::Emulated,
            Self::Gpu(_) => Backend::Cuda,
        }
    }

    pub fn synchronize(&self) -> Result<()> {
        if let Self::Gpu(gpu) = self { gpu.device().thread_streams()?.synchronize() } else { Ok(()) }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cpu(cpu) => write!(formatter, "cpu, {}", simd_name(cpu.simd)),
            Self::Gpu(gpu) => write!(
                formatter,
                "{}, {} twiddles, {}, {}",
                if self.backend() == Backend::Cuda { "cuda" } else { "emulated" },
                if gpu.tables.options.full_twiddles { "performance" } else { "memory" },
                if gpu.tables.options.floating { "FP64" } else { "integers" },
                if gpu.is_fused { "fused" } else { "unfused" },
            ),
        }
    }
}

pub struct CpuEngine {
    backend: Box<CpuBackend>,
    simd: Simd,
    shape: Shape,
    conversion: Option<ConversionRows>,
}

impl CpuEngine {
    pub fn new(problem: &Problem, simd: Simd, threads: Option<NonZeroUsize>) -> Result<Self> {
        check_rounding()?;
        let backend = Box::new(CpuBackend::new(Arc::clone(&problem.chain), simd, threads));
        // Twiddles are built on first use, so transforming zeros here keeps that cost out of the first execution.
        let one = Shape { polys: 1, ..problem.shape() };
        let mut zeros = memory::zeroed(one.words(problem.chain.degree()));
        [Form::Ntt, Form::Coefficient].into_iter().try_for_each(|form| backend.transform(one, &mut zeros, form))?;
        let conversion = problem.conversion.as_ref().map(|conversion| ConversionRows::new(&backend, conversion));
        Ok(Self { backend, simd, shape: problem.shape(), conversion })
    }

    pub fn run(&self, step: Step<&[u64]>, words: &mut [u64]) -> Result<()> {
        check_rounding()?;
        match step {
            Step::Forward => self.backend.transform(self.shape, words, Form::Ntt)?,
            Step::Inverse => self.backend.transform(self.shape, words, Form::Coefficient)?,
            Step::Multiply(other) => self.backend.multiply_batch(self.shape, words, other),
        }
        Ok(())
    }

    pub fn convert(&self, source: &[u64], target: &mut [u64]) -> Result<()> {
        check_rounding()?;
        self.backend.convert_batch(self.conversion.as_ref().expect("the plan has target moduli"), source, target);
        Ok(())
    }
}

fn check_rounding() -> Result<()> {
    rounds_to_nearest().then_some(()).ok_or_else(|| Error::Unavailable {
        what: "the cpu backend".into(),
        cause: "its exact FP64 arithmetic needs the default rounding mode; call fesetround(FE_TONEAREST)".into(),
    })
}

pub struct GpuEngine {
    tables: Tables,
    shape: Shape,
    is_fused: bool,
    conversion: Option<ConversionTable>,
}

impl GpuEngine {
    pub fn new(problem: &Problem, device: &'static Device, options: TableOptions, is_fused: bool) -> Result<Self> {
        let tables = Tables::new(Arc::clone(&problem.chain), device, options);
        let conversion = with_room(device, || {
            let streams = device.thread_streams()?;
            tables.build_twiddles(&streams)?;
            let table = |conversion| ConversionTable::new(&streams, &problem.chain, conversion);
            problem.conversion.as_ref().map(table).transpose()
        })?;
        Ok(Self { tables, shape: problem.shape(), is_fused, conversion })
    }

    pub fn device(&self) -> &'static Device {
        self.tables.device
    }

    /// Copies the words to the device, or returns `None` if one is not below its modulus.
    pub fn upload(&self, words: &[u64], bounds: &Bounds) -> Result<Option<DeviceArray>> {
        let accepts = |offset, piece: &[u64]| bounds.hold(offset, piece);
        with_room(self.device(), || self.device().upload_if(words, accepts))
    }

    pub fn run(&self, step: Step<&DeviceArray>, target: &mut DeviceArray) -> Result<()> {
        with_room(self.device(), || {
            let session = Session::new(&self.tables)?;
            match step {
                Step::Forward => session.transform_batch(self.shape, target, Form::Ntt),
                Step::Inverse => session.transform_batch(self.shape, target, Form::Coefficient),
                Step::Multiply(other) => session.multiply_batch(self.shape, target, other, self.is_fused),
            }
        })
    }

    pub fn convert(&self, source: &DeviceArray) -> Result<DeviceArray> {
        let table = self.conversion.as_ref().expect("the plan has target moduli");
        with_room(self.device(), || Session::new(&self.tables)?.convert_batch(self.shape, source, table))
    }
}

/// Evicts SEAL's objects for as long as `work` finds the device full. It must allocate before it changes anything.
/// A launch for which the driver has no room is not retried, since the launches before it have changed the operand.
fn with_room<T>(device: &Device, mut work: impl FnMut() -> Result<T>) -> Result<T> {
    let mut evictions = Evictions::new(device);
    loop {
        match work() {
            Err(Error::OutOfDeviceMemory { bytes }) if evictions.make_room(bytes)? => {}
            outcome => return outcome,
        }
    }
}
