//! SEAL's transparency check, for an array on the device.

use super::device::DeviceArray;
use super::kernels::SCAN;
use super::launcher::Launcher;
use super::params::{LOG_ROW, PAIR_THREADS, ROW, Scan};
use crate::error::Result;
use crate::stats::STATS;
use crate::system::memory;

impl DeviceArray {
    /// Whether every polynomial after the first is zero. `poly_len` is a multiple of the row length.
    pub fn is_transparent(&self, poly_len: usize) -> Result<bool> {
        if self.witness.proves_opaque() && self.witness.0.len() * poly_len == self.len() {
            return Ok(false);
        }
        match self.scan(poly_len) {
            Err(error) if error.is_full_device() => {
                let mut words = memory::try_zeroed(self.len())?;
                self.download(&mut words)?;
                Ok(words[poly_len..].iter().fold(0, |any, word| any | word) == 0)
            }
            outcome => outcome,
        }
    }

    fn scan(&self, poly_len: usize) -> Result<bool> {
        let streams = self.device().thread_streams()?;
        let mut summary = [0; PAIR_THREADS as usize];
        let buffer = streams.allocate(summary.len())?;
        streams.zero(&buffer)?;
        let params =
            Scan { words: streams.address(self.buffer())? + 8 * poly_len as u64, summary: streams.address(&buffer)? };
        let grid = [((self.len() - poly_len) / ROW) as u32, 1, 1];
        // The kernel sees only rows, whatever the degree.
        Launcher { streams: &streams, log_degree: LOG_ROW }.launch(SCAN, grid, params)?;
        streams.download(&buffer, &mut summary)?;
        STATS.count_full_scan();
        Ok(summary.iter().all(|&word| word == 0))
    }
}
