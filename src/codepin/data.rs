//! Some servers keep their data beside their code. It is copied along whenever a start is from another folder.
//!
//! It is copied and never moved. A new release may convert it, and the release before must still find its own.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{Notes, OwnCode, Person, Result, claim_alone};
use crate::lockfile::installed::{self, Record};
use crate::lockfile::{LockError, modified, shipped_files, site_packages};
use crate::runner::{could_be_code, is_fetched_helper};
use crate::store::disk;
use crate::surface::{Installer, PackageTree};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Whereabouts {
    /// Where the last start was.
    now: Place,
    /// Trees in which an earlier session still ran, and when their data was last looked at.
    former: Vec<(PathBuf, Timestamp)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Place {
    Tree(PathBuf),
    /// The runner's own copy: the package's folder, or Python's `site-packages`.
    Runner(PathBuf),
}

impl OwnCode<'_> {
    /// Trees are noted from the store's folder, which a person may move.
    fn noted(&self, tree: &Path) -> PathBuf {
        tree.strip_prefix(self.store.home()).unwrap_or(tree).into()
    }

    /// Notes the runner's copy as the source, unless the server has run from a tree already.
    pub(super) fn expect_data_in(&self, notes: &mut Notes, package: &PackageTree, folder: PathBuf) {
        if folder.to_str().is_some() {
            let whereabouts = Whereabouts { now: Place::Runner(folder), former: Vec::new() };
            notes.data.entry(package.name.clone()).or_insert(whereabouts);
        }
    }

    /// The tree that the server last ran this package from.
    pub(super) fn last_tree(&self, package: &PackageTree) -> Result<Option<PathBuf>> {
        Ok(match self.notes()?.data.remove(&package.name).map(|it| it.now) {
            Some(Place::Tree(tree)) => Some(self.store.home().join(tree)),
            _ => None,
        })
    }

    pub(super) fn has_run_from(&self, package: &PackageTree, tree: &Path) -> Result<bool> {
        let (known, tree) = (self.notes()?.data.remove(&package.name), self.noted(tree));
        Ok(known.is_some_and(|it| {
            it.former.iter().any(|(other, _)| *other == tree) || it.now == Place::Tree(tree)
        }))
    }

    pub(super) fn bring_data(
        &self,
        package: &PackageTree,
        tree: &Path,
        cwd: &Path,
        person: &dyn Person,
    ) -> Result<()> {
        let (home, here) = (self.store.home(), Place::Tree(self.noted(tree)));
        let is_settled = |it: &Whereabouts| it.now == here && it.former.is_empty();
        if self.notes()?.data.get(&package.name).is_some_and(is_settled) {
            return Ok(());
        }
        let aside =
            self.folder().join(format!("displaced-{}", Timestamp::now().strftime("%Y%m%dT%H%M%S%.3f")));
        self.edit_notes(|notes| {
            notes.cwd = notes.cwd.take().or(cwd.to_str().map(Into::into));
            let known = notes.data.get(&package.name).cloned();
            let Whereabouts { now: left, former } =
                known.unwrap_or(Whereabouts { now: here.clone(), former: vec![] });
            let (started, mut still_used) = (Timestamp::now(), Vec::new());
            let mut watch = |other: &Path| {
                let is_used =
                    || home.join(other).parent().is_some_and(|it| it.exists() && claim_alone(it).is_none());
                still_used
                    .extend((home.join(other) != tree && is_used()).then(|| (other.to_owned(), started)));
            };
            if let Place::Tree(left) = &left {
                let into_left = Carry { package, to: &home.join(left), aside: &aside };
                for (other, since) in &former {
                    watch(other);
                    into_left.late_writes(&home.join(other), *since)?;
                }
                watch(left);
            }
            let carry = Carry { package, to: tree, aside: &aside };
            match &left {
                left if *left == here => {}
                Place::Tree(left) => carry.all_of_tree(&home.join(left))?,
                Place::Runner(folder) => carry.all_of_runners_copy(folder)?,
            }
            notes.data.insert(package.name.clone(), Whereabouts { now: here.clone(), former: still_used });
            Ok(())
        })?;
        if aside.exists() {
            person.tell(&format!(
                "its data came along; the copies that it replaced are in {}",
                aside.display()
            ));
        }
        Ok(())
    }
}

fn record_of(tree: &Path) -> Option<Record> {
    let home = tree.parent()?;
    Record::read(home).ok()?.filter(|record| record.folder_in(home) == tree)
}

/// Every file that was not installed there. With no record, as after a repair, that cannot be told.
pub(super) fn data_in_tree(tree: &Path) -> Result<Vec<PathBuf>> {
    let record = record_of(tree);
    files_in(tree, |name, _| !record.as_ref().is_some_and(|it| it.has(name)) && is_data(name))
}

/// npm keeps no list of a package's files, so these can include some that it came with.
pub(super) fn data_in_runners_copy(folder: &Path) -> Result<Vec<PathBuf>> {
    let shipped = shipped_files(folder);
    files_in(folder, |name, path| !name.starts_with("node_modules/") && !shipped.contains(path))
}

/// The folder in a tree that answers to the runner's copy. Its path can name the Python's version.
pub(super) fn package_folder(package: &PackageTree, tree: &Path) -> PathBuf {
    match package.installer {
        Installer::Npm => tree.join("node_modules").join(&package.name),
        Installer::Uv => site_packages(&tree.join("venv")).unwrap_or(tree.into()),
    }
}

fn is_data(name: &str) -> bool {
    !could_be_code(name) && !is_fetched_helper(name)
}

fn files_in(folder: &Path, wanted: impl Fn(&str, &Path) -> bool) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let walked = installed::walk(folder, None, |file| {
        files.extend((wanted(&file.name, &file.path) && !file.path.is_symlink()).then_some(file.path));
        Ok(())
    });
    if folder.exists() {
        walked.map_err(LockError::io("read", folder))?;
    }
    Ok(files)
}

/// Copies data into one tree.
struct Carry<'a> {
    package: &'a PackageTree,
    to: &'a Path,
    /// Takes each file that is replaced.
    aside: &'a Path,
}

impl Carry<'_> {
    /// Each data file of a tree, with its place in this one.
    fn pairs(&self, tree: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
        let roots = [
            (package_folder(self.package, tree), package_folder(self.package, self.to)),
            (tree.into(), self.to.into()),
        ];
        let place =
            |file: &Path| roots.iter().find_map(|(from, to)| Some(to.join(file.strip_prefix(from).ok()?)));
        Ok(data_in_tree(tree)?.iter().filter_map(|file| Some((file.clone(), place(file)?))).collect())
    }

    fn all_of_tree(&self, tree: &Path) -> Result<()> {
        self.copy(&self.pairs(tree)?)
    }

    /// What a session that was still running has written there since.
    fn late_writes(&self, tree: &Path, since: Timestamp) -> Result<()> {
        // A file's time can lag behind the clock.
        let since = since.checked_sub(SignedDuration::from_secs(2)).ok();
        let mut pairs = self.pairs(tree)?;
        pairs.retain(|(from, to)| modified(from) > since && modified(from) > modified(to));
        self.copy(&pairs)
    }

    fn all_of_runners_copy(&self, folder: &Path) -> Result<()> {
        let (files, to) = (data_in_runners_copy(folder)?, package_folder(self.package, self.to));
        let pair = |file: PathBuf| Some((file.clone(), to.join(file.strip_prefix(folder).ok()?)));
        self.copy(&files.into_iter().filter_map(pair).collect::<Vec<_>>())
    }

    fn name_of(&self, path: &Path) -> String {
        path.strip_prefix(self.to).unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    }

    fn copy(&self, pairs: &[(PathBuf, PathBuf)]) -> Result<()> {
        let record = record_of(self.to);
        let may_write = |path: &Path| {
            let name = self.name_of(path);
            is_data(&name) && !record.as_ref().is_some_and(|it| it.has(&name)) && !path.is_dir()
        };
        let size = |path: &Path| fs::metadata(path).map(|it| it.len()).ok();
        let differs = |from: &Path, to: &Path| (modified(from), size(from)) != (modified(to), size(to));
        for (from, to) in pairs.iter().filter(|(from, to)| may_write(to) && differs(from, to)) {
            // A database's journal that belongs to the replaced file would damage the new one.
            let journals =
                ["-wal", "-shm", "-journal"].map(|it| PathBuf::from(format!("{}{it}", to.display())));
            let stale = journals.iter().filter(|journal| !pairs.iter().any(|(_, to)| to == *journal));
            for old in stale.chain([to]).filter(|old| old.exists()) {
                let kept = self.aside.join(self.name_of(old));
                copy_file(old, &kept).map_err(LockError::io("write", &kept))?;
                if old != to {
                    disk::remove(old)?;
                }
            }
            copy_file(from, to).map_err(LockError::io("write", to))?;
        }
        Ok(())
    }
}

/// Whole or not at all, and with its time, by which a later start tells which copy is the newer.
fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let folder = to.parent().unwrap_or(to);
    fs::create_dir_all(folder)?;
    let (mut source, mut copy) = (File::open(from)?, NamedTempFile::new_in(folder)?);
    let about = source.metadata()?;
    io::copy(&mut source, &mut copy)?;
    copy.as_file().set_modified(about.modified()?)?;
    copy.as_file().set_permissions(about.permissions())?;
    copy.as_file().sync_all()?;
    disk::persist(copy, to)
}
