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
const MOST_BATCH_BYTES: usize = 128 << 20;
/// Key switches take so many times as much, since a batch reads their key once.
const KEY_SWITCH_FACTOR: usize = 4;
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

/// The stored value that a batch rotates, if it is just that one rotation.
fn rotated(batch: &[&Step]) -> Option<Id> {
    let [step @ Step { op: Some(Op::ApplyGalois { .. }), .. }] = batch else { return None };
    source(step).as_array().filter(|_| summed(step).is_none())
}

/// How many of the `later` batches go on to rotate the same value as this one.
pub fn followers(batch: &[&Step], later: &VecDeque<Vec<&Step>>) -> usize {
    rotated(batch).map_or(0, |id| later.iter().take_while(|other| rotated(other) == Some(id)).count())
}

/// The rotations of one value are put next to each other. The results of a batch share a block of memory, so with
/// little `room` batches are small.
pub fn batches_for_device<'a>(
    steps: impl IntoIterator<Item = &'a Step>,
    graph: &Graph,
    room: usize,
) -> Vec<Vec<&'a Step>> {
    let mut all = Vec::new();
    for alike in batches(steps, |step| Some((step.context, kind(step)?))) {
        let (chain, shape) = (&graph.contexts[alike[0].context].chain, alike[0].source.shape);
        let limbs = alike[0].op.as_ref().map_or(0, |op| op.transforms(chain, shape)).max(shape.polys * shape.limbs);
        let factor = if alike[0].op.as_ref().is_some_and(Op::switches_keys) { KEY_SWITCH_FACTOR } else { 1 };
        let most =
            ((factor * MOST_BATCH_BYTES).min(room / 64) / (8 * limbs * chain.degree())).clamp(1, MOST_BATCH_STEPS);
        all.extend(alike.chunks(alike.len().div_ceil(alike.len().div_ceil(most))).map(Vec::from));
    }
    all.sort_by_key(|batch| rotated(batch));
    all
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
        if !gpu::supports(&context.chain, batch[0].source.shape.limbs) {
            return Ok(None);
        }
        // The operands that are on the device are kept across attempts, so that eviction cannot take them.
        let mut operands = vec![None; graph.held.len()];
        let results = with_room(context, device, || {
            let tables = context.tables(device, self.policy);
            let element = batch[0].op.as_ref().and_then(Op::as_key_switch);
            if element.is_some() {
                upload_key(context, device, &tables, batch[0].inputs.iter().map(|&id| graph.content(id)))?;
            }
            for id in batch.iter().flat_map(|step| step.reads()) {
                if operands[id].is_none() {
                    operands[id] = Some(graph.content(id).on_device(device)?);
                }
            }
            let array = |id: Id| operands[id].as_ref().expect("every operand has been brought to the device");
            let inputs: SmallVec<[_; 32]> = batch[0].inputs.iter().map(|&id| array(id)).collect();
            let Some(element) = element else { return self.apply(&tables, &inputs, array) };
            let rescales = batch[0].switches.as_ref().is_some_and(|switches| switches.rescales);
            let switch = Switch { limbs: batch[0].source.shape.limbs, element, key: &inputs, rescales };
            match summed(batch[0]) {
                Some(switches) => self.sum_switches(&tables, switch, switches, array),
                None => self.switch_keys(&tables, switch, array),
            }
        })?;
        STATS.count_shortcut(Shortcut::BatchedStep, if results.is_some() && batch.len() > 1 { batch.len() } else { 0 });
        Ok(results)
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
        let source = rotated(self.batch).filter(|_| !self.policy.never_reuses);
        let source = source.map(|id| (&**graph.content(id), array(id)));
        let choice = DeviceSwitch { tables, chain: &self.context().chain, switch, count, source, followers };
        let shared = choice.choose(self.batch[0].inputs.iter().map(|&id| graph.content(id)))?;

        let session = Session::new(tables)?;
        let stack = self.stack(&session, array)?;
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
        STATS.count_shortcut(Shortcut::SummedSwitch, terms.len());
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
