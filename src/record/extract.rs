//! Takes calls off a tape as a job. Their results are claimed at once: from then on they are values in flight.

use std::sync::{Arc, Weak};

use smallvec::SmallVec;

use super::tape::{Call, Kind, NodeId, Tape};
use crate::compile::{self, Program};
use crate::context::Context;
use crate::exec::{Binding, Frame, Job, Parts};
use crate::ir::{self, Graph, Id, Moduli, Op};
use crate::math::chain::Form;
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
    awaited: Vec<Id>,
    is_doubted: bool,
}

impl Subgraph {
    /// Adds a call and all that it is made from. `path` stands in for recursion, with the operands done so far.
    fn add(&mut self, tape: &mut Tape, root: NodeId, path: &mut Vec<(NodeId, usize)>) {
        path.extend((tape.nodes[root].mark == 0).then_some((root, 0)));
        while let Some((id, done)) = path.last_mut() {
            let operands = tape.nodes[*id].call().map_or(&[][..], |call| &call.operands[*done..]);
            match operands.iter().position(|&operand| tape.nodes[operand].mark == 0) {
                Some(next) => {
                    *done += next + 1;
                    path.push((operands[next], 0));
                }
                None => {
                    self.push(tape, *id);
                    tape.nodes[*id].mark = self.origins.len();
                    path.pop();
                }
            }
        }
    }

    fn push(&mut self, tape: &Tape, id: NodeId) {
        let (call, binding) = match &tape.nodes[id].kind {
            Kind::Stored { is_unsettled: false, .. } => (None, Binding::default()),
            Kind::Stored { value, .. } => {
                self.awaited.push(self.origins.len());
                (None, Binding { is_doubted: value.doubt().is_inherited(), ..Binding::default() })
            }
            Kind::Call(Call { call, binding, .. }) => {
                let (mut operands, mut is_doubted) = (call.operands.clone(), binding.needs_check);
                for operand in &mut operands {
                    *operand = tape.nodes[*operand].mark - 1;
                    self.graph.nodes[*operand].uses += 1;
                    is_doubted |= self.frame.bindings[*operand].is_doubted;
                }
                let context = self.place_of(tape.context(call));
                (Some(ir::Call { operands, context, ..*call }), Binding { is_doubted, ..binding.clone() })
            }
        };
        self.is_doubted |= binding.is_doubted;
        self.graph.nodes.push(ir::Node { call, ..ir::Node::default() });
        self.frame.bindings.push(binding);
        self.origins.push(id);
    }

    fn place_of(&mut self, context: &Arc<Context>) -> usize {
        self.graph.contexts.iter().position(|&serial| serial == context.serial).unwrap_or_else(|| {
            self.graph.contexts.push(context.serial);
            self.frame.contexts.push(Arc::clone(context));
            self.graph.contexts.len() - 1
        })
    }

    fn note_sharing(&mut self, tape: &Tape, replaced: Option<NodeId>) {
        for ((node, &origin), binding) in self.graph.nodes.iter_mut().zip(&self.origins).zip(&self.frame.bindings) {
            let others = tape.nodes[origin].holders - node.uses;
            node.is_shared = node.call.is_some() && others > u32::from(replaced == Some(origin));
            // A call that stayed on the tape would be checked again, and SEAL's exception would come twice.
            node.is_wanted |= node.is_shared && binding.is_doubted;
        }
    }
}

impl Tape {
    /// A job that computes those of `roots` that are calls, and that comes after the tape's earlier jobs. The caller
    /// sees to it that the job is run.
    pub fn extract(&mut self, roots: &[NodeId], replaced: Option<NodeId>) -> Option<Arc<Job>> {
        self.make_job(roots, Scope::Part { replaced }).inspect(|job| self.latest_job = Some(Arc::clone(job)))
    }

    fn make_job(&mut self, roots: &[NodeId], scope: Scope) -> Option<Arc<Job>> {
        let roots =
            SmallVec::<[_; 4]>::from_iter(roots.iter().copied().filter(|&root| self.nodes[root].call().is_some()));
        let setup = self.setup.filter(|_| !roots.is_empty())?;
        // Compiling allocates a good deal, and a handler that calls `exit` must not find `malloc` halfway.
        gate::defer_signals();
        let (mut all, mut path, peak_before) = (Subgraph::default(), Vec::new(), self.peak_bytes());
        let room = if scope == Scope::Whole { self.nodes.len() } else { 8 };
        all.graph.nodes.reserve(room);
        all.frame.bindings.reserve(room);
        all.origins.reserve(room);
        for &root in &roots {
            all.add(self, root, &mut path);
            all.graph.nodes[self.nodes[root].mark - 1].is_wanted = true;
        }
        all.note_sharing(self, if let Scope::Part { replaced } = scope { replaced } else { None });
        let Subgraph { mut graph, mut frame, origins, awaited, is_doubted } = all;
        if is_doubted {
            *frame.witnesses.get_mut() = origins.iter().map(|&origin| self.nodes[origin].witness).collect();
        }
        let (program, job) = (compile::cached(&mut graph, &frame.chains()), Arc::<Job>::default());

        frame.values.resize_with(origins.len(), || None);
        let outputs = self.claim(&program, &job, &origins, &mut frame);
        for (id, &origin) in origins.iter().enumerate() {
            if let Some(node) = self.nodes.get_mut(origin).filter(|node| node.mark != 0) {
                node.mark = 0;
                frame.values[id] = node.value().map(|value| value.hold());
            }
        }
        let peak_bytes = if scope == Scope::Whole { peak_before } else { peak_before - self.peak_bytes() };
        let previous = self.latest_job.take_if(|_| scope != Scope::Constant).filter(|job| !job.is_concluded());
        let pledge = self.pledge.split_off(peak_bytes);
        job.load(Parts { program, frame, setup, outputs, awaited, previous, peak_bytes, pledge });
        Some(job)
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
            let Some(node) = self.nodes.get(origins[id]) else { continue };
            let call = node.call().expect("a step stores a call");
            let bounds = self.context(call).bounds(Moduli::Level(call.op.result_shape(call.shape).limbs));
            let value = Value::in_flight(Arc::<Job>::clone(job), (bounds, self.result_len(call)), node.witness);
            if frame.bindings[id].is_doubted {
                value.set_doubt(Doubt::Open(Arc::<Job>::clone(job)));
            }
            match call.op {
                Op::Fill => value.note_constant(Arc::clone(frame.bindings[id].data.residues())),
                Op::Transform { form: Form::Ntt } | Op::TransformPlain { .. }
                    if frame.bindings[id].counted.is_none() =>
                {
                    self.nodes[call.operands[0]].value().inspect(|source| source.set_transform(&value));
                }
                _ => {}
            }
            outputs.push((id, Arc::downgrade(&value)));
            self.store(origins[id], value, &mut frame.values);
        }
        outputs
    }

    /// As [`Self::extract`], for all arrays that are on the tape. Their registers are closed.
    pub fn extract_all(&mut self) -> Option<Arc<Job>> {
        let is_constant = |tape: &Self, node: NodeId| tape.nodes[node].op() == Some(Op::Fill);
        let nodes = self.registers.open().iter().filter_map(|&index| self.registers.node(index));
        let roots = Vec::from_iter(nodes.filter(|&node| !is_constant(self, node)));
        let job = self.make_job(&roots, Scope::Whole).inspect(|job| self.latest_job = Some(Arc::clone(job)));
        while let Some(&index) = self.registers.open().last() {
            self.close(index);
        }
        self.pledge.set(self.pledge.bytes().min(self.peak_bytes()));
        job
    }

    /// Closes an open register whose node is stored, or is a constant.
    pub fn close(&mut self, index: usize) {
        let node = self.registers.node(index).expect("the register is open");
        self.make_job(&[node], Scope::Constant);
        let value = self.nodes[node].value().expect("the node has been claimed").hold();
        let node = self.registers.close(index, value);
        self.release(node);
    }
}
