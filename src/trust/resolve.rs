//! From a command line or a config's entry to a [`ResolvedServer`]. The proxy and every command start here.

use std::path::{Path, PathBuf};

use super::code_pin::RequestedCode;
use super::lock::{LockEntry, LockError};
use super::{ReadOnce, server_of, unnamed_server};
use crate::base::advice::{Advice, Commands, Problem};
use crate::base::variables::has_variable;
use crate::clients::repository::find_lock;
use crate::clients::{CopyMark, Entry, Location, lock_path};
use crate::launch::runner::{Invocation, Target, may_hold_arguments, without_prefix};
use crate::launch::upstream::{CommandSpec, Spec};
use crate::options::{EffectiveOptions, LockLayer, Options, OptionsError, Policies, ProxyLine};
use crate::packages::DenyList;
use crate::store::{Server, Store};

/// Which server it is, what it runs, and the options that are in force for it.
pub struct ResolvedServer {
    pub server: Server,
    pub line: ProxyLine,
    /// As its client gives it.
    pub spec: Spec,
    /// What will really be run or reached.
    pub target: Target,
    /// False for an entry whose program, packages or URL only its client can tell, by filling a variable in.
    pub is_launch_known: bool,
    /// The same for its packages alone.
    pub are_packages_known: bool,
    pub in_force: EffectiveOptions,
    /// By the machine's policy and the user's. A lock has a list of its own.
    pub denied: DenyList,
    /// `None` if it runs under the person's own pin.
    pub lock: Option<Result<LockEntry, NotInLock>>,
    /// Set if its entry is a copy of a plugin's.
    pub copy_mark: Option<CopyMark>,
}

#[derive(Clone)]
pub enum NotInLock {
    /// The lock's path has this variable, which has no value here.
    Variable(String),
    /// The lock cannot be read, or does not list the server.
    Unlisted(Problem),
}

#[derive(Debug, thiserror::Error)]
pub enum ResolveError {
    #[error("it runs without mcp-pin")]
    NotWrapped,
    #[error("its options cannot be told, because {0} has no value here")]
    Variable(String),
    #[error("it cannot start: {0}")]
    Options(#[from] OptionsError),
}

impl Advice for ResolveError {
    fn next_step(&self, commands: &Commands) -> String {
        match self {
            Self::NotWrapped => commands.run("wrap"),
            Self::Variable(_) => SET_THE_VARIABLE.into(),
            Self::Options(error) => error.next_step(commands),
        }
    }
}

const SET_THE_VARIABLE: &str = "set that variable, and run this again";

/// For the proxy. Without a store, only the machine's policy is read.
pub fn resolve(store: Option<&Store>, line: ProxyLine, spec: Spec) -> Result<ResolvedServer, OptionsError> {
    let target = spec.target();
    let server =
        ResolvedServer { copy_mark: CopyMark::inherited(), ..ResolvedServer::without_options(line, spec) };
    server.with_options(&Policies::read(store)?, |named, line| {
        let path = find_lock(named, Path::new(""));
        Ok((LockEntry::of_start(&path, &target, line), path))
    })
}

/// What the proxy would resolve if the entry's client started it here.
pub fn resolve_entry(
    usual: &Store,
    location: &Location,
    entry: &Entry,
) -> Result<ResolvedServer, ResolveError> {
    resolve_entry_with(&ReadOnce::default(), usual, location, entry)
}

/// The same for one of many entries.
pub fn resolve_entry_with(
    files: &ReadOnce,
    usual: &Store,
    location: &Location,
    entry: &Entry,
) -> Result<ResolvedServer, ResolveError> {
    let (wrapper, project) =
        (entry.wrapper().ok_or(ResolveError::NotWrapped)?, entry.project_folder(location));
    let policies = files.policies(&store_of(entry, usual))?;
    let line = wrapper.line(&project).map_err(ResolveError::Variable)??;
    let spec = entry.filled(location, &project).map_or(Spec::Command(CommandSpec::default()), |it| it.spec);
    let written = entry.target();
    let server = ResolvedServer {
        server: server_of(entry),
        copy_mark: CopyMark::of(entry),
        is_launch_known: written.as_ref().is_some_and(is_launch_known),
        are_packages_known: written.iter().flat_map(Target::packages).all(|it| !has_variable(&it.spec)),
        ..ResolvedServer::without_options(line, spec)
    };
    Ok(server.with_options(&policies, |named, line| {
        let path = lock_path(named, &project, entry.cwd.as_deref())?;
        Ok((
            files
                .lock(&path)
                .and_then(|it| it.entry_for(line.name.as_deref().unwrap_or_default(), &location.path, entry)),
            path,
        ))
    })?)
}

/// What the policies alone say of a server with this name.
pub fn options_for_name(store: &Store, name: Option<String>) -> Result<EffectiveOptions, OptionsError> {
    Policies::read(Some(store))?.merge(&ProxyLine { name, ..ProxyLine::default() }, None)
}

/// The store that the entry names, or else the usual one.
pub fn store_of(entry: &Entry, usual: &Store) -> Store {
    let named = || Store::locate(Some(entry.wrapper()?.options.value("--home")?.into())).ok();
    named().unwrap_or_else(|| usual.clone())
}

fn is_launch_known(written: &Target) -> bool {
    let packages = written.all_runners().flat_map(Invocation::possible_packages).map(|it| it.spec.as_str());
    let program = without_prefix(written.command()).first().map(String::as_str);
    !packages.chain(program).chain(written.url()).any(has_variable)
        && !written.command().first().is_some_and(|it| may_hold_arguments(it))
}

impl ResolvedServer {
    /// Enough to tell a client why its options cannot be read.
    pub fn without_options(line: ProxyLine, spec: Spec) -> Self {
        Self {
            server: line.name.as_deref().map_or_else(|| unnamed_server(&spec), Server::named),
            target: if let Spec::Url(spec) = &spec { Target::Url(spec.filled_url()) } else { spec.target() },
            line,
            spec,
            is_launch_known: true,
            are_packages_known: true,
            in_force: EffectiveOptions::default(),
            denied: DenyList::default(),
            lock: None,
            copy_mark: None,
        }
    }

    /// `look_up` is given the lock as it is named, and returns the server's entry and the lock's real path. Its error
    /// is a variable with no value.
    fn with_options(
        self,
        policies: &Policies,
        look_up: impl FnOnce(&Path, &ProxyLine) -> Result<(Result<LockEntry, LockError>, PathBuf), String>,
    ) -> Result<Self, OptionsError> {
        let line = &self.line;
        // A lock that cannot be used still keeps the entry from loosening anything.
        let read = |named: PathBuf| match look_up(&named, line) {
            Ok((entry, path)) => match entry.and_then(|it| Ok((it.site().lock_layer(line)?, it))) {
                Ok((lock_layer, entry)) => (Ok(entry), lock_layer),
                Err(error) => (Err(NotInLock::of(&error)), LockLayer { lock: path, ..LockLayer::default() }),
            },
            Err(variable) => (Err(NotInLock::Variable(variable)), LockLayer::default()),
        };
        let (lock, lock_layer) = policies.lock_of(line).map(read).unzip();
        let in_force = policies.merge(line, lock_layer.as_ref())?;
        Ok(Self { in_force, lock, denied: policies.denied(), ..self })
    }

    pub fn options(&self) -> &Options {
        &self.in_force.options
    }

    pub fn lock_entry(&self) -> Option<&LockEntry> {
        self.lock.as_ref()?.as_ref().ok()
    }

    /// What it asks to run, if its code is to be pinned.
    pub fn wanted(&self) -> Option<RequestedCode<'_>> {
        let is_pinned = self.options().pin_code && self.lock.is_none() && self.are_packages_known;
        Some(RequestedCode {
            spec: self.spec.command().filter(|_| is_pinned)?,
            options: self.options(),
            cooldown: None,
        })
    }

    /// For a start that ends a pause. The options of a session stay as they were at its first start.
    pub fn read_lock_again(&mut self) {
        let Some(old) = self.lock_entry() else { return };
        self.lock = Some(match LockEntry::of_start(&old.path, &self.spec.target(), &self.line) {
            Ok(new) if new.locked.setup.options == old.locked.setup.options => Ok(new),
            Ok(_) => Err(NotInLock::of(&Problem::new(
                "the lock has other options for it by now",
                "restart the server",
            ))),
            Err(error) => Err(NotInLock::of(&error)),
        });
    }
}

impl NotInLock {
    fn of(error: &impl Advice) -> Self {
        Self::Unlisted(Problem::of(error, &Commands::default()))
    }

    pub fn problem(&self) -> Problem {
        match self {
            Self::Unlisted(problem) => problem.clone(),
            Self::Variable(name) => Problem::new(
                format!("its lock cannot be found, because {name} has no value here"),
                SET_THE_VARIABLE,
            ),
        }
    }
}
