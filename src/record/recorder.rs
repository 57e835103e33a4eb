//! Recording one call: finding its operands' nodes, and deciding whether SEAL's transparency check lets it wait.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::flush::{self, AllTapes};
use super::tape::{Kind, NodeId};
use super::writer::{Assignment, Writer};
use crate::backend::cpu::are_zero;
use crate::backend::gpu::{self, Device};
use crate::backend::{Combination, Shape, Sign};
use crate::context::Context;
use crate::error::Result;
use crate::exec::{Binding, LONG_WORK, outcome_on, route, surviving};
use crate::ir::{Call, Data, Instruction, Leading, Moduli, Op, Witness, Word, can_follow, follow};
use crate::math::chain::Form;
use crate::operation::Operation;
use crate::runtime::{DeviceState, Setup};
use crate::settings::BackendChoice;
use crate::stats::{Outcome, STATS, Shortcut};
use crate::store::{self, Demand, Host, HostMut, Operand, Origin};
use crate::system::memory;

pub struct Recorder<'a> {
    context: &'a Arc<Context>,
    setup: &'a Setup,
    /// Where the call is expected to run.
    device: Option<&'static Device>,
}

/// A call on its way onto the tape. Its operands are pinned.
struct Draft {
    op: Op,
    data: Data,
    shape: Shape,
    operands: SmallVec<[NodeId; 2]>,
    /// The context that computes the call, if that is not the recorder's. An encoding needs the one that has its encoder.
    other_context: Option<Arc<Context>>,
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
    pub fn new(
        (context, setup): (&'a Arc<Context>, &'a Setup),
        (op, shape): (Op, Shape),
        target: &dyn Host,
        inputs: &[&dyn Host],
    ) -> Option<Self> {
        let device = route::expected_device(setup).filter(|_| gpu::supports(&context.chain, shape.limbs));
        let recorder = Self { context, setup, device };
        if !route::may_use_device(setup) && recorder.gains_nothing_on_cpu(op, shape, target, inputs) {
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

    fn gains_nothing_on_cpu(&self, op: Op, shape: Shape, target: &dyn Host, inputs: &[&dyn Host]) -> bool {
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
    pub fn record(
        &self,
        operation: Operation,
        Instruction { op, data }: Instruction,
        shape: Shape,
        target: &mut dyn HostMut,
        inputs: &[&dyn Host],
    ) -> Result<Outcome> {
        store::set_tapes(&AllTapes);
        let tape = &mut Writer::new();
        flush::make_room(tape, self.setup, self.device)?;
        tape.setup = Some(*self.setup);
        let (result, mut draft) = (op.result_shape(shape), Draft { data, ..Draft::new(op, shape, SmallVec::new()) });
        if !self.take_operands(tape, &mut draft, target, inputs)? {
            return Ok(Outcome::UnreducedCoefficients);
        }
        let needs_proof = self.needs_proof(result);
        self.restate(tape, &mut draft, needs_proof)?;
        let witness = self.witness(tape, &draft, needs_proof)?;
        let check = match self.is_checked(result) && !witness.is_opaque {
            false => Check::Settled,
            true if needs_proof || draft.looks_transparent(tape, &witness) => Check::Now,
            true => Check::PutOff,
        };

        let mut outcome = outcome_on(self.device);
        let counted = (check != Check::Now).then_some((operation, outcome));
        let node = self.add(
            tape,
            draft,
            witness,
            Binding { counted, needs_check: check == Check::PutOff, ..Binding::default() },
        );
        if check == Check::Now {
            let replaced = tape.node_in_register(target.mirror()).filter(|_| !op.is_pointwise());
            outcome = compute_now(tape, node, replaced)?;
        }
        let (len, is_vouched_for) =
            (result.words(self.context.chain.degree()), self.is_checked(result) && check != Check::Now);
        tape.assign(
            target,
            node,
            Assignment { len, origin: Origin::Call, is_vouched_for, is_for_device: self.device.is_some() },
        )?;
        let peak_bytes = tape.peak_bytes();
        tape.pledge.set(if self.device.is_some() { 0 } else { peak_bytes });
        memory::prepare_rescue(peak_bytes + tape.upload_bytes, 8 * len);
        Ok(outcome)
    }

    /// Returns false if an operand has words that are not reduced.
    fn take_operands(
        &self,
        tape: &mut Writer,
        draft: &mut Draft,
        target: &dyn Host,
        inputs: &[&dyn Host],
    ) -> Result<bool> {
        let Draft { op, shape, operands, .. } = draft;
        if let Some(moduli) = op.target_moduli(*shape, inputs.len()) {
            let Some(node) = self.operand(tape, target, moduli, false)? else { return Ok(false) };
            operands.push(node);
            if op.second_polys().is_some() && inputs.is_empty() {
                operands.push(node);
            }
        }
        let moduli = op.input_moduli(&self.context.chain, *shape);
        for &input in inputs {
            let Some(node) = self.operand(tape, input, moduli, op.switches_keys())? else { return Ok(false) };
            operands.push(node);
        }
        Ok(true)
    }

    /// The pinned node of an array's value, or `None` unless all its words are below their `moduli`.
    fn operand(&self, tape: &mut Writer, array: &dyn Host, moduli: Moduli, is_key: bool) -> Result<Option<NodeId>> {
        let bounds = Arc::as_ptr(self.context.bounds(moduli)).addr();
        let node = match tape.node_of(array.mirror()).filter(|&node| tape.nodes[node].bounds == bounds) {
            Some(node) => tape.pin(node),
            None => match tape.unlocked(|| self.admit(array, moduli, is_key))? {
                Some(operand) => self.add_operand(tape, operand, if is_key { 0 } else { array.len() }),
                None => return Ok(None),
            },
        };
        let is_on_host = !array.mirror().is_stale();
        if self.setup.policy.checks_late && moduli == Moduli::Plain && is_on_host && are_zero(array.words()) {
            tape.nodes[node].witness.transformed = Leading::ZERO;
        }
        Ok(Some(node))
    }

    /// An upload checks the words' range on its way, so words that are sure to go up do so now. Under `auto` only keys are.
    fn admit(&self, array: &dyn Host, moduli: Moduli, is_key: bool) -> Result<Option<Operand>> {
        let bounds = self.context.bounds(moduli);
        if let Some(device) = self.device.filter(|_| is_key || self.setup.policy.backend != BackendChoice::Auto)
            && let Some(operand) = surviving(self.setup, device, store::operand(array, bounds, Some(device)).map(Some))?
        {
            return Ok(operand);
        }
        store::operand(array, bounds, None)
    }

    /// Pins a node for a value from outside the tape, of which `len` words count towards the tape's limit.
    fn add_operand(&self, tape: &mut Writer, operand: Operand, len: usize) -> NodeId {
        if let Some(residues) = operand.residues {
            let shape = Shape { polys: 1, limbs: len / self.context.chain.degree() };
            let constant = Draft { data: Data::Residues(residues), ..Draft::new(Op::Fill, shape, SmallVec::new()) };
            return self.add(tape, constant, operand.witness, Binding::default());
        }
        // Under a cap, even operands that have been on the device before may have to go up together.
        let is_capped = self.setup.policy.device_memory.is_some() && matches!(self.setup.device, DeviceState::Ready(_));
        let upload_bytes = if operand.is_fresh || is_capped { 8 * len } else { 0 };
        let node = tape.add_stored(operand, upload_bytes);
        tape.pin(node)
    }

    /// Puts the same value in the terms that the rewrite rules look for.
    fn restate(&self, tape: &mut Writer, draft: &mut Draft, needs_proof: bool) -> Result<()> {
        let (factor_polys, transform) = match draft.op {
            Op::MultiplyPlain { len } => (1, Op::TransformPlain { len }),
            Op::MultiplyPolynomials { factor_polys } => (factor_polys, Op::Transform { form: Form::Ntt }),
            Op::KeepLimbs { limbs } => {
                shorten(tape, draft, limbs);
                return Ok(());
            }
            _ => return Ok(()),
        };
        // A product in coefficient form is the inverse transform of a pointwise one.
        let (shape, sources) = (draft.shape, [draft.operands[0], draft.operands[1]]);
        let first = self.transform_of(tape, sources[0], Op::Transform { form: Form::Ntt }, shape);
        let second = self.transform_of(tape, sources[1], transform, Shape { polys: factor_polys, ..shape });
        let product = Draft::new(Op::MultiplyPointwise { factor_polys }, shape, smallvec![first, second]);
        let witness = self.witness(tape, &product, needs_proof)?;
        // The next product with either factor then has nothing to wait for.
        for (source, transformed) in sources.into_iter().zip([first, second]) {
            note_transformed(tape, source, transformed);
        }
        (draft.op, draft.shape) = (Op::Transform { form: Form::Coefficient }, product.op.result_shape(shape));
        draft.operands = smallvec![self.add(tape, product, witness, Binding::default())];
        Ok(())
    }

    /// Pins the node that is `source` in NTT form, which `op` makes if there is none.
    fn transform_of(&self, tape: &mut Writer, source: NodeId, op: Op, shape: Shape) -> NodeId {
        let bounds = self.context.bounds(Moduli::Level(shape.limbs));
        let on_tape = tape.transform_of(source).filter(|&node| tape.nodes[node].bounds == Arc::as_ptr(bounds).addr());
        let earlier = on_tape.or_else(|| {
            let stored = tape.nodes[source].value()?.transform()?.revive(bounds)?;
            Some(tape.add_stored(stored, 0))
        });
        let transform = match earlier {
            Some(node) => {
                STATS.count_shortcut(Shortcut::SharedTransform, 1);
                tape.pin(node)
            }
            None => {
                let draft = Draft::new(op, shape, smallvec![source]);
                let witness = self.follow(tape, &draft);
                self.add(tape, draft, witness, Binding::default())
            }
        };
        tape.set_transform(source, transform);
        transform
    }

    fn follow(&self, tape: &Writer, draft: &Draft) -> Witness {
        let (polys, q) = (draft.op.result_shape(draft.shape).polys, self.context.chain.modulus(0));
        follow(&draft.op, &draft.data, polys, q, |index| &tape.nodes[draft.operands[index]].witness)
    }

    /// The result's witness. If that `needs_proof` of being opaque, this reads what it lacks of the operands, once each.
    fn witness(&self, tape: &mut Writer, draft: &Draft, needs_proof: bool) -> Result<Witness> {
        let mut witness = self.follow(tape, draft);
        if self.setup.policy.checks_late
            && let Op::MultiplyPointwise { factor_polys: 1 } = draft.op
            && tape.nodes[draft.operands[1]].witness.words.is_zero_from(0)
        {
            // The product is followed even where the ciphertext's words are unknown, so that it can be refused at once.
            witness.words.0[1..].fill(Word::Known(0));
            return Ok(witness);
        }
        if witness.is_opaque || !needs_proof || !can_follow(&draft.op) {
            return Ok(witness);
        }
        // An added plaintext changes only the first polynomial, which the check does not look at.
        let count = if matches!(draft.op, Op::AddPlain { .. } | Op::Add { addend_polys: 1, .. }) { 1 } else { 2 };
        let is_in_transforms = |&node: &NodeId| {
            let witness = &tape.nodes[node].witness;
            !witness.words.is_known() && witness.transformed.is_known()
        };
        if let Op::Add { addend_polys: addend_polys @ 2.., .. } = draft.op
            && draft.operands.iter().any(is_in_transforms)
        {
            // Reading the words of a sum of products would cut it short, so the other operand's transform is read instead.
            for (&operand, polys) in draft.operands.iter().zip([draft.shape.polys, addend_polys]) {
                if !tape.nodes[operand].witness.transformed.is_known() {
                    let forward = Op::Transform { form: Form::Ntt };
                    let transform = self.transform_of(tape, operand, forward, Shape { polys, ..draft.shape });
                    learn_words(tape, &[transform])?;
                    note_transformed(tape, operand, transform);
                }
            }
        } else {
            learn_words(tape, &draft.operands[..count.min(draft.operands.len())])?;
        }
        Ok(self.follow(tape, draft))
    }

    /// Writes the call to the tape, and pins its node.
    fn add(&self, tape: &mut Writer, draft: Draft, witness: Witness, binding: Binding) -> NodeId {
        let Draft { op, data, shape, operands, other_context } = draft;
        let bounds = Arc::as_ptr(self.context.bounds(Moduli::Level(op.result_shape(shape).limbs))).addr();
        let context = tape.place_of(other_context.as_ref().unwrap_or(self.context));
        let node = tape.add_call(Call { op, shape, operands, context }, Binding { data, ..binding }, witness, bounds);
        tape.pin(node)
    }
}

impl Draft {
    fn new(op: Op, shape: Shape, operands: SmallVec<[NodeId; 2]>) -> Self {
        Self { op, data: Data::None, shape, operands, other_context: None }
    }

    /// Whether the host has reason to expect a transparent result, which is then refused at once.
    fn looks_transparent(&self, tape: &Writer, witness: &Witness) -> bool {
        match self.op {
            _ if witness.looks_transparent() => true,
            Op::Add { how: Combination { sign, factors }, .. } => {
                sign == Sign::Minus && factors[0] == factors[1] && self.operands[0] == self.operands[1]
            }
            _ => tape.nodes[self.operands[0]].witness.looks_transparent(),
        }
    }
}

/// Whether the array's value is a sum with a plaintext in coefficient form, which this thread has recorded.
pub fn follows_added_plaintext(array: &dyn Host) -> bool {
    let tape = Writer::new();
    tape.node_in_register(array.mirror()).is_some_and(|node| matches!(tape.nodes[node].op(), Some(Op::AddPlain { .. })))
}

/// Computes the node that was pinned last, and has its leading words reported. Returns where that ran.
///
/// `replaced` is the node that the call's target is about to let go of.
fn compute_now(tape: &mut Writer, node: NodeId, replaced: Option<NodeId>) -> Result<Outcome> {
    tape.unpin_operands();
    let (job, content) = (tape.extract(&[node], replaced).expect("the node is a call"), tape.content(node));
    let outcome = tape.unlocked(|| job.run(Some((&content, Demand::Check))))?;
    tape.nodes[node].witness = content.witness();
    Ok(outcome)
}

/// Computes those of the pinned `nodes` whose leading words are unknown, and reads the words.
fn learn_words(tape: &mut Writer, nodes: &[NodeId]) -> Result<()> {
    let unknown = Vec::from_iter(nodes.iter().copied().filter(|&node| !tape.nodes[node].witness.words.is_known()));
    tape.extract(&unknown, None);
    let contents = Vec::from_iter(unknown.iter().map(|&node| tape.content(node)));
    tape.unlocked(|| {
        contents.iter().rev().try_for_each(|content| content.finish(Demand::Check))?;
        store::learn_leading_words(&contents)
    })?;
    unknown.into_iter().zip(contents).for_each(|(node, content)| tape.nodes[node].witness = content.witness());
    Ok(())
}

/// Passes the leading words of `transform` on to its `source`, if they are known.
fn note_transformed(tape: &mut Writer, source: NodeId, transform: NodeId) {
    let words = tape.nodes[transform].witness.words;
    if words.is_known() && !tape.nodes[source].witness.transformed.is_known() {
        tape.learn(source, |known| Witness::new(known.words, words, known.is_opaque));
    }
}

/// Drops primes from a pending value by changing how it is made, where that saves work.
///
/// Each limb of an encoding depends on the message and its own prime alone. Two drops in a row are one, and the second's
/// transparency check covers the first's.
fn shorten(tape: &mut Writer, draft: &mut Draft, limbs: usize) {
    let Kind::Call(source) = &mut tape.nodes[draft.operands[0]].kind else { return };
    match source.call.op {
        Op::KeepLimbs { .. } => {
            let (shape, base) = (source.call.shape, source.call.operands[0]);
            (draft.shape, draft.operands[0]) = (shape, tape.pin(base));
        }
        // An encoding that is lowered a second time is there to stay, so it is computed once and in full.
        Op::Encode if std::mem::replace(&mut source.was_shortened, true) => {}
        op @ (Op::Fill | Op::Encode) => {
            STATS.count_shortcut(Shortcut::ShortEncoding, 1);
            let (data, call) = (source.binding.data.clone(), source.call.clone());
            let other_context = Some(Arc::clone(tape.context(&call)));
            *draft = Draft { data, other_context, ..Draft::new(op, Shape { polys: 1, limbs }, SmallVec::new()) };
        }
        _ => {}
    }
}
