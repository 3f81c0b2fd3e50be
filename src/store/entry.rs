//! One line of a chain: drafted, sealed, and read back.

use std::fmt::Write;
use std::ops::Deref;
use std::path::Path;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::error::Result;
use super::event::{Bulk, Link};
use super::pin::{self, Trust};
use super::{Call, LogEvent, Server, ServerId, StoreError, call_text};
use crate::base::audience::Audience;
use crate::base::text::{is_among, rfc3339};
use crate::core::surface::{Digest, Surface};
use crate::core::wire::{members, strict};

/// That of every entry without [`Bulk`]. The others have a pin's.
pub const VERSION: u64 = 1;

/// The members that come from mcp-pin, a config or a client.
const OUR_OWN_WORDS: &str = "access action allowed cause change client copy count definitions event file files hash identity \
    kind labels latest launch lock midSession name next prev reason seq server start stateless through time tool tree version wentOn what";

/// Room for `hash`, `prev`, `seq` and the line end.
const CHAIN_MEMBERS: usize = 180;

pub const CUT_OFF: &str = "the last entry is cut off";
pub const NOT_JSON: &str = "the entry is not JSON";
pub const WRONG_HASH: &str = "the entry does not match its hash";

/// Where an entry is and what it hashes to. The default stands before the first entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChainPosition {
    pub seq: u64,
    pub hash: Digest,
    pub start: u64,
    pub end: u64,
}

impl ChainPosition {
    pub fn link(self) -> Link {
        Link { seq: self.seq, hash: self.hash }
    }
}

/// An entry that has no place in a chain yet, as RFC 8785 text. Making one needs no lock.
#[derive(Clone, Debug)]
pub struct UnchainedEntry {
    text: String,
    /// Where `hash`, `prev` and `seq` go.
    places: [usize; 3],
}

impl UnchainedEntry {
    pub fn new(server: Option<&Server>, event: &LogEvent) -> Self {
        Self::at(Timestamp::now(), server, event)
    }

    pub fn with_pin(server: &Server, event: &LogEvent, trust: &Trust) -> Self {
        let members = [(Bulk::Pin.member(), json!(trust)), ("version", pin::VERSION.into())];
        Self::with(Timestamp::now(), Some(server), event, members)
    }

    pub fn with_seen(server: &Server, event: &LogEvent, seen: Option<&Surface>) -> Self {
        let members = [(Bulk::Seen.member(), json!(seen)), ("version", pin::VERSION.into())];
        Self::with(Timestamp::now(), Some(server), event, members)
    }

    pub fn at(time: Timestamp, server: Option<&Server>, event: &LogEvent) -> Self {
        Self::with(time, server, event, [])
    }

    pub(super) fn with(
        time: Timestamp,
        server: Option<&Server>,
        event: &LogEvent,
        members: impl IntoIterator<Item = (&'static str, Value)>,
    ) -> Self {
        let mut body = json!(event);
        (body["version"], body["time"]) = (VERSION.into(), rfc3339(time).into());
        if let Some(server) = server {
            (body["server"], body["name"]) = (json!(server.id), json!(server.name));
        } else if matches!(event, LogEvent::Repair(_)) {
            body["server"] = Value::Null;
        }
        members.into_iter().for_each(|(name, value)| body[name] = value);
        Self::of(&body)
    }

    /// The same as [`Self::at`] gives.
    pub fn of_call(time: Timestamp, server: &Server, call: &Call) -> Self {
        let (text, places) = call_text::of(time, server, call);
        Self { text, places }
    }

    fn of(body: &Value) -> Self {
        let text = strict::canonical(body);
        // `event` sorts before these three and `version` after them, so each goes between two members.
        Self { places: members::places_for(&text, ["hash", "prev", "seq"]), text }
    }

    /// Takes back the [`Self::text`] of an event that [can wait](LogEvent::can_wait).
    pub fn from_text(text: &[u8]) -> Option<Self> {
        let body = strict::parse(text, strict::DOCUMENT_DEPTH).ok()?;
        let can_wait = LogEvent::deserialize(&body).is_ok_and(|event| event.can_wait());
        let is_unsealed = ["seq", "prev", "hash"].iter().all(|member| body.get(member).is_none());
        (can_wait && is_unsealed && body["version"] == VERSION).then(|| Self::of(&body))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its line, and its place as the entry that follows `head`.
    pub fn seal(&self, head: ChainPosition) -> (String, ChainPosition) {
        let (text, [at_hash, at_prev, at_seq]) = (&self.text, self.places);
        let mut line = String::with_capacity(text.len() + CHAIN_MEMBERS);
        let (before, between, after) = (&text[..at_prev], &text[at_prev..at_seq], &text[at_seq..]);
        let _ = write!(line, r#"{before}"prev":"{}",{between}"seq":{},{after}"#, head.hash, head.seq + 1);
        let hash = Digest::of(&line);
        line.insert_str(at_hash, &hash_member(hash));
        line.push('\n');
        let place =
            ChainPosition { seq: head.seq + 1, hash, start: head.end, end: head.end + line.len() as u64 };
        (line, place)
    }

    /// Whether `entry` was sealed from this draft.
    pub fn became(&self, entry: &LogEntry) -> bool {
        let before = ChainPosition {
            seq: entry.place.seq.saturating_sub(1),
            hash: entry.prev,
            ..ChainPosition::default()
        };
        self.seal(before).1.hash == entry.place.hash
    }
}

fn hash_member(hash: Digest) -> String {
    format!("\"hash\":\"{hash}\",")
}

/// An entry whose hash is right, without its [`Bulk`].
#[derive(Clone, Debug)]
pub struct LogEntry {
    pub place: ChainPosition,
    pub prev: Digest,
    pub time: Timestamp,
    pub server: Option<Server>,
    /// The event's name, which an unknown one has too.
    pub name: String,
    pub event: LogEvent,
}

/// Where a line is, for its errors.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub path: &'a Path,
    pub number: u64,
    pub start: u64,
}

impl Origin<'_> {
    pub fn damaged(self, cause: &str) -> StoreError {
        StoreError::damaged(self.path, Some(self.number), cause)
    }
}

impl LogEntry {
    /// `members` are those of a line of this length, less the bulk. `check` holds the line to its stated hash.
    pub(super) fn read(
        members: &Map<String, Value>,
        length: u64,
        origin: Origin,
        check: impl FnOnce(Digest) -> Result<()>,
    ) -> Result<Self> {
        fn member<T: DeserializeOwned>(members: &Map<String, Value>, name: &str) -> Option<T> {
            T::deserialize(members.get(name)?).ok()
        }
        let (Some(seq), Some(prev), Some(hash)) =
            (member(members, "seq"), member(members, "prev"), member(members, "hash"))
        else {
            return Err(origin.damaged("the entry lacks `seq`, `prev` or `hash`"));
        };
        check(hash)?;
        if let Some(version) = member(members, "version").filter(|&version| version > pin::VERSION) {
            return Err(StoreError::Newer { path: origin.path.into(), version });
        }
        Ok(Self {
            place: ChainPosition { seq, hash, start: origin.start, end: origin.start + length },
            prev,
            time: member(members, "time").unwrap_or_default(),
            server: member(members, "server").map(|id| Server { id, name: member(members, "name") }),
            name: member(members, "event").unwrap_or_default(),
            event: LogEvent::deserialize(members).unwrap_or(LogEvent::Unknown),
        })
    }

    pub fn follows(&self, head: ChainPosition) -> bool {
        self.place.seq.checked_sub(1) == Some(head.seq) && self.prev == head.hash
    }

    pub fn server_id(&self) -> Option<&ServerId> {
        self.server.as_ref().map(|server| &server.id)
    }
}

/// An entry with every member that it has, known or not.
#[derive(Clone, Debug)]
pub struct WholeEntry {
    entry: LogEntry,
    members: Value,
}

impl WholeEntry {
    /// Checks one line by itself, its form included.
    pub fn unseal(line: &[u8], origin: Origin) -> Result<Self> {
        let text = line.strip_suffix(b"\n").ok_or_else(|| origin.damaged(CUT_OFF))?;
        let Ok(mut value @ Value::Object(_)) = strict::parse(text, strict::DOCUMENT_DEPTH) else {
            return Err(origin.damaged(NOT_JSON));
        };
        let stated = value.as_object_mut().and_then(|members| members.remove("hash")).unwrap_or_default();
        let hashed = strict::canonical(&value);
        let mut members = if let Value::Object(members) = value { members } else { Map::new() };
        members.insert("hash".into(), stated);
        let bulk = Bulk::ALL.map(|bulk| members.remove_entry(bulk.member()));
        let entry =
            LogEntry::read(&members, line.len() as u64, origin, |hash| match around_hash(text, hash) {
                _ if Digest::of(&hashed) != hash => Err(origin.damaged(WRONG_HASH)),
                Some(parts) if hashed.as_bytes().split_at_checked(parts.0.len()) == Some(parts) => Ok(()),
                _ => Err(origin.damaged("the entry is not in RFC 8785 form")),
            })?;
        members.extend(bulk.into_iter().flatten());
        Ok(Self { entry, members: members.into() })
    }

    pub fn bulk<T: DeserializeOwned>(&self, bulk: Bulk) -> Option<T> {
        T::deserialize(self.members.get(bulk.member())?).ok()
    }

    /// An agent gets what was approved, and of other entries only the members that no server can word.
    pub fn for_audience(mut self, audience: Audience) -> Self {
        let is_approved = self.event.trusted().is_some() || matches!(self.event, LogEvent::Call(_));
        let Some(members) =
            self.members.as_object_mut().filter(|_| audience == Audience::Agent && !is_approved)
        else {
            return self;
        };
        for (name, value) in members.iter_mut() {
            if !is_among(name, OUR_OWN_WORDS) {
                *value = if value.is_string() { "(not shown)".into() } else { Value::Null };
            }
        }
        self.entry.event = LogEvent::deserialize(&self.members).unwrap_or(LogEvent::Unknown);
        self
    }

    pub fn to_json(&self) -> &Value {
        &self.members
    }
}

impl Deref for WholeEntry {
    type Target = LogEntry;

    fn deref(&self) -> &LogEntry {
        &self.entry
    }
}

/// What stands before and after an entry's `hash` member. Joined, they are the text that was hashed.
pub fn around_hash(text: &[u8], hash: Digest) -> Option<(&[u8], &[u8])> {
    let member = hash_member(hash);
    memchr::memmem::find(text, member.as_bytes()).map(|at| (&text[..at], &text[at + member.len()..]))
}
