//! The decisions: first use, match, drift, approve, reject and forget. Each is one turn under the lock.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::error::{Result, StoreError};
use super::index::{State, Trouble};
use super::ledger::event;
use super::pin::{Trust, Variant};
use super::{Ledger, Pin, Server, ServerId};
use crate::change::{Comparison, OnDrift, Verdict};
use crate::surface::{Digest, Disabled, Kind, Launch, Sighting};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FirstUse {
    Pin,
    Review,
}

/// What a session saw.
pub struct Observation<'a> {
    pub server: &'a Server,
    pub launch: &'a Launch,
    pub sighting: &'a Sighting,
    pub first_use: FirstUse,
    pub on_drift: OnDrift,
    /// The pin as the session last read it, which saves reading it again if it still stands.
    pub known_pin: Option<&'a Pin>,
}

/// What was put on record with a verdict.
pub enum Logged {
    /// Of the server, or of a kind that it had not listed before.
    FirstUse(Pin),
    Match(Pin),
    Drift(Box<Change>),
}

/// What waits for a person.
#[derive(Clone, Debug)]
pub struct Change {
    pub server: Server,
    /// Covers the pin that it was compared with, so it goes stale when either side moves.
    pub digest: Digest,
    pub pin: Option<Pin>,
    pub launch: Launch,
    /// `None` if the server was held before it ran.
    pub seen: Option<Sighting>,
    pub time: Timestamp,
    pub approved_before: bool,
}

impl Change {
    pub fn comparison(&self) -> Option<Comparison> {
        self.seen.as_ref().map(|seen| Comparison::new(self.pin.as_ref().map(Pin::approved), &seen.surface))
    }

    pub fn is_of_pinned_launch(&self) -> bool {
        self.pin.as_ref().is_some_and(|pin| pin.trust().launches.contains(&self.launch))
    }
}

pub const OTHER_LAUNCH: &str = "another program or package is launched";

pub struct Status {
    pub server: Server,
    pub pin: Option<Pin>,
    pub held: bool,
    /// Whether it has run under a team's lock.
    pub under_lock: bool,
    pub disabled: Disabled,
    pub last_seen: Option<Timestamp>,
}

impl Ledger<'_> {
    /// The servers that have a pin or wait for a review.
    pub fn servers(&self) -> Result<Vec<Server>> {
        let live = self.index.servers.iter().filter(|(_, known)| {
            known.waiting.is_some()
                || known.under_lock
                || !known.disabled.is_empty()
                || matches!(known.state(), Some(State::Pinned(_) | State::Lost))
        });
        let ids: BTreeSet<_> = live.map(|(id, _)| id.clone()).chain(self.store().pin_ids()?).collect();
        let mut servers: Vec<_> = ids.iter().map(|id| self.index.server(id)).collect();
        servers.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(servers)
    }

    pub fn status(&mut self, server: &Server) -> Result<Status> {
        let pin = self.pin(&server.id)?;
        let known = self.index.servers.get(&server.id).cloned().unwrap_or_default();
        let held_by_lock = known.trouble.as_ref().is_some_and(Trouble::is_with_lock);
        let held = known.waiting.is_some() || held_by_lock || (pin.is_none() && !known.under_lock);
        Ok(Status {
            server: server.clone(),
            pin,
            held,
            under_lock: known.under_lock,
            disabled: known.disabled,
            last_seen: known.last_seen,
        })
    }

    /// Also of servers that never got as far as a pin.
    pub(super) fn troubles(&self) -> Vec<(Server, Trouble)> {
        self.index
            .servers
            .iter()
            .filter_map(|(id, known)| Some((self.index.server(id), known.trouble.clone()?)))
            .collect()
    }

    /// Whether a server with no pin is really new, and not one whose pin was lost.
    pub fn is_first_use(&self, id: &ServerId) -> bool {
        self.index.standing(id).is_none_or(|standing| standing.state == State::Forgotten)
    }

    /// Holds a server whose launch is not the pinned one, before it runs.
    pub fn check_launch(&mut self, pin: &Pin, launch: &Launch) -> Result<Option<Change>> {
        if pin.trust().launches.contains(launch) {
            return Ok(None);
        }
        self.hold(pin.server(), Some(pin.clone()), launch, None).map(Some)
    }

    /// Judges what a session saw by the pin as it is now, and logs the verdict.
    pub fn decide(&mut self, seen: &Observation) -> Result<(Verdict, Logged)> {
        let &Observation { server, launch, sighting, .. } = seen;
        let state = self.index.standing(&server.id).map(|standing| standing.state);
        let pin = match seen.known_pin.filter(|pin| state == Some(State::Pinned(pin.digest()))) {
            Some(pin) => Some(pin.clone()),
            None => self.pin(&server.id)?,
        };
        let judge = |pin: Option<&Pin>| match pin {
            Some(pin) if !pin.trust().launches.contains(launch) => {
                Verdict::Blocks { summary: OTHER_LAUNCH.into() }
            }
            pin => Verdict::of(pin.map(Pin::approved), &sighting.surface, seen.on_drift),
        };
        if let Some((trust, unlisted)) = self.first_use(seen, pin.as_ref())? {
            let pin = self.trust("pin", server, &trust, with_unlisted(json!({}), &unlisted))?;
            return Ok((judge(Some(&pin)), Logged::FirstUse(pin)));
        }
        match (judge(pin.as_ref()), pin) {
            (verdict @ Verdict::Matches(_), Some(pin)) => {
                let details = json!({ "client": sighting.client, "definitions": sighting.surface.digest() });
                self.record(event("match", server, details))?;
                Ok((verdict, Logged::Match(pin)))
            }
            (verdict, pin) => Ok((
                verdict,
                Logged::Drift(Box::new(self.hold(server, pin, launch, Some(sighting.clone()))?)),
            )),
        }
    }

    /// What is approved without a review, if anything, and the kinds that will still have no word on them.
    fn first_use(&self, seen: &Observation, pin: Option<&Pin>) -> Result<Option<(Trust, Vec<Kind>)>> {
        let Sighting { surface, client, mid_session, unlisted } = seen.sighting;
        if seen.first_use == FirstUse::Review {
            return Ok(None);
        }
        let Some(pin) = pin else {
            // A session that has known a pin is no first use, even if that pin has been forgotten since.
            let is_new = !mid_session && seen.known_pin.is_none() && self.is_first_use(&seen.server.id);
            let variants = vec![Variant { client: client.clone(), surface: surface.clone() }];
            return Ok(
                is_new.then(|| (Trust { launches: vec![seen.launch.clone()], variants }, unlisted.clone()))
            );
        };
        let (still_unlisted, answered): (Vec<_>, Vec<_>) =
            self.unlisted(pin)?.into_iter().partition(|kind| unlisted.contains(kind));
        if answered.is_empty() || !pin.trust().launches.contains(seen.launch) {
            return Ok(None);
        }
        let mut trust = pin.trust().clone();
        for variant in &mut trust.variants {
            for &kind in &answered {
                variant.surface[kind] = surface[kind].clone();
            }
        }
        let is_all_that_is_new = trust.approved().is_some_and(|approved| approved.matches(surface));
        Ok(is_all_that_is_new.then_some((trust, still_unlisted)))
    }

    /// The kinds that the server has never listed when asked. The pin has no word on them yet.
    pub fn unlisted(&self, pin: &Pin) -> Result<Vec<Kind>> {
        let Some(standing) = self.index.standing(&pin.server().id) else { return Ok(Vec::new()) };
        // Few approvals have this member, and a search is much quicker than a reading.
        let entry = self.entry_holding(standing.at, b"\"unlisted\":")?;
        let mut kinds: Vec<Kind> = entry.and_then(|entry| entry.get("unlisted")).unwrap_or_default();
        kinds.retain(|&kind| kind != Kind::Tool && !pin.approved().has_any(kind));
        Ok(kinds)
    }

    fn hold(
        &mut self,
        server: &Server,
        pin: Option<Pin>,
        launch: &Launch,
        seen: Option<Sighting>,
    ) -> Result<Change> {
        let change = self.change(server, pin, launch.clone(), seen, Timestamp::now());
        let mut details =
            json!({ "change": change.digest, "client": change.seen.as_ref().map(|seen| &seen.client) });
        details["labels"] =
            json!(change.comparison().map(|comparison| comparison.labels()).unwrap_or_default());
        if self.index.servers.get(&server.id).and_then(|known| known.holds_in_full(change.digest)).is_none() {
            details["launch"] = json!(launch);
            details["seen"] = change.seen.as_ref().map(|seen| seen.surface.to_json()).into();
            if let Some(seen) = &change.seen {
                details = with_unlisted(details, &seen.unlisted);
                details["midSession"] = seen.mid_session.into();
            }
        }
        self.record(event("drift", server, details))?;
        Ok(change)
    }

    fn change(
        &self,
        server: &Server,
        pin: Option<Pin>,
        launch: Launch,
        seen: Option<Sighting>,
        time: Timestamp,
    ) -> Change {
        let surface = seen.as_ref().map(|seen| seen.surface.unordered_digest());
        let base = pin.as_ref().map(Pin::digest);
        let digest =
            Digest::of_json(&json!({ "id": server.id, "trust": base, "launch": launch, "surface": surface }));
        let known = self.index.servers.get(&server.id);
        let approved_before =
            known.zip(surface).is_some_and(|(known, surface)| known.approved_before.contains(&surface));
        Change { server: server.clone(), digest, pin, launch, seen, time, approved_before }
    }

    /// The change that waits for this server.
    pub fn waiting(&mut self, server: &Server) -> Result<Option<Change>> {
        let pin = self.pin(&server.id)?;
        let Some(waiting) = self.index.servers.get(&server.id).and_then(|known| known.waiting.clone()) else {
            return Ok(None);
        };
        let entry = self.entry_at(waiting.at)?;
        let seen = entry.get("seen").map(|surface| Sighting {
            surface,
            client: waiting.client.unwrap_or_default(),
            mid_session: entry.get("midSession").unwrap_or_default(),
            unlisted: entry.get("unlisted").unwrap_or_default(),
        });
        let change = entry.get("launch").map(|launch| self.change(server, pin, launch, seen, waiting.time));
        change.filter(|change| change.digest == waiting.change).map(Some).ok_or_else(|| {
            StoreError::damaged(
                &self.store().log_path(),
                Some(waiting.at.seq),
                "the change does not match its digest",
            )
        })
    }

    fn still_waiting(&mut self, server: &Server, shown: Digest) -> Result<Change> {
        let change = self.waiting(server)?.filter(|change| change.digest == shown);
        change.ok_or_else(|| StoreError::Stale(server.handle().into()))
    }

    /// Approves the change that was `shown`: in place of what is approved, or with `keep` beside it.
    pub fn approve(&mut self, server: &Server, shown: Digest, keep: bool) -> Result<Pin> {
        let change = self.still_waiting(server, shown)?;
        let mut unlisted = match (&change.pin, &change.seen) {
            (Some(pin), _) => self.unlisted(pin)?,
            (None, Some(seen)) if !seen.mid_session => seen.unlisted.clone(),
            (None, _) => Vec::new(),
        };
        let nothing = || Trust { launches: Vec::new(), variants: Vec::new() };
        let mut trust = change.pin.map_or_else(nothing, |pin| pin.trust().clone());
        if !trust.launches.contains(&change.launch) {
            trust.launches.retain(|_| keep);
            trust.launches.push(change.launch);
        }
        if let Some(seen) = change.seen {
            unlisted.retain(|kind| seen.unlisted.contains(kind));
            // A server that only added to its surface during a session will start without the additions again.
            // Keeping that start approves no other text than this change does.
            trust.variants.retain(|old| keep || (seen.mid_session && old.surface.is_part_of(&seen.surface)));
            trust.variants.push(Variant { client: seen.client, surface: seen.surface });
        }
        self.trust(
            "approve",
            server,
            &trust,
            with_unlisted(json!({ "change": shown, "keep": keep }), &unlisted),
        )
    }

    /// Stops a change from waiting. The pin stays, so the change is held again if it comes back.
    pub fn reject(&mut self, server: &Server, shown: Digest) -> Result<()> {
        self.still_waiting(server, shown)?;
        self.record(event("reject", server, json!({ "change": shown })))
    }

    pub fn forget(&mut self, server: &Server) -> Result<()> {
        self.commit(&server.id, event("forget", server, json!({}))).map(drop)
    }

    fn trust(&mut self, name: &str, server: &Server, trust: &Trust, details: Value) -> Result<Pin> {
        let pin = self.commit(&server.id, approval(name, server, trust, details))?;
        pin.ok_or_else(|| {
            StoreError::damaged(&self.store().log_path(), None, "the new approval cannot be read back")
        })
    }
}

fn with_unlisted(mut details: Value, kinds: &[Kind]) -> Value {
    if !kinds.is_empty() {
        details["unlisted"] = json!(kinds);
    }
    details
}

/// An entry from which the pin can be rebuilt.
pub fn approval(name: &str, server: &Server, trust: &Trust, mut details: Value) -> Value {
    details["trust"] = json!(trust.digest(server));
    details["surface"] = json!(trust.variants.last().map(|variant| variant.surface.unordered_digest()));
    details["pin"] = json!(trust);
    event(name, server, details)
}
