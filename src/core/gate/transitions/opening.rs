//! From the client's first request to the server's greeting, in either protocol generation.
//!
//! Revision 2026-07-28 has no handshake. The gate holds the answer to `server/discover`, or sends one itself if the
//! client opens with another request. It never sends one in a handshake session, because Python servers then refuse
//! `initialize`. If the server exits on one, mcp-pin exits too, which is the client's sign to start again.
//! A failed greeting reaches the client at once.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::core::gate::data::answers::{Greeting, PinnedContent};
use crate::core::gate::data::conversation::Conversation;
use crate::core::gate::data::state::{Greeted, Opener, Opening, State};
use crate::core::gate::data::tidy;
use crate::core::gate::data::view::with_instructions;
use crate::core::gate::{Action, Fault, Gate};
use crate::core::wire::protocol::stated_revision;
use crate::core::wire::{Id, Message};

const UNSUPPORTED_VERSION: i64 = -32022;
/// Long enough for a line end that is written apart from its line.
const FRAMING_GRACE: Duration = Duration::from_secs(2);
/// All of the client's requests wait for a server that is looked at again, and the client has no limit for that start.
const SECOND_LOOK_LIMIT: Duration = Duration::from_secs(20);

impl Gate {
    /// Whether the server has had a `server/discover` from the client and has not greeted since.
    /// Some servers exit on it, and clients take that exit as the sign to start again with a handshake.
    pub fn is_probing(&self) -> bool {
        match &self.state {
            State::Unopened { after_probe } => *after_probe,
            State::Greeting { opening, earlier: None } => {
                matches!(opening.opener, Opener::Probe | Opener::Handshake { after_probe: true, .. })
            }
            _ => false,
        }
    }

    pub fn awaits_greeting(&self) -> bool {
        matches!(self.state, State::Greeting { .. })
    }

    pub(super) fn open_with_handshake(&mut self, now: Instant, id: Id, request: Message) {
        let opener = Opener::Handshake { request: request.clone(), after_probe: self.is_probing() };
        self.open(now, id, opener, request);
    }

    /// The client's `request` keeps its place, and gets its turn once the server is cleared.
    pub(super) fn open_on_behalf(&mut self, now: Instant, meta: Value, request: Message) {
        self.from_client.put_back(request);
        let id = self.requests.fresh_id(|_| false);
        let discover = Message::request(&id, "server/discover", &json!({ "_meta": meta }));
        self.open(now, id, Opener::OnBehalf(meta), discover);
    }

    pub(super) fn open(&mut self, now: Instant, id: Id, opener: Opener, request: Message) {
        // How long a probe may go unanswered is the client's choice: it falls back when it has had enough.
        let is_limited = self.config.strict_timeout && !matches!(opener, Opener::Probe);
        let limit = is_limited.then_some(self.config.listing_timeout);
        let limit = limit
            .into_iter()
            .chain(self.is_looking_again().then_some(SECOND_LOOK_LIMIT))
            .min()
            .map(|it| now + it);
        let opening = Opening { id, opener, limit, framing: None };
        self.state = State::Greeting { opening, earlier: self.state.take().into_greeted() };
        self.forward(request);
    }

    pub(super) fn suspect_framing(&mut self, now: Instant) {
        if let State::Greeting { opening, .. } = &mut self.state {
            opening.framing.get_or_insert(now + FRAMING_GRACE);
        }
    }

    /// Takes the answer to the request that is to open the session. `meta` is that request's.
    pub(super) fn on_greeting(
        &mut self,
        now: Instant,
        meta: Option<Value>,
        answer: Message,
    ) -> Result<(), Fault> {
        let after_probe = self.is_probing();
        let State::Greeting { opening, earlier } = self.state.take() else { return Ok(()) };
        let conversation = match opening.opener {
            Opener::Handshake { request, .. } => self.hold_greeting(answer, None)?.map(|greeting| {
                self.actions.push(Action::ToServer(Message::notification("notifications/initialized", None)));
                Conversation::after_handshake(request, greeting)
            }),
            Opener::Probe => {
                self.hold_greeting(answer, meta.as_ref())?.map(|it| Conversation::stateless(meta, it))
            }
            Opener::OnBehalf(meta) => self.on_discovered(meta, answer)?,
            Opener::Resume(conversation) => Some(self.on_reopened(*conversation, &answer)?),
        };
        let greeted = match conversation {
            Some(conversation) => {
                Some(Greeted { conversation, clearance: earlier.and_then(|it| it.clearance) })
            }
            None => earlier,
        };
        match greeted {
            Some(greeted) => self.list(now, greeted, None, 0),
            None => self.state = State::Unopened { after_probe },
        }
        Ok(())
    }

    /// Takes the answer to a probe that the client had given up on, or to one in mid-session.
    pub(super) fn on_other_greeting(
        &mut self,
        now: Instant,
        meta: Option<Value>,
        answer: Message,
    ) -> Result<(), Fault> {
        let Some(greeting) = self.hold_greeting(answer, meta.as_ref())? else { return Ok(()) };
        if let Some(conversation) = self.state.conversation_mut() {
            if !conversation.has_handshake() {
                conversation.greeting = greeting;
                conversation.adopt(meta);
            }
            return Ok(());
        }
        let greeted = Greeted { conversation: Conversation::stateless(meta, greeting), clearance: None };
        match &mut self.state {
            State::Greeting { earlier, .. } => *earlier = Some(greeted),
            _ => self.list(now, greeted, None, 0),
        }
        Ok(())
    }

    /// Holds an answer that a session can be built on, and returns its greeting. Any other answer goes to the
    /// client at once, because one that speaks both generations waits for it in order to fall back.
    fn hold_greeting(&mut self, answer: Message, meta: Option<&Value>) -> Result<Option<Greeting>, Fault> {
        if answer.failed() {
            self.deliver(answer);
            return Ok(None);
        }
        let greeting = Greeting::read(answer.body())?;
        let (answer, instructions) = (tidy::greeting(answer)?, greeting.instructions.as_deref());
        if greeting.supports(meta.and_then(stated_revision)) {
            self.hold(answer, Some(PinnedContent::Instructions(greeting.instructions.clone())));
            return Ok(Some(greeting));
        }
        // Nothing can be listed in that revision, so no verdict will cover these instructions.
        let are_approved = self.approved.as_ref().is_some_and(|it| it.holds_instructions(instructions));
        self.deliver(if are_approved { answer } else { with_instructions(answer, None)? });
        Ok(None)
    }

    /// If our `server/discover` is declined, so is the request that it was sent for.
    fn on_discovered(&mut self, meta: Value, answer: Message) -> Result<Option<Conversation>, Fault> {
        let greeting = (!answer.failed()).then(|| Greeting::read(answer.body())).transpose()?;
        let revision = stated_revision(&meta);
        let declined = match greeting {
            Some(greeting) if greeting.supports(revision) => {
                return Ok(Some(Conversation::stateless(Some(meta), greeting)));
            }
            Some(greeting) => {
                let data = json!({ "supported": greeting.revisions, "requested": revision });
                Some(
                    json!({ "code": UNSUPPORTED_VERSION, "message": "Unsupported protocol version", "data": data }),
                )
            }
            None => None,
        };
        if let Some(id) = self.from_client.pop().as_ref().and_then(Message::id) {
            self.deliver(declined.map_or_else(|| answer.with_id(id), |error| Message::error(id, &error)));
        }
        Ok(None)
    }
}
