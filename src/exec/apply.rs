//! Each operation on public words, written once over the backend's steps.

use std::borrow::Borrow;

use super::plain::{add_plain, lifted, plain_lift};
use super::secrets::Secrets;
use super::work::Work;
use crate::backend::{Backend, Combination, Operand, Shape};
use crate::context::Context;
use crate::error::Result;
use crate::ir::{Data, Instruction, Moduli, Op};
use crate::math::chain::{Chain, Form, Scheme};

pub fn apply<B: Backend>(
    (op, data): (Op, &Data),
    backend: &B,
    context: &Context,
    shape: Shape,
    target: &mut B::Words,
    inputs: &[&B::Words],
) -> Result<()> {
    let (chain, first, limbs) = (&*context.chain, inputs.first().copied(), shape.limbs);
    let second = |polys| Operand { words: first, polys };
    match op {
        Op::Negate => backend.negate(shape, target),
        Op::Add { addend_polys, how } => backend.combine(shape, target, second(addend_polys), how),
        Op::MultiplyPointwise { factor_polys } => backend.multiply_pointwise(shape, target, second(factor_polys)),
        Op::MultiplyPolynomials { factor_polys } => backend.multiply_polynomials(shape, target, second(factor_polys)),
        Op::MultiplyBehz { factor_polys } => backend.multiply_behz(shape, target, second(factor_polys)),
        Op::Relinearize | Op::ApplyGalois { .. } => unreachable!("`switching` chooses a key switch's method"),
        Op::DivideByLastPrime => backend.divide_by_last_prime(shape, first, target),
        Op::KeepLimbs { limbs } => backend.keep_limbs(shape, first, limbs, target),
        Op::Transform { form } => backend.transform(shape, target, form),
        Op::TransformPlain { len } => backend.lift(limbs, None, plain_lift(chain, len, Form::Ntt), target),
        Op::Interpolate { root } => backend.interpolate(shape.polys, root, target),
        Op::AddPlain { len, sign, correction } => {
            add_plain(backend, chain, shape, target, (inputs[0], len), sign, correction)
        }
        Op::MultiplyPlain { len } => {
            let lifted = lifted(backend, chain, limbs, inputs[0], plain_lift(chain, len, Form::Coefficient))?;
            backend.multiply_polynomials(shape, target, Operand { words: Some(lifted.borrow()), polys: 1 })
        }
        Op::MultiplyMonomial => {
            let (coefficient, exponent) = data.monomial();
            backend.multiply_monomial(shape, target, coefficient, exponent)
        }
        Op::Encode => {
            let message = data.message();
            backend.encode(limbs, message.values(), message.scale, context.slot_tables(), target)
        }
        Op::Fill => backend.fill(&data.residues()[..limbs], target),
    }
}

impl Work for Instruction {
    fn target_moduli(&self, shape: Shape, inputs: usize) -> Option<Moduli> {
        self.op.target_moduli(shape, inputs)
    }

    fn input_moduli(&self, chain: &Chain, shape: Shape, _input: usize) -> Moduli {
        self.op.input_moduli(chain, shape)
    }

    fn result_shape(&self, shape: Shape) -> Shape {
        self.op.result_shape(shape)
    }

    fn cpu_cost(&self, chain: &Chain, shape: Shape) -> u64 {
        self.op.cpu_cost(chain, shape)
    }

    fn as_op(&self) -> Option<Op> {
        Some(self.op)
    }

    fn loses_shadow(&self, chain: &Chain) -> bool {
        self.op.rounds() || (chain.scheme == Scheme::Ckks && self.op == (Op::MultiplyPointwise { factor_polys: 1 }))
    }

    fn holds_secret(&self) -> bool {
        matches!(&self.data, Data::Message(message) if message.is_secret)
    }

    fn has_plaintext_in_parameters(&self) -> bool {
        matches!(self.op, Op::Fill | Op::MultiplyMonomial)
    }

    fn takes_any_words(&self, inputs: usize) -> bool {
        matches!((self.op, inputs), (Op::Negate, _) | (Op::Add { how: Combination { factors: [1, 1], .. }, .. }, 1))
    }

    fn allocates(&self) -> bool {
        !self.op.is_pointwise() || matches!(self.op, Op::MultiplyPointwise { factor_polys: 2.. })
    }

    fn run<B: Secrets>(
        &mut self,
        backend: &B,
        context: &Context,
        shape: Shape,
        targets: &mut [&mut B::Words],
        inputs: &[&B::Words],
    ) -> Result<()> {
        apply((self.op, &self.data), backend, context, shape, targets[0], inputs)
    }
}
