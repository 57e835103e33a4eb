//! Recording one call: taking its operands as values, and deciding whether SEAL's transparency check lets it wait.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::backlog::{Backlog, Limits, expected_device};
use super::flush::{self, Purpose};
use super::follow::{can_follow, follow};
use super::recipe::{Recipe, Values};
use crate::backend::cpu::are_zero;
use crate::backend::gpu::{self, Device};
use crate::backend::{Combination, Shape, Sign};
use crate::error::{Error, Result};
use crate::math::chain::Form;
use crate::operation::Operation;
use crate::ops::context::{Context, Moduli};
use crate::ops::op::Op;
use crate::ops::placement::{LONG_WORK, outcome_on, surviving};
use crate::ops::route;
use crate::ops::work::Work;
use crate::residency::{self, Doubt, Host, HostMut, Leading, Operand, Storing, Value, Witness, Word};
use crate::runtime::{DeviceState, Setup};
use crate::settings::BackendChoice;
use crate::stats::{Outcome, STATS, Shortcut};
use crate::system::memory;

/// A shorter result gets no home unless there is a cap. It is unlikely to be evicted, and the offer would slow its call.
const LEAST_HOMED_WORDS: usize = 1 << 15;

pub struct Recorder<'a> {
    context: &'a Arc<Context>,
    setup: &'a Setup,
    device: Option<&'static Device>,
    backlog: &'static Backlog,
}

/// A call whose operands are values.
struct Node {
    /// The context that computes it, if that is not the recorder's. An encoding needs the one that has its encoder.
    other_context: Option<Arc<Context>>,
    op: Op,
    shape: Shape,
    operands: SmallVec<[Operand; 2]>,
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
    /// `None` if the call is better run in place, or if under a limit on memory it has to fail by itself rather than in
    /// a later read.
    pub fn new(context: &'a Arc<Context>, setup: &'a Setup, op: &Op, shape: Shape, target: &dyn Host) -> Option<Self> {
        let device = expected_device(setup).filter(|_| gpu::supports(&context.chain, shape.limbs));
        let recorder = Self { context, setup, device, backlog: Backlog::own() };
        // A call that waits for the CPU, with no pending operand to fuse, would only hold its words twice.
        let always_waits = recorder.needs_proof(op.result_shape(shape)) && op.loses_witness();
        if always_waits && !route::may_use_device(setup) && !target.mirror().is_pending() {
            return None;
        }
        let can_afford_to_ask =
            device.is_none() && (recorder.backlog.is_empty() || op.cpu_cost(&context.chain, shape) >= LONG_WORK);
        let is_limited = (can_afford_to_ask || memory::was_limited()) && memory::is_limited();
        (!is_limited).then_some(recorder)
    }

    fn needs_proof(&self, result: Shape) -> bool {
        self.is_checked(result) && (!self.setup.policy.checks_late || self.setup.policy.verifies)
    }

    fn is_checked(&self, result: Shape) -> bool {
        self.context.checks_transparency && result.polys > 1
    }

    /// Gives `target` the result of `op`. A call that fails or is declined changes nothing.
    pub fn record(
        &self,
        operation: Operation,
        op: Op,
        shape: Shape,
        target: &mut dyn HostMut,
        inputs: &[&dyn Host],
    ) -> Result<Outcome> {
        if self.backlog.is_full() {
            flush::flush(&[], Purpose::Bound(self.backlog))?;
        }
        let (result, mut node) = (op.result_shape(shape), Node::new(op, shape, SmallVec::new()));
        if !self.take_operands(&mut node, target, inputs)? {
            return Ok(Outcome::UnreducedCoefficients);
        }
        let is_replaced = !node.op.is_pointwise() && node.op.target_moduli(shape, inputs.len()).is_some();
        let replaced = (is_replaced && target.mirror().is_stale()).then(|| Arc::clone(&node.operands[0].value));
        let needs_proof = self.needs_proof(result);
        self.restate(&mut node, needs_proof)?;
        let witness = self.witness(&mut node, needs_proof)?;
        let check = match self.is_checked(result) && !witness.is_opaque {
            false => Check::Settled,
            true if needs_proof || node.looks_transparent(&witness) => Check::Now,
            true => Check::PutOff,
        };

        let mut outcome = outcome_on(self.device);
        let value = self.value(&mut node, &witness, (check != Check::Now).then_some((operation, outcome)), check);
        if check == Check::Now {
            outcome = flush::flush(&[&value], Purpose::Check { replaced: replaced.as_ref() })?;
        }
        let is_vouched_for = self.is_checked(result) && check != Check::Now;
        let len = result.words(self.context.chain.degree());
        let needs_home =
            self.device.is_some() && (len >= LEAST_HOMED_WORDS || self.setup.policy.device_memory.is_some());
        residency::store(target, value, len, Storing { is_vouched_for, needs_home }).map(|()| outcome)
    }

    /// Returns false if an operand has words that are not reduced.
    fn take_operands(&self, node: &mut Node, target: &dyn Host, inputs: &[&dyn Host]) -> Result<bool> {
        let Node { op, shape, operands, .. } = node;
        let mut take = |array: &dyn Host, moduli: Moduli, is_key: bool| {
            let Some(mut operand) = self.operand(array, moduli, is_key)? else { return Ok(false) };
            let is_on_host = !array.mirror().is_stale();
            if self.setup.policy.checks_late && moduli == Moduli::Plain && is_on_host && are_zero(array.words()) {
                operand.witness.transformed = Leading::ZERO;
            }
            operands.push(operand);
            Ok::<_, Error>(true)
        };
        let mut are_reduced = true;
        if let Some(moduli) = op.target_moduli(*shape, inputs.len()) {
            let is_second_too = op.second_polys().is_some() && inputs.is_empty();
            are_reduced = take(target, moduli, false)? && (!is_second_too || take(target, moduli, false)?);
        }
        let moduli = op.input_moduli(&self.context.chain, *shape, 0);
        for &input in inputs {
            are_reduced = are_reduced && take(input, moduli, op.switches_keys())?;
        }
        Ok(are_reduced)
    }

    /// An upload checks the words' range on its way, so words that are sure to go up do so now. Under `auto` only keys are.
    fn operand(&self, array: &dyn Host, moduli: Moduli, is_key: bool) -> Result<Option<Operand>> {
        let bounds = self.context.bounds(moduli);
        if let Some(device) = self.device.filter(|_| is_key || self.setup.policy.backend != BackendChoice::Auto)
            && let Some(operand) =
                surviving(self.setup, device, residency::operand(array, bounds, Some(device)).map(Some))?
        {
            return Ok(operand);
        }
        residency::operand(array, bounds, None)
    }

    /// Puts the same value in the terms that the rewrite rules look for.
    fn restate(&self, node: &mut Node, needs_proof: bool) -> Result<()> {
        match node.op {
            Op::KeepLimbs { limbs } => shorten(node, limbs),
            Op::MultiplyPlain { len } => self.by_transforms(node, 1, Op::TransformPlain { len }, needs_proof)?,
            Op::MultiplyPolynomials { factor_polys } => {
                self.by_transforms(node, factor_polys, Op::Transform { form: Form::Ntt }, needs_proof)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// A product in coefficient form is the inverse transform of a pointwise one. `transform` is the second factor's.
    fn by_transforms(&self, node: &mut Node, factor_polys: usize, transform: Op, needs_proof: bool) -> Result<()> {
        let (shape, sources) = (node.shape, [0, 1].map(|index| Arc::clone(&node.operands[index].value)));
        let how = [(Op::Transform { form: Form::Ntt }, shape), (transform, Shape { polys: factor_polys, ..shape })];
        let operands =
            node.operands.drain(..).zip(how).map(|(factor, (op, shape))| self.transform_of(factor, op, shape));
        let mut product = Node::new(Op::MultiplyPointwise { factor_polys }, shape, operands.collect());
        let witness = self.witness(&mut product, needs_proof)?;
        // The next product with either factor then has nothing to wait for.
        for (source, transformed) in sources.iter().zip(product.operands.iter().map(|factor| factor.witness.words)) {
            if transformed.is_known() {
                source.learn(|known| Witness::new(known.words, transformed, known.is_opaque));
            }
        }
        (node.op, node.shape) = (Op::Transform { form: Form::Coefficient }, product.op.result_shape(shape));
        node.operands.push(self.intermediate(product, witness));
        Ok(())
    }

    fn transform_of(&self, source: Operand, op: Op, shape: Shape) -> Operand {
        let bounds = self.context.bounds(Moduli::Level(shape.limbs));
        if let Some(earlier) = source.value.transform().and_then(|transform| transform.revive(bounds)) {
            STATS.count_shortcut(Shortcut::SharedTransform, 1);
            return earlier;
        }
        let (content, node) = (Arc::clone(&source.value), Node::new(op, shape, smallvec![source]));
        let witness = self.follow(&node);
        let transform = self.intermediate(node, witness);
        content.set_transform(&transform.value);
        transform
    }

    /// A value that no call of the program's has made by itself.
    fn intermediate(&self, mut node: Node, witness: Witness) -> Operand {
        let is_doubted = node.operands.iter().any(|operand| operand.is_doubted);
        Operand { value: self.value(&mut node, &witness, None, Check::Settled), witness, is_doubted, is_fresh: false }
    }

    fn follow(&self, node: &Node) -> Witness {
        let polys = node.op.result_shape(node.shape).polys;
        follow(&node.op, polys, self.context.chain.modulus(0), |index| &node.operands[index].witness)
    }

    /// The result's witness. If that `needs_proof` of being opaque, this reads what it lacks of the operands, once each.
    fn witness(&self, node: &mut Node, needs_proof: bool) -> Result<Witness> {
        if self.setup.policy.checks_late
            && let Op::MultiplyPointwise { factor_polys: 1 } = node.op
            && node.operands[1].witness.words.is_zero_from(0)
        {
            // The product is followed even where the ciphertext's words are unknown, so that it can be refused at once.
            let mut witness = self.follow(node);
            witness.words.0[1..].fill(Word::Known(0));
            return Ok(witness);
        }
        let witness = self.follow(node);
        if witness.is_opaque || !needs_proof || !can_follow(&node.op) {
            return Ok(witness);
        }
        // An added plaintext changes only the first polynomial, which the check does not look at.
        let count = if matches!(node.op, Op::AddPlain { .. } | Op::Add { addend_polys: 1, .. }) { 1 } else { 2 };
        let is_in_transforms =
            |operand: &Operand| !operand.witness.words.is_known() && operand.witness.transformed.is_known();
        if let Op::Add { addend_polys: addend_polys @ 2.., .. } = node.op
            && node.operands.iter().any(is_in_transforms)
        {
            // Reading the words of a sum of products would cut it short, so the other operand's transform is read instead.
            for (operand, polys) in node.operands.iter_mut().zip([node.shape.polys, addend_polys]) {
                self.learn_transformed(operand, Shape { polys, ..node.shape })?;
            }
        } else {
            learn_words(node.operands.iter_mut().take(count))?;
        }
        Ok(self.follow(node))
    }

    fn learn_transformed(&self, operand: &mut Operand, shape: Shape) -> Result<()> {
        if !operand.witness.transformed.is_known() {
            let source = Operand { value: operand.value.hold(), ..*operand };
            let mut transform = self.transform_of(source, Op::Transform { form: Form::Ntt }, shape);
            learn_words([&mut transform])?;
            operand.value.learn(|known| Witness::new(known.words, transform.witness.words, known.is_opaque));
            operand.witness = operand.value.witness();
        }
        Ok(())
    }

    /// Takes the node's operands.
    fn value(&self, node: &mut Node, witness: &Witness, counted: Option<(Operation, Outcome)>, check: Check) -> Value {
        let (shape, result, needs_check) = (node.shape, node.op.result_shape(node.shape), check == Check::PutOff);
        // Under a cap, even operands that have been on the device before may have to go up together.
        let cap = self.setup.policy.device_memory.filter(|_| matches!(self.setup.device, DeviceState::Ready(_)));
        let kept = node.operands.iter().take(2).filter(|operand| operand.is_fresh || cap.is_some()).count();
        let bytes = 8 * shape.words(self.context.chain.degree()) * (kept + usize::from(!node.op.is_pointwise()));

        let is_doubted = needs_check || node.operands.iter().any(|operand| operand.is_doubted);
        let mut operands = Values::with_capacity(node.operands.len());
        node.operands.drain(..).for_each(|operand| operands.push(operand.value));
        let context = node.other_context.take().unwrap_or_else(|| Arc::clone(self.context));
        let (setup, op) = (*self.setup, node.op.clone());
        let recipe = Arc::new(Recipe { context, setup, op, shape, operands, counted, needs_check });
        let doubt = if is_doubted { Doubt::Open(None) } else { Doubt::None };
        let value = Value::pending(recipe, self.context.bounds(Moduli::Level(result.limbs)), *witness, doubt);
        if check != Check::Now {
            let backlog_bytes = self.backlog.push(&value, bytes, Limits::of(self.device.is_some(), cap));
            memory::prepare_rescue(backlog_bytes, 8 * result.words(self.context.chain.degree()));
        }
        value
    }
}

impl Node {
    fn new(op: Op, shape: Shape, operands: SmallVec<[Operand; 2]>) -> Self {
        Self { other_context: None, op, shape, operands }
    }

    /// Whether the host has reason to expect a transparent result, which is then refused at once.
    fn looks_transparent(&self, witness: &Witness) -> bool {
        match self.op {
            _ if witness.looks_transparent() => true,
            Op::Add { how: Combination { sign, factors }, .. } => {
                sign == Sign::Minus
                    && factors[0] == factors[1]
                    && Arc::ptr_eq(&self.operands[0].value, &self.operands[1].value)
            }
            _ => self.operands[0].witness.looks_transparent(),
        }
    }
}

/// Computes those of `operands` whose leading words are unknown, and reads the words.
fn learn_words<'a>(operands: impl IntoIterator<Item = &'a mut Operand>) -> Result<()> {
    let unknown = Vec::from_iter(operands.into_iter().filter(|operand| !operand.witness.words.is_known()));
    let contents = Vec::from_iter(unknown.iter().map(|operand| &*operand.value));
    flush::flush(&contents, Purpose::Check { replaced: None })?;
    residency::learn_leading_words(contents)?;
    unknown.into_iter().for_each(|operand| operand.witness = operand.value.witness());
    Ok(())
}

/// Drops primes from a pending value by changing how it is made, where that saves work.
///
/// Each limb of an encoding depends on the message and its own prime alone. Two drops in a row are one, and the second's
/// transparency check covers the first's.
fn shorten(node: &mut Node, limbs: usize) {
    let Some(source) = node.operands[0].value.recipe().map(Recipe::downcast) else { return };
    match source.op {
        Op::KeepLimbs { .. } => (node.shape, node.operands[0].value) = (source.shape, source.operands[0].hold()),
        Op::Fill { .. } | Op::Encode { .. } => {
            STATS.count_shortcut(Shortcut::ShortEncoding, 1);
            *node = Node::new(source.op.clone(), Shape { polys: 1, limbs }, SmallVec::new());
            node.other_context = Some(Arc::clone(&source.context));
        }
        _ => {}
    }
}
