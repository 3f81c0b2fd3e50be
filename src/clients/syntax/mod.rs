//! One tree for JSON with comments, TOML and YAML, in which every node knows its bytes.

mod json;
mod toml;
mod yaml;

use std::ops::Range;
use std::path::Path;

use crate::base::text::decode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Toml,
    Yaml,
    /// YAML between two lines of `---` at the start of a Markdown file.
    FrontMatter,
}

#[derive(Debug)]
pub struct Node {
    pub span: Range<usize>,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Map {
        members: Vec<Member>,
        bracketed: bool,
    },
    List {
        items: Vec<Node>,
        bracketed: bool,
    },
    /// A string, or a number or a boolean as it is written.
    Text(String),
    Null,
    /// What cannot be moved or edited by itself, such as a YAML anchor or alias. An anchor has its value.
    Opaque(Option<Box<Node>>),
}

#[derive(Debug)]
pub struct Member {
    pub key: String,
    pub key_start: usize,
    pub value: Node,
}

/// The cause is in the parser's words or ours, and quotes nothing from the file.
#[derive(Debug)]
pub struct Flaw {
    pub at: usize,
    pub cause: String,
}

impl Format {
    pub fn of(path: &Path) -> Self {
        match path.extension().map(|ending| ending.to_string_lossy().to_lowercase()).as_deref() {
            Some("toml") => Self::Toml,
            Some("yaml" | "yml") => Self::Yaml,
            Some("md") => Self::FrontMatter,
            _ => Self::Json,
        }
    }

    /// The syntax that edits are written in.
    pub fn syntax(self) -> Self {
        if self == Self::FrontMatter { Self::Yaml } else { self }
    }

    /// `text` has no BOM. A file with nothing but comments is null.
    pub fn parse(self, text: &str) -> Result<Node, Flaw> {
        match self {
            Self::Json => json::parse(text),
            Self::Toml => toml::parse(text),
            Self::Yaml => yaml::parse(text),
            Self::FrontMatter => yaml::parse_front_matter(text),
        }
    }
}

/// For a client's file that is only consulted. `None` if it is missing or broken.
pub fn tree_of(path: &Path) -> Option<Node> {
    Format::of(path).parse(&decode(&std::fs::read(path).ok()?).ok()?).ok()
}

/// A string literal that all three formats read alike.
pub fn quote(text: &str) -> String {
    let escaped = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}

pub fn list(words: &[String]) -> String {
    format!("[{}]", words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(", "))
}

impl Node {
    pub const NULL: Self = Self { span: 0..0, kind: Kind::Null };

    /// The node that these keys lead to. In a list a key is an index, or an item's `name`.
    pub fn at(&self, keys: &[impl AsRef<str>]) -> Option<&Self> {
        keys.iter().map(AsRef::as_ref).try_fold(self, |node, key| match node.items() {
            None => node.get(key),
            Some(items) => (items.iter().find(|it| it.get("name").and_then(Self::text) == Some(key)))
                .or_else(|| items.get(key.parse::<usize>().ok()?)),
        })
    }

    /// The value of an anchor, to read and never to edit.
    pub fn seen_through(&self) -> &Self {
        if let Kind::Opaque(Some(inner)) = &self.kind { inner } else { self }
    }

    pub fn members(&self) -> &[Member] {
        if let Kind::Map { members, .. } = &self.kind { members } else { &[] }
    }

    pub fn member(&self, key: &str) -> Option<&Member> {
        self.members().iter().find(|member| member.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.member(key).map(|member| &member.value)
    }

    pub fn items(&self) -> Option<&[Self]> {
        if let Kind::List { items, .. } = &self.kind { Some(items) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Kind::Text(text) = &self.kind { Some(text) } else { None }
    }

    pub fn is_bracketed(&self) -> bool {
        matches!(self.kind, Kind::Map { bracketed: true, .. } | Kind::List { bracketed: true, .. })
    }

    /// Clients differ on which of two members with one name counts.
    pub fn require_unique_keys(&self) -> Result<(), Flaw> {
        let mut seen = std::collections::HashSet::new();
        match self.members().iter().find(|member| !seen.insert(&member.key)) {
            Some(second) => Err(Flaw { at: second.key_start, cause: "this key appears twice".into() }),
            None => Ok(()),
        }
    }
}
