//! The steps that a backend computes. Each is a whole fused step, so that a backend is free to fuse inside it.

pub mod batches;
pub mod client;
pub mod cpu;
pub mod gpu;
pub mod packed;
pub mod sums;
pub mod switching;

use std::borrow::BorrowMut;

use self::sums::Sum;
use self::switching::{Method, Switch};
use crate::error::Result;
use crate::math::chain::Form;
use crate::math::modulus::Modulus;
use crate::math::slots::{Complex, SlotTables};

/// With more digits than this, SEAL's own 128-bit sums in a key switch can wrap, and only its code gives its bits.
pub const MOST_KEY_DIGITS: usize = 64;

/// The layout of `polys * limbs * N` words: polynomial after polynomial, and in each, limb after limb.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub polys: usize,
    pub limbs: usize,
}

impl Shape {
    pub fn words(self, degree: usize) -> usize {
        self.polys * self.limbs * degree
    }
}

/// The second operand of a step, with as many limbs as the first.
pub struct Operand<'a, Words: ?Sized> {
    /// `None` when it is the target itself.
    pub words: Option<&'a Words>,
    pub polys: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Plus,
    Minus,
}

impl Sign {
    pub fn times(self, other: Self) -> Self {
        if self == other { Self::Plus } else { Self::Minus }
    }
}

/// `factors[0] * target ± factors[1] * other`. The factors are any words, and nearly always 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Combination {
    pub sign: Sign,
    pub factors: [u64; 2],
}

/// How `polys` runs of `len` coefficients below a small modulus `m` become polynomials modulo the primes.
///
/// A coefficient is multiplied by `factor` modulo `m`. If `is_centred`, it then stands for itself minus `m` from
/// `ceil(m / 2)` up. The coefficients from `len` to N are zero.
#[derive(Clone, Copy, Debug)]
pub struct Lift {
    pub polys: usize,
    pub len: usize,
    pub modulus: Modulus,
    pub factor: u64,
    pub is_centred: bool,
    /// The form of the result.
    pub form: Form,
}

/// The values of the leading CKKS slots; the rest are zero.
#[derive(Clone, Copy)]
pub enum SlotValues<'a> {
    Real(&'a [f64]),
    Complex(&'a [Complex]),
}

impl<'a> SlotValues<'a> {
    /// The real values, or the real and imaginary parts in turn.
    pub fn parts(self) -> &'a [f64] {
        match self {
            Self::Real(values) => values,
            Self::Complex(values) => values.as_flattened(),
        }
    }
}

/// The arithmetic of one modulus chain. Every word that goes in or comes out is canonical.
///
/// A step reads `target` in the layout `shape` and leaves its result at the start of it. Where `Words` is a slice, it
/// is long enough for both, and what lies past the input is unspecified. Where a step has a `source`, that is the input
/// instead, unless it is `None`.
pub trait Backend {
    type Words: Sync + ?Sized;
    type Buffer: BorrowMut<Self::Words>;

    /// Room for `len` words, to be the target of a step that does not read it.
    fn temporary(&self, len: usize) -> Result<Self::Buffer>;

    /// A copy of host words.
    fn import(&self, words: &[u64]) -> Result<Self::Buffer>;

    /// Runs `work`, and then wipes the temporaries, imports and scratch memory that it used.
    fn wiping<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T>;

    fn negate(&self, shape: Shape, target: &mut Self::Words) -> Result<()>;

    /// The shorter operand counts as padded with zero polynomials.
    fn combine(
        &self,
        shape: Shape,
        target: &mut Self::Words,
        other: Operand<Self::Words>,
        how: Combination,
    ) -> Result<()>;

    /// The tensor product in NTT form, of `shape.polys + other.polys - 1` polynomials. A plaintext has one.
    fn multiply_pointwise(&self, shape: Shape, target: &mut Self::Words, other: Operand<Self::Words>) -> Result<()>;

    /// The tensor product in coefficient form.
    fn multiply_polynomials(&self, shape: Shape, target: &mut Self::Words, other: Operand<Self::Words>) -> Result<()>;

    /// BFV's tensor product, scaled by t / Q as [`crate::math::behz`] describes.
    fn multiply_behz(&self, shape: Shape, target: &mut Self::Words, other: Operand<Self::Words>) -> Result<()>;

    /// Multiplies by `coefficient * x^exponent` in coefficient form, for an exponent below N.
    fn multiply_monomial(
        &self,
        shape: Shape,
        target: &mut Self::Words,
        coefficient: i64,
        exponent: usize,
    ) -> Result<()>;

    /// Transforms every limb from the other form into `form`.
    fn transform(&self, shape: Shape, target: &mut Self::Words, form: Form) -> Result<()>;

    /// The inverse transform modulo t of `polys` runs of N words. All calls on one backend pass the same `root`.
    fn interpolate(&self, polys: usize, root: u64, target: &mut Self::Words) -> Result<()>;

    /// Writes `lift.polys` polynomials of `limbs` limbs.
    fn lift(&self, limbs: usize, source: Option<&Self::Words>, lift: Lift, target: &mut Self::Words) -> Result<()>;

    /// Adds `len` coefficients modulo t to the first polynomial, scaled as [`crate::math::chain::PlainScaling`] says.
    fn add_scaled_plain(
        &self,
        shape: Shape,
        target: &mut Self::Words,
        plain: &Self::Words,
        len: usize,
        sign: Sign,
    ) -> Result<()>;

    /// Writes each polynomial with only its first `limbs` limbs, which may be all.
    fn keep_limbs(
        &self,
        shape: Shape,
        source: Option<&Self::Words>,
        limbs: usize,
        target: &mut Self::Words,
    ) -> Result<()>;

    /// Writes the polynomials of `source`, one limb shorter, as [`crate::math::chain::Division`] describes.
    fn divide_by_last_prime(&self, shape: Shape, source: Option<&Self::Words>, target: &mut Self::Words) -> Result<()>;

    /// Computes sums with equally many limbs, each into its own target. `array` gives the words of their factors.
    fn sums<'a, Id: Copy + Sync>(
        &self,
        sums: &[Sum<Id>],
        array: impl Fn(Id) -> &'a Self::Words + Sync,
        targets: &mut [&mut Self::Words],
    ) -> Result<()>
    where
        Self::Words: 'a;

    /// As [`Self::stack`] and then [`Self::transform`].
    fn stack_and_transform<'a, Id: Copy + Sync>(
        &self,
        sums: &[Sum<Id>],
        array: impl Fn(Id) -> &'a Self::Words + Sync,
        target: &mut Self::Words,
        form: Form,
    ) -> Result<()>
    where
        Self::Words: 'a,
    {
        self.stack(sums, array, target)?;
        self.transform(Shape { polys: sums[0].shape.polys * sums.len(), ..sums[0].shape }, target, form)
    }

    /// Computes sums of one shape, one after another, as the source of a step. Only a device takes more than one.
    fn stack<'a, Id: Copy + Sync>(
        &self,
        sums: &[Sum<Id>],
        array: impl Fn(Id) -> &'a Self::Words + Sync,
        target: &mut Self::Words,
    ) -> Result<()>
    where
        Self::Words: 'a;

    /// Switches each ciphertext of the stack in `target`.
    ///
    /// If it has kept digits, it returns the element of the rotation that they belong to. Digits with a zero coefficient
    /// cannot be shared, and are not kept.
    fn switch_keys(
        &self,
        switch: Switch<Self::Words>,
        method: Method<Self::Words>,
        target: &mut Self::Words,
    ) -> Result<Option<u32>>;

    /// Writes the sum of the switches of all `terms`, in NTT form. There are at most
    /// [`crate::math::chain::Chain::most_digit_terms`].
    ///
    /// No term is stored, so with `wants_words` this returns the leading word of both polynomials of each.
    fn sum_switches<'a, Id: Copy + Sync>(
        &self,
        switch: Switch<Self::Words>,
        terms: &[Sum<Id>],
        array: impl Fn(Id) -> &'a Self::Words + Sync,
        wants_words: bool,
        target: &mut Self::Words,
    ) -> Result<Vec<[u64; 2]>>
    where
        Self::Words: 'a;

    /// Writes the form of each of a key's entries that [`Method::Decomposed`] takes.
    fn prepare_entries(&self, entries: &[&Self::Words], targets: &mut [&mut Self::Words]) -> Result<()>;

    /// Writes one polynomial in which every word of a limb is that limb's residue.
    fn fill(&self, residues: &[u64], target: &mut Self::Words) -> Result<()>;

    /// Writes the CKKS plaintext of `values`, in NTT form, rounding as SEAL's FFT does when nothing is contracted.
    ///
    /// The values are finite, and no scaled coefficient reaches 2^126.
    fn encode(
        &self,
        limbs: usize,
        values: SlotValues,
        scale: f64,
        slots: &SlotTables,
        target: &mut Self::Words,
    ) -> Result<()>;

    /// The N / 2 slots of a CKKS plaintext, with SEAL's bits wherever they are finite.
    fn decode(&self, limbs: usize, plain: &Self::Words, scale: f64, slots: &SlotTables) -> Result<Vec<Complex>>;
}
