//! The `seal` feature: patched SEAL, the adapter and the C++ half of the bridge, in one archive.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use regex_lite::{Captures, Regex};

use super::mirror::{self, Tree};
use super::project::Project;
use super::usage::{self, Usage};
use super::workspace::{setting, watch};
use super::{Patch, Workspace, operations, seal_source};

const BRIDGE: &str = "src/bridge/mod.rs";
const OPERATIONS: &str = "sealjet/detail/operations.h";

pub fn build(workspace: &Workspace, patch: Patch) -> Result<()> {
    watch(&workspace.root.join("cpp"));
    let own_tree = setting("SEAL_DIR");
    let source = own_tree.as_ref().map_or_else(|| workspace.fetched("seal"), |tree| Ok(workspace.root.join(tree)))?;
    let header = operations::header(&patch);
    let mut patched = seal_source::patched(&source, patch, &workspace.root.join("seal_patch/releases.txt"))?;
    patched.insert(Path::new("native/src").join(OPERATIONS), header.into());
    let options = setting("SEALJET_SEAL_OPTIONS").unwrap_or_default();

    let mut project = Project::open(workspace, "seal", (own_tree, &options))?;
    mirror::write(&patched, &project.directory.join("source"))?;
    mirror::write(&third_party_headers(workspace)?, &project.directory.join("third_party"))?;
    mirror::write(&bridge(workspace)?, &project.directory.join("bridge"))?;
    project.cmake.define("SEALJET_INPUTS", &project.directory);
    for option in options.split_whitespace() {
        let definition = option.strip_prefix("-D").and_then(|definition| definition.split_once('='));
        let (name, value) = definition.with_context(|| format!("SEAL option `{option}` is not -DNAME=VALUE"))?;
        project.cmake.define(name, value);
    }
    usage::request(&project.directory.join("build"))?;
    let build = project.build();
    let usage = Usage::read(&build, &[&project.directory, &workspace.root.join("cpp/include")])?;

    project.link("sealjet_seal")?;
    // No Rust code names these two crates, so rustc would leave their archives out.
    for (root, folder, library) in [("DEP_Z_ROOT", "lib", "z"), ("DEP_ZSTD_ROOT", "", "zstd")] {
        println!("cargo::rustc-link-search=native={}", exported(root)?.join(folder).display());
        println!("cargo::rustc-link-lib=static={library}");
    }
    usage.tell_cargo();
    mirror::write(&package_inputs(workspace, &project.directory, &build, &usage)?, &workspace.out.join("package"))
}

/// Copies, because the originals' paths vary with the profile, and a new include path rebuilds all of SEAL.
fn third_party_headers(workspace: &Workspace) -> Result<Tree> {
    let mut tree = Tree::new();
    mirror::read(&mut tree, &workspace.fetched("gsl/include/gsl")?, "gsl")?;
    for (root, header) in [
        ("DEP_Z_ROOT", "zlib.h"),
        ("DEP_Z_ROOT", "zconf.h"),
        ("DEP_ZSTD_ROOT", "zstd.h"),
        ("DEP_ZSTD_ROOT", "zstd_errors.h"),
    ] {
        mirror::read(&mut tree, &exported(root)?.join("include").join(header), header)?;
    }
    Ok(tree)
}

/// The C++ that cxx generates for the bridge.
fn bridge(workspace: &Workspace) -> Result<Tree> {
    let mut tree = Tree::new();
    watch(&workspace.root.join(BRIDGE));
    // CMake compiles the generated source with the adapter, so the compiler set-up that cxx returns goes unused.
    let _ = cxx_build::bridge(BRIDGE);
    let generated = workspace.out.join("cxxbridge");
    for header in ["rust/cxx.h", &format!("sealjet/{BRIDGE}.h")] {
        mirror::read(&mut tree, &generated.join("include").join(header), header)?;
    }
    mirror::read(&mut tree, &generated.join(format!("sources/sealjet/{BRIDGE}.cc")), "bridge.cc")?;
    Ok(tree)
}

/// What `scripts/install.py` needs besides the staticlib.
fn package_inputs(workspace: &Workspace, inputs: &Path, build: &Path, usage: &Usage) -> Result<Tree> {
    let mut tree = Tree::new();
    mirror::read(&mut tree, &inputs.join("source/native/src/seal"), "include/seal")?;
    tree.retain(|path, _| path.extension().is_some_and(|extension| extension == "h"));
    mirror::read(&mut tree, &build.join("seal/native/src/seal/util/config.h"), "include/seal/util/config.h")?;
    mirror::read(&mut tree, &inputs.join("source/native/src").join(OPERATIONS), Path::new("include").join(OPERATIONS))?;
    mirror::read(&mut tree, &inputs.join("third_party/gsl"), "include/gsl")?;
    mirror::read(&mut tree, &workspace.root.join("cpp/include"), "include")?;
    mirror::read(&mut tree, &inputs.join("source/native/src/seal/c"), "c_api")?;
    for (path, text) in &mut tree {
        if path.starts_with("c_api") && path.extension().is_some_and(|extension| extension == "cpp") {
            *text = guarded(&String::from_utf8_lossy(text))?.into();
        }
    }
    mirror::read(&mut tree, &inputs.join("source/native/src/sealjet/changes.inc"), "changes.inc")?;
    mirror::read(&mut tree, &inputs.join("source/LICENSE"), "licenses/LICENSE.SEAL")?;
    let mut descriptions = Tree::new();
    mirror::read(&mut descriptions, &build.join("package"), "")?;
    for (path, template) in descriptions {
        tree.insert(path, usage.fill_in(&String::from_utf8(template)?)?.into());
    }
    Ok(tree)
}

/// A source file of SEAL's C API, in which each function's body is called through `call_from_c`. A hook cannot do this,
/// since it cannot put a `try` around a body.
fn guarded(source: &str) -> Result<String> {
    let head = Regex::new(r"\bSEAL_C_FUNC\s+(\w+)\s*\(([^(){};]*)\)\s*\{")?;
    let name_of_parameter = Regex::new(r"[\s*&](\w+)\s*(?:\[[^\]]*\]\s*)?(?:,|$)")?;
    let text = head.replace_all(source, |function: &Captures| {
        let (name, parameters) = (&function[1], &function[2]);
        let arguments = Vec::from_iter(name_of_parameter.captures_iter(parameters).map(|found| found[1].to_owned()));
        let (body, arguments) = (format!("static HRESULT unguarded_{name}({parameters})"), arguments.join(", "));
        format!(
            "{body};\nSEAL_C_FUNC {name}({parameters})\n\
             {{ return sealjet::detail::call_from_c([&] {{ return unguarded_{name}({arguments}); }}); }}\n{body} {{"
        )
    });
    // A byte-order mark is allowed only at the very start of a file.
    Ok(format!("#include <sealjet/detail/c_api.h>\n{}", text.trim_start_matches('\u{feff}')))
}

/// A directory that a dependency's build script announced.
fn exported(variable: &str) -> Result<PathBuf> {
    env::var_os(variable).map(PathBuf::from).with_context(|| format!("{variable} is unset: was a system library used?"))
}
