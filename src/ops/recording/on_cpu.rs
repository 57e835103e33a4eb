//! Runs independent steps on the CPU, across its cores.

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::graph::Graph;
use super::rewrite::{Id, Step};
use super::schedule::batches;
use crate::backend::cpu::Workers;
use crate::error::Result;
use crate::ops::context::Context;
use crate::ops::op::Op;
use crate::residency::OwnWords;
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
    let products = 2 * cost as usize / batch.len();
    Workers::new(policy.threads).for_each_step(batch.iter().zip(&results).collect(), products, |(step, result)| {
        *result.lock() = step.op.as_ref().map(|op| apply(op, step, context, policy, &words));
    });
    results.into_iter().flat_map(Mutex::into_inner).collect()
}

/// The source is formed in the result's own memory, where the step then works in place.
fn apply<'a>(
    op: &Op,
    step: &Step,
    context: &Context,
    policy: Policy,
    words: &(impl Fn(Id) -> &'a [u64] + Sync),
) -> Result<OwnWords> {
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
    op.apply(&*cpu, context, shape, &mut result, &inputs)?;
    result.truncate(len);
    Ok(result)
}
