//! The approved definitions, each in a line or in full.

use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::base::text::{Page, Style, count, shorten, shown_name};
use crate::core::change::{Subject, write_definition};
use crate::core::surface::{Digest, Kind, Skill, Surface};

/// Longer names stand out of their column, so that one cannot take the room of all descriptions.
const NAME_COLUMN: usize = 34;
const LONGEST_SENTENCE: usize = 200;

pub fn write_outline(page: &mut Page, surface: &Surface) {
    let mut lines =
        Vec::from_iter(surface.instructions.iter().map(|text| ("instructions".into(), opening(text))));
    for kind in Kind::LISTED {
        let noun = if kind == Kind::Tool { String::new() } else { format!("{} ", kind.noun()) };
        for item in surface[kind].iter() {
            let about = item.value()["description"].as_str().map(opening).unwrap_or_default();
            lines.push((format!("{noun}{}", shown_name(item.name())), about));
        }
    }
    let column =
        lines.iter().map(|(name, _)| name.width()).filter(|&it| it <= NAME_COLUMN).max().unwrap_or(0);
    for (name, about) in lines {
        let gap = " ".repeat(column.saturating_sub(name.width()) + 2);
        page.shortened_line(&[Style::Strong.of(format!("  {name}")), Style::Plain.of(gap + &about)]);
    }
    let content = Kind::CONTENT.into_iter().filter(|&kind| !surface[kind].is_empty());
    for kind in content {
        page.say(format!("  and {}", count(surface[kind].len(), kind.noun())));
    }
}

/// The first sentence of the first line.
fn opening(text: &str) -> String {
    let line = text.trim_start().lines().next().unwrap_or_default();
    shorten(line.split_inclusive(". ").next().unwrap_or_default().trim_end(), LONGEST_SENTENCE)
}

pub fn write_in_full(page: &mut Page, surface: &Surface) {
    let mut section = |title: String, digest: Digest, subject: Subject, body: Value| {
        page.blank();
        page.verbatim("", "  > ", &[Style::Strong.of(title), Style::Faint.of(format!("  {digest}"))]);
        write_definition(page, subject, &body);
    };
    if let Some(text) = &surface.instructions {
        section("instructions".into(), Digest::of(text), Subject::Instructions, text.as_str().into());
    }
    for kind in Kind::ALL {
        for item in surface[kind].iter() {
            section(
                format!("{} {}", kind.noun(), shown_name(item.name())),
                item.digest(),
                Subject::Definition(kind),
                item.value(),
            );
        }
    }
    for file in surface.skills().flat_map(Skill::files) {
        if let Some(text) = surface.texts.get(file.digest) {
            section(
                format!("file {}", shown_name(&file.uri)),
                file.digest,
                Subject::Instructions,
                text.into(),
            );
        }
    }
}
