//! CKKS encoding and decoding, against transforms that run stage by stage and long integers.

use num_bigint::BigInt;
use rand::{Rng, SeedableRng, rngs::SmallRng};

use super::oracle::{self, Conversion, build, residue};
use super::{Backends, Inputs, PATTERNS, ckks};
use crate::backend::{Backend, Shape, SlotValues};
use crate::math::chain::{Chain, Form};
use crate::math::slots::{Complex, SlotTables};

fn mul([a, b]: Complex, [c, d]: Complex) -> Complex {
    [a * c - b * d, a * d + b * c]
}

fn sum_and_difference([a, b]: Complex, [c, d]: Complex) -> (Complex, Complex) {
    ([a + c, b + d], [a - c, b - d])
}

/// The pairs of positions of each stage in turn, with the number of their root.
fn butterflies(degree: usize, gaps: impl Iterator<Item = usize>) -> impl Iterator<Item = (usize, usize, usize)> {
    let spans = gaps.flat_map(move |gap| (0..degree).step_by(2 * gap).map(move |start| (start, gap)));
    spans.zip(1..).flat_map(|((start, gap), root)| (start..start + gap).map(move |i| (i, i + gap, root)))
}

fn encode(chain: &Chain, values: &[Complex], scale: f64, tables: &SlotTables) -> Vec<u64> {
    let (degree, limbs) = (chain.degree(), chain.primes.len());
    let mut points = vec![[0.0; 2]; degree];
    for (&[re, im], &position) in values.iter().zip(&tables.positions) {
        (points[position as usize], points[degree - 1 - position as usize]) = ([re, im], [re, -im]);
    }
    for (i, j, root) in butterflies(degree, (0..chain.log_degree).map(|stage| 1 << stage)) {
        let scaled = |x: Complex| x.map(|part| if root == degree - 1 { part * (scale / degree as f64) } else { part });
        let (sum, difference) = sum_and_difference(points[i], points[j]);
        (points[i], points[j]) = (scaled(sum), mul(difference, scaled(tables.inverse_roots[root])));
    }
    let rounded = |_, _, at: usize, q: u64| (points[at][0].round() as i128).rem_euclid(q.into()) as u64;
    oracle::transform(chain, limbs, &build(chain, Shape { polys: 1, limbs }, rounded), Form::Ntt)
}

fn decode(chain: &Chain, integers: &[BigInt], product: &BigInt, scale: f64, tables: &SlotTables) -> Vec<Complex> {
    let word = |x: &BigInt, index| i128::from(x.iter_u64_digits().nth(index).unwrap_or(0));
    let mut points = Vec::from_iter(integers.iter().map(|x| {
        let (mut sum, mut unit) = (0.0, 1.0 / scale);
        for index in 0..chain.primes.len() {
            let digit = word(x, index) - if x * 2 > *product { word(product, index) } else { 0 };
            sum += if digit == 0 { 0.0 } else { digit as f64 * unit };
            unit *= 2f64.powi(64);
        }
        [sum, 0.0]
    }));
    for (i, j, root) in butterflies(chain.degree(), (0..chain.log_degree).rev().map(|stage| 1 << stage)) {
        (points[i], points[j]) = sum_and_difference(points[i], mul(points[j], tables.forward_roots[root]));
    }
    tables.positions.iter().map(|&position| points[position as usize]).collect()
}

#[test]
fn encoding() {
    let mut random = SmallRng::seed_from_u64(1);
    let widths = Vec::from_iter(20..=60);
    for chain in [ckks(1, &[60, 4]), ckks(2, &[30]), ckks(6, &widths), ckks(12, &[60, 40, 50])] {
        let (backends, limbs, slots) = (Backends::new(chain.clone()), chain.primes.len(), chain.degree() / 2);
        let tables = &SlotTables::with_generator(3, chain.log_degree);
        let check = |values: SlotValues, complex: &[Complex], scale: f64| {
            backends.check(&[], &encode(&chain, complex, scale, tables), |cpu, target| {
                cpu.encode(limbs, values, scale, tables, target)
            });
        };
        for bits in [3, 43, 64, 85, 125] {
            let values = Vec::from_iter((0..slots).map(|_| [(); 2].map(|()| random.random_range(-1.0..1.0))));
            check(SlotValues::Complex(&values), &values, 2f64.powi(bits));
            check(SlotValues::Complex(&values[1..]), &values[1..], 2f64.powi(bits));
        }
        // Equal slots give exactly that constant, so these reach the rounding as they are.
        let ties = [0.5, 1.5, 2.5, 0.5f64.next_down(), 2f64.powi(42) - 0.5, 2f64.powi(51) + 0.5];
        for value in ties.into_iter().chain([0.0, 2f64.powi(126).next_down()]).flat_map(|value| [value, -value]) {
            check(SlotValues::Real(&vec![value; slots]), &vec![[value, 0.0]; slots], 1.0);
        }
    }
}

#[test]
fn decoding() {
    let widths = Vec::from_iter(20..=60);
    let chains = [ckks(1, &[60; 256]), ckks(2, &[30]), ckks(3, &[32, 32]), ckks(6, &widths), ckks(12, &[60, 40, 50])];
    for (chain, pattern) in chains.iter().flat_map(|chain| PATTERNS.map(|pattern| (chain, pattern))) {
        let (limbs, degree) = (chain.primes.len(), chain.degree());
        let (backends, tables) = (Backends::new(chain.clone()), &SlotTables::with_generator(5, chain.log_degree));
        let product = Conversion::new(&oracle::moduli(chain, limbs)).product;
        let words = Inputs::new(pattern).words(degree, u64::MAX);
        // Small integers of both signs, and where doubles can hold them, the two on either side of Q / 2.
        let mut integers =
            Vec::from_iter(words.into_iter().map(|x| (BigInt::from(x as i64).pow(3) % &product + &product) % &product));
        if product.bits() < 1000 {
            integers[..2].clone_from_slice(&[&product / 2, &product / 2 + 1]);
        }
        let coefficients = build(chain, Shape { polys: 1, limbs }, |_, _, at, q| residue(&integers[at], q));
        let plain = oracle::transform(chain, limbs, &coefficients, Form::Ntt);
        let bits = |slots: Vec<Complex>| Vec::from_iter(slots.as_flattened().iter().map(|part| part.to_bits()));
        let expected = decode(chain, &integers, &product, 1e9, tables);
        assert!(expected.as_flattened().iter().all(|part| part.is_finite()));
        backends.check(&[], &bits(expected), |cpu, target| {
            target[..degree].copy_from_slice(&bits(cpu.decode(limbs, &plain, 1e9, tables)?));
            Ok(())
        });
    }
}
