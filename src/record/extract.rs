//! Takes calls off a tape as a job. Their results are claimed at once: from then on they are values in flight.

use std::sync::{Arc, Weak};

use smallvec::SmallVec;

use super::tape::{NodeId, Tape};
use crate::compile::{self, Program};
use crate::exec::{Frame, Job, Parts};
use crate::ir::{Data, Flags, Graph, Id, NONE, Op, PackedNode};
use crate::runtime::gate;
use crate::store::{Content, Doubt, Value};

/// How much of a tape a job takes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    /// The values of all its arrays.
    Whole,
    /// Some nodes. `replaced` is that of an array which is about to be given another.
    Part { replaced: Option<NodeId> },
    /// One constant. Its job is outside the tape's order, since it runs only if the words are ever needed.
    Constant,
}

/// The calls behind some roots, numbered in an order that depends only on how they are connected.
#[derive(Default)]
struct Subgraph {
    graph: Graph,
    frame: Frame,
    /// For each node of the graph, that of the tape.
    origins: Vec<NodeId>,
    /// The tape's kinds that have a mark.
    kinds: SmallVec<[u32; 8]>,
    awaited: Vec<Id>,
    all_flags: Flags,
}

impl Subgraph {
    /// Adds a call and all that it is made from. `path` stands in for recursion.
    fn add(&mut self, tape: &mut Tape, root: NodeId, path: &mut SmallVec<[NodeId; 16]>) {
        if tape[root].mark != 0 {
            return;
        }
        let mut id = root;
        loop {
            let is_new = |&operand: &NodeId| operand != NONE && tape[operand].mark == 0;
            let in_key = || tape.extra(id)?.key.iter().copied().find(is_new);
            match tape[id].operands.into_iter().find(is_new).or_else(in_key) {
                Some(operand) if tape[operand].kind == NONE => self.push_input(tape, operand),
                Some(operand) => path.push(std::mem::replace(&mut id, operand)),
                None => {
                    self.push_call(tape, id);
                    let Some(user) = path.pop() else { return };
                    id = user;
                }
            }
        }
    }

    #[inline]
    fn push(&mut self, tape: &mut Tape, origin: NodeId, node: PackedNode) {
        self.all_flags |= node.flags;
        self.graph.nodes.push(node);
        self.origins.push(origin);
        tape[origin].mark = self.origins.len() as u32;
    }

    #[inline]
    fn push_input(&mut self, tape: &mut Tape, id: NodeId) {
        let mut node = PackedNode::INPUT;
        if let Some(value) = tape[id].value.as_ref().filter(|_| tape[id].flags.contains(Flags::AWAITS_CHECK)) {
            self.awaited.push(self.origins.len());
            node.flags.set(Flags::AWAITS_CHECK, value.doubt().is_inherited());
        }
        self.push(tape, id, node);
    }

    #[inline]
    fn push_call(&mut self, tape: &mut Tape, id: NodeId) {
        let (kind, mut flags) = (tape[id].kind, tape[id].flags);
        flags.set(Flags::AWAITS_CHECK, flags.intersects(Flags::NEEDS_CHECK | Flags::AWAITS_CHECK));
        let mut operands = tape[id].operands.map(|operand| self.take_operand(tape, operand, &mut flags));
        if let Some(extra) = tape.extra(id) {
            if extra.key.is_empty() {
                self.frame.data.push((self.origins.len(), extra.data.clone()));
            } else {
                operands[1] = self.graph.keys.len() as u32;
                self.graph.keys.push(extra.key.len() as u32);
                for &entry in &extra.key {
                    let entry = self.take_operand(tape, entry, &mut flags);
                    self.graph.keys.push(entry);
                }
            }
        }
        if tape.kinds[kind as usize].mark == 0 {
            self.add_signature(tape, kind);
        }
        self.push(tape, id, PackedNode { signature: tape.kinds[kind as usize].mark - 1, operands, uses: 0, flags });
    }

    /// The id of an operand, which gains a use and passes its doubt on to `flags`.
    #[inline]
    fn take_operand(&mut self, tape: &Tape, operand: NodeId, flags: &mut Flags) -> u32 {
        if operand == NONE {
            return NONE;
        }
        let id = tape[operand].mark - 1;
        let node = &mut self.graph.nodes[id as usize];
        node.uses = node.uses.saturating_add(1);
        *flags |= node.flags & Flags::AWAITS_CHECK;
        id
    }

    #[cold]
    fn add_signature(&mut self, tape: &mut Tape, place: u32) {
        let kind = &mut tape.kinds[place as usize];
        let context =
            self.graph.contexts.iter().position(|&serial| serial == kind.context.serial).unwrap_or_else(|| {
                self.graph.contexts.push(kind.context.serial);
                self.frame.contexts.push(Arc::clone(&kind.context));
                self.graph.contexts.len() - 1
            });
        self.graph.signatures.push((kind.signature, context));
        kind.mark = self.graph.signatures.len() as u32;
        self.kinds.push(place);
    }

    fn note_sharing(&mut self, tape: &Tape, replaced: Option<NodeId>) {
        for (node, &origin) in self.graph.nodes.iter_mut().zip(&self.origins) {
            if node.signature != NONE
                && tape[origin].holders > u32::from(node.uses) + u32::from(replaced == Some(origin))
            {
                // A doubted call that stayed on the tape would be checked again, and SEAL's exception would come twice.
                node.flags |= if node.flags.contains(Flags::AWAITS_CHECK) {
                    Flags::SHARED | Flags::WANTED
                } else {
                    Flags::SHARED
                };
            }
        }
    }
}

impl Tape {
    /// A job that computes those of `roots` that are calls, and that comes after the tape's earlier jobs. The caller
    /// sees to it that the job is run.
    pub fn extract(&mut self, roots: &[NodeId], replaced: Option<NodeId>) -> Option<Arc<Job>> {
        self.make_job(roots, Scope::Part { replaced })
    }

    /// As [`Self::extract`], for all arrays that are on the tape. Their registers are closed.
    pub fn extract_all(&mut self) -> Option<Arc<Job>> {
        let job = self.make_job(&self.live_values(), Scope::Whole);
        while let Some(&index) = self.registers.open().last() {
            self.close(index);
        }
        self.trim_pledge();
        self.registers_when_due = None;
        job
    }

    pub fn live_values(&self) -> SmallVec<[NodeId; 8]> {
        let nodes = self.registers.open().iter().filter_map(|&index| self.registers.node(index));
        nodes.filter(|&node| self.op(node) != Some(Op::Fill)).collect()
    }

    /// Finds out how much memory the calls would really need at once. Most results of a long chain do not overlap.
    pub fn measure(&mut self) {
        gate::defer_signals();
        let Subgraph { graph, frame, origins, .. } = self.subgraph(&self.live_values(), Scope::Whole);
        origins.iter().for_each(|&origin| self[origin].mark = 0);
        let messages =
            frame.data.iter().map(|(_, data)| if let Data::Message(message) = data { message.bytes() } else { 0 });
        let peak_bytes = Program::new(graph, &frame.chains()).peak_bytes(&frame.chains()) + messages.sum::<usize>();
        self.excess_bytes = self.result_bytes.saturating_sub(peak_bytes);
        self.trim_pledge();
    }

    /// Closes an open register whose node is stored, or is a constant.
    pub fn close(&mut self, index: usize) {
        let node = self.registers.node(index).expect("the register is open");
        if self[node].value.is_none() {
            self.make_job(&[node], Scope::Constant);
        }
        let value = self[node].value.as_ref().expect("the node has been claimed").hold();
        self.registers.close(index, value);
        self.release(node);
    }

    fn subgraph(&mut self, roots: &[NodeId], scope: Scope) -> Subgraph {
        let (mut all, mut path) = (Subgraph::default(), SmallVec::new());
        let room = if scope == Scope::Whole { self.len() } else { 32 };
        all.graph.nodes.reserve(room);
        all.origins.reserve(room);
        for &root in roots {
            if self[root].value.is_none() {
                all.add(self, root, &mut path);
                all.graph.nodes[self[root].mark as usize - 1].flags |= Flags::WANTED;
            }
        }
        all.note_sharing(self, if let Scope::Part { replaced } = scope { replaced } else { None });
        all.kinds.iter().for_each(|&kind| self.kinds[kind as usize].mark = 0);
        if all.all_flags.contains(Flags::AWAITS_CHECK) {
            *all.frame.witnesses.get_mut() = all.origins.iter().map(|&origin| self[origin].witness).collect();
        }
        all
    }

    fn make_job(&mut self, roots: &[NodeId], scope: Scope) -> Option<Arc<Job>> {
        let setup = self.setup.filter(|_| roots.iter().any(|&root| self[root].value.is_none()))?;
        // A flush allocates a good deal, and a handler that calls `exit` must not find `malloc` halfway.
        gate::defer_signals();
        let measured_peak = self.peak_bytes();
        self.excess_bytes = 0;
        let peak_before = if scope == Scope::Whole { measured_peak } else { self.peak_bytes() };
        let Subgraph { mut graph, mut frame, origins, awaited, .. } = self.subgraph(roots, scope);
        let program = compile::cached(&mut graph, &frame.chains());
        frame.values.resize_with(origins.len(), || None);
        Some(Job::new(self.slot, |job| {
            let outputs = self.claim(&program, job, &origins, &mut frame);
            for (value, &origin) in frame.values.iter_mut().zip(&origins) {
                if std::mem::take(&mut self[origin].mark) != 0 {
                    *value = self[origin].value.as_ref().map(|value| value.hold());
                }
            }
            let peak_bytes = if scope == Scope::Whole { peak_before } else { peak_before - self.peak_bytes() };
            let previous = if scope == Scope::Constant { None } else { self.latest_job.replace(Arc::clone(job)) };
            let (previous, pledge) = (previous.filter(|job| !job.is_concluded()), self.pledge.split_off(peak_bytes));
            Parts { program, frame, setup, outputs, awaited, previous, peak_bytes, pledge }
        }))
    }

    /// Replaces each call that `program` stores, and that anything else still needs, with a value in flight.
    ///
    /// Users come first. A call that only they have held has then left the tape, and is a temporary of the job.
    fn claim(
        &mut self,
        program: &Program,
        job: &Arc<Job>,
        origins: &[NodeId],
        frame: &mut Frame,
    ) -> Vec<(Id, Weak<Content>)> {
        let mut outputs = Vec::new();
        for &id in &program.stored {
            let origin = origins[id];
            let Some(kind) = self.kind(origin) else { continue };
            let value =
                Value::in_flight(Arc::<Job>::clone(job), (kind.result_bounds(), kind.result_len), self[origin].witness);
            if program.graph.has(id, Flags::AWAITS_CHECK) {
                value.set_doubt(Doubt::Open(Arc::<Job>::clone(job)));
            }
            if let Data::Residues(residues) = frame.data(id) {
                value.note_constant(Arc::clone(residues));
            }
            if kind.signature.op.is_forward_transform() && self.transform_of(self[origin].operands[0]) == Some(origin) {
                self[self[origin].operands[0]].value.as_ref().inspect(|source| source.set_transform(&value));
            }
            outputs.push((id, Arc::downgrade(&value)));
            self.store(origin, value, &mut frame.values);
        }
        outputs
    }
}
