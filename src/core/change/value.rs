//! Shows a JSON value in full: on one line if it is short, and otherwise as an outline.

use serde_json::Value;

use super::Subject;
use super::edit::is_plain;
use crate::base::text::{Page, Span, Style, escaped, quoted};

const ONE_LINE: usize = 100;
/// Mere structure may run on into a second line or a third. Sentences get lines of their own.
const STRUCTURE: usize = 160;
/// Deeper values are written inline, or they would leave the screen.
const MAX_INDENT: usize = 24;

/// JSON with spaces to wrap at. What is hidden in a string is for the page to escape.
pub fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(members) => {
            let member = |(name, value): (&String, &Value)| format!("{}: {}", label(name), inline(value));
            format!("{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}

fn label(name: &str) -> String {
    if is_plain(name) { name.into() } else { quoted(name) }
}

fn is_compact(value: &Value) -> bool {
    fits(value, &mut { ONE_LINE }) || (fits(value, &mut { STRUCTURE }) && !has_sentence(value))
}

fn has_sentence(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(char::is_whitespace),
        Value::Array(items) => items.iter().any(has_sentence),
        Value::Object(members) => members.values().any(has_sentence),
        _ => false,
    }
}

/// Whether a value is small, found without looking at more of it than that.
fn fits(value: &Value, room: &mut usize) -> bool {
    let mut spend = |length: usize| room.checked_sub(length).map(|left| *room = left).is_some();
    match value {
        Value::String(text) => spend(text.len() + 4),
        Value::Array(items) => spend(2) && items.iter().all(|item| fits(item, room)),
        Value::Object(members) => {
            spend(members.keys().map(|name| name.len() + 2).sum::<usize>() + 2)
                && members.values().all(|member| fits(member, room))
        }
        _ => spend(6),
    }
}

/// Marks the words that earned a label wherever they are shown.
#[derive(Default)]
pub struct Highlights(Vec<String>);

impl Highlights {
    pub fn marking<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        Self(words.filter(|words| !words.is_empty()).take(64).map(escaped).collect())
    }

    pub fn spans(&self, style: Style, text: &str) -> Vec<Span> {
        let mut found: Vec<_> = self.0.iter().flat_map(|words| text.match_indices(words.as_str())).collect();
        found.sort_unstable();
        let (mut spans, mut done) = (Vec::new(), 0);
        for (at, words) in found {
            if at >= done {
                spans.extend([style.of(&text[done..at]), Style::Marked.of(words)]);
                done = at + words.len();
            }
        }
        spans.push(style.of(&text[done..]));
        spans
    }
}

pub struct Outline<'a> {
    pub page: &'a mut Page,
    /// Starts every line.
    pub margin: &'a str,
    pub style: Style,
    pub ink: &'a Highlights,
}

impl Outline<'_> {
    /// Without the name, which the heading has.
    pub fn definition(&mut self, subject: Subject, definition: &Value) {
        match subject {
            Subject::Definition(kind) => self.members(definition, 0, Some(kind.key())),
            Subject::Instructions => self.value("", definition, 0),
        }
    }

    pub fn value(&mut self, label: &str, value: &Value, indent: usize) {
        let nested = |items: &[Value]| items.iter().any(|item| item.is_object() || item.is_array());
        let deeper = if label.is_empty() { indent } else { indent + 2 };
        match value {
            _ if deeper > MAX_INDENT => self.text(label, &inline(value), indent),
            Value::Object(_) if !is_compact(value) => {
                self.text(label, "", indent);
                self.members(value, deeper, None);
            }
            Value::Array(items) if nested(items) && !is_compact(value) => {
                self.text(label, "", indent);
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| self.value(&format!("[{index}]"), item, deeper));
            }
            _ => self.text(label, &inline(value), indent),
        }
    }

    /// The words for people come first.
    fn members(&mut self, object: &Value, indent: usize, except: Option<&str>) {
        let mut members: Vec<_> = object.as_object().into_iter().flatten().collect();
        members.retain(|(name, _)| Some(name.as_str()) != except);
        members.sort_by_key(|(name, _)| !matches!(name.as_str(), "name" | "title" | "description"));
        members.into_iter().for_each(|(name, value)| self.value(&label(name), value, indent));
    }

    fn text(&mut self, label: &str, text: &str, indent: usize) {
        let first_margin = format!("{}{}", self.margin, " ".repeat(indent));
        let margin = if label.is_empty() { first_margin.clone() } else { format!("{first_margin}  ") };
        let whole = if label.is_empty() { text.into() } else { format!("{label}: {text}") };
        for (number, line) in lines(&whole).enumerate() {
            self.page.verbatim(
                if number == 0 { &first_margin } else { &margin },
                &margin,
                &self.ink.spans(self.style, line),
            );
        }
    }
}

/// Breaks after each run of line feeds, so that blank lines cannot push anything off the screen.
fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = text.find('\n').map_or(text.len(), |at| text.len() - text[at..].trim_start().len());
        // Leave the next line its indentation.
        let end = text[..end].rfind('\n').map_or(end, |at| at + 1);
        let (line, rest) = text.split_at(end);
        text = rest;
        (!line.is_empty()).then_some(line)
    })
}

/// An approved definition, or the instructions, under a heading that has the name.
pub fn write_definition(page: &mut Page, subject: Subject, definition: &Value) {
    Outline { page, margin: "  | ", style: Style::Plain, ink: &Highlights::default() }
        .definition(subject, definition);
}
