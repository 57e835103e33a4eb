//! Encryption, keys, decryption and batching, against their definitions.

use std::sync::Arc;

use num_bigint::BigInt;
use num_integer::Integer;

use super::oracle::{self, Conversion, build, convert, mul, reader, residue};
use super::random::{GENERATORS, Stream, rejecting_chain, seed};
use super::{Backends, Inputs, LEVELS, PATTERNS, Pattern, ckks, splitting, with_plain};
use crate::backend::client::{Client, Decoding, Encryption, KeyEntry, Noise, SwitchedKey, SymmetricForm};
use crate::backend::cpu::scratch::{OwnSpares, spares_are_blank};
use crate::backend::cpu::{BatchLayout, BatchSlots, BatchValues};
use crate::backend::{Backend, Shape};
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::primes::ntt_primes;

const FORMS: [Form; 2] = [Form::Coefficient, Form::Ntt];

/// Every scheme and form, on primes for every arithmetic, with rejections, and below the vector kernels' degree.
fn chains() -> Vec<Arc<Chain>> {
    let bases = [
        rejecting_chain(8),
        ckks(6, &[50, 20, 51, 45, 49]),
        ckks(1, &[9, 60]),
        ckks(7, &[60]),
        splitting(8, &[55, 60, 51]),
    ];
    let schemes = [(Scheme::Bfv, Form::Coefficient), (Scheme::Bgv, Form::Ntt), (Scheme::Bgv, Form::Coefficient)];
    let with_schemes = |(base, t): (Arc<Chain>, u64)| {
        schemes.map(|(scheme, form)| with_plain(&base, scheme, form, t)).into_iter().chain([base])
    };
    bases.into_iter().zip([65_537, (1 << 60) - 1, 2, 1 << 33, 1 << 50]).flat_map(with_schemes).collect()
}

fn one(limbs: usize) -> Shape {
    Shape { polys: 1, limbs }
}

/// Small values times `factor`, in NTT form.
fn lifted(chain: &Chain, limbs: usize, values: &[i8], factor: u64) -> Vec<u64> {
    let words = build(chain, one(limbs), |_, _, at, q| mul(residue(&values[at].into(), q), factor, q));
    oracle::transform(chain, limbs, &words, Form::Ntt)
}

fn error_factor(chain: &Chain) -> u64 {
    if chain.scheme == Scheme::Bgv { chain.plain().value() } else { 1 }
}

fn extreme_noise(degree: usize) -> Vec<i8> {
    [-128, 127, 0, -1, 1].into_iter().cycle().take(degree).collect()
}

fn symmetric(chain: &Chain, secret: &[u64], uniform: &[u64], noise: &[i8], form: SymmetricForm) -> Vec<u64> {
    let (degree, limbs) = (chain.degree(), uniform.len() / chain.degree());
    let uniform_form = if form == SymmetricForm::SeededCoefficient { Form::Coefficient } else { Form::Ntt };
    let (a, e) =
        (convert(chain, limbs, uniform, uniform_form, Form::Ntt), lifted(chain, limbs, noise, error_factor(chain)));
    let first = build(chain, one(limbs), |_, limb, at, q| {
        let at = limb * degree + at;
        2 * q - mul(a[at], secret[at], q) - e[at]
    });
    let [first_form, second_form] = match form {
        SymmetricForm::Ntt => [Form::Ntt; 2],
        SymmetricForm::Coefficient => [Form::Coefficient; 2],
        SymmetricForm::SeededCoefficient => [Form::Coefficient, Form::Ntt],
    };
    [convert(chain, limbs, &first, Form::Ntt, first_form), convert(chain, limbs, &a, Form::Ntt, second_form)].concat()
}

#[test]
fn small_values_become_residues() {
    for chain in chains().into_iter().filter(|chain| chain.scheme == Scheme::Ckks) {
        let (backends, limbs, values) =
            (Backends::new(chain.clone()), chain.primes.len(), extreme_noise(chain.degree()));
        for form in FORMS {
            let expected = convert(&chain, limbs, &lifted(&chain, limbs, &values, 1), Form::Ntt, form);
            backends.check(&[], &expected, |cpu, target| {
                cpu.lift_small(limbs, &values, form, target);
                Ok(())
            });
        }
    }
}

#[test]
fn symmetric_encryptions() {
    for (chain, pattern) in chains().into_iter().zip(PATTERNS.into_iter().cycle()) {
        let (backends, degree) = (Backends::new(chain.clone()), chain.degree());
        let secret = Inputs::new(pattern).polys(&chain, one(chain.primes.len()));
        let (seeds, drawn) = (GENERATORS.map(|generator| seed(generator, 3)), extreme_noise(degree));
        let noises = [Noise::Binomial { seed: &seeds[1], offset: 64 }, Noise::Drawn(&drawn)];
        let values = [Stream::new(&seeds[1], 64).binomial(degree), drawn.clone()];
        for form in [SymmetricForm::Ntt, SymmetricForm::Coefficient, SymmetricForm::SeededCoefficient] {
            for limbs in [1, chain.primes.len()] {
                let uniform = |i: usize| Stream::new(&seeds[i], 0).uniform(&chain, limbs);
                let expected = [0, 1].map(|i| symmetric(&chain, &secret, &uniform(i), &values[i], form)).concat();
                backends.check(&[], &expected, |cpu, words| {
                    let targets = words.chunks_mut(2 * limbs * degree).zip(&seeds).zip(noises);
                    let encryptions =
                        targets.map(|((target, seed), noise)| Encryption { seed, noise, entry: None, target });
                    cpu.encrypt_symmetric(limbs, &secret, form, &mut Vec::from_iter(encryptions))
                });
            }
        }
    }
}

#[test]
fn whole_keys_in_one_call() {
    for chain in chains().into_iter().filter(|chain| chain.primes.len() > 1) {
        let (degree, limbs, mut inputs) = (chain.degree(), chain.primes.len(), Inputs::new(Pattern::Random));
        let secrets = inputs.polys(&chain, Shape { polys: 2, limbs });
        let (secret, given) = secrets.split_at(limbs * degree);
        // With the longest chain, these keys have more entries than have their noise drawn at a time.
        let kinds = if limbs == 5 { 17 } else { 6 };
        let key = |number: usize| match number {
            0..=2 => SwitchedKey::Power(number as u32 + 1),
            5 => SwitchedKey::Given,
            _ => SwitchedKey::Galois(((2 * degree + 2 * number - 7) % (2 * degree)) as u32),
        };
        let switched = |number| match key(number) {
            SwitchedKey::Power(power) => {
                build(&chain, one(limbs), |_, limb, at, q| oracle::pow(secret[limb * degree + at], power.into(), q))
            }
            SwitchedKey::Given => given.to_vec(),
            SwitchedKey::Galois(element) => {
                let coefficients = oracle::transform(&chain, limbs, secret, Form::Coefficient);
                let moved = oracle::move_terms(&chain, limbs, &coefficients, |exponent| exponent * element as usize);
                oracle::transform(&chain, limbs, &moved, Form::Ntt)
            }
        };
        let seeds = Vec::from_iter((0..kinds * (limbs - 1)).map(|index| seed(GENERATORS[0], index as u64)));
        let mut expected = Vec::new();
        for (index, seed) in seeds.iter().enumerate() {
            let (uniform, noise) = (Stream::new(seed, 0).uniform(&chain, limbs), Stream::new(seed, 9).binomial(degree));
            let mut words = symmetric(&chain, secret, &uniform, &noise, SymmetricForm::Ntt);
            let (from, limb) = (switched(index / (limbs - 1)), index % (limbs - 1));
            let (q, special) = (chain.modulus(limb).value(), chain.modulus(limbs - 1).value());
            (limb * degree..(limb + 1) * degree).for_each(|at| words[at] = (words[at] + mul(from[at], special, q)) % q);
            expected.extend(words);
        }
        Backends::new(chain.clone()).check(&[], &expected, |cpu, words| {
            let entries =
                words.chunks_mut(2 * limbs * degree).zip(&seeds).enumerate().map(|(index, (target, seed))| {
                    let entry = Some(KeyEntry { limb: index % (limbs - 1), from: key(index / (limbs - 1)) });
                    Encryption { seed, noise: Noise::Binomial { seed, offset: 9 }, entry, target }
                });
            cpu.encrypt_symmetric(limbs, &secrets, SymmetricForm::Ntt, &mut Vec::from_iter(entries))
        });
    }
}

#[test]
fn public_key_encryptions() {
    for (chain, pattern) in chains().into_iter().zip(PATTERNS.into_iter().cycle()) {
        let (backends, degree, all) = (Backends::new(chain.clone()), chain.degree(), chain.primes.len());
        let (key, seed) = (Inputs::new(pattern).polys(&chain, Shape { polys: 2, limbs: all }), seed(GENERATORS[0], 4));
        let mut stream = Stream::new(&seed, 0);
        let (ternary, errors) = (stream.ternary(degree), [stream.binomial(degree), extreme_noise(degree)]);
        let noises = [Noise::Binomial { seed: &seed, offset: 4 * degree as u64 }, Noise::Drawn(&errors[1])];
        let u = lifted(&chain, all, &ternary, 1);
        let e = errors.each_ref().map(|values| lifted(&chain, all, values, error_factor(&chain)));
        for limbs in 1..=all {
            let (shape, key_word) = (Shape { polys: 2, limbs: all.min(limbs + 1) }, reader(&chain, all, &key));
            let sum = build(&chain, shape, |poly, limb, at, q| {
                mul(key_word(poly, limb, at), u[limb * degree + at], q) + e[poly][limb * degree + at]
            });
            let mut sum = oracle::transform(&chain, shape.limbs, &sum, Form::Coefficient);
            if limbs < all {
                sum = oracle::divide(&chain, shape, &sum, chain.modulus(limbs).value());
            }
            let expected = convert(&chain, limbs, &sum, Form::Coefficient, chain.form);
            backends.check(&[], &expected, |cpu, target| cpu.encrypt_public(limbs, &key, &ternary, noises, target));
        }
    }
}

/// A ciphertext in NTT form whose phase has these coefficients.
fn ciphertext_of(chain: &Chain, shape: Shape, secret: &[u64], phase: &[BigInt], inputs: &mut Inputs) -> Vec<u64> {
    let (degree, rest) = (chain.degree(), inputs.polys(chain, Shape { polys: shape.polys - 1, ..shape }));
    let wanted = build(chain, one(shape.limbs), |_, _, at, q| residue(&phase[at], q));
    let (wanted, word) = (oracle::transform(chain, shape.limbs, &wanted, Form::Ntt), reader(chain, shape.limbs, &rest));
    let first = build(chain, one(shape.limbs), |_, limb, at, q| {
        let term =
            |poly: usize| mul(word(poly - 1, limb, at), oracle::pow(secret[limb * degree + at], poly as u64, q), q);
        (1..shape.polys).fold(wanted[limb * degree + at], |difference, poly| (difference + q - term(poly)) % q)
    });
    [&first[..], &rest].concat()
}

fn decoded(chain: &Chain, moduli: &[u64], conversion: &Conversion, x: &BigInt, decoding: Decoding) -> u64 {
    let (t, product) = (chain.plain().value(), &conversion.product);
    match decoding {
        Decoding::Scale { gamma } => {
            let sum = conversion.apply(|_, q| residue(&(x * t * gamma), q));
            let z = |m: u64| mul(residue(&-&sum, m), oracle::inverse(product, m), m);
            let centred = BigInt::from(z(gamma)) - if z(gamma) > gamma / 2 { gamma } else { 0 };
            mul(residue(&(z(t) - centred), t), oracle::inverse(&gamma.into(), t), t)
        }
        Decoding::Reduce { factor } => {
            let fraction = |&q: &u64| mul(residue(x, q), oracle::inverse(&(product / q), q), q) as f64 / q as f64;
            let v = (moduli.iter().map(fraction).fold(0.0, |sum, term| sum + term) + 0.5) as u64;
            mul(residue(&(conversion.apply(|_, q| residue(x, q)) - product * v), t), factor, t)
        }
    }
}

#[test]
fn decryption_even_where_the_noise_has_overflowed() {
    let gamma = ntt_primes(61, 11).next().unwrap().modulus.value();
    // The long chain needs more than one 128-bit sum, and the wide one more than one task.
    let more = [ckks(1, &[60; 140]), ckks(11, &[40, 60])].map(|base| with_plain(&base, Scheme::Bgv, Form::Ntt, 65_537));
    // Either side of the least t for vector code, and more limbs than one sum of vectors holds.
    let edges = [(ckks(6, &[30]), 127), (ckks(6, &[30, 55]), 128), (ckks(6, &[60; 16]), (1 << 50) + 1)];
    let more = more.into_iter().chain(edges.map(|(base, t)| with_plain(&base, Scheme::Bgv, Form::Ntt, t)));
    let chains = chains().into_iter().filter(|chain| (chain.scheme, chain.form) == (Scheme::Bgv, Form::Ntt));
    let mut misrounded = 0;
    for chain in chains.chain(more) {
        let (backends, all, t) = (Backends::new(chain.clone()), chain.primes.len(), chain.plain().value());
        for ((polys, limbs), pattern) in [(2, all), (3, 1), (5, all.min(3))].into_iter().zip(PATTERNS) {
            let (shape, moduli, mut inputs) =
                (Shape { polys, limbs }, oracle::moduli(&chain, limbs), Inputs::new(pattern));
            let (conversion, secret) = (Conversion::new(&moduli), inputs.polys(&chain, one(all)));
            let (product, anywhere) =
                (&conversion.product, Inputs::new(Pattern::Random).words(chain.degree(), 1 << 62));
            // Close to where BGV's rounding turns, close to where BFV's does, close to zero, and anywhere.
            let phase = Vec::from_iter(anywhere.iter().enumerate().map(|(at, &word)| match at % 4 {
                0 => product / 2 + at / 4 - 4,
                1 => product * (2 * (word % t) + 1) / (2 * t) + at % 3 - 1,
                2 => BigInt::from(at / 4) - 4,
                _ => (product * word) >> 62,
            }));
            let transformed = ciphertext_of(&chain, shape, &secret, &phase, &mut inputs);
            let residues = build(&chain, one(limbs), |_, _, at, q| residue(&phase[at], q));
            let decodings =
                [Decoding::Scale { gamma }, Decoding::Reduce { factor: 1 }, Decoding::Reduce { factor: t - 1 }];
            let plains = decodings
                .map(|how| Vec::from_iter(phase.iter().map(|x| decoded(&chain, &moduli, &conversion, x, how))));
            let exact = phase.iter().map(|x| residue(&centred(x, product), t));
            misrounded += exact.zip(&plains[1]).filter(|(exact, rounded)| exact != *rounded).count();
            for form in FORMS {
                let ciphertext = convert(&chain, limbs, &transformed, Form::Ntt, form);
                let expected = convert(&chain, limbs, &residues, Form::Coefficient, form);
                backends.check(&[], &expected, |cpu, target| cpu.phase(shape, &ciphertext, form, &secret, target));
                for (how, plain) in decodings.into_iter().zip(&plains) {
                    backends
                        .check(&[], plain, |cpu, target| cpu.decrypt(shape, &ciphertext, form, &secret, how, target));
                }
            }
        }
    }
    assert!(misrounded > 0, "no coefficient tells SEAL's doubles from exact rounding");
}

fn centred(x: &BigInt, product: &BigInt) -> BigInt {
    let half = product / 2;
    BigInt::mod_floor(&(x + &half), product) - half
}

#[test]
fn the_noise_has_the_bits_of_its_largest_coefficient() {
    let several_tiles = with_plain(&ckks(10, &[60, 30, 50, 55, 40]), Scheme::Bfv, Form::Coefficient, 65_537);
    for chain in chains().into_iter().filter(|chain| chain.scheme != Scheme::Ckks).chain([several_tiles]) {
        let (backends, all, mut inputs) =
            (Backends::new(chain.clone()), chain.primes.len(), Inputs::new(Pattern::Random));
        let secret = inputs.polys(&chain, one(all));
        for shape in [Shape { polys: 2, limbs: all }, Shape { polys: 3, limbs: 1 }] {
            let product = Conversion::new(&oracle::moduli(&chain, shape.limbs)).product;
            let factor = if chain.scheme == Scheme::Bfv { chain.plain().value() } else { 1 };
            let over_factor = BigInt::from(factor).modinv(&product).unwrap();
            let powers = [0, 1, 63, 64, 128, product.bits() - 2].into_iter().filter(|&bits| bits + 2 <= product.bits());
            let peaks = powers.flat_map(|bits| [BigInt::from(1) << bits, (BigInt::from(1) << bits) - 1]);
            for peak in peaks.chain([&product / 2]).flat_map(|peak: BigInt| [-&peak, peak]) {
                // The others are just smaller, of either sign, so that a wrong comparison of any digit shows.
                let shortfalls = inputs.words(chain.degree(), 1 << 20);
                let smaller = |&word: &u64| {
                    (&peak * ((1 << 20) - 1 - (word >> (word % 21))) / (1 << 20)) * (1 - 2 * (word as i64 % 2))
                };
                let mut noise: Vec<BigInt> = shortfalls.iter().map(smaller).collect();
                noise[shortfalls[0] as usize % chain.degree()] = peak.clone();
                let phase = Vec::from_iter(noise.iter().map(|x| x * &over_factor));
                let ciphertext = ciphertext_of(&chain, shape, &secret, &phase, &mut inputs);
                let ciphertext = convert(&chain, shape.limbs, &ciphertext, Form::Ntt, chain.form);
                for (level, cpu) in &backends.all {
                    let bits = cpu.noise_bits(shape, &ciphertext, chain.form, &secret);
                    assert_eq!(bits, Ok(peak.bits() as u32), "{peak} at {level:?} with {chain:?}");
                }
            }
        }
    }
}

#[test]
fn batching_and_its_range_check() {
    for (log_degree, bits) in [(1, 3), (6, 9), (8, 20), (8, 50), (7, 60)] {
        let (prime, degree) = (ntt_primes(bits, log_degree).next().unwrap(), 1 << log_degree);
        let (t, positions) = (prime.modulus.value(), Vec::from_iter((0..degree).map(|slot| (5 * slot + 1) % degree)));
        let backends = Backends::new(with_plain(&ckks(log_degree, &[55]), Scheme::Bfv, Form::Coefficient, t));
        let mut slots = Vec::from_iter(0..degree as u32);
        slots.sort_by_key(|&slot| positions[slot as usize]);
        let (layout, half) = (BatchLayout { root: prime.root, positions: &positions, slots: &slots }, (t / 2) as i64);
        let signed =
            |words: &[u64]| Vec::from_iter(words.iter().map(|&x| x as i64 - if x > t / 2 { t as i64 } else { 0 }));
        for (len, pattern) in [0, degree - 1, degree].into_iter().flat_map(|len| PATTERNS.map(|pattern| (len, pattern)))
        {
            let words = Inputs::new(pattern).words(len, t);
            let (mut placed, mut padded) = (vec![0; degree], words.clone());
            padded.resize(degree, 0);
            positions.iter().zip(&words).for_each(|(&position, &word)| placed[position] = word);
            for values in [BatchValues::Unsigned(&words), BatchValues::Signed(&signed(&words))] {
                backends.check(&[], &oracle::transform_limb(prime, &placed, Form::Coefficient), |cpu, target| {
                    assert!(cpu.batch_is_in_range(values));
                    cpu.place_batch(layout, values, target);
                    cpu.interpolate(1, layout.root, target)
                });
            }
            let values = oracle::transform_limb(prime, &padded, Form::Ntt);
            let expected = Vec::from_iter(positions.iter().map(|&position| values[position]));
            for (level, cpu) in &backends.all {
                let (mut unsigned_slots, mut signed_slots) = (vec![7; degree], vec![7; degree]);
                cpu.decode_batch(layout, &words, BatchSlots::Unsigned(&mut unsigned_slots));
                cpu.decode_batch(layout, &words, BatchSlots::Signed(&mut signed_slots));
                assert_eq!((&unsigned_slots, signed_slots), (&expected, signed(&expected)), "{level:?} with t = {t}");
            }
        }
        for ((_, cpu), position) in backends.all.iter().flat_map(|backend| [0, 17, 34].map(|at| (backend, at))) {
            let (mut unsigned, mut signed) = ([t - 1; 35], [-half; 35]);
            for bad in [t, 1 << 63, (1 << 63) + t, u64::MAX] {
                unsigned[position] = bad;
                assert!(!cpu.batch_is_in_range(BatchValues::Unsigned(&unsigned)), "{bad} with t = {t}");
            }
            for bad in [half + 1, -half - 1, i64::MAX, i64::MIN] {
                signed[position] = bad;
                assert!(!cpu.batch_is_in_range(BatchValues::Signed(&signed)), "{bad} with t = {t}");
            }
        }
    }
}

#[test]
fn no_step_leaves_a_secret_in_scratch_memory() {
    let (plain, shape) = (ntt_primes(20, 8).next().unwrap(), Shape { polys: 3, limbs: 2 });
    let chain = with_plain(&rejecting_chain(8), Scheme::Bgv, Form::Coefficient, plain.modulus.value());
    let (cpu, seed) = (LEVELS[0].backend(&chain, 1), seed(GENERATORS[0], 5));
    let words = Inputs::new(Pattern::Random).polys(&chain, Shape { polys: 2, limbs: 3 });
    let ciphertext = Inputs::new(Pattern::Random).polys(&chain, shape);
    let (noise, positions) = (Noise::Binomial { seed: &seed, offset: 0 }, Vec::from_iter(0..256));
    let symmetric = |form, entry, target: &mut [u64]| {
        cpu.encrypt_symmetric(3, &words, form, &mut [Encryption { seed: &seed, noise, entry, target }]).unwrap();
    };
    type Step<'a> = &'a (dyn Fn(&mut [u64]) + Sync);
    let steps: [Step; 9] = [
        &|_| assert_eq!(cpu.sampler().ternary(&seed, 0, &mut [0; 256]), 1024),
        &|_| assert_eq!(cpu.sampler().binomial(&seed, 0, &mut [0; 256]), 1536),
        &|target| symmetric(SymmetricForm::Coefficient, None, target),
        &|target| symmetric(SymmetricForm::Ntt, Some(KeyEntry { limb: 1, from: SwitchedKey::Galois(3) }), target),
        &|target| cpu.encrypt_public(2, &words, &[1; 256], [noise; 2], target).unwrap(),
        &|target| cpu.phase(shape, &ciphertext, chain.form, &words, target).unwrap(),
        &|target| cpu.decrypt(shape, &ciphertext, chain.form, &words, Decoding::Reduce { factor: 1 }, target).unwrap(),
        &|_| assert!(cpu.noise_bits(shape, &ciphertext, chain.form, &words).unwrap() > 0),
        &|target| {
            cpu.decode_batch(
                BatchLayout { root: plain.root, positions: &positions, slots: &[] },
                &[3],
                BatchSlots::Unsigned(target),
            )
        },
    ];
    // A new thread has no scratch memory from other tests.
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let _spares = OwnSpares::new();
            for (number, step) in steps.iter().enumerate() {
                step(&mut vec![0; words.len()]);
                assert!(spares_are_blank(), "step {number}");
            }
        });
    });
}
