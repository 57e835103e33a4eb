//! The steps of a plan on the CPU.

use std::sync::Arc;

use super::behz::{TASK_LEN, columns, stretches, tile_len};
use super::linear::{self, for_each_limb};
use super::product::{convolve, transform_copies};
use crate::backend::Shape;
use crate::backend::batches::Batches;
use crate::backend::cpu::kernels::{LinearForm, Row};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::{CpuBackend, Transform};
use crate::error::Result;
use crate::math::chain::Form;
use crate::math::conversion::Conversion;
use crate::math::modulus::Modulus;
use crate::system::memory;

/// A conversion lists its tasks for this many pieces of limbs at a time, so that the list does not grow with the batch.
const GROUP_PIECES: usize = 4096;

/// A [`Conversion`], with the matrix encoded for each target's kernels.
pub struct ConversionRows {
    factors: Vec<u64>,
    rows: Vec<(Arc<Transform>, Row)>,
}

impl ConversionRows {
    fn new(cpu: &CpuBackend, conversion: &Conversion) -> Self {
        let row = |(&target, weights): (_, &Vec<u64>)| {
            let (transform, bounds) = (cpu.transform_of(target), cpu.chain.moduli(weights.len()).map(Modulus::value));
            let row = transform.kernels.row(&LinearForm { columns: columns(bounds, weights), ..LinearForm::default() });
            (transform, row)
        };
        memory::expect_headroom();
        let rows = conversion.targets.iter().zip(&conversion.matrix).map(row).collect();
        Self { factors: conversion.factors.clone(), rows }
    }
}

impl Batches for CpuBackend {
    fn build_tables(&self, conversion: Option<&Conversion>) -> Result<()> {
        // Each direction's twiddles are built by its first transform.
        let one = Shape { polys: 1, limbs: self.chain.primes.len() };
        let mut zeros = memory::zeroed(one.words(self.degree()));
        [Form::Ntt, Form::Coefficient]
            .into_iter()
            .for_each(|form| linear::transform(self, one, None, &mut zeros, form));
        conversion.inspect(|conversion| _ = self.conversion_rows(conversion));
        Ok(())
    }

    fn transform_batch(&self, shape: Shape, target: &mut [u64], form: Form) -> Result<()> {
        linear::transform(self, shape, None, target, form);
        Ok(())
    }

    fn multiply_batch(&self, shape: Shape, target: &mut [u64], other: &[u64], _is_fused: bool) -> Result<()> {
        let degree = self.degree();
        for_each_limb(self, shape, target, 3 * self.transform_cost(), |index, words| {
            let (kernels, q) = (self.kernels(index % shape.limbs), self.chain.modulus(index % shape.limbs));
            let transformed = transform_copies(kernels, q, &[&other[index * degree..][..degree]]);
            convolve(kernels, &mut [words], 1, Some(&transformed));
        });
        Ok(())
    }

    fn convert_batch(&self, _shape: Shape, source: &[u64], conversion: &Conversion, target: &mut [u64]) -> Result<()> {
        let conversion = self.conversion_rows(conversion);
        let pieces = conversion.rows.len() * self.degree().div_ceil(TASK_LEN);
        let len = (GROUP_PIECES / pieces).max(1) * self.degree();
        let groups = source.chunks(len * conversion.factors.len()).zip(target.chunks_mut(len * conversion.rows.len()));
        groups.for_each(|(source, target)| self.convert_group(conversion, source, target));
        Ok(())
    }
}

impl CpuBackend {
    fn conversion_rows(&self, conversion: &Conversion) -> &ConversionRows {
        self.tables.conversion.get_or_init(|| ConversionRows::new(self, conversion))
    }

    fn convert_group(&self, conversion: &ConversionRows, source: &[u64], target: &mut [u64]) {
        let (degree, limbs, rows) = (self.degree(), conversion.factors.len(), &conversion.rows);
        let (task_len, len) = (degree.min(TASK_LEN), tile_len(limbs, degree));
        let polys = source.chunks_exact(limbs * degree).zip(target.chunks_exact_mut(rows.len() * degree));
        let tasks = Vec::from_iter(
            polys.flat_map(|(input, output)| stretches(input, output.chunks_exact_mut(degree), degree, task_len)),
        );
        self.workers.for_each(tasks, limbs * rows.len() * task_len, |(input, mut outputs)| {
            let mut tile = Scratch::take(limbs * len);
            for start in (0..task_len).step_by(len) {
                for (limb, y) in tile.chunks_exact_mut(len).enumerate() {
                    let x = &input[limb * degree + start..][..len];
                    self.kernels(limb).scale(y, Some(x), conversion.factors[limb]);
                }
                for ((transform, row), output) in rows.iter().zip(&mut outputs) {
                    transform.kernels.dot(&mut output[start..][..len], &tile, row);
                }
            }
        });
    }
}
