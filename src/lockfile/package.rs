//! The file that holds a package's dependency tree, and what is in it.

use std::fs;
use std::path::{Path, PathBuf};

use super::tool::Contents;
use super::{LockError, Result, npm, python};
use crate::options::{Denied, Releases};
use crate::runner::{Ecosystem, Target};
use crate::store::disk;
use crate::surface::{Digest, Installer, PackageTree};
use crate::text::decode;

const ENDINGS: [&str; 2] = [".package-lock.json", ".requirements.txt"];

impl PackageTree {
    /// Named by content, so that an upgrade adds a file and a lock never meets another's tree.
    pub fn tree_file(&self) -> String {
        let stem: String = self
            .name
            .chars()
            .filter(|c| *c != '@')
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
            .collect();
        format!("{stem}-{}{}", self.tree.short(), ENDINGS[self.installer as usize])
    }

    /// From the folder that has the tree files.
    pub fn read_tree(&self, folder: &Path) -> Result<String> {
        let path = folder.join(self.tree_file());
        let bytes = disk::if_present(fs::read(&path)).map_err(LockError::io("read", &path))?;
        let bytes = bytes.ok_or_else(|| LockError::NoTree(path.clone()))?;
        let text = decode(&bytes)
            .ok()
            .map(|text| text.replace("\r\n", "\n"))
            .filter(|text| Digest::of(text) == self.tree);
        let (cause, next) =
            ("this is not the tree that the lock names".into(), "restore it from version control");
        text.ok_or(LockError::File { path, line: None, cause, next })
    }

    pub fn contents(&self, tree: &str) -> Contents {
        match self.installer {
            Installer::Npm => npm::contents(tree),
            Installer::Uv => python::contents(tree),
        }
    }

    /// Fails if it, or anything else that the target runs, is denied. `tree` is asked for its text if need be.
    pub fn require_allowed(
        &self,
        denied: &Denied,
        target: &Target,
        tree: impl FnOnce() -> Result<String>,
    ) -> Result<()> {
        if denied.is_empty() {
            return Ok(());
        }
        let split = |release: String| release.split_once(' ').map(|(name, it)| (name.into(), it.into()));
        let (ecosystem, all) = match self.installer {
            Installer::Npm => (Ecosystem::Npm, npm::releases(&tree()?)),
            Installer::Uv => {
                (Ecosystem::Python, python::contents(&tree()?).into_keys().filter_map(split).collect())
            }
        };
        denied.admit(target, Some(&Releases { ecosystem, all })).map_err(LockError::Denied)
    }

    /// False also if that cannot be told.
    pub fn is_denied(&self, denied: &Denied, target: &Target, tree: impl FnOnce() -> Result<String>) -> bool {
        matches!(self.require_allowed(denied, target, tree), Err(LockError::Denied(_)))
    }

    /// The names of the packages that have install scripts.
    pub fn scripted(&self, tree: &str) -> Vec<String> {
        if self.installer == Installer::Npm { npm::scripted(tree) } else { Vec::new() }
    }
}

/// A release that is in both trees, with other bytes in the second.
pub fn swapped<'a>(before: &'a Contents, after: &Contents) -> Option<&'a str> {
    let mut releases = before.iter();
    let found =
        releases.find(|(release, hashes)| after.get(*release).is_some_and(|now| !hashes.is_subset(now)));
    found.map(|(release, _)| release.as_str())
}

pub fn is_tree_file(path: &Path) -> bool {
    ENDINGS.iter().any(|ending| path.to_string_lossy().ends_with(ending))
}

pub fn trees_folder(lock: &Path) -> PathBuf {
    lock.with_added_extension("d")
}
