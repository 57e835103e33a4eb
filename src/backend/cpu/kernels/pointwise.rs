//! Kernels that treat every position alike.

use super::inner_product::Lookahead;
use super::input::Input;
use super::{Addend, NO_REDUCTIONS, vectors, vectors_mut};
use crate::backend::cpu::arithmetic::Arithmetic;
use crate::backend::cpu::simd::{Lanes, enter};

/// The most polynomials in a ciphertext.
const MOST_POLYS: usize = 16;

/// Any values, to canonical words.
pub fn export<A: Arithmetic>(a: A, values: &mut [u64]) {
    let l = a.lanes();
    enter!(l, {
        for x in vectors_mut::<A>(values) {
            l.store(x, a.export(l.load(x)));
        }
    })
}

/// Any values, to the canonical words of their products with an encoded constant.
pub fn export_scaled<A: Arithmetic>(a: A, values: &mut [u64], factor: [u64; 2]) {
    let l = a.lanes();
    enter!(l, {
        for x in vectors_mut::<A>(values) {
            l.store(x, a.export_product(a.mul(l.load(x), a.constant(factor))));
        }
    })
}

/// Any words, to canonical ones.
pub fn reduce_in_place<A: Arithmetic>(a: A, words: &mut [u64]) {
    let l = a.lanes();
    enter!(l, {
        for x in vectors_mut::<A>(words) {
            l.store(x, a.export_product(a.import_any(l.load(x))));
        }
    })
}

/// Canonical words modulo `q`, going in and coming out.
pub fn multiply_add<A: Arithmetic>(
    a: A,
    q: u64,
    target: &mut [u64],
    source: Option<&[u64]>,
    factors: &[u64],
    addend: Addend,
) {
    let l = a.lanes();
    enter!(l, {
        for (i, (stored, factor)) in vectors_mut::<A>(target).iter_mut().zip(vectors::<A>(factors)).enumerate() {
            let word = l.load(source.map_or(&*stored, |source| &vectors::<A>(source)[i]));
            let product = a.export_product(a.mul(a.import(word), a.prepare(l.load(factor))));
            let addend = match addend {
                Addend::Zero => l.splat(0),
                Addend::Target => l.load(stored),
                Addend::Words(words) => l.load(&vectors::<A>(words)[i]),
            };
            l.store(stored, l.subtract_if_at_least(l.add(product, addend), l.splat(q)));
        }
    })
}

/// Adds any values times a long constant to canonical words modulo `q`.
pub fn add_multiples<A: Arithmetic>(a: A, q: u64, target: &mut [u64], values: impl Input, factor: [u64; 4]) {
    let l = a.lanes();
    enter!(l, {
        let (factor, values) = (a.long_constant(factor), values.part(0, target.len()));
        for (i, stored) in vectors_mut::<A>(target).iter_mut().enumerate() {
            let product = a.export_product(a.mul(values.read(a, i, stored), factor));
            l.store(stored, l.subtract_if_at_least(l.add(product, l.load(stored)), l.splat(q)));
        }
    })
}

/// Replaces any values with their canonical products with canonical words.
pub fn multiply<A: Arithmetic>(a: A, values: &mut [u64], words: &[u64], ahead: Lookahead) {
    let l = a.lanes();
    enter!(l, {
        let mut ahead = ahead;
        for (value, word) in vectors_mut::<A>(values).iter_mut().zip(vectors::<A>(words)) {
            ahead.advance(l, 3);
            l.store(value, a.export_product(a.mul(a.import(l.load(word)), a.prepare_value(l.load(value)))));
        }
    })
}

/// Writes the canonical products of any values with two runs of canonical words: the first to `other`, and the second
/// in place of the values.
pub fn multiply_twice<A: Arithmetic>(
    a: A,
    values: &mut [u64],
    other: &mut [u64],
    words: [&[u64]; 2],
    ahead: Lookahead,
) {
    let l = a.lanes();
    enter!(l, {
        let (mut ahead, words) = (ahead, vectors::<A>(words[0]).iter().zip(vectors::<A>(words[1])));
        for ((value, other), (x, y)) in vectors_mut::<A>(values).iter_mut().zip(vectors_mut::<A>(other)).zip(words) {
            ahead.advance(l, 3);
            let mut products = [a.import(l.load(x)), a.import(l.load(y))];
            a.mul_each(&mut products, &[a.prepare_value(l.load(value)); 2]);
            l.store(other, a.export_product(products[0]));
            l.store(value, a.export_product(products[1]));
        }
    })
}

/// The factor may be secret.
pub fn scale<A: Arithmetic>(a: A, target: &mut [u64], source: Option<&[u64]>, factor: u64) {
    let l = a.lanes();
    enter!(l, {
        let factor = a.prepare(l.splat(factor));
        for (i, stored) in vectors_mut::<A>(target).iter_mut().enumerate() {
            let word = l.load(source.map_or(&*stored, |source| &vectors::<A>(source)[i]));
            l.store(stored, a.export_product(a.mul(a.import(word), factor)));
        }
    })
}

/// Writes `(remainder - dividend) * factor` for a long constant. The remainder is within the bound of a forward
/// transform's input or output.
pub fn divide<A: Arithmetic, const SPACING: u64>(
    a: A,
    target: &mut [u64],
    dividend: Option<&[u64]>,
    remainder: impl Input,
    factor: [u64; 4],
) {
    let l = a.lanes();
    enter!(l, {
        let (factor, remainder) = (a.long_constant(factor), remainder.part(0, target.len()));
        for (i, stored) in vectors_mut::<A>(target).iter_mut().enumerate() {
            let value = remainder.read(a, i, stored);
            let word = l.load(dividend.map_or(&*stored, |dividend| &vectors::<A>(dividend)[i]));
            let value = if SPACING == NO_REDUCTIONS { value } else { a.make_room(value, SPACING * A::PRODUCT) };
            l.store(stored, a.export_product(a.mul(a.sub(value, a.import(word), 1), factor)));
        }
    })
}

pub fn tensor<A: Arithmetic>(a: A, slots: &mut [&mut [u64]], polys: usize, other: Option<&[&[u64]]>) {
    match (&mut *slots, polys, other) {
        ([x0, x1, x2], 2, Some(&[y0, y1])) => two_by_two(a, [x0, x1, x2], Some([y0, y1])),
        ([x0, x1, x2], 2, None) => two_by_two(a, [x0, x1, x2], None),
        ([x0, x1], 2, Some(&[y])) => by_one(a, [x0, x1], y),
        ([x0], 1, Some(&[y])) => by_one(a, [x0], y),
        _ => any_sizes(a, slots, polys, other),
    }
}

fn two_by_two<A: Arithmetic>(a: A, [x0, x1, x2]: [&mut [u64]; 3], other: Option<[&[u64]; 2]>) {
    let l = a.lanes();
    enter!(l, {
        let slots = vectors_mut::<A>(x0).iter_mut().zip(vectors_mut::<A>(x1)).zip(vectors_mut::<A>(x2));
        for (i, ((x0, x1), x2)) in slots.enumerate() {
            let [y0, y1] = other.map_or([&*x0, &*x1], |[y0, y1]| [&vectors::<A>(y0)[i], &vectors::<A>(y1)[i]]);
            let (y0, y1) = (a.prepare(l.load(y0)), a.prepare(l.load(y1)));
            let (first, second) = (a.import(l.load(x0)), a.import(l.load(x1)));
            l.store(x0, a.export_product(a.mul(first, y0)));
            l.store(x1, a.export_product(a.reduce_once(a.add(a.mul(first, y1), a.mul(second, y0)), A::PRODUCT)));
            l.store(x2, a.export_product(a.mul(second, y1)));
        }
    })
}

fn by_one<A: Arithmetic, const POLYS: usize>(a: A, slots: [&mut [u64]; POLYS], other: &[u64]) {
    let l = a.lanes();
    enter!(l, {
        let other = vectors::<A>(other);
        let mut slots = slots.map(|slot| &mut vectors_mut::<A>(slot)[..other.len()]);
        for (i, y) in other.iter().enumerate() {
            let factor = a.prepare(l.load(y));
            for slot in &mut slots {
                let product = a.mul(a.import(l.load(&slot[i])), factor);
                l.store(&mut slot[i], a.export_product(product));
            }
        }
    })
}

fn any_sizes<A: Arithmetic>(a: A, slots: &mut [&mut [u64]], polys: usize, other: Option<&[&[u64]]>) {
    let l = a.lanes();
    enter!(l, {
        let mut factors = [a.prepare(l.splat(0)); MOST_POLYS];
        let factors = &mut factors[..other.map_or(polys, <[_]>::len)];
        for i in 0..vectors::<A>(slots[0]).len() {
            for (j, factor) in factors.iter_mut().enumerate() {
                *factor = a.prepare(l.load(&vectors::<A>(other.map_or(&*slots[j], |other| other[j]))[i]));
            }
            // Output k needs inputs up to k, so going down overwrites none that is still needed.
            for k in (0..slots.len()).rev() {
                let mut sum = l.splat(0);
                for j in (k + 1).saturating_sub(factors.len())..polys.min(k + 1) {
                    let product = a.mul(a.import(l.load(&vectors::<A>(slots[j])[i])), factors[k - j]);
                    sum = a.reduce_once(a.add(sum, product), A::PRODUCT);
                }
                l.store(&mut vectors_mut::<A>(slots[k])[i], a.export_product(sum));
            }
        }
    })
}
