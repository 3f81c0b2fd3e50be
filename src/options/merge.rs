//! Merges the layers: each option comes from the strongest layer that sets it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::definition::{DEFINED, Defined, RIVALS};
use super::lock_layer::{NOT_IN_A_LOCK, has_values_of};
use super::policy::{Policy, Table};
use super::{Layer, Options, OptionsError, Policies, ProjectPolicy, ProxyLine, Setting, Source, Team};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct InForce {
    pub options: Options,
    /// The same, one by one, less those that do not apply to this server.
    pub settings: Vec<Setting>,
    /// What people have declared, such as the server's `owner`.
    pub notes: BTreeMap<String, String>,
    pub overruled: Vec<Overruled>,
}

/// What the entry or the user's policy asks for, and a lock or the machine's policy does not allow.
#[derive(Clone, Debug, PartialEq)]
pub struct Overruled {
    asked: Setting,
    in_force: Setting,
}

/// A layer that applies to a server.
enum Rank<'a> {
    Policy { path: &'a Path, table: &'a Table, is_defaults: bool },
    Lock(&'a Team),
    CommandLine(&'a Layer),
}

/// The layers of one server, from the strongest.
struct Ranks<'a> {
    above: Vec<Rank<'a>>,
    /// The entry's and the user's own, which a lock limits.
    own: Vec<Rank<'a>>,
    team: Option<&'a Team>,
}

impl Policy {
    fn ranks(&self, name: Option<&str>) -> impl Iterator<Item = Rank<'_>> {
        let own = name.and_then(|name| self.servers.get(name)).map(|table| (table, false));
        let tables = own.into_iter().chain([(&self.defaults, true)]);
        tables.map(|(table, is_defaults)| Rank::Policy { path: &self.path, table, is_defaults })
    }
}

impl Rank<'_> {
    fn layer(&self) -> &Layer {
        match self {
            Self::Policy { table: Table { layer, .. }, .. } | Self::Lock(Team { layer, .. }) => layer,
            Self::CommandLine(layer) => layer,
        }
    }

    fn setting(&self, option: &'static Defined) -> Option<Setting> {
        let choice = self.layer().get(&option.name)?.clone();
        let source = match self {
            Self::Policy { path, table, .. } => {
                Source::Policy { path: path.into(), line: table.lines.get(&option.name).copied() }
            }
            Self::Lock(team) => Source::Lock(team.lock.clone()),
            Self::CommandLine(_) => Source::CommandLine,
        };
        Some(Setting { option, choice, source })
    }

    fn is_allowed_to_set(&self, option: &Defined, team: Option<&Team>) -> bool {
        team.is_none_or(|team| team.leaves_open(option, self.layer(), matches!(self, Self::CommandLine(_))))
    }
}

impl Ranks<'_> {
    fn strongest(&self, name: &str) -> Option<(&Rank<'_>, Setting)> {
        let (option, _) = Defined::find(name)?;
        let own = self.own.iter().filter(|rank| rank.is_allowed_to_set(option, self.team));
        self.above.iter().chain(own).find_map(|rank| Some((rank, rank.setting(option)?)))
    }

    /// Each option that applies.
    fn settings(&self, is_remote: bool) -> Result<Vec<Setting>, OptionsError> {
        let is_on = |name: &str| self.strongest(name).is_some_and(|(_, it)| it.choice.is_on());
        let (mut settings, is_under_lock) = (Vec::new(), is_on(RIVALS.0));
        for option in DEFINED.iter() {
            let set = self.strongest(&option.name);
            // A policy's defaults can hold grants for those servers that have a sandbox.
            if let (Some(switch), Some((rank, setting))) = (option.needs(), &set)
                && setting.choice.is_on()
                && !matches!(rank, Rank::Policy { is_defaults: true, .. })
                && self.strongest(switch).is_none()
            {
                return Err(lacks_switch(setting, switch));
            }
            let applies = option.needs().is_none_or(is_on)
                && !(option.is_local() && is_remote)
                && !(option.name == RIVALS.1 && is_under_lock);
            if applies {
                settings.push(set.map_or_else(|| Setting::by_default(option, is_under_lock), |(_, it)| it));
            }
        }
        Ok(settings)
    }

    fn overruled(&self, in_force: &Setting) -> Option<Overruled> {
        let Setting { option, choice, .. } = in_force;
        let (rank, asked) = self.own.iter().find_map(|rank| Some((rank, rank.setting(option)?)))?;
        // A lock has paths from its project's folder, and lists in order, so its values can be spelled otherwise.
        let is_as_locked =
            matches!(in_force.source, Source::Lock(_)) && has_values_of(&option.name, &asked.choice, choice);
        let is_set_above = self.above.iter().any(|rank| rank.layer().sets(&option.name));
        let source = match self.team {
            Some(team) if !is_set_above && !rank.is_allowed_to_set(option, self.team) => {
                Source::Lock(team.lock.clone())
            }
            _ => in_force.source.clone(),
        };
        (asked.value() != in_force.value() && !is_as_locked)
            .then(|| Overruled { asked, in_force: Setting { source, ..in_force.clone() } })
    }
}

/// A grant that nothing turns the sandbox on for would look like a limit, and be none.
fn lacks_switch(setting: &Setting, switch: &str) -> OptionsError {
    match setting.source.clone() {
        Source::Policy { path, line } => {
            let cause = format!("{} means nothing without {switch} = true", setting.name());
            OptionsError::Policy { path, line, cause }
        }
        _ => OptionsError::CommandLine(format!("this also needs --{switch}")),
    }
}

impl Policies {
    /// From the strongest: the machine's policy, the team's lock, the command line, the user's policy.
    fn ranks<'a>(&'a self, line: &'a ProxyLine, team: Option<&'a Team>) -> Ranks<'a> {
        let name = line.name.as_deref();
        Ranks {
            above: self.machine.ranks(name).chain(team.map(Rank::Lock)).collect(),
            own: [Rank::CommandLine(&line.layer)].into_iter().chain(self.user.ranks(name)).collect(),
            team,
        }
    }

    /// The lock that the server runs under, as it is named. The other options depend on what that holds.
    pub fn lock_of(&self, line: &ProxyLine) -> Option<PathBuf> {
        self.ranks(line, None).strongest(RIVALS.0)?.1.choice.values().first().map(Into::into)
    }

    /// `team` is `None` with no lock.
    pub fn merge(&self, line: &ProxyLine, team: Option<&Team>) -> Result<InForce, OptionsError> {
        let (name, ranks) = (line.name.as_deref(), self.ranks(line, team));
        let settings = ranks.settings(line.url.is_some())?;
        let options = Options::of(settings.iter().map(|setting| (setting.name(), &setting.choice)));
        let options = options.map_err(OptionsError::CommandLine)?;
        if options.lock.is_some() && name.is_none() {
            return Err(OptionsError::CommandLine("--lock needs --name".into()));
        }
        let overruled = settings.iter().filter_map(|it| ranks.overruled(it)).collect();
        let of_team = team.into_iter().flat_map(|team| team.notes.clone());
        let notes = self.user.notes(name).chain(of_team).chain(self.machine.notes(name)).collect();
        Ok(InForce { options, settings, notes, overruled })
    }
}

impl Overruled {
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
        let above = self.0.ranks(line.name.as_deref()).collect();
        Ranks { above, own: vec![Rank::CommandLine(&line.layer)], team: None }.settings(line.url.is_some())
    }

    /// What it sets otherwise than this command line does.
    pub fn overruling(&self, line: &ProxyLine) -> Vec<Setting> {
        let [mut all, own] = [self, &Self::default()].map(|it| it.settings_above(line).unwrap_or_default());
        all.retain(|it| {
            line.layer.sets(it.name())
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
    ) -> Result<Layer, OptionsError> {
        let mut locked = Layer::default();
        for setting in self.settings_above(line)? {
            if setting.source != Source::Default && !NOT_IN_A_LOCK.contains(&setting.name()) {
                let is_entrys = setting.source == Source::CommandLine;
                locked.set_for_lock(setting.name(), &setting.choice, |path| place(path, is_entrys));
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
