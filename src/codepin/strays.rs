//! Data that a server will not see where it is going. Only a person can merge it, so they are told where it is.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::SignedDuration;

use super::data::{data_in_runners_copy, data_in_tree, package_folder};
use super::{OwnCode, Result};
use crate::lockfile::installed::Record;
use crate::lockfile::{Cached, modified};
use crate::runner::could_be_code;
use crate::surface::PackageTree;

/// Such a file goes with a data file of its name, and is no other form of it.
const COMPANIONS: [&str; 7] = ["wal", "shm", "journal", "lock", "bak", "tmp", "log"];

pub struct Stray {
    /// The newest first.
    pub files: Vec<PathBuf>,
    /// Where the newest would have to be for the server to see it, if that can be told.
    pub place: Option<PathBuf>,
}

impl Stray {
    fn of(mut files: Vec<PathBuf>, from: &Path, to: Option<&Path>) -> Option<Self> {
        files.sort_by_cached_key(|file| Reverse(modified(file)));
        let place = files.first()?.strip_prefix(from).ok().zip(to).map(|(name, to)| to.join(name));
        Some(Self { files, place })
    }
}

/// `runners` gives the runner's copy. It is slow, and is called only if it is needed.
impl OwnCode<'_> {
    /// What the server would leave in its tree by going back to its runner.
    pub fn data_in_own_tree(
        &self,
        package: &PackageTree,
        runners: impl FnOnce() -> Option<Cached>,
    ) -> Result<Option<Stray>> {
        let Some(tree) = self.last_tree(package)? else { return Ok(None) };
        let files = data_in_tree(&tree)?;
        let copy = (!files.is_empty()).then(runners).flatten();
        Ok(Stray::of(files, &package_folder(package, &tree), copy.as_ref().map(|it| it.folder.as_path())))
    }

    /// What it has written under its runner since it last wrote in its tree. Copying that would hide the rest.
    pub fn data_with_runner(
        &self,
        package: &PackageTree,
        runners: impl FnOnce() -> Option<Cached>,
    ) -> Result<Option<Stray>> {
        let Some(tree) = self.last_tree(package)? else { return Ok(None) };
        let Some(Cached { folder, time, .. }) = runners() else { return Ok(None) };
        let installed = time.checked_add(SignedDuration::from_secs(1)).ok();
        let known = data_in_tree(&tree)?.iter().map(|file| modified(file)).fold(installed, Option::max);
        let is_code = |file: &Path| could_be_code(&file.file_name().unwrap_or_default().to_string_lossy());
        let mut files = data_in_runners_copy(&folder)?;
        files.retain(|file| modified(file) > known && !is_code(file));
        Ok(Stray::of(files, &folder, Some(&package_folder(package, &tree))))
    }

    /// Pairs such as `memory.json` and `memory.jsonl`, which a release leaves when it renames or converts its data.
    pub fn split_data(&self, next: &PackageTree) -> Result<Vec<[PathBuf; 2]>> {
        let home = self.home_of(next);
        let next_tree = Record::read(&home).ok().flatten().map(|record| record.folder_in(&home));
        // Each file's newest copy, and the number of trees that have it.
        let mut files = BTreeMap::<PathBuf, (PathBuf, usize)>::new();
        for tree in next_tree.into_iter().chain(self.last_tree(next)?) {
            let root = package_folder(next, &tree);
            for file in data_in_tree(&tree)? {
                let name = file.strip_prefix(&root).unwrap_or(&file).to_owned();
                let trees = files.get(&name).map_or(1, |_| 2);
                files.insert(name, (file, trees));
            }
        }
        let is_companion = |name: &Path| COMPANIONS.iter().any(|it| name.to_string_lossy().ends_with(it));
        let mut by_stem = BTreeMap::<PathBuf, Vec<(PathBuf, usize)>>::new();
        for (name, file) in files.into_iter().filter(|(name, _)| !is_companion(name)) {
            by_stem.entry(name.with_extension("")).or_default().push(file);
        }
        let pair = |files: Vec<(PathBuf, usize)>| match <[_; 2]>::try_from(files).ok()? {
            [(_, 2), (_, 2)] => None,
            pair => Some(pair.map(|(file, _)| file)),
        };
        Ok(by_stem.into_values().filter_map(pair).collect())
    }
}
