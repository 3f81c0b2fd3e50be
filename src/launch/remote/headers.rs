//! The headers in which revision 2026-07-28 repeats parts of a request.

use std::collections::{HashMap, HashSet};

use base64::Engine;
use reqwest::header::HeaderName;
use serde_json::Value;

use crate::core::wire::protocol::PROTOCOL_VERSION;
use crate::core::wire::{Message, members};

const MARK: &str = "x-mcp-header";

/// For each tool, the parameters that go into a header: their path, and the header's name.
#[derive(Default)]
pub struct HeaderParameters(HashMap<String, Vec<(Vec<String>, String)>>);

/// The revision that a request states, if it is one with no handshake.
pub fn stated_version(message: &Message) -> Option<String> {
    members::find_text(members::find(message.body(), "_meta")?, PROTOCOL_VERSION)
}

impl HeaderParameters {
    /// Learns from a page of tools, and leaves out those whose marks are invalid, as the specification demands.
    /// Their names are added to `left_out`, each the first time.
    pub fn learn(&mut self, answer: Message, left_out: &mut Vec<String>) -> Message {
        let Ok([Some(list)]) = members::pick(answer.body(), ["tools"]) else { return answer };
        let tools = members::items(list, usize::MAX).unwrap_or_default();
        let mut is_valid = |json: &str| {
            let tool: Value = serde_json::from_str(json).unwrap_or_default();
            let (mut marks, mut names) = (Vec::new(), HashSet::new());
            collect(&tool["inputSchema"], &mut Vec::new(), &mut marks);
            let valid = marks.len() == count_marks(&tool["inputSchema"])
                && marks.iter().all(|(_, name)| names.insert(name.to_lowercase()));
            let name = tool["name"].as_str().unwrap_or_default();
            if self.0.insert(name.into(), marks).is_none() && !valid {
                left_out.push(name.into());
            }
            valid
        };
        let kept: Vec<_> = tools.iter().copied().filter(|json| is_valid(json)).collect();
        let edited = (kept.len() < tools.len())
            .then(|| members::edit(answer.body(), &[("tools", Some(&format!("[{}]", kept.join(","))))]));
        match edited.flatten() {
            Some(body) => answer.with_body(&body),
            None => answer,
        }
    }

    pub fn headers(&self, request: &Message) -> Vec<(String, String)> {
        let (method, params) = (request.method().unwrap_or_default(), request.body());
        let mut headers = vec![("Mcp-Method".into(), encode(method))];
        let name = match method {
            "tools/call" | "prompts/get" => members::find_text(params, "name"),
            "resources/read" => members::find_text(params, "uri"),
            _ if method.starts_with("tasks/") => members::find_text(params, "taskId"),
            _ => None,
        };
        let marks = name
            .as_ref()
            .filter(|_| method == "tools/call")
            .and_then(|name| self.0.get(name))
            .filter(|marks| !marks.is_empty());
        if let Some(marks) = marks {
            let arguments: Value =
                serde_json::from_str(members::find(params, "arguments").unwrap_or_default())
                    .unwrap_or_default();
            for (path, header) in marks {
                let text = match path.iter().fold(&arguments, |value, name| &value[name]) {
                    Value::String(text) => text.clone(),
                    value @ (Value::Number(_) | Value::Bool(_)) => value.to_string(),
                    _ => continue,
                };
                headers.push((format!("Mcp-Param-{header}"), encode(&text)));
            }
        }
        headers.extend(name.map(|name| ("Mcp-Name".into(), encode(&name))));
        headers
    }
}

/// Finds the valid marks: those on a string, integer or boolean that is reached through `properties` alone.
fn collect(schema: &Value, path: &mut Vec<String>, marks: &mut Vec<(Vec<String>, String)>) {
    let is_plain =
        !path.is_empty() && matches!(schema["type"].as_str(), Some("string" | "integer" | "boolean"));
    let header = schema[MARK].as_str().filter(|name| is_plain && HeaderName::try_from(*name).is_ok());
    marks.extend(header.map(|header| (path.clone(), header.into())));
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        path.push(name.clone());
        collect(property, path, marks);
        path.pop();
    }
}

fn count_marks(value: &Value) -> usize {
    match value {
        Value::Object(members) => {
            usize::from(members.get(MARK).is_some_and(|it| !it.is_object()))
                + members.values().map(count_marks).sum::<usize>()
        }
        Value::Array(items) => items.iter().map(count_marks).sum(),
        _ => 0,
    }
}

fn encode(text: &str) -> String {
    let looks_encoded = text.starts_with("=?base64?") && text.ends_with("?=");
    let is_plain =
        text.trim() == text && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && !looks_encoded;
    if is_plain {
        text.into()
    } else {
        format!("=?base64?{}?=", base64::engine::general_purpose::STANDARD.encode(text))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::core::wire::Id;

    #[test]
    fn marked_parameters_become_headers_and_invalid_tools_are_left_out() {
        let marked = |kind: &str, header: &str| json!({ "type": kind, MARK: header });
        let tool = |name: &str, properties: Value| json!({ "name": name, "inputSchema": { "properties": properties } });
        let good = tool(
            "é",
            json!({ "a": marked("string", "A"), "b": { "properties": { "c": marked("integer", "C") } }, "d": marked("boolean", "D") }),
        );
        let tools = json!({ "tools": [
            good,
            tool("number", json!({ "a": marked("number", "A") })),
            tool("twice", json!({ "a": marked("string", "A"), "b": marked("string", "a") })),
            tool("spaced", json!({ "a": marked("string", "A B") })),
            tool("in a list", json!({ "a": { "items": marked("string", "A") } })),
        ] });
        let (mut mirrors, id, mut left_out) = (HeaderParameters::default(), Id::Integer(1), Vec::new());
        assert_eq!(
            mirrors.learn(Message::result(&id, &tools), &mut left_out).body(),
            json!({ "tools": [good] }).to_string()
        );
        assert_eq!(left_out, ["number", "twice", "spaced", "in a list"]);
        let call = Message::request(
            &id,
            "tools/call",
            &json!({ "name": "é", "arguments": { "a": "x\r\nEvil: 1", "b": { "c": 7 } } }),
        );
        let headers: Vec<_> =
            mirrors.headers(&call).iter().map(|(name, value)| format!("{name}: {value}")).collect();
        assert_eq!(
            headers,
            [
                "Mcp-Method: tools/call",
                "Mcp-Param-A: =?base64?eA0KRXZpbDogMQ==?=",
                "Mcp-Param-C: 7",
                "Mcp-Name: =?base64?w6k=?="
            ]
        );
    }
}
