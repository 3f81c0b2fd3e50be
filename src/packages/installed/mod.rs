//! Pinned trees in the store, each installed once and checked at every start.
//!
//! A tree has a home in `code/`. An attempt installs into a folder of its own there, and counts only when
//! `installed.json` names it. So an installer that was cut off has written where nothing is ever run from.
//!
//! A server may write in its tree. What the check makes of that depends on what was written, and when:
//!
//! | | In one of its sessions | At any other time |
//! |---|---|---|
//! | Data | stays | stays |
//! | Added code | stays, and is recorded as fetched | the start is refused |
//! | Changed code, or a file that would be loaded in its place | is put back | the start is refused |

mod added;
mod changes;
mod check;
mod home;
mod kinds;
mod originals;
mod put_back;
mod record;
mod removal;
mod shadows;
mod walk;

use std::fs;
use std::path::Path;
use std::time::Duration;

pub use self::added::sort_added;
pub use self::check::{CheckedTree, check, has_fetched_code, verify};
pub use self::home::{
    TreeOwner, claim, has_unfinished_install, home_of_tree, homes, is_in_use, marks_in, name_of,
    tree_folders, wait_until_unused,
};
pub use self::kinds::{has_ending, is_code_by_name, is_native, split};
pub use self::record::{Tree, is_installed};
pub use self::removal::{discard_altered, uninstall_unless_in_use};
pub use self::walk::{InstalledFile, files_in};
use super::{PackageError, Result};
use crate::core::surface::Installer;
use crate::store::disk;

/// Marks a folder whose install has not finished.
const UNFINISHED: &str = ".unfinished";
/// In a home. Its time is that of the last install that failed there.
const FAILED: &str = "failed";
/// An install that fails takes as long as one that works, so not every start waits for one that it can do without.
pub const BETWEEN_TRIES: Duration = Duration::from_secs(24 * 3600);
pub const WAIT_FOR_INSTALL: Duration = Duration::from_secs(600);

/// Has `fill` install a tree in `home`, unless another process has. `fill` returns the Node that it built for, if it
/// ran any scripts.
pub fn install(
    home: &Path,
    installer: Installer,
    fill: impl FnOnce(&Path) -> Result<Option<String>>,
) -> Result<()> {
    let (_claim, _lock) = (claim(home)?, home::lock(home)?);
    if is_installed(home) {
        return Ok(());
    }
    removal::remove_unfinished(home);
    let parent = home::parent_of_trees(home, installer);
    disk::create_folder(&parent)?;
    let attempt = tempfile::Builder::new().prefix("tree-").tempdir_in(&parent);
    let attempt = attempt.map_err(PackageError::io("create", home))?;
    let (folder, marker) = (attempt.path().to_owned(), attempt.path().join(UNFINISHED));
    disk::open(&marker)?;
    let node = fill(&folder).inspect_err(|_| drop(fs::write(home.join(FAILED), "")))?;
    let mut files = files_in(&folder, None).map_err(PackageError::io("read", &folder))?;
    files.retain(|file| file.name != UNFINISHED);
    let tree = Tree::of_fresh_install(&folder, &files, node).map_err(PackageError::io("read", &folder))?;
    let originals = originals::path_for(&folder);
    let kept = originals::keep(&originals, &files).map_err(PackageError::io("write", &originals));
    kept.inspect_err(|_| drop(fs::remove_file(&originals)))?;
    disk::remove(&marker)?;
    let _ = attempt.keep();
    tree.save_as_of(None)
}

pub fn has_failed_lately(home: &Path) -> bool {
    let failed = fs::metadata(home.join(FAILED)).and_then(|it| it.modified());
    !is_installed(home) && failed.is_ok_and(|time| time.elapsed().is_ok_and(|it| it < BETWEEN_TRIES))
}

#[cfg(test)]
pub mod tests;
