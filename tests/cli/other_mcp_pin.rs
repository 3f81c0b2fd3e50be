//! People who come from the npm package that is also called mcp-pin.

use std::fs;

use serde_json::{Value, json};

use crate::configs::{config, findings, start};
use crate::world::*;

const ITS_WORDS: [&str; 5] = ["-y", "mcp-pin@0.2.3", "--name", "label", "--"];

fn its_entry() -> Value {
    let arguments = [&ITS_WORDS[..], &[&test_server(), "listing.json"]].concat().join("\0");
    json!({ "command": "npx", "args": arguments.split('\0').collect::<Vec<_>>() })
}

/// Writes its pin of the server as it first is, with `more` members.
fn its_pin(world: &World, store: &str, more: Value) -> String {
    let item = |tool: &Value| json!({ "name": tool["name"], "hash": sha256(tool.to_string()), "canonical": tool.to_string() });
    let tools: Vec<_> = weather("Get the weather.")["tools"].as_array().unwrap().iter().map(item).collect();
    let id = &sha256(format!("{} listing.json", test_server()))[..16];
    let mut pin = json!({ "id": id, "label": "label", "setHash": "0", "pinned_at": "2026-01-01T00:00:00Z", "tools": tools });
    pin.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    world.write(&format!("{store}/log.ndjson"), "{\"prev_entry_hash\":\"GENESIS\"}\n");
    world.write(&format!("{store}/pins.d/{id}.json"), pin.to_string())
}

fn contents(world: &World, folder: &str) -> Vec<Vec<u8>> {
    files_in(&world.path(folder)).iter().map(|path| fs::read(path).unwrap_or_default()).collect()
}

fn is_held(world: &World, file: &str) -> bool {
    start(world, file, "demo").refusal()["code"] == CHANGE
}

#[test]
fn its_approvals_are_imported_and_what_it_did_not_record_is_a_change() {
    let world = World::new();
    let file = config(&world, "home/.cursor/mcp.json", json!({ "demo": its_entry() }));
    its_pin(&world, "home/.mcp-pin", json!({ "pending": { "tools": [tool("weather", "Changed.")] } }));
    let before = (fs::read(&file).unwrap(), contents(&world, "home/.mcp-pin"));
    assert!(world.run(&["doctor"]).stdout.contains("another project"));
    world.ok(&["wrap", "--dry-run"]);
    assert!(!world.path("store").exists() && world.ok(&["wrap", "--yes"]).contains("its pin of 2 tools"));
    assert!(!fs::read_to_string(&file).unwrap().contains("npx") && findings(&world).is_empty());

    world.offer(&weather("Changed."));
    assert!(is_held(&world, &file));
    let mut listing = weather("Get the weather.");
    world.offer(&listing);
    assert!(is_held(&world, &file) && world.ok(&["review"]).contains("Be brief."));
    listing["instructions"] = Value::Null;
    world.offer(&listing);
    assert!(!is_held(&world, &file));
    world.ok(&["verify"]);

    world.ok(&["wrap", "--yes", "--on-drift", "graded"]);
    world.ok(&["unwrap", "--yes"]);
    assert!(before == (fs::read(&file).unwrap(), contents(&world, "home/.mcp-pin")));
}

#[test]
fn what_it_did_record_is_held_to_and_an_altered_pin_is_no_first_use() {
    let world = World::new();
    let file = config(&world, "home/.cursor/mcp.json", json!({ "demo": its_entry() }));
    let pin = its_pin(&world, "home/.mcp-pin", json!({ "instructions": "Earlier.", "prompts": [] }));
    let intact = fs::read_to_string(&pin).unwrap();
    fs::write(&pin, intact.replace("Get the", "Set the")).unwrap();
    assert!(world.ok(&["wrap", "--yes"]).contains("fails its own digests") && world.pins().is_empty());
    fs::write(&pin, intact).unwrap();
    world.ok(&["wrap", "--yes"]);
    assert!(is_held(&world, &file));
}

#[cfg(unix)]
#[test]
fn an_entry_in_which_it_was_nested_is_mended_and_keeps_its_pin() {
    let world = World::new();
    let npx = world.write_program("bin/npx", "#!/bin/sh\nshift 5\nexec \"$@\"\n");
    let (store, server) = (world.path("store"), test_server());
    let ours = ["--name", "demo", "--home", store.to_str().unwrap(), "--", &npx];
    let entry =
        json!({ "command": BINARY, "args": ([&ours[..], &ITS_WORDS, &[&server, "listing.json"]].concat()) });
    let file = config(&world, "home/.cursor/mcp.json", json!({ "demo": entry }));
    assert!(!is_held(&world, &file));
    world.ok(&["wrap", "--yes"]);
    assert!(!fs::read_to_string(&file).unwrap().contains("npx") && !is_held(&world, &file));
    world.offer(&weather("Changed."));
    assert!(is_held(&world, &file));
}

#[cfg(unix)]
#[test]
fn its_installed_program_is_not_taken_for_this_one() {
    use std::os::unix::fs::symlink;
    let world = World::new();
    let script = world.write_program("lib/node_modules/mcp-pin/cli.js", "");
    symlink(script, world.path("mcp-pin")).unwrap();
    let entry = json!({ "command": world.path("mcp-pin"), "args": ["--name", "demo", "--", test_server(), "listing.json"] });
    let file = config(&world, "home/.cursor/mcp.json", json!({ "demo": entry }));
    assert_eq!(findings(&world), ["unwrapped"]);
    world.ok(&["wrap", "--yes"]);
    assert!(!is_held(&world, &file) && fs::read_to_string(&file).unwrap().matches("--name").count() == 1);
}

#[test]
fn its_store_and_its_lock_are_named_and_never_repaired() {
    let world = World::new();
    let file = config(&world, "home/.cursor/mcp.json", json!({ "demo": its_entry() }));
    its_pin(&world, "store", json!({}));
    let before = contents(&world, "store");
    for command in ["list", "verify", "repair", "doctor"] {
        let Output { status, stderr, .. } = world.run(&[command]);
        assert!(status == 1 && stderr.contains("npm package") && !stderr.contains("repair"), "{stderr}");
    }
    assert!(world.connect(&[]).refused(REFUSED).0.contains("npm package"));
    assert!(world.ok(&["wrap", "--yes", "--home", "ours"]).contains("its pin of 2 tools"));
    assert_eq!(contents(&world, "store"), before);

    let lock = world.write("mcp-pin.lock", r#"{"lockfileVersion": 1, "servers": {}}"#);
    assert!(world.run(&["lock", "--home", "ours", "--config", &file]).stderr.contains("npm package"));
    assert!(fs::read_to_string(lock).unwrap().contains("lockfileVersion"));

    let pin = its_pin(&world, "elsewhere", json!({}));
    let among_ours = world.write("ours/pins.d/0123456789abcdef.json", fs::read(pin).unwrap());
    assert!(
        world.run(&["repair", "--home", "ours"]).stderr.contains("npm package")
            && fs::exists(among_ours).unwrap()
    );
}

#[test]
fn an_entry_whose_pin_cannot_be_looked_up_is_left_and_a_pin_of_ours_is_not_replaced() {
    let world = World::pinned();
    let mut entry = its_entry();
    entry["args"][6] = "${env:LISTING_OF_THIS_TEST}".into();
    config(&world, "home/.cursor/mcp.json", json!({ "demo": entry }));
    its_pin(&world, "home/.mcp-pin", json!({}));
    assert!(world.ok(&["wrap", "--yes"]).contains("LISTING_OF_THIS_TEST has no value"));
    let output = Output::of(world.command(&["wrap", "--yes"]).env("LISTING_OF_THIS_TEST", "listing.json"));
    assert!(output.stdout.contains("none is imported") && world.events() == ["pin"], "{}", output.stdout);
}
