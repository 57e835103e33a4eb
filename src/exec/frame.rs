//! The data that a program is bound to for one run: its contexts, its values, and what each call carries.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::backend::sums::Sum;
use crate::compile::{Source, bind};
use crate::context::Context;
use crate::ir::{Data, Id, Leading, Witness};
use crate::math::chain::Chain;
use crate::store::{Content, Value};

#[derive(Default)]
pub struct Frame {
    pub contexts: SmallVec<[Arc<Context>; 2]>,
    /// What the calls that carry a plaintext carry, in the order of their nodes.
    pub data: Vec<(Id, Data)>,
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

    pub fn data(&self, id: Id) -> &Data {
        self.data.binary_search_by_key(&id, |(id, _)| *id).map_or(&Data::None, |place| &self.data[place].1)
    }

    /// Notes the leading words of a node for the audit, which may not find its value.
    pub fn learn(&self, id: Id, words: Leading) {
        if let Some(witness) = self.witnesses.lock().get_mut(id) {
            *witness = witness.with_words(words);
        }
    }
}
