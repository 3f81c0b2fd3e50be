//! What happens to the server's messages.
//!
//! They keep their order while a listing is quick. Holding them back protects nothing unless they have
//! pinned [`PinnedContent`], so in a session that was cleared the others stop waiting when the listing is slow,
//! when they pile up, or when a finished result would wait for another call.
//!
//! An honest server may need something from the client before it lists. So the closed gate answers `ping`, and in the
//! first listing passes `roots/list` after a second, with the greeting only if its instructions are approved.

use std::time::Instant;

use serde_json::json;

use crate::core::change::{Clearance, FirstUse, OnDrift};
use crate::core::gate::data::announcements::RelistReason;
use crate::core::gate::data::answers::PinnedContent;
use crate::core::gate::data::held::HeldMessage;
use crate::core::gate::data::pause::acknowledged_by;
use crate::core::gate::data::queue::MAX_QUEUED;
use crate::core::gate::data::requests::Stage;
use crate::core::gate::data::state::State;
use crate::core::gate::data::view::{promising_changes, with_reminder};
use crate::core::gate::data::{app_pages, files, tidy};
use crate::core::gate::{Action, Fault, Gate, Note, Question, Refusal};
use crate::core::surface::{Kind, Surface};
use crate::core::wire::{Id, Message, Shape, Unreadable, framing};

/// How much may pile up behind a listing for the sake of order alone.
const MAX_HELD_FOR_ORDER: usize = 1 << 20;

impl Gate {
    pub(super) fn on_server(&mut self, now: Instant, message: Message) -> Result<(), Fault> {
        match message.shape() {
            Shape::Response { id, .. } => match self.awaited(id) {
                Some(awaited) if awaited == *id => self.on_response(now, &awaited, message)?,
                // The client gets its own spelling back, so it cannot match the answer to another request.
                Some(awaited) => self.on_response(now, &awaited, message.with_id(&awaited))?,
                None => self.on_unawaited(now, &message),
            },
            Shape::Request { id, method } if method == "ping" && !self.state.releases() => {
                self.actions.push(Action::ToServer(Message::result(id, &json!({}))));
            }
            Shape::Notification { method } if method.starts_with("notifications/tasks") => {
                self.hold(tidy::task(message), None)
            }
            _ => {
                if let Some(kind) =
                    Kind::CORE.into_iter().find(|it| message.method() == Some(it.changed_method()))
                {
                    self.on_announcement(now, kind);
                }
                self.hold(message, None);
            }
        }
        Ok(())
    }

    fn on_announcement(&mut self, now: Instant, kind: Kind) {
        // Some servers announce their tools as they start, which is no news.
        if self.clearance().is_some() {
            self.actions.push(Action::Note(Note::Announced(kind)));
        }
        // This one is nearly always about resources, which are not pinned. Templates and skills are checked when listed.
        if kind != Kind::Template {
            if let State::Listing { listing, .. } = &mut self.state
                && !listing.announced.contains(&kind)
            {
                listing.announced.push(kind);
            }
            self.relist(now, RelistReason::Announced);
        }
    }

    pub(super) fn drop_line(&mut self, now: Instant, line: Unreadable) -> Result<(), Fault> {
        if self.awaits_greeting() && framing::is_answer_and_next_header(&line.text) {
            return Err(Fault::OtherFraming);
        }
        if framing::looks_like_an_answer(&line.text) {
            self.suspect_framing(now);
        }
        let awaited = line.response.as_ref().and_then(|id| self.awaited(id));
        self.actions.push(Action::Note(Note::ServerLineDropped(line)));
        match awaited {
            Some(id) if self.background.awaits(&id) => self.on_background_answer(now, &id, None),
            Some(id) if self.is_probe(&id) => self.on_probe_answer(now, &id, None),
            Some(id) if self.is_own(&id) => self.on_own_answer(now, &id, None),
            Some(id) => self.fail_request(now, &id, &self.request_refusal(&Fault::UnreadableAnswer))?,
            None => {}
        }
        Ok(())
    }

    pub(super) fn on_failed(
        &mut self,
        now: Instant,
        id: &Id,
        refusal: Refusal,
        expected: bool,
    ) -> Result<(), Fault> {
        if self.background.awaits(id) {
            self.on_background_answer(now, id, None);
        } else if self.is_probe(id) {
            self.on_probe_answer(now, id, None);
        } else if self.is_own(id) {
            self.on_own_request_failed(now, id, refusal);
        } else if self.awaited(id).is_some() {
            self.actions.extend((!expected).then(|| Action::Note(Note::RequestFailed(refusal.clone()))));
            self.fail_request(now, id, &refusal)?;
        }
        Ok(())
    }

    /// These words are our own, so they need no check.
    fn fail_request(&mut self, now: Instant, id: &Id, refusal: &Refusal) -> Result<(), Fault> {
        if self.is_opening(id) && self.is_resuming() {
            self.refuse(refusal.clone());
            return Ok(());
        }
        if self.is_opening(id) {
            return self.on_greeting(now, None, Message::error(id, &refusal.to_error()));
        }
        self.answer_with(id, refusal);
        Ok(())
    }

    pub(super) fn is_own(&self, id: &Id) -> bool {
        matches!(&self.state, State::Listing { listing, .. } if listing.awaits(id))
    }

    pub(super) fn is_opening(&self, id: &Id) -> bool {
        matches!(&self.state, State::Greeting { opening, .. } if opening.id == *id)
    }

    /// The request, the client's or ours, that a response with this id answers.
    fn awaited(&self, id: &Id) -> Option<Id> {
        let is_awaited = |id: &Id| {
            self.is_own(id)
                || self.is_opening(id)
                || self.requests.is_at_server(id)
                || self.background.awaits(id)
                || self.is_probe(id)
        };
        if is_awaited(id) { Some(id.clone()) } else { id.coerced().filter(is_awaited) }
    }

    /// It never reaches the client. If it is a whole list that we had given up on, it still counts as seen.
    fn on_unawaited(&mut self, now: Instant, answer: &Message) {
        let Some(abandoned) = answer.id().and_then(|id| self.requests.take_abandoned(id)) else {
            return self.actions.push(Action::Note(Note::StrayResponse));
        };
        let (State::Open(cleared), Some(kind @ (Kind::Prompt | Kind::Template | Kind::Skill))) =
            (&self.state, abandoned.first_page)
        else {
            return;
        };
        let page = self.page_reader.read(kind, answer.body()).ok().flatten();
        let whole = page.filter(|page| !answer.failed() && page.next_cursor.is_none());
        let late = whole.map(|page| page.into_content(kind, true));
        if late.as_ref().is_some_and(|content| !self.view(&cleared.clearance).covers(content)) {
            self.start_listing(now, late);
        }
    }

    /// Queues a message for the client, unless it need not wait.
    pub(super) fn hold(&mut self, message: Message, content: Option<PinnedContent>) {
        if let Shape::Response { id, .. } = message.shape() {
            self.requests.set_stage(id, Stage::Answered);
        }
        let held = HeldMessage { message, content };
        let stopped_holding_back = self.is_slow() || self.awaits_greeting();
        if stopped_holding_back && self.needs_no_listing(&held) {
            return self.serve(held);
        }
        if self.is_slow() && held.asks_for_roots() {
            self.actions.push(Action::Ask(Question::WhatIsApproved));
        }
        self.from_server.push(held);
    }

    /// Delivers a message whose turn has come, or closes the gate over what it holds.
    pub(super) fn release(&mut self, now: Instant, held: HeldMessage) {
        let evidence = self.unapproved_in(&held).cloned();
        if evidence.is_none() && (matches!(self.state, State::Open(_)) || !held.awaits_listing()) {
            return self.serve(held);
        }
        self.from_server.put_back(held);
        self.start_listing(now, evidence);
    }

    /// Drops the held answer to a request that the client has cancelled. A change in it is still judged.
    pub(super) fn drop_answer(&mut self, id: &Id) {
        let dropped = self.from_server.extract(|held| held.answers(id));
        let unapproved =
            self.clearance().and(dropped.front()).and_then(|held| self.unapproved_in(held)).cloned();
        if let State::Listing { listing, .. } = &mut self.state {
            listing.evidence = listing.evidence.take().or(unapproved);
        }
    }

    fn unapproved_in<'a>(&self, held: &'a HeldMessage) -> Option<&'a PinnedContent> {
        held.content
            .as_ref()
            .filter(|content| self.clearance().is_none_or(|it| !self.view(it).covers(content)))
    }

    /// The first held answer that differs from what this session was cleared for.
    pub(super) fn first_unapproved(&self) -> Option<&PinnedContent> {
        self.clearance().and_then(|_| self.from_server.iter().find_map(|held| self.unapproved_in(held)))
    }

    /// Adds the bodies, pages and unread files that the held answers have, so that the verdict covers those too.
    pub(super) fn add_held_content(&self, clearance: &Clearance, surface: &mut Surface) {
        for held in self.from_server.iter().filter(|it| it.awaits_listing()) {
            if let Some(PinnedContent::PromptText { body: Some(body), .. }) = &held.content {
                surface[Kind::Body].put(body.clone());
            }
            let (answer, source) = (held.message.clone(), held.file_source());
            for sent in app_pages::unapproved(clearance, &self.config, &answer, source) {
                let waiting = surface[Kind::AppPage].named(&sent.name).iter();
                let page = app_pages::definition_of(&sent, waiting, &self.config);
                page.into_iter().for_each(|page| surface[Kind::AppPage].put(page));
            }
            if let Err(Fault::UnreadFile(file)) = files::screened(clearance, &self.config, answer, source) {
                surface[Kind::File].put(file);
            }
        }
    }

    fn needs_no_listing(&self, held: &HeldMessage) -> bool {
        self.clearance().is_some() && !held.awaits_listing() && self.unapproved_in(held).is_none()
    }

    /// Delivers a message as the clearance has it.
    fn serve(&mut self, HeldMessage { message, content }: HeldMessage) {
        let (id, sent) = (message.id().cloned(), content.as_ref().map(|_| message.clone()));
        let served = match (&content, self.clearance()) {
            (None, _) => Ok(message),
            (Some(content), Some(clearance)) => self.view(clearance).rewrite(message, content),
            (Some(_), None) => Err(Fault::NotOpened),
        };
        if let Err(fault @ (Fault::OtherBody | Fault::OtherFile | Fault::OtherPage)) = &served {
            let text = match content.zip(sent) {
                Some((PinnedContent::PromptText { request, .. }, sent)) => Some(request.sample(&sent)),
                _ => None,
            };
            self.actions.push(Action::Note(Note::AnswerRefused {
                refusal: self.request_refusal(fault),
                text,
                is_skills_file: matches!(fault, Fault::OtherFile),
            }));
        }
        self.deliver_or_decline(id, served);
    }

    fn deliver_or_decline(&mut self, id: Option<Id>, served: Result<Message, Fault>) {
        match (served, id) {
            (Ok(message), _) => self.deliver(message),
            (Err(fault), Some(id)) => self.decline(&id, &fault),
            (Err(_), None) => {}
        }
    }

    pub(super) fn deliver(&mut self, message: Message) {
        match message.shape() {
            Shape::Response { id, .. } => self.requests.close(id),
            _ if !self.may_pause() => {}
            Shape::Request { id, .. } => self.requests.ask_client(id),
            // The server that follows a pause acknowledges what the client already counts on.
            Shape::Notification { .. } => {
                if acknowledged_by(&message).is_some_and(|id| !self.requests.acknowledge(&id)) {
                    return;
                }
            }
        }
        self.actions.push(Action::ToClient(message));
    }

    fn is_slow(&self) -> bool {
        matches!(&self.state, State::Listing { listing, .. } if listing.patience.is_none())
    }

    /// Lets through, in their order, the messages that do not depend on the listing that is under way.
    pub(super) fn stop_holding_back(&mut self) {
        let State::Listing { listing, .. } = &mut self.state else { return };
        listing.patience = None;
        let mut queue = std::mem::take(&mut self.from_server);
        let passing = queue.extract(|held| self.needs_no_listing(held));
        self.from_server = queue;
        for held in passing {
            self.serve(held);
        }
        if self.from_server.iter().any(HeldMessage::asks_for_roots) {
            self.actions.push(Action::Ask(Question::WhatIsApproved));
        }
    }

    /// The server cannot be slowed down while the gate lists, since its listing comes by the same pipe.
    pub(super) fn limit_what_is_held(&mut self) -> Result<(), Fault> {
        let is_quick = matches!(self.state, State::Listing { .. }) && !self.is_slow();
        if is_quick
            && self.clearance().is_some()
            && (self.from_server.bytes() > MAX_HELD_FOR_ORDER
                || (self.requests.any_answer_held() && self.requests.any_at_server()))
        {
            self.stop_holding_back();
        }
        while self.from_server.bytes() > MAX_QUEUED {
            let newest = self.from_server.take_last(HeldMessage::awaits_listing).ok_or(Fault::QueueFull)?;
            self.deliver_or_decline(newest.message.id().cloned(), Err(Fault::QueueFull));
        }
        Ok(())
    }

    /// Some servers list only once they have the client's roots, and the client answers only once greeted.
    pub(super) fn pass_roots_request(&mut self) {
        let Some(conversation) = self.state.conversation().filter(|_| self.is_slow()) else { return };
        let instructions = conversation.greeting.instructions.clone();
        let asked = self.from_server.extract(HeldMessage::asks_for_roots);
        let served = match &self.approved {
            Some(approved) => approved.serving_instructions(instructions.as_deref()),
            None => (self.config.first_use == FirstUse::Pin).then(|| instructions.clone()),
        };
        let may_go_on = self.config.on_drift != OnDrift::Block
            || self.may_pause()
            || self.config.first_use == FirstUse::Graded;
        if asked.is_empty() || !(served.is_some() || may_go_on) {
            // With no roots the server can still list, and the change can be reviewed.
            for id in asked.iter().filter_map(|held| held.message.id()) {
                self.actions.push(Action::ToServer(Message::result(id, &json!({ "roots": [] }))));
            }
            return;
        }
        let greets = |held: &HeldMessage| matches!(&held.content, Some(PinnedContent::Instructions(text)) if *text == instructions);
        let is_as_sent = served.as_ref() == Some(&instructions) && !self.may_pause();
        let approved = self.approved.as_ref().and_then(|approved| approved.newest().instructions.clone());
        let served = served.unwrap_or_else(|| match self.config.first_use {
            // Nothing is known to wait yet.
            FirstUse::Graded if self.approved.is_none() => None,
            _ => Some(with_reminder(approved, &self.config)),
        });
        for HeldMessage { message, .. } in self.from_server.extract(greets) {
            let id = message.id().cloned();
            let greeting =
                if is_as_sent { Ok(message) } else { promising_changes(message, served.as_deref()) };
            self.deliver_or_decline(id, greeting);
        }
        for held in asked {
            self.deliver(held.message);
        }
    }
}
