//! Which layer decides each option.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::definition::{DEFINED, Defined, OFF_UNDER_A_LOCK, ON_BY_DEFAULT, RIVALS, Takes};
use super::layer::Choice;
use super::policy::Policy;
use super::team::NOT_IN_A_LOCK;
use super::{
    Layer, LockedOptions, Options, OptionsError, Policies, ProjectPolicy, ProxyLine, Team, wrong_usage,
};
use crate::base::text::position;
use crate::packages::Denied;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Policy { path: PathBuf, line: Option<usize> },
    Lock(PathBuf),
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
    pub denied: Denied,
    pub overruled: Vec<Overruled>,
}

/// What the entry or the user's policy asks for, and a lock or the machine's policy does not allow.
#[derive(Clone, Debug, PartialEq)]
pub struct Overruled {
    asked: Setting,
    in_force: Setting,
}

/// A layer that applies to a server.
struct Rank<'a> {
    layer: &'a Layer,
    /// With no line.
    source: Source,
    /// Defaults can hold grants for those servers that have a sandbox.
    is_for_all: bool,
    /// The lock that stands above it.
    above: Option<&'a Team>,
}

impl Policy {
    fn ranks<'a>(&'a self, name: Option<&str>, above: Option<&'a Team>) -> impl Iterator<Item = Rank<'a>> {
        let own = name.and_then(|name| self.servers.get(name)).map(|table| (table, false));
        own.into_iter().chain([(&self.defaults, true)]).map(move |(table, is_for_all)| {
            let source = Source::Policy { path: self.path.clone(), line: None };
            Rank { layer: &table.layer, source, is_for_all, above }
        })
    }
}

impl<'a> Rank<'a> {
    fn of(layer: &'a Layer, source: Source, above: Option<&'a Team>) -> Self {
        Self { layer, source, is_for_all: false, above }
    }

    fn get(&self, name: &str) -> Option<&'a Choice> {
        let is_typed = self.source == Source::CommandLine;
        self.layer
            .get(name)
            .filter(|it| self.above.is_none_or(|team| team.leaves_open(it, self.layer, is_typed)))
    }

    fn source_of(&self, choice: &Choice) -> Source {
        match self.source.clone() {
            Source::Policy { path, .. } => Source::Policy { path, line: choice.line },
            source => source,
        }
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

/// Each option that applies, from the first of the `ranks` that speaks of it.
fn settings_of(ranks: &[Rank], is_remote: bool) -> Result<Vec<Setting>, OptionsError> {
    let strongest = |name: &str| ranks.iter().find_map(|rank| Some((rank, rank.get(name)?)));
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
            && !(option.is_local() && is_remote)
            && !(option.name == RIVALS.1 && is_on(RIVALS.0));
        let setting = |(rank, choice): (&Rank, &Choice)| Setting {
            choice: choice.clone(),
            source: rank.source_of(choice),
        };
        settings.extend(
            applies.then(|| said.map_or_else(|| Setting::by_default(option, is_on(RIVALS.0)), setting)),
        );
    }
    Ok(settings)
}

impl Policies {
    /// From the strongest: the machine's policy, the team's lock, the command line, the user's policy.
    fn ranks<'a>(&'a self, line: &'a ProxyLine, team: Option<&'a Team>) -> Vec<Rank<'a>> {
        let name = line.name.as_deref();
        let locked = team.map(|team| Rank::of(&team.layer, Source::Lock(team.lock.clone()), None));
        let typed = Rank::of(&line.layer, Source::CommandLine, team);
        self.machine
            .ranks(name, None)
            .chain(locked)
            .chain([typed])
            .chain(self.user.ranks(name, team))
            .collect()
    }

    /// The lock that the server runs under, as it is named. The other options depend on what that holds.
    pub fn lock_of(&self, line: &ProxyLine) -> Option<PathBuf> {
        let choice = self.ranks(line, None).iter().find_map(|rank| rank.get(RIVALS.0))?;
        choice.values.as_ref()?.first().map(Into::into)
    }

    /// `team` is `None` with no lock.
    pub fn resolve(&self, line: &ProxyLine, team: Option<&Team>) -> Result<InForce, OptionsError> {
        let (name, ranks) = (line.name.as_deref(), self.ranks(line, team));
        let settings = settings_of(&ranks, line.url.is_some())?;
        let options = Options::parse(settings.iter().flat_map(|setting| setting.choice.words()));
        let options = options.map_err(|error| OptionsError::CommandLine(wrong_usage(&error)))?;
        if options.lock.is_some() && name.is_none() {
            return Err(OptionsError::CommandLine("--lock needs --name".into()));
        }
        let own_ranks = &ranks[self.machine.ranks(name, None).count() + team.iter().len()..];
        let overruled = settings.iter().filter_map(|it| Overruled::of(it, own_ranks, team)).collect();
        let of_team = team.into_iter().flat_map(|team| team.notes.clone());
        let notes = self.user.notes(name).chain(of_team).chain(self.machine.notes(name)).collect();
        let denied = team.into_iter().fold(self.denied(), |all, team| all.and(&team.denied));
        Ok(InForce { options, settings, notes, denied, overruled })
    }
}

impl Overruled {
    /// `own_ranks` are those below the lock and the machine's policy.
    fn of(in_force: &Setting, own_ranks: &[Rank], team: Option<&Team>) -> Option<Self> {
        let (rank, choice) =
            own_ranks.iter().find_map(|rank| Some((rank, rank.layer.get(in_force.name())?)))?;
        let asked = Setting { choice: choice.clone(), source: rank.source_of(choice) };
        // A lock has paths from its project's folder, and lists in order, so its values can be spelled otherwise.
        let is_by_lock = matches!(in_force.source, Source::Lock(_));
        let is_as_locked = is_by_lock && team.is_some_and(|it| it.has_values_of(choice, &in_force.choice));
        let source = match team {
            Some(team)
                if rank.get(in_force.name()).is_none() && !is_by_lock && !in_force.is_above(own_ranks) =>
            {
                Source::Lock(team.lock.clone())
            }
            _ => in_force.source.clone(),
        };
        (asked.value() != in_force.value() && !is_as_locked)
            .then(|| Self { asked, in_force: Setting { source, ..in_force.clone() } })
    }

    pub fn name(&self) -> &'static str {
        self.asked.name()
    }

    pub fn is_of_entry(&self) -> bool {
        self.asked.source == Source::CommandLine
    }

    pub fn is_by_lock(&self) -> bool {
        matches!(self.in_force.source, Source::Lock(_))
    }
}

impl fmt::Display for Overruled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { asked, in_force } = self;
        let asker = if self.is_of_entry() { "its entry".into() } else { asked.source.to_string() };
        write!(
            f,
            "{} is {in_force}, because {} overrules {asker}, which has it {asked}",
            self.name(),
            in_force.source
        )?;
        match self.is_by_lock() && self.is_of_entry() {
            true => {
                f.write_str("; `mcp-pin lock` takes in an entry's options, unless mcp-pin.toml sets them")
            }
            false => Ok(()),
        }
    }
}

impl ProjectPolicy {
    /// What it comes to above this command line.
    fn settings_above(&self, line: &ProxyLine) -> Result<Vec<Setting>, OptionsError> {
        let typed = Rank::of(&line.layer, Source::CommandLine, None);
        let ranks: Vec<_> = self.0.ranks(line.name.as_deref(), None).chain([typed]).collect();
        settings_of(&ranks, line.url.is_some())
    }

    /// What it sets otherwise than this command line does.
    pub fn overruling(&self, line: &ProxyLine) -> Vec<Setting> {
        let [mut all, own] = [self, &Self::default()].map(|it| it.settings_above(line).unwrap_or_default());
        all.retain(|it| {
            line.layer.speaks_of(it.name())
                && !own.iter().any(|own| (own.name(), own.value()) == (it.name(), it.value()))
        });
        all
    }

    /// What a lock holds for an entry with this command line. `place` makes a path one that holds from the project's
    /// folder, and is told whether the path is the entry's own.
    pub fn options_to_lock(
        &self,
        line: &ProxyLine,
        place: impl Fn(&str, bool) -> String,
    ) -> Result<LockedOptions, OptionsError> {
        let mut locked = LockedOptions::default();
        for setting in self.settings_above(line)? {
            if setting.source != Source::Default && !NOT_IN_A_LOCK.contains(&setting.name()) {
                locked.add(&setting.choice, |path| place(path, setting.source == Source::CommandLine));
            }
        }
        Ok(locked)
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
    fn by_default(option: &'static Defined, is_under_lock: bool) -> Self {
        let name = &option.name.as_str();
        let is_on = ON_BY_DEFAULT.contains(name) && !(is_under_lock && OFF_UNDER_A_LOCK.contains(name));
        let values = option.default.clone().map(|value| vec![value]).or(is_on.then(Vec::new));
        Self { choice: Choice { option, values, line: None }, source: Source::Default }
    }

    pub fn name(&self) -> &'static str {
        &self.choice.option.name
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.choice.values.iter().flatten().filter_map(|value| value.to_str())
    }

    /// Whether it comes from another policy than those of these ranks.
    fn is_above(&self, ranks: &[Rank]) -> bool {
        let Source::Policy { path, .. } = &self.source else { return false };
        !ranks.iter().any(|rank| matches!(&rank.source, Source::Policy { path: own, .. } if own == path))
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
            Self::Lock(path) => path.display().fmt(f),
            Self::CommandLine => f.write_str("command line"),
            Self::Default => f.write_str("default"),
        }
    }
}
