//! The checks in the background. `tests/interop/lock/watch.py` has those that need a real registry.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::configs::config;
use crate::world::*;

/// What the proxy of `demo` has its helper do, without the wait. Returns what it is to say.
pub fn look(world: &World, command: Value) -> String {
    let word = |text: &str| serde_json::to_value(std::ffi::OsString::from(text)).unwrap();
    let command = command.as_array().map(|it| Vec::from_iter(it.iter().map(|it| word(it.as_str().unwrap()))));
    let home = word(world.path("store").to_str().unwrap());
    let job =
        json!({ "home": home, "name": "demo", "layer": {}, "command": command, "desktop_notices": false });
    let mut helper =
        world.command(&["__watch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    helper.stdin.take().unwrap().write_all(job.to_string().as_bytes()).unwrap();
    let told: Vec<Value> = serde_json::from_slice(&helper.wait_with_output().unwrap().stdout).unwrap();
    told.iter()
        .map(|it| format!("{}; {}\n", it["cause"].as_str().unwrap(), it["next"].as_str().unwrap()))
        .collect()
}

fn plain() -> Value {
    json!({ "command": test_server() })
}

#[test]
fn a_running_proxy_tells_of_an_unwrapped_server_unless_watch_is_off() {
    let (world, unwatched) = (World::pinned(), World::pinned());
    unwatched.write("store/policy.toml", "[defaults]\nwatch = false");
    for it in [&world, &unwatched] {
        config(it, "home/.cursor/mcp.json", json!({ "later": plain() }));
    }
    let quiet = unwatched.opened(&[]);
    let mut proxy =
        world.proxy(&["--no-desktop-notices"]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(proxy.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(said, "mcp-pin: later runs unprotected");
    proxy.wait().unwrap();
    assert!(quiet.close().stderr.is_empty() && !unwatched.path("store/watch").exists());
    assert!(world.ok(&["list"]).contains("to protect later."));
}

#[test]
fn each_new_server_is_told_of_once_however_many_sessions_look() {
    let world = World::pinned();
    let file = "home/.claude.json";
    config(&world, file, json!({ "first": plain(), "odd": {} }));
    world.ok(&["wrap", "--yes"]);
    assert_eq!(look(&world, Value::Null), "", "the plan has named the one that it left");

    let mut servers =
        serde_json::from_slice::<Value>(&fs::read(world.path(file)).unwrap()).unwrap()["mcpServers"].take();
    servers["later"] = plain();
    config(&world, file, servers.clone());
    let told: String = std::thread::scope(|scope| {
        let looks = Vec::from_iter((0..4).map(|_| scope.spawn(|| look(&world, Value::Null))));
        looks.into_iter().map(|it| it.join().unwrap()).collect()
    });
    assert!(
        told.lines().count() == 1 && told.starts_with("later runs unprotected; run `mcp-pin wrap"),
        "{told}"
    );

    // A client that was left running writes its old config back.
    servers["first"] = plain();
    config(&world, file, servers.clone());
    assert!(look(&world, Value::Null).starts_with("first runs unprotected"));
    world.write(file, "{ half written");
    assert_eq!(look(&world, Value::Null), "");
    config(&world, file, servers);
    config(&world, ".mcp.json", json!({ "shared": plain() }));
    assert!(look(&world, Value::Null).starts_with("shared runs unprotected; run `mcp-pin doctor"));

    let waiting = || fs::read_to_string(world.path("store/watch/told.json")).unwrap();
    assert!(waiting().contains("first runs unprotected"), "it is kept for a session that has a desktop");

    config(&world, ".cursor/mcp.json", json!({ "named": plain() }));
    world.ok(&["wrap", "--yes"]);
    assert!(!waiting().contains("first runs unprotected"));
    world.ok(&["unwrap", "--yes", "--server", "later"]);
    assert_eq!(look(&world, Value::Null), "");
}

#[cfg(all(target_os = "linux", feature = "notices"))]
#[test]
fn doctor_says_when_nothing_can_reach_the_person() {
    let world = World::new();
    config(&world, "home/.cursor/mcp.json", json!({ "demo": plain() }));
    assert_eq!(world.json(&["doctor"])["notes"], json!([]));
    world.ok(&["wrap", "--yes"]);
    assert!(world.ok(&["doctor"]).contains("no notification service answers"));
    world.write("store/policy.toml", "[defaults]\ndesktop-notices = false");
    assert!(world.ok(&["doctor"]).contains("desktop-notices is off"));
}

#[cfg(unix)]
mod trees {
    use super::*;
    use crate::agent::{as_agent, assert_refused};
    use crate::machine::Machine;
    use crate::rejection::{assert_rejected, call_until_answered};

    /// Makes all that was noted of its trees older.
    fn let_days_pass(world: &World, days: u32) {
        let span = std::time::Duration::from_secs(u64::from(days) * 24 * 3600);
        for path in files_in(&world.path("store")).iter().filter(|it| it.is_file()) {
            if path.to_str().unwrap().ends_with(".package-lock.json") {
                fs::File::options()
                    .write(true)
                    .open(path)
                    .unwrap()
                    .set_modified(std::time::SystemTime::now() - span)
                    .unwrap();
            } else if path.starts_with(world.path("store/watch")) || path.ends_with("notes.json") {
                let Ok(mut noted) = serde_json::from_slice::<Value>(&fs::read(path).unwrap()) else {
                    continue;
                };
                for time in ["checked", "tried", "upgradesWait"] {
                    if let Some(then) = noted[time].as_str().map(|it| it.parse::<jiff::Timestamp>().unwrap())
                    {
                        noted[time] = json!(then - span);
                    }
                }
                fs::write(path, noted.to_string()).unwrap();
            }
        }
    }

    fn look_at_tree(machine: &Machine) -> String {
        look(&machine.0, json!([machine.0.path("bin/npx"), "server"]))
    }

    #[test]
    fn a_waiting_release_is_found_weekly_and_told_of_monthly() {
        let machine = Machine::pinned();
        machine.publish("2.0.0", "First.");
        let_days_pass(&machine.0, 6);
        assert!(look_at_tree(&machine).is_empty() && !machine.0.ok(&["review"]).contains("2.0.0"));
        let_days_pass(&machine.0, 8);
        assert!(look_at_tree(&machine).starts_with("demo: release 2.0.0 waits; run `mcp-pin upgrade"));
        assert!(machine.0.ok(&["review"]).contains("release 2.0.0 waits") && machine.findings().is_empty());
        assert!(
            machine.0.ok(&["doctor"]).contains("release 2.0.0 waits") && machine.code()["version"] == "1.0.0"
        );

        machine.publish("3.0.0", "First.");
        let_days_pass(&machine.0, 8);
        assert!(look_at_tree(&machine).is_empty() && machine.0.ok(&["review"]).contains("3.0.0"));
        let_days_pass(&machine.0, 31);
        assert!(look_at_tree(&machine).contains("3.0.0") && machine.findings() == ["stale-code"]);
        machine.0.ok(&["upgrade", "--yes"]);
        assert!(!machine.0.ok(&["review"]).contains("3.0.0") && machine.findings().is_empty());
    }

    #[test]
    fn a_tree_that_nothing_has_checked_is_a_finding_with_the_cause() {
        let machine = Machine::pinned();
        let_days_pass(&machine.0, 365);
        assert!(
            machine
                .0
                .run(&["doctor"])
                .stdout
                .contains("has not been checked for advisories or upgrades in 365 days")
        );
        machine.0.write("down", "");
        assert!(
            look_at_tree(&machine).is_empty()
                && machine.0.run(&["doctor"]).stdout.contains("the last try failed")
        );
        fs::remove_file(machine.0.path("down")).unwrap();
        assert!(
            look_at_tree(&machine).is_empty() && machine.findings() == ["stale-code"],
            "it tries once a day"
        );
        let_days_pass(&machine.0, 366);
        assert!(look_at_tree(&machine).is_empty() && machine.findings().is_empty());
        assert!(machine.0.ok(&["doctor"]).contains("not checked for security advisories"));
    }

    #[test]
    fn a_server_that_is_in_no_config_is_a_note_for_upgrade() {
        let machine = Machine::pinned();
        fs::remove_file(machine.0.path("home/.cursor/mcp.json")).unwrap();
        for arguments in [&["upgrade", "--yes"][..], &["upgrade", "demo", "--yes"], &["upgrade", "--check"]] {
            let Output { status, stdout, stderr } = machine.0.run(arguments);
            assert!(
                status == 0 && stderr.is_empty() && stdout.contains("  mcp-pin forget demo"),
                "{stdout}{stderr}"
            );
        }
        assert_eq!(machine.0.json(&["upgrade"]), json!([]));
        machine.0.ok(&["forget", "demo", "--yes"]);
        assert!(!files_in(&machine.0.path("store/code")).iter().any(|it| it.ends_with(".bin/server")));
    }

    #[test]
    fn an_approved_tree_is_looked_at_again_without_a_new_review() {
        let machine = Machine::pinned();
        machine.publish("1.0.0", "Changed.");
        let mut client = machine.opened(&[], "server");
        machine.0.ok(&["reject", "demo"]);
        let (entries, environment) = (machine.0.events().len(), machine.0.path("environment"));
        fs::remove_file(&environment).unwrap();
        while !environment.exists() {
            assert_rejected(&mut client);
        }
        assert!(
            machine.0.json(&["review"]) == json!([])
                && machine.0.events()[entries..].iter().all(|it| it == "refuse")
        );
        machine.publish("1.0.0", "First.");
        call_until_answered(&mut client, drop);
    }

    #[test]
    fn an_agent_learns_of_a_release_and_cannot_take_it() {
        let machine = Machine::pinned();
        machine.publish("2.0.0", "First.");
        let_days_pass(&machine.0, 60);
        assert!(as_agent(&machine.0, "upgrade --check").stdout.contains("2.0.0"));
        assert_eq!(machine.findings(), ["stale-code"]);
        machine.0.ok(&["upgrade", "--check"]);
        assert!(machine.findings().is_empty() && look_at_tree(&machine).is_empty());
        assert_refused(&machine.0, "upgrade --yes");
        assert_eq!(machine.code()["version"], "1.0.0");
    }
}
