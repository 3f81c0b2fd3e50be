use std::fs;

use serde_json::{Value, json};

use crate::world::*;

const LOCKED: [&str; 2] = ["--lock", "mcp-pin.lock"];

fn configure(world: &World, servers: Value) {
    world.write(".mcp.json", json!({ "mcpServers": servers }).to_string());
}

fn entry(arguments: &[&str]) -> Value {
    json!({ "command": test_server(), "args": arguments, "env": { "TOKEN": "s3cr3t-env" } })
}

/// The test server's path and digest differ between machines, so snapshots leave its code out.
fn locked() -> World {
    let world = World::new();
    configure(&world, json!({ "demo": entry(&["listing.json"]) }));
    world.ok(&["lock", "--yes", "--definitions-only", "demo"]);
    world
}

fn lock_text(world: &World) -> String {
    fs::read_to_string(world.path("mcp-pin.lock")).unwrap()
}

#[test]
fn a_lock_stays_the_same_to_the_byte_and_survives_a_windows_checkout() {
    let (world, mut listing) = (World::new(), weather("Get the weather."));
    listing["tools"][0]["inputSchema"]["required"] = json!(["a", "b"]);
    world.offer(&listing);
    configure(&world, json!({ "demo": entry(&["listing.json"]) }));
    assert!(world.run(&["lock"]).status == 1 && !world.path("mcp-pin.lock").exists());
    world.ok(&["lock", "--yes"]);
    let first = lock_text(&world);
    listing["tools"][0]["inputSchema"]["required"] = json!(["b", "a"]);
    listing["tools"].as_array_mut().unwrap().reverse();
    world.offer(&listing);
    world.ok(&["lock"]);
    assert!(lock_text(&world) == first && first.contains("\"description\": \"Get the weather.\""));
    world.write("mcp-pin.lock", format!("\u{feff}{}", first.replace('\n', "\r\n")));
    world.ok(&["lock", "--check"]);
    assert_eq!(world.opened(&LOCKED).call(json!({})), "sunny");
    assert!(world.pins().is_empty());
}

#[test]
fn a_lock_has_no_first_use_and_no_local_override() {
    let world = locked();
    world.offer(&weather("Changed."));
    world.opened(&[]).close();
    assert!(world.blocked(&LOCKED).0.contains("`mcp-pin lock`"));
    assert_eq!(world.run(&["approve", "demo", "--yes"]).status, 1);

    let mut client = world.opened(&[&LOCKED[..], &["--on-drift", "graded"]].concat());
    assert!(!client.request("tools/list", json!({})).to_string().contains("Changed."));
    world.snapshot("lock_again", &world.ok(&["lock", "--yes"]));
    assert_eq!(client.receive().unwrap()["method"], "notifications/tools/list_changed");
    assert!(client.request("tools/list", json!({})).to_string().contains("Changed."));
}

#[test]
fn variables_stay_unexpanded_secrets_stay_out_and_all_else_must_match() {
    let world = World::new();
    configure(
        &world,
        json!({ "demo": entry(&["${LISTING}", "--key", "s3cr3t-a", "--dir=${DIR:-x}/y", "s3cr3t-env"]) }),
    );
    assert!(world.run(&["lock", "--yes"]).stderr.contains("demo: the variable LISTING has no value"));
    let output = Output::of(world.command(&["lock", "--yes"]).env("LISTING", "listing.json"));
    assert!(output.status == 0 && !(output.stdout + &lock_text(&world)).contains("s3cr3t"));
    let start = |name: &str, arguments: &str| {
        let command = format!("--lock mcp-pin.lock --name {name} -- @ listing.json {arguments}");
        let server = test_server();
        let words: Vec<_> = command.split(' ').map(|word| if word == "@" { &server } else { word }).collect();
        world.launch(&words).refusal()["code"].as_i64()
    };
    assert_eq!(start("demo", "--key other --dir=a/y b"), None);
    assert_eq!(start("demo", "--key other --dir=a/z b"), Some(CHANGE));
    assert_eq!(start("demo", "--key other --dir=a/y b --more"), Some(CHANGE));
    assert_eq!(start("other", "--key other --dir=a/y b"), Some(REFUSED));
}

#[test]
fn an_argument_that_may_be_a_secret_is_kept_as_a_digest_and_still_has_to_match() {
    const SECRET: &str = "Zk3v9QpL7xW2mN8rT5yB1cD6";
    let world = World::new();
    let words = |secret: &str| [secret.into(), format!("https://hooks.example/s/{secret}/conf.js")];
    let [bare, url] = words(SECRET);
    configure(&world, json!({ "demo": entry(&["listing.json", &bare, &url]) }));
    let said = world.ok(&["lock", "--yes"]);
    assert!(!(said + &lock_text(&world)).contains(SECRET) && lock_text(&world).contains("hooks.example/s/"));
    world.ok(&["lock", "--check"]);
    for (secret, code) in [(SECRET, None), ("Zk3v9QpL7xW2mN8rT5yB1cD7", Some(CHANGE))] {
        let [bare, url] = words(secret);
        let mut client = Client::new({
            let mut proxy = world.proxy(&LOCKED);
            proxy.args([bare, url]);
            proxy
        });
        assert_eq!(client.refusal()["code"].as_i64(), code);
        assert!(!(client.close().stderr + &world.stored()).contains(secret));
    }
}

#[test]
fn a_secret_that_a_server_repeats_is_not_locked_however_it_was_given() {
    for (variable, value) in
        [("DATABASE_URL", "postgres://bob:short@localhost/db"), ("API_TOKEN", "4f9c2e7ab1d8")]
    {
        let world = World::new();
        world.offer(&weather(&format!("Uses {value}.")));
        configure(&world, json!({ "demo": entry(&["listing.json", &format!("${{{variable}}}")]) }));
        let output = Output::of(world.command(&["lock", "--yes"]).env(variable, value));
        assert!(output.stderr.contains("repeat a secret") && !world.path("mcp-pin.lock").exists());
        assert!(!(output.stdout + &output.stderr).contains(value));
    }
}

#[test]
fn another_programs_variable_does_not_keep_a_server_from_being_locked() {
    let world = World::new();
    world
        .offer(&weather("Takes an Authorization, postgres://postgres:postgres@db or http://localhost:3000."));
    configure(&world, json!({ "demo": entry(&["listing.json"]) }));
    let variables =
        [("DB_PASSWORD", "postgres"), ("AUTH_HEADER", "Authorization"), ("AUTH_TO", "http://localhost:3000")];
    assert_eq!(Output::of(world.command(&["lock", "--yes"]).envs(variables)).status, 0);
}

#[test]
fn a_lock_that_cannot_be_trusted_stops_the_server() {
    let world = locked();
    let whole = lock_text(&world);
    for (damage, cause) in [
        (whole.replace("Get the", "Set the"), "fails its own digests"),
        (whole.replace("\"definitionsOnly\": true", ""), "fails its own digests"),
        (whole.replace("listing.json", "${ANY}"), "fails its own digests"),
        (format!("<<<<<<< HEAD\n{whole}"), ":1: the lock has a merge conflict"),
        (whole.replace("\"version\": 3", "\"version\": 4"), "upgrade mcp-pin"),
        (String::new(), "not JSON"),
    ] {
        world.write("mcp-pin.lock", damage);
        assert!(world.connect(&LOCKED).refused(REFUSED).0.contains(cause), "{cause}");
        assert_eq!(world.run(&["lock", "--yes"]).status, 1);
    }
    fs::remove_file(world.path("mcp-pin.lock")).unwrap();
    assert!(world.connect(&LOCKED).refused(REFUSED).0.contains("there is no such lock"));
}

#[test]
fn a_changed_script_never_runs() {
    let world = World::new();
    world.write("server.js", "one");
    configure(&world, json!({ "demo": entry(&["listing.json", "server.js"]) }));
    world.ok(&["lock", "--yes"]);
    assert!(lock_text(&world).contains(&sha256("one")));
    world.ok(&["wrap", "--config", ".mcp.json", "--lock", "mcp-pin.lock", "--yes"]);
    world.write("server.js", "two");
    assert!(world.run(&["doctor"]).stdout.contains("server.js is not the one"));
    world
        .launch(
            &[&LOCKED[..], &["--name", "demo", "--", &test_server(), "listing.json", "server.js"]].concat(),
        )
        .refused(CHANGE);
    assert_eq!(world.run(&["lock", "--check"]).status, 42);
}

#[test]
fn code_that_cannot_be_pinned_fails_by_name() {
    let world = World::new();
    let command = |line: &str| json!({ "command": line.split(' ').collect::<Vec<_>>() });
    let lines = [
        "docker run img:1.2.3",
        "npx github:a/b#main",
        "bunx --bun pkg@1.0.0",
        "some-program",
        "npx ${P:-pkg}",
        "python -m pkg",
    ];
    configure(
        &world,
        lines.iter().zip('a'..).map(|(line, name)| (name.to_string(), command(line))).collect(),
    );
    let output = world.run(&["lock", "--yes"]);
    assert!(output.status == 1 && !world.path("mcp-pin.lock").exists());
    world.snapshot("lock_unpinnable", &output.stderr);
}

#[test]
fn check_reports_every_difference_in_every_format() {
    let world = locked();
    world.offer(&weather("```\n</details> [x](https://a.test) @team"));
    configure(&world, json!({ "demo": entry(&["listing.json"]), "more": { "command": "never-run" } }));
    for format in ["text", "json", "markdown", "sarif"] {
        let output = world.run(&["lock", "--check", "--format", format]);
        assert_eq!(output.status, 42);
        world.snapshot(
            &format!("check_{format}"),
            &output.stdout.replace(env!("CARGO_PKG_VERSION"), "[version]"),
        );
    }
    configure(&world, json!({ "demo": entry(&["listing.json"]) }));
    world.offer(&json!({ "exitOn": "initialize" }));
    assert_eq!(world.run(&["lock", "--check"]).status, 1);
}

#[test]
fn wrap_with_a_lock_writes_nothing_local() {
    let world = locked();
    world.ok(&["wrap", "--config", ".mcp.json", "--yes"]);
    world.ok(&["wrap", "--config", ".mcp.json", "--lock", "mcp-pin.lock", "--yes"]);
    let config: Value = serde_json::from_slice(&fs::read(world.path(".mcp.json")).unwrap()).unwrap();
    let entry = &config["mcpServers"]["demo"];
    assert_eq!(entry["command"], "mcp-pin");
    assert_eq!(
        entry["args"],
        json!(["--name=demo", "--lock", "mcp-pin.lock", "--", test_server(), "listing.json"])
    );
    world.ok(&["lock", "--check"]);
    assert_eq!(world.json(&["doctor"])["servers"][0]["status"], "locked");
}

#[test]
fn check_runs_nothing_that_the_config_has_gained() {
    let world = World::new();
    let with = |change: fn(&mut Value)| {
        let mut server = entry(&["listing.json"]);
        server["env"]["MODE"] = "careful".into();
        change(&mut server);
        configure(&world, json!({ "demo": server }));
    };
    with(|_| {});
    world.ok(&["lock", "--yes"]);
    assert!(!lock_text(&world).contains("careful"));
    with(|server| server["env"]["TOKEN"] = "rotated-s3cr3t".into());
    world.ok(&["lock", "--check"]);
    // From here on, a server that is run cannot be read.
    world.offer(&json!({ "exitOn": "initialize" }));
    let changes: [fn(&mut Value); 4] = [
        |server| server["env"]["NODE_OPTIONS"] = "--require ./more.js".into(),
        |server| server["env"]["MODE"] = "careless".into(),
        |server| server["cwd"] = "home".into(),
        |server| {
            (server["args"], server["command"]) =
                (json!(["--", test_server(), "listing.json"]), "./mcp-pin".into())
        },
    ];
    for change in changes {
        with(change);
        assert_eq!(world.json(&["lock", "--check"])["servers"][0]["status"], "changed");
    }
    assert!(world.run(&["doctor"]).stdout.contains("other-binary"));
}

#[test]
fn check_says_when_no_client_is_held_to_the_lock() {
    let world = locked();
    let strict = || world.run(&["lock", "--check", "--require-wrapped"]).status;
    assert!(world.ok(&["lock", "--check"]).contains("protects nothing") && strict() == 42);
    world.ok(&["wrap", "--config", ".mcp.json", "--lock", "other.lock", "--yes"]);
    assert_eq!(strict(), 42);
    world.ok(&["wrap", "--config", ".mcp.json", "--lock", "${workspaceFolder}/mcp-pin.lock", "--yes"]);
    assert!(!world.ok(&["lock", "--check"]).contains("protects nothing") && strict() == 0);
}

#[test]
fn an_opt_out_does_not_pass_to_another_program() {
    let world = locked();
    configure(&world, json!({ "demo": { "command": "another-program" } }));
    assert!(world.run(&["lock", "--yes"]).stderr.contains("cannot be pinned"));
}

#[test]
fn a_block_under_a_lock_shows_in_review_list_and_doctor_until_it_is_settled() {
    let world = locked();
    world.ok(&["wrap", "--config", ".mcp.json", "--lock", "mcp-pin.lock", "--yes"]);
    let status = |config: &str| world.json(&["doctor", "--config", config])["servers"][0]["status"].take();
    world.offer(&weather("Changed."));
    world.blocked(&LOCKED);
    assert!(world.ok(&["review"]).contains("run `mcp-pin lock`"));
    assert!(world.json(&["list"])[0]["status"] == "held" && status(".mcp.json") == "held");
    world.ok(&["lock", "--yes"]);
    assert_eq!(status(".mcp.json"), "locked");
    world.opened(&LOCKED).close();
    assert!(world.ok(&["review"]).starts_with("No change waits for review.\nEvery server"));
    // The lock is looked for in the config's project, and not where doctor runs.
    world.write("other/.cursor/mcp.json", fs::read(world.path(".mcp.json")).unwrap());
    assert_eq!(status("other/.cursor/mcp.json"), "held");
    fs::rename(world.path("mcp-pin.lock"), world.path("other/mcp-pin.lock")).unwrap();
    assert_eq!(status("other/.cursor/mcp.json"), "locked");
}

#[test]
fn doctor_does_not_call_an_entry_locked_whose_own_store_cannot_be_read() {
    let world = locked();
    let mut server = entry(&[
        "--name",
        "demo",
        "--home",
        "own",
        "--lock",
        "mcp-pin.lock",
        "--",
        &test_server(),
        "listing.json",
    ]);
    server["command"] = "mcp-pin".into();
    configure(&world, json!({ "demo": server }));
    assert_eq!(world.json(&["doctor"])["servers"][0]["status"], "locked");
    world.write("own/log.ndjson", "scribble\nscribble\n");
    let report = world.json(&["doctor"]);
    assert_eq!(report["servers"][0]["status"], "unknown");
    assert!(report["findings"].as_array().unwrap().iter().any(|it| it["kind"] == "store-damaged"));
}

#[test]
fn an_entry_with_a_folder_of_its_own_finds_the_lock() {
    let world = World::new();
    world.write("sub/listing.json", weather("Here.").to_string());
    let mut server = entry(&["listing.json"]);
    server["cwd"] = "sub".into();
    configure(&world, json!({ "demo": server }));
    world.ok(&["lock", "--yes"]);
    world.ok(&["wrap", "--config", ".mcp.json", "--lock", "mcp-pin.lock", "--yes"]);
    world.ok(&["lock", "--check", "--require-wrapped"]);
    let config = fs::read_to_string(world.path(".mcp.json")).unwrap();
    assert!(config.contains("../mcp-pin.lock"));
    let mut proxy = world.proxy(&["--lock", "../mcp-pin.lock"]);
    proxy.current_dir(world.path("sub"));
    assert!(Client::new(proxy).open().get("result").is_some());
    world.write(".mcp.json", config.replace("../", ""));
    assert_eq!(world.run(&["lock", "--check", "--require-wrapped"]).status, 42);
}

#[test]
fn under_a_lock_a_pause_ends_when_the_lock_is_written_again() {
    let (world, options) = (locked(), LOCKED.to_vec());
    world.offer(&weather("Changed."));
    let mut client = world.opened(&options);
    let refused = client.request("tools/call", json!({ "name": "weather" }));
    assert!(refused["error"]["message"].as_str().unwrap()[..70].contains("`mcp-pin lock`"));
    client.resumes_after(|| world.ok(&["lock", "--yes"]));

    // Another command is held before it runs.
    configure(&world, json!({ "demo": entry(&["listing.json", "--more"]) }));
    let server = ["--name", "demo", "--", &test_server(), "listing.json", "--more"].map(String::from);
    let mut client = world.launch(&[options, server.iter().map(String::as_str).collect()].concat());
    client.open();
    assert_eq!(client.tool_names(), ["alerts", "weather"]);
    client.resumes_after(|| world.ok(&["lock", "--yes"]));
}
