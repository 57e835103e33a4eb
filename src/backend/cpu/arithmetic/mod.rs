//! Lazy arithmetic modulo one prime, on vectors. The kernels are written once, over this trait.
//!
//! A *word* is an ordinary unsigned integer. A *value* is a residue in a policy's own encoding, whose magnitude is
//! below the *limit*, `2^LIMIT_BITS`; all-zero bits are the value 0. Bounds are counted in multiples of q, and P is
//! [`Arithmetic::PRODUCT`]. docs/internals/cpu.md has the ranges side by side.

pub mod float;
pub mod multipliers;
pub mod shoup;
pub mod split;

use bytemuck::Pod;

use super::simd::Lanes;
use crate::math::modulus::Modulus;

pub type Vector<A> = <<A as Arithmetic>::Lanes as Lanes>::Vector;
pub type Stored<A> = <<A as Arithmetic>::Lanes as Lanes>::Stored;

/// The widest prime that doubles and IFMA can serve.
pub const NARROW_BITS: u32 = 50;

pub trait Arithmetic: Copy + Send + Sync + 'static {
    type Lanes: Lanes;
    /// A residue that is ready to multiply by.
    type Factor: Copy;
    /// A double-width sum of products.
    type Sum: Pod;

    const PRIME_BITS: u32;
    const LIMIT_BITS: u32;
    /// A product is below this multiple of q. Twice as much is always within the limit.
    const PRODUCT: u64;
    /// Whether values may be negative. A lazy reduction then takes any value to one below q, whatever its bound.
    const IS_SIGNED: bool;
    /// How many of the words of [`Self::encode`] a table of twiddles must keep.
    const PLANES: usize;
    /// The width of the words that a sum takes.
    const COLUMN_BITS: u32;
    /// How many products a sum holds, and the most that their magnitudes may add up to.
    const SUM_TERMS: usize;
    const SUM_MAGNITUDE: u128;
    /// [`Self::add_key_products`] divides by two to this power.
    const KEY_RADIX_BITS: u32 = 0;
    /// Whether [`Self::encode_long`] makes factors that are quicker than those of [`Self::encode`].
    const HAS_LONG_FACTORS: bool = false;

    fn new(lanes: Self::Lanes, modulus: &Modulus) -> Self;
    fn lanes(self) -> Self::Lanes;

    /// Encodes a public canonical constant for [`Self::constant`] or [`Self::twiddle`]. This is not constant-time.
    fn encode(self, constant: u64) -> [u64; 2];
    fn constant(self, encoded: [u64; 2]) -> Self::Factor;
    /// Makes a factor of encoded non-zero constants, one in each lane. `planes[k]` holds word `k` of each encoding, and
    /// only the first [`Self::PLANES`] are read.
    fn twiddle(self, planes: [Vector<Self>; 2]) -> Self::Factor;
    /// As [`Self::encode`], in twice the room, for a constant that multiplies several vectors.
    fn encode_long(self, constant: u64) -> [u64; 4] {
        let [first, second] = self.encode(constant);
        [first, second, 0, 0]
    }
    #[inline(always)]
    fn long_constant(self, [first, second, third, fourth]: [u64; 4]) -> Self::Factor {
        let l = self.lanes();
        match Self::HAS_LONG_FACTORS {
            true => self.long_twiddle([l.splat(first), l.splat(second), l.splat(third), l.splat(fourth)]),
            false => self.constant([first, second]),
        }
    }
    /// As [`Self::twiddle`], from long encodings. Only an arithmetic with [`Self::HAS_LONG_FACTORS`] is asked.
    #[inline(always)]
    fn long_twiddle(self, [first, second, ..]: [Vector<Self>; 4]) -> Self::Factor {
        self.twiddle([first, second])
    }
    /// Makes a factor of canonical words, in constant time. It may only multiply canonical values.
    fn prepare(self, word: Vector<Self>) -> Self::Factor;
    /// As [`Self::prepare`], from any value.
    fn prepare_value(self, x: Vector<Self>) -> Self::Factor;

    /// A word below the limit, to the value of the same magnitude.
    fn import(self, word: Vector<Self>) -> Vector<Self>;
    /// Any word, to a value below 2q.
    fn import_any(self, word: Vector<Self>) -> Vector<Self>;
    /// Any value, to its canonical word.
    fn export(self, x: Vector<Self>) -> Vector<Self>;
    /// A value below Pq, to its canonical word.
    fn export_product(self, x: Vector<Self>) -> Vector<Self>;

    /// The bounds add.
    fn add(self, a: Vector<Self>, b: Vector<Self>) -> Vector<Self>;
    /// For `b` below `bound * q`. The bounds add.
    fn sub(self, a: Vector<Self>, b: Vector<Self>, bound: u64) -> Vector<Self>;
    /// Up to four of any values, each to one below Pq. The products proceed side by side, to overlap their latencies.
    /// Either all the factors are long, or none is.
    fn mul_each(self, values: &mut [Vector<Self>], factors: &[Self::Factor]);
    /// Lazy reduction, from below `2 * bound * q` to below `bound * q`.
    fn reduce_once(self, x: Vector<Self>, bound: u64) -> Vector<Self>;
    /// Lazy reduction, from below `4 * bound * q` to below `bound * q`, for a bound of at least P.
    fn reduce_twice(self, x: Vector<Self>, bound: u64) -> Vector<Self>;

    /// The cheapest lazy reduction after which `bound * q` can be added without passing the limit.
    ///
    /// `2 * bound * q` is within the limit. The input is below that, or an earlier result plus under `bound * q`.
    #[inline(always)]
    fn make_room(self, x: Vector<Self>, bound: u64) -> Vector<Self> {
        self.reduce_once(x, bound)
    }

    /// Makes a factor of any value, for [`Self::add_key_products`]. A digit is prepared rather than the key, because
    /// one digit multiplies both of the key's polynomials.
    #[inline(always)]
    fn prepare_digit(self, x: Vector<Self>) -> Self::Factor {
        self.prepare_value(x)
    }

    /// Adds to each of up to four sums a canonical word times a digit, over `2^KEY_RADIX_BITS`. The bounds grow by P.
    #[inline(always)]
    fn add_key_products(self, sums: &mut [Vector<Self>], keys: [Vector<Self>; 4], digits: &[Self::Factor]) {
        add_products(self, sums, keys, digits);
    }

    /// Encodes a public canonical constant for [`Self::accumulate`]. One of 61 bits counts as two terms.
    fn weight(self, constant: u64) -> u64;
    fn weight_magnitude(self, constant: u64) -> u64;
    fn empty_sum(self) -> Self::Sum;
    /// Adds the product of a word of [`Self::COLUMN_BITS`] and a weight. An imported canonical word is a weight too.
    fn accumulate(self, sum: Self::Sum, word: Vector<Self>, weight: Vector<Self>) -> Self::Sum;
    /// As [`Self::accumulate`], for a word of [`NARROW_BITS`].
    #[inline(always)]
    fn accumulate_narrow(self, sum: Self::Sum, word: Vector<Self>, weight: Vector<Self>) -> Self::Sum {
        self.accumulate(sum, word, weight)
    }
    /// Reduces a double-width sum, plus a value below Pq, to a value below Pq.
    fn reduce_sum(self, sum: Self::Sum, x: Vector<Self>) -> Vector<Self>;

    /// Any value, to one below Pq.
    #[inline(always)]
    fn mul(self, x: Vector<Self>, factor: Self::Factor) -> Vector<Self> {
        let mut values = [x];
        self.mul_each(&mut values, &[factor]);
        values[0]
    }
}

#[inline(always)]
fn add_products<A: Arithmetic>(a: A, sums: &mut [Vector<A>], mut words: [Vector<A>; 4], factors: &[A::Factor]) {
    let products = &mut words[..sums.len()];
    for product in &mut *products {
        *product = a.import(*product);
    }
    a.mul_each(products, factors);
    for i in 0..sums.len() {
        sums[i] = a.add(sums[i], products[i]);
    }
}
