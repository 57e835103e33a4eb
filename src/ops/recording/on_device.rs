//! Runs independent steps on a device. Those of one kind and shape take the launches of one.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::graph::Graph;
use super::rewrite::{Id, Step};
use super::schedule::batches;
use super::switch_sums::Switches;
use crate::backend::Shape;
use crate::backend::gpu::{self, Device, DeviceArray, LeadingWords, Session, Shared, Switch, Tables};
use crate::backend::sums::Sum;
use crate::error::Result;
use crate::math::chain::Form;
use crate::ops::context::Context;
use crate::ops::device_switching::DeviceSwitch;
use crate::ops::key_upload::upload_key;
use crate::ops::op::Op;
use crate::ops::placement::with_room;
use crate::ops::work::Work;
use crate::residency::Leading;
use crate::settings::Policy;
use crate::stats::{STATS, Shortcut};

/// A batch does about as many transforms as fit in this much memory. That fills a device, and bounds its scratch.
const MOST_BATCH_BYTES: usize = 256 << 20;
/// The grids of the kernels have room for so many ciphertexts.
const MOST_BATCH_STEPS: usize = 256;

#[derive(PartialEq, Eq, Hash)]
enum Kind<'a> {
    Sum { limbs: usize },
    Transform { to_ntt_form: bool, shape: Shape },
    Division { shape: Shape },
    KeySwitch { element: Option<u32>, shape: Shape, key: &'a [Id], rescales: bool },
}

fn kind(step: &Step) -> Option<Kind<'_>> {
    let (shape, key, rescales) = (step.source.shape, &step.inputs[..], step.switches.is_some());
    Some(match step.op {
        _ if summed(step).is_some() => return None,
        None => Kind::Sum { limbs: shape.limbs },
        Some(Op::Transform { form }) => Kind::Transform { to_ntt_form: form == Form::Ntt, shape },
        Some(Op::DivideByLastPrime) => Kind::Division { shape },
        Some(Op::Relinearize) => Kind::KeySwitch { element: None, shape, key, rescales },
        Some(Op::ApplyGalois { element }) => Kind::KeySwitch { element: Some(element), shape, key, rescales },
        Some(_) => return None,
    })
}

/// The terms of a step that is a sum of several key switches.
fn summed(step: &Step) -> Option<&Switches> {
    step.switches.as_deref().filter(|switches| switches.terms.len() > 1)
}

/// What a step applies its operation to, unless it has several terms.
fn source(step: &Step) -> &Sum<Id> {
    step.switches.as_ref().map_or(&step.source, |switches| &switches.terms[0].source)
}

/// The stored value that all steps of a batch rotate, if there is one.
fn rotated(batch: &[&Step]) -> Option<Id> {
    let rotates = |step: &Step| source(step).as_array().filter(|_| element(step).is_some() && summed(step).is_none());
    rotates(batch[0]).filter(|&id| batch[1..].iter().all(|step| rotates(step) == Some(id)))
}

fn element(step: &Step) -> Option<u32> {
    step.op.as_ref()?.as_key_switch()?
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
    graph: &Graph,
    room: usize,
) -> Vec<Vec<&'a Step>> {
    let steps = Vec::from_iter(steps);
    // A call that waits for its result is a flush of one step, and all that the host does here would delay it.
    if steps.len() == 1 {
        return vec![steps];
    }
    let most_steps = |step: &Step, is_hoisted: bool| {
        let (chain, shape) = (&graph.contexts[step.context].chain, step.source.shape);
        let transforms = step.op.as_ref().filter(|_| !is_hoisted).map_or(0, |op| op.transforms(chain, shape));
        let bytes = 8 * transforms.max(shape.polys * shape.limbs) * chain.degree();
        (MOST_BATCH_BYTES.min(room / 64) / bytes).clamp(1, MOST_BATCH_STEPS)
    };
    let (mut all, mut lone) = (Vec::new(), Vec::new());
    for alike in batches(steps, |step| Some((step.context, kind(step)?))) {
        for batch in cut(&alike, most_steps(alike[0], false)) {
            match batch[..] {
                [step] if element(step).is_some() && step.switches.is_none() => lone.push(step),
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

pub struct Results {
    pub arrays: Vec<DeviceArray>,
    pub report: Option<LeadingWords>,
}

pub struct Run<'a> {
    pub batch: &'a [&'a Step],
    pub graph: &'a Graph,
    pub device: &'static Device,
    pub policy: Policy,
    /// As [`followers`] counts them.
    pub followers: usize,
    /// Only for a batch of one step.
    pub wants_report: bool,
}

impl Run<'_> {
    /// `None` if the device cannot take the batch.
    pub fn with_room(&self) -> Result<Option<Results>> {
        let (&Self { batch, graph, device, .. }, context) = (self, self.context());
        let (limbs, is_key_switch) = (batch[0].source.shape.limbs, batch[0].op.as_ref().is_some_and(Op::switches_keys));
        if !gpu::supports(&context.chain, limbs) {
            return Ok(None);
        }
        let (elements, inputs) = self.elements_and_inputs();
        // The operands that are on the device are kept across attempts, so that eviction cannot take them.
        let mut operands = vec![None; graph.held.len()];
        let results = with_room(context, device, || {
            let tables = context.tables(device, self.policy);
            if is_key_switch {
                for key in inputs.chunks(limbs) {
                    upload_key(context, device, &tables, key.iter().map(|&id| graph.content(id)))?;
                }
            }
            for id in batch.iter().flat_map(|step| step.reads()) {
                if operands[id].is_none() {
                    operands[id] = Some(graph.content(id).on_device(device)?);
                }
            }
            let array = |id: Id| operands[id].as_ref().expect("every operand has been brought to the device");
            let inputs: SmallVec<[_; 32]> = inputs.iter().map(|&id| array(id)).collect();
            if !is_key_switch {
                return self.apply(&tables, &inputs, array);
            }
            let rescales = batch[0].switches.as_ref().is_some_and(|switches| switches.rescales);
            let switch = Switch { limbs, elements: &elements, key: &inputs, rescales };
            match summed(batch[0]) {
                Some(switches) => self.sum_switches(&tables, switch, switches, array),
                None => self.switch_keys(&tables, switch, array),
            }
        })?;
        STATS.count_shortcut(Shortcut::BatchedStep, if results.is_some() && batch.len() > 1 { batch.len() } else { 0 });
        Ok(results)
    }

    /// Those of the first step, or of each if they have several keys.
    fn elements_and_inputs(&self) -> (SmallVec<[u32; 4]>, SmallVec<[Id; 32]>) {
        let first = self.batch[0];
        let are_alike = |step: &&Step| step.inputs == first.inputs && element(step) == element(first);
        let steps = if self.batch[1..].iter().all(are_alike) { &self.batch[..1] } else { self.batch };
        let elements = match summed(first) {
            Some(Switches { elements, .. }) if !elements.is_empty() => elements[..].into(),
            _ => steps.iter().filter_map(|step| element(step)).collect(),
        };
        (elements, steps.iter().flat_map(|step| step.inputs.iter().copied()).collect())
    }

    fn context(&self) -> &Context {
        &self.graph.contexts[self.batch[0].context]
    }

    fn apply<'d>(
        &self,
        tables: &Tables,
        inputs: &[&DeviceArray],
        array: impl Fn(Id) -> &'d DeviceArray,
    ) -> Result<Results> {
        let (session, shape) = (Session::new(tables)?, self.batch[0].source.shape);
        let Some(op) = &self.batch[0].op else {
            session.ask_for_report(self.wants_report);
            let mut arrays = session.sums(&Vec::from_iter(self.batch.iter().map(|step| &step.source)), array)?;
            return session.finish(&mut arrays).map(|report| Results { arrays, report });
        };
        let mut stack = self.stack(&session, array)?;
        session.ask_for_report(self.wants_report);
        op.apply(
            &session,
            self.context(),
            Shape { polys: shape.polys * self.batch.len(), ..shape },
            &mut stack,
            inputs,
        )?;
        self.finish(session, stack)
    }

    fn switch_keys<'d>(
        &self,
        tables: &Tables,
        switch: Switch,
        array: impl Fn(Id) -> &'d DeviceArray,
    ) -> Result<Results> {
        let (graph, count, followers) = (self.graph, self.batch.len(), self.followers);
        let source = rotated(self.batch).filter(|_| switch.elements.len() == count && !self.policy.never_reuses);
        let source = source.map(|id| (&**graph.content(id), array(id)));
        let choice = DeviceSwitch { tables, chain: &self.context().chain, switch, count, source, followers };
        let shared = choice.choose(self.batch[0].inputs.iter().map(|&id| graph.content(id)))?;

        let session = Session::new(tables)?;
        let stack = match (&shared, source) {
            (Shared::Digits(_), Some((_, source))) => source.clone(),
            _ => self.stack(&session, array)?,
        };
        session.ask_for_report(self.wants_report);
        let switched = session.switch_key(switch, &stack, &shared)?;
        let shortcut = match shared {
            Shared::Nothing => switch.rescales.then_some(Shortcut::MergedDivision),
            Shared::Digits(_) => Some(Shortcut::HoistedRotation),
            Shared::PreparedKey(_) => Some(Shortcut::DecomposedKey),
        };
        shortcut.inspect(|&shortcut| STATS.count_shortcut(shortcut, count));
        self.finish(session, switched)
    }

    /// The terms are never stored, so their values get only the leading words, for the transparency check.
    fn sum_switches<'d>(
        &self,
        tables: &Tables,
        switch: Switch,
        Switches { terms, .. }: &Switches,
        array: impl Fn(Id) -> &'d DeviceArray,
    ) -> Result<Results> {
        let (session, context) = (Session::new(tables)?, self.context());
        let stack = session.stacked_sums(&Vec::from_iter(terms.iter().map(|term| &term.source)), array)?;
        let (mut sum, mut first_limbs) = session.sum_switches(switch, &stack, context.checks_transparency)?;
        session.finish([&mut sum].into_iter().chain(&mut first_limbs))?;
        if let Some(limbs) = &first_limbs {
            let places = Vec::from_iter((0..2 * terms.len()).map(|poly| (limbs, poly * context.chain.degree())));
            for (term, words) in terms.iter().zip(self.device.read_words(&places)?.chunks(2)) {
                self.graph.content(term.rescaled).learn(|known| known.with_words(Leading::of(words.iter().copied())));
            }
        }
        let shortcut = if switch.has_several_keys() { Shortcut::SummedRemainder } else { Shortcut::SummedSwitch };
        STATS.count_shortcut(shortcut, terms.len());
        Ok(Results { arrays: vec![sum], report: None })
    }

    /// The sources of the steps, one after another.
    fn stack<'d>(&self, session: &Session, array: impl Fn(Id) -> &'d DeviceArray) -> Result<DeviceArray> {
        let sums = Vec::from_iter(self.batch.iter().map(|step| source(step)));
        match (&sums[..], sums[0].as_array()) {
            ([source], _) if source.terms.is_empty() => Ok(DeviceArray::default()),
            ([_], Some(id)) => Ok(array(id).clone()),
            _ => session.stacked_sums(&sums, array),
        }
    }

    fn finish(&self, session: Session, mut stack: DeviceArray) -> Result<Results> {
        let (report, count) = (session.finish([&mut stack])?, self.batch.len());
        Ok(Results { arrays: if count == 1 { vec![stack] } else { stack.split(count) }, report })
    }
}
