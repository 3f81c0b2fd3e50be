//! What `wrap` has edited: the files, so that it can keep names apart across projects and `upgrade` can find
//! them, and the servers in plugins' own files, so that an update which undoes that is noticed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Config, Entry, Location, Wrapper, named_locations};
use crate::base::text::readable_json;
use crate::options::WrittenOptions;
use crate::store::disk::{self, Keep};
use crate::store::{Store, StoreError, require_known_version};

const VERSION: u64 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct WrapHistory {
    version: u64,
    files: BTreeSet<String>,
    /// The proxy's options, by client, plugin and server.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    plugins: BTreeMap<String, Vec<String>>,
}

fn path(store: &Store) -> PathBuf {
    store.home().join("configs.json")
}

fn key(location: &Location, entry: &Entry) -> Option<String> {
    Some(format!("{}/{}/{}", location.client?, location.plugin()?.id, entry.name))
}

impl WrapHistory {
    /// It approves nothing, so a damaged one counts as empty.
    pub fn read(store: &Store) -> Result<Self, StoreError> {
        let bytes = std::fs::read(path(store)).unwrap_or_default();
        require_known_version(&bytes, VERSION, &path(store))?;
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    /// The options with which a server was wrapped in its plugin's own file, in this version or an earlier one.
    pub fn options_of(&self, location: &Location, entry: &Entry) -> Option<WrittenOptions> {
        let options = self.plugins.get(&key(location, entry)?)?;
        let words = [&["mcp-pin".into()], &options[..], &["--".into()]].concat();
        Wrapper::of(&words).map(|wrapper| wrapper.options)
    }

    /// `file` is the config's real path.
    pub(super) fn add(store: &Store, config: &Config, file: &Path) -> Result<(), StoreError> {
        let mut history = Self { version: VERSION, ..Self::read(store)? };
        if config.location.plugin().is_none() {
            history.files.insert(file.to_string_lossy().into());
        }
        for (key, entry) in config.entries().iter().filter_map(|it| Some((key(&config.location, it)?, it))) {
            match entry.wrapper() {
                Some(wrapper) => history.plugins.insert(key, wrapper.own_options().words()),
                None => history.plugins.remove(&key),
            };
        }
        disk::replace(&path(store), readable_json(&history).as_bytes(), Keep::AsCache)
    }
}

pub fn locations(store: &Store) -> Result<Vec<Location>, StoreError> {
    Ok(named_locations(WrapHistory::read(store)?.files.into_iter().map(Into::into)))
}
