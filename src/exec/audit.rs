//! SEAL's transparency checks for the calls of one program, made after it has run.
//! Their shadows have predicted that they pass.
//!
//! Every call is checked, even one whose result was never stored. The host has the leading words of the stored values,
//! and follows them through the rest. Only a value whose words all come to zero is computed again, and scanned.

use std::sync::Arc;

use super::frame::Frame;
use super::run::Run;
use crate::compile::Program;
use crate::error::Result;
use crate::ir::{Call, Flags, Id, Op, PackedNode, Witness, follow};
use crate::store::{Doubt, Value};
use crate::system::tenancy::slot_of_this_thread;

/// Replaces the open doubt of each of the run's results with a verdict.
pub fn audit(run: &mut Run) -> Result<()> {
    let program = Arc::clone(&run.program);
    let (graph, nodes) = (&program.graph, program.graph.unpack());
    let unchecked = Vec::from_iter((0..nodes.len()).filter(|&id| graph.has(id, Flags::AWAITS_CHECK)));
    let calls = || unchecked.iter().filter_map(|&id| Some((id, nodes[id].call.as_ref()?)));
    run.evidence.collect(&run.frame);
    let mut witnesses = run.frame.witnesses.lock().clone();
    // A transparent value stays so when it is divided. That settles a key switch that was merged with its rescale.
    for (id, call) in calls().filter(|(_, call)| call.op == Op::DivideByLastPrime) {
        witnesses[call.operands[0]].is_opaque |= witnesses[id].is_opaque;
    }

    // A call that was never in doubt may still lie on the way to one that is.
    for (id, call) in nodes.iter().enumerate().filter_map(|(id, node)| Some((id, node.call.as_ref()?))) {
        witnesses[id] = followed(&run.frame, id, call, &witnesses);
    }

    let mut verdicts = vec![Doubt::None; nodes.len()];
    for &id in &unchecked {
        let Some(call) = &nodes[id].call else {
            verdicts[id] = run.frame.content(id).verdict()?;
            continue;
        };
        let inherited = call.operands.iter().map(|&operand| &verdicts[operand]).find(|doubt| doubt.is_inherited());
        verdicts[id] = match inherited {
            Some(finding) => finding.clone(),
            None if graph.has(id, Flags::NEEDS_CHECK) && !witnesses[id].is_opaque && is_transparent(run, id, call)? => {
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

fn followed(frame: &Frame, id: Id, call: &Call, witnesses: &[Witness]) -> Witness {
    let known = witnesses[id];
    if known.words.is_known() {
        return known;
    }
    let (polys, root) = (call.op.result_shape(call.shape).polys, &frame.contexts[call.context].first_root);
    let followed = follow(&call.op, frame.data(id), polys, root, |index| &witnesses[call.operands[index]]);
    Witness { is_opaque: known.is_opaque || followed.is_opaque, ..followed }
}

fn is_transparent(run: &mut Run, id: Id, call: &Call) -> Result<bool> {
    if run.frame.values[id].is_none() {
        run.frame.values[id] = Some(compute_again(run, id, call)?);
    }
    run.frame.content(id).is_transparent()
}

/// Runs a program that stores only `root`, whose `call` that is, and takes all values that `run` still has as its inputs.
fn compute_again(run: &Run, root: Id, call: &Call) -> Result<Value> {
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
    let result = Value::temporary(frame.contexts[call.context].bounds(call.op.result_moduli(call.shape)));
    let values = frame.values[..root].iter().map(Option::as_ref).chain([Some(&result)]);
    let frame = Frame {
        contexts: frame.contexts.clone(),
        data: frame.data.clone(),
        values: values.map(|value| value.map(|value| value.hold())).collect(),
        ..Frame::default()
    };
    let mut again = Run::new(Arc::new(program), frame, run.setup, 0);
    let device = again.route(None, slot_of_this_thread());
    again.attempt(device, None, None).map(|()| result)
}
