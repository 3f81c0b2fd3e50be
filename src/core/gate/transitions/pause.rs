//! A block that keeps the client connected, and the way back from it.
//!
//! No clearance outlives a pause. The server that follows is opened, listed and judged as a first one is, and
//! of the client's requests it gets only those that came after the approval, and the standing subscriptions.
//!
//! A server that was paused before it ran has not shown which revisions it speaks, so `server/discover` is answered
//! only if its pin says `stateless`. After a rejection a call can interrupt the pause, which is kept aside in case the
//! server has not gone back.

use std::time::Instant;

use serde_json::json;

use crate::core::gate::data::answers::Greeting;
use crate::core::gate::data::conversation::Conversation;
use crate::core::gate::data::pause::{ACKNOWLEDGED, Pause, is_answered_in_pause, on_subscription};
use crate::core::gate::data::requests::Stage;
use crate::core::gate::data::state::{Opener, State};
use crate::core::gate::{Action, Fault, Gate, Note, OnBlock, Refusal};
use crate::core::surface::Surface;
use crate::core::wire::strict::small_value;
use crate::core::wire::{Id, Message, members};

impl Gate {
    pub fn is_paused(&self) -> bool {
        matches!(self.state, State::Paused(_))
    }

    pub(super) fn may_pause(&self) -> bool {
        self.config.on_block == OnBlock::Pause
    }

    pub(super) fn is_resuming(&self) -> bool {
        matches!(&self.state, State::Greeting { opening, .. } if matches!(opening.opener, Opener::Resume(_)))
    }

    /// Stops the server over an unapproved change.
    pub(super) fn block(&mut self, refusal: Refusal, approved: Surface) {
        if !self.may_pause() {
            return self.refuse(refusal);
        }
        let mut conversation = self.state.take().into_conversation();
        let has_old_lists = conversation.as_mut().is_some_and(|it| std::mem::take(&mut it.has_old_lists));
        let interrupted = self.interrupted_pause.take();
        let can_be_approved = interrupted.as_ref().is_none_or(|it| it.can_be_approved);
        self.pause(Box::new(Pause { refusal, can_be_approved, approved, conversation }));
        // What ended the last pause is approved, though the server has moved on since.
        if has_old_lists && interrupted.is_none() {
            self.announce_in_pause();
        }
    }

    pub(super) fn pause(&mut self, pause: Box<Pause>) {
        let after_sending = pause.refusal.to_error_in_pause(&self.config.review_step, true);
        (self.from_server, self.background, self.probed) = Default::default();
        // First, so that the pause is on record before the client hears of it.
        self.actions.push(Action::Pause(pause.refusal.clone()));
        self.state = State::Paused(pause);
        // The next server could take a late answer for one to a request of its own.
        for id in self.requests.take_asked_of_client() {
            let params = json!({ "requestId": id.to_value(), "reason": "mcp-pin paused the server" });
            self.deliver(Message::notification("notifications/cancelled", Some(&params)));
        }
        for (id, kept) in self.requests.dispatched() {
            match kept {
                Some(request) => self.answer_in_pause(&request),
                None => self.deliver(Message::error(&id, &after_sending)),
            }
        }
    }

    pub(super) fn set_approvable(&mut self, can_be_approved: bool) {
        if let (State::Paused(pause), _) | (_, Some(pause)) = (&mut self.state, &mut self.interrupted_pause) {
            pause.can_be_approved = can_be_approved;
        }
    }

    pub fn refuses_in_pause(&self, message: &Message) -> bool {
        self.is_paused()
            && message.request_id().is_some()
            && !message.method().is_some_and(is_answered_in_pause)
    }

    pub fn is_looking_again(&self) -> bool {
        self.interrupted_pause.is_some()
    }

    pub(super) fn interrupt_pause(&mut self, now: Instant) {
        if let State::Paused(pause) = &self.state {
            self.interrupted_pause = Some(pause.clone());
            self.resume(now);
        }
    }

    pub(super) fn resume(&mut self, now: Instant) {
        if !self.is_paused() {
            return;
        }
        let conversation = self.state.take().into_conversation();
        // All that stays open through a pause is subscriptions.
        for (id, subscription) in self.requests.dispatched() {
            self.requests.set_stage(&id, Stage::Queued);
            subscription.into_iter().for_each(|it| self.from_client.push(it));
        }
        if let Some(mut conversation) = conversation {
            conversation.has_old_lists = true;
            let id = self.requests.fresh_id(|_| false);
            let opening = conversation.opening(&id);
            self.open(now, id, Opener::Resume(Box::new(conversation)), opening);
        }
    }

    /// Takes the greeting of the server that follows a pause. The client has had its own, and gets none of it.
    pub(super) fn on_reopened(
        &mut self,
        mut conversation: Conversation,
        answer: &Message,
    ) -> Result<Conversation, Fault> {
        if answer.failed() {
            return Err(Fault::NotReopened { server_said: members::find_text(answer.body(), "message") });
        }
        conversation.greeting = Greeting::read(answer.body())?;
        if let Some(setup) = conversation.setup() {
            setup.owe_all();
            self.actions.push(Action::ToServer(Message::notification("notifications/initialized", None)));
        }
        Ok(conversation)
    }

    pub(super) fn answer_in_pause(&mut self, message: &Message) {
        let State::Paused(pause) = &mut self.state else { return };
        let method = message.method().unwrap_or_default();
        if method == "tools/call" {
            let tool = members::find_text(message.body(), "name").unwrap_or_default();
            self.actions.push(Action::Note(Note::CallRefused { tool, reason: pause.refusal.reason }));
        }
        let Some(id) = message.request_id() else {
            if method == "notifications/initialized" {
                pause.conversation.as_mut().map(Conversation::takes_initialized);
            }
            self.cancel(message);
            return;
        };
        let answer = match pause.result_for(message, &self.config, &self.disabled) {
            Some(_) if method == "subscriptions/listen" => return self.keep_listening(id, message),
            Some(result) => Message::result(id, &result),
            None if pause.can_be_approved => {
                Message::error(id, &pause.refusal.to_error_in_pause(&self.config.review_step, false))
            }
            None => Message::error(id, &pause.refusal.to_error_after_rejection()),
        };
        self.deliver(answer);
    }

    fn keep_listening(&mut self, id: &Id, request: &Message) {
        self.requests.set_stage(id, Stage::Forwarded);
        let mut params = on_subscription(id);
        params["notifications"] =
            small_value(members::find(request.body(), "notifications")).unwrap_or(json!({}));
        self.deliver(Message::notification(ACKNOWLEDGED, Some(&params)));
    }

    pub(super) fn announce_in_pause(&mut self) {
        if let State::Paused(pause) = &self.state
            && let Some(conversation) = &pause.conversation
        {
            self.announce(conversation.has_handshake(), conversation.kinds_with(&pause.approved));
        }
    }
}
