//! Text for people. Whatever passes through here stays text in a terminal.

mod encoding;
mod page;
mod table;
mod terminal;
mod visible;

pub use self::encoding::decode;
pub use self::page::{Look, Page, Span, Style};
pub use self::visible::{
    Visible, escape_hidden, escaped, is_hidden, one_line_json, quoted, readable_json, shown_name, spelled_out,
};

/// "1 tool", "2 tools".
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        (_, None) => format!("{number} {noun}s"),
    }
}

/// "a, b and c". Of very many, the first are named and the rest counted.
pub fn in_words(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const MOST: usize = 12;
    let mut names = Vec::from_iter(names.into_iter().map(|it| it.as_ref().to_owned()));
    if names.len() > MOST + 1 {
        let more = names.drain(MOST..).count();
        names.push(format!("{more} more"));
    }
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// The first `limit` characters, with a mark if there were more.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// A time as every command shows it.
pub fn when(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%SZ").to_string()
}

/// How long ago, in one round unit: "3 hours", "12 days".
pub fn age(time: jiff::Timestamp) -> String {
    let minutes = usize::try_from(jiff::Timestamp::now().duration_since(time).as_mins()).unwrap_or(0);
    match minutes / 60 {
        0 if minutes == 0 => "under a minute".into(),
        0 => count(minutes, "minute"),
        hours @ ..48 => count(hours, "hour"),
        hours => format!("{} days", hours / 24),
    }
}

/// A cooldown, as people give it: "72 hours", "7 days".
pub fn span_of_hours(hours: u32) -> String {
    if hours > 72 && hours.is_multiple_of(24) {
        format!("{} days", hours / 24)
    } else {
        count(hours as usize, "hour")
    }
}

/// A time as all JSON and every stored format has it.
pub fn rfc3339(time: jiff::Timestamp) -> String {
    format!("{time:.3}")
}

/// The number of the line that goes on after these bytes.
pub fn line_after(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte == b'\n').count() + 1
}

/// `path:line`, as editors follow it.
pub fn position(path: &std::path::Path, line: Option<impl std::fmt::Display>) -> String {
    format!("{}{}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())
}

/// `words` has spaces between them.
pub fn is_among(word: &str, words: &str) -> bool {
    word.len() <= words.len() && words.as_bytes().split(|it| *it == b' ').any(|it| it == word.as_bytes())
}

/// The one of `names` that was probably meant, as the end of a sentence. Empty if there is none.
pub fn did_you_mean(typed: &str, names: &[&str]) -> String {
    let other_case = names.iter().copied().find(|name| name.eq_ignore_ascii_case(typed));
    let similar = other_case.or_else(|| similar::get_close_matches(typed, names, 1, 0.6).pop());
    similar.map(|name| format!("; did you mean \"{name}\"?")).unwrap_or_default()
}

/// One word of a command that a person will paste into a shell. Quoting crates would also quote `a=b` and `é`.
pub fn shell_word(word: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || "-_./:@=".contains(c) || (cfg!(windows) && c == '\\');
    match word {
        _ if !word.is_empty() && word.chars().all(plain) => word.into(),
        _ if cfg!(windows) => format!("\"{}\"", word.replace('"', "\"\"")),
        _ => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
