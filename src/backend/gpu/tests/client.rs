//! Every step of `Client` gives the CPU backend's words.

use super::*;
use crate::backend::Backend;
use crate::backend::client::{Client, Decoding, Encryption, Expansion, KeyEntry, Noise, SwitchedKey, SymmetricForm};
use crate::backend::cpu::{CpuBackend, Simd};
use crate::math::primes::NttPrime;

const GENERATORS: [Generator; 2] = [Generator::Blake2xb, Generator::Shake256];

/// Its first and last primes reject about one word in 17 and one in 19.
fn rejecting_chain(log_degree: u32) -> Arc<Chain> {
    let near = |q: u64| (q >> 18..).find_map(|multiple| NttPrime::new(multiple << 18 | 1, log_degree)).unwrap();
    let primes = [u64::MAX / 17 + (1 << 20), 1 << 39, u64::MAX / 19 + (1 << 20)].map(near).to_vec();
    assert!(primes[0].modulus.uniform_limit() < u64::MAX / 18 * 17);
    Arc::new(Chain { scheme: Scheme::Ckks, form: Form::Ntt, log_degree, primes, plain_modulus: None })
}

/// Calls `check` for each device, scheme and form, with FP64 and integer primes, and both kinds of twiddle table.
fn on_each(check: impl Fn(&Session, &CpuBackend, &Chain)) {
    for &device in &*DEVICES {
        let mut chains = vec![
            rejecting_chain(10),
            chain(Scheme::Bfv, Form::Coefficient, 10, &[50, 20, 51, 45], 65_537),
            chain(Scheme::Bgv, Form::Ntt, 11, &[40, 60, 49], (1 << 60) - 1),
            chain(Scheme::Bgv, Form::Coefficient, 10, &[36, 59], 2),
            chain(Scheme::Bfv, Form::Coefficient, 12, &[60], 1 << 33),
        ];
        if !device.properties().is_emulated() {
            chains.extend([rejecting_chain(17), chain(Scheme::Bgv, Form::Ntt, 15, &[55; 16], 786_433)]);
            chains.push(chain(Scheme::Bfv, Form::Coefficient, 13, &[43, 43, 44, 44, 44], 1_032_193));
        }
        for chain in chains {
            let cpu = CpuBackend::new(chain.clone(), Simd::best(), None);
            for options in [FULL_TABLES, TableOptions { full_twiddles: false, floating: false }] {
                check(&Session::new(&Tables::new(chain.clone(), device, options)).unwrap(), &cpu, &chain);
            }
        }
    }
}

/// Names the first difference, not every word.
#[track_caller]
fn assert_same(actual: &[u64], expected: &[u64], chain: &Chain) {
    let difference = actual.iter().zip(expected).position(|(a, b)| a != b);
    assert_eq!((difference, actual.len()), (None, expected.len()), "{chain:?}");
}

/// A finished ciphertext is no longer secret.
#[track_caller]
fn assert_ciphertext(session: &Session, array: &mut DeviceArray, expected: &[u64]) {
    assert!(array.buffer().is_secret());
    assert_same(&read(session, array), expected, session.chain);
    assert!(!array.buffer().is_secret());
}

fn check_expansions(gpu: &Session, cpu: &CpuBackend, chain: &Chain, limbs: usize) {
    let len = limbs * chain.degree();
    // The polynomials of the old target, and the one to write.
    let cases = [(0, 0), (1, 1), (2, 1), (3, 1), (2, 0)];
    let seeds = Vec::from_iter((0..cases.len()).map(|number| seed(GENERATORS[number % 2], number as u64)));
    let mut words = cases.map(|(polys, _)| random_words(chain, Shape { polys, limbs }, 1));
    let mut arrays =
        words.each_ref().map(|old| if old.is_empty() { gpu.temporary(0) } else { gpu.import(old) }.unwrap());
    words.iter_mut().zip(cases).for_each(|(words, (polys, poly))| words.resize(polys.max(poly + 1) * len, 0));
    fn expansions<'a, Words: ?Sized>(
        targets: impl Iterator<Item = &'a mut Words>,
        seeds: &'a [Seed],
        cases: &[(usize, usize)],
    ) -> Vec<Expansion<'a, Words>> {
        targets.zip(seeds).zip(cases).map(|((target, seed), &(_, poly))| Expansion { seed, target, poly }).collect()
    }
    cpu.expand(limbs, &mut expansions(words.iter_mut().map(|words| &mut words[..]), &seeds, &cases)).unwrap();
    gpu.expand(limbs, &mut expansions(arrays.iter_mut(), &seeds, &cases)).unwrap();
    arrays.iter_mut().zip(words).for_each(|(array, words)| assert_same(&read(gpu, array), &words, chain));
}

#[test]
fn expansions_replace_rejected_words_and_keep_the_other_polynomials() {
    on_each(|gpu, cpu, chain| {
        [1, chain.primes.len()].into_iter().for_each(|limbs| check_expansions(gpu, cpu, chain, limbs))
    });
    // At this degree, a limb takes several turns of spares, and each thread has several words of rejections.
    for &device in &*DEVICES {
        let chain = rejecting_chain(14);
        let (tables, cpu) =
            (Tables::new(chain.clone(), device, FULL_TABLES), CpuBackend::new(chain.clone(), Simd::best(), None));
        check_expansions(&Session::new(&tables).unwrap(), &cpu, &chain, 3);
    }
}

#[test]
fn symmetric_encryptions() {
    on_each(|gpu, cpu, chain| {
        let (secret, drawn) = (random_words(chain, one(chain.primes.len()), 1), small_values(chain, -128..=127, 2));
        let seeds = [0, 1, 2].map(|number| seed(GENERATORS[number % 2], number as u64));
        let noises = [
            Noise::Binomial { seed: &seeds[1], offset: 3 * 4096 + 4095 },
            Noise::Drawn(&drawn),
            Noise::Binomial { seed: &seeds[0], offset: 64 },
        ];
        for form in [SymmetricForm::Ntt, SymmetricForm::Coefficient, SymmetricForm::SeededCoefficient] {
            for limbs in [1, chain.primes.len()] {
                let len = limbs * chain.degree();
                let (mut words, mut arrays) = (vec![0; 6 * len], <[DeviceArray; 3]>::default());
                let on_cpu = words.chunks_mut(2 * len).zip(&seeds).zip(noises);
                let on_cpu = on_cpu.map(|((target, seed), noise)| Encryption { seed, noise, entry: None, target });
                cpu.encrypt_symmetric(limbs, &secret, form, &mut Vec::from_iter(on_cpu)).unwrap();
                let on_gpu = arrays.iter_mut().zip(&seeds).zip(noises);
                let on_gpu = on_gpu.map(|((target, seed), noise)| Encryption { seed, noise, entry: None, target });
                gpu.wiping(|| {
                    gpu.encrypt_symmetric(limbs, &gpu.import(&secret[..len])?, form, &mut Vec::from_iter(on_gpu))
                })
                .unwrap();
                arrays
                    .iter_mut()
                    .zip(words.chunks(2 * len))
                    .for_each(|(array, words)| assert_ciphertext(gpu, array, words));
            }
        }
    });
}

/// The entries of keys of every kind, one for each target.
pub fn entries<'a, Words: ?Sized>(
    chain: &Chain,
    seeds: &'a [Seed],

    targets: impl Iterator<Item = &'a mut Words>,
) -> Vec<Encryption<'a, Words>> {
    let digits = (chain.primes.len() - 1).max(1);
    let entry = |(index, (target, seed))| {
        let from = match index % 5 {
            power @ 0..=2 => SwitchedKey::Power(power as u32 + 1),
            3 => SwitchedKey::Galois(2 * index as u32 - 3),
            _ => SwitchedKey::Galois(2 * chain.degree() as u32 - 1),
        };
        let entry = Some(KeyEntry { limb: index % digits, from });
        Encryption { seed, noise: Noise::Binomial { seed: &seeds[seeds.len() - 1 - index], offset: 9 }, entry, target }
    };
    targets.zip(seeds).enumerate().map(entry).collect()
}

fn with_a_given_key<Words: ?Sized>(mut entries: Vec<Encryption<Words>>) -> Vec<Encryption<Words>> {
    entries[5].entry.as_mut().unwrap().from = SwitchedKey::Given;
    entries
}

#[test]
fn whole_keys_in_one_call() {
    on_each(|gpu, cpu, chain| {
        let limbs = chain.primes.len();
        // More entries than one launch takes, in some of the chains.
        let (count, len) = (if limbs % 2 == 0 { 35 } else { 6 }, 2 * limbs * chain.degree());
        let secret = random_words(chain, Shape { polys: 2, limbs }, 1);
        let seeds = Vec::from_iter((0..count).map(|number| seed(GENERATORS[number % 3 % 2], number as u64)));
        let (mut words, mut arrays) = (vec![0; count * len], vec![DeviceArray::default(); count]);
        let mut on_cpu = with_a_given_key(entries(chain, &seeds, words.chunks_mut(len)));
        cpu.encrypt_symmetric(limbs, &secret, SymmetricForm::Ntt, &mut on_cpu).unwrap();
        gpu.wiping(|| {
            let secret = gpu.import(&secret)?;
            let mut on_gpu = with_a_given_key(entries(chain, &seeds, arrays.iter_mut()));
            gpu.encrypt_symmetric(limbs, &secret, SymmetricForm::Ntt, &mut on_gpu)
        })
        .unwrap();
        arrays
            .iter_mut()
            .zip(words.chunks(len))
            .for_each(|(array, words)| assert_same(&read(gpu, array), words, chain));
    });
}

#[test]
fn public_key_encryptions() {
    on_each(|gpu, cpu, chain| {
        let key = random_words(chain, Shape { polys: 2, limbs: chain.primes.len() }, 1);
        let (ternary, drawn) = (small_values(chain, -1..=1, 2), small_values(chain, -128..=127, 3));
        for limbs in 1..=chain.primes.len() {
            let seed = seed(GENERATORS[limbs % 2], 4);
            let binomial = |offset| Noise::Binomial { seed: &seed, offset };
            for errors in [[binomial(4101), binomial(1 << 40)], [Noise::Drawn(&drawn), binomial(0)]] {
                let (mut words, mut array) = (vec![0; 2 * limbs * chain.degree()], DeviceArray::default());
                cpu.encrypt_public(limbs, &key, &ternary, errors, &mut words).unwrap();
                gpu.encrypt_public(limbs, &gpu.import(&key).unwrap(), &ternary, errors, &mut array).unwrap();
                assert_ciphertext(gpu, &mut array, &words);
            }
        }
    });
}

/// Returns the bits of the noise.
fn check_decryption(gpu: &Session, cpu: &CpuBackend, shape: Shape, ciphertext: &[u64], form: Form) -> u32 {
    let chain = gpu.chain;
    let secret = random_words(chain, one(chain.primes.len()), 1);
    let (array, secret_array) = (gpu.import(ciphertext).unwrap(), gpu.import(&secret).unwrap());
    let check = |result: DeviceArray, expected: &[u64]| {
        let mut words = vec![0; result.len()];
        gpu.download_secret(result, &mut words).unwrap();
        assert_same(&words, expected, chain);
    };
    let (mut words, mut result) = (vec![0; shape.limbs * chain.degree()], DeviceArray::default());
    cpu.phase(shape, ciphertext, form, &secret, &mut words).unwrap();
    gpu.phase(shape, &array, form, &secret_array, &mut result).unwrap();
    check(std::mem::take(&mut result), &words);
    if chain.scheme != Scheme::Ckks {
        let factor = chain.plain().value() - 1;
        let decoding =
            if chain.scheme == Scheme::Bfv { Decoding::Scale { gamma: GAMMA } } else { Decoding::Reduce { factor } };
        cpu.decrypt(shape, ciphertext, form, &secret, decoding, &mut words).unwrap();
        gpu.decrypt(shape, &array, form, &secret_array, decoding, &mut result).unwrap();
        check(result, &words[..chain.degree()]);
    }
    let bits = gpu.noise_bits(shape, &array, form, &secret_array).unwrap();
    assert_eq!(bits, cpu.noise_bits(shape, ciphertext, form, &secret).unwrap(), "{chain:?}");
    bits
}

#[test]
fn decryptions_whose_noise_has_overflowed() {
    on_each(|gpu, cpu, chain| {
        let all = chain.primes.len();
        for (polys, limbs) in [(2, all), (3, 1), (4, all.div_ceil(2))] {
            for form in [Form::Ntt, Form::Coefficient] {
                let shape = Shape { polys, limbs };
                check_decryption(gpu, cpu, shape, &random_words(chain, shape, 2), form);
            }
        }
    });
}

#[test]
fn decryptions_of_small_phases_and_of_those_near_half_of_the_modulus() {
    on_each(|gpu, cpu, chain| {
        let shape = Shape { polys: 2, limbs: chain.primes.len() };
        // With a second polynomial of zero, the phase is the first.
        let check = |coefficient: &dyn Fn(usize, &Modulus) -> u64| {
            let limb = |q| (0..chain.degree()).map(move |at| coefficient(at, q));
            let mut words = Vec::from_iter(chain.moduli(shape.limbs).flat_map(limb));
            words.resize(shape.words(chain.degree()), 0);
            check_decryption(gpu, cpu, shape, &words, Form::Coefficient)
        };
        assert_eq!(check(&|_, _| 0), 0);
        for value in [1, -1, 1 << 20, -(1 << 64), (1 << 64) - 1] {
            check(&|at, q| q.reduce_signed(if at == 777 { value } else { 0 }));
        }
        // Here BGV's result depends on how each quotient is rounded.
        check(&|at, q| q.reduce_signed(i128::from(q.value() / 2) + at as i128 - 500));
    });
}

#[test]
fn more_words_than_the_reports_hold_are_read_in_rounds() {
    for &device in &*DEVICES {
        let words = Vec::from_iter((0..3000).map(|index| 7 * index));
        let array = device.upload_if(bytemuck::cast_slice(&words), |_, _| true).unwrap().unwrap();
        assert_eq!(device.read_words(&Vec::from_iter((0..words.len()).map(|index| (&array, index)))), Ok(words));
    }
}
