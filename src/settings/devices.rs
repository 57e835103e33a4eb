//! The values of `SEALJET_DEVICE`.

use std::fmt;

use crate::interner::Interner;

pub const MOST_DEVICES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceChoice {
    Cuda {
        ordinal: u32,
    },
    /// Lets tests run `auto`, and its choice between backends, on a machine without a GPU.
    Emulated,
}

/// The GPUs of `auto` and `cuda`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceList {
    All,
    /// One that is named twice is opened twice.
    Named(&'static [DeviceChoice]),
}

impl Default for DeviceList {
    fn default() -> Self {
        Self::Named(&[DeviceChoice::Cuda { ordinal: 0 }])
    }
}

impl DeviceList {
    pub(super) fn parse(text: &str) -> Option<Self> {
        static LISTS: Interner<Vec<DeviceChoice>> = Interner::new();
        if text.eq_ignore_ascii_case("all") {
            return Some(Self::All);
        }
        let choice = |word: &str| match word.parse() {
            Ok(ordinal) => Some(DeviceChoice::Cuda { ordinal }),
            Err(_) => word.eq_ignore_ascii_case("emulated").then_some(DeviceChoice::Emulated),
        };
        let list = text.replace(',', " ").split_whitespace().map(choice).collect::<Option<Vec<_>>>()?;
        (1..=MOST_DEVICES).contains(&list.len()).then(|| Self::Named(LISTS.intern(list)))
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cuda { ordinal } => write!(out, "{ordinal}"),
            Self::Emulated => write!(out, "emulated"),
        }
    }
}

impl fmt::Display for DeviceList {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => write!(out, "all"),
            Self::Named(list) => write!(out, "{}", Vec::from_iter(list.iter().map(ToString::to_string)).join(",")),
        }
    }
}
