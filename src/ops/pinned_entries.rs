//! Finds the entries that run under `pin-code`, each with the environment and the folder that its client gives it.

use std::path::{Path, PathBuf};

use super::{Context, Error};
use crate::base::advice::Problem;
use crate::clients::{Config, ConfigOwner, Entry, Location, require_visible_settings};
use crate::core::surface::Launch;
use crate::launch::upstream::{CommandSpec, Spec};
use crate::options::Options;
use crate::packages::PackageRequest;
use crate::store::Server;
use crate::trust::code_pin::{PinnedPackages, RequestedCode};
use crate::trust::{resolve_entry, server_of, store_of};

/// A server, with each different way in which it is started.
#[derive(Clone)]
pub struct PinnedServer {
    pub server: Server,
    pub starts: Vec<PinnedEntry>,
}

#[derive(Clone)]
pub struct PinnedEntry {
    /// Each config that starts it so. Never empty.
    pub locations: Vec<Location>,
    pub entry: Entry,
    pub options: Options,
    /// A word whose variable has no value here stays as it is written, and such a variable of `env` is left out.
    pub spec: CommandSpec,
    project: PathBuf,
}

/// Also returns why any wrapped entry's options could not be read.
pub fn find(context: &Context, configs: &[Config]) -> (Vec<PinnedServer>, Vec<Problem>) {
    let (mut found, mut problems) = (Vec::<PinnedServer>::new(), Vec::new());
    for config in configs {
        let location = &config.location;
        for entry in config.entries() {
            let server = server_of(entry);
            let start = match PinnedEntry::of(context, location, entry, &server) {
                Ok(Some(start)) => start,
                Ok(None) => continue,
                Err(Problem { cause, next }) => {
                    problems.push(Problem::new(format!("{server}: {cause}"), next));
                    continue;
                }
            };
            match found.iter_mut().find(|it| it.server.id == server.id) {
                Some(known) => match known.starts.iter_mut().find(|it| it.is_like(&start)) {
                    Some(like) => like.locations.push(location.clone()),
                    None => known.starts.push(start),
                },
                None => found.push(PinnedServer { server, starts: vec![start] }),
            }
        }
    }
    found.sort_by(|a, b| a.server.name.cmp(&b.server.name));
    (found, problems)
}

/// The folder that the entry's client works in. For a user's config it is never the one that we happen to be in,
/// which could be a stranger's repository with its own `.npmrc`.
pub fn usual_folder(pinned_code: PinnedPackages, location: &Location, entry: &Entry) -> PathBuf {
    let last_used = || pinned_code.notes().ok()?.cwd.filter(|it| it.is_dir());
    match location.owner != ConfigOwner::Project && entry.project.is_none() {
        true => last_used().or_else(std::env::home_dir).unwrap_or_default(),
        false => entry.project_folder(location),
    }
}

impl PinnedEntry {
    fn of(
        context: &Context,
        location: &Location,
        entry: &Entry,
        server: &Server,
    ) -> Result<Option<Self>, Problem> {
        let store = &context.store;
        let Some(wrapper) = entry.wrapper().filter(|_| store_of(entry, store).home() == store.home()) else {
            return Ok(None);
        };
        let project = usual_folder(PinnedPackages { store, server }, location, entry);
        let Some(Spec::Command(spec)) = entry.filled(location, &project).map(|it| it.spec) else {
            return Ok(None);
        };
        let resolved =
            resolve_entry(store, location, entry).map_err(|it| Problem::of(&it, &context.commands))?;
        let options = resolved.in_force.options;
        let is_pinned = options.pin_code && options.lock.is_none() && wrapper.is_trusted_in(location);
        Ok((is_pinned && spec.target().runs_package()).then(|| Self {
            locations: vec![location.clone()],
            entry: entry.clone(),
            options,
            spec,
            project,
        }))
    }

    fn is_like(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.spec, &other.spec);
        (&ours.command, &ours.env, &ours.cwd, &self.options)
            == (&theirs.command, &theirs.env, &theirs.cwd, &other.options)
    }

    /// The first that starts it so.
    pub fn config(&self) -> &Path {
        &self.locations[0].path
    }

    pub fn launch(&self) -> Launch {
        self.unchecked().launch()
    }

    /// `None` if its code cannot be pinned.
    pub fn request(&self) -> Option<PackageRequest> {
        self.unchecked().request().ok()?
    }

    fn unchecked(&self) -> RequestedCode<'_> {
        RequestedCode { spec: &self.spec, options: &self.options, cooldown: None }
    }

    /// Fails if a registry could be asked that the client would not ask.
    pub fn wanted(&self) -> Result<RequestedCode<'_>, Error> {
        require_visible_settings(&self.entry, &self.project)?;
        Ok(self.unchecked())
    }
}

impl PinnedServer {
    /// The start to resolve for: one that names a version or a range, since those that name none fit any tree.
    pub fn leading(&self, is_pinned: impl Fn(&Launch) -> bool) -> &PinnedEntry {
        let is_open = |start: &PinnedEntry| {
            start.request().is_none_or(|it| it.packages().iter().all(|it| it.is_open()))
        };
        let best = self.starts.iter().min_by_key(|start| (!is_pinned(&start.launch()), is_open(start)));
        best.unwrap_or(&self.starts[0])
    }
}
