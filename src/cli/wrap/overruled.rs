//! Says where a setting that `wrap` has just written will not be in force.

use std::collections::{BTreeMap, BTreeSet};

use crate::cli::console;
use crate::clients::repository::base_of_lock;
use crate::clients::{Config, Entry, Location, Wrapper};
use crate::ops::audit::awaits_its_lock;
use crate::ops::{Context, Error};
use crate::options::{Layer, OptionSource, Policies, ProjectPolicy, RECOMMENDED, Setting};
use crate::trust::resolve_entry;

/// What was written: options in the entries of `servers`, or of all if it is empty, and the recommended
/// setting in the policy.
pub struct Written<'a> {
    pub layer: &'a Layer,
    pub servers: &'a [String],
    pub has_recommended: bool,
}

impl Written<'_> {
    fn is_overruled_by(&self, setting: &Setting, entry: &Entry) -> bool {
        let is_chosen = self.servers.is_empty() || entry.names().any(|name| self.servers.contains(&name));
        if is_chosen && self.layer.sets(setting.name()) {
            return matches!(setting.source, OptionSource::Policy { .. });
        }
        setting.source != OptionSource::Default
            && self.has_recommended
            && RECOMMENDED.is_contradicted_by(setting)
    }

    pub fn tell_what_is_overruled(&self, context: &Context, configs: &[Config]) -> Result<(), Error> {
        let mut overruled = BTreeMap::<_, BTreeSet<String>>::new();
        for config in configs {
            for entry in config.entries() {
                let Some(wrapper) = entry.wrapper() else { continue };
                let resolved = resolve_entry(&context.store, &config.location, entry);
                let mut settings = resolved.map(|it| it.in_force.settings).unwrap_or_default();
                settings.extend(overruled_by_team(&config.location, entry, &wrapper).unwrap_or_default());
                for setting in settings.iter().filter(|it| self.is_overruled_by(it, entry)) {
                    let key = (setting.name(), setting.to_string(), why(context, setting));
                    overruled.entry(key).or_default().insert(entry.name.clone());
                }
            }
        }
        overruled.into_iter().try_for_each(|((name, value, why), servers)| {
            console::say(format!(
                "For {}, {name} is still {value}, {why}.",
                Vec::from_iter(servers).join(", ")
            ))
        })
    }
}

/// The next lock takes these from `mcp-pin.toml`, whatever the entry says.
fn overruled_by_team(location: &Location, entry: &Entry, wrapper: &Wrapper) -> Option<Vec<Setting>> {
    let folder = entry.project_folder(location);
    let line = wrapper.line(&folder).ok()?.ok()?;
    let project = base_of_lock(&Policies::read(None).ok()?.lock_of(&line)?, &folder);
    Some(ProjectPolicy::read(&project).ok()?.overruling(&line))
}

fn why(context: &Context, setting: &Setting) -> String {
    match &setting.source {
        OptionSource::CommandLine => {
            let unset = context.commands.run(&format!("wrap --unset {}", setting.name()));
            format!("as the entry says. To follow your policy, {unset}")
        }
        source => format!("as {source} says"),
    }
}

/// Under a lock, an entry's options count once the lock has them.
pub fn tell_what_awaits_a_lock(context: &Context, configs: &[Config]) -> Result<(), Error> {
    let entries = configs.iter().flat_map(|config| config.entries().iter().map(move |entry| (config, entry)));
    let awaiting = entries.filter(|(config, entry)| awaits_its_lock(&config.location, entry, &context.store));
    let names: BTreeSet<_> = awaiting.map(|(_, entry)| entry.name.as_str()).collect();
    if names.is_empty() {
        return Ok(());
    }
    console::say(format!(
        "The lock has other options for {}. Run `mcp-pin lock` to put these in.",
        Vec::from_iter(names).join(", ")
    ))
}
