//! Where a session stands. Each state holds only what is true in it.
//!
//! ```text
//!           opening request       greeting          all listed         verdict
//! Unopened ---------------> Greeting ------> Listing ------> Judging ------> Open
//!     ^                        |             ^ |  ^                           |
//!     +------------------------+       retry | |  +---------------------------+
//!           greeting declined                | | tools not     a reason to relist
//!                                            | v listed
//!                                        Unconfirmed
//! ```
//!
//! A reason to relist is an announced change, a prompt's text, a skill's file that is not as approved, a renewed
//! remote session, or a list that differs from what was judged, be it the client's or a background relist's.
//! A later listing that needs no new verdict goes from `Listing` straight to
//! `Open`. A later `initialize` leads back to `Greeting`, and from there to `Listing` however it is answered.
//! Any state can lead to `Refused`, and that to none. Under `--on-block pause` a block leads to `Paused`
//! instead, and an approval from there to `Greeting`, with a new server and no clearance.
//!
//! Until then the client's responses and cancellations always pass, and `ping` is always answered in the end.

use std::time::Instant;

use serde_json::Value;

use super::conversation::Conversation;
use super::listing::ListingProgress;
use super::pause::Pause;
use super::refusal::Refusal;
use crate::core::change::Clearance;
use crate::core::wire::{Id, Message};

pub enum State {
    /// The server has not greeted. The gate waits for a request that opens a session, and declines others
    /// but `ping`.
    Unopened {
        /// Whether the server has had a `server/discover`. Some exit on it.
        after_probe: bool,
    },
    /// That request is at the server, and the client's other requests wait.
    Greeting {
        opening: Opening,
        /// What the session goes on with if this greeting is declined.
        earlier: Option<Greeted>,
    },
    /// The gate lists the whole surface itself, and the client's requests wait. So does the greeting, unless
    /// the server needs the client's roots in order to list.
    Listing { greeted: Greeted, listing: Box<ListingProgress> },
    /// The surface is being compared with what is approved, and everything waits.
    Judging { greeted: Greeted, then: AfterVerdict },
    /// The latest listing is cleared. This is the only state in which a call reaches the server.
    Open(Cleared),
    /// A listing is owed in mid-session: the latest failed, or the server announces changes faster than it is
    /// worth listing. A call or a `prompts/get` starts that listing at once and waits for it. All else passes.
    Unconfirmed { cleared: Cleared, retry: Retry },
    /// A change is blocked and the server is stopped. The gate answers the client itself.
    Paused(Box<Pause>),
    /// The session is over, and every request gets this error.
    Refused(Value),
}

/// A server that has greeted, and whose present surface is not known to be cleared.
pub struct Greeted {
    pub conversation: Conversation,
    /// The last verdict's proof, for the surface that the server had then.
    /// `None` until the session's first verdict.
    pub clearance: Option<Clearance>,
}

/// A server that has greeted, and has been cleared at least once.
pub struct Cleared {
    pub conversation: Conversation,
    pub clearance: Clearance,
}

impl From<Cleared> for Greeted {
    fn from(Cleared { conversation, clearance }: Cleared) -> Self {
        Self { conversation, clearance: Some(clearance) }
    }
}

/// The request whose answer will be the greeting.
pub struct Opening {
    pub id: Id,
    pub opener: Opener,
    /// [`Timer::Greeting`]
    pub limit: Option<Instant>,
    /// [`Timer::Framing`]
    pub framing: Option<Instant>,
}

pub enum Opener {
    /// The client's `initialize`.
    Handshake { request: Message, after_probe: bool },
    /// The client's `server/discover`.
    Probe,
    /// Our `server/discover`, for a client that opened with another request. It has that request's `_meta`.
    OnBehalf(Value),
    /// Our repeat of the client's opening, for the server that follows a pause.
    Resume(Box<Conversation>),
}

/// Where a verdict leads, unless it blocks.
pub enum AfterVerdict {
    Open,
    /// A new reason to relist came while the verdict was awaited.
    ListAgain,
    /// The listing failed, and only what the client was shown is being judged. Or every round of it was interrupted.
    Unconfirmed {
        retry: Retry,
        /// What the requests get that waited for the listing.
        refusal: Refusal,
    },
    /// The same, for a failure that ends the session.
    Refuse(Refusal),
}

pub struct Retry {
    /// How many listings in a row have failed.
    pub failures: u32,
    /// [`Timer::Retry`]
    pub due: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    /// The server has not greeted within `--timeout`. The session is refused.
    Greeting,
    /// It wrote what looks like an answer but is not one line, and no greeting has followed. The same.
    Framing,
    /// The listing is slow, so the server may be waiting for the client. What is not pinned stops waiting.
    Patience,
    /// The tools are in and another kind, or a follow-up, is not. Some servers ignore a method that they do not know.
    Silence,
    /// The listing has run out of time.
    Listing,
    /// It is time for the listing that is owed.
    Retry,
}

impl Default for State {
    fn default() -> Self {
        Self::Unopened { after_probe: false }
    }
}

impl State {
    /// The timer that is due first.
    pub fn next_timer(&self) -> Option<(Timer, Instant)> {
        let timers: &[_] = match self {
            Self::Greeting { opening, .. } => {
                &[(Timer::Greeting, opening.limit), (Timer::Framing, opening.framing)]
            }
            Self::Listing { listing, .. } => &[
                (Timer::Patience, listing.patience),
                (Timer::Silence, listing.silence),
                (Timer::Listing, Some(listing.limit)),
            ],
            Self::Unconfirmed { retry, .. } => &[(Timer::Retry, Some(retry.due))],
            Self::Unopened { .. }
            | Self::Judging { .. }
            | Self::Open(_)
            | Self::Paused(_)
            | Self::Refused(_) => &[],
        };
        timers.iter().filter_map(|(timer, due)| Some((*timer, (*due)?))).min_by_key(|(_, due)| *due)
    }

    /// Whether the server's queued messages get their turns.
    pub fn releases(&self) -> bool {
        matches!(self, Self::Open(_) | Self::Unconfirmed { .. })
    }

    /// Whether the client's queued messages get theirs.
    pub fn dispatches(&self) -> bool {
        self.releases() || matches!(self, Self::Unopened { .. } | Self::Paused(_))
    }

    pub fn clearance(&self) -> Option<&Clearance> {
        self.parts()?.1
    }

    pub fn conversation(&self) -> Option<&Conversation> {
        Some(self.parts()?.0)
    }

    fn parts(&self) -> Option<(&Conversation, Option<&Clearance>)> {
        match self {
            Self::Greeting { earlier: Some(greeted), .. }
            | Self::Listing { greeted, .. }
            | Self::Judging { greeted, .. } => Some((&greeted.conversation, greeted.clearance.as_ref())),
            Self::Open(cleared) | Self::Unconfirmed { cleared, .. } => {
                Some((&cleared.conversation, Some(&cleared.clearance)))
            }
            Self::Unopened { .. }
            | Self::Greeting { earlier: None, .. }
            | Self::Paused(_)
            | Self::Refused(_) => None,
        }
    }

    pub fn conversation_mut(&mut self) -> Option<&mut Conversation> {
        match self {
            Self::Greeting { earlier: Some(greeted), .. }
            | Self::Listing { greeted, .. }
            | Self::Judging { greeted, .. } => Some(&mut greeted.conversation),
            Self::Open(cleared) | Self::Unconfirmed { cleared, .. } => Some(&mut cleared.conversation),
            Self::Unopened { .. }
            | Self::Greeting { earlier: None, .. }
            | Self::Paused(_)
            | Self::Refused(_) => None,
        }
    }

    /// What the next state starts from.
    pub fn into_greeted(self) -> Option<Greeted> {
        match self {
            Self::Greeting { earlier, .. } => earlier,
            Self::Listing { greeted, .. } | Self::Judging { greeted, .. } => Some(greeted),
            Self::Open(cleared) | Self::Unconfirmed { cleared, .. } => Some(cleared.into()),
            Self::Unopened { .. } | Self::Paused(_) | Self::Refused(_) => None,
        }
    }

    /// What the client has settled, whether or not a server has greeted.
    pub fn into_conversation(self) -> Option<Conversation> {
        match self {
            Self::Paused(pause) => pause.conversation,
            Self::Greeting { opening: Opening { opener: Opener::Resume(it), .. }, .. } => Some(*it),
            other => other.into_greeted().map(|greeted| greeted.conversation),
        }
    }

    /// Leaves `Unopened` behind, so that a transition that stops halfway cannot open the gate.
    pub fn take(&mut self) -> Self {
        std::mem::take(self)
    }
}
