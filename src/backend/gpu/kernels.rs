//! The catalogue of kernels, which `build_support/bindings` generates from `kernels/*/*.cu`.
//!
//! Each `KERNEL` or `KERNEL_FAMILY` there is a [`Typed`] constant here, with its name in capitals.

use std::ffi::CStr;
use std::marker::PhantomData;

pub use self::generated::*;
use super::params::LOG_ROW;

#[allow(clippy::identity_op)]
mod generated {
    use super::{Entry, Typed};
    use crate::backend::gpu::params::*;

    // Blocks are sized in `u32`.
    const MOST_REPORTED: u32 = crate::backend::gpu::params::MOST_REPORTED as u32;
    const ROW: u32 = crate::backend::gpu::params::ROW as u32;

    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

/// One entry point of the compiled kernels.
#[derive(Clone, Copy, Debug)]
pub struct Kernel(usize);

/// A kernel that takes `Params`, or a family of them with one member for each degree.
#[derive(Clone, Copy)]
pub struct Typed<Params> {
    first_entry: usize,
    /// For a family, whose members serve limbs of 2^1 to 2^`most_log_rows` rows.
    most_log_rows: Option<u32>,
    params: PhantomData<Params>,
}

struct Entry {
    name: &'static CStr,
    image: usize,
    threads: u32,
}

impl<Params> Typed<Params> {
    const fn new(first_entry: usize, most_log_rows: Option<u32>) -> Self {
        Self { first_entry, most_log_rows, params: PhantomData }
    }

    /// The largest log N that it serves.
    pub fn most_log_degree(&self) -> u32 {
        self.most_log_rows.map_or(u32::MAX, |most| LOG_ROW + most)
    }

    pub fn for_degree(&self, log_degree: u32) -> Kernel {
        if self.most_log_rows.is_none() {
            return Kernel(self.first_entry);
        }
        assert!(LOG_ROW < log_degree && log_degree <= self.most_log_degree(), "a family has no kernel for this degree");
        Kernel(self.first_entry + (log_degree - LOG_ROW - 1) as usize)
    }
}

impl Kernel {
    /// One more than the largest [`Self::number`].
    pub const COUNT: usize = CATALOGUE.len();

    pub fn number(self) -> usize {
        self.0
    }

    pub fn name(self) -> &'static CStr {
        CATALOGUE[self.0].name
    }

    /// The position in `IMAGES` of the compiled file that defines it.
    pub fn image(self) -> usize {
        CATALOGUE[self.0].image
    }

    /// The threads of a block, as its source declares them.
    pub fn threads(self) -> u32 {
        CATALOGUE[self.0].threads
    }
}
