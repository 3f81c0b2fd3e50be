use serde_json::json;

use crate::world::*;

fn held() -> World {
    let world = World::pinned();
    world.offer(&weather("Changed."));
    world.blocked(&[]);
    world
}

#[test]
fn the_demo_tells_its_story_and_leaves_nothing_behind() {
    let world = World::new();
    std::fs::create_dir(world.path("tmp")).unwrap();
    let output = Output::of(world.command(&["demo"]).env("TMPDIR", world.path("tmp")));
    world.snapshot("demo", &output.stdout);
    let words = |text: &str| text.replace('~', "").split_whitespace().collect::<Vec<_>>().join(" ");
    let in_readme = include_str!("../../README.md").split("$ mcp-pin review\n").nth(1).unwrap();
    let in_readme = &in_readme[in_readme.find("weather: ").unwrap()..in_readme.find("Approve the").unwrap()];
    let seen_by = regex::Regex::new("Seen by [a-z-]+ at [0-9: -]+Z").unwrap();
    let [in_readme, shown] = [in_readme, &output.stdout].map(|it| seen_by.replace_all(it, "Seen"));
    assert!(in_readme.split("\n\n").all(|part| words(&shown).contains(&words(part))));
    assert!(output.status == 0 && !world.path("store").exists());
    assert!(files_in(&world.path("home")).is_empty() && files_in(&world.path("tmp")).is_empty());
}

#[test]
fn commands_that_read_create_no_store() {
    let world = World::new();
    world.snapshot(
        "empty_store",
        &["list", "review", "log", "verify", "repair"].map(|it| world.ok(&[it])).concat(),
    );
    assert_eq!(["list", "review", "log"].map(|it| world.json(&[it])), [json!([]), json!([]), json!([])]);
    assert!(!world.path("store").exists());
}

#[test]
fn list_and_show() {
    let world = held();
    world.snapshot("list", &world.ok(&["list"]));
    world.snapshot("list_json", &world.ok(&["list", "--json"]));
    world.snapshot("review_json", &world.ok(&["review", "demo", "--json"]));
    world.snapshot("show", &world.ok(&["show", "demo"]));
    let id = world.json(&["list"])[0]["id"].as_str().unwrap().to_owned();
    let tools = &world.json(&["show", &id[..5]])["variants"][0]["surface"]["tools"];
    let [alerts, weather] = [tool("alerts", "List alerts."), tool("weather", "Get the weather.")]
        .map(|it| sha256(it.to_string()));
    assert_eq!(tools["hash"], sha256(format!("alerts:{alerts}\nweather:{weather}")));
}

#[test]
fn mistakes_change_nothing_and_name_the_next_step() {
    let world = held();
    let mistakes: [&[&str]; 7] = [
        &["approve", "demo"],
        &["forget", "demo"],
        &["approve", "demo", "0123456789abcdef"],
        &["reject", "demo", "0123456789abcdef"],
        &["show", "dmeo"],
        &["log", "--server", "other"],
        &["verify", "--head", &"f".repeat(64)],
    ];
    let errors = mistakes.map(|arguments| world.run(arguments));
    assert!(errors.iter().all(|output| output.status == 1));
    world.snapshot("mistakes", &errors.map(|output| output.stderr).concat());
    assert_eq!(world.events(), ["pin", "drift"]);
}

#[test]
fn wrong_usage_exits_2_in_the_same_words_as_any_error() {
    let world = World::new();
    let misuses: [&[&str]; 19] = [
        &["reveiw"],
        &["secret", "lst"],
        &["npx", "-y", "pkg"],
        &["list", "--jsn"],
        &["approve"],
        &["approve", "demo", "ab"],
        &["log", "--since", "when\x1b[2J"],
        &["--name", "a"],
        &["--name", "a", "list"],
        &["--name", "", "--", "x"],
        &["--timeout", "NaN", "--", "x"],
        &["--url", "https://a.test", "--header", "Key:", "s3cr3t"],
        &["--secret", "KEY=s3cr3t", "--", "x"],
        &["--sandbox", "--allow-net", "https://user:s3cr3t@a.test", "--", "x"],
        &["--on-drift", "s3cr3t", "--", "x"],
        &["--json", "list"],
        &["wrap", ".mcp.json"],
        &["version"],
        &["diff", "-", "-"],
    ];
    let errors = misuses.map(|arguments| world.run(arguments));
    assert!(errors.iter().all(|output| output.status == 2 && output.stdout.is_empty()));
    let errors = errors.map(|output| output.stderr).concat();
    assert!(!errors.contains("s3cr3t") && !errors.contains('\x1b'));
    world.snapshot("usage", &errors);
}

#[cfg(feature = "remote")]
#[test]
fn help_leads_with_the_everyday_commands() {
    let world = World::new();
    let (help, bare) = (world.ok(&["--help"]), world.run(&[]));
    world.snapshot("help", &help);
    assert!(world.ok(&["help"]) == help && bare.stderr == help && bare.status == 2);
    assert!(world.ok(&["help", "wrap"]).contains("--dry-run") && world.ok(&["run", "-h"]).contains("--name"));
}

#[test]
fn completions_know_commands_and_options_and_nothing_internal() {
    let world = World::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = world.ok(&["completions", shell]);
        assert!(
            script.contains("unwrap") && script.contains("on-drift") && !script.contains("demo-server"),
            "{shell}"
        );
    }
}

#[test]
fn the_bash_and_zsh_completions_hold_together() {
    let world = World::new();
    let bash = world.ok(&["completions", "bash"]);
    for state in bash.split("cmd=\"").skip(2).filter_map(|rest| rest.split('"').next()) {
        assert!(bash.contains(&format!(" {state})")), "{state}");
    }
    // A colon in a value's name would end that field.
    let zsh = world.ok(&["completions", "zsh"]);
    assert!(zsh.contains("case $line[1] in") && !zsh.contains("$line[2]"));
    let values: Vec<_> =
        zsh.lines().filter_map(|line| Some(line.rsplit_once("=[")?.1.rsplit_once("]:")?.1)).collect();
    assert!(
        values.len() > 20
            && values.iter().all(|value| value.trim_start_matches(':').matches(':').count() == 1),
        "{values:?}"
    );
}

#[test]
fn a_time_that_was_printed_or_a_whole_day_includes_its_entries() {
    let world = World::pinned();
    let time = world.chain("log.ndjson")[0]["time"].as_str().unwrap().to_owned();
    for typed in [&format!("{}Z", time[..19].replace('T', " ")), &time[..10], &time] {
        world.ok(&["show", "demo", "--at", typed]);
        assert_eq!(
            world.json(&["log", "--since", typed, "--until", typed]).as_array().unwrap().len(),
            1,
            "{typed}"
        );
    }
}

#[test]
fn a_mistyped_server_gets_a_suggestion_from_every_command() {
    let world = held();
    world.write(".mcp.json", json!({ "mcpServers": { "demo": { "command": "x" } } }).to_string());
    for command in [
        "show",
        "review",
        "approve",
        "reject",
        "forget",
        "disable",
        "enable",
        "log --server",
        "show --at 1h",
        "lock --upgrade",
    ] {
        let output = world.run(&command.split(' ').chain(["dmeo"]).collect::<Vec<_>>());
        assert!(output.status == 1 && output.stderr.contains("did you mean \"demo\"?"), "{command}");
    }
}

#[test]
fn json_has_the_same_members_whether_or_not_all_is_well() {
    let world = held();
    let members = || {
        [&["review", "demo"][..], &["verify"]]
            .map(|command| Vec::from_iter(world.json(command).as_object().unwrap().keys().cloned()))
    };
    let before = members();
    world.ok(&["reject", "demo"]);
    assert_eq!(world.json(&["verify"])["head"], world.chain("log.ndjson")[2]["hash"]);
    world.write("store/calls.ndjson", "damage\n");
    assert_eq!(members(), before);
    assert!(world.json(&["verify"])["verified"] == false && world.run(&["verify", "--json"]).status == 1);
}

#[test]
fn review_suggests_keep_only_while_what_is_approved_is_still_seen() {
    let world = World::pinned();
    world.offer(&weather("For this client."));
    let mut client = world.connect(&[]);
    client.hello("other-client");
    client.close();
    assert_eq!(world.json(&["review", "demo"])["suggestKeep"], false);
    world.offer(&weather("Get the weather."));
    world.opened(&[]).close();
    world.snapshot("review_suggests_keep", &world.ok(&["review", "demo"]));
    world.ok(&["approve", "demo", "--keep", "--yes"]);
    for description in ["For this client.", "Get the weather."] {
        world.offer(&weather(description));
        world.opened(&[]);
    }
}

#[test]
fn reject_ends_the_wait_and_keeps_the_pin() {
    let world = held();
    world.ok(&["reject", "demo"]);
    assert_eq!(world.json(&["list"])[0]["status"], "pinned");
    assert_eq!(world.json(&["review", "demo"])["change"], json!(null));
    world.blocked(&[]);
}

#[test]
fn log_filters_by_server_and_time() {
    let world = held();
    world.launch(&["--name", "other", "--", &test_server(), "listing.json"]).open();
    world.ok(&["forget", "demo", "--yes"]);
    let count = |filter: &[&str]| world.json(&[&["log"], filter].concat()).as_array().unwrap().len();
    assert_eq!([count(&[]), count(&["--server", "demo"]), count(&["--server", "other"])], [4, 3, 1]);
    for (since, entries) in
        [("1h", 4), ("7d", 4), ("2001-02-03", 4), ("2001-02-03 04:05:06Z", 4), ("2999-01-01T00:00+01:00", 0)]
    {
        assert_eq!(count(&["--since", since]), entries, "{since}");
    }
    assert_eq!(world.json(&["log"]), json!(world.chain("log.ndjson")));
}

#[test]
fn home_goes_before_or_after_any_command_and_into_the_suggested_one() {
    let world = held();
    std::fs::rename(world.path("store"), world.path("moved")).unwrap();
    assert!(world.ok(&["--home", "moved", "review"]).ends_with(" --home moved\n"));
    assert_eq!(world.json(&["list", "--home", "moved"])[0]["name"], "demo");
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let world = held();
    for command in [
        "list",
        "log",
        "log --json",
        "review",
        "show demo",
        "doctor",
        "verify",
        "demo",
        "--help",
        "wrap --help",
        "completions bash",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = Output::of(world.command(&command.split(' ').collect::<Vec<_>>()).stdout(writer));
        // The status is 0 if a process that another test is starting still holds the reading end.
        assert!(output.stderr.is_empty() && output.status <= 1, "{command}: {}", output.stderr);
    }
}

#[test]
fn hash_and_diff_take_listings_pins_and_stdin() {
    let world = World::pinned();
    let pin = world.pins()[0].to_str().unwrap().to_owned();
    world.snapshot("hash", &world.ok(&["hash", "listing.json"]));
    assert_eq!(world.json(&["hash", &pin]), world.json(&["hash", "listing.json"]));
    assert_eq!(world.ok(&["diff", &pin, "listing.json"]), "No difference.\n");

    let tools_only =
        std::fs::File::open(world.write("new.json", weather("Changed.")["tools"].to_string())).unwrap();
    let output = Output::of(world.command(&["diff", &pin, "-"]).stdin(tools_only));
    assert_eq!(output.status, 42);
    world.snapshot("diff", &(output.stderr + &output.stdout));
    assert_eq!(world.json(&["diff", &pin, "new.json"])["grade"], "reworded");
    assert_eq!(world.run(&["hash", "absent.json"]).status, 1);
}
