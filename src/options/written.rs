//! An entry's options as its config spells them, with their order and their variables, for editing.
//!
//! What they mean is never read from here: [`WrittenOptions::parse`] hands them to the proxy's parser.

use clap::{Args, FromArgMatches};

use super::definition::{Arity, DEFINED, FIRST_USE, LOCK, OptionInfo, bare_command};
use super::{Layer, OptionsError, ProxyLine, wrong_usage};

pub const GRANTS: [&str; 3] = ["--allow-read", "--allow-write", "--allow-net"];

/// Each option with its dashes, and its value if it takes one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WrittenOptions(Vec<(String, Option<String>)>);

fn defined(option: &str) -> Option<(&'static OptionInfo, bool)> {
    OptionInfo::find(option.strip_prefix("--")?)
}

impl WrittenOptions {
    /// True for an option that we do not know, since most have a value.
    pub fn takes_value(option: &str) -> bool {
        defined(option).is_none_or(|(option, is_opposite)| !is_opposite && option.takes != Arity::Nothing)
    }

    pub fn of(layer: &Layer) -> Self {
        let in_order = DEFINED.iter().filter_map(|it| Some(layer.get(&it.name)?.arguments(&it.name)));
        Self(in_order.flatten().collect())
    }

    /// As the proxy reads them. `--home` is not the proxy's alone, and is left out.
    pub fn parse(&self) -> Result<ProxyLine, OptionsError> {
        let words = self.kept(|option| option != "--home").words();
        let matches = ProxyLine::augment_args(bare_command()).try_get_matches_from(words);
        let line = matches.and_then(|matches| ProxyLine::from_arg_matches(&matches));
        line.map_err(|error| OptionsError::CommandLine(wrong_usage(&error)))
    }

    /// With `fill` applied to each value that the parser refuses as it stands, as it does a variable for a number.
    pub fn filled<E>(&self, fill: impl Fn(&str) -> Result<String, E>) -> Result<Self, E> {
        let filled = |pair: &(String, Option<String>)| match &pair.1 {
            Some(value) if defined(&pair.0).is_some() && Self(vec![pair.clone()]).parse().is_err() => {
                Ok((pair.0.clone(), Some(fill(value)?)))
            }
            _ => Ok(pair.clone()),
        };
        self.0.iter().map(filled).collect::<Result<_, _>>().map(Self)
    }

    pub fn add(&mut self, option: &str, value: Option<impl Into<String>>) {
        self.0.push((option.into(), value.map(Into::into)));
    }

    pub fn has(&self, option: &str) -> bool {
        self.0.iter().any(|(name, _)| name == option)
    }

    /// Whether it turns the sandbox on, or grants it something.
    pub fn speaks_of_sandbox(&self) -> bool {
        self.has("--sandbox") || GRANTS.iter().any(|grant| self.has(grant))
    }

    pub fn values<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(name, _)| name == option).filter_map(|(_, value)| value.as_deref())
    }

    pub fn value<'a>(&'a self, option: &'a str) -> Option<&'a str> {
        self.values(option).next()
    }

    /// With `change` applied to the values of one option.
    pub fn mapped(&self, option: &str, change: impl Fn(&str) -> String) -> Self {
        let changed = |(name, value): &(String, Option<String>)| {
            (name.clone(), if name == option { value.as_deref().map(&change) } else { value.clone() })
        };
        Self(self.0.iter().map(changed).collect())
    }

    pub fn kept(&self, keeps: impl Fn(&str) -> bool) -> Self {
        Self(self.0.iter().filter(|(option, _)| keeps(option)).cloned().collect())
    }

    /// Without those that are about a process on this machine.
    pub fn for_remote(&self) -> Self {
        self.kept(|option| defined(option).is_none_or(|(option, _)| !option.is_local()))
    }

    /// Without the option of this name, its opposite, and the options that need it.
    pub fn without(&self, name: &str) -> Self {
        self.kept(|option| defined(option).is_none_or(|(it, _)| it.name != name && it.needs() != Some(name)))
    }

    /// These options, with each that `newer` sets differently replaced, and less what it contradicts.
    pub fn updated(&self, newer: &Self) -> Self {
        let differs =
            |name: &str| newer.has(name) && !(self.has(name) && self.values(name).eq(newer.values(name)));
        let news = newer.kept(differs);
        let mut updated = self.kept(|name| !differs(name));
        for (option, says_no) in news.0.iter().filter_map(|(name, _)| defined(name)) {
            updated = match says_no {
                true => updated.without(&option.name),
                false if option.name == LOCK => updated.without(LOCK).without(FIRST_USE),
                false => updated.kept(|other| defined(other) != Some((option, true))),
            };
        }
        updated.0.extend(news.0);
        updated
    }

    /// Those that `other` does not have just so.
    pub fn beyond(&self, other: &Self) -> Self {
        Self(self.0.iter().filter(|pair| !other.0.contains(pair)).cloned().collect())
    }

    pub fn words(&self) -> Vec<String> {
        self.words_joining(&[])
    }

    /// With each of the `joined` options and its value as one word.
    pub fn words_joining(&self, joined: &[&str]) -> Vec<String> {
        let words = |(name, value): &(String, Option<String>)| match value {
            Some(value) if value.starts_with('-') || joined.contains(&name.as_str()) => {
                vec![format!("{name}={value}")]
            }
            _ => [name].into_iter().chain(value).cloned().collect(),
        };
        self.0.iter().flat_map(words).collect()
    }
}
