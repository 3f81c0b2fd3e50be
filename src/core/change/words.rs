//! Which words of a text changed.

use std::time::{Duration, Instant};

use similar::DiffTag;
use similar::algorithms::{Capture, Compact, Replace, myers};
use unicode_security::skeleton;

use crate::base::text::spelled_out;

/// Unchanged words that are kept on each side of a change.
const CONTEXT: usize = 8;
/// A text with changes in more places is shown whole.
const MAX_PARTS: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    Same(String),
    Changed {
        old: String,
        new: String,
    },
    /// Unchanged words that are left out.
    Gap,
}

impl Piece {
    fn before(&self) -> &str {
        match self {
            Self::Same(text) | Self::Changed { old: text, .. } => text,
            Self::Gap => "",
        }
    }

    /// Whether the eye cannot tell the old words from the new.
    pub fn looks_unchanged(&self) -> bool {
        matches!(self, Self::Changed { old, new } if !(old.is_ascii() && new.is_ascii()) && skeleton(old).eq(skeleton(new)))
    }

    pub fn told_apart(&self) -> Self {
        match self {
            Self::Changed { old, new } if self.looks_unchanged() => {
                Self::Changed { old: spelled_out(old), new: spelled_out(new) }
            }
            other => other.clone(),
        }
    }
}

/// An edit with only the unchanged words that it takes to understand it. Every changed word is in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ShortEdit(pub Vec<Piece>);

impl ShortEdit {
    pub fn of(old: &str, new: &str) -> Self {
        let is_added = new.len() > old.len();
        let (shorter, longer) = if is_added { (old, new) } else { (new, old) };
        let changed = |text: &str| {
            let (old, new) = if is_added { ("", text) } else { (text, "") };
            Piece::Changed { old: old.into(), new: new.into() }
        };
        // Words at either end read the same whatever the rest is, unless they continue one of its words.
        if let Some(end) = longer.strip_prefix(shorter).filter(|end| end.starts_with(char::is_whitespace)) {
            return Self(vec![Piece::Gap, changed(end)]);
        }
        if let Some(start) = longer.strip_suffix(shorter).filter(|start| start.ends_with(char::is_whitespace))
        {
            return Self(vec![changed(start), Piece::Gap]);
        }
        Self::in_context(&pieces(old, new))
    }

    /// Nothing is left out if the words that remain could be from more than one place in the old text.
    pub fn in_context(pieces: &[Piece]) -> Self {
        let shortened = |(index, piece): (usize, &Piece)| match piece {
            Piece::Same(text) => context(text, index > 0, index + 1 < pieces.len()),
            changed => vec![changed.clone()],
        };
        let gist: Vec<_> = pieces.iter().enumerate().flat_map(shortened).collect();
        let old_text = |pieces: &[Piece]| pieces.iter().map(Piece::before).collect::<String>();
        let old = old_text(pieces);
        let parts: Vec<_> = gist.split(|piece| *piece == Piece::Gap).map(old_text).collect();
        // The first part starts where the text does, and the last one ends there.
        let mut inner = parts.iter().take(parts.len() - 1).skip(1);
        let is_placed = parts.len() <= MAX_PARTS && inner.all(|part| old.find(part) == old.rfind(part));
        Self(if is_placed { gist } else { pieces.to_vec() })
    }
}

pub fn pieces(old: &str, new: &str) -> Vec<Piece> {
    // Past the time limit the pieces are coarser, and still complete.
    let deadline = Instant::now() + Duration::from_millis(200);
    let (old_words, new_words) = (split(old), split(new));
    let mut pieces: Vec<Piece> = Vec::new();
    // The shorter `capture_diff_slices_deadline` would compile all six algorithms into the binary.
    let mut found = Compact::new(Replace::new(Capture::new()), &old_words, &new_words);
    let (all_old, all_new) = (0..old_words.len(), 0..new_words.len());
    let Ok(()) = myers::diff_deadline(&mut found, &old_words, all_old, &new_words, all_new, Some(deadline));
    for operation in found.into_inner().into_inner().into_ops() {
        let (tag, old_range, new_range) = operation.as_tag_tuple();
        let (mut old, mut new) = (old_words[old_range].concat(), new_words[new_range].concat());
        if tag == DiffTag::Equal {
            pieces.push(Piece::Same(old));
            continue;
        }
        // A space or one short word between two changes is chance, and chops a sentence to bits.
        if let [.., Piece::Changed { .. }, Piece::Same(between)] = pieces.as_slice()
            && between.trim().len() <= 4
        {
            (old, new) = (format!("{between}{old}"), format!("{between}{new}"));
            pieces.pop();
        }
        match pieces.last_mut() {
            Some(Piece::Changed { old: before, new: after }) => {
                before.push_str(&old);
                after.push_str(&new);
            }
            _ => pieces.push(Piece::Changed { old, new }),
        }
    }
    pieces
}

/// Words, escapes, and each other character by itself. Scripts that use no spaces go by the character too.
fn split(mut text: &str) -> Vec<&str> {
    let in_word = |c: char| c == '_' || (c.is_alphanumeric() && c < '\u{2e80}');
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let least = text.chars().take(1 + usize::from(first == '\\')).map(char::len_utf8).sum();
        let length = text.find(|c| !in_word(c)).unwrap_or(text.len()).max(least);
        let (word, rest) = text.split_at(length);
        words.push(word);
        text = rest;
    }
    words
}

/// Shortens unchanged text to the words next to the changes before and after it.
fn context(same: &str, change_before: bool, change_after: bool) -> Vec<Piece> {
    let words: Vec<_> = same.split_inclusive(char::is_whitespace).collect();
    let (head, tail) = (CONTEXT * usize::from(change_before), CONTEXT * usize::from(change_after));
    if words.len() <= head + tail + CONTEXT / 2 {
        return vec![Piece::Same(same.into())];
    }
    vec![Piece::Same(words[..head].concat()), Piece::Gap, Piece::Same(words[words.len() - tail..].concat())]
}
