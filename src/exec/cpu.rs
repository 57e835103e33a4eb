//! Gives independent steps their words on the host, and spreads them over the cores.

use std::slice;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::extensions;
use super::frame::Frame;
use super::keys::key_on_host;
use super::processor::OnCpu;
use super::steps::Batch;
use super::switching::KeySwitches;
use crate::backend::cpu::{HASH_COST, Workers};
use crate::compile::{Step, batches, distinct_reads, rotated};
use crate::error::Result;
use crate::ir::Id;
use crate::settings::Policy;
use crate::store::HostWords;

/// All sums at one level run together, and so do all other steps of a context.
pub fn batches_for_cpu<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Vec<Vec<&'a Step>> {
    batches(steps, |step| Some((step.context, step.op.is_none().then_some(step.source.shape.limbs))))
}

/// Returns the result of each step.
pub fn run(steps: &[&Step], frame: &Frame, policy: Policy) -> Result<Vec<HostWords>> {
    let context = &*frame.contexts[steps[0].context];
    let (processor, degree) = (OnCpu { context, backend: &context.cpu(policy) }, context.chain.degree());
    let (mut operands, reads) = (vec![None; frame.values.len()], distinct_reads(steps));
    let unexpanded =
        Vec::from_iter(reads.iter().map(|&id| frame.content(id)).filter(|content| content.is_unexpanded()));
    // An expansion that fails does so again below.
    let expansion_cost = HASH_COST * 8 * steps[0].source.shape.limbs * degree;
    Workers::new(policy.threads).for_each_step(unexpanded, expansion_cost, |content| _ = content.expand());
    let key_switches = steps.iter().filter(|step| step.switches_keys());
    let entries = HashSet::from_iter(key_switches.flat_map(|step| step.inputs.iter().copied()));
    for id in reads.into_iter().filter(|id| !entries.contains(id)) {
        operands[id] = Some(frame.content(id).on_host()?);
    }
    // A step forms its source in the result's own memory, and works in place there.
    let compute = |batch: &Batch, key_switches: Option<&KeySwitches>| {
        let place = |step: &&Step| {
            let source_len = if step.summed().is_some() { 0 } else { step.source.shape.words(degree) };
            frame.content(step.result).place(source_len.max(step.result_shape().words(degree)))
        };
        // A key's words may last only as long as this step, so they are not made for the whole wave.
        let mut entries = SmallVec::<[_; 8]>::new();
        for key in batch.keys() {
            entries.extend(key.iter().copied().zip(key_on_host(&processor, key.iter().map(|&id| frame.content(id)))?));
        }
        let words = |id: Id| match entries.iter().find(|entry| entry.0 == id) {
            Some((_, entry)) => entry.words(),
            None => &operands[id].as_deref().expect("every operand has been brought to the host")[..],
        };
        let mut results = batch.steps.iter().map(place).collect::<Result<Vec<_>>>()?;
        let (first, mut targets) = (batch.steps[0], Vec::from_iter(results.iter_mut().map(|words| &mut words[..])));
        if first.op.is_some_and(|op| extensions::serve(op, first.source.shape, degree)) {
            extensions::run(&processor, (first, frame), words, targets[0])?;
        } else {
            batch.run(&processor, key_switches, words, &mut targets)?;
        }
        results.iter_mut().zip(batch.steps).for_each(|(words, step)| words.truncate(step.result_shape().words(degree)));
        Ok(results)
    };
    if steps[0].op.is_none() {
        return compute(&Batch::new(steps, frame), None);
    }

    let batches = Vec::from_iter(steps.iter().map(|step| Batch::new(slice::from_ref(step), frame)));
    let mut key_switches = Vec::from_iter(batches.iter().map(|batch| batch.key_switches(&processor)));
    let leaders = appoint_leaders(&batches, &mut key_switches);
    let rest = Vec::from_iter((0..steps.len()).filter(|index| leaders.binary_search(index).is_err()));
    let products = 2 * steps.iter().map(|step| step.cpu_cost(&context.chain)).sum::<u64>() as usize / steps.len();
    let results = Vec::from_iter(steps.iter().map(|_| Mutex::new(None)));
    for indices in [leaders.clone(), rest] {
        Workers::new(policy.threads).for_each_step(indices, products, |index| {
            *results[index].lock() = Some(compute(&batches[index], key_switches[index].as_ref()));
        });
    }
    leaders.iter().flat_map(|&index| &key_switches[index]).for_each(KeySwitches::drop_digits);
    key_switches.iter().flatten().for_each(KeySwitches::note);
    results.into_iter().flat_map(Mutex::into_inner).map(|result| Ok(result?.remove(0))).collect()
}

/// The first of several rotations of a source keeps the digits that the others use, so it has to be done before they
/// start. Tells each such leader of its followers, and returns the places of the leaders in order.
fn appoint_leaders(batches: &[Batch], key_switches: &mut [Option<KeySwitches>]) -> Vec<usize> {
    let mut firsts = HashMap::default();
    for (index, source) in batches.iter().enumerate().filter_map(|(index, batch)| Some((index, rotated(batch.steps)?)))
    {
        let first = *firsts.entry(source).or_insert(index);
        if let Some(leader) = key_switches[first].as_mut().filter(|_| first != index) {
            leader.followers += 1;
        }
    }
    (0..batches.len()).filter(|&index| key_switches[index].as_ref().is_some_and(|own| own.followers > 0)).collect()
}
