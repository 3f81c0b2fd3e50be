//! Lists again in the background, since real clients list once and a server can change without a word.
//!
//! The gate stays open meanwhile, and a failure here costs nothing. Only a list that differs closes the gate, and
//! it is then judged as one that the client was about to be shown.

use std::time::Instant;

use serde_json::Value;

use crate::core::gate::data::answers::PinnedContent;
use crate::core::gate::data::pages::{Pages, Progress};
use crate::core::gate::data::state::State;
use crate::core::gate::{Action, Gate};
use crate::core::surface::Kind;
use crate::core::wire::{Id, Message};

impl Gate {
    pub(super) fn look_again(&mut self, now: Instant) {
        // In any other state a listing is under way, or owed.
        let open = if let State::Open(cleared) = &self.state { Some(cleared) } else { None };
        let kinds = self.background.take_turn(now, |kind| {
            open.is_some_and(|it| {
                it.conversation.greeting.advertised.contains(&kind) || !it.clearance.seen()[kind].is_empty()
            })
        });
        self.abandon_background_listing(&kinds);
        for kind in kinds {
            self.ask_in_background(Pages::new(kind), None);
        }
    }

    fn ask_in_background(&mut self, pages: Pages, cursor: Option<Value>) {
        let State::Open(cleared) = &self.state else { return };
        let id = self.requests.fresh_id(|id| self.background.awaits(id));
        self.actions.push(Action::ToServer(pages.request(&id, &cleared.conversation, cursor)));
        self.background.sent(id, pages);
    }

    /// `None` is for a request that failed on its way, or an answer that could not be read.
    pub(super) fn on_background_answer(&mut self, now: Instant, id: &Id, answer: Option<&Message>) {
        let Some(mut pages) = self.background.take(id) else { return };
        // "Method not found" is an empty list at a start. Here it is one more failure.
        match answer
            .filter(|answer| !answer.failed() || pages.awaited_first().is_none())
            .map(|answer| pages.take(answer, &mut self.page_reader))
        {
            Some(Ok(Progress::Next(cursor))) => self.ask_in_background(pages, Some(cursor)),
            Some(Ok(Progress::Done(set))) => {
                let listed = PinnedContent::page(pages.kind, set.iter().cloned().collect(), true);
                if matches!(&self.state, State::Open(cleared) if !self.view(&cleared.clearance).covers(&listed))
                {
                    self.start_listing(now, Some(listed));
                }
            }
            Some(Ok(Progress::Failed { .. }) | Err(_)) | None => {}
        }
    }

    pub(super) fn abandon_background_listing(&mut self, kinds: &[Kind]) {
        for id in self.background.abandon(kinds) {
            self.requests.abandon(id, None);
        }
    }
}
