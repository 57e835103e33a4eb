//! Each method of key switching on one CPU thread, at each level that this processor has.
//!
//! The estimates that choose between the methods are printed before the times, so that their rates can be fitted.

mod sampling;

use std::num::NonZeroUsize;
use std::sync::Arc;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use sealjet::bench_support::switching::{Method, Switch};
use sealjet::bench_support::{Aligned, Backend, Chain, CpuBackend, Form, Scheme, Simd, ntt_primes};

/// log2(N), the width of the primes and their number: narrow and wide ones, in short and long chains.
const CASES: [(u32, u32, usize); 5] = [(14, 49, 9), (14, 55, 8), (15, 40, 21), (15, 55, 16), (16, 53, 33)];

/// Memory as the backend keeps it.
fn blank(len: usize) -> Aligned {
    let words = Aligned::zeroed(len);
    words.ask_for_huge_pages();
    words
}

fn random_polys(chain: &Chain, limbs: usize, random: &mut SmallRng) -> Aligned {
    let mut words = blank(2 * limbs * chain.degree());
    for (limb, q) in words.chunks_exact_mut(chain.degree()).zip(chain.moduli(limbs).cycle()) {
        limb.fill_with(|| random.random_range(0..q.value()));
    }
    words
}

fn slices(entries: &[Aligned]) -> Vec<&[u64]> {
    entries.iter().map(|entry| &entry[..]).collect()
}

fn prepare(cpu: &CpuBackend, key: &[&[u64]]) -> Vec<Aligned> {
    let mut entries = Vec::from_iter(key.iter().map(|_| blank(cpu.prepared_len())));
    cpu.prepare_entries(key, &mut Vec::from_iter(entries.iter_mut().map(|entry| &mut entry[..]))).unwrap();
    entries
}

fn methods(criterion: &mut Criterion) {
    let mut random = SmallRng::seed_from_u64(1);
    for (log_degree, bits, count) in CASES {
        let (primes, limbs) = (ntt_primes(bits, log_degree).take(count).collect(), count - 1);
        let chain = Arc::new(Chain { scheme: Scheme::Ckks, form: Form::Ntt, log_degree, primes, plain_modulus: None });
        let entries = Vec::from_iter((0..limbs).map(|_| random_polys(&chain, count, &mut random)));
        let (key, mut ciphertext) = (&slices(&entries)[..], random_polys(&chain, limbs, &mut random));

        for simd in Simd::supported() {
            let cpu = CpuBackend::new(Arc::clone(&chain), simd, NonZeroUsize::new(1));
            let name = format!("switching/n{log_degree}/{count}x{bits}-bit/{simd:?}");
            println!("{name}: {:?}", cpu.switch_costs(limbs));
            let mut group = criterion.benchmark_group(name);
            group.sampling_mode(SamplingMode::Flat);

            let mut rotate = |element, method: Method<[u64]>| {
                let switch = Switch { limbs, elements: &[element], key, rescales: false };
                cpu.switch_keys(switch, method, &mut ciphertext).unwrap()
            };
            group.bench_function("direct", |b| b.iter(|| rotate(3, Method::Direct)));
            let mut keep = || {
                let mut kept = blank(limbs * count * chain.degree());
                rotate(3, Method::KeepingDigits(&mut kept));
                kept
            };
            group.bench_function("keeping", |b| b.iter(&mut keep));
            let kept = &keep()[..];
            group.bench_function("hoisted", |b| b.iter(|| rotate(9, Method::Hoisted { digits: kept, element: 3 })));

            group.bench_function("preparing all entries", |b| b.iter(|| prepare(&cpu, key)));
            let entries = prepare(&cpu, key);
            let prepared = &slices(&entries)[..];
            group.bench_function("decomposed", |b| b.iter(|| rotate(3, Method::Decomposed(prepared))));
        }
    }
}

criterion_group! {
    name = benches;
    config = sampling::brief(10);
    targets = methods
}
criterion_main!(benches);
