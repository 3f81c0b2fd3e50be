//! Pins, held changes and the log.
//!
//! The log is the record. A pin file repeats the entry that approved it, and the index sums the log up.

mod calls;
mod chain;
mod decide;
pub mod disk;
mod error;
mod events;
mod identity;
mod index;
mod ledger;
mod pin;
mod repair;
mod salvage;
mod verify;

use std::fs::{self, File};
use std::io::{Read, Take};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::chain::Entry;
use self::chain::{Place, Reader};
pub use self::decide::{Change, FirstUse, Logged, OTHER_LAUNCH, Observation, Status};
use self::error::Result;
pub use self::error::{StoreError, require_known_version};
pub use self::identity::{Server, ServerId};
pub use self::index::{Cause, Trouble};
pub use self::ledger::Ledger;
pub use self::pin::Pin;
pub use self::repair::Mend;
pub use self::verify::Verified;

const LOCK_WAIT: Duration = Duration::from_secs(10);
const LOCK_ATTEMPTS: u32 = 6;

#[derive(Clone, Debug)]
pub struct Store {
    home: PathBuf,
    lock_wait: Duration,
}

impl Store {
    pub fn at(home: PathBuf) -> Self {
        Self { home, lock_wait: LOCK_WAIT }
    }

    /// The store in `home`, else in `$MCP_PIN_HOME`, else in the default folder.
    pub fn locate(home: Option<PathBuf>) -> Result<Self> {
        let home =
            home.or_else(|| path_in("MCP_PIN_HOME")).or_else(Self::default_home).ok_or(StoreError::NoHome)?;
        let home = in_user_home(home);
        if home.is_file() {
            return Err(StoreError::NotAFolder(home));
        }
        std::path::absolute(&home).map(Self::at).map_err(StoreError::io("find", &home))
    }

    /// Ignores `XDG_*`: clients strip those, and a terminal would see another store than the proxy.
    pub fn default_home() -> Option<PathBuf> {
        let user_home = std::env::home_dir().filter(|home| home.is_absolute());
        if cfg!(windows) {
            let local = path_in("LOCALAPPDATA").or_else(|| Some(user_home?.join(r"AppData\Local")));
            local.map(|local| local.join("mcp-pin"))
        } else {
            user_home.map(|home| home.join(".local/state/mcp-pin"))
        }
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// False until something is stored. Commands that only read leave it that way.
    pub fn exists(&self) -> bool {
        [self.log_path(), self.pins_folder(), self.index_path()]
            .iter()
            .any(|path| !matches!(path.try_exists(), Ok(false)))
    }

    pub fn log_path(&self) -> PathBuf {
        self.home.join("log.ndjson")
    }

    /// Changes with every decision, and costs no lock to ask for.
    pub fn log_length(&self) -> u64 {
        fs::metadata(self.log_path()).map_or(0, |log| log.len())
    }

    fn index_path(&self) -> PathBuf {
        self.home.join("index.json")
    }

    fn pins_folder(&self) -> PathBuf {
        self.home.join("pins.d")
    }

    pub fn backups_folder(&self) -> PathBuf {
        self.home.join("backups")
    }

    pub fn pin_path(&self, id: &ServerId) -> PathBuf {
        self.pins_folder().join(format!("{id}.json"))
    }

    fn take_lock(&self) -> Result<File> {
        self.take_lock_watching(|| self.log_length())
    }

    fn take_lock_watching(&self, mut log_length: impl FnMut() -> u64) -> Result<File> {
        disk::create_folder(&self.home)?;
        let attempt = || disk::lock(&self.home.join("lock"), self.lock_wait);
        let mut length = log_length();
        for _ in 1..LOCK_ATTEMPTS {
            let outcome = attempt();
            // While the log grows, others are getting their turns and nobody is stuck.
            if !matches!(outcome, Err(StoreError::Busy { .. }))
                || std::mem::replace(&mut length, log_length()) == length
            {
                return outcome;
            }
        }
        attempt()
    }

    /// The servers that have a pin file.
    fn pin_ids(&self) -> Result<Vec<ServerId>> {
        let folder = self.pins_folder();
        let files =
            disk::if_present(fs::read_dir(&folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>));
        let files = files.map_err(StoreError::io("read", &folder))?.unwrap_or_default();
        let id = |file: &fs::DirEntry| {
            file.file_name().to_str()?.strip_suffix(".json")?.to_owned().try_into().ok()
        };
        Ok(files.iter().filter_map(id).collect())
    }

    fn read_pin(&self, id: &ServerId) -> Result<Option<Pin>> {
        let path = self.pin_path(id);
        match disk::read(&path)?.map(|bytes| Pin::from_file(&bytes, &path)).transpose()? {
            Some(pin) if pin.server().id != *id => {
                Err(StoreError::damaged(&path, None, "the pin is another server's"))
            }
            pin => Ok(pin),
        }
    }

    /// The log as far as it is written now. The caller holds the lock, and need not keep it to read.
    fn log_so_far(&self) -> Result<Option<Take<File>>> {
        so_far(&self.log_path())
    }

    /// Leaves a store that does not exist that way.
    pub fn troubles(&self) -> Result<Vec<(Server, Trouble)>> {
        Ok(if self.exists() { self.lock()?.troubles() } else { Vec::new() })
    }

    pub fn entries(&self) -> Result<Entries> {
        let log = if self.exists() { self.take_lock().and_then(|_lock| self.log_so_far())? } else { None };
        Ok(Entries(log.map(|log| Reader::new(log, &self.log_path(), Place::default()))))
    }

    /// The entries of the log, or of the calls, that have come since `last`.
    pub fn entries_after(&self, last: &Entry, calls: bool) -> Result<Entries> {
        let path = if calls { self.calls_path() } else { self.log_path() };
        let file = if calls {
            self.calls_so_far()?
        } else {
            self.take_lock().and_then(|_lock| self.log_so_far())?
        };
        match file.filter(|file| ledger::read_entry(file.get_ref(), &path, last.place).is_ok()) {
            // Reading that entry has left the file at its end.
            Some(mut file) => {
                file.set_limit(file.limit().saturating_sub(last.place.end));
                Ok(Entries(Some(Reader::new(file, &path, last.place))))
            }
            None => Err(StoreError::Rewritten(path)),
        }
    }
}

/// Entries, with the chain checked along the way.
pub struct Entries(Option<Reader<Take<File>>>);

impl Iterator for Entries {
    type Item = Result<Entry>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.as_mut()?.next_entry().transpose()
    }
}

fn so_far(path: &Path) -> Result<Option<Take<File>>> {
    let Some(file) = disk::open_to_read(path)? else { return Ok(None) };
    let length = file.metadata().map_err(StoreError::io("read", path))?.len();
    Ok(Some(file.take(length)))
}

/// Fills in a leading `~`, since no shell expands a path in a client's config.
pub fn in_user_home(path: PathBuf) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(user_home)) => user_home.join(rest),
        _ => path,
    }
}

fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

#[cfg(test)]
mod tests;
