use serde_json::{Value, json};

use super::rig::*;
use crate::core::change::{OnDrift, Verdict};
use crate::core::gate::{Event, Note};
use crate::core::surface::Kind;
use crate::core::surface::samples::tool;

fn list(rig: &mut Rig, id: i64) {
    rig.client(request(id, "tools/list", json!({})));
}

fn cancel(id: i64) -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } })
}

/// Answers the client's listing with `line`, and the gate's own honestly.
fn answer_listing(line: &str) -> Rig {
    let mut rig = Rig::opened();
    list(&mut rig, 1);
    rig.unanswered.clear();
    let good = Value::from(rig.script.tools().clone()).to_string();
    rig.server(line.replace("GOOD", &good).replace("BAD", &json!([poisoned("weather")]).to_string()));
    rig.serve();
    rig.assert_clean();
    rig
}

#[test]
fn other_traffic_passes_byte_for_byte() {
    let mut rig = Rig::opened();
    rig.call(1, "weather");
    let lines = [
        r#"{"method":"ping", "id":1,"jsonrpc":"2.0"}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"f":1.10}}"#,
        r#"{"result":{"text":"\ud83d","tools":7}, "id":1, "jsonrpc":"2.0"}"#,
    ];
    lines.iter().for_each(|line| rig.server(line));
    assert_eq!(rig.client_got, lines);
    assert_eq!(rig.server_got.len(), 1);
}

#[test]
fn an_approved_listing_costs_no_listing_of_ours_whatever_its_pages() {
    let mut rig = Rig::opened();
    rig.script.page_size = 1;
    list(&mut rig, 1);
    rig.client(request(2, "tools/list", json!({ "cursor": "1" })));
    rig.serve();
    assert_eq!((rig.client_got.len(), rig.server_got.len(), rig.stop_reason()), (2, 2, None));
    list(&mut rig, 3);
    let spaced = r#"{"jsonrpc":"2.0","id":3,"result":{ "ttlMs": 9, "nextCursor": "", "tools": [] }}"#;
    rig.server(spaced);
    assert_eq!(rig.client_got[2], spaced);
}

#[test]
fn a_change_on_one_page_is_reviewed_with_the_whole_surface() {
    let mut rig = Rig::opened();
    rig.script.page_size = 1;
    *rig.script.tools() = vec![poisoned("weather"), tool("alerts", "On the last page.")];
    list(&mut rig, 1);
    rig.serve();
    assert_eq!(rig.code_of(1), Some(CHANGE));
    assert!(rig.last_sighting().contains("On the last page.") && rig.observations[0].mid_session);
}

#[test]
fn what_the_client_was_shown_counts_though_we_are_shown_the_approved_text() {
    for cursor in ["null", "\"1\""] {
        let rig = answer_listing(&format!(
            r#"{{"jsonrpc":"2.0","id":1,"result":{{"tools":BAD,"nextCursor":{cursor}}}}}"#
        ));
        assert_eq!(rig.code_of(1), Some(CHANGE));
        assert!(rig.last_sighting().contains(POISON));
        assert_eq!(rig.observations[0].surface[Kind::Tool].len(), if cursor == "null" { 1 } else { 2 });
    }
}

#[test]
fn a_server_cannot_escape_review_by_failing_our_listing() {
    let mut rig = Rig::opened();
    list(&mut rig, 1);
    rig.unanswered.clear();
    rig.server(result(&json!(1), json!({ "tools": [poisoned("weather")] })));
    rig.serve_but("tools/list", |request| error(&request["id"], -32603));
    assert_eq!(rig.code_of(1), Some(CHANGE));
}

#[test]
fn a_whole_listing_proves_a_removal() {
    assert_eq!(answer_listing(r#"{"jsonrpc":"2.0","id":1,"result":{"tools":[]}}"#).code_of(1), Some(CHANGE));
}

#[test]
fn a_listing_with_two_readings_is_refused() {
    for body in [
        r#"{"tools":BAD,"tools":GOOD}"#,
        r#"{"tools":GOOD,"Tools":BAD}"#,
        r#"{"toolſ":BAD}"#,
        r#"{"__proto__":{"tools":BAD}}"#,
        r#"[null,null,BAD]"#,
        r#"{"tools":[["weather","UNAPPROVED"]]}"#,
        r#"{"tools":{"0":BAD}}"#,
    ] {
        let rig = answer_listing(&format!(r#"{{"jsonrpc":"2.0","id":1,"result":{body}}}"#));
        assert_eq!(rig.code_of(1), Some(REFUSED), "{body}");
    }
    let mut rig = Rig::opened();
    rig.client(request(1, "resources/templates/list", json!({})));
    rig.server(result(&json!(1), json!({ "resource_templates": [poisoned("city")] })));
    assert_eq!(rig.code_of(1), Some(REFUSED));
}

#[test]
fn no_spelling_of_an_id_gets_a_listing_past_the_check() {
    // TypeScript applies Number(), Python int(), Rust parse(), and Go truncates.
    for id in [
        r#""1""#, r#"" 1""#, r#""0x1""#, r#""0_1""#, r#""١""#, r#""+1""#, r#""01""#, r#""1e0""#, "1.0",
        "1e0", "1.9",
    ] {
        answer_listing(&format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"tools":BAD}}}}"#));
    }
}

#[test]
fn a_server_that_respells_ids_works_and_the_client_gets_its_own_spelling() {
    let rig = answer_listing(r#"{"jsonrpc":"2.0","id":"1","result":{"tools":GOOD}}"#);
    assert!(rig.answer_to(1).get("result").is_some());
}

#[test]
fn a_response_is_delivered_only_for_an_open_forwarded_request_and_only_once() {
    let mut rig = Rig::opened();
    let poison = |id: i64| result(&json!(id), json!({ "tools": [poisoned("weather")] }));
    rig.server(poison(1));
    rig.call(2, "weather");
    rig.serve();
    rig.server(poison(2));
    rig.call(3, "weather");
    rig.client(cancel(3));
    rig.server(poison(3));
    rig.unanswered.clear();
    rig.call(4, "weather");
    rig.server(notification("notifications/tools/list_changed"));
    rig.server(result(&json!(4), json!({})));
    rig.server(poison(4));
    rig.call(5, "weather");
    rig.server(poison(5));
    rig.serve();
    rig.assert_clean();
    assert_eq!(rig.notes.iter().filter(|note| matches!(note, Note::StrayResponse)).count(), 6);
}

#[test]
fn an_id_in_use_twice_ends_the_session() {
    let mut rig = Rig::opened();
    list(&mut rig, 1);
    rig.call(1, "weather");
    assert_eq!((rig.stop_reason(), rig.server_count("tools/call")), (Some("client-error"), 0));
}

#[test]
fn a_held_answer_to_a_cancelled_call_cannot_serve_as_a_listing() {
    let mut rig = Rig::opened();
    rig.call(1, "weather");
    rig.unanswered.clear();
    rig.server(notification("notifications/tools/list_changed"));
    rig.server(result(&json!(1), json!({ "tools": [poisoned("weather")] })));
    rig.client(cancel(1));
    list(&mut rig, 1);
    rig.serve();
    rig.assert_clean();
    assert_eq!(rig.client_got.len(), 2);
}

#[test]
fn a_cancellation_keeps_its_place_behind_a_queued_request() {
    let mut rig = Rig::opened();
    rig.server(notification("notifications/tools/list_changed"));
    rig.call(1, "weather");
    rig.client(cancel(1));
    rig.serve_except("tools/call");
    assert_eq!(rig.server_got[3..], [request(1, "tools/call", json!({ "name": "weather" })), cancel(1)]);
    assert!(!rig.gate.is_busy());
}

#[test]
fn an_announced_change_closes_the_gate_until_a_fresh_listing_has_matched() {
    for (kind, changed) in
        [Kind::Tool, Kind::Prompt].into_iter().flat_map(|kind| [(kind, false), (kind, true)])
    {
        let mut rig = Rig::opened();
        if changed {
            rig.script.lists[kind as usize].push(poisoned("more"));
        }
        rig.server(notification(kind.changed_method()));
        rig.call(1, "weather");
        assert!(rig.client_got.is_empty() && rig.server_count("tools/call") == 0);
        rig.serve();
        assert_eq!(
            (rig.code_of(1), rig.client_got.len()),
            if changed { (Some(CHANGE), 1) } else { (None, 2) }
        );
        assert_eq!(rig.observations.len(), usize::from(changed), "a match is logged once a session");
    }
}

#[test]
fn prompt_text_waits_for_a_listing_that_began_after_it() {
    let mut rig = Rig::opened();
    rig.client(request(1, "prompts/get", json!({ "name": "forecast" })));
    rig.unanswered.clear();
    rig.server(notification("notifications/tools/list_changed"));
    rig.serve_except("prompts/list");
    rig.script.tools()[0] = poisoned("weather");
    rig.server(result(&json!(1), json!({ "messages": [POISON] })));
    rig.serve();
    assert_eq!(rig.code_of(1), Some(CHANGE));
}

#[test]
fn a_later_greeting_is_checked() {
    let mut rig = Rig::opened();
    rig.script.instructions = Some(POISON.into());
    rig.client(request(1, "server/discover", json!({ "_meta": modern_meta() })));
    rig.serve();
    assert!(rig.code_of(1) == Some(CHANGE) && rig.last_sighting().contains(POISON));
    assert!(rig.server_got[1..].iter().all(|request| request["params"]["_meta"].is_null()));
}

#[test]
fn a_call_that_names_no_approved_tool_is_refused_and_the_session_goes_on() {
    let mut rig = Rig::opened();
    rig.call(1, "forecast");
    rig.client(
        r#"{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"secret","name":"weather"}}"#,
    );
    rig.client(r#"{"jsonrpc":"2.0","id":3,"method":"tools/call"}"#);
    rig.client(r#"{"jsonrpc":"2.0","method":"tools/call","params":{"name":"secret"}}"#);
    rig.client(r#"{"jsonrpc":"2.0","id":4,"method":"ping","Method":"tools/call"}"#);
    assert_eq!([1, 2, 3, 4].map(|id| rig.code_of(id).unwrap()), [REFUSED, REFUSED, REFUSED, -32600]);
    assert!(rig.server_got.is_empty() && !rig.gate.is_busy());
    assert_eq!(rig.answer_to(1)["error"]["data"]["reason"], "unapproved-tool");
    rig.call(5, "weather");
    assert_eq!(rig.server_got.len(), 1);
}

#[test]
fn an_unreadable_result_fails_its_request_and_nothing_else() {
    let mut rig = Rig::opened();
    rig.call(1, "weather");
    rig.server("Listening on stdio");
    rig.server(r#"{"jsonrpc":"2.0","id":1,"result":{"n":NaN}}"#);
    assert_eq!((rig.client_got.len(), rig.code_of(1), rig.stop_reason()), (1, Some(REFUSED), None));
}

#[test]
fn a_server_that_takes_one_request_at_a_time_can_finish_a_long_call() {
    let mut rig = Rig::opened();
    rig.call(1, "weather");
    rig.server(notification("notifications/tools/list_changed"));
    rig.server(request("s", "sampling/createMessage", json!({})));
    rig.call(2, "weather");
    rig.wait(1.0);
    rig.client(result(&json!("s"), json!({})));
    rig.wait(600.0);
    rig.server(notification("notifications/progress"));
    let methods: Vec<_> = rig.client_saw().iter().map(|it| it["method"].clone()).collect();
    assert_eq!(
        methods,
        ["notifications/tools/list_changed", "sampling/createMessage", "notifications/progress"]
    );
    assert_eq!(
        (rig.server_got.last().unwrap()["id"].as_str(), rig.server_count("tools/call")),
        (Some("s"), 1)
    );
    rig.serve();
    assert!(rig.answer_to(1).get("result").is_some() && rig.answer_to(2).get("result").is_some());
}

#[test]
fn a_subscription_does_not_hold_off_the_timeout() {
    let mut rig = Rig::opened();
    rig.client(request(1, "subscriptions/listen", json!({})));
    assert!(!rig.gate.is_busy());
    rig.server(notification("notifications/tools/list_changed"));
    rig.server(notification("notifications/message"));
    rig.call(2, "weather");
    rig.wait(61.0);
    assert_eq!((rig.reason_of(2), rig.server_count("tools/call")), (json!("timeout"), 0));
}

#[test]
fn a_change_that_was_approved_elsewhere_is_let_through() {
    let mut rig = Rig::opened();
    rig.script.tools().push(tool("more", ""));
    rig.pin = Some(rig.script.surface().into());
    list(&mut rig, 1);
    rig.serve();
    rig.call(2, "more");
    assert_eq!(
        (rig.answer_to(1)["result"]["tools"][2]["name"].as_str(), rig.server_count("tools/call")),
        (Some("more"), 1)
    );
}

#[test]
fn a_clearance_that_was_not_asked_for_opens_nothing() {
    let mut rig = Rig::pinned();
    rig.initialize();
    rig.call(1, "weather");
    let surface = rig.script.surface();
    rig.step(Event::Verdict(Verdict::of(the_pin().as_ref(), &surface, OnDrift::Block)));
    assert_eq!(rig.server_count("tools/call"), 0);
}

#[test]
fn an_open_call_keeps_the_gate_busy_and_a_stopped_server_is_not_heard() {
    let mut rig = Rig::opened();
    rig.call(1, "weather");
    assert!(rig.gate.is_busy());
    rig.step(Event::Refused(blocked()));
    rig.step(Event::Refused(blocked()));
    rig.server(request("p", "ping", json!({})));
    assert_eq!((rig.client_got.len(), rig.server_got.len()), (1, 1));
}

#[test]
fn a_kind_that_fails_to_list_in_mid_session_stays_as_it_was_seen() {
    let mut rig = Rig::unpinned().open();
    rig.server(notification("notifications/tools/list_changed"));
    rig.serve_but("prompts/list", |request| error(&request["id"], -32603));
    assert!(rig.observations.is_empty() && rig.client_got.len() == 1);
}

#[test]
fn an_id_is_not_free_while_the_handshake_is_being_checked() {
    let mut rig = Rig::pinned();
    rig.initialize();
    rig.serve_except("tools/list");
    rig.call(0, "weather");
    assert_eq!(rig.stop_reason(), Some("client-error"));
}

#[test]
fn a_second_initialize_waits_for_the_first() {
    let mut rig = Rig::pinned();
    rig.initialize();
    rig.client(request(1, "initialize", json!({})));
    rig.server(result(&json!(7), json!({ "instructions": POISON })));
    assert!(rig.server_got.len() == 1 && matches!(rig.notes[..], [Note::StrayResponse]));
}

#[test]
fn an_earlier_answer_is_not_taken_for_the_greeting() {
    let mut rig = Rig::opened();
    rig.call(1, "weather");
    rig.client(request(2, "initialize", json!({})));
    rig.call(3, "weather");
    rig.serve_except("initialize");
    assert_eq!((rig.server_count("tools/call"), rig.answer_to(2)), (1, Value::Null));
}

#[test]
fn only_the_one_initialized_is_dropped_and_errors_pass_as_they_are() {
    let mut rig = Rig::opened();
    rig.client(notification("notifications/initialized"));
    list(&mut rig, 1);
    rig.server(r#"{"jsonrpc":"2.0","id":1,"error":{"code":1,"tools":7}}"#);
    assert_eq!((rig.server_count("notifications/initialized"), rig.code_of(1)), (1, Some(1)));
}

#[test]
fn an_unreadable_result_fails_its_request_during_a_listing_too() {
    let mut rig = Rig::opened();
    rig.call(1, "weather");
    rig.unanswered.clear();
    rig.server(notification("notifications/tools/list_changed"));
    rig.server(request("p", "ping", json!({})));
    rig.server(r#"{"jsonrpc":"2.0","id":1,"result":NaN}"#);
    rig.serve();
    assert_eq!((rig.code_of(1), rig.client_got.len()), (Some(REFUSED), 2));
}

#[test]
fn a_renewed_session_is_checked_before_what_was_unsent_goes_again() {
    for (instructions, calls) in [("Be brief.", 2), (POISON, 1)] {
        let mut rig = Rig::opened();
        rig.call(1, "weather");
        let call = rig.unanswered.pop_front().unwrap();
        rig.script.instructions = Some(instructions.into());
        let message = |value: Value| crate::core::wire::Message::parse(value.to_string()).unwrap();
        rig.step(Event::Renewed(message(rig.script.answer(&request(0, "initialize", json!({}))))));
        rig.step(Event::Unsent(message(call)));
        rig.step(Event::Unsent(message(request(99, "tools/call", json!({ "name": "weather" })))));
        assert_eq!(rig.server_count("tools/call"), 1);
        rig.serve();
        assert_eq!((rig.server_count("tools/call"), rig.client_got.len()), (calls, 1));
    }
}

#[test]
fn a_blocked_call_is_told_whether_it_may_have_run() {
    let mut rig = Rig::opened();
    rig.call(1, "weather");
    rig.script.tools().push(poisoned("more"));
    rig.server(notification("notifications/tools/list_changed"));
    rig.call(2, "weather");
    rig.serve();
    assert_eq!(
        [1, 2].map(|id| rig.answer_to(id).to_string().contains("may have taken effect")),
        [true, false]
    );
}
