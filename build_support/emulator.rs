//! The `emulator` feature: the kernels, compiled for the host.

use anyhow::Result;

use super::Workspace;
use super::project::Project;

pub fn build(workspace: &Workspace) -> Result<()> {
    let mut project = Project::open(workspace, "emulator", ())?;
    project.build();
    project.link("sealjet_emulator")?;
    println!("cargo::rustc-link-lib=stdc++");
    Ok(())
}
