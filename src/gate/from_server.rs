//! What happens to the server's messages.

use std::time::Instant;

use serde_json::json;

use super::answers::{Content, Greeting, Page};
use super::requests::{Expect, Stage};
use super::serve::greeting_with;
use super::{Action, Fault, Gate, Note, OnDrift, Opener, Phase};
use crate::surface::Kind;
use crate::wire::{Id, Message, Shape, Unreadable};

/// A message on its way to the client.
pub struct Held {
    message: Message,
    content: Option<Content>,
}

impl Held {
    pub fn answers(&self, id: &Id) -> bool {
        matches!(self.message.shape(), Shape::Response { id: answered, .. } if answered == id)
    }

    fn asks_for_roots(&self) -> bool {
        matches!(self.message.shape(), Shape::Request { method, .. } if method == "roots/list")
    }
}

impl AsRef<Message> for Held {
    fn as_ref(&self) -> &Message {
        &self.message
    }
}

fn announced_kind(message: &Message) -> Option<Kind> {
    Kind::ALL.into_iter().find(|kind| message.method() == Some(kind.changed_method()))
}

impl Gate {
    pub(super) fn on_server(&mut self, now: Instant, message: Message) -> Result<(), Fault> {
        let open = self.clearance.is_some() && matches!(self.phase, Phase::Idle);
        match message.shape() {
            Shape::Response { id, .. } => match self.awaited(id) {
                Some(awaited) if awaited == *id => self.on_response(now, &awaited, message)?,
                // The client gets its own spelling back, so it cannot match the answer to another request.
                Some(awaited) => self.on_response(now, &awaited, message.with_id(&awaited))?,
                None => self.actions.push(Action::Note(Note::StrayResponse)),
            },
            Shape::Request { id, method } if method == "ping" && !open => {
                self.actions.push(Action::ToServer(Message::result(id, &json!({}))));
            }
            _ => {
                if let Some(kind) = announced_kind(&message) {
                    self.announced = true;
                    // Some servers announce their tools as they start, which is no news.
                    self.actions.extend(self.was_cleared().then_some(Action::Note(Note::Announced(kind))));
                }
                let held = Held { message, content: None };
                if self.is_slow() && self.may_jump_queue(&held) {
                    self.deliver(held.message);
                } else {
                    self.asks_for_roots |= held.asks_for_roots();
                    self.from_server.push(held);
                }
            }
        }
        Ok(())
    }

    pub(super) fn drop_line(&mut self, now: Instant, line: Unreadable) -> Result<(), Fault> {
        let awaited = line.response.as_ref().and_then(|id| self.awaited(id));
        self.actions.push(Action::Note(Note::ServerLineDropped(line)));
        let Some(id) = awaited else { return Ok(()) };
        match &self.phase {
            Phase::Checking(check) if check.awaits(&id) => self.on_own_page(now, &id, None),
            _ => {
                let error = self.refusal(&Fault::UnreadableAnswer).to_error();
                self.on_response(now, &id, Message::error(&id, &error))
            }
        }
    }

    /// The request, the client's or ours, that a response with this id answers.
    fn awaited(&self, id: &Id) -> Option<Id> {
        let is_awaited = |id: &Id| match &self.phase {
            Phase::Checking(check) if check.awaits(id) => true,
            Phase::Greeting(opening) if opening.id == *id => true,
            _ => self.requests.get(id).is_some_and(|request| request.stage == Stage::Forwarded),
        };
        if is_awaited(id) { Some(id.clone()) } else { id.coerced().filter(is_awaited) }
    }

    fn on_response(&mut self, now: Instant, id: &Id, answer: Message) -> Result<(), Fault> {
        let opener = match &self.phase {
            Phase::Checking(check) if check.awaits(id) => return self.on_own_page(now, id, Some(&answer)),
            Phase::Greeting(opening) if opening.id == *id => Some(opening.by),
            _ => None,
        };
        if opener.is_some() {
            self.phase = Phase::Idle;
        }
        if opener == Some(Opener::OnBehalf) {
            return self.on_discovered(answer);
        }
        let content = match self.requests.get(id).map_or(Expect::Other, |request| request.expect.clone()) {
            // It holds no definition, and a client that speaks both generations waits for it to fall back.
            Expect::Greeting if answer.failed() => {
                self.deliver(answer);
                return Ok(());
            }
            Expect::Greeting => Some(self.on_greeting(opener, &answer)?),
            Expect::Page { kind, first } if !answer.failed() => {
                Page::read(kind, answer.body())?.map(|page| Content::Page {
                    kind,
                    whole: first && page.next_cursor.is_none(),
                    definitions: page.definitions,
                })
            }
            Expect::PromptText { name } => {
                self.must_list = true;
                Some(Content::PromptText { name })
            }
            _ => None,
        };
        self.requests.set_stage(id, Stage::Answered);
        self.from_server.push(Held { message: answer, content });
        Ok(())
    }

    fn on_greeting(&mut self, opener: Option<Opener>, answer: &Message) -> Result<Content, Fault> {
        let greeting = Greeting::read(answer.body())?;
        let content = Content::Instructions(greeting.instructions.clone());
        let handshake = opener == Some(Opener::Initialize);
        if handshake {
            (self.handshaken, self.sent_initialized, self.meta) = (true, true, None);
            self.actions.push(Action::ToServer(Message::notification("notifications/initialized", None)));
        }
        if handshake || !self.handshaken {
            self.must_list |= handshake || self.greeting.is_none();
            self.greeting = Some(greeting);
        }
        Ok(content)
    }

    fn on_discovered(&mut self, answer: Message) -> Result<(), Fault> {
        if !answer.failed() {
            return self.on_greeting(None, &answer).map(drop);
        }
        // The request that we asked for would have failed the same way, say for its protocol version.
        if let Some(id) = self.from_client.pop().as_ref().and_then(Message::id) {
            self.deliver(answer.with_id(id));
        }
        Ok(())
    }

    /// Delivers a message whose turn has come, or closes the gate over what it holds.
    pub(super) fn release(&mut self, now: Instant, held: Held) {
        let Some(content) = &held.content else { return self.deliver(held.message) };
        if let Some(clearance) = self.clearance.as_ref().filter(|clearance| clearance.covers(content)) {
            let id = held.message.id().cloned();
            return self.deliver_or_decline(id, clearance.rewrite(held.message, content));
        }
        let evidence = held.content.clone();
        self.from_server.put_back(held);
        self.start_check(now, evidence);
    }

    fn deliver_or_decline(&mut self, id: Option<Id>, rewritten: Result<Message, Fault>) {
        match rewritten {
            Ok(message) => self.deliver(message),
            Err(fault) => id.iter().for_each(|id| self.decline(id, &fault)),
        }
    }

    fn deliver(&mut self, message: Message) {
        if let Shape::Response { id, .. } = message.shape() {
            self.requests.close(id);
        }
        self.actions.push(Action::ToClient(message));
    }

    pub(super) fn is_slow(&self) -> bool {
        matches!(&self.phase, Phase::Checking(check) if check.is_slow())
    }

    /// What a server in the middle of a call may be waiting on: sampling, elicitation, progress.
    fn may_jump_queue(&self, held: &Held) -> bool {
        self.clearance.is_some()
            && held.message.method().is_some()
            && announced_kind(&held.message).is_none()
            && self.requests.any_call_at_server()
    }

    /// Called once, when a listing turns out to be slow.
    pub(super) fn pass_call_traffic(&mut self) {
        let mut queue = std::mem::take(&mut self.from_server);
        let passing = queue.extract(|held| self.may_jump_queue(held));
        self.from_server = queue;
        passing.into_iter().for_each(|held| self.deliver(held.message));
    }

    /// Some servers list only once they have the client's roots, and the client answers only once greeted.
    pub(super) fn pass_roots_request(&mut self) {
        if !self.is_slow() {
            return;
        }
        let asked = self.from_server.extract(Held::asks_for_roots);
        let instructions = self.greeting.as_ref().and_then(|greeting| greeting.instructions.clone());
        let may_greet = match self.approved() {
            Some(approved) => approved.holds_instructions(instructions.as_deref()),
            None => self.config.first_use_approves,
        };
        if (may_greet || self.config.on_drift != OnDrift::Block) && !asked.is_empty() {
            let greets = |held: &Held| matches!(&held.content, Some(Content::Instructions(text)) if *text == instructions);
            let approved = self.approved().and_then(|approved| approved.newest().instructions.clone());
            for Held { message, .. } in self.from_server.extract(greets) {
                let id = message.id().cloned();
                self.deliver_or_decline(
                    id,
                    if may_greet { Ok(message) } else { greeting_with(message, approved.as_deref()) },
                );
            }
            return asked.into_iter().for_each(|held| self.deliver(held.message));
        }
        // With no roots the server can still list, and the change can be reviewed.
        for id in asked.iter().filter_map(|held| held.message.id()) {
            self.actions.push(Action::ToServer(Message::result(id, &json!({ "roots": [] }))));
        }
    }
}
