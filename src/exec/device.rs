//! Gives a batch of steps its words on a device, and runs it there until it fits.

use super::frame::Frame;
use super::placement::with_room;
use super::processor::{OnDevice, Processor};
use super::stacks;
use super::steps::Batch;
use super::uploads::{upload_key, upload_operands};
use crate::backend::gpu::{self, Device, DeviceArray, LeadingWords};
use crate::compile::Step;
use crate::error::Result;
use crate::ir::Id;
use crate::settings::Policy;

pub struct Results {
    /// One for each step.
    pub arrays: Vec<DeviceArray>,
    pub report: Option<LeadingWords>,
}

/// `None` if the device cannot take the steps. `followers` are as [`crate::compile::followers`] counts them, and only a
/// lone step can be asked for a report.
pub fn run(
    steps: &[&Step],
    frame: &Frame,
    (device, policy): (&'static Device, Policy),
    followers: usize,
    wants_report: bool,
) -> Result<Option<Results>> {
    let (context, batch) = (&*frame.contexts[steps[0].context], Batch::new(steps, frame));
    if !gpu::supports(&context.chain, steps[0].source.shape.limbs) {
        return Ok(None);
    }
    // The operands that are on the device are kept across attempts, so that eviction cannot take them.
    let mut operands = vec![None; frame.values.len()];
    with_room(context, device, || {
        let tables = context.tables(device, policy);
        let mut keep = |id: Id| match operands[id] {
            Some(_) => Ok(()),
            None => frame.content(id).on_device(device).map(|array| operands[id] = Some(array)),
        };
        for key in batch.keys() {
            upload_key(device, &tables, key.iter().map(|&id| frame.content(id)))?;
            key.iter().copied().try_for_each(&mut keep)?;
        }
        // Most operands are there already, and one look at each settles that.
        let mut missing = Vec::new();
        for id in steps.iter().flat_map(|step| step.reads()) {
            if operands[id].is_none() {
                operands[id] = frame.content(id).use_replica(device);
                missing.extend(operands[id].is_none().then_some(id));
            }
        }
        missing.sort_unstable();
        missing.dedup();
        upload_operands(device, &tables, missing.iter().map(|&id| frame.content(id)))?;
        for id in missing {
            operands[id] = Some(frame.content(id).on_device(device)?);
        }

        let processor = OnDevice::new(context, &tables, wants_report);
        let mut key_switches = batch.key_switches(&processor);
        if let Some(key_switches) = &mut key_switches {
            key_switches.followers = followers;
            key_switches.note();
        }
        let array = |id: Id| operands[id].as_ref().expect("every operand has been brought to the device");
        if stacks::takes(steps) {
            let mut arrays = vec![DeviceArray::default(); steps.len()];
            processor.compute(&mut Vec::from_iter(&mut arrays), |session, targets| {
                let results = stacks::run(session, (steps, frame, context), array)?;
                targets.iter_mut().zip(results).for_each(|(target, result)| **target = result);
                Ok(())
            })?;
            return Ok(Results { arrays, report: None });
        }
        let mut arrays = vec![DeviceArray::default(); batch.targets()];
        batch.run(&processor, key_switches.as_ref(), array, &mut Vec::from_iter(&mut arrays))?;
        let arrays = if arrays.len() == steps.len() { arrays } else { arrays.remove(0).split(steps.len()) };
        Ok(Results { arrays, report: processor.into_report() })
    })
}
