//! CKKS decoding.

use super::composition::{Composer, TASK_LEN};
use super::fft;
use super::linear::for_each_limb;
use crate::backend::Shape;
use crate::backend::cpu::CpuBackend;
use crate::backend::cpu::scratch::Scratch;
use crate::math::slots::{Complex, Composition, SlotTables};
use crate::system::memory;

pub fn decode(cpu: &CpuBackend, limbs: usize, plain: &[u64], scale: f64, slots: &SlotTables) -> Vec<Complex> {
    let degree = cpu.degree();
    let composition = cpu.tables.level(limbs).composition.get_or_init(|| Composition::new(cpu.chain.moduli(limbs)));
    let mut residues = Scratch::take(limbs * degree);
    for_each_limb(cpu, Shape { polys: 1, limbs }, &mut residues, cpu.transform_cost(), |limb, words| {
        cpu.kernels(limb).inverse(words, Some(&plain[limb * degree..][..degree]), composition.factors[limb]);
    });

    let composer = Composer::new(cpu.chain.moduli(limbs), composition);
    let mut points = Scratch::take(2 * degree);
    let points: &mut [Complex] = bytemuck::cast_slice_mut(&mut points);
    cpu.workers.for_each(points.chunks_mut(TASK_LEN).enumerate(), limbs * limbs * TASK_LEN, |(task, points)| {
        let mut scratch = Scratch::take(limbs + composer.words());
        let (y, integer) = scratch.split_at_mut(limbs);
        for (position, point) in (task * TASK_LEN..).zip(points) {
            y.iter_mut().enumerate().for_each(|(limb, y)| *y = residues[limb * degree + position]);
            composer.compose(y, integer);
            *point = [composer.to_double(integer, 1.0 / scale), 0.0];
        }
    });
    fft::forward(cpu.simd, points, &slots.forward_roots);
    memory::collect(slots.positions.iter().map(|&position| points[position as usize]))
}
