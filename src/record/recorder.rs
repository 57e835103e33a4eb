//! Recording one call: whether that pays, finding its operands' nodes, and giving its target the result.

use std::sync::Arc;

use super::check::{Check, Checker, note_transformed};
use super::draft::{Draft, transform_of};
use super::flush::{self, AllTapes};
use super::tape::NodeId;
use super::writer::{Assignment, Writer};
use super::{loads, pace};
use crate::backend::Shape;
use crate::backend::gpu::{self, Device};
use crate::context::Context;
use crate::error::Result;
use crate::exec::{LONG_WORK, outcome_on, route, surviving};
use crate::ir::{Data, Flags, Instruction, Moduli, NONE, Op};
use crate::math::chain::Form;
use crate::operation::Operation;
use crate::runtime::{DeviceState, Setup};
use crate::settings::BackendChoice;
use crate::stats::{Outcome, STATS, Shortcut};
use crate::store::{self, Demand, Host, HostMut, Operand, Origin, Value};
use crate::system::memory;

/// A tape pledges memory in multiples of this, so that few calls write to the count that all threads share.
const PLEDGE_UNIT: usize = 128 << 10;
const LEAST_TABLE_ENTRIES: usize = 32;

pub struct Recorder<'a> {
    context: &'a Arc<Context>,
    setup: &'static Setup,
    /// Where the call is expected to run.
    device: Option<&'static Device>,
    /// If not, a call that rounds waits for its result.
    relies_on_shadows: bool,
    /// A snapshot that this call has found equal to its held array, and so need not compare again.
    compared: Option<&'a Value>,
}

impl<'a> Recorder<'a> {
    /// `None` if the call is better run at once and in place, or if near a limit on memory it has to fail by itself
    /// rather than in a later read.
    #[inline]
    pub fn new(
        (context, setup): (&'a Arc<Context>, &'static Setup),
        (op, shape): (Op, Shape),
        target: &impl Host,
        inputs: &[impl Host],
    ) -> Option<Self> {
        let device = route::expected_device(setup).filter(|_| gpu::supports(&context.chain, shape.limbs));
        let gains_from_batches = !op.rounds() || route::may_use_device(setup) || !route::are_cores_busy(setup);
        let relies_on_shadows = !setup.policy.checks_at_once && !setup.policy.verifies && gains_from_batches;
        let recorder = Self { context, setup, device, relies_on_shadows, compared: None };
        if pace::runs_at_once(op, &context.chain, shape)
            || (!route::may_use_device(setup) && recorder.gains_nothing_on_cpu(op, shape, target, inputs))
        {
            return None;
        }
        let is_worth_asking =
            memory::was_tight() || (device.is_none() && op.cpu_cost(&context.chain, shape) >= LONG_WORK);
        if is_worth_asking && memory::is_tight() {
            STATS.count_call_near_memory_limit();
            return None;
        }
        Some(recorder)
    }

    #[inline]
    pub fn having_compared(self, compared: Option<&'a Value>) -> Self {
        Self { compared, ..self }
    }

    fn gains_nothing_on_cpu(&self, op: Op, shape: Shape, target: &impl Host, inputs: &[impl Host]) -> bool {
        match op {
            // In place, a sum is one pass. Later it would need memory for its result, and perhaps a copy of its addend.
            Op::Negate | Op::Add { .. } | Op::AddPlain { .. } => {
                !target.mirror().is_stale() && !inputs.iter().any(|input| input.mirror().is_stale())
            }
            // A call that has to wait, with no pending operand to fuse, would only hold its words twice.
            _ => {
                let has_to_wait = self.checker().checks(op.result_shape(shape)) && !self.relies_on_shadows;
                op.rounds() && has_to_wait && !target.mirror().is_pending()
            }
        }
    }

    #[inline]
    fn checker(&self) -> Checker<'_> {
        Checker { context: self.context, policy: &self.setup.policy, relies_on_shadows: self.relies_on_shadows }
    }

    /// Gives `target` the result of the instruction. A call that fails or is declined changes nothing.
    #[inline]
    pub fn record(
        &self,
        operation: Operation,
        Instruction { op, data }: Instruction,
        (shape, form): (Shape, Form),
        target: &mut impl HostMut,
        inputs: &[impl Host],
    ) -> Result<Outcome> {
        store::set_tapes(&AllTapes);
        let tape = &mut Writer::new();
        flush::make_room(tape, self.setup, self.device)?;
        tape.setup = Some(self.setup);
        let (result, mut draft) = (op.result_shape(shape), Draft::carrying(op, (shape, form), data));
        if !self.take_operands(tape, &mut draft, target, inputs)? {
            return Ok(Outcome::UnreducedCoefficients);
        }
        let (mut other_context, mut lacks_words) = (None, false);
        match op {
            Op::MultiplyPlain { len } => self.by_transforms(tape, &mut draft, (1, Op::TransformPlain { len }))?,
            Op::MultiplyPolynomials { factor_polys } => {
                self.by_transforms(tape, &mut draft, (factor_polys, Op::Transform { form: Form::Ntt }))?;
            }
            Op::MultiplyPointwise { factor_polys: 1 } if tape.op(draft.operands[1]) == Some(Op::Encode) => {
                draft.take_period(tape);
            }
            Op::KeepLimbs { limbs } => other_context = draft.shorten(tape, limbs),
            Op::TransformPlain { .. } => {
                lacks_words = matches!(tape.op(draft.operands[0]), Some(Op::Interpolate { .. }))
            }
            _ => {}
        }
        let (witness, check) = self.checker().check(tape, &draft)?;
        if check == Check::PutOff && draft.form == Form::Coefficient {
            self.checker().keep_traceable(tape, &mut draft);
        }

        let mut outcome = outcome_on(self.device);
        let counted = (check != Check::Now).then_some((operation, outcome));
        let node = draft.add(tape, other_context.as_ref().unwrap_or(self.context), counted, &witness);
        match check {
            // The first product with each entry of a table would otherwise wait for that entry's leading word.
            Check::Settled if lacks_words && self.context.checks_transparency => tape[node].flags = Flags::AWAITS_CHECK,
            Check::Settled => {}
            Check::PutOff => {
                STATS.count_shortcut(Shortcut::PredictedCheck, 1);
                tape[node].flags = Flags::NEEDS_CHECK;
            }
            Check::Now => {
                let replaced = tape.node_in_register(target.mirror()).filter(|_| !op.is_pointwise());
                outcome = compute_now(tape, node, replaced)?;
            }
        }
        let (len, is_for_device) = (result.words(self.context.chain.degree()), self.device.is_some());
        let is_checked = self.checker().checks(result);
        let (is_vouched_for, is_rounded) =
            (is_checked && check != Check::Now, is_checked && witness.shadow.differs_from_words());
        tape.assign(target, node, Assignment { len, origin: Origin::Call, is_vouched_for, is_rounded, is_for_device })?;
        let peak_bytes = tape.peak_bytes();
        tape.pledge.set(if is_for_device { 0 } else { peak_bytes - peak_bytes % PLEDGE_UNIT });
        memory::prepare_rescue(peak_bytes + tape.upload_bytes, 8 * len);
        Ok(outcome)
    }

    /// Returns false if an operand has words that are not reduced.
    #[inline]
    fn take_operands(
        &self,
        tape: &mut Writer,
        draft: &mut Draft,
        target: &impl Host,
        inputs: &[impl Host],
    ) -> Result<bool> {
        let Draft { op, shape, form, operands, extra } = draft;
        let mut taken = 0;
        if let Some(moduli) = op.target_moduli(*shape, inputs.len()) {
            let Some(node) = self.operand(tape, target, moduli, false)? else { return Ok(false) };
            if *form == Form::Coefficient {
                self.checker().note_coefficients(tape, node, moduli);
            }
            (*operands, taken) =
                ([node, if inputs.is_empty() && op.second_polys().is_some() { node } else { NONE }], 1);
        }
        let (moduli, is_key) = (op.input_moduli(&self.context.chain, *shape), op.switches_keys());
        for input in inputs {
            let Some(node) = self.operand(tape, input, moduli, is_key)? else { return Ok(false) };
            if *form == Form::Coefficient
                && !is_key
                && !matches!(op, Op::AddPlain { .. } | Op::Add { addend_polys: 1, .. })
            {
                self.checker().note_coefficients(tape, node, moduli);
            }
            if is_key { extra.get_or_insert_default().key.push(node) } else { operands[taken] = node }
        }
        Ok(true)
    }

    /// The pinned node of an array's value, or `None` unless all its words are below their `moduli`.
    #[inline]
    fn operand(&self, tape: &mut Writer, array: &impl Host, moduli: Moduli, is_key: bool) -> Result<Option<NodeId>> {
        let bounds = Arc::as_ptr(self.context.bounds(moduli)).addr();
        match tape.node_of(array.mirror()).filter(|&node| tape[node].bounds == bounds) {
            Some(node) => Ok(Some(tape.pin(node))),
            None => self.operand_from_outside(tape, array, moduli, is_key),
        }
    }

    #[inline(never)]
    fn operand_from_outside(
        &self,
        tape: &mut Writer,
        array: &impl Host,
        moduli: Moduli,
        is_key: bool,
    ) -> Result<Option<NodeId>> {
        let Some(operand) = tape.unlocked(|| self.admit(array, moduli, is_key))? else { return Ok(None) };
        if let Some(residues) = operand.residues {
            let shape = Shape { polys: 1, limbs: array.len() / self.context.chain.degree() };
            let constant = Draft::carrying(Op::Fill, (shape, Form::Ntt), Data::Residues(residues));
            return Ok(Some(constant.add(tape, self.context, None, &operand.witness)));
        }
        if operand.is_fresh && self.device.is_some() {
            loads::note_new_operand(array.len());
        }
        // Under a cap, even operands that have been on the device before may have to go up together.
        let is_capped = self.setup.policy.device_memory.is_some() && matches!(self.setup.device, DeviceState::Ready(_));
        let upload_bytes = if !is_key && (operand.is_fresh || is_capped) { 8 * array.len() } else { 0 };
        let node = tape.add_stored(operand, upload_bytes);
        Ok(Some(tape.keep(node)))
    }

    /// An upload checks the words' range on its way, so words that are sure to go up do so now. Under `auto` only keys are.
    fn admit(&self, array: &impl Host, moduli: Moduli, is_key: bool) -> Result<Option<Operand>> {
        let bounds = self.context.bounds(moduli);
        if array.mirror().is_held(self.setup.policy.pointers) {
            // For the CPU, copying a plaintext again costs no more than comparing it. A target is used only this once.
            let keeps =
                array.mirror().is_tracked() && (route::may_use_device(self.setup) || array.len() > bounds.poly_len());
            return store::held_operand(array, bounds, keeps, self.compared);
        }
        let is_sure = (is_key || self.setup.policy.backend != BackendChoice::Auto) && route::has_one_device(self.setup);
        if let Some(device) = self.device.filter(|_| is_sure)
            && let Some(operand) = surviving(self.setup, device, store::operand(array, bounds, Some(device)).map(Some))?
        {
            return Ok(operand);
        }
        store::operand(array, bounds, None)
    }

    /// A product in coefficient form is the inverse transform of a pointwise one. `transform` is the second factor's.
    #[inline(never)]
    fn by_transforms(
        &self,
        tape: &mut Writer,
        draft: &mut Draft,
        (factor_polys, transform): (usize, Op),
    ) -> Result<()> {
        let Draft { shape, operands: sources, .. } = *draft;
        let factors = [
            transform_of(tape, self.context, sources[0], Op::Transform { form: Form::Ntt }, shape),
            transform_of(tape, self.context, sources[1], transform, Shape { polys: factor_polys, ..shape }),
        ];
        let product = Draft::new(Op::MultiplyPointwise { factor_polys }, (shape, Form::Ntt), factors);
        // The check that counts is the inverse transform's, which takes the product's witness over.
        let ((witness, _), shape) = (self.checker().check(tape, &product)?, product.op.result_shape(shape));
        // The next product with either factor then has nothing to wait for.
        sources.into_iter().zip(factors).for_each(|(source, factor)| note_transformed(tape, source, factor));
        let product = product.add(tape, self.context, None, &witness);
        *draft = Draft::new(Op::Transform { form: Form::Coefficient }, (shape, Form::Ntt), [product, NONE]);
        Ok(())
    }
}

/// Whether the array's value is a sum with a plaintext in coefficient form, which this thread has recorded.
pub fn follows_added_plaintext(array: &impl Host) -> bool {
    let tape = Writer::new();
    tape.node_in_register(array.mirror()).is_some_and(|node| matches!(tape.op(node), Some(Op::AddPlain { .. })))
}

/// Whether this thread is preparing a table for a device: it has done nothing for a while but encode plaintexts and
/// transform each. Any other use of a batch encoding needs its coefficients on the host, and would wait for them.
pub fn is_preparing_table() -> bool {
    let (mut transforms, mut encodings) = (0, 0);
    for (_, kind) in &Writer::new().kinds {
        match kind.signature.op {
            Op::TransformPlain { .. } => transforms += kind.calls,
            Op::Interpolate { .. } => encodings += kind.calls,
            _ => return false,
        }
    }
    transforms >= LEAST_TABLE_ENTRIES + encodings
}

/// Computes the node that was pinned last, and has its leading words reported. Returns where that ran.
///
/// `replaced` is the node that the call's target is about to let go of.
fn compute_now(tape: &mut Writer, node: NodeId, replaced: Option<NodeId>) -> Result<Outcome> {
    tape.unpin_operands();
    let (job, content) = (tape.extract(&[node], replaced).expect("the node is a call"), tape.content(node));
    let outcome = tape.unlocked(|| job.run(Some((&content, Demand::Check))))?;
    tape[node].witness = content.witness();
    Ok(outcome)
}
