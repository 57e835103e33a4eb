//! Times the steps on keys on a CUDA device, with their uploads, allocations and wiping:
//!
//! `cargo test --release --lib --no-default-features --features cuda gpu::tests::timing -- --ignored --nocapture`

use std::time::Instant;

use super::client::entries;
use super::*;
use crate::backend::Backend;
use crate::backend::client::{Client, Decoding, Encryption, Noise, SymmetricForm};
use crate::error::Result;

/// Prints the first run's time and the median. Each run has a session of its own, and ends with an idle device.
fn time(name: &str, tables: &Tables, runs: usize, call: impl Fn(&Session) -> Result<Vec<DeviceArray>>) {
    Session::new(tables).unwrap().base(1).unwrap();
    let run = |_| {
        let start = Instant::now();
        let session = Session::new(tables).unwrap();
        let mut results = call(&session).unwrap();
        session.finish(&mut results).unwrap();
        tables.device.synchronize().unwrap();
        start.elapsed()
    };
    let mut times = Vec::from_iter((0..runs).map(run));
    let first = times[0];
    times.sort();
    println!("{name}: first {first:.3?}, median of {runs} {:.3?}", times[runs / 2]);
}

fn time_keys(name: &str, tables: &Tables, keys: usize, runs: usize) {
    let (chain, limbs) = (&tables.chain, tables.chain.primes.len());
    let secret = random_words(chain, one(limbs), 1);
    let seeds = Vec::from_iter((0..keys * (limbs - 1)).map(|number| seed(Generator::Blake2xb, number as u64)));
    time(name, tables, runs, |gpu| {
        let mut targets = vec![DeviceArray::default(); seeds.len()];
        gpu.wiping(|| {
            let secret = gpu.import(&secret)?;
            gpu.encrypt_symmetric(limbs, &secret, SymmetricForm::Ntt, &mut entries(chain, &seeds, targets.iter_mut()))
        })?;
        Ok(targets)
    });
}

#[test]
#[ignore = "a benchmark, which needs a CUDA device"]
fn on_cuda() {
    let device = open_cuda(0).unwrap();
    let tables = |scheme, form, log_degree, widths: &[u32]| {
        Tables::new(chain(scheme, form, log_degree, widths, 786_433), device, FULL_TABLES)
    };
    let n15 = tables(Scheme::Bfv, Form::Coefficient, 15, &[55; 16]);
    time_keys("a key, N = 2^15, 16 primes", &n15, 1, 51);
    time_keys("23 keys, N = 2^15, 21 primes", &tables(Scheme::Ckks, Form::Ntt, 15, &[40; 21]), 23, 5);

    let (shape, seed) = (Shape { polys: 2, limbs: 15 }, seed(Generator::Blake2xb, 1));
    let (secret, noise) = (random_words(&n15.chain, one(15), 1), Noise::Binomial { seed: &seed, offset: 64 });
    let import =
        |tables: &Tables, shape| Session::new(tables).unwrap().import(&random_words(&tables.chain, shape, 2)).unwrap();
    time("the secret key's upload and wiping alone", &n15, 51, |gpu| {
        gpu.wiping(|| gpu.import(&secret).map(|_| Vec::new()))
    });
    time("symmetric encryption, N = 2^15", &n15, 51, |gpu| {
        let mut target = DeviceArray::default();
        let encryption = Encryption { seed: &seed, noise, entry: None, target: &mut target };
        gpu.wiping(|| gpu.encrypt_symmetric(15, &gpu.import(&secret)?, SymmetricForm::Coefficient, &mut [encryption]))?;
        Ok(vec![target])
    });
    let ciphertext = import(&n15, shape);
    time("decryption, N = 2^15", &n15, 51, |gpu| {
        gpu.wiping(|| {
            let (mut plain, decoding) = (DeviceArray::default(), Decoding::Scale { gamma: GAMMA });
            gpu.decrypt(shape, &ciphertext, Form::Coefficient, &gpu.import(&secret)?, decoding, &mut plain)?;
            gpu.download_secret(plain, &mut vec![0; 1 << 15]).map(|()| Vec::new())
        })
    });
    time("the noise's bits, N = 2^15", &n15, 51, |gpu| {
        gpu.wiping(|| gpu.noise_bits(shape, &ciphertext, Form::Coefficient, &gpu.import(&secret)?).map(|_| Vec::new()))
    });

    let n13 = tables(Scheme::Bfv, Form::Coefficient, 13, &[43, 43, 44, 44, 44]);
    let (key, ternary) = (import(&n13, Shape { polys: 2, limbs: 5 }), small_values(&n13.chain, -1..=1, 3));
    time("public-key encryption, N = 2^13", &n13, 201, |gpu| {
        let mut target = DeviceArray::default();
        gpu.encrypt_public(4, &key, &ternary, [noise; 2], &mut target).map(|()| vec![target])
    });
}
