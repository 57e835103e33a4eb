//! The ring of page-locked chunks through which a thread's uploads and downloads pass.

use super::Buffer;
use crate::backend::gpu::driver::{Driver, Event, PageLocked, StreamHandle};
use crate::error::Result;

/// 512 KiB: small enough to stay in the host's cache between its range check and its copy.
pub const CHUNK_WORDS: usize = 1 << 16;
pub const CHUNKS: usize = 4;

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
        if buffer.is_secret() {
            self.secret_words = self.secret_words.max(words);
        }
    }
}

#[derive(Default)]
pub struct Staging {
    pub chunks: Vec<Chunk>,
    next: usize,
    /// For the next chunk. Events are never destroyed, so one that was made for a chunk that could not be is kept.
    spare_event: Option<Event>,
    /// A copy was queued but its event was not, so the events cannot be trusted.
    is_disordered: bool,
}

impl Staging {
    /// The number of a chunk that no command is using.
    pub fn claim(&mut self, driver: &dyn Driver) -> Result<usize> {
        let number = self.next;
        if number == self.chunks.len() {
            let copied = self.spare_event.take().map_or_else(|| driver.create_event(), Ok)?;
            let memory = driver.allocate_page_locked(CHUNK_WORDS).inspect_err(|_| self.spare_event = Some(copied))?;
            self.chunks.push(Chunk { memory, copied, secret_words: 0 });
        }
        driver.wait_for_event(self.chunks[number].copied)?;
        self.next = (number + 1) % CHUNKS;
        Ok(number)
    }

    pub fn copy(
        &mut self,
        driver: &dyn Driver,
        stream: StreamHandle,
        chunk: usize,
        [to, from]: [u64; 2],
        words: usize,
    ) -> Result<()> {
        self.is_disordered = true;
        driver.copy(stream, to, from, 8 * words)?;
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
