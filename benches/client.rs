//! The CPU's random streams at each level, and its steps on keys with one thread and with all.
//!
//! Targets are reused, so the times leave out the page faults of fresh memory.

mod sampling;

use std::num::NonZeroUsize;
use std::sync::Arc;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use sealjet::bench_support::client::{
    BUFFER_BYTES, Client, Decoding, Encryption, Expansion, Generator, KeyEntry, Noise, Seed, SwitchedKey, SymmetricForm,
};
use sealjet::bench_support::{Chain, CpuBackend, Form, Sampler, Scheme, Shape, Simd, ntt_primes};

/// log2(N), the width of the primes and their number: about SEAL's default BFV parameters.
const CASES: [(u32, u32, usize); 2] = [(13, 44, 5), (15, 55, 16)];

const ONE_THREAD: Option<NonZeroUsize> = NonZeroUsize::new(1);

fn streams(criterion: &mut Criterion) {
    for generator in [Generator::Blake2xb, Generator::Shake256] {
        let (seed, mut group) =
            (Seed { generator, words: [1; 8] }, criterion.benchmark_group(format!("{generator:?}")));
        for (simd, buffers) in Simd::supported().flat_map(|simd| [(simd, 1), (simd, 48)]) {
            let (sampler, mut bytes) = (Sampler::new(simd, ONE_THREAD), vec![0; buffers * BUFFER_BYTES]);
            group.throughput(Throughput::Bytes(bytes.len() as u64));
            group.bench_function(format!("{simd:?}/{buffers}"), |b| b.iter(|| sampler.fill(&seed, 0, &mut bytes)));
        }
    }
}

fn steps(criterion: &mut Criterion) {
    for (log_degree, bits, primes) in CASES {
        let prime = |bits| ntt_primes(bits, log_degree).next().expect("there are primes of these widths").modulus;
        let chain = Arc::new(Chain {
            scheme: Scheme::Bfv,
            form: Form::Coefficient,
            log_degree,
            primes: ntt_primes(bits, log_degree).take(primes).collect(),
            plain_modulus: Some(prime(20)),
        });
        let (degree, limbs, form) = (chain.degree(), primes - 1, chain.form);
        let (shape, scale) = (Shape { polys: 2, limbs }, Decoding::Scale { gamma: prime(61).value() });
        let seed = &Seed { generator: Generator::Blake2xb, words: [1; 8] };
        let noise = Noise::Binomial { seed, offset: 64 };

        for (name, threads) in [("one thread", ONE_THREAD), ("all threads", None)] {
            let cpu = CpuBackend::new(Arc::clone(&chain), Simd::best(), threads);
            let (mut ternary, mut secret) = (vec![0; degree], vec![0; primes * degree]);
            let (mut key, mut ciphertext) = (vec![0; limbs * 2 * primes * degree], vec![0; shape.words(degree)]);
            cpu.sampler().ternary(seed, 0, &mut ternary);
            cpu.lift_small(primes, &ternary, Form::Ntt, &mut secret);

            let mut group = criterion.benchmark_group(format!("n{log_degree}/{name}"));
            let mut time = |name: &str, step: &mut dyn FnMut() -> Result<(), sealjet::Error>| {
                group.bench_function(name, |b| b.iter(|| step().expect("the CPU's steps do not fail")));
            };
            time("Galois key", &mut || {
                let entries = key.chunks_mut(2 * primes * degree).enumerate().map(|(limb, target)| Encryption {
                    seed,
                    noise,
                    entry: Some(KeyEntry { limb, from: SwitchedKey::Galois(3) }),
                    target,
                });
                cpu.encrypt_symmetric(primes, &secret, SymmetricForm::Ntt, &mut Vec::from_iter(entries))
            });
            time("seeded key", &mut || {
                let entries = key.chunks_mut(2 * primes * degree).map(|target| Expansion { seed, target, poly: 1 });
                cpu.expand(primes, &mut Vec::from_iter(entries))
            });
            time("symmetric", &mut || {
                let encryption = Encryption { seed, noise, entry: None, target: &mut ciphertext[..] };
                cpu.encrypt_symmetric(limbs, &secret, SymmetricForm::Coefficient, &mut [encryption])
            });
            time("public", &mut || {
                cpu.sampler().ternary(seed, 0, &mut ternary);
                cpu.encrypt_public(limbs, &key, &ternary, [noise; 2], &mut ciphertext)
            });
            time("decrypt", &mut || cpu.decrypt(shape, &ciphertext, form, &secret, scale, &mut key));
            time("noise budget", &mut || cpu.noise_bits(shape, &ciphertext, form, &secret).map(drop));
        }
    }
}

criterion_group! {
    name = benches;
    config = sampling::brief(10);
    targets = streams, steps
}
criterion_main!(benches);
