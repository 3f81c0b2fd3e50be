//! Undoes what a server has done to its approved code.

use std::fs;
use std::io;
use std::path::Path;

use serde_json::Value;

use super::kinds::split;
use super::{Tree, files_in};
use crate::lockfile::python;
use crate::runner::LINK;
use crate::store::disk;

/// In a tree's home: the server's own versions of what was put back, from the last few times.
const SET_ASIDE: &str = "set-aside";
const TIMES_KEPT: usize = 3;

impl Tree {
    /// Takes each of these files away, and puts the original there if the tree came with one.
    pub(super) fn put_back(&self, names: &[String]) -> io::Result<()> {
        let aside = self.home().join(SET_ASIDE).join(disk::stamp());
        self.replace_with_originals(names, &aside)?;
        // A package that was swapped for another release has that one's documents and settings too.
        let swapped: Vec<_> = names.iter().flat_map(|name| self.files_if_swapped(name, &aside)).collect();
        if !swapped.is_empty() {
            let present = files_in(&self.folder, None)?;
            let is_intact = |name: &String| {
                present.iter().any(|file| file.name == *name && file.has_digest(self.record.files.get(name)))
            };
            let changed: Vec<_> = swapped.into_iter().filter(|name| !is_intact(name)).collect();
            self.replace_with_originals(&changed, &aside)?;
        }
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

    /// The data files of a package, if `name` is its manifest, and the server had left none of the same version.
    fn files_if_swapped(&self, name: &str, aside: &Path) -> Vec<String> {
        let version = |root: &Path| {
            serde_json::from_slice::<Value>(&fs::read(root.join(name)).ok()?).ok()?.get("version").cloned()
        };
        let files: Vec<_> = match split(name) {
            _ if !self.record.files.contains_key(name) => Vec::new(),
            (package, "package.json") if !package.is_empty() && version(aside) != version(&self.folder) => {
                self.record.names_from(&format!("{package}/")).map(Into::into).collect()
            }
            (record, "METADATA") => {
                let listed = python::listed_files(&self.folder.join(record));
                listed.iter().map(|file| format!("{}/{file}", split(record).0)).collect()
            }
            _ => Vec::new(),
        };
        files
            .into_iter()
            .filter(|it| self.record.files.contains_key(it) && !self.record.is_code(it))
            .collect()
    }
}
