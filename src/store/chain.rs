//! Files of hash-chained entries, one RFC 8785 line each.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ServerId;
use super::error::{Result, StoreError};
use crate::surface::Digest;
use crate::text::rfc3339;
use crate::wire::strict;

const VERSION: u64 = 1;

/// Where an entry is and what it hashes to. The default stands before the first entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub seq: u64,
    pub hash: Digest,
    pub start: u64,
    pub end: u64,
}

/// An entry whose hash is right.
#[derive(Clone, Debug)]
pub struct Entry {
    pub place: Place,
    pub prev: Digest,
    pub value: Value,
}

impl Entry {
    /// Makes `body`, an object, the entry that follows `head`. Also returns its line.
    pub fn seal(mut body: Value, head: Place, time: Timestamp) -> (Self, String) {
        let seq = head.seq + 1;
        body["version"] = VERSION.into();
        body["seq"] = seq.into();
        body["time"] = rfc3339(time).into();
        body["prev"] = head.hash.to_string().into();
        let hash = Digest::of_json(&body);
        body["hash"] = hash.to_string().into();
        let line = strict::canonical(&body) + "\n";
        let place = Place { seq, hash, start: head.end, end: head.end + line.len() as u64 };
        (Self { place, prev: head.hash, value: body }, line)
    }

    /// Checks one line by itself. `number` is for the error.
    pub fn unseal(line: &[u8], start: u64, path: &Path, number: u64) -> Result<Self> {
        let damaged = |cause: &str| StoreError::damaged(path, Some(number), cause);
        let text = line.strip_suffix(b"\n").ok_or_else(|| damaged("the last entry is cut off"))?;
        let mut value =
            strict::parse(text, strict::DOCUMENT_DEPTH).map_err(|_| damaged("the entry is not JSON"))?;
        let digest = |member: &str| value[member].as_str().and_then(|hex| hex.parse::<Digest>().ok());
        let (Some(seq), Some(prev), Some(hash)) = (value["seq"].as_u64(), digest("prev"), digest("hash"))
        else {
            return Err(damaged("the entry lacks `seq`, `prev` or `hash`"));
        };
        let stated = value.as_object_mut().and_then(|members| members.remove("hash")).unwrap_or_default();
        let hashed = strict::canonical(&value);
        if Digest::of(&hashed) != hash {
            return Err(damaged("the entry does not match its hash"));
        }
        if !is_canonical(text, &hashed, hash) {
            return Err(damaged("the entry is not in RFC 8785 form"));
        }
        if let Some(version) = value["version"].as_u64().filter(|&version| version > VERSION) {
            return Err(StoreError::Newer { path: path.into(), version });
        }
        value["hash"] = stated;
        Ok(Self { place: Place { seq, hash, start, end: start + line.len() as u64 }, prev, value })
    }

    pub fn follows(&self, head: Place) -> bool {
        self.place.seq == head.seq + 1 && self.prev == head.hash
    }

    pub fn text(&self, member: &str) -> Option<&str> {
        self.value[member].as_str()
    }

    pub fn get<'a, T: Deserialize<'a>>(&'a self, member: &str) -> Option<T> {
        T::deserialize(self.value.get(member)?).ok()
    }

    pub fn server(&self) -> Option<ServerId> {
        self.get("server")
    }

    pub fn time(&self) -> Timestamp {
        self.get("time").unwrap_or_default()
    }
}

/// Whether `line` is `hashed` with the hash put in, without writing the whole entry again.
fn is_canonical(line: &[u8], hashed: &str, hash: Digest) -> bool {
    let member = format!("\"hash\":\"{hash}\",");
    memchr::memmem::find(line, member.as_bytes()).is_some_and(|at| {
        hashed.as_bytes().split_at_checked(at) == Some((&line[..at], &line[at + member.len()..]))
    })
}

/// Reads entries in constant memory.
pub struct Reader<R> {
    source: BufReader<R>,
    path: PathBuf,
    line: Vec<u8>,
    lines_read: u64,
    offset: u64,
    /// `None` until the first entry of a file that may have been pruned.
    head: Option<Place>,
}

impl<R: Read> Reader<R> {
    /// `source` must stand at the end of `head`.
    pub fn new(source: R, path: &Path, head: Place) -> Self {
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
        Self { head: None, ..Self::new(source, path, Place::default()) }
    }

    /// The next line, checked by itself. Reading can go on after damage.
    pub fn next_unlinked(&mut self) -> Result<Option<Entry>> {
        self.line.clear();
        let length =
            self.source.read_until(b'\n', &mut self.line).map_err(StoreError::io("read", &self.path))?;
        if length == 0 {
            return Ok(None);
        }
        let start = self.offset;
        self.offset += length as u64;
        self.lines_read += 1;
        Entry::unseal(&self.line, start, &self.path, self.lines_read).map(Some)
    }

    /// The next entry, which must follow the one before.
    pub fn next_entry(&mut self) -> Result<Option<Entry>> {
        let Some(entry) = self.next_unlinked()? else { return Ok(None) };
        if self.head.is_some_and(|head| !entry.follows(head)) {
            let cause = "the hash chain is broken: an entry is missing, repeated or out of order";
            return Err(StoreError::damaged(&self.path, Some(self.lines_read), cause));
        }
        self.head = Some(entry.place);
        Ok(Some(entry))
    }

    pub fn last_line(&self) -> &[u8] {
        &self.line
    }
}
