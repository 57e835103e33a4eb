//! A call on its way onto the tape, and the calls that the recorder adds of its own accord.

use std::sync::Arc;

use super::tape::{Extra, NodeId};
use super::writer::Writer;
use crate::backend::Shape;
use crate::context::Context;
use crate::ir::{Data, Moduli, NONE, Op, Operands, Shadow, Signature, Witness, follow};
use crate::math::chain::Form;
use crate::operation::Operation;
use crate::stats::{Outcome, STATS, Shortcut};

/// Its operands are pinned.
pub struct Draft {
    pub op: Op,
    /// The shape and the form of the first operand.
    pub shape: Shape,
    pub form: Form,
    pub operands: [NodeId; 2],
    pub extra: Option<Extra>,
}

impl Draft {
    pub fn new(op: Op, (shape, form): (Shape, Form), operands: [NodeId; 2]) -> Self {
        Self { op, shape, form, operands, extra: None }
    }

    /// A call that has no operands yet.
    #[inline]
    pub fn carrying(op: Op, (shape, form): (Shape, Form), data: Data) -> Self {
        let extra = (!matches!(data, Data::None)).then(|| Extra { data, key: Vec::new() });
        Self { op, shape, form, operands: [NONE; 2], extra }
    }

    /// The first entry of the key, if the call is a key switch.
    #[inline]
    pub fn key_entry(&self) -> Option<NodeId> {
        self.extra.as_ref()?.key.first().copied()
    }

    /// What the operands' witnesses tell of the result.
    #[inline]
    pub fn witness(&self, tape: &Writer, context: &Context) -> Witness {
        let (Self { op, shape, form, .. }, root) = (self, &context.first_root);
        let data = self.extra.as_ref().map_or(&Data::None, |extra| &extra.data);
        let nodes = [self.operands[0], self.key_entry().unwrap_or(self.operands[1])];
        let witness = |index: usize| &tape[nodes[index]].witness;
        let operands = Operands { scheme: context.chain.scheme, root, shape: *shape, form: *form, witness };
        let shadow = Shadow::of_call(op, data, &operands);
        Witness { shadow, ..follow(op, data, op.result_shape(*shape).polys, root, witness) }
    }

    /// Writes the call to the tape, and pins its node. It is `counted` unless it is no call of the program's.
    #[inline]
    pub fn add(
        self,
        tape: &mut Writer,
        context: &Arc<Context>,
        counted: Option<(Operation, Outcome)>,
        witness: &Witness,
    ) -> NodeId {
        let Self { op, shape, operands, extra, .. } = self;
        let node = tape.add_call((context, &Signature { op, shape, counted }), operands, extra, witness);
        tape.keep(node)
    }

    /// Drops primes from a pending value by changing how it is made, where that saves work.
    ///
    /// Each limb of an encoding depends on the message and its own prime alone. Two drops in a row are one, and the
    /// second's transparency check covers the first's.
    ///
    /// Returns the context of such an encoding, which has its encoder.
    #[inline(never)]
    pub fn shorten(&mut self, tape: &mut Writer, limbs: usize) -> Option<Arc<Context>> {
        let source = self.operands[0];
        let Signature { op, shape, .. } = tape.kind(source)?.signature;
        match op {
            Op::KeepLimbs { .. } => {
                let base = tape[source].operands[0];
                (self.shape, self.operands[0]) = (shape, tape.pin(base));
                None
            }
            // An encoding that is lowered a second time is there to stay, so it is computed once and in full.
            Op::Encode if std::mem::replace(&mut tape[source].was_shortened, true) => None,
            Op::Fill | Op::Encode => {
                STATS.count_shortcut(Shortcut::ShortEncoding, 1);
                *self = Self::carrying(op, (Shape { polys: 1, limbs }, Form::Ntt), tape.extra(source)?.data.clone());
                tape.kind(source).map(|kind| Arc::clone(&kind.context))
            }
            _ => None,
        }
    }
}

/// Pins the node that is `source` in NTT form, which `op` makes if there is none.
pub fn transform_of(tape: &mut Writer, context: &Arc<Context>, source: NodeId, op: Op, shape: Shape) -> NodeId {
    let bounds = context.bounds(Moduli::Level(shape.limbs));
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
            tape[source].value.as_ref().inspect(|value| value.note_missed_transform());
            let draft = Draft::new(op, (shape, Form::Coefficient), [source, NONE]);
            let witness = draft.witness(tape, context);
            draft.add(tape, context, None, &witness)
        }
    };
    tape.set_transform(source, transform);
    transform
}
