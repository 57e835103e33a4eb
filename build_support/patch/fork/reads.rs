//! Tells a use of a data member that can only read it from one that may write it.
//!
//! Before 4.1, SEAL declares few of its functions const, so their signatures do not say. A use counts as a read only in
//! one of the forms below. Any other, such as one that makes a reference or keeps a pointer, may write.

use super::super::lexer::{Token, closing, list_items};
use super::definitions::{Definition, Kind};

/// The words of a type whose copy gives no way back to the original.
const NUMBER_TYPES: [&str; 12] =
    ["std", "::", "const", "bool", "int", "unsigned", "double", "size_t", "int64_t", "uint8_t", "uint32_t", "uint64_t"];

/// A member's name with the qualifiers before it, and the subscripts, members and calls after it.
struct Expression<'t, 'a> {
    before: &'t [Token<'a>],
    after: &'t [Token<'a>],
    /// What a call returns may be a pointer to the member's contents.
    ends_in_call: bool,
}

fn is_any(token: Option<&Token>, words: &[&str]) -> bool {
    token.is_some_and(|token| words.iter().any(|word| token.is(word)))
}

/// Whether every use of `member` in `function` only reads it. `all` are the tree's definitions.
pub fn only_reads(function: &Definition, member: &Definition, all: &[Definition]) -> bool {
    let code = &function.tokens;
    (0..code.len()).filter(|&i| code[i].text == member.name).all(|i| {
        Expression::around(code, i, |method| is_const_method(method, member, all)).is_some_and(|expression| {
            expression.is_discarded()
                || expression.is_index()
                || expression.is_operand(member)
                || expression.is_argument_for_reading(all)
        })
    })
}

/// The method is sought in the classes that the member's type names, or in every class if that type is an alias.
fn is_const_method(name: &[u8], member: &Definition, all: &[Definition]) -> bool {
    let methods = Vec::from_iter(all.iter().filter(|method| method.name == name && method.class.is_some()));
    let is_of_member = |method: &Definition| member.tokens.iter().any(|token| Some(token.text) == method.class);
    let is_class_known = methods.iter().any(|method| is_of_member(method));
    let mut candidates = methods.iter().filter(|method| !is_class_known || is_of_member(method));
    !methods.is_empty() && candidates.all(|method| matches!(method.kind, Kind::Function { is_const: true, .. }))
}

impl<'t, 'a> Expression<'t, 'a> {
    /// `None` if it calls a method that is not const.
    fn around(code: &'t [Token<'a>], name: usize, is_const: impl Fn(&[u8]) -> bool) -> Option<Self> {
        let (mut start, mut end, mut ends_in_call) = (name, name + 1, false);
        while start >= 2 && is_any(code.get(start - 1), &[".", "->"]) && code[start - 2].is_word() {
            start -= 2;
        }
        while is_any(code.get(end), &["[", ".", "->"]) {
            ends_in_call = !code[end].is("[") && is_any(code.get(end + 2), &["("]);
            end = match () {
                () if code[end].is("[") => closing(code, end, "[", "]") + 1,
                () if ends_in_call => is_const(code[end + 1].text).then(|| closing(code, end + 2, "(", ")") + 1)?,
                () => end + 2,
            };
        }
        Some(Self { before: &code[..start], after: code.get(end..)?, ends_in_call })
    }

    fn is_between(&self, before: &[&str], after: &[&str]) -> bool {
        is_any(self.before.last(), before) && is_any(self.after.first(), after)
    }

    fn is_discarded(&self) -> bool {
        self.is_between(&[";", "{", "}"], &[";"])
    }

    fn is_index(&self) -> bool {
        self.is_between(&["["], &["]"])
    }

    /// Of a comparison or of arithmetic on numbers. The lexer gives an operator as one token for each character.
    fn is_operand(&self, member: &Definition) -> bool {
        let is_sign = |token: &&Token| token.text.len() == 1 && b"+-*/%&|^<>=!".contains(&token.text[0]);
        let signs = |tokens: &mut dyn Iterator<Item = &Token>| {
            Vec::from_iter(tokens.take_while(is_sign).map(|sign| sign.text[0]))
        };
        let (mut left, right) = (signs(&mut self.before.iter().rev()), signs(&mut self.after.iter()));
        left.reverse();
        let may_be_pointer = self.ends_in_call || member.tokens.iter().any(|token| is_any(Some(token), &["*", "["]));
        let makes_value = |operator: &[u8]| match operator {
            b"+" | b"-" => !may_be_pointer,
            operator => matches!(operator, b"*" | b"/" | b"%" | b"<" | b">" | b"<=" | b">=" | b"==" | b"!="),
        };
        // With no operand before it, a star follows a pointer to what it points at.
        let is_binary = self.before.iter().nth_back(left.len()).is_some_and(|operand| {
            (operand.is_word() && !operand.is("return")) || operand.is("]") || (operand.is(")") && !may_be_pointer)
        });
        match (&left[..], &right[..]) {
            (b"" | b"=", right) => makes_value(right),
            (left, right) => is_binary && makes_value(left) && (right.is_empty() || makes_value(right)),
        }
    }

    /// A whole argument of a cast to a number, or for a parameter that is a number or is const.
    fn is_argument_for_reading(&self, all: &[Definition]) -> bool {
        let is_open = |&i: &usize| self.before[i].is("(") && closing(self.before, i, "(", ")") == self.before.len();
        let open = (0..self.before.len()).rfind(is_open).filter(|_| self.is_between(&["(", ","], &[",", ")"]));
        let Some(open) = open else { return false };
        let is_number = |kind: &[Token]| kind.iter().all(|token| is_any(Some(token), &NUMBER_TYPES));
        let [head @ .., callee] = &self.before[..open] else { return false };
        if callee.is(">") {
            let cast = head.iter().rposition(|token| token.is("static_cast"));
            return cast.is_some_and(|cast| is_number(&head[cast + 2..]));
        }
        let earlier = list_items(self.before, open, false);
        // The commas of template arguments would be miscounted.
        if earlier.concat().iter().any(|token| token.is("<")) {
            return false;
        }
        let reads = |function: &Definition| {
            let name = function.tokens.windows(2).position(|next| next[0].text == callee.text && next[1].is("("));
            let parameters = name.map(|name| list_items(&function.tokens, name + 1, true)).unwrap_or_default();
            parameters
                .get(earlier.len())
                .and_then(|parameter| parameter.split_last())
                .is_some_and(|(_, kind)| is_any(kind.first(), &["const"]) || (!kind.is_empty() && is_number(kind)))
        };
        let mut callees = all.iter().filter(|function| function.name == callee.text).peekable();
        is_any(Some(callee), &["if", "while"]) || (callees.peek().is_some() && callees.all(reads))
    }
}
