//! Whether SEAL would have thrown on the way to a value whose checks were only predicted, and who has to be told.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::error::Result;

/// A finding lives as long as some value that depends on it.
static FINDINGS: Mutex<Vec<Weak<Finding>>> = Mutex::new(Vec::new());

thread_local! {
    /// The thread has read a value that depends on a transparent result, and has yet to get SEAL's exception.
    static IS_OWED: Cell<bool> = const { Cell::new(false) };
}

/// The checks that were put off for the calls of one program.
pub trait Audit: Send + Sync {
    /// Replaces each of their open doubts with a verdict.
    fn settle(self: Arc<Self>) -> Result<()>;
}

#[derive(Clone, Default)]
pub enum Doubt {
    #[default]
    None,
    /// The value, or one that it was made from, has not been checked.
    Open(Arc<dyn Audit>),
    Transparent(Arc<Finding>),
}

/// One transparent result. It is reported once, as SEAL would throw once.
pub struct Finding {
    is_reported: AtomicBool,
}

impl Doubt {
    pub fn new_finding() -> Self {
        let (finding, mut all) = (Arc::new(Finding { is_reported: false.into() }), FINDINGS.lock());
        all.retain(|finding| finding.strong_count() > 0);
        all.push(Arc::downgrade(&finding));
        Self::Transparent(finding)
    }

    /// Whether a value that is made from this one has to be in doubt too.
    pub fn is_inherited(&self) -> bool {
        match self {
            Self::None => false,
            Self::Open(_) => true,
            Self::Transparent(finding) => !finding.is_reported.load(Relaxed),
        }
    }

    pub(super) fn report(&self) {
        if let Self::Transparent(finding) = self {
            finding.report();
        }
    }
}

impl Finding {
    fn report(&self) {
        if !self.is_reported.swap(true, Relaxed) {
            IS_OWED.set(true);
        }
    }
}

/// Makes this thread owe the exception if any live value depends on a finding that has not been reported.
pub fn report_any_finding() {
    FINDINGS.lock().drain(..).filter_map(|finding| finding.upgrade()).for_each(|finding| finding.report());
}

/// Whether the caller has to throw SEAL's exception for a transparent result.
pub fn take_owed_exception() -> bool {
    IS_OWED.take()
}
