//! Finds the entries that run under `pin-code`, each with the environment and the folder that its client gives it.

use std::path::PathBuf;

use crate::base::advice::Problem;
use crate::base::variables;
use crate::clients::{Config, Entry, Location, Owner, require_visible_settings};
use crate::core::surface::Launch;
use crate::launch::runner::Target;
use crate::launch::upstream::CommandSpec;
use crate::ops::audit::{options_in_force, server_of, store_of};
use crate::ops::{Context, Error};
use crate::options::Options;
use crate::packages::Request;
use crate::store::{Server, Store};
use crate::trust::code_pin::{OwnCode, Wanted};

/// A server, with each different way in which it is started.
pub struct Configured {
    pub server: Server,
    pub starts: Vec<Start>,
}

pub struct Start {
    pub config: PathBuf,
    pub entry: Entry,
    pub options: Options,
    /// A word whose variable has no value here stays as it is written, and such a variable of `env` is left out.
    pub spec: CommandSpec,
    project: PathBuf,
}

/// Also returns why any wrapped entry's options could not be read.
pub fn find(context: &Context, configs: &[Config]) -> (Vec<Configured>, Vec<Problem>) {
    let (mut found, mut problems) = (Vec::<Configured>::new(), Vec::new());
    for config in configs {
        let location = &config.location;
        for entry in config.entries() {
            let server = server_of(entry);
            let start = match Start::of(context, location, entry, &server) {
                Ok(Some(start)) => start,
                Ok(None) => continue,
                Err(Problem { cause, next }) => {
                    problems.push(Problem::new(format!("{server}: {cause}"), next));
                    continue;
                }
            };
            match found.iter_mut().find(|it| it.server.id == server.id) {
                Some(known) if known.starts.iter().any(|it| it.is_like(&start)) => {}
                Some(known) => known.starts.push(start),
                None => found.push(Configured { server, starts: vec![start] }),
            }
        }
    }
    found.sort_by(|a, b| a.server.name.cmp(&b.server.name));
    (found, problems)
}

/// An entry's command, as its client starts it.
pub struct Launched {
    pub spec: CommandSpec,
    pub project: PathBuf,
}

impl Launched {
    pub fn of(store: &Store, location: &Location, entry: &Entry, server: &Server) -> Option<Self> {
        let Target::Command(words) = entry.target()? else { return None };
        // Never the folder that we happen to be in, which could be a stranger's repository with its own .npmrc.
        let usual = || OwnCode { store, server }.notes().ok()?.cwd.filter(|it| it.is_dir());
        let project = match location.owner != Owner::Project && entry.project.is_none() {
            true => usual().or_else(std::env::home_dir).unwrap_or_default(),
            false => entry.project_folder(location),
        };
        let fill = |text: &str| variables::fill(text, &project).ok();
        let or_as_written = |text: &String| fill(text).unwrap_or_else(|| text.clone());
        let cwd = entry.working_folder(&project);
        let spec = CommandSpec {
            env: entry
                .env
                .iter()
                .filter_map(|(name, value)| Some((name.into(), fill(value)?.into())))
                .collect(),
            cwd: Some(std::path::absolute(&cwd).unwrap_or(cwd)),
            ..CommandSpec::new(words.iter().map(|word| or_as_written(word).into()).collect())
        };
        Some(Self { spec, project })
    }
}

impl Start {
    fn of(
        context: &Context,
        location: &Location,
        entry: &Entry,
        server: &Server,
    ) -> Result<Option<Self>, Problem> {
        let store = &context.store;
        let wrapper = entry.wrapper().filter(|it| store_of(it, store).home() == store.home());
        let (Some(wrapper), Some(Target::Command(_))) = (wrapper, entry.target()) else {
            return Ok(None);
        };
        let options = options_in_force(location, entry, &wrapper, store).map_err(|(_, it)| it)?.options;
        if !options.pin_code || options.lock.is_some() || !wrapper.is_trusted_in(location) {
            return Ok(None);
        }
        let Some(Launched { spec, project }) = Launched::of(store, location, entry, server) else {
            return Ok(None);
        };
        let runs_package = !matches!(Request::of(&spec), Ok(None));
        Ok(runs_package.then(|| Self {
            config: location.path.clone(),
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

    pub fn launch(&self) -> Launch {
        self.unchecked().launch()
    }

    /// `None` if its code cannot be pinned.
    pub fn request(&self) -> Option<Request> {
        self.unchecked().request().ok()?
    }

    fn unchecked(&self) -> Wanted<'_> {
        Wanted { spec: &self.spec, options: &self.options, cooldown: None }
    }

    /// Fails if a registry could be asked that the client would not ask.
    pub fn wanted(&self) -> Result<Wanted<'_>, Error> {
        require_visible_settings(&self.entry, &self.project)?;
        Ok(self.unchecked())
    }
}

impl Configured {
    /// The start to resolve for: one that names a version or a range, since those that name none fit any tree.
    pub fn leading(&self, is_pinned: impl Fn(&Launch) -> bool) -> &Start {
        let is_open =
            |start: &Start| start.request().is_none_or(|it| it.packages().iter().all(|it| it.is_open()));
        let best = self.starts.iter().min_by_key(|start| (!is_pinned(&start.launch()), is_open(start)));
        best.unwrap_or(&self.starts[0])
    }
}
