//! Spots secrets that are written out in a config.

use std::collections::BTreeSet;

use super::{Entry, HEADER_VARIABLE, Transport};
use crate::base::secrets::{is_secret_name, secrets_in_variable, secrets_within};
use crate::base::variables::{self, expand};

pub struct Secret {
    /// Where it is, in words that hold no part of it.
    pub place: String,
    pub value: String,
}

/// One for each place that has any.
pub fn secrets_of(entry: &Entry) -> Vec<Secret> {
    let headers = entry.headers();
    let header_of =
        |variable: &str| headers.iter().find_map(|header| header.strip_suffix(&format!(": ${{{variable}}}")));
    let mut found: Vec<(String, Vec<String>)> = Vec::new();
    found.extend(entry.env.iter().map(|(name, value)| {
        (format!("the variable {name}"), secrets_in_variable(header_of(name).unwrap_or(name), value))
    }));
    match &entry.transport {
        Transport::Command(words) => {
            found.extend(words.first().map(|program| ("the command".into(), secrets_within("", program))));
            // Our own `--secret` and `--name` are followed by a name.
            let ours = entry.wrapper().map_or(0, |wrapper| words.len() - wrapper.command.len());
            let is_name =
                |word: &String| ["--secret", "--header-env", "--name"].iter().any(|it| word.starts_with(it));
            let pairs = words.windows(2).enumerate().filter(|(index, pair)| {
                *index >= ours || !(is_name(&pair[1]) || (is_name(&pair[0]) && !pair[0].contains('=')))
            });
            found.extend(pairs.map(|(index, pair)| {
                (format!("argument {}", index + 1), secrets_within(&pair[0], &pair[1]))
            }));
        }
        Transport::Remote { url, headers, .. } => {
            found.push(("the URL".into(), secrets_within("", url)));
            found.extend(
                headers
                    .iter()
                    .map(|(name, value)| (format!("the header {name}"), secrets_in_variable(name, value))),
            );
        }
        Transport::Unknown(_) => {}
    }
    found
        .into_iter()
        .filter_map(|(place, values)| Some(Secret { place, value: values.into_iter().next()? }))
        .collect()
}

/// The client's variables from which the entry takes what goes by a secret's name.
pub fn secret_variables(entry: &Entry) -> BTreeSet<String> {
    let words = entry.target().map(|target| target.stored_words()).unwrap_or_default();
    let texts = entry
        .env
        .iter()
        .cloned()
        .chain(words.into_iter().chain(entry.headers()).map(|it| (String::new(), it)));
    let in_text = |(name, text): (String, String)| {
        let variables = variables::spans(&text).filter_map(|at| expand(&text[at], |_| None).err());
        let is_secret =
            |it: &String| (is_secret_name(&name) || is_secret_name(it)) && !it.starts_with(HEADER_VARIABLE);
        variables.filter(is_secret).collect::<Vec<_>>()
    };
    texts.flat_map(in_text).collect()
}
