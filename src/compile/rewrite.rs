//! Turns a graph of calls into fewer steps that give the same words. It looks at no words and takes no lock.
//!
//! Every pointwise call of SEAL's gives the canonical residue of an expression in its operands' words. So any
//! rearrangement that holds modulo each prime gives the same bits, and each rule below is such an identity.

use smallvec::SmallVec;

use super::step::{Scalar, Step, Weight, WeightId};
use crate::backend::sums::{Factor, Sum, Term};
use crate::backend::{Shape, Sign};
use crate::ir::{Call, Id, Node, Op};
use crate::math::chain::Form;
use crate::stats::Shortcut;

#[derive(Default)]
pub struct Rewritten {
    /// Each comes after the steps whose results it reads.
    pub steps: Vec<Step>,
    pub temporaries: usize,
    pub weights: Vec<Weight>,
    pub shortcuts: Vec<(Shortcut, usize)>,
}

/// `± weight * value`, as a part of a sum.
#[derive(Clone, Copy)]
struct Part {
    value: Factor<Id>,
    sign: Sign,
    weight: Option<WeightId>,
    /// No call on the way from the step to this value stays pending, and so might need it again.
    is_owned: bool,
}

struct Rewriter<'a> {
    nodes: &'a [Node],
    out: Rewritten,
}

impl Part {
    fn of(array: Id, shape: Shape) -> Self {
        Self { value: Factor { array, shape }, sign: Sign::Plus, weight: None, is_owned: true }
    }

    fn term(self, factors: [Option<Factor<Id>>; 2]) -> Term<Id, WeightId> {
        Term { sign: self.sign, weights: self.weight, factors }
    }
}

pub fn rewrite(nodes: &[Node]) -> Rewritten {
    let mut rewriter = Rewriter { nodes, out: Rewritten::default() };
    let mut is_needed = Vec::from_iter(nodes.iter().map(|node| node.is_wanted));
    for (id, node) in nodes.iter().enumerate().rev() {
        if let Some(call) = node.call.as_ref().filter(|_| is_needed[id]) {
            let first = rewriter.out.steps.len();
            rewriter.add_steps(id, call);
            let reads = rewriter.out.steps[first..].iter().flat_map(Step::reads);
            reads.filter(|&read| read < nodes.len()).for_each(|read| is_needed[read] = true);
        }
    }
    rewriter.out.steps.reverse();
    rewriter.out
}

impl<'a> Rewriter<'a> {
    fn count(&mut self, shortcut: Shortcut, times: usize) {
        match self.out.shortcuts.iter_mut().find(|entry| entry.0 == shortcut) {
            Some(entry) => entry.1 += times,
            None => self.out.shortcuts.push((shortcut, times)),
        }
    }

    /// The same part of `step`, times `factor`.
    fn scaled(&mut self, part: Part, factor: Scalar, step: &Step) -> Part {
        self.out.weights.push(Weight {
            factor,
            times: part.weight,
            context: step.context,
            limbs: step.source.shape.limbs,
        });
        Part { weight: Some(self.out.weights.len() - 1), ..part }
    }

    /// The call that makes a private value.
    fn private(&self, id: Id) -> Option<&'a Call> {
        self.nodes[id].call.as_ref().filter(|_| self.nodes[id].is_private())
    }

    /// Adds the step that stores a node, and then any that has to run before it.
    fn add_steps(&mut self, id: Id, call: &Call) {
        let mut step = self.fused_transforms(id, call).unwrap_or_else(|| {
            let mut step = Step::new(id, call.context, call.shape);
            if call.op.is_pointwise() {
                step.source.shape = call.op.result_shape(call.shape);
            } else {
                (step.op, step.inputs) = (Some(call.op), call.operands.iter().skip(1).copied().collect());
            }
            step
        });
        let (mut parts, mut inverses) = (Vec::new(), Vec::new());
        match (&step.op, call.operands.first()) {
            _ if !step.source.terms.is_empty() => {}
            (None, _) => self.open(call, Part::of(id, step.source.shape), &mut step, &mut parts),
            // A square reads its operand once, which only a stored operand allows.
            (Some(_), Some(first)) if step.inputs[..] == [*first] && call.op.second_polys().is_some() => {
                (step.source, step.inputs) = (Sum::of(*first, call.shape), SmallVec::new());
            }
            (Some(_), Some(&first)) => parts.push(Part::of(first, call.shape)),
            (Some(_), None) => {}
        }
        self.expand(parts, &mut step, Some(&mut inverses));
        if step.op.is_some() && step.source.as_array().is_none() && !step.absorbed.is_empty() {
            self.count(Shortcut::FusedSource, 1);
        }
        let earlier = self.shared_inverse(inverses, &mut step);
        self.out.steps.extend([step].into_iter().chain(earlier));
    }

    /// Adds `parts` to the step's sum, opening each pointwise call that it may. Inverse transforms go to `inverses`.
    fn expand(&mut self, mut parts: Vec<Part>, step: &mut Step, mut inverses: Option<&mut Vec<Part>>) {
        let absorbed = step.absorbed.len();
        while let Some(mut part) = parts.pop() {
            let (id, node) = (part.value.array, &self.nodes[part.value.array]);
            part.is_owned &= self.private(id).is_some();
            // Doing one product again costs less than storing it, and a program's last term is usually still alive.
            let is_cheap = |op: &Op| match op {
                Op::MultiplyPointwise { .. } => node.uses == 1 && !node.is_wanted,
                op => matches!(op, Op::KeepLimbs { .. } | Op::Fill),
            };
            match (&node.call, &mut inverses) {
                (Some(call), _) if call.op.is_pointwise() && (part.is_owned || is_cheap(&call.op)) => {
                    step.absorbed.extend(part.is_owned.then_some(id));
                    self.open(call, part, step, &mut parts);
                }
                (Some(Call { op: Op::Transform { form: Form::Coefficient }, .. }), Some(inverses)) if part.is_owned => {
                    inverses.push(part);
                }
                _ => step.source.terms.push(part.term([Some(part.value), None])),
            }
        }
        self.count(Shortcut::FusedCall, step.absorbed.len() - absorbed);
    }

    /// Replaces `part`, whose value a pointwise `call` makes, with terms of the step or with further `parts`.
    ///
    /// A weight distributes over a sum, and a constant is a weight. A sum takes only its own leading limbs of each
    /// value, so a drop of primes leaves nothing to do.
    fn open(&mut self, call: &Call, part: Part, step: &mut Step, parts: &mut Vec<Part>) {
        let operand = |index: usize| {
            let polys = if index == 0 { call.shape.polys } else { call.op.second_polys().unwrap_or(1) };
            Factor { array: call.operands[index], shape: Shape { polys, ..call.shape } }
        };
        match &call.op {
            Op::Negate => parts.push(Part { value: operand(0), sign: part.sign.times(Sign::Minus), ..part }),
            Op::Add { how, .. } => {
                for (index, sign) in [(0, part.sign), (1, part.sign.times(how.sign))] {
                    let (side, factor) = (Part { value: operand(index), sign, ..part }, how.factors[index]);
                    parts.push(if factor == 1 { side } else { self.scaled(side, Scalar::Word(factor), step) });
                }
            }
            Op::KeepLimbs { .. } => {
                self.count(Shortcut::LimbView, usize::from(part.value.array != step.result));
                parts.push(Part { value: operand(0), ..part });
            }
            Op::Fill => {
                self.count(Shortcut::Scalar, usize::from(part.value.array != step.result));
                let constant = self.scaled(part, Scalar::Constant(part.value.array), step);
                step.source.terms.push(constant.term([None; 2]));
            }
            Op::MultiplyPointwise { .. } => match &self.nodes[call.operands[1]].call {
                Some(Call { op: Op::Fill, .. }) => {
                    self.count(Shortcut::Scalar, 1);
                    parts.push(self.scaled(
                        Part { value: operand(0), ..part },
                        Scalar::Constant(call.operands[1]),
                        step,
                    ));
                }
                _ => {
                    let factors = [0, 1].map(|index| Some(self.through_view(operand(index))));
                    step.source.terms.push(part.term(factors));
                }
            },
            other => unreachable!("{other:?} is not pointwise"),
        }
    }

    fn through_view(&mut self, factor: Factor<Id>) -> Factor<Id> {
        let Some(view @ Call { op: Op::KeepLimbs { .. }, .. }) = &self.nodes[factor.array].call else { return factor };
        self.count(Shortcut::LimbView, 1);
        Factor { array: view.operands[0], shape: view.shape }
    }

    /// The inverse transform is linear, so a sum of several is the transform of one sum. Returns the step that makes that.
    fn shared_inverse(&mut self, inverses: Vec<Part>, step: &mut Step) -> Option<Step> {
        if inverses.len() < 2 {
            step.source.terms.extend(inverses.into_iter().map(|part| part.term([Some(part.value), None])));
            return None;
        }
        self.count(Shortcut::SharedInverse, inverses.len());
        let polys = inverses.iter().map(|part| part.value.shape.polys).max()?;
        let mut inner =
            Step::new(self.nodes.len() + self.out.temporaries, step.context, Shape { polys, ..step.source.shape });
        inner.op = Some(Op::Transform { form: Form::Coefficient });
        inner.absorbed.extend(inverses.iter().map(|part| part.value.array));
        let operand = |id: Id| self.nodes[id].call.as_ref().map_or(id, |call| call.operands[0]);
        let parts = inverses
            .into_iter()
            .map(|part| Part { value: Factor { array: operand(part.value.array), ..part.value }, ..part });
        self.expand(parts.collect(), &mut inner, None);
        if step.source.terms.is_empty() && step.op.is_none() && inner.source.shape == step.source.shape {
            (step.source, step.op) = (inner.source, inner.op);
            step.absorbed.extend(inner.absorbed);
            return None;
        }
        self.out.temporaries += 1;
        step.source.terms.push(Term::of(inner.result, inner.source.shape));
        Some(inner)
    }

    /// A product in coefficient form is recorded as its transforms and a pointwise product. If nothing else has come to
    /// use them, the backends' own step for the whole product is quicker.
    fn fused_transforms(&mut self, id: Id, inverse: &Call) -> Option<Step> {
        let Op::Transform { form: Form::Coefficient } = inverse.op else { return None };
        let product = self.private(inverse.operands[0])?;
        let Op::MultiplyPointwise { factor_polys } = product.op else { return None };
        let [first, second] = [self.private(product.operands[0])?, self.private(product.operands[1])?];
        let op = match (&first.op, &second.op) {
            (Op::Transform { form: Form::Ntt }, &Op::TransformPlain { len }) if second.context == inverse.context => {
                Op::MultiplyPlain { len }
            }
            (Op::Transform { form: Form::Ntt }, Op::Transform { form: Form::Ntt }) => {
                Op::MultiplyPolynomials { factor_polys }
            }
            _ => return None,
        };
        self.count(Shortcut::FusedTransforms, 1);
        Some(Step {
            source: Sum::of(first.operands[0], product.shape),
            op: Some(op),
            inputs: [second.operands[0]].into_iter().collect(),
            absorbed: vec![inverse.operands[0], product.operands[0], product.operands[1]],
            ..Step::new(id, inverse.context, product.shape)
        })
    }
}
