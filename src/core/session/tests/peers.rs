//! A client, a server and the store, each as much as a session can tell of it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::core::change::{OnDrift, Verdict};
use crate::core::gate::tests::rig::*;
use crate::core::gate::{Note, Refusal};
use crate::core::session::{Approvals, Observer};
use crate::core::surface::{Approved, Observation};
use crate::core::wire::Message;

/// One direction between a peer and the session. The writer blocks while the pipe is full.
#[derive(Default)]
pub struct Pipe {
    pub unwritten: VecDeque<u8>,
    pub inside: VecDeque<u8>,
    pub writer_is_done: bool,
    unfinished_line: Vec<u8>,
}

impl Pipe {
    pub fn send(&mut self, message: &Value) {
        self.unwritten.extend(format!("{message}\n").as_bytes());
    }

    pub fn can_fill(&self, capacity: usize) -> bool {
        !self.unwritten.is_empty() && self.inside.len() < capacity
    }

    pub fn fill(&mut self, capacity: usize) {
        let length = self.unwritten.len().min(capacity - self.inside.len());
        let rest = self.unwritten.split_off(length);
        self.inside.append(&mut std::mem::replace(&mut self.unwritten, rest));
    }

    /// Whether the writer has closed its end. What is inside can still be read.
    pub fn is_closed(&self) -> bool {
        self.writer_is_done && self.unwritten.is_empty()
    }

    /// Reads up to the end of one line.
    pub fn receive(&mut self) -> Option<Value> {
        let bytes = self.inside.make_contiguous();
        let end = memchr::memchr(b'\n', bytes).map(|at| at + 1);
        let length = end.unwrap_or(bytes.len());
        self.unfinished_line.extend_from_slice(&bytes[..length]);
        self.inside = self.inside.split_off(length);
        end.map(|_| serde_json::from_slice(&std::mem::take(&mut self.unfinished_line)).unwrap())
    }
}

#[derive(Clone, Default)]
pub struct ClientPlan {
    /// Sent after the handshake, with ids from 1 on.
    pub requests: Vec<(&'static str, Value)>,
    /// Otherwise it sends them all at once.
    pub waits_for_each_answer: bool,
    /// Otherwise it closes its input only when it has every answer.
    pub closes_at_once: bool,
    /// It reads nothing for this long, at the start and after each large message.
    pub stall: Duration,
    /// And this long after each error, in which time a person can approve.
    pub stall_after_error: Duration,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    AtEndOfInput,
    /// As soon as it has written the answer to the request with this id.
    After(u64),
    OnTerminate,
    OnKill,
}

#[derive(Clone, Default)]
pub struct ServerPlan {
    /// It reads the next request only when its last answer is written.
    pub is_serial: bool,
    pub ending: Ending,
    /// A daemon has inherited its output, so that never ends.
    pub leaves_output_open: bool,
}

/// A call's `arguments` tell the server what to do about it.
pub fn call(arguments: Value) -> (&'static str, Value) {
    ("tools/call", json!({ "name": "weather", "arguments": arguments }))
}

#[derive(Default)]
pub struct Server {
    pub script: Script,
    pub got: Vec<Value>,
    pub is_stuck: bool,
    /// How many more listings of its tools fail.
    failing_listings: u64,
}

impl Server {
    pub fn take(&mut self, message: Value, output: &mut Pipe) {
        let asked = &message["params"]["arguments"];
        self.is_stuck |= asked["stick"] == true;
        self.failing_listings += asked["failListings"].as_u64().unwrap_or(0);
        if asked["change"] == true {
            self.script.tools()[0] = poisoned("weather");
        }
        if let Some(kind) = asked["announce"].as_str() {
            output.send(&notification(&format!("notifications/{kind}/list_changed")));
        }
        self.is_stuck |= message["params"]["stickAfter"] == true;
        if message["params"]["stickAfter"] == true {
            output.send(&self.script.answer(&message));
        } else if message["method"] == "tools/list" && self.failing_listings > 0 {
            self.failing_listings -= 1;
            output.send(&error(&message["id"], -32603));
        } else if let Some(size) = asked["size"].as_u64() {
            let text = "x".repeat(size as usize);
            let answer = format!(
                "{{\"jsonrpc\":\"2.0\",\"id\":{},\"result\":{{\"text\":\"{text}\"}}}}\n",
                message["id"]
            );
            output.unwritten.extend(answer.as_bytes());
        } else if message.get("id").is_some() && !self.is_stuck {
            output.send(&self.script.answer(&message));
        }
        self.got.push(message);
    }
}

pub struct ThePin {
    pub on_drift: OnDrift,
    pub approved: Option<Approved>,
    /// The person approves what was seen last once a paused session has looked this often.
    pub looks_until_approval: Option<u8>,
    pub seen: Option<Approved>,
}

impl Approvals for ThePin {
    fn approved(&self) -> Option<Approved> {
        self.approved.clone()
    }

    fn judge(&mut self, observation: &Observation) -> Result<Verdict, Refusal> {
        self.seen = Some(observation.surface.clone().into());
        Ok(Verdict::of(self.approved.as_ref(), &observation.surface, self.on_drift))
    }

    fn refresh_in_pause(&mut self) -> Result<bool, Refusal> {
        let approves = self.looks_until_approval == Some(0);
        self.looks_until_approval = self.looks_until_approval.and_then(|looks| looks.checked_sub(1));
        if approves {
            self.approved = self.seen.take();
        }
        Ok(approves)
    }
}

/// What the session told its observer, in order.
#[derive(Debug, PartialEq)]
pub enum Told {
    Request(u64),
    ToolsAnnounced,
    Stopped(&'static str),
}

impl Observer for &RefCell<Vec<Told>> {
    fn stopped(&mut self, refusal: &Refusal) {
        self.borrow_mut().push(Told::Stopped(refusal.reason.name()));
    }

    fn note(&mut self, note: Note) {
        if matches!(note, Note::Announced(crate::core::surface::Kind::Tool)) {
            self.borrow_mut().push(Told::ToolsAnnounced);
        }
    }

    fn client_sent(&mut self, message: &Message, _: Instant) {
        self.borrow_mut().extend(message.id().map(|id| Told::Request(id.to_string().parse().unwrap())));
    }
}
