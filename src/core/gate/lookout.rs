//! Lists again in the background, since real clients list once and a server can change without a word.
//!
//! The gate stays open meanwhile, and a failure here costs nothing. Only a list that differs closes the gate, and
//! it is then judged as one that the client was about to be shown.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::answers::Content;
use super::pages::{Pages, Progress};
use super::state::State;
use super::{Action, Gate};
use crate::core::surface::Kind;
use crate::core::wire::{Id, Message};

/// Each of a session's first calls is followed by a listing within [`SOON`].
const FIRST_CALLS: u32 = 5;
const SOON: Duration = Duration::from_secs(1);
/// From this interval on, it lists only if there has been a call since the last time.
const IDLE: Duration = Duration::from_secs(30);
const LONGEST: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Lookout {
    calls: u32,
    interval: Duration,
    /// The end of the interval since the last listing.
    next_turn: Option<Instant>,
    pub due: Option<Instant>,
    pending: Vec<(Id, Pages)>,
}

impl Lookout {
    pub fn note_call(&mut self, now: Instant) {
        self.calls = self.calls.saturating_add(1);
        if self.calls <= FIRST_CALLS {
            self.interval = SOON;
            self.due = Some(self.due.map_or(now + SOON, |due| due.min(now + SOON)));
        } else if self.due.is_none() {
            self.due = self.next_turn.max(Some(now + SOON));
        }
    }

    pub fn awaits(&self, id: &Id) -> bool {
        self.pending.iter().any(|(pending, _)| pending == id)
    }
}

impl Gate {
    pub(super) fn look_again(&mut self, now: Instant) {
        let lookout = &mut self.lookout;
        lookout.interval = (lookout.interval * 2).min(LONGEST);
        lookout.next_turn = Some(now + lookout.interval);
        lookout.due = lookout.next_turn.filter(|_| lookout.interval < IDLE);
        // In any other state a listing is under way, or owed.
        let State::Open(cleared) = &self.state else { return };
        let (advertised, seen) = (&cleared.conversation.greeting.advertised, cleared.clearance.seen());
        // A kind that is still out is not asked for twice, or a slow server would never get an answer in.
        let is_out = |kind| {
            self.lookout.pending.iter().any(|(_, pages)| pages.kind == kind) && self.lookout.interval < IDLE
        };
        let is_wanted = |&kind: &Kind| advertised.contains(&kind) || !seen[kind].is_empty();
        let kinds: Vec<_> =
            Kind::LISTED.into_iter().filter(|kind| is_wanted(kind) && !is_out(*kind)).collect();
        for (id, _) in self.lookout.pending.extract_if(.., |(_, pages)| kinds.contains(&pages.kind)) {
            self.requests.abandon(id, None);
        }
        for kind in kinds {
            self.ask_in_background(Pages::new(kind), None);
        }
    }

    fn ask_in_background(&mut self, pages: Pages, cursor: Option<Value>) {
        let State::Open(cleared) = &self.state else { return };
        let id = self.requests.fresh_id(|id| self.lookout.awaits(id));
        self.actions.push(Action::ToServer(pages.request(&id, &cleared.conversation, cursor)));
        self.lookout.pending.push((id, pages));
    }

    /// `None` is for a request that failed on its way, or an answer that could not be read.
    pub(super) fn on_background_answer(&mut self, now: Instant, id: &Id, answer: Option<&Message>) {
        let Some((_, mut pages)) = self.lookout.pending.extract_if(.., |(pending, _)| pending == id).next()
        else {
            return;
        };
        // "Method not found" is an empty list at a start. Here it is one more failure.
        match answer
            .filter(|answer| !answer.failed() || pages.awaited_first().is_none())
            .map(|answer| pages.take(answer, &mut self.page_reader))
        {
            Some(Ok(Progress::Next(cursor))) => self.ask_in_background(pages, Some(cursor)),
            Some(Ok(Progress::Done(set))) => {
                let listed = Content::page(pages.kind, set.iter().cloned().collect(), true);
                if matches!(&self.state, State::Open(cleared) if !self.view(&cleared.clearance).covers(&listed))
                {
                    self.start_listing(now, Some(listed));
                }
            }
            Some(Ok(Progress::Failed { .. }) | Err(_)) | None => {}
        }
    }

    /// A listing of the gate's supersedes those that are out, whose answers may be older.
    pub(super) fn forget_background_listing(&mut self) {
        for (id, _) in self.lookout.pending.drain(..) {
            self.requests.abandon(id, None);
        }
    }
}
