//! What one place says of the options, as against what it leaves to the next.

use std::ffi::OsString;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use super::Options;
use super::definition::{DEFINED, Defined, RIVALS, Takes};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layer(pub(super) Vec<Choice>);

#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub option: &'static Defined,
    /// `None` says no. A switch that is on has no values.
    pub values: Option<Vec<OsString>>,
    /// In a policy.
    pub line: Option<usize>,
}

impl Layer {
    pub fn speaks_of(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn with_sandbox(mut self) -> Self {
        let switch = Defined::find("sandbox").filter(|_| !self.speaks_of("sandbox"));
        self.0.extend(switch.map(|(option, _)| Choice { option, values: Some(Vec::new()), line: None }));
        self
    }

    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        let values = self.get(name).into_iter().flat_map(|choice| choice.values.iter().flatten());
        values.filter_map(|value| value.to_str())
    }

    pub(super) fn get(&self, name: &str) -> Option<&Choice> {
        self.0.iter().find(|choice| choice.option.name == name)
    }
}

impl Choice {
    /// What [`Options::parse`] takes. Saying no takes no words.
    pub(super) fn words(&self) -> Vec<OsString> {
        let name = &self.option.name;
        match self.values.as_deref() {
            None => Vec::new(),
            Some([]) => vec![format!("--{name}").into()],
            Some(values) => values
                .iter()
                .map(|value| [format!("--{name}=").as_ref(), &**value].join("".as_ref()))
                .collect(),
        }
    }
}

/// On a command line it takes the [`Options`] and their opposites.
impl Args for Layer {
    fn augment_args(command: Command) -> Command {
        let opposite = |option: &'static Defined| {
            let name = option.opposite.as_deref()?;
            Some(Arg::new(name).long(name).action(ArgAction::SetTrue).conflicts_with(&*option.id).hide(true))
        };
        let id = |name| Defined::find(name).map_or(name, |(option, _)| &option.id);
        Options::augment_args(command)
            .args(DEFINED.iter().filter_map(opposite))
            .mut_arg(id(RIVALS.0), |argument| argument.conflicts_with(id(RIVALS.1)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Layer {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let was_typed = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
        let choice = |option: &'static Defined| {
            let values = if was_typed(&option.id) {
                let typed = matches.get_raw(&option.id).filter(|_| option.takes != Takes::Nothing);
                Some(typed.into_iter().flatten().map(Into::into).collect())
            } else {
                option.opposite.as_deref().filter(|opposite| was_typed(opposite))?;
                None
            };
            Some(Choice { option, values, line: None })
        };
        Ok(Self(DEFINED.iter().filter_map(choice).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|layer| *self = layer)
    }
}
