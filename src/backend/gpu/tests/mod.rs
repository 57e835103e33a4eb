//! The steps on keys and of key switching against the CPU backend, on the emulator and on a CUDA device where there is one.

mod client;
mod switching;
mod timing;
#[cfg(feature = "emulator")]
mod wiping;

use std::io::Write;
use std::sync::{Arc, LazyLock};

use rand::{Rng, SeedableRng, rngs::SmallRng};

use super::{Device, DeviceArray, Session, TableOptions, Tables, open_cuda, open_emulator};
use crate::backend::Shape;
use crate::backend::client::{Generator, Seed};
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::modulus::Modulus;
use crate::math::primes::ntt_primes;

const FULL_TABLES: TableOptions = TableOptions { full_twiddles: true, floating: true };

/// SEAL's auxiliary prime for decrypting BFV is any prime of 61 bits.
const GAMMA: u64 = (1 << 61) - 1;

/// The devices that can run here. This writes past the test harness's capture, so that a missing one is always seen.
static DEVICES: LazyLock<Vec<&'static Device>> = LazyLock::new(|| {
    let announce = |(name, device): (&str, crate::error::Result<&'static Device>)| {
        let verdict = device.as_ref().map_or_else(|error| format!("SKIPPED: {error}"), |_| "tested".into());
        std::io::stderr().write_all(format!("GPU backend on {name}: {verdict}\n").as_bytes()).unwrap();
        device.ok()
    };
    [("the emulator", open_emulator()), ("CUDA", open_cuda(0))].into_iter().filter_map(announce).collect()
});

/// A chain with the largest primes of the given widths.
fn chain(scheme: Scheme, form: Form, log_degree: u32, widths: &[u32], t: u64) -> Arc<Chain> {
    let mut supplies = std::collections::HashMap::new();
    let mut next = |bits| supplies.entry(bits).or_insert_with(|| ntt_primes(bits, log_degree)).next().unwrap();
    let primes = widths.iter().map(|&bits| next(bits)).collect();
    let plain_modulus = (scheme != Scheme::Ckks).then(|| Modulus::new(t));
    Arc::new(Chain { scheme, form, log_degree, primes, plain_modulus })
}

fn seed(generator: Generator, number: u64) -> Seed {
    Seed { generator, words: SmallRng::seed_from_u64(number).random() }
}

fn random_words(chain: &Chain, shape: Shape, number: u64) -> Vec<u64> {
    let mut random = SmallRng::seed_from_u64(number);
    let modulus = |index: usize| chain.modulus(index / chain.degree() % shape.limbs).value();
    (0..shape.words(chain.degree())).map(|index| random.random_range(0..modulus(index))).collect()
}

fn small_values(chain: &Chain, range: std::ops::RangeInclusive<i8>, number: u64) -> Vec<i8> {
    let mut random = SmallRng::seed_from_u64(number);
    (0..chain.degree()).map(|_| random.random_range(range.clone())).collect()
}

fn one(limbs: usize) -> Shape {
    Shape { polys: 1, limbs }
}

/// Finishes a result, and returns its words.
fn read(session: &Session, array: &mut DeviceArray) -> Vec<u64> {
    Session::hand_over(array);
    let mut words = vec![0; array.len()];
    session.streams.download(array.buffer(), &mut words).unwrap();
    words
}
