//! From a phase's residues to a plaintext modulo t, as linear forms over tiles of coefficients.

use std::sync::Arc;

use super::decrypt::{Phase, Residues};
use crate::backend::cpu::kernels::{Column, LinearForm, Row};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::cpu::simd::vectorize;
use crate::backend::cpu::{CpuBackend, Transform};
use crate::math::decryption::{Correction, Decoding, DecodingTable};
use crate::math::doubles::{Divisor, truncate};
use crate::math::modulus::Modulus;

/// The most coefficients in a task, and in a tile.
const TASK_LEN: usize = 1024;
const TILE_LEN: usize = 128;

/// A correction modulo gamma is too wide for one column. It takes two, split here, and a third for its carry.
const LOW_BITS: u32 = 31;

/// A [`DecodingTable`], encoded for the kernels.
pub struct Forms {
    decoding: Decoding,
    factors: Vec<u64>,
    /// BFV's correction. BGV's is a quotient.
    gamma: Option<(u64, Encoded)>,
    /// Its columns are the residues, and then those of the correction.
    plain: Encoded,
}

struct Encoded {
    modulo: Arc<Transform>,
    row: Row,
    columns: usize,
}

impl Encoded {
    fn new(cpu: &CpuBackend, modulus: Modulus, columns: impl Iterator<Item = (u64, u64)>) -> Self {
        let columns = columns.map(|(bound, weight)| Column { bound, weight }).collect();
        let (modulo, form) = (cpu.forms_modulo(modulus), LinearForm { columns, ..LinearForm::default() });
        Self { row: modulo.kernels.row(&form), modulo, columns: form.columns.len() }
    }

    fn evaluate(&self, target: &mut [u64], columns: &[u64]) {
        self.modulo.kernels.dot(target, columns, &self.row);
    }
}

impl Forms {
    fn new(cpu: &CpuBackend, limbs: usize, decoding: Decoding) -> Self {
        let (t, table) = (cpu.chain.plain(), DecodingTable::new(&cpu.chain, limbs, decoding));
        let (primes, weight) = (|| cpu.chain.moduli(limbs).map(Modulus::value), table.correction_weight);
        let (gamma, correction) = match table.correction {
            Correction::Gamma { gamma, weights } => (
                Some((gamma.value(), Encoded::new(cpu, gamma, primes().zip(weights)))),
                vec![(1 << LOW_BITS, weight), (1 << LOW_BITS, t.mul(weight, 1 << LOW_BITS)), (2, 1)],
            ),
            Correction::Quotient => (None, vec![(limbs as u64 + 1, weight)]),
        };
        let plain = Encoded::new(cpu, *t, primes().zip(table.weights).chain(correction));
        Self { decoding, factors: table.factors, gamma, plain }
    }
}

pub fn write_plain(phase: &Phase, decoding: Decoding, target: &mut [u64]) {
    let (cpu, limbs, len) = (phase.cpu, phase.shape.limbs, phase.cpu.degree().min(TILE_LEN));
    let kept = cpu.tables.level(limbs).rounding.get_or_init(|| Forms::new(cpu, limbs, decoding));
    let forms = if kept.decoding == decoding { kept } else { &Forms::new(cpu, limbs, decoding) };
    let divisors = Vec::from_iter(cpu.chain.moduli(limbs).map(|q| Divisor::new(q.value())));
    let Residues { words, stride } = phase.scaled_coefficients(&forms.factors);

    let tasks = target[..cpu.degree()].chunks_mut(TASK_LEN).enumerate();
    cpu.workers.for_client().for_each(tasks, 4 * limbs * TASK_LEN, |(index, results)| {
        let mut tile = Scratch::take(forms.plain.columns * len);
        for (start, results) in (index * TASK_LEN..).step_by(len).zip(results.chunks_exact_mut(len)) {
            let (residues, correction) = tile.split_at_mut(limbs * len);
            for (limb, column) in residues.chunks_exact_mut(len).enumerate() {
                column.copy_from_slice(&words[limb * stride + start..][..len]);
            }
            match &forms.gamma {
                Some((gamma, form)) => {
                    form.evaluate(&mut correction[..len], residues);
                    split_correction(cpu, *gamma, correction);
                }
                None => write_quotients(&divisors, residues, correction),
            }
            forms.plain.evaluate(results, &tile);
        }
    });
}

/// Spreads the corrections in the first of three columns over all of them.
fn split_correction(cpu: &CpuBackend, gamma: u64, columns: &mut [u64]) {
    let (lows, rest) = columns.split_at_mut(columns.len() / 3);
    let (highs, carries) = rest.split_at_mut(lows.len());
    vectorize!(cpu.simd, {
        for ((low, high), carry) in lows.iter_mut().zip(highs).zip(carries) {
            (*low, *high, *carry) = (*low % (1 << LOW_BITS), *low >> LOW_BITS, (gamma / 2).wrapping_sub(*low) >> 63);
        }
    })
}

fn write_quotients(divisors: &[Divisor], residues: &[u64], quotients: &mut [u64]) {
    let len = quotients.len();
    for (position, quotient) in quotients.iter_mut().enumerate() {
        let terms = divisors.iter().enumerate().map(|(limb, q)| q.divide(residues[limb * len + position]));
        *quotient = truncate(terms.fold(0.0, |sum, term| sum + term) + 0.5);
    }
}
