//! Holds a server to the `deny` lists, at its start and for as long as it runs.

use std::path::{Path, PathBuf};

use crate::core::surface::PackageTree;
use crate::launch::runner::Target;
use crate::options::Policies;
use crate::packages::{Denied, PackageError};
use crate::store::Store;
use crate::store::disk::Stamp;
use crate::trust::lock::Lock;

/// What a server runs.
pub struct Running {
    pub target: Target,
    /// With the folder that has its tree file.
    pub tree: Option<(PackageTree, PathBuf)>,
}

/// A file that can have a list, and how it was when that was read.
struct Watched(PathBuf, Option<Stamp>);

#[derive(Default)]
pub struct DenyWatch {
    policies: Vec<Watched>,
    lock: Option<Watched>,
    of_policies: Denied,
    of_lock: Denied,
    running: Option<Running>,
}

impl Watched {
    fn new(path: PathBuf) -> Self {
        let mut watched = Self(path, None);
        watched.has_moved();
        watched
    }

    fn has_moved(&mut self) -> bool {
        let now = Stamp::of(&self.0);
        std::mem::replace(&mut self.1, now) != now
    }
}

impl DenyWatch {
    /// Each file is watched from before it is read, so that no edit falls in between.
    pub fn watch_policies(&mut self, store: &Store) {
        self.policies = Policies::paths(store).map(Watched::new).into();
    }

    pub fn watch_lock(&mut self, path: &Path) {
        self.lock = Some(Watched::new(path.into()));
    }

    pub fn start_with(&mut self, of_policies: Denied, of_lock: Denied) {
        (self.of_policies, self.of_lock) = (of_policies, of_lock);
    }

    pub fn denied(&self) -> Denied {
        self.of_policies.clone().and(&self.of_lock)
    }

    pub fn admit(&mut self, running: Running) -> Result<(), PackageError> {
        let denied = self.denied();
        self.running.insert(running).check(&denied)
    }

    /// Fails if the running server has been denied since the last look. A file that cannot be read, as while it is
    /// being saved, keeps the list that it had.
    pub fn look(&mut self, store: &Store) -> Result<(), PackageError> {
        let policies_moved = self.policies.iter_mut().fold(false, |any, file| file.has_moved() | any);
        let lock_moved = self.lock.as_mut().is_some_and(Watched::has_moved);
        if policies_moved && let Ok(policies) = Policies::read(Some(store)) {
            self.of_policies = policies.denied();
        }
        if let Some(Watched(path, _)) = self.lock.as_ref().filter(|_| lock_moved)
            && let Ok(Some(lock)) = Lock::read(path)
        {
            self.of_lock = lock.denied(path);
        }
        let Some(running) = self.running.as_ref().filter(|_| policies_moved || lock_moved) else {
            return Ok(());
        };
        match running.check(&self.denied()) {
            // Its tree file has gone with an upgrade, so the version that still runs cannot be told.
            Err(PackageError::NoTreeFile(_) | PackageError::EditedTreeFile(_)) => {
                self.denied().admit(&running.target, None).map_err(PackageError::Denied)
            }
            outcome => outcome,
        }
    }
}

impl Running {
    fn check(&self, denied: &Denied) -> Result<(), PackageError> {
        match &self.tree {
            Some((package, folder)) => {
                package.require_allowed(denied, &self.target, || package.read_tree(folder))
            }
            None => denied.admit(&self.target, None).map_err(PackageError::Denied),
        }
    }
}
