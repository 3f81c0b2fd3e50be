//! Makes control, bidirectional and invisible characters visible.

use std::fmt::{self, Write};

use serde::Serialize;
use unicode_general_category::{GeneralCategory as Category, get_general_category};

/// Whether a character draws nothing, moves the cursor or reorders its neighbours.
pub fn is_hidden(c: char) -> bool {
    match c {
        ' '..='~' => false,
        // Letters, marks and symbols by category, yet blank on the screen.
        '\u{34f}'
        | '\u{115f}'..='\u{1160}'
        | '\u{17b4}'..='\u{17b5}'
        | '\u{180b}'..='\u{180f}'
        | '\u{2800}'
        | '\u{3164}'
        | '\u{fe00}'..='\u{fe0f}'
        | '\u{ffa0}'
        | '\u{fffc}'
        | '\u{1d159}'
        | '\u{e0100}'..='\u{e01ef}' => true,
        _ => matches!(
            get_general_category(c),
            Category::Control
                | Category::Format
                | Category::LineSeparator
                | Category::ParagraphSeparator
                | Category::SpaceSeparator
                | Category::PrivateUse
                | Category::Unassigned
        ),
    }
}

/// Displays text on one line, with every hidden character escaped.
pub struct Visible<'a>(pub &'a str);

impl fmt::Display for Visible<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '\n' | '\r' | '\t' => write!(f, "{}", c.escape_default()),
            _ if is_hidden(c) => write!(f, "{}", c.escape_unicode()),
            _ => f.write_char(c),
        })
    }
}

/// A server's text in quotes. Its own backslashes and quotes are escaped, so it reads like no other text once a
/// page has escaped what is hidden.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", escaped(text))
}

/// What [`quoted`] has between the quotes.
pub fn escaped(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"")
}

/// For letters that pass for others.
pub fn spelled_out(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii() { c.into() } else { c.escape_unicode().to_string() }).collect()
}

/// A name as it is, unless it could be read as more than a name.
pub fn shown_name(name: &str) -> String {
    let is_plain = |c: char| (c.is_alphanumeric() && !is_hidden(c)) || "_-./:@".contains(c);
    if !name.is_empty() && name.chars().all(is_plain) && !name.ends_with(':') {
        name.into()
    } else {
        quoted(name)
    }
}

/// Indented JSON with a final line feed, in which hidden characters are `\u` escapes.
pub fn readable_json(value: &impl Serialize) -> String {
    escape_hidden(&serde_json::to_string_pretty(value).expect("our types have string keys")) + "\n"
}

/// As [`readable_json`], on one line and with no line feed.
pub fn one_line_json(value: &serde_json::Value) -> String {
    escape_hidden(&value.to_string())
}

/// The same JSON, with each hidden character as an escape.
pub fn escape_hidden(json: &str) -> String {
    let mut readable = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        if c != '\n' && is_hidden(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(readable, "\\u{unit:04x}");
            }
        } else {
            readable.push(c);
        }
    }
    readable
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_characters_are_escaped() {
        let shown = Visible("a\x1b[2J\r\n\u{9b}\u{202e}\u{200b}\u{e0041}\u{3164}\u{a0}\u{fe0f}").to_string();
        assert_eq!(shown, r"a\u{1b}[2J\r\n\u{9b}\u{202e}\u{200b}\u{e0041}\u{3164}\u{a0}\u{fe0f}");
    }

    #[test]
    fn every_script_stays_readable() {
        let text = r"Météo 天気 погода طقس मौसम อากาศ ☀ C:\Users";
        assert_eq!(Visible(text).to_string(), text);
    }

    #[test]
    fn readable_json_keeps_its_value() {
        let text = "é\u{7f}\u{202e}\u{e0041}\n";
        let json = readable_json(&text);
        assert_eq!(json, "\"é\\u007f\\u202e\\udb40\\udc41\\n\"\n");
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
