//! Which layer decides each option.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::definition::{DEFINED, Defined, RIVALS, Takes};
use super::layer::Choice;
use super::policy::Policy;
use super::{Layer, Options, OptionsError, Policies, ProxyLine, wrong_usage};
use crate::text::position;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Policy { path: PathBuf, line: Option<usize> },
    CommandLine,
    Default,
}

/// One option as it is in force.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    choice: Choice,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InForce {
    pub options: Options,
    /// The same, one by one, less those that do not apply to this server.
    pub settings: Vec<Setting>,
    /// What people have declared, such as the server's `owner`.
    pub notes: BTreeMap<String, String>,
}

/// A layer that applies to a server.
struct Rank<'a> {
    layer: &'a Layer,
    /// `None` for the command line.
    policy: Option<&'a Policy>,
    /// Defaults can hold grants for those servers that have a sandbox.
    is_for_all: bool,
}

impl Policy {
    fn ranks(&self, name: Option<&str>) -> impl Iterator<Item = Rank<'_>> {
        let own = name.and_then(|name| self.servers.get(name)).map(|table| (table, false));
        let tables = own.into_iter().chain([(&self.defaults, true)]);
        tables.map(|(table, is_for_all)| Rank { layer: &table.layer, policy: Some(self), is_for_all })
    }
}

impl Rank<'_> {
    fn source_of(&self, choice: &Choice) -> Source {
        let in_policy = |policy: &Policy| Source::Policy { path: policy.path.clone(), line: choice.line };
        self.policy.map_or(Source::CommandLine, in_policy)
    }

    /// A grant that nothing turns the sandbox on for would look like a limit, and be none.
    fn lacks(&self, choice: &Choice, switch: &str) -> OptionsError {
        match self.source_of(choice) {
            Source::Policy { path, line } => {
                let cause = format!("{} means nothing without {switch} = true", choice.option.name);
                OptionsError::Policy { path, line, cause }
            }
            _ => OptionsError::CommandLine(format!("this also needs --{switch}")),
        }
    }
}

impl Policies {
    /// From the strongest: the machine's policy, the command line, the user's policy.
    pub fn resolve(&self, line: &ProxyLine) -> Result<InForce, OptionsError> {
        let name = line.name.as_deref();
        let typed = Rank { layer: &line.layer, policy: None, is_for_all: false };
        let ranks: Vec<_> = self.machine.ranks(name).chain([typed]).chain(self.user.ranks(name)).collect();
        let strongest = |name: &str| ranks.iter().find_map(|rank| Some((rank, rank.layer.get(name)?)));
        let is_on = |name: &str| strongest(name).is_some_and(|(_, choice)| choice.values.is_some());

        let mut settings = Vec::new();
        for option in DEFINED.iter() {
            let said = strongest(&option.name);
            if let (Some(switch), Some((rank, choice))) = (option.needs(), said)
                && choice.values.is_some()
                && !rank.is_for_all
                && strongest(switch).is_none()
            {
                return Err(rank.lacks(choice, switch));
            }
            let applies = option.needs().is_none_or(is_on)
                && !(option.is_local() && line.url.is_some())
                && !(option.name == RIVALS.1 && is_on(RIVALS.0));
            let setting = |(rank, choice): (&Rank, &Choice)| Setting {
                choice: choice.clone(),
                source: rank.source_of(choice),
            };
            settings.extend(applies.then(|| said.map_or_else(|| Setting::by_default(option), setting)));
        }
        let options = Options::parse(settings.iter().flat_map(|setting| setting.choice.words()));
        let options = options.map_err(|error| OptionsError::CommandLine(wrong_usage(&error)))?;
        if options.lock.is_some() && name.is_none() {
            return Err(OptionsError::CommandLine("--lock needs --name".into()));
        }
        let weakest_first = [&self.user, &self.machine].into_iter().flat_map(|policy| {
            [&policy.defaults].into_iter().chain(name.and_then(|name| policy.servers.get(name)))
        });
        Ok(InForce {
            options,
            settings,
            notes: weakest_first.flat_map(|table| table.notes.clone()).collect(),
        })
    }
}

impl InForce {
    pub fn source_of(&self, name: &str) -> Option<&Source> {
        self.settings.iter().find(|setting| setting.name() == name).map(|setting| &setting.source)
    }

    pub fn to_json(&self) -> Value {
        let member =
            |it: &Setting| (it.name(), json!({ "value": it.value(), "source": it.source.to_string() }));
        self.settings.iter().map(member).collect()
    }
}

impl Setting {
    fn by_default(option: &'static Defined) -> Self {
        let values = option.default.clone().map(|value| vec![value]);
        Self { choice: Choice { option, values, line: None }, source: Source::Default }
    }

    pub fn name(&self) -> &'static str {
        &self.choice.option.name
    }

    pub fn is_off_by_default(&self) -> bool {
        self.source == Source::Default && self.choice.values.is_none()
    }

    /// As a policy would have it, but null where that says false to an option that takes one value.
    pub fn value(&self) -> Value {
        let mut values = self.choice.values.iter().flatten().map(|value| value.to_string_lossy());
        match self.choice.option.takes {
            Takes::Nothing => self.choice.values.is_some().into(),
            Takes::One => values.next().into(),
            Takes::Many => values.collect(),
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.choice.values.as_deref() {
            None => f.write_str("off"),
            Some([]) => f.write_str("on"),
            Some(values) => f.write_str(&values.join(", ".as_ref()).to_string_lossy()),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Policy { path, line } => f.write_str(&position(path, *line)),
            Self::CommandLine => f.write_str("command line"),
            Self::Default => f.write_str("default"),
        }
    }
}
