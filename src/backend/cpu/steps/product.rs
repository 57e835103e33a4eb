//! Products of polynomials modulo each prime.

use super::linear::{STREAMING_COST, for_each_limb, negate_words};
use super::{Limbs, deal, limb_of_each};
use crate::backend::cpu::CpuBackend;
use crate::backend::cpu::kernels::{Kernels, Source};
use crate::backend::cpu::scratch::Scratch;
use crate::backend::{Operand, Shape};
use crate::math::modulus::Modulus;

pub fn pointwise(cpu: &CpuBackend, shape: Shape, target: &mut [u64], other: Operand<[u64]>) {
    let products = STREAMING_COST * shape.polys * other.polys * cpu.degree();
    cpu.workers.for_each(operands(cpu, shape, target, &other), products, |(limb, mut slots, other)| {
        cpu.kernels(limb).tensor(&mut slots, shape.polys, other.as_deref());
    });
}

pub fn polynomials(cpu: &CpuBackend, shape: Shape, target: &mut [u64], other: Operand<[u64]>) {
    let products = 2 * (shape.polys + other.polys) * cpu.transform_cost();
    cpu.workers.for_each(operands(cpu, shape, target, &other), products, |(limb, mut slots, other)| {
        let kernels = cpu.kernels(limb);
        let transformed = other.map(|other| transform_copies(kernels, cpu.chain.modulus(limb), &other));
        convolve(kernels, &mut slots, shape.polys, transformed.as_deref());
    });
}

pub fn monomial(cpu: &CpuBackend, shape: Shape, target: &mut [u64], coefficient: i64, exponent: usize) {
    let degree = cpu.degree();
    for_each_limb(cpu, shape, target, STREAMING_COST * degree, |index, words| {
        let (q, kernels) = (cpu.chain.modulus(index % shape.limbs), cpu.kernels(index % shape.limbs));
        let factor = q.reduce_signed(coefficient.into());
        if exponent == 0 {
            return kernels.scale(words, None, factor);
        }
        let mut scaled = Scratch::take(degree);
        kernels.scale(&mut scaled, Some(words), factor);
        let (stays, wraps) = scaled.split_at(degree - exponent);
        words[exponent..].copy_from_slice(stays);
        words[..exponent].copy_from_slice(wraps);
        negate_words(cpu.simd, q, &mut words[..exponent]);
    });
}

/// A limb's number, its place in each polynomial of the product, and its words in each of the other operand.
pub type Operands<'a> = (usize, Limbs<&'a mut [u64]>, Option<Limbs<&'a [u64]>>);

pub fn operands<'a>(
    cpu: &CpuBackend,
    shape: Shape,
    target: &'a mut [u64],
    other: &Operand<'a, [u64]>,
) -> impl ExactSizeIterator<Item = Operands<'a>> + use<'a> {
    let (degree, result) = (cpu.degree(), Shape { polys: shape.polys + other.polys - 1, ..shape });
    let other = other.words.map(|words| &words[..Shape { polys: other.polys, ..shape }.words(degree)]);
    let slots = deal(target[..result.words(degree)].chunks_exact_mut(degree), shape.limbs);
    (slots.into_iter().enumerate())
        .map(move |(limb, slots)| (limb, slots, other.map(|words| limb_of_each(words, shape.limbs, degree, limb))))
}

/// The transforms of some limbs modulo `q`, one after another.
pub fn transform_copies(kernels: &dyn Kernels, q: &Modulus, limbs: &[impl AsRef<[u64]>]) -> Scratch {
    let degree = limbs[0].as_ref().len();
    let mut copies = Scratch::take(limbs.len() * degree);
    for (copy, words) in copies.chunks_exact_mut(degree).zip(limbs) {
        kernels.forward(copy, Some(Source { words: words.as_ref(), bound: q.value(), offset: 0 }));
    }
    copies
}

/// Fills `slots` with the tensor product of its first `polys`, in coefficient form, and `transformed`. Without that, it
/// is their square.
pub fn convolve(kernels: &dyn Kernels, slots: &mut [&mut [u64]], polys: usize, transformed: Option<&[u64]>) {
    slots[..polys].iter_mut().for_each(|slot| kernels.forward(slot, None));
    multiply_transforms(kernels, slots, polys, transformed, 1);
}

/// As [`convolve`], where the first `polys` are transformed too, and the result is multiplied by a public `factor`.
pub fn multiply_transforms(
    kernels: &dyn Kernels,
    slots: &mut [&mut [u64]],
    polys: usize,
    transformed: Option<&[u64]>,
    factor: u64,
) {
    let other: Option<Limbs<&[u64]>> = transformed.map(|words| words.chunks_exact(slots[0].len()).collect());
    kernels.tensor(slots, polys, other.as_deref());
    slots.iter_mut().for_each(|slot| kernels.inverse(slot, None, factor));
}
