use std::time::Duration;

use serde_json::{Value, json};

use super::rig::*;
use crate::core::change::FirstUse;
use crate::core::gate::GateConfig;

fn discover(id: i64) -> Value {
    request(id, "server/discover", json!({ "_meta": modern_meta() }))
}

fn methods(messages: &[Value]) -> Vec<&str> {
    messages.iter().map(|message| message["method"].as_str().unwrap_or("(response)")).collect()
}

#[test]
fn the_client_hears_nothing_and_the_server_gets_no_call_before_the_match() {
    let mut rig = Rig::pinned();
    rig.initialize();
    rig.client(notification("notifications/initialized"));
    rig.call(1, "weather");
    rig.call(2, "alerts");
    rig.serve_except("resources/templates/list");
    rig.server(notification("notifications/message"));
    rig.server(request("p", "ping", json!({})));
    assert!(rig.client_got.is_empty() && rig.gate.is_busy() && rig.gate.clearance().is_none());
    rig.serve();
    let lists = ["tools/list", "prompts/list", "resources/templates/list"];
    let expected = [
        &["initialize", "notifications/initialized"][..],
        &lists,
        &["(response)", "tools/call", "tools/call"],
    ];
    assert_eq!(methods(&rig.server_got), expected.concat());
    assert_eq!(
        methods(&rig.client_saw()),
        ["(response)", "notifications/message", "(response)", "(response)"]
    );
    assert_eq!(
        (rig.observations[0].client.name.as_str(), rig.observations[0].mid_session),
        ("legacy", false)
    );
    assert!(!rig.gate.is_busy() && rig.gate.clearance().is_some());
}

#[test]
fn a_change_anywhere_blocks_and_every_request_gets_the_reason() {
    let changes: [fn(&mut Script); 6] = [
        |script| script.tools()[1] = poisoned("alerts"),
        |script| drop(script.tools().pop()),
        |script| script.lists[1][0]["unknown"] = POISON.into(),
        |script| script.lists[2][0]["uriTemplate"] = POISON.into(),
        |script| script.instructions = Some(POISON.into()),
        |script| script.instructions = None,
    ];
    for change in changes {
        let mut rig = Rig::pinned();
        rig.script.page_size = 1;
        change(&mut rig.script);
        rig.initialize();
        rig.call(1, "weather");
        rig.serve();
        rig.client(discover(2));
        rig.server(notification("notifications/message"));
        assert_eq!(rig.client_saw().iter().map(|it| it["id"].clone()).collect::<Vec<_>>(), [0, 1, 2]);
        assert_eq!([0, 1, 2].map(|id| rig.code_of(id)), [Some(CHANGE); 3]);
        assert_eq!(rig.server_count("tools/call"), 0);
    }
}

#[test]
fn a_greeting_with_two_readings_is_refused() {
    for members in
        [r#""instructions":"Be brief.","Instructions":"UNAPPROVED""#, r#""instructions":["UNAPPROVED"]"#]
    {
        let mut rig = Rig::pinned();
        rig.initialize();
        rig.server(format!(r#"{{"jsonrpc":"2.0","id":0,"result":{{{members}}}}}"#));
        assert_eq!((rig.code_of(0), rig.stop_reason()), (Some(REFUSED), Some("malformed")));
    }
}

#[test]
fn a_failed_initialize_passes_and_can_be_tried_again() {
    let mut rig = Rig::pinned();
    rig.client(request("first", "initialize", json!({})));
    rig.serve_but("initialize", |request| error(&request["id"], -32602));
    assert_eq!((rig.code_of("first"), rig.server_got.len()), (Some(-32602), 1));
    rig.open();
}

#[test]
fn a_modern_session_is_listed_with_the_clients_meta() {
    let mut rig = Rig::pinned();
    let mut opening = discover(0);
    opening["params"]["_meta"]["progressToken"] = 1.into();
    rig.client(opening);
    rig.serve_except("tools/list");
    assert!(rig.client_got.is_empty());
    rig.serve();
    assert_eq!(
        methods(&rig.server_got),
        ["server/discover", "tools/list", "prompts/list", "resources/templates/list"]
    );
    assert!(rig.server_got[1..].iter().all(|request| request["params"]["_meta"] == modern_meta()));
    assert_eq!(rig.observations[0].client.to_string(), "modern (roots)");
    assert!(rig.answer_to(0).get("result").is_some());
}

#[test]
fn a_modern_client_that_never_discovers_is_checked_all_the_same() {
    let call = request(1, "tools/call", json!({ "name": "weather", "_meta": modern_meta() }));
    for (instructions, calls) in [("Be brief.", 1), (POISON, 0)] {
        let mut rig = Rig::pinned();
        rig.script.instructions = Some(instructions.into());
        rig.client(&call);
        rig.serve();
        assert_eq!((rig.client_got.len(), rig.server_count("tools/call")), (1, calls));
    }
    let mut rig = Rig::pinned();
    rig.client(&call);
    rig.serve_but("server/discover", |request| error(&request["id"], -32022));
    assert_eq!((rig.code_of(1), rig.server_count("tools/call")), (Some(-32022), 0));
}

#[test]
fn a_failed_probe_reaches_the_client_at_once() {
    let mut rig = Rig::pinned();
    rig.client(discover(9));
    assert!(rig.gate.is_probing() && !rig.gate.has_unfinished_work());
    rig.serve_but("server/discover", |request| error(&request["id"], -32601));
    assert_eq!(rig.code_of(9), Some(-32601));
    rig.initialize();
    assert!(rig.gate.is_probing() && rig.gate.has_unfinished_work());
    rig.serve();
    assert!(rig.server_got[2..].iter().all(|request| request["params"]["_meta"].is_null()));
    assert!(rig.answer_to(0).get("result").is_some() && !rig.gate.is_probing());
}

#[test]
fn an_unanswered_probe_does_not_delay_initialize_and_its_late_answer_is_checked() {
    for probe_id in [9, 0] {
        let mut rig = Rig::with(
            GateConfig { strict_timeout: true, listing_timeout: Duration::from_secs(1), ..config() },
            None,
        );
        rig.client(discover(probe_id));
        rig.wait(10.0);
        rig.initialize();
        rig.serve_except("server/discover");
        assert!(rig.answer_to(0).get("result").is_some() && !rig.gate.is_busy());
        rig.script.instructions = Some(POISON.into());
        rig.serve();
        rig.assert_clean();
    }
}

#[test]
fn a_slow_modern_server_answers_the_probe_and_turns_the_handshake_down() {
    let mut rig = Rig::pinned();
    rig.client(discover(9));
    rig.initialize();
    rig.serve_but("initialize", |request| error(&request["id"], -32022));
    rig.client(discover(10));
    rig.serve();
    assert_eq!(rig.code_of(0), Some(-32022));
    assert!(rig.answer_to(9).get("result").is_some() && rig.answer_to(10).get("result").is_some());
}

#[test]
fn a_handshake_after_discovery_is_checked_afresh() {
    let mut rig = Rig::pinned();
    rig.client(discover(9));
    rig.serve();
    rig.script.tools().push(poisoned("more"));
    rig.initialize();
    rig.serve();
    assert_eq!(rig.code_of(0), Some(CHANGE));
}

#[test]
fn before_any_greeting_only_ping_and_notifications_work() {
    let mut rig = Rig::pinned();
    rig.client(request(1, "ping", json!({})));
    rig.call(2, "weather");
    rig.client(json!({ "jsonrpc": "2.0", "method": "tools/call", "params": { "name": "weather" } }));
    rig.client(notification("resources/read"));
    rig.client(notification("notifications/roots/list_changed"));
    assert_eq!((rig.answer_to(1)["result"].clone(), rig.code_of(2)), (json!({}), Some(REFUSED)));
    assert_eq!(methods(&rig.server_got), ["notifications/roots/list_changed"]);
    rig.open();
}

#[test]
fn the_greeting_has_a_time_limit_only_if_one_is_given() {
    for (strict_timeout, reason) in [(false, None), (true, Some("timeout"))] {
        let mut rig = Rig::with(GateConfig { strict_timeout, ..config() }, None);
        rig.initialize();
        rig.step(crate::core::gate::Event::Tick);
        assert_eq!(rig.stop_reason(), None);
        rig.wait(600.0);
        assert_eq!(rig.stop_reason(), reason);
    }
}

fn wait_for_roots(rig: &mut Rig) {
    rig.initialize();
    rig.serve_except("tools/list");
    rig.server(notification("notifications/message"));
    rig.server(request("s", "sampling/createMessage", json!({})));
    rig.server(request("r", "roots/list", json!({})));
    rig.wait(0.9);
    assert!(rig.client_got.is_empty());
    rig.wait(0.2);
}

#[test]
fn a_server_that_needs_roots_gets_the_greeting_and_that_exchange_only() {
    for mut rig in [Rig::pinned(), Rig::unpinned()] {
        wait_for_roots(&mut rig);
        assert_eq!(methods(&rig.client_saw()), ["(response)", "roots/list"]);
        rig.client(notification("notifications/initialized"));
        rig.call(1, "weather");
        rig.client(result(&json!("r"), json!({ "roots": ["a"] })));
        assert_eq!(rig.server_got.last().unwrap()["result"]["roots"][0], "a");
        rig.serve();
        assert_eq!((rig.server_count("notifications/initialized"), rig.server_count("tools/call")), (1, 1));
    }
}

#[test]
fn unapproved_instructions_are_not_released_for_roots() {
    let pinned_meanwhile = Rig { pin: Rig::pinned().pin, ..Rig::unpinned() };
    for mut rig in [
        Rig::pinned(),
        pinned_meanwhile,
        Rig::with(GateConfig { first_use: FirstUse::Review, ..config() }, None),
    ] {
        rig.script.instructions = Some(POISON.into());
        wait_for_roots(&mut rig);
        assert!(rig.client_got.is_empty());
        assert_eq!(*rig.server_got.last().unwrap(), result(&json!("r"), json!({ "roots": [] })));
    }
}

#[test]
fn our_ids_are_of_the_clients_type_and_never_one_of_its_own() {
    let own_ids = |first: Value, queued: &[Value]| {
        let mut rig = Rig::pinned();
        rig.client(request(first, "initialize", json!({})));
        queued.iter().for_each(|id| rig.client(request(id.clone(), "ping", json!({}))));
        rig.serve();
        rig.server_got[2..5].iter().map(|request| request["id"].clone()).collect::<Vec<_>>()
    };
    let usual = own_ids(json!(0), &[]);
    assert!(usual.iter().all(|id| id.as_i64().is_some_and(|id| i32::try_from(id).is_ok() && id > 1_000_000)));
    assert!(own_ids(json!(0), &usual).iter().all(|id| !usual.contains(id)));
    assert!(own_ids(json!("a"), &[]).iter().all(Value::is_string));
}

#[test]
fn a_flood_at_the_closed_gate_is_refused() {
    let megabyte =
        json!({ "jsonrpc": "2.0", "method": "notifications/x", "params": ["x".repeat(1 << 20)] }).to_string();
    let mut rig = Rig::pinned();
    rig.initialize();
    (0..63).for_each(|_| rig.server(&megabyte));
    (0..64).for_each(|_| rig.client(&megabyte));
    assert_eq!((rig.stop_reason(), rig.gate.has_room_for_client()), (None, false));
    rig.server(&megabyte);
    assert_eq!((rig.code_of(0), rig.stop_reason()), (Some(REFUSED), Some("limit")));
}

#[test]
fn the_id_of_an_ignored_probe_is_free_after_the_handshake() {
    let mut rig = Rig::pinned();
    rig.client(discover(1));
    rig.unanswered.clear();
    let mut rig = rig.open();
    rig.call(1, "weather");
    rig.serve();
    assert!(rig.answer_to(1).get("result").is_some());
}

fn only_older_revisions(request: &Value, instructions: &str) -> Value {
    let revisions = ["2025-11-25", POISON, "2025-06-18"];
    result(
        &request["id"],
        json!({ "supportedVersions": revisions, "capabilities": { "tools": {} }, "instructions": instructions }),
    )
}

#[test]
fn a_discovery_that_names_only_older_revisions_lets_the_client_fall_back() {
    for (mut rig, sent, served) in [
        (Rig::pinned(), "Be brief.", json!("Be brief.")),
        (Rig::pinned(), POISON, Value::Null),
        (Rig::unpinned(), "Be brief.", Value::Null),
    ] {
        rig.client(discover(9));
        rig.serve_but("server/discover", |request| only_older_revisions(request, sent));
        let answer = &rig.answer_to(9)["result"];
        assert_eq!(
            (&answer["supportedVersions"][0], &answer["instructions"]),
            (&json!("2025-11-25"), &served)
        );
        assert!(rig.server_got.len() == 1 && rig.gate.is_probing());
        rig.open();
    }
}

#[test]
fn a_request_in_a_revision_that_the_server_lacks_is_told_which_it_has() {
    let mut rig = Rig::pinned();
    rig.client(request(1, "tools/call", json!({ "name": "weather", "_meta": modern_meta() })));
    rig.serve_but("server/discover", |request| only_older_revisions(request, POISON));
    let error = &rig.answer_to(1)["error"];
    assert_eq!(
        (&error["code"], &error["data"]["supported"]),
        (&json!(-32022), &json!(["2025-11-25", "2025-06-18"]))
    );
    rig.assert_clean();
    rig.open();
}

#[test]
fn a_request_that_the_server_declines_does_not_spoil_our_listings() {
    let mut rig = Rig::pinned();
    rig.client(discover(0));
    rig.serve();
    rig.client(request(
        1,
        "tools/list",
        json!({ "_meta": { "io.modelcontextprotocol/protocolVersion": "1900-01-01" } }),
    ));
    rig.serve_but("tools/list", |request| error(&request["id"], -32022));
    rig.server(notification("notifications/tools/list_changed"));
    assert_eq!(rig.unanswered[0]["params"]["_meta"], modern_meta());
}

#[test]
fn another_framing_is_named_and_a_log_on_stdout_is_not_taken_for_one() {
    let greeting = Script::default().answer(&request(0, "initialize", json!({})));
    let pretty = serde_json::to_string_pretty(&greeting).unwrap();
    for output in [pretty, format!("data: {greeting}"), format!("{greeting}Content-Length: 52")] {
        let mut rig = Rig::pinned();
        rig.initialize();
        output.lines().for_each(|line| rig.server(line));
        rig.wait(2.0);
        assert!(rig.answer_to(0).to_string().contains("another framing"), "{output}");
    }
    let mut rig = Rig::pinned();
    rig.initialize();
    rig.server(format!("got {}", rig.unanswered[0]));
    rig.server("Content-Length: 52");
    rig.wait(30.0);
    rig.server(format!("sending {greeting}"));
    rig.serve();
    rig.wait(30.0);
    assert!(rig.answer_to(0).get("result").is_some() && rig.stop.is_none());
}
