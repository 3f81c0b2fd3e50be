//! Works out the strings that code puts together from pieces, so that `"ev" + "al"` is read as `"eval"`.

use std::borrow::Cow;
use std::collections::HashMap;

use super::tokens::{Token, TokenKind};

/// A name's value is copied wherever it is added to a string, so only short ones are.
const LONGEST_CONSTANT: usize = 200;
/// With these, a short file cannot come to gigabytes.
const MOST_WORKED_OUT: usize = 64 << 20;
const MOST_PARTS: usize = 100_000;
/// Fewer numbers than this spell a word too often by chance.
const FEWEST_CODES: usize = 6;

pub struct Folded<'a> {
    /// With each worked-out string as one token, and `a["b"]` as `a.b`.
    pub code: Vec<Token<'a>>,
    /// Every string: as it is written, and as it is worked out.
    pub strings: Vec<Token<'a>>,
}

pub fn fold<'a>(tokens: &[Token<'a>]) -> Folded<'a> {
    let strings = tokens.iter().filter(|it| it.kind == TokenKind::Text).cloned().collect();
    let mut folded = Folded { code: Vec::with_capacity(tokens.len()), strings };
    let (mut constants, mut rest) = (HashMap::<Cow<str>, String>::new(), tokens);
    let mut worked_out = 0;
    while let Some(first) = rest.first() {
        let is_member = folded.code.last().is_some_and(|it| it.is("."));
        let sum = if is_member || worked_out > MOST_WORKED_OUT { None } else { sum(rest, &constants) };
        let (token, length) = match sum {
            Some((text, length)) => {
                worked_out += text.len();
                let token = Token::new(TokenKind::Text, text, first.span.start..rest[length - 1].span.end);
                folded.strings.push(token.clone());
                (token, length)
            }
            None => (first.clone(), 1),
        };
        rest = &rest[length..];
        match (&mut folded.code[..], token.string()) {
            ([.., name, sign], Some(text)) if sign.is("=") && text.len() <= LONGEST_CONSTANT => {
                constants.insert(name.text.clone(), text.into());
            }
            ([.., name], None) if token.is("=") => drop(constants.remove(&name.text)),
            ([.., owner, bracket], Some(_))
                if bracket.is("[") && is_value(owner) && rest.first().is_some_and(|it| it.is("]")) =>
            {
                bracket.text = ".".into();
                folded.code.push(Token { kind: TokenKind::Name, ..token });
                rest = &rest[1..];
                continue;
            }
            _ => {}
        }
        folded.code.push(token);
    }
    folded
}

/// Whether a bracket after it picks a member, and does not start a list.
fn is_value(token: &Token) -> bool {
    token.is(")") || token.is("]") || token.name().is_some_and(|it| !["in", "of", "return"].contains(&it))
}

/// The string that these tokens start with, and how many tokens that takes. `None` also if that is just one.
fn sum(tokens: &[Token], constants: &HashMap<Cow<str>, String>) -> Option<(String, usize)> {
    let may_go_on = |next: &Token| next.kind == TokenKind::Text || next.is("+") || opens_a_part(next);
    if !tokens[0].is("[") && !tokens[0].is("(") && !tokens.get(1).is_some_and(may_go_on) {
        return None;
    }
    let (mut text, mut length) = term(tokens, constants)?;
    while length < MOST_PARTS {
        // Python joins strings that stand side by side.
        let sign = match tokens.get(length) {
            Some(next) if next.is("+") => 1,
            Some(next) if next.kind == TokenKind::Text => 0,
            _ => break,
        };
        let Some((more, used)) = term(&tokens[length + sign..], constants) else { break };
        text += &more;
        length += sign + used;
    }
    (length > 1).then_some((text, length))
}

fn term(tokens: &[Token], constants: &HashMap<Cow<str>, String>) -> Option<(String, usize)> {
    let first = tokens.first()?;
    let (text, length) = match first.kind {
        TokenKind::Text => python_join(tokens, constants).unwrap_or_else(|| (first.text.to_string(), 1)),
        TokenKind::Name if first.is("chr") => codes(&tokens[1..], 1).map(|(text, used)| (text, 1 + used))?,
        TokenKind::Name => (constants.get(&first.text)?.clone(), 1),
        TokenKind::Mark => return codes(tokens, FEWEST_CODES).or_else(|| joined_list(tokens, constants)),
        TokenKind::Number => return None,
    };
    let backwards = [". split ( _ ) . reverse ( ) . join ( _ )", "[ : : - 1 ]"];
    match backwards.iter().find_map(|it| after(&tokens[length..], it)) {
        Some(used) => Some((text.chars().rev().collect(), length + used)),
        // A name that a member, an index or arguments follow does not stand for its own value.
        None if length == 1 && first.name().is_some() && tokens.get(1).is_some_and(opens_a_part) => None,
        None => Some((text, length)),
    }
}

fn opens_a_part(token: &Token) -> bool {
    [".", "[", "("].iter().any(|it| token.is(it))
}

/// How many tokens spell this pattern, in which `_` is any string.
fn after(tokens: &[Token], pattern: &str) -> Option<usize> {
    pattern.split(' ').try_fold(0, |at, word| {
        tokens
            .get(at)
            .filter(|it| if word == "_" { it.string().is_some() } else { it.is(word) })
            .map(|_| at + 1)
    })
}

/// The items between two brackets, if `item` can read them all, and how many tokens that takes.
fn items<T>(tokens: &[Token], item: impl Fn(&Token) -> Option<T>) -> Option<(Vec<T>, usize)> {
    tokens.first().filter(|it| it.is("[") || it.is("("))?;
    let is_end = |token: &Token| token.is("]") || token.is(")");
    let (mut found, mut at) = (Vec::new(), 1);
    while !is_end(tokens.get(at)?) {
        found.push(item(&tokens[at]).filter(|_| found.len() < MOST_PARTS)?);
        let next = tokens.get(at + 1).filter(|it| it.is(",") || is_end(it))?;
        at += if is_end(next) { 1 } else { 2 };
    }
    Some((found, at + 1))
}

fn list(tokens: &[Token], constants: &HashMap<Cow<str>, String>) -> Option<(Vec<String>, usize)> {
    items(tokens, |it| match it.kind {
        TokenKind::Text | TokenKind::Number => Some(it.text.to_string()),
        _ => constants.get(it.name()?).cloned(),
    })
}

/// JavaScript's `["a", "b"].join(".")`.
fn joined_list(tokens: &[Token], constants: &HashMap<Cow<str>, String>) -> Option<(String, usize)> {
    let (mut parts, mut length) = list(tokens, constants).filter(|_| tokens[0].is("["))?;
    if let Some(used) = after(&tokens[length..], ". reverse ( )") {
        parts.reverse();
        length += used;
    }
    let used = after(&tokens[length..], ". join ( _ )")?;
    let between = tokens[length + 3].string().filter(|it| it.len() <= LONGEST_CONSTANT)?;
    Some((parts.join(between), length + used))
}

/// Python's `".".join(["a", "b"])`.
fn python_join(tokens: &[Token], constants: &HashMap<Cow<str>, String>) -> Option<(String, usize)> {
    let start = after(tokens, "_ . join (").filter(|_| tokens[0].text.len() <= LONGEST_CONSTANT)?;
    let (parts, used) = list(&tokens[start..], constants)?;
    Some((parts.join(&tokens[0].text), start + used + after(&tokens[start + used..], ")")?))
}

/// A list of numbers that are all the codes of visible characters.
fn codes(tokens: &[Token], fewest: usize) -> Option<(String, usize)> {
    let character = |token: &Token| {
        let digits = (token.kind == TokenKind::Number).then_some(&token.text)?;
        let code =
            digits.strip_prefix("0x").map_or(digits.parse(), |hex| u8::from_str_radix(hex, 16)).ok()?;
        (code.is_ascii_graphic() || code.is_ascii_whitespace()).then_some(char::from(code))
    };
    let (characters, length) = items(tokens, character).filter(|(found, _)| found.len() >= fewest)?;
    Some((String::from_iter(characters), length))
}
