//! Holds the answers that the client gets for a prompt to that prompt's templates.

use serde_json::{Value, json};

use super::answers::small_value;
use super::{Fault, tidy};
use crate::change::Clearance;
use crate::surface::{Arguments, BODY_MEMBERS, Body, Definition, Kind, Template};
use crate::wire::{Message, members, strict};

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
        answer.failed()
            || answer.remarks().asks_for_input
            || is_allowed(pinned_part(answer).unwrap_or_default())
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
        } else if answer.remarks().asks_for_input {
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
        let edits = [(BODY_MEMBERS[0], texts[0].as_deref()), (BODY_MEMBERS[1], texts[1].as_deref())];
        tidy::edited(tidy::only(answer, &BODY_MEMBERS)?, &edits)
    }
}

/// `None` if it has no messages, or more than one reading.
pub fn pinned_part(answer: &Message) -> Option<Value> {
    let [description, messages] = members::pick(answer.body(), BODY_MEMBERS).ok()?;
    let read = |json: &str| strict::parse(json.as_bytes(), strict::DOCUMENT_DEPTH).ok();
    Some(json!({ "description": read(description.unwrap_or("null"))?, "messages": read(messages?)? }))
}
