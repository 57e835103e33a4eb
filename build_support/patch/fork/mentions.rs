//! The names that a piece of C++ uses, and for which schemes it may run that use.

use std::ops::RangeInclusive;

use super::super::lexer::{Token, closing, list_items};

/// A set of schemes, with a bit for each value of `seal::scheme_type`.
pub type Schemes = u8;

pub const SCHEMES: [(&str, Schemes); 3] = [("bfv", 1 << 1), ("ckks", 1 << 2), ("bgv", 1 << 3)];
pub const ALL_SCHEMES: Schemes = 0b1110;

pub struct Mention<'a> {
    pub name: &'a [u8],
    pub access: Access,
    /// How many arguments it may be called with.
    pub arguments: RangeInclusive<usize>,
    /// If the name is a class's, whether an object of it may be made or assigned to here.
    pub makes_object: bool,
    pub schemes: Schemes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Bare,
    /// After `::`.
    Qualified,
    /// After `.` or `->`.
    Member,
}

/// Every name in `code`, except those of the standard library that say so.
pub fn mentions<'a>(code: &[Token<'a>]) -> Vec<Mention<'a>> {
    let schemes = schemes_of_tokens(code);
    let is = |index: usize, text: &str| code.get(index).is_some_and(|token| token.is(text));
    let is_assigned =
        |name: &Token| code.windows(3).any(|next| next[0].text == name.text && next[1].is("=") && !next[2].is("="));
    let mention = |i: usize| {
        let follows = |distance: usize, text: &str| is(i.wrapping_sub(distance), text);
        let access = match () {
            () if follows(1, "::") => Access::Qualified,
            () if follows(1, ".") || (follows(1, "->") && !follows(2, "this")) => Access::Member,
            () => Access::Bare,
        };
        // Template arguments may hold commas too, so with an angle bracket there may be fewer arguments than items.
        let items = is(i + 1, "(").then(|| list_items(code, i + 1, false));
        let arguments = items.map_or(0..=usize::MAX, |items| {
            if items.concat().iter().any(|token| token.is("<")) { 1..=items.len() } else { items.len()..=items.len() }
        });
        let makes_object = if is(i + 1, "&") {
            !follows(1, "const") && code.get(i + 2).is_some_and(is_assigned)
        } else {
            // Pointers and qualifiers make no object.
            !(is(i + 1, "*") || is(i + 1, "::") || follows(2, "shared_ptr") || follows(3, "shared_ptr"))
        };
        let is_standard = follows(1, "::") && follows(2, "std");
        (!is_standard).then_some(Mention { name: code[i].text, access, arguments, makes_object, schemes: schemes[i] })
    };
    (0..code.len()).filter(|&i| code[i].is_word()).filter_map(mention).collect()
}

/// Follows `case scheme_type::x:` and `if (... == scheme_type::x) {`. Any other code may run for every scheme.
fn schemes_of_tokens(code: &[Token]) -> Vec<Schemes> {
    let mut schemes = vec![ALL_SCHEMES; code.len()];
    for i in (0..code.len().saturating_sub(1)).filter(|&i| code[i + 1].is("(")) {
        let open = closing(code, i + 1, "(", ")") + 1;
        if !code.get(open).is_some_and(|token| token.is("{")) {
            continue;
        }
        let block = open + 1..closing(code, open, "{", "}");
        if code[i].is("if") {
            let allowed = schemes_of_condition(&code[i + 2..open - 1]);
            schemes[block].iter_mut().for_each(|schemes| *schemes &= allowed);
        } else if code[i].is("switch") {
            restrict_cases(&code[block.clone()], &mut schemes[block]);
        }
    }
    schemes
}

/// The scheme of `scheme_type::x` at the end of `code`.
fn named_scheme(code: &[Token]) -> Option<Schemes> {
    let [.., kind, _, name] = code else { return None };
    SCHEMES.iter().find(|(scheme, _)| kind.is("scheme_type") && name.is(scheme)).map(|&(_, bit)| bit)
}

fn schemes_of_condition(condition: &[Token]) -> Schemes {
    let alternatives = condition.split(|token| token.is("|")).filter(|alternative| !alternative.is_empty());
    let schemes = alternatives.map(|alternative| match alternative {
        _ if alternative.iter().any(|token| token.is("!") || token.is("?")) => ALL_SCHEMES,
        [.., first, second, _, _, _] if first.is("=") && second.is("=") => {
            named_scheme(alternative).unwrap_or(ALL_SCHEMES)
        }
        _ => ALL_SCHEMES,
    });
    schemes.fold(0, |all, one| all | one)
}

fn restrict_cases(block: &[Token], schemes: &mut [Schemes]) {
    let (mut allowed, mut depth) = (0, 0);
    for (i, token) in block.iter().enumerate() {
        depth += i32::from(token.is("{")) - i32::from(token.is("}"));
        if depth == 0 && (token.is("case") || token.is("default")) {
            let label = block.get(i + 1..i + 4).and_then(named_scheme).unwrap_or(ALL_SCHEMES);
            allowed = if falls_through(&block[..i]) { allowed | label } else { label };
        }
        schemes[i] &= allowed;
    }
}

/// Whether control may run past the end of `code`. Only a last statement that plainly leaves says that it cannot.
fn falls_through(code: &[Token]) -> bool {
    let code = code.split_last().filter(|(last, _)| last.is("}")).map_or(code, |(_, rest)| rest);
    let Some((_, statement)) = code.split_last().filter(|(last, _)| last.is(";")) else { return true };
    let start = statement.iter().rposition(|token| token.is(";") || token.is("}") || token.is(":"));
    let first = statement.get(start.map_or(0, |start| start + 1));
    !first.is_some_and(|first| ["break", "return", "throw"].iter().any(|word| first.is(word)))
}
