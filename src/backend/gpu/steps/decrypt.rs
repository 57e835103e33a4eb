//! The phase, the plaintext and the noise's size, while secrets are being handled.

use bytemuck::Zeroable;

use super::random::padded;
use crate::backend::Shape;
use crate::backend::gpu::arrays::Fresh;
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::kernels::{DECODE_PHASE, NOISE_BITS, PHASE};
use crate::backend::gpu::params::{BarrettModulus, COEFFICIENT_THREADS, DecodePhase, NoiseBits, Output, Phase};
use crate::backend::gpu::session::Session;
use crate::error::Result;
use crate::math::chain::{Form, Scheme};
use crate::math::decryption::{Correction, Decoding, DecodingTable};

impl Session<'_> {
    /// The phase in the form `wanted`, of a ciphertext in `form`.
    pub(super) fn phase_in(
        &self,
        wanted: Form,
        shape: Shape,
        ciphertext: &DeviceArray,
        form: Form,
        secret: &DeviceArray,
    ) -> Result<Fresh> {
        let (one, base) = (Shape { polys: 1, ..shape }, self.base(shape.limbs)?);
        let (mut ciphertext, secret) = (self.arrays().polys(ciphertext, shape)?, self.arrays().polys(secret, one)?);
        let transformed = (form == Form::Coefficient).then(|| self.arrays().scratch(shape)).transpose()?;
        if let Some(transformed) = &transformed {
            self.transform_into(Form::Ntt, ciphertext, transformed.polys, base, shape.polys, 0)?;
            ciphertext = transformed.polys;
        }
        let result = self.result(one)?;
        let output = Output { target: result.polys, base, witness: 0 };
        self.launch_pointwise(PHASE, one, Phase { output, ciphertext, secret, polys: shape.polys as u32, padding: 0 })?;
        if wanted == Form::Coefficient {
            self.transform_into(wanted, result.polys, result.polys, base, 1, 0)?;
        }
        Ok(result)
    }

    /// `phase` is in coefficient form.
    pub(super) fn decode_phase(&self, phase: &Fresh, decoding: Decoding) -> Result<DeviceArray> {
        let limbs = phase.polys.stride as usize;
        let table = DecodingTable::new(self.chain, limbs, decoding);
        let (gamma, gamma_weights) = match table.correction {
            Correction::Gamma { gamma, weights } => ((&gamma).into(), weights),
            Correction::Quotient => (BarrettModulus::zeroed(), Vec::new()),
        };
        let result = self.result(Shape { polys: 1, limbs: 1 })?;
        let params = DecodePhase {
            primes: self.base(limbs)?.own,
            source: phase.polys,
            target: result.polys.words,
            plain: self.chain.plain().into(),
            gamma,
            correction_weight: table.correction_weight,
            factors: padded(table.factors),
            weights: padded(table.weights),
            gamma_weights: padded(gamma_weights),
        };
        self.launcher().launch(DECODE_PHASE, self.coefficient_grid(), params).map(|()| result.array)
    }

    /// `phase` is in coefficient form.
    pub(super) fn measure_noise(&self, phase: &Fresh) -> Result<u32> {
        let limbs = phase.polys.stride as usize;
        let (factors, integers) = self.tables.composition(&self.streams, limbs)?;
        let result = self.arrays().adopt(self.streams.allocate(1)?);
        self.streams.zero(result.buffer())?;
        let params = NoiseBits {
            source: phase.polys,
            most_bits: self.arrays().address(&result)?,
            primes: self.base(limbs)?.own,
            factors,
            integers,
            phase_factor: if self.chain.scheme == Scheme::Bfv { self.chain.plain().value() } else { 1 },
        };
        self.launcher().launch(NOISE_BITS, self.coefficient_grid(), params)?;
        let mut bits = [0];
        self.download_secret(result, &mut bits).map(|()| bits[0] as u32)
    }

    fn coefficient_grid(&self) -> [u32; 3] {
        [self.chain.degree() as u32 / COEFFICIENT_THREADS, 1, 1]
    }
}
