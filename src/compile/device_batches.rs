//! Groups a wave's steps into the batches that a device runs with one set of launches each.

use std::collections::VecDeque;

use super::schedule::batches;
use super::step::Step;
use crate::backend::{Shape, gpu};
use crate::ir::{Id, Op};
use crate::math::chain::{Chain, Form};

/// A batch does about as many transforms as fit in this much memory. That fills a device, and bounds its scratch.
const MOST_BATCH_BYTES: usize = 128 << 20;
/// Key switches get more, since a batch reads its key once.
const MOST_SWITCH_BYTES: usize = 256 << 20;
/// The grids of the kernels have room for so many ciphertexts.
const MOST_BATCH_STEPS: usize = 256;

#[derive(PartialEq, Eq, Hash)]
enum Kind<'a> {
    Sum {
        limbs: usize,
    },
    Transform {
        to_ntt_form: bool,
        shape: Shape,
    },
    Interpolation,
    Division {
        shape: Shape,
    },
    /// BFV products of two polynomials by two, lifts of plaintexts, or encodings.
    Listed {
        op: Op,
        shape: Shape,
    },
    KeySwitch {
        element: Option<u32>,
        shape: Shape,
        key: &'a [Id],
        rescales: bool,
    },
}

fn kind(step: &Step) -> Option<Kind<'_>> {
    let (shape, key, rescales) = (step.source.shape, &step.inputs[..], step.switches.is_some());
    Some(match step.op {
        _ if step.summed().is_some() => return None,
        None => Kind::Sum { limbs: shape.limbs },
        Some(Op::Transform { form }) => Kind::Transform { to_ntt_form: form == Form::Ntt, shape },
        Some(Op::Interpolate { .. }) => Kind::Interpolation,
        Some(Op::DivideByLastPrime) => Kind::Division { shape },
        Some(Op::Relinearize) => Kind::KeySwitch { element: None, shape, key, rescales },
        Some(Op::ApplyGalois { element }) => Kind::KeySwitch { element: Some(element), shape, key, rescales },
        Some(op @ Op::MultiplyBehz { factor_polys: 2 }) if shape.polys == 2 => Kind::Listed { op, shape },
        Some(op @ (Op::TransformPlain { .. } | Op::Encode)) => Kind::Listed { op, shape },
        Some(_) => return None,
    })
}

/// The stored value that all steps of a batch rotate, if there is one.
pub fn rotated(batch: &[&Step]) -> Option<Id> {
    let rotates =
        |step: &Step| step.lone_source().as_array().filter(|_| step.element().is_some() && step.summed().is_none());
    rotates(batch[0]).filter(|&id| batch[1..].iter().all(|step| rotates(step) == Some(id)))
}

/// How many rotations of the same value as this batch's the `later` ones go on with.
pub fn followers(batch: &[&Step], later: &VecDeque<Vec<&Step>>) -> usize {
    rotated(batch).map_or(0, |id| later.iter().take_while(|other| rotated(other) == Some(id)).map(Vec::len).sum())
}

/// The results of a batch share a block of memory, so with little `room` batches are small.
///
/// Rotations that no other shares a key with are batched last: those of one value, which can be hoisted, and then the rest.
pub fn batches_for_device<'a>(
    steps: impl IntoIterator<Item = &'a Step>,
    chains: &[&Chain],
    room: usize,
) -> Vec<Vec<&'a Step>> {
    let steps = Vec::from_iter(steps);
    // A call that waits for its result is a program of one step, and all that the host does here would delay it.
    if steps.len() == 1 {
        return vec![steps];
    }
    let most_steps = |step: &Step, is_hoisted: bool| {
        let (chain, shape) = (chains[step.context], step.source.shape);
        let transforms = step.op.as_ref().filter(|_| !is_hoisted).map_or(0, |op| op.transforms(chain, shape));
        let bytes = 8 * transforms.max(shape.polys * shape.limbs) * chain.degree();
        let budget = if step.switches_keys() { MOST_SWITCH_BYTES } else { MOST_BATCH_BYTES };
        let most =
            if matches!(kind(step), Some(Kind::Listed { .. })) { gpu::MOST_LISTED_STEPS } else { MOST_BATCH_STEPS };
        (budget.min(room / 64) / bytes).clamp(1, most)
    };
    let (mut all, mut lone) = (Vec::new(), Vec::new());
    for alike in batches(steps, |step| Some((step.context, kind(step)?))) {
        for batch in cut(&alike, most_steps(alike[0], false)) {
            match batch[..] {
                [step] if step.element().is_some() && step.switches.is_none() => lone.push(step),
                _ => all.push(batch),
            }
        }
    }
    let by_source = batches(lone, |step| Some((step.context, step.source.as_array()?)));
    let (hoisted, others): (Vec<_>, Vec<_>) = by_source.into_iter().partition(|alike| alike.len() > 1);
    let others = batches(others.into_iter().flatten(), |step| Some((step.context, step.source.shape)));
    for alike in hoisted.into_iter().chain(others) {
        let most = most_steps(alike[0], rotated(&alike).is_some());
        all.extend(cut(&alike, most.min(gpu::most_rotations(alike[0].source.shape.limbs))));
    }
    all
}

/// Into as few batches of up to `most` steps as can be, of about one size.
fn cut<'a>(steps: &[&'a Step], most: usize) -> impl Iterator<Item = Vec<&'a Step>> {
    steps.chunks(steps.len().div_ceil(steps.len().div_ceil(most.max(1)))).map(Vec::from)
}
