//! The list of operations, which `seal_patch/` has, written out for Rust and for C++.

use anyhow::{Context, Result};
use fs_err as fs;
use heck::ToUpperCamelCase;
use walkdir::WalkDir;

use super::workspace::watch;
use super::{Patch, Workspace};

/// Reads the patch, and writes the variants that `src/operation.rs` includes.
pub fn generate(workspace: &Workspace) -> Result<Patch> {
    let directory = workspace.root.join("seal_patch");
    watch(&directory);
    let mut patch = Patch::default();
    for entry in WalkDir::new(&directory).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "toml") {
            patch.add(&fs::read_to_string(&path)?).with_context(|| format!("reading {}", path.display()))?;
        }
    }
    let variants = patch.operations().into_iter().map(|name| format!("{} = {name:?},", name.to_upper_camel_case()));
    fs::write(workspace.out.join("operations.rs"), format!("operations! {{ {} }}\n", variants.collect::<String>()))?;
    Ok(patch)
}

pub fn header(patch: &Patch) -> String {
    let names = Vec::from_iter(patch.operations()).join(", ");
    format!(
        "// Generated from seal_patch/*.toml.\n#pragma once\n\n\
         namespace sealjet::detail {{\nenum class Operation : unsigned char {{ {names} }};\n}}\n"
    )
}
