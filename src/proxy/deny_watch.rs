//! Holds a server to the `deny` lists, at its start and for as long as it runs.

use std::path::PathBuf;

use crate::launch::runner::Target;
use crate::options::Policies;
use crate::packages::{DenyList, PackageError, TreeFile};
use crate::store::Store;
use crate::store::disk::Stamp;
use crate::trust::ResolvedServer;
use crate::trust::lock::Lock;

/// A file that can have a list, and how it was when that was read.
struct Watched(PathBuf, Option<Stamp>);

#[derive(Default)]
pub struct DenyWatch {
    policies: Vec<Watched>,
    lock: Option<Watched>,
    pub of_policies: DenyList,
    of_lock: DenyList,
    /// What the server runs, and from which tree.
    running: Option<(Target, Option<TreeFile>)>,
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
    /// Call it before the policies are read, so that no edit falls in between.
    pub fn new(store: Option<&Store>) -> Self {
        Self {
            policies: store.into_iter().flat_map(Policies::paths).map(Watched::new).collect(),
            ..Self::default()
        }
    }

    pub fn with_lists_of(self, server: &ResolvedServer) -> Self {
        let lock = server.lock_entry().map(|it| (Watched(it.path.clone(), it.stamp), it.denied.clone()));
        let (lock, of_lock) = lock.unzip();
        Self { lock, of_lock: of_lock.unwrap_or_default(), of_policies: server.denied.clone(), ..self }
    }

    fn denied(&self) -> DenyList {
        self.of_policies.clone().and(&self.of_lock)
    }

    /// Fails if this is denied. From now on it is what runs.
    pub fn start(&mut self, target: Target, tree: Option<TreeFile>) -> Result<(), PackageError> {
        let outcome = self.denied().require_allowed(&target, tree.as_ref());
        self.running = Some((target, tree));
        outcome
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
        let Some((target, tree)) = self.running.as_ref().filter(|_| policies_moved || lock_moved) else {
            return Ok(());
        };
        match self.denied().require_allowed(target, tree.as_ref()) {
            // Its tree file has gone with an upgrade, so the version that still runs cannot be told.
            Err(PackageError::NoTreeFile(_) | PackageError::EditedTreeFile(_)) => {
                self.denied().require_allowed(target, None)
            }
            outcome => outcome,
        }
    }
}
