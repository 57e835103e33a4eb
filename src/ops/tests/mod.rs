//! Operations on an emulated device of their own, against the CPU backend. The C++ tests compare both with SEAL.

mod faults;
mod pressure;
mod steps;

use std::cell::UnsafeCell;
use std::sync::Arc;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::op::Op;
use super::{Context, Request};
use crate::backend::Shape;
use crate::backend::gpu::Device;
use crate::error::Result;
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::modulus::Modulus;
use crate::math::primes::ntt_primes;
use crate::operation::Operation;
use crate::residency::{self, Home, Host, HostMut, Loan, Mirror};
use crate::runtime::{DeviceState, Setup};
use crate::settings::{BackendChoice, Pointers, Policy};
use crate::stats::Outcome;

/// Stands in for SEAL's array.
#[derive(Default)]
pub struct Array {
    mirror: Mirror,
    words: UnsafeCell<Vec<u64>>,
}

/// The model check and the C++ tests have arrays that really lend their memory.
impl Loan for Vec<u64> {
    fn words(&self) -> &[u64] {
        self
    }
}

#[allow(unsafe_code)]
impl Host for Array {
    fn mirror(&self) -> &Mirror {
        &self.mirror
    }

    fn len(&self) -> usize {
        self.words().len()
    }

    fn words(&self) -> &[u64] {
        // SAFETY: the array is not `Sync`, and no slice is kept across `overwrite`.
        unsafe { &*self.words.get() }
    }

    fn loan(&self) -> Box<dyn Loan> {
        Box::new(self.words().to_vec())
    }

    fn overwrite(&self, write: &mut dyn FnMut(&mut [u64]) -> Result<()>) -> Result<()> {
        // SAFETY: as above.
        write(unsafe { &mut *self.words.get() })
    }
}

impl HostMut for Array {
    fn home(&self) -> Option<Box<dyn Home>> {
        None
    }

    fn capacity(&self) -> usize {
        self.len()
    }

    fn words_mut(&mut self) -> &mut [u64] {
        self.words.get_mut()
    }

    fn resize(&mut self, len: usize, _keeps_words: bool) -> Result<()> {
        self.words.get_mut().resize(len, 0);
        Ok(())
    }
}

impl Array {
    fn new(words: Vec<u64>) -> Self {
        Self { words: words.into(), ..Self::default() }
    }

    fn read(&self) -> Result<Vec<u64>> {
        residency::access(self, false, false, Pointers::Stable).map(|()| self.words().to_vec())
    }
}

/// A chain, with a backend to run it on.
struct Rig {
    context: Arc<Context>,
    setup: Setup,
}

fn chain(scheme: Scheme, form: Form, log_degree: u32, widths: &[u32]) -> Chain {
    let prime = |(index, &bits): (usize, &u32)| {
        ntt_primes(bits, log_degree).nth(widths[..index].iter().filter(|&&earlier| earlier == bits).count()).unwrap()
    };
    let plain_modulus = (scheme != Scheme::Ckks).then(|| Modulus::new(65_537));
    Chain { scheme, form, log_degree, primes: widths.iter().enumerate().map(prime).collect(), plain_modulus }
}

fn random_words(chain: &Chain, shape: Shape, seed: u64) -> Vec<u64> {
    let mut random = SmallRng::seed_from_u64(seed);
    let modulus = |index: usize| chain.modulus(index / chain.degree() % shape.limbs).value();
    (0..shape.words(chain.degree())).map(|index| random.random_range(0..modulus(index))).collect()
}

fn random_key(chain: &Chain, seed: u64) -> Vec<Array> {
    let shape = Shape { polys: 2, limbs: chain.primes.len() };
    (1..shape.limbs as u64).map(|entry| Array::new(random_words(chain, shape, seed + (entry << 32)))).collect()
}

impl Rig {
    fn on_cpu(chain: &Chain) -> Self {
        let policy = Policy { backend: BackendChoice::Cpu, ..Policy::default() };
        Self {
            context: Context::new(chain.clone(), true).into(),
            setup: Setup { policy, device: DeviceState::NotStarted },
        }
    }

    fn on(device: &'static Device, chain: &Chain) -> Self {
        let policy = Policy { backend: BackendChoice::Emulated, ..Policy::default() };
        Self {
            context: Context::new(chain.clone(), true).into(),
            setup: Setup { policy, device: DeviceState::Ready(device) },
        }
    }

    /// Records the call, unless it cannot wait.
    fn run(&self, op: Op, shape: Shape, target: &mut Array, inputs: &[Array]) -> Result<Outcome> {
        self.serve(shape, target, inputs, |request| request.run(op))
    }

    fn serve(
        &self,
        shape: Shape,
        target: &mut Array,
        inputs: &[Array],
        serve: impl FnOnce(Request) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let inputs: Vec<&dyn Host> = inputs.iter().map(|input| input as &dyn Host).collect();
        let (context, setup, operation) = (&self.context, &self.setup, Operation::Negate);
        serve(Request { context, setup, operation, shape, target: Some(target), inputs: &inputs })
    }
}
