//! `doctor` finds fault with an entry exactly when the proxy does not start it.

use std::fs;

use serde_json::json;

use crate::machine::Machine;
use crate::world::*;

/// Whether the proxy lets the entry's server greet a client, and the kinds of `doctor`'s findings.
fn both_views(world: &World, arguments: &[&str]) -> (bool, Vec<String>) {
    let config = json!({ "mcpServers": { "demo": { "command": BINARY, "args": arguments } } });
    world.write(".mcp.json", config.to_string());
    let findings = world.json(&["doctor"])["findings"].take();
    let kinds = findings.as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap().into());
    let mut client = world.launch(&[&["--on-block", "fail"], arguments].concat());
    let starts = client.open().get("result").is_some();
    client.close();
    (starts, kinds.collect())
}

#[test]
fn under_a_pin_doctor_gives_each_reason_that_stops_a_start() {
    let (world, server) = (World::pinned(), test_server());
    let pinned = ["--name", "demo", "--", &server, "listing.json"];
    assert_eq!(both_views(&world, &pinned), (true, vec![]));
    let cases: [(&[&str], _); 3] = [
        (&["--name", "demo", "--", "/no/such program --token=x"], "missing-binary"),
        (&["--name", "demo", "--url", "no-url"], "bad-options"),
        (&["--name", "demo", "--", "/bin/sh"], "held"),
    ];
    for (arguments, kind) in cases {
        let (starts, kinds) = both_views(&world, arguments);
        assert!(!starts && kinds.iter().any(|it| it == kind), "{arguments:?}: {starts} {kinds:?}");
    }
}

#[test]
fn under_a_lock_doctor_notices_a_tree_that_was_not_committed() {
    let Machine(world) = Machine::new();
    let npx = world.path("bin/npx");
    let arguments = ["--name", "demo", "--lock", "mcp-pin.lock", "--", npx.to_str().unwrap(), "server"];
    let config = json!({ "mcpServers": { "demo": { "command": BINARY, "args": arguments } } });
    world.write(".mcp.json", config.to_string());
    world.ok(&["lock", "--yes"]);
    assert_eq!(world.json(&["doctor"])["servers"][0]["status"], "locked");

    // As on a teammate's machine, which has installed nothing.
    fs::remove_dir_all(world.path("store")).unwrap();
    fs::remove_dir_all(world.path("mcp-pin.lock.d")).unwrap();
    let (starts, kinds) = both_views(&world, &arguments);
    assert!(!starts && kinds.iter().any(|it| it == "not-as-locked"), "{starts} {kinds:?}");
}

#[test]
fn a_deny_is_the_reason_even_if_the_lock_is_missing() {
    let world = World::new();
    world.write("store/policy.toml", "deny = [\"server\"]");
    let npx = world.write_program("bin/npx", "#!/bin/sh\n");
    let (starts, kinds) =
        both_views(&world, &["--name", "demo", "--lock", "mcp-pin.lock", "--", &npx, "server"]);
    assert!(!starts && kinds.iter().any(|it| it == "denied"), "{starts} {kinds:?}");
    assert_eq!(world.chain("log.ndjson").last().unwrap()["reason"], "denied");
}

#[test]
fn doctor_agrees_when_what_is_kept_beside_a_pinned_tree_cannot_be_used() {
    let cases = [("notes.json", r#"{"version": 99}"#), ("package-lock.json", "{}")];
    for (ending, text) in cases {
        let Machine(world) = Machine::pinned();
        world.write("store/policy.toml", "deny = [\"other\"]");
        let npx = world.path("bin/npx");
        let arguments = ["--name", "demo", "--", npx.to_str().unwrap(), "server"];
        assert_eq!(both_views(&world, &arguments), (true, vec![]));
        let kept = files_in(&world.path("store")).into_iter();
        let file =
            kept.filter(|it| it.to_str().unwrap().ends_with(ending)).min_by_key(|it| it.iter().count());
        fs::write(file.unwrap(), text).unwrap();
        let (starts, kinds) = both_views(&world, &arguments);
        assert!(!starts && kinds.iter().any(|it| it == "held"), "{ending}: {starts} {kinds:?}");
    }
}
