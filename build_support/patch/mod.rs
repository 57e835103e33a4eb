//! The insert-only patch format of `seal_patch/*.toml`, described in `docs/internals/patching.md`.

pub mod fork;
mod hook;
mod lexer;
mod outline;
#[cfg(test)]
mod tests;
mod version;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use self::fork::{Fork, Rules, Schemes};
use self::hook::{Hook, Operation, Place};
use self::outline::{Form, Outline};
pub use self::version::Version;

/// Where in a tree the files are that hooks name.
#[cfg_attr(test, allow(dead_code))]
pub const SOURCES: &str = "native/src/seal";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PatchFile {
    forks: Option<Rules>,
    #[serde(default)]
    operation: Vec<Operation>,
    #[serde(default)]
    hook: Vec<Hook>,
}

#[derive(Default)]
pub struct Patch {
    pub rules: Rules,
    hooks: Vec<Hook>,
}

/// For each changed or unknown definition, the operations that depend on it, and in which schemes.
pub type Costs = BTreeMap<String, BTreeMap<String, Schemes>>;

impl Patch {
    /// Adds the entries of one file.
    pub fn add(&mut self, text: &str) -> Result<()> {
        let file: PatchFile = toml::from_str(text)?;
        for Hook { file, at, anchors, .. } in &file.hook {
            ensure!(*at != Place::Top || anchors.is_empty(), "{file}: a hook at the top takes no anchors");
            ensure!(*at == Place::Top || !anchors.is_empty(), "{file}: a hook has no anchors");
        }
        for operation in file.operation {
            self.hooks.push(operation.try_into()?);
        }
        self.hooks.extend(file.hook);
        if let Some(rules) = file.forks {
            self.rules = rules;
        }
        Ok(())
    }

    /// The names of the operations, in the order that numbers them in both C++ and Rust.
    pub fn operations(&self) -> BTreeSet<&str> {
        self.hooks.iter().filter_map(Hook::operation).collect()
    }

    /// Only the hooks that apply to `version` of SEAL.
    pub fn for_version(mut self, version: Version) -> Self {
        self.hooks.retain(|hook| {
            hook.since.is_none_or(|since| version >= since) && hook.before.is_none_or(|before| version < before)
        });
        self
    }

    pub fn files(&self) -> BTreeSet<&str> {
        self.hooks.iter().map(|hook| hook.file.as_str()).collect()
    }

    /// The changed definitions for whose sake a hook is left out.
    pub fn obstacles(&self, fork: &Fork) -> BTreeSet<&str> {
        self.hooks.iter().filter_map(|hook| hook.obstacle(fork)).collect()
    }

    /// `source` with the hooks of `file` inserted. Anchors see the original only, never another hook's text.
    pub fn apply(&self, file: &str, source: &[u8], fork: &Fork, costs: &mut Costs) -> Result<Vec<u8>> {
        let outline = Outline::new(source);
        let mut insertions = Vec::new();
        for hook in self.hooks.iter().filter(|hook| hook.file == file && hook.obstacle(fork).is_none()) {
            for offset in offsets(hook, &outline)? {
                let mut changed = 0;
                let causes = if hook.needs_official_code() { fork.causes(file, offset) } else { BTreeMap::new() };
                let keeps_pointers = causes.keys().any(|cause| fork.may_keep_pointers(cause));
                for (cause, schemes) in causes {
                    changed |= schemes;
                    if let Some(operation) = hook.operation() {
                        *costs.entry(cause).or_default().entry(operation.into()).or_default() |= schemes;
                    }
                }
                insertions.push((offset, hook.text(changed, keeps_pointers)));
            }
        }
        // The sort is stable, so hooks at one place keep the patch's order.
        insertions.sort_by_key(|&(offset, _)| offset);

        let mut patched = Vec::new();
        let mut copied = 0;
        for (offset, text) in insertions {
            patched.extend(&source[copied..offset]);
            patched.extend(format!("\n{text}\n").bytes());
            copied = offset;
        }
        patched.extend(&source[copied..]);
        Ok(patched)
    }
}

/// Where the text of `hook` goes. A place that several anchors name gets it once.
fn offsets(hook: &Hook, outline: &Outline) -> Result<BTreeSet<usize>> {
    let file = &hook.file;
    let (form, kind) = match hook.at {
        Place::Body | Place::Anchor => (Form::Function, "function"),
        Place::Members => (Form::Class, "class"),
        Place::Top => {
            return Ok([outline.top().with_context(|| format!("{file}: no #pragma once or #include"))?].into());
        }
    };
    let mut offsets = BTreeSet::new();
    for anchor in &hook.anchors {
        let tokens = lexer::tokens(anchor.as_bytes());
        let definitions = outline.declarations.iter().filter(|declaration| declaration.form == form);
        let found: Vec<_> = definitions
            .filter_map(|definition| {
                definition
                    .find(&tokens)
                    .map(|start| if hook.at == Place::Anchor { start } else { definition.insertion })
            })
            .collect();
        let count = found.len();
        ensure!(count > 0 || hook.optional, "{file}: the anchor `{anchor}` matches no {kind} definition");
        ensure!(count <= 1 || hook.every, "{file}: the anchor `{anchor}` matches {count} {kind} definitions");
        offsets.extend(found);
    }
    Ok(offsets)
}
