//! The loops over one prime's words. The steps reach them through [`Kernels`], with one dynamic call for each limb or
//! tile.

mod dot;
mod forward;
mod inner_product;
mod input;
mod inverse;
mod pairs;
mod passes;
mod permutation;
mod pointwise;
mod products;
mod twiddles;

use std::sync::OnceLock;

pub use self::dot::{Column, LinearForm, Row};
pub use self::inner_product::{Digit, PermutedDigit};
use self::input::{Outside, Values};
pub use self::pairs::{PACKED_BITS, paired_len};
pub use self::products::{Multiplicand, Product, TILE};
use self::twiddles::Twiddles;
use super::arithmetic::{Arithmetic, Stored};
use crate::math::{chain::Form, modulus::Modulus, primes::NttPrime};

/// Vector kernels take lengths that are multiples of this, so a smaller degree runs on the scalar ones.
pub const GRANULE: usize = 64;

/// A transform finishes a block of at most this many words before it starts the next, within the first-level cache.
const BLOCK: usize = 2048;

const LINE_WORDS: usize = 8;

/// Integers that are not yet reduced modulo the prime: each word, which is below `bound`, plus a canonical `offset`.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub words: &'a [u64],
    pub bound: u64,
    pub offset: u64,
}

/// Words are canonical unless stated otherwise. A `source` or `dividend` of `None` means the target itself.
pub trait Kernels: Send + Sync {
    /// Writes the transform of N integers. Where they are the target's, they are below 4q.
    fn forward(&self, target: &mut [u64], source: Option<Source>);

    /// Writes the transform of N integers times `factors`, word by word.
    fn forward_times(&self, target: &mut [u64], source: Source, factors: &[u64]);

    /// Transforms the second target, whose words are below 4q, and writes that times its own factors to each.
    fn forward_times_each(&self, targets: [&mut [u64]; 2], factors: [&[u64]; 2]);

    /// Writes a public `factor` times the inverse transform of N words below 2q.
    fn inverse(&self, target: &mut [u64], source: Option<&[u64]>, factor: u64);

    /// Writes the residues of some integers, times a public `factor`.
    fn reduce(&self, target: &mut [u64], source: Source, factor: u64);

    /// Adds the residues of some integers, times a public `factor`.
    fn add_multiples(&self, target: &mut [u64], source: Source, factor: u64);

    /// Writes the N words at the `places` of an automorphism in NTT form.
    fn permute(&self, target: &mut [u64], source: &[u64], places: &[u32]);

    /// Replaces any words with their residues.
    fn reduce_in_place(&self, words: &mut [u64]);

    fn scale(&self, target: &mut [u64], source: Option<&[u64]>, factor: u64);

    /// Writes `source * factors + addend`, word by word.
    fn multiply_add(&self, target: &mut [u64], source: Option<&[u64]>, factors: &[u64], addend: Addend);

    /// Overwrites `slots` with the tensor product of its first `polys` and `other`, word by word.
    fn tensor(&self, slots: &mut [&mut [u64]], polys: usize, other: Option<&[&[u64]]>);

    /// Adds the products to the target, word by word. If `is_blank`, its old words count as zeros.
    fn add_products(&self, target: &mut [u64], products: &[Product<1>], is_blank: bool);

    /// The same for both polynomials of a ciphertext, which reads each multiplicand only once.
    fn add_products_to_both(&self, targets: [&mut [u64]; 2], products: &[Product<2>], are_blank: bool);

    /// Writes the [`paired_len`] words of a term's factors for two sums.
    fn pair_up(&self, target: &mut [u64], factors: [&[u64]; 2]);

    /// Writes two sums of products. A term is a run of words, and its factors for both sums from [`Self::pair_up`].
    /// The factors that lie `ahead` words further on are prefetched, for the next call.
    fn paired_products(&self, sums: [&mut [u64]; 2], terms: &[(&[u64], &[u64])], ahead: usize);

    fn row(&self, form: &LinearForm) -> Row;

    /// Evaluates one of this prime's rows at each position. The columns follow each other, each as long as the target.
    fn dot(&self, target: &mut [u64], columns: &[u64], row: &Row);

    /// Writes the two sums of the digits' transforms times their keys. `work` has N words.
    /// `kept` gets the transforms themselves, one after another.
    fn inner_product(&self, sums: [&mut [u64]; 2], digits: &[Digit], work: &mut [u64], kept: Option<&mut [u64]>);

    /// As [`Self::inner_product`], for digits that share the `places` of an automorphism and a `mask`.
    fn permuted_product(&self, sums: [&mut [u64]; 2], digits: &[PermutedDigit], places: &[u32], mask: &[u64]);

    /// Writes `(dividend - remainder) * inverse`. The remainder is in coefficient form, and the rest in `form`.
    /// Only NTT form uses `work`, which then has N words.
    fn divide(&self, target: &mut [u64], dividend: Option<&[u64]>, by: Divisor, work: &mut [u64]);
}

#[derive(Clone, Copy)]
pub enum Addend<'a> {
    Zero,
    Target,
    Words(&'a [u64]),
}

#[derive(Clone, Copy)]
pub struct Divisor<'a> {
    pub remainder: Source<'a>,
    pub inverse: u64,
    pub form: Form,
}

/// The kernels of one prime in the arithmetic `A`, with as few lazy reductions as its spare bits allow.
pub fn plan<A: Arithmetic>(lanes: A::Lanes, prime: NttPrime, log_degree: u32) -> Box<dyn Kernels> {
    assert!(prime.modulus.bits() <= A::PRIME_BITS, "prime {} is too wide", prime.modulus.value());
    let room = room::<A>(&prime.modulus);
    if fuses_outer_pass(log_degree) && room >= (4 + unreduced_growth::<A>(log_degree)).max(8 * A::PRODUCT) {
        Box::new(Plan::<A, NO_REDUCTIONS>::new(lanes, prime, log_degree))
    } else if const { 1 << (A::LIMIT_BITS - A::PRIME_BITS) >= 4 * A::PRODUCT } || room >= 4 * A::PRODUCT {
        Box::new(Plan::<A, 2>::new(lanes, prime, log_degree))
    } else {
        Box::new(Plan::<A, 1>::new(lanes, prime, log_degree))
    }
}

/// How many multiples of q fit below the arithmetic's limit.
fn room<A: Arithmetic>(modulus: &Modulus) -> u64 {
    ((1u128 << A::LIMIT_BITS) / u128::from(modulus.value())) as u64
}

/// The multiples of q that a forward transform with no lazy reductions adds to its input's bound. It includes one for
/// the subtraction that a division makes afterwards.
fn unreduced_growth<A: Arithmetic>(log_degree: u32) -> u64 {
    bias::<A>(log_degree) + u64::from(log_degree) * A::PRODUCT + 1
}

/// The multiples of q that a forward transform with no lazy reductions adds first, so that no difference is negative.
fn bias<A: Arithmetic>(log_degree: u32) -> u64 {
    if A::IS_SIGNED { 0 } else { u64::from(log_degree) * A::PRODUCT }
}

/// Whether a limb is long enough for its two widest stages to be a pass of their own, which then also imports or
/// exports the words.
fn fuses_outer_pass(log_degree: u32) -> bool {
    1 << log_degree >= 4 * GRANULE
}

const NO_REDUCTIONS: u64 = 0;

/// `SPACING` is the number of forward stages from one lazy reduction to the next: 1, 2 or [`NO_REDUCTIONS`].
struct Plan<A, const SPACING: u64> {
    arithmetic: A,
    prime: NttPrime,
    log_degree: u32,
    room: u64,
    /// Words up to this can enter the forward transform unreduced. It is at least 4q.
    input_bound: u64,
    degree_inverse: u64,
    forward_twiddles: OnceLock<Twiddles>,
    /// The table, and the twiddle of node 1 as a plain word, which the last pass multiplies into its scale.
    inverse_twiddles: OnceLock<(Twiddles, u64)>,
}

impl<A: Arithmetic, const SPACING: u64> Plan<A, SPACING> {
    fn new(lanes: A::Lanes, prime: NttPrime, log_degree: u32) -> Self {
        let (q, room) = (&prime.modulus, room::<A>(&prime.modulus));
        let input_room = match SPACING {
            NO_REDUCTIONS => room - unreduced_growth::<A>(log_degree),
            _ => 2 * SPACING * A::PRODUCT,
        };
        Self {
            arithmetic: A::new(lanes, q),
            prime,
            log_degree,
            room,
            input_bound: q.value().saturating_mul(input_room),
            // N times this is 1 more than a multiple of a prime that is 1 modulo N.
            degree_inverse: q.value() - (q.value() >> log_degree),
            forward_twiddles: OnceLock::new(),
            inverse_twiddles: OnceLock::new(),
        }
    }

    fn degree(&self) -> usize {
        1 << self.log_degree
    }
}

impl<A: Arithmetic, const SPACING: u64> Kernels for Plan<A, SPACING> {
    fn forward(&self, target: &mut [u64], source: Option<Source>) {
        self.forward_by_blocks(target, source, None, &mut |_, block, _| pointwise::export(self.arithmetic, block));
    }

    fn forward_times(&self, target: &mut [u64], source: Source, factors: &[u64]) {
        self.forward_by_blocks(target, Some(source), Some([factors; 2]), &mut |start, block, ahead| {
            pointwise::multiply(self.arithmetic, block, &factors[start..], ahead);
        });
    }

    fn forward_times_each(&self, [first, second]: [&mut [u64]; 2], factors: [&[u64]; 2]) {
        self.forward_by_blocks(second, None, Some(factors), &mut |start, block, ahead| {
            let factors = factors.map(|words| &words[start..]);
            pointwise::multiply_twice(self.arithmetic, block, &mut first[start..], factors, ahead);
        });
    }

    fn inverse(&self, target: &mut [u64], source: Option<&[u64]>, factor: u64) {
        self.inverse_scaled(target, source, self.prime.modulus.mul(factor, self.degree_inverse));
    }

    fn reduce(&self, target: &mut [u64], source: Source, factor: u64) {
        let factor = self.arithmetic.encode(factor);
        for (start, block) in (0..).step_by(BLOCK).zip(target.chunks_mut(BLOCK)) {
            self.import(block, Some(source.starting_at(start)));
            pointwise::export_scaled(self.arithmetic, block, factor);
        }
    }

    fn add_multiples(&self, target: &mut [u64], source: Source, factor: u64) {
        let (a, q, factor) = (self.arithmetic, self.prime.modulus.value(), self.arithmetic.encode_long(factor));
        if self.fits(source) {
            pointwise::add_multiples(a, q, target, Outside::<false>(source), factor);
        } else {
            pointwise::add_multiples(a, q, target, Outside::<true>(source), factor);
        }
    }

    fn permute(&self, target: &mut [u64], source: &[u64], places: &[u32]) {
        permutation::permute(self.arithmetic, target, source, places);
    }

    fn reduce_in_place(&self, words: &mut [u64]) {
        pointwise::reduce_in_place(self.arithmetic, words);
    }

    fn multiply_add(&self, target: &mut [u64], source: Option<&[u64]>, factors: &[u64], addend: Addend) {
        pointwise::multiply_add(self.arithmetic, self.prime.modulus.value(), target, source, factors, addend);
    }

    fn scale(&self, target: &mut [u64], source: Option<&[u64]>, factor: u64) {
        pointwise::scale(self.arithmetic, target, source, factor);
    }

    fn tensor(&self, slots: &mut [&mut [u64]], polys: usize, other: Option<&[&[u64]]>) {
        pointwise::tensor(self.arithmetic, slots, polys, other);
    }

    fn add_products(&self, target: &mut [u64], products: &[Product<1>], is_blank: bool) {
        products::add_products(self.arithmetic, self.prime.modulus.value(), [target], products, is_blank);
    }

    fn add_products_to_both(&self, targets: [&mut [u64]; 2], products: &[Product<2>], are_blank: bool) {
        products::add_products(self.arithmetic, self.prime.modulus.value(), targets, products, are_blank);
    }

    fn pair_up(&self, target: &mut [u64], factors: [&[u64]; 2]) {
        pairs::pair_up(self.arithmetic, target, factors);
    }

    fn paired_products(&self, sums: [&mut [u64]; 2], terms: &[(&[u64], &[u64])], ahead: usize) {
        pairs::paired_products(self.arithmetic, self.prime.modulus.value(), sums, terms, ahead);
    }

    fn row(&self, form: &LinearForm) -> Row {
        Row::new(self.arithmetic, &self.prime.modulus, form)
    }

    fn dot(&self, target: &mut [u64], columns: &[u64], row: &Row) {
        row.evaluate(self.arithmetic, target, columns);
    }

    fn inner_product(&self, sums: [&mut [u64]; 2], digits: &[Digit], work: &mut [u64], kept: Option<&mut [u64]>) {
        self.sum_digits(sums, digits, work, kept);
    }

    fn permuted_product(&self, sums: [&mut [u64]; 2], digits: &[PermutedDigit], places: &[u32], mask: &[u64]) {
        self.sum_permuted(sums, digits, places, mask);
    }

    fn divide(&self, target: &mut [u64], dividend: Option<&[u64]>, by: Divisor, work: &mut [u64]) {
        let (a, factor) = (self.arithmetic, self.arithmetic.encode_long(self.prime.modulus.neg(by.inverse)));
        match by.form {
            Form::Ntt => self.forward_by_blocks(work, Some(by.remainder), None, &mut |start, block, _| {
                let (target, dividend) = (&mut target[start..][..block.len()], dividend.map(|words| &words[start..]));
                pointwise::divide::<A, SPACING>(a, target, dividend, Values(block), factor);
            }),
            Form::Coefficient if self.fits(by.remainder) => {
                pointwise::divide::<A, SPACING>(a, target, dividend, Outside::<false>(by.remainder), factor);
            }
            Form::Coefficient => {
                pointwise::divide::<A, SPACING>(a, target, dividend, Outside::<true>(by.remainder), factor)
            }
        }
    }
}

impl Source<'_> {
    fn starting_at(self, start: usize) -> Self {
        Self { words: &self.words[start..], ..self }
    }
}

#[inline(always)]
fn vectors<A: Arithmetic>(words: &[u64]) -> &[Stored<A>] {
    bytemuck::cast_slice(words)
}

#[inline(always)]
fn vectors_mut<A: Arithmetic>(words: &mut [u64]) -> &mut [Stored<A>] {
    bytemuck::cast_slice_mut(words)
}
