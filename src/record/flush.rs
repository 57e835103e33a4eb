//! When calls leave their tape, and who runs them.

use std::sync::Arc;

use super::pace;
use super::registers::{Entry, Open, locate};
use super::tape::{self, Kind, Tape};
use super::writer::Writer;
use crate::backend::cpu::Workers;
use crate::backend::gpu::Device;
use crate::error::Result;
use crate::exec::{self, Job, executor, route};
use crate::ir::{Data, Op};
use crate::runtime::Setup;
use crate::settings::{BackendChoice, Policy};
use crate::stats::{STATS, Shortcut};
use crate::store::{self, Content, Demand, Pending, Register, Tapes, Value, budget};
use crate::system::memory;
use crate::system::tenancy::{SLOTS, slot_of_this_thread};

/// A device idles while the host records. The CPU gains more from long programs, whose sums share operands.
const ENOUGH_CALLS_FOR_DEVICE: usize = 1024;
const ENOUGH_CALLS_FOR_CPU: usize = 2048;
/// A device has memory for the many terms of a sum of key switches.
const MOST_DEVICE_BYTES: usize = 512 << 20;
/// Copying fewer words takes less time than a flush does.
const LEAST_WORDS_NOT_COPIED: usize = 1 << 14;
/// Fewer words are better uploaded together with others.
const LEAST_UPLOADED_WORDS: usize = 1 << 13;

/// Flushes this thread's tape if it has no room for another call, which is expected to run on `device`.
#[inline]
pub fn make_room(tape: &mut Writer, setup: &Setup, device: Option<&'static Device>) -> Result<()> {
    let is_full = match device {
        Some(_) => is_due(tape, ENOUGH_CALLS_FOR_DEVICE) || strains_device(tape, &setup.policy),
        None if strains_budget(tape) => return relieve_budget(tape, &setup.policy),
        None => is_due(tape, ENOUGH_CALLS_FOR_CPU),
    };
    if is_full { flush_in_background(tape, setup, device) } else { Ok(()) }
}

/// A tape with `enough` calls is flushed when the program turns to a further array, as it does for the next row of a
/// table, or else at twice as many. Its graphs then repeat, and are compiled once.
#[inline]
fn is_due(tape: &mut Tape, enough: usize) -> bool {
    let registers = tape.registers.open().len();
    tape.calls >= enough && (registers > *tape.registers_when_due.get_or_insert(registers) || tape.calls >= 2 * enough)
}

#[inline]
fn strains_device(tape: &Tape, policy: &Policy) -> bool {
    // Under a cap, all that a program's operands drive out has to come back later.
    let (most_bytes, weight) =
        policy.device_memory.map_or((MOST_DEVICE_BYTES, 1), |cap| (MOST_DEVICE_BYTES.min(cap / 8), 4));
    // Work on new operands may turn out to be the CPU's, and then has to fit the host's budget.
    let may_stay_on_host = policy.backend == BackendChoice::Auto && tape.upload_bytes > budget::BASE_BYTES;
    tape.peak_bytes() + weight * tape.upload_bytes > most_bytes
        || (may_stay_on_host && tape.upload_bytes > budget::allowance())
}

/// A tape with a small part of the budget goes on, so that all of them together exceed it by at most a half.
fn strains_budget(tape: &Tape) -> bool {
    let is_large = tape.pledge.bytes() >= budget::BASE_BYTES / (2 * SLOTS);
    budget::exceeds(if is_large { budget::PLEDGED.bytes() } else { 0 })
}

#[cold]
fn relieve_budget(tape: &mut Writer, policy: &Policy) -> Result<()> {
    tape.unlocked(store::send_home);
    if !strains_budget(tape) {
        return Ok(());
    }
    // The more chains of calls a flush has, the more cores it keeps busy.
    let estimate = tape.peak_bytes();
    if tape.result_bytes > estimate / 2 && Workers::new(policy.threads).threads() > 1 {
        tape.measure();
        if tape.peak_bytes() <= estimate - estimate / 8 && !strains_budget(tape) {
            return Ok(());
        }
    }
    tape.extract_all();
    let job = tape.latest_job.clone();
    tape.unlocked(|| job.map_or(Ok(()), |job| job.conclude()).map(|()| store::send_home()))
}

/// A thread has one job in flight at most, so it first waits for the one before, or runs that if no executor has.
#[cold]
fn flush_in_background(tape: &mut Writer, setup: &Setup, device: Option<&Device>) -> Result<()> {
    let (previous, job) = (tape.latest_job.clone(), tape.extract_all());
    tape.unlocked(|| {
        let outcome = previous.map_or(Ok(()), |previous| previous.run(None).map(drop));
        job.filter(|job| !executor::submit(job, device, setup.policy)).map_or(Ok(()), |job| job.run(None).map(drop))?;
        outcome
    })
}

/// The job that ends all of a tape's work.
fn last_job(slot: usize) -> Option<Arc<Job>> {
    let mut tape = tape::lock(slot);
    tape.extract_all();
    tape.latest_job.clone()
}

/// Runs or queues what this thread has recorded.
pub fn flush_own() -> Result<()> {
    last_job(slot_of_this_thread()).map_or(Ok(()), |job| job.run(None).map(drop))
}

/// Computes the live values of all threads, and makes the checks that were put off.
pub fn finish_all() -> Result<()> {
    let conclude = |slot| {
        pace::reset(slot);
        last_job(slot).inspect(|job| _ = job.conclude());
        // A job that has failed has no need to outlive its values.
        tape::lock(slot).latest_job.take_if(|job| Arc::strong_count(job) == 1)
    };
    (0..SLOTS).map(conclude).for_each(drop);
    exec::retry_failed()
}

/// The tapes as the store sees them.
pub struct AllTapes;

impl Tapes for AllTapes {
    fn peek(&self, register: Register) -> Option<Pending> {
        let (slot, index) = locate(register);
        let tape = tape::lock(slot);
        let node = tape.registers.node(index)?;
        Some(Pending { bounds: Arc::clone(tape.kind(node)?.result_bounds()), is_opaque: tape[node].witness.is_opaque })
    }

    fn is_surely_nonzero(&self, register: Register) -> Option<bool> {
        let (slot, index) = locate(register);
        let tape = tape::lock(slot);
        let node = tape.registers.node(index)?;
        let Kind { signature, context, .. } = tape.kind(node)?;
        Some(match tape.extra(node).map(|extra| &extra.data) {
            Some(Data::Message(message)) => message.is_surely_nonzero(context.chain.moduli(signature.shape.limbs)),
            _ => tape[node].witness.words.is_first_nonzero(),
        })
    }

    /// A read takes all of the tape's values along, so that they can be batched. So does another thread's use, which is
    /// likely to be the first of many.
    fn resolve(&self, register: Register, demand: Option<Demand>) -> Value {
        let (slot, index) = locate(register);
        let (mut tape, mut job) = (tape::lock(slot), None);
        if let Some(node) = tape.registers.node(index).filter(|&node| tape.op(node).is_some_and(|op| op != Op::Fill)) {
            let takes_all = (demand == Some(Demand::Read) || slot != slot_of_this_thread()) && !memory::is_rescuing();
            if demand == Some(Demand::Read) {
                pace::note_read(&tape);
            }
            job = if takes_all { tape.extract_all() } else { tape.extract(&[node], None) };
        }
        if tape.registers.node(index).is_some() {
            tape.close(index);
        }
        let Entry::Closed(value) = tape.registers.remove(index) else { unreachable!("the register is closed") };
        let setup = tape.setup;
        drop(tape);
        if let (Some(job), Some(setup), None) = (job, setup, demand)
            && !executor::submit(&job, route::expected_device(setup), setup.policy)
        {
            // A failure is reported to whoever needs the job's values.
            let _ = job.run(None);
        }
        value
    }

    fn release(&self, register: Register) {
        let (slot, index) = locate(register);
        let mut tape = tape::lock(slot);
        if let Entry::Open { open: Open { node, .. }, .. } = tape.registers.remove(index) {
            tape.release(node);
            tape.trim_pledge();
        }
    }

    /// An upload is one pass over the words, as a copy is, and the device is going to need them anyway. The CPU would
    /// have to make its pass later, and by then they would have left its cache. That does not hold for a plaintext,
    /// which is shorter than the sum that a flush would have to store.
    fn spare_copy(&self, content: &Arc<Content>, len: usize) {
        let mut tape = tape::lock(slot_of_this_thread());
        let Some(setup) = tape.setup.filter(|_| len >= LEAST_UPLOADED_WORDS && tape.find(content.id()).is_some())
        else {
            return;
        };
        let is_cheap = |(_, kind): (_, &Kind)| kind.signature.op.is_pointwise() && kind.result_len <= len;
        match route::expected_device(setup) {
            Some(device) if route::has_one_device(setup) => {
                drop(tape);
                STATS.count_shortcut(Shortcut::EarlyUpload, content.try_to_upload(device).into());
            }
            None if len >= LEAST_WORDS_NOT_COPIED && tape.kinds.iter().all(is_cheap) => {
                let job = tape.extract_all();
                drop(tape);
                job.inspect(|job| _ = job.conclude());
            }
            _ => {}
        }
    }

    fn run_until(&self, is_enough: &dyn Fn() -> bool) {
        let own = slot_of_this_thread();
        for slot in (own..SLOTS).chain(0..own).take_while(|_| !is_enough()) {
            last_job(slot).inspect(|job| _ = job.conclude());
            store::send_home();
        }
    }
}
