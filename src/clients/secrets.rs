//! Spots secrets that are written out in a config.

use super::variables::has_variable;
use super::{Entry, Target};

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
    "host",
];
const TOKEN_PREFIXES: &[&str] = &[
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_live_",
    "xoxb-",
    "xoxp-",
    "AKIA",
    "AIza",
    "ntn_",
    "hf_",
    "eyJ",
];

pub struct Secret {
    /// Where it is, in words that hold no part of it.
    pub place: String,
    pub value: String,
}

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
    let is_token = value.len() >= 20
        && !value.contains(' ')
        && TOKEN_PREFIXES.iter().any(|prefix| value.starts_with(prefix));
    match value.split_once("://") {
        Some((_, address)) => {
            secret_in_url(address).or((is_secret_name(name) && !has_variable(value)).then_some(value))
        }
        None => {
            (!has_variable(value) && (is_token || (is_secret_name(name) && !is_setting))).then_some(value)
        }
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

/// The secret in one argument, given the one before it: `--key X`, `--key=X`, `KEY=X`, `Header: X`, a URL.
pub fn secret_in_argument<'a>(previous: &str, word: &'a str) -> Option<&'a str> {
    let option = if previous.starts_with('-') && !previous.contains('=') { previous } else { "" };
    let named = word
        .split_once(['=', ':'])
        .filter(|(name, rest)| !rest.starts_with("//") && !name.contains(['/', ' ', '{']));
    secret_in(option, word)
        .or_else(|| named.and_then(|(name, value)| secret_in(name, value).or_else(|| secret_in_pair(value))))
}

/// The `KEY=X` of `--env=KEY=X`.
fn secret_in_pair(pair: &str) -> Option<&str> {
    pair.split_once(['=', ':']).and_then(|(name, value)| secret_in(name, value))
}

pub fn secrets_of(entry: &Entry) -> Vec<Secret> {
    let headers = entry.headers();
    let header_of =
        |variable: &str| headers.iter().find_map(|header| header.strip_suffix(&format!(": ${{{variable}}}")));
    let mut found: Vec<(String, Option<&str>)> = Vec::new();
    found.extend(entry.env.iter().map(|(name, value)| {
        (format!("the variable {name}"), secret_in(header_of(name).unwrap_or(name), value))
    }));
    match &entry.target {
        Target::Command(words) => {
            // Our own `--secret` is followed by a name.
            let ours = entry.wrapper().map_or(0, |wrapper| words.len() - wrapper.command.len());
            let pairs = words.windows(2).enumerate().filter(|(index, pair)| {
                *index >= ours
                    || !pair.iter().any(|it| it.starts_with("--secret") || it.starts_with("--header-env"))
            });
            found.extend(pairs.map(|(index, pair)| {
                (format!("argument {}", index + 1), secret_in_argument(&pair[0], &pair[1]))
            }));
        }
        Target::Remote { url, headers, .. } => {
            found.push(("the URL".into(), secret_in("", url)));
            found.extend(
                headers.iter().map(|(name, value)| (format!("the header {name}"), secret_in(name, value))),
            );
        }
        Target::Unknown(_) => {}
    }
    found.into_iter().filter_map(|(place, value)| Some(Secret { place, value: value?.into() })).collect()
}
