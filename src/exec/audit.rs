//! SEAL's transparency checks for the calls of one program, made after it has run under `SEALJET_TRANSPARENCY=late`.
//!
//! Every call is checked, even one whose result was never stored. The host reads the leading words of the stored values
//! and follows them through the rest. Only a value whose words all come to zero is computed in full.

use std::sync::Arc;

use super::frame::Frame;
use super::run::Run;
use crate::compile::Program;
use crate::error::Result;
use crate::ir::{Call, Flags, Id, Op, PackedNode, Witness, follow};
use crate::store::{self, Doubt};

/// Replaces the open doubt of each of the run's results with a verdict. The run has kept all its values.
pub fn audit(run: &mut Run) -> Result<()> {
    let program = Arc::clone(&run.program);
    let (graph, nodes) = (&program.graph, program.graph.unpack());
    let doubted = Vec::from_iter((0..nodes.len()).filter(|&id| graph.has(id, Flags::DOUBTED)));
    let calls = || doubted.iter().filter_map(|&id| Some((id, nodes[id].call.as_ref()?)));
    let mut witnesses = read_witnesses(&run.frame, calls())?;
    // A transparent value stays so when it is divided. That settles a key switch that was merged with its rescale.
    for (id, call) in calls().filter(|(_, call)| call.op == Op::DivideByLastPrime) {
        witnesses[call.operands[0]].is_opaque |= witnesses[id].is_opaque;
    }

    let mut verdicts = vec![Doubt::None; nodes.len()];
    for &id in &doubted {
        let Some(call) = &nodes[id].call else {
            verdicts[id] = run.frame.content(id).verdict()?;
            continue;
        };
        witnesses[id] = followed(&run.frame, id, call, &witnesses);
        let inherited = call.operands.iter().map(|&operand| &verdicts[operand]).find(|doubt| doubt.is_inherited());
        verdicts[id] = match inherited {
            Some(finding) => finding.clone(),
            None if graph.has(id, Flags::NEEDS_CHECK) && !witnesses[id].is_opaque && is_transparent(run, id)? => {
                Doubt::new_finding()
            }
            None => Doubt::None,
        };
    }
    for (id, _) in calls() {
        if let Some(value) = &run.frame.values[id] {
            value.learn(|known| Witness { is_opaque: known.is_opaque || witnesses[id].is_opaque, ..known });
            value.set_doubt(std::mem::take(&mut verdicts[id]));
        }
    }
    Ok(())
}

/// What is known of each node, once the host has the leading words of the stored values that `calls` lead through.
fn read_witnesses<'a>(frame: &Frame, calls: impl Iterator<Item = (Id, &'a Call)>) -> Result<Vec<Witness>> {
    let followed = |call: &'a Call| call.operands.iter().copied().filter(|_| call.op.is_pointwise());
    let ids = calls.flat_map(|(id, call)| followed(call).chain([id]));
    let stored = Vec::from_iter(ids.filter_map(|id| Some((id, &**frame.values[id].as_ref()?))));
    store::learn_leading_words(stored.iter().map(|&(_, content)| content))?;
    let mut witnesses = frame.witnesses.lock().clone();
    for (id, content) in stored {
        let read = content.witness();
        witnesses[id] = Witness { is_opaque: read.is_opaque || witnesses[id].is_opaque, ..read };
    }
    Ok(witnesses)
}

fn followed(frame: &Frame, id: Id, call: &Call, witnesses: &[Witness]) -> Witness {
    let known = witnesses[id];
    if known.words.is_known() {
        return known;
    }
    let (polys, root) = (call.op.result_shape(call.shape).polys, &frame.contexts[call.context].first_root);
    let followed = follow(&call.op, frame.data(id), polys, root, |index| &witnesses[call.operands[index]]);
    Witness { is_opaque: known.is_opaque || followed.is_opaque, ..followed }
}

fn is_transparent(run: &mut Run, id: Id) -> Result<bool> {
    if run.frame.values[id].is_none() {
        run.frame.values[id] = compute_alone(run, id)?.frame.values[id].take();
    }
    run.frame.content(id).is_transparent()
}

/// Runs a program that stores only `root`, and takes all that `run` has stored as its inputs.
fn compute_alone(run: &Run, root: Id) -> Result<Run> {
    let (frame, mut graph) = (&run.frame, run.program.graph.clone());
    graph.nodes.truncate(root + 1);
    graph.signatures.iter_mut().for_each(|(signature, _)| signature.counted = None);
    for (id, node) in graph.nodes.iter_mut().enumerate() {
        node.flags.set(Flags::WANTED, id == root);
        if frame.values[id].is_some() {
            *node = PackedNode::INPUT;
        }
    }
    let program = Program::new(graph, &frame.chains());
    let frame = Frame {
        contexts: frame.contexts.clone(),
        data: frame.data.clone(),
        values: frame.values[..=root].iter().map(|value| value.as_ref().map(|value| value.hold())).collect(),
        // With witnesses, a run keeps its values.
        witnesses: vec![Witness::default(); root + 1].into(),
        ..Frame::default()
    };
    let mut alone = Run::new(Arc::new(program), frame, run.setup, 0);
    let device = alone.route(None);
    alone.attempt(device, None, None).map(|()| alone)
}
