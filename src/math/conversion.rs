//! The constants of fast base conversion.

use super::behz::cofactor;
use super::{chain::Chain, modulus::Modulus, primes::NttPrime};
use crate::system::memory;

/// With `y_i = x_i * factors[i] mod q_i`, row `j` of the matrix times `y` is the result modulo target `j`.
pub struct Conversion {
    pub targets: Vec<NttPrime>,
    pub factors: Vec<u64>,
    pub matrix: Vec<Vec<u64>>,
}

impl Conversion {
    /// From all the primes of `chain`.
    pub fn new(chain: &Chain, targets: Vec<NttPrime>) -> Self {
        memory::expect_headroom();
        let base: Vec<Modulus> = chain.moduli(chain.primes.len()).copied().collect();
        let factor = |q: &Modulus| q.inverse(cofactor(&base, q, q)).expect("the primes are distinct");
        let row = |target: &NttPrime| base.iter().map(|q| cofactor(&base, q, &target.modulus)).collect();
        Self { factors: base.iter().map(factor).collect(), matrix: targets.iter().map(row).collect(), targets }
    }
}
