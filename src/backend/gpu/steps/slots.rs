//! CKKS encoding and decoding.

use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::driver::Address;
use crate::backend::gpu::kernels::{COMPOSE, FFT_ROUND, GATHER_SLOTS, PLACE_SLOTS, ROUND_POINTS};
use crate::backend::gpu::params::{Compose, FftRound, RoundPoints, SLOT_THREADS, Slots};
use crate::backend::gpu::session::Session;
use crate::backend::{Backend, Shape, SlotValues};
use crate::error::Result;
use crate::math::chain::Form;
use crate::math::slots::{Complex, SlotTables};
use crate::stats::STATS;
use crate::system::memory;

/// N complex points take as much room as two limbs.
const POINTS: Shape = Shape { polys: 1, limbs: 2 };

impl Session<'_> {
    pub(super) fn encode_slots(
        &self,
        limbs: usize,
        values: SlotValues,
        scale: f64,
        slots: &SlotTables,
    ) -> Result<DeviceArray> {
        let table = self.tables.slots(&self.streams, slots)?;
        let (words, count, is_complex) = match values {
            SlotValues::Real(values) => (bytemuck::cast_slice(values), values.len() as u32, 0),
            SlotValues::Complex(values) => (bytemuck::cast_slice(values), values.len() as u32, 1),
        };
        let (values, work) = (self.import(words)?, self.arrays().scratch(POINTS)?);
        let points = work.polys.words;
        let slots =
            Slots { values: self.arrays().address(&values)?, points, positions: table.positions, count, is_complex };
        self.launcher().launch(PLACE_SLOTS, self.grid_of_one_in(2), slots)?;
        for round in self.fft_rounds(points, table.inverse_roots).rev() {
            let round = FftRound { scale: scale / self.chain.degree() as f64, is_inverse: 1, ..round };
            self.launcher().launch(FFT_ROUND, self.grid_of_one_in(8), round)?;
        }
        self.pointwise_into_form(ROUND_POINTS, Shape { polys: 1, limbs }, Form::Ntt, |output| RoundPoints {
            output,
            points,
        })
    }

    pub(super) fn decode_slots(
        &self,
        limbs: usize,
        plain: &DeviceArray,
        scale: f64,
        slots: &SlotTables,
    ) -> Result<Vec<Complex>> {
        let (table, base) = (self.tables.slots(&self.streams, slots)?, self.base(limbs)?);
        let (factors, integers) = self.tables.composition(&self.streams, limbs)?;
        let shape = Shape { polys: 1, limbs };
        let (coefficients, work) = (self.arrays().scratch(shape)?, self.arrays().scratch(POINTS)?);
        let (source, points) = (coefficients.polys, work.polys.words);
        self.transform_into(Form::Coefficient, self.arrays().polys(plain, shape)?, source, base, 1, 0)?;
        let compose = Compose { source, points, primes: base.own, factors, integers, inverse_scale: 1.0 / scale };
        self.launcher().launch(COMPOSE, self.grid_of_one_in(1), compose)?;
        for round in self.fft_rounds(points, table.forward_roots) {
            self.launcher().launch(FFT_ROUND, self.grid_of_one_in(8), round)?;
        }
        // The coefficients are spent, and their first limb has room for the slots.
        let slots = Slots { values: source.words, points, positions: table.positions, count: 0, is_complex: 1 };
        self.launcher().launch(GATHER_SLOTS, self.grid_of_one_in(2), slots)?;
        let mut values = memory::zeroed::<Complex>(self.chain.degree() / 2);
        self.streams.download(coefficients.array.buffer(), bytemuck::cast_slice_mut(&mut values))?;
        STATS.count_download(size_of_val(&*values));
        Ok(values)
    }

    /// A grid with a thread for every `points` points.
    fn grid_of_one_in(&self, points: u32) -> [u32; 3] {
        [self.chain.degree() as u32 / points / SLOT_THREADS, 1, 1]
    }

    /// The rounds of the forward FFT. The last is short unless three divides log N.
    fn fft_rounds(&self, points: Address, roots: Address) -> impl DoubleEndedIterator<Item = FftRound> {
        let log_degree = self.chain.log_degree;
        (0..log_degree.div_ceil(3)).map(move |round| {
            let remaining = log_degree - 3 * round;
            let (log_gap, first_stage) = (remaining.saturating_sub(3), 3u32.saturating_sub(remaining));
            FftRound { points, roots, scale: 1.0, log_degree, log_gap, first_stage, is_inverse: 0 }
        })
    }
}
