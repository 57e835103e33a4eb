//! The streams and samplers, against other implementations of the hashes and against SEAL's own output.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use sha3::digest::{ExtendableOutput, Update};

use super::{Backends, ckks};
use crate::backend::client::{BUFFER_BYTES, Client, Expansion, Generator, Seed};
use crate::backend::cpu::random::fill_on;
use crate::backend::cpu::simd::model::Model;
use crate::backend::cpu::workers::Workers;
use crate::backend::cpu::{Sampler, Simd};
use crate::error::{Error, Result};
use crate::math::chain::{Chain, Form};
use crate::math::primes::NttPrime;

pub const GENERATORS: [Generator; 2] = [Generator::Blake2xb, Generator::Shake256];

pub fn seed(generator: Generator, number: u64) -> Seed {
    Seed { generator, words: std::array::from_fn(|i| (8 * number + i as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)) }
}

/// For N up to 1024. Two of the primes are just above 2^64 / 17 and 2^64 / 19, and reject about one word in that many.
pub fn rejecting_chain(log_degree: u32) -> Arc<Chain> {
    let primes = [1_085_103_692_082_763_777, 1_099_511_592_961, 970_882_366_548_901_889]
        .map(|q| NttPrime::new(q, log_degree).unwrap());
    Arc::new(Chain { primes: primes.to_vec(), ..Arc::unwrap_or_clone(ckks(log_degree, &[])) })
}

fn buffer(seed: &Seed, counter: u64) -> Vec<u8> {
    let key = seed.words.map(u64::to_le_bytes).concat();
    if seed.generator == Generator::Shake256 {
        return sha3::Shake256::default().chain(key).chain(counter.to_le_bytes()).finalize_boxed(BUFFER_BYTES).into();
    }
    // BLAKE2X keeps the length of its output in the upper half of BLAKE2b's node offset.
    let length = (BUFFER_BYTES as u64) << 32;
    let root = blake2b_simd::Params::new().key(&key).node_offset(length).hash(&counter.to_le_bytes());
    let mut leaf = blake2b_simd::Params::new();
    leaf.fanout(0).max_depth(0).max_leaf_length(64).inner_hash_length(64);
    (0..64).flat_map(|number| *leaf.node_offset(length | number).hash(root.as_bytes()).as_array()).collect()
}

/// SEAL's generator and samplers, a byte at a time.
pub struct Stream<'a> {
    bytes: Box<dyn Iterator<Item = u8> + 'a>,
    consumed: usize,
}

impl<'a> Stream<'a> {
    pub fn new(seed: &'a Seed, offset: u64) -> Self {
        let bytes = (offset / BUFFER_BYTES as u64..).flat_map(|counter| buffer(seed, counter));
        Self { bytes: Box::new(bytes.skip(offset as usize % BUFFER_BYTES)), consumed: 0 }
    }

    fn read(&mut self, bytes: &mut [u8]) -> Result<()> {
        bytes.fill_with(|| self.integer(1) as u8);
        Ok(())
    }

    fn integer(&mut self, len: usize) -> u64 {
        self.consumed += len;
        (0..len).map(|i| u64::from(self.bytes.next().unwrap()) << (8 * i)).sum()
    }

    pub fn uniform(&mut self, chain: &Chain, limbs: usize) -> Vec<u64> {
        let mut words = Vec::from_iter((0..limbs * chain.degree()).map(|_| self.integer(8)));
        for (index, word) in words.iter_mut().enumerate() {
            let q = chain.modulus(index / chain.degree()).value();
            while *word >= u64::MAX - u64::MAX % q - 1 {
                *word = self.integer(8);
            }
            *word %= q;
        }
        words
    }

    pub fn ternary(&mut self, len: usize) -> Vec<i8> {
        let draws = std::iter::repeat_with(|| self.integer(4)).filter(|&draw| draw != 0);
        draws.take(len).map(|draw| ((3 * draw) >> 32) as i8 - 1).collect()
    }

    pub fn binomial(&mut self, len: usize) -> Vec<i8> {
        let mut ones = || (self.integer(3) % (1 << 21)).count_ones() as i8;
        (0..len).map(|_| ones() - ones()).collect()
    }
}

fn samplers() -> impl Iterator<Item = Sampler> {
    Simd::supported().flat_map(|simd| [1, 3].map(|threads| Sampler::with_workers(simd, Workers::eager(threads))))
}

#[test]
fn any_range_of_either_stream() {
    let ranges = [(0, 0), (77, 0), (0, 1), (63, 2), (5, 500), (4090, 7), (4096, 4096), (64, 40_000), (3, 110_000)];
    for generator in GENERATORS {
        // The last range crosses a carry out of the low half of the counter.
        for (offset, len) in ranges.into_iter().chain([((4096 << 32) - 5000, 12_000)]) {
            let (seed, mut expected) = (seed(generator, offset), vec![0; len]);
            Stream::new(&seed, offset).read(&mut expected).unwrap();
            let check = |name: &str, fill: &dyn Fn(&mut [u8])| {
                let mut bytes = vec![0x55; len + 1];
                fill(&mut bytes[1..]);
                assert!(bytes[1..] == expected, "{len} bytes of {generator:?} from {offset}, on {name}");
            };
            samplers().for_each(|sampler| check("real lanes", &|bytes| sampler.fill(&seed, offset, bytes)));
            check("model lanes", &|bytes| fill_on(Model, &seed, offset, bytes));
        }
    }
}

/// The digests are of what SEAL 4.1.2 printed, built with GCC 12. The seed's BLAKE2Xb stream has a ternary rejection.
#[test]
fn the_samplers_give_seals_words() {
    let backends = Backends::new(rejecting_chain(10));
    for (generator, digest, ternary_bytes) in
        [(Generator::Blake2xb, "930eec4191aee6f4", 4100), (Generator::Shake256, "3af50e1ed752f946", 4096)]
    {
        let seed = Seed { generator, words: [3_575_045, 0, 0, 0, 0, 0, 0, 0] };
        for (level, cpu) in &backends.all {
            let (mut words, mut small) = (vec![0; 5 << 10], [0; 1 << 10]);
            cpu.expand(3, &mut [Expansion { seed: &seed, target: &mut words[..], poly: 0 }]).unwrap();
            assert_eq!(cpu.sampler().ternary(&seed, 0, &mut small), ternary_bytes);
            cpu.lift_small(1, &small, Form::Coefficient, &mut words[3 << 10..]);
            assert_eq!(cpu.sampler().binomial(&seed, ternary_bytes as u64, &mut small), 6 << 10);
            cpu.lift_small(1, &small, Form::Coefficient, &mut words[4 << 10..]);
            let text = String::from_iter(words.iter().map(|word| format!("{word}\n")));
            assert_eq!(&format!("{:x}", Sha256::digest(text))[..16], digest, "{generator:?} at {level:?}");
        }
    }
}

#[test]
fn small_values_from_a_seed_and_from_a_generator() {
    for (generator, len) in GENERATORS.into_iter().flat_map(|generator| [1, 2, 67, 20_000].map(|len| (generator, len)))
    {
        let seed = seed(generator, 1);
        let (ternary, binomial) = (Stream::new(&seed, 61).ternary(len), Stream::new(&seed, 61).binomial(len));
        for sampler in samplers() {
            let mut values = vec![0; len];
            assert_eq!((sampler.ternary(&seed, 61, &mut values), &values), (4 * len, &ternary));
            assert_eq!((sampler.binomial(&seed, 61, &mut values), &values), (6 * len, &binomial));
            let (mut stream, mut values) = (Stream::new(&seed, 61), vec![0; len]);
            assert_eq!(sampler.binomial_from(&mut |bytes| stream.read(bytes), &mut values), Ok(6 * len));
            assert_eq!((stream.consumed, &values), (6 * len, &binomial));
        }
    }
}

#[test]
fn ternary_rejections_anywhere_and_the_edges_of_each_value() {
    let draws =
        [0u32, 0, 1, 0x5555_5555, 0, 0x5555_5556, 0xaaaa_aaaa, 0xaaaa_aaab, 0, 0, 0, u32::MAX, 7].map(u32::to_le_bytes);
    for sampler in samplers() {
        let (mut stream, mut values) = (Stream { bytes: Box::new(draws.concat().into_iter()), consumed: 0 }, [9; 6]);
        assert_eq!(sampler.ternary_from(&mut |bytes| stream.read(bytes), &mut values), Ok(48));
        assert_eq!((stream.consumed, values), (48, [-1, -1, 0, 0, 1, 1]));
    }
}

#[test]
fn uniform_polynomials_with_rejections() {
    // Repeating the primes gives more rejections than one buffer has spares, and limbs without any in between.
    let base = rejecting_chain(10);
    let long = Arc::new(Chain { primes: base.primes.repeat(6), ..(*base).clone() });
    for chain in [long, rejecting_chain(6), rejecting_chain(2), ckks(7, &[9, 30, 50, 51, 60])] {
        let (backends, seeds) = (Backends::new(chain.clone()), GENERATORS.map(|generator| seed(generator, 2)));
        for limbs in [1, chain.primes.len()] {
            let (len, mut streams) = (limbs * chain.degree(), seeds.each_ref().map(|seed| Stream::new(seed, 0)));
            let polys = streams.each_mut().map(|stream| stream.uniform(&chain, limbs));
            assert!(chain.degree() < 1024 || streams[0].consumed > 8 * (len + 20 * limbs), "too few rejections");
            let kept = vec![7; len];
            backends.check(&kept, &[&kept[..], &polys[0], &polys[1]].concat(), |cpu, words| {
                let (first, second) = words.split_at_mut(2 * len);
                let first = Expansion { seed: &seeds[0], target: first, poly: 1 };
                cpu.expand(limbs, &mut [first, Expansion { seed: &seeds[1], target: second, poly: 0 }])
            });
        }
    }
}

#[test]
fn the_uniform_limit_itself_is_rejected() {
    let chain = ckks(1, &[40]);
    let q = chain.modulus(0).value();
    let limit = u64::MAX / q * q - 1;
    let mut words = [limit - 1, limit];
    let mut spares = [u64::MAX, 5].into_iter();
    crate::backend::cpu::steps::uniform::replace_rejected(chain.modulus(0), &mut words, || spares.next().unwrap());
    assert_eq!((words, spares.len()), ([limit - 1, 5], 0));
}

#[test]
fn a_generators_failure_reaches_the_caller() {
    let (backends, failure) = (Backends::new(ckks(2, &[40])), Err(Error::Host("no entropy".into())));
    let (cpu, mut source) = (&backends.all[0].1, |_: &mut [u8]| failure.clone().map(|_: usize| ()));
    assert_eq!(cpu.sampler().ternary_from(&mut source, &mut [0; 4]), failure);
    assert_eq!(cpu.sampler().binomial_from(&mut source, &mut [0; 4]), failure);
}
