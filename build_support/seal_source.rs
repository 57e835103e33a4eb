//! SEAL's source: found, checked and patched in memory. The tree on disk is only read.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use regex_lite::Regex;

use super::mirror::{self, Tree};
use super::patch::fork::{Definitions, Fork, Releases, SCHEMES, Schemes};
use super::patch::{Costs, Patch, SOURCES, Version};
use super::workspace::watch;

const SUPPORTED: Range<Version> = Version([3, 6, 0])..Version([4, 5, 0]);

/// The tree at `directory` with the hooks of `patch`, and with a list of what it has changed from the `releases`.
pub fn patched(directory: &Path, patch: Patch, releases: &Path) -> Result<Tree> {
    let version = || Version::of_project(&fs::read_to_string(directory.join("CMakeLists.txt"))?);
    let version = version().with_context(|| format!("{} is not SEAL's source tree", directory.display()))?;
    ensure!(SUPPORTED.contains(&version), "SEAL {version} is not supported: sealjet needs 3.6 to 4.4");

    let (original, patch) = (read(directory)?, patch.for_version(version));
    let releases: Releases = fs::read_to_string(releases)?.parse().context("reading the releases' hashes")?;
    let sources =
        original.iter().filter_map(|(path, text)| Some((path.strip_prefix(SOURCES).ok()?.to_str()?, &**text)));
    let fork = Fork::new(Definitions::new(sources), &releases.series(version), &patch.rules);
    for name in patch.obstacles(&fork) {
        println!("cargo::warning=this tree changes {name}, so sealjet's guard there is left out");
    }

    let mut tree = original.clone();
    let mut costs: Costs = fork.changed.iter().map(|name| (name.clone(), BTreeMap::new())).collect();
    let context = || format!("inserting the hooks into SEAL {version}");
    for file in patch.files() {
        let contents = tree.get_mut(&Path::new(SOURCES).join(file));
        let contents = contents.with_context(|| format!("{file}: no such file")).with_context(context)?;
        *contents = patch.apply(file, contents, &fork, &mut costs).with_context(context)?;
    }
    tree.insert("native/src/sealjet/changes.inc".into(), report(&costs)?.into());
    turn_hexl_off(&mut tree)?;
    Ok(tree)
}

/// Prints what each change costs, and returns the same as a C++ literal of JSON, for `doctor` and the statistics.
fn report(costs: &Costs) -> Result<String> {
    let label = |(operation, &schemes): (&String, &Schemes)| {
        let names = Vec::from_iter(SCHEMES.iter().filter(|(_, bit)| schemes & bit != 0).map(|(name, _)| *name));
        if names.len() == SCHEMES.len() { operation.clone() } else { format!("{operation} ({})", names.join(", ")) }
    };
    let changes = BTreeMap::from_iter(costs.iter().map(|(name, cost)| (name, Vec::from_iter(cost.iter().map(label)))));
    for (name, operations) in &changes {
        match operations.join(", ").as_str() {
            "" => println!("cargo::warning=this tree changes {name}, which costs no operation"),
            list => println!("cargo::warning=this tree changes {name}, which leaves to its own code: {list}"),
        }
    }
    Ok(format!("R\"json({})json\"\n", serde_json::to_string(&changes)?))
}

/// The CPU backend takes the place of Intel HEXL, so the copy of a tree that asks for it by default goes without.
fn turn_hexl_off(tree: &mut Tree) -> Result<()> {
    let lists = tree.get_mut(Path::new("CMakeLists.txt")).context("CMakeLists.txt is missing")?;
    let turns_it_on =
        Regex::new(r#"(?i)(\b(?:option|set)\s*\(\s*SEAL_USE_INTEL_HEXL\s(?:"[^"]*"|[^")])*?)\b(?:ON|TRUE|YES|1)\b"#)?;
    let text = String::from_utf8_lossy(lists).into_owned();
    if turns_it_on.is_match(&text) {
        println!(
            "cargo::warning=this tree turns SEAL_USE_INTEL_HEXL on; it is built without HEXL, which sealjet replaces"
        );
        *lists = turns_it_on.replace_all(&text, "${1}OFF").into_owned().into();
    }
    Ok(())
}

/// Everything but hidden entries and build directories: a fork's CMake may need any of the rest.
fn read(directory: &Path) -> Result<Tree> {
    let mut tree = Tree::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let (name, path) = (entry.file_name(), entry.path());
        let is_output = name == "build" || ["CMakeCache.txt", "CACHEDIR.TAG"].iter().any(|tag| path.join(tag).exists());
        if !is_output && !name.as_encoded_bytes().starts_with(b".") {
            watch(&path);
            mirror::read(&mut tree, &path, name)?;
        }
    }
    Ok(tree)
}
