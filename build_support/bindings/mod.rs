//! Rust's view of `kernels/`, generated from their source: parameter structs, constants and the list of kernels.
//!
//! Every build needs it, also one that has no C++ compiler. It reads these declarations at file scope:
//!
//! - `KERNEL(name, Params, threads, blocks)` becomes the constant `NAME`, which launches with `Params` in blocks of
//!   `threads`. `KERNEL_FAMILY(name, Params, most_log_rows, threads, threads_per_sm)` has a kernel for each degree.
//! - A struct that a parameter contains or points to becomes a `repr(C)` struct. A pointer, or a struct of just one, is
//!   an `Address`. A field is a `u32`, `u64`, `i64`, `double`, pointer or struct, or an array of one, declared by itself.
//!   Padding has to be a field too. Methods are marked `DEVICE`, and are skipped.
//! - A `constexpr u32` or `constexpr int`, which is a constant or a function of one `return`, becomes a `u32` constant
//!   or a `const fn`. Its expression may have arithmetic, shifts, comparisons, calls and a chain of `?:`.
//!
//! Anything else in them stops the build.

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
