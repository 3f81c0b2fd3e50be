//! The pins that a server with no name is compared with at its first start.
//!
//! Its id is a digest of its whole command line, so any edit of that would otherwise be a new first use.

use std::cmp::Reverse;

use super::error::Result;
use super::index::{IndexedServer, State};
use super::pin::Trust;
use super::{LogEvent, Pin, Server, ServerId, Snapshot, Store};
use crate::core::surface::{Approved, Digest, Launch};

/// What a server runs, apart from its version and its arguments.
#[derive(Clone, Copy)]
pub struct Identity {
    pub digest: Digest,
    /// Whether its launch alone says that. A pin that has not been started since 0.2.0 records nothing else.
    pub is_its_packages: bool,
}

/// Pins of the same thing, the closest first. There is at least one.
#[derive(Clone)]
pub struct SimilarPins {
    pins: Vec<Pin>,
    /// Whether one has been held since its last approval, in a way that a copy of its pin would not show.
    pub is_unsettled: bool,
}

impl Snapshot<'_> {
    pub fn identity(&self, id: &ServerId) -> Option<Digest> {
        self.known(id)?.identity
    }

    pub(super) fn pins_of(&self, identity: Digest) -> Result<Vec<Pin>> {
        let alike = self.index.servers.iter().filter(|(_, known)| known.identity == Some(identity));
        alike.filter_map(|(id, _)| self.pin(id).transpose()).collect()
    }

    /// The pin that a command line had before it was given a name, if that name is new.
    pub fn pin_before_naming(&self, server: &Server, unnamed: &Server) -> Result<Option<SimilarPins>> {
        if server.name.is_none() || self.index.standing(&server.id).is_some() {
            return Ok(None);
        }
        let (Some(pin), Some(known)) = (self.pin(&unnamed.id)?, self.known(&unnamed.id)) else {
            return Ok(None);
        };
        let is_unsettled = self.was_held(&unnamed.id) || known.disabled != Default::default();
        // Once one name has taken it along, another is for another server.
        let is_taken = |other: &IndexedServer| {
            other.name.is_some() && other.identity.is_some() && other.identity == known.identity
        };
        let is_its_own = is_unsettled || !self.index.servers.values().any(is_taken);
        Ok(is_its_own.then(|| SimilarPins { pins: vec![pin], is_unsettled }))
    }

    /// There are none after `forget`, by which a person asks for a first use.
    pub fn similar_pins(
        &self,
        server: &Server,
        launch: &Launch,
        identity: Identity,
    ) -> Result<Option<SimilarPins>> {
        if server.name.is_some() || self.index.standing(&server.id).is_some() {
            return Ok(None);
        }
        let has_its_packages = |pin: &Pin| {
            pin.trust()
                .launches
                .iter()
                .any(|it| (&it.packages, &it.behind) == (&launch.packages, &launch.behind))
        };
        let mut found = Vec::new();
        for (id, known) in
            self.index.servers.iter().filter(|(_, it)| matches!(it.state(), Some(State::Pinned(_))))
        {
            let pin = match known.identity {
                Some(digest) if digest == identity.digest => self.pin(id)?,
                // Damage to a pin that may be any server's stops only that one.
                None if identity.is_its_packages => self.pin(id).ok().flatten().filter(has_its_packages),
                _ => None,
            };
            found.extend(pin.map(|pin| (Reverse(known.last_seen), pin)));
        }
        found.sort_by_key(|(last_seen, _)| *last_seen);
        let pins: Vec<_> = found.into_iter().map(|(_, pin)| pin).collect();
        let is_unsettled = pins.iter().any(|it| it.trust().code.is_none() && self.was_held(&it.server().id));
        Ok((!pins.is_empty()).then_some(SimilarPins { pins, is_unsettled }))
    }
}

impl SimilarPins {
    pub fn closest(&self) -> &Pin {
        &self.pins[0]
    }

    /// Makes the one with the least `distance` the closest. Of equals it stays the one that ran last.
    pub fn sort_by<K: Ord>(&mut self, distance: impl Fn(&Pin) -> K) {
        self.pins.sort_by_cached_key(distance);
    }

    pub fn approved(&self) -> impl Iterator<Item = &Approved> {
        self.pins.iter().map(Pin::approved)
    }
}

impl Store {
    /// Gives a server what is approved for the most similar pin, so that whatever differs is a change.
    pub fn copy_pin(
        &self,
        server: &Server,
        launch: &Launch,
        similar_pins: &SimilarPins,
    ) -> Result<Option<Pin>> {
        let (mut locked, from) = (self.lock_for_first_use()?, similar_pins.closest());
        if locked.index.standing(&server.id).is_some() || locked.has_waiting(server)? {
            return locked.pin(&server.id);
        }
        let code = from.code_for(launch).cloned();
        let trust = Trust { launches: vec![launch.clone()], code, ..from.trust().clone() };
        let about = locked.about(&from.server().id);
        locked.write_approval(server, &trust, about, LogEvent::Pin).map(Some)
    }
}
