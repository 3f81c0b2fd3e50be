//! The first answer of an approved prompt, which may come long after its server's first use, and is judged as that was.

use super::error::Result;
use super::pin::Trust;
use super::{Ledger, Observation, Pin};
use crate::surface::{Body, Definition, Kind, Set};

impl Observation<'_> {
    /// The pin with the bodies that need no review, if there are any.
    pub(super) fn with_first_sights(&self, pin: &Pin) -> Option<Trust> {
        let (seen, approved) = (&self.sighting.surface, pin.approved());
        let is_first_sight = |body: &&Definition| {
            let prompts = seen[Kind::Prompt].named(body.name());
            !approved.holds(Kind::Body, body)
                && approved.named(Kind::Body, body.name()).all(|it| Body(it).is_provisional())
                && !prompts.is_empty()
                && prompts.iter().all(|it| approved.serving(Kind::Prompt, it).is_some())
                && !Body(body).needs_a_person()
                && self.first_use.approves_text(&Default::default(), &body.value())
        };
        let bodies: Set = seen[Kind::Body].iter().filter(is_first_sight).cloned().collect();
        if bodies.is_empty() || !pin.trust().launches.contains(self.launch) || self.runs_old_code(Some(pin)) {
            return None;
        }
        let mut trust = pin.trust().clone();
        trust.put_bodies(&bodies);
        Some(trust)
    }
}

impl Ledger<'_> {
    pub(super) fn pin_first_sights(&mut self, seen: &Observation) -> Result<()> {
        match self.pin(&seen.server.id)?.and_then(|pin| seen.with_first_sights(&pin)) {
            Some(trust) => self.add_to_pin(seen.server, &trust).map(drop),
            None => Ok(()),
        }
    }
}
