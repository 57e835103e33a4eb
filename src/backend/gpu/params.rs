//! The structs that kernels read, field for field as in `kernels/`, where they are described.

use bytemuck::{Pod, Zeroable};

use super::MOST_LIMBS;
use super::driver::Address;
use crate::math::modulus::Modulus;

pub const LOG_ROW: u32 = 9;
pub const ROW: usize = 1 << LOG_ROW;
pub const ROW_THREADS: u32 = 64;
pub const WITNESS_WORDS: usize = 4;

macro_rules! shared_with_kernels {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Pod, Zeroable)]
            pub struct $name { $(pub $field: $type),* }
        )*
    };
}

shared_with_kernels! {
    BarrettModulus { value: u64, ratio: [u64; 2] }
    Prime {
        modulus: BarrettModulus, offset: u64, three_q: u64, padding: u64, scales: [[u64; 2]; 2],
        minus_inverse: u64, reciprocal: f64, low_twiddles: Address, high_twiddles: Address, row_twiddles: Address,
        log_low_count: u32, is_floating: u32, fold_factor: u32, fold_shift: u32, forward_folds: u32, inverse_folds: u32,
    }
    Base { own: Address, extra: Address, own_count: u32, count: u32 }
    Polys { words: Address, stride: u32, log_degree: u32 }
    Operands { first: Polys, second: Polys, first_count: u32, second_count: u32 }
    Galois { element: u32, inverse: u32 }
    Divisor { prime: Address, inverses: Address, plain: BarrettModulus, plain_factor: u64 }

    ForwardColumns { source: Operands, target: Polys, base: Base }
    InverseColumns { target: Polys, base: Base, witness: Address }
    TransformRows { source: Polys, target: Polys, base: Base, witness: Address, galois: Galois, polys: u32, padding: u32 }
    ProductRows { source: Polys, target: Polys, base: Base, first_count: u32, second_count: u32 }
    PairProductRows { factors: [Polys; 2], target: Polys, base: Base, polys: u32, padding: u32 }
    WholeLimbs { source: Polys, target: Polys, base: Base, witness: Address, polys: u32, padding: u32 }

    SpreadDigits {
        source: Polys, target: Polys, base: Base, galois: Galois,
        first_limb: u32, end_limb: u32, needs_inverse: u32, skips_own_limb: u32,
    }
    KeyProduct {
        digits: Polys, switched: Polys, target: Polys, base: Base, galois: Galois,
        first_limb: u32, key_limbs: u32, keys: [Address; MOST_LIMBS],
    }
    SpreadRemainders { source: Polys, target: Polys, primes: Address, divisor: Divisor }
    Quotient {
        dividend: Polys, addend: Polys, target: Polys, primes: Address, divisor: Divisor, witness: Address,
        galois: Galois, addend_count: u32, polys: u32,
    }

    Output { target: Polys, base: Base, witness: Address }
    Plain { words: Address, modulus: BarrettModulus, len: u64 }
    Combine { output: Output, operands: Operands, factors: [u64; 2], subtracts: u32, padding: u32 }
    Tensor { output: Output, operands: Operands }
    MultiplyWords { output: Output, other: Polys }
    Permute { output: Output, source: Polys, coefficient: i64, step: u32, start: u32 }
    DivideWords { output: Output, dividend: Polys, divisor: Divisor }
    LiftPlain { output: Output, plain: Plain, factor: u64, is_centred: u32, padding: u32 }
    AddScaledPlain {
        output: Output, source: Polys, plain: Plain, quotients: Address, remainder: u64, subtracts: u32, padding: u32,
    }
    Fill { output: Output, residues: [u64; MOST_LIMBS] }
    RoundPoints { output: Output, points: Address }
    Scan { words: Address, summary: Address }

    Matrix { weights: Address, moduli: Address, steps: u32, outputs: u32 }
    Extend { source: Operands, target: Polys, base: Base, factors: Address, montgomery_weights: Address, matrix: Matrix }
    Floor {
        source: Polys, target: Polys, base: Base, factors: Address, floor_matrix: Matrix, return_matrix: Matrix,
        witness: Address, auxiliary_bits: u32, padding: u32,
    }
    Convert { source: Polys, target: Polys, base: Base, factors: Address, matrix: Matrix }

    Slots { values: Address, points: Address, positions: Address, count: u32, is_complex: u32 }
    FftRound { points: Address, roots: Address, scale: f64, log_degree: u32, log_gap: u32, first_stage: u32, is_inverse: u32 }
    Compose { source: Polys, points: Address, primes: Address, factors: Address, integers: Address, inverse_scale: f64 }
}

impl From<&Modulus> for BarrettModulus {
    fn from(modulus: &Modulus) -> Self {
        Self { value: modulus.value(), ratio: [modulus.ratio() as u64, (modulus.ratio() >> 64) as u64] }
    }
}

impl Polys {
    /// The same polynomials, from limb `limb` of polynomial `poly` on.
    pub fn starting_at(self, poly: usize, limb: usize) -> Self {
        let offset = (poly * self.stride as usize + limb) << self.log_degree;
        Self { words: self.words + 8 * offset as u64, ..self }
    }
}

impl Operands {
    pub fn one(polys: Polys, count: usize) -> Self {
        Self { first: polys, first_count: count as u32, ..Self::zeroed() }
    }

    pub fn count(&self) -> u32 {
        self.first_count + self.second_count
    }
}

impl Galois {
    pub const IDENTITY: Self = Self { element: 1, inverse: 1 };

    pub fn new(element: u32, log_degree: u32) -> Self {
        let inverse = Modulus::new(2 << log_degree).inverse(element.into()).expect("a Galois element is odd");
        Self { element, inverse: inverse as u32 }
    }
}
