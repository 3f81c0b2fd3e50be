//! The gate's own listing of the whole surface, from the first request to the verdict.
//!
//! A listing asks for every kind that the server advertises, the approval holds or the client was shown.
//! The tools must come. If they do not, a session that was never cleared ends, and any other becomes
//! [`State::Unconfirmed`]. Either way, whatever the client was about to be shown is judged first.
//!
//! "Method not found" means an empty list. Another kind than tools that fails, or stays silent, stays as approved.
//! A change that is announced meanwhile has its kind listed again. After five rounds the listing counts as failed.
//! What the client was about to be shown is added to what the gate finds, so a server gains nothing by showing the
//! gate something else.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::core::change::Verdict;
use crate::core::gate::data::announcements::RelistReason;
use crate::core::gate::data::answers::{Greeting, PinnedContent};
use crate::core::gate::data::conversation::Conversation;
use crate::core::gate::data::follow_ups::FollowUpPlanner;
use crate::core::gate::data::held::HeldMessage;
use crate::core::gate::data::listing::{FollowUps, ListingProgress, OwnRequest};
use crate::core::gate::data::pages::{Pages, Progress};
use crate::core::gate::data::requests::needs_open_gate;
use crate::core::gate::data::state::{AfterVerdict, Cleared, Greeted, Retry, State};
use crate::core::gate::{Action, Fault, Gate, Note, Question, Refusal, SILENCE};
use crate::core::surface::{Definition, Kind, Observation};
use crate::core::wire::{Id, Message};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

impl Gate {
    /// Closes the gate until a fresh listing has matched.
    pub(super) fn relist(&mut self, now: Instant, relist: RelistReason) {
        match &mut self.state {
            State::Open(cleared) => match cleared.conversation.announcements.next_turn(now, relist) {
                Some(due) => self.put_listing_off(due),
                None => self.start_listing(now, None),
            },
            State::Unconfirmed { .. } if relist == RelistReason::Unchecked => self.start_listing(now, None),
            State::Listing { listing, .. } => listing.relist = listing.relist.max(Some(relist)),
            State::Judging { then: then @ AfterVerdict::Open, .. } => *then = AfterVerdict::ListAgain,
            // A listing lies ahead in any case.
            _ => {}
        }
    }

    fn put_listing_off(&mut self, due: Instant) {
        self.state = match self.state.take() {
            State::Open(cleared) => State::Unconfirmed { cleared, retry: Retry { failures: 0, due } },
            other => other,
        };
    }

    pub(super) fn start_listing(&mut self, now: Instant, evidence: Option<PinnedContent>) {
        let failures = if let State::Unconfirmed { retry, .. } = &self.state { retry.failures } else { 0 };
        if let Some(greeted) = self.state.take().into_greeted() {
            self.list(now, greeted, evidence, failures);
        }
    }

    pub(super) fn list(
        &mut self,
        now: Instant,
        greeted: Greeted,
        evidence: Option<PinnedContent>,
        failures: u32,
    ) {
        let known = greeted.clearance.as_ref().map(|clearance| clearance.seen());
        let known = known.or(self.approved.as_ref().map(|approved| approved.newest()));
        let mut known = known.cloned().unwrap_or_default();
        if let Some(approved) = &self.approved {
            // Only content that waits for review is carried along. What is approved may be replaced by another session.
            for kind in Kind::CONTENT {
                let waits = |it: &&Definition| greeted.clearance.is_some() && !approved.holds(kind, it);
                known[kind] = known[kind].iter().filter(waits).cloned().collect();
            }
        }
        // The answers to a background listing may be older than this one's.
        self.abandon_background_listing(&Kind::LISTED);
        let listing = ListingProgress::new(now, known, evidence, failures);
        self.start_round(now, greeted, Box::new(listing));
    }

    /// Another session may be another server, so it is checked as the first was.
    pub(super) fn on_renewed(&mut self, now: Instant, answer: &Message) -> Result<(), Fault> {
        let greeting = Greeting::read(answer.body())?;
        self.actions.push(Action::ToServer(Message::notification("notifications/initialized", None)));
        if let Some(conversation) = self.state.conversation_mut() {
            conversation.greeting = greeting;
            if let Some(setup) = conversation.setup() {
                setup.owe_all();
            }
        }
        match self.take_listing() {
            Some((greeted, listing)) if listing.is_last_round() => {
                let refusal = self.refusal_for(&greeted, &Fault::KeepsExpiring);
                self.fail_listing(now, greeted, listing, refusal);
            }
            Some((greeted, mut listing)) => {
                listing.relist = Some(RelistReason::Unchecked);
                self.start_round(now, greeted, listing);
            }
            None => self.relist(now, RelistReason::Unchecked),
        }
        Ok(())
    }

    fn start_round(&mut self, now: Instant, mut greeted: Greeted, mut listing: Box<ListingProgress>) {
        // Listing the rest again would give a server that announces after each answer no round without that.
        let is_only_announced = listing.relist == Some(RelistReason::Announced);
        let announced = std::mem::take(&mut listing.announced);
        self.abandon_pending(&mut listing);
        (listing.relist, listing.silence, listing.limit) = (None, None, now + self.config.listing_timeout);
        listing.rounds += 1;
        listing.follow_ups = FollowUps::NotBegun;
        for setting in greeted.conversation.setup().map(|setup| setup.owed()).unwrap_or_default() {
            let id = self.requests.fresh_id(|id| listing.awaits(id));
            self.actions.push(Action::ToServer(setting.request(&id)));
            listing.pending.push((id, OwnRequest::Setting(setting)));
        }
        for kind in Kind::LISTED {
            let advertised = greeted.conversation.greeting.advertised.contains(&kind);
            let approved = self.approved.as_ref().is_some_and(|approved| approved.has_any(kind));
            let shown = listing
                .evidence
                .as_ref()
                .and_then(PinnedContent::definitions)
                .is_some_and(|(it, ..)| it == kind);
            let is_wanted = (advertised || approved || shown || !listing.surface[kind].is_empty())
                && (!is_only_announced || announced.contains(&kind));
            // A kind that was given up on would cost each further round the same wait.
            if is_wanted && !listing.unlisted.contains(&kind) {
                self.ask_for_page(&greeted.conversation, &mut listing, Pages::new(kind), None);
            }
        }
        self.continue_listing(now, greeted, listing);
    }

    fn ask_for_page(
        &mut self,
        with: &Conversation,
        listing: &mut ListingProgress,
        pages: Pages,
        cursor: Option<Value>,
    ) {
        let id = self.requests.fresh_id(|id| listing.awaits(id));
        self.actions.push(Action::ToServer(pages.request(&id, with, cursor)));
        listing.pending.push((id, OwnRequest::Page(pages)));
        listing.silence = None;
    }

    /// Takes the server's answer to one of our own requests; `None` if it could not be read.
    pub(super) fn on_own_answer(&mut self, now: Instant, id: &Id, answer: Option<&Message>) {
        let Some((mut greeted, mut listing)) = self.take_listing() else { return };
        match listing.take(id) {
            Some(OwnRequest::Page(mut pages)) => {
                let kind = pages.kind;
                match answer.map_or(Ok(Progress::Failed { server_said: None }), |answer| {
                    pages.take(answer, &mut self.page_reader)
                }) {
                    Ok(Progress::Next(cursor)) => {
                        self.ask_for_page(&greeted.conversation, &mut listing, pages, Some(cursor));
                    }
                    Ok(Progress::Done(set)) => listing.surface[kind] = set,
                    Ok(Progress::Failed { server_said }) if kind == Kind::Tool => {
                        let refusal = self.refusal_for(&greeted, &Fault::ListingFailed { kind, server_said });
                        return self.fail_listing(now, greeted, listing, refusal);
                    }
                    Ok(Progress::Failed { .. }) => self.give_up_on(&mut listing, kind),
                    // The client's own request for skills meets the same fault, and only that is refused.
                    Err(_) if kind == Kind::Skill => self.give_up_on(&mut listing, kind),
                    Err(fault) => {
                        self.state = State::Listing { greeted, listing };
                        return self.end(self.refusal(&fault));
                    }
                }
            }
            Some(OwnRequest::Setting(setting)) => {
                if let Some(setup) = greeted.conversation.setup() {
                    setup.told(&setting);
                }
            }
            Some(OwnRequest::FollowUp(follow_up)) => {
                self.follow_ups().take_answer(&mut listing, follow_up, answer)
            }
            None => {}
        }
        self.continue_listing(now, greeted, listing);
    }

    /// One of our own requests has not reached a remote server, or its answer has not reached us.
    pub(super) fn on_own_request_failed(&mut self, now: Instant, id: &Id, refusal: Refusal) {
        let Some((greeted, mut listing)) = self.take_listing() else { return };
        let asked = listing.take(id);
        if matches!(asked, Some(OwnRequest::FollowUp(_))) {
            self.abandon_pending(&mut listing);
            listing.follow_ups = FollowUps::Done;
        }
        let kind = asked.and_then(|asked| asked.kind());
        if kind == Some(Kind::Tool) {
            return self.fail_listing(now, greeted, listing, refusal);
        }
        // A setting stays owed, and goes out again with the next listing.
        self.actions.push(Action::Note(Note::RequestFailed(refusal)));
        if let Some(kind) = kind {
            self.give_up_on(&mut listing, kind);
        }
        self.continue_listing(now, greeted, listing);
    }

    pub(super) fn give_up_on_silent_kinds(&mut self, now: Instant) {
        let Some((greeted, mut listing)) = self.take_listing() else { return };
        for kind in self.abandon_pending(&mut listing) {
            self.give_up_on(&mut listing, kind);
        }
        self.follow_ups().give_up(&mut listing);
        self.continue_listing(now, greeted, listing);
    }

    pub(super) fn on_listing_timeout(&mut self, now: Instant) {
        let State::Listing { listing, .. } = &mut self.state else { return };
        if !listing.awaits_tools() {
            self.give_up_on_silent_kinds(now);
        } else if !self.config.strict_timeout && listing.evidence.is_none() && self.requests.any_at_server() {
            // A server that takes one request at a time lists only when that call is done.
            listing.limit = now + self.config.listing_timeout;
        } else if let Some((greeted, listing)) = self.take_listing() {
            let refusal = self.refusal_for(&greeted, &Fault::ListingTimeout);
            self.fail_listing(now, greeted, listing, refusal);
        }
    }

    fn give_up_on(&mut self, listing: &mut ListingProgress, kind: Kind) {
        self.actions.push(Action::Note(Note::KindUnlisted(kind)));
        listing.unlisted.push(kind);
    }

    /// Stops waiting for our open requests, and returns the kinds that they were for.
    fn abandon_pending(&mut self, listing: &mut ListingProgress) -> Vec<Kind> {
        let mut kinds = Vec::new();
        for (id, asked) in listing.pending.drain(..) {
            kinds.extend(asked.kind());
            let first_page = if let OwnRequest::Page(pages) = &asked { pages.awaited_first() } else { None };
            self.requests.abandon(id, first_page);
        }
        kinds
    }

    fn follow_ups(&self) -> FollowUpPlanner<'_> {
        let (approved, config) = (self.approved.as_ref(), &self.config);
        FollowUpPlanner { approved, config, held: &self.from_server, seed: self.requests.seed() }
    }

    fn continue_listing(&mut self, now: Instant, greeted: Greeted, mut listing: Box<ListingProgress>) {
        if listing.pending.is_empty() && !listing.needs_another_round() {
            // Follow-ups have a time limit of their own.
            listing.silence.take_if(|_| matches!(listing.follow_ups, FollowUps::NotBegun));
            for (method, params, follow_up) in self.follow_ups().next_requests(&mut listing) {
                let id = self.requests.fresh_id(|id| listing.awaits(id));
                self.actions.push(Action::ToServer(greeted.conversation.own_request(&id, method, params)));
                listing.pending.push((id, OwnRequest::FollowUp(follow_up)));
            }
        }
        if !listing.pending.is_empty() {
            if !listing.awaits_tools() {
                let silence = if greeted.clearance.is_some() { SILENCE } else { self.config.first_silence };
                listing.silence.get_or_insert(now + silence);
            }
            self.state = State::Listing { greeted, listing };
        } else if listing.needs_another_round() {
            self.start_round(now, greeted, listing);
        } else if listing.relist.is_some() {
            // What was listed is judged, and is already out of date, so no call goes out on it.
            let refusal = self.request_refusal(&Fault::KeepsAnnouncing);
            let then = self.put_off_after_failure(now, &listing, refusal);
            self.conclude(now, greeted, *listing, then);
        } else {
            self.conclude(now, greeted, *listing, AfterVerdict::Open);
        }
    }

    /// A failed listing costs the session only if that was never cleared.
    fn refusal_for(&self, greeted: &Greeted, fault: &Fault) -> Refusal {
        if greeted.clearance.is_some() { self.request_refusal(fault) } else { self.refusal(fault) }
    }

    fn fail_listing(
        &mut self,
        now: Instant,
        greeted: Greeted,
        mut listing: Box<ListingProgress>,
        refusal: Refusal,
    ) {
        let Greeted { conversation, clearance: Some(clearance) } = greeted else {
            return self.refuse(refusal);
        };
        self.abandon_pending(&mut listing);
        let (cleared, then) =
            (Cleared { conversation, clearance }, self.put_off_after_failure(now, &listing, refusal));
        if listing.evidence.is_some() {
            self.conclude(now, cleared.into(), *listing, then);
        } else {
            self.proceed(now, cleared, then);
        }
    }

    fn put_off_after_failure(
        &mut self,
        now: Instant,
        listing: &ListingProgress,
        refusal: Refusal,
    ) -> AfterVerdict {
        if listing.failures == 0 {
            self.actions.push(Action::Note(Note::ListingFailed(refusal.clone())));
        }
        let pause = FIRST_RETRY.saturating_mul(2u32.saturating_pow(listing.failures)).min(LONGEST_RETRY);
        let retry = Retry { failures: listing.failures.saturating_add(1), due: now + pause };
        AfterVerdict::Unconfirmed { retry, refusal }
    }

    fn conclude(&mut self, now: Instant, greeted: Greeted, mut listing: ListingProgress, then: AfterVerdict) {
        let Greeted { conversation, mut clearance } = greeted;
        clearance.iter().for_each(|it| self.add_held_content(it, &mut listing.surface));
        let observation = listing.into_observation(&conversation, &self.config.scope, clearance.is_some());
        match clearance.take_if(|clearance| clearance.extend_to(&observation.surface)) {
            Some(clearance) => self.proceed(now, Cleared { conversation, clearance }, then),
            None => self.ask_for_verdict(Greeted { conversation, clearance }, observation, then),
        }
    }

    pub(super) fn ask_for_verdict(&mut self, greeted: Greeted, observation: Observation, then: AfterVerdict) {
        self.actions.push(Action::Ask(Question::Judge(Box::new(observation))));
        self.state = State::Judging { greeted, then };
    }

    /// Asks for a new verdict on the same surface, if what is approved has moved since the last one.
    pub(super) fn reconsider(&mut self) -> bool {
        let State::Open(Cleared { conversation, clearance }) = &self.state else { return false };
        if self.approved.as_ref().is_none_or(|approved| approved.is_same(clearance.approved())) {
            return false;
        }
        let observation = conversation.observation(clearance.seen().clone(), true);
        if let Some(greeted) = self.state.take().into_greeted() {
            self.ask_for_verdict(greeted, observation, AfterVerdict::Open);
        }
        true
    }

    pub(super) fn on_verdict(&mut self, now: Instant, verdict: Verdict) {
        match (self.state.take(), verdict) {
            (state @ State::Judging { .. }, Verdict::Blocks { summary, approved }) => {
                self.state = state;
                self.block(
                    Refusal::blocked(&self.config.label, &summary, &self.config.review_step),
                    approved,
                );
            }
            (
                State::Judging { greeted, then },
                Verdict::Matches(clearance) | Verdict::Withholds(clearance),
            ) => {
                let Greeted { mut conversation, clearance: former } = greeted;
                if let Some(former) = &former {
                    let changed = self.view(former).differences(&self.view(&clearance));
                    self.announce(conversation.has_handshake(), changed);
                }
                if std::mem::take(&mut conversation.has_old_lists) {
                    self.announce(conversation.has_handshake(), conversation.kinds_with(clearance.seen()));
                }
                (self.approved, self.interrupted_pause) = (Some(clearance.approved().clone()), None);
                self.proceed(now, Cleared { conversation, clearance }, then);
            }
            // A verdict that was not asked for opens nothing.
            (state, _) => self.state = state,
        }
    }

    fn proceed(&mut self, now: Instant, cleared: Cleared, then: AfterVerdict) {
        match then {
            AfterVerdict::Open => self.state = State::Open(cleared),
            AfterVerdict::ListAgain => self.list(now, cleared.into(), None, 0),
            AfterVerdict::Refuse(refusal) => self.refuse(refusal),
            AfterVerdict::Unconfirmed { retry, refusal } => {
                let calls = self.from_client.extract(needs_open_gate);
                let prompts = self.from_server.extract(HeldMessage::awaits_listing);
                for id in calls.iter().chain(prompts.iter().map(AsRef::as_ref)).filter_map(Message::id) {
                    self.answer_with(id, &refusal);
                }
                self.state = State::Unconfirmed { cleared, retry };
            }
        }
    }

    pub(super) fn take_listing(&mut self) -> Option<(Greeted, Box<ListingProgress>)> {
        match self.state.take() {
            State::Listing { greeted, listing } => Some((greeted, listing)),
            other => {
                self.state = other;
                None
            }
        }
    }
}
