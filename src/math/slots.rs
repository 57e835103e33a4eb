//! The tables of CKKS encoding.

use super::{behz::cofactor, bit_reverse, chain::Chain, modulus::Modulus};

/// Real part, then imaginary part, as in `std::complex<double>`.
pub type Complex = [f64; 2];

/// The FFT roots of a SEAL encoder, N of each, borrowed so that they carry the rounding of the host's libm.
///
/// Entry 0 is unused. After it, each stage takes one root for each of its blocks, in the order that the stages run.
#[derive(Clone, Copy)]
pub struct FftRoots<'a> {
    pub forward: &'a [Complex],
    pub inverse: &'a [Complex],
}

/// Where each of the N / 2 slots sits among the N FFT points. Its conjugate sits at `N - 1` minus that.
pub fn slot_positions(log_degree: u32) -> Vec<u32> {
    let order = 2usize << log_degree;
    let powers_of_three = std::iter::successors(Some(1), |power| Some(power * 3 % order));
    powers_of_three.take(order / 4).map(|power| bit_reverse(power / 2, log_degree) as u32).collect()
}

/// The constants that turn residues into one integer: `sum((x_i * factors[i] mod q_i) * cofactors[i]) mod product`.
///
/// Each long integer has one word for each prime, the lowest first.
pub struct Composition {
    pub factors: Vec<u64>,
    pub cofactors: Vec<Vec<u64>>,
    pub product: Vec<u64>,
}

impl Composition {
    pub fn new(chain: &Chain, limbs: usize) -> Self {
        let base: Vec<Modulus> = chain.moduli(limbs).copied().collect();
        let product_without = |omitted: Option<&Modulus>| {
            let mut words = vec![0; limbs];
            words[0] = 1;
            for factor in base.iter().filter(|&q| Some(q) != omitted) {
                words.iter_mut().fold(0, |carry: u128, word| {
                    let sum = u128::from(*word) * u128::from(factor.value()) + carry;
                    *word = sum as u64;
                    sum >> 64
                });
            }
            words
        };
        Self {
            factors: base.iter().map(|q| q.inverse(cofactor(&base, q, q)).expect("the primes are distinct")).collect(),
            cofactors: base.iter().map(|q| product_without(Some(q))).collect(),
            product: product_without(None),
        }
    }
}
