//! Opens what the release of each format version stored, and prints again what it printed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::content::{offering, skill_text, trip};
use crate::world::*;

const CONFIGS: [(&str, &str); 3] =
    [("mcp.json", ".cursor"), ("config.toml", ".codex"), ("config.yaml", ".continue")];

pub fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/v1").join(name)
}

fn printed(name: &str) -> Value {
    serde_json::from_slice(&fs::read(sample(&format!("output/{name}.json"))).unwrap()).unwrap()
}

pub fn copy(from: &Path, to: &Path) {
    for file in files_in(from).iter().filter(|file| file.is_file()) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
}

/// The machine on which the samples were made.
fn machine() -> World {
    let world = World::new();
    copy(&sample("project"), &world.path("."));
    copy(&sample("store"), &world.path("store"));
    for (file, folder) in CONFIGS {
        world
            .write(&format!("home/{folder}/{file}"), fs::read(sample("configs/wrapped").join(file)).unwrap());
    }
    // The note on a remote entry is filed under its config's real path.
    let note = |config: &Path| {
        let key = sha256(format!("{}\0hosted", config.display()));
        world.path(&format!("store/backups/entry-{}.json", &key[..16]))
    };
    let config = world.path("home/.cursor/mcp.json").canonicalize().unwrap();
    fs::rename(note(Path::new("/home/user/.cursor/mcp.json")), note(&config)).unwrap();
    restore_link(&world);
    world
}

/// npm's link to the installed program, which not every checkout or archive could hold.
#[cfg(unix)]
fn restore_link(world: &World) {
    let programs = stored(world, "node_modules").join(".bin");
    fs::create_dir(&programs).unwrap();
    std::os::unix::fs::symlink("../sample-server/serve", programs.join("sample-server")).unwrap();
}

#[cfg(not(unix))]
fn restore_link(world: &World) {
    fs::remove_dir_all(world.path("store/code")).unwrap();
}

#[cfg(unix)]
fn stored(world: &World, name: &str) -> PathBuf {
    files_in(&world.path("store")).into_iter().find(|path| path.ends_with(name)).unwrap()
}

/// The samples start `test-server` by that name.
fn command(world: &World, line: &str) -> Command {
    let (server, path) = (PathBuf::from(test_server()), std::env::var_os("PATH").unwrap_or_default());
    let folders = [server.parent().unwrap().into()].into_iter().chain(std::env::split_paths(&path));
    let mut command = world.command(&line.split(' ').collect::<Vec<_>>());
    command.env("PATH", std::env::join_paths(folders).unwrap());
    command
}

/// The error's code, if the start is refused.
fn start(world: &World, line: &str) -> Option<i64> {
    Client::new(command(world, line)).refusal()["code"].as_i64()
}

fn json_of(world: &World, line: &str) -> Value {
    serde_json::from_str(&Output::of(&mut command(world, &format!("{line} --json"))).stdout).unwrap()
}

/// Every member is still there, with the same value unless that is words for people.
fn assert_kept(old: &Value, new: &Value, place: &str) {
    const WORDS: [&str; 3] = ["summary", "message", "fix"];
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (name, value) in old {
                let now = new.get(name).unwrap_or_else(|| panic!("{place}.{name} is gone"));
                if !WORDS.contains(&name.as_str()) {
                    assert_kept(value, now, &format!("{place}.{name}"));
                }
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_kept(old, new, place));
        }
        _ => assert_eq!(old, new, "{place}"),
    }
}

/// Each member's place and type, for output that holds the machine's paths.
fn members(value: &Value, place: &str) -> Vec<String> {
    match value {
        Value::Object(all) => {
            all.iter().flat_map(|(name, it)| members(it, &format!("{place}.{name}"))).collect()
        }
        Value::Array(items) => items.iter().flat_map(|item| members(item, &format!("{place}[]"))).collect(),
        scalar => vec![format!("{place}: {:?}", std::mem::discriminant(scalar))],
    }
}

#[test]
fn the_store_reads_as_it_did() {
    let world = machine();
    for (name, line) in [
        ("list", "list"),
        ("show", "show weather"),
        ("review", "review"),
        ("log", "log"),
        ("calls", "log --calls"),
        ("verify", "verify"),
        ("hash", "hash listing.json"),
        ("diff", "diff listing.json changed.json"),
    ] {
        assert_kept(&printed(name), &json_of(&world, line), name);
    }
    assert_eq!(world.ok(&["repair"]), "Nothing needed repair.\n");
}

#[test]
fn doctor_and_the_report_keep_their_members() {
    let world = machine();
    assert_eq!(Output::of(&mut command(&world, "report out")).status, 0);
    let report = serde_json::from_slice(&fs::read(world.path("out/report.json")).unwrap()).unwrap();
    for (name, now) in [("doctor", json_of(&world, "doctor")), ("report", report)] {
        let (then, now) = (members(&printed(name), name), members(&now, name));
        then.iter().for_each(|member| assert!(now.contains(member), "{member}"));
    }
}

#[test]
fn every_decision_holds_with_or_without_the_pin_files_and_the_index() {
    for from_the_log_alone in [false, true] {
        let world = machine();
        if from_the_log_alone {
            fs::remove_dir_all(world.path("store/pins.d")).unwrap();
            fs::remove_file(world.path("store/index.json")).unwrap();
        }
        let change = printed("review")[0]["change"].take();
        world.ok(&["approve", "held", change.as_str().unwrap()]);
        for (options, listing, code) in [
            ("--name weather ", "listing", None),
            ("--name weather ", "other", None),
            ("--name weather ", "changed", Some(CHANGE)),
            ("--name restored ", "listing", None),
            ("--name held ", "changed", None),
            ("--name new ", "listing", Some(CHANGE)),
            ("--name dropped ", "listing", Some(CHANGE)),
            ("", "listing", None),
        ] {
            let line = format!("--first-use review {options}-- test-server {listing}.json");
            assert_eq!(start(&world, &line), code, "{line}");
        }
        let mut client = Client::new(command(&world, "--name weather -- test-server listing.json"));
        client.open();
        assert_eq!(client.call(json!({})), "sunny");
        let disabled = client.request("tools/call", json!({ "name": "alerts" }));
        assert!(disabled["error"]["data"]["reason"] == "disabled" && client.close().status == 0);
        // For the pins that no start has asked for.
        world.ok(&["repair"]);
        for head in ["head", "callsHead"] {
            world.ok(&["verify", "--head", printed("verify")[head].as_str().unwrap()]);
        }
    }
}

#[cfg(unix)]
#[test]
fn the_lock_allows_what_it_did() {
    let world = machine();
    let script = "--lock mcp-pin.lock --name script -- env MODE=safe sh server.sh --key any";
    assert_eq!(start(&world, script), None);
    assert_eq!(start(&world, &script.replace("safe", "open")), Some(CHANGE));
    assert_eq!(start(&world, "--lock mcp-pin.lock --name npm -- npx -y sample-server"), None);
    // The other servers need more than Rust, so the check takes them for removed.
    let mut config: Value = serde_json::from_slice(&fs::read(world.path(".mcp.json")).unwrap()).unwrap();
    config["mcpServers"].as_object_mut().unwrap().retain(|name, _| name == "script");
    world.write(".mcp.json", config.to_string());
    let of_script =
        |check: Value| check["servers"].as_array().unwrap().iter().find(|it| it["name"] == "script").cloned();
    assert_kept(
        &of_script(printed("check")).unwrap(),
        &of_script(json_of(&world, "lock --check")).unwrap(),
        "check",
    );
    world.write("server.sh", "changed");
    assert_eq!(start(&world, script), Some(CHANGE));
}

#[cfg(unix)]
#[test]
fn what_the_first_lock_never_approved_is_a_change() {
    let world = machine();
    let keep_script = |file: &str, list: &str| {
        let mut whole: Value = serde_json::from_slice(&fs::read(world.path(file)).unwrap()).unwrap();
        whole[list].as_object_mut().unwrap().retain(|name, _| name == "script");
        world.write(file, whole.to_string());
    };
    keep_script(".mcp.json", "mcpServers");
    keep_script("mcp-pin.lock", "servers");
    let mut listing: Value = serde_json::from_slice(&fs::read(world.path("listing.json")).unwrap()).unwrap();
    listing["skills"] = offering("Pack for snow.", "")["skills"].take();
    listing["file"] = "Pack for snow.".into();
    world.offer(&listing);
    world.configure(".cursor/mcp.json", json!({ "more": crate::repository::entry(&["listing.json"]) }));
    let run = |line: &str| Output::of(&mut command(&world, line));
    let script = "--lock mcp-pin.lock --name script -- env MODE=safe sh server.sh --key any";
    let check = run("lock --check");
    assert_eq!((start(&world, script), check.status), (Some(CHANGE), 42));
    assert!(check.stdout.contains("1 skill added") && check.stdout.contains("more"), "{}", check.stdout);

    fs::copy(world.path("mcp-pin.lock"), world.path("old.lock")).unwrap();
    let written = run("lock --yes");
    assert_eq!(written.status, 0, "{}", written.stderr);
    assert!(start(&world, script).is_none());
    let diff = run("diff mcp-pin.lock old.lock").stdout;
    assert!(diff.contains("more: removed") && diff.contains("1 skill removed"), "{diff}");
}

#[test]
fn wrapped_configs_start_and_unwrap_to_the_byte() {
    let world = machine();
    let config = fs::read_to_string(world.path("home/.codex/config.toml")).unwrap();
    let arguments = config.lines().find_map(|line| line.strip_prefix("args = ")).unwrap();
    assert_eq!(start(&world, &serde_json::from_str::<Vec<String>>(arguments).unwrap().join(" ")), None);
    world.ok(&["unwrap", "--yes"]);
    for (file, folder) in CONFIGS {
        let unwrapped = fs::read_to_string(world.path("home").join(folder).join(file)).unwrap();
        assert_eq!(unwrapped, fs::read_to_string(sample("configs/original").join(file)).unwrap());
    }
    assert!(
        fs::read_to_string(world.path("store/configs.json"))
            .unwrap()
            .contains("/home/user/project/.mcp.json")
    );
}

#[test]
fn the_small_files_of_a_later_release_are_refused_and_left_alone() {
    let installed = cfg!(unix).then_some(("installed.json", "verify"));
    for (name, line) in
        [("configs.json", "wrap --yes"), ("entry-", "unwrap --yes")].into_iter().chain(installed)
    {
        let world = machine();
        let is_named = |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().starts_with(name);
        let files: Vec<_> = files_in(&world.path("store")).into_iter().filter(is_named).collect();
        files.iter().for_each(|file| fs::write(file, r#"{"version": 9}"#).unwrap());
        let output = Output::of(&mut command(&world, line));
        assert!(output.status == 1 && (output.stdout + &output.stderr).contains("upgrade"), "{name}");
        assert!(files.iter().all(|file| fs::read(file).unwrap() == br#"{"version": 9}"#));
    }
}

#[cfg(unix)]
#[test]
fn repair_lets_any_altered_tree_be_installed_afresh() {
    let world = machine();
    fs::write(stored(&world, "serve"), "altered").unwrap();
    assert!(world.run(&["verify"]).stderr.contains("run `mcp-pin repair`"));
    assert!(world.ok(&["repair"]).contains("installed.json"));
    world.ok(&["verify"]);
}

#[test]
fn a_pin_with_code_opens_whole_and_can_go_back() {
    let world = World::new();
    copy(&sample("../v2/code"), &world.path("store"));
    let code = || world.json(&["list"])[0]["code"].take();
    assert!(code()["version"] == "2.0.0" && code()["checkedAt"].is_string());
    assert!(world.ok(&["upgrade", "--back", "greeter", "--yes"]).contains("leaf 1.0.1 -> 1.0.0"));
    assert_eq!(code()["version"], "1.0.0");
    world.ok(&["verify"]);
}

#[cfg(unix)]
#[test]
fn installed_trees_open_whole_and_their_data_follows_the_server() {
    for folder in ["../v2/trees", "../v3/trees"] {
        let world = World::new();
        copy(&sample(folder), &world.path("."));
        world.ok(&["verify"]);
        // Each sample was left after an upgrade, with the data still in the tree before.
        assert_eq!(start(&world, "--name notes --pin-code -- npx server"), None, "{folder}");
        let mut notes = files_in(&world.path("store/code"));
        notes.retain(|it| it.ends_with("notes.txt"));
        assert_eq!(
            Vec::from_iter(notes.iter().map(|it| fs::read_to_string(it).unwrap())),
            ["mine\n", "mine\n"]
        );
        world.ok(&["upgrade", "--back", "notes", "--yes"]);
        assert_eq!(start(&world, "--name notes --pin-code -- npx server"), None, "{folder}");
        assert_eq!(world.ok(&["show", "notes"]).contains("fetches for itself"), folder.contains("v3"));
        world.ok(&["verify"]);
    }
}

#[test]
fn what_a_sandbox_denied_opens_whole() {
    let world = World::new();
    copy(&sample("../v2/sandbox"), &world.path("store"));
    // A denial is shown for only a week.
    for file in files_in(&world.path("store/denied")).iter().filter(|file| file.is_file()) {
        let mut denied: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        denied["time"] = json!(jiff::Timestamp::now());
        fs::write(file, denied.to_string()).unwrap();
    }
    for told in [world.ok(&["review", "demo"]), world.ok(&["log"])] {
        assert!(told.contains("/home/user/notes.txt"), "{told}");
    }
    world.ok(&["verify"]);
}

#[test]
fn a_change_and_entries_that_waited_for_a_lock_open_whole() {
    let world = World::new();
    copy(&sample("../v2/waiting"), &world.path("store"));
    assert!(world.ok(&["review", "demo"]).contains("and the tides"));
    world.ok(&["approve", "demo", "04b5da81037ef494"]);
    assert_eq!(world.events(), ["pin", "match", "drift", "approve"]);
    let tool = json!({ "name": "weather", "description": "Get the weather, and the tides.", "inputSchema": { "type": "object" } });
    world.offer(&json!({ "tools": [tool] }));
    let mut client = world.opened(&[]);
    client.call(json!({}));
    assert_eq!((client.close().status, world.chain("calls.ndjson").len()), (0, 3));
    world.ok(&["verify"]);
}

#[test]
fn a_pin_with_marks_opens_whole() {
    let world = World::new();
    copy(&sample("../v2/store"), &world.path("store"));
    world.offer(&weather("Today is 2027-03-04."));
    assert!(world.opened(&[]).request("tools/list", json!({})).to_string().contains("2027-03-04"));
    assert_eq!(world.chain("log.ndjson")[2]["version"], 2);
    world.ok(&["verify"]);
}

#[cfg(unix)]
#[test]
fn the_package_behind_a_launcher_is_a_change_to_a_pin_that_names_none() {
    // The shell's own `npx` does nothing, so no registry is asked.
    let start = |world: &World, runner: &str| {
        let script = format!("npx() {{ true; }}; {runner}; exec '{}' listing.json", test_server());
        world.launch(&["--name", "shell", "--", "sh", "-c", &script]).refusal()["code"].as_i64()
    };
    for (folder, names_it) in [("launcher", false), ("../v2/launcher", true)] {
        let world = World::new();
        copy(&sample("project"), &world.path("."));
        copy(&sample(folder), &world.path("store"));
        if !names_it {
            assert_eq!(start(&world, "npx first-server@1"), Some(CHANGE));
            assert!(world.ok(&["approve", "shell", "--yes"]).contains("first-server"));
        }
        assert_eq!(["npx first-server@1", "npx first-server@2"].map(|it| start(&world, it)), [None; 2]);
        assert_eq!(["npx second-server", "true"].map(|it| start(&world, it)), [Some(CHANGE); 2]);
        world.ok(&["verify"]);
    }
}

#[test]
fn skills_are_a_change_to_a_pin_from_before_them_and_a_first_answer_is_not() {
    let world = World::new();
    copy(&sample("skills"), &world.path("store"));
    let mut listing = offering("Pack for rain.", "Go to {city}.");
    world.offer(&listing);
    assert!(world.blocked(&[]).0.contains("1 skill added"));
    listing.as_object_mut().unwrap().remove("skills");
    world.offer(&listing);
    assert_eq!(trip(&mut world.opened(&[])), "Go to Tromsø.");
    assert!(world.ok(&["approve", "demo", "--yes"]).contains("Pack for rain."));
    world.ok(&["verify"]);
}

#[test]
fn a_pin_and_a_lock_with_a_skill_and_a_body_open_whole() {
    let world = World::new();
    copy(&sample("../v2/skills"), &world.path("."));
    for options in [&["--pin-prompts"][..], &["--lock", "mcp-pin.lock"]] {
        world.offer(&offering("Pack for rain.", "Go to {city}."));
        let mut client = Client::new(command(
            &world,
            &format!("--name demo {} -- test-server listing.json", options.join(" ")),
        ));
        client.open();
        assert_eq!([skill_text(&mut client), trip(&mut client)], ["Pack for rain.", "Go to Tromsø."]);
        world.offer(&offering("Pack for rain.", "Run to {city}."));
        assert!(trip(&mut client).is_null());
    }
    world.ok(&["verify"]);
}

#[test]
fn first_sights_and_the_change_that_outlasted_them_open_whole() {
    for from_the_log_alone in [false, true] {
        let world = World::new();
        copy(&sample("../v3/sights"), &world.path("."));
        if from_the_log_alone {
            fs::remove_dir_all(world.path("store/pins.d")).unwrap();
            fs::remove_file(world.path("store/index.json")).unwrap();
        }
        assert!(world.ok(&["show", "live"]).contains("it was approved as live"));
        assert!(world.ok(&["review", "restless"]).contains("Version 9."));
        assert!(world.ok(&["approve", "demo", "--yes"]).contains("and the tides"));
        assert!(world.ok(&["show", "demo", "--full"]).contains("Go to ⟦city⟧."));
        world.offer(&weather("Changed."));
        assert_eq!(start(&world, "-- test-server listing.json edited"), Some(CHANGE));
        world.ok(&["repair"]);
        world.ok(&["verify"]);
    }
}

#[test]
fn a_lock_with_the_digest_of_an_argument_opens_whole() {
    let world = World::new();
    copy(&sample("../v3/lock"), &world.path("."));
    let start_with =
        |word| start(&world, &format!("--lock mcp-pin.lock --name demo -- test-server listing.json {word}"));
    assert_eq!(
        ["Zk3v9QpL7xW2mN8rT5yB1cD6", "Zk3v9QpL7xW2mN8rT5yB1cD7"].map(start_with),
        [None, Some(CHANGE)]
    );
}

#[cfg(unix)]
#[test]
fn a_missing_tree_file_makes_a_server_unreadable_and_not_changed() {
    let world = machine();
    fs::remove_dir_all(world.path("mcp-pin.lock.d")).unwrap();
    let output = Output::of(&mut command(&world, "lock --check"));
    assert_eq!(output.status, 1, "{}", output.stdout);
    assert!(output.stdout.contains("this tree is missing"), "{}", output.stdout);
}

#[cfg(unix)]
#[test]
fn what_the_watch_has_told_and_a_plugins_copy_open_whole() {
    let world = World::new();
    copy(&sample("../v3/trees"), &world.path("."));
    let home = world.path("home").canonicalize().unwrap();
    let text = |name: &str| {
        let text = fs::read_to_string(sample("../v3/watch").join(name)).unwrap();
        text.replace("\"/home/user", &format!("\"{}", home.display()))
    };
    let pin = world.json(&["list"])[0].take();
    let (id, tree) = (pin["id"].as_str().unwrap(), pin["code"]["tree"].as_str().unwrap());
    world.write(&format!("store/watch/{id}/{tree}.json"), text("news.json"));
    world.write("store/watch/told.json", text("told.json"));
    let mut own: Value = serde_json::from_str(&text("claude.json")).unwrap();
    own["mcpServers"]["later"] = json!({ "command": "test-server" });
    world.write("home/.claude.json", own.to_string());
    assert_eq!(crate::watch::look(&world, Value::Null), "");
    let review = world.ok(&["review"]);
    for words in ["It leaks", "release 2.0.0 waits", "or is off: plugin:notes:inner"] {
        assert!(review.contains(words), "{review}");
    }
}
