//! CKKS encoding and decoding.

use super::{Placing, padded};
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
    /// As `Backend::encode`, for messages of one length and kind. The plaintexts come one after another.
    pub fn encode_each(
        &self,
        limbs: usize,
        messages: &[SlotValues],
        scale: f64,
        slots: &SlotTables,
    ) -> Result<DeviceArray> {
        let (table, polys) = (self.tables.slots(&self.streams, slots)?, messages.len());
        let (count, is_complex) = match messages[0] {
            SlotValues::Real(values) => (values.len() as u32, 0),
            SlotValues::Complex(values) => (values.len() as u32, 1),
        };
        let sources = Vec::from_iter(messages.iter().map(|values| (bytemuck::cast_slice(values.parts()), None)));
        let uploaded = match sources[..] {
            [(words, _)] => vec![self.import(words)?],
            _ => self.upload_all(&sources, Placing::Apart)?,
        };
        let values = padded(uploaded.iter().map(|values| self.arrays().address(values)).collect::<Result<Vec<_>>>()?);
        let work = self.arrays().scratch(Shape { polys, ..POINTS })?;
        let (points, grid) = (work.polys.words, |points| [self.grid_of_one_in(points)[0], polys as u32, 1]);
        self.launcher().launch(
            PLACE_SLOTS,
            grid(2),
            Slots { values, points, positions: table.positions, count, is_complex },
        )?;
        for round in self.fft_rounds(points, table.inverse_roots).rev() {
            let round = FftRound { scale: scale / self.chain.degree() as f64, is_inverse: 1, ..round };
            self.launcher().launch(FFT_ROUND, grid(8), round)?;
        }
        self.pointwise_into_form(ROUND_POINTS, Shape { polys, limbs }, Form::Ntt, |output| RoundPoints {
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
        let slots =
            Slots { values: padded([source.words]), points, positions: table.positions, count: 0, is_complex: 1 };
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
