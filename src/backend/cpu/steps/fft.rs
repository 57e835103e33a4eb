//! The complex transforms of CKKS. Every number goes through the same roundings as in SEAL: only the order in which
//! independent butterflies run is free.

use crate::backend::cpu::Simd;
use crate::backend::cpu::scratch::{self, Scratch};
use crate::backend::cpu::simd::vectorize;
use crate::math::slots::{Complex, are_finite};

/// This many points stay in the first-level cache through all the stages that they can.
const BLOCK: usize = 1024;

/// Runs [`inverse`] if there is a scale for it, and otherwise [`forward`], on points that may be a decryption's.
///
/// Returns false, with nothing written, unless all results are finite. Only the C++ library's complex product gives the
/// bits of an infinity or a NaN.
pub fn run_if_finite(simd: Simd, points: &mut [Complex], roots: &[Complex], inverse_scale: Option<f64>) -> bool {
    scratch::with_wiping(true, || {
        let mut copy = Scratch::take(2 * points.len());
        let results: &mut [Complex] = bytemuck::cast_slice_mut(&mut copy);
        results.copy_from_slice(points);
        match inverse_scale {
            Some(scale) => inverse(simd, results, roots, scale),
            None => forward(simd, results, roots),
        }
        copy_finite_points(results, points)
    })
}

#[inline(never)] // The constant-time check excuses the decision by this name.
fn copy_finite_points(from: &[Complex], to: &mut [Complex]) -> bool {
    are_finite(from).then(|| to.copy_from_slice(from)).is_some()
}

/// From coefficients to points.
pub fn forward(simd: Simd, points: &mut [Complex], roots: &[Complex]) {
    forward_node(simd, points, 1, roots);
}

fn forward_node(simd: Simd, points: &mut [Complex], node: usize, roots: &[Complex]) {
    let len = points.len();
    let depths = if len > BLOCK { 1 } else { len.ilog2() };
    for depth in 0..depths {
        stage(simd, points, &roots[node << depth..][..1 << depth], |x, y, root| {
            let product = mul(y, root);
            (add(x, product), sub(x, product))
        });
    }
    if len > BLOCK {
        let (lower, upper) = points.split_at_mut(len / 2);
        forward_node(simd, lower, 2 * node, roots);
        forward_node(simd, upper, 2 * node + 1, roots);
    }
}

/// From points to `N * scale` times the coefficients.
pub fn inverse(simd: Simd, points: &mut [Complex], roots: &[Complex], scale: f64) {
    let degree = points.len();
    let (lower, upper) = points.split_at_mut(degree / 2);
    inverse_node(simd, lower, 2, &roots[..degree]);
    inverse_node(simd, upper, 3, &roots[..degree]);
    let scaled = |[re, im]: Complex| [re * scale, im * scale];
    stage(simd, points, &[scaled(roots[degree - 1])], |x, y, root| (scaled(add(x, y)), mul(sub(x, y), root)));
}

fn inverse_node(simd: Simd, points: &mut [Complex], node: usize, roots: &[Complex]) {
    let len = points.len();
    if len > BLOCK {
        let (lower, upper) = points.split_at_mut(len / 2);
        inverse_node(simd, lower, 2 * node, roots);
        inverse_node(simd, upper, 2 * node + 1, roots);
    }
    let depths = if len > BLOCK { 1 } else { len.ilog2() };
    for depth in (0..depths).rev() {
        // The table has the widest stage last: one of `count` nodes starts `2 * count - 1` from its end.
        let (first, count) = (node << depth, 1 << (node.ilog2() + depth));
        let roots = &roots[roots.len() + 1 + first - 3 * count..][..1 << depth];
        stage(simd, points, roots, |x, y, root| (add(x, y), mul(sub(x, y), root)));
    }
}

/// Cuts `points` into one span for each root, and pairs the halves of each span.
fn stage(
    simd: Simd,
    points: &mut [Complex],
    roots: &[Complex],
    butterfly: impl Fn(Complex, Complex, Complex) -> (Complex, Complex),
) {
    // With AVX-512 the compiler turns the short spans into gathers and scatters.
    let simd = if simd == Simd::Scalar { simd } else { Simd::Avx2 };
    vectorize!(simd, {
        // A short span is unrolled, where a loop over it would be all overhead.
        match points.len() / roots.len() {
            2 => spans(points, 2, roots, &butterfly),
            4 => spans(points, 4, roots, &butterfly),
            8 => spans(points, 8, roots, &butterfly),
            len => spans(points, len, roots, &butterfly),
        }
    })
}

#[inline(always)]
fn spans(
    points: &mut [Complex],
    len: usize,
    roots: &[Complex],
    butterfly: &impl Fn(Complex, Complex, Complex) -> (Complex, Complex),
) {
    for (span, &root) in points.chunks_exact_mut(len).zip(roots) {
        let (lower, upper) = span.split_at_mut(len / 2);
        for (x, y) in lower.iter_mut().zip(upper) {
            (*x, *y) = butterfly(*x, *y, root);
        }
    }
}

#[inline(always)]
fn add(a: Complex, b: Complex) -> Complex {
    [a[0] + b[0], a[1] + b[1]]
}

#[inline(always)]
fn sub(a: Complex, b: Complex) -> Complex {
    [a[0] - b[0], a[1] - b[1]]
}

#[inline(always)]
fn mul(a: Complex, b: Complex) -> Complex {
    [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]]
}
