//! Finds where a setting that `wrap` has just written will not be in force.

use std::collections::{BTreeMap, BTreeSet};

use super::entries_of;
use crate::clients::repository::base_of_lock;
use crate::clients::{Config, Entry, Location, Wrapper};
use crate::ops::Context;
use crate::ops::audit::awaits_its_lock;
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
        if entry.is_among(self.servers) && self.layer.sets(setting.name()) {
            return matches!(setting.source, OptionSource::Policy { .. });
        }
        setting.source != OptionSource::Default
            && self.has_recommended
            && RECOMMENDED.is_contradicted_by(setting)
    }

    /// A sentence for each setting that something else overrules.
    pub fn overruled(&self, context: &Context, configs: &[Config]) -> Vec<String> {
        let mut overruled = BTreeMap::<_, BTreeSet<&str>>::new();
        for (location, entry) in entries_of(configs) {
            let Some(wrapper) = entry.wrapper() else { continue };
            let resolved = resolve_entry(&context.store, location, entry);
            let mut settings = resolved.map(|it| it.in_force.settings).unwrap_or_default();
            settings.extend(overruled_by_team(location, entry, &wrapper).unwrap_or_default());
            for setting in settings.iter().filter(|it| self.is_overruled_by(it, entry)) {
                let key = (setting.name(), setting.to_string(), why(context, setting));
                overruled.entry(key).or_default().insert(&entry.name);
            }
        }
        let sentences = overruled.into_iter().map(|((name, value, why), servers)| {
            format!("For {}, {name} is still {value}, {why}.", Vec::from_iter(servers).join(", "))
        });
        sentences.collect()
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

/// The names of the entries whose options count only once their lock has them.
pub fn awaiting_a_lock<'a>(context: &Context, configs: &'a [Config]) -> BTreeSet<&'a str> {
    let awaiting =
        entries_of(configs).filter(|(location, entry)| awaits_its_lock(location, entry, &context.store));
    awaiting.map(|(_, entry)| entry.name.as_str()).collect()
}
