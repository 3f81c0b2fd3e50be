//! Keeps the record of what a sandboxed server reaches and is denied, and tells the person on stderr.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::log_quota::QuotaKind;
use super::server_store::ServerStore;
use super::stderr::WhileOpen;
use crate::launch::sandbox::SandboxObserver;
use crate::store::{Access, Denial, LogEvent};

/// A server that looks everywhere is not followed any further.
const MAX_TOLD: usize = 20;

pub struct SandboxLog {
    pub store: ServerStore,
    pub stderr: WhileOpen,
    /// Where it starts, if it is under a lock.
    pub project: Option<PathBuf>,
    pub told: Mutex<HashSet<Denial>>,
}

impl SandboxObserver for SandboxLog {
    fn reaches(&self, host: &str) -> bool {
        let store = &self.store;
        let is_known = store.read(|now| Ok(now.has_reached(&store.server.id, host))).unwrap_or(false);
        let event = LogEvent::Egress { host: host.into(), allowed: true };
        is_known || store.log_within(QuotaKind::Egress { allowed: true }, &event).is_ok()
    }

    fn denied(&self, denial: Denial) {
        let (store, is_host) = (&self.store, matches!(denial.access, Access::Net | Access::Detour));
        // An entry that cannot be written now is kept for later.
        if is_host {
            let event = LogEvent::Egress { host: denial.subject.clone(), allowed: false };
            let _ = store.log_within(QuotaKind::Egress { allowed: false }, &event);
        }
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(home) = store.get().ok().filter(|_| told.len() < MAX_TOLD && told.insert(denial.clone()))
        else {
            return;
        };
        drop(told);
        if home.keep_denial(&store.server, &denial) && !is_host {
            let _ = store.log_within(QuotaKind::SandboxDenied, &LogEvent::SandboxDenied(denial.clone()));
        }
        if let Some(stderr) = self.stderr.get() {
            let remedy = denial.remedy(
                store.server.name.as_deref(),
                &store.commands,
                home.home(),
                self.project.as_deref(),
            );
            stderr.fail(&format!("the sandbox kept {} from {denial}", store.server), &remedy);
        }
    }
}
