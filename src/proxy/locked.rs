//! Approvals that come from a team's lock. No first use and no local approval adds to them.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::allowance::Sort;
use super::server_store::ServerStore;
use super::stderr::Stderr;
use crate::change::{Comparison, Label, OnDrift, Verdict};
use crate::gate::{Reason, Refusal};
use crate::lockfile::{Lock, LockError, Locked, installed};
use crate::session::Approvals;
use crate::store::{Drift, LogEvent};
use crate::surface::{Approved, Sighting};
use crate::upstream::Spec;

pub const LOCK_STEP: &str = "run `mcp-pin lock` in a terminal, in the project's folder";

pub struct LockApprovals {
    store: ServerStore,
    stderr: Stderr,
    on_drift: OnDrift,
    path: PathBuf,
    locked: Locked,
    modified: Option<SystemTime>,
}

impl LockApprovals {
    /// Fails unless the lock lists this server with this very command. Makes `spec` run the locked code.
    pub fn open(
        store: &ServerStore,
        stderr: &Stderr,
        path: &Path,
        spec: &mut Spec,
        on_drift: OnDrift,
    ) -> Result<Self, Refusal> {
        store.read(|_| Ok(()))?;
        let (trees, modified) = (store.get()?, modified(path));
        let prepared = entry_for(path, &store.server.to_string(), spec).and_then(|locked| {
            if locked.code.package.as_ref().is_some_and(|package| !installed::is_installed(trees, package)) {
                stderr.report(&format!("installing {}", locked.code));
            }
            *spec = locked.code.prepare(spec.clone(), path, None, trees)?;
            Ok(locked)
        });
        let locked = prepared.map_err(|error| {
            if !matches!(error, LockError::Changed(_)) {
                return store.refusal(Reason::Lock, &error);
            }
            let refusal = store.refusal(Reason::UnapprovedChange, &error);
            stderr.fail(&refusal.cause, &refusal.next);
            store
                .log(&LogEvent::Refuse { reason: Reason::Lock.name().into(), tool: None })
                .err()
                .map_or(refusal, |problem| store.refusal(Reason::Store, &problem))
        })?;
        Ok(Self {
            store: store.clone(),
            stderr: stderr.clone(),
            on_drift,
            path: path.into(),
            locked,
            modified,
        })
    }
}

impl Approvals for LockApprovals {
    fn approved(&self) -> Option<Approved> {
        Some(self.locked.approved())
    }

    fn judge(&mut self, sighting: &Sighting) -> Result<Verdict, Refusal> {
        self.refresh()?;
        let (approved, server) = (self.approved(), &self.store.server);
        let verdict = Verdict::of(approved.as_ref(), &sighting.surface, self.on_drift);
        let (lock, client, definitions) =
            (self.locked.hash(), sighting.client.clone(), sighting.surface.digest());
        if verdict.is_match() {
            let logged = self
                .store
                .log_within(Sort::Match, &LogEvent::Match { client, definitions, lock: Some(lock) });
            return self.store.require_on_record(logged, sighting, &verdict, &self.stderr).map(|()| verdict);
        }
        let comparison = Comparison::new(approved.as_ref(), &sighting.surface);
        if self.store.allows_drift(&comparison.labels(), verdict.clearance().is_none()) {
            let labels = Label::names(&comparison.labels());
            let event = LogEvent::Drift(Drift::UnderLock { lock, client, definitions, labels });
            self.store.require_on_record(self.store.log_or_keep(&event), sighting, &verdict, &self.stderr)?;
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
        let now = modified(&self.path);
        if std::mem::replace(&mut self.modified, now) == now {
            return Ok(false);
        }
        let name = self.store.server.to_string();
        let newer = Lock::read_existing(&self.path).ok().and_then(|mut lock| lock.servers.remove(&name));
        let newer = newer.filter(|it| {
            it.hash() != self.locked.hash() && it.target == self.locked.target && it.code == self.locked.code
        });
        Ok(newer.map(|newer| self.locked = newer).is_some())
    }
}

fn entry_for(path: &Path, name: &str, spec: &Spec) -> Result<Locked, LockError> {
    let locked = Lock::read_existing(path)?.servers.remove(name).ok_or_else(|| LockError::File {
        path: path.into(),
        line: None,
        cause: "the lock does not list this server".into(),
        next: "add it to the config and run `mcp-pin lock`",
    })?;
    if !locked.allows(&spec.target()) {
        return Err(LockError::Changed("its command is not the one in the lock".into()));
    }
    Ok(locked)
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}
