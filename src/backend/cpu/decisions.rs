//! The only branches on data in the steps on keys, in the transparency check and in hoisting. SEAL makes all but the last.
//!
//! Each is a function of its own, so that a check of secret-dependent branches can excuse it by name and nothing else.

use std::hint::black_box;

/// Whether the uniform sampler rejects one of some words. They are public, but their seed comes from a secret stream.
#[inline(never)]
pub fn uniform_rejects(are_below_limit: bool) -> bool {
    branch_on(!are_below_limit)
}

/// Whether the ternary sampler rejects a draw. A rejected draw says nothing about those that are kept.
#[inline(never)]
pub fn ternary_rejects(draw: u32) -> bool {
    branch_on(draw == 0)
}

/// Whether all the values for a batch encoding passed the range check, which is in the top bit of `verdicts`.
#[inline(never)]
pub fn batch_is_in_range(verdicts: u64) -> bool {
    branch_on(verdicts >> 63 == 1)
}

/// For the transparency check: whether a leading word, or the OR of some words, is zero.
#[inline(never)]
pub fn is_zero(word: u64) -> bool {
    branch_on(word == 0)
}

pub fn are_zero(words: &[u64]) -> bool {
    is_zero(words.iter().fold(0, |any, word| any | word))
}

/// Whether a ciphertext's digits have a zero coefficient, which the top bit of `verdicts` tells.
#[inline(never)]
pub fn has_zero_coefficient(verdicts: u64) -> bool {
    branch_on(verdicts >> 63 == 1)
}

/// Returns `condition` by way of a real branch, so that the result carries no data flow from it to the caller.
#[inline(always)]
fn branch_on(condition: bool) -> bool {
    let mut outcome = false;
    if condition {
        *black_box(&mut outcome) = true;
    }
    outcome
}
