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
    /// The device or its driver failed.
    #[error("sealjet: the device failed: {0}")]
    Device(String),
    /// The program's own code threw while sealjet was calling it.
    #[error("sealjet: {0}")]
    Host(String),
    /// A defect in sealjet.
    #[error("sealjet: internal error: {0}")]
    Internal(String),
}

pub type Result<T> = std::result::Result<T, Error>;
