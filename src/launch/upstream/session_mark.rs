//! When a server ran from a tree, by which its own writes are told from anyone else's.
//!
//! A session's mark is an empty file. One byte is written to it when the server is gone, so the time of that write
//! comes from the same clock as the times of the tree's files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::CommandSpec;

/// Returns the mark that is to be ended with the server. A daemon can write at any time, so its mark never is.
pub(super) fn begin(spec: &CommandSpec) -> io::Result<Option<PathBuf>> {
    let mark = spec.marks.as_deref().map(begin_in).transpose()?;
    Ok(mark.filter(|_| !spec.allow_daemon))
}

pub fn begin_in(folder: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    Ok(tempfile::Builder::new().prefix("session-").tempfile_in(folder)?.keep()?.1)
}

/// If this fails, the session counts as one that was killed.
pub fn end(mark: &Path) {
    let _ = File::options().write(true).open(mark).and_then(|mut file| file.write_all(b"."));
}

pub struct Mark {
    pub path: PathBuf,
    /// `None` while the session runs, and if it was killed together with whoever would have ended its mark.
    pub ended: Option<SystemTime>,
}

pub fn all_in(folder: &Path) -> Vec<Mark> {
    let read = |file: fs::DirEntry| {
        let about = fs::metadata(file.path()).ok()?;
        Some(Mark { path: file.path(), ended: about.modified().ok().filter(|_| about.len() > 0) })
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(read).collect()
}
