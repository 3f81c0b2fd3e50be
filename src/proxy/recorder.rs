//! Records each tool call. The session only pairs a request with its answer; a thread does the rest.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::memory;
use crate::base::text::shorten;
use crate::core::gate::is_refusal_code;
use crate::core::surface::Digest;
use crate::core::wire::{Id, Message, members};
use crate::store::{Call, LogTime, Server, Store, StoreError, UnwrittenCalls};

const BATCH: usize = 128;
const BATCH_BYTES: usize = 256 << 10;
const DELAY: Duration = Duration::from_millis(500);
/// Calls that follow a write this closely share the next one, since a sync costs as much as hundreds of calls.
const BETWEEN_WRITES: Duration = Duration::from_millis(100);
/// How long the thread waits for the lock at a time, and how long after a failure it tries again.
const PATIENCE: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_millis(250);
/// Batches that may wait for the thread before the session does.
const BACKLOG: usize = 4;

/// The client that makes the calls, the digest of the approved surface that it works under, and the server's start.
struct CallContext {
    client: String,
    definitions: Digest,
    start: Option<LogTime>,
}

struct FinishedCall {
    request: Message,
    began: Instant,
    end: Result<Message, &'static str>,
    took: Duration,
    /// `None` before the first verdict.
    in_force: Option<Arc<CallContext>>,
}

struct Writer {
    batches: SyncSender<Vec<FinishedCall>>,
    /// Why calls cannot be written, once for each spell of that.
    troubles: Receiver<StoreError>,
    thread: JoinHandle<Result<(), StoreError>>,
}

pub struct Recorder {
    store: Store,
    server: Server,
    in_force: Option<Arc<CallContext>>,
    open: BTreeMap<Id, (Message, Instant)>,
    batch: Vec<FinishedCall>,
    batch_bytes: usize,
    due: Option<Instant>,
    writer: Option<Writer>,
}

impl Recorder {
    pub fn new(store: Store, server: Server) -> Result<Self, StoreError> {
        store.require_calls_writable()?;
        let (open, batch) = Default::default();
        Ok(Self { store, server, in_force: None, open, batch, batch_bytes: 0, due: None, writer: None })
    }

    pub fn set_in_force(&mut self, client: &str, definitions: Digest, start: Option<LogTime>) {
        self.in_force = Some(Arc::new(CallContext { client: client.into(), definitions, start }));
    }

    pub fn client_sent(&mut self, message: &Message, now: Instant) {
        match (message.method(), message.id()) {
            (Some("tools/call"), Some(id)) => drop(self.open.insert(id.clone(), (message.clone(), now))),
            _ => {
                if let Some(id) = message.cancelled_id() {
                    self.end(&id, Err("cancelled"), now);
                }
            }
        }
    }

    pub fn client_gets(&mut self, message: &Message, now: Instant) {
        if let (None, Some(id)) = (message.method(), message.id()) {
            self.end(id, Ok(message.clone()), now);
        }
    }

    fn end(&mut self, id: &Id, end: Result<Message, &'static str>, now: Instant) {
        let Some((request, began)) = self.open.remove(id) else { return };
        self.batch_bytes += request.text().len() + end.as_ref().map_or(0, |answer| answer.text().len());
        self.batch.push(FinishedCall {
            request,
            began,
            end,
            took: now - began,
            in_force: self.in_force.clone(),
        });
        self.due.get_or_insert(now + DELAY);
        // A large result goes at once, so that its memory is free for the next one.
        if self.batch.len() >= BATCH || self.batch_bytes >= BATCH_BYTES {
            let _ = self.flush();
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.due
    }

    /// Hands over what is due, and tells when calls have begun to pile up for another cause than a held lock.
    pub fn poll(&mut self, now: Instant) -> Option<StoreError> {
        let is_due = self.due.is_some_and(|due| due <= now);
        is_due
            .then(|| self.flush().err())
            .flatten()
            .or_else(|| self.writer.as_ref()?.troubles.try_recv().ok())
    }

    /// If the thread cannot be started, the batch stays.
    fn flush(&mut self) -> Result<(), StoreError> {
        (self.due, self.batch_bytes) = (None, 0);
        let writer = self.writer.take().map_or_else(|| self.start_writer(), Ok)?;
        // The thread ends only when this sender is dropped.
        let _ = self.writer.insert(writer).batches.send(std::mem::take(&mut self.batch));
        Ok(())
    }

    fn start_writer(&self) -> Result<Writer, StoreError> {
        let ((batches, backlog), (report, troubles)) = (mpsc::sync_channel(BACKLOG), mpsc::channel());
        let unwritten = UnwrittenCalls::new(self.store.clone(), self.server.clone());
        let thread = thread::Builder::new().spawn(move || write(unwritten, &backlog, &report));
        let thread = thread.map_err(StoreError::io("start to write", &self.store.calls_path()))?;
        Ok(Writer { batches, troubles, thread })
    }

    /// At the end of the session. The error is why calls are lost.
    pub fn finish(mut self) -> Option<StoreError> {
        for id in Vec::from_iter(self.open.keys().cloned()) {
            self.end(&id, Err("unanswered"), Instant::now());
        }
        if !self.batch.is_empty()
            && let Err(error) = self.flush()
        {
            return Some(error);
        }
        let Writer { batches, thread, .. } = self.writer?;
        drop(batches);
        thread.join().ok()?.err()
    }
}

fn write(
    mut unwritten: UnwrittenCalls,
    backlog: &Receiver<Vec<FinishedCall>>,
    report: &Sender<StoreError>,
) -> Result<(), StoreError> {
    let (mut next_try, mut has_reported, mut has_written) = (Instant::now(), false, false);
    loop {
        let wait = if unwritten.is_empty() {
            Duration::MAX
        } else {
            next_try.saturating_duration_since(Instant::now())
        };
        let batch = match backlog.recv_timeout(wait) {
            Ok(batch) => batch,
            Err(RecvTimeoutError::Timeout) => Vec::new(),
            Err(RecvTimeoutError::Disconnected) => return unwritten.finish(),
        };
        for call in batch.into_iter().chain(backlog.try_iter().take(BACKLOG).flatten()) {
            unwritten.push(
                Timestamp::now().checked_sub(call.began.elapsed()).unwrap_or_default(),
                describe(&call),
            );
        }
        if Instant::now() < next_try {
            continue;
        }
        match unwritten.write(PATIENCE) {
            Ok(()) => {
                (next_try, has_reported) = (Instant::now() + BETWEEN_WRITES, false);
                // Starting this thread and finding the end of the record was the last of a session's setting up.
                if !std::mem::replace(&mut has_written, true) {
                    memory::release();
                }
            }
            Err(error) => {
                next_try = Instant::now() + RETRY;
                if !matches!(error, StoreError::Busy { .. }) && !std::mem::replace(&mut has_reported, true) {
                    let _ = report.send(error);
                }
            }
        }
    }
}

fn describe(call: &FinishedCall) -> Call {
    let [tool, arguments] = members::find_each(call.request.body(), ["name", "arguments"]);
    let tool = tool.and_then(members::text_of);
    let (outcome, error) = match &call.end {
        Err(outcome) => (*outcome, None),
        Ok(answer) if answer.failed() => {
            let code = members::find(answer.body(), "code")
                .and_then(|code| code.parse::<i64>().ok())
                .unwrap_or_default();
            (if is_refusal_code(code) { "refused" } else { "error" }, Some(code.to_string()))
        }
        Ok(answer) if answer.remarks().is_tool_error => ("tool-error", Some("tool_error".into())),
        Ok(answer) if answer.remarks().asks_for_input => ("input-required", None),
        Ok(_) => ("ok", None),
    };
    Call {
        client: call.in_force.as_ref().map(|it| it.client.clone()),
        definitions: call.in_force.as_ref().map(|it| it.definitions),
        start: call.in_force.as_ref().and_then(|it| it.start),
        method: "tools/call".into(),
        tool: shorten(&tool.unwrap_or_default(), 128),
        arguments: argument_types(arguments.unwrap_or("{}")),
        micros: call.took.as_micros() as u64,
        outcome: outcome.into(),
        result: call
            .end
            .as_ref()
            .ok()
            .filter(|answer| !answer.failed())
            .map(|answer| Digest::of_large(answer.body())),
        error,
    }
}

fn argument_types(arguments: &str) -> BTreeMap<String, String> {
    let kind = |json: &str| match json.as_bytes().first() {
        Some(b'"') => "string",
        Some(b'{') => "object",
        Some(b'[') => "array",
        Some(b't' | b'f') => "boolean",
        Some(b'n') => "null",
        _ => "number",
    };
    members::all(arguments)
        .into_iter()
        .flatten()
        .take(64)
        .map(|(name, json)| (shorten(&name, 64), kind(json).into()))
        .collect()
}
