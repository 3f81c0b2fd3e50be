//! What changes the code that a pin holds a server to: its first tree, an upgrade, and the way back.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::json;

use super::error::Result;
use super::index::State;
use super::pin::{Trust, Variant};
use super::{Chain, Drift, LockedStore, LogEvent, Pin, Repair, ServerId, Store};
use crate::core::change::Comparison;
use crate::core::surface::{CodePin, Digest, Observation, ServerDetails};

/// Another tree, with the definitions that it has.
pub struct Move {
    trust: Trust,
    /// `None` leaves it as it is.
    about: Option<ServerDetails>,
}

impl Move {
    /// `observations` are of the new tree, each [as it was put to a person](super::for_review).
    pub fn forward(pin: &Pin, code: CodePin, observations: &[Observation]) -> Self {
        let about = ServerDetails {
            server_version: ServerDetails::version_in(&code.package.version),
            stateless: observations.iter().any(|seen| seen.about.stateless),
            identity: None,
        };
        let mut trust = Trust { code: Some(code), ..pin.trust().clone() };
        // With nothing new, variants that no trial is shown stay too, such as tools that come in mid-session.
        if !observations.iter().all(|seen| pin.approved().matches(&seen.surface)) {
            trust.variants.clear();
            for Observation { client, surface, .. } in observations {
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
        Self { trust, about: (!observations.is_empty()).then_some(about) }
    }

    pub fn trust(&self) -> &Trust {
        &self.trust
    }
}

/// The last time that a server showed its approved definitions, as its runner had started it.
pub struct LastRun {
    /// `None` if its approved launch has not shown any yet.
    pub time: Option<Timestamp>,
    /// Whether a session has begun as approved and then shown a change, which no approval has followed.
    pub is_in_doubt: bool,
}

impl Store {
    pub fn last_shown_as_approved(&self, id: &ServerId) -> Result<LastRun> {
        let (mut last, mut is_in_doubt, mut has_pin, mut changes) = (None, false, false, HashMap::new());
        for entry in self.entries(Chain::Log, None)? {
            let entry = entry?;
            match &entry.event {
                _ if entry.server_id() != Some(id) => continue,
                LogEvent::Pin(_) if !has_pin => last = Some(entry.time),
                LogEvent::Match { lock: None, tree: None, .. } => last = Some(entry.time),
                LogEvent::Drift(
                    Drift::Held { change, client, .. } | Drift::Latest { latest: change, client, .. },
                ) => {
                    changes.insert(*change, client.as_ref().map(|_| entry.time));
                }
                LogEvent::Approve { change, .. } => {
                    (last, is_in_doubt) = (changes.get(change).copied().flatten(), false);
                }
                LogEvent::Repair(Repair::Restore { from, .. }) => last = Some(from.time),
                _ => {}
            }
            has_pin = State::after(&entry).map_or(has_pin, |state| matches!(state, State::Pinned(_)));
            let came_late = matches!(&entry.event, LogEvent::Drift(Drift::Held { in_full: Some(it), .. }) if it.mid_session);
            is_in_doubt = has_pin && (is_in_doubt || came_late);
        }
        Ok(LastRun { time: last, is_in_doubt })
    }

    /// The tree that a client last started each server from.
    pub fn last_started_trees(&self) -> Result<HashMap<ServerId, Option<Digest>>> {
        let mut trees = HashMap::new();
        for entry in self.entries(Chain::Log, None)? {
            let entry = entry?;
            if let Some((id, start)) = entry.server_id().zip(entry.event.start().filter(|it| !it.trial)) {
                trees.insert(id.clone(), start.code.as_ref().and_then(|it| it.tree));
            }
        }
        Ok(trees)
    }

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
                back = Some(Move { trust, about: Some(trusted.about.clone()) });
            }
        }
        Ok(back)
    }
}

impl LockedStore<'_> {
    /// Gives a pin its first tree, unless it has got another meanwhile, or a change waits that other code may be the
    /// cause of. `None` if the pin is gone.
    pub fn pin_code(&mut self, pin: &Pin, code: &CodePin) -> Result<Option<Pin>> {
        let (server, id) = (pin.server(), &pin.server().id);
        let is_in_doubt = self.waiting(server)?.is_some_and(|it| it.is_of_pinned_launch());
        match self.pin(id)? {
            Some(pin)
                if !is_in_doubt
                    && pin.trust().code.is_none()
                    && pin.trust().launches.iter().any(|it| code.is_for(it)) =>
            {
                let trust = Trust { code: Some(code.clone()), ..pin.trust().clone() };
                self.add_to_pin(server, &trust).map(Some)
            }
            pin => Ok(pin),
        }
    }

    /// Approves code and definitions in one entry, if `from` is still the pin. If not, this is `None`.
    pub fn move_code(&mut self, from: &Pin, Move { trust, about }: Move) -> Result<Option<Pin>> {
        let server = from.server();
        if self.pin(&server.id)?.is_none_or(|pin| pin.digest() != from.digest()) {
            return Ok(None);
        }
        let change =
            Digest::of_json(&json!({ "id": server.id, "trust": from.digest(), "to": trust.digest(server) }));
        let event = |trusted| LogEvent::Approve { trusted, change, keep: false, moved: None };
        let about = about.unwrap_or_else(|| self.about(&server.id));
        self.write_approval(server, &trust, about, event).map(Some)
    }
}
