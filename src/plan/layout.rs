//! The checks on a plan's operands.

use std::sync::Arc;

use super::error::{PlanError, Result};
use crate::store::Bounds;

/// How many words an operand has, and what each must stay below.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub bounds: Arc<Bounds>,
    pub words: usize,
}

impl Layout {
    pub fn check_length(&self, words: &[u64]) -> Result<()> {
        let (expected, found) = (self.words, words.len());
        if found == expected { Ok(()) } else { Err(PlanError::Length { expected, found }) }
    }

    pub fn check(&self, words: &[u64]) -> Result<()> {
        self.check_length(words)?;
        if self.bounds.hold(0, words) { Ok(()) } else { Err(self.unreduced(words)) }
    }

    /// The error that names the first unreduced word, for words that are known to have one.
    pub fn unreduced(&self, words: &[u64]) -> PlanError {
        let index = (0..words.len()).find(|&index| words[index] >= self.bounds.modulus_at(index)).unwrap_or(0);
        PlanError::Unreduced { index, modulus: self.bounds.modulus_at(index) }
    }
}
