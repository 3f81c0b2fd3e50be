//! Where each server stands, according to the log.
//!
//! `index.json` saves this as of one entry, so that a start reads only the log's tail. It can always be
//! rebuilt, and it also shows when the log has lost entries that it once had.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::disk::{self, Keep};
use super::entry::ChainPosition;
use super::error::Result;
use super::{Drift, LogEntry, LogEvent, Repair, Server, ServerId, require_known_version};
use crate::core::surface::{Client, Digest, Disabled};

/// `verify` compares a saved index with the log, so any change to what is summed up needs a new version. One of
/// version 1 is read as it is, since its log has nothing for the members that it lacks.
const VERSION: u64 = 2;
/// How many changes, approved surfaces and hosts are remembered for each server.
const MEMORY: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    pub head: ChainPosition,
    pub servers: BTreeMap<ServerId, IndexedServer>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IndexedServer {
    pub name: Option<String>,
    pub standing: Option<LastDecision>,
    pub waiting: Option<Waiting>,
    pub last_seen: Option<Timestamp>,
    /// Changes that the log holds in full.
    pub changes: Vec<(Digest, ChainPosition)>,
    pub approved_before: Vec<Digest>,
    pub disabled: Disabled,
    /// Whether a session has run under a team's lock.
    pub under_lock: bool,
    /// Hosts that it has reached from the sandbox.
    pub hosts: Vec<String>,
    pub trouble: Option<LastFailure>,
    /// The pins that the waiting change may have been compared with, before something was added with no review.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_pins: Vec<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Digest>,
}

/// What went wrong since a server last matched, if that left nothing waiting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastFailure {
    pub time: Timestamp,
    pub cause: FailureCause,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailureCause {
    /// Its definitions were not those of the lock's entry with this hash.
    Drift(Digest),
    /// With the refusal's reason.
    Refused(String),
}

/// The last decision on a server's trust.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastDecision {
    pub state: State,
    pub at: ChainPosition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Pinned(Digest),
    Forgotten,
    /// It may have had a pin that damage took, so its next start is no first use.
    Lost,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub change: Digest,
    pub client: Option<Client>,
    pub time: Timestamp,
    /// The entry that holds the change in full.
    pub at: ChainPosition,
}

impl LastFailure {
    pub fn is_an_exit(&self) -> bool {
        self.cause == FailureCause::Refused("server-exited".into())
    }

    /// A copy whose plugin is off is refused because the person wanted that.
    pub fn is_news(&self) -> bool {
        is_recent(self.time) && self.cause != FailureCause::Refused("plugin-off".into())
    }

    pub fn is_with_lock(&self) -> bool {
        matches!(&self.cause, FailureCause::Drift(_)) || self.cause == FailureCause::Refused("lock".into())
    }
}

impl State {
    /// What an entry makes of its server's trust, if it touches that.
    pub fn after(entry: &LogEntry) -> Option<Self> {
        match &entry.event {
            LogEvent::Forget | LogEvent::Repair(Repair::KeepForgotten) => Some(Self::Forgotten),
            LogEvent::Repair(Repair::RequireReview) => Some(Self::Lost),
            event => event.trusted().map(|trusted| Self::Pinned(trusted.trust)),
        }
    }
}

impl LogEntry {
    pub fn changes_trust(&self) -> bool {
        State::after(self).is_some()
    }
}

impl IndexedServer {
    pub fn state(&self) -> Option<State> {
        self.standing.map(|standing| standing.state)
    }

    fn holds_in_full(&self, change: Digest) -> Option<ChainPosition> {
        self.changes.iter().find(|(known, _)| *known == change).map(|(_, place)| *place)
    }
}

#[derive(Serialize, Deserialize)]
struct IndexFile<'a> {
    version: u64,
    sum: Option<Digest>,
    #[serde(borrow)]
    index: Option<&'a RawValue>,
}

impl Index {
    pub fn apply(&mut self, entry: &LogEntry) {
        self.head = entry.place;
        let Some(Server { id, name }) = &entry.server else { return };
        let (event, state) = (&entry.event, State::after(entry));
        let under_lock =
            matches!(event, LogEvent::Match { lock: Some(_), .. } | LogEvent::Drift(Drift::UnderLock { .. }));
        let cause = match event {
            LogEvent::Drift(Drift::UnderLock { lock, .. }) => Some(FailureCause::Drift(*lock)),
            LogEvent::Refuse { reason, tool: None, .. } => Some(FailureCause::Refused(reason.clone())),
            _ => None,
        };
        let introduces = state.is_some()
            || under_lock
            || cause.is_some()
            || matches!(event, LogEvent::Drift(_) | LogEvent::Disable { .. } | LogEvent::Egress { .. });
        if !introduces && !self.servers.contains_key(id) {
            return;
        }
        let known = self.servers.entry(id.clone()).or_default();
        if known.name.is_none() {
            known.name = name.clone();
        }
        let was_listed = matches!(event, LogEvent::Match { .. } | LogEvent::Drift(_));
        if was_listed || matches!(event, LogEvent::Pin(_)) {
            known.last_seen = Some(entry.time);
        }
        if cause.is_some() || state.is_some() || was_listed {
            known.trouble = cause.map(|cause| LastFailure { time: entry.time, cause });
        }
        known.under_lock = under_lock || (known.under_lock && state != Some(State::Forgotten));
        if let Some(state) = state {
            match known.state() {
                Some(State::Pinned(earlier)) if event.trusted().is_some_and(|it| it.keeps_change) => {
                    known.earlier_pins.push(earlier);
                }
                _ => (known.waiting, known.changes, known.earlier_pins) = Default::default(),
            }
            known.standing = Some(LastDecision { state, at: entry.place });
            known.identity = event.trusted().and_then(|it| it.about.identity.or(known.identity));
            match event.trusted().and_then(|trusted| trusted.surface) {
                Some(surface) => remember(&mut known.approved_before, surface),
                None if state == State::Forgotten => known.approved_before.clear(),
                None => {}
            }
        }
        match event {
            LogEvent::Disable { tool } => known.disabled.add(tool.clone()),
            LogEvent::Enable { tool } => known.disabled.remove(tool),
            LogEvent::Egress { host, allowed: true } => remember(&mut known.hosts, host.clone()),
            LogEvent::Match { identity: identity @ Some(_), .. } => known.identity = *identity,
            LogEvent::Reject { .. } => known.waiting = None,
            &LogEvent::Drift(Drift::Held { change, ref client, ref in_full, .. }) => {
                if in_full.is_some() {
                    remember(&mut known.changes, (change, entry.place));
                }
                let waiting = |at| Waiting { change, client: client.clone(), time: entry.time, at };
                known.waiting = known.holds_in_full(change).map(waiting);
            }
            _ => {}
        }
    }

    pub fn server(&self, id: &ServerId) -> Server {
        Server { id: id.clone(), name: self.servers.get(id).and_then(|known| known.name.clone()) }
    }

    /// The digest of the pin that stands.
    pub fn trust(&self, id: &ServerId) -> Option<Digest> {
        if let State::Pinned(trust) = self.standing(id)?.state { Some(trust) } else { None }
    }

    pub fn standing(&self, id: &ServerId) -> Option<LastDecision> {
        self.servers.get(id)?.standing
    }

    /// `None` if it is missing or damaged.
    pub fn load(path: &Path) -> Result<Option<Self>> {
        let bytes = disk::read(path)?.unwrap_or_default();
        let file = serde_json::from_slice::<IndexFile>(&bytes)
            .ok()
            .filter(|file| (1..=VERSION).contains(&file.version));
        let Some(file) = file else { return require_known_version(&bytes, VERSION, path).map(|()| None) };
        let intact = file.index.filter(|index| file.sum == Some(Digest::of(index.get())));
        Ok(intact.and_then(|index| serde_json::from_str(index.get()).ok()))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let index = serde_json::value::to_raw_value(self).expect("keys are strings");
        let file = IndexFile { version: VERSION, sum: Some(Digest::of(index.get())), index: Some(&index) };
        disk::replace(path, &serde_json::to_vec(&file).expect("keys are strings"), Keep::AsCache)
    }
}

/// Whether trouble at this time is still brought up unasked.
pub fn is_recent(time: Timestamp) -> bool {
    Timestamp::now().duration_since(time).as_hours() < 24
}

fn remember<T: PartialEq>(recent: &mut Vec<T>, item: T) {
    recent.retain(|known| *known != item);
    recent.push(item);
    if recent.len() > MEMORY {
        recent.remove(0);
    }
}
