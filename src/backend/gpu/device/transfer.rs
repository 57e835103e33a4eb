//! Copies over the bus. They pass through a ring of page-locked chunks, so that the host's copying overlaps the
//! device's.

use super::staging::{CHUNK_WORDS, CHUNKS, Staging};
use super::stream::Stream;
use super::{Buffer, Device, DeviceArray, ThreadStreams};
use crate::error::Result;
use crate::stats::STATS;

impl ThreadStreams {
    fn wait_for_both(&self) -> Result<()> {
        self.device.wait_for_streams(self.stream.pair_bits())
    }

    /// Queues an upload. `accepts(offset, piece)` sees each piece first, and can call it off.
    pub fn upload_if(&self, words: &[u64], accepts: impl Fn(usize, &[u64]) -> bool) -> Result<Option<Buffer>> {
        // A short copy goes on the kernels' stream: it takes less time than ordering two streams would.
        let stream = if words.len() > CHUNK_WORDS { self.device.stream(self.stream.number + 1)? } else { self.stream };
        self.fill(self.device.allocate(stream, words.len())?, stream, words, accepts)
    }

    /// Queues an upload to a secret buffer. It goes on the kernels' stream, where the buffer's wiping will follow it.
    pub fn upload_secret(&self, words: &[u64]) -> Result<Buffer> {
        let buffer = self.allocate(words.len())?;
        buffer.set_secret(true);
        Ok(self.fill(buffer, self.stream, words, |_, _| true)?.expect("every piece is accepted"))
    }

    fn fill(
        &self,
        buffer: Buffer,
        stream: &Stream,
        words: &[u64],
        accepts: impl Fn(usize, &[u64]) -> bool,
    ) -> Result<Option<Buffer>> {
        let staging = &mut self.state.borrow_mut().staging;
        staging.recover(|| self.wait_for_both())?;
        for (index, piece) in words.chunks(CHUNK_WORDS).enumerate() {
            if !accepts(index * CHUNK_WORDS, piece) {
                return Ok(None);
            }
            let chunk = staging.claim(&*self.device.driver)?;
            staging.chunks[chunk].note_passage(&buffer, piece.len());
            staging.chunks[chunk].memory.write(piece);
            let addresses = [buffer.address + (8 * index * CHUNK_WORDS) as u64, staging.chunks[chunk].memory.address];
            staging.copy(&*self.device.driver, stream.handle, chunk, addresses, piece.len())?;
        }
        buffer.mark_written();
        Ok(Some(buffer))
    }

    pub fn upload(&self, words: &[u64]) -> Result<Buffer> {
        Ok(self.upload_if(words, |_, _| true)?.expect("every piece is accepted"))
    }

    /// Fills `words` from the start of `buffer`.
    pub fn download(&self, buffer: &Buffer, words: &mut [u64]) -> Result<()> {
        let address = self.address(buffer)?;
        let staging = &mut self.state.borrow_mut().staging;
        staging.recover(|| self.wait_for_both())?;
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
            staging.chunks[chunk].note_passage(buffer, piece.len());
            let addresses = [staging.chunks[chunk].memory.address, address + (8 * index * CHUNK_WORDS) as u64];
            staging.copy(&*self.device.driver, self.stream.handle, chunk, addresses, piece.len())?;
            in_flight.push_back((chunk, piece));
        }
        in_flight.into_iter().try_for_each(|pending| land(staging, pending))
    }

    /// Wipes what dropping the secret buffers has not: the staging memory that they passed through, and the blocks
    /// whose wiping failed.
    pub fn wipe_leftovers(&self) -> Result<()> {
        self.device.retry_wipes().and(self.wipe_staging())
    }

    /// Zeroes the chunks' secret words, once their copies are over.
    fn wipe_staging(&self) -> Result<()> {
        let staging = &mut self.state.borrow_mut().staging;
        if staging.chunks.iter().all(|chunk| chunk.secret_words == 0) {
            return Ok(());
        }
        let mut outcome = staging.recover(|| self.wait_for_both());
        for chunk in staging.chunks.iter_mut().filter(|chunk| chunk.secret_words > 0) {
            outcome = outcome.and_then(|()| self.device.driver.wait_for_event(chunk.copied));
            // After a failed wait a download may yet arrive, so the words are zeroed now and again later.
            chunk.memory.wipe(chunk.secret_words);
            if outcome.is_ok() {
                chunk.secret_words = 0;
            }
        }
        outcome
    }
}

/// No secret stays in staging memory after a failure, a panic, or a download outside any session.
impl Drop for ThreadStreams {
    fn drop(&mut self) {
        let _ = self.wipe_staging();
    }
}

impl Device {
    /// Uploads `words`, unless `accepts(offset, piece)` refuses a piece.
    pub fn upload_if(
        &'static self,
        words: &[u64],
        accepts: impl Fn(usize, &[u64]) -> bool,
    ) -> Result<Option<DeviceArray>> {
        Ok(self.thread_streams()?.upload_if(words, accepts)?.map(|buffer| {
            STATS.count_upload(8 * words.len());
            buffer.into()
        }))
    }
}

impl DeviceArray {
    pub fn download(&self, words: &mut [u64]) -> Result<()> {
        assert_eq!(words.len(), self.len(), "a download takes the whole array");
        match self.device().thread_streams().and_then(|streams| streams.download(self.buffer(), words)) {
            // The driver's own staging memory is not wiped, so no secret goes that way.
            Err(error) if error.is_full_device() && !self.buffer().is_secret() => {
                self.buffer().download_directly(words)
            }
            outcome => outcome,
        }?;
        STATS.count_download(8 * words.len());
        Ok(())
    }
}

impl Buffer {
    /// Slower, but needs no new stream or page-locked memory, so that a full device keeps no result from the host.
    fn download_directly(&self, words: &mut [u64]) -> Result<()> {
        let (_entered, stream) = (self.device.enter()?, self.device.stream(self.writer.trailing_zeros() as usize)?);
        self.device.driver.copy(stream.handle, words.as_mut_ptr() as u64, self.address, size_of_val(words))?;
        self.device.wait_for_streams(stream.bit())
    }
}
