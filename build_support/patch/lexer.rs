//! Enough of C++'s lexical rules to tell code from comments, literals and directives.

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a [u8],
    /// In bytes from the start of the source.
    pub offset: usize,
}

impl<'a> Token<'a> {
    pub fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub fn is_word(&self) -> bool {
        is_word_byte(self.text[0])
    }

    /// A preprocessor directive is one token, continuation lines included.
    pub fn is_directive(&self) -> bool {
        self.text[0] == b'#'
    }

    /// The tokens of a directive after its `#`, without the backslashes that continue its lines.
    pub fn inner_tokens(&self) -> Vec<Token<'a>> {
        let mut inner = Vec::new();
        for token in tokens(&self.text[1..]).into_iter().filter(|token| !token.is("\\")) {
            // Inside a macro, `#` is an operator, which the lexer takes for the start of another directive.
            if token.is_directive() {
                inner.push(Token { text: b"#", ..token });
                inner.extend(token.inner_tokens());
            } else {
                inner.push(token);
            }
        }
        inner
    }
}

/// The tokens of `source`, without white space and comments.
pub fn tokens(source: &[u8]) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut offset = 0;
    while offset < source.len() {
        let text = &source[offset..][..lexeme_length(&source[offset..])];
        if !(text[0].is_ascii_whitespace() || text.starts_with(b"//") || text.starts_with(b"/*")) {
            tokens.push(Token { text, offset });
        }
        offset += text.len();
    }
    tokens
}

/// The index of the bracket that closes the one at `start`, or the length of `code` if none does.
pub fn closing(code: &[Token], start: usize, open: &str, close: &str) -> usize {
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

/// The items of the list whose parenthesis opens at `start`. Only among parameters is `<` sure to open a bracket.
pub fn list_items<'t, 'a>(code: &'t [Token<'a>], start: usize, has_angle_brackets: bool) -> Vec<&'t [Token<'a>]> {
    let list = &code[start + 1..closing(code, start, "(", ")")];
    let (mut items, mut first, mut i) = (Vec::new(), 0, 0);
    while i < list.len() {
        match list[i].text {
            b"(" => i = closing(list, i, "(", ")"),
            b"[" => i = closing(list, i, "[", "]"),
            b"{" => i = closing(list, i, "{", "}"),
            b"<" if has_angle_brackets => i = closing(list, i, "<", ">"),
            b"," => {
                items.push(&list[first..i]);
                first = i + 1;
            }
            _ => {}
        }
        i += 1;
    }
    items.extend((first < list.len()).then(|| &list[first..]));
    items
}

fn lexeme_length(rest: &[u8]) -> usize {
    let run = |accept: fn(u8) -> bool| rest.iter().take_while(|&&byte| accept(byte)).count();
    match rest {
        [b'/', b'/', ..] => line_length(rest),
        [b'/', b'*', tail @ ..] => 2 + length_through(tail, b"*/"),
        [b'#', ..] => directive_length(rest),
        [b'R', b'"', tail @ ..] => {
            let delimiter = tail.split(|&byte| byte == b'(').next().unwrap_or_default();
            length_through(rest, &[b")", delimiter, b"\""].concat())
        }
        [quote @ (b'"' | b'\''), ..] => quoted_length(rest, *quote),
        [b':', b':', ..] | [b'-', b'>', ..] => 2,
        // In a number, an apostrophe separates digits.
        [b'0'..=b'9', ..] => run(|byte| is_word_byte(byte) || byte == b'\''),
        _ => run(is_word_byte).max(1),
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn length_through(rest: &[u8], end: &[u8]) -> usize {
    rest.windows(end.len()).position(|window| window == end).map_or(rest.len(), |start| start + end.len())
}

fn line_length(rest: &[u8]) -> usize {
    let ends_line = |&i: &usize| rest[i] == b'\n' && !rest[..i].ends_with(b"\\") && !rest[..i].ends_with(b"\\\r");
    (0..rest.len()).find(ends_line).unwrap_or(rest.len())
}

/// A block comment may start on a directive's line and end on a later one, so the directive stops before it.
fn directive_length(rest: &[u8]) -> usize {
    let line = &rest[..line_length(rest)];
    let last = |mark: &[u8]| line.windows(2).rposition(|window| window == mark);
    last(b"/*").filter(|&open| Some(open) > last(b"*/")).unwrap_or(line.len())
}

fn quoted_length(rest: &[u8], quote: u8) -> usize {
    let mut i = 1;
    while i < rest.len() && rest[i] != quote && rest[i] != b'\n' {
        i += if rest[i] == b'\\' { 2 } else { 1 };
    }
    rest.len().min(i + 1)
}
