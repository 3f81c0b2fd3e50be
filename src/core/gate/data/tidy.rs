//! Takes out of an answer the text that stands beside what is pinned. One that has none keeps its bytes.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::fault::Fault;
use crate::core::surface::Kind;
use crate::core::wire::protocol::{SERVER_INFO, is_revision};
use crate::core::wire::strict::small_value;
use crate::core::wire::{Message, members};

/// What any result can have beside its own members.
const OF_ANY_RESULT: [&str; 4] = ["_meta", "resultType", "ttlMs", "cacheScope"];
const OF_A_GREETING: [&str; 5] =
    ["protocolVersion", "supportedVersions", "capabilities", "serverInfo", "instructions"];
/// A member by one of these names could be taken for definitions, wherever it is.
const DEFINITIONS: [&str; 6] = ["tools", "prompts", "resourceTemplates", "skills", "skill", "instructions"];
const LONGEST_NAME: usize = 100;
/// The messages that JSON-RPC and the specification give their errors.
const STANDARD_ERRORS: [&str; 6] = [
    "method not found",
    "invalid params",
    "invalid request",
    "invalid request parameters",
    "internal error",
    "unsupported protocol version",
];
const INTERNAL_ERROR: i64 = -32603;

pub fn greeting(answer: Message) -> Result<Message, Fault> {
    only(answer, &OF_A_GREETING)
}

pub fn page(answer: Message, kind: Kind) -> Result<Message, Fault> {
    only(answer, &[kind.member(), "nextCursor"])
}

/// Whether the real answer is still to come, in a task or after a question to the user.
pub fn is_put_off(answer: &Message) -> bool {
    let [sort, task] = members::find_each(answer.body(), ["resultType", "task"]);
    task.is_some() || sort.is_some_and(|sort| sort != "\"complete\"")
}

/// For an answer that asks for input in the place of pinned text.
pub fn request_for_input(answer: Message) -> Result<Message, Fault> {
    only(answer, &["inputRequests", "requestState"])
}

/// Keeps the members that are the result's `own`, and those that any result has.
pub fn only(answer: Message, own: &[&'static str]) -> Result<Message, Fault> {
    let names = [own, &OF_ANY_RESULT].concat();
    let mut is_changed =
        members::pick_into(answer.body(), &names, &mut vec![None; names.len()], |_, _, _| {}).is_err();
    let mut kept = Vec::new();
    for (name, json) in members::all(answer.body()).ok_or(Fault::UnreadableAnswer)? {
        match names.contains(&name.as_ref()).then(|| tidied(&name, json)) {
            Some(Member::AsSent) => kept.push((name, Cow::from(json))),
            Some(Member::Replaced(value)) => {
                kept.push((name, value.to_string().into()));
                is_changed = true;
            }
            Some(Member::Dropped) | None => is_changed = true,
        }
    }
    if !is_changed {
        return Ok(answer);
    }
    let body = members::object_of(kept.iter().map(|(name, json)| (name.as_ref(), json.as_ref())));
    Ok(answer.with_body(&body))
}

/// With members set to JSON texts, or removed.
pub fn edited(answer: Message, edits: &[(&str, Option<&str>)]) -> Result<Message, Fault> {
    let body = members::edit(answer.body(), edits).ok_or(Fault::UnreadableAnswer)?;
    Ok(answer.with_body(&body))
}

/// With approved text as one member. It is not to be cached, or it would outlast the next approval.
pub fn standing_in(answer: Message, member: &str, json: &str) -> Result<Message, Fault> {
    let lifetime = members::find(answer.body(), "ttlMs").map(|_| "0");
    edited(answer, &[(member, Some(json)), ("ttlMs", lifetime)])
}

enum Member {
    AsSent,
    Replaced(Value),
    Dropped,
}

fn tidied(name: &str, json: &str) -> Member {
    let tidy: fn(Value) -> Option<Value> = match name {
        "_meta" => |meta| Some(without_definitions(meta)),
        "capabilities" => |it| Some(capabilities(it)),
        "serverInfo" => |it| Some(server_info(it)),
        "ttlMs" => |it| it.is_number().then_some(it),
        "resultType" => |it| (it == "complete" || it == "input_required").then_some(it),
        "cacheScope" => |it| (it == "public" || it == "private").then_some(it),
        _ => return Member::AsSent,
    };
    let Some(sent) = small_value(Some(json)) else { return Member::Dropped };
    match tidy(sent.clone()) {
        _ if sent.is_null() => Member::AsSent,
        Some(tidy) if tidy == sent => Member::AsSent,
        tidy => tidy.map_or(Member::Dropped, Member::Replaced),
    }
}

fn holds_definitions(name: &str, value: &Value) -> bool {
    fn has_text(value: &Value) -> bool {
        let mut inner =
            value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values));
        value.is_string() || inner.any(has_text)
    }
    let last = name.rsplit(['/', '.']).next().unwrap_or(name);
    DEFINITIONS.iter().any(|it| members::could_be_taken_for(last, it)) && has_text(value)
}

fn without_definitions(value: Value) -> Value {
    let member = |(name, value): (String, Value)| match name.as_str() {
        SERVER_INFO => Some((name, server_info(value))),
        _ => (!holds_definitions(&name, &value)).then(|| (name, without_definitions(value))),
    };
    match value {
        Value::Object(members) => members.into_iter().filter_map(member).collect(),
        Value::Array(items) => items.into_iter().map(without_definitions).collect(),
        other => other,
    }
}

/// Some servers put their tools into the capability for them. It stays, with only its switches.
fn capabilities(mut declared: Value) -> Value {
    for kind in Kind::CORE {
        if let Some(Value::Object(options)) = declared.get_mut(kind.capability()) {
            options.retain(|_, value| value.is_boolean() || value.is_null());
        }
    }
    without_definitions(declared)
}

/// What a person is shown of a server. Its `description` has room for orders, and is for nobody in particular.
fn server_info(info: Value) -> Value {
    let member = |(name, value): (String, Value)| match (name.as_str(), value) {
        ("name" | "title" | "version", Value::String(text)) => {
            Some((name, text.chars().take(LONGEST_NAME).collect::<String>().into()))
        }
        ("icons" | "websiteUrl", value) => Some((name, without_definitions(value))),
        (_, value) => value.is_null().then_some((name, value)),
    };
    if let Value::Object(members) = info {
        members.into_iter().filter_map(member).collect()
    } else {
        Value::Null
    }
}

/// A task stands only for a tool's call, so its result has no business with definitions.
pub fn task(message: Message) -> Message {
    fn cleared(result: &str, is_outermost: bool) -> Option<String> {
        let members = members::all(result)?;
        let is_stray = |name: &&Cow<str>| DEFINITIONS.iter().any(|it| members::could_be_taken_for(name, it));
        let inner = members.get("result").filter(|_| is_outermost).and_then(|inner| cleared(inner, false));
        let strays = members.keys().filter(is_stray).map(|name| (name.as_ref(), None));
        let edits: Vec<_> = strays.chain(inner.as_deref().map(|inner| ("result", Some(inner)))).collect();
        members::edit(result, &edits).filter(|_| !edits.is_empty())
    }
    match cleared(message.body(), true) {
        Some(body) => message.with_body(&body),
        None => message,
    }
}

/// An error with its code and the revisions that it names, and `words` for any message that is not a standard one.
/// Also returns the message that was replaced.
pub fn error(answer: Message, words: &str) -> (Message, Option<String>) {
    let sent = small_value(Some(answer.body())).unwrap_or_default();
    let said = sent["message"].as_str().unwrap_or_default();
    let is_standard = STANDARD_ERRORS.contains(&said.to_lowercase().as_str());
    let mut error = json!({ "code": sent["code"].as_i64().unwrap_or(INTERNAL_ERROR), "message": if is_standard { said } else { words } });
    let is_date = |it: &&Value| it.as_str().is_some_and(is_revision);
    if let Some(supported) = sent["data"]["supported"].as_array() {
        error["data"]["supported"] = supported.iter().filter(is_date).cloned().collect();
    }
    if let Some(requested) = sent["data"].get("requested").filter(is_date) {
        error["data"]["requested"] = requested.clone();
    }
    let replaced = (!is_standard).then(|| said.into());
    match answer.id().filter(|_| error != sent) {
        Some(id) => (Message::error(id, &error), replaced),
        None => (answer, replaced),
    }
}
