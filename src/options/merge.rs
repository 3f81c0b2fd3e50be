//! Merges the layers: each option comes from the strongest layer that sets it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::definition::{DEFINED, FIRST_USE, LOCK, OptionInfo};
use super::lock_layer::{NOT_IN_A_LOCK, has_values_of};
use super::policy::{Policy, Table};
use super::{
    Layer, LockLayer, OptionSource, Options, OptionsError, Policies, ProjectPolicy, ProxyLine, Setting,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EffectiveOptions {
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
enum RankedLayer<'a> {
    Policy { path: &'a Path, table: &'a Table, is_defaults: bool },
    Lock(&'a LockLayer),
    CommandLine(&'a Layer),
}

/// The layers of one server, from the strongest.
struct LayerStack<'a> {
    above: Vec<RankedLayer<'a>>,
    /// The entry's and the user's own, which a lock limits.
    own: Vec<RankedLayer<'a>>,
    lock_layer: Option<&'a LockLayer>,
}

impl Policy {
    fn ranks(&self, name: Option<&str>) -> impl Iterator<Item = RankedLayer<'_>> {
        let own = name.and_then(|name| self.servers.get(name)).map(|table| (table, false));
        let tables = own.into_iter().chain([(&self.defaults, true)]);
        tables.map(|(table, is_defaults)| RankedLayer::Policy { path: &self.path, table, is_defaults })
    }
}

impl RankedLayer<'_> {
    fn layer(&self) -> &Layer {
        match self {
            Self::Policy { table: Table { layer, .. }, .. } | Self::Lock(LockLayer { layer, .. }) => layer,
            Self::CommandLine(layer) => layer,
        }
    }

    fn setting(&self, option: &'static OptionInfo) -> Option<Setting> {
        let choice = self.layer().get(&option.name)?.clone();
        let source = match self {
            Self::Policy { path, table, .. } => {
                OptionSource::Policy { path: path.into(), line: table.lines.get(&option.name).copied() }
            }
            Self::Lock(lock_layer) => OptionSource::Lock(lock_layer.lock.clone()),
            Self::CommandLine(_) => OptionSource::CommandLine,
        };
        Some(Setting { option, choice, source })
    }

    fn is_allowed_to_set(&self, option: &OptionInfo, lock_layer: Option<&LockLayer>) -> bool {
        lock_layer.is_none_or(|lock_layer| {
            lock_layer.allows(option, self.layer(), matches!(self, Self::CommandLine(_)))
        })
    }
}

impl LayerStack<'_> {
    fn strongest(&self, name: &str) -> Option<(&RankedLayer<'_>, Setting)> {
        let (option, _) = OptionInfo::find(name)?;
        let own = self.own.iter().filter(|rank| rank.is_allowed_to_set(option, self.lock_layer));
        self.above.iter().chain(own).find_map(|rank| Some((rank, rank.setting(option)?)))
    }

    /// Each option that applies.
    fn settings(&self, is_remote: bool) -> Result<Vec<Setting>, OptionsError> {
        let is_on = |name: &str| self.strongest(name).is_some_and(|(_, it)| it.choice.is_on());
        let (mut settings, is_under_lock) = (Vec::new(), is_on(LOCK));
        for option in DEFINED.iter() {
            let set = self.strongest(&option.name);
            // A policy's defaults can hold grants for those servers that have a sandbox.
            if let (Some(switch), Some((rank, setting))) = (option.needs(), &set)
                && setting.choice.is_on()
                && !matches!(rank, RankedLayer::Policy { is_defaults: true, .. })
                && self.strongest(switch).is_none()
            {
                return Err(lacks_switch(setting, switch));
            }
            let applies = option.needs().is_none_or(is_on)
                && !(option.is_local() && is_remote)
                && !(option.name == FIRST_USE && is_under_lock);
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
        let is_as_locked = matches!(in_force.source, OptionSource::Lock(_))
            && has_values_of(&option.name, &asked.choice, choice);
        let is_set_above = self.above.iter().any(|rank| rank.layer().sets(&option.name));
        let source = match self.lock_layer {
            Some(lock_layer) if !is_set_above && !rank.is_allowed_to_set(option, self.lock_layer) => {
                OptionSource::Lock(lock_layer.lock.clone())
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
        OptionSource::Policy { path, line } => {
            let cause = format!("{} means nothing without {switch} = true", setting.name());
            OptionsError::Policy { path, line, cause }
        }
        _ => OptionsError::CommandLine(format!("this also needs --{switch}")),
    }
}

impl Policies {
    /// From the strongest: the machine's policy, the team's lock, the command line, the user's policy.
    fn ranks<'a>(&'a self, line: &'a ProxyLine, lock_layer: Option<&'a LockLayer>) -> LayerStack<'a> {
        let name = line.name.as_deref();
        LayerStack {
            above: self.machine.ranks(name).chain(lock_layer.map(RankedLayer::Lock)).collect(),
            own: [RankedLayer::CommandLine(&line.layer)].into_iter().chain(self.user.ranks(name)).collect(),
            lock_layer,
        }
    }

    /// The lock that the server runs under, as it is named. The other options depend on what that holds.
    pub fn lock_of(&self, line: &ProxyLine) -> Option<PathBuf> {
        self.ranks(line, None).strongest(LOCK)?.1.choice.values().first().map(Into::into)
    }

    /// `lock_layer` is `None` with no lock.
    pub fn merge(
        &self,
        line: &ProxyLine,
        lock_layer: Option<&LockLayer>,
    ) -> Result<EffectiveOptions, OptionsError> {
        let (name, ranks) = (line.name.as_deref(), self.ranks(line, lock_layer));
        let settings = ranks.settings(line.url.is_some())?;
        let options = Options::of(settings.iter().map(|setting| (setting.name(), &setting.choice)));
        let options = options.map_err(OptionsError::CommandLine)?;
        if options.lock.is_some() && name.is_none() {
            return Err(OptionsError::CommandLine("--lock needs --name".into()));
        }
        let overruled = settings.iter().filter_map(|it| ranks.overruled(it)).collect();
        let of_team = lock_layer.into_iter().flat_map(|lock_layer| lock_layer.notes.clone());
        let notes = self.user.notes(name).chain(of_team).chain(self.machine.notes(name)).collect();
        Ok(EffectiveOptions { options, settings, notes, overruled })
    }
}

impl Overruled {
    pub fn name(&self) -> &'static str {
        self.asked.name()
    }

    pub fn is_of_entry(&self) -> bool {
        self.asked.source == OptionSource::CommandLine
    }

    pub fn is_by_lock(&self) -> bool {
        matches!(self.in_force.source, OptionSource::Lock(_))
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
        LayerStack { above, own: vec![RankedLayer::CommandLine(&line.layer)], lock_layer: None }
            .settings(line.url.is_some())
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
            if setting.source != OptionSource::Default && !NOT_IN_A_LOCK.contains(&setting.name()) {
                let is_entrys = setting.source == OptionSource::CommandLine;
                locked.set_for_lock(setting.name(), &setting.choice, |path| place(path, is_entrys));
            }
        }
        Ok(locked)
    }
}

impl EffectiveOptions {
    pub fn source_of(&self, name: &str) -> Option<&OptionSource> {
        self.settings.iter().find(|setting| setting.name() == name).map(|setting| &setting.source)
    }

    pub fn to_json(&self) -> Value {
        let member =
            |it: &Setting| (it.name(), json!({ "value": it.value(), "source": it.source.to_string() }));
        self.settings.iter().map(member).collect()
    }
}
