//! The gate's own listing of the whole surface, from the first request to the decision.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::answers::{Content, Greeting};
use super::listing::{Listing, Progress};
use super::{Action, Fault, Gate, Note, Phase, Sighting};
use crate::surface::{Kind, Surface};
use crate::wire::{Id, Message};

/// After this long the server may be waiting for the client.
const PATIENCE: Duration = Duration::from_secs(1);
/// Some servers ignore a method they do not know. Once the tools are in, silence this long is taken for that.
const SILENCE: Duration = Duration::from_secs(2);
const THOROUGH_SILENCE: Duration = Duration::from_secs(20);
/// A server that announces a change during every listing must not keep the gate shut for ever.
const MAX_ROUNDS: u32 = 5;

pub struct Check {
    pending: Vec<(Id, Listing)>,
    /// Starts as what was known, which stands for any kind that cannot be listed.
    surface: Surface,
    /// What the client was about to be shown. It counts even if the server shows us something else.
    evidence: Option<Content>,
    rounds: u32,
    deadline: Instant,
    patience: Option<Instant>,
    silence: Option<Instant>,
}

impl Check {
    pub fn awaits(&self, id: &Id) -> bool {
        self.pending.iter().any(|(pending, _)| pending == id)
    }

    pub fn is_for_tools(&self, id: &Id) -> bool {
        self.pending.iter().any(|(pending, listing)| pending == id && listing.kind == Kind::Tool)
    }

    pub fn is_slow(&self) -> bool {
        self.patience.is_none()
    }

    pub fn next_deadline(&self) -> Instant {
        self.patience.into_iter().chain(self.silence).fold(self.deadline, Instant::min)
    }

    fn awaits_tools(&self) -> bool {
        self.pending.iter().any(|(_, listing)| listing.kind == Kind::Tool)
    }
}

impl Gate {
    pub(super) fn start_check(&mut self, now: Instant, evidence: Option<Content>) {
        let known = self.clearance.as_ref().map(|clearance| clearance.seen());
        let known = known.or(self.config.pinned.as_ref().map(|pinned| pinned.newest()));
        let check = Check {
            pending: Vec::new(),
            surface: known.cloned().unwrap_or_default(),
            evidence,
            rounds: 0,
            deadline: now,
            patience: Some(now + PATIENCE),
            silence: None,
        };
        self.start_round(now, Box::new(check));
    }

    /// Another session may be another server, so it is checked as the first was.
    pub(super) fn on_renewed(&mut self, now: Instant, greeting: &Message) -> Result<(), Fault> {
        (self.greeting, self.must_list) = (Some(Greeting::read(greeting.body())?), true);
        self.actions.push(Action::ToServer(Message::notification("notifications/initialized", None)));
        if let Some(mut check) = self.take_check() {
            check.pending.clear();
            self.start_round(now, check);
        }
        Ok(())
    }

    fn start_round(&mut self, now: Instant, mut check: Box<Check>) {
        (self.must_list, self.announced) = (false, false);
        check.rounds += 1;
        check.deadline = now + self.config.listing_timeout;
        for kind in Kind::ALL {
            let advertised =
                self.greeting.as_ref().is_some_and(|greeting| greeting.advertised.contains(&kind));
            let pinned = self.approved().is_some_and(|approved| approved.has_any(kind));
            let shown = matches!(&check.evidence, Some(Content::Page { kind: shown, .. }) if *shown == kind);
            if advertised || pinned || shown || !check.surface[kind].is_empty() {
                self.ask_for_page(&mut check, Listing::new(kind), None);
            }
        }
        self.continue_check(now, check);
    }

    fn ask_for_page(&mut self, check: &mut Check, listing: Listing, cursor: Option<Value>) {
        let id = self.requests.fresh_id(|id| check.awaits(id));
        let mut params = self.own_params();
        if let Some(cursor) = cursor {
            params["cursor"] = cursor;
        }
        self.actions.push(Action::ToServer(Message::request(&id, listing.kind.list_method(), &params)));
        check.pending.push((id, listing));
    }

    pub(super) fn own_params(&self) -> Value {
        self.meta.as_ref().map_or_else(|| json!({}), |meta| json!({ "_meta": meta }))
    }

    /// Takes the server's answer to one of our own requests; `None` if it could not be read.
    pub(super) fn on_own_page(
        &mut self,
        now: Instant,
        id: &Id,
        answer: Option<&Message>,
    ) -> Result<(), Fault> {
        let Some(mut check) = self.take_check() else { return Ok(()) };
        if let Some(index) = check.pending.iter().position(|(pending, _)| pending == id) {
            let (_, mut listing) = check.pending.remove(index);
            let kind = listing.kind;
            match answer.map_or(Ok(Progress::Failed { server_said: None }), |answer| listing.take(answer))? {
                Progress::Next(cursor) => self.ask_for_page(&mut check, listing, Some(cursor)),
                Progress::Done(set) => check.surface[kind] = set,
                Progress::Failed { server_said } => {
                    self.give_up_on(&mut check, kind, Fault::ListingFailed { kind, server_said })?;
                }
            }
        }
        self.continue_check(now, check);
        Ok(())
    }

    fn give_up_on(&mut self, check: &mut Check, kind: Kind, fault: Fault) -> Result<(), Fault> {
        if kind != Kind::Tool {
            self.actions.push(Action::Note(Note::KindUnread(kind)));
            return Ok(());
        }
        // A server must not keep what it showed the client out of review by failing to list again.
        let only_for_evidence = check.evidence.is_some() && check.rounds == 1;
        if only_for_evidence { Ok(()) } else { Err(fault) }
    }

    pub(super) fn check_time(&mut self, now: Instant) -> Result<(), Fault> {
        let Some(mut check) = self.take_check() else { return Ok(()) };
        if check.patience.take_if(|until| *until <= now).is_some() {
            self.pass_call_traffic();
        }
        if now < check.silence.map_or(check.deadline, |silence| silence.min(check.deadline)) {
            self.phase = Phase::Checking(check);
            return Ok(());
        }
        if check.awaits_tools() && !self.config.strict_timeout && self.requests.any_call_at_server() {
            // A server that takes one request at a time lists only when that call is done.
            check.deadline = now + self.config.listing_timeout;
        } else {
            for (_, listing) in std::mem::take(&mut check.pending) {
                self.give_up_on(&mut check, listing.kind, Fault::ListingTimeout)?;
            }
        }
        self.continue_check(now, check);
        Ok(())
    }

    fn continue_check(&mut self, now: Instant, mut check: Box<Check>) {
        if !check.pending.is_empty() {
            let silence =
                if self.config.thorough && !self.was_cleared() { THOROUGH_SILENCE } else { SILENCE };
            check.silence = (!check.awaits_tools()).then(|| now + silence);
            self.phase = Phase::Checking(check);
        } else if self.must_list || (self.announced && check.rounds < MAX_ROUNDS) {
            self.start_round(now, check);
        } else {
            self.announced = false;
            self.conclude(*check);
        }
    }

    fn conclude(&mut self, Check { mut surface, evidence, .. }: Check) {
        surface.instructions = self.greeting.as_ref().and_then(|greeting| greeting.instructions.clone());
        match evidence {
            Some(Content::Instructions(instructions)) => surface.instructions = instructions,
            Some(Content::Page { kind, definitions, whole }) => {
                let shown = definitions.into_iter().collect();
                surface[kind] = if whole { shown } else { surface[kind].overlaid(&shown) };
            }
            Some(Content::PromptText { .. }) | None => {}
        }
        if self.clearance.as_mut().is_some_and(|clearance| clearance.extend_to(&surface)) {
            self.phase = Phase::Idle;
        } else {
            self.ask_for_decision(surface);
        }
    }

    pub(super) fn ask_for_decision(&mut self, surface: Surface) {
        let sighting = Sighting { surface, client: self.client.clone(), mid_session: self.was_cleared() };
        self.actions.push(Action::Decide(sighting));
        (self.phase, self.reconsider) = (Phase::Deciding, false);
    }

    /// Leaves the gate closed, so that an early return cannot open it.
    fn take_check(&mut self) -> Option<Box<Check>> {
        match std::mem::replace(&mut self.phase, Phase::Deciding) {
            Phase::Checking(check) => Some(check),
            other => {
                self.phase = other;
                None
            }
        }
    }
}
