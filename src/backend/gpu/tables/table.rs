//! One table in device memory, and the formats of its words.

use crate::backend::gpu::device::{Buffer, ThreadStreams};
use crate::backend::gpu::driver::Address;
use crate::error::Result;
use crate::math::modulus::Modulus;
use crate::stats::STATS;

/// Device words that every stream may read.
pub struct Table {
    _buffer: Buffer,
    bytes: usize,
    pub address: Address,
}

impl Table {
    pub fn upload(streams: &ThreadStreams, words: &[u64]) -> Result<Self> {
        Self::publish(streams, streams.upload(words)?, words.len())
    }

    pub fn publish(streams: &ThreadStreams, buffer: Buffer, words: usize) -> Result<Self> {
        let address = streams.publish_table(&buffer)?;
        STATS.hold_table_bytes(8 * words);
        Ok(Self { _buffer: buffer, bytes: 8 * words, address })
    }

    pub fn at(&self, word: usize) -> Address {
        self.address + 8 * word as u64
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        STATS.release_table_bytes(self.bytes);
    }
}

pub fn shoup_pairs<'a>(factors: &[u64], moduli: impl Iterator<Item = &'a Modulus>) -> Vec<u64> {
    factors.iter().zip(moduli).flat_map(|(&factor, modulus)| [factor, modulus.shoup(factor)]).collect()
}

/// Two halves to a word, the last one padded.
pub fn packed_halves(halves: &[u32]) -> impl Iterator<Item = u64> {
    halves.chunks(2).map(|pair| u64::from(pair[0]) | u64::from(pair.get(1).copied().unwrap_or(0)) << 32)
}
