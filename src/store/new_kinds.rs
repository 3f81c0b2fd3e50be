//! What a pin has no word on, because it is older than skills or was made without `--pin-prompts`.
//!
//! That is a first use by itself, whatever else has changed, so that it never causes a block.

use super::decide::never_listed;
use super::error::Result;
use super::event::{LogEvent, Trusted};
use super::pin::Trust;
use super::{Ledger, Observation, Pin, Snapshot};
use crate::surface::{About, Kind, READER, Surface};

pub(super) struct NewKinds {
    trust: Trust,
    unlisted: Vec<Kind>,
    about: About,
    /// If not, the entry only says that the server has no skills, so that any later one is a change.
    pub adds_anything: bool,
}

pub(super) fn is_from_before_skills(approval: Option<&Trusted>) -> bool {
    approval.is_some_and(|it| it.about.reader < READER)
}

/// Gives each approved prompt that has no body the one that was seen for it.
pub(super) fn add_missing_bodies(trust: &mut Trust, seen: &Surface) {
    let has_body = |name| trust.variants.iter().any(|it| it.surface[Kind::Body].has_name(name));
    let missing: Vec<_> = seen[Kind::Body].iter().filter(|body| !has_body(body.name())).collect();
    for surface in trust.variants.iter_mut().map(|variant| &mut variant.surface) {
        let is_approved =
            |name| seen[Kind::Prompt].named(name).iter().all(|it| surface[Kind::Prompt].holds(it));
        let added = missing.iter().copied().filter(|body| is_approved(body.name()));
        let bodies = surface[Kind::Body].iter().chain(added).cloned().collect();
        surface[Kind::Body] = bodies;
    }
}

impl Snapshot<'_> {
    pub(super) fn new_kinds(
        &self,
        seen: &Observation,
        pin: &Pin,
        approval: Option<&Trusted>,
    ) -> Option<NewKinds> {
        let surface = &seen.sighting.surface;
        if !pin.trust().launches.contains(seen.launch) || seen.runs_old_code(Some(pin)) {
            return None;
        }
        let mut about = approval.map(|it| it.about.clone()).unwrap_or_default();
        if about.reader == READER && surface[Kind::Body].is_empty() {
            return None;
        }
        let mut trust = pin.trust().clone();
        add_missing_bodies(&mut trust, surface);
        let has_new_bodies = trust.digest(pin.server()) != pin.digest();
        if has_new_bodies
            && !seen.first_use.approves(Some(pin.approved()), trust.approved()?.closest(surface))
        {
            trust = pin.trust().clone();
        }
        let mut unlisted = never_listed(approval, pin);
        let takes_skills = about.reader < READER
            && seen.sighting.about.reader == READER
            && unlisted.contains(&Kind::Skill)
            && !seen.sighting.unlisted.contains(&Kind::Skill);
        if takes_skills {
            for variant in &mut trust.variants {
                variant.surface[Kind::Skill] = surface[Kind::Skill].clone();
                variant.surface.texts.take_from(&surface.texts);
            }
            about.reader = READER;
            unlisted.retain(|&kind| kind != Kind::Skill);
        }
        let adds_anything = trust.digest(pin.server()) != pin.digest();
        // An entry that approves ends the wait of a change.
        let is_due = adds_anything || (takes_skills && !self.has_waiting(seen.server).unwrap_or(true));
        is_due.then_some(NewKinds { trust, unlisted, about, adds_anything })
    }
}

impl Ledger<'_> {
    /// Says whether the pin has grown.
    pub(super) fn take_in_new_kinds(&mut self, seen: &Observation) -> Result<bool> {
        let Some(new) = self
            .pin(&seen.server.id)?
            .and_then(|pin| self.new_kinds(seen, &pin, self.approval_of(&pin).as_ref()))
        else {
            return Ok(false);
        };
        self.trust(seen.server, &new.trust, (new.unlisted, new.about), LogEvent::Pin)?;
        Ok(new.adds_anything)
    }
}
