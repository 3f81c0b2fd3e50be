//! The folder in `code/` that a tree is installed in, and who is using it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use fs2::FileExt;

use super::{UNFINISHED, WAIT_FOR_INSTALL, is_installed};
use crate::core::surface::{Digest, Installer, PackageTree};
use crate::packages::{PackageError, Result};
use crate::store::{Server, Store, disk};

/// Every session that runs from the tree holds a shared lock on this file.
pub(super) const IN_USE: &str = "in-use";
pub(super) const LOCK: &str = "lock";
/// Some packages update themselves unless their path shows that npx runs them.
const AS_UNDER_NPX: &str = "_npx";
const FOR_NODE: &str = "-node-";

/// Whose trees they are. No two servers share one, since a server's data is in its tree.
#[derive(Clone, Copy)]
pub struct TreeOwner<'a> {
    pub store: &'a Store,
    pub server: &'a Server,
    pub is_under_lock: bool,
}

impl<'a> TreeOwner<'a> {
    pub fn under_lock(store: &'a Store, server: &'a Server) -> Self {
        Self { store, server, is_under_lock: true }
    }

    fn prefix(&self) -> String {
        format!("{}{}-", if self.is_under_lock { "lock-" } else { "" }, self.server.id)
    }

    pub fn home(&self, package: &PackageTree) -> PathBuf {
        let python = package.python.as_ref().map(|python| format!("-{}", Digest::of(python).short()));
        let built = if package.install_scripts { "-built" } else { "" };
        let named = |tree: String| {
            self.store
                .home()
                .join("code")
                .join(format!("{tree}{}{built}", python.as_deref().unwrap_or_default()))
        };
        let own = named(self.prefix() + &package.tree.short());
        let shared = self.is_under_lock.then(|| named(package.tree.to_string()));
        shared.filter(|it| is_installed(it) && !is_installed(&own)).unwrap_or(own)
    }

    /// For a tree whose native modules have to be built again for another Node.
    pub fn home_for_node(&self, package: &PackageTree, node: &str) -> PathBuf {
        let name =
            format!("{}{}-built{FOR_NODE}{}", self.prefix(), package.tree.short(), Digest::of(node).short());
        self.store.home().join("code").join(name)
    }

    /// Those of one tree, for any Node.
    pub fn homes_of(&self, package: &PackageTree) -> Vec<PathBuf> {
        let prefix = format!("{}{}-built{FOR_NODE}", self.prefix(), package.tree.short());
        let for_nodes = package.install_scripts.then(|| homes_named(self.store, prefix));
        for_nodes.into_iter().flatten().chain([self.home(package)]).collect()
    }

    pub fn homes(&self) -> impl Iterator<Item = PathBuf> + use<> {
        homes_named(self.store, self.prefix())
    }
}

pub fn name_of(home: &Path) -> std::borrow::Cow<'_, str> {
    home.file_name().unwrap_or_default().to_string_lossy()
}

fn homes_named(store: &Store, prefix: String) -> impl Iterator<Item = PathBuf> + use<> {
    homes(store).filter(move |home| name_of(home).starts_with(&prefix))
}

pub fn homes(store: &Store) -> impl Iterator<Item = PathBuf> + use<> {
    entries_of(&store.home().join("code"))
}

fn entries_of(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub(super) fn parent_of_trees(home: &Path, installer: Installer) -> PathBuf {
    if installer == Installer::Npm { home.join(AS_UNDER_NPX) } else { home.into() }
}

pub fn home_of_tree(folder: &Path) -> &Path {
    folder.ancestors().skip(1).find(|it| !it.ends_with(AS_UNDER_NPX)).unwrap_or(folder)
}

/// The tree in use, any that was put out of use, and any unfinished attempt.
pub fn tree_folders(home: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let all = entries_of(home).chain(entries_of(&home.join(AS_UNDER_NPX)));
    all.filter(|it| name_of(it).starts_with("tree-") && it.is_dir())
}

pub fn has_unfinished_install(home: &Path) -> bool {
    !is_installed(home) && tree_folders(home).any(|it| it.join(UNFINISHED).exists())
}

pub fn marks_in(home: &Path) -> PathBuf {
    home.join("sessions")
}

/// Held by whoever changes a home's record, or the code of its tree.
pub(super) fn lock(home: &Path) -> Result<File> {
    Ok(disk::lock(&home.join(LOCK), WAIT_FOR_INSTALL)?)
}

/// Keeps the home from being cleaned up until the file is dropped.
pub fn claim(home: &Path) -> Result<File> {
    disk::create_folder(home)?;
    let path = home.join(IN_USE);
    let file = disk::open(&path)?;
    FileExt::lock_shared(&file).map_err(PackageError::io("lock", &path))?;
    Ok(file)
}

/// `None` while anyone has a claim. Nobody gets a new one until the file is dropped.
pub(super) fn claim_alone(home: &Path) -> Option<File> {
    disk::open(&home.join(IN_USE)).ok().filter(|file| FileExt::try_lock_exclusive(file).is_ok())
}

pub fn is_in_use(home: &Path) -> bool {
    File::open(home.join(IN_USE)).is_ok_and(|file| FileExt::try_lock_exclusive(&file).is_err())
}

pub fn wait_until_unused(home: &Path) {
    let _ = File::open(home.join(IN_USE)).and_then(|file| FileExt::lock_exclusive(&file));
}
