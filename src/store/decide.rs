//! What changes trust: first use, approve and forget. Each is one turn under the lock.
//!
//! A match or a change alters no trust, so a session gets that verdict from a [`Snapshot`] and logs it afterwards.

use std::time::Duration;

use serde_json::json;

use super::entry::Draft;
use super::error::{Result, StoreError};
use super::event::{LogEvent, Trusted};
use super::index::State;
use super::new_kinds::{add_missing_bodies, is_from_before_skills};
use super::pin::{Trust, Variant};
use super::{Change, Ledger, Pin, Server, ServerId, Snapshot, Store};
use crate::change::{Comparison, FirstUse, OnDrift, Verdict};
use crate::surface::{About, Approved, CodePin, Digest, Kind, Launch, Sighting, Surface, ToolScope};

pub const OTHER_LAUNCH: &str = "another program or package is launched";

/// What an approval does beside approving the change.
#[derive(Clone, Copy, Debug, Default)]
pub struct Manner {
    /// What was approved stays so.
    pub keep: bool,
    /// The fields that moved are marked as varying.
    pub varying: bool,
}

/// What a session saw.
pub struct Observation<'a> {
    pub server: &'a Server,
    pub launch: &'a Launch,
    /// The tree that it runs from.
    pub code: Option<&'a CodePin>,
    pub sighting: &'a Sighting,
    pub first_use: FirstUse,
    pub on_drift: OnDrift,
    /// The sighting has no tool outside it.
    pub scope: &'a ToolScope,
    /// The pin as the session last read it, which saves reading it again if it still stands.
    pub known_pin: Option<&'a Pin>,
}

/// What a verdict rests on.
pub enum Grounds {
    /// Of the server, or of a kind that it had not listed before. It has been logged.
    FirstUse(Pin),
    /// For the caller to [note](Store::note).
    Match(Pin),
    /// For the caller to [hold](Store::hold).
    Drift(Box<Change>),
    /// The pin has moved on to other code, and says nothing of this. The verdict is by the session's own pin.
    OldCode,
}

impl Observation<'_> {
    fn verdict(&self, pin: Option<&Pin>) -> Verdict {
        let approved = pin.map(|pin| pin.approved().within(self.scope));
        match pin.zip(approved.as_ref()) {
            Some((pin, approved)) if !pin.trust().launches.contains(self.launch) => {
                Verdict::Blocks { summary: OTHER_LAUNCH.into(), approved: approved.newest().clone() }
            }
            _ => Verdict::of(approved.as_ref(), &self.sighting.surface, self.on_drift),
        }
    }

    fn for_review(&self, pin: Option<&Pin>) -> Sighting {
        let mut sighting = self.sighting.clone();
        if let Some(pin) = pin {
            sighting.surface = for_review(&sighting.surface, pin.approved(), self.scope);
        }
        sighting
    }

    pub(super) fn runs_old_code(&self, pin: Option<&Pin>) -> bool {
        pin.is_some_and(|pin| pin.replaces(self.code))
    }
}

/// A surface as it is put to a person. What a session has no cause to judge stands as it is approved, so
/// approving the rest approves none of that.
pub fn for_review(seen: &Surface, approved: &Approved, scope: &ToolScope) -> Surface {
    let steady = approved.steadied(seen);
    let rest = approved.closest(&steady);
    scope.completed(steady, rest)
}

impl Store {
    /// Judges what a session saw by the pin as it is now. Only a first use takes the lock.
    pub fn decide(&self, seen: &Observation) -> Result<(Verdict, Grounds)> {
        let (judged, new_kinds) = self.read(|now| {
            let pin = now.pin_unless(&seen.server.id, seen.known_pin)?;
            let approval = pin.as_ref().and_then(|pin| now.approval_of(pin));
            let new_kinds = pin
                .as_ref()
                .and_then(|pin| now.new_kinds(seen, pin, approval.as_ref()))
                .map(|it| it.adds_anything);
            Ok((
                now.first_use(seen, pin.as_ref(), approval.as_ref()).is_none().then(|| now.judge(seen, pin)),
                new_kinds,
            ))
        })?;
        match (judged, new_kinds) {
            (Some(judged), None) => Ok(judged),
            (Some(judged), Some(false)) => {
                // It only notes that the server has no skills, so no session waits or fails for it.
                if judged.0.is_match() {
                    drop(
                        self.lock_within(Duration::ZERO)
                            .and_then(|mut ledger| ledger.take_in_new_kinds(seen)),
                    );
                }
                Ok(judged)
            }
            _ => self.decide_under_lock(seen),
        }
    }

    fn decide_under_lock(&self, seen: &Observation) -> Result<(Verdict, Grounds)> {
        let id = &seen.server.id;
        let mut ledger = self.lock_for_first_use()?;
        let has_grown = ledger.take_in_new_kinds(seen)?;
        let pin = ledger.pin(id)?;
        let approval = pin.as_ref().and_then(|pin| ledger.approval_of(pin));
        let Some((trust, unlisted)) = ledger.first_use(seen, pin.as_ref(), approval.as_ref()) else {
            return Ok(match ledger.judge(seen, pin) {
                (verdict, Grounds::Match(pin)) if has_grown => (verdict, Grounds::FirstUse(pin)),
                judged => judged,
            });
        };
        let pin =
            ledger.trust(seen.server, &trust, (unlisted, seen.sighting.about.clone()), LogEvent::Pin)?;
        Ok((seen.verdict(Some(&pin)), Grounds::FirstUse(pin)))
    }
}

impl Snapshot<'_> {
    /// Whether a server with no pin is really new, and not one whose pin was lost.
    pub fn is_first_use(&self, id: &ServerId) -> bool {
        self.index.standing(id).is_none_or(|standing| standing.state == State::Forgotten)
    }

    /// The change to hold before the server runs, if its launch is not the pinned one.
    pub fn other_launch(&self, pin: &Pin, launch: &Launch) -> Option<Change> {
        let is_pinned = pin.trust().launches.contains(launch);
        (!is_pinned).then(|| self.change(pin.server(), Some(pin.clone()), launch.clone(), None))
    }

    fn judge(&self, seen: &Observation, pin: Option<Pin>) -> (Verdict, Grounds) {
        if seen.runs_old_code(pin.as_ref()) {
            return (seen.verdict(seen.known_pin), Grounds::OldCode);
        }
        match (seen.verdict(pin.as_ref()), pin) {
            (verdict @ Verdict::Matches(_), Some(pin)) => (verdict, Grounds::Match(pin)),
            (verdict, pin) => {
                let sighting = seen.for_review(pin.as_ref());
                let change = self.change(seen.server, pin, seen.launch.clone(), Some(sighting));
                (verdict, Grounds::Drift(Box::new(change)))
            }
        }
    }

    /// What is approved without a review, if anything, and the kinds that will still have no word on them.
    fn first_use(
        &self,
        seen: &Observation,
        pin: Option<&Pin>,
        approval: Option<&Trusted>,
    ) -> Option<(Trust, Vec<Kind>)> {
        let Sighting { surface, client, mid_session, unlisted, .. } = seen.sighting;
        // A server that was held for its text must not get its pin, and end that review, by showing other text.
        let was_held = || {
            let id = &seen.server.id;
            self.known(id).is_some_and(|known| !known.changes.is_empty()) || self.store.has_latest(id)
        };
        if seen.first_use == FirstUse::Review
            || (seen.first_use == FirstUse::Graded && was_held())
            || seen.runs_old_code(pin)
        {
            return None;
        }
        let Some(pin) = pin else {
            // A session that has known a pin is no first use, even if that pin has been forgotten since.
            let is_new = !mid_session && seen.known_pin.is_none() && self.is_first_use(&seen.server.id);
            let variants = vec![Variant { client: client.clone(), surface: surface.clone() }];
            let (launches, code) = (vec![seen.launch.clone()], seen.code.cloned());
            let trust = Trust { launches, variants, varying: Vec::new(), code };
            return (is_new && seen.first_use.approves(None, surface)).then(|| (trust, unlisted.clone()));
        };
        let (still_unlisted, mut answered): (Vec<_>, Vec<_>) =
            never_listed(approval, pin).into_iter().partition(|kind| unlisted.contains(kind));
        // Those of a pin from before skills are for `new_kinds`.
        answered.retain(|&kind| kind != Kind::Skill || !is_from_before_skills(approval));
        let takes_instructions = approval.is_some_and(|it| it.about.instructions_unknown);
        if (answered.is_empty() && !takes_instructions) || !pin.trust().launches.contains(seen.launch) {
            return None;
        }
        let mut trust = pin.trust().clone();
        for variant in &mut trust.variants {
            for &kind in &answered {
                variant.surface[kind] = surface[kind].clone();
            }
            variant.surface.texts.take_from(&surface.texts);
            if takes_instructions {
                variant.surface.instructions = surface.instructions.clone();
            }
        }
        add_missing_bodies(&mut trust, surface);
        let approved = trust.approved()?.within(seen.scope);
        let steady = approved.steadied(surface);
        let is_all_that_is_new = approved.matches(&steady);
        (is_all_that_is_new && seen.first_use.approves(Some(pin.approved()), &steady))
            .then_some((trust, still_unlisted))
    }

    /// The kinds that the server has never listed when asked. The pin has no word on them yet. If its
    /// approval cannot be read there are none, and a late kind is held for review.
    pub fn unlisted(&self, pin: &Pin) -> Vec<Kind> {
        never_listed(self.approval_of(pin).as_ref(), pin)
    }

    /// Its entry holds the whole pin, so a start reads it only once.
    pub(super) fn approval_of(&self, pin: &Pin) -> Option<Trusted> {
        self.last_decision(&pin.server().id)?.trusted().cloned()
    }

    /// The server as it was when it was last approved, as far as the log can tell.
    pub fn about(&self, id: &ServerId) -> About {
        self.last_decision(id)
            .as_ref()
            .and_then(LogEvent::trusted)
            .map(|it| it.about.clone())
            .unwrap_or_default()
    }

    pub(super) fn last_decision(&self, id: &ServerId) -> Option<LogEvent> {
        Some(self.entry_at(self.index.standing(id)?.at).ok()?.event)
    }
}

impl Ledger<'_> {
    fn still_waiting(&self, server: &Server, shown: Digest) -> Result<Change> {
        let change = self.waiting(server)?.filter(|change| change.digest == shown);
        change.ok_or_else(|| StoreError::Stale(server.handle().into()))
    }

    /// Approves the change that was `shown`.
    pub fn approve(
        &mut self,
        server: &Server,
        shown: Digest,
        Manner { keep, varying }: Manner,
    ) -> Result<Pin> {
        let change = self.still_waiting(server, shown)?;
        let mut unlisted = match (&change.pin, &change.seen) {
            (Some(pin), _) => self.unlisted(pin),
            (None, Some(seen)) if !seen.mid_session => seen.unlisted.clone(),
            (None, _) => Vec::new(),
        };
        let mut trust = change.pin.as_ref().map(|pin| pin.trust().clone()).unwrap_or_default();
        if !trust.launches.contains(&change.launch) {
            trust.launches.retain(|_| keep);
            trust.launches.push(change.launch.clone());
            trust.code.take_if(|code| !trust.launches.iter().any(|launch| code.is_for(launch)));
        }
        if let Some(seen) = &change.seen {
            unlisted.retain(|kind| seen.unlisted.contains(kind));
            trust.variants.retain(|old| keep || change.only_adds_to(&old.surface));
            trust.variants.push(Variant { client: seen.client.clone(), surface: seen.surface.clone() });
        }
        let comparison = change.comparison();
        if let Some(comparison) = &comparison {
            trust.varying = comparison.carry_over(&trust.varying, varying);
            trust.drop_marks_on_what_is_gone();
        }
        let moved = comparison.as_ref().and_then(moved_digest);
        let about = change.seen.map_or_else(|| self.about(&server.id), |seen| seen.about);
        let event = |trusted| LogEvent::Approve { trusted, change: shown, keep, moved };
        self.trust(server, &trust, (unlisted, about), event)
    }

    /// Stops a change from waiting. The pin stays, so the change is held again if it comes back.
    pub fn reject(&mut self, server: &Server, shown: Digest) -> Result<()> {
        self.still_waiting(server, shown)?;
        self.log(server, &LogEvent::Reject { change: shown })
    }

    pub fn forget(&mut self, server: &Server) -> Result<()> {
        self.commit(&server.id, &Draft::new(Some(server), &LogEvent::Forget)).map(drop)
    }

    pub(super) fn trust(
        &mut self,
        server: &Server,
        trust: &Trust,
        remarks: (Vec<Kind>, About),
        event: impl FnOnce(Trusted) -> LogEvent,
    ) -> Result<Pin> {
        let pin = self.commit(&server.id, &approval(server, trust, remarks, event))?;
        pin.ok_or_else(|| {
            StoreError::damaged(&self.store.log_path(), None, "the new approval cannot be read back")
        })
    }
}

pub(super) fn never_listed(approval: Option<&Trusted>, pin: &Pin) -> Vec<Kind> {
    let named = approval.iter().flat_map(|it| &it.unlisted).copied();
    named
        .chain(is_from_before_skills(approval).then_some(Kind::Skill))
        .filter(|&kind| kind != Kind::Tool && !pin.approved().has_any(kind))
        .collect()
}

/// An entry from which the pin can be rebuilt.
pub fn approval(
    server: &Server,
    trust: &Trust,
    (unlisted, about): (Vec<Kind>, About),
    event: impl FnOnce(Trusted) -> LogEvent,
) -> Draft {
    let surface = trust.variants.last().map(|variant| variant.surface.unordered_digest());
    let trusted = Trusted { trust: trust.digest(server), surface, unlisted, about };
    Draft::with_pin(server, &event(trusted), trust)
}

/// Equal for changes that move the same fields. `None` for one that no marks would let pass.
pub(super) fn moved_digest(comparison: &Comparison) -> Option<Digest> {
    (!comparison.is_empty() && comparison.could_vary())
        .then(|| Digest::of_json(&json!(comparison.moved_fields())))
}
