//! Entries that a session could not write because another process kept the lock.
//!
//! The session leaves them in a file in `pending/` and goes on. Whoever takes that chain's lock next appends
//! them before anything else, and removes the file.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::chain::Chain;
use super::disk::{self, Keep};
use super::entry::{Draft, LogEntry};
use super::error::{Result, StoreError};
use super::event::LogEvent;
use super::{Server, ServerId, Store};
use crate::surface::Digest;

const VERSION: u64 = 1;
/// Whoever takes an entry up has to hold it in memory, so a larger one waits for the lock itself.
const MAX_DEFERRED: usize = 512 << 10;

pub struct Deferred {
    pub draft: Draft,
    pub premise: Option<Premise>,
}

/// A change is one against a certain pin, and means nothing once that has been replaced.
#[derive(Clone, Serialize, Deserialize)]
pub struct Premise {
    pub server: ServerId,
    pub trust: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
struct PendingLine<'a> {
    version: u64,
    #[serde(borrow)]
    entry: &'a RawValue,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    premise: Option<Premise>,
}

impl From<Draft> for Deferred {
    fn from(draft: Draft) -> Self {
        Self { draft, premise: None }
    }
}

impl Store {
    /// Logs what a session has seen, waiting no longer than `patience` for the lock. Returns the entry's text,
    /// which has no place in the chain yet if it was left for later.
    pub fn note(&self, server: &Server, event: &LogEvent, patience: Duration) -> Result<Option<String>> {
        self.write_or_defer(Draft::new(Some(server), event).into(), patience)
    }

    pub(super) fn write_or_defer(&self, deferred: Deferred, patience: Duration) -> Result<Option<String>> {
        if deferred.draft.text().len() > MAX_DEFERRED {
            return self.lock()?.record_if_still_true(&deferred);
        }
        match self.lock_within(patience) {
            Err(StoreError::Busy { .. }) => {
                let text = deferred.draft.text().to_owned();
                self.defer(Chain::Log, [deferred]).map(|()| Some(text))
            }
            ledger => ledger?.record_if_still_true(&deferred),
        }
    }

    pub(super) fn defer(&self, chain: Chain, entries: impl IntoIterator<Item = Deferred>) -> Result<()> {
        let mut lines = String::new();
        for Deferred { draft, premise } in entries {
            let entry = serde_json::from_str(draft.text()).expect("a draft is JSON");
            lines += &serde_json::to_string(&PendingLine { version: VERSION, entry, premise })
                .expect("keys are strings");
            lines.push('\n');
        }
        let name = format!("{}.{}", std::process::id(), chain.name());
        let path = self.pending_folder().join(disk::stamped_name(Path::new(&name)));
        disk::create_folder(&self.pending_folder())?;
        disk::replace(&path, lines.as_bytes(), Keep::Durably)?;
        disk::sync_folder_of(&path)
    }

    /// Appends what is pending for a chain, if there is any and its lock is free.
    pub fn catch_up(&self, chain: Chain) {
        if self.pending_files(chain).is_ok_and(|files| !files.is_empty()) {
            // Whatever stops this stops the next writer too, who reports it.
            let _ = match chain {
                Chain::Log => self.lock_within(Duration::ZERO).map(drop),
                Chain::Calls => self.lock_calls(Duration::ZERO).map(drop),
            };
        }
    }

    fn pending_folder(&self) -> PathBuf {
        self.home.join("pending")
    }

    /// Oldest first.
    pub(super) fn pending_files(&self, chain: Chain) -> Result<Vec<PathBuf>> {
        let mut files = disk::files_in(&self.pending_folder())?;
        files.retain(|file| file.extension().is_some_and(|ending| ending == chain.name()));
        files.sort();
        Ok(files)
    }

    /// Hands a file's entries to `append`, and removes it. `last` is the entry that the chain ended with
    /// when the lock was taken. If that came from this file, a writer was killed partway through it.
    pub(super) fn take_up(
        &self,
        path: &Path,
        last: Option<&LogEntry>,
        append: impl FnOnce(Vec<Deferred>) -> Result<()>,
    ) -> Result<()> {
        let file = File::open(path).map_err(StoreError::io("read", path))?;
        let (mut entries, mut is_damaged) = (Vec::new(), false);
        for line in BufReader::new(file).split(b'\n') {
            let line = line.map_err(StoreError::io("read", path))?;
            let line = serde_json::from_slice::<PendingLine>(&line).ok();
            if line.as_ref().is_some_and(|line| line.version > VERSION) {
                // It is for the release that wrote it.
                return Ok(());
            }
            match line.and_then(|line| Some((Draft::from_text(line.entry.get())?, line.premise))) {
                Some((draft, _)) if last.is_some_and(|last| draft.became(last)) => entries.clear(),
                Some((draft, premise)) => entries.push(Deferred { draft, premise }),
                None => is_damaged = true,
            }
        }
        if is_damaged {
            entries.insert(0, Draft::new(None, &self.copy_aside(path)?.1).into());
        }
        append(entries)?;
        disk::remove(path)?;
        disk::sync_folder_of(path)
    }
}
