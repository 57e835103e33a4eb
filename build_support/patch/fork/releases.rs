//! The hashes of the official releases' definitions, in `seal_patch/releases.txt`, and what a tree has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result};

use super::super::Version;
use super::definitions::Definitions;

/// The hashes of one release's definitions, by their full names.
pub type Hashes = BTreeMap<String, BTreeSet<u64>>;

pub(super) fn hashes(definitions: &Definitions) -> Hashes {
    let mut hashes = Hashes::new();
    for definition in &definitions.all {
        hashes.entry(definition.full_name()).or_default().insert(definition.hash());
    }
    hashes
}

#[derive(Default)]
pub struct Releases(BTreeMap<Version, Hashes>);

/// How a tree's definitions of one name stand to the official ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// No release has the name.
    New,
    /// The tree has all that some release has, and perhaps further overloads.
    Kept,
    Changed,
    /// It has fewer than any release.
    Removed,
}

/// The releases of one series, such as 4.1.x, whose behaviour sealjet follows for a tree of that series.
pub struct Series<'a>(Vec<&'a Hashes>);

impl Releases {
    #[allow(dead_code)] // The build script only reads the list, and record_releases.rs adds to it.
    pub fn record(&mut self, version: Version, definitions: &Definitions) {
        self.0.insert(version, hashes(definitions));
    }

    pub fn series(&self, Version([major, minor, _]): Version) -> Series<'_> {
        let releases = self.0.range(Version([major, minor, 0])..Version([major, minor + 1, 0]));
        Series(releases.map(|(_, hashes)| hashes).collect())
    }
}

impl<'a> Series<'a> {
    pub fn names(&self) -> BTreeSet<&'a str> {
        self.0.iter().flat_map(|release| release.keys().map(String::as_str)).collect()
    }

    pub fn has(&self, name: &str, hash: u64) -> bool {
        self.0.iter().any(|release| release.get(name).is_some_and(|hashes| hashes.contains(&hash)))
    }

    pub fn standing(&self, name: &str, tree: &Hashes) -> Standing {
        let none = BTreeSet::new();
        let found = tree.get(name).unwrap_or(&none);
        let official: Vec<_> = self.0.iter().filter_map(|release| release.get(name)).collect();
        let is_optional = official.len() < self.0.len() && found.is_empty();
        match () {
            () if official.is_empty() => Standing::New,
            () if is_optional || official.iter().any(|hashes| hashes.is_subset(found)) => Standing::Kept,
            () if official.iter().all(|hashes| hashes.len() > found.len()) => Standing::Removed,
            () => Standing::Changed,
        }
    }
}

/// The first line lists the releases. Each further one has a name, and then `hash@first-last` for each of its
/// definitions, where the numbers are places in that list.
impl fmt::Display for Releases {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.0.keys().map(Version::to_string).collect::<Vec<_>>().join(" "))?;
        let mut runs: BTreeMap<&str, Vec<(u64, usize, usize)>> = BTreeMap::new();
        for (place, release) in self.0.values().enumerate() {
            for (name, &hash) in release.iter().flat_map(|(name, hashes)| hashes.iter().map(move |hash| (name, hash))) {
                let runs = runs.entry(name).or_default();
                match runs.iter_mut().find(|run| run.0 == hash && run.2 + 1 == place) {
                    Some(run) => run.2 = place,
                    None => runs.push((hash, place, place)),
                }
            }
        }
        for (name, runs) in runs {
            write!(out, "{name}")?;
            runs.iter().try_for_each(|(hash, first, last)| write!(out, " {hash:016x}@{first}-{last}"))?;
            writeln!(out)?;
        }
        Ok(())
    }
}

impl FromStr for Releases {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut lines = text.lines().map(str::split_whitespace);
        let versions = lines.next().into_iter().flatten().map(str::parse).collect::<Result<Vec<Version>>>()?;
        let mut releases = Self::default();
        for mut words in lines {
            let name = words.next().context("a line is empty")?;
            for word in words {
                let fault = || format!("{name} has `{word}`, which is not hash@first-last");
                let [hash, first, last] =
                    word.split(['@', '-']).collect::<Vec<_>>().try_into().ok().with_context(fault)?;
                for &version in versions.get(first.parse()?..=last.parse()?).with_context(fault)? {
                    let hashes = releases.0.entry(version).or_default().entry(name.into()).or_default();
                    hashes.insert(u64::from_str_radix(hash, 16)?);
                }
            }
        }
        Ok(releases)
    }
}
