//! Undoes what a server has done to its approved code.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use super::added::{PAUSE, is_a_store};
use super::{InstalledFile, Tree, files_in, originals, split};
use crate::launch::runner::LINK;
use crate::packages::python;
use crate::store::disk;

/// In a tree's home: the server's own versions of what was put back, from the last few times.
const SET_ASIDE: &str = "set-aside";
const TIMES_KEPT: usize = 3;

impl Tree {
    /// Takes each of these files away, and puts the original there if the tree came with one.
    pub(super) fn put_back(&self, names: &[String]) -> io::Result<()> {
        let aside = self.home().join(SET_ASIDE).join(disk::stamp());
        let before = files_in(&self.folder, None)?;
        let before: BTreeMap<_, _> = before.iter().map(|file| (file.name.as_str(), file)).collect();
        self.replace_with_originals(names, &aside)?;
        let swapped: Vec<_> = names.iter().flat_map(|name| self.swapped_data(name, &before)).collect();
        self.replace_with_originals(&swapped, &aside)?;
        disk::keep_newest(&self.home().join(SET_ASIDE), TIMES_KEPT);
        Ok(())
    }

    fn replace_with_originals(&self, names: &[String], aside: &Path) -> io::Result<()> {
        let shipped: Vec<_> = names.iter().filter(|name| self.record.files.contains_key(*name)).collect();
        let mut originals = (!shipped.is_empty()).then(|| self.originals()).transpose()?;
        // A folder that has been replaced by a link comes before the names in it, so that link is never followed.
        let mut names: Vec<_> = names.iter().map(|name| name.trim_end_matches(LINK)).collect();
        names.sort_unstable();
        for name in names {
            let (path, kept) = (self.folder.join(name), aside.join(name));
            if path.symlink_metadata().is_ok() {
                fs::create_dir_all(disk::folder_of(&kept))?;
                fs::rename(&path, &kept)?;
                // An empty folder can hide a package as well as a full one.
                let _ =
                    path.ancestors().skip(1).take_while(|it| *it != self.folder).try_for_each(fs::remove_dir);
            }
        }
        originals.iter_mut().try_for_each(|it| shipped.iter().try_for_each(|name| it.put_back(name)))
    }

    /// A package that was swapped for another release has that one's documents and settings too. They are told from
    /// the server's own data by having come together with all of its code. `before` is the tree as the server left it.
    fn swapped_data(&self, manifest: &str, before: &BTreeMap<&str, &InstalledFile>) -> Vec<String> {
        let (code, mut data): (Vec<_>, Vec<_>) =
            self.files_of_package(manifest).into_iter().partition(|name| self.record.is_code(name));
        let times = || code.iter().filter_map(|name| before.get(name.as_str())).map(|file| file.changed);
        let installed = fs::metadata(originals::path_for(&self.folder)).and_then(|it| it.modified()).ok();
        let is_swapped = installed.is_some_and(|installed| times().all(|time| time > installed));
        let came_with_code = |file: &InstalledFile| {
            times().any(|time| time.duration_since(file.changed).unwrap_or_else(|it| it.duration()) <= PAUSE)
        };
        let is_of_another_release = |file: &&InstalledFile| {
            !is_a_store(&file.name)
                && came_with_code(file)
                && !file.has_digest(self.record.files.get(&file.name))
        };
        data.retain(|name| is_swapped && before.get(name.as_str()).is_none_or(is_of_another_release));
        data
    }

    /// What a package came with, if this is its manifest.
    fn files_of_package(&self, manifest: &str) -> Vec<String> {
        let mut files = match split(manifest) {
            (package, "package.json") if !package.is_empty() => {
                let prefix = format!("{package}/");
                let own = self
                    .record
                    .names_from(&prefix)
                    .filter(|it| !it[prefix.len()..].contains("node_modules/"));
                own.map(Into::into).collect()
            }
            (record, "METADATA") => {
                let listed = python::listed_files(&self.folder.join(record));
                listed.iter().map(|file| format!("{}/{file}", split(record).0)).collect()
            }
            _ => Vec::new(),
        };
        files.retain(|name| self.record.files.contains_key(manifest) && self.record.files.contains_key(name));
        files
    }
}
