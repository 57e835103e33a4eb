//! Runs independent steps on a device. Those of one kind and shape take the launches of one.

use smallvec::SmallVec;

use super::graph::Graph;
use super::rewrite::{Id, Step};
use super::schedule::batches;
use crate::backend::Shape;
use crate::backend::gpu::{self, Device, DeviceArray, LeadingWords, Session};
use crate::error::Result;
use crate::math::chain::Form;
use crate::ops::key_upload::upload_key;
use crate::ops::op::Op;
use crate::ops::placement::with_room;
use crate::ops::work::Work;
use crate::settings::Policy;
use crate::stats::{STATS, Shortcut};

/// A batch does about as many transforms as fit in this much memory. That fills a device, and bounds its scratch.
const MOST_BATCH_BYTES: usize = 128 << 20;
/// The grids of the kernels have room for so many ciphertexts.
const MOST_BATCH_STEPS: usize = 256;

#[derive(PartialEq, Eq, Hash)]
enum Kind<'a> {
    Sum { limbs: usize },
    Transform { to_ntt_form: bool, shape: Shape },
    Division { shape: Shape },
    KeySwitch { element: Option<u32>, shape: Shape, key: &'a [Id] },
}

fn kind(step: &Step) -> Option<Kind<'_>> {
    let (shape, key) = (step.source.shape, &step.inputs[..]);
    Some(match step.op {
        None => Kind::Sum { limbs: shape.limbs },
        Some(Op::Transform { form }) => Kind::Transform { to_ntt_form: form == Form::Ntt, shape },
        Some(Op::DivideByLastPrime) => Kind::Division { shape },
        Some(Op::Relinearize) => Kind::KeySwitch { element: None, shape, key },
        Some(Op::ApplyGalois { element }) => Kind::KeySwitch { element: Some(element), shape, key },
        Some(_) => return None,
    })
}

/// The results of a batch share a block of memory, so with little `room` batches are small.
pub fn batches_for_device<'a>(
    steps: impl IntoIterator<Item = &'a Step>,
    graph: &Graph,
    room: usize,
) -> Vec<Vec<&'a Step>> {
    let mut all = Vec::new();
    for alike in batches(steps, |step| Some((step.context, kind(step)?))) {
        let (chain, shape) = (&graph.contexts[alike[0].context].chain, alike[0].source.shape);
        let limbs = alike[0].op.as_ref().map_or(0, |op| op.transforms(chain, shape)).max(shape.polys * shape.limbs);
        let most = (MOST_BATCH_BYTES.min(room / 64) / (8 * limbs * chain.degree())).clamp(1, MOST_BATCH_STEPS);
        all.extend(alike.chunks(alike.len().div_ceil(alike.len().div_ceil(most))).map(Vec::from));
    }
    all
}

pub struct Results {
    pub arrays: Vec<DeviceArray>,
    pub report: Option<LeadingWords>,
}

/// `None` if the device cannot take the batch. A batch that `wants_report` has one step.
pub fn run(
    batch: &[&Step],
    graph: &Graph,
    device: &'static Device,
    policy: Policy,
    wants_report: bool,
) -> Result<Option<Results>> {
    let context = &*graph.contexts[batch[0].context];
    if !gpu::supports(&context.chain, batch[0].source.shape.limbs) {
        return Ok(None);
    }
    // The operands that are on the device are kept across attempts, so that eviction cannot take them.
    let mut operands = vec![None; graph.held.len()];
    let results = with_room(context, device, || {
        let tables = context.tables(device, policy);
        if batch[0].op.as_ref().is_some_and(Op::switches_keys) {
            upload_key(context, device, &tables, batch[0].inputs.iter().map(|&id| graph.content(id)))?;
        }
        for id in batch.iter().flat_map(|step| step.reads()) {
            if operands[id].is_none() {
                operands[id] = Some(graph.content(id).on_device(device)?);
            }
        }
        let array = |id: Id| operands[id].as_ref().expect("every operand has been brought to the device");
        let sums = Vec::from_iter(batch.iter().map(|step| &step.source));
        let session = Session::new(&tables)?;
        let Some(op) = &batch[0].op else {
            session.ask_for_report(wants_report);
            let mut arrays = session.sums(&sums, array)?;
            return session.finish(&mut arrays).map(|report| Results { arrays, report });
        };
        let mut stack = match sums[..] {
            [source] if source.terms.is_empty() => DeviceArray::default(),
            _ => match sums[0].as_array().filter(|_| sums.len() == 1) {
                Some(id) => array(id).clone(),
                None => session.stacked_sums(&sums, array)?,
            },
        };
        let shape = Shape { polys: sums[0].shape.polys * batch.len(), ..sums[0].shape };
        let inputs: SmallVec<[_; 32]> = batch[0].inputs.iter().map(|&id| array(id)).collect();
        session.ask_for_report(wants_report);
        op.apply(&session, context, shape, &mut stack, &inputs)?;
        let report = session.finish([&mut stack])?;
        Ok(Results { arrays: if batch.len() == 1 { vec![stack] } else { stack.split(batch.len()) }, report })
    })?;
    STATS.count_shortcut(Shortcut::BatchedStep, if results.is_some() && batch.len() > 1 { batch.len() } else { 0 });
    Ok(results)
}
