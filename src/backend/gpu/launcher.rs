//! Launching kernels on a thread's stream, and the rules by which steps size their grids.

use bytemuck::Pod;

use super::device::ThreadStreams;
use super::driver::Launch;
use super::kernels::{Kernel, Typed};
use super::params::LOG_ROW;
use crate::error::Result;

/// Up to so many words, a kernel's time is mostly that of its launch.
pub const MOST_LAUNCH_BOUND_WORDS: usize = 1 << 17;

/// Launches the kernels for polynomials of one degree.
#[derive(Clone, Copy)]
pub struct Launcher<'a> {
    pub streams: &'a ThreadStreams,
    pub log_degree: u32,
}

impl Launcher<'_> {
    /// Each block gets the threads that the kernel declares.
    pub fn launch<Params: Pod>(self, kernel: Typed<Params>, grid: [u32; 3], params: Params) -> Result<()> {
        self.launch_shaped(kernel, grid, [self.kernel(kernel).threads(), 1], 0, params)
    }

    /// For a kernel that declares only the most threads of a block, and whose shared memory depends on its input.
    pub fn launch_shaped<Params: Pod>(
        self,
        kernel: Typed<Params>,
        grid: [u32; 3],
        block: [u32; 2],
        shared_bytes: u32,
        params: Params,
    ) -> Result<()> {
        let launch = Launch { kernel: self.kernel(kernel), grid, block, shared_bytes };
        self.streams.launch(launch, bytemuck::bytes_of(&params))
    }

    pub fn kernel<Params>(self, kernel: Typed<Params>) -> Kernel {
        kernel.for_degree(self.log_degree)
    }

    /// The rows of a limb.
    pub fn rows(self) -> u32 {
        1 << (self.log_degree - LOG_ROW)
    }

    pub fn multiprocessors(self) -> usize {
        self.streams.device().properties().multiprocessors
    }

    /// Whether so many limbs are so little work that it pays to repeat some of it in order to save a launch.
    pub fn is_launch_bound(self, limbs: usize) -> bool {
        limbs << self.log_degree <= MOST_LAUNCH_BOUND_WORDS
    }

    /// Into how many parts to split a kernel's loop of `count` iterations. Each part takes `threads` threads, and
    /// together they should give every multiprocessor `threads_per_multiprocessor`.
    pub fn parts_to_fill(self, threads: usize, threads_per_multiprocessor: usize, count: usize) -> u32 {
        let wanted = (self.multiprocessors() * threads_per_multiprocessor).div_ceil(threads);
        // Equal parts, as nearly as the count allows.
        count.div_ceil(count.div_ceil(wanted)) as u32
    }
}
