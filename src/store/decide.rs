//! What changes trust: first use, approve and forget. Each is one turn under the lock.
//!
//! A match or a change alters no trust, so a session gets that verdict from a [`Snapshot`] and logs it afterwards.

use serde_json::json;

use super::entry::Draft;
use super::error::Result;
use super::event::Trusted;
use super::index::State;
use super::pin::{Trust, Variant};
use super::{Change, Ledger, LogEvent, Pin, Server, ServerId, Snapshot, Store, StoreError};
use crate::core::change::{Comparison, FirstUse, OnDrift, Verdict};
use crate::core::surface::{
    About, Approved, Body, CodePin, Digest, Kind, Launch, NotPinned, Sighting, Surface, ToolScope,
};

pub const OTHER_LAUNCH: &str = "another program or package is launched";

/// What an approval does beside approving the change.
#[derive(Clone, Copy, Debug, Default)]
pub struct Manner {
    /// What was approved stays so.
    pub keep: bool,
    /// The fields that moved are marked as varying.
    pub varying: bool,
    /// The prompts whose answers moved may answer anything from now on.
    pub live: bool,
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
    /// For a server with no name: the paths and URLs in its arguments, which its text may repeat.
    pub paths: &'a [String],
    /// The pin as the session last read it, which saves reading it again if it still stands.
    pub known_pin: Option<&'a Pin>,
}

/// What a verdict rests on.
pub enum Grounds {
    /// It has been logged.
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
    /// Judges what a session saw by the pin as it is now. Only a first use or a first sight takes the lock.
    pub fn decide(&self, seen: &Observation) -> Result<(Verdict, Grounds)> {
        let judged = self.read(|now| {
            let pin = now.pin_unless(&seen.server.id, seen.known_pin)?;
            let adds_trust = match &pin {
                Some(pin) => now.with_first_sights(seen, pin)?.is_some(),
                None => now.first_use(seen)?.is_some(),
            };
            Ok((!adds_trust).then(|| now.judge(seen, pin)))
        })?;
        judged.map_or_else(|| self.decide_under_lock(seen), Ok)
    }

    fn decide_under_lock(&self, seen: &Observation) -> Result<(Verdict, Grounds)> {
        let mut ledger = self.lock_for_first_use()?;
        ledger.pin_first_sights(seen)?;
        let pin = ledger.pin(&seen.server.id)?;
        let Some(trust) = ledger.first_use(seen)? else { return Ok(ledger.judge(seen, pin)) };
        let pin = ledger.trust(seen.server, &trust, seen.sighting.about.clone(), LogEvent::Pin)?;
        Ok((seen.verdict(Some(&pin)), Grounds::FirstUse(pin)))
    }
}

impl Snapshot<'_> {
    /// Whether a server with no pin is really new, and not one whose pin was lost.
    pub fn is_first_use(&self, id: &ServerId) -> bool {
        self.index.standing(id).is_none_or(|standing| standing.state == State::Forgotten)
    }

    fn judge(&self, seen: &Observation, pin: Option<Pin>) -> (Verdict, Grounds) {
        if seen.runs_old_code(pin.as_ref()) {
            return (seen.verdict(seen.known_pin), Grounds::OldCode);
        }
        match (seen.verdict(pin.as_ref()), pin) {
            (verdict @ Verdict::Matches(_), Some(pin)) => (verdict, Grounds::Match(pin)),
            (verdict, pin) => {
                let sighting = seen.for_review(pin.as_ref());
                let code = seen.code.filter(|_| pin.as_ref().is_none_or(|pin| pin.trust().code.is_none()));
                let change =
                    self.change(seen.server, pin, seen.launch.clone(), Some(sighting), code.cloned());
                (verdict, Grounds::Drift(Box::new(change)))
            }
        }
    }

    /// What is approved without a review, if anything.
    fn first_use(&self, seen: &Observation) -> Result<Option<Trust>> {
        let (Sighting { surface, client, mid_session, .. }, id) = (seen.sighting, &seen.server.id);
        // A session that has known a pin is no first use, even if that pin has been forgotten since.
        if *mid_session || seen.known_pin.is_some() || !self.is_first_use(id) {
            return Ok(None);
        }
        // A server that was held for its text must not get its pin by showing other text, even after a rejection.
        if self.has_waiting(seen.server)?
            || (seen.first_use == FirstUse::Graded && self.was_held(id))
            || !seen.first_use.approves(surface)
        {
            return Ok(None);
        }
        let variants = vec![Variant { client: client.clone(), surface: surface.clone() }];
        let (launches, code) = (vec![seen.launch.clone()], seen.code.cloned());
        Ok(Some(Trust { launches, variants, varying: Vec::new(), code }))
    }

    /// Whether it has shown a change since it was last approved, even one that was rejected.
    pub(super) fn was_held(&self, id: &ServerId) -> bool {
        self.known(id).is_some_and(|known| !known.changes.is_empty()) || self.store.has_latest(id)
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
        Manner { keep, varying, live }: Manner,
    ) -> Result<Pin> {
        let change = self.still_waiting(server, shown)?;
        let comparison = change.comparison();
        let mut trust = change.pin.as_ref().map(|pin| pin.trust().clone()).unwrap_or_default();
        if !trust.launches.contains(&change.launch) {
            trust.launches.retain(|_| keep);
            trust.launches.push(change.launch.clone());
            trust.code.take_if(|code| !trust.launches.iter().any(|launch| code.is_for(launch)));
        }
        trust.code = trust.code.or(change.code.clone());
        match &change.seen {
            // What other clients are shown stays approved.
            Some(seen) if !keep && comparison.as_ref().is_some_and(Comparison::is_only_of_content) => {
                trust.put_bodies(&seen.surface[Kind::Body]);
                for surface in trust.variants.iter_mut().map(|it| &mut it.surface) {
                    surface[Kind::File] = surface[Kind::File].overlaid(&seen.surface[Kind::File]);
                }
            }
            Some(seen) => {
                trust.variants.retain(|old| keep || change.only_adds_to(&old.surface));
                trust.variants.push(Variant { client: seen.client.clone(), surface: seen.surface.clone() });
            }
            None => {}
        }
        if let Some(comparison) = &comparison {
            let as_live = |prompt| Body::judged(prompt, NotPinned::ApprovedAsLive, None);
            trust.put_bodies(&comparison.answering_otherwise().filter(|_| live).map(as_live).collect());
            trust.varying = comparison.carry_over(&trust.varying, varying);
            trust.drop_marks_on_what_is_gone();
        }
        let moved = comparison.as_ref().and_then(moved_digest);
        let about = change.seen.map_or_else(|| self.about(&server.id), |seen| seen.about);
        let event = |trusted| LogEvent::Approve { trusted, change: shown, keep, moved };
        self.trust(server, &trust, about, event)
    }

    /// Stops a change from waiting. The pin stays, so the change is held again if it comes back.
    pub fn reject(&mut self, server: &Server, shown: Digest) -> Result<()> {
        self.still_waiting(server, shown)?;
        self.log(server, &LogEvent::Reject { change: shown })
    }

    pub fn forget(&mut self, server: &Server) -> Result<()> {
        self.commit(&server.id, &Draft::new(Some(server), &LogEvent::Forget)).map(drop)
    }

    /// For what a pin gains with no review. A change that waits goes on waiting, and one that was rejected stays known.
    pub(super) fn add_to_pin(&mut self, server: &Server, trust: &Trust) -> Result<Pin> {
        let (keeps_change, about) = (self.was_held(&server.id), self.about(&server.id));
        self.trust(server, trust, about, |trusted| LogEvent::Pin(Trusted { keeps_change, ..trusted }))
    }

    pub(super) fn trust(
        &mut self,
        server: &Server,
        trust: &Trust,
        about: About,
        event: impl FnOnce(Trusted) -> LogEvent,
    ) -> Result<Pin> {
        let pin = self.commit(&server.id, &approval(server, trust, about, event))?;
        pin.ok_or_else(|| {
            StoreError::damaged(&self.store.log_path(), None, "the new approval cannot be read back")
        })
    }
}

/// An entry from which the pin can be rebuilt.
pub fn approval(
    server: &Server,
    trust: &Trust,
    about: About,
    event: impl FnOnce(Trusted) -> LogEvent,
) -> Draft {
    let surface = trust.variants.last().map(|variant| variant.surface.unordered_digest());
    let trusted = Trusted { trust: trust.digest(server), surface, keeps_change: false, about };
    Draft::with_pin(server, &event(trusted), trust)
}

/// Equal for changes that move the same fields. `None` for one that no marks would let pass.
pub(super) fn moved_digest(comparison: &Comparison) -> Option<Digest> {
    (!comparison.is_empty() && comparison.could_vary())
        .then(|| Digest::of_json(&json!(comparison.moved_fields())))
}
