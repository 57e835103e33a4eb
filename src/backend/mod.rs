//! The steps that a backend computes. Each is a whole fused step, so that a backend is free to fuse inside it.

pub mod client;
pub mod cpu;
pub mod gpu;
pub mod sums;

use std::borrow::BorrowMut;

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

/// How `polys` runs of `len` coefficients modulo a small modulus `m` become polynomials modulo the primes.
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

/// Something that can be set up for later key switches. Times are in nanoseconds.
#[derive(Clone, Copy)]
pub struct Offer {
    /// The time of a key switch with it, and what making it adds to that.
    pub time: u64,
    pub price: u64,
    pub bytes: usize,
}

/// A backend's estimates for a batch of key switches.
#[derive(Clone, Copy)]
pub struct SwitchOffers {
    pub direct: u64,
    pub digits: Option<Offer>,
    /// The price and the bytes are for one entry.
    pub prepared_key: Option<Offer>,
}

/// The arithmetic of one modulus chain. Every word that goes in or comes out is canonical.
///
/// A step reads `target` in the layout `shape` and leaves its result at the start of it. Where `Words` is a slice, it
/// is long enough for both, and what lies past the input is unspecified. Where a step has a `source`, that is the input
/// instead, unless it is `None`.
pub trait Backend {
    type Words: ?Sized;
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

    /// Turns three polynomials into two: key-switches the third and adds the outcome to the others.
    ///
    /// `key` has an entry for each limb, at most [`MOST_KEY_DIGITS`]: two polynomials in NTT form over the whole chain.
    /// Each limb, as coefficients in `[0, q)`, multiplies its entry modulo the level's primes and the special prime,
    /// and the sum is divided by the special prime.
    ///
    /// On a device, the target of this step or the next may be a batch: several ciphertexts, one after another.
    fn relinearize(&self, limbs: usize, target: &mut Self::Words, key: &[&Self::Words]) -> Result<()>;

    /// Substitutes `x^element` for `x` in two polynomials, key-switches the second and adds the first to the outcome.
    fn apply_galois(&self, limbs: usize, target: &mut Self::Words, element: u32, key: &[&Self::Words]) -> Result<()>;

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
