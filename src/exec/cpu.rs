//! Runs independent steps on the CPU, across its cores.

use foldhash::HashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::apply::apply;
use super::cpu_switch::KeySwitch;
use super::frame::Frame;
use super::switching::note_switches;
use crate::backend::cpu::{Scratch, SwitchSum, Workers};
use crate::backend::{Backend, Combination, Operand, Sign};
use crate::compile::{Step, Switch, Switches, batches};
use crate::error::Result;
use crate::ir::{Id, Leading, Op};
use crate::settings::Policy;
use crate::stats::{STATS, Shortcut};
use crate::store::HostWords;

/// All sums at one level are one batch, and so are all other steps of a context.
pub fn batches_for_cpu<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Vec<Vec<&'a Step>> {
    batches(steps, |step| Some((step.context, step.op.is_none().then_some(step.source.shape.limbs))))
}

/// Returns the result of each step.
pub fn run(batch: &[&Step], frame: &Frame, policy: Policy) -> Result<Vec<HostWords>> {
    let context = &*frame.contexts[batch[0].context];
    let cost = batch.iter().map(|step| step.cpu_cost(&context.chain)).sum::<u64>();
    STATS.count_shortcut(Shortcut::BatchedStep, if batch.len() > 1 { batch.len() } else { 0 });
    let mut operands = vec![None; frame.values.len()];
    for id in batch.iter().flat_map(|step| step.reads()) {
        if operands[id].is_none() {
            operands[id] = Some(frame.content(id).on_host()?);
        }
    }
    let words = |id: Id| &operands[id].as_deref().expect("every operand has been brought to the host")[..];
    if batch[0].op.is_none() {
        let take = |step: &&Step| frame.content(step.result).place(step.source.shape.words(context.chain.degree()));
        let mut results = batch.iter().map(take).collect::<Result<Vec<_>>>()?;
        let sums = Vec::from_iter(batch.iter().map(|step| frame.sum(&step.source)));
        let mut targets = Vec::from_iter(results.iter_mut().map(|result| &mut result[..]));
        context.cpu(policy).sums(&Vec::from_iter(&sums), words, &mut targets);
        return Ok(results);
    }
    let results = Vec::from_iter(batch.iter().map(|_| Mutex::new(None)));
    let (products, key_switches) = (2 * cost as usize / batch.len(), key_switches(batch, frame));
    // The first rotation of a source keeps the digits that the others use, so it has to be done before they start.
    let leads = |&index: &usize| key_switches[index].as_ref().is_some_and(|switch| switch.followers > 0);
    let (leaders, rest): (Vec<_>, Vec<_>) = (0..batch.len()).partition(leads);
    for steps in [leaders.clone(), rest] {
        Workers::new(policy.threads).for_each_step(steps, products, |index| {
            let step = batch[index];
            *results[index].lock() = Some(match &step.switches {
                Some(switches) => sum_switches(step, switches, frame, policy, &words),
                None => run_step(step, key_switches[index].as_ref(), frame, policy, &words),
            });
        });
    }
    leaders
        .iter()
        .filter_map(|&index| key_switches[index].as_ref()?.source.as_ref())
        .for_each(|holder| holder.drop_digits());
    key_switches.iter().flatten().for_each(|switch| note_switches(switch.source.as_ref(), 1));
    results.into_iter().flat_map(Mutex::into_inner).collect()
}

/// What each step is as a key switch. Of the rotations of one source, the first is told of the others.
fn key_switches(batch: &[&Step], frame: &Frame) -> Vec<Option<KeySwitch>> {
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
        let holder = |id: Id| frame.content(id).derived(None);
        let entries = step.inputs.iter().copied().map(holder).collect();
        all.push(Some(KeySwitch { element, source: source.map(holder), entries, followers: 0 }));
    }
    all
}

/// The source is formed in the result's own memory, where the step then works in place.
fn run_step<'a>(
    step: &Step,
    key_switch: Option<&KeySwitch>,
    frame: &Frame,
    policy: Policy,
    words: &(impl Fn(Id) -> &'a [u64] + Sync),
) -> Result<HostWords> {
    let (op, context) = (step.op.expect("sums are a batch of their own"), &frame.contexts[step.context]);
    let (cpu, shape, degree) = (context.cpu(policy), step.source.shape, context.chain.degree());
    let len = step.result_shape().words(degree);
    let mut inputs: SmallVec<[_; 32]> = step.inputs.iter().map(|&id| words(id)).collect();
    let mut result = frame.content(step.result).place(len.max(shape.words(degree)))?;
    match step.source.as_array().map(words) {
        Some(source) if matches!(op, Op::DivideByLastPrime) => inputs.push(source),
        Some(source) => result[..source.len()].copy_from_slice(source),
        None if step.source.terms.is_empty() => {}
        None => cpu.sums(&[&frame.sum(&step.source)], words, &mut [&mut result]),
    }
    match key_switch {
        Some(key_switch) => key_switch.run(context, policy, shape.limbs, &mut result, &inputs)?,
        None => apply((op, frame.data(step.result)), &*cpu, context, shape, &mut result, &inputs)?,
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
    frame: &Frame,
    policy: Policy,
    words: &(impl Fn(Id) -> &'a [u64] + Sync),
) -> Result<HostWords> {
    let (context, shape, limbs) = (&frame.contexts[step.context], step.result_shape(), step.source.shape.limbs);
    let (cpu, keys) = (context.cpu(policy), Vec::from_iter(step.inputs.iter().map(|&id| words(id))));
    let under_one_key = |terms: &[Switch], element, key, result: &mut [u64]| {
        let sum = SwitchSum { limbs, terms: terms.len(), element, key, rescales: *rescales };
        let source = |term: usize, polys: &mut [u64]| cpu.sums(&[&frame.sum(&terms[term].source)], words, &mut [polys]);
        for (term, leading) in terms.iter().zip(cpu.sum_switches(sum, source, result)) {
            for (id, leading) in [(term.switched, leading.switched), (term.rescaled, leading.rescaled)] {
                frame.learn(id, Leading::of(leading));
            }
        }
    };
    let mut total = frame.content(step.result).place(shape.words(context.chain.degree()))?;
    if elements.is_empty() {
        STATS.count_shortcut(Shortcut::SummedSwitch, if terms.len() > 1 { terms.len() } else { 0 });
        under_one_key(terms, step.element(), &keys, &mut total);
        return Ok(total);
    }
    let compute = |index: usize, result: &mut [u64]| {
        under_one_key(&terms[index..=index], Some(elements[index]), &keys[index * limbs..][..limbs], result);
    };
    let (mut term, how) = (Scratch::take(total.len()), Combination { sign: Sign::Plus, factors: [1, 1] });
    compute(0, &mut total);
    for index in 1..terms.len() {
        compute(index, &mut term);
        cpu.combine(shape, &mut total, Operand { words: Some(&term[..]), polys: 2 }, how)?;
    }
    Ok(total)
}
