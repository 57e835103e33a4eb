//! What can become of a call.

/// What became of a call: the backend that took it, or the reason that it was left to SEAL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Cuda,
    Emulated,
    Cpu,
    InvalidInput,
    UnreducedCoefficients,
    UnsupportedSize,
    ValuesOutOfRange,
    UnusualFloats,
    ChangedCode,
    OutOfHostMemory,
}

/// In the order of [`Outcome`].
pub const OUTCOMES: [&str; 10] = [
    "cuda",
    "emulated",
    "cpu",
    "invalid_input",
    "unreduced_coefficients",
    "unsupported_size",
    "values_out_of_range",
    "unusual_floating_point",
    "changed_code",
    "out_of_host_memory",
];
/// The first so many outcomes are devices, and the first so many backends.
pub const DEVICES: usize = 2;
pub const BACKENDS: usize = 3;

impl Outcome {
    pub fn is_accelerated(self) -> bool {
        (self as usize) < BACKENDS
    }
}
