//! To and from the layout of [`crate::backend::packed`].

use std::array::from_fn;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::linear::STREAMING_COST;
use super::uniform::{self, Uniform};
use crate::backend::cpu::simd::vectorize;
use crate::backend::cpu::{CpuBackend, all_below};
use crate::backend::packed::{LANES, PackedEntry, packed_start};

impl CpuBackend {
    /// Packs a polynomial over the whole chain. Returns false, with `packed` unspecified, unless it is reduced.
    pub fn pack(&self, words: &[u64], packed: &mut [u64]) -> bool {
        let (is_reduced, limbs) = (AtomicBool::new(true), words.chunks_exact(self.degree()));
        let tasks = Vec::from_iter(limbs.zip(self.packed_limbs(packed)).enumerate());
        // Fresh pages take longer to fault in than to fill.
        self.workers.for_client().for_each(tasks, 4 * STREAMING_COST * self.degree(), |(prime, (words, packed))| {
            is_reduced.fetch_and(all_below(words, self.chain.modulus(prime).value()), Relaxed);
            self.pack_limb(prime, words, packed);
        });
        is_reduced.into_inner()
    }

    /// The part of a packed polynomial for each prime of the chain.
    pub(super) fn packed_limbs<'a>(&self, packed: &'a mut [u64]) -> impl Iterator<Item = &'a mut [u64]> {
        let len = |prime| self.chain.modulus(prime).bits() as usize * self.degree() / 64;
        let (special, mut rest) = packed.split_at_mut(len(self.chain.special()));
        let others =
            (0..self.chain.special()).map(move |prime| rest.split_off_mut(..len(prime)).expect("all limbs fit"));
        others.chain([special])
    }

    /// The words are below `2^bits` of their prime.
    pub(super) fn pack_limb(&self, prime: usize, words: &[u64], packed: &mut [u64]) {
        let bits = self.chain.modulus(prime).bits();
        vectorize!(self.simd, {
            let (mut places, mut open, mut filled) = (packed.as_chunks_mut::<LANES>().0.iter_mut(), [0; LANES], 0);
            for group in words.as_chunks::<LANES>().0 {
                open = from_fn(|lane| open[lane] | group[lane] << filled);
                filled += bits;
                if filled >= 64 {
                    *places.next().expect("a limb has room for its bits") = open;
                    filled -= 64;
                    open = from_fn(|lane| group[lane] >> (bits - filled));
                }
            }
        })
    }

    fn unpack_limb(&self, prime: usize, packed: &[u64], words: &mut [u64]) {
        let bits = self.chain.modulus(prime).bits() as usize;
        let (packed, mask) = (packed[packed_start(&self.chain, prime)..].as_chunks::<LANES>().0, (1 << bits) - 1);
        vectorize!(self.simd, {
            for (group, start) in words.as_chunks_mut::<LANES>().0.iter_mut().zip((0..).step_by(bits)) {
                let (low, high, shift) = (&packed[start / 64], &packed[(start + bits - 1) / 64], start % 64);
                *group = from_fn(|lane| (low[lane] >> shift | high[lane] << 1 << (63 - shift)) & mask);
            }
        })
    }
}

pub fn unpack(cpu: &CpuBackend, limbs: usize, entries: &[PackedEntry], targets: &mut [&mut [u64]]) {
    let (degree, primes) = (cpu.degree(), cpu.chain.primes.len());
    let uniforms = Vec::from_iter(entries.iter().map(|entry| Uniform::cut(entry.seed, primes, limbs)));
    let tasks = targets.iter_mut().enumerate().flat_map(|(index, target)| {
        super::limb_pairs(target, limbs + 1, degree).map(move |(place, pair)| (index, place, pair))
    });
    cpu.workers.for_client().for_each(Vec::from_iter(tasks), uniform::limb_cost(cpu), |(index, place, pair)| {
        let (prime, [first, second]) = (if place < limbs { place } else { primes - 1 }, pair);
        uniforms[index].write_limb(cpu, prime, second);
        cpu.unpack_limb(prime, entries[index].words, first);
    });
}
