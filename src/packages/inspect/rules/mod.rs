//! What one file's code can do, by fixed rules. Whether that is new is for [`compare`](super::compare) to say.

mod addresses;
mod capabilities;
mod encoded;
mod loads;
mod secrets;

use std::collections::{BTreeMap, HashSet};

use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use self::capabilities::NATIVE_CODE;
use super::strings::{Folded, fold};
use super::tokens::{Token, TokenKind, of_plain_text};
use crate::base::text::is_among;

/// An encoded text inside an encoded text is decoded too, down to this depth.
const DEEPEST_ENCODING: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Language {
    JavaScript,
    TypeScript,
    Python,
    /// Code that no parser here reads, such as a shell script.
    Text,
    /// A file that code reads, and that does nothing itself.
    Data,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Sighting {
    Address(String),
    /// With the means, such as a module or a function.
    Capability(Capability, String),
    /// What it starts, as far as that is written out.
    Command(String),
    Secret(String),
    /// The name of a secret that it gives to some function, which may be its own way to look one up.
    PassesOn(String),
    /// What sort of thing it is that nobody can read.
    Unreadable(String),
    /// A module that it imports, as a path.
    Loads(String),
    /// A string that may be the name of a file or a folder.
    Names(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Capability {
    Programs,
    Connections,
    Evaluation,
}

impl Sighting {
    pub fn capability(&self) -> Option<Capability> {
        match self {
            Self::Capability(capability, _) => Some(*capability),
            Self::Command(_) => Some(Capability::Programs),
            _ => None,
        }
    }

    /// Loading native code is the same capability, and starts none.
    pub fn starts_a_program(&self) -> bool {
        match self {
            Self::Capability(Capability::Programs, means) => means != NATIVE_CODE,
            Self::Command(_) => true,
            _ => false,
        }
    }
}

/// Each with the offset at which it is first seen.
pub type Sightings = Vec<(Sighting, usize)>;

/// Takes what the rules see in one text.
struct Seen<'a> {
    source: &'a str,
    all: BTreeMap<Sighting, usize>,
}

impl Seen<'_> {
    fn add(&mut self, sighting: Sighting, token: &Token) {
        self.add_at(sighting, token.span.start);
    }

    /// For a part of a string, which can be many lines long.
    fn add_part(&mut self, sighting: Sighting, token: &Token, part: &str) {
        if !self.all.contains_key(&sighting) {
            // Searching a long string again for each of its parts would take quadratic time.
            let from = token.text.as_ptr().addr();
            let offset = part.as_ptr().addr().checked_sub(from).filter(|it| *it < token.text.len());
            let start =
                self.source.floor_char_boundary(token.span.start + offset.unwrap_or(0)).min(token.span.end);
            let near =
                self.source.get(start..self.source.floor_char_boundary(token.span.end.min(start + 4096)));
            self.add_at(sighting, start + near.and_then(|it| it.find(part)).unwrap_or(0));
        }
    }

    fn add_at(&mut self, sighting: Sighting, offset: usize) {
        self.all.entry(sighting).or_insert(offset);
    }
}

/// `tokens` are a parser's. Without them the source is searched as text.
pub fn sightings(language: Language, source: &str, tokens: Option<Vec<Token>>) -> Sightings {
    search(language, source, tokens, 0)
}

fn search(language: Language, source: &str, tokens: Option<Vec<Token>>, depth: usize) -> Sightings {
    let mut seen = Seen { source, all: BTreeMap::new() };
    let is_parsed = tokens.is_some();
    let Folded { code, mut strings } = fold(&tokens.unwrap_or_else(|| of_plain_text(source)));
    if !is_parsed {
        let mut start = 0;
        strings.extend(source.split_inclusive('\n').map(|line| {
            start += line.len();
            Token::new(TokenKind::Text, line.trim_end(), start - line.len()..start)
        }));
    }
    let (mut known, labels) = (HashSet::new(), addresses::labels(&code));
    for string in strings
        .iter()
        .filter(|it| it.text.len() > 2 && !labels.contains(&it.span.start) && known.insert(&it.text))
    {
        addresses::in_string(string, &mut seen);
        encoded::in_string(string, &mut seen);
        for decoded in encoded::decodings(&string.text).filter(|_| depth < DEEPEST_ENCODING) {
            encoded::in_decoded(
                &decoded,
                search(Language::Text, &decoded, None, depth + 1),
                string,
                &mut seen,
            );
        }
        if language != Language::Data {
            secrets::in_string(string, &mut seen);
            capabilities::in_string(string, &mut seen);
            loads::in_string(string, &mut seen);
        }
    }
    addresses::in_code(&code, &mut seen);
    if language != Language::Data {
        let modules = loads::modules(language, &code);
        loads::in_modules(&modules, &mut seen);
        capabilities::in_code(language, &code, &modules, &mut seen);
        secrets::in_code(&code, &mut seen);
        encoded::in_code(language, &code, &mut seen);
    }
    seen.all.into_iter().collect()
}

/// It ignores case. Unicode's classes would make it many times larger and slower.
pub(super) fn pattern(text: &str) -> Regex {
    RegexBuilder::new(text).unicode(false).case_insensitive(true).build().expect("a fixed pattern")
}

/// The parts of `text` that match.
pub(super) fn matches<'a>(pattern: &'a Regex, text: &'a str) -> impl Iterator<Item = &'a str> {
    pattern.find_iter(text.as_bytes()).filter_map(|it| text.get(it.range()))
}

/// One token, with its neighbours in reach.
#[derive(Clone, Copy)]
struct Cursor<'a, 'source> {
    code: &'a [Token<'source>],
    at: usize,
}

impl<'a, 'source> Cursor<'a, 'source> {
    fn over(code: &'a [Token<'source>]) -> impl Iterator<Item = (Self, &'a Token<'source>)> {
        code.iter().enumerate().map(move |(at, token)| (Self { code, at }, token))
    }

    fn token(self, steps: isize) -> Option<&'a Token<'source>> {
        self.code.get(self.at.checked_add_signed(steps)?)
    }

    /// Whether the token so many steps away is one of these names or marks.
    fn has(self, steps: isize, words: &str) -> bool {
        self.token(steps).is_some_and(|it| it.kind != TokenKind::Text && is_among(&it.text, words))
    }

    /// Whether it is the `b` of `a.b`, for an `a` among these.
    fn is_member_of(self, owners: &str) -> bool {
        self.has(-1, ".") && self.has(-2, owners)
    }
}

#[cfg(all(test, feature = "code-review"))]
mod tests;
