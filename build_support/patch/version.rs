//! SEAL's version numbers.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, bail};
use serde::Deserialize;

/// Major, minor and patch. `"4.4"` reads as 4.4.0.
#[derive(Deserialize, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
pub struct Version(pub [u32; 3]);

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split('.').map(str::parse).collect::<Result<Vec<_>, _>>().as_deref() {
            Ok(&[major, minor]) => Ok(Self([major, minor, 0])),
            Ok(&[major, minor, patch]) => Ok(Self([major, minor, patch])),
            _ => bail!("`{text}` is not a version such as 4.4 or 4.1.2"),
        }
    }
}

impl TryFrom<String> for Version {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}
