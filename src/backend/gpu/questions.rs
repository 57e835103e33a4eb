//! Answers about arrays on the device, with no download: SEAL's transparency check, and its counts of coefficients.

use super::device::{Device, DeviceArray, MOST_PENDING_WORDS, PendingWords, ThreadStreams};
use super::kernels::{COUNT_WORDS, REPORT_LIST, REPORT_WORDS, SCAN};
use super::launcher::Launcher;
use super::params::{Address, CountWords, LOG_ROW, MOST_REPORTED, PAIR_THREADS, ROW, ReportList, ReportWords, Scan};
use super::steps::padded;
use crate::error::Result;
use crate::system::memory;

/// What SEAL's plaintexts can be asked about their words.
#[derive(Clone, Copy, Default)]
pub struct Census {
    pub nonzero: u32,
    /// One more than the index of the last word that is not zero.
    pub significant: u32,
}

impl Device {
    /// The word at each of these places in arrays, after one wait for the device.
    pub fn read_words(&'static self, places: &[(&DeviceArray, usize)]) -> Result<Vec<u64>> {
        read_words(&self.thread_streams()?, places)
    }

    /// The same with no wait, for at most [`MOST_PENDING_WORDS`].
    pub fn ask_for_words(&'static self, places: &[(&DeviceArray, usize)]) -> Result<PendingWords> {
        ask_for_words(&self.thread_streams()?, places)
    }
}

pub(super) fn read_words(streams: &ThreadStreams, places: &[(&DeviceArray, usize)]) -> Result<Vec<u64>> {
    let pending = places.chunks(MOST_PENDING_WORDS).map(|places| ask_for_words(streams, places));
    let words = pending.collect::<Result<Vec<_>>>()?.into_iter().map(PendingWords::wait);
    Ok(words.collect::<Result<Vec<_>>>()?.concat())
}

fn ask_for_words(streams: &ThreadStreams, places: &[(&DeviceArray, usize)]) -> Result<PendingWords> {
    let address = |&(array, index): &(&DeviceArray, usize)| {
        assert!(index < array.len(), "the word lies within the array");
        Ok(streams.address(array.buffer())? + 8 * index as u64)
    };
    let (addresses, count) = (places.iter().map(address).collect::<Result<Vec<_>>>()?, places.len() as u64);
    let launcher = Launcher { streams, log_degree: LOG_ROW };
    if addresses.len() <= MOST_REPORTED {
        let words = padded(addresses);
        return streams.send_words(places.len(), |witness| {
            launcher.launch(REPORT_WORDS, [1; 3], ReportWords { witness, count, words })
        });
    }
    let (list, grid) = (streams.upload(&addresses)?, [addresses.len().div_ceil(MOST_REPORTED) as u32, 1, 1]);
    let params = ReportList { witness: 0, count, list: streams.address(&list)? };
    streams.send_words(places.len(), |witness| launcher.launch(REPORT_LIST, grid, ReportList { witness, ..params }))
}

impl DeviceArray {
    /// Whether every polynomial after the first is zero. `poly_len` is a multiple of the row length.
    pub fn is_transparent(&self, poly_len: usize) -> Result<bool> {
        match self.scan(poly_len) {
            Err(error) if error.is_full_device() => {
                let mut words = memory::try_zeroed(self.len())?;
                self.download(&mut words)?;
                Ok(words[poly_len..].iter().fold(0, |any, word| any | word) == 0)
            }
            outcome => outcome,
        }
    }

    pub fn census(&self) -> Result<Census> {
        let streams = self.device().thread_streams()?;
        census(&streams, streams.address(self.buffer())?, self.len())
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
        Ok(summary.iter().all(|&word| word == 0))
    }
}

/// The census of `len` words that these streams may read.
pub(super) fn census(streams: &ThreadStreams, words: Address, len: usize) -> Result<Census> {
    let blocks = len.div_ceil(32 * ROW).min(64);
    let mut summary = vec![0; blocks * PAIR_THREADS as usize];
    let buffer = streams.allocate(summary.len())?;
    let params = CountWords { words, summary: streams.address(&buffer)?, len: len as u64 };
    Launcher { streams, log_degree: LOG_ROW }.launch(COUNT_WORDS, [blocks as u32, 1, 1], params)?;
    streams.download(&buffer, &mut summary)?;
    Ok(Census {
        nonzero: summary.iter().map(|&word| word as u32).sum(),
        significant: summary.iter().fold(0, |most, &word| most.max(word >> 32)) as u32,
    })
}
