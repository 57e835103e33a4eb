//! Rust's view of `kernels/`, generated from their source: parameter structs, constants and the list of kernels.
//!
//! Every build needs it, also one that has no C++ compiler. `docs/internals/kernels.md` lists the declarations
//! that are read.

mod declarations;
mod rust;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::{Context, Result};

use self::declarations::Declarations;

/// Writes `params.rs` and `kernels.rs`, which the modules of those names in `src/backend/gpu` include.
#[cfg_attr(test, allow(dead_code))]
pub fn generate(kernels: &Path, out: &Path) -> Result<()> {
    let entries = walkdir::WalkDir::new(kernels).into_iter().map(|entry| Ok(entry?.into_path()));
    let mut paths = entries.collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "cu" || extension == "cuh"));
    paths.sort_by(|a, b| a.file_name().cmp(&b.file_name()));

    let mut declarations = Declarations::default();
    for path in paths {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        declarations.read(&stem, &std::fs::read_to_string(&path)?).with_context(|| format!("in {}", path.display()))?;
    }
    std::fs::write(out.join("params.rs"), rust::params(&declarations)?)?;
    Ok(std::fs::write(out.join("kernels.rs"), rust::kernels(&declarations)?)?)
}
