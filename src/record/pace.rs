//! A program that reads each small result at once gains nothing from recording, and would pay for a flush every time.
//! So after two such reads in a row, its next small calls run at once. Then one is recorded again, to see if it still does.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::tape::Tape;
use crate::backend::Shape;
use crate::exec::route;
use crate::ir::Op;
use crate::math::chain::Chain;
use crate::system::tenancy::{OwnLine, SLOTS, slot_of_this_thread};

/// A call is small up to about as many nanoseconds as a flush takes twice over. A device never takes one so small.
const MOST_SMALL_COST: u64 = 10_000;
/// More calls than these gain from being fused.
const MOST_SHORT_CALLS: usize = 2;
const CALLS_AT_ONCE: u8 = 64;

struct Pace {
    short_reads: AtomicU8,
    calls_at_once: AtomicU8,
}

static PACES: [OwnLine<Pace>; SLOTS] =
    [const { OwnLine(Pace { short_reads: AtomicU8::new(0), calls_at_once: AtomicU8::new(0) }) }; _];

#[inline]
fn own() -> &'static Pace {
    &PACES[slot_of_this_thread()].0
}

fn is_small(op: Op, chain: &Chain, shape: Shape) -> bool {
    op.cpu_cost(chain, shape) < MOST_SMALL_COST
}

/// This thread is about to read a result that is pending on `tape`.
pub fn note_read(tape: &Tape) {
    let is_short = tape.calls <= MOST_SHORT_CALLS
        && tape.setup.is_some_and(|setup| route::named_device(setup).is_none())
        && tape.kinds.iter().all(|(_, kind)| is_small(kind.signature.op, &kind.context.chain, kind.signature.shape));
    let short_reads = if is_short { own().short_reads.load(Relaxed).saturating_add(1) } else { 0 };
    own().short_reads.store(short_reads, Relaxed);
    own().calls_at_once.store(if short_reads >= 2 { CALLS_AT_ONCE } else { 0 }, Relaxed);
}

/// Whether this thread's call should run at once. If so, it counts as one of those that do.
#[inline]
pub fn runs_at_once(op: Op, chain: &Chain, shape: Shape) -> bool {
    let left = own().calls_at_once.load(Relaxed);
    let runs = left > 0 && is_small(op, chain, shape);
    if runs {
        own().calls_at_once.store(left - 1, Relaxed);
    }
    runs
}

/// Whether this thread should copy so many words at once, since the copy is likely to be such a call's target.
#[inline]
pub fn copies_at_once(len: usize) -> bool {
    own().calls_at_once.load(Relaxed) > 0 && (len as u64) < MOST_SMALL_COST
}

pub fn reset(slot: usize) {
    [&PACES[slot].0.short_reads, &PACES[slot].0.calls_at_once].into_iter().for_each(|count| count.store(0, Relaxed));
}
