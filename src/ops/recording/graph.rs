//! The pending values behind some roots, as they are when a flush starts.
//!
//! A flush claims nothing. Two threads may compute the same value, and the first to store it wins, so none ever waits
//! for another.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::recipe::Recipe;
use super::rewrite::{Call, Id, Node, Step};
use crate::ops::context::{Context, Moduli};
use crate::ops::op::Op;
use crate::residency::{Content, Snapshot, Value};

/// What keeps a node's value, and its operands, alive while steps need them.
pub struct Held {
    pub content: Arc<Content>,
    pub recipe: Option<Arc<Recipe>>,
    pub snapshot: Snapshot,
    /// For a value that only the flush itself depends on.
    _own: Option<Value>,
}

/// Operands come before their users.
#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub held: Vec<Option<Held>>,
    pub contexts: Vec<Arc<Context>>,
    ids: HashMap<usize, Id>,
}

/// A value whose operands are being added.
struct Open {
    held: Held,
    operands: SmallVec<[Id; 2]>,
}

impl Held {
    fn new(content: Arc<Content>) -> Self {
        let mut snapshot = content.snapshot();
        Self { recipe: snapshot.recipe.take().map(Recipe::downcast), content, snapshot, _own: None }
    }
}

impl Graph {
    /// The `roots` have to be computed, and so do those of `others` that anything outside the graph depends on.
    pub fn new(roots: &[&Arc<Content>], others: &[Weak<Content>]) -> Self {
        let mut graph = Self::default();
        // Most calls bring one stored operand or none.
        let room = 2 * others.len() + 32;
        graph.nodes.reserve(room);
        graph.held.reserve(room);
        graph.ids.reserve(room);
        let mut path = Vec::new();
        let others = Vec::from_iter(others.iter().filter_map(|other| graph.add(other.upgrade()?, &mut path)));
        for &root in roots {
            if let Some(id) = graph.add(Arc::clone(root), &mut path) {
                graph.nodes[id].is_wanted = true;
            }
        }
        for (node, held) in graph.nodes.iter_mut().zip(graph.held.iter().flatten()) {
            node.is_shared = held.snapshot.dependents > node.uses;
        }
        for id in others {
            // A constant and a view are as good as stored, once the value that the view shows is.
            let wanted = match &graph.nodes[id] {
                Node { is_shared: false, .. } | Node { call: Some(Call { op: Op::Fill { .. }, .. }), .. } => continue,
                Node { call: Some(Call { op: Op::KeepLimbs { .. }, operands, .. }), .. } => operands[0],
                _ => id,
            };
            graph.nodes[wanted].is_wanted = true;
        }
        graph
    }

    /// One of the value's dependents is an array that is about to be given another.
    pub fn discount_dependent(&mut self, content: &Arc<Content>) {
        if let Some((id, held)) = self.id_of(content).and_then(|id| Some((id, self.held[id].as_ref()?))) {
            self.nodes[id].is_shared = held.snapshot.dependents > self.nodes[id].uses + 1;
        }
    }

    /// Makes the values up to `values` that only some of `steps` have, and no call.
    pub fn add_temporaries(&mut self, steps: &[Step], values: usize) {
        let first = self.held.len();
        self.held.resize_with(values, || None);
        for step in steps.iter().filter(|step| step.result >= first) {
            let value = Value::blank(self.contexts[step.context].bounds(Moduli::Level(step.result_shape().limbs)));
            let held = Held::new(Arc::clone(&value));
            self.held[step.result] = Some(Held { _own: Some(value), ..held });
        }
    }

    pub fn id_of(&self, content: &Arc<Content>) -> Option<Id> {
        self.ids.get(&Arc::as_ptr(content).addr()).copied()
    }

    pub fn content(&self, id: Id) -> &Arc<Content> {
        &self.held[id].as_ref().expect("a value is held until its last use").content
    }

    /// Adds a value and all that it is made from, unless it is stored. `path` stands in for recursion.
    fn add(&mut self, content: Arc<Content>, path: &mut Vec<Open>) -> Option<Id> {
        if let Some(id) = self.id_of(&content) {
            return Some(id);
        }
        let held = Some(Held::new(content)).filter(|held| held.recipe.is_some())?;
        let mut open = Open { held, operands: SmallVec::new() };
        loop {
            let next = open.held.recipe.as_ref().and_then(|recipe| recipe.operands.get(open.operands.len()));
            let id = match next.map(|operand| self.id_of(operand).ok_or_else(|| Arc::clone(operand))) {
                Some(Ok(id)) => id,
                Some(Err(operand)) => {
                    path.push(std::mem::replace(
                        &mut open,
                        Open { held: Held::new(operand), operands: SmallVec::new() },
                    ));
                    continue;
                }
                None => {
                    let id = self.close(open);
                    let Some(user) = path.pop() else { return Some(id) };
                    open = user;
                    id
                }
            };
            self.nodes[id].uses += 1;
            open.operands.push(id);
        }
    }

    fn close(&mut self, Open { held, operands }: Open) -> Id {
        let call = held.recipe.as_ref().map(|recipe| {
            let context = self.contexts.iter().position(|context| Arc::ptr_eq(context, &recipe.context));
            let context = context.unwrap_or_else(|| {
                self.contexts.push(Arc::clone(&recipe.context));
                self.contexts.len() - 1
            });
            Call { op: recipe.op.clone(), shape: recipe.shape, operands, context }
        });
        self.ids.insert(Arc::as_ptr(&held.content).addr(), self.nodes.len());
        self.nodes.push(Node { call, ..Node::default() });
        self.held.push(Some(held));
        self.nodes.len() - 1
    }
}
