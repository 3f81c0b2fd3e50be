//! Lists a server through the gate, as a client that calls nothing.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};

use super::notifier::Notifier;
use super::server_store::ServerStore;
use super::shell;
use super::signals::Signals;
use super::start::start;
use super::stdio::{ClientStreams, HangUp};
use crate::advice::Problem;
use crate::change::{FirstUse, OnDrift, Verdict};
use crate::clients::secrets::Given;
use crate::gate::{self, Gate, Note, OnBlock, PromptBodies, Reason, Refusal, Rules};
use crate::session::{Approvals, Observer, Session};
use crate::store::{Server, Store};
use crate::surface::{Approved, Client, Sighting, ToolScope};
use crate::text::shorten;
use crate::upstream::Spec;
use crate::wire::{Id, Message};

/// Some servers add tools just after the greeting.
const SETTLE: Duration = Duration::from_millis(300);

#[derive(Clone, Copy)]
pub enum Profile<'a> {
    Bare,
    Capable,
    /// A client that the server has met, with that client's name, since servers show each its own tools.
    Like {
        client: &'a Client,
        stateless: bool,
    },
}

pub struct Probe<'a> {
    pub label: &'a str,
    pub spec: &'a Spec,
    pub store: &'a Store,
    /// Stands for any kind that the server fails to list.
    pub known: Option<Approved>,
    pub scope: ToolScope,
    pub lists_skills: bool,
    pub gets_bodies: bool,
    pub timeout: Duration,
}

/// Approves whatever it is shown, and keeps the last of that. Nothing is called under these approvals.
#[derive(Default)]
struct LastSeen(Option<Sighting>);

#[derive(Default)]
struct LastRefusal(Option<Refusal>);

impl Probe<'_> {
    pub fn list(&self, profile: Profile) -> Result<Sighting, Problem> {
        const TRY_IT: &str = "check that the server starts from this folder";
        let (mut seen, mut refusal) = Default::default();
        let greeting = super::block_on(self.session(profile, &mut seen, &mut refusal))
            .map_err(|error| Problem::new(error.to_string(), TRY_IT))?;
        let said = |words: Option<&str>| {
            words
                .map(|words| format!("; it said: {}", shorten(&Given::to(self.spec).hidden_in(words), 500)))
                .unwrap_or_default()
        };
        match (refusal.0, seen.0) {
            (Some(Refusal { reason, cause, next, server_said, .. }), _) => {
                // The advice for these is about a client, and here there is none.
                let is_for_client =
                    matches!(reason, Reason::CannotStart | Reason::ServerExited | Reason::ListingFailed);
                Err(Problem::new(
                    cause + &said(server_said.as_deref()),
                    if is_for_client { TRY_IT } else { &next },
                ))
            }
            (None, Some(sighting)) => Ok(sighting),
            (None, None) => Err(Problem::new(
                format!("it did not accept a greeting{}", said(greeting["error"]["message"].as_str())),
                TRY_IT,
            )),
        }
    }

    async fn session(&self, profile: Profile<'_>, seen: &mut LastSeen, refusal: &mut LastRefusal) -> Value {
        let rules = Rules {
            label: self.label.into(),
            first_use: FirstUse::Pin,
            // The greeting is then released for a server that needs roots, whatever its instructions.
            on_drift: OnDrift::Withhold,
            on_block: OnBlock::Fail,
            scope: self.scope.clone(),
            checks_skills: self.lists_skills,
            prompt_bodies: if self.gets_bodies { PromptBodies::Renewed } else { PromptBodies::Ignored },
            expects_stateless: false,
            review_step: String::new(),
            exit_step: None,
            listing_timeout: self.timeout,
            strict_timeout: true,
            first_silence: gate::LOCKING_SILENCE,
            seed: super::seed(),
        };
        let store = ServerStore::new(Ok(self.store.clone()), Server::named(self.label), Notifier::default());
        let upstream = || start(&store, self.spec, &self.spec.target().launch().program, Some(self.timeout));
        let ((requests, input), (output, answers)) = (tokio::io::duplex(1 << 16), tokio::io::duplex(1 << 16));
        let streams =
            ClientStreams { input: Box::new(input), output: Box::new(output), hang_up: HangUp::Unseen };
        let session = Session::new(Gate::new(rules, self.known.clone()), seen, refusal);
        let mut client =
            ProbeClient { requests, answers: BufReader::new(answers).lines(), timeout: self.timeout };
        let visit = async move {
            let greeting = client.visit(profile).await;
            // Closing only our output lets the session end the server in good order.
            drop(client.requests);
            while let Ok(Some(_)) = client.answers.next_line().await {}
            greeting
        };
        tokio::join!(shell::run(session, streams, upstream, Signals::none()), visit).1.unwrap_or_default()
    }
}

struct ProbeClient {
    requests: DuplexStream,
    answers: tokio::io::Lines<BufReader<DuplexStream>>,
    timeout: Duration,
}

impl ProbeClient {
    /// Returns the answer to the last greeting that it tried.
    async fn visit(&mut self, profile: Profile<'_>) -> Option<Value> {
        let capabilities = match profile {
            Profile::Bare => json!({}),
            Profile::Like { client, .. } => client.declared(),
            Profile::Capable => json!({
                "roots": { "listChanged": true },
                "sampling": { "context": {}, "tools": {} },
                "elicitation": { "form": {}, "url": {} },
                "tasks": { "list": {}, "cancel": {}, "requests": { "sampling": { "createMessage": {} }, "elicitation": { "create": {} } } },
                "extensions": { "io.modelcontextprotocol/ui": { "mimeTypes": ["text/html;profile=mcp-app"] } },
            }),
        };
        let (name, is_stateless) = match profile {
            Profile::Like { client, stateless } => (client.name.as_str(), stateless),
            _ => ("mcp-pin", false),
        };
        let info = json!({ "name": name, "version": env!("CARGO_PKG_VERSION") });
        let handshake =
            json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": info });
        let discovery = json!({ "_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": capabilities,
            "io.modelcontextprotocol/clientInfo": info,
        } });
        let mut openings = [("initialize", handshake), ("server/discover", discovery)];
        openings.rotate_left(usize::from(is_stateless));
        let [(method, params), (other_method, other_params)] = openings;
        let mut greeting = self.ask(1, method, &params).await?;
        if greeting.get("result").is_none() {
            let second_try = tokio::time::timeout(self.timeout, self.ask(2, other_method, &other_params));
            greeting = second_try.await.ok().flatten().unwrap_or(greeting);
        }
        let _ = tokio::time::timeout(SETTLE, self.answer_to(0)).await;
        Some(greeting)
    }

    async fn ask(&mut self, id: i64, method: &str, params: &Value) -> Option<Value> {
        self.requests
            .write_all(Message::request(&Id::Integer(id), method, params).into_line().as_bytes())
            .await
            .ok()?;
        self.answer_to(id).await
    }

    /// Meanwhile says that there are no roots, and declines all else.
    async fn answer_to(&mut self, id: i64) -> Option<Value> {
        loop {
            let message = Message::parse(self.answers.next_line().await.ok()??).ok()?;
            let reply = match (message.id(), message.method()) {
                (Some(answered), None) if *answered == Id::Integer(id) => {
                    return serde_json::from_str(message.text()).ok();
                }
                (Some(id), Some("roots/list")) => Message::result(id, &json!({ "roots": [] })),
                (Some(id), Some("ping")) => Message::result(id, &json!({})),
                (Some(id), Some(_)) => {
                    Message::error(id, &json!({ "code": -32601, "message": "mcp-pin only lists" }))
                }
                _ => continue,
            };
            self.requests.write_all(reply.into_line().as_bytes()).await.ok()?;
        }
    }
}

impl Approvals for LastSeen {
    fn approved(&self) -> Option<Approved> {
        None
    }

    fn judge(&mut self, sighting: &Sighting) -> Result<Verdict, Refusal> {
        let mut sighting = sighting.clone();
        if let Some(earlier) = self.0.take() {
            sighting.surface = Approved::from(earlier.surface).with_bodies(sighting.surface);
        }
        let seen = &self.0.insert(sighting).surface;
        Ok(Verdict::of(Some(&seen.clone().into()), seen, OnDrift::Block))
    }
}

impl Observer for LastRefusal {
    fn stopped(&mut self, refusal: &Refusal) {
        self.0 = Some(refusal.clone());
    }

    /// A session outlives a listing that fails later on, and a lock must not be written from the one before.
    fn note(&mut self, note: Note) {
        if let Note::ListingFailed(refusal) = note {
            self.0 = Some(refusal);
        }
    }
}
