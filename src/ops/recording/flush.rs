//! Computes pending values: takes their graph, rewrites it, picks a backend, and runs it wave by wave.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use super::audit::PutOffChecks;
use super::backlog::Backlog;
use super::device_batches::{batches_for_device, followers};
use super::graph::{Graph, Held};
use super::on_device::Run;
use super::recipe::Recipe;
use super::rewrite::{Id, Step, rewrite};
use super::schedule::{Wave, waves};
use super::switch_sums::{merge_divisions, sum_switches};
use super::{on_cpu, on_device};
use crate::backend::gpu::{self, Device};
use crate::error::{Error, Result};
use crate::math::chain::{Chain, Form};
use crate::ops::op::Op;
use crate::ops::placement::{outcome_on, surviving};
use crate::ops::route::{self, Estimate};
use crate::residency::{self, Audit, Content, Leading};
use crate::runtime::{Setup, gate};
use crate::stats::{Outcome, STATS};
use crate::system::memory;
use crate::system::rounding::ToNearest;

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// The host wants the leading words of the roots. A call that works in place names the value that it replaces.
    Check { replaced: Option<&'a Arc<Content>> },
    /// A call that runs at once takes the roots as operands.
    Use,
    /// The host wants all their words. The thread's other pending values come along, so that they can be batched.
    Read,
    /// All the live values of a backlog are computed.
    Bound(&'static Backlog),
    /// An audit needs a value that it is about to judge.
    Audit,
}

impl residency::Recipe for Recipe {
    fn finish(&self, content: &Arc<Content>, is_read: bool) -> Result<()> {
        flush(&[content], if is_read { Purpose::Read } else { Purpose::Use }).map(drop)
    }
}

/// Computes the live values of all threads, and makes the checks that were put off.
pub fn finish_all() -> Result<()> {
    let finish = |backlog| flush(&[], Purpose::Bound(backlog)).and_then(|_| settle(backlog));
    Backlog::all().map(|backlog| memory::catching(|| finish(backlog))).fold(Ok(()), Result::and)
}

/// Runs or queues what this thread has recorded.
pub fn flush_own() -> Result<()> {
    flush(&[], Purpose::Bound(Backlog::own())).map(drop)
}

fn settle(backlog: &Backlog) -> Result<()> {
    backlog.take_audits().iter().try_for_each(|audit| audit.settle())
}

/// Returns where the last step ran. The caller depends on the `roots`. After a failure, what is not stored stays pending.
pub fn flush(roots: &[&Arc<Content>], purpose: Purpose) -> Result<Outcome> {
    let backlog = if let Purpose::Bound(backlog) = purpose { backlog } else { Backlog::own() };
    // A flush allocates a good deal, and a handler that calls `exit` must not find `malloc` or the driver halfway.
    if !roots.is_empty() || !backlog.is_empty() {
        gate::defer_signals();
    }
    if !matches!(purpose, Purpose::Audit) {
        // The device has been working on the last flush meanwhile. Until it is audited, its values look shared.
        settle(backlog)?;
    }
    let can_batch = matches!(purpose, Purpose::Read) && !memory::is_rescuing();
    let others = if can_batch || matches!(purpose, Purpose::Bound(_)) { backlog.take() } else { Vec::new() };
    let outcome =
        memory::catching(|| Flush::new(roots, &others, purpose, backlog).map_or(Ok(Outcome::Cpu), Flush::run));
    outcome.inspect_err(|_| backlog.put_back(others))
}

struct Flush<'a> {
    graph: Graph,
    waves: Vec<Wave>,
    /// That of the newest call.
    setup: Setup,
    purpose: Purpose<'a>,
    backlog: &'static Backlog,
    root: Option<Id>,
}

impl<'a> Flush<'a> {
    /// `None` if there is nothing to compute.
    fn new(
        roots: &[&Arc<Content>],
        others: &[Weak<Content>],
        purpose: Purpose<'a>,
        backlog: &'static Backlog,
    ) -> Option<Self> {
        let mut graph = Graph::new(roots, others);
        if let Purpose::Check { replaced: Some(replaced) } = purpose {
            graph.discount_dependent(replaced);
        }
        let setup = graph.held.last()?.as_ref()?.recipe.as_ref()?.setup;
        let rewritten = rewrite(&graph.nodes, &Vec::from_iter(graph.contexts.iter().map(|context| &*context.chain)));
        rewritten.shortcuts.iter().for_each(|&(shortcut, times)| STATS.count_shortcut(shortcut, times));
        graph.add_temporaries(&rewritten.steps, graph.nodes.len() + rewritten.temporaries);
        let (waves, root) = (waves(rewritten.steps, graph.held.len()), roots.last().and_then(|root| graph.id_of(root)));
        Some(Self { graph, waves, setup, purpose, backlog, root })
    }

    fn run(mut self) -> Result<Outcome> {
        let _rounding = ToNearest::new();
        let audit = if matches!(self.purpose, Purpose::Audit) { None } else { PutOffChecks::of(&self.graph)? };
        audit.iter().for_each(|audit| self.backlog.put_off(Arc::clone(audit) as Arc<dyn Audit>));
        if self.waves.is_empty() {
            return Ok(Outcome::Cpu);
        }
        STATS.count_flush();
        // A device's driver needs host memory too, and cannot draw on the reserve.
        let mut device = if memory::is_rescuing() { None } else { route::choose(&self.setup, || self.estimate()) };
        self.backlog.note_route(device.is_some());
        self.share_switches(device);
        let mut outcome = Outcome::Cpu;
        for wave in std::mem::take(&mut self.waves) {
            outcome = self.run_wave(&wave.steps, &mut device)?;
            for &id in &wave.finished_calls {
                self.graph.held[id].iter_mut().for_each(|held| held.recipe = None);
            }
            wave.last_uses.iter().for_each(|&id| self.graph.held[id] = None);
        }
        // On the CPU there is nothing to wait for, so the values that the audit keeps alive can go at once.
        if audit.is_some() && device.is_none() {
            settle(self.backlog)?;
        }
        Ok(outcome)
    }

    /// Key switches can become part of later steps only if some come before the last wave.
    fn share_switches(&mut self, device: Option<&'static Device>) {
        let switches = |step: &Step| step.op.as_ref().is_some_and(Op::switches_keys);
        if !self.waves.iter().rev().skip(1).flat_map(|wave| &wave.steps).any(switches) {
            return;
        }
        let (graph, policy) = (&self.graph, self.setup.policy);
        let steps = self.waves.drain(..).flat_map(|wave| wave.steps).collect();
        let (mut steps, values) = sum_switches(steps, &graph.nodes, graph.held.len(), |kind, count| {
            let (context, limbs) = (&graph.contexts[kind.context], kind.shape.limbs);
            match device.filter(|_| gpu::supports(&context.chain, limbs)) {
                Some(device) => {
                    context.tables(device, policy).terms_to_sum(limbs, kind.rescales, kind.has_one_key(), count)
                }
                None if kind.has_one_key() => context.cpu(policy).terms_to_sum(limbs, kind.rescales, count),
                None => 0,
            }
        });
        if device.is_some() {
            let merges = |chain: &Chain| chain.form == Form::Ntt && gpu::supports(chain, 1);
            steps = merge_divisions(steps, &graph.nodes, values, |context| merges(&graph.contexts[context].chain));
        }
        self.graph.add_temporaries(&steps, values);
        self.waves = waves(steps, values);
    }

    fn run_wave(&self, steps: &[Step], device: &mut Option<&'static Device>) -> Result<Outcome> {
        let (graph, policy) = (&self.graph, self.setup.policy);
        let mut for_cpu = Vec::new();
        match *device {
            None => for_cpu.extend(steps),
            Some(chosen) => {
                let mut batches = VecDeque::from(batches_for_device(steps, graph, chosen.room()));
                while let Some(batch) = batches.pop_front() {
                    let followers = followers(&batch, &batches);
                    if device.is_none() || !self.run_on_device(&batch, followers, chosen, device)? {
                        // The attempt may have shown that the card has less room than was thought.
                        let smaller = batches_for_device(batch.iter().copied(), graph, chosen.room());
                        if smaller.len() > 1 { batches.extend(smaller) } else { for_cpu.extend(batch) }
                    }
                }
            }
        }
        let outcome = outcome_on(device.filter(|_| for_cpu.is_empty()));
        for batch in on_cpu::batches_for_cpu(for_cpu) {
            let run = || on_cpu::run(&batch, graph, policy);
            let fits_kernels = gpu::supports(&graph.contexts[batch[0].context].chain, batch[0].source.shape.limbs);
            for (step, words) in batch.iter().zip(if fits_kernels { route::on_cpu(&self.setup, run) } else { run() }?) {
                self.recount(step, graph.content(step.result).store_on_host(words), Outcome::Cpu);
            }
        }
        Ok(outcome)
    }

    /// Returns false if the CPU has to run the batch. If the device has failed, this also clears `route`.
    fn run_on_device(
        &self,
        batch: &[&Step],
        followers: usize,
        device: &'static Device,
        route: &mut Option<&'static Device>,
    ) -> Result<bool> {
        let wants_report =
            matches!((self.purpose, batch), (Purpose::Check { .. }, [step]) if Some(step.result) == self.root);
        let run = Run { batch, graph: &self.graph, device, policy: self.setup.policy, followers, wants_report };
        let results = match run.with_room() {
            // A read may have no way to throw, so it tries the CPU even where the settings name the device.
            Err(error @ Error::Device(_)) => {
                *route = None;
                let survived = surviving(&self.setup, device, Err(error));
                if matches!(self.purpose, Purpose::Read) { None } else { survived? }
            }
            results => results?,
        };
        let Some(on_device::Results { arrays, report }) = results else { return Ok(false) };
        for (step, array) in batch.iter().zip(arrays) {
            let content = self.graph.content(step.result);
            report.iter().for_each(|words| content.learn(|known| known.with_words(Leading::of(words.iter().copied()))));
            self.recount(step, content.store_on_device(array), outcome_on(Some(device)));
        }
        Ok(true)
    }

    fn recount(&self, step: &Step, is_first: bool, outcome: Outcome) {
        let calls = step.absorbed.iter().chain([&step.result]).filter(|_| is_first);
        for (operation, expected) in calls.filter_map(|&id| self.graph.held[id].as_ref()?.recipe.as_ref()?.counted) {
            STATS.recount_call(operation, expected, outcome);
        }
    }

    /// Words that the CPU keeps being chosen for are likely to be used again, so each such choice halves the share of
    /// their upload that the next flush bears. A key always is, so its upload is free.
    fn estimate(&self) -> Estimate {
        let (graph, mut estimate) = (&self.graph, Estimate::default());
        let mut is_key = vec![false; graph.held.len()];
        for wave in &self.waves {
            estimate.batches += batches_for_device(&wave.steps, graph, usize::MAX).len();
            for step in &wave.steps {
                let chain = &graph.contexts[step.context].chain;
                if gpu::supports(chain, step.source.shape.limbs) {
                    estimate.cost += step.cpu_cost(chain);
                    estimate.longest_step = estimate.longest_step.max(step.cpu_cost(chain));
                }
                if matches!(self.purpose, Purpose::Read) && Some(step.result) == self.root {
                    estimate.moved_for_device += step.result_shape().words(chain.degree());
                }
                if step.op.as_ref().is_some_and(Op::switches_keys) {
                    step.inputs.iter().for_each(|&id| is_key[id] = true);
                }
            }
        }
        let operands =
            || graph.held.iter().flatten().zip(&is_key).filter(|(_, is_key)| !**is_key).map(|(held, _)| held);
        estimate.moved_for_cpu = graph.held.iter().flatten().map(|held| held.snapshot.words_to_download).sum();
        let share = |held: &Held| held.snapshot.words_to_upload.unbounded_shr(held.snapshot.missed_uploads.into());
        let with_uploads =
            Estimate { moved_for_device: estimate.moved_for_device + operands().map(share).sum::<usize>(), ..estimate };
        if estimate.favours_device(&self.setup) && !with_uploads.favours_device(&self.setup) {
            operands()
                .filter(|held| held.snapshot.words_to_upload > 0)
                .for_each(|held| held.content.note_missed_upload());
        }
        with_uploads
    }
}
