//! What happens to the client's messages.

use std::time::Instant;

use serde_json::json;

use crate::core::gate::data::conversation::Conversation;
use crate::core::gate::data::pause::is_answered_in_pause;
use crate::core::gate::data::requests::{ExpectedAnswer, Stage, needs_open_gate};
use crate::core::gate::data::state::{Opener, State};
use crate::core::gate::{Action, Fault, Gate, Note};
use crate::core::wire::protocol::client_meta;
use crate::core::wire::{Id, Message, Shape, Unreadable, members};

const INVALID_REQUEST: i64 = -32600;

impl Gate {
    pub(super) fn on_client(&mut self, now: Instant, message: Message) -> Result<(), Fault> {
        if let State::Refused(error) = &self.state {
            if let Some(id) = message.request_id() {
                self.actions.push(Action::ToClient(Message::error(id, error)));
            }
            return Ok(());
        }
        match message.shape() {
            Shape::Request { id, method } => {
                let awaits_discovery = matches!(&self.state, State::Greeting { opening, .. }
                    if matches!(opening.opener, Opener::Probe | Opener::OnBehalf(_)));
                let gives_up_on_probe = awaits_discovery && method == "initialize";
                // Either answer could be read as the other's, unless the first is a probe that was given up.
                let has_handshake = self.state.conversation().is_some_and(Conversation::has_handshake);
                let probe_is_over = gives_up_on_probe || (has_handshake && self.state.releases());
                let kept = (self.may_pause() && is_answered_in_pause(method)).then(|| message.clone());
                let reused = self.requests.open(id, ExpectedAnswer::of(&message), kept);
                if reused.is_some_and(|old| {
                    !probe_is_over || !matches!(old.expect, ExpectedAnswer::Greeting { .. })
                }) {
                    return Err(Fault::IdReused);
                }
                if gives_up_on_probe {
                    self.dispatch(now, message);
                } else {
                    self.from_client.push(message);
                }
            }
            // These start nothing, and the server may need them before it can list.
            Shape::Response { id, .. } => {
                self.requests.client_answered(id);
                self.pass_at_once(message);
            }
            Shape::Notification { .. } if self.cancel(&message) => self.pass_at_once(message),
            Shape::Notification { .. } => self.from_client.push(message),
        }
        Ok(())
    }

    fn pass_at_once(&mut self, message: Message) {
        if !self.is_paused() {
            self.actions.push(Action::ToServer(message));
        }
    }

    pub(super) fn queue_again(&mut self, message: Message) {
        match message.id() {
            // One of our own, or one that was cancelled meanwhile.
            Some(id) if !self.requests.is_at_server(id) => return,
            Some(id) => self.requests.set_stage(id, Stage::Queued),
            None => {}
        }
        self.from_client.push(message);
    }

    pub(super) fn reject_line(&mut self, line: &Unreadable) {
        let error = match &self.state {
            State::Refused(error) => error.clone(),
            _ => {
                json!({ "code": INVALID_REQUEST, "message": format!("mcp-pin cannot read the message: {}", line.cause) })
            }
        };
        match line.request.as_ref().filter(|id| self.requests.get(id).is_none()) {
            Some(id) => self.actions.push(Action::ToClient(Message::error(id, &error))),
            None => self.actions.push(Action::Note(Note::ClientLineDropped(line.cause))),
        }
    }

    /// Acts on a message whose turn has come.
    pub(super) fn dispatch(&mut self, now: Instant, message: Message) {
        match (message.id().cloned(), message.method().unwrap_or_default()) {
            _ if self.is_paused() => self.answer_in_pause(&message),
            (Some(id), "initialize") => self.open_with_handshake(now, id, message),
            _ if matches!(self.state, State::Unopened { .. }) => self.dispatch_unopened(now, message),
            _ if matches!(self.state, State::Unconfirmed { .. }) && needs_open_gate(&message) => {
                self.from_client.put_back(message);
                self.start_listing(now, None);
            }
            // With or without an id: a careless server runs both.
            (_, "tools/call") => self.call(now, message),
            (Some(id), method) if self.disabled.covers_server() && !works_when_disabled(method, &message) => {
                self.decline(&id, &Fault::Disabled);
            }
            (Some(id), "prompts/get") if self.withholds_prompt(&id) => self.decline(&id, &Fault::Withheld),
            (Some(id), "prompts/get") => {
                self.requests.note_forwarding_of_prompt(&id, now);
                self.forward(message);
            }
            (None, "notifications/initialized")
                if self.state.conversation_mut().is_some_and(Conversation::takes_initialized) => {}
            _ => {
                self.cancel(&message);
                self.forward(message);
            }
        }
    }

    fn dispatch_unopened(&mut self, now: Instant, message: Message) {
        match (message.id().cloned(), message.method().unwrap_or_default(), client_meta(&message)) {
            (Some(id), "server/discover", _) => self.open(now, id, Opener::Probe, message),
            (Some(_), _, Some(meta)) => self.open_on_behalf(now, meta, message),
            (Some(id), "ping", None) => self.deliver(Message::result(&id, &json!({}))),
            (Some(id), _, None) => self.decline(&id, &Fault::NotOpened),
            (None, method, _) if method.starts_with("notifications/") => self.forward(message),
            (None, ..) => {}
        }
    }

    fn call(&mut self, now: Instant, call: Message) {
        let name = members::pick(call.body(), ["name"]).ok().and_then(|[name]| name);
        let tool = name.and_then(members::text_of);
        let allowed = match (&self.state, &tool) {
            (State::Open(cleared), Some(tool)) => self.view(&cleared.clearance).may_call(tool),
            _ => Err(Fault::UnapprovedTool),
        };
        let Err(fault) = allowed else {
            self.background.note_call(now);
            return self.forward(call);
        };
        let refusal = self.request_refusal(&fault);
        self.actions.push(Action::Note(Note::CallRefused {
            tool: tool.unwrap_or_default().into(),
            reason: refusal.reason,
        }));
        if let Some(id) = call.id() {
            self.answer_with(id, &refusal);
        }
    }

    fn withholds_prompt(&self, id: &Id) -> bool {
        let expect = self.requests.get(id).map(|request| &request.expect);
        matches!((self.clearance(), expect), (Some(clearance), Some(ExpectedAnswer::PromptText(request))) if !clearance.may_get_prompt(&request.name))
    }

    pub(super) fn forward(&mut self, message: Message) {
        if let Some(id) = message.id() {
            self.requests.set_stage(id, Stage::Forwarded);
        }
        self.actions.push(Action::ToServer(message));
    }

    /// If the message cancels a request that the server has, closes that request.
    pub(super) fn cancel(&mut self, message: &Message) -> bool {
        let Some(id) = message.cancelled_id() else { return false };
        let Some(request) = self.requests.get(&id).filter(|request| request.stage != Stage::Queued) else {
            return false;
        };
        // A greeting stays open, because the session may yet be built on its answer.
        if !matches!(request.expect, ExpectedAnswer::Greeting { .. }) {
            if request.stage == Stage::Answered {
                self.drop_answer(&id);
                self.drop_probe_for(&id);
            }
            self.requests.close(&id);
        }
        true
    }
}

/// What keeps a session alive, so that it can be enabled again.
fn works_when_disabled(method: &str, request: &Message) -> bool {
    matches!(method, "ping" | "logging/setLevel")
        || matches!(
            ExpectedAnswer::of(request),
            ExpectedAnswer::Greeting { .. }
                | ExpectedAnswer::Page { .. }
                | ExpectedAnswer::Subscription { .. }
        )
}
