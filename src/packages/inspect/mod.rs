//! What a new tree's code can do that the approved tree's could not. Nothing here runs any of it.
//!
//! | Step | Where |
//! |---|---|
//! | Find each package's files, on the disk or in its archive | [`files`], [`archive`] |
//! | Pick those that count | [`roles`], [`survey`], [`manifest`] |
//! | Parse them, and see what they do | [`reader`], `parse`, [`strings`], [`rules`] |
//! | Keep what is new | [`compare`] |
//! | Add what the registry says | [`published`] |
//!
//! A tool's page is read with the same rules, in [`app_page`].

mod app_page;
mod archive;
mod compare;
mod files;
mod finding;
mod lines;
mod manifest;
mod needs;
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

pub use self::app_page::read_page;
use self::archive::{Downloader, Unpacker};
use self::files::{NO_PACKAGE, PackageFiles};
pub use self::published::TreeAdvisories;
pub use self::reader::{READ_CODE, read_code_as_helper};
pub use self::review::CodeReview;
use super::installed::Tree;
use super::registry::{Answer, Registry};
use super::{PackageError, PackageRequest, Result, TreeRelease, TreeStart};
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

    /// As it is installed. If it is not and cannot be, its archives will do.
    pub fn approved(start: TreeStart, text: &str) -> Self {
        let in_registry = Self::in_registry(start.package, text);
        match Tree::in_home(&start.owner.home(start.package)).ok().flatten() {
            Some(tree) => Self { installed: Some(tree), ..in_registry },
            None => Self::without_scripts(start, text).unwrap_or(in_registry),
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

    /// Each that has an archive of its own, once.
    fn each_release(&self) -> Vec<&TreeRelease> {
        let mut seen = BTreeSet::new();
        self.releases.iter().filter(|it| !it.is_bundled && seen.insert(it.identity())).collect()
    }

    fn not_in(&self, other: &Self) -> Vec<&TreeRelease> {
        self.each_release().into_iter().filter(|it| !other.has(it)).collect()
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
        let is_coming = |name: &str| coming.iter().any(|it| it.name == name);
        // What an install here has left out is for other systems.
        let is_all_here = systems == Systems::ThisOne && new.is_installed();
        let new_missing =
            Vec::from_iter(coming.iter().copied().filter(|it| !is_all_here && !it.is_among(&new_files)));
        let has_a_successor = |name: &str| {
            new_missing.iter().any(|it| it.name == name)
                || (is_coming(name) && new_files.iter().any(|it| it.name == name))
        };
        let mut old_missing = old.each_release();
        old_missing.retain(|it| has_a_successor(&it.name) && !it.is_among(&old_files));
        let downloader = Downloader {
            registry,
            seen_before: old.releases.iter().flat_map(|it| &it.hashes).collect(),
            may_be_built: !new.is_installed() && (systems == Systems::ThisOne || new.package.install_scripts),
            unpacker: Unpacker::default(),
        };
        for (release, files) in new_missing.iter().zip(downloader.download(&new_missing)) {
            files.map_or_else(|why| self.note_unread(release, why), |files| new_files.extend(files));
        }
        // Without an approved release, all that its successor can do counts as new.
        old_files.extend(downloader.download(&old_missing).into_iter().flatten().flatten());
        // Two Python packages can write one file, so there a release that stays is compared too.
        let compares_all = old.is_installed() && new.package.installer == Installer::Uv;
        let (new_files, stayed): (Vec<_>, Vec<_>) = new_files
            .into_iter()
            .partition(|it| compares_all || it.name == NO_PACKAGE || is_coming(&it.name));
        let (findings, files) = compare::compare(&self.main, &old_files, &new_files, &stayed);
        let is_in = |side: &TreeSide, name: &str| side.releases.iter().any(|it| it.name == name);
        self.needs = needs::of_new_packages(&new_files, |name| is_in(new, name) && !is_in(old, name));
        self.set_code(findings, files);
    }
}

impl TreeRelease {
    fn is_among(&self, packages: &[PackageFiles]) -> bool {
        packages
            .iter()
            .any(|it| it.name == self.name && (it.version == self.version || !self.is_from_registry))
    }
}

#[cfg(all(test, feature = "code-review"))]
mod tests;
