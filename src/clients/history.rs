//! The files that `wrap` has edited, so that it can keep names apart across projects, and `upgrade` can find them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Location;
use crate::store::disk::{self, Keep};
use crate::store::{Store, StoreError, require_known_version};
use crate::text::readable_json;

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct History {
    version: u64,
    files: BTreeSet<String>,
}

fn path(store: &Store) -> PathBuf {
    store.home().join("configs.json")
}

/// It approves nothing, so a damaged one counts as empty.
fn files(store: &Store) -> Result<BTreeSet<String>, StoreError> {
    let bytes = std::fs::read(path(store)).unwrap_or_default();
    require_known_version(&bytes, VERSION, &path(store))?;
    Ok(serde_json::from_slice::<History>(&bytes).map(|history| history.files).unwrap_or_default())
}

pub fn locations(store: &Store) -> Result<Vec<Location>, StoreError> {
    Ok(files(store)?.into_iter().map(|file| Location::named(file.into())).collect())
}

pub(super) fn add(store: &Store, file: &Path) -> Result<(), StoreError> {
    let mut files = files(store)?;
    files.insert(file.to_string_lossy().into());
    disk::replace(&path(store), readable_json(&History { version: VERSION, files }).as_bytes(), Keep::AsCache)
}
