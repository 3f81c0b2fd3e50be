//! An entry's launch, with a stand-in for everything that could be a secret.

use std::ffi::OsString;
use std::path::Path;

use crate::base::secrets::{secret_in, secrets_in_argument};
use crate::base::variables::has_variable;
use crate::launch::runner::words;
use crate::launch::upstream::CommandSpec;
use crate::ops::PinnedEntry;

/// Many servers exit if their token is unset, and few check it before they list.
const STAND_IN: &str = "not-given-in-a-trial";

pub fn without_secrets(PinnedEntry { entry, options, spec, .. }: &PinnedEntry) -> CommandSpec {
    let (filled, written) =
        (words(&spec.command), entry.target().map(|it| it.command().to_vec()).unwrap_or_default());
    let previous = [""].into_iter().chain(filled.iter().map(String::as_str));
    let word = |((filled, written), previous): ((&String, &String), &str)| {
        hidden(written, filled, &secrets_in_argument(previous, filled))
    };
    let variable = |(name, written): &(String, String)| {
        let filled =
            spec.env.iter().find(|(it, _)| it == name.as_str()).and_then(|(_, value)| value.to_str());
        let filled = filled.unwrap_or(written);
        let secrets: Vec<_> =
            secret_in(name, filled).into_iter().chain(secrets_in_argument("", filled)).collect();
        (name.into(), hidden(written, filled, &secrets))
    };
    let from_keychain = options.secret.iter().map(|name| (name.into(), STAND_IN.into()));
    CommandSpec {
        command: filled.iter().zip(&written).zip(previous).map(word).collect(),
        env: entry.env.iter().map(variable).chain(from_keychain).collect(),
        ..spec.clone()
    }
}

/// A value that the client fills in from elsewhere counts as a secret too, unless it is a path.
fn hidden(written: &str, filled: &str, secrets: &[&str]) -> OsString {
    let name = written.split_inclusive('=').next().filter(|it| it.ends_with('=') && !it.contains(['$', '{']));
    let value = name.and_then(|name| filled.strip_prefix(name)).unwrap_or(filled);
    let is_path = Path::new(value).is_absolute() && std::env::split_paths(value).any(|it| it.exists());
    if has_variable(written) && !is_path {
        return format!("{}{STAND_IN}", name.unwrap_or_default()).into();
    }
    secrets.iter().fold(filled.to_owned(), |text, secret| text.replace(secret, STAND_IN)).into()
}
