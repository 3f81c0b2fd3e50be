//! Keeps a session's record, tells people on stderr, and watches the kill switch and the `deny` lists.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::deny_watch::DenyWatch;
use super::log_quota::QuotaKind;
use super::recorder::Recorder;
use super::server_store::{ServerStore, refused};
use super::stderr::Stderr;
use crate::base::advice::Advice;
use crate::base::secrets::without_secrets;
use crate::base::text::shorten;
use crate::core::change::Clearance;
use crate::core::gate::{Event, Note, Reason, Refusal};
use crate::core::session::Observer;
use crate::core::surface::Observation;
use crate::core::wire::Message;
use crate::launch::secrets::{KnownSecrets, fit_to_store};
use crate::store::{Chain, LogEvent, StoreError, SwitchWatch};

/// How many tools and failures are remembered as logged.
const MAX_REMEMBERED: usize = 64;
const MAX_SERVER_TEXT: usize = 2000;
const LYING_SKILL: &str = "approve the skill if it waits for review; if not, its file does not have the digest that the server lists, so report that to its maintainers";
const WATCH_INTERVAL: Duration = Duration::from_millis(500);

/// What goes with the server.
pub struct MonitorParts<'a> {
    pub recorder: Option<Recorder>,
    pub secrets: &'a RefCell<KnownSecrets>,
    pub deny_watch: &'a RefCell<DenyWatch>,
}

/// The look-out for what other processes decide.
struct Watch {
    next_look: Instant,
    switch: SwitchWatch,
}

/// Whether the server has been of any use.
#[derive(PartialEq, Eq)]
enum Reached {
    NotYet,
    /// A request failed on its way to a remote server, and none has got as far as a verdict.
    Failed,
    Cleared,
}

pub struct Monitor<'a> {
    store: ServerStore,
    stderr: Stderr,
    parts: MonitorParts<'a>,
    /// `None` once the session is stopped.
    watch: Option<Watch>,
    /// The tools and the failures that have been logged once.
    logged: HashSet<String>,
    reached: Reached,
}

impl<'a> Monitor<'a> {
    pub fn new(store: ServerStore, stderr: Stderr, parts: MonitorParts<'a>) -> Self {
        let watch =
            Some(Watch { next_look: Instant::now() + WATCH_INTERVAL, switch: SwitchWatch::default() });
        Self { store, stderr, parts, watch, logged: HashSet::new(), reached: Reached::NotYet }
    }

    /// Returns false if the record is incomplete, or a remote server was never reached.
    pub fn finish(mut self) -> bool {
        let failure = self.parts.recorder.take().and_then(Recorder::finish);
        if let Some(error) = &failure {
            self.stderr
                .fail(&format!("calls were not recorded: {error}"), &error.next_step(&self.store.commands));
        }
        self.stderr.mention(self.store.log_start_if_unlogged());
        self.stderr.mention(self.store.log_omissions());
        self.store.notifier.finish();
        failure.is_none() && self.reached != Reached::Failed
    }

    fn server_text(&self, text: &str) -> String {
        shorten(&without_secrets(&self.parts.secrets.borrow().hidden_in(text)), MAX_SERVER_TEXT)
    }

    fn explain(&self, refusal: &Refusal) {
        if let Some(words) = &refusal.server_said {
            self.stderr.report(&format!("the server said: {}", self.server_text(words)));
        }
        self.stderr.fail(&refusal.cause, &refusal.next);
    }

    fn log_refusal_once(&mut self, subject: &str, event: &LogEvent) {
        if self.logged.contains(subject) {
            return;
        }
        if self.logged.len() < MAX_REMEMBERED {
            self.logged.insert(subject.into());
        }
        self.stderr.mention(self.store.log_within(QuotaKind::Refusal, event));
    }

    fn look_at_policies(&self) -> Option<Event> {
        let store = self.store.get().ok().filter(|_| self.watch.is_some())?;
        let denied = self.parts.deny_watch.borrow_mut().look(store).err()?;
        Some(Event::Refused(self.store.refusal(Reason::Denied, &denied)))
    }

    /// Where the kill switch stands, if the log has moved.
    fn look_at_log(&mut self, now: Instant) -> Option<Event> {
        let (store, watch) = (self.store.get().ok()?, self.watch.as_mut()?);
        if watch.next_look <= now {
            watch.next_look = now + WATCH_INTERVAL;
            store.catch_up(Chain::Log);
            // The cause was told when each of those failed.
            let _ = self.store.log_kept();
        }
        match watch.switch.look(store, &self.store.server.id) {
            Ok(disabled) => disabled.map(Event::Disabled),
            // Nobody can add to a damaged log, so what we know still holds.
            Err(StoreError::Damaged(_)) => None,
            Err(error) => Some(Event::Refused(self.store.refusal(Reason::Store, &error))),
        }
    }
}

impl Observer for Monitor<'_> {
    fn cleared(&mut self, observation: &Observation, clearance: &Clearance) {
        self.reached = Reached::Cleared;
        if let Some(recorder) = &mut self.parts.recorder {
            let start = self.store.start().map(|it| it.time);
            recorder.set_in_force(&observation.client.name, clearance.in_force(), start);
        }
    }

    fn deadline(&self) -> Option<Instant> {
        let next_look = self.watch.as_ref().map(|watch| watch.next_look);
        next_look.into_iter().chain(self.parts.recorder.as_ref().and_then(Recorder::deadline)).min()
    }

    fn news(&mut self, now: Instant) -> Vec<Event> {
        if let Some(error) = self.parts.recorder.as_mut().and_then(|recorder| recorder.poll(now)) {
            let cause = format!("calls wait in memory until they can be recorded: {error}");
            self.stderr.fail(&cause, &error.next_step(&self.store.commands));
        }
        self.look_at_log(now).into_iter().chain(self.look_at_policies()).collect()
    }

    fn client_sent(&mut self, message: &Message, now: Instant) {
        if let Some(recorder) = &mut self.parts.recorder {
            recorder.client_sent(message, now);
        }
    }

    fn client_gets(&mut self, message: &Message, now: Instant) {
        if let Some(recorder) = &mut self.parts.recorder {
            recorder.client_gets(message, now);
        }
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
            Note::KindUnlisted(kind) => format!(
                "the server did not answer `{}` with a list; that part is checked when it does",
                kind.list_method()
            ),
            Note::ToolLeftOut(tool) => {
                format!("left the tool \"{}\" out, because its x-mcp-header is invalid", shorten(&tool, 128))
            }
            Note::CallRefused { tool, reason } => {
                let tool = shorten(&tool, 128);
                let event = LogEvent::refusal(reason.name(), Some(tool.clone()));
                self.log_refusal_once(&format!("{} {tool}", reason.name()), &event);
                format!("refused a call to \"{tool}\" ({})", reason.name())
            }
            Note::RequestFailed(refusal) | Note::ListingFailed(refusal) => {
                if self.reached == Reached::NotYet {
                    self.reached = Reached::Failed;
                }
                self.log_refusal_once(&refusal.cause, &refused(refusal.reason, &refusal));
                return self.explain(&refusal);
            }
            Note::GreetingFailed { refusal, is_probe: true } => {
                format!(
                    "the server declined a probe: {}",
                    self.server_text(&refusal.server_said.unwrap_or_default())
                )
            }
            Note::GreetingFailed { refusal, .. } => {
                let mut event = refused(refusal.reason, &refusal);
                if let LogEvent::Refuse { explained: Some(explained), .. } = &mut event {
                    explained.server_said =
                        refusal.server_said.as_ref().map(|it| fit_to_store(&self.server_text(it)));
                }
                self.log_refusal_once(&refusal.cause, &event);
                return self.explain(&refusal);
            }
            Note::ErrorKeptBack { kind, words } => {
                format!(
                    "the server answered a request for its {}s with an error: {}",
                    kind.noun(),
                    self.server_text(&words)
                )
            }
            Note::AnswerRefused { refusal, text, is_skills_file } => {
                // The change of a prompt or a page is on record as one that waits.
                if is_skills_file {
                    self.log_refusal_once(
                        &refusal.cause,
                        &refused(refusal.reason, &Refusal { next: LYING_SKILL.into(), ..refusal.clone() }),
                    );
                }
                return self.explain(&Refusal { server_said: text, ..refusal });
            }
            Note::Announced(kind) if self.store.notifier.is_on() => {
                return self.stderr.mention(
                    self.store.log_within(QuotaKind::Announcement(kind), &LogEvent::ListChanged { kind }),
                );
            }
            Note::Announced(_) => return,
        };
        self.stderr.report(&message);
    }

    fn paused(&mut self) {
        self.stderr.report("the client stays connected, and the server resumes once you approve");
    }

    fn stopped(&mut self, refusal: &Refusal) {
        self.watch = None;
        self.stderr.mention(self.store.log_start_if_unlogged());
        // The diff has been shown in its place.
        if refusal.reason == Reason::UnapprovedChange {
            return;
        }
        self.explain(refusal);
        if refusal.reason != Reason::Store {
            self.stderr.mention(self.store.log(&refused(refusal.reason, refusal)));
        }
    }
}
