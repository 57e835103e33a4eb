//! What can become of a call.

/// What became of a call: the backend that took it, or the reason that it was left to SEAL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    Cuda,
    Emulated,
    Cpu,
    /// On the CPU whatever the backend, as a call that handles the secret key is by default.
    Host,
    InvalidInput,
    UnreducedCoefficients,
    UnsupportedSize,
    ValuesOutOfRange,
    UnusualFloats,
    ChangedCode,
    OutOfHostMemory,
}

/// In the order of [`Outcome`].
pub const OUTCOMES: [&str; 11] = [
    "cuda",
    "emulated",
    "cpu",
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
pub const BACKENDS: usize = 4;

impl Outcome {
    /// For a call that had no choice but the CPU.
    pub fn on_host(self) -> Self {
        if self == Self::Cpu { Self::Host } else { self }
    }

    pub fn is_accelerated(self) -> bool {
        (self as usize) < BACKENDS
    }
}
