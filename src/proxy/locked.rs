//! A session whose authority is the team's lock, and not the user's pins.

use std::path::PathBuf;
use std::time::SystemTime;

use crate::lockfile::{Lock, LockError, Locked, installed};
use crate::store::Store;
use crate::surface::Approved;
use crate::upstream::Spec;

pub struct UnderLock {
    path: PathBuf,
    name: String,
    locked: Locked,
    modified: Option<SystemTime>,
}

impl UnderLock {
    /// Fails unless the lock lists this server with this very command.
    pub fn open(path: PathBuf, name: &str, spec: &Spec) -> Result<Self, LockError> {
        let modified = modified(&path);
        let Some(locked) = Lock::read_existing(&path)?.servers.remove(name) else {
            let next = "add it to the config and run `mcp-pin lock`";
            return Err(LockError::File {
                path,
                line: None,
                cause: "the lock does not list this server".into(),
                next,
            });
        };
        if !locked.allows(&spec.target()) {
            return Err(LockError::Changed("its command is not the one in the lock".into()));
        }
        Ok(Self { path, name: name.into(), locked, modified })
    }

    pub fn locked(&self) -> &Locked {
        &self.locked
    }

    pub fn approved(&self) -> Approved {
        self.locked.approved()
    }

    pub fn needs_install(&self, store: &Store) -> bool {
        self.locked.code.package.as_ref().is_some_and(|package| !installed::is_installed(store, package))
    }

    pub fn prepare(&self, spec: Spec, store: &Store) -> Result<Spec, LockError> {
        self.locked.code.prepare(spec, &self.path, None, store)
    }

    /// Takes in new definitions, if the lock has been written again for the launch that is running.
    pub fn refresh(&mut self) -> bool {
        let now = modified(&self.path);
        if std::mem::replace(&mut self.modified, now) == now {
            return false;
        }
        let newer = Lock::read_existing(&self.path).ok().and_then(|mut lock| lock.servers.remove(&self.name));
        let newer = newer.filter(|it| {
            it.hash() != self.locked.hash() && it.target == self.locked.target && it.code == self.locked.code
        });
        newer.map(|newer| self.locked = newer).is_some()
    }
}

fn modified(path: &std::path::Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}
