//! The `cuda` feature: each `kernels/<stem>.cu` becomes `$OUT_DIR/kernels/<stem>.fatbin`.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::project::Project;
use super::workspace::setting;
use super::{Workspace, mirror};

/// Code for one of these also runs on later minor revisions: 100 covers 103, and 120 covers 121.
const DEFAULT_ARCHITECTURES: [u32; 7] = [75, 80, 86, 89, 90, 100, 120];

pub fn build(workspace: &Workspace) -> Result<()> {
    let nvcc = which::which("nvcc")
        .or_else(|_| workspace.fetched("cuda/nvidia/cu13/bin/nvcc"))
        .context("the `cuda` feature needs nvcc, and there is none on PATH")?;
    let architectures = architectures(&nvcc)?;

    let mut project = Project::open(workspace, "kernels", &architectures)?;
    let list: Vec<_> = architectures.iter().map(u32::to_string).collect();
    project.cmake.define("SEALJET_NVCC", nvcc).define("SEALJET_CUDA_ARCHS", list.join(";"));
    mirror::copy(&project.build().join("fatbins"), &workspace.out.join("kernels"))
}

/// The architectures to compile for, in ascending order.
fn architectures(nvcc: &Path) -> Result<Vec<u32>> {
    let output = Command::new(nvcc).arg("--list-gpu-code").output().context("running nvcc")?;
    let listing = String::from_utf8_lossy(&output.stdout);
    let mut known: Vec<_> = listing.split_whitespace().filter_map(parse).filter(|&sm| sm >= 75).collect();
    known.sort_unstable();
    ensure!(!known.is_empty(), "{} knows no architecture from sm_75 on", nvcc.display());

    let Some(request) = setting("SEALJET_CUDA_ARCHS") else {
        // An older toolkit reaches the newest GPUs through the PTX.
        return Ok(DEFAULT_ARCHITECTURES.into_iter().filter(|sm| known.contains(sm)).collect());
    };
    let mut chosen = Vec::new();
    for word in request.split([' ', ',', ';']).filter(|word| !word.is_empty()) {
        match parse(word) {
            Some(sm) if known.contains(&sm) => chosen.push(sm),
            _ => bail!("SEALJET_CUDA_ARCHS: `{word}` is not one of {known:?}"),
        }
    }
    ensure!(!chosen.is_empty(), "SEALJET_CUDA_ARCHS names none of {known:?}");
    chosen.sort_unstable();
    chosen.dedup();
    Ok(chosen)
}

fn parse(name: &str) -> Option<u32> {
    name.trim_start_matches("sm_").parse().ok()
}
