//! Division by a prime: rescaling, and the end of a key switch.

use bytemuck::Zeroable;

use crate::backend::Shape;
use crate::backend::gpu::arrays::Fresh;
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::kernels::{DIVIDE_ROWS, DIVIDE_WORDS, SPREAD_REMAINDERS};
use crate::backend::gpu::params::{Addend, DivideWords, Galois, Polys, Quotient, SpreadRemainders};
use crate::backend::gpu::session::Session;
use crate::error::Result;
use crate::math::chain::Form;

impl Session<'_> {
    pub(super) fn divide(&self, shape: Shape, source: &DeviceArray) -> Result<DeviceArray> {
        let (dividend, limbs) = (self.arrays().polys(source, shape)?, shape.limbs - 1);
        let result = self.result(Shape { limbs, ..shape })?;
        let quotient = self.quotient(dividend, limbs, &result, shape.polys)?;
        if self.chain.form == Form::Coefficient {
            let params = |output| DivideWords { output, dividend, divisor: quotient.divisor };
            return self.pointwise(DIVIDE_WORDS, Shape { limbs, ..shape }, result, params);
        }
        let last = self.arrays().scratch(Shape { limbs: 1, ..shape })?;
        let last_base = self.tables.base_from(&self.streams, limbs, 1)?;
        self.inverse_rows(dividend.starting_at(0, limbs), last.polys, last_base, shape.polys, Galois::IDENTITY)?;
        self.divide_in_ntt_form(last.polys, quotient)?;
        Ok(result.array)
    }

    /// The parameters for dividing by prime number `divisor`, with nothing to add.
    pub(super) fn quotient(&self, dividend: Polys, divisor: usize, result: &Fresh, polys: usize) -> Result<Quotient> {
        Ok(Quotient {
            dividend,
            addend: Addend::zeroed(),
            target: result.polys,
            primes: self.base(1)?.own,
            divisor: self.tables.divisor(&self.streams, divisor)?,
            rescale_limbs: 0,
            witness: result.witness,
            polys: polys as u32,
            padding: 0,
        })
    }

    /// `last` is the dividend modulo the divisor, after its inverse row pass.
    pub(super) fn divide_in_ntt_form(&self, last: Polys, quotient: Quotient) -> Result<()> {
        self.spread_remainders(last, quotient)?;
        self.divide_rows(quotient)
    }

    /// The first half of that, which leaves the remainders in the target.
    pub(super) fn spread_remainders(&self, last: Polys, quotient: Quotient) -> Result<()> {
        let Quotient { target, primes, divisor, polys, .. } = quotient;
        let shape = Shape { polys: polys as usize, limbs: target.stride as usize };
        self.spread_divisor(SPREAD_REMAINDERS, shape, SpreadRemainders { source: last, target, primes, divisor })
    }

    /// The target holds the remainders, after their forward column pass.
    pub(super) fn divide_rows(&self, quotient: Quotient) -> Result<()> {
        let grid = [self.launcher().rows(), quotient.target.stride, quotient.polys.div_ceil(2)];
        self.launcher().launch(DIVIDE_ROWS, grid, quotient)
    }
}
