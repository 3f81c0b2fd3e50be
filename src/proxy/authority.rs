//! What a session is held to: the user's pin, or the team's lock.

use std::path::PathBuf;

use super::journal::Journal;
use super::locked::UnderLock;
use super::stderr::Stderr;
use crate::advice::Problem;
use crate::change::Comparison;
use crate::gate::{Clearance, OnDrift, Reason, Refusal, Sighting};
use crate::lockfile::LockError;
use crate::review::Review;
use crate::store::{Change, Decision, FirstUse, Observation, Pin};
use crate::surface::{Approved, Launch, Surface};
use crate::upstream::Spec;

const LOCK_STEP: &str = "run `mcp-pin lock` in a terminal, in the project's folder";

pub enum Authority {
    /// Before a server is admitted, and if it is not.
    Nobody,
    Pin {
        launch: Launch,
        first_use: FirstUse,
        pin: Option<Box<Pin>>,
    },
    Lock(Box<UnderLock>),
}

impl Authority {
    /// Holds a server whose launch is not the pinned one.
    pub fn by_pin(
        journal: &Journal,
        stderr: &mut Stderr,
        launch: Launch,
        first_use: FirstUse,
    ) -> Result<Self, Refusal> {
        let id = &journal.server.id;
        let (pin, is_new, change) = journal.with_ledger(|ledger| {
            let pin = ledger.pin(id)?;
            let change = pin.as_ref().map(|pin| ledger.check_launch(pin, &launch)).transpose()?.flatten();
            Ok((pin, ledger.is_first_use(id), change))
        })?;
        let first_use = if is_new { first_use } else { FirstUse::Review };
        change.map_or(Ok(Self::Pin { launch, first_use, pin: pin.map(Box::new) }), |change| {
            Err(block(journal, stderr, &change))
        })
    }

    /// Also makes `spec` run the locked code.
    pub fn by_lock(
        journal: &Journal,
        stderr: &mut Stderr,
        path: PathBuf,
        spec: &mut Spec,
    ) -> Result<Self, Refusal> {
        journal.with_ledger(|_| Ok(()))?;
        let store = journal.store()?;
        let prepared = UnderLock::open(path, &journal.server.to_string(), spec).and_then(|lock| {
            if lock.needs_install(store) {
                stderr.report(&format!("installing {}", lock.locked().code));
            }
            *spec = lock.prepare(spec.clone(), store)?;
            Ok(Self::Lock(Box::new(lock)))
        });
        prepared.map_err(|error| {
            if !matches!(error, LockError::Changed(_)) {
                return journal.refusal(Reason::Lock, &error);
            }
            let refusal = journal.refusal(Reason::UnapprovedChange, &error);
            stderr.fail(&refusal.cause, &refusal.next);
            let logged =
                journal.with_ledger(|ledger| ledger.refused(&journal.server, Reason::Lock.name(), None));
            logged.err().unwrap_or(refusal)
        })
    }

    pub fn approved(&self) -> Option<Approved> {
        match self {
            Self::Pin { pin, .. } => pin.as_ref().map(|pin| pin.approved().clone()),
            Self::Lock(lock) => Some(lock.approved()),
            Self::Nobody => None,
        }
    }

    pub fn first_use_approves(&self) -> bool {
        matches!(self, Self::Pin { first_use: FirstUse::Pin, .. })
    }

    pub fn review_step(&self, journal: &Journal) -> String {
        match self {
            Self::Pin { .. } | Self::Nobody => review_step(journal),
            Self::Lock(_) => LOCK_STEP.into(),
        }
    }

    /// Looks again at what is approved, and says whether that is something new.
    pub fn refresh(&mut self, journal: &Journal) -> Result<bool, Refusal> {
        match self {
            Self::Nobody => Ok(false),
            Self::Lock(lock) => Ok(lock.refresh()),
            Self::Pin { pin, .. } => {
                let stored = journal.with_ledger(|ledger| ledger.pin(&journal.server.id))?;
                let newer = stored
                    .filter(|stored| pin.as_ref().is_none_or(|known| known.digest() != stored.digest()));
                Ok(newer.map(|newer| *pin = Some(Box::new(newer))).is_some())
            }
        }
    }

    pub fn decide(
        &mut self,
        journal: &Journal,
        stderr: &mut Stderr,
        on_drift: OnDrift,
        sighting: Sighting,
    ) -> Result<Clearance, Refusal> {
        let (launch, first_use, known_pin) = match self {
            Self::Nobody => return Err(unconfirmed(journal)),
            Self::Lock(lock) => return decide_by_lock(lock, journal, stderr, on_drift, sighting),
            Self::Pin { launch, first_use, pin } => (launch, *first_use, pin),
        };
        let Sighting { surface, client, mid_session } = sighting;
        let first_use = if mid_session { FirstUse::Review } else { first_use };
        let (server, pin) = (&journal.server, known_pin.as_deref());
        let observation =
            Observation { server, launch, client: &client, surface: &surface, first_use, known_pin: pin };
        let (pin, change) = match journal.with_ledger(|ledger| ledger.decide(&observation))? {
            Decision::Matched(pin) => (Some(pin), None),
            Decision::Pinned(pin) => {
                stderr.report(&format!("pinned {server} on first use: {}", surface.summary()));
                (Some(pin), None)
            }
            Decision::Held(change) => (change.pin.clone(), Some(change)),
        };
        let approved = pin.as_ref().map_or_else(|| Surface::default().into(), |pin| pin.approved().clone());
        *known_pin = pin.map(Box::new);
        let clearance = Clearance::grant(approved, surface, on_drift);
        let Some(change) = change else {
            return clearance.ok_or_else(|| unconfirmed(journal));
        };
        let may_go_on =
            change.is_of_pinned_launch() || (change.pin.is_none() && on_drift == OnDrift::Withhold);
        let clearance = clearance.filter(|_| may_go_on).ok_or_else(|| block(journal, stderr, &change))?;
        stderr.page(|page| {
            page.report("a change waits for review; the session goes on with approved definitions only");
            Review::new(&change).write(page, &journal.commands);
        });
        Ok(clearance)
    }
}

/// Nothing waits in the store for this, because no local approval can override a lock.
fn decide_by_lock(
    lock: &mut UnderLock,
    journal: &Journal,
    stderr: &mut Stderr,
    on_drift: OnDrift,
    seen: Sighting,
) -> Result<Clearance, Refusal> {
    lock.refresh();
    let (approved, server) = (lock.approved(), &journal.server);
    let comparison = Comparison::new(Some(&approved), &seen.surface);
    journal.with_ledger(|ledger| {
        ledger.seen_under_lock(server, lock.locked().hash(), &seen.client, &seen.surface, &comparison)
    })?;
    if !comparison.is_empty() {
        stderr.page(|page| {
            page.report(&format!("{server} differs from the lock: {}", comparison.headline()));
            comparison.write(page);
            page.report("only the lock can approve this");
            page.next_step(LOCK_STEP);
        });
    }
    Clearance::grant(approved, seen.surface, on_drift)
        .ok_or_else(|| blocked(journal, &comparison.headline(), LOCK_STEP))
}

fn block(journal: &Journal, stderr: &mut Stderr, change: &Change) -> Refusal {
    let review = Review::new(change);
    stderr.page(|page| {
        page.report("blocked an unapproved change");
        review.write(page, &journal.commands);
    });
    blocked(journal, &review.summary(), &review_step(journal))
}

fn unconfirmed(journal: &Journal) -> Refusal {
    journal.refusal(
        Reason::Store,
        &Problem::new("its approval cannot be confirmed", journal.commands.run("verify")),
    )
}

fn review_step(journal: &Journal) -> String {
    format!("{} in a terminal", journal.commands.run_review(journal.server.handle()))
}

fn blocked(journal: &Journal, summary: &str, step: &str) -> Refusal {
    let cause = format!("blocked the server {}: {summary}", journal.server.handle());
    Refusal::new(Reason::UnapprovedChange, cause, format!("{step}, then restart the server"))
}
