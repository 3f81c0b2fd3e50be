//! How the lock holds a config's entry without its secrets and its variables' values, and what that matches.
//!
//! Matching never guesses again at what is a secret, so better guesses leave old locks valid.

use std::ops::Range;

use crate::clients::Entry;
use crate::clients::secrets::{secret_in, secrets_in_argument};
use crate::clients::variables::{self, fills, has_variable};
use crate::runner::{remote_url, without_prefix};
use crate::surface::Digest;
use crate::wire::members::span;

/// Stands for a secret, and matches any, so that one can be rotated.
pub const HIDDEN: &str = "${hidden}";

#[derive(Clone)]
pub struct Spelling {
    pub command: Vec<String>,
    /// `NAME=VALUE`, sorted by name.
    pub env: Vec<String>,
    pub cwd: Option<String>,
}

impl Spelling {
    pub fn of(entry: &Entry) -> Self {
        let command = entry.server_command();
        let in_env: Vec<_> = entry.env.iter().filter_map(|(name, value)| secret_in(name, value)).collect();
        let prefix = command.len() - without_prefix(&command).len();
        let spell = |(index, word): (usize, &String)| {
            let previous = index.checked_sub(1).map_or("", |index| &command[index]);
            let repeated = in_env
                .iter()
                .flat_map(|secret| word.matches(secret))
                .filter(|it| it.len() >= 12 || *it == word);
            let query = remote_url(&command).and_then(|_| Some(word.split_once('?')?.1));
            let secrets = secrets_in_argument(previous, word).into_iter().chain(repeated).chain(query);
            let spelled = hide(word, secrets);
            if index < prefix || matches!(previous, "-e" | "--env") { seal(spelled) } else { spelled }
        };
        let env =
            assignments(entry).into_iter().map(|word| seal(hide(&word, secrets_in_argument("", &word))));
        Self {
            command: command.iter().enumerate().map(spell).collect(),
            env: env.collect(),
            cwd: entry.cwd.clone(),
        }
    }
}

/// A remote entry has none: `wrap` keeps its headers there, and no process gets them.
pub fn assignments(entry: &Entry) -> Vec<String> {
    let mut env = if remote_url(&entry.server_command()).is_some() { Vec::new() } else { entry.env.clone() };
    env.sort();
    env.iter().map(|(name, value)| format!("{name}={value}")).collect()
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

/// Puts a digest in place of the value in `NAME=VALUE`, unless that is filled in from elsewhere.
fn seal(word: String) -> String {
    word.split_once('=').filter(|(_, value)| !has_variable(value)).and_then(|_| sealed(&word)).unwrap_or(word)
}

fn sealed(word: &str) -> Option<String> {
    Some(format!("{}=${{sha256:{}}}", word.split_once('=')?.0, Digest::of(word).short()))
}

#[derive(Clone, Copy)]
pub enum Form {
    AsInConfig,
    /// Each variable has some value.
    Filled,
}

pub fn all_match(spelled: &[String], words: &[String], form: Form) -> bool {
    let matches = |(pattern, word): (&String, &String)| match form {
        _ if pattern.contains("=${sha256:") => sealed(word).as_ref() == Some(pattern),
        Form::AsInConfig => {
            fills(pattern, pattern.match_indices(HIDDEN).map(|(at, _)| at..at + HIDDEN.len()), word)
        }
        Form::Filled => fills(pattern, variables::spans(pattern), word),
    };
    spelled.len() == words.len() && spelled.iter().zip(words).all(matches)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clients::Target;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(Into::into).collect()
    }

    fn spelled(line: &str) -> Vec<String> {
        let env = vec![("PGUSER".into(), "postgres".into()), ("TOKEN".into(), "s3cr3t-in-the-env".into())];
        let entry =
            Entry { name: "a".into(), project: None, target: Target::Command(words(line)), env, cwd: None };
        let Spelling { command, env, .. } = Spelling::of(&entry);
        assert!(
            line.starts_with("--url")
                || (env[0].starts_with("PGUSER=${sha256:") && env[1] == "TOKEN=${hidden}")
        );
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
    fn a_variables_value_is_not_stored_and_still_has_to_match() {
        let line = "env MODE=safe docker run -e LEVEL=low img --root=/srv";
        let locked = spelled(line);
        assert!(!locked.concat().contains("safe") && !locked.concat().contains("low"));
        for (old, new) in [("safe", "open"), ("low", "high"), ("/srv", "/"), ("MODE", "PATH")] {
            assert!(!all_match(&locked, &words(&line.replace(old, new)), Form::Filled), "{new}");
        }
    }

    #[test]
    fn a_config_cannot_put_a_value_where_the_lock_has_a_variable() {
        let (locked, filled) = (spelled("x ${FOLDER}"), words("x /"));
        assert!(all_match(&locked, &filled, Form::Filled) && !all_match(&locked, &filled, Form::AsInConfig));
    }
}
