//! Copies that leave unchanged files alone, so that timestamps tell make what to rebuild.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;
use walkdir::WalkDir;

/// The contents that a directory should have, by relative path.
pub type Tree = BTreeMap<PathBuf, Vec<u8>>;

/// Reads the file or directory `source` into `tree`, under the name `name`.
pub fn read(tree: &mut Tree, source: &Path, name: impl AsRef<Path>) -> Result<()> {
    for entry in WalkDir::new(source).follow_links(true) {
        let entry = entry?;
        if entry.file_type().is_file() {
            let path = name.as_ref().iter().chain(entry.path().strip_prefix(source)?).collect();
            tree.insert(path, fs::read(entry.path())?);
        }
    }
    Ok(())
}

/// Makes `directory` hold the files of `tree` and no others.
pub fn write(tree: &Tree, directory: &Path) -> Result<()> {
    fs::create_dir_all(directory)?;
    for entry in WalkDir::new(directory) {
        let entry = entry?;
        if entry.file_type().is_file() && !tree.contains_key(entry.path().strip_prefix(directory)?) {
            fs::remove_file(entry.path())?;
        }
    }
    for (name, contents) in tree {
        let path = directory.join(name);
        if fs::read(&path).ok().as_ref() != Some(contents) {
            fs::create_dir_all(path.parent().unwrap_or(directory))?;
            fs::write(path, contents)?;
        }
    }
    Ok(())
}

/// Makes `directory` equal to `source`.
pub fn copy(source: &Path, directory: &Path) -> Result<()> {
    let mut tree = Tree::new();
    read(&mut tree, source, "")?;
    write(&tree, directory)
}
