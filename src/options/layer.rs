//! The options that one place sets: a command line, a table of a policy, or a lock.

use std::collections::BTreeMap;
use std::ffi::OsString;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Options;
use super::definition::{Arity, DEFINED, FIRST_USE, LOCK, OptionInfo};

/// By the options' long names. A lock stores it as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layer(pub(super) BTreeMap<String, Choice>);

/// Values stay as they were written, so that a lock and a message repeat them exactly.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Choice {
    /// `false` also turns off an option that takes values.
    Switch(bool),
    Values(#[serde(serialize_with = "to_texts", deserialize_with = "from_texts")] Vec<OsString>),
}

fn to_texts<S: Serializer>(values: &[OsString], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(values.iter().map(|value| value.to_string_lossy()))
}

fn from_texts<'de, D: Deserializer<'de>>(texts: D) -> Result<Vec<OsString>, D::Error> {
    Ok(Vec::<String>::deserialize(texts)?.into_iter().map(Into::into).collect())
}

impl Choice {
    pub fn is_on(&self) -> bool {
        *self != Self::Switch(false)
    }

    pub fn values(&self) -> &[OsString] {
        if let Self::Values(values) = self { values } else { &[] }
    }

    /// Each option with its dashes, and its value if it takes one.
    pub(super) fn arguments(&self, name: &str) -> Vec<(String, Option<String>)> {
        let opposite = || OptionInfo::find(name).and_then(|(option, _)| option.opposite.as_deref());
        match self {
            Self::Switch(true) => vec![(format!("--{name}"), None)],
            Self::Switch(false) => vec![(format!("--{}", opposite().unwrap_or(name)), None)],
            Self::Values(values) => {
                values.iter().map(|it| (format!("--{name}"), Some(it.to_string_lossy().into()))).collect()
            }
        }
    }
}

impl Layer {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it turns the option on or off.
    pub fn sets(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(Choice::is_on)
    }

    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.get(name).into_iter().flat_map(Choice::values).filter_map(|value| value.to_str())
    }

    pub fn with_sandbox(mut self) -> Self {
        self.0.entry("sandbox".into()).or_insert(Choice::Switch(true));
        self
    }

    pub(super) fn get(&self, name: &str) -> Option<&Choice> {
        self.0.get(name)
    }

    /// One for each option and value, as a command line has it.
    pub fn lines(&self) -> Vec<String> {
        let pairs = self.0.iter().flat_map(|(name, choice)| choice.arguments(name));
        pairs
            .map(|(option, value)| value.map_or(option.clone(), |value| format!("{option} {value}")))
            .collect()
    }
}

/// On a command line it takes the [`Options`] and their opposites.
impl Args for Layer {
    fn augment_args(command: Command) -> Command {
        let opposite = |option: &'static OptionInfo| {
            let name = option.opposite.as_deref()?;
            Some(Arg::new(name).long(name).action(ArgAction::SetTrue).conflicts_with(&*option.id).hide(true))
        };
        let id = |name| OptionInfo::find(name).map_or(name, |(option, _)| &option.id);
        Options::augment_args(command)
            .args(DEFINED.iter().filter_map(opposite))
            .mut_arg(id(LOCK), |argument| argument.conflicts_with(id(FIRST_USE)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Layer {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let was_typed = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
        let choice = |option: &'static OptionInfo| {
            let choice = match option.takes {
                _ if option.opposite.as_deref().is_some_and(was_typed) => Choice::Switch(false),
                _ if !was_typed(&option.id) => return None,
                Arity::Nothing => Choice::Switch(true),
                _ => Choice::Values(matches.get_raw(&option.id)?.map(Into::into).collect()),
            };
            Some((option.name.clone(), choice))
        };
        Ok(Self(DEFINED.iter().filter_map(choice).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|layer| *self = layer)
    }
}
