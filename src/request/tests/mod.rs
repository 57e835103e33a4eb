//! Operations on an emulated device of their own, against the CPU backend. The C++ tests compare both with SEAL.
#![allow(unsafe_code)]

mod faults;
mod pressure;
mod several;
mod steps;

use std::cell::UnsafeCell;
use std::sync::Arc;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::Request;
use crate::backend::Shape;
use crate::backend::gpu::Device;
use crate::context::Context;
use crate::error::Result;
use crate::ir::Op;
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::modulus::Modulus;
use crate::math::primes::ntt_primes;
use crate::operation::Operation;
use crate::runtime::{DeviceState, Setup};
use crate::settings::{BackendChoice, Pointers, Policy};
use crate::stats::Outcome;
use crate::store::{self, Host, HostMut, Memory, Mirror};

/// Stands in for SEAL's array.
#[derive(Default)]
pub struct Array {
    mirror: Mirror,
    /// All of the allocation, of which the first `len` words are the array's.
    words: UnsafeCell<Vec<u64>>,
    len: usize,
}

/// The array's words themselves, which stay where they are until the array is resized.
struct Allocation(*mut u64, usize);

// SAFETY: the array's mirror waits for every user of it before anything else changes the words.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Memory for Allocation {
    fn capacity(&self) -> usize {
        self.1
    }

    fn words(&self, len: usize) -> &[u64] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts(self.0, len) }
    }

    fn words_mut(&mut self, len: usize) -> &mut [u64] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.0, len) }
    }
}

impl Host for Array {
    fn mirror(&self) -> &Mirror {
        &self.mirror
    }

    fn len(&self) -> usize {
        self.len
    }

    fn words(&self) -> &[u64] {
        // SAFETY: the array is not `Sync`, and no slice is kept across `overwrite`.
        &(unsafe { &*self.words.get() })[..self.len]
    }

    fn memory(&self) -> Box<dyn Memory> {
        // SAFETY: the array is not `Sync`.
        let words = unsafe { &mut *self.words.get() };
        Box::new(Allocation(words.as_mut_ptr(), words.len()))
    }

    fn overwrite(&self, write: &mut dyn FnMut(&mut [u64]) -> Result<()>) -> Result<()> {
        // SAFETY: as above.
        write(&mut (unsafe { &mut *self.words.get() })[..self.len])
    }
}

impl HostMut for Array {
    fn capacity(&self) -> usize {
        // SAFETY: the array is not `Sync`.
        unsafe { &*self.words.get() }.len()
    }

    fn words_mut(&mut self) -> &mut [u64] {
        &mut self.words.get_mut()[..self.len]
    }

    fn resize(&mut self, len: usize, _keeps_words: bool) -> Result<()> {
        let capacity = self.capacity().max(len);
        self.words.get_mut().resize(capacity, 0);
        self.len = len;
        Ok(())
    }
}

impl Array {
    fn new(words: Vec<u64>) -> Self {
        Self { len: words.len(), words: words.into(), mirror: Mirror::default() }
    }

    fn read(&self) -> Result<Vec<u64>> {
        store::access(self, false, false, Pointers::Stable).map(|()| self.words().to_vec())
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
            setup: Setup { policy, device: DeviceState::Ready(vec![device].leak()) },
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
        serve: impl FnOnce(Request<Array>) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let (context, setup, operation) = (&self.context, self.setup.intern(), Operation::Negate);
        serve(Request { context, setup, operation, shape, target: Some(target), inputs })
    }
}
