//! The constants that take a ciphertext's phase from the primes of its level to a plaintext modulo t.

use super::behz::cofactor;
use super::{chain::Chain, modulus::Modulus};

/// How a coefficient of the phase, with residues `x_i`, becomes one of the plaintext.
///
/// Both ways are approximate where the noise has overflowed, so they are followed to the letter to give SEAL's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decoding {
    /// BFV's rounding of `t * x / Q`, after Bajard, Eynard, Hasan and Zucca. `gamma` is SEAL's auxiliary prime, of up
    /// to 61 bits and coprime to t and Q.
    ///
    /// With `y_i = x_i * t * gamma / (Q / q_i) mod q_i`, let `z = -sum(y_i / q_i)` modulo t and modulo gamma. The
    /// result is `(z - r) / gamma mod t`, where `r` is `z mod gamma`, less gamma if that is above `floor(gamma / 2)`.
    Scale { gamma: u64 },
    /// BGV's centred `x` modulo t, times `factor`, which is the inverse of the ciphertext's correction factor.
    ///
    /// With `y_i = x_i / (Q / q_i) mod q_i`, the result is `(sum(y_i * Q / q_i) - v * Q) * factor mod t`. `v` is found
    /// in doubles, each operation rounding to nearest: convert `y_i` and `q_i`, divide, add the quotients to zero in
    /// order of `i`, add 0.5, and truncate.
    Reduce { factor: u64 },
}

/// A [`Decoding`] at one level. With `y_i = x_i * factors[i] mod q_i`, the result is
/// `sum(y_i * weights[i]) + c * correction_weight mod t`, for a `c` that `correction` describes.
pub struct DecodingTable {
    pub factors: Vec<u64>,
    pub weights: Vec<u64>,
    pub correction: Correction,
    pub correction_weight: u64,
}

pub enum Correction {
    /// `c = sum(y_i * weights[i]) mod gamma`. The result gains 1 more if `c` is above `floor(gamma / 2)`.
    Gamma { gamma: Modulus, weights: Vec<u64> },
    /// `c` is the `v` of [`Decoding::Reduce`].
    Quotient,
}

impl DecodingTable {
    pub fn new(chain: &Chain, limbs: usize, decoding: Decoding) -> Self {
        let (base, t) = (Vec::from_iter(chain.moduli(limbs).copied()), chain.plain());
        let invert = |x: u64, modulus: &Modulus| modulus.inverse(x).expect("t, gamma and the primes are coprime");
        let over_cofactor = |q: &Modulus| invert(cofactor(&base, q, q), q);
        match decoding {
            Decoding::Scale { gamma } => {
                let (gamma, correction_weight) = (Modulus::new(gamma), t.neg(invert(gamma, t)));
                let gamma_weights = base.iter().map(|q| gamma.neg(invert(q.value(), &gamma))).collect();
                Self {
                    factors: base.iter().map(|q| q.product([t.value(), gamma.value(), over_cofactor(q)])).collect(),
                    weights: base.iter().map(|q| t.mul(invert(q.value(), t), correction_weight)).collect(),
                    correction: Correction::Gamma { gamma, weights: gamma_weights },
                    correction_weight,
                }
            }
            Decoding::Reduce { factor } => Self {
                factors: base.iter().map(over_cofactor).collect(),
                weights: base.iter().map(|q| t.mul(cofactor(&base, q, t), factor)).collect(),
                correction: Correction::Quotient,
                correction_weight: t.neg(t.product(base.iter().map(Modulus::value).chain([factor]))),
            },
        }
    }
}
