//! The report's four statements, for one machine and for many.

use std::fs;

use serde_json::{Value, json};

use crate::repository::entry;
use crate::world::*;

const DECLARED: &str =
    "[defaults]\nowner = \"<i>platform</i>\"\nmonitoring = \"the collector\"\nclean-env = true\n";

pub fn report(world: &World, arguments: &[&str]) -> Value {
    world.ok(&[&["report"], arguments].concat());
    serde_json::from_slice(&fs::read(world.path(arguments[0]).join("report.json")).unwrap()).unwrap()
}

/// Each check with this result, as "STATEMENT SERVER CHECK".
fn having(report: &Value, result: &str) -> Vec<String> {
    let mut found = Vec::new();
    for statement in report["statements"].as_array().unwrap() {
        for row in statement["servers"].as_array().unwrap() {
            let checks = row["checks"].as_array().unwrap().iter().filter(|it| it["result"] == result);
            found.extend(checks.map(|it| {
                format!("{} {} {}", statement["number"], row["server"], it["what"]).replace('"', "")
            }));
        }
    }
    found
}

fn met(report: &Value) -> Vec<bool> {
    report["statements"].as_array().unwrap().iter().map(|it| it["met"] == true).collect()
}

#[test]
fn a_statement_is_met_only_with_its_evidence_and_what_was_declared_is_marked() {
    let world = World::repository("", &[]);
    let bare = report(&world, &["out"]);
    assert_eq!(met(&bare), [false, true, false, false]);
    assert_eq!(
        having(&bare, "not-met"),
        [
            "1 demo Owner",
            "1 demo Exact version",
            "3 demo Its own credential",
            "4 demo Sandbox",
            "4 demo Monitoring"
        ]
    );
    world.write("mcp-pin.toml", format!("{DECLARED}[servers.demo]\nfiles = [\"listing.json\"]"));
    assert!(having(&report(&world, &["out"]), "not-met").contains(&"1 demo Upgrades".into()));
    world.ok(&["lock", "--yes"]);
    let declared = report(&world, &["out"]);
    assert_eq!(
        (met(&declared), having(&declared, "not-met")),
        (vec![true, true, true, false], vec!["4 demo Sandbox".into()])
    );
    assert_eq!(having(&declared, "declared"), ["1 demo Owner", "4 demo Monitoring"]);
    let page = fs::read_to_string(world.path("out/report.html")).unwrap();
    assert!(
        page.find("four statements") < page.find("Gaps")
            && page.contains("&lt;i&gt;")
            && !page.contains("<i>")
    );

    assert!(
        page.contains("partly as declared")
            && having(&declared, "exception").contains(&"1 demo Pull requests".into())
    );

    world.write("home/.cursor/mcp.json", "{");
    assert_eq!(met(&report(&world, &["out"])), [false; 4]);
}

#[test]
fn the_page_names_events_as_the_log_does_and_the_json_keeps_the_stored_names() {
    let world = World::pinned();
    assert!(report(&world, &["out"]).to_string().contains(r#""event":"pin""#));
    let page = fs::read_to_string(world.path("out/report.html")).unwrap();
    assert!(page.contains(">approve<") && !page.contains(">pin<"), "{page}");
}

#[test]
fn a_credential_that_two_servers_take_from_one_variable_is_not_their_own() {
    let world = World::new();
    let with = |name: &str, value: &str| {
        let mut server = entry(&["listing.json"]);
        server["env"] = json!({ name: value });
        server
    };
    let servers = json!({ "a": with("TOKEN", "${GH}"), "b": with("API_KEY", "${env:GH}"), "c": with("TOKEN", "${OWN}"), "d": with("TOKEN", "s3cr3t-text") });
    world.configure(".mcp.json", servers);
    world.write("mcp-pin.toml", format!("{DECLARED}credential-scope = \"read\""));
    world.lock_and_wrap(&[]);
    let report = report(&world, &["out"]);
    let unmet: Vec<_> = having(&report, "not-met").into_iter().filter(|it| it.starts_with('3')).collect();
    assert_eq!(unmet, ["3 a Its own credential", "3 b Its own credential", "3 d No secret in its config"]);
    assert!(!report.to_string().contains("s3cr3t"));
}

#[test]
fn a_merge_shows_where_machines_disagree_and_nothing_else() {
    let worlds = [(); 3].map(|()| World::repository(&format!("{DECLARED}notify = \"~/tell\""), &[]));
    worlds[2].offer(&weather("Changed."));
    worlds[2].ok(&["lock", "--yes"]);
    worlds[2].write("store/policy.toml", "[defaults]\non-drift = \"graded\"");
    let mut files = Vec::new();
    for (world, name) in worlds.iter().zip(["a", "b", "<c>"]) {
        report(world, &["out", "--machine", name]);
        files.push(world.path("out/report.json").to_str().unwrap().to_owned());
    }
    let merge = |files: &[&str]| report(&worlds[0], &[&["all", "--merge"], files].concat());
    assert_eq!(merge(&[&files[0], &files[1]])["disagreements"], json!([]));
    let merged = merge(&[&files[0], &files[1], "--merge", &files[2], &files[0]]);
    let odd = |it: &Value| format!("{} {}", it["what"], it["sides"][1]["in"]);
    let odd: Vec<_> = merged["disagreements"].as_array().unwrap().iter().map(odd).collect();
    assert_eq!(odd, [r#""--on-drift" ["<c>"]"#, r#""definitions" ["<c>"]"#]);
    assert_eq!(merged["statements"][0]["servers"][0]["in"], json!(["a", "b", "<c>"]));
    assert!(!fs::read_to_string(worlds[0].path("all/report.html")).unwrap().contains("<c>"));

    let released = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/v1/output/report.json");
    assert_eq!(met(&merge(&[&files[0], released])), [false; 4]);
    for (file, cause) in [
        ("all/report.json", "a merged one"),
        ("listing.json", "not what a report has"),
        ("absent", "cannot read"),
    ] {
        assert!(worlds[0].run(&["report", "again", "--merge", file]).stderr.contains(cause), "{file}");
    }
    assert!(worlds[0].run(&["report", "out", "--merge", &files[0]]).stderr.contains("take the place of"));
}

#[test]
fn a_sandbox_with_a_way_out_is_not_met_and_its_hosts_are_exceptions() {
    let world = World::new();
    let hook = world.write("work/.git/hooks/pre-commit", "");
    world.configure(".mcp.json", json!({ "demo": entry(&["listing.json"]) }));
    world.ok(&[
        "wrap",
        "--yes",
        "--config",
        ".mcp.json",
        "--sandbox",
        "--allow-write",
        &hook,
        "--allow-net",
        "a.test",
    ]);
    let report = report(&world, &["out"]);
    assert!(having(&report, "not-met").contains(&"4 demo Sandbox".into()));
    assert_eq!(having(&report, "exception"), ["4 demo Network"]);
}

#[test]
fn a_server_that_is_held_at_its_first_use_is_not_called_fingerprinted() {
    let world = World::new();
    let entry = json!({ "command": test_server(), "args": [world.path("listing.json")] });
    crate::configs::config(&world, "home/.cursor/mcp.json", json!({ "demo": entry }));
    world.ok(&["wrap", "--yes"]);
    world.blocked(&["--first-use", "review"]);
    assert!(having(&report(&world, &["out"]), "not-met").contains(&"2 demo Fingerprinted".into()));
    world.ok(&["approve", "demo", "--yes"]);
    assert!(having(&report(&world, &["out"]), "met").contains(&"2 demo Fingerprinted".into()));
}

#[test]
fn a_merge_believes_no_verdict_and_names_each_report_to_distrust() {
    let (world, other) = (World::repository(DECLARED, &[]), World::pinned());
    world.start_entry(".mcp.json", "").open();
    let honest = report(&world, &["honest", "--machine", "honest"]);
    let save = |name: &str, edit: &dyn Fn(&mut Value)| {
        let mut copy = report(if name == "copy" { &world } else { &other }, &["out", "--machine", name]);
        edit(&mut copy);
        let file = world.write(&format!("{name}.json"), copy.to_string());
        other.opened(&[]).close();
        file
    };
    other.configure(".mcp.json", json!({ "demo": entry(&["listing.json"]) }));
    let files = [
        save("copy", &|_| {}),
        save("edited", &|it| {
            *it = serde_json::from_str(
                &it.to_string().replace("not-met", "met").replace("\"met\":false", "\"met\":true"),
            )
            .unwrap();
            it["gaps"] = json!([]);
        }),
        save("stale", &|it| it["time"] = "2020-01-01T00:00:00Z".into()),
        save("future", &|it| it["time"] = "2999-01-01T00:00:00Z".into()),
        save("stripped", &|it| it["facts"] = Value::Null),
        save("sound", &|_| {}),
    ];
    let files = Vec::from_iter(files.iter().map(String::as_str));
    let merged = report(&world, &[&["all", "--merge", "honest/report.json"], &files[..]].concat());
    let doubts = merged["machines"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["doubts"][0]["kind"].as_str().unwrap_or("none"));
    assert_eq!(
        Vec::from_iter(doubts),
        ["same-head", "same-head", "edited", "stale", "stale", "no-facts", "none"]
    );
    assert_eq!(
        (&merged["signaturesChecked"], &merged["machines"][0]["head"]),
        (&json!(false), &honest["record"]["head"])
    );
    assert!(fs::read_to_string(world.path("all/report.html")).unwrap().matches(">unchecked<").count() == 7);

    let alone = report(&world, &["all", "--merge", files[1]]);
    assert!(met(&alone) == [false; 4] && having(&alone, "not-met").contains(&"4 demo Sandbox".into()));
    assert!(alone["gaps"].to_string().contains("no-sandbox"));
    let refused =
        world.run(&["report", "none", "--merge", files[5], "--signers", &world.write("signers", "")]);
    assert!(refused.status == 1 && refused.stderr.contains("is not signed") && !world.path("none").exists());
}

#[test]
fn the_heads_of_a_merged_report_show_that_the_calls_were_deleted() {
    let world = World::new();
    let mut client = world.opened(&[]);
    client.call(json!({}));
    client.close();
    report(&world, &["one"]);
    let machine = &report(&world, &["all", "--merge", "one/report.json"])["machines"][0];
    let [log, calls] = ["head", "callsHead"].map(|it| machine[it].as_str().unwrap());
    let verify = ["verify", "--head", log, "--head", calls];
    assert!(world.ok(&verify).contains("entry 1 of the calls"));
    fs::remove_file(world.path("store/calls.ndjson")).unwrap();
    let cut = world.run(&verify);
    assert!(cut.status == 1 && cut.stderr.contains(calls) && !cut.stderr.contains(log));
}
