//! AVX-512's eight lanes in portable code, so that the algorithms built on them are tested on every processor.

use std::array::from_fn;

use super::{Entry, FloatLanes, HashLanes, IfmaLanes, Lanes, WideLanes};

#[derive(Clone, Copy)]
pub struct Model;

type Vector = [u64; 8];

// These stay out of line, which keeps the tests quick to compile.
#[inline(never)]
fn each(a: Vector, b: Vector, operation: impl Fn(u64, u64) -> u64) -> Vector {
    from_fn(|lane| operation(a[lane], b[lane]))
}

#[inline(never)]
fn each_double(a: Vector, b: Vector, c: Vector, operation: impl Fn(f64, f64, f64) -> f64) -> Vector {
    from_fn(|lane| operation(f64::from_bits(a[lane]), f64::from_bits(b[lane]), f64::from_bits(c[lane])).to_bits())
}

#[inline(never)]
fn pick(a: Vector, b: Vector, index: impl Fn(usize) -> usize) -> Vector {
    from_fn(|lane| [a, b].as_flattened()[index(lane)])
}

fn product_52(a: u64, b: u64) -> u128 {
    u128::from(a % (1 << 52)) * u128::from(b % (1 << 52))
}

impl Lanes for Model {
    type Vector = Vector;
    type Stored = Vector;
    const WIDTH: usize = 8;

    fn enter<E: Entry, R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    fn load(self, stored: &Vector) -> Vector {
        *stored
    }

    fn store(self, stored: &mut Vector, x: Vector) {
        *stored = x;
    }

    fn splat(self, word: u64) -> Vector {
        [word; 8]
    }

    #[inline(never)]
    fn spread(self, words: &[u64]) -> Vector {
        from_fn(|lane| words[lane & (words.len() - 1)])
    }

    fn permute(self, x: Vector, places: &[u32]) -> Vector {
        pick(x, x, |lane| places[lane] as usize % 8)
    }

    fn prefetch(self, _: *const u64) {}

    fn add(self, a: Vector, b: Vector) -> Vector {
        each(a, b, u64::wrapping_add)
    }

    fn sub(self, a: Vector, b: Vector) -> Vector {
        each(a, b, u64::wrapping_sub)
    }

    fn and(self, a: Vector, b: Vector) -> Vector {
        each(a, b, |a, b| a & b)
    }

    fn shift_right(self, x: Vector, bits: u32) -> Vector {
        each(x, x, |x, _| x >> bits)
    }

    fn subtract_if_at_least(self, x: Vector, bound: Vector) -> Vector {
        each(x, bound, |x, bound| x.min(x.wrapping_sub(bound)))
    }

    fn regroup(self, _: u32, a: Vector, b: Vector) -> (Vector, Vector) {
        (pick(a, b, |lane| lane / 2 + lane % 2 * 8), pick(a, b, |lane| 4 + lane / 2 + lane % 2 * 8))
    }

    fn ungroup(self, _: u32, a: Vector, b: Vector) -> (Vector, Vector) {
        (pick(a, b, |lane| 2 * lane), pick(a, b, |lane| 2 * lane + 1))
    }
}

impl HashLanes for Model {
    fn xor(self, a: Vector, b: Vector) -> Vector {
        each(a, b, |a, b| a ^ b)
    }

    fn and_not(self, a: Vector, b: Vector) -> Vector {
        each(a, b, |a, b| !a & b)
    }

    fn rotate_right(self, x: Vector, bits: u32) -> Vector {
        each(x, x, |x, _| x.rotate_right(bits))
    }
}

impl FloatLanes for Model {
    fn float_add(self, a: Vector, b: Vector) -> Vector {
        each_double(a, b, b, |a, b, _| a + b)
    }

    fn float_sub(self, a: Vector, b: Vector) -> Vector {
        each_double(a, b, b, |a, b, _| a - b)
    }

    fn float_mul(self, a: Vector, b: Vector) -> Vector {
        each_double(a, b, b, |a, b, _| a * b)
    }

    fn float_mul_add(self, a: Vector, b: Vector, c: Vector) -> Vector {
        each_double(a, b, c, f64::mul_add)
    }

    fn float_mul_sub(self, a: Vector, b: Vector, c: Vector) -> Vector {
        each_double(a, b, c, |a, b, c| a.mul_add(b, -c))
    }
}

impl WideLanes for Model {
    fn shift_left(self, x: Vector, bits: u32) -> Vector {
        each(x, x, |x, _| x << bits)
    }

    fn mul_halves(self, a: Vector, b: Vector) -> Vector {
        each(a, b, |a, b| u64::from(a as u32) * u64::from(b as u32))
    }

    fn mul_low(self, a: Vector, b: Vector) -> Vector {
        each(a, b, u64::wrapping_mul)
    }
}

impl IfmaLanes for Model {
    fn add_low_product(self, sum: Vector, a: Vector, b: Vector) -> Vector {
        self.add(sum, each(a, b, |a, b| product_52(a, b) as u64 % (1 << 52)))
    }

    fn add_high_product(self, sum: Vector, a: Vector, b: Vector) -> Vector {
        self.add(sum, each(a, b, |a, b| (product_52(a, b) >> 52) as u64))
    }

    fn subtract_if_set(self, x: Vector, bit: Vector, amount: Vector) -> Vector {
        self.sub(x, each(self.and(x, bit), amount, |set, amount| if set == 0 { 0 } else { amount }))
    }
}
