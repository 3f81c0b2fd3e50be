//! The official Rust SDK's client in front of the proxy, and its server behind.

use std::process::{Command, Stdio};

use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use serde_json::{Value, json};

use crate::world::*;

/// All that the client learns in one session.
async fn session(command: Command, lifecycle: ClientLifecycleMode) -> Result<Value, String> {
    let mut command = tokio::process::Command::from(command);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let transport = (child.stdout.take().unwrap(), child.stdin.take().unwrap());
    let client = ().serve_with_lifecycle(transport, lifecycle).await.map_err(|error| format!("{error:?}"))?;
    let tools = client.list_all_tools().await.unwrap();
    let result = client.call_tool(CallToolRequestParams::new("weather")).await.unwrap();
    Ok(json!({ "greeting": client.peer_info(), "tools": tools, "result": result }))
}

async fn works_wrapped_and_is_blocked_on_a_change(lifecycle: ClientLifecycleMode, version: &str) {
    let world = World::new();
    let (server, listing) = (test_server(), world.path("listing.json"));
    let server = [server.as_str(), "--sdk", listing.to_str().unwrap()];
    let wrapped = || {
        session(
            world.command(&[&["--name", "demo", "--on-block", "fail", "--"], &server[..]].concat()),
            lifecycle.clone(),
        )
    };
    let mut direct = Command::new(server[0]);
    direct.args(&server[1..]);
    let direct = session(direct, lifecycle.clone()).await.unwrap();
    assert!(
        ["Get the weather.", "Be brief.", "sunny", version].iter().all(|it| direct.to_string().contains(it)),
        "{direct}"
    );
    for _ in ["first use", "match"] {
        assert_eq!(wrapped().await.unwrap(), direct);
    }
    // A session that can pause also says that its lists can change.
    let pausing = world.command(&[&["--name", "demo", "--"], &server[..]].concat());
    let pausing = session(pausing, lifecycle.clone()).await.unwrap();
    assert_eq!((&pausing["tools"], &pausing["result"]), (&direct["tools"], &direct["result"]));
    world.offer(&weather("Changed."));
    assert!(wrapped().await.unwrap_err().contains("mcp-pin review demo"));
}

#[tokio::test]
async fn with_a_handshake() {
    works_wrapped_and_is_blocked_on_a_change(ClientLifecycleMode::Initialize, "2025-11-25").await;
}

#[tokio::test]
async fn with_discovery() {
    let lifecycle = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    works_wrapped_and_is_blocked_on_a_change(lifecycle, "2026-07-28").await;
}
