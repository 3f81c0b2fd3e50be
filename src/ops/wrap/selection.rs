//! Which files and servers `wrap` and `unwrap` work on.

use std::path::{Path, PathBuf};

use crate::base::advice::Problem;
use crate::base::text::did_you_mean;
use crate::clients::repository::{Repository, base_of_lock};
use crate::clients::{self, Config, ConfigOwner, ConfigSet, ConfigWarning, Entry, Location};
use crate::ops::audit::locations_here;
use crate::ops::{Approver, Context, Error};
use crate::options::ProjectPolicy;

pub struct Selection {
    /// Empty for every client's own file.
    pub files: Vec<PathBuf>,
    /// Empty for all.
    pub servers: Vec<String>,
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.files.is_empty() && self.servers.is_empty()
    }
}

/// The projects' files in which these servers are wrapped, if no file of the user's has one of them. The commands that
/// a session suggests name only the server.
pub(super) fn wrapped_elsewhere(servers: &[String], edited: &[Location]) -> Vec<PathBuf> {
    let has_one = |location: &Location, is_wanted: fn(&Entry) -> bool| {
        let is_named = |entry: &Entry| is_wanted(entry) && entry.is_among(servers);
        Config::read(location).is_ok_and(|config| config.entries().iter().any(is_named))
    };
    if servers.is_empty() || clients::user_locations().iter().any(|it| has_one(it, |_| true)) {
        return Vec::new();
    }
    let wrapped_in = |locations: &[Location]| {
        let projects = locations
            .iter()
            .filter(|it| it.owner == ConfigOwner::Project && has_one(it, |it| it.wrapper().is_some()));
        Some(Vec::from_iter(projects.map(|it| it.path.clone()))).filter(|paths| !paths.is_empty())
    };
    wrapped_in(&locations_here()).or_else(|| wrapped_in(edited)).unwrap_or_default()
}

/// Every client's config that has a server, in the project whose lock this is.
pub(super) fn configs_under(lock: &Path) -> Result<Vec<PathBuf>, Error> {
    let base = base_of_lock(lock, "".as_ref());
    let configs = Repository::at(&base, ProjectPolicy::read(&base)?.exclude()).configs();
    let may_have_servers = |it: &Location| !Config::read(it).is_ok_and(|config| config.entries().is_empty());
    let paths: Vec<_> =
        configs.into_iter().map(|(_, it)| it).filter(may_have_servers).map(|it| it.path).collect();
    let next = "run this in your repository, or name a config with --config FILE";
    if paths.is_empty() {
        Err(Error::new("no client's config here has an MCP server", next))
    } else {
        Ok(paths)
    }
}

/// Reports each file that cannot be read, and what may have been misread. `edited` were wrapped before.
pub(super) fn read(
    context: &Context,
    selection: &Selection,
    edited: &[Location],
    approver: &dyn Approver,
) -> Result<ConfigSet, Error> {
    let chosen = if selection.files.is_empty() {
        clients::user_locations()
    } else {
        clients::named_locations(selection.files.clone())
    };
    let config_set = ConfigSet::take(&chosen, &[&clients::all_locations(), edited].concat());
    let unreadable = config_set.unreadable.iter().map(|(_, error)| Problem::of(error, &context.commands));
    let doubts = config_set.configs.iter().flat_map(Config::doubts).map(ConfigWarning::problem);
    approver.warn(&Vec::from_iter(unreadable.chain(doubts)));
    let names: Vec<_> = config_set.configs.iter().flat_map(Config::entries).flat_map(Entry::names).collect();
    if let Some(unknown) = selection.servers.iter().find(|name| !names.contains(name)) {
        let hint = did_you_mean(unknown, &names.iter().map(String::as_str).collect::<Vec<_>>());
        let next = format!(
            "{} to see the servers, and name a project's file with --config",
            context.commands.run("doctor")
        );
        return Err(Error::new(format!("no config here has a server called \"{unknown}\"{hint}"), next));
    }
    Ok(config_set)
}
