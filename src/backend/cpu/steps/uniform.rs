//! SEAL's uniform sampler, as [`crate::backend::client::Client::expand`] defines it.
//!
//! Each limb has its own stretch of the stream, so limbs are hashed independently. Only the spare words that replace
//! rejected ones are consumed in order, so only a limb with rejections waits, and only for the limbs before it to have
//! replaced theirs.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;

use crate::backend::client::{BUFFER_BYTES, Expansion, Seed};
use crate::backend::cpu::decisions::uniform_rejects;
use crate::backend::cpu::random::{HASH_COST, fill};
use crate::backend::cpu::{CpuBackend, Scratch, Simd, all_below};
use crate::math::modulus::Modulus;

const WORD_BYTES: usize = size_of::<u64>();
const BUFFER_WORDS: usize = BUFFER_BYTES / WORD_BYTES;

/// Rejections are rare with most primes, so this many words are tested together before any is tested alone.
const SCAN_WORDS: usize = 512;

pub fn expand(cpu: &CpuBackend, limbs: usize, expansions: &mut [Expansion<[u64]>]) {
    let (degree, len) = (cpu.degree(), limbs * cpu.degree());
    let polys = Vec::from_iter(expansions.iter().map(|expansion| Uniform::new(expansion.seed, limbs)));
    let tasks = expansions.iter_mut().zip(&polys).flat_map(|(expansion, poly)| {
        let limbs = expansion.target[expansion.poly * len..][..len].chunks_exact_mut(degree).enumerate();
        limbs.map(move |(limb, words)| (poly, limb, words))
    });
    cpu.workers.for_client().for_each(Vec::from_iter(tasks), limb_cost(cpu), |(poly, limb, words)| {
        poly.write_limb(cpu, limb, words);
    });
}

impl CpuBackend {
    /// The first word of a seed's expansion to `limbs` limbs.
    pub fn leading_uniform_word(&self, seed: &Seed, limbs: usize) -> u64 {
        let (q, mut word) = (self.chain.modulus(0), [0]);
        fill(self.simd, seed, 0, bytemuck::cast_slice_mut(&mut word));
        let mut spares = Spares { next: limbs * self.degree(), buffer: Vec::new() };
        replace_rejected(q, &mut word, || spares.take(self.simd, seed));
        q.reduce(word[0])
    }
}

/// The work of expanding one limb, in modular products.
pub fn limb_cost(cpu: &CpuBackend) -> usize {
    HASH_COST * WORD_BYTES * cpu.degree()
}

/// One polynomial that is being expanded. Its limbs must be started in order, and all that are kept must be written.
pub struct Uniform<'a> {
    seed: &'a Seed,
    /// The limbs from this one up to the last but one are not kept.
    first_skipped: usize,
    /// For each limb, the number of the stream's word after its last spare, or `None` if it had no rejections.
    spares_ends: Vec<OnceLock<Option<usize>>>,
}

impl<'a> Uniform<'a> {
    pub fn new(seed: &'a Seed, limbs: usize) -> Self {
        Self::cut(seed, limbs, limbs)
    }

    /// Of the `limbs`, only the last and the first `kept` are wanted.
    pub fn cut(seed: &'a Seed, limbs: usize, kept: usize) -> Self {
        Self { seed, first_skipped: kept, spares_ends: vec![OnceLock::new(); limbs] }
    }

    /// For an allocation that comes before `limb` is written. If it is refused, later limbs do not wait for ever.
    pub fn unblocking<T>(&self, limb: usize, allocate: impl FnOnce() -> T) -> T {
        catch_unwind(AssertUnwindSafe(allocate)).unwrap_or_else(|refusal| {
            self.spares_ends[limb].get_or_init(|| None);
            resume_unwind(refusal)
        })
    }

    pub fn write_limb(&self, cpu: &CpuBackend, limb: usize, words: &mut [u64]) {
        let degree = words.len();
        fill(cpu.simd, self.seed, (limb * degree * WORD_BYTES) as u64, bytemuck::cast_slice_mut(words));
        let mut spares = None;
        replace_rejected(cpu.chain.modulus(limb), words, || {
            let spares = spares.get_or_insert_with(|| {
                // Only a rejection makes it matter how many spares the skipped limbs would have taken.
                for skipped in (self.first_skipped..limb).filter(|&skipped| self.spares_ends[skipped].get().is_none()) {
                    self.write_limb(cpu, skipped, &mut Scratch::take(degree));
                }
                let after_earlier_limbs = self.spares_ends[..limb].iter().rev().find_map(|end| *end.wait());
                Spares { next: after_earlier_limbs.unwrap_or(self.spares_ends.len() * degree), buffer: Vec::new() }
            });
            spares.take(cpu.simd, self.seed)
        });
        self.spares_ends[limb].get_or_init(|| spares.map(|spares| spares.next));
        cpu.kernels(limb).reduce_in_place(words);
    }
}

/// Reads a public stream word by word.
struct Spares {
    next: usize,
    /// The stream's buffer that the last word came from. It is empty before the first.
    buffer: Vec<u64>,
}

impl Spares {
    fn take(&mut self, simd: Simd, seed: &Seed) -> u64 {
        let (number, position) = (self.next / BUFFER_WORDS, self.next % BUFFER_WORDS);
        if position == 0 || self.buffer.is_empty() {
            self.buffer.resize(BUFFER_WORDS, 0);
            fill(simd, seed, (number * BUFFER_BYTES) as u64, bytemuck::cast_slice_mut(&mut self.buffer));
        }
        self.next += 1;
        self.buffer[position]
    }
}

pub fn replace_rejected(q: &Modulus, words: &mut [u64], mut next_spare: impl FnMut() -> u64) {
    let limit = q.uniform_limit();
    for stretch in words.chunks_mut(SCAN_WORDS).filter(|stretch| uniform_rejects(all_below(stretch, limit))) {
        for word in stretch {
            while uniform_rejects(*word < limit) {
                *word = next_spare();
            }
        }
    }
}
