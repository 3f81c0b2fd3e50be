//! One option as it is in force, and the place that set it.

use std::fmt;
use std::path::PathBuf;

use serde_json::Value;

use super::definition::{Arity, OFF_UNDER_A_LOCK, ON_BY_DEFAULT, OptionInfo};
use super::layer::Choice;
use crate::base::text::position;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OptionSource {
    Policy { path: PathBuf, line: Option<usize> },
    Lock(PathBuf),
    CommandLine,
    Default,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub(super) option: &'static OptionInfo,
    pub(super) choice: Choice,
    pub source: OptionSource,
}

impl Setting {
    pub(super) fn by_default(option: &'static OptionInfo, is_under_lock: bool) -> Self {
        let name = &option.name.as_str();
        let is_on = ON_BY_DEFAULT.contains(name) && !(is_under_lock && OFF_UNDER_A_LOCK.contains(name));
        let choice =
            option.default.clone().map_or(Choice::Switch(is_on), |value| Choice::Values(vec![value]));
        Self { option, choice, source: OptionSource::Default }
    }

    pub fn name(&self) -> &'static str {
        &self.option.name
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.choice.values().iter().filter_map(|value| value.to_str())
    }

    pub fn is_off_by_default(&self) -> bool {
        self.source == OptionSource::Default && !self.choice.is_on()
    }

    /// As a policy would have it, but null where that says false to an option that takes one value.
    pub fn value(&self) -> Value {
        let mut values = self.choice.values().iter().map(|value| value.to_string_lossy());
        match self.option.takes {
            Arity::Nothing => self.choice.is_on().into(),
            Arity::One => values.next().into(),
            Arity::Many => values.collect(),
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.choice {
            Choice::Switch(is_on) => f.write_str(if *is_on { "on" } else { "off" }),
            Choice::Values(values) => f.write_str(&values.join(", ".as_ref()).to_string_lossy()),
        }
    }
}

impl fmt::Display for OptionSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Policy { path, line } => f.write_str(&position(path, *line)),
            Self::Lock(path) => path.display().fmt(f),
            Self::CommandLine => f.write_str("command line"),
            Self::Default => f.write_str("default"),
        }
    }
}
