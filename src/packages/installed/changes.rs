//! How a tree's code differs from its record.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::SystemTime;

use super::walk::last_change;
use super::{InstalledFile, Tree, files_in, sort_added};
use crate::core::surface::Digest;
use crate::launch::runner::{LINK, could_be_code};
use crate::store::disk;

#[derive(Default)]
pub struct CodeChanges {
    /// Approved code that has changed or is gone, and added files that would be loaded in its place.
    pub to_undo: Vec<String>,
    /// All that the server has fetched by now.
    pub fetched: BTreeMap<String, Digest>,
    /// When code was last changed or added. `None` if none was.
    pub latest: Option<SystemTime>,
}

impl CodeChanges {
    fn note(&mut self, time: SystemTime) {
        self.latest = self.latest.max(Some(time));
    }
}

impl Tree {
    /// Files that have not changed `since` are not read. Reading all would make a start slower than the runner's.
    pub(super) fn code_changes(&self, since: Option<SystemTime>) -> io::Result<CodeChanges> {
        let (record, mut changes) = (&self.record, CodeChanges::default());
        let (mut present, mut added) = (BTreeSet::new(), Vec::new());
        for file in files_in(&self.folder, since)? {
            if let Some((name, digest)) = record.files.get_key_value(&file.name) {
                present.insert(name);
                if !file.is_untouched && record.is_code(name) && !file.has_digest(Some(digest)) {
                    changes.note(file.changed);
                    changes.to_undo.push(file.name);
                }
            } else if let Some(digest) = record.fetched.get(&file.name)
                && (file.is_untouched || file.has_digest(Some(digest)))
            {
                changes.fetched.insert(file.name, *digest);
            } else if self.is_shadowed_by(&file.name) {
                changes.note(file.changed);
                changes.to_undo.push(file.name);
            } else {
                added.push(file);
            }
        }
        for name in record.files.keys().filter(|name| !present.contains(name) && record.is_code(name)) {
            changes.note(self.time_of_removal(name));
            changes.to_undo.push(name.clone());
        }
        let added = sort_added(added, |it| record.has_folder(it), |it| record.fetched.contains_key(it));
        // Format 1 has no marks of sessions, and let a server add any file that its own runtime could not load.
        let needs_a_session = |file: &&InstalledFile| record.version > 1 || could_be_code(&file.name);
        added.code.iter().filter(needs_a_session).for_each(|file| changes.note(file.changed));
        for file in added.code.into_iter().chain(added.companions) {
            changes.fetched.extend(disk::if_present(file.digest())?.map(|digest| (file.name, digest)));
        }
        Ok(changes)
    }

    /// It was no later than the last change to the nearest folder that is left.
    fn time_of_removal(&self, name: &str) -> SystemTime {
        let path = self.folder.join(name.trim_end_matches(LINK));
        let nearest = path.ancestors().skip(1).find_map(|folder| folder.symlink_metadata().ok());
        nearest.map_or_else(SystemTime::now, |about| last_change(&about))
    }

    /// Its data files that are not as they were installed, and the names of those that are gone.
    pub fn data(&self) -> io::Result<(Vec<InstalledFile>, Vec<String>)> {
        let record = &self.record;
        let mut gone: BTreeSet<_> = record.files.keys().filter(|name| !record.is_code(name)).collect();
        let (mut written, mut added) = (Vec::new(), Vec::new());
        for file in files_in(&self.folder, None)? {
            match record.files.get(&file.name) {
                Some(digest) if gone.remove(&file.name) && !file.has_digest(Some(digest)) => {
                    written.push(file)
                }
                Some(_) => {}
                None if file.has_digest(record.fetched.get(&file.name))
                    || self.is_shadowed_by(&file.name) => {}
                None => added.push(file),
            }
        }
        written
            .extend(sort_added(added, |it| record.has_folder(it), |it| record.fetched.contains_key(it)).data);
        Ok((written, gone.into_iter().cloned().collect()))
    }
}
