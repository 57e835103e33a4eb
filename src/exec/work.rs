//! What has to be known of a computation in order to run it.

use super::secrets::Secrets;
use crate::backend::Shape;
use crate::context::Context;
use crate::error::Result;
use crate::ir::{Moduli, Op};
use crate::math::chain::{Chain, Scheme};

/// A computation that overwrites its targets. A call gives it those, the shape of its main operand, and its inputs.
///
/// Most have one target. One that has several reads none of them.
pub trait Work {
    /// The moduli of the target's words before the call, or `None` if the computation does not read them.
    fn target_moduli(&self, shape: Shape, inputs: usize) -> Option<Moduli>;

    fn input_moduli(&self, chain: &Chain, shape: Shape, input: usize) -> Moduli;

    fn result_shape(&self, shape: Shape) -> Shape;

    /// As [`crate::ir::cpu_cost`].
    fn cpu_cost(&self, chain: &Chain, shape: Shape) -> u64;

    fn run<B: Secrets>(
        &mut self,
        backend: &B,
        context: &Context,
        shape: Shape,
        targets: &mut [&mut B::Words],
        inputs: &[&B::Words],
    ) -> Result<()>;

    /// The words of the secret that it reads, which a device would have to be sent on each call.
    fn secret_len(&self) -> usize {
        0
    }

    /// Whether it carries something that gives the secret key away, as a marked operand does.
    fn holds_secret(&self) -> bool {
        false
    }

    /// Whether a kernel would get a plaintext among its parameters, of which the driver keeps copies.
    fn has_plaintext_in_parameters(&self) -> bool {
        false
    }

    /// The operation, unless it is a client's.
    fn as_op(&self) -> Option<Op> {
        None
    }

    /// Whether its result's words would not give the shadow that recording it would have.
    fn loses_shadow(&self, _chain: &Chain) -> bool {
        false
    }

    fn draws_noise(&self) -> bool {
        false
    }

    /// Whether SEAL's code can still take over when this finds no memory.
    fn can_be_declined(&self) -> bool {
        true
    }

    /// Whether the CPU backend gives SEAL's bits even for words that are not reduced.
    fn takes_any_words(&self, _inputs: usize) -> bool {
        false
    }

    /// Whether the CPU backend needs memory beside the target.
    fn allocates(&self) -> bool {
        true
    }
}

pub fn plain_moduli(chain: &Chain, limbs: usize) -> Moduli {
    if chain.scheme == Scheme::Ckks { Moduli::Level(limbs) } else { Moduli::Plain }
}
