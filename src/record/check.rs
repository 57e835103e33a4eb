//! SEAL's transparency check of a call that is being recorded, with as little waiting as settles it.
//!
//! The leading words that the host has followed may prove the result opaque. If not, its shadow may predict that, and
//! an audit then makes sure. Failing both, the operands' leading words are read, and last of all the result is computed.

use std::sync::Arc;

use super::draft::{Draft, transform_of};
use super::tape::NodeId;
use super::writer::Writer;
use crate::backend::Shape;
use crate::context::Context;
use crate::error::Result;
use crate::ir::{Flags, Leading, Moduli, NONE, Op, Witness, can_follow};
use crate::math::chain::Form;
use crate::settings::Policy;
use crate::store::{self, Demand};

/// What becomes of a call's transparency check.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Check {
    /// The result is known to pass, or SEAL makes no check of it.
    Settled,
    PutOff,
    Now,
}

#[derive(Clone, Copy)]
pub struct Checker<'a> {
    pub context: &'a Arc<Context>,
    pub policy: &'a Policy,
    pub relies_on_shadows: bool,
}

impl Checker<'_> {
    #[inline]
    pub fn checks(self, result: Shape) -> bool {
        self.context.checks_transparency && result.polys > 1
    }

    /// The witness of the call's result, and what is left to do for its check.
    #[inline]
    pub fn check(self, tape: &mut Writer, draft: &Draft) -> Result<(Witness, Check)> {
        let mut witness = draft.witness(tape, self.context);
        let is_settled = witness.is_opaque && !witness.shadow.is_rounded();
        if is_settled || !self.checks(draft.op.result_shape(draft.shape)) {
            return Ok((witness, Check::Settled));
        }
        self.look_closer(tape, draft, &mut witness).map(|check| (witness, check))
    }

    #[inline(never)]
    fn look_closer(self, tape: &mut Writer, draft: &Draft, witness: &mut Witness) -> Result<Check> {
        let uses_shadow = self.relies_on_shadows && witness.shadow.is_rounded();
        if uses_shadow && self.learn_shadows(tape, draft)? {
            *witness = draft.witness(tape, self.context);
        }
        if uses_shadow && !witness.is_opaque && witness.shadow.predicts_opaque() && !may_meet_saved_copy(tape, draft) {
            return Ok(Check::PutOff);
        }
        if !witness.is_opaque && can_follow(&draft.op) {
            self.learn_operands(tape, draft)?;
            *witness = draft.witness(tape, self.context);
        }
        Ok(if witness.is_opaque { Check::Settled } else { Check::Now })
    }

    /// The shadow of a value that has not been rounded is its leading NTT words. Reads those that only a device has, and
    /// returns whether there were any.
    fn learn_shadows(self, tape: &mut Writer, draft: &Draft) -> Result<bool> {
        let is_added_plaintext = matches!(draft.op, Op::Add { addend_polys: 1, .. });
        let second = draft.op.second_polys().filter(|_| !is_added_plaintext).map(|polys| (draft.operands[1], polys));
        let operands = [(draft.operands[0], draft.shape.polys)].into_iter().chain(second);
        let key_entry = draft.key_entry().map(|entry| ((entry, 2), Form::Ntt));
        let mut has_learnt = false;
        for ((node, polys), form) in operands.map(|operand| (operand, draft.form)).chain(key_entry) {
            let witness = &tape[node].witness;
            if !witness.shadow.is_rounded() && !witness.in_ntt_form(form).is_last_known() {
                has_learnt = true;
                match form {
                    Form::Ntt => learn_words(tape, &[node])?,
                    Form::Coefficient => self.learn_transformed(tape, node, Shape { polys, ..draft.shape })?,
                }
            }
        }
        Ok(has_learnt)
    }

    /// Reads what the call's witness lacks of its operands, once each.
    fn learn_operands(self, tape: &mut Writer, draft: &Draft) -> Result<()> {
        let is_in_transforms = |&node: &NodeId| {
            let witness = &tape[node].witness;
            !witness.words.is_known() && witness.transformed.is_last_known()
        };
        match draft.op {
            // Reading the words of a sum of products would cut it short, so the other operand's transform is read instead.
            Op::Add { addend_polys: addend_polys @ 2.., .. } if draft.operands.iter().any(is_in_transforms) => {
                for (operand, polys) in draft.operands.into_iter().zip([draft.shape.polys, addend_polys]) {
                    if !tape[operand].witness.transformed.is_last_known() {
                        self.learn_transformed(tape, operand, Shape { polys, ..draft.shape })?;
                    }
                }
                Ok(())
            }
            Op::Add { addend_polys: 2.., .. } | Op::MultiplyPointwise { .. } => learn_words(tape, &draft.operands),
            // An added plaintext changes only the first polynomial, which the check does not look at.
            _ => learn_words(tape, &draft.operands[..1]),
        }
    }

    fn learn_transformed(self, tape: &mut Writer, node: NodeId, shape: Shape) -> Result<()> {
        if !self.evaluate_on_host(tape, node, Moduli::Level(shape.limbs)) {
            let transform = transform_of(tape, self.context, node, Op::Transform { form: Form::Ntt }, shape);
            learn_words(tape, &[transform])?;
            note_transformed(tape, node, transform);
        }
        Ok(())
    }

    /// For a sum in coefficient form that is left to the audit. That follows a sum of products by the leading words of
    /// its transform, and has only the coefficients of any other value. So it could not follow a sum of the two kinds.
    pub fn keep_traceable(self, tape: &mut Writer, draft: &mut Draft) {
        let Op::Add { addend_polys: 2.., .. } = draft.op else { return };
        let [first, second] = draft.operands;
        let is_traceable = |node| tape.is_in_transforms(node) || tape[node].witness.transformed.is_last_known();
        if tape.is_in_transforms(first) && !is_traceable(second) {
            // The inverse transform of the sum so far is needed anyway, and now gets a step of its own.
            (tape[first].flags, tape[first].is_in_transforms) = (tape[first].flags | Flags::SHARED, false);
        } else if tape.is_in_transforms(second) && !is_traceable(first) {
            let shape = draft.shape;
            let transform = transform_of(tape, self.context, first, Op::Transform { form: Form::Ntt }, shape);
            let back = Draft::new(Op::Transform { form: Form::Coefficient }, (shape, Form::Ntt), [transform, NONE]);
            let witness = back.witness(tape, self.context);
            draft.operands[0] = back.add(tape, self.context, None, &witness);
        }
    }

    /// For an operand in coefficient form. Its leading NTT words take one pass over a limb now, and would take a wait
    /// once other calls have been recorded on top of it.
    #[inline]
    pub fn note_coefficients(self, tape: &mut Writer, node: NodeId, moduli: Moduli) {
        let witness = &tape[node].witness;
        if self.context.checks_transparency && !witness.transformed.is_last_known() && !witness.shadow.is_rounded() {
            self.evaluate_on_host(tape, node, moduli);
        }
    }

    /// Learns the leading NTT words of a value in coefficient form. Returns false unless the host has its words.
    #[inline(never)]
    fn evaluate_on_host(self, tape: &mut Writer, node: NodeId, moduli: Moduli) -> bool {
        let Some(words) = tape[node].value.as_ref().and_then(|value| value.host_words()) else { return false };
        let (root, chain, cpu) = (&self.context.first_root, &self.context.chain, self.context.cpu(*self.policy));
        let transformed = match moduli {
            Moduli::Plain => Leading::of([cpu.value_of_plaintext(root, &words)]),
            Moduli::Level(limbs) => {
                let tail = words.chunks(limbs * chain.degree()).skip(1);
                Leading::of_tail(tail.map(|poly| cpu.value_of_limb(root, &poly[..chain.degree()])))
            }
        };
        drop(words);
        tape.learn(node, |known| known.with(known.words, transformed));
        true
    }
}

fn may_meet_saved_copy(tape: &Writer, draft: &Draft) -> bool {
    let Op::Add { addend_polys: 2.., .. } = draft.op else { return false };
    let [first, second] = draft.operands.map(|operand| &tape[operand].witness.shadow);
    first.may_be_copy_of(second) || second.may_be_copy_of(first)
}

/// Computes those of the pinned `nodes` whose leading words are unknown, and reads the words.
fn learn_words(tape: &mut Writer, nodes: &[NodeId]) -> Result<()> {
    let mut unknown = Vec::from_iter(nodes.iter().copied().filter(|&node| !tape[node].witness.words.is_known()));
    let is_table_entry =
        |tape: &Writer, node: NodeId| tape.op(node).is_some() && tape[node].flags == Flags::AWAITS_CHECK;
    if unknown.iter().any(|&node| is_table_entry(tape, node)) {
        // The other entries are likely to be next, and one wait serves them all.
        let others = Vec::from_iter(tape.live_values().into_iter().filter(|&node| is_table_entry(tape, node)));
        unknown.extend(others.into_iter().map(|node| tape.pin(node)));
    }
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
pub fn note_transformed(tape: &mut Writer, source: NodeId, transform: NodeId) {
    let words = tape[transform].witness.words;
    if words.is_last_known() && !tape[source].witness.transformed.is_last_known() {
        tape.learn(source, |known| known.with(known.words, words));
    }
}
