//! A sum of rotations of one ciphertext, each times a plaintext. A device takes that as one step.

use std::borrow::{Borrow, BorrowMut};

use super::processor::OnDevice;
use super::steps::Batch;
use super::switching::KeySwitches;
use crate::backend::gpu::{DeviceArray, Session};
use crate::backend::sums::{Factor, Sum, Term};
use crate::backend::switching::{Method, Switch};
use crate::backend::{Backend, Sign};
use crate::compile::Switches;
use crate::error::Result;
use crate::ir::Id;
use crate::stats::{STATS, Shortcut};

/// The sum, and the leading words of each rotation. `array` gives the words of each value that the step reads.
pub fn on_device<'a>(
    processor: &OnDevice,
    (batch, Switches { terms, factors, elements, .. }): (&Batch, &Switches),
    key_switches: &KeySwitches,
    array: impl Fn(Id) -> &'a DeviceArray + Sync,
) -> Result<(DeviceArray, Vec<(Id, DeviceArray)>)> {
    let (source, key) = (batch.sum(&terms[0].source), Vec::from_iter(batch.keys().flatten().map(|&id| array(id))));
    let switch = Switch { limbs: source.shape.limbs, elements, key: &key, rescales: false };
    let factors =
        Vec::from_iter(factors.iter().map(|factor| Factor { array: array(factor.array), shape: factor.shape }));
    let [mut sum, mut leading_words] = Default::default();
    let stack = |session: &Session, count, target: &mut _| session.stack(&vec![source.clone(); count], &array, target);
    key_switches.run_with(processor, switch, stack, &mut sum, |session, method, target| {
        session.sum_rotated_products((switch, method), &factors, [target, &mut leading_words])
    })?;
    STATS.count_shortcut(Shortcut::FusedRotation, terms.len());
    Ok((sum, terms.iter().map(|term| term.result).zip(leading_words.split(terms.len())).collect()))
}

/// For a step that was made for a device, which has then not taken it.
pub fn one_by_one<'a, B: Backend<Words: 'a>>(
    backend: &B,
    (switch, source): (Switch<B::Words>, &Sum<Id>),
    (factors, degree): (&[Factor<Id>], usize),
    array: impl Fn(Id) -> &'a B::Words + Sync,
    target: &mut B::Words,
) -> Result<()> {
    let (shape, mut rotations) = (switch.shape(), Vec::new());
    for (elements, key) in switch.elements.chunks(1).zip(switch.key.chunks(switch.limbs)) {
        let mut rotation = backend.temporary(shape.words(degree))?;
        backend.stack(std::slice::from_ref(source), &array, rotation.borrow_mut())?;
        backend.switch_keys(Switch { elements, key, ..switch }, Method::Direct, rotation.borrow_mut())?;
        rotations.push(rotation);
    }
    let arrays = rotations.iter().zip(factors).flat_map(|(rotation, factor)| [rotation.borrow(), array(factor.array)]);
    let product = |(number, factor): (usize, &Factor<Id>)| {
        let factors = [Factor { array: 2 * number, shape }, Factor { array: 2 * number + 1, ..*factor }].map(Some);
        Term { sign: Sign::Plus, weights: None, factors }
    };
    let (arrays, terms) = (Vec::<&B::Words>::from_iter(arrays), factors.iter().enumerate().map(product).collect());
    backend.sums(&[Sum { shape, terms }], |place| arrays[place], &mut [target])
}
