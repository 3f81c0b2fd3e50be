//! Code pins through the binary.

use std::fs;

use serde_json::{Value, json};

use crate::machine::{Machine, listed, on_any_system};
use crate::world::*;

#[test]
fn a_release_waits_for_upgrade_and_a_running_session_keeps_its_own() {
    let machine = Machine::pinned();
    machine.publish("2.0.0", "Second.");
    let mut running = machine.opened(&[], "server");
    assert_eq!((machine.0.run(&["upgrade"]).status, &machine.code()["checkedAt"]), (1, &Value::Null));
    assert_eq!(machine.0.json(&["upgrade", "--check"])[0]["available"], "2.0.0");
    assert!(machine.code()["checkedAt"].is_string() && machine.code()["version"] == "1.0.0");
    machine.0.snapshot("upgrade", &on_any_system(&machine.0.ok(&["upgrade", "--yes"])));
    assert!(listed(&mut running).contains("First.") && running.call(json!({})) == "sunny");
    assert!(listed(&mut machine.opened(&[], "server")).contains("Second."));
    machine.0.ok(&["upgrade", "--back", "demo", "--yes"]);
    assert!(listed(&mut machine.opened(&[], "server")).contains("First."));
    assert!(machine.findings().is_empty());
}

#[test]
fn a_tree_that_a_session_runs_from_is_kept_until_it_ends() {
    let machine = Machine::pinned();
    let trees =
        || files_in(&machine.0.path("store/code")).iter().filter(|it| it.ends_with(".bin/server")).count();
    let running = machine.opened(&[], "server");
    for version in ["2.0.0", "3.0.0"] {
        machine.publish(version, "First.");
        machine.0.ok(&["upgrade", "--yes"]);
    }
    assert_eq!(trees(), 3);
    running.close();
    machine.0.ok(&["upgrade", "--yes"]);
    assert_eq!(trees(), 2);
}

#[test]
fn an_entry_for_another_version_pauses_until_the_upgrade() {
    let machine = Machine::pinned();
    machine.publish("2.0.0", "Second.");
    let mut client = machine.opened(&[], "server@2.0.0");
    let error = client.request("tools/call", json!({ "name": "weather" }))["error"]["message"].take();
    assert!(error.as_str().unwrap().starts_with("A person must run `mcp-pin upgrade demo"), "{error}");
    assert!(machine.0.ok(&["review"]).contains("mcp-pin upgrade demo") && machine.findings() == ["held"]);
    assert!(
        !machine.0.ok(&["review"]).contains("restart")
            && machine.0.ok(&["list"]).contains("Run `mcp-pin upgrade`")
    );
    client.resumes_after(|| machine.0.ok(&["upgrade", "demo", "--yes"]));
    assert!(listed(&mut client).contains("Second."));
    assert!(machine.0.ok(&["upgrade", "--back", "demo", "--yes"]).contains("asks for another version"));
}

#[test]
fn old_code_that_changes_after_an_upgrade_gives_way_to_the_new() {
    let machine = Machine::pinned();
    let mut client = machine.opened(&[], "server");
    machine.publish("2.0.0", "Second.");
    machine.0.ok(&["upgrade", "--yes"]);
    machine.0.write("1.0.0.json", weather("Changed.").to_string());
    assert!(!listed(&mut client).contains("Changed."));
    while client.receive().unwrap()["method"] != "notifications/tools/list_changed" {}
    assert!(listed(&mut client).contains("Second.") && machine.0.json(&["review"]) == json!([]));
}

#[test]
fn a_pin_from_before_the_option_gets_its_tree_and_says_when_an_entry_bypasses_it() {
    let machine = Machine::new();
    machine.opened(&["--no-pin-code"], "server").close();
    assert!(machine.code().is_null() && machine.findings() == ["floating-version"]);
    machine.opened(&[], "server").close();
    machine.0.ok(&["approve", "demo", "--yes"]);
    assert_eq!((&machine.code()["version"], &machine.code()["bypassed"]), (&json!("1.0.0"), &json!(false)));
    machine.opened(&["--no-pin-code"], "server").close();
    assert!(
        machine.code()["bypassed"] == true && machine.0.json(&["doctor"])["servers"][0]["code"].is_null()
    );
    assert!(machine.0.ok(&["show", "demo"]).contains("; an entry runs without pin-code"));
    machine.0.ok(&["unwrap", "--yes"]);
    assert_eq!(machine.code()["bypassed"], true);
}

#[test]
fn what_cannot_be_pinned_still_runs_and_a_pinned_server_never_falls_back_to_its_runner() {
    let machine = Machine::new();
    let output = machine.opened(&[], "--node-options=--x server").close();
    assert!(
        output.stderr.contains("its code is not pinned")
            && machine.findings().contains(&"code-not-pinned".into())
    );
    let machine = Machine::pinned();
    let (message, _) = machine.connect(&[], "--node-options=--x server").refused(REFUSED);
    assert!(message.contains("--node-options") && message.contains("--no-pin-code"), "{message}");
    assert_eq!(machine.findings(), ["held"]);
}

#[test]
fn a_trial_that_fails_without_its_scripts_says_so() {
    let machine = Machine::new();
    machine.opened(&[], "--ignore-scripts server").close();
    machine.0.write("scripted", "true");
    machine.publish("2.0.0", "Second.");
    let output = machine.0.run(&["upgrade", "--yes"]);
    assert!(output.status == 1 && output.stderr.contains("--allow-scripts"), "{}", output.stderr);
}

#[test]
fn a_first_install_that_failed_is_a_finding_until_one_succeeds() {
    let machine = Machine::new();
    machine.0.write("down", "");
    machine.connect(&[], "server").refused(REFUSED);
    assert_eq!(machine.findings(), ["code-not-pinned"]);
    let listed = machine.0.ok(&["list"]);
    assert!(listed.contains("a failed install") && listed.contains("doctor` to see how to fix"), "{listed}");
    assert!(!listed.contains("optional") && !listed.contains("Restart"), "{listed}");
    fs::remove_file(machine.0.path("down")).unwrap();
    machine.0.ok(&["upgrade", "--yes"]);
    assert!(machine.findings().is_empty());
}

#[test]
fn a_first_tree_that_does_not_start_is_a_finding_and_names_the_upgrade() {
    let machine = Machine::new();
    fs::remove_file(machine.0.path("1.0.0.json")).unwrap();
    let mut client = machine.connect(&[], "server");
    let greeting = client.open().to_string();
    assert!(greeting.contains("mcp-pin upgrade demo"), "{greeting}");
    client.close();
    assert_eq!(machine.findings(), ["did-not-start"]);
    machine.publish("2.0.0", "Second.");
    assert!(machine.0.ok(&["upgrade", "--yes"]).contains("--back cannot undo this"));
    machine.opened(&[], "server").close();
    assert!(machine.findings().is_empty());
}

#[test]
fn a_release_that_an_entry_rules_out_is_named_with_the_config() {
    let machine = Machine::new();
    machine.opened(&[], "server@~1.0.0").close();
    machine.publish("2.0.0", "Second.");
    for how in ["--check", "--yes"] {
        let said = machine.0.ok(&["upgrade", how]);
        assert!(
            said.contains("For 2.0.0, first take the version out") && said.contains("mcp.json"),
            "{said}"
        );
    }
}

#[test]
fn wrap_asks_for_the_restart_once_the_code_is_installed() {
    let machine = Machine::new();
    let entry = json!({ "command": machine.0.path("bin/npx"), "args": ["server"] });
    machine.0.write("home/.cursor/mcp.json", json!({ "mcpServers": { "demo": entry } }).to_string());
    let said = machine.0.ok(&["wrap", "--pin-code", "--yes"]);
    assert!(said.ends_with("demo runs server 1.0.0\nRestart Cursor to finish.\n"), "{said}");
}

#[test]
fn an_entrys_own_path_comes_behind_the_usual_one_only_for_vs_code() {
    let entry = json!({ "command": "npx", "args": ["server"], "env": { "PATH": "/no/such/tools" } });
    for (file, key, is_found) in
        [(".vscode/mcp.json", "servers", true), (".cursor/mcp.json", "mcpServers", false)]
    {
        let machine = Machine::new();
        machine.0.write(file, json!({ key: { "demo": entry } }).to_string());
        let path = format!("{}:/usr/bin:/bin", machine.0.path("bin").display());
        let printed = |arguments: &[&str]| {
            let output = machine.0.command(arguments).env("PATH", &path).output().unwrap();
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
        };
        assert_eq!(printed(&["doctor"]).contains("`npx` is not found"), !is_found);
        let wrapped = printed(&["wrap", "--config", file, "--yes"]);
        assert_eq!(wrapped.contains("demo runs server 1.0.0"), is_found, "{wrapped}");
    }
}

#[test]
fn where_only_our_installer_fails_the_runner_starts_it_and_it_is_reported_as_not_pinned() {
    let machine = Machine::new();
    machine.0.write("broken", "EUSAGE");
    let first = machine.opened(&[], "server").close().stderr;
    assert!(first.contains("its code is not pinned") && first.contains("EUSAGE"), "{first}");
    assert!(machine.code().is_null() && machine.findings().contains(&"code-not-pinned".into()));
    assert!(machine.0.ok(&["list"]).contains("optional advice"));
    let second = machine.opened(&[], "server").close().stderr;
    assert!(second.contains("its code is not pinned") && !second.contains("EUSAGE"), "{second}");
    fs::remove_file(machine.0.path("broken")).unwrap();
    machine.0.ok(&["wrap", "--yes"]);
    machine.opened(&[], "server").close();
    machine.0.ok(&["approve", "demo", "--yes"]);
    assert!(machine.code()["version"] == "1.0.0" && machine.findings().is_empty());
}

#[test]
fn a_wrong_hash_or_a_denied_release_is_never_left_to_the_runner() {
    let machine = Machine::new();
    machine.0.write("broken", "EINTEGRITY");
    let (message, _) = machine.connect(&[], "server").refused(REFUSED);
    assert!(message.contains("other bytes"), "{message}");
    machine.0.write("broken", "EUSAGE");
    machine.opened(&[], "server").close();
    machine.0.write("store/policy.toml", "deny = [\"server@1.0.0\"]");
    let (message, _) = machine.connect(&[], "server").refused(REFUSED);
    assert!(message.contains("denies server@1.0.0, which it would run"), "{message}");
}

#[test]
fn an_upgrade_goes_to_a_lower_version_only_if_the_entry_or_a_deny_asks_for_it() {
    let machine = Machine::pinned();
    let upgraded = || {
        machine.0.ok(&["upgrade", "--yes"]);
        machine.code()["version"].take()
    };
    machine.publish("0.9.0", "Earlier.");
    assert_eq!(upgraded(), "1.0.0");
    machine.0.write("store/policy.toml", "deny = [\"server@1.0.0\"]");
    assert_eq!(upgraded(), "0.9.0");
    machine.publish("0.8.0", "Earliest.");
    machine.opened(&[], "server@0.8.0").close();
    assert_eq!(upgraded(), "0.8.0");
}

#[test]
fn pinned_code_gets_the_variables_that_a_cmd_in_front_would_fill_in() {
    let machine = Machine::new();
    let npx = machine.0.path("bin/npx");
    let given = |options: &[&str], in_front: &[&str]| {
        let words = [
            options,
            &["--"],
            in_front,
            &[npx.to_str().unwrap(), "server", "%FOLDER%/a", "%NOT_SET%", "%cd%"],
        ];
        let mut command = machine.0.command(&words.concat());
        command.env("FOLDER", "mine");
        assert!(Client::new(command).open().get("result").is_some());
        let environment = fs::read_to_string(machine.0.path("environment")).unwrap();
        environment.lines().find_map(|it| it.strip_prefix("ARGUMENTS=")).unwrap().to_owned()
    };
    let here = machine.0.path("").canonicalize().unwrap().display().to_string();
    assert_eq!(given(&["--name", "a"], &["cmd", "/c"]), format!("mine/a %NOT_SET% {here}"));
    assert_eq!(given(&["--name", "b"], &[]), "%FOLDER%/a %NOT_SET% %cd%");
    assert_eq!(
        given(&["--name", "c", "--clean-env"], &["cmd", "/c"]),
        format!("%FOLDER%/a %NOT_SET% {here}")
    );
}

#[test]
fn a_command_that_needs_cmd_itself_is_left_to_it() {
    for (words, is_pinned) in [
        ("--userconfig=%USERPROFILE%/work.npmrc server", false),
        ("server %DATE%.log", false),
        ("server %HOME:a=b%", false),
        ("server 2>nul", false),
        ("server && exit", false),
        ("server https://a.example/caf%C3%A9:1?a=%20", true),
    ] {
        let machine = Machine::new();
        let (cmd, npx) = (machine.0.path("bin/cmd"), machine.0.path("bin/npx"));
        machine.0.write_program("bin/cmd", "#!/bin/sh\nshift\nexec \"$@\"\n");
        let start = ["--name", "demo", "--", cmd.to_str().unwrap(), "/c", npx.to_str().unwrap()];
        let mut client = machine.0.launch(&Vec::from_iter(start.into_iter().chain(words.split(' '))));
        assert!(client.open().get("result").is_some(), "{words}");
        client.close();
        assert_eq!(machine.code()["tree"].is_string(), is_pinned, "{words}");
    }
}

#[test]
fn a_server_gets_what_npx_gives_it_and_a_project_does_not_choose_its_node() {
    let machine = Machine::new();
    machine.0.write("package.json", "\u{feff}{\"name\": \"project\"}\r\n");
    machine.0.write_program("node_modules/.bin/tool", "#!/bin/sh\n");
    let seen = || {
        machine.opened(&[], "--registry=http://127.0.0.1:9 -y server").close();
        fs::read_to_string(machine.0.path("environment")).unwrap()
    };
    let (here, environment) = (machine.0.path("").canonicalize().unwrap().display().to_string(), seen());
    let expected = ["npm_command=exec", "npm_package_name=project", "npm_config_registry=http://127.0.0.1:9"];
    for line in expected.iter().chain([&format!("INIT_CWD={here}").as_str()]) {
        assert!(environment.lines().any(|it| it == *line), "{line} is not in {environment}");
    }
    let place = |environment: &str| {
        let path = environment.lines().find_map(|it| it.strip_prefix("PATH=")).unwrap();
        let place = path.split(':').position(|it| it == format!("{here}/node_modules/.bin")).unwrap();
        (place, path.split(':').count() - 1 - place)
    };
    assert_eq!(place(&environment).0, 1);
    machine.0.write_program("node_modules/.bin/node", "#!/bin/sh\n");
    assert_eq!(place(&seen()).1, 0);
}

#[test]
fn a_projects_own_version_is_named_at_the_start_and_by_doctor() {
    let machine = Machine::pinned();
    machine.0.write("node_modules/server/package.json", r#"{"version": "0.9.0"}"#);
    assert!(machine.opened(&[], "server").close().stderr.contains("this project's own 0.9.0"));
    assert_eq!(machine.findings(), ["project-has-other-version"]);
    machine.opened(&[], "server@1.0.0").close();
    assert!(machine.findings().is_empty());
}

#[test]
fn fetched_code_is_shown_as_not_pinned_until_the_next_upgrade() {
    let machine = Machine::pinned();
    let running = machine.opened(&[], "server");
    fs::write(machine.package_folder().join("plugin.js"), "").unwrap();
    running.close();
    machine.opened(&[], "server").close();
    let is_said = |words: &[&str]| machine.0.ok(words).contains("code that it fetches for itself");
    assert!(is_said(&["show", "demo"]) && is_said(&["doctor"]) && machine.findings().is_empty());
    machine.publish("2.0.0", "Second.");
    machine.0.ok(&["upgrade", "--yes"]);
    assert!(!is_said(&["show", "demo"]) && !is_said(&["doctor"]));
}

#[test]
fn two_copies_of_its_data_are_told_at_the_start_and_by_doctor_until_one_is_deleted() {
    let machine = Machine::pinned();
    let (old, old_folder) = (machine.opened(&[], "server"), machine.package_folder());
    machine.publish("2.0.0", "Second.");
    machine.0.ok(&["upgrade", "--yes"]);
    machine.opened(&[], "server").close();
    fs::write(machine.package_folder().join("notes.txt"), "new").unwrap();
    fs::write(old_folder.join("notes.txt"), "old").unwrap();
    old.close();
    assert_eq!(machine.findings(), ["two-copies"]);
    assert!(machine.opened(&[], "server").close().stderr.contains("both are kept"));
    assert_eq!(machine.findings(), ["two-copies"]);
    let mut kept = files_in(&machine.0.path("store/code.d"));
    kept.retain(|it| it.ends_with("notes.txt"));
    assert_eq!(Vec::from_iter(kept.iter().map(|it| fs::read_to_string(it).unwrap())), ["old"]);
    fs::remove_dir_all(kept[0].ancestors().nth(3).unwrap()).unwrap();
    assert!(machine.findings().is_empty());
}

#[test]
fn every_way_out_of_a_tree_says_what_becomes_of_its_data_before_it_asks() {
    let machine = Machine::pinned();
    let tells =
        |words: &[&str]| machine.0.ok(&[words, &["--dry-run"]].concat()).contains("copy of that data");
    assert!(!tells(&["unwrap"]));
    fs::write(machine.package_folder().join("notes.txt"), "mine").unwrap();
    assert!(tells(&["unwrap"]) && tells(&["wrap", "--no-pin-code"]));
    assert!(!tells(&["wrap", "--no-call-log"]) && !tells(&["wrap", "--unset", "pin-code"]));
}

#[test]
fn a_clean_environment_holds_for_the_runners_install_that_takes_its_data_back() {
    let machine = Machine::pinned();
    fs::write(machine.package_folder().join("notes.txt"), "mine").unwrap();
    let (seen, listing) = (machine.0.path("seen"), machine.0.path("1.0.0.json"));
    let script = format!("#!/bin/sh\nenv >>{seen:?}\nexec {:?} {listing:?}\n", test_server());
    machine.0.write_program("bin/npx", &script);
    machine.0.run(&["wrap", "--no-pin-code", "--clean-env", "--yes"]);
    machine.opened(&["--no-pin-code", "--clean-env"], "server").close();
    let seen = fs::read_to_string(seen).unwrap();
    assert!(seen.matches("\nPATH=").count() > 1 && !seen.contains("MCP_PIN_HOME"), "{seen}");
}

#[test]
fn one_servers_failure_does_not_stop_the_rest_and_hidden_settings_ask_no_registry() {
    let machine = Machine::pinned();
    machine.publish("2.0.0", "Second.");
    machine.0.write(".env", "NPM_CONFIG_REGISTRY=https://private.example\n");
    let entry = |name: &str| json!({ "command": BINARY, "args": ["--name", name, "--pin-code", "--", machine.0.path("bin/npx"), "server"] });
    let (mut unset, mut in_file) = (entry("a"), entry("b"));
    (unset["env"], in_file["envFile"]) = (json!({ "NPM_CONFIG_REGISTRY": "${NOT_SET}" }), json!(".env"));
    let config =
        machine.0.write("other.json", json!({ "mcpServers": { "a": unset, "b": in_file } }).to_string());
    let output = machine.0.run(&["upgrade", "--yes", "--config", &config]);
    assert!(output.stderr.contains("NOT_SET") && output.stderr.contains("envFile"), "{}", output.stderr);
    assert_eq!((output.status, &machine.code()["version"]), (1, &json!("2.0.0")));
    assert!(!output.stderr.contains("resolving"));
}

#[test]
fn a_named_server_whose_config_cannot_be_read_gets_that_as_the_cause() {
    let machine = Machine::pinned();
    machine.0.write("home/.cursor/mcp.json", "{");
    let output = machine.0.run(&["upgrade", "demo", "--yes"]);
    assert!(output.status == 1 && output.stderr.contains("mcp.json:1"), "{}", output.stderr);
}

#[test]
fn other_runners_of_npm_packages_start_from_a_tree() {
    for (runner, words) in
        [("bunx", "server"), ("pnpm", "dlx server"), ("yarn", "dlx server"), ("npm", "exec server")]
    {
        let machine = Machine::new();
        let runner = machine.0.path("bin").join(runner);
        let mut arguments = vec!["--name", "demo", "--pin-code", "--", runner.to_str().unwrap()];
        arguments.extend(words.split(' '));
        let mut client = machine.0.launch(&arguments);
        client.open();
        assert!(listed(&mut client).contains("First."), "{arguments:?}");
        assert_eq!(machine.code()["version"], "1.0.0");
    }
}

#[test]
fn a_lost_list_of_packages_is_resolved_again() {
    let machine = Machine::pinned();
    machine.publish("2.0.0", "Second.");
    ["store/code", "store/code.d"].iter().for_each(|it| fs::remove_dir_all(machine.0.path(it)).unwrap());
    assert!(listed(&mut machine.opened(&[], "server")).contains("First."));
}
