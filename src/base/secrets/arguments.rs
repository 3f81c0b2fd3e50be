//! Finds secrets in arguments and variables, by the names that they go by.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::{Deserializer, Value};

use super::is_token;
use crate::base::shell::{Dialect, commands_in};
use crate::base::variables::has_variable;

/// JSON in a shell's string in a shell's string, and a connection string in that.
const MAX_NESTING: usize = 5;
const SECRET_WORDS: &[&str] = &[
    "key",
    "apikey",
    "token",
    "secret",
    "password",
    "passwd",
    "pwd",
    "pass",
    "credential",
    "credentials",
    "auth",
    "authorization",
    "pat",
    "cookie",
];
/// After one of those, these say that the value only names or locates the secret.
const HARMLESS_ENDINGS: &[&str] = &[
    "file", "path", "dir", "url", "uri", "id", "name", "type", "mode", "method", "var", "env", "endpoint",
    "server", "issuer", "domain", "provider", "audience", "scope", "scopes", "host",
];

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).collect();
    let names_one = |word: &&str| {
        SECRET_WORDS.contains(word)
            || ["token", "secret", "password", "apikey"].iter().any(|it| word.ends_with(it))
    };
    words.iter().any(names_one) && !words.last().is_some_and(|last| HARMLESS_ENDINGS.contains(last))
}

/// The secret in a value that goes by `name`.
pub fn secret_in<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let value = value.trim();
    let value =
        ["Bearer ", "Basic ", "token "].iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value);
    let is_setting =
        value.len() < 6 || value.starts_with(['/', '~', '.', '-']) || value.get(1..3) == Some(":\\");
    // `--auth required` chooses a way to log in.
    let is_mode = name.to_lowercase().ends_with("auth")
        && value.len() <= 12
        && value.bytes().all(|it| it.is_ascii_lowercase());
    let is_setting = is_setting || is_mode;
    match value.split_once("://") {
        Some((_, address)) => {
            secret_in_url(address).or((is_secret_name(name) && !has_variable(value)).then_some(value))
        }
        None => (!has_variable(value) && (is_token(value) || (is_secret_name(name) && !is_setting)))
            .then_some(value),
    }
}

fn secret_in_url(address: &str) -> Option<&str> {
    let (before_query, query) = address.split_once('?').unwrap_or((address, ""));
    let user = before_query.split('/').next()?.rsplit_once('@').map(|(user, _)| user);
    let password =
        user.and_then(|user| user.split_once(':').map(|(_, password)| password).or(secret_in("", user)));
    let in_query = || {
        query
            .split('&')
            .filter_map(|pair| pair.split_once('='))
            .find_map(|(name, value)| secret_in(name, value))
    };
    password.filter(|password| !password.is_empty() && !has_variable(password)).or_else(in_query)
}

/// The secrets in one argument, given the one before it. Each is a part of `word`, and they may overlap.
pub fn secrets_in_argument<'a>(previous: &str, word: &'a str) -> Vec<&'a str> {
    let runs = word.split(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c));
    let tokens = runs.map(|run| run.trim_start_matches('-')).filter(|run| is_token(run));
    let in_query = word.split(['?', '&']).skip(1).filter_map(secret_in_pair);
    let defaults = word.split("${").skip(1).filter_map(|rest| rest.split('}').next()?.split_once(":-"));
    let quoted: Vec<_> = word.split('"').collect();
    let members = quoted.windows(3).filter(|parts| parts[1].trim() == ":").map(|parts| (parts[0], parts[2]));
    let named = defaults.chain(members).filter_map(|(name, value)| secret_in(name, value));
    named_secret(previous, word).into_iter().chain(in_query).chain(named).chain(tokens).collect()
}

/// As [`secrets_in_argument`], and also within JSON, a connection string or a shell's string. The shortest is first.
///
/// The digests in a lock of format 1 are of words with the other function's secrets hidden, so that one has to stay
/// as it is.
pub fn secrets_within(previous: &str, word: &str) -> Vec<String> {
    let mut found = Vec::new();
    look_within(previous, word, MAX_NESTING, &mut found);
    // A shell fills these in, unless the word is the secret itself.
    let is_filled_in =
        |it: &String| it.trim_start_matches(['"', '\'']).starts_with(['$', '%', '`']) && word.contains(' ');
    found.retain(|it| !is_filled_in(it));
    found.sort_by_key(String::len);
    found
}

fn look_within(previous: &str, word: &str, depth: usize, found: &mut Vec<String>) {
    found.extend(secrets_in_argument(previous, word).into_iter().map(Into::into));
    let Some(depth) = depth.checked_sub(1) else { return };
    found.extend(secrets_in_connection_string(word).map(Into::into));
    found.extend(secrets_in_path(word).map(Into::into));
    // JSON as a shell, Python or a URL has it.
    let unquoted = percent_decode_str(word).decode_utf8_lossy().replace("\\\"", "\"").replace('\'', "\"");
    if unquoted != word && unquoted.contains(['{', '[']) {
        look_within("", &unquoted, depth, found);
    }
    let json = word
        .find(['{', '['])
        .and_then(|at| Deserializer::from_str(&word[at..]).into_iter::<Value>().next()?.ok());
    if let Some(json) = json {
        look_in_json("", &json, depth, found);
    }
    for command in commands_in(word, Dialect::Posix).iter().filter(|words| **words != [word]) {
        let before = [""].into_iter().chain(command.iter().map(String::as_str));
        before.zip(command).for_each(|(previous, word)| look_within(previous, word, depth, found));
    }
}

fn look_in_json(name: &str, value: &Value, depth: usize, found: &mut Vec<String>) {
    match value {
        Value::String(text) => {
            // `tokens` can be a list of them, or how many there may be.
            let (name, is_a_count) = (in_words(name), text.bytes().all(|it| it.is_ascii_digit()));
            let one =
                name.strip_suffix(['s', 'S']).filter(|_| !is_a_count).and_then(|one| secret_in(one, text));
            found.extend(secret_in(&name, text).or(one).map(Into::into));
            look_within("", text, depth, found);
        }
        Value::Array(items) => {
            let before = [&Value::Null]
                .into_iter()
                .chain(items)
                .map(|it| it.as_str().filter(|it| it.starts_with('-')));
            before
                .zip(items)
                .for_each(|(option, item)| look_in_json(option.unwrap_or(name), item, depth, found));
        }
        Value::Object(members) => {
            let label = ["name", "key"].iter().find_map(|it| members.get(*it)?.as_str());
            let holds_several = ["tokens", "apikeys", "secrets", "passwords"]
                .iter()
                .any(|it| name.to_lowercase().ends_with(it));
            for (member, value) in members {
                let name = match label {
                    Some(label) if member == "value" => label,
                    None if holds_several && !is_secret_name(&in_words(member)) => name,
                    _ => member,
                };
                look_in_json(name, value, depth, found);
            }
        }
        _ => {}
    }
}

/// `accessKey` as `access_Key`, unless it is a key that only names something.
fn in_words(name: &str) -> String {
    let is_harmless =
        ["projectkey", "spacekey", "publickey"].iter().any(|it| name.to_lowercase().ends_with(it));
    let mut words = String::new();
    for c in name.chars() {
        let starts_a_word = c.is_uppercase() && words.ends_with(char::is_lowercase) && !is_harmless;
        words.extend(starts_a_word.then_some('_').into_iter().chain([c]));
    }
    words
}

/// Some hosts put a long random word in the URL's path, in place of a login.
fn secrets_in_path(word: &str) -> impl Iterator<Item = &str> {
    let address = word.strip_prefix("https://").and_then(|it| it.split(['?', '#', ' ']).next());
    let is_random = |part: &&str| {
        let sorts = [char::is_ascii_digit, char::is_ascii_lowercase, char::is_ascii_uppercase];
        part.len() >= 32
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "=_".contains(c))
            && sorts.iter().all(|is_of_sort| part.chars().any(|c| is_of_sort(&c)))
    };
    address.unwrap_or_default().split('/').skip(1).filter(is_random)
}

/// Go's `user:X@tcp(db)`, Oracle's `user/X@db:1521`, and a token as a URL's user.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"^[^:]*:(.+)@(?:tcp|unix)\(",
        r"(?:^|=|:thin:|:oci:)[A-Za-z0-9_]+/([^/@ ]+)@(?://)?[A-Za-z0-9_.-]+:[0-9]+[:/]",
        r"https?://([A-Za-z0-9_-]{20,})@",
    ];
    Regex::new(&forms.join("|")).expect("fixed patterns")
});

/// `Server=db;Password=X`, and the forms of [`LOGIN`].
fn secrets_in_connection_string(text: &str) -> impl Iterator<Item = &str> {
    let pairs = text.split(';').filter(|_| text.contains(';')).filter_map(|it| it.split_once('='));
    let by_name = pairs.filter_map(|(name, value)| {
        let name = name.trim().rsplit([' ', '?', '&']).next()?;
        let is_key =
            ["accountkey", "accesskey", "accesssignature"].iter().any(|it| name.to_lowercase().ends_with(it));
        secret_in(if is_key { "key" } else { name }, value)
    });
    // Every form has both signs. Most commands lack one, and their start is spared compiling the pattern.
    let found = (text.contains(':') && text.contains('@')).then(|| LOGIN.captures(text)).flatten();
    let login = found.and_then(|found| found.iter().skip(1).flatten().next());
    by_name.chain(login.map(|it| it.as_str()).filter(|it| !has_variable(it)))
}

/// `--key X`, `--key=X`, `KEY=X`, `Header: X`, or a URL with a password.
fn named_secret<'a>(previous: &str, word: &'a str) -> Option<&'a str> {
    let option = if previous.starts_with('-') && !previous.contains('=') { previous } else { "" };
    let named = word
        .split_once(['=', ':'])
        .filter(|(name, rest)| !rest.starts_with("//") && !name.contains(['/', ' ', '{']));
    secret_in(option, word)
        .or_else(|| named.and_then(|(name, value)| secret_in(name, value).or_else(|| secret_in_pair(value))))
}

/// The `KEY=X` of `--env=KEY=X`.
pub fn secret_in_pair(pair: &str) -> Option<&str> {
    pair.split_once(['=', ':']).and_then(|(name, value)| secret_in(name, value))
}

pub fn secrets_in_environment() -> impl Iterator<Item = String> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some(secrets_in_variable(name.to_str()?, value.to_str()?)))
        .flatten()
}

pub fn secrets_in_variable(name: &str, value: &str) -> Vec<String> {
    let upper = name.to_uppercase();
    let is_setting =
        ["PROJECT_KEY", "SPACE_KEY", "PUBLIC_KEY", "_ENCODING"].iter().any(|ending| upper.ends_with(ending));
    secret_in(if is_setting { "" } else { name }, value)
        .map(Into::into)
        .into_iter()
        .chain(secrets_within("", value))
        .collect()
}
