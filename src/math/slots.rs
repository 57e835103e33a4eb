//! The tables of CKKS encoding.

use super::{behz::cofactor, modulus::Modulus};
use crate::system::memory;

/// Real part, then imaginary part, as in `std::complex<double>`.
pub type Complex = [f64; 2];

/// The time taken depends only on the length.
#[inline(always)]
pub fn are_finite(points: &[Complex]) -> bool {
    points.as_flattened().iter().fold(true, |all, part| all & part.is_finite())
}

/// The tables of a SEAL encoder. They are taken from it, so that they carry the rounding of the host's libm, and the
/// slot order of a fork.
#[derive(PartialEq)]
pub struct SlotTables {
    /// The FFT's roots, N for each direction. Entry 0 is unused. After it, each stage takes one root for each of its
    /// blocks, in the order that the stages run.
    pub forward_roots: Vec<Complex>,
    pub inverse_roots: Vec<Complex>,
    /// Where each of the N / 2 slots sits among the N FFT points. Its conjugate sits at `N - 1` minus that.
    pub positions: Vec<u32>,
}

impl SlotTables {
    /// `index_map` has the positions of the slots and then those of their conjugates. Returns `None` unless these fill
    /// all points in the way that the backends assume, and every root is on the unit circle.
    pub fn new(forward_roots: &[Complex], inverse_roots: &[Complex], index_map: &[usize]) -> Option<Self> {
        let (slots, conjugates) = index_map.split_at(index_map.len() / 2);
        let mut is_taken = memory::zeroed::<bool>(index_map.len());
        let is_permutation =
            index_map.iter().all(|&point| is_taken.get_mut(point).is_some_and(|taken| !std::mem::replace(taken, true)));
        let is_mirrored =
            || slots.iter().zip(conjugates).all(|(slot, conjugate)| slot + conjugate + 1 == is_taken.len());
        let are_units = |roots: &[Complex]| roots[1..].iter().all(|[re, im]| (re * re + im * im - 1.0).abs() < 1e-9);
        let copy =
            |roots: &[Complex]| memory::collect((0..roots.len()).map(|i| if i == 0 { [0.0; 2] } else { roots[i] }));
        (is_permutation && is_mirrored() && are_units(forward_roots) && are_units(inverse_roots)).then(|| Self {
            forward_roots: copy(forward_roots),
            inverse_roots: copy(inverse_roots),
            positions: memory::collect(slots.iter().map(|&position| position as u32)),
        })
    }

    /// The tables for encoding one period of a message that repeats `2^log_run` times. `None` unless the slots that are
    /// then equal share runs of adjacent points, as they do if the slots follow the powers of one generator.
    pub fn of_period(&self, log_run: u32) -> Option<Self> {
        let degree = self.inverse_roots.len() >> log_run;
        let runs = || self.positions.iter().map(|&position| position as usize >> log_run);
        let first = || runs().take(degree / 2);
        let index_map = Vec::from_iter(first().chain(first().map(|run| degree - 1 - run)));
        let last_stages = &self.inverse_roots[self.inverse_roots.len() - degree..];
        let repeats = runs().zip(first().cycle()).all(|(run, earlier)| run == earlier);
        Self::new(&self.forward_roots[..degree], last_stages, &index_map).filter(|_| repeats)
    }

    /// The tables of an encoder whose slots follow the powers of `generator`, which is 3 in SEAL.
    #[cfg(test)]
    pub fn with_generator(generator: usize, log_degree: u32) -> Self {
        use super::bit_reverse;
        let degree = 1usize << log_degree;
        let angle = |exponent: f64| std::f64::consts::PI * exponent / degree as f64;
        let root = |exponent: f64| [angle(exponent).cos(), angle(exponent).sin()];
        let powers = std::iter::successors(Some(1), |power| Some(power * generator % (2 * degree)));
        Self {
            forward_roots: (0..degree).map(|i| root(bit_reverse(i, log_degree) as f64)).collect(),
            inverse_roots: (0..degree).map(|i| root(-1.0 - bit_reverse(i.max(1) - 1, log_degree) as f64)).collect(),
            positions: powers.take(degree / 2).map(|power| bit_reverse(power / 2, log_degree) as u32).collect(),
        }
    }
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
    pub fn new<'a>(primes: impl Iterator<Item = &'a Modulus>) -> Self {
        memory::expect_headroom();
        let base: Vec<Modulus> = primes.copied().collect();
        let product_without = |omitted: Option<&Modulus>| {
            let mut words = vec![0; base.len()];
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tables_that_the_backends_can_follow_are_taken() {
        let SlotTables { forward_roots: roots, .. } = SlotTables::with_generator(5, 2);
        assert_eq!(SlotTables::new(&roots, &roots, &[0, 2, 3, 1]).unwrap().positions, [0, 2]);
        for index_map in [[0, 2, 1, 3], [0, 3, 3, 0], [0, 4, 3, 1]] {
            assert!(SlotTables::new(&roots, &roots, &index_map).is_none(), "{index_map:?}");
        }
        assert!(SlotTables::new(&roots, &[[2.0, 0.0]; 4], &[0, 2, 3, 1]).is_none());
    }
}
