//! Entries that a session could not write because another process kept the write lock.
//!
//! The session leaves them in a file in `pending/` and goes on. Whoever takes that chain's lock next appends
//! them before any entry of their own, and removes the file.

use std::cmp::Reverse;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::chain::bytes_at;
use super::disk::{self, Keep};
use super::entry::{Origin, UnchainedEntry, VERSION};
use super::error::Result;
use super::{Chain, LogEntry, LogEvent, Server, Store, StoreError, require_known_version, skim};

/// How far back to look for entries that could have been pending. Those are all short.
const TAIL: u64 = 128 << 10;

/// The files that wait for one chain, whose lock is held.
pub struct Pending<'s> {
    store: &'s Store,
    files: Vec<PathBuf>,
    /// The chain's last entries, newest first and without repairs. If they came from one of the files, a writer
    /// was killed partway through that.
    recent: Vec<LogEntry>,
}

impl Store {
    /// Logs what a session has seen, waiting no longer than `patience` for the write lock. Returns the entry's text,
    /// which has no place in the chain yet if it was left for later.
    pub fn note(&self, server: &Server, event: &LogEvent, patience: Duration) -> Result<String> {
        let draft = UnchainedEntry::new(Some(server), event);
        match self.lock_within(patience) {
            Err(StoreError::Busy { .. }) => self.defer(Chain::Log, [&draft]).map(|()| draft.text().into()),
            locked => locked?.record(&draft),
        }
    }

    pub(super) fn defer<'d>(
        &self,
        chain: Chain,
        drafts: impl IntoIterator<Item = &'d UnchainedEntry>,
    ) -> Result<()> {
        let lines: String = drafts.into_iter().flat_map(|draft| [draft.text(), "\n"]).collect();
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

    /// `None` if nothing waits. `file` is the chain's, and its last line ends at `end`.
    pub(super) fn pending(&self, chain: Chain, file: &File, end: u64) -> Result<Option<Pending<'_>>> {
        let (files, path) = (self.pending_files(chain)?, self.path_of(chain));
        if files.is_empty() {
            return Ok(None);
        }
        let tail = bytes_at(file, &path, end.saturating_sub(TAIL), end.min(TAIL))?;
        let lines = tail.split_inclusive(|&byte| byte == b'\n').rev();
        let entries =
            lines.map_while(|line| skim::line(line, Origin { path: &path, number: 0, start: 0 }).ok());
        let recent = entries.filter(|entry| !matches!(entry.event, LogEvent::Repair(_))).collect();
        Ok(Some(Pending { store: self, files, recent }))
    }

    fn pending_folder(&self) -> PathBuf {
        self.home.join("pending")
    }

    /// Oldest first.
    fn pending_files(&self, chain: Chain) -> Result<Vec<PathBuf>> {
        let mut files = disk::files_in(&self.pending_folder())?;
        files.retain(|file| file.extension().is_some_and(|ending| ending == chain.name()));
        files.sort();
        Ok(files)
    }
}

impl Pending<'_> {
    /// Hands each file's entries to `append`, and removes the file.
    pub fn take_up(self, mut append: impl FnMut(&[UnchainedEntry]) -> Result<()>) -> Result<()> {
        for path in &self.files {
            let bytes = disk::read(path)?.unwrap_or_default();
            let lines = || bytes.split_inclusive(|&byte| byte == b'\n');
            // It is for the release that wrote it.
            if require_known_version(lines().next().unwrap_or_default(), VERSION, path).is_err() {
                continue;
            }
            let mut drafts = Vec::from_iter(lines().filter_map(UnchainedEntry::from_text));
            let is_damaged = drafts.len() < lines().count();
            drafts.drain(..self.already_appended(&drafts));
            if is_damaged {
                drafts.insert(0, UnchainedEntry::new(None, &self.store.copy_aside(path)?.1));
            }
            append(&drafts)?;
            disk::remove(path)?;
            disk::sync_folder_of(path)?;
        }
        Ok(())
    }

    /// How many of a file's drafts the chain ends with. Two calls in one millisecond can read the same, so the
    /// last entry alone does not tell: the longest agreement does.
    fn already_appended(&self, drafts: &[UnchainedEntry]) -> usize {
        let agreement = |count: usize| {
            let pairs = drafts[..count].iter().rev().zip(&self.recent);
            pairs.take_while(|(draft, entry)| draft.became(entry)).count()
        };
        (0..=drafts.len()).min_by_key(|&count| Reverse(agreement(count))).unwrap_or(0)
    }
}
