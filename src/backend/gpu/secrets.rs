//! Wiping the memory that an operation has used for secrets.

use std::cell::RefCell;
use std::sync::Arc;

use super::device::{Buffer, ThreadStreams};
use crate::error::Result;

/// While secrets are handled, every buffer that has been allocated.
#[derive(Default)]
pub struct Secrets(RefCell<Option<Vec<Arc<Buffer>>>>);

impl Secrets {
    pub fn are_handled(&self) -> bool {
        self.0.borrow().is_some()
    }

    /// Keeps a new buffer out of the pool until it is wiped, if secrets are being handled.
    pub fn track(&self, buffer: &Arc<Buffer>) {
        if let Some(buffers) = &mut *self.0.borrow_mut() {
            buffers.push(Arc::clone(buffer));
        }
    }

    /// Runs `work`, and then zeroes its temporary buffers and the staging memory, even if it failed.
    pub fn wipe_after<T>(&self, streams: &ThreadStreams, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.0.replace(Some(Vec::new()));
        let outcome = work();
        // A buffer that has another owner is the result.
        let mut dropped = self.0.take().into_iter().flatten().filter(|buffer| Arc::strong_count(buffer) == 1);
        let wiped = dropped.try_for_each(|buffer| streams.zero(&buffer)).and(streams.wipe_staging());
        outcome.and_then(|value| wiped.map(|()| value))
    }
}
