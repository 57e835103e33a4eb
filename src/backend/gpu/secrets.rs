//! Which of a session's arrays are secret. A secret buffer wipes itself when it is dropped, wherever that happens.

use std::cell::Cell;

use super::device::ThreadStreams;
use crate::error::Result;

/// Whether the arrays that are made now are secret.
#[derive(Default)]
pub struct Secrets(Cell<bool>);

impl Secrets {
    pub fn are_handled(&self) -> bool {
        self.0.get()
    }

    /// Runs `work` with secret arrays. The outermost call then wipes the staging memory, even if `work` failed.
    pub fn handle<T>(&self, streams: &ThreadStreams, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.0.replace(true) {
            return work();
        }
        let outcome = work();
        self.0.set(false);
        let wiped = streams.wipe_leftovers();
        outcome.and_then(|value| wiped.map(|()| value))
    }
}
