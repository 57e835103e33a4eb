//! SEAL's source: found, checked and patched in memory. The tree on disk is only read.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fs_err as fs;

use super::mirror::{self, Tree};
use super::patch::{Patch, Version};
use super::workspace::watch;

const SUPPORTED: Range<Version> = Version([4, 0, 0])..Version([4, 5, 0]);
const SECURITY_UPDATE: Version = Version([4, 4, 0]);

/// The tree at `directory`, with the hooks of `hooks_file` inserted.
pub fn patched(directory: &Path, hooks_file: &Path) -> Result<Tree> {
    let version = version(directory).with_context(|| format!("{} is not SEAL's source tree", directory.display()))?;
    ensure!(SUPPORTED.contains(&version), "SEAL {version} is not supported: sealjet needs 4.0 to 4.4");
    if version < SECURITY_UPDATE {
        println!(
            "cargo::warning=building SEAL {version}, which lacks the security fixes of {SECURITY_UPDATE}; \
             set SEAL_DIR to a newer tree before loading untrusted data"
        );
    }

    let mut tree = read(directory)?;
    let context = || format!("applying {} to SEAL {version}", hooks_file.display());
    let patch = Patch::parse(&fs::read_to_string(hooks_file)?, version).with_context(context)?;
    for file in patch.files() {
        let contents = tree.get_mut(&Path::new("native/src/seal").join(file));
        let contents = contents.with_context(|| format!("{file}: no such file")).with_context(context)?;
        *contents = patch.apply(file, contents).with_context(context)?;
    }
    Ok(tree)
}

fn version(directory: &Path) -> Result<Version> {
    let text = fs::read_to_string(directory.join("CMakeLists.txt"))?;
    let words: Vec<_> = text.split(|c: char| c.is_whitespace() || "()".contains(c)).filter(|w| !w.is_empty()).collect();
    let call = words.windows(4).find(|call| call[..3] == ["project", "SEAL", "VERSION"]);
    call.context("CMakeLists.txt has no project(SEAL VERSION ...)")?[3].parse()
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
