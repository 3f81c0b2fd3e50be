//! `calls.ndjson`, one entry for each tool call.
//!
//! Its lock is held only to append. It is read with no lock, up to its last whole line.

use std::fs::File;
use std::io::Take;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::chain::{ChainReader, bytes_at};
use super::entry::{ChainPosition, Origin, UnchainedEntry};
use super::error::{Damage, Result, split_damage};
use super::event::Link;
use super::torn::Ending;
use super::{Chain, LogEntry, LogEvent, RepairStep, Store, StoreError, disk, skim};

/// More than the longest entry.
const TAIL: u64 = 64 << 10;
/// How many entries share one write.
const BATCH: usize = 2048;

#[derive(Default)]
pub struct CallsChecked {
    pub entries: u64,
    /// The last entry before any damage.
    pub head: ChainPosition,
    /// When its oldest entry was written, if earlier ones were pruned.
    pub pruned_before: Option<Timestamp>,
    pub damage: Option<Damage>,
}

/// The record of calls while its lock is held.
pub struct CallsWriter {
    file: File,
    path: PathBuf,
    pub(super) head: ChainPosition,
    /// What taking the write lock has mended.
    pub(super) step: Option<RepairStep>,
    _lock: File,
}

impl CallsWriter {
    /// Returns how many were written, which is all of them unless there is an error too.
    pub(super) fn append(&mut self, drafts: &[UnchainedEntry]) -> (usize, Result<()>) {
        for (number, batch) in drafts.chunks(BATCH).enumerate() {
            let (mut lines, mut head) = (String::new(), self.head);
            for draft in batch {
                let (line, place) = draft.seal(head);
                lines += &line;
                head = place;
            }
            match disk::append(&self.file, &self.path, self.head.end, lines.as_bytes()) {
                Ok(()) => self.head = head,
                failure => return (number * BATCH, failure),
            }
        }
        (drafts.len(), Ok(()))
    }

    /// Closes the file, which Windows wants before it is replaced.
    pub(super) fn into_lock(self) -> File {
        self._lock
    }
}

impl Store {
    pub fn calls_path(&self) -> PathBuf {
        self.path_of(Chain::Calls)
    }

    /// First appends the entries that others could not write.
    pub(super) fn lock_calls(&self, patience: Duration) -> Result<CallsWriter> {
        self.lock_calls_after(None, patience)
    }

    /// `own_last` is the entry that the caller wrote last, which is often still the last of all.
    pub(super) fn lock_calls_after(
        &self,
        own_last: Option<ChainPosition>,
        patience: Duration,
    ) -> Result<CallsWriter> {
        let mut writer = self.lock_and_mend_calls(own_last, patience)?;
        if let Some(pending) = self.pending(Chain::Calls, &writer.file, writer.head.end)? {
            pending.take_up(|drafts| writer.append(drafts).1)?;
        }
        Ok(writer)
    }

    /// Sees to what a kill can leave: a torn line, and a prune's copy.
    fn lock_and_mend_calls(
        &self,
        own_last: Option<ChainPosition>,
        patience: Duration,
    ) -> Result<CallsWriter> {
        let (lock, path) = (self.take_lock_within(Chain::Calls, patience)?, self.calls_path());
        let file = disk::open(&path)?;
        let ending = Ending::of(Chain::Calls, &file, &path)?;
        let head = match own_last
            .filter(|it| it.end == ending.readable && skim::is_unchanged(&file, &path, *it))
        {
            Some(own) => own,
            None => last_entry(&file, &path, ending.readable)?.map(|entry| entry.place).unwrap_or_default(),
        };
        let mut writer = CallsWriter { file, path, head, step: None, _lock: lock };
        self.remove_copy_of_killed_prune();
        if ending.torn.is_some() {
            let (step, event) = self.set_torn_line_aside(&writer.file, &writer.path, ending.readable)?;
            writer.step = Some(step);
            writer.append(&[UnchainedEntry::new(None, &event)]).1?;
        }
        Ok(writer)
    }

    /// Fails if calls could not be recorded. A lock that is taken is no reason: they can wait.
    pub fn require_calls_writable(&self) -> Result<()> {
        match self.lock_and_mend_calls(None, Duration::ZERO) {
            Err(StoreError::Busy { .. }) => Ok(()),
            locked => locked.map(drop),
        }
    }

    /// The next call is chained to it.
    pub(super) fn require_sound_last_call(&self) -> Result<()> {
        let Some((file, ending)) = self.open_chain(Chain::Calls)? else { return Ok(()) };
        last_entry(&file, &self.calls_path(), ending.readable).map(drop)
    }

    /// Checks the whole chain, and shows each entry to `visit`.
    pub(super) fn check_calls(
        &self,
        file: Option<Take<&File>>,
        mut visit: impl FnMut(&LogEntry),
    ) -> Result<CallsChecked> {
        let (mut checked, path) = (CallsChecked::default(), self.calls_path());
        let Some(mut reader) = file.map(|file| ChainReader::of_pruned(file, &path)) else {
            return Ok(checked);
        };
        let mut unexplained_start = None;
        while let Some(entry) = split_damage(reader.next_entry())?.transpose() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(damage) => {
                    checked.damage = Some(damage);
                    break;
                }
            };
            if checked.entries == 0 && !entry.follows(ChainPosition::default()) {
                unexplained_start = Some(Link { seq: entry.place.seq.saturating_sub(1), hash: entry.prev });
                checked.pruned_before = Some(entry.time);
            }
            unexplained_start.take_if(|start| entry.event == LogEvent::Prune { through: *start });
            (checked.entries, checked.head) = (checked.entries + 1, entry.place);
            visit(&entry);
        }
        if unexplained_start.is_some() {
            let cause = "entries are missing from the start, and no `prune` entry accounts for them".into();
            return Ok(CallsChecked {
                damage: checked.damage.or(Some(Damage { path, line: Some(1), cause })),
                ..CallsChecked::default()
            });
        }
        Ok(checked)
    }
}

/// The entry whose line ends at `end`.
fn last_entry(file: &File, path: &Path, end: u64) -> Result<Option<LogEntry>> {
    let tail = bytes_at(file, path, end.saturating_sub(TAIL), end.min(TAIL))?;
    let Some(line) = tail.split_inclusive(|&byte| byte == b'\n').next_back() else { return Ok(None) };
    match skim::line(line, Origin { path, number: 0, start: end - line.len() as u64 }) {
        Err(StoreError::Damaged(_)) => Err(StoreError::damaged(path, None, "its last entry is damaged")),
        entry => entry.map(Some),
    }
}
