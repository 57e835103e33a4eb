//! Recording one call: finding its operands' nodes, and deciding whether SEAL's transparency check lets it wait.

use std::sync::Arc;

use super::flush::{self, AllTapes};
use super::pace;
use super::tape::{Extra, NodeId};
use super::writer::{Assignment, Writer};
use crate::backend::cpu::are_zero;
use crate::backend::gpu::{self, Device};
use crate::backend::{Combination, Shape, Sign};
use crate::context::Context;
use crate::error::Result;
use crate::exec::{LONG_WORK, outcome_on, route, surviving};
use crate::ir::{Data, Flags, Instruction, Leading, Moduli, NONE, Op, Signature, Witness, can_follow, follow};
use crate::math::chain::Form;
use crate::operation::Operation;
use crate::runtime::{DeviceState, Setup};
use crate::settings::BackendChoice;
use crate::stats::{Outcome, STATS, Shortcut};
use crate::store::{self, Demand, Host, HostMut, Operand, Origin};
use crate::system::memory;

/// A tape pledges memory in multiples of this, so that few calls write to the count that all threads share.
const PLEDGE_UNIT: usize = 128 << 10;

pub struct Recorder<'a> {
    context: &'a Arc<Context>,
    setup: &'static Setup,
    /// Where the call is expected to run.
    device: Option<&'static Device>,
}

/// A call on its way onto the tape. Its operands are pinned.
struct Draft {
    op: Op,
    shape: Shape,
    operands: [NodeId; 2],
    extra: Option<Extra>,
}

/// What becomes of a call's transparency check.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Check {
    /// The result is known to pass, or SEAL makes no check of it.
    Settled,
    Now,
    PutOff,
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
        let recorder = Self { context, setup, device };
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

    fn gains_nothing_on_cpu(&self, op: Op, shape: Shape, target: &impl Host, inputs: &[impl Host]) -> bool {
        match op {
            // In place, a sum is one pass. Later it would need memory for its result, and perhaps a copy of its addend.
            Op::Negate | Op::Add { .. } | Op::AddPlain { .. } => {
                !target.mirror().is_stale() && !inputs.iter().any(|input| input.mirror().is_stale())
            }
            // A call that has to wait, with no pending operand to fuse, would only hold its words twice.
            _ => op.loses_witness() && self.needs_proof(op.result_shape(shape)) && !target.mirror().is_pending(),
        }
    }

    fn needs_proof(&self, result: Shape) -> bool {
        self.is_checked(result) && (!self.setup.policy.checks_late || self.setup.policy.verifies)
    }

    fn is_checked(&self, result: Shape) -> bool {
        self.context.checks_transparency && result.polys > 1
    }

    /// Gives `target` the result of the instruction. A call that fails or is declined changes nothing.
    #[inline]
    pub fn record(
        &self,
        operation: Operation,
        Instruction { op, data }: Instruction,
        shape: Shape,
        target: &mut impl HostMut,
        inputs: &[impl Host],
    ) -> Result<Outcome> {
        store::set_tapes(&AllTapes);
        let tape = &mut Writer::new();
        flush::make_room(tape, self.setup, self.device)?;
        tape.setup = Some(self.setup);
        let (result, mut draft) = (op.result_shape(shape), Draft::carrying(op, shape, data));
        if !self.take_operands(tape, &mut draft, target, inputs)? {
            return Ok(Outcome::UnreducedCoefficients);
        }
        let (needs_proof, mut other_context) = (self.needs_proof(result), None);
        match op {
            Op::MultiplyPlain { len } => {
                self.by_transforms(tape, &mut draft, (1, Op::TransformPlain { len }), needs_proof)?
            }
            Op::MultiplyPolynomials { factor_polys } => {
                self.by_transforms(tape, &mut draft, (factor_polys, Op::Transform { form: Form::Ntt }), needs_proof)?;
            }
            Op::KeepLimbs { limbs } => other_context = shorten(tape, &mut draft, limbs),
            _ => {}
        }
        let mut witness = self.follow(tape, &draft);
        let check = if self.is_checked(result) && !witness.is_opaque {
            self.look_closer(tape, &draft, &mut witness, needs_proof)?;
            match witness.is_opaque {
                true => Check::Settled,
                false if needs_proof || draft.looks_transparent(tape, &witness) => Check::Now,
                false => Check::PutOff,
            }
        } else {
            Check::Settled
        };

        let mut outcome = outcome_on(self.device);
        let counted = (check != Check::Now).then_some((operation, outcome));
        let node = draft.add(tape, other_context.as_ref().unwrap_or(self.context), counted, &witness);
        match check {
            Check::Settled => {}
            Check::PutOff => tape[node].flags = Flags::NEEDS_CHECK,
            Check::Now => {
                let replaced = tape.node_in_register(target.mirror()).filter(|_| !op.is_pointwise());
                outcome = compute_now(tape, node, replaced)?;
            }
        }
        let (len, is_for_device) = (result.words(self.context.chain.degree()), self.device.is_some());
        let is_vouched_for = self.is_checked(result) && check != Check::Now;
        tape.assign(target, node, Assignment { len, origin: Origin::Call, is_vouched_for, is_for_device })?;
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
        let Draft { op, shape, operands, extra } = draft;
        let mut taken = 0;
        if let Some(moduli) = op.target_moduli(*shape, inputs.len()) {
            let Some(node) = self.operand(tape, target, moduli, false)? else { return Ok(false) };
            (*operands, taken) =
                ([node, if inputs.is_empty() && op.second_polys().is_some() { node } else { NONE }], 1);
        }
        let (moduli, is_key) = (op.input_moduli(&self.context.chain, *shape), op.switches_keys());
        for input in inputs {
            let Some(node) = self.operand(tape, input, moduli, is_key)? else { return Ok(false) };
            if is_key { extra.get_or_insert_default().key.push(node) } else { operands[taken] = node }
        }
        Ok(true)
    }

    /// The pinned node of an array's value, or `None` unless all its words are below their `moduli`.
    #[inline]
    fn operand(&self, tape: &mut Writer, array: &impl Host, moduli: Moduli, is_key: bool) -> Result<Option<NodeId>> {
        let bounds = Arc::as_ptr(self.context.bounds(moduli)).addr();
        let node = match tape.node_of(array.mirror()).filter(|&node| tape[node].bounds == bounds) {
            Some(node) => tape.pin(node),
            None => match self.operand_from_outside(tape, array, moduli, is_key)? {
                Some(node) => node,
                None => return Ok(None),
            },
        };
        if self.setup.policy.checks_late
            && moduli == Moduli::Plain
            && !array.mirror().is_stale()
            && are_zero(array.words())
        {
            tape[node].witness.transformed = Leading::ZERO;
        }
        Ok(Some(node))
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
            let constant = Draft::carrying(Op::Fill, shape, Data::Residues(residues));
            return Ok(Some(constant.add(tape, self.context, None, &operand.witness)));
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
        if let Some(device) = self.device.filter(|_| is_key || self.setup.policy.backend != BackendChoice::Auto)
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
        needs_proof: bool,
    ) -> Result<()> {
        let Draft { shape, operands: sources, .. } = *draft;
        let factors = [
            self.transform_of(tape, sources[0], Op::Transform { form: Form::Ntt }, shape),
            self.transform_of(tape, sources[1], transform, Shape { polys: factor_polys, ..shape }),
        ];
        let product = Draft::new(Op::MultiplyPointwise { factor_polys }, shape, factors);
        let (mut witness, shape) = (self.follow(tape, &product), product.op.result_shape(shape));
        if !witness.is_opaque {
            self.look_closer(tape, &product, &mut witness, needs_proof)?;
        }
        // The next product with either factor then has nothing to wait for.
        sources.into_iter().zip(factors).for_each(|(source, factor)| note_transformed(tape, source, factor));
        let product = product.add(tape, self.context, None, &witness);
        *draft = Draft::new(Op::Transform { form: Form::Coefficient }, shape, [product, NONE]);
        Ok(())
    }

    /// Pins the node that is `source` in NTT form, which `op` makes if there is none.
    fn transform_of(&self, tape: &mut Writer, source: NodeId, op: Op, shape: Shape) -> NodeId {
        let bounds = self.context.bounds(Moduli::Level(shape.limbs));
        let on_tape = tape.transform_of(source).filter(|&node| tape[node].bounds == Arc::as_ptr(bounds).addr());
        let earlier = on_tape.map(|node| tape.hold(node)).or_else(|| {
            let stored = tape[source].value.as_ref()?.transform()?.revive(bounds)?;
            Some(tape.add_stored(stored, 0))
        });
        let transform = match earlier {
            Some(node) => {
                STATS.count_shortcut(Shortcut::SharedTransform, 1);
                tape.keep(node)
            }
            None => {
                let draft = Draft::new(op, shape, [source, NONE]);
                let witness = self.follow(tape, &draft);
                draft.add(tape, self.context, None, &witness)
            }
        };
        tape.set_transform(source, transform);
        transform
    }

    #[inline]
    fn follow(&self, tape: &Writer, draft: &Draft) -> Witness {
        let (polys, q) = (draft.op.result_shape(draft.shape).polys, self.context.chain.modulus(0));
        let data = draft.extra.as_ref().map_or(&Data::None, |extra| &extra.data);
        follow(&draft.op, data, polys, q, |index| &tape[draft.operands[index]].witness)
    }

    /// For a `witness` that is not opaque. If the call `needs_proof`, this reads what that lacks of the operands, once each.
    #[inline(never)]
    fn look_closer(&self, tape: &mut Writer, draft: &Draft, witness: &mut Witness, needs_proof: bool) -> Result<()> {
        if self.setup.policy.checks_late
            && let Op::MultiplyPointwise { factor_polys: 1 } = draft.op
            && tape[draft.operands[1]].witness.words.is_zero_from(0)
        {
            // The product is followed even where the ciphertext's words are unknown, so that it can be refused at once.
            witness.words.zero_tail();
            return Ok(());
        }
        if !needs_proof || !can_follow(&draft.op) {
            return Ok(());
        }
        let is_in_transforms = |&node: &NodeId| {
            let witness = &tape[node].witness;
            !witness.words.is_known() && witness.transformed.is_known()
        };
        match draft.op {
            // Reading the words of a sum of products would cut it short, so the other operand's transform is read instead.
            Op::Add { addend_polys: addend_polys @ 2.., .. } if draft.operands.iter().any(is_in_transforms) => {
                for (operand, polys) in draft.operands.into_iter().zip([draft.shape.polys, addend_polys]) {
                    if !tape[operand].witness.transformed.is_known() {
                        let forward = Op::Transform { form: Form::Ntt };
                        let transform = self.transform_of(tape, operand, forward, Shape { polys, ..draft.shape });
                        learn_words(tape, &[transform])?;
                        note_transformed(tape, operand, transform);
                    }
                }
            }
            Op::Add { addend_polys: 2.., .. } | Op::MultiplyPointwise { .. } => learn_words(tape, &draft.operands)?,
            // An added plaintext changes only the first polynomial, which the check does not look at.
            _ => learn_words(tape, &draft.operands[..1])?,
        }
        *witness = self.follow(tape, draft);
        Ok(())
    }
}

impl Draft {
    fn new(op: Op, shape: Shape, operands: [NodeId; 2]) -> Self {
        Self { op, shape, operands, extra: None }
    }

    /// A call that has no operands yet.
    #[inline]
    fn carrying(op: Op, shape: Shape, data: Data) -> Self {
        let extra = (!matches!(data, Data::None)).then(|| Extra { data, key: Vec::new() });
        Self { op, shape, operands: [NONE; 2], extra }
    }

    /// Writes the call to the tape, and pins its node. It is `counted` unless it is no call of the program's.
    #[inline]
    fn add(
        self,
        tape: &mut Writer,
        context: &Arc<Context>,
        counted: Option<(Operation, Outcome)>,
        witness: &Witness,
    ) -> NodeId {
        let Self { op, shape, operands, extra } = self;
        let node = tape.add_call((context, &Signature { op, shape, counted }), operands, extra, witness);
        tape.keep(node)
    }

    /// Whether the host has reason to expect a transparent result, which is then refused at once.
    fn looks_transparent(&self, tape: &Writer, witness: &Witness) -> bool {
        match self.op {
            _ if witness.looks_transparent() => true,
            Op::Add { how: Combination { sign, factors }, .. } => {
                sign == Sign::Minus && factors[0] == factors[1] && self.operands[0] == self.operands[1]
            }
            _ => tape[self.operands[0]].witness.looks_transparent(),
        }
    }
}

/// Whether the array's value is a sum with a plaintext in coefficient form, which this thread has recorded.
pub fn follows_added_plaintext(array: &impl Host) -> bool {
    let tape = Writer::new();
    tape.node_in_register(array.mirror()).is_some_and(|node| matches!(tape.op(node), Some(Op::AddPlain { .. })))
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

/// Computes those of the pinned `nodes` whose leading words are unknown, and reads the words.
fn learn_words(tape: &mut Writer, nodes: &[NodeId]) -> Result<()> {
    let unknown = Vec::from_iter(nodes.iter().copied().filter(|&node| !tape[node].witness.words.is_known()));
    tape.extract(&unknown, None);
    let contents = Vec::from_iter(unknown.iter().map(|&node| tape.content(node)));
    tape.unlocked(|| {
        contents.iter().rev().try_for_each(|content| content.finish(Demand::Check))?;
        store::learn_leading_words(&contents)
    })?;
    unknown.into_iter().zip(contents).for_each(|(node, content)| tape[node].witness = content.witness());
    Ok(())
}

/// Passes the leading words of `transform` on to its `source`, if they are known.
fn note_transformed(tape: &mut Writer, source: NodeId, transform: NodeId) {
    let words = tape[transform].witness.words;
    if words.is_known() && !tape[source].witness.transformed.is_known() {
        tape.learn(source, |known| Witness::new(known.words, words, known.is_opaque));
    }
}

/// Drops primes from a pending value by changing how it is made, where that saves work.
///
/// Each limb of an encoding depends on the message and its own prime alone. Two drops in a row are one, and the second's
/// transparency check covers the first's.
///
/// Returns the context of such an encoding, which has its encoder.
#[inline(never)]
fn shorten(tape: &mut Writer, draft: &mut Draft, limbs: usize) -> Option<Arc<Context>> {
    let source = draft.operands[0];
    let Signature { op, shape, .. } = tape.kind(source)?.signature;
    match op {
        Op::KeepLimbs { .. } => {
            let base = tape[source].operands[0];
            (draft.shape, draft.operands[0]) = (shape, tape.pin(base));
            None
        }
        // An encoding that is lowered a second time is there to stay, so it is computed once and in full.
        Op::Encode if std::mem::replace(&mut tape[source].was_shortened, true) => None,
        Op::Fill | Op::Encode => {
            STATS.count_shortcut(Shortcut::ShortEncoding, 1);
            *draft = Draft::carrying(op, Shape { polys: 1, limbs }, tape.extra(source)?.data.clone());
            tape.kind(source).map(|kind| Arc::clone(&kind.context))
        }
        _ => None,
    }
}
