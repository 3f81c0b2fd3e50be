//! Takes away the trees that nothing refers to. Only installed files go, so a server's data stays where it is.

use std::fs;
use std::mem::take;
use std::path::{Path, PathBuf};

use super::data::data_in_tree;
use super::{IN_USE, Notes, OwnCode, Result, claim_alone};
use crate::lockfile::installed::{self, Record, UNFINISHED};
use crate::lockfile::is_tree_file;
use crate::store::disk;
use crate::surface::{CodePin, PackageTree};

impl OwnCode<'_> {
    /// Keeps the pinned tree, the one that `--back` returns to, and any that a session runs from.
    pub fn clean_up(&self) -> Result<()> {
        if !self.folder().exists() {
            return Ok(());
        }
        self.edit_notes(|notes| {
            let pin = self.store.read(|now| now.pin(&self.server.id))?;
            let pinned = pin.as_ref().and_then(|pin| pin.trust().code.clone());
            let back = pin.as_ref().map(|pin| self.store.move_back(pin)).transpose()?.flatten();
            notes.first.take_if(|_| pinned.is_some());
            let kept = [pinned, back.and_then(|back| back.trust().code.clone()), notes.first.clone()];
            let kept: Vec<_> = kept.into_iter().flatten().map(|CodePin { package, .. }| package).collect();
            let mut is_any_used = false;
            for home in self.homes().filter(|home| !kept.iter().any(|it| self.home_of(it) == *home)) {
                match claim_alone(&home) {
                    Some(_alone) => uninstall(&home)?,
                    None => is_any_used = true,
                }
            }
            // One in use may be waiting for its approval in another terminal.
            let is_kept =
                |file: &PathBuf| is_any_used || kept.iter().any(|it| file.ends_with(it.tree_file()));
            let files = disk::files_in(&self.folder())?;
            Ok(files
                .iter()
                .filter(|it| is_tree_file(it) && !is_kept(it))
                .try_for_each(|it| disk::remove(it))?)
        })
    }

    /// After this its next start takes a first tree again. Its data is still brought along.
    pub fn forget(&self) -> Result<()> {
        if self.folder().exists() {
            self.note(|notes| {
                *notes = Notes { cwd: notes.cwd.take(), data: take(&mut notes.data), ..Notes::default() }
            })?;
        }
        self.clean_up()
    }

    /// Runs `trial` on a tree that is not approved, and takes away the files that it leaves there.
    pub fn leaving_no_data<T>(
        &self,
        package: &PackageTree,
        tree: &Path,
        trial: impl FnOnce() -> T,
    ) -> Result<T> {
        let before = data_in_tree(tree)?;
        // If the server has run from it, a session may be writing there too.
        let is_fresh = before.is_empty() && !self.has_run_from(package, tree)?;
        let outcome = trial();
        if is_fresh {
            data_in_tree(tree)?.iter().try_for_each(|file| disk::remove(file))?;
        }
        Ok(outcome)
    }

    fn homes(&self) -> impl Iterator<Item = PathBuf> {
        let prefix = format!("{}-", self.server.id);
        let is_own = move |home: &PathBuf| {
            home.file_name().is_some_and(|it| it.to_string_lossy().starts_with(&prefix))
        };
        installed::homes(self.store).filter(is_own)
    }
}

fn uninstall(home: &Path) -> Result<()> {
    // One that cannot be read is left for `repair`.
    let Ok(record) = Record::read(home) else { return Ok(()) };
    if let Some(record) = record {
        Record::remove(home)?;
        // After a repair there are two copies.
        for tree in disk::files_in(home)?.iter().filter(|it| it.is_dir()) {
            let _ = installed::walk(tree, None, |file| {
                if record.has_unaltered(&file) { fs::remove_file(&file.path) } else { Ok(()) }
            });
        }
    }
    for unfinished in disk::files_in(home)?.iter().filter(|it| it.join(UNFINISHED).exists()) {
        let _ = fs::remove_dir_all(unfinished);
    }
    ["lock", IN_USE].iter().try_for_each(|name| disk::remove(&home.join(name)))?;
    remove_empty_folders(home);
    Ok(())
}

fn remove_empty_folders(folder: &Path) {
    for inner in fs::read_dir(folder).into_iter().flatten().flatten() {
        if inner.file_type().is_ok_and(|kind| kind.is_dir()) {
            remove_empty_folders(&inner.path());
        }
    }
    let _ = fs::remove_dir(folder);
}
