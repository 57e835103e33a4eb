//! One operation's use of a device, from taking the thread's streams to handing over the result.

use std::cell::Cell;

use super::arrays::{Arrays, Fresh};
use super::device::{DeviceArray, LeadingWords, Report, ThreadStreams};
use super::launcher::Launcher;
use super::params::Base;
use super::secrets::Secrets;
use super::tables::Tables;
use crate::backend::Shape;
use crate::error::Result;
use crate::math::chain::Chain;
use crate::stats::STATS;

pub struct Session<'a> {
    pub(super) tables: &'a Tables,
    pub(super) chain: &'a Chain,
    pub(super) streams: ThreadStreams,
    wants_report: Cell<bool>,
    /// That of the latest result.
    report: Cell<Option<Report>>,
    pub(super) secrets: Secrets,
}

impl<'a> Session<'a> {
    pub fn new(tables: &'a Tables) -> Result<Self> {
        tables.device.thread_streams().map(|streams| Self::on(tables, streams))
    }

    /// A session whose work runs beside the kernels that the thread has queued.
    pub fn for_uploads(tables: &'a Tables) -> Result<Self> {
        tables.device.upload_streams().map(|streams| Self::on(tables, streams))
    }

    fn on(tables: &'a Tables, streams: ThreadStreams) -> Self {
        Self {
            tables,
            chain: &tables.chain,
            streams,
            wants_report: Cell::new(false),
            report: Cell::new(None),
            secrets: Secrets::default(),
        }
    }

    /// Sets whether the last kernel of each step reports its result's leading words, which is the quickest way to them.
    pub fn ask_for_report(&self, wants_report: bool) {
        self.wants_report.set(wants_report);
    }

    /// Runs steps whose results are not the ones that a report was asked for.
    pub(super) fn unreported<T>(&self, steps: impl FnOnce() -> T) -> T {
        let (wants_report, value) = (self.wants_report.replace(false), steps());
        self.wants_report.set(wants_report);
        value
    }

    /// Makes results ready for other operations and threads, and gives up the thread's streams, which storing them may
    /// need. If a report was asked for, it waits for that of the last step.
    pub fn finish<'r>(self, results: impl IntoIterator<Item = &'r mut DeviceArray>) -> Result<Option<LeadingWords>> {
        results.into_iter().for_each(Self::hand_over);
        self.report.take().map_or(Ok(None), |report| STATS.wait(|| self.streams.await_report(report)))
    }

    /// A ciphertext that was made from secrets stops being secret here. Any other secret array stays so.
    pub(super) fn hand_over(result: &mut DeviceArray) {
        if let Some(buffer) = &result.buffer {
            buffer.mark_written();
            if result.is_ciphertext {
                buffer.set_secret(false);
            }
        }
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

    /// Allocates a step's result.
    pub(super) fn result(&self, shape: Shape) -> Result<Fresh> {
        let mut fresh = self.arrays().scratch(shape)?;
        fresh.array.is_ciphertext = shape.polys > 1;
        // A report would leave words of a secret in page-locked memory, and have the host branch on them.
        if self.wants_report.get() && !self.secrets.are_handled() {
            let report = self.streams.open_report(shape.polys)?;
            self.report.set(Some(report));
            fresh.witness = report.address;
        }
        Ok(fresh)
    }

    pub(super) fn base(&self, limbs: usize) -> Result<Base> {
        self.tables.base(&self.streams, limbs)
    }
}
