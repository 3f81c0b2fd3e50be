//! The first answer of an approved prompt, which may come long after its server's first use, and is judged as that was.

use super::error::Result;
use super::event::Bulk;
use super::pin::Trust;
use super::{DecisionInput, LockedStore, Pin, Server, Snapshot};
use crate::core::change::differs_only_in_paths;
use crate::core::surface::{Body, Definition, Kind, Set, Surface};

impl Snapshot<'_> {
    /// The pin with the bodies that need no review, if there are any.
    pub(super) fn with_first_sights(&self, seen: &DecisionInput, pin: &Pin) -> Result<Option<Trust>> {
        let (surface, approved) = (&seen.observation.surface, pin.approved());
        let is_first_sight = |body: &&Definition| {
            let prompts = surface[Kind::Prompt].named(body.name());
            !approved.holds(Kind::Body, body)
                && approved.named(Kind::Body, body.name()).all(|it| Body(it).is_provisional())
                && !prompts.is_empty()
                && prompts.iter().all(|it| approved.serving(Kind::Prompt, it).is_some())
                && !Body(body).needs_a_person()
                && seen.first_use.approves_text(&Default::default(), &body.value())
        };
        let mut bodies: Vec<_> = surface[Kind::Body].iter().filter(is_first_sight).collect();
        if bodies.is_empty() || !pin.trust().launches.contains(seen.launch) || seen.runs_old_code(Some(pin)) {
            return Ok(None);
        }
        // A prompt that was held for one answer must not get its pin by giving another, even after a rejection.
        for held in self.held_surfaces(seen.server)? {
            let is_held =
                |name| held[Kind::Body].named(name).iter().any(|it| !approved.holds(Kind::Body, it));
            bodies.retain(|body| !is_held(body.name()));
        }
        let identity = seen.observation.about.identity.filter(|_| seen.server.name.is_none());
        // Damage to another server's pin costs this one only a review.
        let Ok(similar_pins) = identity.map_or(Ok(Vec::new()), |it| self.pins_of(it)) else {
            return Ok(None);
        };
        bodies.retain(|body| {
            let known = similar_pins.iter().flat_map(|it| it.approved().named(Kind::Body, body.name()));
            let known: Vec<_> = known.filter(|it| !Body(it).is_provisional()).collect();
            let is_alike = |it: &&Definition| {
                Body(it).is_live() || differs_only_in_paths(body.text(), it.text(), seen.paths)
            };
            known.is_empty() || Body(body).may_be_retried() || known.iter().any(is_alike)
        });
        let mut trust = pin.trust().clone();
        trust.put_bodies(&Set::from_iter(bodies.iter().copied().cloned()));
        Ok((!bodies.is_empty()).then_some(trust))
    }

    /// Those of all the changes since the last approval, as far as they were kept.
    fn held_surfaces(&self, server: &Server) -> Result<Vec<Surface>> {
        let mut surfaces = Vec::from_iter(self.waiting(server)?.and_then(|it| Some(it.seen?.surface)));
        for (_, place) in self.known(&server.id).iter().flat_map(|it| &it.changes) {
            surfaces.extend(self.whole_entry_at(*place)?.bulk::<Surface>(Bulk::Seen));
        }
        Ok(surfaces)
    }
}

impl LockedStore<'_> {
    pub(super) fn pin_first_sights(&mut self, seen: &DecisionInput) -> Result<()> {
        let Some(pin) = self.pin(&seen.server.id)? else { return Ok(()) };
        match self.with_first_sights(seen, &pin)? {
            Some(trust) => self.add_to_pin(seen.server, &trust).map(drop),
            None => Ok(()),
        }
    }
}
