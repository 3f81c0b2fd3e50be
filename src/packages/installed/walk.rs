//! The files of a tree, and when each last changed.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::core::surface::Digest;
use crate::launch::runner::LINK;
use crate::store::disk;

/// A file or a link in a tree.
pub struct InstalledFile {
    pub path: PathBuf,
    /// From the tree's root, with `/`. That of a link ends in [`LINK`].
    pub name: String,
    pub changed: SystemTime,
    /// Neither it nor a folder above it, which could have been swapped for an older one, has changed since the time
    /// that [`files_in`] was given.
    pub is_untouched: bool,
}

impl InstalledFile {
    pub fn is_link(&self) -> bool {
        self.name.ends_with(LINK)
    }

    /// A link's content is where it leads.
    pub fn content(&self) -> io::Result<Vec<u8>> {
        match self.path.is_symlink() {
            true => Ok(fs::read_link(&self.path)?.into_os_string().into_encoded_bytes()),
            false => fs::read(&self.path),
        }
    }

    pub fn digest(&self) -> io::Result<Digest> {
        match self.path.is_symlink() {
            true => self.content().map(Digest::of),
            false => Digest::of_reader(File::open(&self.path)?),
        }
    }

    pub fn has_digest(&self, digest: Option<&Digest>) -> bool {
        digest.is_some_and(|digest| self.digest().is_ok_and(|it| it == *digest))
    }
}

/// Every file and link below `root`. A running server can delete one meanwhile, which is then left out.
pub fn files_in(root: &Path, since: Option<SystemTime>) -> io::Result<Vec<InstalledFile>> {
    // Elsewhere a program can set the time of a change, so every file is read.
    let since = since.filter(|_| cfg!(unix));
    let (mut files, mut folders) = (Vec::new(), vec![(root.to_owned(), String::new(), since)]);
    while let Some((folder, prefix, since)) = folders.pop() {
        for file in disk::if_present(fs::read_dir(folder))?.into_iter().flatten() {
            let file = file?;
            let Some(about) = disk::if_present(file.metadata())? else { continue };
            let (name, changed) =
                (format!("{prefix}{}", file.file_name().to_string_lossy()), last_change(&about));
            let since = since.filter(|since| changed < *since);
            if about.is_dir() {
                folders.push((file.path(), name + "/", since));
            } else if about.is_file() || about.is_symlink() {
                let name = if about.is_symlink() { name + LINK } else { name };
                files.push(InstalledFile { path: file.path(), name, changed, is_untouched: since.is_some() });
            }
        }
    }
    Ok(files)
}

/// The time that the system stamps on every write and rename, and that no program can set.
#[cfg(unix)]
pub fn last_change(about: &Metadata) -> SystemTime {
    use std::os::unix::fs::MetadataExt;
    let time = jiff::Timestamp::new(about.ctime(), about.ctime_nsec().try_into().unwrap_or_default());
    time.ok().and_then(|it| it.try_into().ok()).unwrap_or_else(SystemTime::now)
}

/// A copy keeps the time of its last write, and has a new time of creation.
#[cfg(not(unix))]
pub fn last_change(about: &Metadata) -> SystemTime {
    about.modified().ok().max(about.created().ok()).unwrap_or_else(SystemTime::now)
}
