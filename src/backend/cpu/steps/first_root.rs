//! The leading words of transforms, without the transforms.

use crate::backend::cpu::CpuBackend;
use crate::backend::cpu::simd::vectorize;
use crate::math::first_root::FirstRoot;

impl CpuBackend {
    pub fn value_of_limb(&self, root: &FirstRoot, coefficients: &[u64]) -> u64 {
        vectorize!(self.simd, { root.value_of_limb(coefficients) })
    }

    pub fn value_of_plaintext(&self, root: &FirstRoot, coefficients: &[u64]) -> u64 {
        let t = self.chain.plain();
        vectorize!(self.simd, { root.value_of_plaintext(coefficients, t) })
    }
}
