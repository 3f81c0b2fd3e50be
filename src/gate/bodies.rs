//! Makes a prompt's templates from its answers to marker arguments, and holds the client's answers to them.

use serde_json::{Value, json};

use super::answers::small_value;
use super::{Fault, tidy};
use crate::change::Clearance;
use crate::surface::{Arguments, BODY_MEMBERS, Body, Definition, Digest, Kind, Template};
use crate::wire::{Message, members, strict};

/// With no more optional arguments than this, every choice of them is tried.
const MAX_COMBINED: usize = 3;
const MAX_ANSWER_BYTES: usize = 1 << 20;
/// How a server begins that takes a marker for a bad URL or name, and says so in place of failing.
const COMPLAINTS: [&str; 8] =
    ["failed", "error", "invalid", "unknown", "could not", "cannot", "unable", "no such"];

const HAS_LIVE_DATA: &str = "its answers differ from one another";
const REFUSES_MARKERS: &str = "it does not answer made-up arguments";
const IS_TOO_LARGE: &str = "its answer is too large";
pub const IS_SLOW: &str = "it answers too slowly";
pub const HEEDS_VALUES: &str = "its answer to real arguments is not the one to made-up ones";

/// What a session does about prompts' bodies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromptBodies {
    Ignored,
    /// Answers are held to the approved ones, and no others are taken in.
    Checked,
    /// The same, and it gets those that are missing.
    Pinned,
    /// It gets each anew, as for a lock or an upgrade.
    Renewed,
}

/// A `prompts/get` of the client's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PromptRequest {
    pub name: String,
    pub arguments: Arguments,
}

impl PromptRequest {
    pub fn of(request: &Message) -> Self {
        let sent = small_value(members::find(request.body(), "arguments")).unwrap_or_default();
        let given = sent.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let arguments = given.map(|(name, value)| (name.clone(), text(value))).collect();
        Self { name: members::find_text(request.body(), "name").unwrap_or_default(), arguments }
    }

    /// Whether one of the bodies gives this answer, or it has no text of the prompt's.
    pub fn is_answered_by(&self, bodies: &[Definition], answer: &Message) -> bool {
        let is_allowed =
            |result: Value| bodies.iter().any(|body| Body(body).allows(&self.arguments, &result));
        answer.failed() || tidy::asks_for_input(answer) || is_allowed(pinned_part(answer).unwrap_or_default())
    }

    /// An answer's words for a person to read, with a hole for each argument that is in them as it was given.
    pub fn without_arguments(&self, answer: &Message) -> String {
        let mut given = self.arguments.clone();
        given.retain(|_, value| !value.is_empty());
        Template::of(&pinned_part(answer).unwrap_or_default(), &given).texts().collect::<Vec<_>>().join("\n")
    }

    /// The answer as the client may have it.
    pub fn screened(&self, clearance: &Clearance, answer: Message) -> Result<Message, Fault> {
        let (bodies, seen) =
            (clearance.bodies_of(&self.name), clearance.seen()[Kind::Body].named(&self.name));
        let is_free = |bodies: &[Definition]| bodies.iter().any(|body| Body(body).why_not_pinned().is_some());
        if answer.failed() || is_free(&bodies) || (bodies.is_empty() && seen.is_empty()) {
            return Ok(answer);
        } else if tidy::asks_for_input(&answer) {
            return tidy::request_for_input(answer);
        } else if self.is_answered_by(&bodies, &answer) {
            return tidy::only(answer, &BODY_MEMBERS);
        }
        // It differs only in a field that may vary, so the approved words are served.
        let varied = seen.iter().filter(|&it| self.is_answered_by(std::slice::from_ref(it), &answer));
        let served = varied
            .filter_map(|it| clearance.approved().serving(Kind::Body, it))
            .find_map(|it| Body(&it).answer_for(&self.arguments));
        let served = served.ok_or(Fault::OtherBody)?;
        let texts = BODY_MEMBERS.map(|name| served.get(name).map(Value::to_string));
        let answer = tidy::only(answer, &BODY_MEMBERS)?;
        let edits = [(BODY_MEMBERS[0], texts[0].as_deref()), (BODY_MEMBERS[1], texts[1].as_deref())];
        let body = members::edit(answer.body(), &edits).ok_or(Fault::UnreadableAnswer)?;
        Ok(answer.with_body(&body))
    }
}

/// `None` if it has no messages, or more than one reading.
fn pinned_part(answer: &Message) -> Option<Value> {
    let [description, messages] = members::pick(answer.body(), BODY_MEMBERS).ok()?;
    let read = |json: &str| strict::parse(json.as_bytes(), strict::DOCUMENT_DEPTH).ok();
    Some(json!({ "description": read(description.unwrap_or("null"))?, "messages": read(messages?)? }))
}

/// The requests by which one prompt's body is found: two for each choice of arguments.
pub struct Sounding {
    pub prompt: String,
    pub requests: Vec<Arguments>,
    templates: Vec<Option<Result<Template, &'static str>>>,
}

impl Sounding {
    /// `also` is a request whose choice of arguments is to be among those tried.
    pub fn new(prompt: &Definition, also: Option<&PromptRequest>, seed: u64) -> Self {
        let declared = prompt.value();
        let named = |required: bool| -> Vec<&str> {
            let arguments = strict::items(&declared["arguments"])
                .iter()
                .filter(|it| (it["required"] == true) == required);
            arguments.filter_map(|it| it["name"].as_str()).filter(|it| Template::can_name(it)).collect()
        };
        let (required, optional) = (named(true), named(false));
        let mut choices: Vec<Vec<&str>> = vec![optional.clone()];
        let combinations = if optional.len() <= MAX_COMBINED { 1 << optional.len() } else { 1 };
        choices.extend((0..combinations).map(|bits: usize| {
            optional
                .iter()
                .take(MAX_COMBINED)
                .enumerate()
                .filter(|(at, _)| bits >> at & 1 == 1)
                .map(|(_, it)| *it)
                .collect()
        }));
        choices.extend(
            also.map(|also| optional.iter().copied().filter(|it| also.arguments.contains_key(*it)).collect()),
        );
        let mut requests = Vec::new();
        for (at, choice) in choices.iter().enumerate().filter(|(at, choice)| !choices[..*at].contains(choice))
        {
            for round in 0..2 {
                let marked =
                    |name: &&str| ((*name).into(), marker(&format!("{seed} {at} {round} {name}"), round));
                requests.push(required.iter().chain(choice).map(marked).collect());
            }
        }
        Self { prompt: prompt.name().into(), templates: vec![None; requests.len()], requests }
    }

    pub fn take(&mut self, index: usize, answer: Option<&Message>) {
        let template = || {
            let answer = answer.filter(|answer| !answer.failed()).ok_or(REFUSES_MARKERS)?;
            (answer.body().len() <= MAX_ANSWER_BYTES).then_some(()).ok_or(IS_TOO_LARGE)?;
            let template = Template::of(&pinned_part(answer).ok_or(REFUSES_MARKERS)?, &self.requests[index]);
            let complains = |text: &str| {
                COMPLAINTS
                    .iter()
                    .any(|it| text.get(..it.len()).is_some_and(|start| start.eq_ignore_ascii_case(it)))
            };
            let is_refusal = !self.requests[index].is_empty() && template.texts().any(complains);
            if is_refusal { Err(REFUSES_MARKERS) } else { Ok(template) }
        };
        self.templates[index] = Some(template());
    }

    /// `None` while an answer is missing.
    pub fn body(&self) -> Option<Definition> {
        let templates: Result<Vec<_>, _> =
            self.templates.iter().cloned().collect::<Option<Vec<_>>>()?.into_iter().collect();
        let pinned = templates.and_then(|templates| {
            let agreed = |(pair, requests): (&[Template], &[Arguments])| {
                (pair[0] == pair[1])
                    .then(|| (requests[0].keys().cloned().collect(), pair[0].clone()))
                    .ok_or(HAS_LIVE_DATA)
            };
            let agreed: Vec<_> =
                templates.chunks(2).zip(self.requests.chunks(2)).map(agreed).collect::<Result<_, _>>()?;
            Body::pinned(&self.prompt, &agreed).ok_or(IS_TOO_LARGE)
        });
        Some(pinned.unwrap_or_else(|reason| Body::not_pinned(&self.prompt, reason)))
    }
}

/// It has both cases, a space and an accent, and its length differs by round. So a server that encodes, splits or
/// measures an argument gives two answers that disagree, and is not pinned to one that real arguments would break.
fn marker(unique: &str, round: usize) -> String {
    format!("Mk{}é {}", Digest::of(unique).short(), ["q", "Zzq"][round])
}
