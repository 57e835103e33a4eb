//! Copies over the bus. They pass through a ring of page-locked chunks, so that the host's copying overlaps the
//! device's.

use std::collections::VecDeque;

use bytemuck::cast_slice;

use super::staging::Staging;
use super::stream::Stream;
use super::{Buffer, Device, DeviceArray, ThreadStreams};
use crate::backend::cpu::{bulk, wipe};
use crate::error::Result;
use crate::stats::STATS;
use crate::system::{memory, wiping};

/// A copy of up to so many words goes on the kernels' stream: it takes less time than ordering two streams would.
const MOST_SHORT_WORDS: usize = 1 << 16;

/// What a download that fails may leave in its target.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OnFailure {
    AnyWords,
    OldWords,
}

impl OnFailure {
    /// Runs a `download` that may fail halfway, by way of a copy if the old words have to outlast that.
    fn guarding(self, words: &mut [u64], download: impl FnOnce(&mut [u64]) -> Result<()>) -> Result<()> {
        if self == Self::AnyWords {
            return download(words);
        }
        let mut whole = memory::try_zeroed(words.len())?;
        let outcome = download(&mut whole).map(|()| bulk::copy(words, &whole));
        if wiping::is_on() {
            wipe(&mut whole);
        }
        outcome
    }
}

impl ThreadStreams {
    fn wait_for_both(&self) -> Result<()> {
        self.device.wait_for_streams(self.stream.pair_bits())
    }

    /// Runs a transfer of `words` words through the wide ring if several cores can share it, and else through the
    /// thread's own. Secrets keep to that one, which is wiped.
    fn staged<T>(
        &self,
        buffer: &Buffer,
        words: usize,
        mut transfer: impl FnMut(&mut Staging) -> Result<T>,
    ) -> Result<T> {
        if !buffer.needs_wiping()
            && bulk::threads_for(words) > 1
            && let Some(mut wide) = self.device.wide_staging.try_lock()
        {
            match wide.recover(|| self.device.wait_for_streams(u64::MAX)).and_then(|()| transfer(&mut wide)) {
                // The ring could not grow.
                Err(error) if error.is_full_device() => {}
                outcome => return outcome,
            }
        }
        let own = &mut self.state.borrow_mut().staging;
        own.recover(|| self.wait_for_both()).and_then(|()| transfer(own))
    }

    /// Queues an upload of words at any alignment. `accepts(offset, piece)` sees each piece first, and can call it off.
    pub fn upload_if(&self, bytes: &[u8], accepts: impl Fn(usize, &[u64]) -> bool + Sync) -> Result<Option<Buffer>> {
        let is_long = bytes.len() > 8 * MOST_SHORT_WORDS;
        let stream = if is_long { self.device.stream(self.stream.number | 1)? } else { self.stream };
        let buffer = self.device.allocate(stream, bytes.len() / 8)?;
        Ok(self.fill(&buffer, stream, bytes, accepts)?.then_some(buffer))
    }

    /// Queues an upload to a secret buffer. It goes on the kernels' stream, where the buffer's wiping will follow it.
    pub fn upload_secret(&self, words: &[u64]) -> Result<Buffer> {
        let buffer = self.allocate(words.len())?;
        buffer.set_secret(true);
        self.upload_into(&buffer, words).map(|()| buffer)
    }

    /// Queues an upload to the start of a buffer that this thread has just allocated.
    pub fn upload_into(&self, buffer: &Buffer, words: &[u64]) -> Result<()> {
        self.fill(buffer, self.stream, cast_slice(words), |_, _| true).map(drop)
    }

    /// As [`Self::upload_into`] for each. Short ones share a chunk, and several cores copy them there.
    pub fn upload_each(&self, mut uploads: &[(&Buffer, &[u64])]) -> Result<()> {
        while let Some(&(first, words)) = uploads.first() {
            let short = uploads.iter().take_while(|(_, words)| words.len() < bulk::LEAST_SPREAD_WORDS).count();
            let total = uploads[..short].iter().map(|(_, words)| words.len()).sum();
            let sent = if short > 1 {
                self.staged(first, total, |staging| self.share_chunk(staging, &uploads[..short]))?
            } else {
                0
            };
            if sent == 0 {
                self.upload_into(first, words)?;
            }
            uploads = &uploads[sent.max(1)..];
        }
        Ok(())
    }

    /// Queues as many of the leading `uploads` as one chunk has room for, and returns their number.
    fn share_chunk(&self, staging: &mut Staging, uploads: &[(&Buffer, &[u64])]) -> Result<usize> {
        let mut total = 0;
        let fits = |(_, words): &&(_, &[u64])| {
            let fits = total + words.len() <= staging.chunk_words;
            total += if fits { words.len() } else { 0 };
            fits
        };
        let uploads = &uploads[..uploads.iter().take_while(fits).count()];
        let Some(&(first, _)) = uploads.first() else { return Ok(0) };
        let number = staging.claim(&*self.device.driver)?;
        let chunk = &mut staging.chunks[number];
        chunk.note_passage(first, total);
        bulk::concatenate(chunk.memory.first(total), uploads.iter().map(|&(_, words)| words));
        let copies = uploads.iter().scan(chunk.memory.address, |from, &(buffer, words)| {
            assert!(words.len() <= buffer.words, "an upload lies within its buffer");
            Some(([buffer.address, std::mem::replace(from, *from + 8 * words.len() as u64)], words.len()))
        });
        staging.copy(&*self.device.driver, self.stream.handle, number, copies)?;
        uploads.iter().for_each(|(buffer, _)| buffer.mark_written());
        Ok(uploads.len())
    }

    /// Returns false if a piece was refused.
    fn fill(
        &self,
        buffer: &Buffer,
        stream: &Stream,
        bytes: &[u8],
        accepts: impl Fn(usize, &[u64]) -> bool + Sync,
    ) -> Result<bool> {
        assert!(bytes.len() <= 8 * buffer.words, "an upload lies within its buffer");
        self.staged(buffer, bytes.len() / 8, |staging| {
            let piece_words = staging.piece_words(bytes.len() / 8);
            for (start, piece) in (0..).step_by(piece_words).zip(bytes.chunks(8 * piece_words)) {
                let (number, len) = (staging.claim(&*self.device.driver)?, piece.len() / 8);
                let chunk = &mut staging.chunks[number];
                chunk.note_passage(buffer, len);
                if !bulk::copy_if(chunk.memory.first(len), piece, |offset, part| accepts(start + offset, part)) {
                    return Ok(false);
                }
                let addresses = [buffer.address + 8 * start as u64, chunk.memory.address];
                staging.copy(&*self.device.driver, stream.handle, number, [(addresses, len)])?;
            }
            buffer.mark_written();
            Ok(true)
        })
    }

    pub fn upload(&self, words: &[u64]) -> Result<Buffer> {
        Ok(self.upload_if(cast_slice(words), |_, _| true)?.expect("every piece is accepted"))
    }

    /// Fills `words` from the start of `buffer`.
    pub fn download(&self, buffer: &Buffer, words: &mut [u64]) -> Result<()> {
        self.receive(buffer, words, OnFailure::AnyWords)
    }

    fn receive(&self, buffer: &Buffer, words: &mut [u64], on_failure: OnFailure) -> Result<()> {
        let (address, len) = (self.address(buffer)?, words.len());
        self.staged(buffer, len, |staging| {
            let fits_ring = len.div_ceil(staging.piece_words(len)) <= staging.most_chunks;
            if fits_ring {
                return self.through_ring(staging, buffer, address, words, on_failure);
            }
            on_failure.guarding(words, |words| self.through_ring(staging, buffer, address, words, OnFailure::AnyWords))
        })
    }

    /// To keep the old words on failure, all pieces have to fit in the ring, and arrive before the first is copied out.
    fn through_ring(
        &self,
        staging: &mut Staging,
        buffer: &Buffer,
        address: u64,
        words: &mut [u64],
        on_failure: OnFailure,
    ) -> Result<()> {
        let (driver, piece_words) = (&*self.device.driver, staging.piece_words(words.len()));
        let mut in_flight = VecDeque::<(usize, &mut [u64])>::new();
        let land = |staging: &mut Staging, (chunk, piece): (usize, &mut [u64])| {
            if on_failure == OnFailure::AnyWords {
                driver.wait_for_event(staging.chunks[chunk].copied)?;
            }
            bulk::copy(piece, staging.chunks[chunk].memory.first(piece.len()));
            Ok(())
        };
        for (start, piece) in (0u64..).step_by(piece_words).zip(words.chunks_mut(piece_words)) {
            if in_flight.len() == staging.most_chunks {
                in_flight.pop_front().map_or(Ok(()), |oldest| land(staging, oldest))?;
            }
            let chunk = staging.claim(driver)?;
            staging.chunks[chunk].note_passage(buffer, piece.len());
            let addresses = [staging.chunks[chunk].memory.address, address + 8 * start];
            staging.copy(driver, self.stream.handle, chunk, [(addresses, piece.len())])?;
            in_flight.push_back((chunk, piece));
        }
        if let (Some(&(last, _)), OnFailure::OldWords) = (in_flight.back(), on_failure) {
            driver.wait_for_event(staging.chunks[last].copied)?;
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
    /// Uploads the words that `bytes` hold, unless `accepts(offset, piece)` refuses a piece.
    pub fn upload_if(
        &'static self,
        bytes: &[u8],
        accepts: impl Fn(usize, &[u64]) -> bool + Sync,
    ) -> Result<Option<DeviceArray>> {
        Ok(self.thread_streams()?.upload_if(bytes, accepts)?.map(|buffer| {
            STATS.count_upload(bytes.len());
            buffer.into()
        }))
    }
}

impl DeviceArray {
    pub fn download(&self, words: &mut [u64]) -> Result<()> {
        self.receive(words, OnFailure::AnyWords)
    }

    /// As [`Self::download`], but a failure leaves `words` as they were.
    pub fn download_over(&self, words: &mut [u64]) -> Result<()> {
        self.receive(words, OnFailure::OldWords)
    }

    fn receive(&self, words: &mut [u64], on_failure: OnFailure) -> Result<()> {
        assert_eq!(words.len(), self.len(), "a download takes the whole array");
        match self.device().thread_streams().and_then(|streams| streams.receive(self.buffer(), words, on_failure)) {
            // The driver's own staging memory is not wiped, so no secret goes that way.
            Err(error) if error.is_full_device() && !self.buffer().is_secret() => {
                on_failure.guarding(words, |words| self.buffer().download_directly(words))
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
