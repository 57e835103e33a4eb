//! Which CKKS encodings are in range, so that SEAL would not throw.

use super::{Context, Op};
use crate::backend::SlotValues;
use crate::math::chain::Chain;
use crate::math::slots::FftRoots;
use crate::runtime;

/// The backends take scaled coefficients below 2 to this power.
const MOST_BITS: u32 = 126;

/// `None` unless the coefficients fit a level whose modulus has `modulus_bits` bits.
#[inline(never)] // The constant-time check excuses the decision by this name.
pub fn vector<'a>(
    context: &Context,
    modulus_bits: u32,
    values: SlotValues<'a>,
    scale: f64,
    roots: FftRoots<'a>,
) -> Option<Op<'a>> {
    let parts = match values {
        SlotValues::Real(values) => values,
        SlotValues::Complex(values) => values.as_flattened(),
    };
    // No point of the FFT exceeds the sum of the slots and their conjugates. The excess over 2 covers rounding.
    let sum = 2.001 * parts.iter().map(|part| part.abs()).sum::<f64>();
    let fits = |magnitude: f64| {
        magnitude < f64::from(MOST_BITS).exp2() && magnitude.max(1.0).log2().ceil() + 1.0 < f64::from(modulus_bits)
    };
    // That bound nearly always settles it. Close to the limit, the coefficients themselves have to.
    let largest = || context.cpu(runtime::current().policy).largest_coefficient(values, scale, roots);
    let is_in_range =
        (2.0 * sum).is_finite() && (fits(sum * (scale / context.chain.degree() as f64)) || fits(largest()));
    is_in_range.then_some(Op::Encode { values, scale, roots })
}

/// The same real value in every slot.
pub fn real(chain: &Chain, limbs: usize, modulus_bits: u32, value: f64, scale: f64) -> Option<Op<'static>> {
    let scaled = value * scale;
    let fits = scaled.abs() < f64::from(MOST_BITS).exp2()
        && scaled.abs().max(1.0).log2().floor() + 2.0 < f64::from(modulus_bits);
    let residues = || chain.moduli(limbs).map(|prime| prime.reduce_signed(scaled.round() as i128)).collect();
    fits.then(|| Op::Fill { residues: residues() })
}

/// The same integer in every slot, unscaled.
pub fn integer(chain: &Chain, limbs: usize, modulus_bits: u32, value: i64) -> Option<Op<'static>> {
    let bits = i64::BITS - value.checked_abs()?.leading_zeros();
    // SEAL adds the prime to a negative value once, and reads a sum that is still negative as unsigned.
    let word = |prime: u64| (value as u64).wrapping_add(prime & (value >> 63) as u64);
    let residues = || chain.moduli(limbs).map(|prime| prime.reduce(word(prime.value()))).collect();
    (bits + 2 < modulus_bits).then(|| Op::Fill { residues: residues() })
}
