//! How the lock holds a config's entry without its secrets and its variables' values, and what that matches.

use std::ops::Range;

use super::unlabelled::{digested, restored};
use crate::base::secrets::{secret_in, secrets_in_argument, secrets_within};
use crate::base::variables::{self, fills, has_variable};
use crate::clients::{Entry, HEADER_VARIABLE};
use crate::core::surface::Digest;
use crate::core::wire::scan::span;
use crate::launch::runner::{Target, is_script, origin, without_prefix};

/// Stands for a secret, and matches any, so that one can be rotated.
pub const HIDDEN: &str = "${hidden}";
const SEAL: &str = "${sha256:";
/// A shorter value turns up in an argument by chance.
const DISTINCT: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RedactedEntry {
    pub target: Target,
    /// `NAME=VALUE`, sorted by name.
    pub env: Vec<String>,
    pub cwd: Option<String>,
}

impl RedactedEntry {
    pub fn of(entry: &Entry) -> Self {
        let command = entry.target().map(Vec::from).unwrap_or_default();
        let in_env: Vec<_> = entry.env.iter().filter_map(|(name, value)| secret_in(name, value)).collect();
        let prefix = command.len() - without_prefix(&command).len();
        let spell = |(index, word): (usize, &String)| {
            let previous = index.checked_sub(1).map_or("", |index| &command[index]);
            let repeated = in_env.iter().flat_map(|secret| word.matches(secret));
            let repeated = repeated.filter(|it| it.len() >= DISTINCT || *it == word);
            let query = query_of(word).filter(|_| entry.is_remote());
            let spelled = hide(word, secrets_in(previous, word).into_iter().chain(repeated).chain(query));
            let assigns = (index < prefix || matches!(previous, "-e" | "--env")) && word.contains('=');
            let repeats = previous.starts_with('-')
                && word.len() >= DISTINCT
                && entry.env.iter().any(|(_, value)| value == word);
            // The proxy sees a variable only filled in, and could not compare a digest of it.
            if (assigns || (repeats && spelled == *word)) && !has_variable(word) {
                seal(word, assigns, secrets_in)
            } else {
                spelled
            }
        };
        Self {
            target: with_digests(command.iter().enumerate().map(spell).collect()).into(),
            env: assignments(entry).into_iter().map(sealed).collect(),
            cwd: entry.cwd.clone(),
        }
    }

    /// Its command for a person to read. A lock from an earlier release can hold a secret that was not seen then.
    pub fn shown_words(&self) -> Vec<String> {
        let words = self.target.stored_words();
        let previous = [""].into_iter().chain(words.iter().map(String::as_str));
        with_digests(
            previous.zip(&words).map(|(previous, word)| hide(word, secrets_in(previous, word))).collect(),
        )
    }

    /// Whether such a lock has this command.
    pub fn may_show_a_secret(&self) -> bool {
        self.shown_words() != self.target.stored_words()
    }

    /// Which word of its command holds a secret that cannot be told from the rest of that word, from 0.
    pub fn word_that_is_all_hidden(&self, entry: &Entry) -> Option<usize> {
        let (spelled, words) = (self.target.stored_words(), entry.target()?.stored_words());
        spelled.iter().zip(&words).position(|(spelled, word)| spelled == HIDDEN && word.contains(['{', ' ']))
    }

    /// Whether it would match a remote server anywhere.
    pub fn hides_origin(&self) -> bool {
        self.target
            .url()
            .is_some_and(|url| url.starts_with(HIDDEN) || origin(url).is_some_and(|it| it.contains(HIDDEN)))
    }
}

/// The words that say which code runs stay readable, though a commit or an image's digest looks random too.
fn with_digests(words: Vec<String>) -> Vec<String> {
    let target = Target::of_command(words.clone());
    let packages: Vec<_> =
        target.all_runners().flat_map(|it| &it.packages).map(|it| it.spec.as_str()).collect();
    let program = words.len() - without_prefix(&words).len();
    let is_code = |word: &str| {
        (is_script(word) && !word.contains([' ', '?']) && !word.contains("://"))
            || packages.iter().any(|it| word == *it || word.ends_with(&format!("={it}")))
    };
    let spell = |(index, word): (usize, &String)| match index == program || is_code(word) {
        true => word.clone(),
        false => digested(word),
    };
    words.iter().enumerate().map(spell).collect()
}

/// Without the headers that `wrap` has moved there, so that wrapping changes nothing.
pub fn assignments(entry: &Entry) -> Vec<String> {
    let mut env: Vec<_> = entry.env.iter().filter(|(name, _)| !name.starts_with(HEADER_VARIABLE)).collect();
    env.sort();
    env.iter().map(|(name, value)| format!("{name}={value}")).collect()
}

/// As `Name=value`, the same before and after `wrap` has moved their values.
pub fn sealed_headers(entry: &Entry) -> Vec<String> {
    let moved = |value: &str| {
        let variable =
            value.strip_prefix("${")?.strip_suffix('}').filter(|it| it.starts_with(HEADER_VARIABLE))?;
        entry.env.iter().find(|(name, _)| name == variable).map(|(_, value)| value.as_str())
    };
    let spell = |header: &String| {
        let (name, value) = header.split_once(':').map(|(name, value)| (name, value.trim()))?;
        Some(sealed(format!("{name}={}", moved(value).unwrap_or(value))))
    };
    let mut headers: Vec<_> = entry.headers().iter().filter_map(spell).collect();
    headers.sort();
    headers
}

fn sealed(assignment: String) -> String {
    if is_only_a_variable(&assignment) { assignment } else { seal(&assignment, true, secrets_in) }
}

/// Each is a part of `word`: all of it, for one that is encoded in a way that we do not know.
fn secrets_in<'a>(previous: &str, word: &'a str) -> Vec<&'a str> {
    let mut parts = secrets_in_argument(previous, word);
    let nested: Vec<_> =
        secrets_within(previous, word).into_iter().filter(|it| !parts.contains(&&**it)).collect();
    let escaped = |text: &String| serde_json::to_string(text).ok().map(|it| it[1..it.len() - 1].to_owned());
    for secret in nested {
        let as_written = std::iter::successors(Some(secret), escaped).take(4).find(|it| word.contains(it));
        match as_written {
            Some(secret) => parts.extend(word.matches(&secret)),
            None => parts.push(word),
        }
    }
    parts
}

fn query_of(url: &str) -> Option<&str> {
    let at = url.find('?').filter(|at| !variables::spans(url).any(|variable| variable.contains(at)))?;
    Some(&url[at + 1..])
}

fn is_only_a_variable(assignment: &str) -> bool {
    let value = assignment.split_once('=').unwrap_or_default().1;
    variables::spans(value).next() == Some(0..value.len()) && !value.contains(":-")
}

/// `secrets` are parts of `word`. One that is a variable's default takes the variable with it.
fn hide<'a>(word: &'a str, secrets: impl IntoIterator<Item = &'a str>) -> String {
    let widen = |secret: Range<usize>| {
        let overlapping = variables::spans(word).filter(|it| it.start < secret.end && secret.start < it.end);
        overlapping.fold(secret.clone(), |all, it| all.start.min(it.start)..all.end.max(it.end))
    };
    let mut spans: Vec<_> = secrets.into_iter().map(|secret| widen(span(word, secret))).collect();
    spans.sort_by_key(|span| span.start);
    let (mut spelled, mut done) = (String::new(), None);
    for Range { start, end } in spans {
        if done.is_none_or(|done| done < start) {
            spelled.extend([&word[done.unwrap_or(0)..start], HIDDEN]);
        }
        done = done.max(Some(end));
    }
    spelled + &word[done.unwrap_or(0)..]
}

/// Puts a digest in place of a word, or of the value that it `assigns`. No secret that we can tell goes into it.
fn seal(word: &str, assigns: bool, find: for<'a> fn(&str, &'a str) -> Vec<&'a str>) -> String {
    let hidden = hide(word, find("", word));
    let name = hidden.find('=').filter(|_| assigns).map_or("", |at| &hidden[..=at]);
    if hidden == HIDDEN && assigns {
        format!("{}={HIDDEN}", word.split('=').next().unwrap_or_default())
    } else if hidden[name.len()..] == *HIDDEN {
        hidden
    } else {
        format!("{name}{SEAL}{}}}", Digest::of(&hidden).short())
    }
}

#[derive(Clone, Copy)]
pub enum Form {
    AsInConfig,
    /// Each variable has some value.
    Filled,
}

pub fn target_matches(spelled: &Target, target: &Target, form: Form) -> bool {
    spelled.url().is_some() == target.url().is_some()
        && all_match(&spelled.stored_words(), &target.stored_words(), form)
}

pub fn all_match(spelled: &[String], words: &[String], form: Form) -> bool {
    let matches = |pattern: &String, word: &String| match form {
        // A digest from 0.1.0 is of the word with fewer secrets hidden, and cannot be converted.
        _ if pattern.contains(SEAL) => [secrets_in, secrets_in_argument]
            .iter()
            .any(|find| seal(word, !pattern.starts_with(SEAL), *find) == *pattern),
        _ if moves_host(pattern, word) || adds_members(pattern, word) => false,
        Form::AsInConfig => {
            fills(pattern, pattern.match_indices(HIDDEN).map(|(at, _)| at..at + HIDDEN.len()), word)
        }
        Form::Filled => fills(pattern, variables::spans(pattern), word),
    };
    let fits =
        |(pattern, word): (&String, &String)| restored(pattern, word).is_some_and(|it| matches(&it, word));
    spelled.len() == words.len() && spelled.iter().zip(words).all(fits)
}

/// A secret in JSON can be written so that it ends its string, and other settings follow.
fn adds_members(pattern: &str, word: &str) -> bool {
    let member_starts = |text: &str| text.replace(['\\', ' '], "").matches("\":").count();
    pattern.contains(HIDDEN) && member_starts(pattern) > 0 && member_starts(word) > member_starts(pattern)
}

/// A password can be written so that the URL leads somewhere else.
fn moves_host(pattern: &str, word: &str) -> bool {
    let only_hides = pattern.contains(HIDDEN) && !has_variable(&pattern.replace(HIDDEN, ""));
    only_hides && origin(pattern).is_some_and(|fixed| !fixed.contains(HIDDEN) && Some(fixed) != origin(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(Into::into).collect()
    }

    fn spelled(line: &str) -> Vec<String> {
        let env = vec![("PGUSER".into(), "postgres".into()), ("TOKEN".into(), "s3cr3t-in-the-env".into())];
        let wrapper = if line.starts_with("--url") { "mcp-pin " } else { "" };
        let entry = Entry::sample(words(&format!("{wrapper}{line}")), env);
        let RedactedEntry { target, env, .. } = RedactedEntry::of(&entry);
        let command = target.stored_words();
        assert!(env[0].starts_with("PGUSER=${sha256:") && env[1] == "TOKEN=${hidden}");
        assert!(
            [Form::AsInConfig, Form::Filled].iter().all(|form| all_match(&command, &words(line), *form)),
            "{line}"
        );
        command
    }

    #[test]
    fn only_secrets_are_hidden() {
        let token = "ghp_0123456789abcdefghij";
        for (line, expected) in [
            ("npx server-postgres@1.0.0 --auth required", "npx server-postgres@1.0.0 --auth required"),
            ("x postgres://postgres:postgres@db/x", "x postgres://postgres:${hidden}@db/x"),
            ("x --at=s3cr3t-in-the-env/y", "x --at=${hidden}/y"),
            ("x a/@/b/@ ${T:-@}/${U}", "x a/${hidden}/b/${hidden} ${hidden}/${U}"),
            ("x https://h/?key=s3cr3t&a=b&token=s3cr3t", "x https://h/?key=${hidden}&a=b&token=${hidden}"),
            ("--url https://h/s/@/mcp?a=@", "--url https://h/s/${hidden}/mcp?${hidden}"),
        ] {
            let line = line
                .replace("/@", &format!("/{token}"))
                .replace("-@", &format!("-{token}"))
                .replace("=@", "=b");
            assert_eq!(spelled(&line).join(" "), expected);
        }
    }

    #[test]
    fn a_secret_in_json_is_hidden_however_that_is_quoted() {
        let plain = r#"{"mode":"safe","inner":{"accessKey":"s3cr3t/0\\123"}}"#;
        let quoted = |text: &str| serde_json::to_string(text).unwrap();
        let forms = [
            plain.into(),
            quoted(plain),
            quoted(&quoted(plain)),
            format!("--config={}", quoted(plain)),
            format!("'{plain}'"),
            plain.replace('"', "\\\""),
            plain.replace('"', "'"),
        ];
        for word in forms {
            let locked = spelled(&format!("x {word}"));
            assert!(!locked[1].contains("s3cr3t") && locked[1].contains("safe"), "{}", locked[1]);
            let matches = |word: String| all_match(&locked, &["x".into(), word], Form::AsInConfig);
            assert!(matches(word.replace("s3cr3t", "rotated")) && !matches(word.replace("safe", "open")));
            assert!(word.contains("':") || !matches(word.replace("s3cr3t", r#"a","mode":"open"#)), "{word}");
        }
    }

    #[test]
    fn a_secret_in_json_is_hidden_in_a_list_or_beside_its_name() {
        for json in [
            r#"{"tokens":["s3cr3t-text"]}"#,
            r#"{"apiKeys":{"north":"s3cr3t-text"}}"#,
            r#"[{"name":"API_TOKEN","value":"s3cr3t-text"}]"#,
        ] {
            assert!(!spelled(&format!("x {json}"))[1].contains("s3cr3t"), "{json}");
        }
        assert!(!spelled(r#"x {"tokens":{"password":"20481632"}}"#)[1].contains("20481632"));
        let harmless = r#"{"maxTokens":"100000","env":[{"name":"MODE","value":"careful"}]}"#;
        assert_eq!(spelled(&format!("x {harmless}"))[1], harmless);
    }

    #[test]
    fn a_variables_value_is_not_stored_and_still_has_to_match() {
        let line = "env MODE=safe docker run -e LEVEL=low img --root=/srv";
        let locked = spelled(line);
        assert!(!locked.concat().contains("safe") && !locked.concat().contains("low"));
        for (old, new) in [("safe", "open"), ("low", "high"), ("/srv", "/"), ("MODE", "PATH")] {
            assert!(!all_match(&locked, &words(&line.replace(old, new)), Form::Filled), "{new}");
        }
    }

    #[test]
    fn no_part_of_a_value_in_env_is_stored() {
        let value = |value: &str| {
            let env = vec![("A".into(), value.into()), ("DSN".into(), "s3cr3t0123456=".into())];
            let redacted = RedactedEntry::of(&Entry::sample(words("x --dsn s3cr3t0123456="), env));
            assert!(
                !redacted.target.command().concat().contains("s3cr3t")
                    && !redacted.env.concat().contains("s3cr3t"),
                "{value}"
            );
            assert!(all_match(redacted.target.command(), &words("x --dsn s3cr3t0123456="), Form::Filled));
            redacted.env[0].clone()
        };
        assert_eq!(value("${env:A}"), "A=${env:A}");
        assert_ne!(value("Server=${HOME};Pw=s3cr3t"), value("${A:-https://hooks.test/s3cr3t}"));
        assert_eq!(value("redis://:s3cr3t@a:1"), value("redis://:rotated@a:1"));
        assert_ne!(value("redis://:s3cr3t@a:1"), value("redis://:s3cr3t@b:1/@a:1"));
    }

    #[test]
    fn a_hidden_secret_cannot_hide_another_host() {
        let locked = spelled("--url https://u:s3cr3t@a.test/mcp");
        assert!(!all_match(&locked, &words("--url https://u:x@b.test/@a.test/mcp"), Form::AsInConfig));
        let hides_origin =
            |line| RedactedEntry { target: spelled(line).into(), env: Vec::new(), cwd: None }.hides_origin();
        assert!(
            hides_origin("--url ${U:-https://a.test?key=s3cr3t}")
                && !hides_origin("--url ${U:-https://a.test?a=b}")
        );
    }

    #[test]
    fn a_config_cannot_put_a_value_where_the_lock_has_a_variable() {
        let (locked, filled) = (spelled("x ${FOLDER}"), words("x /"));
        assert!(all_match(&locked, &filled, Form::Filled) && !all_match(&locked, &filled, Form::AsInConfig));
    }
}
