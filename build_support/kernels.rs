//! The `cuda` feature: each `kernels/<folder>/<stem>.cu` becomes `$OUT_DIR/kernels/<stem>.fatbin`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use regex_lite::Regex;

use super::project::Project;
use super::workspace::{setting, watch};
use super::{Workspace, mirror};

/// Code for one of these also runs on later minor revisions: 100 covers 103, and 120 covers 121.
const DEFAULT_ARCHITECTURES: [u32; 8] = [70, 75, 80, 86, 89, 90, 100, 120];
/// Jetson Xavier, Orin and Thor, which run no code of another minor revision, and whose drivers are often too old for our PTX.
const TEGRA_ARCHITECTURES: [u32; 3] = [72, 87, 110];
/// The first release with `__grid_constant__`.
const OLDEST_NVCC: (u32, u32) = (11, 7);

pub fn build(workspace: &Workspace) -> Result<()> {
    let nvcc = nvcc(workspace)?;
    let (major, minor) = version(&nvcc)?;
    let architectures = architectures(&nvcc)?;
    let list: Vec<_> = architectures.iter().map(u32::to_string).collect();
    println!("cargo::rustc-env=SEALJET_KERNELS_CUDA={major}.{minor}");
    println!("cargo::rustc-env=SEALJET_KERNELS_ARCHS={}", list.join(" "));

    let mut project = Project::open(workspace, "kernels", (&architectures, major, minor))?;
    project.cmake.define("SEALJET_NVCC", nvcc).define("SEALJET_CUDA_ARCHS", list.join(";"));
    mirror::copy(&project.build().join("fatbins"), &workspace.out.join("kernels"))
}

/// The one that `scripts/toolkit.py` has chosen, or else the one on `PATH`.
fn nvcc(workspace: &Workspace) -> Result<PathBuf> {
    let request = setting("SEALJET_CUDA_VERSION");
    let chosen = workspace.fetched(&format!("nvcc-{}/bin/nvcc", request.as_deref().unwrap_or("auto")));
    let nvcc = chosen.or_else(|missing| which::which("nvcc").ok().filter(|_| request.is_none()).ok_or(missing));
    nvcc.inspect(|nvcc| watch(nvcc)).context("the `cuda` feature needs nvcc")
}

fn version(nvcc: &Path) -> Result<(u32, u32)> {
    let output = Command::new(nvcc).arg("--version").output().context("running nvcc")?;
    let (banner, nvcc) = (String::from_utf8_lossy(&output.stdout), nvcc.display());
    let found = Regex::new(r"release (\d+)\.(\d+)")?.captures(&banner);
    let found = found.with_context(|| format!("{nvcc} does not tell its version: run `make setup`"))?;
    let (major, minor) = (found[1].parse()?, found[2].parse()?);
    ensure!((major, minor) >= OLDEST_NVCC, "{nvcc} is {major}.{minor}, and the kernels need 11.7: run `make setup`");
    Ok((major, minor))
}

/// The architectures to compile for, in ascending order.
fn architectures(nvcc: &Path) -> Result<Vec<u32>> {
    let output = Command::new(nvcc).arg("--list-gpu-code").output().context("running nvcc")?;
    let listing = String::from_utf8_lossy(&output.stdout);
    let mut known: Vec<_> = listing.split_whitespace().filter_map(parse).filter(|&sm| sm >= 70).collect();
    known.sort_unstable();
    ensure!(!known.is_empty(), "{} knows no architecture from sm_70 on", nvcc.display());

    let Some(request) = setting("SEALJET_CUDA_ARCHS") else {
        let is_arm = env::var("CARGO_CFG_TARGET_ARCH")? == "aarch64";
        // An older toolkit reaches the newest GPUs through the PTX.
        known.retain(|sm| DEFAULT_ARCHITECTURES.contains(sm) || (is_arm && TEGRA_ARCHITECTURES.contains(sm)));
        return Ok(known);
    };
    let mut chosen = Vec::new();
    for word in request.split([' ', ',', ';']).filter(|word| !word.is_empty()) {
        match parse(word) {
            Some(sm) if known.contains(&sm) => chosen.push(sm),
            Some(sm @ (70 | 72)) => bail!("SEALJET_CUDA_ARCHS: CUDA 13 has dropped {sm}; add SEALJET_CUDA_VERSION=12"),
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
