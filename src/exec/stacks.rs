//! The batches that only a device has: BFV products, lifts of plaintexts and encodings. Each is one set of launches.

use super::frame::Frame;
use crate::backend::gpu::{DeviceArray, Session};
use crate::backend::sums::Sum;
use crate::backend::{Backend, Shape};
use crate::compile::Step;
use crate::context::Context;
use crate::error::Result;
use crate::ir::{Id, Op};
use crate::math::chain::Form;
use crate::stats::{STATS, Shortcut};

pub fn takes(steps: &[&Step]) -> bool {
    steps.len() > 1 && matches!(steps[0].op, Some(Op::MultiplyBehz { .. } | Op::TransformPlain { .. } | Op::Encode))
}

/// The result of each step. `array` gives the words of each value that the steps read.
pub fn run<'a>(
    session: &Session,
    (steps, frame, context): (&[&Step], &Frame, &Context),
    array: impl Fn(Id) -> &'a DeviceArray + Sync,
) -> Result<Vec<DeviceArray>> {
    let limbs = steps[0].source.shape.limbs;
    match steps[0].op {
        Some(Op::TransformPlain { len }) => {
            let source = |step: &&Step| array(step.source.as_array().expect("a plaintext is never a sum"));
            let lift = super::plain::plain_lift(&context.chain, len, Form::Ntt);
            Ok(session.lift_each(limbs, &Vec::from_iter(steps.iter().map(source)), lift)?.split(steps.len()))
        }
        Some(Op::Encode) => {
            let messages = Vec::from_iter(steps.iter().map(|step| frame.data(step.result).message()));
            let mut results = Vec::new();
            for alike in messages.chunk_by(|a, b| a.is_encoded_like(b)) {
                let values = Vec::from_iter(alike.iter().map(|message| message.values()));
                let all = session.encode_each(limbs, &values, alike[0].scale, context.slot_tables())?;
                results.extend(if alike.len() > 1 { all.split(alike.len()) } else { vec![all] });
            }
            Ok(results)
        }
        _ => multiply(session, steps, frame, array),
    }
}

/// A factor that several products have is extended to the auxiliary primes once.
fn multiply<'a>(
    session: &Session,
    steps: &[&Step],
    frame: &Frame,
    array: impl Fn(Id) -> &'a DeviceArray + Sync,
) -> Result<Vec<DeviceArray>> {
    let (shape, mut factors) = (Shape { polys: 2, ..steps[0].source.shape }, Vec::new());
    let mut place = |factor: Sum<Id>| {
        factors.iter().position(|known| *known == factor).unwrap_or_else(|| {
            factors.push(factor);
            factors.len() - 1
        })
    };
    let pairs = Vec::from_iter(steps.iter().map(|step| {
        let first = place(frame.sum(&step.source));
        [first, step.inputs.first().map_or(first, |&second| place(Sum::of(second, shape)))]
    }));
    let distinct = pairs.iter().map(|[first, second]| 1 + usize::from(first != second)).sum::<usize>();
    STATS.count_shortcut(Shortcut::SharedFactor, distinct - factors.len());
    let mut stack = DeviceArray::default();
    session.stack(&factors, array, &mut stack)?;
    Ok(session.behz_products(shape.limbs, &stack, &pairs)?.split(steps.len()))
}
