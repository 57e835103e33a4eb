//! What a tree's own CMake gives the programs that link it: a fork's libraries, definitions and compile options.
//!
//! CMake works that out for two programs that are never built, one with the tree and one without, and reports their
//! commands through its file API. An official release adds nothing.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use serde::Deserialize;

/// Relative to the build directory.
const FILE_API: &str = ".cmake/api/v1";

pub struct Usage {
    compile: Vec<String>,
    link: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Target {
    compile_groups: [CompileGroup; 1],
    link: Link,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
struct CompileGroup {
    compile_command_fragments: Vec<Piece>,
    defines: Vec<Piece>,
    includes: Vec<Piece>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Link {
    command_fragments: Vec<Piece>,
}

#[derive(Deserialize)]
struct Piece {
    #[serde(alias = "fragment", alias = "define", alias = "path")]
    text: String,
}

/// Comes before CMake configures in `build`.
pub fn request(build: &Path) -> Result<()> {
    let query = build.join(FILE_API).join("query");
    fs::create_dir_all(&query)?;
    Ok(fs::write(query.join("codemodel-v2"), "")?)
}

impl Usage {
    /// What lies in the `private` directories is left out, since the package has its own copy of that.
    pub fn read(build: &Path, private: &[&Path]) -> Result<Self> {
        let (mut with, without) = (Self::of(build, "with_tree")?, Self::of(build, "without_tree")?);
        let is_private = |word: &String| private.iter().any(|directory| word.contains(&*directory.to_string_lossy()));
        with.compile.retain(|word| !without.compile.contains(word) && !is_private(word));
        with.link.retain(|word| !without.link.contains(word) && !is_private(word));
        // A relative path is that of a library which the tree builds. The static ones are part of SEAL's archive.
        let is_built = |word: &String| !word.starts_with(['-', '/']);
        with.link.retain(|word| !(is_built(word) && word.ends_with(".a")));
        let shared = with.link.iter().find(|word| is_built(word) && word.contains(".so"));
        ensure!(shared.is_none(), "this tree builds the shared library {}; make it STATIC", shared.unwrap());
        Ok(with)
    }

    fn of(build: &Path, program: &str) -> Result<Self> {
        let is_reply =
            |file: &fs::DirEntry| file.file_name().to_string_lossy().starts_with(&format!("target-{program}-"));
        let reply = fs::read_dir(build.join(FILE_API).join("reply"))?.flatten().find(is_reply);
        let reply = reply.with_context(|| format!("CMake has not described the target {program}"))?;
        let Target { compile_groups: [group], link } = serde_json::from_slice(&fs::read(reply.path())?)?;
        let words = |pieces: &[Piece]| Vec::from_iter(pieces.iter().flat_map(|piece| shlex::Shlex::new(&piece.text)));
        let mut compile = words(&group.compile_command_fragments);
        compile.extend(group.defines.iter().map(|define| format!("-D{}", define.text)));
        compile.extend(group.includes.iter().map(|directory| format!("-I{}", directory.text)));
        Ok(Self { compile, link: words(&link.command_fragments) })
    }

    /// For the programs that cargo itself links.
    pub fn tell_cargo(&self) {
        for word in &self.link {
            match (word.split_at_checked(2), word.rsplit_once('/')) {
                (Some(("-l", name)), _) => println!("cargo::rustc-link-lib={name}"),
                (Some(("-L", directory)), _) => println!("cargo::rustc-link-search=native={directory}"),
                (_, Some((directory, file))) if word.starts_with('/') => {
                    println!("cargo::rustc-link-search=native={directory}");
                    println!("cargo::rustc-link-lib=dylib:+verbatim={file}");
                }
                _ => println!("cargo::rustc-link-arg={word}"),
            }
        }
    }

    /// `template` with the options in place of its two markers, quoted as for a shell.
    pub fn fill_in(&self, template: &str) -> Result<String> {
        let quoted = |words: &[String]| shlex::try_join(words.iter().map(String::as_str));
        Ok(template
            .replace("%TREE_COMPILE_OPTIONS%", &quoted(&self.compile)?)
            .replace("%TREE_LINK_OPTIONS%", &quoted(&self.link)?))
    }
}
