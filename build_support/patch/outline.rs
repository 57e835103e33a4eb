//! The definitions in a C++ file. Function bodies are skipped, so a call is never taken for a signature.

use super::lexer::{self, Token};

pub struct Outline<'a> {
    /// The offset after `#pragma once`, or else before the first `#include`.
    pub top: Option<usize>,
    pub functions: Vec<Definition<'a>>,
    pub classes: Vec<Definition<'a>>,
}

pub struct Definition<'a> {
    /// Everything up to and including the opening brace.
    head: Vec<Token<'a>>,
    /// How much of `head` precedes its member initialisers or base classes.
    signature_length: usize,
    /// The offset just inside a function's opening brace or a class's closing one.
    pub insertion: usize,
}

impl Definition<'_> {
    /// Whether `anchor` starts somewhere in the signature.
    pub fn matches(&self, anchor: &[Token]) -> bool {
        let equal = |window: &[Token]| window.iter().zip(anchor).all(|(a, b)| a.text == b.text);
        !anchor.is_empty() && self.head.windows(anchor.len()).take(self.signature_length).any(equal)
    }
}

/// What a declaration has shown so far, outside any brackets.
#[derive(Default)]
struct Head {
    start: usize,
    colon: Option<usize>,
    has_parameters: bool,
    names_class: bool,
    names_enum: bool,
    names_namespace: bool,
}

impl<'a> Outline<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        let (directives, code): (Vec<_>, Vec<_>) = lexer::tokens(source).into_iter().partition(Token::is_directive);
        let mut outline = Self { top: top(&directives), functions: Vec::new(), classes: Vec::new() };
        outline.scan(&code);
        outline
    }

    /// Collects the definitions among the declarations of one namespace or class.
    fn scan(&mut self, code: &[Token<'a>]) {
        let mut head = Head::default();
        let mut i = 0;
        while i < code.len() {
            let follows = |words: &[&str]| i > 0 && words.iter().any(|word| code[i - 1].is(word));
            match code[i].text {
                b";" => head = Head { start: i + 1, ..Head::default() },
                b":" if follows(&["public", "protected", "private"]) => head = Head { start: i + 1, ..Head::default() },
                b":" => head.colon = head.colon.or(Some(i)),
                b"<" if follows(&["template"]) => i = closing(code, i, "<", ">"),
                b"(" => {
                    head.has_parameters |= head.colon.is_none() && !follows(&["alignas", "__attribute__"]);
                    i = closing(code, i, "(", ")");
                }
                b"class" | b"struct" | b"union" => head.names_class = true,
                b"enum" => head.names_enum = true,
                b"namespace" | b"\"C\"" => head.names_namespace = true,
                b"{" => {
                    let close = closing(code, i, "{", "}");
                    let initialises_member =
                        head.has_parameters && head.colon.is_some() && (code[i - 1].is_word() || follows(&[">"]));
                    if !initialises_member {
                        self.block(code, &head, i, close);
                        head = Head { start: close + 1, ..Head::default() };
                    }
                    i = close;
                }
                _ => {}
            }
            i += 1;
        }
    }

    fn block(&mut self, code: &[Token<'a>], head: &Head, open: usize, close: usize) {
        // Alternative #if branches can leave a brace unmatched. The anchors in there are then reported as missed.
        let Some(end) = code.get(close) else { return };
        let definition = |insertion| Definition {
            head: code[head.start..=open].to_vec(),
            signature_length: head.colon.unwrap_or(open) - head.start,
            insertion,
        };
        if head.has_parameters {
            self.functions.push(definition(code[open].offset + 1));
        } else if head.names_class && !head.names_enum {
            self.classes.push(definition(end.offset));
            self.scan(&code[open + 1..close]);
        } else if head.names_namespace {
            self.scan(&code[open + 1..close]);
        }
    }
}

/// The index of the bracket that closes the one at `start`, or the length of `code` if none does.
fn closing(code: &[Token], start: usize, open: &str, close: &str) -> usize {
    let mut depth = 0;
    let mut i = start;
    while i < code.len() {
        // Between parentheses, an angle bracket may be a comparison.
        if open == "<" && code[i].is("(") {
            i = closing(code, i, "(", ")");
        } else {
            depth += i32::from(code[i].is(open)) - i32::from(code[i].is(close));
            if depth == 0 {
                return i;
            }
        }
        i += 1;
    }
    code.len()
}

fn top(directives: &[Token]) -> Option<usize> {
    let find = |words: &[&str]| {
        directives.iter().find(|directive| {
            let tokens = lexer::tokens(&directive.text[1..]);
            tokens.len() >= words.len() && tokens.iter().zip(words).all(|(token, word)| token.is(word))
        })
    };
    let after_pragma = find(&["pragma", "once"]).map(|pragma| pragma.offset + pragma.text.len());
    after_pragma.or_else(|| find(&["include"]).map(|include| include.offset))
}
