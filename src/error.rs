//! What can go wrong, in words that name the cause.

/// A failure that reaches the caller.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting has an unknown name or value.
    #[error("sealjet: {0}")]
    Setting(String),
    /// This machine or this build lacks a backend or an instruction set that was asked for by name.
    #[error("sealjet: {what} is not available: {cause}")]
    Unavailable { what: String, cause: String },
    /// The device has no room for an allocation.
    #[error("sealjet: out of device memory while allocating {bytes} bytes")]
    OutOfDeviceMemory { bytes: usize },
    /// The driver has no room for something of its own, such as a kernel's code, a stream or page-locked memory.
    #[error("sealjet: the device's driver is out of memory in {call}")]
    OutOfDriverMemory { call: &'static str },
    /// Other processes have the GPU, or all of its MPS server's places, for now.
    #[error("sealjet: the GPU is busy: {0}")]
    DeviceBusy(String),
    /// The system has refused an allocation.
    #[error("sealjet: out of host memory while allocating {bytes} bytes")]
    OutOfHostMemory { bytes: usize },
    /// The same, when the call's target may be half written, so that SEAL's code cannot take over.
    #[error("sealjet: out of host memory while allocating {bytes} bytes")]
    OutOfHostMemoryMidway { bytes: usize },
    /// A signal handler has called `exit` in the middle of this thread's last call.
    #[error("sealjet: exit() has interrupted a call on this thread, so it cannot make another")]
    Interrupted,
    /// The device or its driver failed.
    #[error("sealjet: the device failed: {0}")]
    Device(String),
    /// The program's own code threw while sealjet was calling it.
    #[error("sealjet: {0}")]
    Host(String),
    /// SEAL's refusal of a transparent result, which was put off.
    #[error("result ciphertext is transparent")]
    Transparent,
    /// A defect in sealjet.
    #[error("sealjet: internal error: {0}")]
    Internal(String),
}

impl Error {
    /// Whether the device works, but has no room now.
    pub(crate) fn is_full_device(&self) -> bool {
        matches!(self, Self::OutOfDeviceMemory { .. } | Self::OutOfDriverMemory { .. } | Self::DeviceBusy(_))
    }
}

pub type Result<T> = std::result::Result<T, Error>;
