//! The options that a lock holds for a server, and what the layers below it may still add.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::definition::{Defined, Takes};
use super::layer::Choice;
use super::{Layer, Options};
use crate::packages::Denied;

/// A lock takes the place of these.
pub(super) const NOT_IN_A_LOCK: [&str; 3] = ["lock", "first-use", "pin-code"];
/// With the sandbox's grants and `env`, these are what would undo a reviewed setup.
const LOOSENING: [&str; 3] = ["notify", "allow-daemon", "no-call-log"];
const PATHS: [&str; 3] = ["allow-read", "allow-write", "notify"];

/// A lock, as a layer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Team {
    pub lock: PathBuf,
    pub layer: Layer,
    pub notes: BTreeMap<String, String>,
    pub denied: Denied,
}

/// As the lock stores them, by their keys in a policy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockedOptions(BTreeMap<String, Said>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
enum Said {
    Switch(bool),
    Values(Vec<String>),
}

impl LockedOptions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `place` makes a path one that holds from the project's folder.
    pub(super) fn add(&mut self, choice: &Choice, place: impl Fn(&str) -> String) {
        let name = &choice.option.name;
        let said = match &choice.values {
            Some(values) if choice.option.takes != Takes::Nothing => {
                let values = values.iter().map(|it| it.to_string_lossy());
                let mut values: Vec<_> =
                    values.map(|it| if is_a_path(name, &it) { place(&it) } else { it.into() }).collect();
                values.sort();
                values.dedup();
                Said::Values(values)
            }
            values => Said::Switch(values.is_some()),
        };
        self.0.insert(name.clone(), said);
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|said| *said != Said::Switch(false))
    }

    pub fn values(&self, name: &str) -> &[String] {
        if let Some(Said::Values(values)) = self.0.get(name) { values } else { &[] }
    }

    /// Lets a clean environment pass the variables that the entry itself sets, which a policy cannot know.
    pub fn pass_variables<'a>(&mut self, names: impl Iterator<Item = &'a String>) {
        let mut all: Vec<_> = names.cloned().chain(self.values("env").to_vec()).collect();
        all.sort();
        all.dedup();
        if self.is_on("clean-env") && !all.is_empty() {
            self.0.insert("env".into(), Said::Values(all));
        }
    }

    /// One for each option and value, as a command line would have it.
    pub fn lines(&self) -> Vec<String> {
        let lines = |(name, said): (&String, &Said)| match said {
            Said::Switch(true) => vec![format!("--{name}")],
            Said::Switch(false) => {
                let opposite = Defined::find(name).and_then(|(option, _)| option.opposite.as_ref());
                vec![format!("--{}", opposite.unwrap_or(name))]
            }
            Said::Values(values) => values.iter().map(|value| format!("--{name} {value}")).collect(),
        };
        self.0.iter().flat_map(lines).collect()
    }

    /// `fill` is given an option's name and one value, and puts variables' values in. The error is its own, or
    /// `unknown()` for what no mcp-pin of this version would have written.
    pub fn layer<E>(
        &self,
        project: &Path,
        fill: impl Fn(&str, &str) -> Result<String, E>,
        unknown: impl Fn() -> E,
    ) -> Result<Layer, E> {
        let choice = |(name, said): (&String, &Said)| {
            let found = Defined::find(name).filter(|(_, is_opposite)| !is_opposite);
            let (option, _) =
                found.filter(|_| !NOT_IN_A_LOCK.contains(&name.as_str())).ok_or_else(&unknown)?;
            let whole = |value: &String| {
                let value = fill(name, value)?;
                let is_relative = is_a_path(name, &value) && !value.starts_with('~');
                Ok(if is_relative {
                    PathBuf::from_iter(project.join(value).components()).into()
                } else {
                    value.into()
                })
            };
            let values = match said {
                Said::Switch(is_on) => is_on.then(Vec::new),
                Said::Values(values) => Some(values.iter().map(whole).collect::<Result<_, E>>()?),
            };
            let choice = Choice { option, values, line: None };
            Options::parse(choice.words()).map(|_| choice).map_err(|_| unknown())
        };
        self.0.iter().map(choice).collect::<Result<_, E>>().map(Layer)
    }
}

/// A program with a bare name is looked for on PATH.
fn is_a_path(option: &str, value: &str) -> bool {
    PATHS.contains(&option) && (option != "notify" || value.contains(['/', '\\']))
}

impl Team {
    /// Whether `locked` has each of the values of `asked`, or the whole path that ends as it does.
    pub(super) fn has_values_of(&self, asked: &Choice, locked: &Choice) -> bool {
        let Some((asked_for, held)) = asked.values.as_ref().zip(locked.values.as_ref()) else { return false };
        let is_held = |value: &OsString| {
            let relative: PathBuf =
                Path::new(value).components().filter(|it| *it != Component::CurDir).collect();
            let is_path = PATHS.contains(&asked.option.name.as_str());
            held.iter().any(|it| it == value || (is_path && Path::new(it).ends_with(&relative)))
        };
        asked_for.iter().all(is_held)
    }

    /// Whether a layer below the lock may make this choice. A pull request can write the command line, and through
    /// `--home` the user's policy too, so neither can loosen what was reviewed.
    pub(super) fn leaves_open(&self, choice: &Choice, layer: &Layer, is_typed: bool) -> bool {
        let name = choice.option.name.as_str();
        match (&choice.values, choice.option.needs()) {
            (None, needs) => !is_typed || needs.is_some() || LOOSENING.contains(&name) && name != "notify",
            (Some(_), Some(switch)) => {
                !self.layer.speaks_of(switch) && (!is_typed || layer.speaks_of(switch))
            }
            (Some(_), None) => !LOOSENING.contains(&name),
        }
    }
}
