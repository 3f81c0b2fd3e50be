//! Approvals that come from the user's own pin.

use std::collections::BTreeSet;

use super::allowance::Sort;
use super::server_store::ServerStore;
use super::stderr::Stderr;
use crate::advice::Problem;
use crate::change::{Label, OnDrift, Verdict};
use crate::gate::{Reason, Refusal};
use crate::review::Review;
use crate::session::Approvals;
use crate::store::{Change, FirstUse, Grounds, LogEvent, OTHER_LAUNCH, Observation, Pin};
use crate::surface::{Approved, Launch, Sighting};

pub struct PinApprovals {
    store: ServerStore,
    stderr: Stderr,
    on_drift: OnDrift,
    first_use: FirstUse,
    launch: Launch,
    pin: Option<Pin>,
    unsaved: Option<Unsaved>,
}

/// The latest change, while it is not on the disk.
struct Unsaved {
    change: Box<Change>,
    /// The labels for its entry. `None` if it was over the session's allowance, and gets none.
    labels: Option<BTreeSet<Label>>,
}

impl PinApprovals {
    /// Holds a server whose launch is not the pinned one. Also says whether this is a first use that approves.
    pub fn open(
        store: &ServerStore,
        stderr: &Stderr,
        launch: Launch,
        first_use: FirstUse,
        on_drift: OnDrift,
    ) -> Result<(Self, bool), Refusal> {
        let id = &store.server.id;
        let (pin, is_new, change) = store.read(|now| {
            let pin = now.pin(id)?;
            let change = pin.as_ref().and_then(|pin| now.other_launch(pin, &launch));
            Ok((pin, now.is_first_use(id), change))
        })?;
        let (store, stderr) = (store.clone(), stderr.clone());
        let approvals = Self { store, stderr, on_drift, first_use, launch, pin, unsaved: None };
        if let Some(change) = change {
            let store = &approvals.store;
            store.hold(&change, &BTreeSet::new(), true).map_err(|it| store.refusal(Reason::Store, &it))?;
            approvals.show(BLOCKED, &Review::new(&change));
            return Err(Refusal::blocked(store.server.handle(), OTHER_LAUNCH, &review_step(store)));
        }
        Ok((approvals, is_new && first_use == FirstUse::Pin))
    }

    fn hold(&mut self, change: Box<Change>, blocks: bool) -> Result<(), Problem> {
        let review = Review::new(&change);
        let labels = Some(review.labels()).filter(|labels| self.store.allows_drift(labels, blocks));
        let is_logged_now = labels.is_some();
        if is_logged_now {
            self.show(if blocks { BLOCKED } else { WAITS }, &review);
        }
        self.unsaved = Some(Unsaved { change, labels });
        if is_logged_now { self.save(blocks) } else { Ok(()) }
    }

    /// On an error the change stays unsaved.
    fn save(&mut self, blocks: bool) -> Result<(), Problem> {
        match &self.unsaved {
            Some(Unsaved { change, labels: Some(labels) }) => self.store.hold(change, labels, blocks)?,
            Some(Unsaved { change, labels: None }) => {
                self.store.attempt(|store| store.keep_latest(change))?
            }
            None => {}
        }
        self.unsaved = None;
        Ok(())
    }

    fn show(&self, headline: &str, review: &Review) {
        self.stderr.page(|page| {
            page.report(headline);
            review.write(page, &self.store.commands);
        });
    }
}

impl Drop for PinApprovals {
    fn drop(&mut self) {
        let saved = self.save(false);
        self.stderr.mention(saved);
    }
}

const BLOCKED: &str = "blocked an unapproved change";
const WAITS: &str = "a change waits for review; the session goes on with approved definitions only";

impl Approvals for PinApprovals {
    fn approved(&self) -> Option<Approved> {
        self.pin.as_ref().map(|pin| pin.approved().clone())
    }

    fn judge(&mut self, sighting: &Sighting) -> Result<Verdict, Refusal> {
        let server = &self.store.server;
        let observation = Observation {
            server,
            launch: &self.launch,
            sighting,
            first_use: self.first_use,
            on_drift: self.on_drift,
            known_pin: self.pin.as_ref(),
        };
        let (verdict, grounds) = self.store.with(|store| store.decide(&observation))?;
        let logged = match grounds {
            Grounds::Match(pin) => {
                self.pin = Some(pin);
                let (client, definitions) = (sighting.client.clone(), sighting.surface.digest());
                self.store.log_within(Sort::Match, &LogEvent::Match { client, definitions, lock: None })
            }
            Grounds::FirstUse(pin) => {
                self.stderr.report(&format!("pinned {server} on first use: {}", sighting.surface.summary()));
                self.pin = Some(pin);
                Ok(())
            }
            Grounds::Drift(change) => {
                self.pin = change.pin.clone();
                self.hold(change, verdict.clearance().is_none())
            }
        };
        self.store.require_on_record(logged, sighting, &verdict, &self.stderr).map(|()| verdict)
    }

    /// While a change waits this is asked twice a second, which also bounds how often the latest is saved.
    fn refresh(&mut self) -> Result<bool, Refusal> {
        // The cause of a failure was told when the change came, or is at the end.
        let _ = self.save(false);
        let stored = self.store.read(|now| now.pin_unless(&self.store.server.id, self.pin.as_ref()))?;
        let newer =
            stored.filter(|stored| self.pin.as_ref().is_none_or(|known| known.digest() != stored.digest()));
        Ok(newer.map(|newer| self.pin = Some(newer)).is_some())
    }
}

pub fn review_step(store: &ServerStore) -> String {
    format!("{} in a terminal", store.commands.run_review(store.server.handle()))
}
