//! Allocating a step's arrays, and describing arrays to kernels.

use super::device::{Buffer, DeviceArray, ThreadStreams};
use super::params::{Address, Operands, Polys};
use super::secrets::Secrets;
use crate::backend::sums::log_run;
use crate::backend::{Operand, Shape};
use crate::error::Result;

/// A thread's access to arrays of polynomials of one degree. Taking an address orders its stream after the writer's.
#[derive(Clone, Copy)]
pub struct Arrays<'a> {
    pub streams: &'a ThreadStreams,
    pub secrets: &'a Secrets,
    pub log_degree: u32,
}

/// A fresh array that kernels are about to write.
pub struct Fresh {
    pub array: DeviceArray,
    pub polys: Polys,
    /// Where the last kernel reports the leading words, or null.
    pub witness: Address,
}

impl Arrays<'_> {
    /// Makes an array of a new buffer, which is secret if secrets are being handled.
    pub fn adopt(self, buffer: Buffer) -> DeviceArray {
        buffer.set_secret(self.secrets.are_handled());
        buffer.into()
    }

    pub fn address(self, array: &DeviceArray) -> Result<Address> {
        self.streams.address(array.buffer())
    }

    /// Checks the length, since kernels cannot.
    pub fn polys(self, array: &DeviceArray, shape: Shape) -> Result<Polys> {
        assert!(array.len() >= shape.words(1 << self.log_degree), "an operand is shorter than its shape");
        Ok(Polys { words: self.address(array)?, stride: shape.limbs as u32, log_degree: self.log_degree })
    }

    /// The address of a term's second factor, with its [`log_run`].
    pub fn factor(self, array: &DeviceArray, shape: Shape) -> Result<(Address, u32)> {
        Ok((self.address(array)?, log_run(shape, 1 << self.log_degree, array.len())))
    }

    pub fn operands(self, shape: Shape, first: &DeviceArray, other: &Operand<DeviceArray>) -> Result<Operands> {
        let second = self.polys(other.words.unwrap_or(first), Shape { polys: other.polys, ..shape })?;
        Ok(Operands {
            second,
            second_count: other.polys as u32,
            ..Operands::one(self.polys(first, shape)?, shape.polys)
        })
    }

    /// Allocates words that only this step's kernels read.
    pub fn scratch(self, shape: Shape) -> Result<Fresh> {
        let array = self.adopt(self.streams.allocate(shape.words(1 << self.log_degree))?);
        Ok(Fresh { polys: self.polys(&array, shape)?, array, witness: 0 })
    }
}
