//! Admits a server, answers the gate's questions, keeps the record, and tells people on stderr.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::Settings;
use super::authority::Authority;
use super::journal::Journal;
use super::judge::Judge;
use super::recorder::Recorder;
use super::stderr::Stderr;
use crate::advice::Advice;
use crate::gate::{Event, Note, OnDrift, Reason, Refusal, Sighting};
use crate::keychain;
use crate::sandbox::Sandbox;
use crate::store::StoreError;
use crate::surface::Launch;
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
    refused_tools: HashSet<String>,
    announcements: usize,
    sandbox: Option<Sandbox>,
    stderr: Stderr,
}

impl Keeper {
    pub fn new(journal: Journal, launch: Launch, settings: &Settings) -> Self {
        Self {
            journal,
            authority: Authority::Pin { launch, first_use: settings.first_use, pin: None },
            on_drift: settings.on_drift,
            recorder: None,
            next_look: None,
            log_length: 0,
            change_waits: false,
            refused_tools: HashSet::new(),
            announcements: 0,
            sandbox: None,
            stderr: Stderr::default(),
        }
    }

    /// Whether the server may be started at all, and how. It gets its secrets only once it may.
    pub fn admit(&mut self, mut spec: Spec, settings: &Settings) -> Result<Spec, Refusal> {
        let journal = &self.journal;
        self.authority = match &settings.lock {
            Some(path) => Authority::by_lock(journal, &mut self.stderr, path.clone(), &mut spec)?,
            None => Authority::by_pin(journal, &mut self.stderr, spec.launch(), settings.first_use)?,
        };
        let store = journal.store()?;
        let recorder = settings.call_log.then(|| Recorder::new(store.clone(), journal.server.clone()));
        self.recorder = recorder.transpose().map_err(|error| journal.refusal(Reason::Store, &error))?;
        spec.kept_env = settings.kept_env.clone();
        for name in &settings.secrets {
            let value = keychain::get(&journal.server, name)
                .map_err(|error| journal.refusal(Reason::Secret, &error))?;
            spec.env.push((name.into(), value.into()));
        }
        if let Some(policy) = &settings.sandbox {
            let sandbox = Sandbox::prepare(policy, &mut spec, store.home(), journal.egress_recorder());
            self.sandbox = Some(sandbox.map_err(|error| journal.refusal(Reason::Sandbox, &error))?);
        }
        self.next_look = Some(Instant::now() + WATCH_INTERVAL);
        Ok(spec)
    }

    /// Returns whether the whole record was written.
    pub fn finish(mut self) -> bool {
        let failure = self.recorder.take().and_then(Recorder::finish);
        if let Some(error) = &failure {
            self.stderr.fail(&error.to_string(), &error.next_step(&self.journal.commands));
        }
        self.journal.notifier.finish();
        failure.is_none()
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
            self.change_waits = clearance.is_withholding();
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
                format!("the server printed: {}", shorten(&line.text, MAX_SERVER_TEXT))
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
                if self.refused_tools.len() < MAX_LOGGED && self.refused_tools.insert(tool.clone()) {
                    self.log_refusal(reason, Some(&tool));
                }
                format!("refused a call to \"{tool}\" ({})", reason.name())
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
            self.stderr.report(&format!("the server said: {}", shorten(words, MAX_SERVER_TEXT)));
        }
        self.stderr.fail(&refusal.cause, &refusal.next);
        if refusal.reason != Reason::Store {
            self.log_refusal(refusal.reason, None);
        }
    }
}
