//! The choices that a user can make for a plan.

/// Where a plan computes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// The one that `SEALJET_BACKEND` names, or else a GPU if there is one and the batch has 2^14 words or more.
    #[default]
    Auto,
    Cuda,
    Cpu,
    /// The GPU's kernels on the host, for tests. It needs the `emulator` feature.
    Emulated,
}

/// The GPU's tables. Results are equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Twiddles {
    /// As `SEALJET_TWIDDLES` says.
    #[default]
    Auto,
    /// N entries for each modulus.
    Performance,
    /// About 2√N entries, from which the rest are multiplied out on each use.
    Memory,
}

/// Whether the GPU multiplies between the forward and the inverse transform without leaving the kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fusion {
    #[default]
    Auto,
    Fused,
    Unfused,
}
