//! The files that a sandboxed server must not write, even inside a folder that it is granted.

use std::path::{Path, PathBuf};

use super::lock::trees_folder;
use crate::base::paths::in_user_home;
use crate::clients::all_locations;
use crate::options::Options;

/// The files that clients and mcp-pin itself act on, under whichever names.
pub fn guarded_files(options: &Options, lock: Option<&Path>) -> Vec<PathBuf> {
    let locks = lock.into_iter().flat_map(|lock| [lock.into(), trees_folder(lock)]);
    let notifier = options.notify.clone().map(in_user_home).filter(|it| it.components().count() > 1);
    all_locations().into_iter().map(|it| it.path).chain(locks).chain(notifier).collect()
}
