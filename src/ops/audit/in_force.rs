//! The options that a wrapped entry would start with, and the store that it would use.

use std::path::PathBuf;

use crate::base::advice::{Commands, Problem};
use crate::clients::{Config, Entry, Location, Wrapper, lock_path};
use crate::launch::runner::Target;
use crate::options::{InForce, OptionsError, Policies, ProxyLine};
use crate::store::{Server, Store};
use crate::trust::lock::{LockError, Seat};

/// The store that the entry names, or else the usual one.
pub fn store_of(wrapper: &Wrapper, usual: &Store) -> Store {
    let named = wrapper.options.value("--home").and_then(|home| Store::locate(Some(home.into())).ok());
    named.unwrap_or_else(|| usual.clone())
}

/// What a proxy would start with.
pub struct Resolved {
    pub in_force: InForce,
    /// `None` with no lock. The error is why the lock has no place for it.
    pub seat: Option<Result<Seat, Unseated>>,
}

pub enum Unseated {
    /// The lock's path has this variable, which has no value here.
    Variable(String),
    Lock(LockError),
}

/// The error is a finding, with its kind.
pub fn resolve(
    location: &Location,
    entry: &Entry,
    wrapper: &Wrapper,
    store: &Store,
) -> Result<Resolved, (&'static str, Problem)> {
    let finding = |error: OptionsError| {
        let Problem { cause, next } = Problem::of(&error, &Commands::default());
        let kind = if matches!(error, OptionsError::Policy { .. }) { "broken-policy" } else { "bad-options" };
        (kind, Problem::new(format!("it cannot start: {cause}"), next))
    };
    let (policies, project) = (Policies::read(Some(store)).map_err(finding)?, entry.project_folder(location));
    let line = wrapper.line(&project).map_err(|variable| {
        let cause = format!("its options cannot be told, because {variable} has no value here");
        ("bad-options", Problem::new(cause, "set that variable, and run this again"))
    })?;
    let line = line.map_err(finding)?;
    let take_seat = |named: PathBuf| {
        let path = lock_path(&named, &project, entry.cwd.as_deref()).map_err(Unseated::Variable)?;
        let seat = Seat::of_entry(&path, line.name.as_deref().unwrap_or_default(), &location.path, entry);
        seat.and_then(|seat| Ok((seat.team(&line)?, seat))).map_err(Unseated::Lock)
    };
    let seat = policies.lock_of(&line).map(take_seat);
    let team = seat.as_ref().map(|it| it.as_ref().map(|(team, _)| team.clone()).unwrap_or_default());
    let in_force = policies.merge(&line, team.as_ref()).map_err(finding)?;
    Ok(Resolved { in_force, seat: seat.map(|it| it.map(|(_, seat)| seat)) })
}

pub fn options_in_force(
    location: &Location,
    entry: &Entry,
    wrapper: &Wrapper,
    store: &Store,
) -> Result<InForce, (&'static str, Problem)> {
    resolve(location, entry, wrapper, store).map(|it| it.in_force)
}

/// The options of one server, in one place that starts it.
pub struct Started {
    /// `None` if no config that is known starts it, so that only the policies can be told.
    pub config: Option<PathBuf>,
    pub options: Result<InForce, Problem>,
    /// Its place in the lock that it runs under.
    pub seat: Option<Seat>,
}

/// A config that cannot be read is passed over; `doctor` reports that.
pub fn starts_of(server: &Server, locations: &[Location], store: &Store) -> Vec<Started> {
    let mut starts = Vec::new();
    for (location, config) in locations.iter().filter_map(|it| Some((it, Config::read(it).ok()?))) {
        for entry in config.entries().iter().filter(|entry| server_of(entry).id == server.id) {
            if let Some(wrapper) = entry.wrapper().filter(|it| store_of(it, store).home() == store.home()) {
                let (options, seat) = match resolve(location, entry, &wrapper, store) {
                    Ok(Resolved { in_force, seat }) => (Ok(in_force), seat.and_then(Result::ok)),
                    Err((_, problem)) => (Err(problem), None),
                };
                starts.push(Started { config: Some(location.path.clone()), options, seat });
            }
        }
    }
    if starts.is_empty() {
        let line = ProxyLine { name: server.name.clone(), ..ProxyLine::default() };
        let options = Policies::read(Some(store)).and_then(|policies| policies.merge(&line, None));
        starts.push(Started {
            config: None,
            seat: None,
            options: options.map_err(|it| Problem::of(&it, &Commands::default())),
        });
    }
    starts
}

/// What the proxy takes this entry for.
pub fn server_of(entry: &Entry) -> Server {
    let unnamed = || Server::unnamed(entry.target().iter().flat_map(Target::stored_words));
    entry.pinned_name().as_deref().map_or_else(unnamed, Server::named)
}
