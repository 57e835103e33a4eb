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
use crate::stats::STATS;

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

    /// Makes the operation's result ready for other operations and threads, and gives up the thread's streams, which
    /// storing the result may need.
    pub fn finish(self, result: &mut DeviceArray) -> Result<()> {
        self.finish_all([result])
    }

    /// The same for any number of results.
    pub fn finish_all<'r>(self, results: impl IntoIterator<Item = &'r mut DeviceArray>) -> Result<()> {
        results.into_iter().try_for_each(|result| self.hand_over(result))
    }

    /// A ciphertext that was made from secrets stops being secret here. Any other secret array stays so.
    pub(super) fn hand_over(&self, result: &mut DeviceArray) -> Result<()> {
        let Some(buffer) = &result.buffer else { return Ok(()) };
        let polys = result.witness.0.len();
        let becomes_public = buffer.is_secret() && polys > 1;
        // No report was asked for while it was secret. One now spares each later step on it the wait for its own.
        if becomes_public && self.wants_witness && result.witness.needs_report() {
            result.report = Some(self.report_leading_words(result)?);
        }
        result.buffer().mark_written();
        if let Some(report) = result.report.take()
            && let Some(witness) = self.streams.await_report(report, polys)?
        {
            result.witness = witness;
        }
        if becomes_public {
            result.buffer().set_secret(false);
        }
        Ok(())
    }

    /// Fills `words` from the start of a secret array, and wipes the array and the staging memory, even if that fails.
    pub fn download_secret(&self, array: DeviceArray, words: &mut [u64]) -> Result<()> {
        assert!(array.buffer().is_secret() && !array.is_shared(), "the array is secret and has no clone");
        assert!(words.len() <= array.len(), "a download lies within the array");
        STATS.count_download(size_of_val(words));
        self.keeping_secrets(move || self.streams.download(array.buffer(), words))
    }

    /// Runs `work` so that every array that it makes is secret.
    pub(super) fn keeping_secrets<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.secrets.handle(&self.streams, work)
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
