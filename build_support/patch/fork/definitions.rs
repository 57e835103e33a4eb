//! The named things in a tree's source, each with a hash of its tokens.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hasher;
use std::ops::RangeInclusive;

use siphasher::sip::SipHasher13;

use super::super::lexer::{Token, closing, list_items};
use super::super::outline::{Declaration, Form, Outline};
use super::mentions::{Mention, mentions};

const EXTENSIONS: [&str; 9] = ["h", "hh", "hpp", "inc", "inl", "c", "cc", "cpp", "cxx"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// With a body, or a prototype, which may give default arguments.
    Function {
        is_const: bool,
        is_override: bool,
    },
    /// A class's head. Its members are definitions of their own.
    Class {
        has_bases: bool,
    },
    Macro,
    /// A constant, an alias or an enumeration.
    Fixed,
    Variable,
}

pub struct Definition<'a> {
    pub kind: Kind,
    /// The class of which it is a member.
    pub class: Option<&'a [u8]>,
    pub name: Vec<u8>,
    /// How many arguments it takes.
    pub arguments: RangeInclusive<usize>,
    /// Its tokens, those of the directives inside it, and those of the conditional directives around it.
    pub tokens: Vec<Token<'a>>,
    pub mentions: Vec<Mention<'a>>,
    /// The file and the offset at which a hook would go into it.
    pub place: (&'a str, usize),
}

#[derive(Default)]
pub struct Definitions<'a> {
    pub all: Vec<Definition<'a>>,
    /// Each class that has a friend, with that friend.
    pub friendships: BTreeSet<(&'a [u8], &'a [u8])>,
}

impl<'a> Definition<'a> {
    /// Takes the place of a definition that a tree lacks. Any use of the name reaches it.
    pub fn stand_in(full_name: &'a str) -> Self {
        let (class, name) = full_name.split_once("::").map_or((None, full_name), |(class, name)| (Some(class), name));
        Self {
            kind: Kind::Macro,
            class: class.map(str::as_bytes),
            name: name.into(),
            arguments: 0..=usize::MAX,
            tokens: Vec::new(),
            mentions: Vec::new(),
            place: ("", 0),
        }
    }

    pub fn is_constructor(&self) -> bool {
        self.class == Some(&self.name)
    }

    /// Whether it is a variable or an alias whose type can point into an array, or a function with a static local.
    pub fn has_place_for_pointer(&self) -> bool {
        let is_any = |token: &Token, words: &[&str]| words.iter().any(|word| token.is(word));
        let is_alias = self.tokens.first().is_some_and(|first| is_any(first, &["using", "typedef"]));
        if self.kind != Kind::Variable && !is_alias {
            let mut body = self.tokens.iter().skip_while(|token| !token.is("{"));
            return body.any(|token| is_any(token, &["static", "thread_local", "extern"]));
        }
        self.tokens.iter().any(|token| {
            is_any(token, &["*", "auto", "any", "function", "span", "reference_wrapper"])
                || ["Iter", "iterator", "pointer", "ptr_t"].iter().any(|end| token.text.ends_with(end.as_bytes()))
        })
    }

    /// The name with its class, which overloads share.
    pub fn full_name(&self) -> String {
        let parts = [self.class.unwrap_or_default(), self.class.map_or(b"", |_| b"::"), &self.name];
        String::from_utf8_lossy(&parts.concat()).into()
    }

    pub fn hash(&self) -> u64 {
        let mut hasher = SipHasher13::new();
        for token in &self.tokens {
            hasher.write(token.text);
            hasher.write(b" ");
        }
        hasher.finish()
    }
}

impl<'a> Definitions<'a> {
    /// `files` are named by their paths under `native/src/seal`. No hooked function depends on the C API in `c/`.
    pub fn new(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Self {
        let is_source =
            |file: &str| file.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension));
        let mut definitions = Self::default();
        for (file, source) in files.into_iter().filter(|(file, _)| is_source(file) && !file.starts_with("c/")) {
            definitions.add_file(file, &Outline::new(source));
        }
        // A name in front of `::` may also have been a namespace's.
        let is_class = |definition: &&Definition| matches!(definition.kind, Kind::Class { .. });
        let classes: BTreeSet<_> = definitions.all.iter().filter(is_class).map(|class| class.name.clone()).collect();
        for definition in &mut definitions.all {
            definition.class = definition.class.filter(|&class| classes.contains(class));
        }
        // Default arguments and `override` stand in a function's prototype, and hold for its body too.
        let signature = |definition: &Definition| (definition.full_name(), *definition.arguments.end());
        let mut fewest = HashMap::new();
        let is_override =
            |definition: &&Definition| matches!(definition.kind, Kind::Function { is_override: true, .. });
        let overrides: BTreeSet<_> = definitions.all.iter().filter(is_override).map(signature).collect();
        for definition in &definitions.all {
            let fewest = fewest.entry(signature(definition)).or_insert(usize::MAX);
            *fewest = *definition.arguments.start().min(fewest);
        }
        for definition in &mut definitions.all {
            let signature = signature(definition);
            definition.arguments = fewest[&signature]..=signature.1;
            if let Kind::Function { is_override, .. } = &mut definition.kind {
                *is_override = overrides.contains(&signature);
            }
        }
        definitions
    }

    fn add_file(&mut self, file: &'a str, outline: &Outline<'a>) {
        let directives: Vec<_> = outline.directives.iter().map(|line| (line.offset, line.inner_tokens())).collect();
        for (offset, directive) in &directives {
            if let [word, name, ..] = directive.as_slice()
                && (word.is("define") || word.is("undef"))
            {
                let tokens = [directive.clone(), conditions_at(&directives, *offset)].concat();
                self.all.push(Definition {
                    kind: Kind::Macro,
                    class: None,
                    name: name.text.into(),
                    arguments: 0..=usize::MAX,
                    mentions: mentions(&tokens[2..]),
                    tokens,
                    place: (file, *offset),
                });
            }
        }
        for declaration in &outline.declarations {
            match (declaration.tokens.as_slice(), declaration.class) {
                ([word, .., friend], Some(class)) if word.is("friend") && declaration.parameters.is_none() => {
                    self.friendships.insert((class, friend.text));
                }
                _ => self.all.extend(define(file, declaration, &directives)),
            }
        }
    }
}

/// A directive's offset, and its tokens.
type Directive<'a> = (usize, Vec<Token<'a>>);

/// The tokens of the conditional directives that decide whether the code at `offset` is compiled.
fn conditions_at<'a>(directives: &[Directive<'a>], offset: usize) -> Vec<Token<'a>> {
    let mut open: Vec<Vec<Token>> = Vec::new();
    for (_, directive) in directives.iter().take_while(|(start, _)| *start < offset) {
        match directive.first().map_or(&b""[..], |word| word.text) {
            b"if" | b"ifdef" | b"ifndef" => open.push(directive.clone()),
            b"elif" | b"else" => open.last_mut().into_iter().for_each(|branches| branches.extend(directive)),
            b"endif" => drop(open.pop()),
            _ => {}
        }
    }
    open.concat()
}

/// `None` for what defines nothing, such as an empty statement, an assertion or a class's forward declaration.
fn define<'a>(file: &'a str, declaration: &Declaration<'a>, directives: &[Directive<'a>]) -> Option<Definition<'a>> {
    let (code, position) = (&declaration.tokens, declaration.name_position()?);
    let before = |distance: usize| code.get(position.wrapping_sub(distance));
    let follows =
        |distance, words: &[&str]| before(distance).is_some_and(|token| words.iter().any(|word| token.is(word)));
    let is_forward = declaration.form == Form::Statement && follows(1, &["class", "struct"]) && !follows(2, &["enum"]);
    if is_forward || follows(1, &["namespace"]) || code[position].is("static_assert") {
        return None;
    }

    let name_start = position - usize::from(follows(1, &["~"]));
    let name_end = declaration.parameters.filter(|_| code[position].is("operator")).unwrap_or(position + 1);
    let (kind, arguments) = match (declaration.form, declaration.parameters) {
        (Form::Class, _) => (Kind::Class { has_bases: code[declaration.signature_length].is(":") }, 0..=usize::MAX),
        (_, Some(open)) => {
            let is_const = code.get(closing(code, open, "(", ")") + 1).is_some_and(|token| token.is("const"));
            let is_override = code[open..declaration.signature_length].iter().any(|token| token.is("override"));
            (Kind::Function { is_const, is_override }, accepted_arguments(code, open))
        }
        (_, None) => {
            let is_fixed = |token: &Token| ["constexpr", "enum", "typedef", "using"].iter().any(|word| token.is(word));
            (if code[..position].iter().any(is_fixed) { Kind::Fixed } else { Kind::Variable }, 0..=usize::MAX)
        }
    };
    let is_free = declaration.form == Form::Class || code[..position].iter().any(|token| token.is("friend"));

    let (start, end) = (code[0].offset, code[code.len() - 1].offset);
    let mut tokens = Vec::new();
    let mut inside = directives.iter().filter(|(offset, _)| (start..end).contains(offset)).peekable();
    for token in code {
        while let Some((_, directive)) = inside.next_if(|(offset, _)| *offset < token.offset) {
            tokens.extend(directive.iter().copied().chain([Token { text: b";", ..*token }]));
        }
        tokens.push(*token);
    }
    tokens.extend(conditions_at(directives, start));
    // A definition does not use its own name.
    let is_name = |token: &&Token| std::ptr::eq(token.text, code[position].text);
    let uses: Vec<_> = tokens.iter().filter(|token| !is_name(token)).copied().collect();

    Some(Definition {
        kind,
        class: qualifier(&code[..name_start]).or(declaration.class).filter(|_| !is_free),
        name: code[name_start..name_end].iter().flat_map(|token| token.text).copied().collect(),
        arguments,
        mentions: mentions(&uses),
        tokens,
        place: (file, declaration.insertion),
    })
}

/// The `C` of tokens that end in `C::` or `C<T>::`.
fn qualifier<'a>(code: &[Token<'a>]) -> Option<&'a [u8]> {
    let (_, code) = code.split_last().filter(|(last, _)| last.is("::"))?;
    let is_template = code.last()?.is(">");
    let end =
        (0..code.len()).rfind(|&i| is_template && code[i].is("<") && closing(code, i, "<", ">") == code.len() - 1);
    code[..end.unwrap_or(code.len())].last().map(|token| token.text)
}

fn accepted_arguments(code: &[Token], open: usize) -> RangeInclusive<usize> {
    let parameters = list_items(code, open, true);
    let has = |parameter: &[Token], text| parameter.iter().any(|token| token.is(text));
    if parameters.iter().any(|parameter| has(parameter, ".") && !has(parameter, "=")) {
        return 0..=usize::MAX;
    }
    let is_required = |parameter: &&&[Token]| !has(parameter, "=") && !matches!(parameter, [only] if only.is("void"));
    parameters.iter().filter(is_required).count()..=parameters.len()
}
