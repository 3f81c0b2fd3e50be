//! What ran and when: in the log, in `show --at` and in a report.

use std::fs;

use serde_json::{Value, json};

use crate::evidence::report;
#[cfg(unix)]
use crate::machine::Machine;
use crate::released::{copy, sample};
use crate::world::*;

/// These members of each row, as one text.
fn rows(all: &Value, members: &[&str]) -> Vec<String> {
    let row = |it: &Value| {
        Vec::from_iter(members.iter().map(|at| it.pointer(at).unwrap_or_default().to_string())).join(" ")
    };
    all.as_array().unwrap().iter().map(|it| row(it).replace('"', "")).collect()
}

#[cfg(unix)]
#[test]
fn a_call_counts_for_the_version_that_answered_it_and_a_tree_is_known_after_it_has_gone() {
    let machine = Machine::new();
    let (world, mut old) = (&machine.0, machine.opened(&[], "server"));
    for version in ["2.0.0", "3.0.0"] {
        machine.publish(version, "First.");
        world.ok(&["upgrade", "--yes"]);
    }
    let mut new = machine.opened(&[], "server");
    for client in [&mut old, &mut new] {
        client.call(json!({}));
    }
    old.call(json!({}));
    old.request("tools/call", json!({ "name": "unknown" }));
    assert_eq!((old.close().status, new.close().status), (0, 0));
    fs::remove_dir_all(world.path("store/code.d")).unwrap();

    let found = |arguments: &[&str]| world.json(&[&["log", "--package"], arguments].concat());
    assert_eq!(rows(&found(&["server@1.0.0"]), &["/event", "/start/version"]), ["pin 1.0.0"]);
    assert_eq!(found(&["server@1.0.0", "--calls"]).as_array().unwrap().len(), 2);
    assert_eq!(found(&["idle"]), found(&["server"]));
    assert_eq!(found(&["server@1.0.1"]), json!([]));
    assert!(
        world.ok(&["log"]).lines().last().unwrap().contains("refuse")
            && world.ok(&["log"]).contains("server 3.0.0 (tree")
    );
    assert_eq!(world.run(&["log", "--package", "server@1"]).status, 2);

    world.write("store/policy.toml", "deny = ['server@1.0.0', 'server@3.0.0']");
    let denied = &report(world, &["out"])["denied"];
    assert_eq!(
        rows(denied, &["/release", "/exposure", "/calls"]),
        ["server 1.0.0 ran 2", "server 3.0.0 ran 1"]
    );
    assert!(
        denied[0]["first"].as_str() < denied[1]["first"].as_str()
            && denied[0]["last"].as_str() > denied[1]["first"].as_str()
    );
    let page = fs::read_to_string(world.path("out/report.html")).unwrap();
    assert!(page.find("server 1.0.0").unwrap() < page.find("four statements").unwrap());
}

#[cfg(unix)]
#[test]
fn a_start_is_on_record_if_it_exits_is_held_or_is_never_greeted() {
    let machine = Machine::new();
    let (world, options) = (&machine.0, ["--no-pin-code", "--on-block", "fail"]);
    machine.connect(&options, "server@1.0.0").close();
    machine.opened(&options, "server").close();
    machine.publish("2.0.0", "Second.");
    machine.connect(&options, "server@2.0.0").refused(CHANGE);
    world.write_program("bin/npx", "#!/bin/sh\nexit 3");
    machine.connect(&options, "server@3.0.0").refused(REFUSED);
    let starts = world.json(&["log", "--package", "server"]);
    assert_eq!(
        rows(&starts, &["/event", "/start/version"]),
        ["start 1.0.0", "pin null", "drift 2.0.0", "start 3.0.0"]
    );
    let unsure = world.run(&["log", "--package", "server@9.0.0"]);
    assert!(
        unsure.stdout.contains("may have had server 9.0.0")
            && unsure.stderr.contains("no list of their packages")
    );
}

#[test]
fn a_start_by_an_earlier_release_has_the_tree_that_its_pin_had_then() {
    let world = World::new();
    copy(&sample("../v2/code"), &world.path("store"));
    let facts = &report(&world, &["out"])["facts"];
    assert_eq!(rows(&facts["history"], &["/code/version", "/starts"]), ["1.0.0 1", "2.0.0 1"]);
    assert!(facts["trees"][facts["history"][0]["code"]["tree"].as_str().unwrap()].is_array());
}

#[test]
fn a_stored_history_and_a_report_of_it_open_whole() {
    let world = World::new();
    copy(&sample("../v3/history"), &world.path("."));
    world.ok(&["verify"]);
    assert_eq!(rows(&world.json(&["log", "--package", "server@2.0.0"]), &["/event"]), ["start", "match"]);
    let time = world.chain("log.ndjson")[4]["time"].take();
    assert!(world.ok(&["show", "demo", "--at", time.as_str().unwrap()]).contains("Get the tides."));
    world.write("mcp-pin.toml", "deny = ['server@2.0.0']");
    for arguments in [&["own"][..], &["all", "--merge", "report/report.json"]] {
        let denied = &report(&world, arguments)["denied"];
        assert_eq!(rows(denied, &["/release", "/starts", "/trials", "/calls"]), ["server 2.0.0 2 1 1"]);
    }
}

#[test]
fn show_at_gives_what_a_lock_had_then() {
    let world = World::repository("", &[]);
    let show = |time: &str| world.run(&["show", "demo", "--at", time]);
    assert!(
        show("0s").stdout.contains("Get the weather.") && show("1d").stderr.contains("nothing was approved")
    );
    for description in ["Changed.", "Changed again."] {
        let mut client = world.start_entry(".mcp.json", "");
        client.open();
        client.close();
        world.offer(&weather(description));
        world.ok(&["lock", "--yes"]);
    }
    let log = world.chain("log.ndjson");
    let at = |entry: usize| show(log[entry]["time"].as_str().unwrap());
    assert!(at(0).stdout.contains("Get the weather.") && at(1).stdout.contains("Changed."));
    fs::remove_dir_all(world.path("store/history")).unwrap();
    assert!(at(0).stderr.contains("a lock that is not to be found"));
}

#[test]
fn a_server_that_is_not_wrapped_may_have_run_a_denied_version() {
    let world = World::new();
    let servers = json!({ "a": { "command": "npx", "args": ["bad"] }, "b": { "command": "npx", "args": ["bad@2.0.0"] } });
    world.configure(".mcp.json", servers);
    report(&world, &["one", "--machine", "m"]);
    world.write("mcp-pin.toml", "deny = ['bad@1.0.0']");
    let merged = report(&world, &["all", "--merge", "one/report.json"]);
    assert_eq!(rows(&merged["denied"], &["/server", "/exposure", "/canStartAgain"]), ["a may-have-run true"]);
    assert_eq!(merged["machines"][0]["withoutPackageLists"], json!(["a", "b"]));
}
