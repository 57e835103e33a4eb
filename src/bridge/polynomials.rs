//! SEAL's functions on the words of one polynomial, in the CPU backend's vector code.

use std::slice;

use super::catching_panics;
use super::ffi::{Pointwise, PolynomialCall};
use crate::backend::cpu::{Polynomials, Simd, Term};
use crate::error::{Error, Result};
use crate::math::modulus::Modulus;
use crate::math::rounds_to_nearest;
use crate::runtime;
use crate::settings::BackendChoice;
use crate::stats::STATS;

/// Returns false if nothing has been written, and SEAL's code has to run.
///
/// # Safety
/// Each pointer that the function uses has `len` words. An operand is either the target or apart from it.
pub unsafe fn run_pointwise(function: Pointwise, call: &PolynomialCall) -> Result<bool> {
    // SAFETY: by the contract above. An operand that is the target gets no slice of its own.
    let (target, source, term) = unsafe {
        let operand = |words: *const u64| (words != call.target).then(|| slice::from_raw_parts(words, call.len));
        let term = if call.second.is_null() { Term::Scalar(call.scalar) } else { Term::Words(operand(call.second)) };
        (slice::from_raw_parts_mut(call.target, call.len), operand(call.first), term)
    };
    let outcome = catching_panics(|| {
        let policy = runtime::current().policy;
        let simd = policy.usable_simd();
        // Without vectors, SEAL's own loops are as quick.
        if policy.backend == BackendChoice::Off || policy.verifies || simd == Simd::Scalar || !rounds_to_nearest() {
            return Ok(false);
        }
        let ring = Polynomials { simd, modulus: Modulus::new(call.modulus) };
        match (function, source) {
            (Pointwise::Add, _) => ring.add(target, source, term),
            (Pointwise::Subtract, _) => ring.subtract(target, source, term),
            (Pointwise::Negate, _) => ring.negate(target, source),
            (Pointwise::Shift, Some(source)) => ring.shift(target, source, call.scalar as usize),
            (Pointwise::Reduce, _) if ring.reduce(target, source) => {}
            (Pointwise::Multiply, _) if ring.multiply_if_reduced(target, source, term) => {}
            _ => return Ok(false),
        }
        STATS.count_host_polynomial();
        Ok(true)
    });
    if outcome == Err(Error::Interrupted) { Ok(false) } else { outcome }
}
