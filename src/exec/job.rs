//! A program with its data, from when a flush claims its results until they are stored and checked.
//!
//! The first thread that needs a job runs it, and any other waits for that one. So no value is computed twice. A job
//! waits only for jobs that were made before it.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::audit::audit;
use super::frame::Frame;
use super::route;
use super::run::{Root, Run};
use crate::compile::Program;
use crate::error::Result;
use crate::ir::Id;
use crate::runtime::{Setup, gate};
use crate::stats::Outcome;
use crate::store::budget::Charge;
use crate::store::{Audit, Content, Demand, Producer};
use crate::system::memory;

/// The jobs whose latest attempt has failed. The values that they have claimed keep them alive.
static FAILED: Mutex<Vec<Weak<Job>>> = Mutex::new(Vec::new());

pub struct Job(Mutex<State>);

/// What a flush hands over.
pub struct Parts {
    pub program: Arc<Program>,
    pub frame: Frame,
    pub setup: &'static Setup,
    /// The results that outlive the job. Each keeps the job alive until it is stored, and so is not kept alive by it.
    pub outputs: Vec<(Id, Weak<Content>)>,
    /// The inputs that other jobs may still be computing.
    pub awaited: Vec<Id>,
    /// The job before this one from the same tape. Concluding that with this one bounds what a thread has in flight.
    pub previous: Option<Arc<Job>>,
    pub peak_bytes: usize,
    /// The part of the host's budget that has been set aside for the job.
    pub pledge: Charge,
}

enum State {
    Unfinished(Box<Unfinished>),
    /// All results are stored, and the transparency checks that were put off are still to be made.
    Unaudited(Box<Run>),
    /// With the backend of the last step.
    Concluded(Outcome),
}

struct Unfinished {
    run: Run,
    outputs: Vec<(Id, Weak<Content>)>,
    awaited: Vec<Id>,
    previous: Option<Arc<Job>>,
    /// The slot of the thread that recorded the calls, whose later ones are expected to run where the job does.
    slot: usize,
    _pledge: Charge,
}

impl Job {
    /// `claim` makes the job the producer of its results. Another thread may find one of those at once, and then waits.
    pub fn new(slot: usize, claim: impl FnOnce(&Arc<Self>) -> Parts) -> Arc<Self> {
        let job = Arc::new(Self(Mutex::new(State::Concluded(Outcome::Cpu))));
        let mut state = job.0.lock();
        let Parts { program, frame, setup, outputs, awaited, previous, peak_bytes, pledge } = claim(&job);
        let run = Run::new(program, frame, setup, peak_bytes);
        *state = State::Unfinished(Box::new(Unfinished { run, outputs, awaited, previous, slot, _pledge: pledge }));
        drop(state);
        job
    }

    /// Returns once all results are stored, with where the last step ran. `root` is what the caller is waiting for.
    ///
    /// After a failure, an attempt with a root computes only what that needs. So a value is not lost with another.
    pub fn run(self: &Arc<Self>, root: Option<(&Arc<Content>, Demand)>) -> Result<Outcome> {
        let state = &mut *self.0.lock();
        let unfinished = match state {
            State::Unfinished(unfinished) => unfinished,
            State::Unaudited(run) => return Ok(run.outcome),
            State::Concluded(outcome) => return Ok(*outcome),
        };
        // A run allocates a good deal, and a handler that calls `exit` must not find `malloc` or the driver halfway.
        gate::defer_signals();
        let is_whole = unfinished.attempt(root).inspect_err(|_| self.note_failure())?;
        let outcome = unfinished.run.outcome;
        if is_whole
            && let State::Unfinished(mut unfinished) = std::mem::replace(state, State::Concluded(outcome))
            && !unfinished.run.frame.witnesses.get_mut().is_empty()
        {
            *state = State::Unaudited(Box::new(unfinished.run));
            // On the CPU there is nothing to wait for, so the values that the audit keeps alive can go at once.
            if outcome == Outcome::Cpu {
                self.audit(state)?;
            }
        }
        Ok(outcome)
    }

    /// Runs the job, and makes the checks that were put off.
    pub fn conclude(self: &Arc<Self>) -> Result<()> {
        self.run(None)?;
        self.audit(&mut self.0.lock())
    }

    /// False also while another thread is running the job.
    pub fn is_concluded(&self) -> bool {
        self.0.try_lock().is_some_and(|state| matches!(*state, State::Concluded(_)))
    }

    fn audit(self: &Arc<Self>, state: &mut State) -> Result<()> {
        if let State::Unaudited(run) = state {
            gate::defer_signals();
            memory::catching(|| audit(run)).inspect_err(|_| self.note_failure())?;
            *state = State::Concluded(run.outcome);
        }
        Ok(())
    }

    fn note_failure(self: &Arc<Self>) {
        let mut failed = FAILED.lock();
        failed.retain(|job| job.strong_count() > 0 && !std::ptr::eq(job.as_ptr(), &**self));
        failed.push(Arc::downgrade(self));
    }
}

impl Unfinished {
    /// Returns whether all steps have run now.
    fn attempt(&mut self, root: Option<(&Arc<Content>, Demand)>) -> Result<bool> {
        // A failure of that job is reported to whoever needs its values.
        let previous = self.previous.take().inspect(|previous| _ = previous.run(None));
        let is_root = |output: &Weak<Content>| root.is_some_and(|(root, _)| std::ptr::eq(output.as_ptr(), &**root));
        let id = self.outputs.iter().find(|(_, output)| is_root(output)).map(|&(id, _)| id);
        let (root, needed) = (id.zip(root.map(|(_, demand)| demand)), id.and_then(|id| self.run.ancestors(id)));
        for (id, output) in &self.outputs {
            if !self.run.is_stored(*id) {
                self.run.frame.values[*id] = output.upgrade().map(|output| output.hold());
            }
        }
        let outcome = memory::catching(|| self.run_steps(root, needed.as_deref()));
        for &(id, _) in &self.outputs {
            if !self.run.is_stored(id) {
                self.run.frame.values[id] = None;
            }
        }
        // Its audit waits for the device, which by now has this job's steps to go on with.
        previous.inspect(|previous| _ = previous.conclude());
        outcome.map(|()| needed.is_none())
    }

    fn run_steps(&mut self, root: Root, needed: Option<&[bool]>) -> Result<()> {
        let awaited = self.awaited.iter().filter(|&&id| needed.is_none_or(|needed| needed[id]));
        let demand = if matches!(root, Some((_, Demand::Read))) { Demand::Read } else { Demand::Use };
        let finished =
            awaited.filter_map(|&id| self.run.frame.values[id].as_ref()).try_for_each(|input| input.finish(demand));
        // Routing comes even after a failure, so that the next attempt can tell what its root needs.
        let device = self.run.route(root, self.slot);
        route::note(self.slot, device);
        finished.and_then(|()| self.run.attempt(device, root, needed))
    }
}

impl Producer for Job {
    fn finish(self: Arc<Self>, content: &Arc<Content>, demand: Demand) -> Result<()> {
        self.run(Some((content, demand))).map(drop)
    }
}

impl Audit for Job {
    fn settle(self: Arc<Self>) -> Result<()> {
        self.conclude()
    }
}

/// Tries again all jobs that have failed, and that something still depends on.
pub fn retry_failed() -> Result<()> {
    let failed = std::mem::take(&mut *FAILED.lock());
    failed.iter().filter_map(Weak::upgrade).map(|job| job.conclude()).fold(Ok(()), Result::and)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    use super::*;
    use crate::ir::Graph;
    use crate::store::budget;

    /// A claimed result can be found at once, as the transform of a factor that threads share.
    #[test]
    fn a_thread_that_needs_a_job_while_it_is_being_made_waits_for_it() {
        let is_made = &AtomicBool::new(false);
        std::thread::scope(|scope| {
            Job::new(0, |job| {
                let job = Arc::clone(job);
                scope.spawn(move || assert!(job.run(None).is_ok() && is_made.load(SeqCst)));
                std::thread::sleep(std::time::Duration::from_millis(50));
                is_made.store(true, SeqCst);
                let (program, setup) = (Arc::new(Program::new(Graph::default(), &[])), Setup::default().intern());
                let ((frame, outputs, awaited), pledge) = (Default::default(), budget::PLEDGED.nothing());
                Parts { program, frame, setup, outputs, awaited, previous: None, peak_bytes: 0, pledge }
            });
        });
    }
}
