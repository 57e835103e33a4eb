//! Builds the native parts of the crate, one for each cargo feature. See `docs/building.md`.

mod build_support;

use build_support::{Workspace, emulator, kernels, seal};

fn main() -> anyhow::Result<()> {
    let workspace = Workspace::from_env()?;
    if cfg!(feature = "seal") {
        seal::build(&workspace)?;
    }
    if cfg!(feature = "cuda") {
        kernels::build(&workspace)?;
    }
    if cfg!(feature = "emulator") {
        emulator::build(&workspace)?;
    }
    Ok(())
}
