//! Which CKKS encodings are plainly in range, so that SEAL would not throw.

use super::Op;
use crate::backend::SlotValues;
use crate::math::chain::Chain;
use crate::math::slots::FftRoots;

/// Every SEAL release takes a scaled value below this, at a level whose modulus has `modulus_bits` bits.
fn magnitude_limit(modulus_bits: u32, spare_bits: u32) -> f64 {
    2f64.powi(modulus_bits.saturating_sub(spare_bits).min(126) as i32)
}

/// `None` unless a bound on the coefficients, which takes no FFT, shows that they fit.
pub fn vector<'a>(
    chain: &Chain,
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
    let fits = (2.0 * sum).is_finite() && sum * (scale / chain.degree() as f64) < magnitude_limit(modulus_bits, 2);
    fits.then_some(Op::Encode { values, scale, roots })
}

/// The same real value in every slot.
pub fn real(chain: &Chain, limbs: usize, modulus_bits: u32, value: f64, scale: f64) -> Option<Op<'static>> {
    let scaled = value * scale;
    // SEAL takes the logarithm, which rounds up just below a power of two.
    let fits = scaled.abs().max(1.0) * (1.0 + 1e-9) < magnitude_limit(modulus_bits, 2);
    let residues = || chain.moduli(limbs).map(|prime| prime.reduce_signed(scaled.round() as i128)).collect();
    (scaled.is_finite() && fits).then(|| Op::Fill { residues: residues() })
}

/// The same integer in every slot, unscaled.
pub fn integer(chain: &Chain, limbs: usize, modulus_bits: u32, value: i64) -> Option<Op<'static>> {
    let bits = i64::BITS - value.checked_abs()?.leading_zeros();
    // SEAL adds the prime to a negative value once, and reads a sum that is still negative as unsigned.
    let word = |prime: u64| (value as u64).wrapping_add(prime & (value >> 63) as u64);
    let residues = || chain.moduli(limbs).map(|prime| prime.reduce(word(prime.value()))).collect();
    (bits + 2 < modulus_bits).then(|| Op::Fill { residues: residues() })
}
