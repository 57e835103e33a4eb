//! One step of a program, and the weights of its terms, which are worked out each time that the program runs.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::Shape;
use crate::backend::sums::{Factor, Sum, Term};
use crate::ir::{Id, Moduli, Op};
use crate::math::chain::Chain;

/// A place in a program's list of weights.
pub type WeightId = usize;
pub type Source = Sum<Id, WeightId>;

/// A word for each of `limbs` limbs: `factor`, times an earlier weight if there is one.
#[derive(Debug)]
pub struct Weight {
    pub factor: Scalar,
    pub times: Option<WeightId>,
    pub context: usize,
    pub limbs: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    /// One of the factors by which BGV balances a sum.
    Word(u64),
    /// The residues of the constant that this node encodes.
    Constant(Id),
}

/// Computes `source`, and then applies `op` to it if there is one.
#[derive(Clone, Debug)]
pub struct Step {
    pub result: Id,
    pub context: usize,
    pub source: Source,
    pub op: Option<Op>,
    pub inputs: SmallVec<[Id; 2]>,
    /// With these, the step is a sum of key switches like `op`, and its own source has no terms.
    pub switches: Option<Box<Switches>>,
    /// The calls that have become part of the step, and are never computed by themselves.
    pub absorbed: Vec<Id>,
}

#[derive(Clone, Debug)]
pub struct Switches {
    pub terms: Vec<Switch>,
    /// Each term is rescaled before it is added.
    pub rescales: bool,
    /// Empty, unless the terms are rotations by these. The step's inputs are then their keys, one after another.
    pub elements: Vec<u32>,
    /// Empty, unless the terms all rotate one value, and each is multiplied by one of these plaintexts.
    pub factors: Vec<Factor<Id>>,
}

#[derive(Clone, Debug)]
pub struct Switch {
    pub source: Source,
    /// The node that the term stands for, after any rescale. It is never stored unless as the step's result.
    pub result: Id,
}

impl Step {
    pub fn new(result: Id, context: usize, shape: Shape) -> Self {
        let (source, inputs) = (Sum { shape, terms: Vec::new() }, SmallVec::new());
        Self { result, context, source, op: None, inputs, switches: None, absorbed: Vec::new() }
    }

    pub fn reads(&self) -> impl Iterator<Item = Id> {
        let in_switches = self.switches.iter().flat_map(|switches| {
            let sources = switches.terms.iter().flat_map(|term| term.source.arrays());
            sources.chain(switches.factors.iter().map(|factor| factor.array))
        });
        self.source.arrays().chain(self.inputs.iter().copied()).chain(in_switches)
    }

    pub fn result_shape(&self) -> Shape {
        let shape = self.op.map_or(self.source.shape, |op| op.result_shape(self.source.shape));
        let rescales = self.switches.as_ref().is_some_and(|switches| switches.rescales);
        Shape { limbs: shape.limbs - usize::from(rescales), ..shape }
    }

    pub fn result_moduli(&self) -> Moduli {
        let unmerged = self.op.filter(|_| self.switches.is_none());
        unmerged.map_or(Moduli::Level(self.result_shape().limbs), |op| op.result_moduli(self.source.shape))
    }

    /// As [`crate::ir::cpu_cost`]. An operation on a stored source starts with a copy of that.
    pub fn cpu_cost(&self, chain: &Chain) -> u64 {
        let sum = self.source.terms.len() * self.source.shape.words(chain.degree());
        sum as u64 + self.op.map_or(0, |op| op.cpu_cost(chain, self.source.shape))
    }

    pub fn switches_keys(&self) -> bool {
        self.op.is_some_and(|op| op.switches_keys())
    }

    /// The Galois element, if the step is a rotation.
    pub fn element(&self) -> Option<u32> {
        self.op?.as_key_switch()?
    }

    /// The terms, if the step is a sum of several key switches.
    pub fn summed(&self) -> Option<&Switches> {
        self.switches.as_deref().filter(|switches| switches.terms.len() > 1)
    }

    /// The terms, if the step is a sum of rotations times plaintexts.
    pub fn rotated_products(&self) -> Option<&Switches> {
        self.summed().filter(|switches| !switches.factors.is_empty())
    }

    /// What the step applies its operation to, unless it is such a sum.
    pub fn lone_source(&self) -> &Source {
        self.switches.as_ref().map_or(&self.source, |switches| &switches.terms[0].source)
    }
}

/// The values that the steps read, in order and once each.
pub fn distinct_reads(steps: &[&Step]) -> Vec<Id> {
    let mut reads = Vec::from_iter(steps.iter().flat_map(|step| step.reads()));
    reads.sort_unstable();
    reads.dedup();
    reads
}

/// The words of each weight. `residues(id)` are those of the constant at node `id`.
pub fn bind_weights<'a>(weights: &[Weight], chains: &[&Chain], residues: impl Fn(Id) -> &'a [u64]) -> Vec<Arc<[u64]>> {
    let mut all = Vec::<Arc<[u64]>>::with_capacity(weights.len());
    for &Weight { factor, times, context, limbs } in weights {
        let word = |limb: usize| {
            let q = chains[context].modulus(limb);
            let own = match factor {
                Scalar::Word(word) => q.reduce(word),
                Scalar::Constant(id) => residues(id)[limb],
            };
            times.map_or(own, |earlier| q.mul(all[earlier][limb], own))
        };
        all.push((0..limbs).map(word).collect());
    }
    all
}

/// A source as the backends take it.
pub fn bind(source: &Source, weights: &[Arc<[u64]>]) -> Sum<Id> {
    let term = |&Term { sign, weights: weight, factors }: &Term<Id, WeightId>| Term {
        sign,
        weights: weight.map(|weight| Arc::clone(&weights[weight])),
        factors,
    };
    Sum { shape: source.shape, terms: source.terms.iter().map(term).collect() }
}
