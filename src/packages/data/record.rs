//! `data.json`: where each package's data is, and how it was in the places that were left.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::ServerData;
use super::folder::{Content, DataFolder, Snapshot};
use super::lines::JsonLines;
use super::transfer::copy_file;
use crate::base::text::readable_json;
use crate::launch::runner::python_name;
use crate::packages::cached::modified;
use crate::packages::installed::{Tree, TreeOwner, WAIT_FOR_INSTALL, home_of_tree, is_in_use, tree_folders};
use crate::packages::old_formats::{DataNotes, shared_homes};
use crate::packages::{CachedRelease, Result, python};
use crate::store::disk::{self, Keep};
use crate::store::require_known_version;

const VERSION: u64 = 1;
pub(super) const RECORD: &str = "data.json";

#[derive(Default, Serialize, Deserialize)]
struct DataRecord {
    version: u64,
    packages: BTreeMap<String, DataLocation>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DataLocation {
    /// The tree with the current data, from the store's folder, which a person may move.
    pub tree: PathBuf,
    /// The server has been started by its runner since, or is about to be.
    pub is_with_runner: bool,
    pub others: Vec<OtherCopy>,
    /// 0.2.0 has taken in what the runner's copy had by this time, and kept no list of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taken_until: Option<Timestamp>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OtherCopy {
    pub place: DataPlace,
    /// Its data, when that was last taken in.
    pub seen: Snapshot,
    pub seen_at: Timestamp,
    /// A session may still write there, so the next start looks again.
    pub is_watched: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DataPlace {
    Tree(PathBuf),
    Runner(CachedRelease),
}

impl OtherCopy {
    /// One whose data is all new.
    pub fn unseen(place: DataPlace) -> Self {
        Self { place, seen: Snapshot::new(), seen_at: Timestamp::UNIX_EPOCH, is_watched: true }
    }

    /// Another client can start the server by its runner at any time. That is seen from the files that it had.
    pub fn may_have_news(&self) -> bool {
        let DataPlace::Runner(cached) = &self.place else { return self.is_watched };
        // A file's time can lag behind the clock.
        let (since, layout) = (self.seen_at.checked_sub(SignedDuration::from_secs(2)).ok(), cached.layout());
        self.is_watched
            || self.seen.keys().filter_map(|name| layout.path(name)).any(|it| modified(&it) > since)
    }
}

impl ServerData<'_> {
    fn ledger_path(&self) -> PathBuf {
        self.folder().join(RECORD)
    }

    /// A damaged one counts as empty, and the data is then looked for.
    fn record(&self) -> Result<DataRecord> {
        let bytes = disk::read(&self.ledger_path())?.unwrap_or_default();
        require_known_version(&bytes, VERSION, &self.ledger_path())?;
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    /// Those of each package that the server has run.
    pub(super) fn noted_locations(&self) -> Result<BTreeMap<String, DataLocation>> {
        Ok(self.record()?.packages)
    }

    pub(super) fn noted_location(&self) -> Result<Option<DataLocation>> {
        Ok(self.noted_locations()?.remove(self.package))
    }

    /// One process at a time moves a server's data.
    pub(super) fn lock(&self) -> Result<File> {
        disk::create_folder(&self.folder())?;
        Ok(disk::lock(&self.folder().join("data.lock"), WAIT_FOR_INSTALL)?)
    }

    pub(super) fn save(&self, location: &DataLocation) -> Result<()> {
        let mut record = DataRecord { version: VERSION, ..self.record()? };
        record.packages.insert(self.package.into(), location.clone());
        disk::replace(&self.ledger_path(), readable_json(&record).as_bytes(), Keep::Durably)?;
        let seen = record.packages.values().flat_map(|it| &it.others).flat_map(|it| it.seen.values());
        let needed: BTreeSet<_> = seen.filter_map(|it| self.base_path(*it)).collect();
        let bases = disk::files_in(&self.bases())?;
        Ok(bases.iter().filter(|it| !needed.contains(*it)).try_for_each(|it| disk::remove(it))?)
    }

    /// Has the files that two copies could be joined from, by their digests.
    pub(super) fn bases(&self) -> PathBuf {
        self.folder().join("bases")
    }

    fn base_path(&self, content: Content) -> Option<PathBuf> {
        let Content::Written(digest) = content else { return None };
        Some(self.bases().join(digest.to_string()))
    }

    /// `time` is from before `data` was read.
    pub(super) fn as_seen(&self, place: DataPlace, data: &DataFolder, time: Timestamp) -> Result<OtherCopy> {
        for (name, content) in &data.files {
            if let Some((path, base)) = data.path(name).zip(self.base_path(*content))
                && !base.exists()
                && JsonLines::read(&path).is_some()
            {
                copy_file(&path, &base)?;
            }
        }
        Ok(OtherCopy { place, seen: data.files.clone(), seen_at: time, is_watched: data.is_in_use })
    }

    pub(super) fn noted_path(&self, tree: &Path) -> PathBuf {
        tree.strip_prefix(self.owner.store.home()).unwrap_or(tree).into()
    }

    pub(super) fn whole_path(&self, noted: &Path) -> PathBuf {
        self.owner.store.home().join(noted)
    }

    /// `current` is the tree that is about to be used, if there is one.
    pub(super) fn location(&self, current: Option<&Tree>) -> Result<Option<DataLocation>> {
        self.noted_location()?.map_or_else(|| self.look_for_data(current), |it| Ok(Some(it)))
    }

    /// With no record, the current data is where 0.2.0 noted it, or else in the tree that was last written to.
    fn look_for_data(&self, current: Option<&Tree>) -> Result<Option<DataLocation>> {
        let DataNotes { last_used, written_late, taken_until } =
            DataNotes::read(&self.folder(), self.package)?;
        let last_used = last_used.map(|it| self.whole_path(&it));
        let was_written_late = |tree: &Path| written_late.iter().any(|it| self.whole_path(it) == tree);
        let own = [false, true]
            .into_iter()
            .flat_map(|is_under_lock| TreeOwner { is_under_lock, ..self.owner }.homes());
        let homes = own.map(|home| (home, true)).chain(shared_homes(&self.owner).map(|home| (home, false)));
        let (time, mut found) = (Timestamp::now(), Vec::new());
        for (home, is_own) in homes {
            for folder in tree_folders(&home).filter(|it| self.is_package_in(it)) {
                let data = DataFolder::of_tree(&folder, current, is_in_use(home_of_tree(&folder)))?;
                found.push((folder, data, is_own));
            }
        }
        found.sort_by_cached_key(|(folder, data, _)| {
            let is_current = !data.files.is_empty() && current.is_some_and(|it| it.folder == *folder);
            (last_used.as_ref() == Some(folder), is_current, data.last_write())
        });
        let Some((tree, ..)) = found.pop() else { return Ok(None) };
        let mut others = Vec::new();
        for (folder, data, _) in found.iter().filter(|(_, _, is_own)| *is_own) {
            let place = DataPlace::Tree(self.noted_path(folder));
            others.push(match was_written_late(folder) {
                true => OtherCopy::unseen(place),
                false => self.as_seen(place, data, time)?,
            });
        }
        Ok(Some(DataLocation { tree: self.noted_path(&tree), is_with_runner: false, others, taken_until }))
    }

    /// A Python tree whose installed files were cleaned up no longer says which package it had.
    fn is_package_in(&self, tree: &Path) -> bool {
        let is_among = |packages: PathBuf| {
            let records = python::records(&packages);
            packages.join(self.package.replace('-', "_")).exists()
                || records.iter().any(|it| python_name(&python::release_of(it).0) == self.package)
        };
        tree.join("node_modules").join(self.package).exists()
            || python::site_packages(&tree.join("venv")).is_some_and(is_among)
    }
}
