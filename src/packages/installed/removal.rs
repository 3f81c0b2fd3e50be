//! Puts trees out of use, and takes their installed files away. A server's data stays where it is.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use super::check::fault_of;
use super::home::{IN_USE, LOCK, claim_alone};
use super::record::{record_path, retired_record_path};
use super::{FAILED, InstalledFile, Tree, UNFINISHED, files_in, homes, marks_in, originals, tree_folders};
use crate::packages::{PackageError, Result};
use crate::store::{RepairStep, Store, disk};

/// A smaller file that a server has added could be a person's own script.
const LARGE: u64 = 1 << 20;

/// Lets every altered tree be installed afresh.
pub fn discard_altered(store: &Store) -> Result<Vec<RepairStep>> {
    let discard = |home: &Path| {
        if let Ok(Some(tree)) = Tree::in_home(home) {
            tree.record.write(&retired_record_path(&tree.folder))?;
        }
        Ok(store.lock()?.retire(&record_path(home))?)
    };
    let altered = homes(store).filter(|home| matches!(fault_of(home), Some(PackageError::Altered(_))));
    altered.map(|home| discard(&home)).collect()
}

pub(super) fn remove_unfinished(home: &Path) {
    for attempt in tree_folders(home).filter(|it| it.join(UNFINISHED).exists()) {
        let _ = (fs::remove_file(originals::path_for(&attempt)), fs::remove_dir_all(attempt));
    }
}

/// Says whether it was in use.
pub fn uninstall_unless_in_use(home: &Path) -> Result<bool> {
    let Some(_alone) = claim_alone(home) else { return Ok(true) };
    // One that cannot be read is left for `repair`.
    let Ok(in_use) = Tree::in_home(home) else { return Ok(false) };
    in_use.iter().try_for_each(Tree::retire)?;
    remove_unfinished(home);
    tree_folders(home).filter_map(|folder| Tree::at(&folder)).try_for_each(strip)?;
    let _ = fs::remove_dir_all(marks_in(home));
    [FAILED, LOCK, IN_USE].iter().try_for_each(|name| disk::remove(&home.join(name)))?;
    remove_empty_folders(home);
    Ok(false)
}

/// Leaves what the server has written.
fn strip(mut tree: Tree) -> Result<()> {
    let (record, retired) = (&tree.record, retired_record_path(&tree.folder));
    let is_a_download = |file: &InstalledFile| {
        let (folder, _) = file.name.rsplit_once("/node_modules/").unwrap_or_default();
        let is_in_a_package = !folder.is_empty() && !record.has_folder(&format!("{folder}/node_modules"));
        is_in_a_package || file.path.symlink_metadata().is_ok_and(|it| it.len() > LARGE)
    };
    let mut files = files_in(&tree.folder, None).map_err(PackageError::io("read", &tree.folder))?;
    files.retain(|file| {
        let fetched = || record.fetched.get(&file.name).filter(|_| is_a_download(file));
        file.has_digest(record.files.get(&file.name).or_else(fetched))
    });
    // First, so that these are never taken for files that the server has deleted.
    for file in &files {
        tree.record.files.remove(&file.name);
    }
    tree.record.write(&retired)?;
    files.iter().for_each(|file| drop(fs::remove_file(&file.path)));
    disk::remove(&originals::path_for(&tree.folder))?;
    remove_empty_folders(&tree.folder);
    if !tree.folder.exists() {
        disk::remove(&retired)?;
    }
    Ok(())
}

fn remove_empty_folders(folder: &Path) {
    let all = WalkDir::new(folder).contents_first(true).into_iter().flatten();
    all.filter(|it| it.file_type().is_dir()).for_each(|it| drop(fs::remove_dir(it.path())));
}
