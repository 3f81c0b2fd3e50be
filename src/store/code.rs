//! What changes the code that a pin holds a server to: its first tree, an upgrade, and the way back.

use serde_json::json;

use super::error::Result;
use super::event::LogEvent;
use super::index::State;
use super::pin::{Trust, Variant};
use super::{Chain, Ledger, Pin, Store};
use crate::change::Comparison;
use crate::surface::{About, CodePin, Digest, Kind, READER, Sighting};

/// Another tree, with the definitions that it has.
pub struct Move {
    trust: Trust,
    /// The kinds that the server did not list, and what else is known of it. `None` leaves those as they are.
    remarks: Option<(Vec<Kind>, About)>,
}

impl Move {
    /// `sightings` are of the new tree, each [as it was put to a person](super::for_review).
    pub fn forward(pin: &Pin, code: CodePin, sightings: &[Sighting]) -> Self {
        let about = About {
            server_version: About::version_in(&code.package.version),
            stateless: sightings.iter().any(|seen| seen.about.stateless),
            reader: READER,
            instructions_unknown: false,
        };
        let mut trust = Trust { code: Some(code), ..pin.trust().clone() };
        // With nothing new, variants that no trial is shown stay too, such as tools that come in mid-session.
        if !sightings.iter().all(|seen| pin.approved().matches(&seen.surface)) {
            trust.variants.clear();
            for Sighting { client, surface, .. } in sightings {
                trust.varying =
                    Comparison::new(Some(pin.approved()), surface).carry_over(&trust.varying, false);
                if !trust
                    .variants
                    .iter()
                    .any(|it| it.surface.unordered_digest() == surface.unordered_digest())
                {
                    trust.variants.push(Variant { client: client.clone(), surface: surface.clone() });
                }
            }
            trust.drop_marks_on_what_is_gone();
        }
        let is_unlisted = |kind: &Kind| sightings.iter().all(|seen| seen.unlisted.contains(kind));
        let unlisted = Kind::LISTED.into_iter().filter(is_unlisted).collect();
        Self { trust, remarks: (!sightings.is_empty()).then_some((unlisted, about)) }
    }

    pub fn trust(&self) -> &Trust {
        &self.trust
    }
}

impl Store {
    /// The way back to what was last approved with another tree of the same package.
    pub fn move_back(&self, pin: &Pin) -> Result<Option<Move>> {
        let Some(now) = &pin.trust().code else { return Ok(None) };
        let is_earlier =
            |code: &CodePin| code.launched == now.launched && !code.package.installs_as(&now.package);
        let mut back = None;
        for entry in self.entries(Chain::Log, None)? {
            let entry = entry?;
            if entry.server_id() != Some(&pin.server().id) {
                continue;
            }
            if State::after(&entry) == Some(State::Forgotten) {
                back = None;
            }
            let then =
                Pin::from_entry(&entry).filter(|then| then.trust().code.as_ref().is_some_and(is_earlier));
            if let (Some(then), Some(trusted)) = (then, entry.event.trusted()) {
                // Which launches are approved is a matter of its own.
                let trust = Trust { launches: pin.trust().launches.clone(), ..then.trust().clone() };
                back = Some(Move { trust, remarks: Some((trusted.unlisted.clone(), trusted.about.clone())) });
            }
        }
        Ok(back)
    }
}

impl Ledger<'_> {
    /// Gives a pin its first tree. One that has got another meanwhile keeps that. `None` if the pin is gone.
    pub fn pin_code(&mut self, pin: &Pin, code: &CodePin) -> Result<Option<Pin>> {
        let (server, id) = (pin.server(), &pin.server().id);
        match self.pin(id)? {
            Some(pin)
                if pin.trust().code.is_none() && pin.trust().launches.iter().any(|it| code.is_for(it)) =>
            {
                let trust = Trust { code: Some(code.clone()), ..pin.trust().clone() };
                let remarks = (self.unlisted(&pin), self.about(id));
                self.trust(server, &trust, remarks, LogEvent::Pin).map(Some)
            }
            pin => Ok(pin),
        }
    }

    /// Approves code and definitions in one entry, if `from` is still the pin. If not, this is `None`.
    pub fn move_code(&mut self, from: &Pin, Move { trust, remarks }: Move) -> Result<Option<Pin>> {
        let server = from.server();
        if self.pin(&server.id)?.is_none_or(|pin| pin.digest() != from.digest()) {
            return Ok(None);
        }
        let change =
            Digest::of_json(&json!({ "id": server.id, "trust": from.digest(), "to": trust.digest(server) }));
        let event = |trusted| LogEvent::Approve { trusted, change, keep: false, moved: None };
        let remarks = remarks.unwrap_or_else(|| (self.unlisted(from), self.about(&server.id)));
        self.trust(server, &trust, remarks, event).map(Some)
    }
}
