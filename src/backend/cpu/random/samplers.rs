//! SEAL's ternary and centred binomial samplers, from a seed or from a caller's generator.

use super::{ByteSource, HASH_COST, Sampler, fill, task_bytes};
use crate::backend::client::{BINOMIAL_BYTES, Noise, Seed};
use crate::backend::cpu::decisions::ternary_rejects;
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::scratch::with_wiping;
use crate::backend::cpu::simd::vectorize;
use crate::error::Result;

impl Sampler {
    /// Draws values from -1 to 1 from the stream at `offset`, and returns the bytes consumed.
    ///
    /// This is `uniform_int_distribution(0, 2)` of GCC 12's libstdc++, less 1. It takes 32 bits at a time, rejects 0,
    /// and gives `floor(3 * draw / 2^32)`.
    pub fn ternary(&self, seed: &Seed, offset: u64, values: &mut [i8]) -> usize {
        let mut position = offset;
        let mut source = |bytes: &mut [u8]| {
            self.fill(seed, position, bytes);
            position += bytes.len() as u64;
            Ok(())
        };
        self.ternary_from(&mut source, values).expect("a stream cannot fail")
    }

    /// As [`Self::ternary`], from a caller's generator.
    pub fn ternary_from(&self, source: ByteSource, mut values: &mut [i8]) -> Result<usize> {
        let (mut buffer, mut consumed) = (secret_bytes(size_of::<u32>() * values.len()), 0);
        while !values.is_empty() {
            let draws = &mut bytemuck::cast_slice_mut::<_, u32>(&mut buffer)[..values.len()];
            source(bytemuck::cast_slice_mut(draws))?;
            consumed += size_of_val(draws);
            let kept = self.drop_rejected(draws);
            let (done, rest) = values.split_at_mut(kept);
            vectorize!(self.simd, {
                for (value, &draw) in done.iter_mut().zip(&*draws) {
                    *value = ((u64::from(draw).wrapping_mul(3) >> 32) as i8).wrapping_sub(1);
                }
            });
            values = rest;
        }
        Ok(consumed)
    }

    /// Moves the draws that are kept to the front, and returns their number.
    fn drop_rejected(&self, draws: &mut [u32]) -> usize {
        let all = &*draws;
        // The top bit of `draw | -draw` is set unless the draw is zero, so this is zero if any draw is.
        let summary = vectorize!(self.simd, { all.iter().fold(u32::MAX, |bits, &x| bits & (x | x.wrapping_neg())) });
        if !ternary_rejects(summary >> 31) {
            return draws.len();
        }
        let mut kept = 0;
        for index in 0..draws.len() {
            if !ternary_rejects(draws[index]) {
                draws[kept] = draws[index];
                kept += 1;
            }
        }
        kept
    }

    /// Draws the values of [`Noise::Binomial`], and returns the bytes consumed.
    pub fn binomial(&self, seed: &Seed, offset: u64, values: &mut [i8]) -> usize {
        self.draw_each([(Noise::Binomial { seed, offset }, &mut *values)]);
        BINOMIAL_BYTES * values.len()
    }

    /// As [`Self::binomial`], from a caller's generator.
    pub fn binomial_from(&self, source: ByteSource, values: &mut [i8]) -> Result<usize> {
        let len = BINOMIAL_BYTES * values.len();
        let mut buffer = secret_bytes(len);
        let bytes = &mut bytemuck::cast_slice_mut(&mut buffer)[..len];
        source(bytes)?;
        self.count_ones(bytes, values);
        Ok(len)
    }

    /// Writes the coefficients of several noise polynomials, all in one set of tasks.
    pub(in crate::backend::cpu) fn draw_each<'n, 'v>(
        &self,
        noises: impl IntoIterator<Item = (Noise<'n>, &'v mut [i8])>,
    ) {
        let mut tasks = Vec::new();
        for (noise, values) in noises {
            match noise {
                Noise::Drawn(drawn) => values.copy_from_slice(drawn),
                Noise::Binomial { seed, offset } => {
                    let offsets = (offset..).step_by(task_bytes(seed));
                    let pieces = values.chunks_mut(task_bytes(seed) / BINOMIAL_BYTES);
                    tasks.extend(pieces.zip(offsets).map(|(values, offset)| (seed, offset, values)));
                }
            }
        }
        let products = tasks.first().map_or(0, |(_, _, values)| HASH_COST * BINOMIAL_BYTES * values.len());
        self.workers.for_each(tasks, products, |(seed, offset, values)| {
            let len = BINOMIAL_BYTES * values.len();
            let mut buffer = secret_bytes(len);
            let bytes = &mut bytemuck::cast_slice_mut(&mut buffer)[..len];
            fill(self.simd, seed, offset, bytes);
            self.count_ones(bytes, values);
        });
    }

    fn count_ones(&self, bytes: &[u8], values: &mut [i8]) {
        const COINS: u32 = 21;
        const PLUS: u64 = (1 << COINS) - 1;
        const MINUS: u64 = PLUS << 24;
        vectorize!(self.simd, {
            for (value, &[a, b, c, d, e, f]) in values.iter_mut().zip(bytes.as_chunks().0) {
                let draw = u64::from(u32::from_le_bytes([a, b, c, d])) | u64::from(u16::from_le_bytes([e, f])) << 32;
                // Counting the zeros of the second half instead of its ones adds 21, and makes one count of two.
                *value = ((draw ^ MINUS) & (PLUS | MINUS)).count_ones().wrapping_sub(COINS) as i8;
            }
        })
    }
}

/// Room for `len` bytes, which is wiped when it is dropped.
fn secret_bytes(len: usize) -> Scratch {
    with_wiping(true, || Scratch::take(len.div_ceil(size_of::<u64>())))
}
