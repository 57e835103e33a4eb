//! A ring of page-locked chunks through which uploads and downloads pass.

use super::Buffer;
use crate::backend::gpu::driver::{Driver, Event, PageLocked, StreamHandle};
use crate::error::Result;

pub struct Chunk {
    pub memory: PageLocked,
    /// The end of the last copy that used it.
    pub copied: Event,
    /// So many of its leading words may be secret.
    pub secret_words: usize,
}

impl Chunk {
    /// Comes before `words` words of `buffer` pass through it.
    pub fn note_passage(&mut self, buffer: &Buffer, words: usize) {
        if buffer.needs_wiping() {
            self.secret_words = self.secret_words.max(words);
        }
    }
}

pub struct Staging {
    /// They are allocated as the ring first comes round to them.
    pub chunks: Vec<Chunk>,
    pub chunk_words: usize,
    pub most_chunks: usize,
    next: usize,
    /// For the next chunk. Events are never destroyed, so one that was made for a chunk that could not be is kept.
    spare_event: Option<Event>,
    /// A copy was queued but its event was not, so the events cannot be trusted.
    is_disordered: bool,
}

impl Staging {
    /// Each thread's own ring, of 2 MiB.
    pub fn narrow() -> Self {
        Self::new(1 << 16, 4)
    }

    /// A device's one ring for long transfers, of 32 MiB. A chunk is large enough for several cores to share.
    pub fn wide() -> Self {
        Self::new(1 << 19, 8)
    }

    fn new(chunk_words: usize, most_chunks: usize) -> Self {
        Self { chunks: Vec::new(), chunk_words, most_chunks, next: 0, spare_event: None, is_disordered: false }
    }

    /// The words in each piece of a transfer. The host copies one while the next is on the bus, so there are several.
    pub fn piece_words(&self, words: usize) -> usize {
        (words / 4).next_multiple_of(self.chunk_words / 4).clamp(self.chunk_words.min(1 << 17), self.chunk_words)
    }

    /// The number of a chunk that no command is using.
    pub fn claim(&mut self, driver: &dyn Driver) -> Result<usize> {
        let number = self.next;
        if number == self.chunks.len() {
            let copied = self.spare_event.take().map_or_else(|| driver.create_event(), Ok)?;
            let memory =
                driver.allocate_page_locked(self.chunk_words).inspect_err(|_| self.spare_event = Some(copied))?;
            self.chunks.push(Chunk { memory, copied, secret_words: 0 });
        }
        driver.wait_for_event(self.chunks[number].copied)?;
        self.next = (number + 1) % self.most_chunks;
        Ok(number)
    }

    /// Queues copies through a chunk. Each has its target and its source, and its words.
    pub fn copy(
        &mut self,
        driver: &dyn Driver,
        stream: StreamHandle,
        chunk: usize,
        copies: impl IntoIterator<Item = ([u64; 2], usize)>,
    ) -> Result<()> {
        self.is_disordered = true;
        copies.into_iter().try_for_each(|([to, from], words)| driver.copy(stream, to, from, 8 * words))?;
        driver.record(self.chunks[chunk].copied, stream)?;
        self.is_disordered = false;
        Ok(())
    }

    /// After a copy that failed halfway, waits for the streams themselves, since the chunks' events say nothing.
    pub fn recover(&mut self, wait_for_streams: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.is_disordered {
            wait_for_streams()?;
            self.is_disordered = false;
        }
        Ok(())
    }
}
