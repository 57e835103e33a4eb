//! The CPU transform at each level that this processor has, beside tfhe-ntt's on the same primes.
//!
//! tfhe-ntt picks its own instructions. Its inverse leaves out the division by N, which ours includes.

mod sampling;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use sealjet::bench_support::{Simd, Transform, ntt_primes};

/// log2(N) and the width of the prime: those of the standard parameter sets, and the widest for IFMA.
const CASES: [(u32, u32); 7] = [(12, 36), (13, 44), (14, 49), (14, 50), (15, 40), (15, 55), (15, 60)];

const LINE_WORDS: usize = 8;

fn transforms(criterion: &mut Criterion) {
    let mut random = SmallRng::seed_from_u64(1);
    for (log_degree, bits) in CASES {
        let prime = ntt_primes(bits, log_degree).next().expect("there are primes of these widths");
        let (degree, q) = (1 << log_degree, prime.modulus.value());
        // A transform's output is as good an input as any, so every run works in place on the same aligned words.
        let mut storage: Vec<u64> = (0..degree + LINE_WORDS).map(|_| random.random_range(0..q)).collect();
        let start = storage.as_ptr().align_offset(LINE_WORDS * size_of::<u64>());
        let words = &mut storage[start..][..degree];

        let mut group = criterion.benchmark_group(format!("ntt/n{log_degree}/{bits}-bit"));
        group.throughput(Throughput::Elements(degree as u64));
        for simd in Simd::supported() {
            let ours = Transform::shared(prime, log_degree, simd);
            group.bench_function(format!("forward/{simd:?}"), |bencher| bencher.iter(|| ours.forward(words)));
            group.bench_function(format!("inverse/{simd:?}"), |bencher| bencher.iter(|| ours.inverse(words)));
        }
        let theirs = tfhe_ntt::prime64::Plan::try_new(degree, q).expect("the prime has a transform");
        group.bench_function("forward/tfhe-ntt", |bencher| bencher.iter(|| theirs.fwd(words)));
        group.bench_function("inverse/tfhe-ntt", |bencher| bencher.iter(|| theirs.inv(words)));
        group.finish();
    }
}

criterion_group! {
    name = benches;
    config = sampling::brief(20);
    targets = transforms
}
criterion_main!(benches);
