//! The store under its lock: the log's end, and pins that agree with the log.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::chain::{Entry, Place, Reader};
use super::disk::{self, Keep};
use super::error::{Result, StoreError};
use super::index::{Index, Standing, State};
use super::{Pin, Server, ServerId, Store};

/// The index is saved before the tail that every start must read grows past this.
const MAX_TAIL_BYTES: u64 = 4 << 10;

pub const LOST_ENTRIES: &str = "the log is missing entries that it once had";
pub const UNKNOWN_PIN: &str = "the log has no entry that approved this pin";

pub struct Ledger<'s> {
    store: &'s Store,
    log: File,
    pub(super) index: Index,
    /// How much of the log the saved index covers.
    saved: u64,
    recorded: Vec<Entry>,
    _lock: File,
}

impl Store {
    /// Waits for the lock, and reads the log from where the saved index ends.
    pub fn lock(&self) -> Result<Ledger<'_>> {
        let lock = self.take_lock()?;
        let path = self.log_path();
        let saved = Index::load(&self.index_path())?;
        let log = disk::open(&path)?;
        let rebuilding = saved.is_none();
        let mut index = saved.unwrap_or_default();
        let saved = index.head.end;
        if index.head.seq > 0 {
            read_entry(&log, &path, index.head)?;
        }
        (&log).seek(SeekFrom::Start(saved)).map_err(StoreError::io("read", &path))?;
        let mut reader = Reader::new(&log, &path, index.head);
        while let Some(entry) = reader.next_entry()? {
            index.apply(&entry);
        }
        if rebuilding {
            self.require_no_pin_beyond(index.head)?;
        }
        let mut ledger = Ledger { store: self, log, index, saved, recorded: Vec::new(), _lock: lock };
        ledger.save_index_if_due();
        Ok(ledger)
    }

    /// With no readable index, only the files that are left can show that the log was cut. New entries would bury that.
    fn require_no_pin_beyond(&self, head: Place) -> Result<()> {
        if head.seq == 0 && self.index_path().exists() {
            return Err(StoreError::damaged(&self.log_path(), None, LOST_ENTRIES));
        }
        for id in self.pin_ids()? {
            if head.seq == 0
                || self.read_pin(&id).ok().flatten().is_some_and(|pin| pin.approval().seq > head.seq)
            {
                return Err(StoreError::damaged(&self.log_path(), None, LOST_ENTRIES));
            }
        }
        Ok(())
    }
}

/// The entry that is known to be at `place`.
pub fn read_entry(log: &File, path: &Path, place: Place) -> Result<Entry> {
    check_entry(&read_line(log, path, place)?, path, place)
}

fn read_line(mut log: &File, path: &Path, place: Place) -> Result<Vec<u8>> {
    let mut line = Vec::new();
    let length = place.end.saturating_sub(place.start);
    let read = log.seek(SeekFrom::Start(place.start)).and_then(|_| log.take(length).read_to_end(&mut line));
    if read.map_err(StoreError::io("read", path))? == 0 {
        return Err(StoreError::damaged(path, None, LOST_ENTRIES));
    }
    Ok(line)
}

fn check_entry(line: &[u8], path: &Path, place: Place) -> Result<Entry> {
    let entry = Entry::unseal(line, place.start, path, place.seq)?;
    if entry.place == place {
        Ok(entry)
    } else {
        Err(StoreError::damaged(path, Some(place.seq), LOST_ENTRIES))
    }
}

pub fn read_approval(log: &File, path: &Path, place: Place) -> Result<Pin> {
    Pin::from_entry(&read_entry(log, path, place)?)
        .ok_or_else(|| StoreError::damaged(path, Some(place.seq), "the approval does not match its digests"))
}

/// An entry about one server.
pub fn event(name: &str, server: &Server, mut details: Value) -> Value {
    details["event"] = name.into();
    details["server"] = server.id.as_str().into();
    details["name"] = server.name.clone().into();
    details
}

/// How a pin file stands to the log's last decision on its server.
#[derive(PartialEq, Eq)]
pub enum Agreement {
    Agrees,
    /// The file is missing or older, as after a crash between the entry and the file.
    Behind,
    Unknown,
}

pub fn agreement(pin: Option<&Pin>, standing: Option<Standing>) -> Agreement {
    match (pin, standing) {
        (Some(pin), Some(Standing { state, at })) => {
            let same_trust = state == State::Pinned(pin.digest());
            let approval = pin.approval();
            if same_trust && (approval.seq, approval.hash) == (at.seq, at.hash) {
                Agreement::Agrees
            } else if same_trust || approval.seq < at.seq {
                Agreement::Behind
            } else {
                Agreement::Unknown
            }
        }
        (Some(_), None) => Agreement::Unknown,
        (None, Some(Standing { state: State::Pinned(_), .. })) => Agreement::Behind,
        (None, _) => Agreement::Agrees,
    }
}

impl Ledger<'_> {
    pub(super) fn store(&self) -> &Store {
        self.store
    }

    /// The server's pin. A file that is behind the log is brought up to date first.
    pub fn pin(&mut self, id: &ServerId) -> Result<Option<Pin>> {
        let (pin, standing) = (self.store.read_pin(id)?, self.index.standing(id));
        match (agreement(pin.as_ref(), standing), standing) {
            (Agreement::Agrees, _) => Ok(pin),
            (Agreement::Behind, Some(Standing { state, at })) => {
                let pinned = matches!(state, State::Pinned(_));
                let pin = pinned.then(|| read_approval(&self.log, &self.store.log_path(), at)).transpose()?;
                let action = if pinned { "rewrite-pin" } else { "remove-pin" };
                let entry =
                    self.append(event("repair", &self.index.server(id), json!({ "action": action })))?;
                self.settle(&entry, id, pin.as_ref())?;
                Ok(pin)
            }
            _ => Err(StoreError::damaged(&self.store.pin_path(id), None, UNKNOWN_PIN)),
        }
    }

    pub(super) fn entry_at(&self, place: Place) -> Result<Entry> {
        read_entry(&self.log, &self.store.log_path(), place)
    }

    /// The entry at `place`, if its line has these bytes in it.
    pub(super) fn entry_holding(&self, place: Place, bytes: &[u8]) -> Result<Option<Entry>> {
        let path = self.store.log_path();
        let line = read_line(&self.log, &path, place)?;
        memchr::memmem::find(&line, bytes).map(|_| check_entry(&line, &path, place)).transpose()
    }

    /// Logs something that changes no trust.
    pub(super) fn record(&mut self, body: Value) -> Result<()> {
        let entry = self.append(body)?;
        self.index.apply(&entry);
        self.save_index_if_due();
        self.recorded.push(entry);
        Ok(())
    }

    /// Releases the lock, and gives the entries that were logged with no change of trust.
    pub fn into_recorded(self) -> Vec<Entry> {
        self.recorded
    }

    /// Logs a change of trust and then makes the pin file say the same.
    pub(super) fn commit(&mut self, id: &ServerId, body: Value) -> Result<Option<Pin>> {
        let entry = self.append(body)?;
        let pin = Pin::from_entry(&entry);
        self.settle(&entry, id, pin.as_ref())?;
        Ok(pin)
    }

    fn append(&mut self, body: Value) -> Result<Entry> {
        let (path, head) = (self.store.log_path(), self.index.head);
        if head.seq == 0 {
            disk::sync_folder_of(&path)?;
        }
        let (entry, line) = Entry::seal(body, head, Timestamp::now());
        disk::append(&self.log, &path, head.end, line.as_bytes())?;
        Ok(entry)
    }

    /// Writes or removes the pin file for an entry that was just appended, or takes the entry back.
    fn settle(&mut self, entry: &Entry, id: &ServerId, pin: Option<&Pin>) -> Result<()> {
        let path = self.store.pin_path(id);
        write_pin(&path, pin).inspect_err(|_| disk::roll_back(&self.log, entry.place.start))?;
        self.index.apply(entry);
        disk::sync_folder_of(&path)?;
        self.save_index();
        Ok(())
    }

    fn save_index_if_due(&mut self) {
        if self.index.head.end - self.saved > MAX_TAIL_BYTES {
            self.save_index();
        }
    }

    /// A failure costs only time, since the log has everything. The index must never be ahead of the disk.
    pub(super) fn save_index(&mut self) {
        if disk::sync(&self.log).is_ok() && self.index.save(&self.store.index_path()).is_ok() {
            self.saved = self.index.head.end;
        }
    }
}

pub fn write_pin(path: &Path, pin: Option<&Pin>) -> Result<()> {
    disk::create_folder(disk::folder_of(path))?;
    match pin {
        Some(pin) => disk::replace(path, pin.to_file().as_bytes(), Keep::Durably),
        None => disk::remove(path),
    }
}
