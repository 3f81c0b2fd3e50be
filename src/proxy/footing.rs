//! What a session is set up with before anything runs: its options, from the policies and any lock.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::deny_watch::DenyWatch;
use crate::clients::repository::find_lock;
use crate::core::surface::Digest;
use crate::launch::runner::Target;
use crate::options::{InForce, Options, OptionsError, Overruled, Policies, ProxyLine, Source, Team};
use crate::store::Store;
use crate::trust::lock::{LockError, Seat, Setup};

#[derive(Default)]
pub struct Footing {
    pub options: Options,
    pub overruled: Vec<Overruled>,
    /// The digest of the `--notify` program, if the lock has one.
    pub notifier: Option<Digest>,
    pub lock: Option<Rc<UnderLock>>,
    pub deny_watch: RefCell<DenyWatch>,
}

pub struct UnderLock {
    path: PathBuf,
    line: ProxyLine,
    target: Target,
    /// What the options came from.
    pub setup: Setup,
    pub project: PathBuf,
    notifier: Option<Digest>,
    /// That same reading, until the first start takes it.
    first: Cell<Option<Result<Seat, LockError>>>,
}

impl Footing {
    pub fn of(store: Option<&Store>, line: &ProxyLine, target: Target) -> Result<Self, OptionsError> {
        let mut deny_watch = DenyWatch::default();
        if let Some(store) = store {
            deny_watch.watch_policies(store);
        }
        let policies = Policies::read(store)?;
        let path = policies.lock_of(line).map(|named| find_lock(&named, Path::new("")));
        if let Some(path) = &path {
            deny_watch.watch_lock(path);
        }
        let (lock, team) = path.map(|path| UnderLock::read(path, line, target)).unzip();
        let in_force = policies.merge(line, team.as_ref())?;
        let is_locks = matches!(in_force.source_of("notify"), Some(Source::Lock(_)));
        let notifier = lock.as_ref().and_then(|lock| lock.notifier).filter(|_| is_locks);
        let InForce { options, overruled, .. } = in_force;
        deny_watch.start_with(policies.denied(), team.map(|team| team.denied).unwrap_or_default());
        Ok(Self { options, overruled, notifier, lock: lock.map(Rc::new), deny_watch: deny_watch.into() })
    }
}

impl UnderLock {
    /// A lock that cannot be read stops the server later, and until then it allows nothing.
    fn read(path: PathBuf, line: &ProxyLine, target: Target) -> (Self, Team) {
        let seat = Seat::of_start(&path, line.name.as_deref().unwrap_or_default(), &target, line);
        let (seat, team) = match seat.and_then(|seat| Ok((seat.team(line)?, seat))) {
            Ok((team, seat)) => (Ok(seat), team),
            Err(error) => (Err(error), Team { lock: path.clone(), ..Team::default() }),
        };
        let (setup, project) =
            seat.as_ref().map(|it| (it.locked.setup.clone(), it.project.clone())).unwrap_or_default();
        let notifier = seat.as_ref().ok().and_then(|seat| seat.locked.code.notifier);
        (
            Self { path, line: line.clone(), target, setup, project, notifier, first: Cell::new(Some(seat)) },
            team,
        )
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// As the lock is now.
    pub fn seat(&self) -> Result<Seat, LockError> {
        let name = self.line.name.as_deref().unwrap_or_default();
        self.first.take().unwrap_or_else(|| Seat::of_start(&self.path, name, &self.target, &self.line))
    }
}
