//! Turns the key switches in a sum into one step, if nothing else needs their results: those under one key, and then the
//! remaining rotations. So can rotations of one value that are each multiplied by a plaintext. A lone key switch and its rescale can become such a step too, with one term.
//!
//! What pays depends on the backend, so these rules come after a program has been routed. Like the others, they look at no
//! words.

use foldhash::HashMap;

use super::step::{Step, Switch, Switches, WeightId};
use crate::backend::Shape;
use crate::backend::sums::{self, Sum};
use crate::ir::{Id, Node, Op};

type Term = sums::Term<Id, WeightId>;

/// Key switches with the same kind can be summed.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Kind {
    pub context: usize,
    pub shape: Shape,
    pub rescales: bool,
    pub bond: Bond,
}

/// What the terms have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Bond {
    /// The element and the entries of one key.
    Key(Option<u32>, Vec<Id>),
    /// They are rotations with any keys.
    Rotations,
    /// Each is a plaintext times a rotation of this value.
    Source(Id),
}

impl Kind {
    pub fn has_one_key(&self) -> bool {
        matches!(self.bond, Bond::Key(..))
    }
}

struct Merger<'a> {
    nodes: &'a [Node],
    /// The steps so far. One that has become part of another leaves a gap.
    steps: Vec<Option<Step>>,
    /// For each value, its place among those steps.
    places: HashMap<Id, usize>,
    /// For every value, new ones included, how often any step reads it.
    reads: Vec<usize>,
}

/// Returns the new steps, and how many values there are now. `values` is how many there were.
///
/// `most_terms(kind, count)` tells how many of `count` key switches should go into one sum, or less than 2 for none.
pub fn sum_switches(
    steps: Vec<Step>,
    nodes: &[Node],
    values: usize,
    most_terms: impl Fn(&Kind, usize) -> usize,
) -> (Vec<Step>, usize) {
    let mut merger = Merger::new(&steps, nodes, values);
    for mut step in steps {
        for has_one_key in [true, false] {
            let mut groups = Vec::<(Kind, Vec<Term>)>::new();
            for term in std::mem::take(&mut step.source.terms) {
                match merger.kind(&term, has_one_key) {
                    None => step.source.terms.push(term),
                    Some(kind) => match groups.iter_mut().find(|group| group.0 == kind) {
                        Some(group) => group.1.push(term),
                        None => groups.push((kind, vec![term])),
                    },
                }
            }
            for (kind, mut terms) in groups {
                while let count @ 2.. = most_terms(&kind, terms.len()) {
                    let sum = merger.merge(&kind, terms.split_off(terms.len() - count), &mut step);
                    step.source.terms.push(sum);
                }
                step.source.terms.extend(terms);
            }
        }
        merger.push(step);
    }
    (merger.steps.into_iter().flatten().collect(), merger.reads.len())
}

/// Makes one step of each rescale and the key switch that only it reads, in the contexts for which `merges` holds.
pub fn merge_divisions(steps: Vec<Step>, nodes: &[Node], values: usize, merges: impl Fn(usize) -> bool) -> Vec<Step> {
    let mut merger = Merger::new(&steps, nodes, values);
    for mut step in steps {
        if matches!(step.op, Some(Op::DivideByLastPrime))
            && merges(step.context)
            && let Some(switched) = step.source.as_array()
            && merger.private(switched).is_some_and(|switch| is_lone_switch(switch) && switch.context == step.context)
        {
            let switch = merger.take(switched, &mut step);
            let term = Switch { source: switch.source, result: step.result };
            step.source = Sum { shape: term.source.shape, terms: Vec::new() };
            (step.op, step.inputs) = (switch.op, switch.inputs);
            let (elements, factors) = Default::default();
            step.switches = Some(Box::new(Switches { terms: vec![term], rescales: true, elements, factors }));
        }
        merger.push(step);
    }
    merger.steps.into_iter().flatten().collect()
}

fn is_lone_switch(step: &Step) -> bool {
    step.switches.is_none() && step.switches_keys()
}

impl<'a> Merger<'a> {
    fn new(steps: &[Step], nodes: &'a [Node], values: usize) -> Self {
        let mut reads = vec![0; values];
        steps.iter().flat_map(Step::reads).for_each(|id| reads[id] += 1);
        Self { nodes, steps: Vec::new(), places: HashMap::default(), reads }
    }

    fn push(&mut self, step: Step) {
        self.places.insert(step.result, self.steps.len());
        self.steps.push(Some(step));
    }

    /// Removes the step of a private value. `user` then accounts for its calls.
    fn take(&mut self, id: Id, user: &mut Step) -> Step {
        let mut step = self.steps[self.places[&id]].take().expect("a private value has one reader");
        user.absorbed.extend(step.absorbed.drain(..).chain([id]));
        step
    }

    /// The step that makes a value, if only the one that reads it will ever need that.
    fn private(&self, id: Id) -> Option<&Step> {
        let is_private = self.nodes.get(id).is_some_and(Node::is_private) && self.reads[id] == 1;
        self.steps[*self.places.get(&id).filter(|_| is_private)?].as_ref()
    }

    fn kind(&self, term: &Term, has_one_key: bool) -> Option<Kind> {
        let [Some(factor), plain] = term.factors else { return None };
        let last = self.private(factor.array).filter(|_| term.is_unscaled())?;
        if let Some(plain) = plain {
            let is_plain = plain.shape.polys == 1 && plain.shape.limbs >= last.source.shape.limbs;
            let is_product = !has_one_key && is_plain && is_lone_switch(last) && last.element().is_some();
            let bond = Bond::Source(last.source.as_array().filter(|_| is_product)?);
            return Some(Kind { context: last.context, shape: last.source.shape, rescales: false, bond });
        }
        let rescales = matches!(last.op, Some(Op::DivideByLastPrime));
        let switch = if rescales { self.private(last.source.as_array()?)? } else { last };
        let element = switch.op.as_ref()?.as_key_switch()?;
        // A source that others read too may be hoisted, which saves more.
        let is_lone_rotation = || element.is_some() && switch.source.as_array().is_none_or(|id| self.reads[id] == 1);
        let (context, shape) = (switch.context, switch.source.shape);
        let bond = if has_one_key { Bond::Key(element, switch.inputs.to_vec()) } else { Bond::Rotations };
        let is_summable = last.context == context && (has_one_key || is_lone_rotation());
        is_summable.then_some(Kind { context, shape, rescales, bond })
    }

    /// Replaces the steps behind `terms` with one, and returns the term that `user` needs in their place.
    fn merge(&mut self, kind: &Kind, terms: Vec<Term>, user: &mut Step) -> Term {
        let mut sum = Step::new(self.reads.len(), kind.context, kind.shape);
        // The user is the one to account for the terms, since the sum is no call of the program's.
        let mut take = |id: Id| self.take(id, user);
        let (mut switches, mut elements) = (Vec::new(), Vec::new());
        for result in terms.iter().flat_map(|term| term.factors[0]).map(|factor| factor.array) {
            let last = take(result);
            let switch = last.source.as_array().filter(|_| kind.rescales).map_or(last, &mut take);
            if kind.has_one_key() {
                sum.inputs = switch.inputs;
            } else {
                elements.extend(switch.element());
                sum.inputs.extend(switch.inputs);
            }
            sum.op = switch.op;
            switches.push(Switch { source: switch.source, result });
        }
        let factors = terms.iter().flat_map(|term| term.factors[1]).collect();
        sum.switches = Some(Box::new(Switches { terms: switches, rescales: kind.rescales, elements, factors }));
        let term = Term::of(sum.result, sum.result_shape());
        self.steps.push(Some(sum));
        self.reads.push(1);
        term
    }
}
