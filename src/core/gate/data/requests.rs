//! The client's open requests. A response is delivered only against an entry here, and only once.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use serde_json::Value;

use super::bodies::PromptRequest;
use super::conversation::SettingChange;
use super::file_source::FileSource;
use crate::core::surface::{Digest, Kind};
use crate::core::wire::protocol::client_meta;
use crate::core::wire::{Id, Message, members};

const MAX_ABANDONED: usize = 64;

/// How the answer to a request has to be checked. `meta` is the request's, in a revision with no handshake.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExpectedAnswer {
    Greeting {
        meta: Option<Value>,
    },
    Page {
        kind: Kind,
        first: bool,
        meta: Option<Value>,
    },
    PromptText(PromptRequest),
    Skill,
    Files(FileSource),
    Task,
    /// Stays open for as long as the client listens. `to` says which kinds' changes it wants to hear of.
    Subscription {
        to: [bool; 3],
    },
    Adjustment(SettingChange),
    Other,
}

impl ExpectedAnswer {
    pub fn of(request: &Message) -> Self {
        match request.method().unwrap_or_default() {
            "tools/call" => Self::Other,
            "initialize" | "server/discover" => Self::Greeting { meta: client_meta(request) },
            "prompts/get" => Self::PromptText(PromptRequest::of(request)),
            "skills/get" => Self::Skill,
            "resources/read" => {
                Self::Files(FileSource::Read(members::find_text(request.body(), "uri").unwrap_or_default()))
            }
            "resources/list" => Self::Files(FileSource::List),
            "tasks/get" | "tasks/result" => Self::Task,
            "subscriptions/listen" => {
                let filter = members::find(request.body(), "notifications").unwrap_or_default();
                let wishes = ["toolsListChanged", "promptsListChanged", "resourcesListChanged"];
                Self::Subscription { to: wishes.map(|wish| members::find(filter, wish) == Some("true")) }
            }
            method => match Kind::LISTED.into_iter().find(|kind| kind.list_method() == method) {
                Some(kind) => Self::Page {
                    kind,
                    first: members::find(request.body(), "cursor").is_none(),
                    meta: client_meta(request),
                },
                None => SettingChange::of(request).map_or(Self::Other, Self::Adjustment),
            },
        }
    }
}

/// Whether this must wait for a listing that has matched. Other requests run nothing that is pinned, and
/// their answers are checked as they come.
pub fn needs_open_gate(message: &Message) -> bool {
    matches!(message.method(), Some("tools/call" | "prompts/get"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Queued,
    Forwarded,
    /// The server has answered, and the answer is held.
    Answered,
}

pub struct Request {
    pub expect: ExpectedAnswer,
    pub stage: Stage,
    /// Kept where a pause could come, to be answered in the server's place. A call never is.
    pub message: Option<Message>,
    /// For a subscription: whether the client has been told that it stands.
    pub is_acknowledged: bool,
    arrival: u64,
}

/// A request of the gate's own that it no longer waits for.
pub struct Abandoned {
    id: Id,
    /// The kind, if it asked for that kind's first page.
    pub first_page: Option<Kind>,
}

pub struct Requests {
    open: BTreeMap<Id, Request>,
    abandoned: VecDeque<Abandoned>,
    /// The server's own requests that the client has not answered. They are kept only where a pause could come.
    asked_of_client: VecDeque<Id>,
    arrivals: u64,
    text_ids: bool,
    seed: u64,
}

impl Requests {
    pub fn new(seed: u64) -> Self {
        Self {
            open: BTreeMap::new(),
            abandoned: VecDeque::new(),
            asked_of_client: VecDeque::new(),
            arrivals: 0,
            text_ids: false,
            seed,
        }
    }

    /// Returns the open request that had this id, if any.
    pub fn open(&mut self, id: &Id, expect: ExpectedAnswer, message: Option<Message>) -> Option<Request> {
        self.arrivals += 1;
        self.text_ids = matches!(id, Id::Text(_));
        let (stage, arrival) = (Stage::Queued, self.arrivals);
        self.open.insert(id.clone(), Request { expect, stage, message, is_acknowledged: false, arrival })
    }

    pub fn get(&self, id: &Id) -> Option<&Request> {
        self.open.get(id)
    }

    pub fn set_stage(&mut self, id: &Id, stage: Stage) {
        if let Some(request) = self.open.get_mut(id) {
            request.stage = stage;
        }
    }

    pub fn note_forwarding_of_prompt(&mut self, id: &Id, now: Instant) {
        if let Some(Request { expect: ExpectedAnswer::PromptText(request), .. }) = self.open.get_mut(id) {
            request.forwarded = Some(now);
        }
    }

    pub fn close(&mut self, id: &Id) {
        self.open.remove(id);
    }

    pub fn close_all(&mut self) -> Vec<(Id, Request)> {
        let mut open: Vec<_> = std::mem::take(&mut self.open).into_iter().collect();
        open.sort_by_key(|(_, request)| request.arrival);
        open
    }

    /// Those that have left the queue, in the order that they came.
    pub fn dispatched(&self) -> Vec<(Id, Option<Message>)> {
        let mut open: Vec<_> =
            self.open.iter().filter(|(_, request)| request.stage != Stage::Queued).collect();
        open.sort_by_key(|(_, request)| request.arrival);
        open.into_iter().map(|(id, request)| (id.clone(), request.message.clone())).collect()
    }

    /// Notes that the client is told that a subscription stands. False if it has been told before.
    pub fn acknowledge(&mut self, id: &Id) -> bool {
        self.open.get_mut(id).is_none_or(|request| !std::mem::replace(&mut request.is_acknowledged, true))
    }

    /// The subscriptions on which the client expects to hear of changes to this kind.
    pub fn listening_for(&self, kind: Kind) -> Vec<Id> {
        let listens = |request: &Request| {
            matches!(request.expect, ExpectedAnswer::Subscription { to } if to.get(kind as usize) == Some(&true))
                && (request.stage == Stage::Forwarded || request.is_acknowledged)
        };
        self.open.iter().filter(|(_, request)| listens(request)).map(|(id, _)| id.clone()).collect()
    }

    pub fn is_at_server(&self, id: &Id) -> bool {
        self.get(id).is_some_and(|request| request.stage == Stage::Forwarded)
    }

    pub fn any_answer_held(&self) -> bool {
        self.open.values().any(|request| request.stage == Stage::Answered)
    }

    pub fn abandon(&mut self, id: Id, first_page: Option<Kind>) {
        self.abandoned.truncate(MAX_ABANDONED);
        self.abandoned.push_front(Abandoned { id, first_page });
    }

    pub fn take_abandoned(&mut self, id: &Id) -> Option<Abandoned> {
        let index = self.abandoned.iter().position(|abandoned| abandoned.id == *id)?;
        self.abandoned.remove(index)
    }

    pub fn ask_client(&mut self, id: &Id) {
        self.asked_of_client.truncate(MAX_ABANDONED);
        self.asked_of_client.push_front(id.clone());
    }

    pub fn client_answered(&mut self, id: &Id) {
        self.asked_of_client.retain(|asked| asked != id);
    }

    pub fn take_asked_of_client(&mut self) -> VecDeque<Id> {
        std::mem::take(&mut self.asked_of_client)
    }

    pub fn any_awaits_answer(&self) -> bool {
        self.finite().next().is_some()
    }

    pub fn any_at_server(&self) -> bool {
        self.finite().any(|request| request.stage == Stage::Forwarded)
    }

    /// The requests that an honest server answers in the end. That leaves out subscriptions, and probes that an older server may ignore for ever.
    fn finite(&self) -> impl Iterator<Item = &Request> {
        self.open.values().filter(|request| {
            !matches!(request.expect, ExpectedAnswer::Subscription { .. } | ExpectedAnswer::Greeting { .. })
        })
    }

    /// It differs with each id that has been made.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// An id for a request of our own: random, of the type that the client uses, and not in use.
    pub fn fresh_id(&mut self, taken: impl Fn(&Id) -> bool) -> Id {
        loop {
            self.seed = self.seed.wrapping_add(1);
            let random = Digest::of(self.seed.to_le_bytes()).short();
            // Far above any counter, and within the 32 bits that some servers keep an id in.
            let number = i64::from_str_radix(&random[..7], 16).unwrap_or_default() + (1 << 30);
            let id = if self.text_ids { Id::Text(random) } else { Id::Integer(number) };
            if !self.open.contains_key(&id) && !taken(&id) {
                return id;
            }
        }
    }
}
