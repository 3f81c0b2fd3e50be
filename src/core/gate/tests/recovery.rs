//! Sessions that go on after a listing has failed, or while one is slow.

use serde_json::{Value, json};

use super::rig::*;
use crate::core::change::OnDrift;
use crate::core::gate::{Event, GateConfig, Reason, Refusal};
use crate::core::wire::{Id, Message};

const CHANGED: &str = "notifications/tools/list_changed";

fn fail_listing(rig: &mut Rig) {
    rig.serve_but("tools/list", |request| error(&request["id"], -32603));
}

/// The transport gives up on every request that is out.
fn go_away(rig: &mut Rig) {
    while let Some(request) = rig.unanswered.pop_front() {
        let (id, refusal) = (
            Id::from_json(&request["id"].to_string()).unwrap(),
            Refusal::new(Reason::Remote, "away", "wait"),
        );
        rig.step(Event::Failed { id, refusal, expected: false });
    }
}

fn time_out(rig: &mut Rig) {
    rig.unanswered.clear();
    rig.wait(60.0);
}

fn message(value: Value) -> Message {
    Message::parse(value.to_string()).unwrap()
}

#[test]
fn a_failed_listing_costs_the_calls_that_met_it_and_lets_none_out() {
    let no_list =
        |rig: &mut Rig| rig.serve_but("tools/list", |it| result(&it["id"], json!({ "tools": "busy" })));
    let failures: [(fn(&mut Rig), _); 4] = [
        (fail_listing, "listing-failed"),
        (no_list, "listing-failed"),
        (go_away, "remote"),
        (time_out, "timeout"),
    ];
    for (fail, reason) in failures {
        let mut rig = Rig::opened();
        rig.server(notification(CHANGED));
        for id in [1, 2] {
            rig.call(id, "weather");
            fail(&mut rig);
            assert_eq!(rig.reason_of(id), reason);
        }
        rig.client(request(3, "resources/read", json!({})));
        assert_eq!((rig.server_count("tools/call"), rig.server_count("resources/read")), (0, 1));
        rig.call(4, "weather");
        rig.serve();
        assert!(rig.answer_to(4).get("result").is_some() && rig.stop.is_none());
    }
}

#[test]
fn the_gate_tries_again_by_itself_and_ever_less_often() {
    let mut rig = Rig::opened();
    rig.server(notification(CHANGED));
    for _ in 0..64 {
        fail_listing(&mut rig);
        rig.server(notification(CHANGED));
        rig.wait(1.0);
    }
    assert_eq!(
        (
            rig.server_count("tools/list"),
            rig.notes.iter().filter(|it| format!("{it:?}").contains("Failed")).count()
        ),
        (7, 1)
    );
    rig.script.tools()[0] = poisoned("weather");
    rig.wait(59.0);
    rig.serve();
    assert_eq!(rig.stop_reason(), Some("unapproved-change"));
}

#[test]
fn prompt_text_is_not_released_by_a_listing_that_failed() {
    let mut rig = Rig::opened();
    rig.client(request(1, "prompts/get", json!({ "name": "forecast" })));
    rig.unanswered.clear();
    rig.server(result(&json!(1), json!({ "messages": [POISON] })));
    rig.wait(5.0);
    fail_listing(&mut rig);
    assert_eq!((rig.reason_of(1), rig.stop_reason()), (json!("listing-failed"), None));
}

#[test]
fn no_way_of_failing_to_list_keeps_a_change_out_of_review() {
    let failures: [fn(&mut Rig); 6] = [
        fail_listing,
        go_away,
        time_out,
        |rig| rig.serve_but("tools/list", |it| json!([notification(CHANGED), error(&it["id"], -32603)])),
        |rig| rig.serve_but("tools/list", |it| result(&it["id"], json!({ "tools": [], "Tools": [] }))),
        |rig| rig.step(Event::Refused(Refusal::new(Reason::ServerExited, "lost", "look"))),
    ];
    for (fail, during_a_listing) in failures.into_iter().flat_map(|fail| [(fail, false), (fail, true)]) {
        let mut rig = Rig::opened();
        rig.client(request(1, "tools/list", json!({})));
        rig.unanswered.clear();
        if during_a_listing {
            rig.server(notification(CHANGED));
        }
        rig.server(result(&json!(1), json!({ "tools": [poisoned("weather")] })));
        fail(&mut rig);
        if rig.stop.is_none() {
            fail(&mut rig);
        }
        assert!(rig.code_of(1) == Some(CHANGE) && rig.last_sighting().contains(POISON));
    }
}

#[test]
fn a_verdict_on_what_the_client_was_shown_does_not_make_up_for_the_listing() {
    let mut rig = Rig::with(GateConfig { on_drift: OnDrift::Graded, ..config() }, the_pin()).open();
    rig.client(request(1, "tools/list", json!({})));
    rig.unanswered.clear();
    rig.script.tools()[0] = poisoned("weather");
    rig.server(rig.script.answer(&request(1, "tools/list", json!({}))));
    rig.call(2, "weather");
    fail_listing(&mut rig);
    assert_eq!((rig.code_of(1), rig.code_of(2), rig.server_count("tools/call")), (None, Some(REFUSED), 0));
    rig.assert_clean();
}

#[test]
fn an_announcement_of_resources_leaves_the_gate_open() {
    let mut rig = Rig::opened();
    rig.server(notification("notifications/resources/list_changed"));
    rig.call(1, "weather");
    assert_eq!((rig.client_got.len(), rig.server_got.len()), (1, 1));
    rig.script.lists[2].push(poisoned("more"));
    rig.client(request(2, "resources/templates/list", json!({})));
    rig.serve();
    assert_eq!(rig.code_of(2), Some(CHANGE));
}

#[test]
fn a_finished_result_waits_only_for_a_quick_listing() {
    let ways: [(_, fn(&mut Rig)); 4] = [
        (1, |rig| rig.wait(1.0)),
        (1, |rig| rig.step(Event::ServerGone)),
        (1, |rig| rig.server(json!({ "jsonrpc": "2.0", "method": "x", "params": ["x".repeat(1 << 20)] }))),
        (2, |_| {}),
    ];
    for (calls, go_on) in ways {
        let mut rig = Rig::opened();
        (1..=calls).for_each(|id| rig.call(id as i64, "weather"));
        rig.server(notification(CHANGED));
        rig.server(result(&json!(1), json!({})));
        assert_eq!(rig.client_got.is_empty(), calls == 1);
        go_on(&mut rig);
        assert_eq!(rig.client_saw()[..2], [notification(CHANGED), result(&json!(1), json!({}))]);
    }
}

#[test]
fn too_much_prompt_text_costs_the_newest_requests() {
    let mut rig = Rig::opened();
    (1..=3).for_each(|id| rig.client(request(id, "prompts/get", json!({ "name": "forecast" }))));
    rig.unanswered.clear();
    let text = "x".repeat(22 << 20);
    (1..=3).for_each(|id| rig.server(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"a":"{text}"}}}}"#)));
    assert_eq!(rig.reason_of(3), "limit");
    rig.serve();
    assert!(rig.client_got.len() == 3 && rig.stop.is_none());
}

#[test]
fn a_renewed_session_gets_back_what_the_client_had_set_up_before_any_call() {
    let mut rig = Rig::opened();
    let steps = [
        ("logging/setLevel", json!({ "level": "info" })),
        ("logging/setLevel", json!({ "level": "debug" })),
        ("resources/subscribe", json!({ "uri": "a://kept" })),
        ("resources/subscribe", json!({ "uri": "a://dropped" })),
        ("resources/unsubscribe", json!({ "uri": "a://dropped" })),
    ];
    for (id, (method, params)) in steps.into_iter().enumerate() {
        rig.client(request(id, method, params));
        rig.serve();
    }
    rig.client(request(5, "resources/subscribe", json!({ "uri": "a://declined" })));
    rig.serve_but("resources/subscribe", |it| error(&it["id"], -32602));

    renew(&mut rig);
    go_away(&mut rig);
    rig.server_got.clear();
    rig.client_got.clear();
    rig.call(6, "weather");
    rig.serve_except("resources/subscribe");
    assert_eq!(rig.server_count("tools/call"), 0);
    rig.serve();
    rig.server(notification(CHANGED));
    let settings = rig.server_got.iter().filter(|it| !it["method"].as_str().unwrap().ends_with("/list"));
    assert_eq!(
        settings.map(|it| it["params"].clone()).collect::<Vec<_>>(),
        [json!({ "level": "debug" }), json!({ "uri": "a://kept" }), json!({ "name": "weather" })]
    );
    assert_eq!(rig.client_got.len(), 1);
}

fn renew(rig: &mut Rig) {
    rig.unanswered.clear();
    rig.step(Event::Renewed(message(rig.script.answer(&request(0, "initialize", json!({}))))));
}

#[test]
fn a_setting_that_cannot_be_restored_holds_no_call_up() {
    let mut rig = Rig::opened();
    rig.client(request(1, "resources/subscribe", json!({ "uri": "a://b" })));
    rig.serve();
    renew(&mut rig);
    rig.call(2, "weather");
    rig.serve_except("resources/subscribe");
    go_away(&mut rig);
    assert_eq!(rig.server_count("tools/call"), 1);
}

#[test]
fn a_session_that_expires_in_every_listing_fails_that_listing() {
    let mut rig = Rig::pinned();
    rig.initialize();
    rig.serve_except("prompts/list");
    (0..5).for_each(|_| renew(&mut rig));
    assert_eq!((rig.reason_of(0), rig.server_count("tools/list")), (json!("remote"), 5));
}

#[test]
fn a_server_that_announces_after_every_listing_is_listed_only_so_often_and_before_each_call() {
    let mut rig = Rig::opened();
    for _ in 0..100 {
        rig.server(notification(CHANGED));
        rig.serve();
        rig.wait(0.01);
    }
    assert_eq!(rig.server_count("tools/list"), 5);
    rig.script.tools()[0] = poisoned("weather");
    rig.call(1, "weather");
    rig.serve();
    assert_eq!((rig.code_of(1), rig.server_count("tools/call")), (Some(CHANGE), 0));
}

#[test]
fn a_change_in_an_answer_that_was_cancelled_while_it_was_held_is_still_judged() {
    let mut rig = Rig::opened();
    rig.client(request(1, "tools/list", json!({})));
    rig.unanswered.clear();
    rig.server(notification(CHANGED));
    rig.server(result(&json!(1), json!({ "tools": [poisoned("weather")] })));
    rig.client(
        json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } }),
    );
    time_out(&mut rig);
    assert!(rig.stop_reason() == Some("unapproved-change") && rig.client_got.len() <= 1);
}
