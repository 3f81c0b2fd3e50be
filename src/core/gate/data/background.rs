//! When to list again in the background, and which of those requests are out.

use std::time::{Duration, Instant};

use super::pages::Pages;
use crate::core::surface::Kind;
use crate::core::wire::Id;

/// Each of a session's first calls is followed by a listing within [`SOON`].
const FIRST_CALLS: u32 = 5;
const SOON: Duration = Duration::from_secs(1);
/// From this interval on, it lists only if there has been a call since the last time.
const IDLE: Duration = Duration::from_secs(30);
const LONGEST: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct BackgroundRelist {
    calls: u32,
    interval: Duration,
    /// The end of the interval since the last listing.
    next_turn: Option<Instant>,
    pub due: Option<Instant>,
    pending: Vec<(Id, Pages)>,
}

impl BackgroundRelist {
    pub fn note_call(&mut self, now: Instant) {
        self.calls = self.calls.saturating_add(1);
        if self.calls <= FIRST_CALLS {
            self.interval = SOON;
            self.due = Some(self.due.map_or(now + SOON, |due| due.min(now + SOON)));
        } else if self.due.is_none() {
            self.due = self.next_turn.max(Some(now + SOON));
        }
    }

    /// Sets the time of the next turn, and returns the `wanted` kinds to ask for in this one.
    pub fn take_turn(&mut self, now: Instant, wanted: impl Fn(Kind) -> bool) -> Vec<Kind> {
        self.interval = (self.interval * 2).min(LONGEST);
        self.next_turn = Some(now + self.interval);
        self.due = self.next_turn.filter(|_| self.interval < IDLE);
        // A kind that is still out is not asked for twice, or a slow server would never get an answer in.
        let is_out = |kind| self.pending.iter().any(|(_, pages)| pages.kind == kind) && self.interval < IDLE;
        Kind::LISTED.into_iter().filter(|&kind| wanted(kind) && !is_out(kind)).collect()
    }

    pub fn sent(&mut self, id: Id, pages: Pages) {
        self.pending.push((id, pages));
    }

    pub fn take(&mut self, id: &Id) -> Option<Pages> {
        Some(self.pending.extract_if(.., |(pending, _)| pending == id).next()?.1)
    }

    /// Stops waiting for the lists of these kinds, and returns the requests' ids.
    pub fn abandon(&mut self, kinds: &[Kind]) -> Vec<Id> {
        self.pending.extract_if(.., |(_, pages)| kinds.contains(&pages.kind)).map(|(id, _)| id).collect()
    }

    pub fn awaits(&self, id: &Id) -> bool {
        self.pending.iter().any(|(pending, _)| pending == id)
    }
}
