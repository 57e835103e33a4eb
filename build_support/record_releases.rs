//! Adds the hashes of official SEAL trees to `seal_patch/releases.txt`. `docs/internals/patching.md` says when and how.

#[allow(dead_code, unused_imports)] // Only the part that reads a tree is used here.
mod patch;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use self::patch::fork::{Definitions, Releases};
use self::patch::{SOURCES, Version};

fn record(releases: &mut Releases, tree: &Path) -> Result<()> {
    let version = Version::of_project(&fs::read_to_string(tree.join("CMakeLists.txt"))?)?;
    let (sources, mut files) = (tree.join(SOURCES), Vec::new());
    for entry in WalkDir::new(&sources) {
        let path = entry?.into_path();
        if path.is_file() {
            files.push((path.strip_prefix(&sources)?.display().to_string(), fs::read(&path)?));
        }
    }
    releases.record(version, &Definitions::new(files.iter().map(|(name, text)| (&**name, &**text))));
    Ok(())
}

fn main() -> Result<()> {
    let list = Path::new(env!("CARGO_MANIFEST_DIR")).join("seal_patch/releases.txt");
    let mut releases: Releases = fs::read_to_string(&list)?.parse()?;
    for tree in std::env::args_os().skip(1).map(PathBuf::from) {
        record(&mut releases, &tree).with_context(|| format!("reading {}", tree.display()))?;
    }
    Ok(fs::write(list, releases.to_string())?)
}
