//! The data that a program is bound to for one run: its contexts, its values, and what each call carries.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::backend::sums::Sum;
use crate::compile::{Source, Step, bind};
use crate::context::Context;
use crate::ir::{Data, Id, Leading, Witness};
use crate::math::chain::Chain;
use crate::operation::Operation;
use crate::stats::Outcome;
use crate::store::{Content, Value};

/// What a node has beside its shape.
#[derive(Clone, Default)]
pub struct Binding {
    pub data: Data,
    /// How the statistics have counted the call, before it was known where it would run.
    pub counted: Option<(Operation, Outcome)>,
    /// SEAL's transparency check of the call's result has been put off.
    pub needs_check: bool,
    /// The check of this call or of one before it has been put off.
    pub is_doubted: bool,
}

#[derive(Default)]
pub struct Frame {
    pub contexts: SmallVec<[Arc<Context>; 2]>,
    /// For each node.
    pub bindings: Vec<Binding>,
    /// For each node and temporary, its value while steps need that.
    pub values: Vec<Option<Value>>,
    pub weights: Vec<Arc<[u64]>>,
    /// For each node if an audit is to follow, and else empty.
    pub witnesses: Mutex<Vec<Witness>>,
}

impl Frame {
    pub fn chains(&self) -> SmallVec<[&Chain; 2]> {
        self.contexts.iter().map(|context| &*context.chain).collect()
    }

    pub fn content(&self, id: Id) -> &Arc<Content> {
        self.values[id].as_ref().expect("a value is held until its last use")
    }

    pub fn sum(&self, source: &Source) -> Sum<Id> {
        bind(source, &self.weights)
    }

    /// What the step's operation carries. A temporary's carries nothing.
    pub fn data(&self, step: &Step) -> &Data {
        self.bindings.get(step.result).map_or(&Data::None, |binding| &binding.data)
    }

    /// Notes the leading words of a term of a sum of key switches, which is never stored.
    pub fn learn(&self, id: Id, words: Leading) {
        if let Some(witness) = self.witnesses.lock().get_mut(id) {
            *witness = witness.with_words(words);
        }
    }
}
