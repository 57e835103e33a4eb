//! The instruction sets, each as a few operations on vectors of 64-bit lanes.
//!
//! A value of a lane type is proof that the processor has its instructions. Its operations compile to them only when
//! they are inlined into [`Lanes::enter`], which is why everything on the way is `#[inline(always)]`.

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
mod entry;
#[cfg(test)]
pub mod model;
pub mod scalar;

use bytemuck::Pod;

pub use self::entry::Entry;
pub(super) use self::entry::{define_entry, enter, vectorize};

/// A level of vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Simd {
    Scalar,
    /// AVX2 and FMA.
    Avx2,
    /// AVX-512 F and DQ.
    Avx512,
    /// AVX-512 F, DQ and IFMA.
    Avx512Ifma,
}

impl Simd {
    /// The fastest level that this processor has.
    pub fn best() -> Self {
        Self::supported().next().unwrap_or(Self::Scalar)
    }

    /// The levels that this processor has, the fastest first.
    pub fn supported() -> impl Iterator<Item = Self> {
        [Self::Avx512Ifma, Self::Avx512, Self::Avx2, Self::Scalar].into_iter().filter(|simd| simd.is_supported())
    }

    pub fn is_supported(self) -> bool {
        match self {
            Self::Scalar => true,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => avx2::Avx2::detect().is_some(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => avx512::Avx512::<false>::detect().is_some(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Ifma => avx512::Avx512::<true>::detect().is_some(),
            #[cfg(not(target_arch = "x86_64"))]
            _ => false,
        }
    }

    /// Runs a plain loop that the compiler may vectorise at this level. The closure must be `#[inline(always)]`.
    #[inline(always)]
    pub(super) fn vectorize<E: Entry, R>(self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if let (Self::Avx512 | Self::Avx512Ifma, Some(lanes)) = (self, avx512::Avx512::<false>::detect()) {
            return lanes.enter::<E, R>(work);
        } else if let (Self::Avx2, Some(lanes)) = (self, avx2::Avx2::detect()) {
            return lanes.enter::<E, R>(work);
        }
        work()
    }
}

/// Wrapping integer operations, lane by lane.
pub trait Lanes: Copy + Send + Sync + 'static {
    type Vector: Pod;
    /// A vector in memory, aligned like a word.
    type Stored: Pod;
    const WIDTH: usize;

    /// Calls `work` from the function of `E` that is compiled for these instructions.
    fn enter<E: Entry, R>(self, work: impl FnOnce() -> R) -> R;

    fn load(self, stored: &Self::Stored) -> Self::Vector;
    fn store(self, stored: &mut Self::Stored, x: Self::Vector);
    fn splat(self, word: u64) -> Self::Vector;
    /// Asks for a line to be brought into the second-level cache. Any address will do.
    fn prefetch(self, address: *const u64);

    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn shift_right(self, x: Self::Vector, bits: u32) -> Self::Vector;
    /// `[0, 2 * bound)` to `[0, bound)`, for a bound up to 2^63.
    fn subtract_if_at_least(self, x: Self::Vector, bound: Self::Vector) -> Self::Vector;

    /// Shuffles two vectors between the stages of a transform that run in registers.
    ///
    /// The stage at `depth` cuts their words into `2^depth` parts. It needs each word of a part's lower half in the
    /// first vector, with its partner in the same lane of the second, which natural order gives for depth 0. This goes
    /// from the order for `depth` to that for the next. After the last depth, `log2(WIDTH)`, it interleaves the lanes
    /// of `a` and `b`, which restores natural order.
    fn regroup(self, depth: u32, a: Self::Vector, b: Self::Vector) -> (Self::Vector, Self::Vector);
    /// The inverse of [`Self::regroup`].
    fn ungroup(self, depth: u32, a: Self::Vector, b: Self::Vector) -> (Self::Vector, Self::Vector);
    /// Gives each lane the word for its part, from one word for each part of a stage.
    fn spread(self, words: &[u64]) -> Self::Vector;
    /// Lane `i` gets the lane of `x` whose number is `places[i]` modulo the width.
    fn permute(self, x: Self::Vector, places: &[u32]) -> Self::Vector;

    #[inline(always)]
    fn low_bits(self, x: Self::Vector, bits: u32) -> Self::Vector {
        self.and(x, self.splat(u64::MAX >> (64 - bits)))
    }
}

/// The bitwise operations of the hash functions.
pub trait HashLanes: Lanes {
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `!a & b`.
    fn and_not(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `bits` is below 64, and known at compile time once this is inlined.
    fn rotate_right(self, x: Self::Vector, bits: u32) -> Self::Vector;

    /// Turns eight vectors, of which vector `k` holds word `k` of each lane's block, into those blocks in order.
    #[inline(always)]
    fn transpose(self, mut vectors: [Self::Vector; 8]) -> [Self::Vector; 8] {
        // Interleaving the two halves moves the top bit of each word's position to the bottom.
        for _ in 0..3 {
            let halves = vectors;
            for i in 0..4 {
                (vectors[2 * i], vectors[2 * i + 1]) = self.regroup(Self::WIDTH.ilog2(), halves[i], halves[i + 4]);
            }
        }
        vectors
    }
}

/// Operations on lanes that hold the bits of doubles. Each rounds once, to nearest.
pub trait FloatLanes: Lanes {
    fn float_add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn float_sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn float_mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + c`.
    fn float_mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// `a * b - c`.
    fn float_mul_sub(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
}

/// The integer products of AVX2, and of AVX-512 F and DQ.
pub trait WideLanes: Lanes {
    fn shift_left(self, x: Self::Vector, bits: u32) -> Self::Vector;
    /// The whole product of the low 32 bits of each operand.
    fn mul_halves(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// The product modulo 2^64.
    fn mul_low(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
}

/// The products of AVX-512 IFMA, which see only the low 52 bits of `a` and `b`.
pub trait IfmaLanes: Lanes {
    /// `sum + a * b mod 2^52`.
    fn add_low_product(self, sum: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `sum + floor(a * b / 2^52)`.
    fn add_high_product(self, sum: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `x - amount` in the lanes where `x` has `bit` set, and `x` in the others.
    fn subtract_if_set(self, x: Self::Vector, bit: Self::Vector, amount: Self::Vector) -> Self::Vector;
}
