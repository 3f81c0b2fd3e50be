//! The store as of one entry of the log, read with no lock.
//!
//! So no reader waits for a writer, not even for one that is suspended. It works because the log only grows,
//! every other file is replaced whole, and each is written after the entry that it repeats. A file that is
//! ahead of the snapshot looks like damage, and [`Store::read`] then looks again.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;
use std::time::Duration;

use super::chain::{self, LOST_ENTRIES};
use super::entry::ChainPosition;
use super::error::Result;
use super::index::{Index, IndexedServer, LastDecision, State};
use super::torn::Ending;
use super::{Chain, LogEntry, Pin, ServerId, Store, StoreError, WholeEntry, disk, skim};
use crate::core::surface::Disabled;

pub const UNKNOWN_PIN: &str = "the log has no entry that approved this pin";
/// How often to look again at what seems damaged while the log keeps moving.
const LOOKS: usize = 20;

pub struct Snapshot<'s> {
    pub(super) store: &'s Store,
    log: Option<File>,
    pub(super) ending: Option<Ending>,
    pub(super) index: Index,
    /// The last entry that the saved index covers, if there is one.
    pub(super) saved: Option<ChainPosition>,
    /// Servers that were decided on after the index was saved. A writer that was killed then may have left
    /// their pin files behind the log.
    pub(super) unsettled: BTreeSet<ServerId>,
    /// Those whose pin files were found to be so.
    behind: RefCell<BTreeSet<ServerId>>,
}

impl Store {
    /// Does `work` on the store as it is. If the write lock is free it also finishes what others left undone.
    pub fn read<T>(&self, mut work: impl FnMut(&Snapshot) -> Result<T>) -> Result<T> {
        let mut found = None;
        self.look(&mut |now| work(now).map(|it| found = Some(it)))?;
        Ok(found.expect("a look that succeeds has done the work"))
    }

    /// Not generic, so that it is compiled once.
    fn look(&self, work: &mut dyn FnMut(&Snapshot) -> Result<()>) -> Result<()> {
        self.catch_up(Chain::Log);
        let mut looks_left = LOOKS;
        let behind = loop {
            let (stamp, met_a_writer) = (self.log_stamp(), Cell::new(false));
            let is_locked = || {
                met_a_writer.set(matches!(
                    self.take_lock_within(Chain::Log, Duration::ZERO),
                    Err(StoreError::Busy { .. })
                ));
                met_a_writer.get()
            };
            match Snapshot::take(self, is_locked).and_then(|now| work(&now).map(|()| now.behind.take())) {
                // Damage counts only if nobody has written meanwhile.
                Err(StoreError::Damaged(_))
                    if looks_left > 0 && (met_a_writer.get() || self.log_stamp() != stamp) =>
                {
                    looks_left -= 1;
                }
                behind => break behind?,
            }
        };
        for id in behind {
            let _ = self.lock_within(Duration::ZERO).and_then(|mut locked| locked.pin(&id));
        }
        Ok(())
    }
}

impl<'s> Snapshot<'s> {
    /// Reads the log from where the saved index ends. A last entry that changes trust is taken back if its pin
    /// file cannot be written, so it is left out while that file lags and `another_writes`.
    pub(super) fn take(store: &'s Store, another_writes: impl FnOnce() -> bool) -> Result<Self> {
        let (path, saved) = (store.log_path(), Index::load(&store.index_path())?);
        let (saved, mut index) = (saved.as_ref().map(|index| index.head), saved.unwrap_or_default());
        let (log, mut ending, mut unsettled) = (disk::open_to_read(&path)?, None, BTreeSet::new());
        if let Some(log) = &log {
            let end = ending.insert(Ending::of(Chain::Log, log, &path)?).readable;
            skim::require(log, &path, index.head)?;
            let (head, mut last) = (index.head, None);
            let mut apply = |entry: LogEntry| {
                unsettled.extend(entry.server_id().filter(|_| entry.changes_trust()).cloned());
                index.apply(&entry);
            };
            skim::follow(log, &path, head, end, |entry| {
                if let Some(earlier) = last.replace(entry) {
                    apply(earlier);
                }
            })?;
            let file_lags = |entry: &LogEntry| {
                let wanted = entry.event.trusted().map(|_| entry.place.link());
                entry.changes_trust() && entry.server_id().is_some_and(|id| store.pin_claim(id) != wanted)
            };
            if let Some(last) = last.filter(|last| !(file_lags(last) && another_writes())) {
                apply(last);
            }
        }
        let snapshot = Self { store, log, ending, index, saved, unsettled, behind: RefCell::default() };
        if saved.is_none() {
            snapshot.require_no_pin_beyond()?;
        } else if snapshot.log.is_none() {
            return Err(lost_entries(&path));
        }
        Ok(snapshot)
    }

    /// Where the index cannot, only the files that are left can show that the log was cut. New entries would bury that.
    pub(super) fn require_no_pin_beyond(&self) -> Result<()> {
        let (store, head) = (self.store, self.index.head.seq);
        let is_beyond =
            |id: &ServerId| head == 0 || store.pin_claim(id).is_some_and(|claim| claim.seq > head);
        if (head == 0 && store.index_path().exists()) || store.pin_ids()?.iter().any(is_beyond) {
            return Err(lost_entries(&store.log_path()));
        }
        Ok(())
    }

    /// Whether the pin file names the log's last decision on its server.
    pub(super) fn is_settled(&self, id: &ServerId) -> bool {
        let standing = self.index.standing(id);
        self.store.pin_claim(id)
            == standing.filter(|it| matches!(it.state, State::Pinned(_))).map(|it| it.at.link())
    }

    pub(super) fn known(&self, id: &ServerId) -> Option<&IndexedServer> {
        self.index.servers.get(id)
    }

    pub fn disabled(&self, id: &ServerId) -> Disabled {
        self.known(id).map(|known| known.disabled.clone()).unwrap_or_default()
    }

    /// Whether the log says that a sandboxed server has been let through to this host.
    pub fn has_reached(&self, id: &ServerId, host: &str) -> bool {
        self.known(id).is_some_and(|known| known.hosts.iter().any(|known| known == host))
    }

    /// The server's pin. Where the file is behind the log, the log decides.
    pub fn pin(&self, id: &ServerId) -> Result<Option<Pin>> {
        let (pin, is_behind) = self.pin_and_lag(id)?;
        if is_behind {
            self.behind.borrow_mut().insert(id.clone());
        }
        Ok(pin)
    }

    /// The same, without reading the pin again if `known` still stands.
    pub fn pin_unless(&self, id: &ServerId, known: Option<&Pin>) -> Result<Option<Pin>> {
        match known.filter(|known| self.index.trust(id) == Some(known.digest())) {
            Some(known) => Ok(Some(known.clone())),
            None => self.pin(id),
        }
    }

    /// Also says whether the file is behind.
    pub(super) fn pin_and_lag(&self, id: &ServerId) -> Result<(Option<Pin>, bool)> {
        let (pin, standing) = (self.store.read_pin(id)?, self.index.standing(id));
        match (agreement(pin.as_ref(), standing), standing) {
            (Agreement::Agrees, _) => Ok((pin, false)),
            (Agreement::Behind, Some(LastDecision { state: State::Pinned(_), at })) => {
                Ok((Some(self.in_log(|log, path| read_approval(log, path, at))?), true))
            }
            (Agreement::Behind, _) => Ok((None, true)),
            (Agreement::Unknown, _) => Err(StoreError::damaged(&self.store.pin_path(id), None, UNKNOWN_PIN)),
        }
    }

    pub(super) fn whole_entry_at(&self, place: ChainPosition) -> Result<WholeEntry> {
        self.in_log(|log, path| chain::entry_at(log, path, place))
    }

    pub(super) fn entry_at(&self, place: ChainPosition) -> Result<LogEntry> {
        self.in_log(|log, path| skim::entry_at(log, path, place))
    }

    /// Whether the log goes on from an entry that was its last at some time.
    pub(super) fn continues(&self, earlier_head: ChainPosition) -> bool {
        self.in_log(|log, path| skim::require(log, path, earlier_head)).is_ok()
    }

    fn in_log<T>(&self, read: impl FnOnce(&File, &Path) -> Result<T>) -> Result<T> {
        let path = self.store.log_path();
        read(self.log.as_ref().ok_or_else(|| lost_entries(&path))?, &path)
    }
}

fn lost_entries(log: &Path) -> StoreError {
    StoreError::damaged(log, None, LOST_ENTRIES)
}

pub fn read_approval(log: &File, path: &Path, place: ChainPosition) -> Result<Pin> {
    Pin::from_entry(&chain::entry_at(log, path, place)?)
        .ok_or_else(|| StoreError::damaged(path, Some(place.seq), "the approval does not match its digests"))
}

/// How a pin file stands to the log's last decision on its server.
#[derive(PartialEq, Eq)]
pub enum Agreement {
    Agrees,
    /// The file is missing or older, as after a crash between the entry and the file.
    Behind,
    Unknown,
}

pub fn agreement(pin: Option<&Pin>, standing: Option<LastDecision>) -> Agreement {
    match (pin, standing) {
        (Some(pin), Some(LastDecision { state, at })) => {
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
        (None, Some(LastDecision { state: State::Pinned(_), .. })) => Agreement::Behind,
        (None, _) => Agreement::Agrees,
    }
}
