//! The entries of `seal_patch/*.toml`, and the C++ that each stands for.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::Version;
use super::fork::Schemes;
use super::lexer;

/// What a function that depends on changed code gets in place of its hook: it then runs as SEAL's code, and unaided.
const CHANGED_SCOPE: &str = "const sealjet::detail::ChangedScope sealjet_scope;";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    pub file: String,
    pub at: Place,
    text: String,
    #[serde(default)]
    pub anchors: Vec<String>,
    #[serde(default)]
    pub every: bool,
    /// The text is right whatever the function does.
    #[serde(default)]
    always: bool,
    pub since: Option<Version>,
    pub before: Option<Version>,
    /// The name under which the statistics count the function, if the hook is an [`Operation`].
    #[serde(skip)]
    pub operation: Option<String>,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Top,
    Anchor,
    Body,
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
    /// The parameter that the function writes.
    result: String,
    /// The method of `Call` that does the work, with its arguments.
    call: String,
    /// A condition without which the call is SEAL's, and is not counted.
    when: Option<String>,
    since: Option<Version>,
    before: Option<Version>,
}

impl Hook {
    /// Whether the hook is right only as long as the function's code, and all that it depends on, is official.
    pub fn needs_official_code(&self) -> bool {
        self.at == Place::Body && !self.always
    }

    /// The text for a function that depends on changed code in the schemes `changed`.
    pub fn text(&self, changed: Schemes) -> String {
        match &self.operation {
            Some(name) => format!(
                "sealjet::detail::Call sealjet_call(context_, sealjet::detail::Operation::{name}, {changed});\n{}",
                self.text
            ),
            None if changed != 0 => CHANGED_SCOPE.into(),
            None => self.text.trim_end().into(),
        }
    }
}

impl TryFrom<Operation> for Hook {
    type Error = anyhow::Error;

    /// `Call::run` gets sealjet's way to the result, and for `SEALJET_VERIFY` the function itself, called on a copy.
    fn try_from(operation: Operation) -> Result<Self> {
        let Operation { name, file, anchor, result, call, when, since, before } = operation;
        let tokens = lexer::tokens(anchor.as_bytes());
        let open = tokens.iter().position(|token| token.is("(")).filter(|&open| open > 0);
        let open = open.with_context(|| format!("{file}: the anchor `{anchor}` has no name and parameter list"))?;
        let word = |token: &lexer::Token| String::from_utf8_lossy(token.text).into_owned();
        let parameters =
            lexer::list_items(&tokens, open, true).into_iter().filter_map(|tokens| tokens.last().map(word));
        let mut arguments: Vec<_> = parameters.collect();
        ensure!(arguments.contains(&result), "{file}: `{anchor}` has no parameter `{result}`");
        arguments.iter_mut().filter(|name| **name == result).for_each(|name| *name = "sealjet_copy".into());

        let (function, arguments) = (word(&tokens[open - 1]), arguments.join(", "));
        let condition = when.map(|when| format!("{when} && ")).unwrap_or_default();
        let text = format!(
            "if ({condition}sealjet_call.run({result}, [&] {{ return sealjet_call.{call}; }},\n    \
             [&](auto &sealjet_copy) {{ this->{function}({arguments}); }})) return;"
        );
        let (at, anchors, operation) = (Place::Body, vec![anchor], Some(name));
        Ok(Self { file, at, text, anchors, every: false, always: false, since, before, operation })
    }
}
