//! What compiling a graph gives: its steps in waves, and what routing has to know of them.

use std::sync::Arc;

use parking_lot::Mutex;

use super::device_batches::batches_for_device;
use super::rewrite::rewrite;
use super::schedule::Schedule;
use super::step::{Step, Weight};
use super::switch_sums::{Kind, merge_divisions, sum_switches};
use crate::backend::gpu;
use crate::ir::{Flags, Graph, Id};
use crate::math::chain::{Chain, Form};
use crate::settings::Policy;
use crate::stats::Shortcut;

pub struct Program {
    pub graph: Graph,
    pub weights: Vec<Weight>,
    pub shortcuts: Vec<(Shortcut, usize)>,
    /// The calls that have a step of their own, from the last to the first.
    pub stored: Vec<Id>,
    /// The stored values that some step reads: the entries of keys, and the others.
    pub keys: Vec<Id>,
    pub data: Vec<Id>,
    /// One CPU thread's time for the steps that a device could take, and for the longest of them.
    pub cost: u64,
    pub longest_step: u64,
    /// The batches that a device would run.
    pub batches: usize,
    schedule: Arc<Schedule>,
    /// `None` unless key switches can become part of later steps. It has the schedule for the latest target.
    with_shared_switches: Option<Mutex<Option<Targeted>>>,
}

type Targeted = (Target, Arc<Schedule>);

/// All that the choice of shared key switches depends on, beside the graph.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Target {
    /// A device's id and its room in bytes, or `None` for the CPU.
    pub device: Option<(usize, usize)>,
    pub policy: Policy,
}

impl Program {
    /// `chains` are those of the graph's contexts.
    pub fn new(graph: Graph, chains: &[&Chain]) -> Self {
        let nodes = graph.unpack();
        let rewritten = rewrite(&nodes);
        let stored = rewritten.steps.iter().rev().map(|step| step.result).filter(|&id| id < nodes.len()).collect();
        let schedule = Schedule::new(rewritten.steps, nodes.len() + rewritten.temporaries);
        let (waves, mut is_key) = (&schedule.waves, vec![false; nodes.len()]);
        let steps = || waves.iter().flat_map(|wave| &wave.steps);
        steps().filter(|step| step.switches_keys()).flat_map(|step| &step.inputs).for_each(|&id| is_key[id] = true);
        let (keys, data) = (0..nodes.len()).filter(|&id| nodes[id].call.is_none()).partition(|&id| is_key[id]);
        let fitting = steps().filter(|step| gpu::supports(chains[step.context], step.source.shape.limbs));
        let costs = Vec::from_iter(fitting.map(|step| step.cpu_cost(chains[step.context])));
        let can_share = waves.iter().rev().skip(1).flat_map(|wave| &wave.steps).any(Step::switches_keys);
        Self {
            stored,
            keys,
            data,
            cost: costs.iter().sum(),
            longest_step: costs.into_iter().max().unwrap_or(0),
            batches: waves.iter().map(|wave| batches_for_device(&wave.steps, chains, usize::MAX).len()).sum(),
            with_shared_switches: can_share.then(Mutex::default),
            schedule: Arc::new(schedule),
            weights: rewritten.weights,
            shortcuts: rewritten.shortcuts,
            graph,
        }
    }

    /// The most memory that the steps' results take at once, if each is let go of after its last use.
    pub fn peak_bytes(&self, chains: &[&Chain]) -> usize {
        let (mut bytes, mut live, mut peak) = (vec![0; self.schedule.values], 0, 0);
        for wave in &self.schedule.waves {
            for step in &wave.steps {
                let degree = chains[step.context].degree();
                bytes[step.result] = 8 * step.source.shape.words(degree).max(step.result_shape().words(degree));
                live += bytes[step.result];
            }
            peak = peak.max(live);
            let is_kept = |id: Id| id < self.graph.nodes.len() && self.graph.has(id, Flags::WANTED);
            live -= wave.last_uses.iter().filter(|&&id| !is_kept(id)).map(|&id| bytes[id]).sum::<usize>();
        }
        peak
    }

    /// The steps for `target`. Another backend can run them too, only less quickly.
    ///
    /// `most_terms(kind, count)` tells how many of `count` key switches should go into one sum, or less than 2 for none.
    pub fn schedule(
        &self,
        target: Target,
        chains: &[&Chain],
        most_terms: impl Fn(&Kind, usize) -> usize,
    ) -> Arc<Schedule> {
        let Some(latest) = &self.with_shared_switches else { return Arc::clone(&self.schedule) };
        if let Some((_, schedule)) = latest.lock().as_ref().filter(|(known, _)| *known == target) {
            return Arc::clone(schedule);
        }
        let (nodes, steps) = (&self.graph.unpack(), self.schedule.waves.iter().flat_map(|wave| &wave.steps));
        let (mut steps, values) = sum_switches(steps.cloned().collect(), nodes, self.schedule.values, most_terms);
        if target.device.is_some() {
            let merges = |context: usize| chains[context].form == Form::Ntt && gpu::supports(chains[context], 1);
            steps = merge_divisions(steps, nodes, values, merges);
        }
        let schedule = Arc::new(Schedule::new(steps, values));
        *latest.lock() = Some((target, Arc::clone(&schedule)));
        schedule
    }
}
