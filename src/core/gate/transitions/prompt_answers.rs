//! Finds out what a prompt answers, when the client gets an answer that no approved body gives.
//!
//! A session asks for no prompt unless the client has, since a server that takes one request at a time would keep
//! calls waiting. The answer is set aside while it is [probed](super::prompt_probe), and the gate stays open. The
//! body that comes of that is judged with the next listing, as a first sight or as a change.

use std::time::{Duration, Instant};

use crate::core::gate::data::answers::PinnedContent;
use crate::core::gate::data::bodies::{MAX_ANSWER_BYTES, PromptRequest, pinned_part};
use crate::core::gate::data::fault::FaultScope;
use crate::core::gate::data::prompt_probe::{ProbeStep, PromptProbe};
use crate::core::gate::data::requests::Stage;
use crate::core::gate::data::state::{AfterVerdict, State};
use crate::core::gate::{Action, Fault, Gate};
use crate::core::surface::{Body, Definition, Kind, NotPinned};
use crate::core::wire::{Id, Message};

/// A prompt that took longer than this is not asked for again, so a call never waits long behind a probe.
const QUICK: Duration = Duration::from_secs(1);
/// For all the requests of one probe.
const PROBE_LIMIT: Duration = Duration::from_secs(5);

/// An answer that waits for its probe.
pub struct ProbedAnswer {
    answer: Message,
    request: PromptRequest,
    probe: PromptProbe,
    /// Our request that is out.
    awaited: Id,
    limit: Instant,
    /// Whether a request of the client's went out before ours, and may be what the server is slow over.
    is_behind_a_call: bool,
}

impl Gate {
    pub(super) fn on_prompt_answer(
        &mut self,
        now: Instant,
        id: &Id,
        answer: Message,
        request: PromptRequest,
    ) {
        let (mode, seen) = (self.config.prompt_bodies, self.clearance().map(|it| it.seen()));
        let listed = seen.and_then(|it| it[Kind::Prompt].named(&request.name).first()).cloned();
        let approved = self.clearance().map(|it| it.bodies_of(&request.name)).unwrap_or_default();
        let is_quick = request.forwarded.is_none_or(|time| now.duration_since(time) < QUICK);
        // A change that waits already needs no second probe.
        let waiting = seen.into_iter().flat_map(|it| it[Kind::Body].named(&request.name));
        let is_known = waiting
            .filter(|it| !approved.iter().any(|body| body.counts_as(it)))
            .any(|it| Body(it).is_pinned() && request.is_answered_by(std::slice::from_ref(it), &answer));
        let needs_a_look = !request.passes(mode, &approved, &answer);
        let Some(prompt) = listed.filter(|_| needs_a_look && !is_known) else {
            return self.hold_for_listing(now, answer, PinnedContent::PromptText { request, body: None });
        };
        let was_never_judged = approved.iter().map(Body).any(|it| !it.is_pinned() && !it.is_judged());
        let reason = match pinned_part(&answer) {
            // An earlier release let it pass unread. It stays so, since a person may have approved that.
            _ if was_never_judged => NotPinned::PassedUnread,
            _ if answer.body().len() > MAX_ANSWER_BYTES => NotPinned::IsTooLarge,
            _ if !is_quick => NotPinned::IsSlow,
            None => NotPinned::IsUnreadable,
            Some(part) => {
                let real = Some((request.arguments.clone(), part));
                let mut probe = PromptProbe::new(&prompt, approved, real, self.requests.seed());
                let (first, awaited, limit) = (probe.begin(), id.clone(), now + PROBE_LIMIT);
                self.requests.set_stage(id, Stage::Answered);
                return self.go_on_probing(
                    now,
                    ProbedAnswer { answer, request, probe, awaited, limit, is_behind_a_call: false },
                    first,
                );
            }
        };
        self.hold_with_body(now, answer, request, Err(reason));
    }

    fn go_on_probing(&mut self, now: Instant, probed: ProbedAnswer, next: ProbeStep) {
        match next {
            ProbeStep::Ask(params) => {
                let awaited = self.requests.fresh_id(|_| false);
                let request =
                    self.state.conversation().map(|it| it.own_request(&awaited, "prompts/get", params));
                self.actions.extend(request.map(Action::ToServer));
                let is_behind_a_call = self.requests.any_at_server();
                self.probed.push(ProbedAnswer { awaited, is_behind_a_call, ..probed });
            }
            ProbeStep::Done(outcome) => self.hold_with_body(now, probed.answer, probed.request, outcome),
        }
    }

    fn hold_with_body(
        &mut self,
        now: Instant,
        answer: Message,
        request: PromptRequest,
        outcome: Result<Definition, NotPinned>,
    ) {
        let body = outcome.unwrap_or_else(|reason| self.body_not_pinned(&answer, &request, reason));
        self.hold_for_listing(now, answer, PinnedContent::PromptText { request, body: Some(body) });
    }

    fn body_not_pinned(&self, answer: &Message, request: &PromptRequest, reason: NotPinned) -> Definition {
        let approved = self.clearance().map(|it| it.bodies_of(&request.name)).unwrap_or_default();
        let was_pinned = approved.iter().any(|it| Body(it).is_pinned());
        let needs_review = was_pinned || request.needs_review(self.config.first_sight, answer);
        Body::judged(&request.name, reason, needs_review.then(|| request.sample(answer)))
    }

    /// A server that does not check its arguments can die of made-up ones. That is put on record, so it happens once.
    /// Returns false if no probe was out.
    pub(super) fn end_after_fatal_probe(&mut self) -> bool {
        let State::Open(cleared) = &self.state else { return false };
        let Some(ProbedAnswer { answer, request, .. }) = self.probed.last() else { return false };
        let mut surface = cleared.clearance.seen().clone();
        surface[Kind::Body].put(self.body_not_pinned(answer, request, NotPinned::RefusesMarkers));
        let observation = cleared.conversation.observation(surface, true);
        let refusal =
            Fault::DiedOfProbe.refusal(FaultScope::Session, &self.config.label, &self.config.review_step);
        if let Some(greeted) = self.state.take().into_greeted() {
            self.ask_for_verdict(greeted, observation, AfterVerdict::Refuse(refusal));
        }
        true
    }

    pub(super) fn is_probe(&self, id: &Id) -> bool {
        self.probed.iter().any(|it| it.awaited == *id)
    }

    /// `None` is for a request that failed on its way, or an answer that could not be read.
    pub(super) fn on_probe_answer(&mut self, now: Instant, id: &Id, answer: Option<&Message>) {
        let Some(mut probed) = self.probed.extract_if(.., |it| it.awaited == *id).next() else { return };
        let next = probed.probe.take(answer);
        self.go_on_probing(now, probed, next);
    }

    pub(super) fn probe_deadline(&self) -> Option<Instant> {
        self.probed.iter().map(|it| it.limit).min()
    }

    pub(super) fn give_up_on_slow_probes(&mut self, now: Instant) {
        for slow in Vec::from_iter(self.probed.extract_if(.., |it| it.limit <= now)) {
            self.requests.abandon(slow.awaited, None);
            // Another try would keep calls waiting again.
            let reason = if slow.is_behind_a_call { NotPinned::IsSlow } else { NotPinned::IsSlowToProbe };
            self.hold_with_body(now, slow.answer, slow.request, Err(reason));
        }
    }

    /// For a request that the client has cancelled.
    pub(super) fn drop_probe_for(&mut self, id: &Id) {
        for dropped in self.probed.extract_if(.., |it| it.answer.id() == Some(id)) {
            self.requests.abandon(dropped.awaited, None);
        }
    }
}
