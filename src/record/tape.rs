//! The calls that one thread has recorded and that have not run yet, with the stored values that they read.
//!
//! A node counts its holders: registers, later calls, and the call that is being recorded. It goes with the last of
//! them, so what is live is on the tape, and what fuses does not depend on timing. Nodes are reused, so recording a
//! call allocates nothing.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use foldhash::fast::FixedState;
use parking_lot::{Mutex, MutexGuard};
use slab::Slab;

use super::registers::Registers;
use crate::context::Context;
use crate::exec::Job;
use crate::ir::{Data, Flags, NONE, Op, Signature, Witness};
use crate::math::chain::Form;
use crate::runtime::Setup;
use crate::store::budget::{self, Charge};
use crate::store::{Bounds, Operand, Value};
use crate::system::tenancy::{OwnLine, SLOTS};

/// A call looks for its signature among so many. Beyond them it gets a new one, which only costs a little memory.
const MOST_SEARCHED_SIGNATURES: usize = 16;
/// About what a node takes on the tape, and in its graph, its program and its job.
const BYTES_PER_NODE: usize = 400;

/// Another thread takes a tape's lock only to use or drop an array that is on it, or to flush it.
static TAPES: [OwnLine<Mutex<Tape>>; SLOTS] = [const { OwnLine(Mutex::new(Tape::new())) }; _];

pub type NodeId = u32;

pub struct Tape {
    /// That of the thread whose calls these are, whichever thread flushes them.
    pub slot: usize,
    nodes: Vec<Node>,
    free_nodes: Vec<NodeId>,
    pub kinds: Slab<Kind>,
    extras: Slab<Extra>,
    pub registers: Registers,
    /// The nodes of stored values, by the id of their content.
    stored: HashMap<usize, NodeId, FixedState>,
    /// The settings of the latest call.
    pub setup: Option<&'static Setup>,
    pub calls: usize,
    /// The memory of all the calls' results that have to be stored, beside the arrays' own.
    pub result_bytes: usize,
    /// By so much a look at the calls' program has shown that to be too high.
    pub excess_bytes: usize,
    /// The operands that may have to go to a device for the calls.
    pub upload_bytes: usize,
    /// What the tape has set aside of the host's budget.
    pub pledge: Charge,
    pub latest_job: Option<Arc<Job>>,
    /// How many registers were open when the tape came to have enough calls for a flush.
    pub registers_when_due: Option<usize>,
    /// Counts the nodes that have been added, so that a node is not taken for an earlier one with the same id.
    added: u64,
}

#[derive(Default)]
pub struct Node {
    pub witness: Witness,
    /// `None` for a call.
    pub value: Option<Value>,
    /// A call's place among the tape's kinds, or [`NONE`].
    pub kind: u32,
    /// The entries of a key are not among these, but in the call's [`Extra`].
    pub operands: [NodeId; 2],
    extra: u32,
    pub holders: u32,
    /// One more than the node's id in the graph that is being extracted, or zero.
    pub mark: u32,
    /// `NEEDS_CHECK` for a call, and `SHARED` if it must not be fused. `AWAITS_CHECK` for a stored value that may be in flight
    /// or in doubt, and for a call whose leading words the audit is to read.
    pub flags: Flags,
    has_reader: bool,
    /// The call is an inverse transform, or is pointwise and has such a call among its operands.
    pub is_in_transforms: bool,
    /// The call is an encoding, and has been repeated with fewer primes.
    pub was_shortened: bool,
    /// The address of the bounds that the value's words keep.
    pub bounds: usize,
    /// What the node has added to `result_bytes` if it is a call, and else to `upload_bytes`.
    charged_bytes: usize,
    /// Zero while the node is free.
    serial: u64,
    /// The id and the serial number of the node that is this one in NTT form, or for an encoding in short form.
    transform: (NodeId, u64),
}

/// What some of a tape's calls have in common.
pub struct Kind {
    pub signature: Signature,
    pub context: Arc<Context>,
    pub result_len: usize,
    /// One more than the signature's place in the graph that is being extracted, or zero.
    pub mark: u32,
    bounds: usize,
    pub calls: usize,
}

/// What the few calls have that do not fit in a node.
#[derive(Default)]
pub struct Extra {
    pub data: Data,
    pub key: Vec<NodeId>,
}

pub fn lock(slot: usize) -> MutexGuard<'static, Tape> {
    let mut tape = TAPES[slot].0.lock();
    tape.slot = slot;
    tape
}

impl Kind {
    pub fn result_bounds(&self) -> &Arc<Bounds> {
        self.context.bounds(self.signature.op.result_moduli(self.signature.shape))
    }
}

impl Index<NodeId> for Tape {
    type Output = Node;

    #[inline]
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }
}

impl IndexMut<NodeId> for Tape {
    #[inline]
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }
}

impl Tape {
    const fn new() -> Self {
        Self {
            slot: 0,
            nodes: Vec::new(),
            free_nodes: Vec::new(),
            kinds: Slab::new(),
            extras: Slab::new(),
            registers: Registers::new(),
            stored: HashMap::with_hasher(FixedState::with_seed(0)),
            setup: None,
            calls: 0,
            result_bytes: 0,
            excess_bytes: 0,
            upload_bytes: 0,
            pledge: budget::PLEDGED.nothing(),
            latest_job: None,
            registers_when_due: None,
            added: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.nodes.len() - self.free_nodes.len()
    }

    /// `None` unless the node is a call.
    #[inline]
    pub fn kind(&self, id: NodeId) -> Option<&Kind> {
        self.kinds.get(self[id].kind as usize)
    }

    #[inline]
    pub fn op(&self, id: NodeId) -> Option<Op> {
        self.kind(id).map(|kind| kind.signature.op)
    }

    #[inline]
    pub fn extra(&self, id: NodeId) -> Option<&Extra> {
        self.extras.get(self[id].extra as usize)
    }

    pub fn is_in_transforms(&self, id: NodeId) -> bool {
        self[id].kind != NONE && self[id].is_in_transforms
    }

    /// The node of the stored value whose content has this id.
    #[inline]
    pub fn find(&self, content_id: usize) -> Option<NodeId> {
        self.stored.get(&content_id).copied()
    }

    /// A node with one holder, who is the caller, and that is neither a call nor a value yet.
    #[inline]
    fn add(&mut self, witness: &Witness, bounds: usize) -> (NodeId, &mut Node) {
        let id = self.free_nodes.pop().unwrap_or_else(|| self.grow());
        self.added += 1;
        let node = &mut self.nodes[id as usize];
        (node.witness, node.bounds, node.serial, node.transform) = (*witness, bounds, self.added, (NONE, 0));
        (node.kind, node.operands, node.extra, node.holders, node.mark) = (NONE, [NONE; 2], NONE, 1, 0);
        (node.flags, node.has_reader, node.was_shortened, node.charged_bytes) = (Flags::empty(), false, false, 0);
        (id, node)
    }

    #[cold]
    fn grow(&mut self) -> NodeId {
        self.nodes.push(Node::default());
        self.nodes.len() as NodeId - 1
    }

    /// Holds the node of a stored value. A new one may need `upload_bytes` on a device.
    #[inline]
    pub fn add_stored(&mut self, operand: Operand, upload_bytes: usize) -> NodeId {
        let next = self.free_nodes.last().copied().unwrap_or(self.nodes.len() as NodeId);
        let known = *self.stored.entry(operand.value.id()).or_insert(next);
        if known != next {
            // A copy may have brought the value here before its words were checked.
            if self[known].bounds != operand.bounds {
                (self[known].bounds, self[known].witness) = (operand.bounds, operand.witness);
            }
            return self.hold(known);
        }
        self.upload_bytes += upload_bytes;
        let (id, node) = self.add(&operand.witness, operand.bounds);
        node.flags.set(Flags::AWAITS_CHECK, operand.is_unsettled);
        (node.value, node.charged_bytes) = (Some(operand.value), upload_bytes);
        id
    }

    /// Holds the node of a new call.
    #[inline]
    pub fn add_call(
        &mut self,
        (context, signature): (&Arc<Context>, &Signature),
        operands: [NodeId; 2],
        extra: Option<Extra>,
        witness: &Witness,
    ) -> NodeId {
        let is_alike = |kind: &Kind| kind.signature == *signature && Arc::ptr_eq(&kind.context, context);
        let known = self.kinds.iter().take(MOST_SEARCHED_SIGNATURES).find(|(_, kind)| is_alike(kind));
        let place = known.map(|(place, _)| place).unwrap_or_else(|| self.add_kind(context, signature));
        let kind = &mut self.kinds[place];
        kind.calls += 1;
        self.calls += 1;
        let (op, bounds, mut has_operand_in_transforms) = (signature.op, kind.bounds, false);
        for (index, operand) in operands.into_iter().enumerate().filter(|&(_, operand)| operand != NONE) {
            let node = &mut self[operand];
            node.holders += 1;
            has_operand_in_transforms |= node.kind != NONE && node.is_in_transforms;
            if node.kind != NONE
                && (std::mem::replace(&mut node.has_reader, true) || !self.can_absorb(op, operands, index))
            {
                self.charge(operand);
            }
        }
        let extra = extra.map_or(NONE, |extra| self.add_extra(extra));
        let (id, node) = self.add(witness, bounds);
        let is_inverse = op == Op::Transform { form: Form::Coefficient };
        (node.kind, node.operands, node.extra) = (place as u32, operands, extra);
        node.is_in_transforms = is_inverse || (has_operand_in_transforms && op.is_pointwise());
        // A pointwise result or an inverse transform takes no memory if it becomes part of a sum.
        if !op.is_pointwise() && !is_inverse {
            self.charge(id);
        }
        id
    }

    #[cold]
    fn add_kind(&mut self, context: &Arc<Context>, &signature: &Signature) -> usize {
        let (context, result) = (Arc::clone(context), signature.op.result_shape(signature.shape));
        let result_len = result.words(context.chain.degree());
        let bounds = context.bounds(signature.op.result_moduli(signature.shape));
        self.kinds.insert(Kind {
            signature,
            bounds: Arc::as_ptr(bounds).addr(),
            context,
            result_len,
            mark: 0,
            calls: 0,
        })
    }

    #[cold]
    fn add_extra(&mut self, extra: Extra) -> u32 {
        extra.key.iter().for_each(|&entry| self[entry].holders += 1);
        self.extras.insert(extra) as u32
    }

    /// Whether the step of a call can form operand `index` by itself.
    #[inline]
    fn can_absorb(&self, op: Op, operands: [NodeId; 2], index: usize) -> bool {
        match op {
            Op::MultiplyPointwise { .. } => self.op(operands[1]) == Some(Op::Fill),
            _ => op.is_pointwise() || (index == 0 && self.op(operands[0]).is_some_and(|op| op.is_pointwise())),
        }
    }

    /// Counts the memory of a call's result, which will have to be stored.
    fn charge(&mut self, id: NodeId) {
        let Some(kind) = self.kind(id).filter(|_| self[id].charged_bytes == 0) else { return };
        let bytes = match (kind.signature.op, self.extra(id)) {
            (Op::Fill, _) => return,
            (Op::KeepLimbs { .. }, _) => return self.charge(self[id].operands[0]),
            (Op::Encode, Some(extra)) => 8 * kind.result_len + extra.data.message().bytes(),
            _ => 8 * kind.result_len,
        };
        self[id].charged_bytes = bytes;
        self.result_bytes += bytes;
    }

    #[inline]
    pub fn hold(&mut self, id: NodeId) -> NodeId {
        self[id].holders += 1;
        id
    }

    /// Ends one hold on a node.
    #[inline]
    pub fn release(&mut self, id: NodeId) {
        let first_unheld = self.free_nodes.len();
        if self.let_go(id) {
            self.sweep(first_unheld, &mut []);
        }
    }

    /// Ends a hold, and returns whether that was the last. The node is then listed as free, but has yet to be swept.
    #[inline]
    fn let_go(&mut self, id: NodeId) -> bool {
        let node = &mut self[id];
        node.holders -= 1;
        let is_unheld = node.holders == 0;
        if is_unheld {
            self.free_nodes.push(id);
        }
        is_unheld
    }

    /// Makes a call's node that of its stored `value`. A stored node that goes with the call's operands, and has a
    /// mark, leaves its value in `values`.
    pub fn store(&mut self, id: NodeId, value: Value, values: &mut [Option<Value>]) {
        let first_unheld = self.free_nodes.len();
        self.forget_call(id);
        self.stored.insert(value.id(), id);
        let node = &mut self[id];
        (node.value, node.flags, node.mark) = (Some(value), Flags::AWAITS_CHECK, 0);
        (node.operands, node.extra, node.charged_bytes) = ([NONE; 2], NONE, 0);
        self.sweep(first_unheld, values);
    }

    /// Empties the free nodes from place `first` on. The list grows meanwhile, and so stands in for recursion.
    fn sweep(&mut self, first: usize, values: &mut [Option<Value>]) {
        let mut next = first;
        while let Some(&id) = self.free_nodes.get(next) {
            next += 1;
            let node = &mut self.nodes[id as usize];
            let mark = std::mem::take(&mut node.mark) as usize;
            node.serial = 0;
            match node.value.take() {
                None => self.forget_call(id),
                Some(value) => {
                    self.upload_bytes -= node.charged_bytes;
                    self.stored.remove(&value.id());
                    if let Some(place) = values.get_mut(mark.wrapping_sub(1)) {
                        *place = Some(value);
                    }
                }
            }
        }
    }

    #[inline]
    fn forget_call(&mut self, id: NodeId) {
        let node = &mut self.nodes[id as usize];
        let (place, operands, extra) = (std::mem::replace(&mut node.kind, NONE) as usize, node.operands, node.extra);
        self.result_bytes -= node.charged_bytes;
        self.calls -= 1;
        let kind = &mut self.kinds[place];
        kind.calls -= 1;
        if kind.calls == 0 {
            self.remove_kind(place);
        }
        operands.into_iter().filter(|&operand| operand != NONE).for_each(|operand| _ = self.let_go(operand));
        if extra != NONE {
            self.extras.remove(extra as usize).key.into_iter().for_each(|entry| _ = self.let_go(entry));
        }
    }

    #[cold]
    fn remove_kind(&mut self, place: usize) {
        self.kinds.remove(place);
        if self.kinds.is_empty() {
            // Searches would otherwise go on passing over the gaps.
            self.kinds.clear();
        }
    }

    /// The node that is `id` in NTT form, if something still needs that.
    pub fn transform_of(&self, id: NodeId) -> Option<NodeId> {
        let (transform, serial) = self[id].transform;
        (transform != NONE && self[transform].serial == serial).then_some(transform)
    }

    pub fn set_transform(&mut self, id: NodeId, transform: NodeId) {
        self[id].transform = (transform, self[transform].serial);
    }

    /// Adds to what is known of a node's value, for later tapes too.
    pub fn learn(&mut self, id: NodeId, more: impl Fn(Witness) -> Witness) {
        let node = &mut self[id];
        node.witness = more(node.witness);
        node.value.as_ref().inspect(|value| value.learn(more));
    }

    /// Gives back to the host's budget what the calls that are left cannot need.
    pub fn trim_pledge(&mut self) {
        self.pledge.set(self.pledge.bytes().min(self.peak_bytes()));
    }

    /// The memory that running the calls may take at once.
    #[inline]
    pub fn peak_bytes(&self) -> usize {
        self.result_bytes.saturating_sub(self.excess_bytes)
            + self.registers.charged_bytes()
            + BYTES_PER_NODE * self.calls
    }
}
