//! What happens to the client's messages.

use std::time::Instant;

use serde_json::{Value, json};

use super::requests::{Expect, Stage};
use super::{Action, Fault, Gate, Note, Opener, Opening, Phase};
use crate::surface::{Client, Kind};
use crate::wire::{Id, Message, Shape, Unreadable, members, strict};

const INVALID_REQUEST: i64 = -32600;
const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";

impl Gate {
    pub(super) fn on_client(&mut self, now: Instant, message: Message) -> Result<(), Fault> {
        if let Phase::Refused(error) = &self.phase {
            if let Some(id) = message.request_id() {
                self.actions.push(Action::ToClient(Message::error(id, error)));
            }
            return Ok(());
        }
        match message.shape() {
            Shape::Request { id, method } => {
                let gives_up_on_probe = method == "initialize"
                    && matches!(&self.phase, Phase::Greeting(opening) if opening.by != Opener::Initialize);
                // Either answer could be read as the other's, unless the first is a probe that was given up.
                let probe_is_over =
                    gives_up_on_probe || (self.handshaken && matches!(self.phase, Phase::Idle));
                if self
                    .requests
                    .open(id, Expect::of(&message))
                    .is_some_and(|old| !probe_is_over || old.expect != Expect::Greeting)
                {
                    return Err(Fault::IdReused);
                }
                if gives_up_on_probe {
                    self.dispatch(now, message);
                } else {
                    self.from_client.push(message);
                }
            }
            // These start nothing, and the server may need them before it can list.
            Shape::Response { .. } => self.actions.push(Action::ToServer(message)),
            Shape::Notification { .. } if self.cancel(&message) => {
                self.actions.push(Action::ToServer(message))
            }
            Shape::Notification { .. } => self.from_client.push(message),
        }
        Ok(())
    }

    pub(super) fn queue_again(&mut self, message: Message) {
        match message.id() {
            // One of our own, or one that was cancelled meanwhile.
            Some(id) if self.requests.get(id).is_none_or(|request| request.stage != Stage::Forwarded) => {
                return;
            }
            Some(id) => self.requests.set_stage(id, Stage::Queued),
            None => {}
        }
        self.from_client.push(message);
    }

    pub(super) fn reject_line(&mut self, line: &Unreadable) {
        let error = match &self.phase {
            Phase::Refused(error) => error.clone(),
            _ => {
                json!({ "code": INVALID_REQUEST, "message": format!("mcp-pin cannot read the message: {}", line.cause) })
            }
        };
        match line.request.as_ref().filter(|id| self.requests.get(id).is_none()) {
            Some(id) => self.actions.push(Action::ToClient(Message::error(id, &error))),
            None => self.actions.push(Action::Note(Note::ClientLineDropped(line.cause))),
        }
    }

    /// Acts on a message whose turn has come.
    pub(super) fn dispatch(&mut self, now: Instant, message: Message) {
        let opened = self.clearance.is_some();
        match (message.id().cloned(), message.method().unwrap_or_default()) {
            (Some(id), "initialize") => self.open(now, id, Opener::Initialize, message),
            (Some(id), "server/discover") if !opened => self.open(now, id, Opener::Probe, message),
            (Some(id), method) if !opened => match client_meta(&message) {
                Some(meta) => {
                    self.adopt(meta);
                    self.from_client.put_back(message);
                    let id = self.requests.fresh_id(|_| false);
                    let discover = Message::request(&id, "server/discover", &self.own_params());
                    self.open(now, id, Opener::OnBehalf, discover);
                }
                None if method == "ping" => {
                    self.requests.close(&id);
                    self.actions.push(Action::ToClient(Message::result(&id, &json!({}))));
                }
                None => self.decline(&id, &Fault::NotOpened),
            },
            // With or without an id: a careless server runs both.
            (_, "tools/call") => self.call(message),
            (Some(id), method) if self.disabled.covers_server() && !works_when_disabled(method, &message) => {
                self.decline(&id, &Fault::Disabled);
            }
            (Some(id), "prompts/get") if self.withholds_prompt(&id) => self.decline(&id, &Fault::Withheld),
            (None, "notifications/initialized") if self.sent_initialized => self.sent_initialized = false,
            (None, method) if !opened && !method.starts_with("notifications/") => {}
            _ => {
                self.cancel(&message);
                let lists = matches!(Expect::of(&message), Expect::Page { .. } | Expect::Greeting);
                if let Some(meta) = (lists && !self.handshaken).then(|| client_meta(&message)).flatten() {
                    self.adopt(meta);
                }
                self.forward(message);
            }
        }
    }

    fn open(&mut self, now: Instant, id: Id, by: Opener, request: Message) {
        match by {
            Opener::Initialize => {
                let member = |name| small_value(members::find(request.body(), name)).unwrap_or_default();
                self.client = Client::new(&member("clientInfo"), &member("capabilities"));
            }
            Opener::Probe => {
                self.probed = true;
                client_meta(&request).into_iter().for_each(|meta| self.adopt(meta));
            }
            Opener::OnBehalf => {}
        }
        // How long a probe may go unanswered is the client's choice: it falls back when it has had enough.
        let deadline =
            (self.config.strict_timeout && by != Opener::Probe).then(|| now + self.config.listing_timeout);
        self.phase = Phase::Greeting(Opening { id, by, deadline });
        self.forward(request);
    }

    fn adopt(&mut self, meta: Value) {
        let member = |name: &str| &meta[format!("io.modelcontextprotocol/{name}")];
        self.client = Client::new(member("clientInfo"), member("clientCapabilities"));
        self.meta = Some(meta);
    }

    fn call(&mut self, call: Message) {
        let name = members::pick(call.body(), ["name"]).ok().and_then(|[name]| name);
        let tool: Option<String> = name.and_then(|name| serde_json::from_str(name).ok());
        if self
            .clearance
            .as_ref()
            .zip(tool.as_ref())
            .is_some_and(|(clearance, tool)| clearance.may_call(tool))
        {
            return self.forward(call);
        }
        let tool = tool.unwrap_or_default();
        let fault = match &self.clearance {
            Some(clearance) if clearance.disables(Kind::Tool, &tool) => Fault::Disabled,
            Some(clearance) if clearance.withholds(Kind::Tool, &tool) => Fault::Withheld,
            _ => Fault::UnapprovedTool,
        };
        self.actions.push(Action::Note(Note::CallRefused { tool, reason: self.refusal(&fault).reason }));
        if let Some(id) = call.id() {
            self.decline(id, &fault);
        }
    }

    fn withholds_prompt(&self, id: &Id) -> bool {
        let expect = self.requests.get(id).map(|request| &request.expect);
        matches!((&self.clearance, expect), (Some(clearance), Some(Expect::PromptText { name })) if !clearance.may_get_prompt(name))
    }

    fn forward(&mut self, message: Message) {
        if let Some(id) = message.id() {
            self.requests.set_stage(id, Stage::Forwarded);
        }
        self.actions.push(Action::ToServer(message));
    }

    /// If the message cancels a request that the server has, closes that request.
    fn cancel(&mut self, message: &Message) -> bool {
        let Some(id) = message.cancelled_id() else { return false };
        let Some(request) = self.requests.get(&id).filter(|request| request.stage != Stage::Queued) else {
            return false;
        };
        // A greeting stays open, because the session may yet be built on its answer.
        if request.expect != Expect::Greeting {
            if request.stage == Stage::Answered {
                self.from_server.extract(|held| held.answers(&id));
            }
            self.requests.close(&id);
        }
        true
    }
}

/// What keeps a session alive, so that it can be enabled again.
fn works_when_disabled(method: &str, request: &Message) -> bool {
    matches!(method, "ping" | "logging/setLevel")
        || !matches!(Expect::of(request), Expect::Other | Expect::PromptText { .. })
}

/// The `_meta` of a request in a revision with no handshake, less what belongs to that one request.
fn client_meta(request: &Message) -> Option<Value> {
    let mut meta = small_value(members::find(request.body(), "_meta"))?;
    meta.as_object_mut()?.remove("progressToken");
    meta.get(PROTOCOL_VERSION).is_some().then_some(meta)
}

fn small_value(json: Option<&str>) -> Option<Value> {
    strict::parse(json?.as_bytes(), 64).ok()
}
