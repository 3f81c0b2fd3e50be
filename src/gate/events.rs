//! What goes into the gate, and what comes out.

use super::clearance::Clearance;
use super::refusal::{Reason, Refusal};
use crate::surface::{Approved, Client, Disabled, Kind, Surface};
use crate::wire::{Cause, Id, Message, Unreadable};

#[derive(Debug)]
pub enum Event {
    Client(Result<Message, Unreadable>),
    Server(Result<Message, Unreadable>),
    /// The answer to [`Action::Decide`].
    Cleared(Clearance),
    /// Ends the session, for a reason found outside the gate.
    Refused(Refusal),
    /// The answer to [`Action::ReadPin`].
    Pinned(Option<Approved>),
    /// What is approved has changed while a change waited.
    Reconsider,
    /// Where the kill switch stands.
    Disabled(Disabled),
    /// A remote server's session expired, and this is its greeting in a new one.
    #[cfg_attr(not(feature = "remote"), allow(dead_code))]
    Renewed(Message),
    /// A message that we forwarded has not reached the server, and waits for its turn again.
    #[cfg_attr(not(feature = "remote"), allow(dead_code))]
    Unsent(Message),
    /// The transport has given up on a request. Unlike a server's error, these words are our own.
    /// It is `expected` of a probe, after which the client tries a handshake.
    #[cfg_attr(not(feature = "remote"), allow(dead_code))]
    Failed {
        id: Id,
        refusal: Refusal,
        expected: bool,
    },
    /// The time from [`super::Gate::deadline`] has come.
    Tick,
}

#[derive(Debug)]
pub enum Action {
    ToClient(Message),
    ToServer(Message),
    /// Compare this with the pin and record the outcome. The gate stays closed until it hears back.
    Decide(Sighting),
    /// Another session may have pinned the server since it started. Answer with [`Event::Pinned`].
    ReadPin,
    Note(Note),
    /// Stop the server. From here on every request gets this refusal.
    Stop(Refusal),
}

/// A whole surface, as one client was shown it.
#[derive(Debug)]
pub struct Sighting {
    pub surface: Surface,
    pub client: Client,
    /// A session that was already cleared is never a first use.
    pub mid_session: bool,
}

/// Something that a person may want to know. The session goes on.
#[derive(Debug)]
pub enum Note {
    ServerLineDropped(Unreadable),
    ClientLineDropped(Cause),
    StrayResponse,
    CallRefused { tool: String, reason: Reason },
    KindUnread(Kind),
    Announced(Kind),
    RequestFailed(Refusal),
}
