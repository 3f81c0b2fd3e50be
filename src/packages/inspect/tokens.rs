//! Source code as a row of names, strings, numbers and marks, without its comments. The rules read nothing else.

use std::borrow::Cow;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Name,
    /// A string, without its quotes and escapes.
    Text,
    Number,
    Mark,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: Cow<'a, str>,
    /// In the source.
    pub span: Range<usize>,
}

impl<'a> Token<'a> {
    pub fn new(kind: TokenKind, text: impl Into<Cow<'a, str>>, span: Range<usize>) -> Self {
        Self { kind, text: text.into(), span }
    }

    /// Whether it is this name or mark, and not a string that says so.
    pub fn is(&self, word: &str) -> bool {
        self.kind != TokenKind::Text && self.text == word
    }

    pub fn name(&self) -> Option<&str> {
        (self.kind == TokenKind::Name).then_some(&self.text)
    }

    pub fn string(&self) -> Option<&str> {
        (self.kind == TokenKind::Text).then_some(&self.text)
    }
}

/// For a text that no parser takes. A comment cannot be told from code here, so nothing is left out.
pub fn of_plain_text(source: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut start) = (Vec::new(), 0);
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    // After one quote that its line does not close, the rest of that line is not searched again.
    let mut unclosed = [0; 3];
    while let Some(first) = source[start..].chars().next() {
        let rest = &source[start..];
        let quote = "\"'`".find(first).filter(|which| unclosed[*which] <= start);
        let closed = quote.and_then(|which| {
            let end = rest[1..].find([first, '\n']).map_or(rest.len(), |at| at + 1);
            unclosed[which] = start + end;
            rest[end..].starts_with(first).then_some(end)
        });
        let (kind, text, length) = match closed {
            Some(end) => (TokenKind::Text, unescape(&rest[1..end]), end + 1),
            None if is_in_word(first) => {
                let word = rest.split(|c| !is_in_word(c)).next().unwrap_or(rest);
                let kind = if first.is_ascii_digit() { TokenKind::Number } else { TokenKind::Name };
                (kind, word.into(), word.len())
            }
            None if first == '\n' => (TokenKind::Mark, ";".into(), 1),
            None => (TokenKind::Mark, rest[..first.len_utf8()].into(), first.len_utf8()),
        };
        if first == '\n' || !first.is_whitespace() {
            tokens.push(Token::new(kind, text, start..start + length));
        }
        start += length;
    }
    tokens
}

/// Undoes the escapes that JavaScript and Python share. The parsers' tokens have only the spelling.
pub fn unescape(spelled: &str) -> Cow<'_, str> {
    if !spelled.contains('\\') {
        return spelled.into();
    }
    let (mut text, mut rest) = (String::new(), spelled);
    while let Some((before, escape)) = rest.split_once('\\') {
        let (meant, length) = escaped_character(escape);
        text.push_str(before);
        text.extend(meant);
        rest = &escape[length..];
    }
    (text + rest).into()
}

/// What the text after a backslash stands for, and how many of its bytes say so.
fn escaped_character(escape: &str) -> (Option<char>, usize) {
    let Some(first) = escape.chars().next() else { return (Some('\\'), 0) };
    let number = |digits: Range<usize>, radix, length| {
        let code = u32::from_str_radix(escape.get(digits)?, radix).ok()?;
        Some((Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)), length))
    };
    let meant = match first {
        'x' => number(1..3, 16, 3),
        'u' if escape.starts_with("u{") => {
            let end = 2 + escape[2..].bytes().take_while(u8::is_ascii_hexdigit).count();
            escape[end..].starts_with('}').then(|| number(2..end, 16, end + 1)).flatten()
        }
        'u' => number(1..5, 16, 5),
        'U' => number(1..9, 16, 9),
        '0'..='7' => {
            let end = escape.bytes().take(3).take_while(|it| matches!(it, b'0'..=b'7')).count();
            number(0..end, 8, end)
        }
        'n' | 'r' => Some((Some('\n'), 1)),
        't' => Some((Some('\t'), 1)),
        '\r' if escape.starts_with("\r\n") => Some((None, 2)),
        '\n' | '\r' => Some((None, 1)),
        _ => None,
    };
    meant.unwrap_or((Some(first), first.len_utf8()))
}
