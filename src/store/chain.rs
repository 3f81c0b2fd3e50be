//! Reads a file of hash-chained entries whole, one RFC 8785 line at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::entry::{ChainPosition, Origin};
use super::error::Result;
use super::{StoreError, WholeEntry};

pub const BROKEN_LINK: &str = "the hash chain is broken: an entry is missing, repeated or out of order";
pub const LOST_ENTRIES: &str = "the log is missing entries that it once had";

/// The store's two chains. Each has a lock of its own, so that neither waits for the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chain {
    Log,
    Calls,
}

impl Chain {
    pub fn name(self) -> &'static str {
        ["log", "calls"][self as usize]
    }
}

/// Holds one entry in memory at a time.
pub struct ChainReader<R> {
    source: BufReader<R>,
    path: PathBuf,
    line: Vec<u8>,
    lines_read: u64,
    offset: u64,
    /// `None` until the first entry of a file that may have been pruned.
    head: Option<ChainPosition>,
}

impl<R: Read> ChainReader<R> {
    /// `source` must stand at the end of `head`.
    pub fn new(source: R, path: &Path, head: ChainPosition) -> Self {
        let source = BufReader::with_capacity(32 << 10, source);
        Self {
            source,
            path: path.into(),
            line: Vec::new(),
            lines_read: head.seq,
            offset: head.end,
            head: Some(head),
        }
    }

    pub fn of_pruned(source: R, path: &Path) -> Self {
        Self { head: None, ..Self::new(source, path, ChainPosition::default()) }
    }

    /// The next line, checked by itself. Reading can go on after damage.
    pub fn next_unlinked(&mut self) -> Result<Option<WholeEntry>> {
        self.line.clear();
        let length =
            self.source.read_until(b'\n', &mut self.line).map_err(StoreError::io("read", &self.path))?;
        if length == 0 {
            return Ok(None);
        }
        let start = self.offset;
        self.offset += length as u64;
        self.lines_read += 1;
        WholeEntry::unseal(&self.line, Origin { path: &self.path, number: self.lines_read, start }).map(Some)
    }

    /// The next entry, which must follow the one before.
    pub fn next_entry(&mut self) -> Result<Option<WholeEntry>> {
        let Some(entry) = self.next_unlinked()? else { return Ok(None) };
        if self.head.is_some_and(|head| !entry.follows(head)) {
            return Err(StoreError::damaged(&self.path, Some(self.lines_read), BROKEN_LINK));
        }
        self.head = Some(entry.place);
        Ok(Some(entry))
    }

    pub fn last_line(&self) -> &[u8] {
        &self.line
    }
}

/// Up to `length` bytes from `start` on.
pub fn bytes_at(mut file: &File, path: &Path, start: u64, length: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(1 << 20) as usize);
    let read = file.seek(SeekFrom::Start(start)).and_then(|_| file.take(length).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(StoreError::io("read", path))
}

/// The entry that is known to be at `place`.
pub fn entry_at(file: &File, path: &Path, place: ChainPosition) -> Result<WholeEntry> {
    let line = bytes_at(file, path, place.start, place.end.saturating_sub(place.start))?;
    if line.is_empty() {
        return Err(StoreError::damaged(path, None, LOST_ENTRIES));
    }
    let origin = Origin { path, number: place.seq, start: place.start };
    Some(WholeEntry::unseal(&line, origin)?)
        .filter(|it| it.place == place)
        .ok_or_else(|| origin.damaged(LOST_ENTRIES))
}
