//! The steps of whoever holds a key. Those on secrets make secret arrays, in or out of `wiping`.
//!
//! A secret key needs only the level's limbs here. It is wiped if it was imported under `wiping`.

use super::padded;
use crate::backend::Shape;
use crate::backend::client::{Client, Decoding, Encryption, Expansion, Noise, Seed, SymmetricForm};
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::kernels::UNPACK;
use crate::backend::gpu::params::{EntryPlaces, MOST_ENTRIES, PACKING_LANES, Unpack};
use crate::backend::gpu::session::Session;
use crate::backend::packed::{self, PackedEntry, packed_len};
use crate::error::Result;
use crate::math::chain::Form;
use crate::stats::STATS;

/// The most words in one polynomial of all entries of a group: 128 MiB, which bounds a group's scratch memory.
const MOST_GROUP_WORDS: usize = 1 << 24;

/// Whether arrays that go up together share a block.
#[derive(Clone, Copy)]
pub enum Placing {
    Together,
    Apart,
}

impl Session<'_> {
    /// Runs `step` on as many entries at a time as one launch takes, and collects its results.
    fn in_groups<Entry>(
        &self,
        limbs: usize,
        entries: &[Entry],
        step: impl Fn(&[Entry]) -> Result<Vec<DeviceArray>>,
    ) -> Result<Vec<DeviceArray>> {
        let most_words = MOST_GROUP_WORDS.min(self.streams.device().room() / 8 / 16);
        let len = (most_words / (limbs * self.chain.degree())).clamp(1, MOST_ENTRIES);
        let mut results = Vec::with_capacity(entries.len());
        for group in entries.chunks(len) {
            results.extend(step(group)?);
        }
        Ok(results)
    }

    /// Uploads arrays of one length. Of one that has a seed, the second half is expanded from that instead.
    pub fn upload_all(&self, sources: &[(&[u64], Option<&Seed>)], placing: Placing) -> Result<Vec<DeviceArray>> {
        let len = sources[0].0.len();
        let limbs = len / 2 / self.chain.degree();
        let upload = |group: &[(&[u64], Option<&Seed>)]| {
            let buffers = match placing {
                Placing::Together => self.streams.allocate_together(len, group.len())?,
                Placing::Apart => group.iter().map(|_| self.streams.allocate(len)).collect::<Result<_>>()?,
            };
            let sent = group.iter().map(|&(words, seed)| if seed.is_some() { &words[..len / 2] } else { words });
            let pieces = Vec::from_iter(buffers.iter().zip(sent));
            self.streams.upload_each(&pieces)?;
            STATS.count_upload(pieces.iter().map(|(_, words)| size_of_val(*words)).sum());
            let mut seeded = Vec::new();
            for (seed, buffer) in group.iter().zip(&buffers).filter_map(|((_, seed), buffer)| Some(((*seed)?, buffer)))
            {
                seeded.push((seed, self.streams.address(buffer)? + 4 * len as u64));
            }
            if !seeded.is_empty() {
                self.sample_uniform(limbs, &seeded)?;
            }
            Ok(buffers.into_iter().map(DeviceArray::from).collect())
        };
        if sources.iter().any(|(_, seed)| seed.is_some()) {
            self.in_groups(limbs, sources, upload)
        } else {
            upload(sources)
        }
    }

    fn unpack_group(&self, limbs: usize, group: &[PackedEntry]) -> Result<Vec<DeviceArray>> {
        let (poly_len, sent) = ((limbs + 1) * self.chain.degree(), packed_len(self.chain, limbs));
        let targets = self.streams.allocate_together(2 * poly_len, group.len())?;
        let packed = self.streams.allocate_together(sent, group.len())?;
        self.streams.upload_each(&Vec::from_iter(packed.iter().zip(group.iter().map(|entry| &entry.words[..sent]))))?;
        STATS.count_upload(8 * sent * group.len());
        let (mut places, mut seeded) = (Vec::new(), Vec::new());
        for ((entry, packed), target) in group.iter().zip(&packed).zip(&targets) {
            let (packed, target) = (self.streams.address(packed)?, self.streams.address(target)?);
            places.push(EntryPlaces { packed, target });
            seeded.push((entry.seed, target + 8 * poly_len as u64));
        }
        let (base, log_degree) = (self.tables.base_with_special(&self.streams, limbs)?, self.chain.log_degree.into());
        let params = Unpack { base, log_degree, entries: padded(places) };
        self.launch_pointwise(UNPACK, Shape { polys: group.len(), limbs: limbs + 1 }, params)?;
        self.sample_cut(self.chain.primes.len(), limbs, &seeded)?;
        Ok(targets.into_iter().map(DeviceArray::from).collect())
    }
}

const _: () = assert!(PACKING_LANES as usize == packed::LANES);

impl Client for Session<'_> {
    fn expand(&self, limbs: usize, expansions: &mut [Expansion<DeviceArray>]) -> Result<()> {
        let results = self.in_groups(limbs, expansions, |group| self.expand_group(limbs, group))?;
        expansions.iter_mut().zip(results).for_each(|(expansion, result)| *expansion.target = result);
        Ok(())
    }

    fn unpack(&self, limbs: usize, entries: &[PackedEntry], targets: &mut [&mut DeviceArray]) -> Result<()> {
        let results = self.in_groups(limbs + 1, entries, |group| self.unpack_group(limbs, group))?;
        targets.iter_mut().zip(results).for_each(|(target, result)| **target = result);
        Ok(())
    }

    fn encrypt_symmetric(
        &self,
        limbs: usize,
        secret: &DeviceArray,
        form: SymmetricForm,
        encryptions: &mut [Encryption<DeviceArray>],
    ) -> Result<()> {
        let encrypt = |group: &[Encryption<DeviceArray>]| self.encrypt_group(limbs, secret, form, group);
        let results = self.keeping_secrets(|| self.in_groups(limbs, encryptions, encrypt))?;
        encryptions.iter_mut().zip(results).for_each(|(encryption, result)| *encryption.target = result);
        Ok(())
    }

    fn encrypt_public(
        &self,
        limbs: usize,
        key: &DeviceArray,
        ternary: &[i8],
        errors: [Noise; 2],
        target: &mut DeviceArray,
    ) -> Result<()> {
        *target = self.keeping_secrets(|| self.encrypt_with_public_key(limbs, key, ternary, errors))?;
        Ok(())
    }

    fn phase(
        &self,
        shape: Shape,
        ciphertext: &DeviceArray,
        form: Form,
        secret: &DeviceArray,
        target: &mut DeviceArray,
    ) -> Result<()> {
        *target = self.keeping_secrets(|| self.phase_in(form, shape, ciphertext, form, secret))?.array;
        Ok(())
    }

    fn decrypt(
        &self,
        shape: Shape,
        ciphertext: &DeviceArray,
        form: Form,
        secret: &DeviceArray,
        decoding: Decoding,
        target: &mut DeviceArray,
    ) -> Result<()> {
        *target = self.keeping_secrets(|| {
            self.decode_phase(&self.phase_in(Form::Coefficient, shape, ciphertext, form, secret)?, decoding)
        })?;
        Ok(())
    }

    fn noise_bits(&self, shape: Shape, ciphertext: &DeviceArray, form: Form, secret: &DeviceArray) -> Result<u32> {
        self.keeping_secrets(|| {
            self.measure_noise(&self.phase_in(Form::Coefficient, shape, ciphertext, form, secret)?)
        })
    }
}
