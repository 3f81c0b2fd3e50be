//! The store as one server's session uses it. It keeps the session within its quota, tells the notifier,
//! and words failures for the client.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::log_quota::{LogQuota, QuotaKind, QuotaResult};
use super::notices::Notices;
use super::notifier::Notifier;
use super::stderr::Stderr;
use crate::base::advice::{Advice, Commands, Problem};
use crate::base::text::shorten;
use crate::core::change::{Label, Verdict};
use crate::core::gate::{Reason, Refusal};
use crate::core::surface::{Digest, Observation};
use crate::store::{
    Change, ChangeOutcome, Explanation, LogEvent, Server, Snapshot, Start, Store, StoreError,
};

/// How long a session that goes on waits for the log's lock, before it leaves its entry to the next writer.
const PATIENCE: Duration = Duration::from_millis(300);
/// One that is blocked waits longer, since a person is about to look for that entry.
const PATIENCE_AT_A_BLOCK: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct ServerStore {
    /// The error is why there is none.
    store: Result<Store, Problem>,
    pub server: Server,
    pub commands: Commands,
    pub notifier: Notifier,
    pub notices: Notices,
    quota: Arc<Mutex<LogQuota>>,
    /// What could not be logged, as on a full disk. The quota bounds it.
    unwritten: Arc<Mutex<Vec<LogEvent>>>,
    start: Arc<Mutex<LatestStart>>,
}

#[derive(Default)]
struct LatestStart {
    start: Option<Start>,
    is_logged: bool,
}

impl ServerStore {
    pub fn new(store: Result<Store, StoreError>, server: Server, notifier: Notifier) -> Self {
        let store = store.map_err(|error| Problem::of(&error, &Commands::default()));
        Self {
            commands: store.as_ref().map(Store::commands).unwrap_or_default().about(server.handle()),
            store,
            server,
            notifier,
            notices: Notices::default(),
            quota: Arc::default(),
            unwritten: Arc::default(),
            start: Arc::default(),
        }
    }

    pub fn get(&self) -> Result<&Store, Refusal> {
        self.store.as_ref().map_err(|problem| self.refusal(Reason::Store, problem))
    }

    pub fn with<T>(&self, work: impl FnOnce(&Store) -> Result<T, StoreError>) -> Result<T, Refusal> {
        self.attempt(work).map_err(|problem| self.refusal(Reason::Store, &problem))
    }

    /// The same, for work whose failure need not stop the server.
    pub fn attempt<T>(&self, work: impl FnOnce(&Store) -> Result<T, StoreError>) -> Result<T, Problem> {
        work(self.store.as_ref().map_err(Clone::clone)?).map_err(|error| Problem::of(&error, &self.commands))
    }

    pub fn read<T>(&self, work: impl FnMut(&Snapshot) -> Result<T, StoreError>) -> Result<T, Refusal> {
        self.with(|store| store.read(work))
    }

    /// For every verdict's entry from now on, and every call's.
    pub fn note_start(&self, start: Start) -> Result<(), Problem> {
        let earlier = self.log_start_if_unlogged();
        *locked(&self.start) = LatestStart { start: Some(start), is_logged: false };
        earlier
    }

    pub fn start(&self) -> Option<Start> {
        locked(&self.start).start.clone()
    }

    pub fn note_start_is_logged(&self) {
        locked(&self.start).is_logged = true;
    }

    /// A package's code has run even if no verdict came of it.
    pub fn log_start_if_unlogged(&self) -> Result<(), Problem> {
        let was_logged = std::mem::replace(&mut locked(&self.start).is_logged, true);
        let start = self.start().filter(|it| !was_logged && it.code.is_some());
        start.map_or(Ok(()), |start| self.log_or_keep(&LogEvent::Start { start }))
    }

    fn has_logged(&self, event: &LogEvent, entry: &str) {
        let mut latest = locked(&self.start);
        latest.is_logged |= event.start() == latest.start.as_ref();
        drop(latest);
        self.notifier.tell(event, entry);
    }

    /// Logs something that happens once in a session.
    pub fn log(&self, event: &LogEvent) -> Result<(), Problem> {
        let entry = self.attempt(|store| store.note(&self.server, event, PATIENCE))?;
        self.has_logged(event, &entry);
        Ok(())
    }

    /// The same for a session that goes on whatever happens to the entry. On an error it is kept for later.
    pub fn log_or_keep(&self, event: &LogEvent) -> Result<(), Problem> {
        self.log(event).inspect_err(|_| locked(&self.unwritten).push(event.clone()))
    }

    /// The same for something that can happen any number of times. Beyond the quota it is counted.
    pub fn log_within(&self, sort: QuotaKind, event: &LogEvent) -> Result<(), Problem> {
        if self.allows(sort) { self.log_or_keep(event) } else { Ok(()) }
    }

    /// Whether a change gets an entry of its own. If not, it has been counted.
    pub fn allows_drift(&self, labels: &BTreeSet<Label>, blocks: bool) -> bool {
        let is_news = locked(&self.quota).is_news(labels);
        blocks || is_news || self.allows(QuotaKind::Drift)
    }

    pub fn hold(&self, change: &Change, labels: &BTreeSet<Label>, blocks: bool) -> Result<(), Problem> {
        let patience = if blocks { PATIENCE_AT_A_BLOCK } else { PATIENCE };
        let start = self.start().filter(|_| change.seen.is_some());
        let finding = ChangeOutcome { labels: Label::names(labels), went_on: !blocks, start };
        if let Some((event, entry)) = self.attempt(|store| store.hold(change, finding, patience))? {
            self.has_logged(&event, &entry);
            self.give_notice(
                change.digest,
                &self.commands.spell(&format!("review {}", self.commands.server())),
            );
        }
        Ok(())
    }

    /// Tells the person at the desktop that a change waits, unless another session has.
    pub fn give_notice(&self, change: Digest, command: &str) {
        let is_first = || self.store.as_ref().is_ok_and(|store| store.claim_notice(&self.server.id, change));
        self.notices.give(self.server.handle(), command, is_first);
    }

    /// A session starts, or is blocked, only with its verdict on record. One that is at work under an approval
    /// goes on, and the entry is tried again.
    pub fn require_on_record(
        &self,
        logged: Result<(), Problem>,
        observation: &Observation,
        verdict: &Verdict,
        stderr: &Stderr,
    ) -> Result<(), Refusal> {
        if !observation.mid_session || verdict.clearance().is_none() {
            return logged.map_err(|problem| self.refusal(Reason::Store, &problem));
        }
        stderr.mention(logged);
        Ok(())
    }

    /// Tries again to log what was kept.
    pub fn log_kept(&self) -> Result<(), Problem> {
        let mut unwritten = locked(&self.unwritten);
        while let Some(event) = unwritten.first() {
            self.log(event)?;
            unwritten.remove(0);
        }
        Ok(())
    }

    /// Says in the log what has been left out since it last did.
    pub fn log_omissions(&self) -> Result<(), Problem> {
        let omissions = locked(&self.quota).unreported();
        locked(&self.unwritten).extend(omissions);
        self.log_kept()
    }

    fn allows(&self, sort: QuotaKind) -> bool {
        let granted = locked(&self.quota).take(sort);
        if granted == (QuotaResult::Omitted { report_due: true }) {
            // If this fails, the entry is kept.
            let _ = self.log_omissions();
        }
        granted == QuotaResult::Entry
    }

    pub fn refusal(&self, reason: Reason, error: &impl Advice) -> Refusal {
        let cause = format!("refused to run the server {}: {error}", self.server.handle());
        Refusal::new(reason, cause, error.next_step(&self.commands))
    }
}

/// The entry for a start or a session that was refused. Its words are those that the client gets.
pub fn refused(reason: Reason, refusal: &Refusal) -> LogEvent {
    let explained = Explanation {
        cause: shorten(&refusal.cause, 1000),
        next: shorten(&refusal.next, 1000),
        server_said: None,
    };
    LogEvent::Refuse { reason: reason.name().into(), tool: None, explained: Some(explained) }
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
