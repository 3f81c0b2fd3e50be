//! The text of a call's entry, written straight from the call.
//!
//! Every other entry goes through a tree of JSON values. For a small call that took longer than passing it on.

use std::io::Write;

use jiff::Timestamp;
use serde::Serialize;

use super::entry::VERSION;
use super::{Call, LogTime, Server};
use crate::core::wire::canonical::by_utf16;

/// Its RFC 8785 text, and where `hash`, `prev` and `seq` belong in that.
pub fn of(time: Timestamp, server: &Server, call: &Call) -> (String, [usize; 3]) {
    let Call { client, definitions, start, method, tool, arguments, micros, outcome, result, error } = call;
    let mut arguments = Vec::from_iter(arguments);
    arguments.sort_by(|a, b| by_utf16(a.0, b.0));
    // The members are in the order of their names.
    let mut text = Text(Vec::with_capacity(512));
    text.0.extend(br#"{"arguments":{"#);
    for (name, kind) in arguments {
        text.add("", name, ":").add("", kind, ",");
    }
    text.0.pop_if(|last| *last == b',');
    text.add(r#"},"client":"#, client, ",").add(r#""definitions":"#, definitions, ",");
    text.add(r#""durationMicros":"#, micros, ",");
    error.iter().for_each(|error| _ = text.add(r#""error.type":"#, error, ","));
    let hash = text.add(r#""event":"call","gen_ai.tool.name":"#, tool, ",").0.len();
    text.add(r#""mcp.method.name":"#, method, ",").add(r#""name":"#, &server.name, ",");
    let prev = text.add(r#""outcome":"#, outcome, ",").0.len();
    let seq = text.add(r#""result":"#, result, ",").0.len();
    text.add(r#""server":"#, &server.id, ",");
    start.iter().for_each(|start| _ = text.add(r#""start":"#, start, ","));
    text.add(r#""time":"#, &LogTime(time), ",").add(r#""version":"#, &VERSION, "}");
    (String::from_utf8(text.0).expect("every part is text"), [hash, prev, seq])
}

struct Text(Vec<u8>);

impl Text {
    fn add(&mut self, before: &str, value: &impl Serialize, after: &str) -> &mut Self {
        self.0.extend(before.as_bytes());
        serde_json::to_writer(self.0.by_ref(), value).expect("a Vec takes any text");
        self.0.extend(after.as_bytes());
        self
    }
}
