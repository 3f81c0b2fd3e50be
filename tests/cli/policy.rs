//! The user's policy, as the proxy, `wrap`, `doctor` and `show` take it.

use std::fs;

use serde_json::json;

use crate::world::*;

fn configure(world: &World) -> String {
    let entry = json!({ "command": test_server(), "args": ["listing.json"] });
    world.write("home/.cursor/mcp.json", json!({ "mcpServers": { "demo": entry } }).to_string())
}

#[test]
fn a_broken_policy_starts_nothing_and_review_and_doctor_say_why() {
    let world = World::new();
    configure(&world);
    world.ok(&["wrap", "--yes"]);
    world.write("store/policy.toml", "[defaults]\nclean-evn = true\n");
    let (message, output) = world.connect(&[]).refused(REFUSED);
    assert!(message.contains("policy.toml:2") && output.status == 1 && world.pins().is_empty(), "{message}");
    let review = world.ok(&["review", "demo"]);
    assert!(review.contains("failed (policy)") && review.contains("did you mean"), "{review}");
    let doctor = world.json(&["doctor"]);
    assert!(doctor["findings"].as_array().unwrap().iter().any(|it| it["kind"] == "broken-policy"));
    assert_eq!(doctor["servers"][0]["status"], "unknown");
    assert_eq!(world.json(&["review", "demo"])["refusal"]["reason"], "policy");
    world.ok(&["report", "out"]);
    let report = fs::read_to_string(world.path("out/report.json")).unwrap();
    assert!(report.contains("broken-policy") && !report.contains("calls are not recorded"));
}

#[test]
fn review_has_the_cause_of_a_start_that_failed() {
    let world = World::new();
    world.launch(&["--name", "demo", "--", "no-such-program", "--key", "s3cr3t"]).refused(REFUSED);
    assert!(
        world.ok(&["review"]).contains("cannot start `no-such-program`")
            && !world.stored().contains("s3cr3t")
    );
}

#[test]
fn show_has_each_option_with_its_source_and_wrap_can_take_one_off() {
    let world = World::pinned();
    let config = configure(&world);
    world.write("store/policy.toml", "# mine\n[servers.demo]\nonly-tools = [\"wea*\"]\n");
    world.ok(&["wrap", "--yes", "--recommended", "--on-drift", "withhold"]);
    assert!(fs::read_to_string(world.path("store/policy.toml")).unwrap().starts_with("# mine\n"));
    let option = |name: &str| world.json(&["show", "demo"])["starts"][0]["options"][name].take();
    assert_eq!(option("on-drift"), json!({ "value": "withhold", "source": "command line" }));
    assert!(option("only-tools")["source"].as_str().unwrap().ends_with("policy.toml:3"));
    assert_eq!(world.opened(&[]).tool_names(), ["weather"]);

    world.ok(&["wrap", "--yes", "--unset", "on-drift"]);
    assert!(
        option("on-drift")["value"] == "graded" && !fs::read_to_string(config).unwrap().contains("on-drift")
    );
}

#[test]
fn wrap_says_where_an_entry_overrules_what_it_recommends() {
    let world = World::new();
    configure(&world);
    world.ok(&["wrap", "--yes", "--on-block", "fail", "--on-drift", "withhold"]);
    let said = world.ok(&["wrap", "--yes", "--recommended"]);
    assert!(
        said.contains("For demo, on-drift is still withhold") && said.contains("wrap --unset on-drift"),
        "{said}"
    );
    assert_eq!(said.matches("is still").count(), 1);
}

#[test]
fn doctor_finds_globs_that_leave_no_tool() {
    let world = World::pinned();
    configure(&world);
    for (glob, is_found) in [("wae*", true), ("wea*", false)] {
        world.ok(&["wrap", "--yes", "--only-tools", glob]);
        assert_eq!(world.json(&["doctor"])["findings"].to_string().contains("no-tools"), is_found);
    }
}
