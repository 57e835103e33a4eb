//! Each method of key switching.

use num_bigint::BigInt;

use super::oracle::{self, build, convert, reader, residue};
use super::steps::{every_scheme_and_form, for_each_case, large};
use super::{Backends, Inputs, Pattern, ckks};
use crate::backend::cpu::steps::Tables;
use crate::backend::cpu::{CpuBackend, Simd};
use crate::backend::sums::Sum;
use crate::backend::switching::{Method, Switch};
use crate::backend::{Backend, Shape};
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::decomposition::{Group, groups};

fn slices(vectors: &[Vec<u64>]) -> Vec<&[u64]> {
    vectors.iter().map(Vec::as_slice).collect()
}

fn make_key(chain: &Chain, limbs: usize, inputs: &mut Inputs) -> Vec<Vec<u64>> {
    (0..limbs).map(|_| inputs.polys(chain, Shape { polys: 2, limbs: chain.primes.len() })).collect()
}

/// What a key switch has to make of polynomials in coefficient form, in the chain's form.
fn expected(chain: &Chain, input: &[u64], element: Option<u32>, key: &[&[u64]]) -> Vec<u64> {
    let (limbs, len) = (key.len(), key.len() * chain.degree());
    let moved = oracle::move_terms(chain, limbs, input, |i| i * element.unwrap_or(1) as usize);
    let (addend, digits) = moved.split_at(moved.len() - len);
    let switched = oracle::switch_key(chain, digits, key);
    let (x, y) = (reader(chain, limbs, &switched), reader(chain, limbs, addend));
    in_form(chain, limbs, &build(chain, Shape { polys: 2, limbs }, |p, l, at, _| x(p, l, at) + y(p, l, at)))
}

fn in_form(chain: &Chain, limbs: usize, words: &[u64]) -> Vec<u64> {
    convert(chain, limbs, words, Form::Coefficient, chain.form)
}

fn switch(
    cpu: &CpuBackend,
    target: &mut [u64],
    element: Option<u32>,
    key: &[&[u64]],
    method: Method<[u64]>,
) -> Option<u32> {
    let switch = Switch { limbs: key.len(), elements: element.as_slice(), key, rescales: false };
    cpu.switch_keys(switch, method, target).unwrap()
}

fn decomposed(cpu: &CpuBackend, target: &mut [u64], element: Option<u32>, key: &[&[u64]]) {
    let mut prepared = vec![vec![u64::MAX; cpu.prepared_len()]; key.len()];
    cpu.prepare_entries(key, &mut Vec::from_iter(prepared.iter_mut().map(Vec::as_mut_slice))).unwrap();
    switch(cpu, target, element, key, Method::Decomposed(&slices(&prepared)));
}

fn check_key_switches(backends: &Backends, chain: &Chain, limbs: usize, inputs: &mut Inputs) {
    let key = make_key(chain, limbs, inputs);
    let key = slices(&key);
    let rotation = [3, 2 * chain.degree() - 1, chain.degree() + 1][inputs.pattern as usize] as u32;
    for (element, polys) in [(None, 3), (Some(rotation), 2)] {
        let input = inputs.polys(chain, Shape { polys, limbs });
        let (input, expected) = (in_form(chain, limbs, &input), expected(chain, &input, element, &key));
        backends.check(&input, &expected, |cpu, target| {
            switch(cpu, target, element, &key, Method::Direct);
            Ok(())
        });
        backends.check(&input, &expected, |cpu, target| {
            decomposed(cpu, target, element, &key);
            Ok(())
        });
    }
}

#[test]
fn key_switches() {
    for_each_case(every_scheme_and_form(), |backends, chain, primes, inputs| {
        [1, primes - 1].into_iter().for_each(|limbs| check_key_switches(backends, chain, limbs, inputs));
    });
}

#[test]
fn key_switches_with_many_blocks_or_many_digits() {
    let many_digits = [ckks(6, &[60; 65]), ckks(6, &[50; 6]), ckks(6, &[49; 9]), ckks(6, &[47; 34])];
    for_each_case(
        [Scheme::Bfv, Scheme::Bgv].map(large).into_iter().chain(many_digits),
        |backends, chain, n, inputs| {
            check_key_switches(backends, chain, n - 1, inputs);
        },
    );
}

/// The words that a rotation of `input` by `element` keeps, if it keeps any. That rotation is checked too.
fn keep(cpu: &CpuBackend, input: &[u64], element: u32, key: &[&[u64]], expected: &[u64]) -> Option<Vec<u64>> {
    let (limbs, mut target) = (key.len(), input.to_vec());
    let mut kept = vec![u64::MAX; limbs * (limbs + 1) * cpu.degree()];
    let kept_element = switch(cpu, &mut target, Some(element), key, Method::KeepingDigits(&mut kept));
    assert!(target == expected && kept_element.is_none_or(|kept| kept == element));
    kept_element.map(|_| kept)
}

#[test]
fn hoisted_rotations() {
    let wide = [ckks(6, &[60; 20]), ckks(6, &[50; 6])];
    let chains = every_scheme_and_form().step_by(3).chain([Scheme::Bfv, Scheme::Bgv].map(large)).chain(wide);
    for_each_case(chains, |backends, chain, primes, inputs| {
        let (limbs, order) =
            (if matches!(inputs.pattern, Pattern::Edges) { 1 } else { primes - 1 }, 2 * chain.degree() as u32);
        let key = make_key(chain, limbs, inputs);
        let key = slices(&key);
        let input = Vec::from_iter(inputs.polys(chain, Shape { polys: 2, limbs }).iter().map(|&word| word.max(1)));
        let [kept_element, element] = [[3, 13], [order - 1, 3], [5, 5]][inputs.pattern as usize].map(|e| e % order);
        let [first, second] = [kept_element, element].map(|element| expected(chain, &input, Some(element), &key));
        let input = in_form(chain, limbs, &input);
        backends.check(&input, &second, |cpu, target| {
            let kept = keep(cpu, &input, kept_element, &key, &first).expect("no coefficient is zero");
            switch(cpu, target, Some(element), &key, Method::Hoisted { digits: &kept, element: kept_element });
            Ok(())
        });
    });
}

#[test]
fn a_zero_coefficient_anywhere_keeps_the_digits_from_being_shared() {
    let (chain, mut inputs) = (ckks(6, &[40, 60, 50]), Inputs::new(Pattern::Random));
    let (backends, key) = (Backends::new(chain.clone()), make_key(&chain, 2, &mut inputs));
    let (key, len) = (slices(&key), 2 * chain.degree());
    for place in 0..2 * len {
        let mut input = inputs.polys(&chain, Shape { polys: 2, limbs: 2 });
        input[place] = 0;
        let (input, expected) = (in_form(&chain, 2, &input), expected(&chain, &input, Some(3), &key));
        let (_, cpu) = &backends.all[place % backends.all.len()];
        // The first polynomial has no digits.
        assert_eq!(keep(cpu, &input, 3, &key, &expected).is_some(), place < len, "{place}");
    }
}

/// A key whose lifted coefficients are all as large as they can be, positive in one polynomial and negative in the other.
fn largest_lifts(chain: &Chain, groups: &[Group]) -> Vec<u64> {
    let shape = Shape { polys: 2, limbs: chain.primes.len() };
    let coefficients = build(chain, shape, |poly, limb, _, q| {
        let group = groups.iter().find(|group| group.primes.contains(&limb)).unwrap();
        let product: BigInt = group.primes.iter().map(|&prime| BigInt::from(chain.modulus(prime).value())).product();
        // Any nearer to half of the product, and the estimate of `w` could choose the other sign.
        let lift: BigInt = (&product >> 1) - (&product >> 12);
        residue(&if poly == 0 { lift } else { -lift }, q)
    });
    oracle::transform(chain, shape.limbs, &coefficients, Form::Ntt)
}

#[test]
fn every_grouping_holds_the_largest_sums_and_has_no_prime_to_spare() {
    for (bits, count) in (20..=60).flat_map(|bits| [2, 3, 5].map(|count| (bits, count))) {
        let (chain, limbs) = (ckks(6, &[bits; 7]), [6, 6, 3][bits as usize % 3]);
        let input = Inputs::new(Pattern::Largest).polys(&chain, Shape { polys: 3, limbs });
        let mut backends = Backends::new(chain.clone());
        let (level, cpu) = backends.all.swap_remove(bits as usize % backends.all.len());
        let Some(enough) = groups(&chain, count, f64::from(cpu.decomposition_bits()) - 0.002) else { continue };
        let entry = largest_lifts(&chain, &enough);
        let key = vec![&entry[..]; limbs];
        let (input, expected) = (in_form(&chain, limbs, &input), expected(&chain, &input, None, &key));
        let agrees = |groups| {
            let (cpu, mut target) =
                (CpuBackend { tables: Tables::with_groups(7, groups), ..level.backend(&chain, 1) }, input.clone());
            decomposed(&cpu, &mut target, None, &key);
            target.starts_with(&expected)
        };
        let too_few = enough.iter().map(|group| Group { auxiliary: (group.auxiliary - 1).max(1), ..group.clone() });
        assert!(limbs < 6 || enough[0].auxiliary == 1 || !agrees(too_few.collect()), "{bits} bits, {count} primes");
        assert!(agrees(enough), "{bits} bits, {count} primes, {level:?}");
    }
}

#[test]
fn sums_of_key_switches_round_each_term_and_know_its_first_words() {
    let chains = every_scheme_and_form().step_by(2).chain([large(Scheme::Bgv)]).filter(|chain| chain.form == Form::Ntt);
    for_each_case(chains, |backends, chain, primes, inputs| {
        let (limbs, degree) = (primes - 1, chain.degree());
        let key = make_key(chain, limbs, inputs);
        let key = slices(&key);
        // The largest digits go up to what a word holds.
        let is_full = matches!(inputs.pattern, Pattern::Largest) && degree <= 64;
        let terms = chain.most_digit_terms(limbs).min(if is_full { 17 } else { 2 });
        for (element, rescales) in [(None, !is_full), (Some(3), is_full)] {
            let shape = Shape { polys: if element.is_some() { 2 } else { 3 }, limbs };
            let sources = Vec::from_iter((0..terms).map(|_| inputs.polys(chain, shape)));
            let (result, mut words) = (Shape { polys: 2, limbs: limbs - usize::from(rescales) }, Vec::new());
            let mut total = vec![0; result.words(degree)];
            for source in &sources {
                let switched = expected(chain, source, element, &key);
                let mut rescaled = switched.clone();
                if rescales {
                    let dividend = convert(chain, limbs, &switched, Form::Ntt, Form::Coefficient);
                    let divisor = chain.modulus(limbs - 1).value();
                    rescaled = in_form(
                        chain,
                        limbs - 1,
                        &oracle::divide(chain, Shape { polys: 2, limbs }, &dividend, divisor),
                    );
                }
                words.push([rescaled[0], rescaled[rescaled.len() / 2]]);
                let (x, y) = (reader(chain, result.limbs, &total), reader(chain, result.limbs, &rescaled));
                let sum = build(chain, result, |p, l, at, _| x(p, l, at) + y(p, l, at));
                drop(x);
                total = sum;
            }
            let sources = Vec::from_iter(sources.iter().map(|source| in_form(chain, limbs, source)));
            backends.check(&[], &total, |cpu, target| {
                let switch = Switch { limbs, elements: element.as_slice(), key: &key, rescales };
                let terms = Vec::from_iter((0..terms).map(|term| Sum::of(term, shape)));
                assert_eq!(cpu.sum_switches(switch, &terms, |term| &sources[term][..], true, target)?, words);
                Ok(())
            });
        }
    });
}

/// The differential tests rely on these choices, at levels that this processor may lack.
#[test]
fn every_level_shares_work_where_the_chain_is_long_enough() {
    for simd in [Simd::Scalar, Simd::Avx2, Simd::Avx512, Simd::Avx512Ifma] {
        let backend = |log_degree, widths: &[u32]| {
            let auxiliary_bits = if simd == Simd::Scalar { 60 } else { 49 };
            CpuBackend {
                simd,
                auxiliary_bits,
                ..CpuBackend::new(ckks(log_degree, widths), Simd::Scalar, 2.try_into().ok())
            }
        };
        let short = backend(10, &[60, 50, 55, 60]);
        let costs = short.switch_costs(3);
        assert!(!costs.favours_decomposition(), "{simd:?}");
        assert!(costs.keeping - costs.direct <= 3 * (costs.direct - costs.hoisted), "{simd:?}: {costs:?}");
        assert_eq!([false, true].map(|rescales| short.terms_to_sum(3, rescales, 20)), [16; 2], "{simd:?}");
        assert_eq!([false, true].map(|rescales| short.terms_to_sum(3, rescales, 8)), [8; 2], "{simd:?}");

        let (log_degree, primes) = match simd {
            Simd::Scalar => (10, 64),
            Simd::Avx2 => (7, 32),
            _ => (10, 48),
        };
        let long = backend(log_degree, &vec![60; primes]);
        assert!(long.switch_costs(primes - 3).favours_decomposition(), "{simd:?}");
        let costs = long.switch_costs(primes - 1);
        let calls = (primes as u64 - 1) * costs.preparing / (costs.direct - costs.decomposed);
        assert!((6..90).contains(&calls), "{simd:?}: {calls}");
    }
}
