//! The CPU's side of [`Client`]. Every step that sees a secret runs with its scratch memory marked for wiping.

use super::CpuBackend;
use super::scratch::with_wiping;
use super::steps::{decrypt, encrypt, noise_norm, packing, rounding, uniform};
use crate::backend::Shape;
use crate::backend::client::{Client, Decoding, Encryption, Expansion, Noise, SymmetricForm};
use crate::backend::packed::PackedEntry;
use crate::error::Result;
use crate::math::chain::Form;

impl Client for CpuBackend {
    fn expand(&self, limbs: usize, expansions: &mut [Expansion<[u64]>]) -> Result<()> {
        uniform::expand(self, limbs, expansions);
        Ok(())
    }

    fn unpack(&self, limbs: usize, entries: &[PackedEntry], targets: &mut [&mut [u64]]) -> Result<()> {
        packing::unpack(self, limbs, entries, targets);
        Ok(())
    }

    fn encrypt_symmetric(
        &self,
        limbs: usize,
        secret: &[u64],
        form: SymmetricForm,
        encryptions: &mut [Encryption<[u64]>],
    ) -> Result<()> {
        with_wiping(true, || encrypt::symmetric(self, limbs, secret, form, encryptions));
        Ok(())
    }

    fn encrypt_public(
        &self,
        limbs: usize,
        key: &[u64],
        ternary: &[i8],
        errors: [Noise; 2],
        target: &mut [u64],
    ) -> Result<()> {
        with_wiping(true, || encrypt::public(self, limbs, key, ternary, errors, target));
        Ok(())
    }

    fn phase(&self, shape: Shape, ciphertext: &[u64], form: Form, secret: &[u64], target: &mut [u64]) -> Result<()> {
        with_wiping(true, || decrypt::Phase { cpu: self, shape, ciphertext, form, secret }.write(target));
        Ok(())
    }

    fn decrypt(
        &self,
        shape: Shape,
        ciphertext: &[u64],
        form: Form,
        secret: &[u64],
        decoding: Decoding,
        target: &mut [u64],
    ) -> Result<()> {
        let phase = decrypt::Phase { cpu: self, shape, ciphertext, form, secret };
        with_wiping(true, || rounding::write_plain(&phase, decoding, target));
        Ok(())
    }

    fn noise_bits(&self, shape: Shape, ciphertext: &[u64], form: Form, secret: &[u64]) -> Result<u32> {
        Ok(with_wiping(true, || noise_norm::bits(&decrypt::Phase { cpu: self, shape, ciphertext, form, secret })))
    }
}
