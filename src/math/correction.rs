//! BGV's correction factors.

use super::modulus::Modulus;

/// Multipliers for two ciphertexts that bring their correction factors to one value, or `None` if the first factor has
/// no inverse.
///
/// Any pair with `first / second = corrections[1] / corrections[0]` would do, and small ones add the least noise. The
/// rows of the extended Euclidean algorithm are such pairs. SEAL takes the earliest of the smallest, so we do too.
pub fn balance(corrections: [u64; 2], t: &Modulus) -> Option<[u64; 2]> {
    let ratio = t.mul(t.inverse(corrections[0])?, corrections[1]);
    let next_row = |&(previous, current): &([i128; 2], [i128; 2])| {
        let quotient = previous[0].checked_div(current[0])?;
        Some((current, [0, 1].map(|side| previous[side] - quotient * current[side])))
    };
    let later_rows = std::iter::successors(Some(([t.value().into(), 0], [ratio.into(), 1])), next_row).skip(1);
    let candidates =
        later_rows.map(|(_, row)| row.map(|entry| t.reduce_signed(entry))).filter(|pair| t.inverse(pair[0]).is_some());
    let size = |pair: &[u64; 2]| pair.iter().map(|&entry| entry.min(t.value() - entry)).sum::<u64>();
    std::iter::once([ratio, 1]).chain(candidates).min_by_key(size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_multipliers_equalize_the_factors_and_are_small() {
        let t = Modulus::new(65_537);
        for corrections in [[1, 2], [3, 40_000], [12_345, 54_321], [65_536, 256]] {
            let [first, second] = balance(corrections, &t).unwrap();
            assert_eq!(t.mul(first, corrections[0]), t.mul(second, corrections[1]));
            assert!(first.min(65_537 - first) + second.min(65_537 - second) <= 2 * 256);
        }
        assert_eq!(balance([2, 1], &Modulus::new(64)), None);
    }
}
