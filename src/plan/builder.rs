//! From what a user asks for to the kernels that could do it.

use std::sync::Arc;

use super::engine::{Engine, Problem, Site};
use super::error::{PlanError, Result};
use super::execute::{Plan, call};
use super::layout::Layout;
use super::limits::{MOST_DEGREE, MOST_MODULI, MOST_MODULUS_BITS};
use super::measure;
use super::options::{Backend, Fusion, Twiddles};
use crate::backend::Shape;
use crate::backend::cpu::{CpuBackend, Simd};
use crate::backend::gpu::{self, Device, TableOptions, Tables};
use crate::context::Context;
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::conversion::Conversion;
use crate::math::primes::NttPrime;
use crate::runtime::{self, DeviceState};
use crate::settings::{BackendChoice, Policy};
use crate::store::Bounds;

/// A smaller batch takes the CPU about as long as a launch and a wait.
const LEAST_GPU_WORDS: usize = 1 << 14;

/// The options of a [`Plan`]. What is left open follows the `SEALJET_` settings at the time of [`Self::build`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    degree: usize,
    moduli: Vec<u64>,
    target_moduli: Option<Vec<u64>>,
    batch: usize,
    backend: Backend,
    twiddles: Twiddles,
    fusion: Fusion,
    measures: bool,
}

impl Plan {
    /// Starts a plan for polynomials modulo `x^degree + 1`. The moduli are distinct primes of up to 60 bits, each
    /// 1 modulo `2 * degree`.
    pub fn builder(degree: usize, moduli: &[u64]) -> Builder {
        Builder::new(degree, moduli)
    }
}

impl Builder {
    fn new(degree: usize, moduli: &[u64]) -> Self {
        Self {
            degree,
            moduli: moduli.to_vec(),
            target_moduli: None,
            batch: 1,
            backend: Backend::Auto,
            twiddles: Twiddles::Auto,
            fusion: Fusion::Auto,
            measures: false,
        }
    }

    /// The polynomials in each operand. The default is one.
    pub fn batch(self, batch: usize) -> Self {
        Self { batch, ..self }
    }

    /// The base that [`Plan::convert`] converts to, under the same rules as the plan's own moduli.
    pub fn target_moduli(self, moduli: &[u64]) -> Self {
        Self { target_moduli: Some(moduli.to_vec()), ..self }
    }

    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    pub fn twiddles(self, twiddles: Twiddles) -> Self {
        Self { twiddles, ..self }
    }

    pub fn fusion(self, fusion: Fusion) -> Self {
        Self { fusion, ..self }
    }

    /// Times the candidates for all that is left open, and keeps the quickest: the twiddles, FP64 and fusion on a GPU,
    /// and the SIMD level on the CPU. It needs room for three operands.
    pub fn measure(self) -> Self {
        Self { measures: true, ..self }
    }

    /// Builds the tables, and starts the GPU if the plan is to use it.
    ///
    /// # Errors
    /// For a degree, modulus or batch size that cannot be used, for a backend that this machine lacks, and if
    /// memory runs out.
    pub fn build(self) -> Result<Plan> {
        call(|| self.build_inside())
    }

    fn build_inside(&self) -> Result<Plan> {
        if !self.degree.is_power_of_two() || !(2..=MOST_DEGREE).contains(&self.degree) {
            return Err(PlanError::Degree(self.degree));
        }
        let (primes, layout) = self.base(&self.moduli)?;
        let (targets, target) = self.target_moduli.as_deref().map(|moduli| self.base(moduli)).transpose()?.unzip();
        // The scheme matters to no step that a plan takes.
        let chain = Chain {
            scheme: Scheme::Ckks,
            form: Form::Ntt,
            log_degree: self.degree.ilog2(),
            primes,
            plain_modulus: None,
        };
        let conversion = targets.map(|targets| Conversion::new(&chain, targets));
        let shape = Shape { polys: self.batch, limbs: self.moduli.len() };
        let problem = Arc::new(Problem { context: Context::new(chain, false), shape, conversion });
        let chain = &problem.context.chain;

        runtime::check_environment()?;
        let policy = runtime::current().policy;
        let plan =
            |site| Ok(Plan { layout: layout.clone(), target: target.clone(), engine: Engine::new(&problem, site)? });
        let Some(device) = self.device(&problem, policy, layout.words)? else {
            let backends = simd_levels(policy).map(|simd| CpuBackend::new(Arc::clone(chain), simd, policy.threads));
            return self.choose(backends.map(|backend| plan(Site::Cpu(Box::new(backend)))));
        };
        let tables = self.table_options(chain, device, policy);
        let kernels = tables.flat_map(|options| self.fusions().iter().map(move |&is_fused| (options, is_fused)));
        self.choose(kernels.map(|(options, is_fused)| plan(Site::on_device(&problem, device, options, is_fused))))
    }

    /// Takes the first candidate, which is the likeliest to be quickest, unless the plan is to be measured.
    fn choose(&self, mut candidates: impl Iterator<Item = Result<Plan>>) -> Result<Plan> {
        let first = candidates.next().expect("there is a candidate")?;
        if self.measures { measure::quickest(first, candidates) } else { Ok(first) }
    }

    fn base(&self, moduli: &[u64]) -> Result<(Vec<NttPrime>, Layout)> {
        if !(1..=MOST_MODULI).contains(&moduli.len()) {
            return Err(PlanError::ModulusCount(moduli.len()));
        }
        let prime = |(index, &modulus): (usize, &u64)| {
            if modulus >> MOST_MODULUS_BITS != 0 {
                return Err(PlanError::ModulusTooWide(modulus));
            }
            if moduli[..index].contains(&modulus) {
                return Err(PlanError::RepeatedModulus(modulus));
            }
            NttPrime::new(modulus, self.degree.ilog2()).ok_or(PlanError::NoRoot { modulus, degree: self.degree })
        };
        let primes = moduli.iter().enumerate().map(prime).collect::<Result<_>>()?;
        let words = self.batch.checked_mul(moduli.len() * self.degree);
        let words = words.filter(|words| (1..=isize::MAX as usize / 8).contains(words));
        let bounds = Arc::new(Bounds { moduli: moduli.to_vec(), run: self.degree, first_prime: moduli[0] });
        Ok((primes, Layout { bounds, words: words.ok_or(PlanError::Batch(self.batch))? }))
    }

    /// The device that the plan is to use, or `None` for the CPU.
    fn device(&self, problem: &Problem, policy: Policy, words: usize) -> Result<Option<&'static Device>> {
        let targets = problem.conversion.as_ref().map_or(0, |conversion| conversion.targets.len());
        let fits_kernels = gpu::supports(&problem.context.chain, self.moduli.len().max(targets));
        let backend = match self.backend {
            Backend::Auto if !fits_kernels => return Ok(None),
            Backend::Auto => policy.backend,
            Backend::Cpu => BackendChoice::Cpu,
            _ if !fits_kernels => return Err(PlanError::UnsupportedSize),
            Backend::Cuda => BackendChoice::Cuda,
            Backend::Emulated => BackendChoice::Emulated,
        };
        Ok(match backend {
            BackendChoice::Cuda | BackendChoice::Emulated => Some(runtime::named_devices(backend)?[0]),
            BackendChoice::Auto if words >= LEAST_GPU_WORDS => match runtime::start::now() {
                DeviceState::Ready(devices) => devices.iter().copied().find(|device| device.is_usable()),
                _ => None,
            },
            _ => None,
        })
    }

    fn table_options(&self, chain: &Chain, device: &Device, policy: Policy) -> impl Iterator<Item = TableOptions> {
        let full_twiddles = match self.twiddles {
            Twiddles::Auto => {
                policy.full_twiddles.or((!Tables::has_room_for_full_twiddles(chain, device)).then_some(false))
            }
            named => Some(named == Twiddles::Performance),
        };
        let floating = if gpu::has_floating_prime(chain) { policy.floating } else { Some(false) };
        let has_fast_fp64 = device.properties().has_fast_fp64;
        both_unless(full_twiddles, true).flat_map(move |full_twiddles| {
            both_unless(floating, has_fast_fp64).map(move |floating| TableOptions { full_twiddles, floating })
        })
    }

    fn fusions(&self) -> &'static [bool] {
        match self.fusion {
            Fusion::Auto => &[true, false],
            Fusion::Fused => &[true],
            Fusion::Unfused => &[false],
        }
    }
}

fn both_unless(fixed: Option<bool>, likelier: bool) -> impl Iterator<Item = bool> {
    [likelier, !likelier].into_iter().filter(move |&choice| fixed.is_none_or(|fixed| fixed == choice))
}

fn simd_levels(policy: Policy) -> impl Iterator<Item = Simd> {
    Simd::supported().filter(move |&simd| policy.simd.is_none_or(|named| named == simd))
}
