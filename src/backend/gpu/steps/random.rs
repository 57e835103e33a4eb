//! Uniform and small polynomials from seeds, for at most `MOST_ENTRIES` at a time.

use bytemuck::Zeroable;
use zeroize::Zeroizing;

use crate::backend::Shape;
use crate::backend::client::{BINOMIAL_BYTES, BUFFER_BYTES, Expansion, Generator, Noise, Seed};
use crate::backend::gpu::arrays::Fresh;
use crate::backend::gpu::device::DeviceArray;
use crate::backend::gpu::driver::Address;
use crate::backend::gpu::kernels::{BLAKE2XB_ROWS, LIFT_SMALL, REPLACE_REJECTED, SHAKE256_ROWS};
use crate::backend::gpu::params::{
    BLAKE_ROWS, LiftSmall, PAIR_THREADS, ROW, RandomRows, SEED_WORDS, SHAKE_ROWS, SmallPoly,
};
use crate::backend::gpu::session::Session;
use crate::error::Result;
use crate::math::chain::{Chain, Form};
use crate::system::memory;

const _: () = assert!(BUFFER_BYTES == 8 * ROW);

/// How many rows of spares the uniform sampler gets.
///
/// A prime below 2^61 rejects a word with a probability p below 1/8. So if m is the sum of p over all places, the mean
/// of 2^(spares used) is below 2^(2m), and more than 2m + 256 are used with a probability below 2^-256. Finding such a
/// seed is harder than finding a collision in the hash.
fn spare_rows(chain: &Chain, limbs: usize) -> usize {
    let rejected_words: u128 = chain.moduli(limbs).map(|q| u128::from(q.uniform_limit().wrapping_neg())).sum();
    let expected = (rejected_words << chain.log_degree).div_ceil(1 << 64) as usize;
    (2 * expected + 256).div_ceil(ROW)
}

/// A seed as the kernels read it.
fn seed_words(seed: &Seed, first_buffer: u64) -> impl Iterator<Item = u64> {
    seed.words.iter().copied().chain([first_buffer])
}

/// An array for a kernel's parameters: these entries, and zeros after them.
pub(in crate::backend::gpu) fn padded<T: Zeroable, const LEN: usize>(entries: impl IntoIterator<Item = T>) -> [T; LEN] {
    let mut entries = entries.into_iter().fuse();
    let array = std::array::from_fn(|_| entries.next().unwrap_or_else(T::zeroed));
    assert!(entries.next().is_none(), "the kernel has room for every entry");
    array
}

impl Session<'_> {
    pub(super) fn expand_group(&self, limbs: usize, group: &[Expansion<DeviceArray>]) -> Result<Vec<DeviceArray>> {
        let poly_len = limbs * self.chain.degree();
        let old_len =
            |expansion: &Expansion<DeviceArray>| expansion.target.buffer.as_ref().map_or(0, |_| expansion.target.len());
        let new_len = |expansion: &Expansion<DeviceArray>| old_len(expansion).max((expansion.poly + 1) * poly_len);
        let mut buffers = Vec::new();
        for alike in group.chunk_by(|a, b| new_len(a) == new_len(b)) {
            buffers.extend(self.streams.allocate_together(new_len(&alike[0]), alike.len())?);
        }
        let (mut results, mut polys) = (Vec::new(), Vec::new());
        for (expansion, buffer) in group.iter().zip(buffers) {
            let (old, start) = (&*expansion.target, expansion.poly * poly_len);
            assert!(old_len(expansion) >= start, "a target has the polynomials before the one that is expanded");
            for kept in [0..start, start + poly_len..old_len(expansion)].into_iter().filter(|kept| !kept.is_empty()) {
                self.streams.copy(&buffer, old.buffer(), kept)?;
            }
            polys.push((expansion.seed, self.streams.address(&buffer)? + 8 * start as u64));
            results.push(buffer.into());
        }
        self.sample_uniform(limbs, &polys).map(|()| results)
    }

    /// Writes the uniform polynomial of each public seed at its address.
    pub(super) fn sample_uniform(&self, limbs: usize, polys: &[(&Seed, Address)]) -> Result<()> {
        self.sample_cut(limbs, limbs, polys)
    }

    /// The same with only the last of the `limbs` and the first `kept`.
    pub(super) fn sample_cut(&self, limbs: usize, kept: usize, polys: &[(&Seed, Address)]) -> Result<()> {
        let seeds = self.streams.upload(&Vec::from_iter(polys.iter().flat_map(|(seed, _)| seed_words(seed, 0))))?;
        let (rows, spare_rows) = (limbs * self.launcher().rows() as usize, spare_rows(self.chain, limbs));
        let (spare_words, mask_words) = (polys.len() * spare_rows * ROW, polys.len() * rows * ROW / 64);
        let work = self.streams.allocate(spare_words + mask_words)?;
        let raw = self.streams.address(&work)?;
        let params = RandomRows {
            primes: self.base(limbs)?.own,
            seeds: self.streams.address(&seeds)?,
            raw,
            rejections: raw + 8 * spare_words as u64,
            uniform_rows: rows as u32,
            raw_rows: spare_rows as u32,
            log_rows: self.launcher().rows().ilog2(),
            chosen: 0,
            first_skipped: kept as u32,
            padding: 0,
            targets: padded(polys.iter().map(|&(_, address)| address)),
        };
        self.generate(&Vec::from_iter(polys.iter().map(|(seed, _)| seed.generator)), params)?;
        self.launcher().launch(REPLACE_REJECTED, [polys.len() as u32, 1, 1], params)
    }

    /// The NTT forms of small polynomials, each times its factor. Secrets are being handled.
    pub(super) fn sample_small(&self, limbs: usize, polys: &[(Noise, u64)]) -> Result<Fresh> {
        let (degree, primes) = (self.chain.degree(), self.base(limbs)?);
        // One upload has the seeds and then the drawn coefficients. It never grows, which would leave a copy behind.
        let mut words = Zeroizing::new(memory::with_capacity(
            polys
                .iter()
                .map(|(noise, _)| if let Noise::Drawn(_) = noise { degree / 8 } else { SEED_WORDS as usize })
                .sum(),
        ));
        let mut generators = Vec::new();
        for (noise, _) in polys {
            if let Noise::Binomial { seed, offset } = noise {
                words.extend(seed_words(seed, offset / BUFFER_BYTES as u64));
                generators.push(seed.generator);
            }
        }
        let seeds_len = words.len();
        for (noise, _) in polys {
            if let Noise::Drawn(values) = noise {
                assert_eq!(values.len(), degree, "noise has N coefficients");
                words.extend(
                    values.as_chunks::<8>().0.iter().map(|bytes| u64::from_le_bytes(bytes.map(|byte| byte as u8))),
                );
            }
        }
        let uploaded = self.streams.upload_secret(&words)?;
        let seeds = self.streams.address(&uploaded)?;

        // Noise may start anywhere in its first buffer, and the kernel reads a word past its end.
        let stream_rows = (BINOMIAL_BYTES * degree + 8).div_ceil(BUFFER_BYTES) + 1;
        // The streams lie after the polynomials, so that one command wipes both.
        let shape = Shape { polys: polys.len(), limbs };
        let array =
            self.arrays().adopt(self.streams.allocate(shape.words(degree) + generators.len() * stream_rows * ROW)?);
        let target = self.arrays().polys(&array, shape)?;
        let raw = target.starting_at(shape.polys, 0).words;
        self.generate(&generators, RandomRows { seeds, raw, raw_rows: stream_rows as u32, ..RandomRows::zeroed() })?;

        let (mut next_stream, mut next_drawn) = (raw, seeds + 8 * seeds_len as u64);
        let take = |next: &mut Address, bytes: usize| std::mem::replace(next, *next + bytes as u64);
        let sources = padded(polys.iter().map(|&(noise, factor)| match noise {
            Noise::Drawn(_) => {
                SmallPoly { words: take(&mut next_drawn, degree), factor, first_byte: 0, is_binomial: 0 }
            }
            Noise::Binomial { offset, .. } => SmallPoly {
                words: take(&mut next_stream, stream_rows * BUFFER_BYTES),
                factor,
                first_byte: (offset % BUFFER_BYTES as u64) as u32,
                is_binomial: 1,
            },
        }));
        let rows = self.launcher().rows();
        let parts = self.launcher().parts_to_fill(shape.polys * (rows * PAIR_THREADS) as usize, 2048, limbs);
        let params = LiftSmall { primes: primes.own, target, sources };
        self.launcher().launch(LIFT_SMALL, [rows, parts, shape.polys as u32], params)?;
        self.transform_into(Form::Ntt, target, target, primes, shape.polys, 0)?;
        Ok(Fresh { array, polys: target, witness: 0 })
    }

    /// Launches the kernel of each generator that some entry has.
    fn generate(&self, generators: &[Generator], params: RandomRows) -> Result<()> {
        for (generator, kernel, block_rows) in
            [(Generator::Blake2xb, BLAKE2XB_ROWS, BLAKE_ROWS), (Generator::Shake256, SHAKE256_ROWS, SHAKE_ROWS)]
        {
            let chosen = generators.iter().rev().fold(0, |bits, &own| bits << 1 | u32::from(own == generator));
            if chosen != 0 {
                let grid = [(params.uniform_rows + params.raw_rows).div_ceil(block_rows), generators.len() as u32, 1];
                self.launcher().launch(kernel, grid, RandomRows { chosen, ..params })?;
            }
        }
        Ok(())
    }
}
