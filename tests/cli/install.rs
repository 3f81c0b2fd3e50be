//! A binary that a package manager has put somewhere, and may replace or take away.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::configs::{config, findings};
use crate::world::*;

/// `cp` writes it, since a file that this process had open while another test forked could not be run.
fn installed(world: &World, folder: &str) -> String {
    let path = world.write(&format!("{folder}/mcp-pin"), "");
    assert!(Command::new("cp").args(["-p", BINARY, &path]).status().unwrap().success());
    path
}

fn through(program: &str, like: &Command) -> Command {
    let mut command = Command::new(program);
    command.args(like.get_args()).current_dir(like.get_current_dir().unwrap());
    for (name, value) in like.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}

#[test]
fn from_a_runners_cache_wrap_keeps_a_copy_and_renews_it() {
    let world = World::new();
    let cached = installed(&world, "home/.npm/_npx/0a/node_modules/mcp-pin-cli-any");
    let wrap = |option| Output::of(&mut through(&cached, &world.command(&["wrap", option]))).stdout;
    let file = config(&world, "home/.cursor/mcp.json", json!({ "demo": { "command": test_server() } }));
    let copy = world.path("home/.local/share/mcp-pin/bin/mcp-pin");

    assert!(wrap("--dry-run").contains("a copy of this mcp-pin") && !copy.exists());
    wrap("--yes");
    let wrapped: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    assert_eq!(Path::new(wrapped["mcpServers"]["demo"]["command"].as_str().unwrap()), copy);
    assert!(findings(&world).is_empty() && wrap("--yes").contains("Nothing to change"));

    fs::write(&copy, "an older release").unwrap();
    assert_eq!(findings(&world), ["stale-binary"]);
    wrap("--yes");
    assert!(findings(&world).is_empty());
}

#[test]
fn a_pause_ends_after_the_binary_has_been_replaced() {
    let world = World::pinned();
    let program = installed(&world, "bin");
    world.offer(&weather("Changed."));
    let mut client = Client::new(through(&program, &world.proxy(&[])));
    client.open();
    fs::remove_file(&program).unwrap();
    installed(&world, "bin");
    client.resumes_after(|| world.ok(&["approve", "demo", "--yes"]));
}
