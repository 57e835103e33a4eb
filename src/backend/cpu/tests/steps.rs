use std::sync::Arc;

use num_bigint::BigInt;

use super::oracle::{self, build, convert, mul, reader, residue};
use super::{Backends, Inputs, PATTERNS, Pattern, ckks, splitting, with_plain};
use crate::backend::sums::Sum;
use crate::backend::{Backend, Combination, Lift, Operand, Shape, Sign};
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::modulus::Modulus;
use crate::math::primes::NttPrime;

const FORMS: [Form; 2] = [Form::Coefficient, Form::Ntt];
const SIGNS: [Sign; 2] = [Sign::Plus, Sign::Minus];

/// Short chains: every width, then mixed widths, tiny primes and every degree below that of the vector kernels.
pub fn chains() -> impl Iterator<Item = Arc<Chain>> {
    let mixed = [
        ckks(8, &[60, 40, 40, 60]),
        ckks(9, &[20, 60, 50, 51, 30]),
        ckks(6, &[9, 10, 11]),
        ckks(1, &[3, 4, 5]),
        ckks(7, &[48, 48, 49, 49]),
        splitting(6, &[60, 51, 55]),
        splitting(8, &[55, 60, 58]),
    ];
    let small = (1..=5).map(|log_degree| ckks(log_degree, &[60, 25, 50]));
    (20..=60).map(|bits| ckks(6, &[bits; 3])).chain(mixed).chain(small)
}

/// Each chain with a plain modulus, which is in turn the least, usual, a power of two, and the greatest.
fn plain_chains(scheme: Scheme, form: Form) -> impl Iterator<Item = Arc<Chain>> {
    chains().zip([2, 65_537, 1 << 33, (1 << 60) - 1].into_iter().cycle()).map(move |(chain, t)| {
        let coprime = |t: &u64| chain.primes.iter().all(|prime| !t.is_multiple_of(prime.modulus.value()));
        with_plain(&chain, scheme, form, (2..=t).rev().find(coprime).unwrap())
    })
}

pub fn every_scheme_and_form() -> impl Iterator<Item = Arc<Chain>> {
    // CKKS and BFV divide alike.
    let others = [(Scheme::Bfv, Form::Coefficient), (Scheme::Bgv, Form::Ntt), (Scheme::Bgv, Form::Coefficient)];
    chains().chain(others.into_iter().flat_map(|(scheme, form)| plain_chains(scheme, form)))
}

pub fn for_each_case(
    chains: impl IntoIterator<Item = Arc<Chain>>,
    test: impl Fn(&Backends, &Chain, usize, &mut Inputs),
) {
    for chain in chains {
        let backends = Backends::new(chain.clone());
        PATTERNS.into_iter().for_each(|pattern| test(&backends, &chain, chain.primes.len(), &mut Inputs::new(pattern)));
    }
}

fn signed(x: u64, sign: Sign, q: u64) -> u64 {
    if sign == Sign::Plus { x } else { q - x }
}

#[test]
fn negate_transform_keep_limbs_and_fill() {
    for_each_case(chains(), |backends, chain, limbs, inputs| {
        let shape = Shape { polys: 3, limbs };
        let input = inputs.polys(chain, shape);
        let x = reader(chain, limbs, &input);
        backends.check(&input, &build(chain, shape, |p, l, at, q| q - x(p, l, at)), |cpu, t| cpu.negate(shape, t));
        for form in FORMS {
            let expected = oracle::transform(chain, limbs, &input, form);
            backends.check(&input, &expected, |cpu, target| cpu.transform(shape, target, form));
            let stored = [Sum::of((), shape)];
            backends.check(&[], &expected, |cpu, target| cpu.stack_and_transform(&stored, |()| &input, target, form));
        }
        for kept in [1, limbs - 1, limbs] {
            let expected = build(chain, Shape { limbs: kept, ..shape }, |p, l, at, _| x(p, l, at));
            backends.check(&input, &expected, |cpu, target| cpu.keep_limbs(shape, None, kept, target));
            backends.check(&[], &expected, |cpu, target| cpu.keep_limbs(shape, Some(&input), kept, target));
        }
        let residues = Vec::from_iter((0..limbs).map(|limb| x(0, limb, 0)));
        let expected = build(chain, Shape { polys: 1, limbs }, |_, limb, _, _| residues[limb]);
        backends.check(&[], &expected, |cpu, target| cpu.fill(&residues, target));
    });
}

#[test]
fn combine() {
    for_each_case(chains(), |backends, chain, limbs, inputs| {
        let all_factors = [[1, 1], [1, 0], [u64::MAX, 0x1234_5678_9abc_def1]];
        for (sign, factors) in SIGNS.into_iter().flat_map(|sign| all_factors.map(|factors| (sign, factors))) {
            for (polys, other_polys) in [(2, Some(3)), (3, Some(2)), (2, None)] {
                let shape = Shape { polys, limbs };
                let a = inputs.polys(chain, shape);
                let b = other_polys.map(|polys| inputs.polys(chain, Shape { polys, limbs }));
                let (x, y) = (reader(chain, limbs, &a), reader(chain, limbs, b.as_ref().unwrap_or(&a)));
                let other = || Operand { words: b.as_deref(), polys: other_polys.unwrap_or(polys) };
                let expected = build(chain, Shape { polys: polys.max(other().polys), limbs }, |p, l, at, q| {
                    mul(x(p, l, at), factors[0], q) + signed(mul(y(p, l, at), factors[1], q), sign, q)
                });
                backends.check(&a, &expected, |cpu, t| cpu.combine(shape, t, other(), Combination { sign, factors }));
            }
        }
    });
}

#[test]
fn tensor_products() {
    for_each_case(chains(), |backends, chain, limbs, inputs| {
        for (polys, other_polys) in [(2, Some(2)), (2, None), (2, Some(1)), (1, Some(3)), (3, None), (9, Some(8))] {
            let shape = Shape { polys, limbs };
            let a = inputs.polys(chain, shape);
            let b = other_polys.map(|polys| inputs.polys(chain, Shape { polys, limbs }));
            let other = || Operand { words: b.as_deref(), polys: other_polys.unwrap_or(polys) };
            let expected = oracle::tensor(chain, limbs, &a, b.as_ref().unwrap_or(&a));
            backends.check(&a, &expected, |cpu, target| cpu.multiply_pointwise(shape, target, other()));
            if polys <= 3 {
                let [x, y] = [&a, b.as_ref().unwrap_or(&a)].map(|x| oracle::transform(chain, limbs, x, Form::Ntt));
                let expected =
                    oracle::transform(chain, limbs, &oracle::tensor(chain, limbs, &x, &y), Form::Coefficient);
                backends.check(&a, &expected, |cpu, target| cpu.multiply_polynomials(shape, target, other()));
            }
        }
    });
}

#[test]
fn a_square_that_needs_a_second_correction_in_short_barrett() {
    let primes = vec![NttPrime::new(0x7fe0_1001, 6).unwrap()];
    let backends = Backends::new(Arc::new(Chain { primes, ..Arc::unwrap_or_clone(ckks(6, &[])) }));
    backends.check(&[0x6e63_593a; 64], &[364_272_609; 64], |cpu, target| {
        cpu.multiply_pointwise(Shape { polys: 1, limbs: 1 }, target, Operand { words: None, polys: 1 })
    });
}

#[test]
fn multiply_monomial() {
    for_each_case(chains(), |backends, chain, limbs, inputs| {
        let shape = Shape { polys: 2, limbs };
        let input = inputs.polys(chain, shape);
        for (coefficient, exponent) in [(i64::MIN, 0), (-1, 1), (i64::MAX, chain.degree() - 1), (0, 1)] {
            let moved = oracle::move_terms(chain, limbs, &input, |i| i + exponent);
            let x = reader(chain, limbs, &moved);
            let expected = build(chain, shape, |p, l, at, q| mul(x(p, l, at), residue(&coefficient.into(), q), q));
            backends
                .check(&input, &expected, |cpu, target| cpu.multiply_monomial(shape, target, coefficient, exponent));
        }
    });
}

fn check_behz(backends: &Backends, shape: Shape, a: &[u64], b: Option<&[u64]>) {
    let polys = b.map_or(shape.polys, |b| b.len() / (shape.limbs * backends.chain.degree()));
    let expected = oracle::behz(&backends.chain, shape.limbs, a, b.unwrap_or(a));
    backends.check(a, &expected, |cpu, target| cpu.multiply_behz(shape, target, Operand { words: b, polys }));
    for is_extended in [[true, false], [false, true], [true, true]] {
        let fits = |side: usize| !is_extended[side] || [shape.polys == 2, b.is_some() && polys == 2][side];
        if fits(0) && fits(1) {
            backends.check(if is_extended[0] { &[] } else { a }, &expected, |cpu, target| {
                let extensions = [0, 1].map(|side| {
                    let mut extension = vec![0; cpu.extension_len(shape.limbs)];
                    is_extended[side]
                        .then(|| cpu.extend_factor(shape.limbs, [Some(a), b][side].unwrap(), &mut extension))?;
                    Some(extension)
                });
                let extensions = extensions.each_ref().map(Option::as_deref);
                cpu.multiply_extended(shape, target, Operand { words: b, polys }, extensions);
                Ok(())
            });
        }
    }
}

#[test]
fn multiply_behz() {
    let chains = plain_chains(Scheme::Bfv, Form::Coefficient).filter(|chain| chain.log_degree <= 7);
    for_each_case(chains, |backends, chain, limbs, inputs| {
        for (limbs, polys, other_polys) in [(limbs, 2, Some(2)), (limbs - 1, 2, None), (1, 2, Some(3))] {
            let shape = Shape { polys, limbs };
            let other = other_polys.map(|polys| inputs.polys(chain, Shape { polys, limbs }));
            check_behz(backends, shape, &inputs.polys(chain, shape), other.as_deref());
        }
    });
}

#[test]
fn multiply_behz_with_the_largest_sums() {
    // Every coefficient is about Q / 2, and the middle polynomial sums eight products.
    for bits in 20..=60 {
        let chain = with_plain(&ckks(4, &[bits, 45]), Scheme::Bfv, Form::Coefficient, 1 << 59);
        let half = oracle::Conversion::new(&oracle::moduli(&chain, 2)).product / 2;
        let halves = |polys| build(&chain, Shape { polys, limbs: 2 }, |_, _, _, q| residue(&half, q));
        check_behz(&Backends::new(chain.clone()), Shape { polys: 9, limbs: 2 }, &halves(9), Some(&halves(8)));
    }
}

#[test]
fn multiply_behz_over_many_tiles_and_many_primes() {
    for chain in [ckks(12, &[36, 55, 50]), ckks(6, &[50; 40]), ckks(6, &[60; 40]), ckks(1, &[60; 256])] {
        let chain = with_plain(&chain, Scheme::Bfv, Form::Coefficient, 786_433);
        let (shape, mut inputs) = (Shape { polys: 2, limbs: chain.primes.len() }, Inputs::new(Pattern::Random));
        let mut sparse = inputs.polys(&chain, shape);
        sparse.chunks_mut(chain.degree()).for_each(|limb| limb[1..chain.degree() - 1].fill(0));
        check_behz(&Backends::new(chain.clone()), shape, &inputs.polys(&chain, shape), Some(&sparse));
    }
}

#[test]
fn lift() {
    let chains = plain_chains(Scheme::Bgv, Form::Ntt).chain([large(Scheme::Bgv)]);
    for_each_case(chains, |backends, chain, limbs, inputs| {
        let modulus: Modulus = *chain.plain();
        let usual =
            Lift { polys: 1, len: chain.degree(), modulus, factor: 1, is_centred: true, form: Form::Coefficient };
        let short = Lift { len: usual.len - 1, factor: u64::MAX, form: Form::Ntt, ..usual };
        for lift in [usual, short, Lift { polys: 3, is_centred: false, ..short }] {
            let (m, plain) = (modulus.value(), inputs.words(lift.polys * lift.len, modulus.value()));
            let coefficients = build(chain, Shape { polys: lift.polys, limbs }, |poly, _, at, q| {
                let x = if at < lift.len { mul(plain[poly * lift.len + at], lift.factor, m) } else { 0 };
                if lift.is_centred && x >= m.div_ceil(2) { q - (m - x) % q } else { x }
            });
            let expected = convert(chain, limbs, &coefficients, Form::Coefficient, lift.form);
            backends.check(&plain, &expected, |cpu, target| cpu.lift(limbs, None, lift, target));
            backends.check(&[], &expected, |cpu, target| cpu.lift(limbs, Some(&plain), lift, target));
        }
    });
}

#[test]
fn add_scaled_plain() {
    for_each_case(plain_chains(Scheme::Bfv, Form::Coefficient), |backends, chain, limbs, inputs| {
        let (shape, t) = (Shape { polys: 2, limbs }, chain.plain().value());
        let product: BigInt = oracle::Conversion::new(&oracle::moduli(chain, limbs)).product;
        for (len, sign) in [(chain.degree(), Sign::Minus), (chain.degree() / 2, Sign::Plus), (0, Sign::Plus)] {
            let (input, plain) = (inputs.polys(chain, shape), inputs.words(chain.degree(), t));
            let x = reader(chain, limbs, &input);
            let expected = build(chain, shape, |poly, limb, at, q| {
                let m = if poly == 0 && at < len { plain[at] } else { 0 };
                x(poly, limb, at) + signed(residue(&((&product * m + t.div_ceil(2)) / t), q), sign, q)
            });
            backends.check(&input, &expected, |cpu, target| cpu.add_scaled_plain(shape, target, &plain, len, sign));
        }
    });
}

/// A chain whose limbs have several blocks, in the scheme's usual form.
pub fn large(scheme: Scheme) -> Arc<Chain> {
    let form = if scheme == Scheme::Bfv { Form::Coefficient } else { Form::Ntt };
    with_plain(&ckks(12, &[60, 40, 49]), scheme, form, 786_433)
}

#[test]
fn divide_by_last_prime() {
    let chains = every_scheme_and_form().chain([Scheme::Bfv, Scheme::Bgv].map(large));
    for_each_case(chains, |backends, chain, limbs, inputs| {
        for shape in [Shape { polys: 3, limbs }, Shape { polys: 1, limbs: 2 }] {
            let coefficients = inputs.polys(chain, shape);
            let quotient = oracle::divide(chain, shape, &coefficients, chain.modulus(shape.limbs - 1).value());
            let input = convert(chain, shape.limbs, &coefficients, Form::Coefficient, chain.form);
            let expected = convert(chain, shape.limbs - 1, &quotient, Form::Coefficient, chain.form);
            backends.check(&input, &expected, |cpu, target| cpu.divide_by_last_prime(shape, None, target));
            backends.check(&[], &expected, |cpu, target| cpu.divide_by_last_prime(shape, Some(&input), target));
        }
    });
}
