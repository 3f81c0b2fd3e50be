//! The protocol's revisions and reserved names, and the openings that mcp-pin sends in its own name.

use serde_json::{Value, json};

/// The newest revision that has `initialize`.
pub const HANDSHAKE_REVISION: &str = "2025-11-25";
pub const STATELESS_REVISION: &str = "2026-07-28";

/// Members of `_meta`.
pub const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";

fn client_info(name: &str) -> Value {
    json!({ "name": name, "version": env!("CARGO_PKG_VERSION") })
}

/// The params of an `initialize`.
pub fn handshake(client: &str, capabilities: &Value) -> Value {
    json!({ "protocolVersion": HANDSHAKE_REVISION, "capabilities": capabilities, "clientInfo": client_info(client) })
}

/// The params of a request in the revision that has no handshake.
pub fn stateless(client: &str, capabilities: &Value) -> Value {
    json!({ "_meta": {
        PROTOCOL_VERSION: STATELESS_REVISION,
        "io.modelcontextprotocol/clientCapabilities": capabilities,
        "io.modelcontextprotocol/clientInfo": client_info(client),
    } })
}
