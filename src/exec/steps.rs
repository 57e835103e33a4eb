//! Computes a batch of like steps of a program, on any processor.

use smallvec::SmallVec;

use super::apply::apply;
use super::frame::Frame;
use super::keys::CompactKey;
use super::processor::Processor;
use super::rotated_products::one_by_one;
use super::switching::KeySwitches;
use crate::backend::sums::Sum;
use crate::backend::switching::Switch;
use crate::backend::{Backend, Shape};
use crate::compile::{Source, Step, Switches, rotated};
use crate::error::Result;
use crate::ir::{Id, Leading, Op};
use crate::stats::{STATS, Shortcut};

/// Either any sums at one level, or steps with one operation and one shape.
pub struct Batch<'a> {
    pub steps: &'a [&'a Step],
    frame: &'a Frame,
    /// The Galois elements and the inputs: those of the first step, or of each if they have several keys.
    elements: SmallVec<[u32; 4]>,
    inputs: SmallVec<[Id; 32]>,
}

impl<'a> Batch<'a> {
    pub fn new(steps: &'a [&'a Step], frame: &'a Frame) -> Self {
        let first = steps[0];
        let is_alike = |step: &&Step| step.inputs == first.inputs && step.element() == first.element();
        let distinct = if steps[1..].iter().all(is_alike) { &steps[..1] } else { steps };
        let elements = match first.summed() {
            Some(Switches { elements, .. }) if !elements.is_empty() => elements[..].into(),
            _ => distinct.iter().filter_map(|step| step.element()).collect(),
        };
        Self { steps, frame, elements, inputs: distinct.iter().flat_map(|step| step.inputs.iter().copied()).collect() }
    }

    /// The entries of each key that the steps use.
    pub fn keys(&self) -> impl Iterator<Item = &[Id]> {
        self.inputs.chunks(self.steps[0].source.shape.limbs).filter(|_| self.steps[0].switches_keys())
    }

    pub fn sum(&self, source: &Source) -> Sum<Id> {
        self.frame.sum(source)
    }

    /// Sums have a target each. The results of other steps come one after another in one target.
    pub fn targets(&self) -> usize {
        if self.steps[0].op.is_none() { self.steps.len() } else { 1 }
    }

    /// What the choice of a method needs, if the steps are key switches that are not summed.
    pub fn key_switches(&self, processor: &impl Processor) -> Option<KeySwitches> {
        let (first, count) = (self.steps[0], self.steps.len());
        let holder = |id: Id| self.frame.content(id).derived(processor.place().device());
        if let Some(Switches { terms, .. }) = first.rotated_products().filter(|_| processor.place().device().is_some())
        {
            let source = terms[0].source.as_array().map(holder);
            return Some(KeySwitches::new(processor, first.source.shape.limbs, terms.len(), source, Default::default));
        }
        (first.switches_keys() && first.summed().is_none()).then(|| {
            let source = rotated(self.steps).filter(|_| self.elements.len() == count).map(holder);
            let one_key = || self.inputs.iter().copied().filter(|_| self.elements.len() < 2);
            let entries =
                || (one_key().map(holder).collect(), CompactKey::of(one_key().map(|id| self.frame.content(id))));
            KeySwitches::new(processor, first.source.shape.limbs, count, source, entries)
        })
    }

    /// `array` gives the words of each value that the steps read.
    pub fn run<'w, P: Processor<Words: 'w>>(
        &self,
        processor: &P,
        key_switches: Option<&KeySwitches>,
        array: impl Fn(Id) -> &'w P::Words + Sync,
        targets: &mut [&mut P::Words],
    ) -> Result<()> {
        let (first, shape) = (self.steps[0], self.steps[0].source.shape);
        let sources = |count| Vec::from_iter(self.steps[..count].iter().map(|step| self.frame.sum(step.lone_source())));
        let Some(op) = first.op else {
            let sums = sources(self.steps.len());
            return processor.compute(targets, |backend, targets| backend.sums(&sums, array, targets));
        };
        let mut inputs: SmallVec<[_; 32]> = self.inputs.iter().map(|&id| array(id)).collect();
        let rescales = first.switches.as_ref().is_some_and(|switches| switches.rescales);
        let switch = Switch { limbs: shape.limbs, elements: &self.elements, key: &inputs, rescales };
        let stack = |backend: &P::Backend, count, target: &mut P::Words| backend.stack(&sources(count), &array, target);
        if let Some(Switches { terms, factors, .. }) = first.rotated_products() {
            let (source, degree) = (self.sum(&terms[0].source), processor.context().chain.degree());
            return processor.compute(targets, |backend, targets| {
                one_by_one(backend, (switch, &source), (factors, degree), &array, targets[0])
            });
        }
        if let Some(switches) = first.summed() {
            return self.sum_switches(processor, switch, switches, &array, targets);
        }
        if let Some(key_switches) = key_switches {
            return key_switches.run(processor, switch, stack, targets[0]);
        }

        if let Op::Transform { form } = op {
            let sums = sources(self.steps.len());
            return processor
                .compute(targets, |backend, targets| backend.stack_and_transform(&sums, &array, targets[0], form));
        }

        // A division can read a stored source where it is, and an encoding has no source.
        let dividend = first.source.as_array().filter(|_| op == Op::DivideByLastPrime && self.steps.len() == 1);
        inputs.extend(dividend.map(&array));
        processor.compute(targets, |backend, targets| {
            if dividend.is_none() && !first.source.terms.is_empty() {
                stack(backend, self.steps.len(), targets[0])?;
            }
            let stacked = Shape { polys: shape.polys * self.steps.len(), ..shape };
            apply((op, self.frame.data(first.result)), backend, processor.context(), stacked, targets[0], &inputs)
        })
    }

    /// The terms are never stored, so their values get only the leading words, for the transparency check.
    fn sum_switches<'w, P: Processor<Words: 'w>>(
        &self,
        processor: &P,
        switch: Switch<P::Words>,
        Switches { terms, .. }: &Switches,
        array: impl Fn(Id) -> &'w P::Words + Sync,
        targets: &mut [&mut P::Words],
    ) -> Result<()> {
        let sources = Vec::from_iter(terms.iter().map(|term| self.frame.sum(&term.source)));
        let wants_words = processor.context().checks_transparency;
        let words = processor.compute(targets, |backend, targets| {
            backend.sum_switches(switch, &sources, array, wants_words, targets[0])
        })?;
        terms.iter().zip(words).for_each(|(term, words)| self.frame.learn(term.result, Leading::of(words)));
        let shortcut = if switch.has_several_keys() { Shortcut::SummedRemainder } else { Shortcut::SummedSwitch };
        STATS.count_shortcut(shortcut, terms.len());
        Ok(())
    }
}
