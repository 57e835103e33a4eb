//! One run of a program: picks a backend, and computes the steps wave by wave. After a failure it goes on where it was.

use std::collections::VecDeque;
use std::sync::Arc;

use super::cost::{Estimate, share_of_move, time_on_device};
use super::evidence::Evidence;
use super::frame::Frame;
use super::placement::{LONG_WORK, outcome_on, surviving};
use super::{compaction, cpu, device, route, spread};
use crate::backend::gpu::{self, Device};
use crate::backend::packed::cut_len;
use crate::compile::{Bond, Program, Schedule, Step, SwitchKind, Target, batches_for_device, bind_weights, followers};
use crate::error::{Error, Result};
use crate::ir::{Flags, Id, Leading};
use crate::runtime::Setup;
use crate::stats::{Outcome, STATS, Shortcut};
use crate::store::{Demand, Value, budget};
use crate::system::memory;
use crate::system::rounding::ToNearest;

/// The node that a thread is waiting for, and why.
pub type Root = Option<(Id, Demand)>;

pub struct Run {
    pub program: Arc<Program>,
    pub frame: Frame,
    pub setup: &'static Setup,
    pub evidence: Evidence,
    /// The memory that the steps' results may take at once.
    peak_bytes: usize,
    /// It is fixed by the first attempt, since it numbers the temporaries.
    schedule: Option<Arc<Schedule>>,
    is_stored: Vec<bool>,
    waves_done: usize,
    /// Where the latest step ran.
    pub outcome: Outcome,
}

impl Run {
    pub fn new(program: Arc<Program>, frame: Frame, setup: &'static Setup, peak_bytes: usize) -> Self {
        let (schedule, is_stored, outcome) = (None, Vec::new(), Outcome::Cpu);
        Self {
            program,
            frame,
            setup,
            evidence: Evidence::default(),
            peak_bytes,
            schedule,
            is_stored,
            waves_done: 0,
            outcome,
        }
    }

    pub fn is_stored(&self, id: Id) -> bool {
        self.is_stored.get(id) == Some(&true)
    }

    /// For each value, whether it is on the way to `root`. `None` before the first attempt.
    pub fn ancestors(&self, root: Id) -> Option<Vec<bool>> {
        self.schedule.as_ref().map(|schedule| schedule.ancestors(root))
    }

    /// The device for the next attempt, or `None` for the CPU. `slot` is that of the thread whose calls these are.
    pub fn route(&mut self, root: Root, slot: usize) -> Option<&'static Device> {
        // A device's driver needs host memory too, and cannot draw on the reserve.
        let device = if memory::is_rescuing() { None } else { route::choose(self.setup, slot, || self.estimate(root)) };
        if self.schedule.is_none() {
            self.start(device);
        }
        device
    }

    fn start(&mut self, device: Option<&'static Device>) {
        let (program, frame, policy) = (&self.program, &self.frame, self.setup.policy);
        STATS.count_flush();
        program.shortcuts.iter().for_each(|&(shortcut, times)| STATS.count_shortcut(shortcut, times));
        let most_terms = |kind: &SwitchKind, count| {
            let (context, limbs) = (&frame.contexts[kind.context], kind.shape.limbs);
            match device.filter(|_| gpu::supports(&context.chain, limbs)) {
                Some(device) if matches!(kind.bond, Bond::Source(_)) => {
                    context.tables(device, policy).products_to_fuse(limbs, count)
                }
                Some(device) => {
                    context.tables(device, policy).terms_to_sum(limbs, kind.rescales, kind.has_one_key(), count)
                }
                None if kind.has_one_key() => context.cpu(policy).terms_to_sum(limbs, kind.rescales, count),
                None => 0,
            }
        };
        let target = Target { device: device.map(|device| (device.id(), device.room())), policy };
        let schedule = program.schedule(target, &frame.chains(), most_terms);
        let weights = bind_weights(&program.weights, &frame.chains(), |id| frame.data(id).residues());
        self.frame.weights = weights;
        self.frame.values.resize_with(schedule.values, || None);
        (self.is_stored, self.schedule) = (vec![false; schedule.values], Some(schedule));
    }

    /// Computes what is left, or only the values that are `needed`. The inputs have been finished.
    pub fn attempt(&mut self, mut device: Option<&'static Device>, root: Root, needed: Option<&[bool]>) -> Result<()> {
        let (_rounding, schedule) = (ToNearest::new(), self.schedule.clone().expect("a run is routed first"));
        let is_audited = !self.frame.witnesses.get_mut().is_empty();
        for wave in &schedule.waves[self.waves_done..] {
            let is_due = |step: &&Step| !self.is_stored[step.result] && needed.is_none_or(|all| all[step.result]);
            let steps = Vec::from_iter(wave.steps.iter().filter(is_due));
            for step in &steps {
                let bounds = self.frame.contexts[step.context].bounds(step.result_moduli());
                self.frame.values[step.result].get_or_insert_with(|| Value::temporary(bounds));
            }
            match device.filter(|_| self.setup.devices().len() > 1) {
                Some(station) => self.run_spread(&steps, station, root)?,
                None => self.run_wave(steps, &mut device, root)?,
            }
            if needed.is_none() {
                self.waves_done += 1;
                if is_audited {
                    self.evidence.retire(&mut self.frame, &self.program.graph, &wave.last_uses);
                } else {
                    wave.last_uses.iter().for_each(|&id| self.frame.values[id] = None);
                }
            }
        }
        self.evidence.ask();
        Ok(())
    }

    fn run_spread(&mut self, steps: &[&Step], station: &'static Device, root: Root) -> Result<()> {
        let values = self.is_stored.len();
        let rounds = spread::place(steps, (&self.program.graph, &mut self.frame), self.setup.devices(), station);
        self.is_stored.resize(self.frame.values.len(), false);
        let outcome = rounds.iter().flatten().try_for_each(|(device, steps)| {
            let mut route = Some(*device).filter(|device| device.is_usable() || !route::may_use_device(self.setup));
            self.run_wave(steps.iter().map(|step| &**step).collect(), &mut route, root)
        });
        self.frame.values.truncate(values);
        self.is_stored.truncate(values);
        outcome
    }

    fn run_wave(&mut self, steps: Vec<&Step>, device: &mut Option<&'static Device>, root: Root) -> Result<()> {
        let mut for_cpu = Vec::new();
        match *device {
            None => for_cpu = steps,
            Some(chosen) => {
                let mut batches = VecDeque::from(batches_for_device(steps, &self.frame.chains(), chosen.room()));
                while let Some(batch) = batches.pop_front() {
                    let followers = followers(&batch, &batches);
                    if device.is_none() || !self.run_on_device(&batch, followers, device, root)? {
                        // The attempt may have shown that the card has less room than was thought.
                        let smaller = batches_for_device(batch.iter().copied(), &self.frame.chains(), chosen.room());
                        if smaller.len() > 1 { batches.extend(smaller) } else { for_cpu.extend(batch) }
                    }
                }
            }
        }
        let _computing = (!for_cpu.is_empty() && self.program.longest_step >= LONG_WORK).then(route::Computing::new);
        for batch in cpu::batches_for_cpu(for_cpu) {
            let run = || cpu::run(&batch, &self.frame, self.setup.policy);
            count_batch(&batch);
            let fits_kernels = gpu::supports(&self.frame.contexts[batch[0].context].chain, batch[0].source.shape.limbs);
            for (step, words) in batch.iter().zip(if fits_kernels { route::on_cpu(self.setup, run) } else { run() }?) {
                self.frame.content(step.result).store_on_host(words);
                self.note_stored(step, None);
            }
        }
        Ok(())
    }

    /// Returns false if the CPU has to run the batch. If the device has failed, this also clears `route`.
    fn run_on_device(
        &mut self,
        batch: &[&Step],
        followers: usize,
        route: &mut Option<&'static Device>,
        root: Root,
    ) -> Result<bool> {
        let Some(device) = *route else { return Ok(false) };
        let wants_report = matches!((root, batch), (Some((id, Demand::Check)), [step]) if step.result == id);
        let policy = self.setup.policy;
        let results =
            match device::run(batch, (&self.frame, &self.program.keys), (device, policy), followers, wants_report) {
                // A read may have no way to throw, so it tries the CPU even where the settings name the device.
                Err(error @ Error::Device(_)) => {
                    *route = None;
                    let survived = surviving(self.setup, device, Err(error));
                    if matches!(root, Some((_, Demand::Read))) { None } else { survived? }
                }
                results => results?,
            };
        let Some(device::Results { arrays, report, unstored }) = results else { return Ok(false) };
        if !self.frame.witnesses.get_mut().is_empty() {
            unstored.into_iter().for_each(|(id, leading_words)| self.evidence.add(id, leading_words, 1));
        }
        count_batch(batch);
        let cost = batch.iter().map(|step| step.cpu_cost(&self.frame.contexts[step.context].chain)).sum();
        device.load().add(batch.len(), time_on_device(Some(device), cost, 1));
        let mut parts = Vec::new();
        for (step, array) in batch.iter().zip(arrays) {
            let content = self.frame.content(step.result);
            if let Some(block) = array.block() {
                let part = compaction::Part { result: Arc::downgrade(content), shape: step.result_shape(), block };
                parts.push(part);
            }
            report.iter().for_each(|words| content.learn(|known| known.with_words(Leading::of(words.iter().copied()))));
            content.store_on_device(array);
            self.note_stored(step, Some(device));
        }
        if !parts.is_empty() {
            compaction::note(compaction::Batch::new(device, &self.frame.contexts[batch[0].context], parts), policy);
        }
        Ok(true)
    }

    fn note_stored(&mut self, step: &Step, device: Option<&Device>) {
        let (graph, outcome) = (&self.program.graph, outcome_on(device));
        (self.is_stored[step.result], self.outcome) = (true, outcome);
        // A value in doubt has a verdict of its own to wait for.
        if step.op.is_some_and(|op| op.is_forward_transform())
            && let Some(source) = step.source.as_array().filter(|&id| graph.is_input(id))
            && !graph.has(step.result, Flags::AWAITS_CHECK)
        {
            let shape = step.result_shape();
            let size = (shape.polys, shape.words(self.frame.contexts[step.context].chain.degree()));
            let is_kept = self.frame.content(source).offer_transform(self.frame.content(step.result), size, device);
            STATS.count_shortcut(Shortcut::KeptTransform, is_kept.into());
        }
        if graph
            .signatures
            .iter()
            .filter_map(|(signature, _)| signature.counted)
            .any(|(_, expected)| expected != outcome)
        {
            let calls = step.absorbed.iter().chain([&step.result]).filter_map(|&id| graph.signature(id)?.0.counted);
            calls.for_each(|(operation, expected)| STATS.recount_call(operation, expected, outcome));
        }
    }

    /// A key is sure to be used again, so its upload is free.
    fn estimate(&self, root: Root) -> Estimate {
        let Program { cost, longest_step, batches, ref keys, ref data, ref graph, .. } = *self.program;
        let needs_device_memory = self.peak_bytes > 2 * budget::allowance();
        let mut estimate = Estimate { cost, longest_step, batches, needs_device_memory, ..Estimate::default() };
        if let Some((id, Demand::Read)) = root
            && let Some(call) = graph.call(id)
        {
            let degree = self.frame.contexts[call.context].chain.degree();
            estimate.moved_for_device = call.op.result_shape(call.shape).words(degree);
        }
        if self.setup.devices().is_empty() {
            estimate.unpacked_for_cpu = self.words_of_cuts();
        }
        let (mut uploads, mut uploaded) = (0, Vec::new());
        let inputs = keys.iter().map(|&id| (id, true)).chain(data.iter().map(|&id| (id, false)));
        for (value, is_key) in inputs.filter_map(|(id, is_key)| Some((self.frame.values[id].as_ref()?, is_key))) {
            let traffic = value.traffic();
            estimate.moved_for_cpu += traffic.words_to_download;
            if traffic.words_to_upload > 0 && !is_key {
                uploads += share_of_move(traffic.words_to_upload, traffic.missed_uploads);
                uploaded.push(value);
            }
        }
        let with_uploads = Estimate { moved_for_device: estimate.moved_for_device + uploads, ..estimate };
        if estimate.favours_device(self.setup) && !with_uploads.favours_device(self.setup) {
            uploaded.into_iter().for_each(|value| value.note_missed_upload());
        }
        with_uploads
    }

    /// Takes each compact entry to be cut for the highest of the program's key switches.
    fn words_of_cuts(&self) -> usize {
        let switches = self.program.graph.signatures.iter().filter(|(signature, _)| signature.op.switches_keys());
        let len = switches
            .map(|(signature, context)| cut_len(self.frame.contexts[*context].chain.degree(), signature.shape.limbs));
        let entries = self.program.keys.iter().filter_map(|&id| self.frame.values[id].as_ref()?.compact());
        entries.count() * len.max().unwrap_or(0)
    }
}

fn count_batch(steps: &[&Step]) {
    STATS.count_shortcut(Shortcut::BatchedStep, if steps.len() > 1 { steps.len() } else { 0 });
}
