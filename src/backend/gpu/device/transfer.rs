//! Copies over the bus. They pass through a ring of pinned chunks, so that the host's copying overlaps the device's.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::queue::Queue;
use super::{Buffer, Device, DeviceArray, Lane};
use crate::backend::gpu::driver::{Driver, Event, Pinned};
use crate::backend::gpu::witness::Witness;
use crate::error::Result;
use crate::stats::STATS;

/// 512 KiB: small enough to stay in the host's cache between its range check and its copy.
const CHUNK_WORDS: usize = 1 << 16;
const CHUNKS: usize = 4;

struct Chunk {
    memory: Pinned,
    /// The end of the last copy that used it.
    copied: Event,
}

#[derive(Default)]
pub struct Staging {
    chunks: Vec<Chunk>,
    next: usize,
    /// A copy was queued but its event was not, so the events cannot be trusted.
    is_disordered: bool,
}

impl Staging {
    /// The number of a chunk that no command is using.
    fn claim(&mut self, driver: &dyn Driver) -> Result<usize> {
        let number = self.next;
        if number == self.chunks.len() {
            self.chunks.push(Chunk { copied: driver.create_event()?, memory: driver.allocate_pinned(CHUNK_WORDS)? });
        }
        driver.wait_for_event(self.chunks[number].copied)?;
        self.next = (number + 1) % CHUNKS;
        Ok(number)
    }

    fn copy(&mut self, lane: &Lane, queue: &Queue, chunk: usize, [to, from]: [u64; 2], words: usize) -> Result<()> {
        self.is_disordered = true;
        lane.device.driver.copy(queue.stream, to, from, 8 * words)?;
        lane.device.driver.record(self.chunks[chunk].copied, queue.stream)?;
        self.is_disordered = false;
        Ok(())
    }

    fn recover(&mut self, lane: &Lane) -> Result<()> {
        if self.is_disordered {
            lane.device.wait_for_queues(lane.queue.lane_bits())?;
            self.is_disordered = false;
        }
        Ok(())
    }
}

impl Lane {
    /// Queues an upload. `accepts(offset, piece)` sees each piece first, and can call it off.
    pub fn upload_if(&self, words: &[u64], accepts: impl Fn(usize, &[u64]) -> bool) -> Result<Option<Buffer>> {
        let staging = &mut self.state.borrow_mut().staging;
        staging.recover(self)?;
        // A short copy is over sooner than two queues take to agree.
        let queue = if words.len() > CHUNK_WORDS { self.device.queue(self.queue.number + 1)? } else { self.queue };
        let buffer = self.device.allocate(queue, words.len())?;
        for (index, piece) in words.chunks(CHUNK_WORDS).enumerate() {
            if !accepts(index * CHUNK_WORDS, piece) {
                return Ok(None);
            }
            let chunk = staging.claim(&*self.device.driver)?;
            staging.chunks[chunk].memory.write(piece);
            let addresses = [buffer.address + (8 * index * CHUNK_WORDS) as u64, staging.chunks[chunk].memory.address];
            staging.copy(self, queue, chunk, addresses, piece.len())?;
        }
        buffer.seal();
        Ok(Some(buffer))
    }

    pub fn upload(&self, words: &[u64]) -> Result<Buffer> {
        Ok(self.upload_if(words, |_, _| true)?.expect("every piece is accepted"))
    }

    /// Fills `words` from the start of `buffer`.
    pub fn download(&self, buffer: &Buffer, words: &mut [u64]) -> Result<()> {
        let address = self.address(buffer)?;
        let staging = &mut self.state.borrow_mut().staging;
        staging.recover(self)?;
        let mut in_flight = std::collections::VecDeque::<(usize, &mut [u64])>::new();
        let land = |staging: &mut Staging, (chunk, piece): (usize, &mut [u64])| {
            self.device.driver.wait_for_event(staging.chunks[chunk].copied)?;
            staging.chunks[chunk].memory.read(piece);
            Ok(())
        };
        for (index, piece) in words.chunks_mut(CHUNK_WORDS).enumerate() {
            if in_flight.len() == CHUNKS {
                in_flight.pop_front().map_or(Ok(()), |oldest| land(staging, oldest))?;
            }
            let chunk = staging.claim(&*self.device.driver)?;
            let addresses = [staging.chunks[chunk].memory.address, address + (8 * index * CHUNK_WORDS) as u64];
            staging.copy(self, self.queue, chunk, addresses, piece.len())?;
            in_flight.push_back((chunk, piece));
        }
        in_flight.into_iter().try_for_each(|pending| land(staging, pending))
    }

    /// Clears the pinned chunks, once their copies are over.
    pub fn wipe_staging(&self) -> Result<()> {
        let staging = &mut self.state.borrow_mut().staging;
        staging.recover(self)?;
        for chunk in &staging.chunks {
            self.device.driver.wait_for_event(chunk.copied)?;
            chunk.memory.words.iter().for_each(|word| word.store(0, Ordering::Relaxed));
        }
        Ok(())
    }
}

impl Device {
    /// Uploads polynomials of `poly_len` words, unless `accepts(offset, piece)` refuses a piece.
    pub fn upload_if(
        &'static self,
        words: &[u64],
        poly_len: usize,
        accepts: impl Fn(usize, &[u64]) -> bool,
    ) -> Result<Option<DeviceArray>> {
        Ok(self.lane()?.upload_if(words, accepts)?.map(|buffer| {
            STATS.count_upload(8 * words.len());
            DeviceArray {
                buffer: Some(Arc::new(buffer)),
                witness: Witness::of_host_words(words, poly_len),
                report: None,
            }
        }))
    }
}

impl DeviceArray {
    pub fn download(&self, words: &mut [u64]) -> Result<()> {
        assert_eq!(words.len(), self.len(), "a download takes the whole array");
        self.device().lane()?.download(self.buffer(), words)?;
        STATS.count_download(8 * words.len());
        Ok(())
    }
}
