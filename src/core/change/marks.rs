//! The marks inside a line of a diff: `[-removed-]`, `{+added+}` and `…` for unchanged words that are left out.
//!
//! A server that could write them could pass added words off as removed ones. So where its text has a mark, or
//! something that looks like one, a backslash is put in. Its own backslashes have been doubled by then.

use unicode_general_category::{GeneralCategory as Category, get_general_category};
use unicode_width::UnicodeWidthChar;

use super::value::Highlights;
use super::words::{Piece, ShortEdit};
use crate::base::text::{Span, Style};

pub fn both_sides(ShortEdit(pieces): &ShortEdit, ink: &Highlights) -> Vec<Span> {
    let mut spans = Vec::new();
    for (at, piece) in pieces.iter().enumerate() {
        match piece.told_apart() {
            Piece::Same(text) => spans.push(Style::Plain.of(defused(&text, None))),
            Piece::Gap => {
                let is_before_words =
                    matches!(pieces.get(at + 1), Some(Piece::Same(text)) if !text.is_empty());
                spans.push(Style::Plain.of(if is_before_words { "… " } else { "…" }));
            }
            Piece::Changed { old, new } => {
                spans.extend(
                    (!old.is_empty())
                        .then(|| Style::Removed.of(format!("[-{}-]", defused(&old, Some(Shape::Minus))))),
                );
                if !new.is_empty() {
                    spans.extend(
                        ink.spans(Style::Added, &format!("{{+{}+}}", defused(&new, Some(Shape::Plus)))),
                    );
                }
            }
        }
    }
    spans
}

/// What a character can be taken for.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Minus,
    Plus,
    /// Whether it makes a mark with a plus or else a minus. `None` is for one that could go with either.
    Opening(Option<bool>),
    Closing(Option<bool>),
    Dots,
    Other,
}

impl Shape {
    fn of(c: char) -> Self {
        match (c, get_general_category(c)) {
            ('(' | ')', _) => Self::Other,
            ('[' | '{', _) => Self::Opening(Some(c == '{')),
            (']' | '}', _) => Self::Closing(Some(c == '}')),
            ('…' | '⋯' | '᠁', _) => Self::Dots,
            ('−' | '˗' | '⁃' | '➖' | '─', _) | (_, Category::DashPunctuation) => Self::Minus,
            ('+' | '＋' | '﹢' | '˖' | '➕' | '᛭', _) => Self::Plus,
            (_, Category::OpenPunctuation) => Self::Opening(None),
            (_, Category::ClosePunctuation) => Self::Closing(None),
            _ => Self::Other,
        }
    }

    fn makes_a_mark_with(self, next: Self) -> bool {
        match (self, next) {
            (Self::Opening(wants_plus), sign @ (Self::Minus | Self::Plus))
            | (sign @ (Self::Minus | Self::Plus), Self::Closing(wants_plus)) => {
                wants_plus.is_none_or(|it| it == (sign == Self::Plus))
            }
            _ => false,
        }
    }
}

/// `sign` is that of the marks which the text will stand between.
fn defused(text: &str, sign: Option<Shape>) -> String {
    let (mut defused, mut before) = (String::new(), sign.unwrap_or(Shape::Other));
    for (at, c) in text.char_indices() {
        let shape = Shape::of(c);
        let joins_our_mark =
            at + c.len_utf8() == text.len() && sign.is_some_and(|sign| shape.makes_a_mark_with(sign));
        // An accent would be drawn on the mark before it.
        let is_accent = !c.is_ascii() && c.width() == Some(0);
        if joins_our_mark || (is_accent && (at == 0 || before != Shape::Other)) {
            defused.extend(c.escape_unicode());
        } else {
            defused.extend((shape == Shape::Dots || before.makes_a_mark_with(shape)).then_some('\\'));
            defused.push(c);
        }
        before = shape;
    }
    defused
}
