//! Finds the servers that have come to run without mcp-pin since the last look.

use std::collections::BTreeSet;
use std::path::Path;

use super::Notice;
use super::told::Told;
use crate::base::paths::RealPath;
use crate::base::text::{count, shorten};
use crate::clients::{Config, ConfigOwner, ConfigSet, Entry, Location, Step, WrapMethod, all_locations};
use crate::core::surface::Digest;
use crate::ops::audit::unprotected_in;
use crate::ops::wrap::Plan;
use crate::store::disk::Stamp;
use crate::store::{Store, StoreError};

/// Sessions in different projects and clients see different files.
const LOOKS_REMEMBERED: usize = 16;
const MOST_NAMES: usize = 5;

/// A plugin's files move with each update, so those go by its id.
fn place_of(location: &Location) -> String {
    let name = location.path.file_name().unwrap_or_default().to_string_lossy();
    match location.plugin() {
        Some(_) => format!("{}: {name}", location.label()),
        None => location.path.real_path().unwrap_or_default().to_string_lossy().into(),
    }
}

fn key_of(entry: &Entry) -> String {
    entry
        .project
        .as_ref()
        .map_or_else(|| entry.name.clone(), |project| format!("{} in {project}", entry.name))
}

pub(super) fn check(store: &Store) -> Result<Option<Notice>, StoreError> {
    let locations = all_locations();
    let stamps = Vec::from_iter(locations.iter().map(|it| (it, place_of(it), Stamp::of(&it.path))));
    let look = Digest::of(format!("{stamps:?}"));
    Told::edit(store, |told| {
        if told.looked_at.contains(&look) {
            return None;
        }
        told.looked_at.insert(0, look);
        told.looked_at.truncate(LOOKS_REMEMBERED);
        told.take_in(&ConfigSet::take(&locations, &[]), store)
    })
}

impl Told {
    /// A server that was wrapped meanwhile is dropped, so that it is news again if its client undoes that.
    fn take_in(&mut self, config_set: &ConfigSet, store: &Store) -> Option<Notice> {
        let (mut names, mut does_wrap_do, before) = (BTreeSet::new(), true, self.unwrapped.clone());
        for config in &config_set.configs {
            self.unwrapped.remove(&place_of(&config.location));
        }
        for config in &config_set.configs {
            let place = place_of(&config.location);
            let entries = unprotected_in(config_set, config).map(|(index, it)| {
                (key_of(it), &it.name, is_done_by_plain_wrap(config_set, config, index, store))
            });
            let misplaced =
                config.doubts().iter().flat_map(|it| &it.names).map(|name| (name.clone(), name, false));
            for (key, name, is_done) in entries.chain(misplaced) {
                if before.get(&place).is_none_or(|known| !known.contains(&key)) {
                    names.insert(name.as_str());
                    does_wrap_do &= is_done;
                }
                self.unwrapped.entry(place.clone()).or_default().insert(key);
            }
        }
        self.unwrapped.retain(|place, _| Path::new(place).is_relative() || Path::new(place).exists());
        notice_of(&Vec::from_iter(names), if does_wrap_do { "wrap" } else { "doctor" })
    }
}

fn is_done_by_plain_wrap(config_set: &ConfigSet, config: &Config, index: usize, store: &Store) -> bool {
    match config_set.remedy_here(config, index, store.home()) {
        WrapMethod::Copy => true,
        WrapMethod::Edit => config.location.owner == ConfigOwner::User,
        _ => false,
    }
}

fn notice_of(names: &[&str], command: &str) -> Option<Notice> {
    let shown = Vec::from_iter(names.iter().take(MOST_NAMES).map(|it| shorten(it, 40))).join(", ");
    let title = match names.len() {
        0 => return None,
        1 => format!("{shown} runs unprotected"),
        number @ ..=MOST_NAMES => format!("{} run unprotected: {shown}", count(number, "server")),
        number => format!("{} run unprotected: {shown} and more", count(number, "server")),
    };
    Some(Notice { details: title.clone(), title, command: command.into() })
}

/// A person has just read this plan, so the servers that it leaves unwrapped are no news, and those that it wraps can be.
/// With `is_whole`, the command has also named the other files that have such servers.
pub fn note_shown_in(store: &Store, plan: &Plan, is_whole: bool) {
    let _ = Told::edit(store, |told| {
        told.undelivered.retain(|it| it.command != "wrap");
        for config in plan.config_set.beside.iter().filter(|_| is_whole) {
            let keys = unprotected_in(&plan.config_set, config).map(|(_, it)| key_of(it));
            told.unwrapped.entry(place_of(&config.location)).or_default().extend(keys);
        }
        for edited in &plan.edits {
            let known = told.unwrapped.entry(place_of(&edited.config.location)).or_default();
            for (entry, step) in edited.entries.iter().zip(&edited.steps) {
                match step {
                    Step::Wrap(_) | Step::Copy(_) => known.remove(&key_of(entry)),
                    Step::Unwrap | Step::Cannot(_) => known.insert(key_of(entry)),
                    _ => continue,
                };
            }
        }
        told.unwrapped.retain(|_, known| !known.is_empty());
    });
}
