//! The parts of a page that loads nothing and runs nothing. The templates escape all that is put into them.

use maud::{DOCTYPE, Markup, PreEscaped, Render, html};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::base::text::{Visible, when};
use crate::core::surface::Launch;
use crate::core::wire::strict::items;

const TITLE: &str = "MCP servers: evidence for a security review";
/// More places than this are folded away.
const PLACES_SHOWN: usize = 4;

pub fn page(opening: &Markup, sections: &[(&str, Markup)]) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { (TITLE) }
            style { (PreEscaped(include_str!("page.css"))) }
            h1 { (TITLE) }
            (opening)
            @for (title, body) in sections { "\n" h2 { (title) } (body) }
        }
    };
    page.into_string() + "\n"
}

/// With its hidden characters spelled out.
pub fn text(value: &Value) -> String {
    Visible(&value.as_str().map_or_else(|| value.to_string(), Into::into)).to_string()
}

pub fn joined(parts: impl IntoIterator<Item = impl Render>, between: impl Render) -> Markup {
    html! { @for (index, part) in parts.into_iter().enumerate() { @if index > 0 { (between) } (part) } }
}

/// What stands between backticks is code.
pub fn prose(value: &Value) -> Markup {
    let text = text(value);
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

/// Configs or machines.
pub fn places(value: &Value) -> Markup {
    let all = joined(items(value).iter().map(text), ", ");
    match items(value).len() {
        ..=PLACES_SHOWN => all,
        many => html! { details { summary { (many) " of them" } (all) } },
    }
}

pub fn list(values: &Value) -> Markup {
    html! { ul { @for value in items(values) { li { (prose(value)) } } } }
}

pub fn cell(value: &Value) -> Markup {
    match value {
        Value::Null => "–".render(),
        Value::Bool(true) => "yes".render(),
        Value::Bool(false) => html! { span.no { "no" } },
        Value::Array(items) if items.is_empty() => "–".render(),
        Value::Array(items) => joined(items.iter().map(cell), html! { br; }),
        Value::Object(_) => cell(&json!(Launch::deserialize(value).ok().map(|launch| launch.to_string()))),
        Value::String(text) if let Ok(time) = text.parse() => {
            joined(when(time).split(' ').map(|it| html! { time { (it) } }), " ")
        }
        _ if value == "unwrapped" || value == "unprotected" => html! { span.no { "unprotected" } },
        // A digest or a path may break anywhere.
        Value::String(word) if word.len() >= 32 && !word.contains(' ') => html! { code { (prose(value)) } },
        Value::String(text) if text.split(' ').any(|word| word.len() > 20) => {
            html! { span.long { (prose(value)) } }
        }
        other => prose(other),
    }
}

/// Each column is a member of the rows, with its heading.
pub fn table(all: &Value, columns: &[(&str, &str)]) -> Markup {
    let of_member =
        |row: &Value, member| if member == "in" { places(&row[member]) } else { cell(&row[member]) };
    let cells = |row| columns.iter().map(|(member, _)| of_member(row, *member)).collect();
    rows(&Vec::from_iter(columns.iter().map(|(_, heading)| *heading)), items(all).iter().map(cells))
}

/// On a narrow screen each row is a block, and each cell has its heading beside it.
pub fn rows(headings: &[&str], all: impl ExactSizeIterator<Item = Vec<Markup>>) -> Markup {
    html! {
        @if all.len() == 0 {
            p { "None." }
        } @else {
            table.rows {
                thead { tr { @for heading in headings { th { (heading) } } } }
                @for cells in all {
                    "\n"
                    tr { @for (heading, cell) in headings.iter().zip(cells) { td data-heading=(heading) { div { (cell) } } } }
                }
            }
        }
    }
}
