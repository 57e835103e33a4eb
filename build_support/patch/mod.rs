//! The insert-only patch format of `seal_patch/hooks.toml`, described in `docs/building.md`.

mod lexer;
mod outline;
#[cfg(test)]
mod tests;
mod version;

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use outline::Outline;
pub use version::Version;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    #[serde(default, rename = "hook")]
    hooks: Vec<Hook>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Hook {
    file: String,
    at: Place,
    text: String,
    #[serde(default)]
    anchors: Vec<String>,
    #[serde(default)]
    every: bool,
    since: Option<Version>,
    before: Option<Version>,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Place {
    Top,
    Body,
    Members,
}

impl Patch {
    /// The hooks of `text` that apply to `version` of SEAL.
    pub fn parse(text: &str, version: Version) -> Result<Self> {
        let mut patch: Self = toml::from_str(text)?;
        for Hook { file, at, anchors, .. } in &patch.hooks {
            ensure!(*at != Place::Top || anchors.is_empty(), "{file}: a hook at the top takes no anchors");
            ensure!(*at == Place::Top || !anchors.is_empty(), "{file}: a hook has no anchors");
        }
        patch.hooks.retain(|hook| {
            hook.since.is_none_or(|since| version >= since) && hook.before.is_none_or(|before| version < before)
        });
        Ok(patch)
    }

    pub fn files(&self) -> BTreeSet<&str> {
        self.hooks.iter().map(|hook| hook.file.as_str()).collect()
    }

    /// `source` with the hooks of `file` inserted. Anchors see the original only, never another hook's text.
    pub fn apply(&self, file: &str, source: &[u8]) -> Result<Vec<u8>> {
        let outline = Outline::new(source);
        let mut insertions = Vec::new();
        for hook in self.hooks.iter().filter(|hook| hook.file == file) {
            insertions.extend(hook.offsets(&outline)?.into_iter().map(|offset| (offset, hook.text.trim_end())));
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

impl Hook {
    /// Where the text goes. A place that several anchors name gets it once.
    fn offsets(&self, outline: &Outline) -> Result<BTreeSet<usize>> {
        let file = &self.file;
        let (definitions, kind) = match self.at {
            Place::Body => (&outline.functions, "function"),
            Place::Members => (&outline.classes, "class"),
            Place::Top => {
                return Ok([outline.top.with_context(|| format!("{file}: no #pragma once or #include"))?].into());
            }
        };
        let mut offsets = BTreeSet::new();
        for anchor in &self.anchors {
            let tokens = lexer::tokens(anchor.as_bytes());
            let found: Vec<_> = definitions.iter().filter(|definition| definition.matches(&tokens)).collect();
            let count = found.len();
            ensure!(count > 0, "{file}: the anchor `{anchor}` matches no {kind} definition");
            ensure!(count == 1 || self.every, "{file}: the anchor `{anchor}` matches {count} {kind} definitions");
            offsets.extend(found.iter().map(|definition| definition.insertion));
        }
        Ok(offsets)
    }
}
