//! The rewrite rules and the schedule, against an interpreter that runs each call by itself and uses no kernel.

use std::collections::BTreeSet;
use std::sync::Arc;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::rewrite::rewrite;
use super::schedule::Schedule;
use super::step::{Source, Step, bind, bind_weights};
use super::switch_sums::{merge_divisions, sum_switches};
use crate::backend::{Combination, Shape, Sign};
use crate::ir::{Call, Id, Node, Op};
use crate::math::chain::{Chain, Form, Scheme};
use crate::math::primes::ntt_primes;

const LIMBS: usize = 3;

/// By polynomial and limb. The degree is 2.
type Words = Vec<Vec<[u64; 2]>>;

fn build(shape: Shape, mut limb: impl FnMut(usize, usize) -> [u64; 2]) -> Words {
    (0..shape.polys).map(|poly| (0..shape.limbs).map(|index| limb(poly, index)).collect()).collect()
}

/// The rules need only that a transform is linear, and that any other step is a function of its operands.
fn interpret(chain: &Chain, op: &Op, shape: Shape, operands: &[&Words]) -> Words {
    let at = |operand: usize, poly: usize, limb: usize| operands[operand].get(poly).map_or([0; 2], |poly| poly[limb]);
    let transform =
        |form, polys, words: &Words| interpret(chain, &Op::Transform { form }, Shape { polys, ..shape }, &[words]);
    if let Op::MultiplyPlain { .. } | Op::MultiplyPolynomials { .. } = op {
        let factor_polys = op.second_polys().unwrap_or(1);
        let factors = [transform(Form::Ntt, shape.polys, operands[0]), transform(Form::Ntt, factor_polys, operands[1])];
        let product = interpret(chain, &Op::MultiplyPointwise { factor_polys }, shape, &[&factors[0], &factors[1]]);
        return transform(Form::Coefficient, product.len(), &product);
    }
    build(op.result_shape(shape), |poly, limb| {
        let q = chain.modulus(limb);
        std::array::from_fn(|word| match op {
            Op::Negate => q.neg(at(0, poly, limb)[word]),
            Op::Add { how: Combination { sign, factors }, .. } => {
                let [a, b] = [0, 1].map(|side| q.mul(at(side, poly, limb)[word], q.reduce(factors[side])));
                if *sign == Sign::Plus { q.add(a, b) } else { q.sub(a, b) }
            }
            Op::MultiplyPointwise { .. } => {
                (0..=poly).fold(0, |sum, own| q.add(sum, q.mul(at(0, own, limb)[word], at(1, poly - own, limb)[word])))
            }
            Op::KeepLimbs { .. } => at(0, poly, limb)[word],
            Op::Transform { .. } | Op::TransformPlain { .. } if word == 1 => at(0, poly, limb)[1],
            Op::Transform { form: Form::Coefficient } => q.sub(at(0, poly, limb)[0], at(0, poly, limb)[1]),
            Op::Transform { .. } | Op::TransformPlain { .. } => q.add(at(0, poly, limb)[0], at(0, poly, limb)[1]),
            Op::ApplyGalois { element } => q.pow(at(0, 1 - poly, limb)[word], u64::from(*element)),
            _ => q.pow(q.reduce(at(0, shape.polys - 1 - poly, shape.limbs - 1 - limb)[1 - word]), 3),
        })
    })
}

fn run_sum(chain: &Chain, source: &Source, weights: &[Arc<[u64]>], values: &[Option<Words>]) -> Words {
    let source = bind(source, weights);
    let value = |id: Id| values[id].as_ref().expect("a step reads only what is stored");
    build(source.shape, |poly, limb| {
        let (q, mut sum) = (chain.modulus(limb), [0; 2]);
        for term in &source.terms {
            let limbs = term.factors.map(|factor| factor.map_or(1, |factor| factor.shape.limbs));
            for (factors, word) in term.products(poly).flat_map(|factors| [(factors, 0), (factors, 1)]) {
                let words = factors
                    .iter()
                    .zip(limbs)
                    .filter_map(|(factor, limbs)| factor.map(|(id, first)| value(id)[first / limbs][limb][word]));
                let product = q.product(words.chain(term.weights.iter().map(|weights| weights[limb])));
                sum[word] = if term.sign == Sign::Plus { q.add(sum[word], product) } else { q.sub(sum[word], product) };
            }
        }
        sum
    })
}

fn run_step(chain: &Chain, step: &Step, weights: &[Arc<[u64]>], values: &[Option<Words>]) -> Words {
    let apply = |source: &Source, element: Option<&u32>| {
        let (words, rotation) =
            (run_sum(chain, source, weights, values), element.map(|&element| Op::ApplyGalois { element }));
        let Some(op) = rotation.as_ref().or(step.op.as_ref()) else { return words };
        let second = step.inputs.first().map_or(&words, |&id| values[id].as_ref().expect("an input is stored"));
        interpret(chain, op, source.shape, &[&words, second])
    };
    let Some(switches) = &step.switches else { return apply(&step.source, None) };
    let (switched, add) = (Shape { polys: 2, ..step.source.shape }, Combination { sign: Sign::Plus, factors: [1, 1] });
    let terms =
        switches.terms.iter().enumerate().map(|(number, term)| apply(&term.source, switches.elements.get(number)));
    let terms = terms.map(|words| match (words, switches.rescales) {
        (words, true) => interpret(chain, &Op::DivideByLastPrime, switched, &[&words]),
        (words, false) => words,
    });
    terms
        .reduce(|a, b| interpret(chain, &Op::Add { addend_polys: 2, how: add }, step.result_shape(), &[&a, &b]))
        .unwrap()
}

struct Program<'a> {
    chain: &'a Chain,
    random: SmallRng,
    nodes: Vec<Node>,
    words: Vec<Words>,
}

impl Program<'_> {
    fn shape(&self, id: Id) -> Shape {
        Shape { polys: self.words[id].len(), limbs: self.words[id][0].len() }
    }

    fn residue(&mut self, limb: usize) -> u64 {
        let q = self.chain.modulus(limb).value();
        if self.random.random_bool(0.2) { q - 1 } else { self.random.random_range(0..q) }
    }

    fn push(&mut self, call: Option<Call>, words: Words) -> Id {
        let is_shared = self.random.random_bool(0.1);
        self.nodes.push(Node { call, uses: 0, is_shared, is_wanted: is_shared && self.random.random() });
        self.words.push(words);
        self.nodes.len() - 1
    }

    fn call(&mut self, op: Op, shape: Shape, operands: &[Id]) -> Id {
        operands.iter().for_each(|&id| self.nodes[id].uses += 1);
        let words = interpret(self.chain, &op, shape, &Vec::from_iter(operands.iter().map(|&id| &self.words[id])));
        self.push(Some(Call { op, shape, operands: operands.into(), context: 0 }), words)
    }

    /// A relinearization or a rotation, with or without a rescale.
    fn key_switch(&mut self, shape: Shape, depth: usize) -> Id {
        if shape.limbs < LIMBS && self.random.random() {
            let longer = Shape { limbs: shape.limbs + 1, ..shape };
            let switched = self.key_switch(longer, depth);
            return self.call(Op::DivideByLastPrime, longer, &[switched]);
        }
        let element = self.random.random_range(0..3) * 2 + 1;
        let (op, polys) = if element == 1 { (Op::Relinearize, 3) } else { (Op::ApplyGalois { element }, 2) };
        let operand = self.value(Shape { polys, ..shape }, depth);
        self.call(op, Shape { polys, ..shape }, &[operand])
    }

    /// An expression of some `depth`, which now and then uses an earlier value again.
    fn value(&mut self, shape: Shape, depth: usize) -> Id {
        let skipped = self.random.random_range(0..3);
        let earlier = (0..self.nodes.len()).rev().filter(|&id| self.shape(id) == shape).nth(skipped);
        let other = |polys| Shape { polys, ..shape };
        let (forward, inverse) = (Op::Transform { form: Form::Ntt }, Op::Transform { form: Form::Coefficient });
        let unary = |program: &mut Self, op, shape| {
            let operand = program.value(shape, depth - 1);
            program.call(op, shape, &[operand])
        };
        match (if depth == 0 { 0 } else { self.random.random_range(0..15) }, earlier) {
            (1, Some(id)) => id,
            (2, _) => unary(self, Op::Negate, shape),
            (3..=6, _) => {
                let addend_polys = self.random.random_range(1..=shape.polys);
                let sign = if self.random.random() { Sign::Plus } else { Sign::Minus };
                let factors = if self.random.random_bool(0.2) { [3, u64::MAX / 3] } else { [1, 1] };
                let operands = [self.value(shape, depth - 1), self.value(other(addend_polys), depth - 1)];
                self.call(Op::Add { addend_polys, how: Combination { sign, factors } }, shape, &operands)
            }
            (7 | 8, _) => {
                let factor_polys = self.random.random_range(1..=shape.polys);
                let first = other(shape.polys + 1 - factor_polys);
                let operands = [self.value(first, depth - 1), self.value(other(factor_polys), depth - 1)];
                self.call(Op::MultiplyPointwise { factor_polys }, first, &operands)
            }
            (9, _) if shape.limbs < LIMBS => {
                unary(self, Op::KeepLimbs { limbs: shape.limbs }, Shape { limbs: LIMBS, ..shape })
            }
            (9 | 10, _) if shape.polys == 1 => {
                let words = build(shape, |_, limb| [self.residue(limb); 2]);
                self.push(Some(Call { op: Op::Fill, shape, operands: Default::default(), context: 0 }), words)
            }
            (10, _) if shape.polys == 2 => unary(self, Op::Relinearize, other(3)),
            (14, _) if shape.polys == 2 => {
                let terms = [(); 4].map(|()| self.key_switch(shape, depth.div_ceil(2) - usize::from(depth == 1)));
                let add = Op::Add { addend_polys: 2, how: Combination { sign: Sign::Plus, factors: [1, 1] } };
                terms[1..].iter().fold(terms[0], |sum, &term| self.call(add, shape, &[sum, term]))
            }
            (11 | 12, _) => unary(self, inverse, shape),
            (13, _) => {
                let second = if self.random.random() { Op::TransformPlain { len: 2 } } else { forward };
                let factors = [unary(self, forward, shape), unary(self, second, other(1))];
                let product = self.call(Op::MultiplyPointwise { factor_polys: 1 }, shape, &factors);
                self.call(inverse, shape, &[product])
            }
            _ => {
                let words = build(shape, |_, limb| [self.residue(limb), self.residue(limb)]);
                self.push(None, words)
            }
        }
    }
}

fn chain() -> Chain {
    let primes = ntt_primes(60, 1).take(LIMBS).collect();
    Chain { scheme: Scheme::Ckks, form: Form::Ntt, log_degree: 1, primes, plain_modulus: None }
}

#[test]
fn the_steps_give_every_wanted_value_and_each_rule_fires() {
    let (chain, mut fired) = (chain(), BTreeSet::new());
    for seed in 0..2000 {
        let mut program =
            Program { chain: &chain, random: SmallRng::seed_from_u64(seed), nodes: Vec::new(), words: Vec::new() };
        let root = program.value(Shape { polys: 2, limbs: 2 }, 5);
        let Program { mut nodes, words, .. } = program;
        nodes[root].is_wanted = true;
        let rewritten = rewrite(&nodes);
        let residues = Vec::from_iter(words.iter().map(|words| Vec::from_iter(words[0].iter().map(|limb| limb[0]))));
        let weights = bind_weights(&rewritten.weights, &[&chain], |id| &residues[id]);
        fired.extend(rewritten.shortcuts.iter().filter(|(_, times)| *times > 0).map(|(rule, _)| format!("{rule:?}")));

        let mut values =
            Vec::from_iter(nodes.iter().zip(&words).map(|(node, words)| node.call.is_none().then(|| words.clone())));
        let most_terms = |_: &_, count: usize| count.min(seed as usize % 4);
        let (steps, count) = sum_switches(rewritten.steps, &nodes, nodes.len() + rewritten.temporaries, most_terms);
        let steps = merge_divisions(steps, &nodes, count, |_| seed % 3 > 0);
        fired.extend(steps.iter().filter_map(|step| step.switches.as_ref()).map(|switches| {
            match (switches.terms.len(), switches.rescales) {
                (1, _) => "MergedDivision",
                _ if !switches.elements.is_empty() => "SummedRemainder",
                (_, true) => "SummedRescale",
                (_, false) => "SummedSwitch",
            }
            .into()
        }));
        values.resize(count, None);
        let mut missing =
            BTreeSet::from_iter((0..nodes.len()).filter(|&id| nodes[id].is_wanted && values[id].is_none()));
        for wave in Schedule::new(steps, count).waves {
            for (step, result) in
                Vec::from_iter(wave.steps.iter().map(|step| (step, run_step(&chain, step, &weights, &values))))
            {
                assert!(words.get(step.result).is_none_or(|expected| *expected == result), "seed {seed}: {step:?}");
                assert!(step.absorbed.iter().all(|&id| !nodes[id].is_shared), "seed {seed}: {step:?}");
                missing.remove(&step.result);
                values[step.result] = Some(result);
            }
            wave.last_uses.iter().for_each(|&id| values[id] = None);
        }
        assert_eq!(missing, BTreeSet::new(), "seed {seed}");
    }
    assert_eq!(
        Vec::from_iter(fired),
        [
            "FusedCall",
            "FusedSource",
            "FusedTransforms",
            "LimbView",
            "MergedDivision",
            "Scalar",
            "SharedInverse",
            "SummedRemainder",
            "SummedRescale",
            "SummedSwitch"
        ]
    );
}

#[test]
fn a_sum_of_any_length_is_one_step() {
    let (shape, terms) = (Shape { polys: 2, limbs: LIMBS }, 100_000);
    let add = Op::Add { addend_polys: 2, how: Combination { sign: Sign::Plus, factors: [1, 1] } };
    let node = |op: &Op, operands: [Id; 2]| Node {
        call: Some(Call { op: *op, shape, operands: operands.into(), context: 0 }),
        uses: 1,
        ..Node::default()
    };
    let mut nodes = vec![Node { uses: terms, ..Node::default() }; 2];
    for _ in 0..terms {
        let (sum, product) = (nodes.len() - 1, nodes.len());
        nodes.extend([node(&Op::MultiplyPointwise { factor_polys: 1 }, [1, 0]), node(&add, [sum, product])]);
    }
    nodes.last_mut().unwrap().is_wanted = true;
    let steps = rewrite(&nodes).steps;
    assert_eq!(Vec::from_iter(steps.iter().map(|step| step.source.terms.len())), [terms as usize + 1]);
}
