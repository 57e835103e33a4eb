//! Why a plan cannot be made or executed.

use super::limits::{MOST_DEGREE, MOST_MODULI, MOST_MODULUS_BITS};

/// Why a plan cannot be made or executed.
///
/// ```
/// use sealjet::plan::{Plan, PlanError};
///
/// assert_eq!(Plan::builder(1000, &[12289]).build().unwrap_err(), PlanError::Degree(1000));
/// assert_eq!(Plan::builder(4096, &[12289]).build().unwrap_err(), PlanError::NoRoot { modulus: 12289, degree: 4096 });
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    #[error("sealjet: N is {0}, and must be a power of two from 2 to {MOST_DEGREE}")]
    Degree(usize),
    #[error("sealjet: there are {0} moduli, and must be 1 to {MOST_MODULI}")]
    ModulusCount(usize),
    #[error("sealjet: modulus {0} has more than {MOST_MODULUS_BITS} bits")]
    ModulusTooWide(u64),
    #[error("sealjet: modulus {modulus} has no root for N = {degree}; use a prime that is 1 modulo {}", 2 * degree)]
    NoRoot { modulus: u64, degree: usize },
    #[error("sealjet: modulus {0} is listed twice")]
    RepeatedModulus(u64),
    #[error("sealjet: a batch of {0} is empty or too large to address")]
    Batch(usize),
    #[error("sealjet: the GPU takes N from 1024 and up to 64 moduli; use the cpu backend for this size")]
    UnsupportedSize,
    #[error("sealjet: the operand has {found} words, and the plan needs {expected}")]
    Length { expected: usize, found: usize },
    #[error("sealjet: word {index} of the operand is not below its modulus, {modulus}")]
    Unreduced { index: usize, modulus: u64 },
    #[error("sealjet: the buffer has other sizes, moduli or another device than the plan")]
    ForeignBuffer,
    #[error("sealjet: the plan was made without target moduli, so it cannot convert")]
    NoTargetModuli,
    /// A setting was refused, or the backend is missing or has failed.
    #[error(transparent)]
    Backend(#[from] crate::Error),
}

pub type Result<T> = std::result::Result<T, PlanError>;
