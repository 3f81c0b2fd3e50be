//! Config files taken together, since what one entry comes to can depend on a client's other files.

use std::collections::HashSet;
use std::path::Path;

use super::obstacle::setting_against_wrap;
use super::own_sandbox::OwnSandbox;
use super::plugins::copy::Original;
use super::{
    Completeness, Config, ConfigError, ConfigOwner, Entry, Location, Machine, OtherMcpPin, Transport,
    plugin_of_copy,
};
use crate::base::advice::Problem;
use crate::base::paths::is_same_file;
use crate::launch::runner::may_hold_arguments;

pub struct ConfigSet {
    /// Those that were asked for and could be read.
    pub configs: Vec<Config>,
    pub unreadable: Vec<(Location, ConfigError)>,
    /// Further files that are known.
    pub beside: Vec<Config>,
}

/// What an entry does in its client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryRole {
    Starts,
    /// It only has settings for a server that another entry defines.
    Adjusts,
    /// It is a plugin's and turned off, or it only turns a server off.
    Off,
    /// It is a plugin's, and the client starts an entry of the user's in its place.
    Replaced,
    /// It is a copy of a plugin's server that has changed since.
    Outdated,
    /// It is a copy of a server that no plugin starts any more.
    Orphaned,
}

/// How an entry that is not wrapped can be.
#[derive(Clone, Debug)]
pub enum WrapMethod {
    Edit,
    /// A plugin's server gets a copy in the user's config.
    Copy,
    /// Only the plugin's own file can be edited, for this reason, and an update undoes that.
    UntilUpdate(&'static str),
    /// Only once the person has changed something.
    AfterStep(Problem),
    None(String),
}

impl ConfigSet {
    /// A plugin's broken file does not count, since the person cannot fix it.
    pub fn is_all_read(&self) -> bool {
        self.unreadable.iter().all(|(location, _)| location.plugin().is_some())
    }

    /// `known` are all the files that could bear on the `chosen` ones.
    pub fn take(chosen: &[Location], known: &[Location]) -> Self {
        let mut config_set = Self { configs: Vec::new(), unreadable: Vec::new(), beside: Vec::new() };
        let mut seen = HashSet::new();
        for location in chosen.iter().filter(|it| seen.insert(it.identity())) {
            match Config::read(location) {
                Ok(config) => config_set.configs.push(config),
                Err(error) => config_set.unreadable.push((location.clone(), error)),
            }
        }
        config_set.beside = known
            .iter()
            .filter(|it| seen.insert(it.identity()))
            .filter_map(|it| Config::read(it).ok())
            .collect();
        config_set
    }

    pub fn all(&self) -> impl Iterator<Item = &Config> {
        self.configs.iter().chain(&self.beside)
    }

    fn of_client<'a>(&'a self, location: &'a Location) -> impl Iterator<Item = &'a Config> {
        self.all().filter(|it| it.location.client.is_some() && it.location.client == location.client)
    }

    /// The entries of this one's name in its client's other files.
    fn same_name<'a>(
        &'a self,
        config: &'a Config,
        entry: &'a Entry,
    ) -> impl Iterator<Item = (&'a Config, &'a Entry)> {
        let others = self.of_client(&config.location).filter(move |other| !std::ptr::eq(*other, config));
        others.flat_map(move |other| {
            other.entries().iter().filter(move |it| it.name == entry.name).map(move |it| (other, it))
        })
    }

    pub(super) fn config_at(&self, path: &Path) -> Option<&Config> {
        self.all().find(|it| it.location.owner == ConfigOwner::User && is_same_file(&it.location.path, path))
    }

    /// The user's entry that has the name which a copy of this server has.
    pub(super) fn in_place_of(&self, original: Original) -> Option<&Entry> {
        let (path, name) = original.place_of_copy()?;
        self.config_at(path)?.entries().iter().find(|it| it.project.is_none() && it.name == name)
    }

    /// Those of every plugin of this config's client.
    fn plugin_servers<'a>(&'a self, config: &'a Config) -> impl Iterator<Item = Original<'a>> {
        let plugins = self.of_client(&config.location).filter(|it| it.location.plugin().is_some());
        plugins.flat_map(|config| (0..config.entries().len()).map(move |index| Original { config, index }))
    }

    pub(super) fn original_of<'a>(&'a self, config: &'a Config, copy: &Entry) -> Option<Original<'a>> {
        let id = plugin_of_copy(copy)?;
        self.plugin_servers(config).find(|it| {
            it.config
                .location
                .plugin()
                .is_some_and(|plugin| plugin.id == id && plugin.starts(&it.entry().name))
                && it.place_of_copy().is_some_and(|(path, name)| {
                    name == copy.name && is_same_file(path, &config.location.path)
                })
        })
    }

    pub fn part(&self, config: &Config, index: usize) -> EntryRole {
        let (entry, original) = (&config.entries()[index], Original { config, index });
        match (config.location.plugin(), plugin_of_copy(entry)) {
            (Some(plugin), _) if !plugin.starts(&entry.name) || entry.is_off => EntryRole::Off,
            (Some(_), _) if self.in_place_of(original).is_some_and(|it| original.yields_to(it)) => {
                EntryRole::Replaced
            }
            (None, Some(_)) => match self.original_of(config, entry) {
                Some(original) if original.is_served_by(entry) => EntryRole::Starts,
                Some(_) => EntryRole::Outdated,
                None => EntryRole::Orphaned,
            },
            _ if entry.extent == Completeness::Nothing
                && self.same_name(config, entry).any(|(_, it)| it.target().is_some()) =>
            {
                EntryRole::Adjusts
            }
            _ if entry.extent == Completeness::Nothing && entry.is_off => EntryRole::Off,
            _ => EntryRole::Starts,
        }
    }

    /// As [`Self::remedy`], with what its client's settings on this machine stand against. `wrap` heeds those too.
    pub fn remedy_here(&self, config: &Config, index: usize, store: &Path) -> WrapMethod {
        let (machine, method) = (&Machine::this(), self.remedy(config, index));
        if matches!(method, WrapMethod::None(_) | WrapMethod::AfterStep(_)) {
            return method;
        }
        let sandbox = OwnSandbox::of(machine, config, store);
        setting_against_wrap(machine, &config.location, &config.entries()[index], &sandbox)
            .map_or(method, WrapMethod::AfterStep)
    }

    pub(super) fn remedy(&self, config: &Config, index: usize) -> WrapMethod {
        let (entry, original) = (&config.entries()[index], Original { config, index });
        let is_unbuilt = entry.is_remote() && !cfg!(feature = "remote");
        let unbuilt = is_unbuilt.then(|| "this mcp-pin was built without remote servers".into());
        if let Some(reason) = entry.obstacle.clone().or(unbuilt) {
            return WrapMethod::None(reason);
        }
        if let Some(problem) = self.obstacle(config, entry) {
            return WrapMethod::AfterStep(problem);
        }
        let Some(plugin) = config.location.plugin() else { return WrapMethod::Edit };
        if let Some((other, _)) = self
            .same_name(config, entry)
            .find(|(other, it)| other.location.plugin().is_none() && original.is_spoiled_by(it))
        {
            let other = other.location.path.display();
            return WrapMethod::AfterStep(Problem::new(
                format!("its client merges it with the entry of that name in {other}"),
                "turn the extension off, and write the whole entry there",
            ));
        }
        let is_taken = self.in_place_of(original).is_some_and(|it| plugin_of_copy(it) != Some(&plugin.id));
        match original
            .obstacle_to_new_copy()
            .or(is_taken.then_some("your config has settings under its name"))
        {
            None => WrapMethod::Copy,
            Some(reason) if plugin.list.is_empty() => WrapMethod::UntilUpdate(reason),
            Some(reason) => WrapMethod::None(reason.into()),
        }
    }

    fn is_spoiled_by_a_plugin(&self, config: &Config, entry: &Entry) -> bool {
        config.location.plugin().is_none() && self.plugin_servers(config).any(|it| it.spoils_wrap_of(entry))
    }

    fn obstacle(&self, config: &Config, entry: &Entry) -> Option<Problem> {
        let is_layer = |it: &Config| it.location.row().merges_entries && it.location.plugin().is_none();
        let clashes = |(other, it): &(&Config, &Entry)| {
            is_layer(other)
                && it.extent != Completeness::Nothing
                && (entry.extent, it.extent) != (Completeness::Whole, Completeness::Whole)
        };
        match &entry.transport {
            Transport::Command(words) if holds_arguments(&words[0]) => {
                Some(Problem::new("its command holds arguments", "move them to `args`"))
            }
            Transport::Command(words) if OtherMcpPin::of(words).is_some_and(|it| it.command.is_empty()) => {
                let cause = "it starts the npm package called mcp-pin in a way that cannot be replaced";
                Some(Problem::new(cause, "take that out"))
            }
            _ if self.is_spoiled_by_a_plugin(config, entry) => Some(Problem::new(
                "its client merges it with an extension's server of that name",
                "turn the extension off, or give it another name",
            )),
            _ if !is_layer(config) => None,
            _ => self.same_name(config, entry).find(clashes).map(|(other, _)| {
                let other = other.location.path.display();
                let cause = format!("its client merges it with the entry of that name in {other}");
                Problem::new(cause, "give each a command and its args, or another name")
            }),
        }
    }
}

/// Some clients hand `command` to a shell. mcp-pin would look for a program of that whole name.
fn holds_arguments(program: &str) -> bool {
    let Some((first, rest)) = program.split_once(' ') else { return false };
    let reads_as_path = [first, rest].iter().all(|part| part.contains(['/', '\\']))
        && !Path::new(first).is_file()
        && !program.contains(" -");
    may_hold_arguments(program) && !reads_as_path && !program.starts_with("${")
}
