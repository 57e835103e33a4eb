//! The calls that one thread has recorded and that have not run yet, with the stored values that they read.
//!
//! A node counts its holders: registers, later calls, and the call that is being recorded. It goes with the last of
//! them, so what is live is on the tape, and what fuses does not depend on timing.

use std::collections::HashMap;
use std::sync::Arc;

use foldhash::fast::FixedState;
use parking_lot::{Mutex, MutexGuard};
use slab::Slab;
use smallvec::SmallVec;

use super::registers::Registers;
use crate::context::Context;
use crate::exec::{Binding, Job};
use crate::ir::{self, Op, Witness};
use crate::math::chain::Form;
use crate::runtime::Setup;
use crate::store::budget::{self, Charge};
use crate::store::{Operand, Value};
use crate::system::tenancy::{OwnLine, SLOTS};

/// Another thread takes a tape's lock only to use or drop an array that is on it, or to flush it.
static TAPES: [OwnLine<Mutex<Tape>>; SLOTS] = [const { OwnLine(Mutex::new(Tape::new())) }; _];

pub type NodeId = usize;

pub struct Tape {
    pub nodes: Slab<Node>,
    pub registers: Registers,
    /// The nodes of stored values, by the id of their content.
    stored: HashMap<usize, NodeId, FixedState>,
    /// Each context that has calls here, with their number.
    contexts: Slab<(Arc<Context>, usize)>,
    /// The settings of the latest call.
    pub setup: Option<Setup>,
    pub calls: usize,
    /// The memory that the calls' results may need at once, beside the arrays' own.
    pub result_bytes: usize,
    /// The operands that may have to go to a device for the calls.
    pub upload_bytes: usize,
    /// What the tape has set aside of the host's budget.
    pub pledge: Charge,
    pub latest_job: Option<Arc<Job>>,
    /// Counts the nodes that have been added, so that a node is not taken for an earlier one with the same id.
    added: u64,
}

pub struct Node {
    pub kind: Kind,
    pub holders: u32,
    pub witness: Witness,
    /// The address of the bounds that the value's words keep.
    pub bounds: usize,
    /// What the node has added to `result_bytes` if it is a call, and else to `upload_bytes`.
    pub charged_bytes: usize,
    /// One more than the node's id in the graph that is being extracted, or zero.
    pub mark: usize,
    serial: u64,
    /// The id and the serial number of the node that is this one in NTT form.
    transform: Option<(NodeId, u64)>,
    has_reader: bool,
}

pub enum Kind {
    Call(Call),
    /// If it `is_unsettled`, the value may be in flight or in doubt.
    Stored {
        value: Value,
        is_unsettled: bool,
    },
}

pub struct Call {
    /// Its operands are nodes of the tape, and its context is one of the tape's.
    pub call: ir::Call,
    pub binding: Binding,
    /// The call is an encoding, and has been repeated with fewer primes.
    pub was_shortened: bool,
}

pub fn lock(slot: usize) -> MutexGuard<'static, Tape> {
    TAPES[slot].0.lock()
}

impl Node {
    pub fn call(&self) -> Option<&ir::Call> {
        if let Kind::Call(Call { call, .. }) = &self.kind { Some(call) } else { None }
    }

    pub fn value(&self) -> Option<&Value> {
        if let Kind::Stored { value, .. } = &self.kind { Some(value) } else { None }
    }

    pub fn op(&self) -> Option<Op> {
        self.call().map(|call| call.op)
    }
}

impl Tape {
    const fn new() -> Self {
        Self {
            nodes: Slab::new(),
            registers: Registers::new(),
            stored: HashMap::with_hasher(FixedState::with_seed(0)),
            contexts: Slab::new(),
            setup: None,
            calls: 0,
            result_bytes: 0,
            upload_bytes: 0,
            pledge: budget::PLEDGED.nothing(),
            latest_job: None,
            added: 0,
        }
    }

    pub fn context(&self, call: &ir::Call) -> &Arc<Context> {
        &self.contexts[call.context].0
    }

    /// The place of `context` among the tape's. The caller goes on to add a call in it.
    pub fn place_of(&mut self, context: &Arc<Context>) -> usize {
        let known = self.contexts.iter().find(|(_, (known, _))| Arc::ptr_eq(known, context)).map(|(place, _)| place);
        known.unwrap_or_else(|| self.contexts.insert((Arc::clone(context), 0)))
    }

    pub fn result_len(&self, call: &ir::Call) -> usize {
        call.op.result_shape(call.shape).words(self.context(call).chain.degree())
    }

    /// The node of the stored value whose content has this id.
    pub fn find(&self, content_id: usize) -> Option<NodeId> {
        self.stored.get(&content_id).copied()
    }

    fn add(&mut self, kind: Kind, witness: Witness, bounds: usize) -> NodeId {
        self.added += 1;
        let (serial, transform) = (self.added, None);
        let node =
            Node { kind, holders: 0, witness, bounds, charged_bytes: 0, mark: 0, serial, transform, has_reader: false };
        self.nodes.insert(node)
    }

    /// The node of a stored value. A new one may need `upload_bytes` on a device. The caller becomes a holder at once.
    pub fn add_stored(&mut self, operand: Operand, upload_bytes: usize) -> NodeId {
        let (Operand { value, witness, bounds, is_unsettled, .. }, id) = (operand, self.nodes.vacant_key());
        let known = *self.stored.entry(value.id()).or_insert(id);
        if known == id {
            self.add(Kind::Stored { value, is_unsettled }, witness, bounds);
            self.nodes[id].charged_bytes = upload_bytes;
            self.upload_bytes += upload_bytes;
        }
        known
    }

    /// The caller becomes a holder at once.
    pub fn add_call(&mut self, call: ir::Call, binding: Binding, witness: Witness, bounds: usize) -> NodeId {
        self.calls += 1;
        self.contexts[call.context].1 += 1;
        for (index, &operand) in call.operands.iter().enumerate() {
            let node = &mut self.nodes[operand];
            node.holders += 1;
            if node.call().is_some()
                && (std::mem::replace(&mut node.has_reader, true) || !self.can_absorb(&call, index))
            {
                self.charge(operand);
            }
        }
        // A pointwise result or an inverse transform takes no memory if it becomes part of a sum.
        let is_stored = !call.op.is_pointwise() && call.op != Op::Transform { form: Form::Coefficient };
        let id = self.add(Kind::Call(Call { call, binding, was_shortened: false }), witness, bounds);
        if is_stored {
            self.charge(id);
        }
        id
    }

    /// Whether the step of `call` can form that operand by itself.
    fn can_absorb(&self, call: &ir::Call, index: usize) -> bool {
        match call.op {
            Op::MultiplyPointwise { .. } => self.nodes[call.operands[1]].op() == Some(Op::Fill),
            op => {
                op.is_pointwise()
                    || (index == 0 && self.nodes[call.operands[0]].op().is_some_and(|op| op.is_pointwise()))
            }
        }
    }

    /// Counts the memory of a call's result, which will have to be stored.
    fn charge(&mut self, id: NodeId) {
        let Node { kind: Kind::Call(Call { call, binding, .. }), charged_bytes: 0, .. } = &self.nodes[id] else {
            return;
        };
        let bytes = match call.op {
            Op::Fill => return,
            Op::KeepLimbs { .. } => return self.charge(call.operands[0]),
            Op::Encode => 8 * self.result_len(call) + binding.data.message().bytes(),
            _ => 8 * self.result_len(call),
        };
        self.nodes[id].charged_bytes = bytes;
        self.result_bytes += bytes;
    }

    pub fn hold(&mut self, id: NodeId) -> NodeId {
        self.nodes[id].holders += 1;
        id
    }

    /// Ends one hold on a node.
    #[inline]
    pub fn release(&mut self, id: NodeId) {
        let node = &mut self.nodes[id];
        node.holders -= 1;
        if node.holders == 0 {
            self.remove(SmallVec::from_elem(id, 1), &mut []);
        }
    }

    /// Makes a call's node that of its stored `value`. A stored node that goes with the call's operands, and has a
    /// mark, leaves its value in `values`.
    pub fn store(&mut self, id: NodeId, value: Value, values: &mut [Option<Value>]) {
        self.stored.insert(value.id(), id);
        let node = &mut self.nodes[id];
        let (kind, charged_bytes) =
            (Kind::Stored { value, is_unsettled: true }, std::mem::take(&mut node.charged_bytes));
        let (earlier, mut unheld) = (std::mem::replace(&mut node.kind, kind), SmallVec::new());
        node.mark = 0;
        if let Kind::Call(Call { call, .. }) = earlier {
            self.forget(&call, charged_bytes, &mut unheld);
        }
        self.remove(unheld, values);
    }

    /// Removes nodes that have no holder, and those that only they have held. A list stands in for recursion.
    fn remove(&mut self, mut unheld: SmallVec<[NodeId; 8]>, values: &mut [Option<Value>]) {
        while let Some(id) = unheld.pop() {
            let Node { kind, charged_bytes, mark, .. } = self.nodes.remove(id);
            match kind {
                Kind::Call(Call { call, .. }) => self.forget(&call, charged_bytes, &mut unheld),
                Kind::Stored { value, .. } => {
                    self.stored.remove(&value.id());
                    self.upload_bytes -= charged_bytes;
                    if let Some(place) = values.get_mut(mark.wrapping_sub(1)) {
                        *place = Some(value);
                    }
                }
            }
        }
    }

    fn forget(&mut self, call: &ir::Call, charged_bytes: usize, unheld: &mut SmallVec<[NodeId; 8]>) {
        self.calls -= 1;
        self.result_bytes -= charged_bytes;
        self.contexts[call.context].1 -= 1;
        if self.contexts[call.context].1 == 0 {
            self.contexts.remove(call.context);
        }
        for &operand in &call.operands {
            self.nodes[operand].holders -= 1;
            if self.nodes[operand].holders == 0 {
                unheld.push(operand);
            }
        }
    }

    /// The node that is `id` in NTT form, if something still needs that.
    pub fn transform_of(&self, id: NodeId) -> Option<NodeId> {
        let (transform, serial) = self.nodes[id].transform?;
        self.nodes.get(transform).filter(|node| node.serial == serial).map(|_| transform)
    }

    pub fn set_transform(&mut self, id: NodeId, transform: NodeId) {
        self.nodes[id].transform = Some((transform, self.nodes[transform].serial));
    }

    /// Adds to what is known of a node's value, for later tapes too.
    pub fn learn(&mut self, id: NodeId, more: impl Fn(Witness) -> Witness) {
        let node = &mut self.nodes[id];
        node.witness = more(node.witness);
        node.value().inspect(|value| value.learn(more));
    }

    /// The memory that running the calls may take at once.
    pub fn peak_bytes(&self) -> usize {
        self.result_bytes + self.registers.charged_bytes()
    }
}
