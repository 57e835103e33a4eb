//! Runs a batch of independent steps on a device.

use std::sync::Arc;

use smallvec::SmallVec;

use super::apply::apply;
use super::frame::Frame;
use super::key_upload::upload_key;
use super::placement::with_room;
use super::switching::{KeySwitches, Method, note_switches};
use crate::backend::Shape;
use crate::backend::gpu::{self, Device, DeviceArray, LeadingWords, Session, Shared, Switch, Tables};
use crate::backend::sums::Sum;
use crate::compile::{Source, Step, Switches, rotated};
use crate::context::Context;
use crate::error::Result;
use crate::ir::{Id, Leading};
use crate::settings::Policy;
use crate::stats::{STATS, Shortcut};
use crate::store::derived::{Maker, Place, Words};

pub struct Results {
    pub arrays: Vec<DeviceArray>,
    pub report: Option<LeadingWords>,
}

pub struct Batch<'a> {
    pub batch: &'a [&'a Step],
    pub frame: &'a Frame,
    pub device: &'static Device,
    pub policy: Policy,
    /// As [`crate::compile::followers`] counts them.
    pub followers: usize,
    /// Only for a batch of one step.
    pub wants_report: bool,
}

impl Batch<'_> {
    /// `None` if the device cannot take the batch.
    pub fn run(&self) -> Result<Option<Results>> {
        let (&Self { batch, frame, device, .. }, context) = (self, self.context());
        let (limbs, is_key_switch) = (batch[0].source.shape.limbs, batch[0].switches_keys());
        if !gpu::supports(&context.chain, limbs) {
            return Ok(None);
        }
        let (elements, inputs) = self.elements_and_inputs();
        // The operands that are on the device are kept across attempts, so that eviction cannot take them.
        let mut operands = vec![None; frame.values.len()];
        let results = with_room(context, device, || {
            let tables = context.tables(device, self.policy);
            let mut keep = |id: Id| match operands[id] {
                Some(_) => Ok(()),
                None => frame.content(id).on_device(device).map(|array| operands[id] = Some(array)),
            };
            for key in inputs.chunks(limbs).filter(|_| is_key_switch) {
                upload_key(context, device, &tables, key.iter().map(|&id| frame.content(id)))?;
                key.iter().copied().try_for_each(&mut keep)?;
            }
            batch.iter().flat_map(|step| step.reads()).try_for_each(keep)?;
            let array = |id: Id| operands[id].as_ref().expect("every operand has been brought to the device");
            let inputs: SmallVec<[_; 32]> = inputs.iter().map(|&id| array(id)).collect();
            if !is_key_switch {
                return self.apply(&tables, &inputs, array);
            }
            let rescales = batch[0].switches.as_ref().is_some_and(|switches| switches.rescales);
            let switch = Switch { limbs, elements: &elements, key: &inputs, rescales };
            match batch[0].summed() {
                Some(switches) => self.sum_switches(&tables, switch, switches, array),
                None => self.switch_keys(&tables, switch, array),
            }
        })?;
        STATS.count_shortcut(Shortcut::BatchedStep, if results.is_some() && batch.len() > 1 { batch.len() } else { 0 });
        Ok(results)
    }

    /// The batch's Galois elements and key entries: the first step's, or each step's if they have several keys.
    fn elements_and_inputs(&self) -> (SmallVec<[u32; 4]>, SmallVec<[Id; 32]>) {
        let first = self.batch[0];
        let are_alike = |step: &&Step| step.inputs == first.inputs && step.element() == first.element();
        let steps = if self.batch[1..].iter().all(are_alike) { &self.batch[..1] } else { self.batch };
        let elements = match first.summed() {
            Some(Switches { elements, .. }) if !elements.is_empty() => elements[..].into(),
            _ => steps.iter().filter_map(|step| step.element()).collect(),
        };
        (elements, steps.iter().flat_map(|step| step.inputs.iter().copied()).collect())
    }

    fn context(&self) -> &Context {
        &self.frame.contexts[self.batch[0].context]
    }

    fn apply<'d>(
        &self,
        tables: &Tables,
        inputs: &[&DeviceArray],
        array: impl Fn(Id) -> &'d DeviceArray,
    ) -> Result<Results> {
        let (session, shape) = (Session::new(tables)?, self.batch[0].source.shape);
        let Some(op) = self.batch[0].op else {
            session.ask_for_report(self.wants_report);
            let sums = self.sums(self.batch.iter().map(|step| &step.source));
            let mut arrays = session.sums(&Vec::from_iter(&sums), array)?;
            return session.finish(&mut arrays).map(|report| Results { arrays, report });
        };
        let mut stack = self.stack(&session, array)?;
        session.ask_for_report(self.wants_report);
        let stacked = Shape { polys: shape.polys * self.batch.len(), ..shape };
        apply((op, self.frame.data(self.batch[0].result)), &session, self.context(), stacked, &mut stack, inputs)?;
        self.finish(session, stack)
    }

    fn switch_keys<'d>(
        &self,
        tables: &Tables,
        switch: Switch,
        array: impl Fn(Id) -> &'d DeviceArray,
    ) -> Result<Results> {
        let count = self.batch.len();
        let source = rotated(self.batch).filter(|_| switch.elements.len() == count).map(|id| (id, array(id)));
        // A set-up that finds the device full is left out, and evicts nothing.
        let shared = match self.set_up(tables, switch, source) {
            Err(error) if error.is_full_device() => Shared::Nothing,
            shared => shared?,
        };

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

    /// `source` is the ciphertext that all steps rotate, if there is one.
    fn set_up(&self, tables: &Tables, switch: Switch, source: Option<(Id, &DeviceArray)>) -> Result<Shared> {
        let (count, holder) = (self.batch.len(), |id: Id| self.frame.content(id).derived(Some(self.device)));
        let offers = tables.switch_offers(switch.limbs, count);
        let useful = if offers.prepared_key.is_some() && !switch.has_several_keys() { switch.limbs } else { 0 };
        let (entries, hoisted) = (
            Vec::from_iter(self.batch[0].inputs[..useful].iter().copied().map(holder)),
            source.map(|(id, _)| holder(id)),
        );
        note_switches(hoisted.as_ref(), count);
        let maker = Maker { chain: Arc::clone(&self.context().chain), place: Place::Device(self.device) };
        let switches = KeySwitches {
            maker,
            offers,
            count,
            source: hoisted.as_ref(),
            followers: self.followers,
            entries: &entries,
        };
        let prepare = |missing: &[usize]| {
            let entries = Vec::from_iter(missing.iter().map(|&entry| switch.key[entry]));
            Ok(Some(Session::new(tables)?.prepare_entries(&entries)?.into_iter().map(Words::Device).collect()))
        };
        Ok(match switches.choose(prepare)? {
            Method::Direct => Shared::Nothing,
            Method::Hoisted(digits) => Shared::Digits(digits.on_device().clone()),
            Method::Decomposed(entries) => {
                Shared::PreparedKey(entries.iter().map(|entry| entry.on_device().clone()).collect())
            }
            Method::KeepingDigits(claim, charge) => {
                let (_, source) = source.expect("only a source has digits");
                let digits = Session::new(tables)?.transform_digits(switch.limbs, source)?;
                match &digits {
                    Some(digits) => switches.keep_digits(1, Words::Device(digits.clone()), charge),
                    None => claim.refuse(),
                }
                digits.map_or(Shared::Nothing, Shared::Digits)
            }
        })
    }

    /// The terms are never stored, so their values get only the leading words, for the transparency check.
    fn sum_switches<'d>(
        &self,
        tables: &Tables,
        switch: Switch,
        Switches { terms, .. }: &Switches,
        array: impl Fn(Id) -> &'d DeviceArray,
    ) -> Result<Results> {
        note_switches(None, terms.len());
        let (session, context) = (Session::new(tables)?, self.context());
        let sums = self.sums(terms.iter().map(|term| &term.source));
        let stack = session.stacked_sums(&Vec::from_iter(&sums), array)?;
        let (mut sum, mut first_limbs) = session.sum_switches(switch, &stack, context.checks_transparency)?;
        session.finish([&mut sum].into_iter().chain(&mut first_limbs))?;
        if let Some(limbs) = &first_limbs {
            let places = Vec::from_iter((0..2 * terms.len()).map(|poly| (limbs, poly * context.chain.degree())));
            for (term, words) in terms.iter().zip(self.device.read_words(&places)?.chunks(2)) {
                self.frame.learn(term.rescaled, Leading::of(words.iter().copied()));
            }
        }
        let shortcut = if switch.has_several_keys() { Shortcut::SummedRemainder } else { Shortcut::SummedSwitch };
        STATS.count_shortcut(shortcut, terms.len());
        Ok(Results { arrays: vec![sum], report: None })
    }

    /// The sources of the steps, one after another.
    fn stack<'d>(&self, session: &Session, array: impl Fn(Id) -> &'d DeviceArray) -> Result<DeviceArray> {
        let first = self.batch[0].lone_source();
        match (self.batch.len(), first.as_array()) {
            (1, _) if first.terms.is_empty() => Ok(DeviceArray::default()),
            (1, Some(id)) => Ok(array(id).clone()),
            _ => session
                .stacked_sums(&Vec::from_iter(&self.sums(self.batch.iter().map(|step| step.lone_source()))), array),
        }
    }

    fn sums<'s>(&self, sources: impl Iterator<Item = &'s Source>) -> Vec<Sum<Id>> {
        sources.map(|source| self.frame.sum(source)).collect()
    }

    fn finish(&self, session: Session, mut stack: DeviceArray) -> Result<Results> {
        let (report, count) = (session.finish([&mut stack])?, self.batch.len());
        Ok(Results { arrays: if count == 1 { vec![stack] } else { stack.split(count) }, report })
    }
}
