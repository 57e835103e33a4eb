//! Generates the kernels' bindings and the list of operations, and builds a native part for each cargo feature. See
//! `docs/internals/patching.md`.

mod build_support;

use build_support::{Workspace, bindings, emulator, kernels, operations, seal, watch};

fn main() -> anyhow::Result<()> {
    let workspace = Workspace::from_env()?;
    let kernel_sources = workspace.root.join("kernels");
    watch(&kernel_sources);
    bindings::generate(&kernel_sources, &workspace.out)?;
    let patch = operations::generate(&workspace)?;
    if cfg!(feature = "seal") {
        seal::build(&workspace, patch)?;
    }
    if cfg!(feature = "cuda") {
        kernels::build(&workspace)?;
    }
    if cfg!(feature = "emulator") {
        emulator::build(&workspace)?;
    }
    Ok(())
}
