//! Carries out a plan. No file is replaced or removed before a copy of it is kept.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::conflicts_folder;
use super::folder::DataFolder;
use super::plan::Step;
use crate::packages::{PackageError, Person, Result};
use crate::store::disk;

/// What is replaced is only an older state of the data, so the last few are enough.
const TIMES_KEPT: usize = 10;

pub struct Transfer<'a> {
    pub from: &'a DataFolder,
    pub to: &'a DataFolder,
    /// The server's, in `code.d/`.
    pub folder: &'a Path,
    pub person: &'a dyn Person,
}

impl Transfer<'_> {
    pub fn carry_out(&self, steps: &[Step]) -> Result<()> {
        let (time, replaced) = (disk::stamp(), self.folder.join("replaced"));
        let (aside, conflicts) = (replaced.join(&time), conflicts_folder(self.folder).join(&time));
        for step in steps {
            match step {
                Step::Copy { from, to } => {
                    if let (Some(from), Some(to)) = (self.from.path(from), self.make_room(to, &aside)?) {
                        copy_file(&from, &to)?;
                    }
                }
                Step::Join { name, text } => {
                    if let Some(path) = self.make_room(name, &aside)? {
                        write_file(&path, |file| file.write_all(text.as_bytes()))?;
                        self.person
                            .tell("its data was changed in two places, and now has the entries of both");
                    }
                }
                // If the original is lost, the file is better left than removed.
                Step::Revert(name) if self.to.shipped(name).is_some() => {
                    self.make_room(name, &aside)?.and_then(|_| self.to.put_back_original(name));
                }
                Step::Delete(name) | Step::Revert(name) => {
                    self.make_room(name, &aside)?.iter().try_for_each(|path| disk::remove(path))?;
                }
                Step::KeepBoth(name) => {
                    self.from
                        .path(name)
                        .iter()
                        .try_for_each(|path| copy_file(path, &conflicts.join(name)))?;
                }
            }
        }
        disk::keep_newest(&replaced, TIMES_KEPT);
        Ok(())
    }

    /// Keeps a copy of the file, and returns its path.
    fn make_room(&self, name: &str, aside: &Path) -> Result<Option<PathBuf>> {
        let Some(path) = self.to.place_for(name) else { return Ok(None) };
        if let Some(kept) = keep_shipped_file(self.to, name)? {
            let kept = kept.display();
            self.person.tell(&format!(
                "its own data takes the place of a file of this release, which is kept as {kept}"
            ));
        } else if path.exists() {
            copy_file(&path, &aside.join(name))?;
        }
        Ok(Some(path))
    }
}

/// Where the file that a tree came with is kept. `None` if the tree has no such file, as it was installed.
pub fn keep_shipped_file(folder: &DataFolder, name: &str) -> Result<Option<PathBuf>> {
    let is_as_installed = folder.shipped(name).is_some() && folder.content(name).is_none();
    let Some((tree, path)) = folder.tree.as_ref().zip(folder.path(name)).filter(|_| is_as_installed) else {
        return Ok(None);
    };
    let kept = tree.home().join("shipped").join(name);
    copy_file(&path, &kept).map(|()| Some(kept))
}

/// With its time and its mode.
pub fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let Some(mut source) = disk::open_to_read(from)? else { return Ok(()) };
    write_file(to, |copy| {
        let about = source.metadata()?;
        io::copy(&mut source, copy)?;
        copy.set_modified(about.modified()?)?;
        copy.set_permissions(about.permissions())
    })
}

/// Whole or not at all.
fn write_file(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let write = || {
        fs::create_dir_all(disk::folder_of(path))?;
        let mut temporary = NamedTempFile::new_in(disk::folder_of(path))?;
        fill(temporary.as_file_mut())?;
        temporary.as_file().sync_all()?;
        disk::persist(temporary, path)
    };
    write().map_err(PackageError::io("write", path))
}
