//! Converts the installed trees of mcp-pin 0.1.0 and 0.2.0 as they are read, and where the latter kept a server's data.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::cached::modified;
use super::installed::{TreeOwner, homes, name_of, split};
use crate::packages::Result;
use crate::store::disk;

/// An `installed.json` of format 1 has no word on which of its `files` are programs.
pub fn programs_among<'a>(files: impl Iterator<Item = &'a String>) -> BTreeSet<String> {
    files.filter(|name| !split(name).1.contains('.') || name.contains(".so.")).cloned().collect()
}

/// Nor on which Node built them.
pub fn node_of<'a>(record: &Path, mut files: impl Iterator<Item = &'a String>) -> Option<String> {
    let was_built = disk::folder_of(record).to_string_lossy().ends_with("-built");
    (was_built && files.any(|it| it.ends_with(".node"))).then(|| "unknown".into())
}

/// A lock's tree was named by its whole digest, and any server ran from it.
pub fn shared_homes(owner: &TreeOwner) -> impl Iterator<Item = PathBuf> + use<> {
    let is_under_lock = owner.is_under_lock;
    homes(owner.store).filter(move |home| {
        is_under_lock && name_of(home).split('-').next().is_some_and(|digest| digest.len() == 64)
    })
}

/// What a server's `notes.json` said of one package's data. Its paths start from the store.
pub struct DataNotes {
    pub last_used: Option<PathBuf>,
    /// The trees that a session may have written to after they were left.
    pub written_late: Vec<PathBuf>,
    /// What the runner's copy had by this time was taken in.
    pub taken_until: Option<Timestamp>,
}

impl DataNotes {
    pub fn read(folder: &Path, package: &str) -> Result<Self> {
        let notes = disk::read(&folder.join("notes.json"))?.unwrap_or_default();
        let notes: Value = serde_json::from_slice(&notes).unwrap_or_default();
        let noted = &notes["data"][package];
        let former = noted["former"].as_array().into_iter().flatten();
        let last_used = noted["now"]["tree"].as_str().map(PathBuf::from);
        // That file was made with the first tree, and is never written to.
        let taken_until = last_used.as_ref().and_then(|_| modified(&folder.join("lock")));
        let written_late = former.filter_map(|it| it[0].as_str()).map(PathBuf::from).collect();
        Ok(Self { last_used, written_late, taken_until })
    }
}
