//! Approvals that come from the user's own pin.

use super::server_store::ServerStore;
use super::stderr::Stderr;
use crate::change::{OnDrift, Verdict};
use crate::gate::Refusal;
use crate::review::Review;
use crate::session::Approvals;
use crate::store::{Change, FirstUse, Logged, Observation, Pin};
use crate::surface::{Approved, Launch, Sighting};

pub struct PinApprovals {
    store: ServerStore,
    stderr: Stderr,
    on_drift: OnDrift,
    first_use: FirstUse,
    launch: Launch,
    pin: Option<Pin>,
    /// The log's length when the pin was last looked for. No approval comes without an entry.
    log_length: u64,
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
        let (id, log_length) = (&store.server.id, store.get()?.log_length());
        let (pin, is_new, change) = store.with_ledger(|ledger| {
            let pin = ledger.pin(id)?;
            let change = pin.as_ref().map(|pin| ledger.check_launch(pin, &launch)).transpose()?.flatten();
            Ok((pin, ledger.is_first_use(id), change))
        })?;
        let approvals = Self {
            store: store.clone(),
            stderr: stderr.clone(),
            on_drift,
            first_use,
            launch,
            pin,
            log_length,
        };
        if let Some(change) = change {
            approvals.show(BLOCKED, &change);
            let summary = Review::new(&change).summary();
            return Err(Refusal::blocked(store.server.handle(), &summary, &review_step(store)));
        }
        Ok((approvals, is_new && first_use == FirstUse::Pin))
    }

    fn show(&self, headline: &str, change: &Change) {
        self.stderr.page(|page| {
            page.report(headline);
            Review::new(change).write(page, &self.store.commands);
        });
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
        let (verdict, logged) = self.store.with_ledger(|ledger| ledger.decide(&observation))?;
        self.pin = match logged {
            Logged::Match(pin) => Some(pin),
            Logged::FirstUse(pin) => {
                self.stderr.report(&format!("pinned {server} on first use: {}", sighting.surface.summary()));
                Some(pin)
            }
            Logged::Drift(change) => {
                self.show(if verdict.clearance().is_some() { WAITS } else { BLOCKED }, &change);
                change.pin
            }
        };
        Ok(verdict)
    }

    fn refresh(&mut self) -> Result<bool, Refusal> {
        let log_length = self.store.get()?.log_length();
        if log_length == self.log_length {
            return Ok(false);
        }
        let stored = self.store.with_ledger(|ledger| ledger.pin(&self.store.server.id))?;
        self.log_length = log_length;
        let newer =
            stored.filter(|stored| self.pin.as_ref().is_none_or(|known| known.digest() != stored.digest()));
        Ok(newer.map(|newer| self.pin = Some(newer)).is_some())
    }
}

pub fn review_step(store: &ServerStore) -> String {
    format!("{} in a terminal", store.commands.run_review(store.server.handle()))
}
