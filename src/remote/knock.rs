//! Requests that mcp-pin makes in its own name, only to see whether a server wants a login.

use serde_json::{Value, json};

use crate::wire::{Id, Message};

pub const HANDSHAKE_REVISION: &str = "2025-11-25";
pub const STATELESS_REVISION: &str = "2026-07-28";

fn info() -> Value {
    json!({ "name": "mcp-pin", "version": env!("CARGO_PKG_VERSION") })
}

pub fn request(method: &str, params: &Value) -> Message {
    Message::request(&Id::Text(format!("mcp-pin {method}")), method, params)
}

pub fn initialize() -> Message {
    request(
        "initialize",
        &json!({ "protocolVersion": HANDSHAKE_REVISION, "capabilities": {}, "clientInfo": info() }),
    )
}

pub fn stateless(method: &str) -> Message {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": STATELESS_REVISION,
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": info(),
    });
    request(method, &json!({ "_meta": meta }))
}
