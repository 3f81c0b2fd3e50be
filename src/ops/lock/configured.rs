//! The servers of the configs that are locked, as a client would start them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Project;
use crate::base::advice::Problem;
use crate::base::paths::is_same_file;
use crate::base::text::did_you_mean;
use crate::clients::secrets::secrets_of;
use crate::clients::{
    Completeness, Config, ConfigWarning, Entry, FilledEntry, Location, lock_path, require_visible_settings,
};
use crate::launch::upstream::Spec;
use crate::ops::{Approver, Error};
use crate::options::{PROJECT_POLICY, ProxyLine};
use crate::trust::lock::{EntryInProject, LockedLaunch, LockedSetup, RedactedEntry};

/// One way to start a server, with each entry that has it.
pub struct ConfiguredLaunch {
    /// The one that it is locked under.
    pub name: String,
    pub redacted: RedactedEntry,
    /// The error is why its options cannot be told.
    pub setup: Result<(LockedSetup, ProxyLine), Problem>,
    /// Never empty.
    pub places: Vec<ConfigEntry>,
}

pub struct ConfigEntry {
    /// Its config's path from the project's folder.
    pub config: String,
    pub location: Location,
    pub entry: Entry,
    /// The folder that its client works in.
    workspace: PathBuf,
}

/// In the order of their names.
pub fn configured(project: &Project, approver: &dyn Approver) -> Result<Vec<ConfiguredLaunch>, Error> {
    let mut all = Vec::<ConfiguredLaunch>::new();
    for (name, location) in &project.configs {
        let config = Config::read(location)?;
        approver.warn(&Vec::from_iter(config.doubts().iter().map(ConfigWarning::problem)));
        let mut names = BTreeSet::new();
        // An entry with only settings is for a server that another defines.
        for entry in config.entries().iter().filter(|entry| entry.extent != Completeness::Nothing) {
            let one = ConfiguredLaunch::of(entry, name, location, project);
            if !names.insert(one.name.clone()) {
                return Err(Error::new(
                    format!("two servers in {name} are called {}", one.name),
                    "rename one",
                ));
            }
            match all.iter_mut().find(|it| it.is_alike(&one)) {
                Some(alike) => alike.places.extend(one.places),
                None => all.push(one),
            }
        }
    }
    all.sort_by(|a, b| a.name.cmp(&b.name));
    require_known_names(project, &all)?;
    Ok(all)
}

/// A table with a mistyped name would leave its server without what the team decided.
fn require_known_names(project: &Project, all: &[ConfiguredLaunch]) -> Result<(), Error> {
    let mut known: Vec<_> = all.iter().map(|it| it.name.as_str()).collect();
    known.dedup();
    if known.is_empty() && (project.old.servers.is_empty() || !project.is_whole) {
        let cause = match project.configs.as_slice() {
            [(_, only)] => format!("{} has no MCP server", only.path.display()),
            _ => format!("no client's config in {} has an MCP server", project.folder.display()),
        };
        return Err(Error::new(cause, "run this in your repository, or use --config FILE"));
    }
    match project.policy.named_servers().find(|name| project.is_whole && !known.contains(&name.as_str())) {
        Some(name) => {
            let (file, hint) = (project.policy.path().display(), did_you_mean(name, &known));
            let cause = format!("{file} has a table for \"{name}\", and no config has that server{hint}");
            Err(Error::new(cause, format!("correct that name in {PROJECT_POLICY}, or remove the table")))
        }
        None => Ok(()),
    }
}

impl ConfigEntry {
    /// False if a client would start something else than mcp-pin, under its name.
    pub fn is_genuine(&self) -> bool {
        self.entry.wrapper().is_none_or(|wrapper| wrapper.is_genuine(&self.workspace))
    }

    /// By its own words, since a policy is this machine's alone.
    pub fn is_under(&self, lock: &Path) -> bool {
        let line = self.entry.wrapper().and_then(|wrapper| wrapper.line(&self.workspace).ok()?.ok());
        let named = line
            .filter(|it| it.name.is_some())
            .and_then(|it| it.layer.values("lock").next().map(PathBuf::from));
        let found =
            named.and_then(|named| lock_path(&named, &self.workspace, self.entry.cwd.as_deref()).ok());
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_default();
        self.is_genuine() && found.is_some_and(|found| is_same_file(&absolute(&found), &absolute(lock)))
    }
}

impl ConfiguredLaunch {
    /// The lock hides these, but the config goes into the repository too.
    pub fn plain_secrets(&self) -> impl Iterator<Item = Problem> {
        self.places.iter().filter(|it| !secrets_of(&it.entry).is_empty()).map(|place| {
            let cause = format!("{} has a secret of {} in plain text", place.config, self.name);
            Problem::new(
                cause,
                "put a variable in its place before you commit it; `mcp-pin doctor` says where it is",
            )
        })
    }

    fn of(entry: &Entry, config: &str, location: &Location, project: &Project) -> Self {
        let placed = EntryInProject::of(entry, location, &project.folder, &project.policy);
        let setup = placed.setup().and_then(|setup| Ok((setup, placed.line()?)));
        let EntryInProject { name, workspace, .. } = placed;
        let place = ConfigEntry {
            config: config.into(),
            location: location.clone(),
            entry: entry.clone(),
            workspace,
        };
        Self { name, redacted: RedactedEntry::of(entry), setup, places: vec![place] }
    }

    fn is_alike(&self, other: &Self) -> bool {
        let has_its_setup = matches!((&self.setup, &other.setup), (Ok((a, _)), Ok((b, _))) if a == b);
        (&self.name, &self.redacted) == (&other.name, &other.redacted) && has_its_setup
    }

    pub fn entry(&self) -> &Entry {
        &self.places[0].entry
    }

    pub fn configs(&self) -> Vec<String> {
        self.places.iter().map(|place| place.config.clone()).collect()
    }

    pub fn is_under(&self, lock: &Path) -> bool {
        self.places.iter().all(|place| place.is_under(lock))
    }

    pub fn has_entry_of(&self, locked: &LockedLaunch) -> bool {
        self.places.iter().all(|place| locked.is_of(&place.entry))
    }

    /// With its options and all else that the lock holds, in whichever configs.
    pub fn is_as_in(&self, locked: &LockedLaunch) -> bool {
        self.has_entry_of(locked) && self.setup.as_ref().is_ok_and(|(setup, _)| *setup == locked.setup)
    }

    /// What it was in the lock, among the `launches` of its name.
    pub fn before<'a>(&self, launches: &'a [LockedLaunch]) -> Option<&'a LockedLaunch> {
        let is_listed = |it: &LockedLaunch| self.places.iter().any(|at| it.configs.contains(&at.config));
        let related = launches.iter().filter(|it| is_listed(it) || self.is_as_in(it));
        related.min_by_key(|it| (!self.is_as_in(it), !is_listed(it)))
    }

    /// How a client would start it. With `only_to_install`, an argument may keep a variable that has no value.
    pub fn spec(&self, only_to_install: bool, approver: &dyn Approver) -> Result<Spec, Error> {
        let (name, ConfigEntry { location, entry, workspace, .. }) = (&self.name, &self.places[0]);
        require_visible_settings(entry, workspace)?;
        let Some(FilledEntry { spec, unset, env_left_out }) = entry.filled(location, workspace) else {
            let next = "remove it, or list its config under `exclude` in mcp-pin.toml";
            return Err(Error::new("it has no command that mcp-pin can start", next));
        };
        if let Some(variable) = unset.filter(|_| !only_to_install) {
            return Err(Error::new(
                format!("the variable {variable} has no value"),
                "set it in the environment",
            ));
        }
        // Most servers list without their token, which CI then need not have.
        for (variable, unset) in env_left_out {
            approver.tell(&format!("{name} starts without {variable}, because {unset} has no value"));
        }
        Ok(spec)
    }
}
