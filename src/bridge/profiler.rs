//! NVTX ranges, which Nsight shows above the kernels that each call launches.

use crate::settings::Policy;

/// Lasts until it is dropped, on the thread that opened it.
pub struct Range(());

impl Range {
    #[inline]
    pub fn open(policy: &Policy, operation: impl FnOnce() -> &'static str) -> Option<Self> {
        policy.marks_ranges.then(|| {
            nvtx::range_push!("sealjet::{}", operation());
            Self(())
        })
    }
}

impl Drop for Range {
    fn drop(&mut self) {
        nvtx::range_pop!();
    }
}
