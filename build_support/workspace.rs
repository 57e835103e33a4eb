//! Where the build reads and writes, and what makes cargo run it again.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub struct Workspace {
    /// The checkout.
    pub root: PathBuf,
    /// Cargo's `OUT_DIR`, which differs by profile, features and command.
    pub out: PathBuf,
    /// The native build trees, which all of those share.
    pub native: PathBuf,
    /// What `make setup` fetched.
    deps: PathBuf,
}

impl Workspace {
    pub fn from_env() -> Result<Self> {
        let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
        let out = PathBuf::from(env::var("OUT_DIR")?);
        // OUT_DIR is <target>/<profile>/build/<package>/out.
        let native = out.ancestors().nth(4).context("OUT_DIR is outside a target directory")?.join("native");
        let deps = root.join(setting("SEALJET_DEPS").unwrap_or_else(|| ".deps".into()));
        watch(&root.join("cmake"));
        Ok(Self { root, out, native, deps })
    }

    /// A path among the fetched dependencies, which must exist.
    pub fn fetched(&self, path: &str) -> Result<PathBuf> {
        let path = self.deps.join(path);
        ensure!(
            path.exists(),
            "{} is missing: run `make setup`, or point SEALJET_DEPS at the .deps directory of another checkout",
            path.display()
        );
        Ok(path)
    }
}

/// An environment variable that the build depends on. Empty counts as unset, as in make.
pub fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
