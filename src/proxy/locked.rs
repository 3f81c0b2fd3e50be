//! Approvals that come from a team's lock. No first use and no local approval adds to them.

use std::rc::Rc;

use super::admission::{Admission, Admitted, Starter};
use super::allowance::Sort;
use super::footing::UnderLock;
use super::server_store::{ServerStore, refused};
use super::stderr::Stderr;
use crate::base::advice::Problem;
use crate::core::change::{Comparison, FirstUse, Label, OnDrift, Verdict};
use crate::core::gate::{Reason, Refusal};
use crate::core::session::Approvals;
use crate::core::surface::{Approved, Digest, Sighting, ToolScope};
use crate::packages::{Denied, PackageError};
use crate::store::disk::Stamp;
use crate::store::{Drift, LogEvent};
use crate::trust::lock::{Host, LockError, Locked, Seat, trees_folder};

pub const LOCK_STEP: &str = "run `mcp-pin lock` in a terminal, in the project's folder";

pub struct LockApprovals {
    store: ServerStore,
    stderr: Stderr,
    on_drift: OnDrift,
    scope: ToolScope,
    lock: Rc<UnderLock>,
    seat: Seat,
    /// When the lock was written, as of the last look for other definitions.
    stamp: Option<Stamp>,
    /// The same, as of the last look for other code too.
    stamp_at_start: Option<Stamp>,
}

impl LockApprovals {
    /// Fails unless the lock lists this server. One whose command or code is another is held.
    pub fn admit(starter: &Starter, lock: &Rc<UnderLock>, denied: &Denied) -> Result<Admission, Refusal> {
        let Starter { store, stderr, spec, options, .. } = *starter;
        store.read(|_| Ok(()))?;
        let (trees, stamp) = (store.get()?, Stamp::of(lock.path()));
        let seat = lock.seat().map_err(|it| store.refusal(Reason::Lock, &it))?;
        let Seat { locked, hash, .. } = &seat;
        if locked.setup.options != lock.setup.options {
            let problem = Problem::new("the lock has other options for it by now", "restart the server");
            return Err(store.refusal(Reason::Lock, &problem));
        }
        let prepare = || {
            if !locked.allows(&spec.target()) {
                return Err(LockError::Changed("its command is not the one in the lock".into()));
            }
            let host = Host { store: trees, server: &store.server, denied, person: stderr };
            locked.code.prepare(spec.clone(), &seat.site(), None, host)
        };
        let start = match prepare() {
            Ok(spec) => {
                let tree = locked.code.package.clone().map(|package| (package, trees_folder(lock.path())));
                Ok(Admitted { spec, tree })
            }
            Err(error @ LockError::Changed(_)) => {
                let refusal = store.refusal(Reason::UnapprovedChange, &error);
                stderr.fail(&refusal.cause, &refusal.next);
                store
                    .log(&refused(Reason::Lock, &refusal))
                    .map_err(|it| store.refusal(Reason::Store, &it))?;
                give_notice(store, *hash, Digest::of(&refusal.cause));
                Err(refusal)
            }
            Err(error @ LockError::Package(PackageError::Denied(_))) => {
                return Err(store.refusal(Reason::Denied, &error));
            }
            Err(error) => return Err(store.refusal(Reason::Lock, &error)),
        };
        let approvals = Self {
            store: store.clone(),
            stderr: stderr.clone(),
            on_drift: options.on_drift,
            scope: options.tool_scope(),
            lock: lock.clone(),
            seat,
            stamp,
            stamp_at_start: stamp,
        };
        Ok(Admission { approvals: Box::new(approvals), first_use: FirstUse::Review, start })
    }

    /// Takes in the server's entry, if it has been written anew and is `wanted`.
    fn take_newer(&mut self, wanted: impl FnOnce(&Locked, &Locked) -> bool) -> bool {
        let newer = self.lock.seat().ok();
        let newer = newer.filter(|it| it.hash != self.seat.hash && wanted(&self.seat.locked, &it.locked));
        newer.map(|newer| self.seat = newer).is_some()
    }
}

fn give_notice(store: &ServerStore, lock: Digest, found: Digest) {
    store.give_notice(Digest::of(format!("{lock}{found}")), "mcp-pin lock");
}

impl Approvals for LockApprovals {
    fn approved(&self) -> Option<Approved> {
        Some(self.seat.locked.approved().within(&self.scope))
    }

    fn judge(&mut self, sighting: &Sighting) -> Result<Verdict, Refusal> {
        self.refresh()?;
        let (approved, server) = (self.approved(), &self.store.server);
        let seen =
            approved.as_ref().map_or_else(|| sighting.surface.clone(), |it| it.steadied(&sighting.surface));
        let verdict = Verdict::of(approved.as_ref(), &sighting.surface, self.on_drift);
        let (lock, client, definitions) = (self.seat.hash, sighting.client.clone(), seen.digest());
        if verdict.is_match() {
            let event = LogEvent::Match { client, definitions, lock: Some(lock), tree: None, identity: None };
            let logged = self.store.log_within(Sort::Match, &event);
            return self.store.require_on_record(logged, sighting, &verdict, &self.stderr).map(|()| verdict);
        }
        let comparison = Comparison::new(approved.as_ref(), &seen);
        if self.store.allows_drift(&comparison.labels(), verdict.clearance().is_none()) {
            let labels = Label::names(&comparison.labels());
            let event = LogEvent::Drift(Drift::UnderLock { lock, client, definitions, labels });
            self.store.require_on_record(self.store.log_or_keep(&event), sighting, &verdict, &self.stderr)?;
            give_notice(&self.store, lock, sighting.surface.unordered_digest());
            self.stderr.page(|page| {
                page.report(&format!("{server} differs from the lock: {}", comparison.headline()));
                comparison.write(page);
                page.report("only the lock can approve this");
                page.next_step(LOCK_STEP);
            });
        }
        Ok(verdict)
    }

    /// Takes in new definitions, if the lock has been written again for the launch that is running.
    fn refresh(&mut self) -> Result<bool, Refusal> {
        let now = Stamp::of(self.lock.path());
        let is_rewritten = std::mem::replace(&mut self.stamp, now) != now;
        Ok(is_rewritten
            && self.take_newer(|old, new| {
                old.spelling.target == new.spelling.target && old.code.runs_as(&new.code)
            }))
    }

    fn refresh_in_pause(&mut self) -> Result<bool, Refusal> {
        let now = Stamp::of(self.lock.path());
        let is_rewritten = std::mem::replace(&mut self.stamp_at_start, now) != now;
        Ok(is_rewritten && self.take_newer(|_, _| true))
    }
}
