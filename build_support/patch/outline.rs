//! The declarations in a C++ file. Function bodies are skipped, so a call is never taken for a signature.

use super::lexer::{self, Token, closing};

pub struct Outline<'a> {
    pub directives: Vec<Token<'a>>,
    pub declarations: Vec<Declaration<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Function,
    Class,
    /// Whatever ends in a semicolon: a prototype, a variable, an alias or an enumeration.
    Statement,
}

pub struct Declaration<'a> {
    pub form: Form,
    /// The class that it stands in.
    pub class: Option<&'a [u8]>,
    /// All of it, except that a class ends with its opening brace.
    pub tokens: Vec<Token<'a>>,
    /// How many tokens precede the body, the member initialisers, the base classes or the initial value.
    pub signature_length: usize,
    /// Where in `tokens` the parameter list opens.
    pub parameters: Option<usize>,
    /// The offset just inside a function's opening brace or a class's closing one.
    pub insertion: usize,
}

impl<'a> Declaration<'a> {
    /// The offset of `anchor`, if it starts somewhere in the signature.
    pub fn find(&self, anchor: &[Token]) -> Option<usize> {
        let equal = |window: &&[Token]| window.iter().zip(anchor).all(|(a, b)| a.text == b.text);
        let mut windows = self.tokens.windows(anchor.len().max(1)).take(self.signature_length);
        windows.find(equal).filter(|_| !anchor.is_empty()).map(|window| window[0].offset)
    }

    /// Where in `tokens` the declared name starts. An operator's name runs up to the parameter list.
    pub fn name_position(&self) -> Option<usize> {
        let signature = &self.tokens[..self.parameters.unwrap_or(self.signature_length)];
        let (mut i, mut name) = (0, None);
        while i < signature.len() {
            match signature[i].text {
                b"operator" => return Some(i),
                b"<" => i = closing(signature, i, "<", ">"),
                b"[" => i = closing(signature, i, "[", "]"),
                b"(" => i = closing(signature, i, "(", ")"),
                b"final" => {}
                _ if signature[i].is_word() => name = Some(i),
                _ => {}
            }
            i += 1;
        }
        name
    }
}

/// What a declaration has shown so far, outside any brackets.
#[derive(Default)]
struct Head {
    start: usize,
    /// The first colon, equals sign or brace.
    signature_end: Option<usize>,
    parameters: Option<usize>,
    has_colon: bool,
    has_value: bool,
    names_operator: bool,
    names_class: bool,
    names_enum: bool,
    names_namespace: bool,
}

impl<'a> Outline<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        let (directives, code): (Vec<_>, Vec<_>) = lexer::tokens(source).into_iter().partition(Token::is_directive);
        let mut outline = Self { directives, declarations: Vec::new() };
        outline.scan(&code, None);
        outline
    }

    /// The offset after `#pragma once`, or else before the first `#include`.
    pub fn top(&self) -> Option<usize> {
        let find = |words: &[&str]| {
            self.directives.iter().find(|directive| {
                let tokens = directive.inner_tokens();
                tokens.len() >= words.len() && tokens.iter().zip(words).all(|(token, word)| token.is(word))
            })
        };
        let after_pragma = find(&["pragma", "once"]).map(|pragma| pragma.offset + pragma.text.len());
        after_pragma.or_else(|| find(&["include"]).map(|include| include.offset))
    }

    /// Collects the declarations of one namespace, or of `class`.
    fn scan(&mut self, code: &[Token<'a>], class: Option<&'a [u8]>) {
        let mut head = Head::default();
        let mut i = 0;
        while i < code.len() {
            let follows = |words: &[&str]| i > 0 && words.iter().any(|word| code[i - 1].is(word));
            let is_naming = head.signature_end.is_none() && head.parameters.is_none();
            let mut is_complete = false;
            match code[i].text {
                b";" => {
                    self.add(Form::Statement, class, &head, &code[head.start..i], code[i].offset);
                    is_complete = true;
                }
                b"(" => {
                    let is_other = follows(&["alignas", "__attribute__", "decltype", "operator"]);
                    head.parameters = head.parameters.or((is_naming && !is_other).then_some(i));
                    i = closing(code, i, "(", ")");
                }
                _ if is_naming && head.names_operator => {}
                b":" if follows(&["public", "protected", "private"]) => is_complete = true,
                b":" | b"=" => {
                    head.signature_end.get_or_insert(i);
                    head.has_colon |= code[i].is(":");
                    head.has_value |= code[i].is("=") && head.parameters.is_none() && !head.has_colon;
                }
                b"<" if is_naming => i = closing(code, i, "<", ">"),
                b"operator" => head.names_operator = true,
                b"class" | b"struct" | b"union" => head.names_class = true,
                b"enum" => head.names_enum = true,
                b"namespace" | b"\"C\"" => head.names_namespace = true,
                b"{" => {
                    let close = closing(code, i, "{", "}");
                    let initialises_member =
                        head.parameters.is_some() && head.has_colon && (code[i - 1].is_word() || follows(&[">"]));
                    head.signature_end.get_or_insert(i);
                    is_complete = !initialises_member && !head.has_value && self.block(code, class, &head, i, close);
                    i = close;
                }
                _ => {}
            }
            i += 1;
            if is_complete {
                head = Head { start: i, ..Head::default() };
            }
        }
    }

    /// Returns whether the braces end their declaration, as those of an enumeration or an initial value do not.
    fn block(&mut self, code: &[Token<'a>], class: Option<&'a [u8]>, head: &Head, open: usize, close: usize) -> bool {
        // Alternative #if branches can leave a brace unmatched. What it encloses then counts as missing.
        let Some(end) = code.get(close) else { return true };
        if head.parameters.is_some() {
            self.add(Form::Function, class, head, &code[head.start..=close], code[open].offset + 1);
        } else if head.names_class && !head.names_enum {
            let declaration = self.add(Form::Class, class, head, &code[head.start..=open], end.offset);
            let name = declaration.name_position().map(|position| declaration.tokens[position].text);
            self.scan(&code[open + 1..close], name);
        } else if head.names_namespace {
            self.scan(&code[open + 1..close], None);
        } else {
            return false;
        }
        true
    }

    fn add(
        &mut self,
        form: Form,
        class: Option<&'a [u8]>,
        head: &Head,
        tokens: &[Token<'a>],
        insertion: usize,
    ) -> &Declaration<'a> {
        self.declarations.push(Declaration {
            form,
            class,
            tokens: tokens.to_vec(),
            signature_length: head.signature_end.map_or(tokens.len(), |end| end - head.start),
            parameters: head.parameters.map(|open| open - head.start),
            insertion,
        });
        &self.declarations[self.declarations.len() - 1]
    }
}
