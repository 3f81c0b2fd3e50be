//! Works out, from whatever survives, the last decision on each server. Changes nothing.
//!
//! There are three witnesses: the log's readable entries, the saved index and the pin files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

use super::chain::ChainReader;
use super::entry::ChainPosition;
use super::error::{Result, split_damage};
use super::index::{Index, LastDecision, State};
use super::snapshot::{Agreement, agreement, read_approval};
use super::{LogEntry, LogEvent, Pin, Server, ServerId, Store, disk};
use crate::core::surface::{Digest, Disabled};

pub enum FoundPin {
    Missing,
    Damaged,
    Intact(Box<Pin>),
}

impl FoundPin {
    pub fn pin(&self) -> Option<&Pin> {
        match self {
            Self::Intact(pin) => Some(pin),
            _ => None,
        }
    }
}

pub enum PinOutcome {
    /// Its last decision is in the part of the log that stays.
    Stands(Option<Pin>),
    Restore(Pin),
    KeepForgotten,
    /// What was last approved cannot be told.
    RequireReview,
}

pub struct Salvage {
    log: Option<File>,
    /// The log up to its first damage.
    pub intact: Index,
    /// Whether anything follows that.
    pub log_damaged: bool,
    /// Whether the saved index is of a longer or another log.
    pub saved_disagrees: bool,
    saved: Option<Index>,
    /// What the entries after the first damage say, each checked by itself.
    later: Index,
    /// The entry before the last gap. A decision up to here may have been overturned in the gap.
    doubtful_up_to: Option<u64>,
    /// Servers that entries after the damage speak of, which therefore were in use.
    mentioned: BTreeSet<ServerId>,
    pins: BTreeMap<ServerId, FoundPin>,
    /// Pins that name an entry which the log shows to be another.
    contradicted: BTreeSet<ServerId>,
}

impl Store {
    /// The caller holds the write lock.
    pub(super) fn salvage(&self) -> Result<Salvage> {
        let mut pins = BTreeMap::new();
        for id in self.pin_ids()? {
            let pin = split_damage(self.read_pin(&id))?.ok().flatten();
            pins.insert(id, pin.map_or(FoundPin::Damaged, |pin| FoundPin::Intact(Box::new(pin))));
        }
        let saved = Index::load(&self.index_path())?;
        let mut salvage = Salvage {
            log: None,
            intact: Index::default(),
            log_damaged: false,
            saved_disagrees: saved.is_some(),
            saved,
            later: Index::default(),
            doubtful_up_to: None,
            mentioned: BTreeSet::new(),
            pins,
            contradicted: BTreeSet::new(),
        };
        if let Some(log) = disk::open_to_read(&self.log_path())? {
            salvage.read_log(ChainReader::new(&log, &self.log_path(), ChainPosition::default()))?;
            salvage.log = Some(log);
        }
        salvage.saved_disagrees |= salvage.intact.head.seq == 0 && self.index_path().exists();
        Ok(salvage)
    }
}

impl Salvage {
    fn read_log(&mut self, mut reader: ChainReader<impl std::io::Read>) -> Result<()> {
        let claim = |(id, file): (&ServerId, &FoundPin)| file.pin().map(|pin| (id.clone(), pin.approval()));
        let claims: Vec<_> = self.pins.iter().filter_map(claim).collect();
        let mut last = ChainPosition::default();
        while let Some(line) = split_damage(reader.next_unlinked())?.transpose() {
            let entry = line.ok();
            if !entry.as_ref().is_some_and(|entry| entry.follows(last)) {
                self.log_damaged = true;
                self.doubtful_up_to = self.doubtful_up_to.max(Some(last.seq));
            }
            let Some(entry) = entry else {
                // A line with no end was cut off as it was written, and never reported.
                self.mentioned.extend(reader.last_line().strip_suffix(b"\n").and_then(server_in));
                continue;
            };
            last = entry.place;
            let denies = |claimed: u64, hash: Digest| claimed == last.seq && hash != last.hash;
            let denied = claims.iter().filter(|(_, claim)| denies(claim.seq, claim.hash));
            self.contradicted.extend(denied.map(|(id, _)| id.clone()));
            self.take(&entry);
        }
        if claims.iter().any(|(_, claim)| claim.seq > last.seq) {
            self.doubtful_up_to = Some(last.seq);
        }
        Ok(())
    }

    fn take(&mut self, entry: &LogEntry) {
        if !self.log_damaged {
            self.intact.apply(entry);
            self.saved_disagrees &=
                !self.saved.as_ref().is_some_and(|saved| saved.head == entry.place && *saved == self.intact);
            return;
        }
        let Some(id) = entry.server_id().cloned() else { return };
        if self.later.standing(&id).is_none_or(|standing| standing.at.seq < entry.place.seq) {
            self.later.apply(entry);
        }
        if matches!(entry.event, LogEvent::Match { lock: None, .. }) {
            self.mentioned.insert(id);
        }
    }

    /// Switches that only the lost part of the log turned off. In doubt they stay off.
    pub fn lost_switches(&self, id: &ServerId) -> Disabled {
        let of =
            |index: &Index| index.servers.get(id).map(|known| known.disabled.clone()).unwrap_or_default();
        let (kept, lost) =
            (of(&self.intact), [Some(&self.later), self.saved.as_ref().filter(|_| self.saved_disagrees)]);
        lost.into_iter()
            .flatten()
            .flat_map(|index| of(index).iter().cloned().collect::<Vec<_>>())
            .filter(|it| !kept.has(it))
            .collect()
    }

    /// Whether a server may have left no trace at all.
    pub fn may_be_incomplete(&self) -> bool {
        self.saved.is_none() && (self.log_damaged || self.saved_disagrees)
    }

    fn witnesses(&self) -> impl Iterator<Item = &Index> {
        [&self.later, &self.intact].into_iter().chain(&self.saved)
    }

    pub fn servers(&self) -> Vec<Server> {
        let indexed = self.witnesses().flat_map(|index| index.servers.keys());
        let ids: BTreeSet<_> = indexed.chain(self.pins.keys()).chain(&self.mentioned).collect();
        let name = |id| {
            let pinned_as = self.pin_file(id).pin().and_then(|pin| pin.server().name.clone());
            self.witnesses().find_map(|index| index.server(id).name).or(pinned_as)
        };
        ids.into_iter().map(|id| Server { id: id.clone(), name: name(id) }).collect()
    }

    pub fn pin_file(&self, id: &ServerId) -> &FoundPin {
        self.pins.get(id).unwrap_or(&FoundPin::Missing)
    }

    /// `None` for a server that nothing was ever decided about.
    pub fn fate(&self, store: &Store, id: &ServerId) -> Result<Option<PinOutcome>> {
        let file = self.pin_file(id);
        let last =
            self.witnesses().filter_map(|index| index.standing(id)).max_by_key(|standing| standing.at.seq);
        let kept = self.intact.standing(id).filter(|kept| last.is_some_and(|last| last.state == kept.state));
        let fate =
            |pin: Pin| if kept.is_some() { PinOutcome::Stands(Some(pin)) } else { PinOutcome::Restore(pin) };
        match (file.pin(), agreement(file.pin(), last)) {
            (Some(pin), Agreement::Agrees) if kept.is_none_or(|kept| Some(kept) == last) => {
                return Ok(Some(fate(pin.clone())));
            }
            // The pin is the only trace of an entry that the log has lost.
            (Some(pin), Agreement::Unknown) if self.may_have_lost(id, pin) => {
                return Ok(Some(PinOutcome::Restore(pin.clone())));
            }
            _ => {}
        }
        let Some(LastDecision { state, at }) = last else {
            let was_in_use = self.mentioned.contains(id) || !matches!(file, FoundPin::Missing);
            return Ok(was_in_use.then_some(PinOutcome::RequireReview));
        };
        let vouched_by_pin = file.pin().is_some_and(|pin| state == State::Pinned(pin.digest()));
        let certain =
            vouched_by_pin || self.saved.is_some() || self.doubtful_up_to.is_none_or(|gap| gap < at.seq);
        Ok(Some(match state {
            State::Forgotten if certain && kept.is_some() => PinOutcome::Stands(None),
            State::Forgotten if certain => PinOutcome::KeepForgotten,
            State::Lost if kept.is_some() => PinOutcome::Stands(None),
            State::Pinned(_) if certain => {
                match self.logged_approval(store, kept.map_or(at, |kept| kept.at))? {
                    Some(pin) => fate(pin),
                    None => file
                        .pin()
                        .filter(|_| vouched_by_pin)
                        .cloned()
                        .map_or(PinOutcome::RequireReview, PinOutcome::Restore),
                }
            }
            _ => PinOutcome::RequireReview,
        }))
    }

    fn may_have_lost(&self, id: &ServerId, pin: &Pin) -> bool {
        let covered = self.saved.as_ref().is_some_and(|saved| saved.head.seq >= pin.approval().seq);
        !covered && !self.contradicted.contains(id)
    }

    /// The approval with this entry's hash, wherever damage has moved it to.
    fn logged_approval(&self, store: &Store, at: ChainPosition) -> Result<Option<Pin>> {
        let moved =
            self.later.servers.values().filter_map(|known| known.standing).find(|it| it.at.hash == at.hash);
        let Some(log) = &self.log else { return Ok(None) };
        Ok(split_damage(read_approval(log, &store.log_path(), moved.map_or(at, |moved| moved.at)))?.ok())
    }
}

fn server_in(damaged_line: &[u8]) -> Option<ServerId> {
    let member = b"\"server\":\"";
    let start = memchr::memmem::rfind(damaged_line, member)? + member.len();
    String::from_utf8(damaged_line.get(start..start + 16)?.to_vec()).ok()?.try_into().ok()
}
