//! The steps by their definitions, with `%` and long integers. It shares no arithmetic with the backend.

use num_bigint::BigInt;
use num_integer::Integer;

use crate::backend::Shape;
use crate::math::bit_reverse;
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::primes::NttPrime;

pub fn mul(a: u64, b: u64, q: u64) -> u64 {
    (u128::from(a) * u128::from(b) % u128::from(q)) as u64
}

pub fn pow(base: u64, exponent: u64, q: u64) -> u64 {
    match exponent {
        0 => 1,
        _ => mul(pow(mul(base, base, q), exponent / 2, q), if exponent % 2 == 1 { base } else { 1 }, q),
    }
}

pub fn residue(x: &BigInt, q: u64) -> u64 {
    x.mod_floor(&q.into()).try_into().unwrap()
}

pub fn inverse(x: &BigInt, modulus: u64) -> u64 {
    residue(&x.modinv(&modulus.into()).unwrap(), modulus)
}

pub fn moduli(chain: &Chain, limbs: usize) -> Vec<u64> {
    chain.moduli(limbs).map(|q| q.value()).collect()
}

/// The values at `root^0, root^1, ..`, for a root whose order is the number of coefficients.
fn evaluate(coefficients: &[u64], root: u64, q: u64) -> Vec<u64> {
    if coefficients.len() == 1 {
        return coefficients.to_vec();
    }
    let half = |skip| evaluate(&Vec::from_iter(coefficients[skip..].iter().copied().step_by(2)), mul(root, root, q), q);
    let (even, odd) = (half(0), half(1));
    (powers(root, q).take(coefficients.len()).enumerate())
        .map(|(i, x)| (even[i % even.len()] + mul(x, odd[i % odd.len()], q)) % q)
        .collect()
}

fn powers(base: u64, q: u64) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(1), move |&power| Some(mul(power, base, q)))
}

fn bit_reversed(words: &[u64]) -> Vec<u64> {
    (0..words.len()).map(|i| words[bit_reverse(i, words.len().ilog2())]).collect()
}

/// From the other form into `form`.
pub fn transform_limb(prime: NttPrime, words: &[u64], form: Form) -> Vec<u64> {
    let q = prime.modulus.value();
    let twist = |words: &[u64], root| Vec::from_iter(words.iter().zip(powers(root, q)).map(|(&x, w)| mul(x, w, q)));
    if form == Form::Ntt {
        return bit_reversed(&evaluate(&twist(words, prime.root), mul(prime.root, prime.root, q), q));
    }
    let (root, scale) = (pow(prime.root, q - 2, q), pow(words.len() as u64, q - 2, q));
    let scaled = Vec::from_iter(bit_reversed(words).into_iter().map(|x| mul(x, scale, q)));
    twist(&evaluate(&scaled, mul(root, root, q), q), root)
}

pub fn transform(chain: &Chain, limbs: usize, words: &[u64], form: Form) -> Vec<u64> {
    let primes = chain.primes[..limbs].iter().cycle();
    words.chunks(chain.degree()).zip(primes).flat_map(|(limb, &prime)| transform_limb(prime, limb, form)).collect()
}

pub fn convert(chain: &Chain, limbs: usize, words: &[u64], from: Form, to: Form) -> Vec<u64> {
    if from == to { words.to_vec() } else { transform(chain, limbs, words, to) }
}

/// Polynomials whose word at `(poly, limb, position)`, modulo `q`, is `word(poly, limb, position, q)`.
pub fn build(chain: &Chain, shape: Shape, word: impl Fn(usize, usize, usize, u64) -> u64) -> Vec<u64> {
    let place = |index: usize| (index / chain.degree() / shape.limbs, index / chain.degree() % shape.limbs);
    let at = |index: usize| {
        let ((poly, limb), q) = (place(index), chain.modulus(place(index).1).value());
        word(poly, limb, index % chain.degree(), q) % q
    };
    (0..shape.words(chain.degree())).map(at).collect()
}

/// Reads words by `(poly, limb, position)`, with zero polynomials after the last.
pub fn reader<'a>(chain: &Chain, limbs: usize, words: &'a [u64]) -> impl Fn(usize, usize, usize) -> u64 + use<'a> {
    let degree = chain.degree();
    move |poly, limb, position| words.get((poly * limbs + limb) * degree + position).copied().unwrap_or(0)
}

pub fn tensor(chain: &Chain, limbs: usize, a: &[u64], b: &[u64]) -> Vec<u64> {
    let polys = (a.len() + b.len()) / (limbs * chain.degree()) - 1;
    let (a, b) = (reader(chain, limbs, a), reader(chain, limbs, b));
    build(chain, Shape { polys, limbs }, |poly, limb, at, q| {
        (0..=poly).fold(0, |sum, i| (sum + mul(a(i, limb, at), b(poly - i, limb, at), q)) % q)
    })
}

/// `sum((x_i / (Q / q_i) mod q_i) * Q / q_i)`: the integer with those residues, plus a small multiple of Q.
pub struct Conversion {
    pub product: BigInt,
    terms: Vec<(u64, u64, BigInt)>,
}

impl Conversion {
    pub fn new(moduli: &[u64]) -> Self {
        let product: BigInt = moduli.iter().map(|&q| BigInt::from(q)).product();
        Self { terms: moduli.iter().map(|&q| (q, inverse(&(&product / q), q), &product / q)).collect(), product }
    }

    pub fn apply(&self, residue: impl Fn(usize, u64) -> u64) -> BigInt {
        self.terms
            .iter()
            .enumerate()
            .map(|(i, (q, factor, cofactor))| cofactor * mul(residue(i, *q), *factor, *q))
            .sum()
    }
}

/// Takes time in proportion to the non-zero coefficients of `b`.
pub fn behz(chain: &Chain, limbs: usize, a: &[u64], b: &[u64]) -> Vec<u64> {
    const MONTGOMERY: u64 = 1 << 32;
    let (degree, conversion) = (chain.degree(), Conversion::new(&moduli(chain, limbs)));
    let montgomery_factor = MONTGOMERY - inverse(&conversion.product, MONTGOMERY);
    let extend = |poly: &[u64]| {
        Vec::from_iter((0..degree).map(|at| {
            let x = conversion.apply(|limb, q| mul(poly[limb * degree + at], MONTGOMERY, q));
            let r = mul(residue(&x, MONTGOMERY), montgomery_factor, MONTGOMERY) as u32 as i32;
            (x + &conversion.product * r) / MONTGOMERY
        }))
    };
    let [a, b] = [a, b].map(|words| Vec::from_iter(words.chunks(limbs * degree).map(extend)));

    let mut products = vec![vec![BigInt::ZERO; degree]; a.len() + b.len() - 1];
    for (i, j) in (0..a.len()).flat_map(|i| (0..b.len()).map(move |j| (i, j))) {
        for (shift, y) in b[j].iter().enumerate().filter(|(_, y)| **y != BigInt::ZERO) {
            for (exponent, x) in (shift..).zip(&a[i]) {
                products[i + j][exponent % degree] += if exponent < degree { x * y } else { -(x * y) };
            }
        }
    }
    for z in products.iter_mut().flatten() {
        *z *= chain.plain().value();
        *z = (&*z - conversion.apply(|_, q| residue(z, q))) / &conversion.product;
    }
    build(chain, Shape { polys: products.len(), limbs }, |poly, _, at, q| residue(&products[poly][at], q))
}

/// Divides polynomials in coefficient form, whose last limb is modulo `prime` instead of the chain's.
pub fn divide(chain: &Chain, shape: Shape, words: &[u64], prime: u64) -> Vec<u64> {
    let (x, last) = (reader(chain, shape.limbs, words), shape.limbs - 1);
    let t = (chain.scheme == Scheme::Bgv).then(|| chain.plain().value()).map(|t| (t, inverse(&prime.into(), t)));
    let inverses = Vec::from_iter(moduli(chain, last).into_iter().map(|q| inverse(&prime.into(), q)));
    build(chain, Shape { limbs: last, ..shape }, |poly, limb, at, q| {
        let c = x(poly, last, at);
        let multiple = t.map_or(-i128::from(c > prime / 2), |(t, inverse)| mul(t - c % t, inverse, t).into());
        let difference = i128::from(x(poly, limb, at)) - i128::from(c) - multiple * i128::from(prime);
        mul(difference.rem_euclid(q.into()) as u64, inverses[limb], q)
    })
}

/// Two polynomials from one, all in coefficient form.
pub fn switch_key(chain: &Chain, digits: &[u64], key: &[&[u64]]) -> Vec<u64> {
    let (degree, limbs, special) = (chain.degree(), key.len(), chain.primes.len() - 1);
    let mut sums = [Vec::new(), Vec::new()];
    for index in (0..limbs).chain([special]) {
        let (prime, q) = (chain.primes[index], chain.modulus(index).value());
        let digits = Vec::from_iter(digits.chunks(degree).map(|digit| transform_limb(prime, digit, Form::Ntt)));
        for (poly, sums) in sums.iter_mut().enumerate() {
            let term =
                |digit: usize, at| mul(digits[digit][at], key[digit][(poly * (special + 1) + index) * degree + at], q);
            let sum =
                Vec::from_iter((0..degree).map(|at| (0..limbs).fold(0, |sum, digit| (sum + term(digit, at)) % q)));
            sums.extend(transform_limb(prime, &sum, Form::Coefficient));
        }
    }
    divide(chain, Shape { polys: 2, limbs: limbs + 1 }, &sums.concat(), chain.modulus(special).value())
}

/// Sends `x^i` to `x^exponent(i)`, in coefficient form.
pub fn move_terms(chain: &Chain, limbs: usize, words: &[u64], exponent: impl Fn(usize) -> usize) -> Vec<u64> {
    let (degree, mut moved) = (chain.degree(), words.to_vec());
    for (index, &word) in words.iter().enumerate() {
        let (q, exponent) = (chain.modulus(index / degree % limbs).value(), exponent(index % degree) % (2 * degree));
        moved[index / degree * degree + exponent % degree] = if exponent < degree { word } else { (q - word) % q };
    }
    moved
}
