//! One operation's use of a device: its buffers, its launches, and the wait for its witness.

use std::cell::RefCell;
use std::sync::Arc;

use bytemuck::Pod;

use super::device::{Buffer, DeviceArray, Lane};
use super::driver::{Address, Launch};
use super::kernels::{SCAN, Typed};
use super::params::{Base, LOG_ROW, Operands, Polys, ROW, Scan};
use super::tables::Tables;
use super::witness::Witness;
use crate::backend::{Operand, Shape};
use crate::error::Result;
use crate::math::chain::Chain;
use crate::stats::STATS;

const MOST_LAUNCH_BOUND_WORDS: usize = 1 << 17;

pub struct Session<'a> {
    pub(super) tables: &'a Tables,
    pub(super) chain: &'a Chain,
    pub(super) lane: Lane,
    /// SEAL is going to ask whether results are transparent.
    wants_witness: bool,
    /// While secrets are handled, every buffer that was allocated.
    secret_buffers: RefCell<Option<Vec<Arc<Buffer>>>>,
}

/// A fresh array that kernels are about to write.
pub(super) struct Fresh {
    pub array: DeviceArray,
    pub polys: Polys,
    /// Where the last kernel reports the leading words, or null.
    pub witness: Address,
}

impl<'a> Session<'a> {
    pub fn new(tables: &'a Tables, wants_witness: bool) -> Result<Self> {
        Ok(Self {
            tables,
            chain: &tables.chain,
            lane: tables.device.lane()?,
            wants_witness,
            secret_buffers: RefCell::new(None),
        })
    }

    /// Makes the operation's result ready for other operations and threads.
    pub fn finish(self, result: &mut DeviceArray) -> Result<()> {
        let Some(buffer) = &result.buffer else { return Ok(()) };
        buffer.seal();
        if let Some(report) = result.report.take() {
            result.witness = self.lane.await_report(report, result.witness.0.len())?;
        }
        Ok(())
    }

    pub(super) fn adopt(&self, buffer: Buffer) -> DeviceArray {
        let buffer = Arc::new(buffer);
        if let Some(buffers) = &mut *self.secret_buffers.borrow_mut() {
            buffers.push(Arc::clone(&buffer));
        }
        DeviceArray { buffer: Some(buffer), ..DeviceArray::default() }
    }

    pub(super) fn wiping_afterwards<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.secret_buffers.replace(Some(Vec::new()));
        let outcome = work();
        // A buffer that is held elsewhere is the result.
        let mut dropped =
            self.secret_buffers.take().into_iter().flatten().filter(|buffer| Arc::strong_count(buffer) == 1);
        let wiped = dropped.try_for_each(|buffer| self.lane.zero(&buffer)).and(self.lane.wipe_staging());
        outcome.and_then(|value| wiped.map(|()| value))
    }

    pub(super) fn address(&self, array: &DeviceArray) -> Result<Address> {
        self.lane.address(array.buffer())
    }

    /// Checks the length, since kernels cannot.
    pub(super) fn polys(&self, array: &DeviceArray, shape: Shape) -> Result<Polys> {
        assert!(array.len() >= shape.words(self.chain.degree()), "an operand is shorter than its shape");
        Ok(Polys { words: self.address(array)?, stride: shape.limbs as u32, log_degree: self.chain.log_degree })
    }

    pub(super) fn operands(&self, shape: Shape, first: &DeviceArray, other: &Operand<DeviceArray>) -> Result<Operands> {
        let second = self.polys(other.words.unwrap_or(first), Shape { polys: other.polys, ..shape })?;
        Ok(Operands {
            second,
            second_count: other.polys as u32,
            ..Operands::one(self.polys(first, shape)?, shape.polys)
        })
    }

    /// For words that only this step's kernels read.
    pub(super) fn scratch(&self, shape: Shape) -> Result<Fresh> {
        let array = self.adopt(self.lane.allocate(shape.words(self.chain.degree()))?);
        Ok(Fresh { polys: self.polys(&array, shape)?, array, witness: 0 })
    }

    /// For a step's result, of which the host can tell `known` by itself.
    pub(super) fn result(&self, shape: Shape, known: Witness) -> Result<Fresh> {
        let mut fresh = self.scratch(shape)?;
        // A report would leave words of a secret in pinned memory, and have the host branch on them.
        if self.wants_witness && known.needs_report() && self.secret_buffers.borrow().is_none() {
            let report = self.lane.open_report(shape.polys)?;
            (fresh.array.report, fresh.witness) = (Some(report), report.address);
        }
        fresh.array.witness = known;
        Ok(fresh)
    }

    pub(super) fn unknown_result(&self, shape: Shape) -> Result<Fresh> {
        self.result(shape, Witness::unknown(shape.polys))
    }

    pub(super) fn base(&self, limbs: usize) -> Result<Base> {
        self.tables.base(&self.lane, limbs)
    }

    pub(super) fn rows(&self) -> u32 {
        1 << (self.chain.log_degree - LOG_ROW)
    }

    /// Whether so many limbs are so little work that one launch fewer is worth doing more of it.
    pub(super) fn is_launch_bound(&self, limbs: usize) -> bool {
        limbs * self.chain.degree() <= MOST_LAUNCH_BOUND_WORDS
    }

    /// Into how many parts to split a loop of `count` turns, so that a grid of `threads` threads a part fills the device.
    pub(super) fn parts_to_fill(&self, threads: usize, threads_per_multiprocessor: usize, count: usize) -> u32 {
        let wanted = (self.tables.device.properties().multiprocessors * threads_per_multiprocessor).div_ceil(threads);
        // Equal parts, as nearly as the count allows.
        count.div_ceil(count.div_ceil(wanted)) as u32
    }

    pub(super) fn launch<Params: Pod>(
        &self,
        kernel: Typed<Params>,
        grid: [u32; 3],
        threads: u32,
        params: Params,
    ) -> Result<()> {
        self.launch_shaped(kernel, grid, [threads, 1], 0, params)
    }

    pub(super) fn launch_shaped<Params: Pod>(
        &self,
        kernel: Typed<Params>,
        grid: [u32; 3],
        block: [u32; 2],
        shared_bytes: u32,
        params: Params,
    ) -> Result<()> {
        let kernel = kernel.for_degree(self.chain.log_degree);
        self.lane.launch(Launch { kernel, grid, block, shared_bytes }, bytemuck::bytes_of(&params))
    }
}

impl DeviceArray {
    /// Whether every polynomial after the first is zero. `poly_len` is a multiple of the row length.
    pub fn is_transparent(&self, poly_len: usize) -> Result<bool> {
        if self.witness.proves_opaque() && self.witness.0.len() * poly_len == self.len() {
            return Ok(false);
        }
        let lane = self.device().lane()?;
        let mut summary = [0; ROW / 2];
        let buffer = lane.allocate(summary.len())?;
        lane.zero(&buffer)?;
        let params =
            Scan { words: lane.address(self.buffer())? + 8 * poly_len as u64, summary: lane.address(&buffer)? };
        let grid = [((self.len() - poly_len) / ROW) as u32, 1, 1];
        let launch =
            Launch { kernel: SCAN.for_degree(LOG_ROW), grid, block: [summary.len() as u32, 1], shared_bytes: 0 };
        lane.launch(launch, bytemuck::bytes_of(&params))?;
        lane.download(&buffer, &mut summary)?;
        STATS.count_full_scan();
        Ok(summary.iter().all(|&word| word == 0))
    }
}
