//! Runs independent steps on the CPU, across its cores.

use foldhash::HashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::graph::Graph;
use super::rewrite::{Id, Step};
use super::schedule::batches;
use super::switch_sums::{Switch, Switches};
use crate::backend::cpu::{SwitchSum, Workers};
use crate::backend::{Backend, Combination, Operand, Sign};
use crate::error::Result;
use crate::ops::context::Context;
use crate::ops::op::Op;
use crate::ops::switching::KeySwitch;
use crate::ops::work::Work;
use crate::residency::{Leading, OwnWords};
use crate::settings::Policy;
use crate::stats::{STATS, Shortcut};

/// All sums at one level are one batch, and so are all other steps of a context.
pub fn batches_for_cpu<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Vec<Vec<&'a Step>> {
    batches(steps, |step| Some((step.context, step.op.is_none().then_some(step.source.shape.limbs))))
}

/// Returns the result of each step.
pub fn run(batch: &[&Step], graph: &Graph, policy: Policy) -> Result<Vec<OwnWords>> {
    let context = &*graph.contexts[batch[0].context];
    let cost = batch.iter().map(|step| step.cpu_cost(&context.chain)).sum::<u64>();
    STATS.count_shortcut(Shortcut::BatchedStep, if batch.len() > 1 { batch.len() } else { 0 });
    let mut operands = vec![None; graph.held.len()];
    for id in batch.iter().flat_map(|step| step.reads()) {
        if operands[id].is_none() {
            operands[id] = Some(graph.content(id).on_host()?);
        }
    }
    let words = |id: Id| &operands[id].as_deref().expect("every operand has been brought to the host")[..];
    if batch[0].op.is_none() {
        let take = |step: &&Step| OwnWords::take(step.source.shape.words(context.chain.degree()));
        let mut results = batch.iter().map(take).collect::<Result<Vec<_>>>()?;
        let sums = Vec::from_iter(batch.iter().map(|step| &step.source));
        context.cpu(policy).sums(&sums, words, &mut Vec::from_iter(results.iter_mut().map(|result| &mut result[..])));
        return Ok(results);
    }
    let results = Vec::from_iter(batch.iter().map(|_| Mutex::new(None)));
    let (products, key_switches) = (2 * cost as usize / batch.len(), key_switches(batch, graph));
    // The first rotation of a source keeps the digits that the others use, so it has to be done before they start.
    let leads = |&index: &usize| key_switches[index].as_ref().is_some_and(|switch| switch.followers > 0);
    let (leaders, rest): (Vec<_>, Vec<_>) = (0..batch.len()).partition(leads);
    for steps in [leaders.clone(), rest] {
        Workers::new(policy.threads).for_each_step(steps, products, |index| {
            let step = batch[index];
            *results[index].lock() = Some(match &step.switches {
                Some(switches) => sum_switches(step, switches, graph, policy, &words),
                None => apply(step, key_switches[index].as_ref(), context, policy, &words),
            });
        });
    }
    leaders
        .iter()
        .filter_map(|&index| key_switches[index].as_ref()?.source.as_ref())
        .for_each(|holder| holder.drop_digits());
    results.into_iter().flat_map(Mutex::into_inner).collect()
}

/// What each step is as a key switch. Of the rotations of one source, the first is told of the others.
fn key_switches(batch: &[&Step], graph: &Graph) -> Vec<Option<KeySwitch>> {
    let (mut all, mut leaders) = (Vec::<Option<KeySwitch>>::with_capacity(batch.len()), HashMap::default());
    for step in batch {
        let Some(element) = step.op.as_ref().and_then(Op::as_key_switch) else {
            all.push(None);
            continue;
        };
        let source = element.and(step.source.as_array());
        let leader = source.map(|source| *leaders.entry(source).or_insert(all.len()));
        if let Some(Some(leader)) = leader.and_then(|leader| all.get_mut(leader)) {
            leader.followers += 1;
        }
        let holder = |id: Id| graph.content(id).derived();
        let entries = step.inputs.iter().copied().map(holder).collect();
        all.push(Some(KeySwitch { element, source: source.map(holder), entries, followers: 0 }));
    }
    all
}

/// The source is formed in the result's own memory, where the step then works in place.
fn apply<'a>(
    step: &Step,
    key_switch: Option<&KeySwitch>,
    context: &Context,
    policy: Policy,
    words: &(impl Fn(Id) -> &'a [u64] + Sync),
) -> Result<OwnWords> {
    let op = step.op.as_ref().expect("sums are a batch of their own");
    let (cpu, shape, degree) = (context.cpu(policy), step.source.shape, context.chain.degree());
    let len = step.result_shape().words(degree);
    let mut inputs: SmallVec<[_; 32]> = step.inputs.iter().map(|&id| words(id)).collect();
    let mut result = OwnWords::take(len.max(shape.words(degree)))?;
    match step.source.as_array().map(words) {
        Some(source) if matches!(op, Op::DivideByLastPrime) => inputs.push(source),
        Some(source) => result[..source.len()].copy_from_slice(source),
        None if step.source.terms.is_empty() => {}
        None => cpu.sums(&[&step.source], words, &mut [&mut result]),
    }
    match key_switch {
        Some(key_switch) => key_switch.run(context, policy, shape.limbs, &mut result, &inputs)?,
        None => op.apply(&*cpu, context, shape, &mut result, &inputs)?,
    }
    result.truncate(len);
    Ok(result)
}

/// The terms are never stored, so their values get only the leading words, for the transparency check.
///
/// A sum with several keys was meant for a device that has turned out not to take it. Its terms run one by one.
fn sum_switches<'a>(
    step: &Step,
    Switches { terms, rescales, elements }: &Switches,
    graph: &Graph,
    policy: Policy,
    words: &(impl Fn(Id) -> &'a [u64] + Sync),
) -> Result<OwnWords> {
    let (context, shape, limbs) = (&graph.contexts[step.context], step.result_shape(), step.source.shape.limbs);
    let (cpu, keys) = (context.cpu(policy), Vec::from_iter(step.inputs.iter().map(|&id| words(id))));
    let under_one_key = |terms: &[Switch], element, key| {
        let mut result = OwnWords::take(shape.words(context.chain.degree()))?;
        let sum = SwitchSum { limbs, terms: terms.len(), element, key, rescales: *rescales };
        let source = |term: usize, polys: &mut [u64]| cpu.sums(&[&terms[term].source], words, &mut [polys]);
        for (term, leading) in terms.iter().zip(cpu.sum_switches(sum, source, &mut result)) {
            for (id, leading) in [(term.switched, leading.switched), (term.rescaled, leading.rescaled)] {
                graph.content(id).learn(|known| known.with_words(Leading::of(leading)));
            }
        }
        Ok(result)
    };
    if elements.is_empty() {
        STATS.count_shortcut(Shortcut::SummedSwitch, if terms.len() > 1 { terms.len() } else { 0 });
        return under_one_key(terms, step.op.as_ref().and_then(Op::as_key_switch).flatten(), &keys);
    }
    let term =
        |index: usize| under_one_key(&terms[index..=index], Some(elements[index]), &keys[index * limbs..][..limbs]);
    let (mut total, how) = (term(0)?, Combination { sign: Sign::Plus, factors: [1, 1] });
    for index in 1..terms.len() {
        cpu.combine(shape, &mut total, Operand { words: Some(&term(index)?[..]), polys: 2 }, how)?;
    }
    Ok(total)
}
