//! Gives a batch of steps its words on a device, and runs it there until it fits.

use super::frame::Frame;
use super::keys::{key_on_device, make_room_for_next_key};
use super::placement::with_room;
use super::processor::{OnDevice, Processor};
use super::steps::Batch;
use super::uploads::upload_operands;
use super::{rotated_products, stacks};
use crate::backend::gpu::{self, Device, DeviceArray, LeadingWords};
use crate::compile::Step;
use crate::error::Result;
use crate::ir::Id;
use crate::settings::Policy;

pub struct Results {
    /// One for each step.
    pub arrays: Vec<DeviceArray>,
    pub report: Option<LeadingWords>,
    /// Values that a step has computed on its way, each with the leading word of its polynomials.
    pub unstored: Vec<(Id, DeviceArray)>,
}

/// `None` if the device cannot take the steps. `keys` are the entries that the whole program reads. `followers` are as
/// [`crate::compile::followers`] counts them, and only a lone step can be asked for a report.
pub fn run(
    steps: &[&Step],
    (frame, keys): (&Frame, &[Id]),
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
    // The next key is taken to be about as large as this one.
    let next_key_bytes = |operands: &[Option<DeviceArray>]| {
        let lacks = |&id: &Id| {
            frame.values[id].as_ref().is_some_and(|entry| entry.whereabouts([device].into_iter()).holders == 0)
        };
        let own = batch.keys().take(1).flatten().flat_map(|&id| &operands[id]).map(|entry| 8 * entry.len());
        if keys.iter().any(lacks) { own.sum() } else { 0 }
    };
    with_room(context, device, || {
        let tables = context.tables(device, policy);
        for key in batch.keys() {
            if key.iter().any(|&id| operands[id].is_none()) {
                let entries = key_on_device(&tables, key.iter().map(|&id| frame.content(id)))?;
                key.iter().zip(entries).for_each(|(&id, entry)| operands[id] = Some(entry));
            }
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

        if steps[0].switches_keys() {
            make_room_for_next_key(device, || next_key_bytes(&operands))?;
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
            return Ok(Results { arrays, report: None, unstored: Vec::new() });
        }
        if let (Some(switches), Some(key_switches)) = (steps[0].rotated_products(), &key_switches) {
            let (sum, unstored) = rotated_products::on_device(&processor, (&batch, switches), key_switches, array)?;
            return Ok(Results { arrays: vec![sum], report: None, unstored });
        }
        let mut arrays = vec![DeviceArray::default(); batch.targets()];
        batch.run(&processor, key_switches.as_ref(), array, &mut Vec::from_iter(&mut arrays))?;
        let arrays = if arrays.len() == steps.len() { arrays } else { arrays.remove(0).split(steps.len()) };
        Ok(Results { arrays, report: processor.into_report(), unstored: Vec::new() })
    })
}
