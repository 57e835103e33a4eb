//! One operation's use of a device, from taking the thread's streams to handing over the result with its witness.

use super::arrays::{Arrays, Fresh};
use super::device::{DeviceArray, ThreadStreams};
use super::launcher::Launcher;
use super::params::Base;
use super::secrets::Secrets;
use super::tables::Tables;
use super::witness::Witness;
use crate::backend::Shape;
use crate::error::Result;
use crate::math::chain::Chain;

pub struct Session<'a> {
    pub(super) tables: &'a Tables,
    pub(super) chain: &'a Chain,
    pub(super) streams: ThreadStreams,
    /// SEAL is going to ask whether results are transparent.
    wants_witness: bool,
    pub(super) secrets: Secrets,
}

impl<'a> Session<'a> {
    pub fn new(tables: &'a Tables, wants_witness: bool) -> Result<Self> {
        Ok(Self {
            tables,
            chain: &tables.chain,
            streams: tables.device.thread_streams()?,
            wants_witness,
            secrets: Secrets::default(),
        })
    }

    /// Makes the operation's result ready for other operations and threads.
    pub fn finish(self, result: &mut DeviceArray) -> Result<()> {
        let Some(buffer) = &result.buffer else { return Ok(()) };
        buffer.mark_written();
        if let Some(report) = result.report.take() {
            result.witness = self.streams.await_report(report, result.witness.0.len())?;
        }
        Ok(())
    }

    pub(super) fn arrays(&self) -> Arrays<'_> {
        Arrays { streams: &self.streams, secrets: &self.secrets, log_degree: self.chain.log_degree }
    }

    pub(super) fn launcher(&self) -> Launcher<'_> {
        Launcher { streams: &self.streams, log_degree: self.chain.log_degree }
    }

    /// Allocates a step's result. `known` is the witness as far as the host has worked it out, and the last kernel is
    /// asked for a report only if that does not suffice.
    pub(super) fn result(&self, shape: Shape, known: Witness) -> Result<Fresh> {
        let mut fresh = self.arrays().scratch(shape)?;
        // A report would leave words of a secret in page-locked memory, and have the host branch on them.
        if self.wants_witness && known.needs_report() && !self.secrets.are_handled() {
            let report = self.streams.open_report(shape.polys)?;
            (fresh.array.report, fresh.witness) = (Some(report), report.address);
        }
        fresh.array.witness = known;
        Ok(fresh)
    }

    pub(super) fn unknown_result(&self, shape: Shape) -> Result<Fresh> {
        self.result(shape, Witness::unknown(shape.polys))
    }

    pub(super) fn base(&self, limbs: usize) -> Result<Base> {
        self.tables.base(&self.streams, limbs)
    }
}
