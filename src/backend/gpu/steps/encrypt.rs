//! Encryptions of zero, while secrets are being handled. All forms are computed in NTT form.

use bytemuck::Zeroable;

use super::random::padded;
use crate::backend::Shape;
use crate::backend::client::{Encryption, KeyEntry, Noise, SwitchedKey, SymmetricForm};
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::kernels::{ENCRYPT_PUBLIC, ENCRYPT_SYMMETRIC};
use crate::backend::gpu::params::{EncryptPublic, EncryptSymmetric, Galois, Output, Polys, SymmetricEntry};
use crate::backend::gpu::session::Session;
use crate::error::Result;
use crate::math::chain::{Form, Scheme};

impl Session<'_> {
    pub(super) fn encrypt_group(
        &self,
        limbs: usize,
        secret: &DeviceArray,
        form: SymmetricForm,
        group: &[Encryption<DeviceArray>],
    ) -> Result<Vec<DeviceArray>> {
        let is_entry = |encryption: &Encryption<DeviceArray>| encryption.entry.is_some();
        assert!(form == SymmetricForm::Ntt || !group.iter().any(is_entry), "a key's entry is in NTT form");
        let (shape, base) = (Shape { polys: 2, limbs }, self.base(limbs)?);
        let is_given = |own: &Encryption<_>| matches!(own.entry, Some(KeyEntry { from: SwitchedKey::Given, .. }));
        let secret =
            self.arrays().polys(secret, Shape { polys: 1 + usize::from(group.iter().any(is_given)), limbs })?;
        let errors =
            self.sample_small(limbs, &Vec::from_iter(group.iter().map(|own| (own.noise, self.error_factor()))))?;

        // A key's entry holds only public words throughout. Any other encryption of zero is about to mask a message.
        let results: Vec<_> = if group.iter().all(is_entry) {
            let buffers = self.streams.allocate_together(shape.words(self.chain.degree()), group.len())?;
            buffers.into_iter().map(DeviceArray::from).collect()
        } else {
            group.iter().map(|_| Ok(self.result(shape)?.array)).collect::<Result<_>>()?
        };
        let targets = results.iter().map(|result| self.arrays().polys(result, shape)).collect::<Result<Vec<_>>>()?;
        let pairs = || group.iter().zip(targets.iter().copied());
        self.sample_uniform(
            limbs,
            &Vec::from_iter(pairs().map(|(own, target)| (own.seed, target.starting_at(1, 0).words))),
        )?;

        let is_seeded = form == SymmetricForm::SeededCoefficient;
        if is_seeded {
            for &target in &targets {
                let second = target.starting_at(1, 0);
                self.transform_into(Form::Ntt, second, second, base, 1, 0)?;
            }
        }
        let entries = pairs().map(|(own, target)| self.symmetric_entry(target, secret, own.entry.as_ref()));
        let params = EncryptSymmetric {
            primes: base.own,
            errors: errors.polys,
            secret,
            special_prime: self.chain.modulus(self.chain.primes.len() - 1).value(),
            entries: padded(entries.collect::<Result<Vec<_>>>()?),
        };
        self.launch_pointwise(ENCRYPT_SYMMETRIC, Shape { polys: group.len(), limbs }, params)?;
        if form != SymmetricForm::Ntt {
            for &target in &targets {
                self.transform_into(Form::Coefficient, target, target, base, if is_seeded { 1 } else { 2 }, 0)?;
            }
        }
        Ok(results)
    }

    fn symmetric_entry(&self, target: Polys, secret: Polys, entry: Option<&KeyEntry>) -> Result<SymmetricEntry> {
        let Some(KeyEntry { limb, from }) = entry else {
            return Ok(SymmetricEntry { target: target.words, limb: u32::MAX, ..SymmetricEntry::zeroed() });
        };
        let (from, galois, power) = match *from {
            SwitchedKey::Power(power) => (secret, Galois::IDENTITY, power),
            SwitchedKey::Galois(element) => (secret, Galois::new(element, self.chain.log_degree), 1),
            SwitchedKey::Given => (secret.starting_at(1, 0), Galois::IDENTITY, 1),
        };
        Ok(SymmetricEntry { target: target.words, from: from.words, galois, power, limb: *limb as u32 })
    }

    pub(super) fn encrypt_with_public_key(
        &self,
        limbs: usize,
        key: &DeviceArray,
        ternary: &[i8],
        [first, second]: [Noise; 2],
    ) -> Result<DeviceArray> {
        let key = self.arrays().polys(key, Shape { polys: 2, limbs: self.chain.primes.len() })?;
        let (shape, factor) = (Shape { polys: 2, limbs: self.chain.primes.len().min(limbs + 1) }, self.error_factor());
        let noise = self.sample_small(shape.limbs, &[(first, factor), (second, factor), (Noise::Drawn(ternary), 1)])?;
        // A sum that is still to be divided takes the errors' place.
        let undivided = (shape.limbs == limbs).then(|| self.result(shape)).transpose()?;
        let (target, base) = (undivided.as_ref().unwrap_or(&noise).polys, self.base(shape.limbs)?);
        let params = EncryptPublic { output: Output { target, base, witness: 0 }, key, noise: noise.polys };
        self.launch_pointwise(ENCRYPT_PUBLIC, shape, params)?;
        if self.chain.form == Form::Coefficient {
            self.transform_into(Form::Coefficient, target, target, base, 2, 0)?;
        }
        undivided.map_or_else(|| self.divide(shape, &noise.array), |result| Ok(result.array))
    }

    fn error_factor(&self) -> u64 {
        if self.chain.scheme == Scheme::Bgv { self.chain.plain().value() } else { 1 }
    }
}
