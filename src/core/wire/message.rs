//! One JSON-RPC message, kept as the bytes that came.

use std::ops::Range;
use std::sync::Arc;

use serde_json::{Value, json};

use super::members::{self, Ambiguity};
use super::{Id, scan};

const MAX_BATCH: usize = 100_000;

/// A line that every client reads as the same single message.
#[derive(Clone, Debug)]
pub struct Message {
    /// With its line feed. Shared, so that the record of calls can hash it after it has gone out.
    line: Arc<String>,
    shape: Shape,
    id: Range<usize>,
    /// `params`, `result` or `error`.
    body: Range<usize>,
    remarks: ResultFlags,
}

/// What a result says of itself. It is noted as the line is read, so that a large one is not read again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ResultFlags {
    pub is_tool_error: bool,
    pub asks_for_input: bool,
}

impl ResultFlags {
    fn of(result: &str) -> Self {
        let mut remarks = Self::default();
        scan::named_members(result, 0, |name, json| remarks.note(name, json));
        remarks
    }

    fn note(&mut self, name: &str, json: &str) {
        match name {
            "isError" => self.is_tool_error = json == "true",
            "resultType" => {
                self.asks_for_input =
                    serde_json::from_str(json).is_ok_and(|it: String| it == "input_required")
            }
            _ => {}
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    Request { id: Id, method: String },
    Notification { method: String },
    Response { id: Id, failed: bool },
}

impl Shape {
    fn id(&self) -> Option<&Id> {
        match self {
            Self::Request { id, .. } | Self::Response { id, .. } => Some(id),
            Self::Notification { .. } => None,
        }
    }

    fn method(&self) -> Option<&str> {
        match self {
            Self::Request { method, .. } | Self::Notification { method } => Some(method),
            Self::Response { .. } => None,
        }
    }
}

/// A line that is not exactly one unambiguous message.
#[derive(Debug)]
pub struct Unreadable {
    pub text: String,
    pub cause: Cause,
    /// What it seems to be, so that nobody is left waiting for an answer.
    pub request: Option<Id>,
    pub response: Option<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Members(#[from] Ambiguity),
    #[error("it holds a bare carriage return, where some clients end a line")]
    CarriageReturn,
    #[error("it is not a JSON-RPC 2.0 request, notification or response")]
    Envelope,
}

/// Hands each message of a line to `take`. A batch is taken apart.
pub fn read_line(line: String, mut take: impl FnMut(Result<Message, Unreadable>)) {
    let batch = line.trim_ascii_start().starts_with('[').then(|| members::items(&line, MAX_BATCH)).flatten();
    match batch {
        Some(items) if (1..=MAX_BATCH).contains(&items.len()) => {
            items.into_iter().for_each(|item| take(Message::parse(item.into())));
        }
        _ => take(Message::parse(line)),
    }
}

impl Message {
    pub fn parse(text: String) -> Result<Self, Unreadable> {
        const MEMBERS: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];
        let (mut found, mut remarks) = ([None; 6], ResultFlags::default());
        let read = members::pick_into(&text, &MEMBERS, &mut found, |member, name, json| {
            if member == "result" {
                remarks.note(name, json);
            }
        });
        let span = |part: Option<&str>| part.map_or(0..0, |part| scan::span(&text, part));
        let [version, id, method, _, result, error] = found;
        let cause = match read.map_err(Cause::from).and_then(|()| classify(found)) {
            Ok(_) if memchr::memchr(b'\r', text.as_bytes()).is_some() => Cause::CarriageReturn,
            Ok((shape, body)) => {
                let (id, body) = (span(id), span(body));
                return Ok(Self { shape, id, body, remarks, line: Arc::new(text + "\n") });
            }
            Err(cause) => cause,
        };
        // Python writes these, and an id that follows one is only found without them.
        if cause == Cause::Members(Ambiguity::NotAnObject)
            && text.starts_with('{')
            && (text.contains("NaN") || text.contains("Infinity"))
        {
            let lenient = Self::parse(text.replace("NaN", "0").replace("Infinity", "0")).ok();
            if let Some(Shape::Response { id, .. }) = lenient.map(|message| message.shape) {
                return Err(Unreadable { text, cause, request: None, response: Some(id) });
            }
        }
        let id = id.and_then(Id::from_json);
        let answers = version.is_some() && method.is_none() && result.or(error).is_some();
        let (request, response) = (id.clone().filter(|_| method.is_some()), id.filter(|_| answers));
        Err(Unreadable { text, cause, request, response })
    }

    pub fn request(id: &Id, method: &str, params: &Value) -> Self {
        Self::build(Shape::Request { id: id.clone(), method: method.into() }, Some(("params", params)))
    }

    pub fn notification(method: &str, params: Option<&Value>) -> Self {
        Self::build(Shape::Notification { method: method.into() }, params.map(|params| ("params", params)))
    }

    pub fn result(id: &Id, result: &Value) -> Self {
        Self::build(Shape::Response { id: id.clone(), failed: false }, Some(("result", result)))
    }

    pub fn error(id: &Id, error: &Value) -> Self {
        Self::build(Shape::Response { id: id.clone(), failed: true }, Some(("error", error)))
    }

    /// Nothing that we write is parsed again, so no value from outside can make this fail.
    fn build(shape: Shape, body: Option<(&str, &Value)>) -> Self {
        let mut line = String::from(r#"{"jsonrpc":"2.0""#);
        let mut add = |member: &str, json: String| {
            line.extend([",\"", member, "\":", &json]);
            line.len() - json.len()..line.len()
        };
        let id = shape.id().map_or(0..0, |id| add("id", id.to_string()));
        shape.method().map(|method| add("method", json!(method).to_string()));
        let body = body.map_or(0..0, |(member, value)| add(member, value.to_string()));
        let remarks = ResultFlags::of(&line[body.clone()]);
        Self { line: Arc::new(line + "}\n"), shape, id, body, remarks }
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    pub fn method(&self) -> Option<&str> {
        self.shape.method()
    }

    pub fn id(&self) -> Option<&Id> {
        self.shape.id()
    }

    /// The request that this message cancels.
    pub fn cancelled_id(&self) -> Option<Id> {
        let cancels = self.method() == Some("notifications/cancelled");
        Id::from_json(cancels.then(|| members::find(self.body(), "requestId"))??)
    }

    /// The id, if this is a request.
    pub fn request_id(&self) -> Option<&Id> {
        if let Shape::Request { id, .. } = &self.shape { Some(id) } else { None }
    }

    pub fn failed(&self) -> bool {
        matches!(self.shape, Shape::Response { failed: true, .. })
    }

    /// Meant for a response that has not failed.
    pub fn remarks(&self) -> ResultFlags {
        self.remarks
    }

    pub fn is_method_not_found(&self) -> bool {
        self.failed() && members::find(self.body(), "code") == Some("-32601")
    }

    /// The JSON of `params`, `result` or `error`; empty when there are no params.
    pub fn body(&self) -> &str {
        &self.line[self.body.clone()]
    }

    pub fn text(&self) -> &str {
        &self.line[..self.line.len() - 1]
    }

    /// The same request or response under another id.
    pub fn with_id(mut self, new: &Id) -> Self {
        let (Shape::Request { id, .. } | Shape::Response { id, .. }) = &mut self.shape else { return self };
        *id = new.clone();
        splice(&mut self.line, &mut self.id, &mut self.body, &new.to_string());
        self
    }

    /// The same response with another result, which is JSON on one line.
    pub fn with_body(mut self, json: &str) -> Self {
        splice(&mut self.line, &mut self.body, &mut self.id, json);
        self.remarks = ResultFlags::of(json);
        self
    }

    pub fn into_line(self) -> Arc<String> {
        self.line
    }
}

/// Puts `json` at `span`, and keeps both that and `other` pointing at their parts of the line.
fn splice(line: &mut Arc<String>, span: &mut Range<usize>, other: &mut Range<usize>, json: &str) {
    *line = Arc::new([&line[..span.start], json, &line[span.end..]].concat());
    let end = span.start + json.len();
    if other.start >= span.end {
        *other = other.start - span.end + end..other.end - span.end + end;
    }
    span.end = end;
}

fn classify(found: [Option<&str>; 6]) -> Result<(Shape, Option<&str>), Cause> {
    let [version, id, method, params, result, error] = found;
    let text = |json| scan::text_of(json).map(String::from).ok_or(Cause::Envelope);
    if version != Some("\"2.0\"") {
        return Err(Cause::Envelope);
    }
    // Libraries with JSON-RPC 1.0 roots send the unused one of the two as null.
    let error = error.filter(|error| *error != "null");
    let result = result.filter(|result| *result != "null" || error.is_none());
    let id = id.map(|id| Id::from_json(id).ok_or(Cause::Envelope)).transpose()?;
    match (id, method, result, error) {
        (Some(id), Some(method), None, None) => Ok((Shape::Request { id, method: text(method)? }, params)),
        (None, Some(method), None, None) => Ok((Shape::Notification { method: text(method)? }, params)),
        (Some(id), None, Some(_), None) => Ok((Shape::Response { id, failed: false }, result)),
        (Some(id), None, None, Some(body)) if body.starts_with('{') => {
            Ok((Shape::Response { id, failed: true }, error))
        }
        _ => Err(Cause::Envelope),
    }
}
