//! The part of a stream that a caller asked for. A hash makes whole blocks, and this keeps what falls inside.

use std::ops::Range;

pub struct Window<'a> {
    start: u64,
    bytes: &'a mut [u8],
}

impl<'a> Window<'a> {
    pub fn new(start: u64, bytes: &'a mut [u8]) -> Self {
        Self { start, bytes }
    }

    #[inline(always)]
    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// With the stream cut into units of `len` bytes, the numbers of those that the window touches.
    #[inline(always)]
    pub fn units(&self, len: usize) -> Range<u64> {
        self.start / len as u64..self.end().div_ceil(len as u64)
    }

    /// Takes the stream's bytes from `position` on.
    #[inline(always)]
    pub fn write(&mut self, position: u64, block: &[u8]) {
        let (from, to) = (position.max(self.start), self.end().min(position + block.len() as u64));
        if from + block.len() as u64 == to {
            // The usual case has a length that is known at compile time, and so needs no call.
            self.bytes[(from - self.start) as usize..][..block.len()].copy_from_slice(block);
        } else if from < to {
            let part = &block[(from - position) as usize..(to - position) as usize];
            self.bytes[(from - self.start) as usize..][..part.len()].copy_from_slice(part);
        }
    }
}
