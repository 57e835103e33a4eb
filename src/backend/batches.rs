//! The steps of a plan, in which every polynomial of a batch stands alone.

use super::{Backend, Shape};
use crate::error::Result;
use crate::math::chain::Form;
use crate::math::conversion::Conversion;

/// Unlike a [`Backend`]'s own steps, these work in place on a device too, since a plan's buffers keep their addresses.
/// Each allocates before it changes its target. All calls on one backend pass the same `conversion`.
pub trait Batches: Backend {
    /// Builds now the tables that the first steps would otherwise have to.
    fn build_tables(&self, conversion: Option<&Conversion>) -> Result<()>;

    fn transform_batch(&self, shape: Shape, target: &mut Self::Words, form: Form) -> Result<()>;

    /// Multiplies each polynomial of `target` by the same one of `other`, in coefficient form. Only a device can keep
    /// the transforms and the product apart, which it does unless `is_fused`.
    fn multiply_batch(&self, shape: Shape, target: &mut Self::Words, other: &Self::Words, is_fused: bool)
    -> Result<()>;

    /// Writes the polynomials of `source`, whose shape is given, in the conversion's target base.
    fn convert_batch(
        &self,
        shape: Shape,
        source: &Self::Words,
        conversion: &Conversion,
        target: &mut Self::Words,
    ) -> Result<()>;
}
