//! Follows the log in bounded memory, however large an entry that another server has caused.
//!
//! It checks each line's bytes against its hash and passes over the [`Bulk`]. Whether a line is in RFC 8785
//! form is left to `verify`, since that takes the whole entry as a tree.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::chain::{BROKEN_LINK, LOST_ENTRIES, bytes_at};
use super::entry::{CUT_OFF, ChainPosition, NOT_JSON, Origin, WRONG_HASH, around_hash};
use super::error::Result;
use super::event::Bulk;
use super::{LogEntry, StoreError};
use crate::core::surface::Digest;
use crate::core::wire::strict;

/// How much of a line is held in memory. All that sorts before the bulk lies within it, the hash too.
const HELD: u64 = 256 << 10;

/// Hands over each entry from `head` up to the offset `end`.
pub fn follow(
    file: &File,
    path: &Path,
    mut head: ChainPosition,
    end: u64,
    mut take: impl FnMut(LogEntry),
) -> Result<()> {
    let mut source = BufReader::with_capacity(32 << 10, file);
    source.seek(SeekFrom::Start(head.end)).map_err(StoreError::io("read", path))?;
    while head.end < end {
        let origin = Origin { path, number: head.seq + 1, start: head.end };
        let entry = next(&mut source, origin)?;
        if !entry.follows(head) {
            return Err(origin.damaged(BROKEN_LINK));
        }
        head = entry.place;
        take(entry);
    }
    Ok(())
}

/// The entry that is known to be at `place`.
pub fn entry_at(file: &File, path: &Path, place: ChainPosition) -> Result<LogEntry> {
    let mut source = BufReader::new(file);
    let is_there = source.seek(SeekFrom::Start(place.start)).and_then(|_| Ok(!source.fill_buf()?.is_empty()));
    if !is_there.map_err(StoreError::io("read", path))? {
        return Err(StoreError::damaged(path, None, LOST_ENTRIES));
    }
    let origin = Origin { path, number: place.seq, start: place.start };
    Some(next(&mut source, origin)?)
        .filter(|it| it.place == place)
        .ok_or_else(|| origin.damaged(LOST_ENTRIES))
}

/// Fails unless the file still has this entry. Of a long one, only the hash and the end are looked for.
pub fn require(file: &File, path: &Path, place: ChainPosition) -> Result<()> {
    let is_long_and_there = || -> Result<bool> {
        Ok(place.end.saturating_sub(place.start) > HELD
            && around_hash(&bytes_at(file, path, place.start, HELD)?, place.hash).is_some()
            && bytes_at(file, path, place.end - 1, 1)? == b"\n")
    };
    if place.seq == 0 || is_long_and_there()? { Ok(()) } else { entry_at(file, path, place).map(drop) }
}

/// Whether an entry that this process wrote is still at `place`, byte for byte. It need not be parsed for that.
pub fn is_unchanged(file: &File, path: &Path, place: ChainPosition) -> bool {
    let origin = Origin { path, number: place.seq, start: place.start };
    let line = bytes_at(file, path, place.start, place.end - place.start).unwrap_or_default();
    line.strip_suffix(b"\n").is_some_and(|text| check(text, io::empty(), place.hash, origin).is_ok())
}

/// A whole line that is in memory.
pub fn line(line: &[u8], origin: Origin) -> Result<LogEntry> {
    let text = line.strip_suffix(b"\n").ok_or_else(|| origin.damaged(CUT_OFF))?;
    let SmallMembers(members) = serde_json::from_slice(text).map_err(|_| origin.damaged(NOT_JSON))?;
    LogEntry::read(&members, line.len() as u64, origin, |hash| check(text, io::empty(), hash, origin))
}

fn next(source: &mut BufReader<&File>, origin: Origin) -> Result<LogEntry> {
    let failed = || StoreError::io("read", origin.path);
    let mut start = Vec::new();
    source.take(HELD).read_until(b'\n', &mut start).map_err(failed())?;
    if start.ends_with(b"\n") || (start.len() as u64) < HELD {
        return line(&start, origin);
    }
    let rest = source.skip_until(b'\n').map_err(failed())? as u64;
    let text_after_start = |source: &mut BufReader<&File>| source.seek(SeekFrom::Start(origin.start + HELD));

    text_after_start(source).map_err(failed())?;
    let text = BufReader::new(start.chain(source.take(rest.saturating_sub(1))));
    let SmallMembers(members) = serde_json::from_reader(text).map_err(|_| origin.damaged(NOT_JSON))?;

    text_after_start(source).map_err(failed())?;
    let entry = LogEntry::read(&members, HELD + rest, origin, |hash| {
        check(&start, source.take(rest.saturating_sub(1)), hash, origin)
    })?;
    if ends_line(source) { Ok(entry) } else { Err(origin.damaged(CUT_OFF)) }
}

fn ends_line(source: &mut impl Read) -> bool {
    let mut byte = [0];
    source.read_exact(&mut byte).is_ok() && byte == *b"\n"
}

/// The entry's text is `start` and then `rest`.
fn check(start: &[u8], rest: impl Read, hash: Digest, origin: Origin) -> Result<()> {
    let (before, after) = around_hash(start, hash).ok_or_else(|| origin.damaged(WRONG_HASH))?;
    let found =
        Digest::of_reader(before.chain(after).chain(rest)).map_err(StoreError::io("read", origin.path))?;
    if found == hash { Ok(()) } else { Err(origin.damaged(WRONG_HASH)) }
}

struct SmallMembers(Map<String, Value>);

#[derive(Deserialize)]
struct Member(#[serde(deserialize_with = "strict::value")] Value);

impl<'de> Deserialize<'de> for SmallMembers {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> std::result::Result<Self, D::Error> {
        reader.deserialize_map(Self(Map::new()))
    }
}

impl<'de> Visitor<'de> for SmallMembers {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an entry")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut entry: M) -> std::result::Result<Self, M::Error> {
        while let Some(name) = entry.next_key::<String>()? {
            if Bulk::ALL.iter().any(|bulk| bulk.member() == name) {
                entry.next_value::<IgnoredAny>()?;
            } else {
                self.0.insert(name, entry.next_value::<Member>()?.0);
            }
        }
        Ok(self)
    }
}
