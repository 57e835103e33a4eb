//! SEAL's version numbers.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail};
use serde::Deserialize;

/// Major, minor and patch. `"4.4"` reads as 4.4.0.
#[derive(Deserialize, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
pub struct Version(pub [u32; 3]);

impl Version {
    /// The version that a tree's top `CMakeLists.txt` declares.
    pub fn of_project(cmake_lists: &str) -> Result<Self> {
        let is_separator = |c: char| c.is_whitespace() || "()".contains(c);
        let words: Vec<_> = cmake_lists.split(is_separator).filter(|word| !word.is_empty()).collect();
        let call = words.windows(4).find(|call| call[..3] == ["project", "SEAL", "VERSION"]);
        call.context("CMakeLists.txt has no project(SEAL VERSION ...)")?[3].parse()
    }
}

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
