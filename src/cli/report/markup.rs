//! The parts of a page that loads nothing and runs nothing. All data goes through [`escaped`].

use serde::Deserialize;
use serde_json::{Value, json};

use crate::surface::Launch;
use crate::text::{Visible, when};
use crate::wire::strict::items;

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>MCP servers: evidence for a security review</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1b1f24; background: #fff; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2rem; border-bottom: 2px solid #1b1f24 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .3rem .8rem .3rem 0; border-bottom: 1px solid #d5d9de; overflow-wrap: break-word }
code { font-size: 12px; overflow-wrap: anywhere }
h3 { margin: 1.8rem 0 .4rem }
ul { margin: .3rem 0; padding-left: 1.2rem }
small, summary { color: #505963 }
pre { background: #f2f4f6; padding: .4rem .6rem; margin: .5rem 0 .2rem; white-space: pre-wrap; overflow-wrap: anywhere }
.checks { display: grid; grid-template-columns: 5.5rem minmax(0, 1fr); gap: .15rem .5rem; overflow-wrap: anywhere }
.by-server td:first-child { width: 22% }
.mark { white-space: nowrap; font-weight: 600 }
.met { color: #12662f }
.declared { color: #7a5200 }
.exception { color: #44508a }
.no, .not-met { color: #a4160e; font-weight: 600 }
</style>
<h1>MCP servers: evidence for a security review</h1>
"#;

/// More places than this are folded away.
const PLACES_SHOWN: usize = 4;

pub fn page(opening: &str, sections: &[(&str, String)]) -> String {
    let body: String = sections.iter().map(|(title, body)| format!("<h2>{title}</h2>\n{body}")).collect();
    format!("{HEAD}{opening}{body}</html>\n")
}

/// For between tags, and not for an attribute.
pub fn escaped(value: &Value) -> String {
    let text = Visible(&value.as_str().map_or_else(|| value.to_string(), Into::into)).to_string();
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// The same, with what stands between backticks as code.
pub fn prose(value: &Value) -> String {
    let text = escaped(value);
    let part =
        |(index, part)| if index % 2 == 1 { format!("<code>{part}</code>") } else { String::from(part) };
    text.split('`').enumerate().map(part).collect()
}

/// Configs or machines.
pub fn places(value: &Value) -> String {
    let all = items(value).iter().map(escaped).collect::<Vec<_>>();
    match all.len() {
        ..=PLACES_SHOWN => all.join(", "),
        many => format!("<details><summary>{many} of them</summary>{}</details>", all.join(", ")),
    }
}

pub fn list(values: &Value) -> String {
    format!(
        "<ul>{}</ul>\n",
        items(values).iter().map(|it| format!("<li>{}\n", prose(it))).collect::<String>()
    )
}

pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => "–".into(),
        Value::Bool(true) => "yes".into(),
        Value::Bool(false) => "<span class=no>no</span>".into(),
        Value::Array(items) if items.is_empty() => "–".into(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join("<br>"),
        Value::Object(_) => cell(&json!(Launch::deserialize(value).ok().map(|launch| launch.to_string()))),
        Value::String(text) if let Ok(time) = text.parse() => when(time),
        _ if value == "unwrapped" => "<span class=no>unwrapped</span>".into(),
        other => {
            let text = prose(other);
            if text.contains(' ') || text.len() < 32 { text } else { format!("<code>{text}</code>") }
        }
    }
}

/// `columns` are `member=Heading`, separated by commas.
pub fn table(rows: &Value, columns: &'static str) -> String {
    let columns: Vec<_> = columns.split(',').filter_map(|column| column.split_once('=')).collect();
    let row = |row: &Value| {
        format!(
            "<tr>{}\n",
            columns
                .iter()
                .map(|(member, _)| format!(
                    "<td>{}",
                    if *member == "in" { places } else { cell }(&row[member])
                ))
                .collect::<String>()
        )
    };
    let headings: String = columns.iter().map(|(_, heading)| format!("<th>{heading}")).collect();
    match rows.as_array().filter(|rows| !rows.is_empty()) {
        Some(rows) => {
            format!("<table><tr>{headings}\n{}</table>\n", rows.iter().map(row).collect::<String>())
        }
        None => "<p>None.</p>\n".into(),
    }
}
