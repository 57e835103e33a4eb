//! Every step at every level, against a naive oracle.

mod arithmetic;
mod client;
mod oracle;
mod random;
mod resources;
mod slots;
mod steps;
mod sums;
mod switching;
mod transforms;

use std::io::Write;
use std::sync::{Arc, LazyLock};

use rand::{Rng, SeedableRng, rngs::SmallRng};

use super::arithmetic::multipliers::{Ifma, Wide, WideIfma};
use super::arithmetic::{NARROW_BITS, float::Float, shoup::Shoup, split};
use super::kernels::{GRANULE, plan};
use super::simd::model::Model;
use super::workers::Workers;
use super::{CpuBackend, Simd, Transform};
use crate::backend::Shape;
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::modulus::Modulus;
use crate::math::primes::{NttPrime, ntt_primes};

#[derive(Clone, Copy, Debug)]
enum Level {
    Real(Simd),
    /// The algorithms of an AVX-512 level, on portable lanes.
    Modelled(Simd),
}

/// The levels that can run here. This writes past the test harness's capture, so that a missing one is always seen.
static LEVELS: LazyLock<Vec<Level>> = LazyLock::new(|| {
    let all = [Simd::Scalar, Simd::Avx2, Simd::Avx512, Simd::Avx512Ifma];
    for simd in all {
        let verdict = if simd.is_supported() { "tested" } else { "SKIPPED: this processor lacks it" };
        writeln!(std::io::stderr(), "CPU level {simd:?}: {verdict}").unwrap();
    }
    let real = all.into_iter().filter(|simd| simd.is_supported()).map(Level::Real);
    real.chain([Simd::Avx512, Simd::Avx512Ifma].map(Level::Modelled)).collect()
});

impl Level {
    fn transform(self, prime: NttPrime, log_degree: u32) -> Arc<Transform> {
        self.backend(&Arc::new(Chain { primes: vec![prime], ..Arc::unwrap_or_clone(ckks(log_degree, &[])) }), 1)
            .transform_of(prime)
    }

    fn backend(self, chain: &Arc<Chain>, threads: usize) -> CpuBackend {
        let workers = Workers::eager(threads);
        match self {
            Self::Real(simd) => CpuBackend { workers, ..CpuBackend::new(chain.clone(), simd, None) },
            Self::Modelled(simd) => CpuBackend {
                workers,
                make_transform: if simd == Simd::Avx512Ifma { modelled::<true> } else { modelled::<false> },
                auxiliary_bits: NARROW_BITS - 1,
                ..CpuBackend::new(chain.clone(), Simd::Scalar, None)
            },
        }
    }
}

fn modelled<const IFMA: bool>(prime: NttPrime, log_degree: u32, _: Simd) -> Arc<Transform> {
    let plan = match prime.modulus.bits() <= NARROW_BITS {
        _ if 1 << log_degree < GRANULE => return Transform::shared(prime, log_degree, Simd::Scalar),
        true if IFMA => plan::<Shoup<Ifma<Model>>>,
        true => plan::<Float<Model>>,
        false if IFMA && split::serves(prime.modulus.value()) => plan::<Shoup<WideIfma<Model>>>,
        false => plan::<Shoup<Wide<Model>>>,
    };
    Arc::new(Transform { kernels: plan(Model, prime, log_degree) })
}

/// A chain with the largest primes of the given widths.
fn ckks(log_degree: u32, widths: &[u32]) -> Arc<Chain> {
    let mut supplies = std::collections::HashMap::new();
    let mut next = |bits| supplies.entry(bits).or_insert_with(|| ntt_primes(bits, log_degree)).next().unwrap();
    let primes = widths.iter().map(|&bits| next(bits)).collect();
    Arc::new(Chain { scheme: Scheme::Ckks, form: Form::Ntt, log_degree, primes, plain_modulus: None })
}

/// A chain whose primes all take [`split`] products, as otherwise only those of degrees from 2^11 do.
fn splitting(log_degree: u32, widths: &[u32]) -> Arc<Chain> {
    let with_root = |prime: &NttPrime| NttPrime::new(prime.modulus.value(), log_degree).unwrap();
    let primes = ckks(11, widths).primes.iter().map(with_root).collect();
    Arc::new(Chain { primes, ..Arc::unwrap_or_clone(ckks(log_degree, &[])) })
}

fn with_plain(chain: &Chain, scheme: Scheme, form: Form, t: u64) -> Arc<Chain> {
    Arc::new(Chain { scheme, form, plain_modulus: Some(Modulus::new(t)), ..chain.clone() })
}

#[derive(Clone, Copy, Debug)]
enum Pattern {
    Random,
    Largest,
    /// A random choice among both ends of the range and its middle.
    Edges,
}

const PATTERNS: [Pattern; 3] = [Pattern::Random, Pattern::Largest, Pattern::Edges];

struct Inputs {
    random: SmallRng,
    pattern: Pattern,
}

impl Inputs {
    fn new(pattern: Pattern) -> Self {
        Self { random: SmallRng::seed_from_u64(pattern as u64), pattern }
    }

    fn words(&mut self, len: usize, bound: u64) -> Vec<u64> {
        let edges = [0, 1, (bound - 1) / 2, bound / 2, bound.div_ceil(2), bound - 1];
        let word = |_| match self.pattern {
            Pattern::Random => self.random.random_range(0..bound),
            Pattern::Largest => bound - 1,
            Pattern::Edges => edges[self.random.random_range(0..edges.len())],
        };
        (0..len).map(word).collect()
    }

    fn polys(&mut self, chain: &Chain, shape: Shape) -> Vec<u64> {
        let moduli = chain.moduli(shape.limbs).cycle().take(shape.polys * shape.limbs);
        moduli.flat_map(|q| self.words(chain.degree(), q.value())).collect()
    }
}

/// One chain at every level, with one thread and with several in turn.
struct Backends {
    chain: Arc<Chain>,
    all: Vec<(Level, CpuBackend)>,
}

impl Backends {
    fn new(chain: Arc<Chain>) -> Self {
        let threads = [1, 3].into_iter().cycle().skip(chain.primes.len() % 2);
        Self { all: LEVELS.iter().zip(threads).map(|(&level, n)| (level, level.backend(&chain, n))).collect(), chain }
    }

    /// Runs `step` on a copy of `input` that is off the cache lines, with stale words after it and a fence after those.
    #[track_caller]
    fn check(
        &self,
        input: &[u64],
        expected: &[u64],
        step: impl Fn(&CpuBackend, &mut [u64]) -> crate::error::Result<()>,
    ) {
        const STALE: u64 = 0xdead_beef_dead_beef;
        let len = input.len().max(expected.len());
        for (level, backend) in &self.all {
            let mut words = vec![STALE; 1 + len + self.chain.degree()];
            words[1..][..input.len()].copy_from_slice(input);
            step(backend, &mut words[1..]).unwrap();
            let wrong = words[1..].iter().zip(expected).position(|(actual, expected)| actual != expected);
            assert_eq!(wrong, None, "first wrong word, at {level:?} with {:?}", self.chain);
            assert!(words[1 + len..].iter().all(|&word| word == STALE), "{level:?} wrote past its result");
        }
    }
}
