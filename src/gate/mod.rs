//! The protocol state machine: events in, actions out, no I/O and no clock.
//!
//! Every message joins the queue of its side. [`Gate::advance`] empties the queues only while the
//! gate is open, which takes a [`Clearance`].

mod answers;
mod check;
mod clearance;
mod events;
mod fault;
mod from_client;
mod from_server;
mod listing;
mod queue;
mod refusal;
mod requests;
mod serve;

use std::time::{Duration, Instant};

use serde_json::Value;

use self::answers::Greeting;
use self::check::Check;
pub use self::clearance::{Clearance, OnDrift};
pub use self::events::{Action, Event, Note, Sighting};
pub use self::fault::Fault;
use self::from_server::Held;
use self::queue::Queue;
pub use self::refusal::{Reason, Refusal, is_refusal_code};
use self::requests::Requests;
use crate::surface::{Approved, Client, Disabled};
use crate::wire::{Id, Message};

pub struct Config {
    /// What the user calls the server, for messages.
    pub label: String,
    /// The pin as it stood when the server was started.
    pub pinned: Option<Approved>,
    /// Whether a server with no pin is approved as it first appears.
    pub first_use_approves: bool,
    pub on_drift: OnDrift,
    /// How a person gets to see a change.
    pub review_step: String,
    pub listing_timeout: Duration,
    /// Whether that limit also bounds the greeting, and a listing that waits behind a call.
    pub strict_timeout: bool,
    /// Whether prompts and templates are worth a long wait, as they are when nothing else stands for them.
    pub thorough: bool,
    /// Makes the gate's own request ids unpredictable.
    pub seed: u64,
}

enum Phase {
    /// Open if there is a clearance, and otherwise waiting for the client's first request.
    Idle,
    Greeting(Opening),
    Checking(Box<Check>),
    Deciding,
    Refused(Value),
}

struct Opening {
    id: Id,
    by: Opener,
    deadline: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Opener {
    Initialize,
    /// The client's own `server/discover`.
    Probe,
    /// Our `server/discover`, for a client that opened with another request.
    OnBehalf,
}

pub struct Gate {
    config: Config,
    phase: Phase,
    clearance: Option<Clearance>,
    greeting: Option<Greeting>,
    client: Client,
    /// The client's `_meta`, which our own requests carry in a session with no handshake.
    meta: Option<Value>,
    handshaken: bool,
    probed: bool,
    /// We sent `notifications/initialized`, so the client's is to be dropped.
    sent_initialized: bool,
    /// Something is held that only a listing begun from now on can release.
    must_list: bool,
    /// The server announced a change after the last listing began.
    announced: bool,
    reconsider: bool,
    disabled: Disabled,
    /// A `roots/list` may be among the held messages.
    asks_for_roots: bool,
    requests: Requests,
    from_client: Queue<Message>,
    from_server: Queue<Held>,
    actions: Vec<Action>,
}

impl Gate {
    pub fn new(config: Config) -> Self {
        Self {
            requests: Requests::new(config.seed),
            config,
            phase: Phase::Idle,
            clearance: None,
            greeting: None,
            client: Client::default(),
            meta: None,
            handshaken: false,
            probed: false,
            sent_initialized: false,
            must_list: false,
            announced: false,
            reconsider: false,
            disabled: Disabled::default(),
            asks_for_roots: false,
            from_client: Queue::default(),
            from_server: Queue::default(),
            actions: Vec::new(),
        }
    }

    pub fn step(&mut self, now: Instant, event: Event) -> Vec<Action> {
        if let Err(fault) = self.handle(now, event).and_then(|()| self.advance(now)) {
            self.refuse(self.refusal(&fault));
        }
        std::mem::take(&mut self.actions)
    }

    /// When the gate next needs an [`Event::Tick`].
    pub fn deadline(&self) -> Option<Instant> {
        match &self.phase {
            Phase::Greeting(opening) => opening.deadline,
            Phase::Checking(check) => Some(check.next_deadline()),
            _ => None,
        }
    }

    /// Whether the client still waits for an answer that should come by itself.
    pub fn is_busy(&self) -> bool {
        !matches!(self.phase, Phase::Idle | Phase::Refused(_)) || self.requests.any_call_open()
    }

    pub fn was_cleared(&self) -> bool {
        self.clearance.is_some()
    }

    /// Whether the server has had a `server/discover` from the client and has not greeted since.
    /// Some servers exit on it, and clients take that exit as the sign to start again with a handshake.
    pub fn is_probing(&self) -> bool {
        self.probed && self.greeting.is_none()
    }

    pub fn awaits_only_probe(&self) -> bool {
        matches!(self.phase, Phase::Greeting(Opening { by: Opener::Probe, .. }))
            && !self.requests.any_call_open()
    }

    pub fn refusal(&self, fault: &Fault) -> Refusal {
        fault.refusal(&self.config.label, &self.config.review_step)
    }

    fn handle(&mut self, now: Instant, event: Event) -> Result<(), Fault> {
        match event {
            Event::Client(Err(unreadable)) => self.reject_line(&unreadable),
            Event::Client(Ok(message)) => self.on_client(now, message)?,
            _ if matches!(self.phase, Phase::Refused(_)) => {}
            Event::Server(Err(unreadable)) => self.drop_line(now, unreadable)?,
            Event::Server(Ok(message)) => self.on_server(now, message)?,
            Event::Cleared(clearance) => {
                if matches!(self.phase, Phase::Deciding) {
                    self.clear(clearance);
                    self.phase = Phase::Idle;
                }
            }
            Event::Pinned(pinned) => {
                self.config.pinned = pinned;
                self.pass_roots_request();
            }
            Event::Disabled(disabled) => self.disable(disabled),
            Event::Renewed(greeting) => self.on_renewed(now, &greeting)?,
            Event::Unsent(message) => self.queue_again(message),
            Event::Failed { id, refusal, expected } => match &self.phase {
                Phase::Checking(check) if check.is_for_tools(&id) => self.refuse(refusal),
                _ => {
                    let error = Message::error(&id, &refusal.to_error());
                    self.actions.extend((!expected).then_some(Action::Note(Note::RequestFailed(refusal))));
                    self.on_server(now, error)?;
                }
            },
            Event::Reconsider => self.reconsider = true,
            Event::Refused(refusal) => self.refuse(refusal),
            Event::Tick => match &self.phase {
                Phase::Greeting(opening) if opening.deadline.is_some_and(|deadline| deadline <= now) => {
                    return Err(Fault::NoGreeting);
                }
                _ => self.check_time(now)?,
            },
        }
        Ok(())
    }

    fn advance(&mut self, now: Instant) -> Result<(), Fault> {
        while matches!(self.phase, Phase::Idle) {
            if self.greeting.is_some() && (self.must_list || self.announced) {
                self.start_check(now, None);
            } else if let Some(clearance) = self.clearance.as_ref().filter(|_| self.reconsider) {
                self.ask_for_decision(clearance.seen().clone());
            } else if let Some(held) = self.clearance.as_ref().and_then(|_| self.from_server.pop()) {
                self.release(now, held);
            } else if let Some(message) = self.from_client.pop() {
                self.dispatch(now, message);
            } else {
                break;
            }
        }
        if self.is_slow() && std::mem::take(&mut self.asks_for_roots) {
            self.actions.push(Action::ReadPin);
        }
        if self.from_client.bytes() + self.from_server.bytes() > queue::MAX_QUEUED {
            return Err(Fault::QueueFull);
        }
        Ok(())
    }

    fn refuse(&mut self, refusal: Refusal) {
        let error = refusal.to_error();
        self.from_client = Queue::default();
        self.from_server = Queue::default();
        // First, so that the refusal is on record before the client hears of it.
        self.actions.push(Action::Stop(refusal));
        for id in self.requests.close_all() {
            self.actions.push(Action::ToClient(Message::error(&id, &error)));
        }
        self.phase = Phase::Refused(error);
    }

    /// Answers one request of the client's with an error of our own.
    fn decline(&mut self, id: &Id, fault: &Fault) {
        self.requests.close(id);
        let error = self.refusal(fault).to_error();
        self.actions.push(Action::ToClient(Message::error(id, &error)));
    }

    /// What is approved, as far as this session knows.
    fn approved(&self) -> Option<&Approved> {
        self.clearance.as_ref().map(Clearance::approved).or(self.config.pinned.as_ref())
    }
}

#[cfg(test)]
mod tests;
