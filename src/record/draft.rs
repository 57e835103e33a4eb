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

/// The slots of the smallest degree that the kernels take.
const LEAST_PERIOD: usize = 512;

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

    /// For a product with a pending encoding: if its message repeats, takes the encoding of one period instead.
    ///
    /// Only a factor is looked at for that, so the time of an encryption tells nothing of its message's period.
    #[inline(never)]
    pub fn take_period(&mut self, tape: &mut Writer) -> Option<()> {
        let full = self.operands[1];
        if let Some(short) = tape.transform_of(full) {
            self.operands[1] = tape.pin(short);
            return Some(());
        }
        let (kind, message) = (tape.kind(full)?, tape.extra(full)?.data.message());
        let slots = kind.context.chain.degree() / 2;
        let periods = Some(slots / message.period(slots, LEAST_PERIOD)).filter(|&periods| periods > 1)?;
        let (subring, data) = (Arc::clone(kind.context.subring(periods.ilog2())?), Arc::new(message.first_of(periods)));
        let (short, witness) =
            (Self::carrying(Op::Encode, (kind.signature.shape, Form::Ntt), Data::Message(data)), tape[full].witness);
        self.operands[1] = short.add(tape, &subring, None, &witness);
        tape.set_transform(full, self.operands[1]);
        STATS.count_shortcut(Shortcut::PeriodicEncoding, 1);
        Some(())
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
