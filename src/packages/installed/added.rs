//! Sorts the files that were added to a tree into fetched code and data.
//!
//! A download brings more than code: documents, resources, and a marker that says it is there. If those followed the
//! server to a new tree without the code, it would take the download for done. So they count as part of it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::kinds::{has_ending, is_code_by_content, is_native, start_of};
use super::{InstalledFile, is_code_by_name, split};

/// Files that follow each other within this time were written in one go.
pub(super) const PAUSE: Duration = Duration::from_secs(2);
/// A folder with one of these is a package.
const PACKAGE_FILES: [&str; 2] = ["package.json", "__init__.py"];
const IN_A_MARKERS_NAME: &str =
    "version install download checksum sha256 setup done ready complete stamp marker built";
const LONGEST_MARKER: u64 = 4096;
const STORE_ENDINGS: &str = "db db-wal db-journal sqlite sqlite-wal sqlite3 sqlite3-wal jsonl ndjson";

#[derive(Default)]
pub struct Added {
    pub code: Vec<InstalledFile>,
    /// What came with that code.
    pub companions: Vec<InstalledFile>,
    pub data: Vec<InstalledFile>,
}

/// Such a file is never taken for part of a package.
pub(super) fn is_a_store(name: &str) -> bool {
    has_ending(name, STORE_ENDINGS)
}

/// One that says that a download is there.
fn is_a_marker(file: &InstalledFile) -> bool {
    let (name, size) = (split(&file.name).1.to_lowercase(), file.path.metadata().map_or(0, |it| it.len()));
    size == 0 || (size <= LONGEST_MARKER && IN_A_MARKERS_NAME.split(' ').any(|it| name.contains(it)))
}

/// `is_shipped_folder` says whether the install made a folder, and `was_fetched` whether a name was code before.
pub fn sort_added(
    mut files: Vec<InstalledFile>,
    is_shipped_folder: impl Fn(&str) -> bool,
    was_fetched: impl Fn(&str) -> bool,
) -> Added {
    files.sort_by_key(|file| file.changed);
    let mut download_folders = BTreeSet::new();
    let mut is_code = |file: &InstalledFile| {
        let (folder, name) = split(&file.name);
        let start = if file.is_link() { Vec::new() } else { start_of(&file.path) };
        // A server that unpacks its program at every start may keep its data in the same folder.
        let is_new_program = is_native(name, &start) && !was_fetched(&file.name);
        if is_new_program || PACKAGE_FILES.contains(&name) {
            download_folders.insert(folder.to_owned());
        }
        is_code_by_name(&file.name) || is_code_by_content(name, &start)
    };
    let files: Vec<_> = files.into_iter().map(|file| (is_code(&file), file)).collect();
    let is_part_of_a_download = |file: &InstalledFile| {
        let name = &file.name;
        let mut folders = name.match_indices('/').map(|(at, _)| &name[..at]);
        let is_downloaded = |folder: &str| {
            (download_folders.contains(folder) || folder.ends_with("/node_modules"))
                && !is_shipped_folder(folder)
        };
        !is_a_store(name) && (folders.any(is_downloaded) || is_a_marker(file))
    };
    let bursts =
        files.chunk_by(|(_, a), (_, b)| b.changed.duration_since(a.changed).is_ok_and(|it| it <= PAUSE));
    let came_with_code: Vec<_> =
        bursts.flat_map(|burst| vec![burst.iter().any(|(is_code, _)| *is_code); burst.len()]).collect();
    let mut added = Added::default();
    for ((is_code, file), came_with_code) in files.into_iter().zip(came_with_code) {
        match is_code {
            true => added.code.push(file),
            false if came_with_code && is_part_of_a_download(&file) => added.companions.push(file),
            false => added.data.push(file),
        }
    }
    added
}
