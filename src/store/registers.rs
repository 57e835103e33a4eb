//! What a mirror asks of the threads' tapes, while its array has the result of a call that is still on one.

use std::num::NonZeroU32;
use std::sync::{Arc, OnceLock};

use super::bounds::Bounds;
use super::content::{Content, Demand, Value};

/// Stands for one array on one tape, and leads to the node that is the array's value now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub NonZeroU32);

/// What is known of a call's result without taking the call off its tape.
pub struct Pending {
    pub bounds: Arc<Bounds>,
    pub is_opaque: bool,
}

/// The recording layer, which is above this one. The caller may hold a mirror's lock, and no other.
pub trait Tapes: Sync {
    /// `None` if the register's value has left the tape.
    fn peek(&self, register: Register) -> Option<Pending>;

    /// Whether the register's value is known not to be zero. `None` as for [`Self::peek`].
    fn is_surely_nonzero(&self, register: Register) -> Option<bool>;

    /// Gives the register up for its value, which has been offered the array's home. If the value is pending, the caller
    /// goes on to finish it with the same `demand`, unless that is `None`.
    fn resolve(&self, register: Register, demand: Option<Demand>) -> Value;

    /// Gives the register and its value up.
    fn release(&self, register: Register);

    /// A `content` of `len` words is about to lose its host memory. If this thread's calls read it, this uploads it or
    /// runs them, where that is quicker than copying it for them.
    fn spare_copy(&self, content: &Arc<Content>, len: usize);

    /// Runs recorded calls until `is_enough`, so that they let go of their operands.
    fn run_until(&self, is_enough: &dyn Fn() -> bool);
}

static TAPES: OnceLock<&'static dyn Tapes> = OnceLock::new();

/// Comes before the first call is recorded.
pub fn set_tapes(tapes: &'static dyn Tapes) {
    TAPES.get_or_init(|| tapes);
}

pub(super) fn tapes() -> Option<&'static dyn Tapes> {
    TAPES.get().copied()
}
