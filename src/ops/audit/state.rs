//! How a server stands, in the one word that people read. JSON has [`EntryStatus`].

use super::{CodeStatus, EntryStatus, FindingKind, ServerEntry, Waiting};
use crate::base::text::shorten;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Its client reads only what was approved, by a pin or by a lock.
    Protected,
    /// It is wrapped, and nothing is approved until its first start.
    NotStarted,
    /// It does not run until a person approves something.
    Paused,
    Rejected,
    /// It does not run, and no approval would change that.
    Refused,
    Disabled,
    Unprotected,
    Off,
    Unknown,
}

impl State {
    pub fn word(self) -> &'static str {
        match self {
            Self::Protected => "protected",
            Self::NotStarted => "not started",
            Self::Paused => "paused",
            Self::Rejected => "rejected",
            Self::Refused => "refused",
            Self::Disabled => "disabled",
            Self::Unprotected => "unprotected",
            Self::Off => "off",
            Self::Unknown => "unknown",
        }
    }

    pub fn needs_attention(self) -> bool {
        !matches!(self, Self::Protected | Self::NotStarted | Self::Off)
    }
}

impl ServerEntry {
    pub fn state(&self) -> State {
        let has = |kind| self.findings.iter().any(|it| it.kind == kind);
        match self.status {
            EntryStatus::Unwrapped => State::Unprotected,
            EntryStatus::Off => State::Off,
            EntryStatus::Unknown => State::Unknown,
            _ if self.disabled.covers_server() => State::Disabled,
            EntryStatus::Rejected => State::Rejected,
            EntryStatus::Held if has(FindingKind::Denied) || has(FindingKind::BadOptions) => State::Refused,
            EntryStatus::Held if self.waiting == Some(Waiting::ChangeBesideSessions) => State::Protected,
            EntryStatus::Held => State::Paused,
            EntryStatus::Wrapped => State::NotStarted,
            EntryStatus::Pinned | EntryStatus::Locked => State::Protected,
        }
    }

    /// The version that its code is pinned to, or why there is none.
    pub fn version(&self) -> String {
        let locked = self.locked().and_then(|it| it.code.package.as_ref());
        match (&self.code, locked) {
            _ if self.status == EntryStatus::Off => "-".into(),
            (CodeStatus::Pinned(pinned), _) => pinned.version(),
            (CodeStatus::Pending, _) => "not pinned yet".into(),
            (_, Some(package)) => format!("{} (locked)", shorten(&package.version, 40)),
            _ if self.has_pinned_code() => "locked".into(),
            _ if self.is_local() => "not pinned".into(),
            _ => "remote".into(),
        }
    }
}

/// The entries that are one server in several clients, together.
pub fn by_server(entries: &[ServerEntry]) -> Vec<Vec<&ServerEntry>> {
    let key = |it: &ServerEntry| (it.name().to_owned(), it.status, it.state(), it.launch(), it.version());
    let mut sorted: Vec<_> = entries.iter().collect();
    sorted.sort_by_cached_key(|it| key(it));
    sorted.chunk_by(|a, b| key(a) == key(b)).map(<[_]>::to_vec).collect()
}
