//! One of the CMake projects under `cmake/`, built in a tree that outlives `OUT_DIR`.
//!
//! The trees are in `target/native/`, one for each SEAL tree, set of options, compiler and list of architectures.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use anyhow::Result;
use fs_err as fs;

use super::Workspace;
use super::workspace::setting;

pub struct Project<'a> {
    workspace: &'a Workspace,
    name: &'static str,
    /// Holds the CMake tree, `build`, and whatever inputs the caller puts beside it.
    pub directory: PathBuf,
    pub cmake: cmake::Config,
    /// Cargo's own lock covers one profile, and this tree serves them all.
    _lock: File,
}

impl<'a> Project<'a> {
    /// Opens the tree of the project `name`. Each `variant` has its own, so switching back rebuilds nothing.
    pub fn open(workspace: &'a Workspace, name: &'static str, variant: impl Hash) -> Result<Self> {
        let mut hasher = DefaultHasher::new();
        (variant, ["CC", "CXX", "CXXFLAGS"].map(setting)).hash(&mut hasher);
        let directory = workspace.native.join(format!("{name}-{:08x}", hasher.finish() >> 32));
        fs::create_dir_all(&directory)?;
        let lock = File::create(directory.join("lock"))?;
        lock.lock()?;

        // The cmake crate takes the program from the environment only.
        if setting("CMAKE").is_none()
            && let Ok(fetched) = workspace.fetched("bin/cmake")
        {
            #[allow(unsafe_code)]
            // SAFETY: the build script has no other thread.
            unsafe {
                std::env::set_var("CMAKE", fetched);
            }
        }
        let mut cmake = cmake::Config::new(workspace.root.join("cmake").join(name));
        cmake.out_dir(&directory).profile("Release").build_target("all");
        cmake.define("SEALJET_ROOT", &workspace.root).define("CMAKE_EXPORT_COMPILE_COMMANDS", "ON");
        if let Ok(ccache) = which::which("ccache") {
            cmake.define("CMAKE_C_COMPILER_LAUNCHER", &ccache).define("CMAKE_CXX_COMPILER_LAUNCHER", &ccache);
            // Relative paths let different checkouts share their hits.
            cmake.env("CCACHE_BASEDIR", &workspace.root);
        }
        Ok(Self { workspace, name, directory, cmake, _lock: lock })
    }

    /// Brings the tree up to date and returns its build directory.
    pub fn build(&mut self) -> PathBuf {
        self.cmake.build().join("build")
    }

    /// Links `lib<library>.a` from the build directory, and hands its compile commands to `make tidy`.
    pub fn link(&self, library: &str) -> Result<()> {
        // Rustc gets a copy, because another build may enter the tree once the lock is gone.
        let (build, out) = (self.directory.join("build"), &self.workspace.out);
        let archive = format!("lib{library}.a");
        fs::copy(build.join(&archive), out.join(&archive))?;
        fs::copy(build.join("compile_commands.json"), out.join(format!("{}_commands.json", self.name)))?;
        println!("cargo::rustc-link-search=native={}", out.display());
        println!("cargo::rustc-link-lib=static={library}");
        Ok(())
    }
}
