//! Turns the gate's lines into concurrent HTTP requests, and keeps the upstream session alive.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader, DuplexStream};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

use super::exchange::{Exchanges, Reply};
use super::headers::stated_version;
use super::oauth::Bearer;
use super::{Endpoint, RemoteError, Result};
use crate::gate::{Event, Reason, Refusal};
use crate::upstream::{Process, Upstream};
use crate::wire::{Id, Message};

const DEFAULT_SILENCE: Duration = Duration::from_secs(600);
const MAX_IN_FLIGHT: usize = 256;
/// How often in a row a new session may expire before it has answered anything.
const MAX_RENEWALS: u32 = 2;

struct Link {
    exchanges: Arc<Exchanges>,
    label: String,
    tasks: JoinSet<(Message, Result<Reply>)>,
    in_flight: HashMap<Id, AbortHandle>,
    listener: JoinSet<()>,
    /// The client's `initialize`, to open a new session with.
    hello: Option<Message>,
    is_modern: bool,
    /// There is a new session that the gate has not heard of. Until it has, nothing may be sent on it.
    unchecked: bool,
    renewals: u32,
    /// A probe that needed a login. The client falls back to `initialize`, whose failure would hide that.
    probe_refusal: Option<Refusal>,
    sent_again: HashSet<Id>,
}

/// Must be called inside the runtime.
pub fn connect(endpoint: Endpoint, bearer: Bearer, label: &str, silence: Option<Duration>) -> Upstream {
    let (to_server, lines) = tokio::io::duplex(64 << 10);
    let (to_gate, events) = mpsc::channel(4);
    let exchanges = Exchanges {
        endpoint,
        bearer,
        terms: Default::default(),
        to_gate,
        silence: silence.unwrap_or(DEFAULT_SILENCE),
    };
    let link = Link {
        exchanges: Arc::new(exchanges),
        label: label.into(),
        tasks: JoinSet::new(),
        in_flight: HashMap::new(),
        listener: JoinSet::new(),
        hello: None,
        is_modern: false,
        unchecked: false,
        renewals: 0,
        probe_refusal: None,
        sent_again: HashSet::new(),
    };
    let (alive, output) = tokio::io::duplex(1);
    let task = tokio::spawn(async move {
        link.run(lines).await;
        drop(alive);
    });
    Upstream {
        to_server: Box::new(to_server),
        from_server: Box::new(output),
        events: Some(events),
        process: Process::Task(task),
    }
}

impl Link {
    async fn run(mut self, lines: DuplexStream) {
        let mut lines = BufReader::new(lines).lines();
        loop {
            tokio::select! {
                line = lines.next_line(), if self.tasks.len() < MAX_IN_FLIGHT => match line {
                    Ok(Some(line)) => if let Ok(message) = Message::parse(line) { self.send(message).await },
                    _ => break,
                },
                Some(done) = self.tasks.join_next() => if let Ok((message, reply)) = done { self.settle(message, reply).await },
            }
        }
        self.listener.abort_all();
        self.exchanges.end_session().await;
    }

    async fn tell(&self, event: Event) {
        let _ = self.exchanges.to_gate.send(event).await;
    }

    async fn send(&mut self, message: Message) {
        let request = message.request_id().cloned();
        let cancelled = message.cancelled_id();
        cancelled.iter().filter_map(|id| self.in_flight.remove(id)).for_each(|task| task.abort());
        match message.method() {
            // The gate sends this once it has seen the greeting. It must arrive before any request.
            Some("notifications/initialized") => {
                let _ = self.exchanges.post(&message).await;
                let exchanges = Arc::clone(&self.exchanges);
                (self.unchecked, self.listener) = (false, JoinSet::new());
                self.listener.spawn(async move { exchanges.listen().await });
                return;
            }
            Some("initialize") => (self.hello, self.is_modern) = (Some(message.clone()), false),
            Some(_) if self.unchecked => return self.tell(Event::Unsent(message)).await,
            // With no handshake, closing the stream is the cancellation.
            Some(_) if cancelled.is_some() && self.is_modern => return,
            _ => self.is_modern |= self.hello.is_none() && stated_version(&message).is_some(),
        }
        let reply = self.exchanges.post(&message);
        let task = self.tasks.spawn(async move { (message, reply.await) });
        self.in_flight.extend(request.map(|id| (id, task)));
    }

    async fn settle(&mut self, message: Message, reply: Result<Reply>) {
        let Some(id) = message.request_id().cloned() else { return };
        self.in_flight.remove(&id);
        let was_sent_again = self.sent_again.remove(&id);
        let is_failed_fallback =
            message.method() == Some("initialize") && !matches!(reply, Ok(Reply::Greeted { .. }));
        if let Some(refusal) = self.probe_refusal.take_if(|_| is_failed_fallback) {
            return self.tell(Event::Failed { id, refusal, expected: false }).await;
        }
        let failure = match reply {
            Ok(Reply::Answer(answer)) => {
                self.renewals = 0;
                return self.tell(Event::Server(Ok(answer))).await;
            }
            Ok(Reply::Greeted { answer, session }) => {
                self.exchanges.adopt(&answer, session);
                return self.tell(Event::Server(Ok(answer))).await;
            }
            Ok(Reply::Nothing) => return,
            Ok(Reply::Expired(_)) if was_sent_again => keeps_expiring(),
            Ok(Reply::Expired(session)) => match self.renew(&session).await {
                Ok(()) => {
                    self.sent_again.insert(id);
                    return self.tell(Event::Unsent(message)).await;
                }
                Err(failure) => failure,
            },
            Err(failure) => failure,
        };
        let cause = format!("cannot use the server {}: {failure}", self.label);
        let refusal = Refusal::new(Reason::Remote, cause, failure.problem.next);
        let is_probe = message.method() == Some("server/discover");
        if is_probe && failure.needs_login {
            self.probe_refusal = Some(refusal.clone());
        }
        self.tell(Event::Failed { id, refusal, expected: is_probe && !failure.needs_login }).await;
    }

    /// Opens a new session, unless that was done since `expired` was in use.
    async fn renew(&mut self, expired: &str) -> Result<()> {
        if self.exchanges.terms().session.as_deref() != Some(expired) {
            return Ok(());
        }
        let hello = self.hello.clone().filter(|_| self.renewals < MAX_RENEWALS).ok_or_else(keeps_expiring)?;
        self.renewals += 1;
        let Reply::Greeted { answer, session } = self.exchanges.post(&hello).await? else {
            return Err(keeps_expiring());
        };
        self.exchanges.adopt(&answer, session);
        self.unchecked = true;
        self.tell(Event::Renewed(answer)).await;
        Ok(())
    }
}

fn keeps_expiring() -> RemoteError {
    RemoteError::new("its session expired, and no new one lasts", "restart the server in the client")
}
