//! A matrix of base conversion, in the order in which `kernels/conversion/residue_matrix.cuh` feeds it to the tensor cores.

use std::array::from_fn;

use crate::backend::gpu::driver::Address;
use crate::backend::gpu::params::{self, Matrix};
use crate::math::modulus::Modulus;

/// The outputs of a group, and the inputs of a step.
const QUAD: usize = params::QUAD as usize;
const LANES: usize = params::LANES as usize;

/// What each byte of an input adds to an output, times 2^32.
type Weights = [u64; 8];

/// What the last entry of each row multiplies.
#[derive(Clone, Copy)]
pub enum LastInput {
    /// A word like the others.
    Unsigned,
    /// 32 bits, less 2^32 times the next byte.
    Signed,
    /// Another word for each row. Those of a group are the inputs of one more step.
    OfEachRow,
}

pub struct MatrixWords {
    pub words: Vec<u64>,
    steps: usize,
    outputs: usize,
}

impl MatrixWords {
    /// Each row is reduced modulo its own odd modulus.
    pub fn new<'a>(rows: &[Vec<u64>], moduli: impl Iterator<Item = &'a Modulus>, last: LastInput) -> Self {
        let rows = rows.iter().zip(moduli).enumerate();
        Self::of_weights(rows.map(|(number, (row, q))| (q, row_weights(row, q, last, number % QUAD))))
    }

    /// The same, where each input has an entry for its low half and one for its high half.
    pub fn of_halves<'a>(rows: impl Iterator<Item = (&'a Modulus, Vec<[u64; 2]>)>) -> Self {
        Self::of_weights(rows.map(|(q, row)| {
            let powers = byte_powers(q);
            (q, row.iter().map(|entries| from_fn(|byte| q.mul(entries[byte / 4], powers[byte % 4]))).collect())
        }))
    }

    fn of_weights<'a>(rows: impl Iterator<Item = (&'a Modulus, Vec<Weights>)>) -> Self {
        let (moduli, weights): (Vec<&Modulus>, Vec<_>) = rows.unzip();
        let mut words = Vec::from_iter(moduli.iter().flat_map(|q| [q.value(), q.inverse_modulo_word()]));
        words.resize(2 * moduli.len().next_multiple_of(QUAD), 0);
        let steps = weights[0].len().div_ceil(QUAD);
        for group in weights.chunks(QUAD) {
            words.extend((0..steps).flat_map(|step| step_words(group, step)));
        }
        Self { words, steps, outputs: moduli.len() }
    }

    /// For words that were uploaded to that address.
    pub fn at(&self, moduli: Address) -> Matrix {
        let weights = moduli + 16 * self.outputs.next_multiple_of(QUAD) as u64;
        Matrix { weights, moduli, steps: self.steps as u32, outputs: self.outputs as u32 }
    }
}

/// The weights of an entry of 1.
fn byte_powers(modulus: &Modulus) -> Weights {
    from_fn(|byte| modulus.reduce_wide(1 << (32 + 8 * byte)))
}

/// `place` is the row's within its group.
fn row_weights(row: &[u64], modulus: &Modulus, last: LastInput, place: usize) -> Vec<Weights> {
    let powers = byte_powers(modulus);
    let mut weights = Vec::from_iter(row.iter().map(|&entry| powers.map(|power| modulus.mul(entry, power))));
    let mut last_weights = weights.pop().expect("a row has an entry");
    match last {
        LastInput::Unsigned => {}
        LastInput::Signed => last_weights[4] = modulus.neg(last_weights[4]),
        LastInput::OfEachRow => weights.resize(weights.len().next_multiple_of(QUAD) + place, [0; 8]),
    }
    weights.push(last_weights);
    weights
}

/// The four `columns` that each lane passes to `multiply_bytes` in `kernels/common/tensor_core.cuh` for one step. A lane loads
/// two at a time, so the first two of every lane come before the others.
fn step_words(group: &[Vec<Weights>], step: usize) -> [u64; 4 * LANES] {
    from_fn(|index| {
        let (lane, column) = (index / 2 % LANES, index / (2 * LANES) * 2 + index % 2);
        let (quad, input) = (lane / QUAD, step * QUAD + lane % QUAD);
        let weights = group.get(quad / 2).and_then(|row| row.get(input)).unwrap_or(&[0; 8]);
        u64::from_le_bytes(weights.map(|weight| weight.to_le_bytes()[2 * column + quad % 2]))
    })
}
