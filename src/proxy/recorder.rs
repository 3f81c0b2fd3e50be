//! Records each tool call. The session only pairs a request with its answer; a thread does the rest.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::gate::is_refusal_code;
use crate::store::{Server, Store, StoreError};
use crate::surface::Digest;
use crate::text::shorten;
use crate::wire::{Id, Message, members};

const BATCH: usize = 128;
const BATCH_BYTES: usize = 256 << 10;
const MAX_BATCH_BYTES: usize = 32 << 20;
const DELAY: Duration = Duration::from_millis(500);
/// Batches that may wait for the disk before the session does.
const BACKLOG: usize = 4;

/// The client that makes the calls, and the digest of the approved surface that it works under.
struct InForce {
    client: String,
    definitions: Digest,
}

struct Call {
    request: Message,
    began: Instant,
    end: Result<Message, &'static str>,
    took: Duration,
    /// `None` before the first verdict.
    in_force: Option<Arc<InForce>>,
}

type Writer = (SyncSender<Vec<Call>>, JoinHandle<Result<(), StoreError>>);

pub struct Recorder {
    store: Store,
    server: Server,
    in_force: Option<Arc<InForce>>,
    open: HashMap<Id, (Message, Instant)>,
    batch: Vec<Call>,
    batch_bytes: usize,
    due: Option<Instant>,
    writer: Option<Writer>,
    failure: Option<StoreError>,
}

impl Recorder {
    pub fn new(store: Store, server: Server) -> Result<Self, StoreError> {
        store.append_calls([])?;
        let (open, batch) = Default::default();
        Ok(Self {
            store,
            server,
            in_force: None,
            open,
            batch,
            batch_bytes: 0,
            due: None,
            writer: None,
            failure: None,
        })
    }

    pub fn set_in_force(&mut self, client: &str, definitions: Digest) {
        self.in_force = Some(Arc::new(InForce { client: client.into(), definitions }));
    }

    pub fn client_sent(&mut self, message: &Message, now: Instant) {
        match (message.method(), message.id()) {
            (Some("tools/call"), Some(id)) => drop(self.open.insert(id.clone(), (message.clone(), now))),
            _ => message.cancelled_id().into_iter().for_each(|id| self.end(&id, Err("cancelled"), now)),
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
        self.batch.push(Call { request, began, end, took: now - began, in_force: self.in_force.clone() });
        self.due.get_or_insert(now + DELAY);
        // Hashing a large result now would compete with sending it, so that waits for the next poll.
        if self.batch.len() >= BATCH || self.batch_bytes >= MAX_BATCH_BYTES {
            self.flush();
        } else if self.batch_bytes >= BATCH_BYTES {
            self.due = Some(now + DELAY / 5);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.due
    }

    /// Writes what is due, and tells once if the record could not be written.
    pub fn poll(&mut self, now: Instant) -> Option<StoreError> {
        if self.batch_bytes >= BATCH_BYTES || self.due.is_some_and(|due| due <= now) {
            self.flush();
        }
        if self.writer.as_ref().is_some_and(|(_, thread)| thread.is_finished()) {
            self.join();
        }
        self.failure.take()
    }

    fn flush(&mut self) {
        (self.due, self.batch_bytes) = (None, 0);
        let writer = match self.writer.take().map_or_else(|| self.start_writer(), Ok) {
            Ok(writer) => self.writer.insert(writer),
            Err(error) => return self.failure = Some(error),
        };
        if writer.0.send(std::mem::take(&mut self.batch)).is_err() {
            self.join();
        }
    }

    fn start_writer(&self) -> Result<Writer, StoreError> {
        let (batches, backlog) = mpsc::sync_channel(BACKLOG);
        let (store, server) = (self.store.clone(), self.server.clone());
        let thread = thread::Builder::new().spawn(move || write(&store, &server, &backlog));
        Ok((batches, thread.map_err(StoreError::io("start to write", &self.store.calls_path()))?))
    }

    fn join(&mut self) {
        if let Some((batches, thread)) = self.writer.take() {
            drop(batches);
            self.failure = thread.join().ok().and_then(Result::err);
        }
    }

    /// At the end of the session.
    pub fn finish(mut self) -> Option<StoreError> {
        let unanswered: Vec<_> = self.open.keys().cloned().collect();
        unanswered.iter().for_each(|id| self.end(id, Err("unanswered"), Instant::now()));
        if !self.batch.is_empty() {
            self.flush();
        }
        self.join();
        self.failure
    }
}

fn write(store: &Store, server: &Server, backlog: &Receiver<Vec<Call>>) -> Result<(), StoreError> {
    for batch in backlog {
        let calls = batch.into_iter().chain(backlog.try_iter().take(BACKLOG).flatten());
        let time = |call: &Call| Timestamp::now().checked_sub(call.began.elapsed()).unwrap_or_default();
        store.append_calls(calls.map(|call| (describe(&call, server), time(&call))))?;
    }
    Ok(())
}

/// Names and types, never values. The dotted names are OpenTelemetry's.
fn describe(call: &Call, server: &Server) -> Value {
    let params = call.request.body();
    let mut entry = json!({
        "event": "call",
        "server": server.id,
        "name": server.name,
        "client": call.in_force.as_ref().map(|it| &it.client),
        "definitions": call.in_force.as_ref().map(|it| it.definitions),
        "mcp.method.name": "tools/call",
        "gen_ai.tool.name": shorten(&members::find_text(params, "name").unwrap_or_default(), 128),
        "arguments": argument_types(members::find(params, "arguments").unwrap_or("{}")),
        "durationMicros": call.took.as_micros() as u64,
    });
    let (outcome, error) = match &call.end {
        Err(outcome) => (*outcome, None),
        Ok(answer) if answer.failed() => {
            let code = members::find(answer.body(), "code")
                .and_then(|code| code.parse::<i64>().ok())
                .unwrap_or_default();
            (if is_refusal_code(code) { "refused" } else { "error" }, Some(code.to_string()))
        }
        Ok(answer) => match marks(answer.body()) {
            [Some("true"), _] => ("tool-error", Some("tool_error".into())),
            [_, Some("\"input_required\"")] => ("input-required", None),
            _ => ("ok", None),
        },
    };
    entry["outcome"] = outcome.into();
    entry["result"] = json!(
        call.end.as_ref().ok().filter(|answer| !answer.failed()).map(|answer| Digest::of(answer.body()))
    );
    if let Some(error) = error {
        entry["error.type"] = error.into();
    }
    entry
}

/// `isError` and `resultType`. Most results have neither, and a search is much quicker than a reading.
fn marks(result: &str) -> [Option<&str>; 2] {
    const NAMES: [&str; 2] = ["isError", "resultType"];
    let has_any = NAMES.iter().any(|name| memchr::memmem::find(result.as_bytes(), name.as_bytes()).is_some());
    if has_any { members::find_each(result, NAMES) } else { [None; 2] }
}

fn argument_types(arguments: &str) -> Map<String, Value> {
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
        .map(|(name, json)| (shorten(&name, 64), kind(json.get()).into()))
        .collect()
}
