//! What a new tree's code can do that the approved tree's could not. Nothing here runs any of it.
//!
//! | Step | Where |
//! |---|---|
//! | Find each package's files, on the disk or in its archive | [`files`], [`archive`] |
//! | Pick those that count | [`roles`], [`survey`], [`manifest`] |
//! | Parse them, and see what they do | [`reader`], `parse`, [`strings`], [`rules`] |
//! | Keep what is new | [`compare`] |
//! | Add what the registry says | [`published`] |

mod archive;
mod compare;
mod files;
mod finding;
mod lines;
mod manifest;
#[cfg(feature = "code-review")]
mod parse;
mod published;
mod reader;
mod review;
mod roles;
mod rules;
mod strings;
mod survey;
mod tokens;

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;

use self::archive::Unpacker;
use self::files::PackageFiles;
pub use self::published::FirstTreeCheck;
pub use self::reader::{READ_CODE, read_code_as_helper};
pub use self::review::CodeReview;
use super::installed::{Tree, TreeOwner};
use super::registry::{AT_ONCE, Answer, Registry, Unanswered};
use super::{PackageError, PackageRequest, Result, TreeRelease, TreeStart};
use crate::base::parallel::side_by_side;
use crate::core::surface::{Installer, PackageTree};

/// One of the two trees.
pub struct TreeSide {
    pub package: PackageTree,
    releases: Vec<TreeRelease>,
    installed: Option<Tree>,
    /// Keeps that from being cleaned up.
    _claim: Option<Arc<File>>,
}

/// Whose machines the new tree is for. A tree has packages that only some systems install.
#[derive(Clone, Copy, PartialEq)]
pub enum Systems {
    ThisOne,
    All,
}

impl TreeSide {
    /// What is needed of it is downloaded, and read in memory.
    pub fn in_registry(package: &PackageTree, text: &str) -> Self {
        Self { package: package.clone(), releases: package.releases(text), installed: None, _claim: None }
    }

    /// As it is installed, if it is.
    pub fn approved(owner: TreeOwner, package: &PackageTree, text: &str) -> Self {
        Self {
            installed: Tree::in_home(&owner.home(package)).ok().flatten(),
            ..Self::in_registry(package, text)
        }
    }

    /// Installs it, unless even that would run its code, as a build does.
    pub fn without_scripts(start: TreeStart, text: &str) -> Result<Self> {
        let mut side = Self::in_registry(start.package, text);
        if side
            .releases
            .iter()
            .any(|it| it.hashes.iter().chain([&it.version]).any(|it| it.starts_with("git")))
        {
            return Ok(side);
        }
        let package = &PackageTree { install_scripts: false, ..start.package.clone() };
        match (TreeStart { package, ..start }).install(&mut || Ok(text.into())) {
            Ok(spec) => (side.installed, side._claim) = (spec.code.and_then(|it| Tree::at(&it)), spec.claim),
            Err(PackageError::NeedsScripts(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(side)
    }

    pub fn is_installed(&self) -> bool {
        self.installed.is_some()
    }

    fn has(&self, release: &TreeRelease) -> bool {
        self.releases.iter().any(|it| it.identity() == release.identity())
    }

    /// Each release once.
    fn not_in<'a>(&'a self, other: &Self) -> Vec<&'a TreeRelease> {
        let mut seen = BTreeSet::new();
        self.releases
            .iter()
            .filter(|it| !it.is_bundled && !other.has(it) && seen.insert(it.identity()))
            .collect()
    }

    fn on_disk(&self) -> Vec<PackageFiles> {
        match (&self.installed, self.package.installer) {
            (None, _) => Vec::new(),
            (Some(tree), Installer::Npm) => tree.npm_packages(&self.releases),
            (Some(tree), Installer::Uv) => tree.python_packages(),
        }
    }
}

impl CodeReview {
    /// `request` has the settings by which a registry is found.
    pub fn between(request: &PackageRequest, old: &TreeSide, new: &TreeSide, systems: Systems) -> Self {
        if old.package.tree == new.package.tree {
            return Self::default();
        }
        let registry = request.registry();
        let registry = registry.as_deref().map_err(Clone::clone);
        let mut review = Self { main: new.package.name.clone(), ..Self::default() };
        let mut published = Self::default();
        std::thread::scope(|scope| {
            scope.spawn(|| published.ask_registry(registry.clone(), old, new));
            review.read_code(registry.clone(), old, new, systems);
        });
        review.take_in(published);
        review
    }

    fn read_code(
        &mut self,
        registry: Answer<&dyn Registry>,
        old: &TreeSide,
        new: &TreeSide,
        systems: Systems,
    ) {
        let (mut old_files, mut new_files, coming) = (old.on_disk(), new.on_disk(), new.not_in(old));
        let is_among = |files: &[PackageFiles], release: &TreeRelease| {
            files.iter().any(|it| {
                it.name == release.name && (it.version == release.version || !release.is_from_registry)
            })
        };
        let is_for_others = |it: &TreeRelease| {
            systems == Systems::ThisOne && new.installed.is_some() && !is_among(&new_files, it)
        };
        let coming = Vec::from_iter(coming.into_iter().filter(|it| !is_for_others(it)));
        let has_a_successor = |release: &&TreeRelease| coming.iter().any(|it| it.name == release.name);
        let mut seen = BTreeSet::new();
        let going = old
            .releases
            .iter()
            .filter(has_a_successor)
            .filter(|it| !it.is_bundled && seen.insert(it.identity()));
        let going = Vec::from_iter(going.filter(|it| !is_among(&old_files, it)));
        let (unpacker, old_hashes) =
            (Unpacker::default(), Vec::from_iter(old.releases.iter().flat_map(|it| &it.hashes)));
        let download = |release: &TreeRelease| -> Answer<Vec<PackageFiles>> {
            if !release.is_from_registry {
                return Err(Unanswered::Failed("it does not come from a registry".into()));
            }
            let unpack = |it| {
                unpacker
                    .unpack(release, &it)
                    .map_err(|error| Unanswered::Failed(format!("its archive cannot be read: {error}")))
            };
            registry.clone()?.archives(release, &old_hashes)?.into_iter().map(unpack).collect()
        };
        let wanted = Vec::from_iter(
            coming
                .iter()
                .filter(|it| !is_among(&new_files, it))
                .map(|it| (*it, true))
                .chain(going.into_iter().map(|it| (it, false))),
        );
        for ((release, is_new), files) in
            wanted.iter().zip(side_by_side(&wanted, AT_ONCE, |(it, _)| download(it)))
        {
            match (files, is_new) {
                (Ok(files), true) => new_files.extend(files),
                (Ok(files), false) => old_files.extend(files),
                (Err(why), true) => self.note_unread(release, why),
                // All that its successor can do then counts as new.
                (Err(_), false) => {}
            }
        }
        // Two Python packages can write one file, so there an unchanged release is read too if its files differ.
        let may_differ = |package: &PackageFiles| {
            coming.iter().any(|it| it.name == package.name)
                || (old.installed.is_some()
                    && !(new.package.installer == Installer::Npm && old.package.install_scripts))
        };
        new_files.retain(may_differ);
        let (findings, files) = compare::compare(&self.main, &old_files, &new_files);
        self.set_code(findings, files);
    }
}

#[cfg(all(test, feature = "code-review"))]
mod tests;
