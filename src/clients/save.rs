//! Replaces a config file so that neither a crash nor its app can lose anything.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::{Config, ConfigError, history};
use crate::store::Store;
use crate::store::disk::{self, Keep};

impl Config {
    /// Backs the file up in the store and swaps the edited text in. Returns the backup's path.
    pub fn save(&self, store: &Store) -> Result<PathBuf, ConfigError> {
        let path = &self.location.path;
        let folder = store.backups_folder();
        disk::create_folder(&folder)?;
        let backup = folder.join(disk::stamped_name(path));
        disk::replace(&backup, self.original.as_bytes(), Keep::Durably)?;
        self.undos.iter().try_for_each(|undo| undo.save(store, path))?;
        disk::sync_folder_of(&backup)?;

        // A link stays a link: it is the file behind it that is replaced.
        let target = path.canonicalize().map_err(ConfigError::io("find", path))?;
        history::add(store, &target)?;
        let temporary = twin_of(&target, &self.contents()).map_err(ConfigError::io("write", path))?;
        if fs::read(&target).map_err(ConfigError::io("read", path))? != self.original.as_bytes() {
            return Err(ConfigError::ChangedMeanwhile(path.clone()));
        }
        disk::persist(temporary, &target).map_err(ConfigError::io("replace", path))?;
        disk::sync_folder_of(&target)?;
        Ok(backup)
    }
}

/// A temporary file beside `target`, with its owner and permissions.
fn twin_of(target: &Path, contents: &str) -> io::Result<NamedTempFile> {
    let like = fs::metadata(target)?;
    let mut twin = NamedTempFile::new_in(disk::folder_of(target))?;
    twin.write_all(contents.as_bytes())?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let own = twin.as_file().metadata()?;
        if (own.uid(), own.gid()) != (like.uid(), like.gid()) {
            fchown(twin.as_file(), Some(like.uid()), Some(like.gid()))?;
        }
    }
    twin.as_file().set_permissions(like.permissions())?;
    twin.as_file().sync_all()?;
    Ok(twin)
}
