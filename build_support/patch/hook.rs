//! The entries of `seal_patch/*.toml`, and the C++ that each stands for.

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::Version;
use super::fork::{Fork, Schemes};
use super::lexer;

/// What a function that depends on changed code gets in place of its hook: it then runs as SEAL's code, and unaided.
const CHANGED_SCOPE: &str = "const sealjet::detail::ChangedScope sealjet_scope;";
/// The same, where the changed code may store a pointer for later.
const KEEPING_SCOPE: &str = "const sealjet::detail::ChangedScope sealjet_scope(sealjet::detail::Caller::keeping);";
/// As `Call::KEEPS_POINTERS`.
const KEEPS_POINTERS: u8 = 1 << 7;

/// Text to insert into SEAL's source.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    /// A path under `native/src/seal`.
    pub file: String,
    pub at: Place,
    text: String,
    /// Pieces of signatures. A hook that can return names the whole parameter list, to stay out of a fork's overloads.
    #[serde(default)]
    pub anchors: Vec<String>,
    /// An anchor may match several definitions.
    #[serde(default)]
    pub every: bool,
    /// The hook only saves time, so a tree in which an anchor matches nothing goes without it.
    #[serde(default)]
    pub optional: bool,
    /// The text is right whatever the function does. Otherwise a hook in a body is left out where the function depends
    /// on a fork's changes.
    #[serde(default)]
    always: bool,
    /// The hook is left out of a tree that has changed any of these definitions.
    #[serde(default)]
    unless_changed: Vec<String>,
    /// The entry applies to the releases where `since` <= version < `before`.
    pub since: Option<Version>,
    pub before: Option<Version>,
    /// The name and the context of an [`Operation`].
    #[serde(skip)]
    operation: Option<(String, String)>,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    /// After `#pragma once`, or before the first `#include`. It takes no anchors.
    Top,
    /// Just before the anchor.
    Anchor,
    /// At the start of the function.
    Body,
    /// At the end of the class.
    Members,
}

/// A function whose work sealjet may do.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    pub name: String,
    file: String,
    /// The function's name and its whole parameter list.
    anchor: String,
    /// The parameter that the function writes, or `*this`. A function that returns its result has `returns` instead.
    result: Option<String>,
    /// The type that the function returns. `call` then writes `sealjet_result`.
    returns: Option<String>,
    /// The function's `SEALContext`, unless that is the member `context_`.
    context: Option<String>,
    /// The method of `Call` that does the work, with its arguments.
    call: String,
    /// A condition without which the call is SEAL's, and is not counted.
    when: Option<String>,
    #[serde(default)]
    optional: bool,
    since: Option<Version>,
    before: Option<Version>,
}

impl Hook {
    /// The name under which the statistics count the function, if the hook is an [`Operation`].
    pub fn operation(&self) -> Option<&str> {
        self.operation.as_ref().map(|(name, _)| name.as_str())
    }

    /// Whether the hook is right only as long as the function's code, and all that it depends on, is official.
    pub fn needs_official_code(&self) -> bool {
        self.at == Place::Body && !self.always
    }

    /// The changed definition for whose sake the hook is left out, if there is one.
    pub fn obstacle(&self, fork: &Fork) -> Option<&str> {
        self.unless_changed.iter().find(|name| fork.changed.contains(*name)).map(String::as_str)
    }

    /// The text for a function that depends on changed code in the schemes `changed`.
    pub fn text(&self, changed: Schemes, keeps_pointers: bool) -> String {
        let changed = if keeps_pointers { changed | KEEPS_POINTERS } else { changed };
        match &self.operation {
            Some((name, context)) => format!(
                "sealjet::detail::Call sealjet_call({context}, sealjet::detail::Operation::{name}, {changed});\n{}",
                self.text
            ),
            None if keeps_pointers => KEEPING_SCOPE.into(),
            None if changed != 0 => CHANGED_SCOPE.into(),
            None => self.text.trim_end().into(),
        }
    }
}

impl TryFrom<Operation> for Hook {
    type Error = anyhow::Error;

    /// `Call::run` gets sealjet's way to the result, and for `SEALJET_VERIFY` the function itself, called on a copy.
    fn try_from(operation: Operation) -> Result<Self> {
        let Operation { name, file, anchor, result, returns, context, call, when, optional, since, before } = operation;
        let tokens = lexer::tokens(anchor.as_bytes());
        let open = tokens.iter().position(|token| token.is("(")).filter(|&open| open > 0);
        let open = open.with_context(|| format!("{file}: the anchor `{anchor}` has no name and parameter list"))?;
        let word = |token: &lexer::Token| String::from_utf8_lossy(token.text).into_owned();
        let parameters =
            lexer::list_items(&tokens, open, true).into_iter().filter_map(|tokens| tokens.last().map(word));
        let parameters: Vec<_> = parameters.collect();
        let arguments = parameters.iter().map(|name| if Some(name) == result.as_ref() { "sealjet_copy" } else { name });
        let again = format!("{}({})", word(&tokens[open - 1]), Vec::from_iter(arguments).join(", "));

        let (declaration, result, again, returned) = match (result.as_deref(), returns) {
            (None, Some(kind)) => (
                format!("{kind} sealjet_result{{}}; "),
                "sealjet_result",
                format!("sealjet_copy = {again}"),
                " sealjet_result",
            ),
            (Some("*this"), None) => (String::new(), "*this", format!("sealjet_copy.{again}"), ""),
            (Some(result), None) if parameters.iter().any(|name| name == result) => {
                (String::new(), result, format!("this->{again}"), "")
            }
            _ => bail!("{file}: `{anchor}` needs either `returns`, or a parameter as its `result`"),
        };
        let condition = when.map(|when| format!("{when} && ")).unwrap_or_default();
        let text = format!(
            "if ({declaration}{condition}sealjet_call.run({result}, [&] {{ return sealjet_call.{call}; }},\n    \
             [&](auto &sealjet_copy) {{ {again}; }})) return{returned};"
        );
        let (at, anchors, operation) = (Place::Body, vec![anchor], Some((name, context.unwrap_or("context_".into()))));
        let (every, always, unless_changed) = (false, false, Vec::new());
        Ok(Self { file, at, text, anchors, every, optional, always, unless_changed, since, before, operation })
    }
}
