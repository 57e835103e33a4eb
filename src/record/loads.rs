//! Whether a load is bound for a device: it is if the thread's load before it has become an operand there.

use std::cell::Cell;

use crate::backend::gpu::{self, Device};
use crate::context::Context;
use crate::exec::route;
use crate::runtime::Setup;
use crate::system::memory;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Load {
    len: usize,
    was_used: bool,
}

thread_local!(static LATEST: Cell<Load> = Cell::default());

/// A call that is recorded for a device has an operand of `len` words that no call has had before.
pub(super) fn note_new_operand(len: usize) {
    if LATEST.get().len == len {
        LATEST.set(Load { len, was_used: true });
    }
}

/// Notes a load of `len` words over so many `limbs`, and returns the device that they should go straight to.
pub fn device_for_load((context, setup): (&Context, &Setup), len: usize, limbs: usize) -> Option<&'static Device> {
    let follows_used = LATEST.replace(Load { len, was_used: false }) == Load { len, was_used: true };
    let may_go_up = route::has_one_device(setup) && gpu::supports(&context.chain, limbs) && !memory::was_tight();
    route::expected_device(setup).filter(|_| follows_used && may_go_up && !setup.policy.verifies)
}
