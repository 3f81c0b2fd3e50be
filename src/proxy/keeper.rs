//! Answers the gate's questions, keeps the record, and tells people on stderr.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::Settings;
use super::admission::{Admission, admit};
use super::authority::Authority;
use super::journal::Journal;
use super::judge::Judge;
use super::recorder::Recorder;
use super::stderr::Stderr;
use crate::advice::Advice;
use crate::clients::secrets::Given;
use crate::gate::{Event, Note, OnDrift, Reason, Refusal, Sighting};
use crate::sandbox::Sandbox;
use crate::store::StoreError;
use crate::text::shorten;
use crate::upstream::Spec;
use crate::wire::Message;

/// Keeps a confused model or a chatty server from filling a disk.
const MAX_LOGGED: usize = 20;
const MAX_SERVER_TEXT: usize = 2000;
const WATCH_INTERVAL: Duration = Duration::from_millis(500);

pub struct Keeper {
    pub journal: Journal,
    pub authority: Authority,
    on_drift: OnDrift,
    recorder: Option<Recorder>,
    /// When to look for news next, while the session runs.
    next_look: Option<Instant>,
    /// The log's length at the last look.
    log_length: u64,
    change_waits: bool,
    /// The tools and the failures that have been logged once.
    logged: HashSet<String>,
    announcements: usize,
    sandbox: Option<Sandbox>,
    secrets: Given,
    request_failed: bool,
    was_cleared: bool,
    stderr: Stderr,
}

impl Keeper {
    pub fn new(journal: Journal, on_drift: OnDrift) -> Self {
        Self {
            journal,
            authority: Authority::Nobody,
            on_drift,
            recorder: None,
            next_look: None,
            log_length: 0,
            change_waits: false,
            logged: HashSet::new(),
            announcements: 0,
            sandbox: None,
            secrets: Given::default(),
            request_failed: false,
            was_cleared: false,
            stderr: Stderr::default(),
        }
    }

    pub fn admit(&mut self, mut spec: Spec, settings: &Settings) -> Result<Spec, Refusal> {
        let Admission { authority, recorder, sandbox } =
            admit(&self.journal, &mut self.stderr, &mut spec, settings)?;
        (self.authority, self.recorder, self.sandbox) = (authority, recorder, sandbox);
        (self.secrets, self.next_look) = (Given::to(&spec), Some(Instant::now() + WATCH_INTERVAL));
        Ok(spec)
    }

    /// Returns false if the record is incomplete, or a remote server was never reached.
    pub fn finish(mut self) -> bool {
        let failure = self.recorder.take().and_then(Recorder::finish);
        if let Some(error) = &failure {
            self.stderr.fail(&error.to_string(), &error.next_step(&self.journal.commands));
        }
        self.journal.notifier.finish();
        failure.is_none() && (self.was_cleared || !self.request_failed)
    }

    fn is_new(&mut self, subject: &str) -> bool {
        self.logged.len() < MAX_LOGGED && self.logged.insert(subject.into())
    }

    fn server_text(&self, text: &str) -> String {
        shorten(&self.secrets.hidden_in(text), MAX_SERVER_TEXT)
    }

    fn log_refusal(&mut self, reason: Reason, tool: Option<&str>) {
        if let Err(failure) =
            self.journal.with_ledger(|ledger| ledger.refused(&self.journal.server, reason.name(), tool))
        {
            self.stderr.fail(&format!("the refusal was not logged; {}", failure.cause), &failure.next);
        }
    }

    /// What other processes have decided since the last look. It costs one `stat` if nothing.
    fn news(&mut self) -> Vec<Event> {
        let Some(store) = self.journal.store().ok().filter(|_| self.next_look.is_some()) else {
            return Vec::new();
        };
        let length = store.log_length();
        let mut news = Vec::new();
        let log_grew = std::mem::replace(&mut self.log_length, length) != length;
        if log_grew {
            match store.lock() {
                Ok(ledger) => news.push(Event::Disabled(ledger.disabled(&self.journal.server.id))),
                // Nobody can add to a damaged log, so what we know still holds.
                Err(StoreError::Damaged(_)) => {}
                Err(error) => return vec![Event::Refused(self.journal.refusal(Reason::Store, &error))],
            }
        }
        let may_be_approved = self.change_waits && (log_grew || matches!(self.authority, Authority::Lock(_)));
        if may_be_approved && self.authority.refresh(&self.journal).unwrap_or(false) {
            news.push(Event::Reconsider);
        }
        news
    }
}

impl Judge for Keeper {
    fn decide(&mut self, sighting: Sighting) -> Event {
        let client = sighting.client.name.clone();
        let decided = self.authority.decide(&self.journal, &mut self.stderr, self.on_drift, sighting);
        decided.map_or_else(Event::Refused, |clearance| {
            (self.was_cleared, self.change_waits) = (true, clearance.is_withholding());
            self.recorder.iter_mut().for_each(|recorder| recorder.set_terms(&client, clearance.in_force()));
            Event::Cleared(clearance)
        })
    }

    fn read_pin(&mut self) -> Event {
        let refreshed = if self.authority.approved().is_none() {
            self.authority.refresh(&self.journal)
        } else {
            Ok(false)
        };
        refreshed.map_or_else(Event::Refused, |_| Event::Pinned(self.authority.approved()))
    }

    fn deadline(&self) -> Option<Instant> {
        self.next_look.into_iter().chain(self.recorder.as_ref().and_then(Recorder::deadline)).min()
    }

    fn poll(&mut self, now: Instant) -> Vec<Event> {
        self.next_look.iter_mut().filter(|at| **at <= now).for_each(|at| *at = now + WATCH_INTERVAL);
        match self.recorder.as_mut().and_then(|recorder| recorder.poll(now)) {
            // Calls that go on unrecorded would make the record a false one.
            Some(error) => vec![Event::Refused(self.journal.refusal(Reason::Store, &error))],
            None => self.news(),
        }
    }

    fn client_sent(&mut self, message: &Message, now: Instant) {
        self.recorder.iter_mut().for_each(|recorder| recorder.client_sent(message, now));
    }

    fn client_gets(&mut self, message: &Message, now: Instant) {
        self.recorder.iter_mut().for_each(|recorder| recorder.client_gets(message, now));
    }

    fn note(&mut self, note: Note) {
        let message = match note {
            // A broken message can hold a result, and a result can hold a secret.
            Note::ServerLineDropped(line) if line.text.contains("jsonrpc") => {
                format!("dropped a line from the server, because {}", line.cause)
            }
            Note::ServerLineDropped(line) => {
                format!("the server printed: {}", self.server_text(&line.text))
            }
            Note::ClientLineDropped(cause) => format!("dropped a line from the client, because {cause}"),
            Note::StrayResponse => "dropped a response to a request that is not open".into(),
            Note::KindUnread(kind) => {
                format!(
                    "the server did not answer `{}` with a list; that part stays as pinned",
                    kind.list_method()
                )
            }
            Note::CallRefused { tool, reason } => {
                let tool = shorten(&tool, 128);
                if self.is_new(&tool) {
                    self.log_refusal(reason, Some(&tool));
                }
                format!("refused a call to \"{tool}\" ({})", reason.name())
            }
            Note::RequestFailed(refusal) => {
                self.request_failed = true;
                if self.is_new(&refusal.cause) {
                    self.log_refusal(refusal.reason, None);
                }
                return self.stderr.fail(&refusal.cause, &refusal.next);
            }
            Note::Announced(kind) => {
                self.announcements += 1;
                let wanted = self.journal.notifier.is_on() && self.announcements <= MAX_LOGGED;
                match wanted
                    .then(|| self.journal.with_ledger(|ledger| ledger.announced(&self.journal.server, kind)))
                {
                    Some(Err(failure)) => return self.stderr.fail(&failure.cause, &failure.next),
                    _ => return,
                }
            }
        };
        self.stderr.report(&message);
    }

    fn stopped(&mut self, refusal: &Refusal) {
        self.next_look = None;
        // The diff has been shown in its place.
        if refusal.reason == Reason::UnapprovedChange {
            return;
        }
        if let Some(words) = &refusal.server_said {
            self.stderr.report(&format!("the server said: {}", self.server_text(words)));
        }
        if self.sandbox.is_some() && refusal.reason == Reason::ServerExited {
            self.stderr.report(
                "the server ran in the sandbox, and may lack an --allow-read, --allow-write or --allow-net",
            );
        }
        self.stderr.fail(&refusal.cause, &refusal.next);
        if refusal.reason != Reason::Store {
            self.log_refusal(refusal.reason, None);
        }
    }
}
